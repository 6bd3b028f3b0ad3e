/* The master among simulated workers and applications, under delays, cuts, crashes and restarts
 * drawn from a seed. Safety is checked after every step, and then, with the faults over, all work
 * must finish. VONK_SEEDS sets how many seeds run. */
#include "support/test.h"

#include "base/text/text.h"
#include "sched/master/master.h"

#include <stdio.h>

enum { WORKERS = 4, APPS = 3, CORES = 4, FAULTY_STEPS = 1500, TIMEOUT_MS = 4000 };

/* An order on its way to a worker, a process there, or the report of its end. */
typedef struct item {
    vk_master_action_kind kind;
    vk_label owner;
    int32_t number;
    vk_amounts share;
    vk_run_state state;
    bool kill_sent;
} item;

typedef VK_VEC(item) items;

typedef struct machine {
    vk_label id;
    bool connected, cut_off;
    items orders, reports, processes, ended_drivers;
} machine;

typedef struct application {
    vk_label id; /* Empty while there is none. */
    bool connected;
    int32_t next_executor, max_cores, executor_cores;
} application;

typedef struct submission {
    vk_label id;
    bool supervised, killed, upload_erased;
} submission;

typedef struct world {
    uint64_t seed, trace;
    vk_rng rng;
    int64_t now_ms;
    int boots;
    vk_master_config config;
    vk_master *master;
    vk_master_outcome outcome;
    vk_strmap store, started_drivers;
    machine machines[WORKERS];
    application apps[APPS];
    VK_VEC(submission) submissions;
} world;

#define CHECK(w, condition) \
    ((condition) ? (void)0  \
                 : (void)(fprintf(stderr, "seed %d\n", (int)(w)->seed), VK_ASSERT(condition)))

static uint32_t pick(world *w, size_t bound)
{
    return vk_rng_below(&w->rng, (uint32_t)bound);
}

static vk_label label(const char *text)
{
    vk_label copy;
    snprintf(copy.text, sizeof copy.text, "%s", text);
    return copy;
}

static void hang_up(machine *m)
{
    m->connected = false;
    m->orders.count = m->reports.count = 0;
}

static void store(world *w, const char *key, vk_bytes record)
{
    vk_buf *old = vk_strmap_remove(&w->store, key);
    if (old) vk_buf_free(old);
    free(old);
    if (!record.size) return;
    vk_buf *copy = VK_NEW(vk_buf);
    vk_buf_put(copy, record.data, record.size);
    vk_strmap_put(&w->store, key, copy);
}

static void carry_out(world *w, const vk_master_action *action)
{
    w->trace = vk_mix(w->trace + action->kind + (uint64_t)action->number);
    if (action->kind == VK_MASTER_SAVE || action->kind == VK_MASTER_ERASE)
        store(w, action->key, action->record);
    if (action->kind == VK_MASTER_ERASE_UPLOAD) {
        CHECK(w, !w->submissions.items[action->upload.id].upload_erased);
        w->submissions.items[action->upload.id].upload_erased = true;
    }
    for (application *app = w->apps; app < w->apps + APPS; app++) {
        if (!app->connected || !action->owner || strcmp(app->id.text, action->owner) != 0) continue;
        if (action->kind == VK_MASTER_EXECUTOR_CHANGED)
            app->next_executor = VK_MAX(app->next_executor, action->number + 1);
        if (action->kind == VK_MASTER_REMOVE_APP) *app = (application){0};
    }
    for (machine *m = w->machines; m < w->machines + WORKERS; m++) {
        if (!m->connected || !action->worker || strcmp(m->id.text, action->worker) != 0) continue;
        if (action->kind == VK_MASTER_ASK_TO_REGISTER || action->kind == VK_MASTER_FORGET_WORKER)
            hang_up(m);
        if (action->kind == VK_MASTER_LAUNCH || action->kind == VK_MASTER_KILL)
            VK_PUSH(&m->orders, (item){action->kind, label(action->owner), action->number,
                                       action->share ? *action->share : (vk_amounts){0}});
    }
}

static void check_books(world *w)
{
    VK_STRMAP_EACH (entry, &w->master->workers) {
        const vk_master_worker *worker = entry->value;
        vk_amounts left = worker->total;
        VK_LIST_EACH (process, &worker->processes, vk_master_process, in_worker)
            vk_amounts_add(&left, &process->share, -1);
        CHECK(w, left.cores == worker->free.cores && left.memory_mib == worker->free.memory_mib);
        CHECK(w, left.cores >= 0 && left.memory_mib >= 0);
        CHECK(w, worker->state != VK_STATE_DEAD || !worker->processes.count);
    }
    VK_LIST_EACH (driver, &w->master->placed_drivers, vk_master_driver, link)
        CHECK(w, (driver->state == VK_STATE_RUNNING) == (driver->process != NULL));
    VK_EACH (acknowledged, &w->submissions)
        CHECK(w, vk_strmap_get(&w->master->drivers, acknowledged->id.text));
}

static bool step(world *w, vk_master_event event)
{
    vk_label stamp;
    snprintf(stamp.text, sizeof stamp.text, "%014d", w->boots);
    event.now_ms = w->now_ms;
    event.stamp = stamp.text;
    vk_master_step(w->master, &event, &w->outcome);
    VK_EACH (action, &w->outcome.actions) carry_out(w, action);
    check_books(w);
    return !w->outcome.refusal;
}

static void restart_master(world *w)
{
    vk_master_free(w->master);
    w->master = vk_master_new(&w->config, vk_rng_next(&w->rng));
    w->boots++;
    for (size_t i = 0; i < WORKERS; i++) hang_up(&w->machines[i]);
    for (size_t i = 0; i < APPS; i++) w->apps[i].connected = false;
    vk_error err;
    VK_STRMAP_EACH (entry, &w->store)
        assert_ok(vk_master_restore(w->master, entry->key, vk_buf_bytes(entry->value), &err));
    step(w, (vk_master_event){VK_MASTER_ELECTED});
}

/* Workers */

static void disconnect(world *w, machine *m)
{
    bool noticed = m->connected && !m->cut_off;
    hang_up(m);
    if (noticed) step(w, (vk_master_event){VK_MASTER_WORKER_DISCONNECTS, .id = m->id.text});
}

static void reboot(world *w, machine *m)
{
    disconnect(w, m);
    m->processes.count = m->ended_drivers.count = 0;
    snprintf(m->id.text, sizeof m->id.text, "worker-%u", pick(w, UINT32_MAX));
}

static vk_process_report report_of(const item *process)
{
    return (vk_process_report){process->owner.text, process->number, 0,
                               process->share,      process->state,  ""};
}

static void register_worker(world *w, machine *m)
{
    VK_VEC(vk_process_report) has = {0};
    VK_EACH (process, &m->ended_drivers) VK_PUSH(&has, report_of(process));
    VK_EACH (process, &m->processes) VK_PUSH(&has, report_of(process));
    m->connected = true;
    if (!step(w, (vk_master_event){VK_MASTER_WORKER_REGISTERS, .id = m->id.text,
                                   .offer = {"host",
                                             "",
                                             (int)(m - w->machines),
                                             {CORES, 4096},
                                             .processes = has.items,
                                             .process_count = has.count}}))
        hang_up(m);
    VK_VEC_FREE(&has);
}

static void end_process(machine *m, size_t index, vk_run_state state)
{
    item ended = m->processes.items[index];
    ended.state = ended.kill_sent ? VK_STATE_KILLED : state;
    VK_REMOVE(&m->processes, index);
    if (ended.number == VK_DRIVER_NUMBER) VK_PUSH(&m->ended_drivers, ended);
    if (m->connected) VK_PUSH(&m->reports, ended);
}

static void obey(world *w, machine *m, item order)
{
    int64_t cores = order.share.cores;
    VK_EACH (process, &m->processes) {
        cores += process->share.cores;
        if (process->number != order.number || strcmp(process->owner.text, order.owner.text) != 0)
            continue;
        CHECK(w, order.kind == VK_MASTER_KILL);
        process->kill_sent = true;
    }
    if (order.kind != VK_MASTER_LAUNCH) return;
    CHECK(w, cores <= CORES);
    if (order.number == VK_DRIVER_NUMBER)
        CHECK(w, !vk_strmap_put(&w->started_drivers, order.owner.text, w));
    order.state = VK_STATE_RUNNING;
    VK_PUSH(&m->processes, order);
}

/* One message each way. */
static void exchange(world *w, machine *m)
{
    if (m->cut_off) return;
    if (!m->connected) register_worker(w, m);
    if (m->orders.count) {
        obey(w, m, m->orders.items[0]);
        VK_REMOVE(&m->orders, 0);
    }
    if (m->reports.count) {
        item ended = m->reports.items[0];
        VK_REMOVE(&m->reports, 0);
        step(w, (vk_master_event){VK_MASTER_WORKER_REPORTS, .id = m->id.text,
                                  .report = report_of(&ended)});
    }
    if (m->connected) step(w, (vk_master_event){VK_MASTER_WORKER_BEATS, .id = m->id.text});
}

/* Users */

static void connect_app(world *w, application *app)
{
    if (app->connected) return;
    if (!*app->id.text)
        *app = (application){.max_cores = 1 + (int32_t)pick(w, 3),
                             .executor_cores = (int32_t)pick(w, 2)};
    if (!step(w,
              (vk_master_event){VK_MASTER_APP_REGISTERS, .id = *app->id.text ? app->id.text : NULL,
                                .app = {"", "", app->max_cores, app->next_executor}})) {
        *app = (application){0};
        return;
    }
    app->id = label(w->outcome.id);
    app->connected = true;
    step(w, (vk_master_event){VK_MASTER_APP_DEMANDS, .id = app->id.text,
                              .demand = {0, -1, {app->executor_cores, 1024}}});
}

static void leave(world *w, application *app)
{
    application was = *app;
    *app = (application){0};
    if (was.connected) step(w, (vk_master_event){VK_MASTER_APP_LEAVES, .id = was.id.text});
}

static void submit(world *w)
{
    vk_driver_request request = {
        "", "", {1 + pick(w, 2), 512}, pick(w, 2), .upload = {w->submissions.count, 1}};
    if (step(w, (vk_master_event){VK_MASTER_SUBMIT_DRIVER, .driver = request}))
        VK_PUSH(&w->submissions, (submission){label(w->outcome.id), request.supervised});
}

static const vk_master_driver *latest(world *w, const submission *of)
{
    const vk_master_driver *driver = vk_strmap_get(&w->master->drivers, of->id.text);
    while (driver->successor) driver = vk_strmap_get(&w->master->drivers, driver->successor);
    return driver;
}

static void kill_a_driver(world *w)
{
    if (!w->submissions.count) return;
    submission *victim = &w->submissions.items[pick(w, w->submissions.count)];
    victim->killed |=
        step(w, (vk_master_event){VK_MASTER_KILL_DRIVER, .id = latest(w, victim)->id});
}

static void do_something(world *w)
{
    machine *m = &w->machines[pick(w, WORKERS)];
    application *app = &w->apps[pick(w, APPS)];
    uint32_t roll = pick(w, 200);
    if (roll < 2) {
        restart_master(w);
    } else if (roll < 4) {
        reboot(w, m);
    } else if (roll < 7) {
        disconnect(w, m);
    } else if (roll < 14) {
        m->cut_off = pick(w, 3) == 0;
    } else if (roll < 20) {
        submit(w);
    } else if (roll < 23) {
        kill_a_driver(w);
    } else if (roll < 26) {
        leave(w, app);
    } else if (roll < 50) {
        connect_app(w, app);
    } else if (roll < 65 && m->processes.count) {
        size_t index = pick(w, m->processes.count);
        end_process(m, index,
                    m->processes.items[index].number < 0 ? VK_STATE_FINISHED : VK_STATE_FAILED);
    } else if (roll < 85) {
        w->now_ms += pick(w, TIMEOUT_MS / 4);
        step(w, (vk_master_event){VK_MASTER_TICK});
    } else {
        exchange(w, m);
    }
}

static void settle(world *w)
{
    for (int round = 0; round < 120; round++) {
        for (machine *m = w->machines; m < w->machines + WORKERS; m++) {
            m->cut_off = false;
            do exchange(w, m);
            while (m->orders.count || m->reports.count);
            for (size_t i = m->processes.count; i-- > 0;)
                if (m->processes.items[i].kill_sent ||
                    m->processes.items[i].number == VK_DRIVER_NUMBER)
                    end_process(m, i, VK_STATE_FINISHED);
        }
        for (size_t i = 0; i < APPS; i++)
            if (*w->apps[i].id.text) connect_app(w, &w->apps[i]);
        w->now_ms += TIMEOUT_MS / 8;
        step(w, (vk_master_event){VK_MASTER_TICK});
    }
}

static void check_progress(world *w)
{
    settle(w);
    CHECK(w, w->master->status == VK_MASTER_ALIVE);
    VK_EACH (acknowledged, &w->submissions) {
        vk_run_state state = latest(w, acknowledged)->state;
        CHECK(w, acknowledged->upload_erased);
        CHECK(w, state == VK_STATE_FINISHED || (state == VK_STATE_KILLED && acknowledged->killed) ||
                     (state == VK_STATE_ERROR && !acknowledged->supervised));
    }
    for (application *app = w->apps; app < w->apps + APPS; app++) {
        if (app->connected)
            CHECK(w, vk_master_app_cores(vk_strmap_get(&w->master->apps, app->id.text)) ==
                         app->max_cores);
        leave(w, app);
    }
    settle(w);
    for (size_t i = 0; i < WORKERS; i++) CHECK(w, !w->machines[i].processes.count);
    CHECK(w, w->store.count == WORKERS + w->master->drivers.count);
}

static uint64_t simulate(uint64_t seed)
{
    world w = {.seed = seed, .rng = {seed}};
    w.config = vk_master_config_from(&(vk_conf){0});
    w.config.worker_timeout_ms = w.config.recovery_timeout_ms = TIMEOUT_MS;
    w.config.retained_drivers = INT32_MAX;
    w.config.spread_apps = pick(&w, 2);
    w.config.spread_drivers = pick(&w, 2);
    w.config.worker_order = (vk_worker_order)pick(&w, VK_ORDER_WORKER_ID + 1);
    restart_master(&w);
    for (size_t i = 0; i < WORKERS; i++) reboot(&w, &w.machines[i]);
    for (int i = 0; i < FAULTY_STEPS; i++) do_something(&w);
    check_progress(&w);

    for (machine *m = w.machines; m < w.machines + WORKERS; m++) {
        VK_VEC_FREE(&m->orders);
        VK_VEC_FREE(&m->reports);
        VK_VEC_FREE(&m->processes);
        VK_VEC_FREE(&m->ended_drivers);
    }
    while (w.store.first) store(&w, w.store.first->key, (vk_bytes){0});
    vk_strmap_free(&w.store);
    vk_strmap_free(&w.started_drivers);
    VK_VEC_FREE(&w.submissions);
    VK_VEC_FREE(&w.outcome.actions);
    vk_master_free(w.master);
    return w.trace;
}

static void no_fault_loses_or_repeats_work(void **state)
{
    (void)state;
    int64_t seeds = 30;
    if (getenv("VONK_SEEDS")) vk_parse_int(getenv("VONK_SEEDS"), &seeds);
    for (int64_t seed = 1; seed <= seeds; seed++) simulate((uint64_t)seed);
    assert_true(simulate(0) == simulate(0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_fault_loses_or_repeats_work)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
