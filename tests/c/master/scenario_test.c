/* The master's rules, one story each. A step's text lists what it sends, with ids shortened:
 * "app0.1" is executor 1 of the first application. */
#include "support/test.h"

#include "base/text/text.h"
#include "sched/master/master.h"

#include <stdio.h>

static struct {
    vk_conf conf;
    vk_master *master;
    vk_master_outcome outcome;
    vk_strmap store; /* Of vk_buf. */
    vk_buf said;
    int64_t now_ms;
} rig;

static vk_label app_id(int number)
{
    vk_label id;
    snprintf(id.text, sizeof id.text, "app-20260102030405-%04d", number);
    return id;
}

static vk_label driver_id(int number)
{
    vk_label id;
    snprintf(id.text, sizeof id.text, "driver-20260102030405-%04d", number);
    return id;
}

static void say_process(const vk_master_action *action)
{
    int64_t number = 0;
    vk_parse_int(strrchr(action->owner, '-') + 1, &number);
    if (action->number == VK_DRIVER_NUMBER)
        vk_buf_printf(&rig.said, "driver%d", (int)number);
    else
        vk_buf_printf(&rig.said, "app%d.%d", (int)number, action->number);
}

static void erase_record(const char *key)
{
    vk_buf *old = vk_strmap_remove(&rig.store, key);
    if (old) vk_buf_free(old);
    free(old);
}

static void note(const vk_master_action *action)
{
    vk_buf *said = &rig.said;
    switch (action->kind) {
    case VK_MASTER_ERASE: erase_record(action->key); return;
    case VK_MASTER_SAVE: {
        erase_record(action->key);
        vk_buf *record = VK_NEW(vk_buf);
        vk_buf_put(record, action->record.data, action->record.size);
        vk_strmap_put(&rig.store, action->key, record);
        return;
    }
    case VK_MASTER_LAUNCH:
        say_process(action);
        vk_buf_printf(said, " gets %d on %s", (int)action->share->cores, action->worker);
        break;
    case VK_MASTER_KILL:
        vk_buf_puts(said, "kill ");
        say_process(action);
        break;
    case VK_MASTER_EXECUTOR_CHANGED:
        if (action->state == VK_STATE_LAUNCHING) return;
        say_process(action);
        vk_buf_printf(said, " %s", vk_run_state_name(action->state));
        break;
    case VK_MASTER_ACCEPT_WORKER: vk_buf_printf(said, "accept %s", action->worker); break;
    case VK_MASTER_NOTIFY_WORKER: vk_buf_printf(said, "notify %s", action->text); break;
    case VK_MASTER_ASK_TO_REGISTER: vk_buf_printf(said, "ask %s", action->worker); break;
    case VK_MASTER_FORGET_WORKER: vk_buf_printf(said, "forget %s", action->worker); break;
    case VK_MASTER_WORKER_LOST: vk_buf_printf(said, "tell of %s", action->worker); break;
    case VK_MASTER_REMOVE_APP:
        vk_buf_printf(said, "app %s", vk_run_state_name(action->state));
        break;
    case VK_MASTER_ERASE_UPLOAD: vk_buf_puts(said, "erase upload"); break;
    default: return;
    }
    vk_buf_puts(said, "; ");
}

static const char *step(vk_master_event event)
{
    event.now_ms = rig.now_ms;
    event.stamp = "20260102030405";
    vk_master_step(rig.master, &event, &rig.outcome);
    rig.said.size = 0;
    VK_EACH (action, &rig.outcome.actions) note(action);
    if (rig.said.size) rig.said.size -= 2;
    if (rig.outcome.refusal) vk_buf_printf(&rig.said, "refused: %s", rig.outcome.refusal);
    return vk_buf_text(&rig.said);
}

#define expect(actual, text) assert_string_equal(actual, text)
#define SEND(kind, ...) step((vk_master_event){VK_MASTER_##kind, __VA_ARGS__})

static int tear_down(void **state)
{
    (void)state;
    vk_master_free(rig.master);
    while (rig.store.first) erase_record(rig.store.first->key);
    vk_strmap_free(&rig.store);
    vk_conf_free(&rig.conf);
    vk_buf_free(&rig.said);
    VK_VEC_FREE(&rig.outcome.actions);
    memset(&rig, 0, sizeof rig);
    return 0;
}

static void restart_on_standby(void)
{
    vk_master_free(rig.master);
    vk_master_config config = vk_master_config_from(&rig.conf);
    rig.master = vk_master_new(&config, 1);
    vk_error err;
    VK_STRMAP_EACH (entry, &rig.store)
        assert_ok(vk_master_restore(rig.master, entry->key, vk_buf_bytes(entry->value), &err));
}

static const char *restart(void)
{
    restart_on_standby();
    return SEND(ELECTED, 0);
}

static void start(const char *key, const char *value)
{
    tear_down(NULL);
    if (key) vk_conf_set(&rig.conf, key, value);
    expect(restart(), "");
}

static const char *wait_ms(int64_t ms)
{
    rig.now_ms += ms;
    return SEND(TICK, 0);
}

static const char *returns(const char *id, int cores, const vk_process_report *has, size_t count)
{
    return SEND(WORKER_REGISTERS, .id = id,
                .offer = {id, "", 1, {cores, 16384}, .processes = has, .process_count = count});
}

static const char *join(const char *id, int cores)
{
    return returns(id, cores, NULL, 0);
}

static const char *demand(int app, int count, vk_amounts each)
{
    return SEND(APP_DEMANDS, .id = app_id(app).text, .demand = {0, count, each});
}

static const char *ask(int max_cores, int executor_cores)
{
    SEND(APP_REGISTERS, .app = {"name", "user", .max_cores = max_cores});
    return demand((int)rig.master->next_app - 1, -1, (vk_amounts){executor_cores, 1024});
}

static const char *submit(int cores, bool supervised)
{
    return SEND(
        SUBMIT_DRIVER,
        .driver = {"name", "program", {cores, 1024}, supervised, vk_bytes_of("plan"), {7, 1}});
}

static const char *ends(const char *worker, vk_label owner, int32_t number, vk_run_state state)
{
    return SEND(WORKER_REPORTS, .id = worker,
                .report = {owner.text, number, .state = state, .message = "said why"});
}

static const vk_master_app *app(int number)
{
    return vk_strmap_get(&rig.master->apps, app_id(number).text);
}

static const vk_master_driver *driver(int number)
{
    return vk_strmap_get(&rig.master->drivers, driver_id(number).text);
}

static const vk_master_worker *worker(const char *id)
{
    return vk_strmap_get(&rig.master->workers, id);
}

static void mst_1_mst_2_states_and_ids(void **state)
{
    (void)state;
    start(NULL, NULL);
    expect(vk_master_status_name(rig.master->status), "ALIVE");
    ask(1, 0);
    expect(app(0)->id, "app-20260102030405-0000");
    expect(vk_run_state_name(app(0)->state), "WAITING");
    submit(1, false);
    expect(rig.outcome.id, "driver-20260102030405-0000");
    expect(vk_run_state_name(driver(0)->state), "SUBMITTED");
    join("a", 2);
    expect(vk_run_state_name(app(0)->state), "RUNNING");
    const vk_master_process *executor =
        VK_LIST_ITEM(app(0)->executors.first, vk_master_process, in_app);
    expect(vk_run_state_name(executor->state), "LAUNCHING");
    SEND(APP_GAINS_EXECUTOR, .id = app_id(0).text, .executor = 0);
    expect(vk_run_state_name(executor->state), "RUNNING");
}

static void mst_3_an_address_has_one_live_worker(void **state)
{
    (void)state;
    start(NULL, NULL);
    expect(join("a", 2), "accept a");
    expect(join("a", 2), "accept a");
    vk_master_event rival = {VK_MASTER_WORKER_REGISTERS, .id = "b", .offer = {"a", "", 1, {2, 9}}};
    expect(step(rival), "refused: b cannot register at the address of the live worker a");
    SEND(WORKER_DISCONNECTS, .id = "a");
    expect(step(rival), "forget a; accept b");
}

static void mst_4_a_silent_worker_dies_and_may_return(void **state)
{
    (void)state;
    start(NULL, NULL);
    join("a", 2);
    ask(0, 0);
    rig.now_ms = 15000;
    SEND(WORKER_BEATS, .id = "a");
    expect(wait_ms(60000), "");
    expect(wait_ms(1), "app0.0 LOST; tell of a");
    expect(SEND(WORKER_BEATS, .id = "a"), "ask a");

    vk_label owner = app_id(0);
    vk_process_report orphan = {owner.text, 0, 0, {2, 1024}, VK_STATE_RUNNING};
    expect(returns("a", 2, &orphan, 1), "accept a; kill app0.0");
    expect(ends("a", owner, 0, VK_STATE_KILLED), "app0.1 gets 2 on a");
    expect(SEND(WORKER_DISCONNECTS, .id = "a"), "app0.1 LOST; tell of a");
    expect(wait_ms(16 * 60000 - 1), "");
    expect(wait_ms(1), "forget a");
}

static void mst_5_drivers_go_first_and_a_misfit_blocks_nobody(void **state)
{
    (void)state;
    start(NULL, NULL);
    ask(0, 64);
    ask(2, 0);
    ask(0, 0);
    submit(64, false);
    submit(1, false);
    expect(app(1)->waiting, "the cluster has no live worker");
    expect(join("a", 4), "accept a; driver1 gets 1 on a; app1.0 gets 2 on a; app2.0 gets 1 on a");
    assert_contains(app(0)->waiting, "which no worker can ever satisfy: the largest has 4 cores");
    assert_null(app(1)->waiting);
    ask(1, 0);
    assert_contains(app(3)->waiting, "no worker has that much free");
    ask(1, 2);
    assert_contains(app(4)->waiting, "spark.cores.max leaves 1");
}

static void mst_6_drivers_take_workers_in_turn(void **state)
{
    (void)state;
    start(NULL, NULL);
    for (char id[] = "a"; id[0] <= 'c'; id[0]++) join(id, 4);
    for (int i = 0; i < 3; i++) submit(1, false);
    restart(); /* No worker has started its driver, so one pass places all three again. */
    for (char id[] = "a"; id[0] <= 'c'; id[0]++) join(id, 4);
    VK_STRMAP_EACH (entry, &rig.master->workers)
        assert_int_equal(worker(entry->key)->processes.count, 1);

    start("spark.deploy.spreadOutDrivers", "false");
    join("b", 4);
    join("a", 2);
    expect(submit(1, false), "driver0 gets 1 on a");
    expect(submit(1, false), "driver1 gets 1 on a");
    expect(submit(1, false), "driver2 gets 1 on b");

    start("spark.deploy.maxDrivers", "1");
    join("a", 4);
    submit(1, false);
    expect(submit(1, false), "");
    vk_buf why = {0};
    assert_false(vk_master_explain_driver(rig.master, driver(1), &why));
    assert_contains(vk_buf_text(&why), "maxDrivers");
    vk_buf_free(&why);
    expect(ends("a", driver_id(0), -1, VK_STATE_FINISHED), "erase upload; driver1 gets 1 on a");
}

static void mst_7_the_policy_orders_workers(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"CORES_FREE_DESC", "d"}, {"CORES_FREE_ASC", "b"}, {"MEMORY_FREE_DESC", "b"},
        {"MEMORY_FREE_ASC", "c"}, {"WORKER_ID", "a"},
    };
    for (size_t i = 0; i < VK_COUNT(cases); i++) {
        start("spark.deploy.workerSelectionPolicy", cases[i][0]);
        SEND(WORKER_REGISTERS, .id = "c", .offer = {"c", "", 1, {8, 2048}});
        SEND(WORKER_REGISTERS, .id = "a", .offer = {"a", "", 1, {4, 4096}});
        SEND(WORKER_REGISTERS, .id = "d", .offer = {"d", "", 1, {8, 2048}});
        SEND(WORKER_REGISTERS, .id = "b", .offer = {"b", "", 1, {2, 8192}});
        expect(strrchr(ask(1, 0), ' ') + 1, cases[i][1]);
    }
}

static void mst_7_limits_are_cores_target_memory_and_resources(void **state)
{
    (void)state;
    start("spark.deploy.defaultCores", "3");
    SEND(WORKER_REGISTERS, .id = "a", .offer = {"a", "", 1, {16, 8192, 1, {{"gpu", 3}}}});
    expect(ask(0, 0), "app0.0 gets 3 on a");
    SEND(APP_REGISTERS, .app = {"", "", .max_cores = 99});
    vk_amounts each = {1, 1024, 1, {{"gpu", 1}}};
    const char *excluded = "a";
    expect(SEND(APP_DEMANDS, .id = app_id(1).text, .demand = {0, 1, each, &excluded, 1}), "");
    assert_contains(app(1)->waiting, "excluded");
    expect(demand(1, 1, each), "app1.0 gets 1 on a");
    expect(demand(1, 9, each), "app1.1 gets 1 on a; app1.2 gets 1 on a");
    expect(demand(1, 0, each), "");
    expect(demand(1, 9, (vk_amounts){1, 3000}), "app1.3 gets 1 on a");
}

static void mst_8_spreading(void **state)
{
    (void)state;
    static const struct {
        const char *spread;
        int executor_cores;
        const char *launches;
    } cases[] = {
        {"true", 0, "app0.0 gets 4 on a; app0.1 gets 3 on b; app0.2 gets 3 on c"},
        {"false", 0, "app0.0 gets 8 on a; app0.1 gets 2 on b"},
        {"true", 2,
         "app0.0 gets 2 on a; app0.1 gets 2 on a; app0.2 gets 2 on b; app0.3 gets 2 on b; "
         "app0.4 gets 2 on c"},
        {"true", 4, "app0.0 gets 4 on a; app0.1 gets 4 on b"},
    };
    for (size_t i = 0; i < VK_COUNT(cases); i++) {
        start("spark.deploy.spreadOutApps", cases[i].spread);
        join("a", 8);
        join("b", 6);
        join("c", 4);
        expect(ask(10, cases[i].executor_cores), cases[i].launches);
        assert_null(app(0)->waiting);
    }
}

static void mst_8_trap_17_whole_executors_are_not_spread_core_by_core(void **state)
{
    (void)state;
    start(NULL, NULL);
    for (char id[] = "a"; id[0] <= 'd'; id[0]++) join(id, 16);
    expect(ask(48, 16), "app0.0 gets 16 on d; app0.1 gets 16 on c; app0.2 gets 16 on b");
}

static void mst_9_executors_are_replaced_until_too_many_fail(void **state)
{
    (void)state;
    start("spark.deploy.maxExecutorRetries", "2");
    join("a", 1);
    ask(0, 0);
    expect(ends("a", app_id(0), 0, VK_STATE_FAILED), "app0.0 FAILED; app0.1 gets 1 on a");
    SEND(APP_GAINS_EXECUTOR, .id = app_id(0).text, .executor = 1);
    expect(ends("a", app_id(0), 1, VK_STATE_FAILED), "app0.1 FAILED; app0.2 gets 1 on a");
    expect(SEND(APP_KILLS_EXECUTOR, .id = app_id(0).text, .executor = 2), "kill app0.2");
    expect(ends("a", app_id(0), 2, VK_STATE_FAILED), "app0.2 KILLED; app0.3 gets 1 on a");
    expect(ends("a", app_id(0), 3, VK_STATE_FAILED), "app0.3 FAILED; app FAILED");
    assert_contains(SEND(APP_REGISTERS, .id = app_id(0).text), "is FAILED");

    start("spark.deploy.maxExecutorRetries", "-1");
    join("a", 1);
    ask(0, 0);
    for (int i = 0; i < 9; i++) ends("a", app_id(0), i, VK_STATE_FAILED);
    expect(ends("a", app_id(0), 9, VK_STATE_FAILED), "app0.9 FAILED");
    expect(wait_ms(1000), "app0.10 gets 1 on a");
}

static void mst_9_dec_1_a_decommissioned_worker_is_replaced_without_blame(void **state)
{
    (void)state;
    start("spark.deploy.maxExecutorRetries", "1");
    join("a", 4);
    ask(2, 0);
    expect(SEND(WORKER_DECOMMISSIONS, .id = "a"), "app0.0 DECOMMISSIONED");
    expect(submit(1, false), "");
    expect(join("b", 3), "accept b; driver0 gets 1 on b; app0.1 gets 2 on b");
    expect(ends("a", app_id(0), 0, VK_STATE_FAILED), "app0.0 FAILED");
}

static void mst_10_a_finished_application_gives_way_and_history_is_bounded(void **state)
{
    (void)state;
    start("spark.deploy.retainedApplications", "1");
    join("a", 2);
    ask(0, 0);
    ask(0, 0);
    expect(SEND(APP_LEAVES, .id = app_id(0).text), "app LOST; kill app0.0");
    expect(ends("a", app_id(0), 0, VK_STATE_KILLED), "app1.0 gets 2 on a");
    SEND(APP_LEAVES, .id = app_id(1).text);
    assert_null(app(0));

    /* It had only lost its connection. */
    SEND(APP_REGISTERS, .id = app_id(1).text, .app = {"", ""});
    demand(1, -1, (vk_amounts){0, 1024});
    expect(ends("a", app_id(1), 0, VK_STATE_KILLED), "app1.1 gets 2 on a");
}

static void drv_1_rec_1_only_a_live_master_takes_requests(void **state)
{
    (void)state;
    start(NULL, NULL);
    join("a", 1);
    ask(0, 0);
    submit(1, false);
    assert_int_equal(rig.store.count, 3);
    restart_on_standby();
    expect(submit(1, false), "refused: this master is STANDBY, not ALIVE");
    assert_contains(join("a", 1), "STANDBY");
    assert_contains(SEND(APP_REGISTERS, .app = {"", ""}), "STANDBY");
    SEND(ELECTED, 0);
    assert_contains(SEND(KILL_DRIVER, .id = driver_id(0).text), "RECOVERING");
}

static void drv_3_drv_6_ends_and_kills(void **state)
{
    (void)state;
    start(NULL, NULL);
    join("a", 1);
    for (int i = 0; i < 3; i++) submit(1, false);
    expect(SEND(KILL_DRIVER, .id = driver_id(1).text), "erase upload");
    assert_int_equal(driver(1)->state, VK_STATE_KILLED);
    expect(SEND(KILL_DRIVER, .id = driver_id(0).text), "kill driver0");
    assert_int_equal(driver(0)->state, VK_STATE_RUNNING);
    expect(ends("a", driver_id(0), -1, VK_STATE_KILLED), "erase upload; driver2 gets 1 on a");
    ends("a", driver_id(2), -1, VK_STATE_FAILED);
    expect(driver(2)->error, "said why");
    assert_contains(SEND(KILL_DRIVER, .id = driver_id(2).text), "already finished");
    assert_contains(SEND(KILL_DRIVER, .id = "nothing"), "does not exist");
    SEND(CLEAR, 0);
    assert_int_equal(rig.master->drivers.count, 0);
    assert_int_equal(rig.store.count, 1);
}

static void drv_5_trap_18_a_relaunched_driver_survives_its_old_workers_word(void **state)
{
    (void)state;
    start(NULL, NULL);
    join("a", 3);
    submit(1, true);
    submit(1, false);
    submit(1, true);
    SEND(KILL_DRIVER, .id = driver_id(2).text);
    join("b", 2);
    expect(SEND(WORKER_DISCONNECTS, .id = "a"), "erase upload; erase upload; driver3 gets 1 on b");
    assert_int_equal(driver(0)->state, VK_STATE_RELAUNCHING);
    assert_int_equal(driver(1)->state, VK_STATE_ERROR);
    assert_int_equal(driver(2)->state, VK_STATE_KILLED);

    vk_label old = driver_id(0);
    vk_process_report running = {old.text, VK_DRIVER_NUMBER, 0, {1, 1024}, VK_STATE_RUNNING};
    expect(returns("a", 3, &running, 1), "accept a; kill driver0");
    expect(ends("a", old, -1, VK_STATE_KILLED), "");
    assert_int_equal(driver(0)->state, VK_STATE_RELAUNCHING);
    assert_int_equal(driver(3)->state, VK_STATE_RUNNING);
}

static void rec_2_a_new_master_rebuilds_from_answers(void **state)
{
    (void)state;
    start(NULL, NULL);
    join("a", 5);
    for (int i = 0; i < 3; i++) submit(1, false);
    ask(2, 0);
    submit(9, false);
    expect(restart(), "notify a:1");
    assert_int_equal(worker("a")->state, VK_STATE_UNKNOWN);
    assert_int_equal(app(0)->state, VK_STATE_UNKNOWN);

    /* One driver runs, one ended meanwhile, and the order to start the third never arrived. */
    vk_label ids[] = {driver_id(0), driver_id(1), app_id(0)};
    vk_process_report has[] = {{ids[0].text, VK_DRIVER_NUMBER, 0, {1, 1024}, VK_STATE_RUNNING},
                               {ids[1].text, VK_DRIVER_NUMBER, .state = VK_STATE_FINISHED},
                               {ids[2].text, 0, 0, {2, 1024}, VK_STATE_RUNNING}};
    expect(returns("a", 5, has, 3), "accept a; erase upload");
    assert_int_equal(rig.master->status, VK_MASTER_RECOVERING);
    expect(SEND(APP_REGISTERS, .id = ids[2].text, .app = {.max_cores = 2}), "driver2 gets 1 on a");
    assert_int_equal(rig.master->status, VK_MASTER_ALIVE);
    expect(demand(0, -1, (vk_amounts){0, 1024}), "");
    assert_int_equal(worker("a")->free.cores, 1);
    assert_int_equal(driver(0)->state, VK_STATE_RUNNING);
    assert_int_equal(driver(1)->state, VK_STATE_FINISHED);
    assert_int_equal(driver(3)->state, VK_STATE_SUBMITTED);
    expect(submit(1, false), "driver4 gets 1 on a");
}

static void rec_3_the_silent_are_removed_at_the_timeout(void **state)
{
    (void)state;
    start("spark.deploy.recoveryTimeout", "5s");
    join("a", 3);
    submit(1, true);
    submit(1, false);
    ask(0, 0);
    restart();
    expect(join("b", 1), "accept b");
    expect(wait_ms(4999), "");
    expect(wait_ms(1), "tell of a; app LOST; erase upload; driver2 gets 1 on b");
    assert_int_equal(driver(0)->state, VK_STATE_RELAUNCHING);
    assert_int_equal(driver(1)->state, VK_STATE_ERROR);
}

static void a_damaged_record_is_refused(void **state)
{
    (void)state;
    start(NULL, NULL);
    submit(1, false);
    vk_buf *record = rig.store.first->value;
    vk_master_config config = vk_master_config_from(&rig.conf);
    for (size_t at = 0; at < record->size; at++) {
        vk_master *master = vk_master_new(&config, 1);
        vk_error err;
        record->data[at] ^= 1;
        assert_false(vk_master_restore(master, rig.store.first->key, vk_buf_bytes(record), &err));
        record->data[at] ^= 1;
        assert_false(
            vk_master_restore(master, rig.store.first->key, (vk_bytes){record->data, at}, &err));
        assert_int_equal(err.code, VK_CORRUPT);
        vk_master_free(master);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mst_1_mst_2_states_and_ids),
        cmocka_unit_test(mst_3_an_address_has_one_live_worker),
        cmocka_unit_test(mst_4_a_silent_worker_dies_and_may_return),
        cmocka_unit_test(mst_5_drivers_go_first_and_a_misfit_blocks_nobody),
        cmocka_unit_test(mst_6_drivers_take_workers_in_turn),
        cmocka_unit_test(mst_7_the_policy_orders_workers),
        cmocka_unit_test(mst_7_limits_are_cores_target_memory_and_resources),
        cmocka_unit_test(mst_8_spreading),
        cmocka_unit_test(mst_8_trap_17_whole_executors_are_not_spread_core_by_core),
        cmocka_unit_test(mst_9_executors_are_replaced_until_too_many_fail),
        cmocka_unit_test(mst_9_dec_1_a_decommissioned_worker_is_replaced_without_blame),
        cmocka_unit_test(mst_10_a_finished_application_gives_way_and_history_is_bounded),
        cmocka_unit_test(drv_1_rec_1_only_a_live_master_takes_requests),
        cmocka_unit_test(drv_3_drv_6_ends_and_kills),
        cmocka_unit_test(drv_5_trap_18_a_relaunched_driver_survives_its_old_workers_word),
        cmocka_unit_test(rec_2_a_new_master_rebuilds_from_answers),
        cmocka_unit_test(rec_3_the_silent_are_removed_at_the_timeout),
        cmocka_unit_test(a_damaged_record_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, tear_down);
}
