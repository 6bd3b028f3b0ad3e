/* Which worker gets each driver and executor (MST-5 to MST-8), and why some get none. */
#include "sched/master/internal.h"

#include <inttypes.h>

typedef struct candidate {
    vk_master_worker *worker;
    int64_t sort_key; /* By the selection policy; lower goes first. */
    vk_amounts left;
    int64_t cores, executors; /* Granted in this pass. */
} candidate;

typedef VK_VEC(candidate) candidates;

static bool is_excluded(const vk_master_demand *demand, const vk_master_worker *worker)
{
    if (!demand) return false;
    VK_EACH (host, &demand->excluded_hosts)
        if (strcmp(*host, worker->host) == 0) return true;
    return false;
}

static candidates workers_with_room(const vk_master *master, const vk_amounts *need,
                                    const vk_master_demand *demand)
{
    candidates found = {0};
    VK_STRMAP_EACH (entry, &master->workers) {
        vk_master_worker *worker = entry->value;
        if (worker->state == VK_STATE_ALIVE && vk_amounts_cover(&worker->free, need) &&
            !is_excluded(demand, worker))
            VK_PUSH(&found, (candidate){worker, .left = worker->free});
    }
    return found;
}

static int by_sort_key(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    return a->sort_key != b->sort_key ? (a->sort_key > b->sort_key) - (a->sort_key < b->sort_key)
                                      : strcmp(a->worker->id, b->worker->id);
}

static int by_sort_key_reversed(const void *left, const void *right)
{
    return by_sort_key(right, left);
}

static void sort_by_policy(candidates *workers, vk_worker_order order)
{
    bool by_cores = order == VK_ORDER_CORES_FREE_ASC || order == VK_ORDER_CORES_FREE_DESC;
    bool descending = order == VK_ORDER_CORES_FREE_DESC || order == VK_ORDER_MEMORY_FREE_DESC;
    if (order != VK_ORDER_WORKER_ID)
        VK_EACH (each, workers)
            each->sort_key = by_cores ? each->left.cores : each->left.memory_mib;
    VK_SORT(workers, descending ? by_sort_key_reversed : by_sort_key);
}

enum { MOST_HOLDERS_NAMED = 5 };

static void name_holder(vk_buf *out, size_t *count, const char *id, const char *name, int64_t cores)
{
    if (cores && ++*count <= MOST_HOLDERS_NAMED)
        vk_buf_printf(out, "%s %s (%.60s) holds %" PRId64 " core%s", *count == 1 ? ";" : ",", id,
                      name, cores, cores == 1 ? "" : "s");
}

/* What is free, and who holds the rest. */
static void describe_holders(const vk_master *master, vk_buf *out)
{
    const vk_master_worker *freest = NULL;
    VK_STRMAP_EACH (entry, &master->workers) {
        const vk_master_worker *worker = entry->value;
        if (worker->state == VK_STATE_ALIVE && (!freest || worker->free.cores > freest->free.cores))
            freest = worker;
    }
    if (!freest) return;
    vk_buf_puts(out, ": the one with most free cores has ");
    vk_amounts_describe(&freest->free, out);

    size_t holders = 0;
    VK_LIST_EACH (app, &master->active_apps, vk_master_app, link)
        name_holder(out, &holders, app->id, app->name, vk_master_app_cores(app));
    VK_LIST_EACH (driver, &master->placed_drivers, vk_master_driver, link)
        name_holder(out, &holders, driver->id, driver->name, driver->need.cores);
    if (holders > MOST_HOLDERS_NAMED)
        vk_buf_printf(out, ", and %zu others hold the rest", holders - MOST_HOLDERS_NAMED);
}

/* True if no worker could take `need` even when idle. */
static bool explain(const vk_master *master, const char *what, const vk_amounts *need,
                    const vk_master_demand *demand, vk_buf *out)
{
    const vk_master_worker *largest = NULL;
    size_t big_enough = 0, allowed = 0;
    VK_STRMAP_EACH (entry, &master->workers) {
        const vk_master_worker *worker = entry->value;
        if (worker->state != VK_STATE_ALIVE) continue;
        if (!largest || vk_amounts_cover(&worker->total, &largest->total)) largest = worker;
        if (!vk_amounts_cover(&worker->total, need)) continue;
        big_enough++;
        allowed += !is_excluded(demand, worker);
    }
    if (!largest) {
        vk_buf_puts(out, "the cluster has no live worker");
        return true;
    }
    vk_buf_printf(out, "%s needs ", what);
    vk_amounts_describe(need, out);
    if (!big_enough) {
        vk_buf_puts(out, ", which no worker can ever satisfy: the largest has ");
        vk_amounts_describe(&largest->total, out);
    } else if (!allowed) {
        vk_buf_puts(out, ", and every worker that is large enough is excluded");
    } else {
        vk_buf_puts(out, ", and no worker has that much free");
        describe_holders(master, out);
    }
    return !big_enough;
}

/* Drivers */

static bool has_most_drivers(const vk_master *master)
{
    return master->config.max_drivers &&
           (int64_t)master->placed_drivers.count >= master->config.max_drivers;
}

bool vk_master_explain_driver(const vk_master *master, const vk_master_driver *driver, vk_buf *out)
{
    size_t start = out->size;
    if (explain(master, "the driver", &driver->need, NULL, out)) return true;
    if (master->status == VK_MASTER_ALIVE && !has_most_drivers(master)) return false;
    out->size = start;
    vk_buf_puts(out, master->status != VK_MASTER_ALIVE
                         ? "the master is recovering"
                         : "as many drivers run as spark.deploy.maxDrivers allows");
    return false;
}

static void shuffle(candidates *workers, vk_rng *rng)
{
    for (size_t i = workers->count; i > 1; i--) {
        size_t pick = vk_rng_below(rng, (uint32_t)i);
        vk_master_worker *last = workers->items[i - 1].worker;
        workers->items[i - 1].worker = workers->items[pick].worker;
        workers->items[pick].worker = last;
    }
}

static void place_drivers(vk_master *master)
{
    if (!master->waiting_drivers.count) return;
    candidates workers = workers_with_room(master, &(vk_amounts){.cores = 1}, NULL);
    if (master->config.spread_drivers)
        shuffle(&workers, &master->rng);
    else
        sort_by_policy(&workers, VK_ORDER_WORKER_ID);

    size_t next = 0;
    VK_LIST_EACH (driver, &master->waiting_drivers, vk_master_driver, link) {
        if (has_most_drivers(master)) break;
        if (!master->config.spread_drivers) next = 0;
        for (size_t tried = 0; tried < workers.count; tried++) {
            vk_master_worker *worker = workers.items[next++ % workers.count].worker;
            if (!vk_amounts_cover(&worker->free, &driver->need)) continue;
            vk_master_launch_driver(master, driver, worker);
            break;
        }
    }
    VK_VEC_FREE(&workers);
}

/* Executors */

/* What an application may still get of one profile. */
typedef struct allowance {
    int64_t cores, executors;
    bool has_some, is_bounded;
} allowance;

/* Decommissioned executors no longer count, so that their replacements can take over blocks. */
static allowance allowance_of(const vk_master *master, const vk_master_app *app,
                              const vk_master_demand *demand)
{
    int64_t max_cores = app->max_cores ? app->max_cores : master->config.default_cores;
    allowance left = {max_cores ? max_cores : INT64_MAX,
                      demand->count >= 0 ? demand->count : INT32_MAX - app->next_executor,
                      .is_bounded = max_cores || demand->count >= 0};
    VK_LIST_EACH (executor, &app->executors, vk_master_process, in_app) {
        if (executor->state == VK_STATE_DECOMMISSIONED) continue;
        left.cores -= executor->share.cores;
        left.executors -= executor->profile == demand->profile;
        left.has_some |= executor->profile == demand->profile;
    }
    return left;
}

void vk_master_kill_excess(vk_master *master, vk_master_app *app)
{
    for (int64_t left = allowance_of(master, app, &(vk_master_demand){0}).cores; left < 0;) {
        vk_master_process *oldest = NULL;
        VK_LIST_EACH (executor, &app->executors, vk_master_process, in_app)
            if (!executor->kill_sent && executor->state != VK_STATE_DECOMMISSIONED &&
                (!oldest || executor->number < oldest->number))
                oldest = executor;
        if (!oldest) return;
        vk_master_kill_process(master, oldest);
        left += oldest->share.cores;
    }
}

static vk_amounts smallest_executor(const vk_master_demand *demand)
{
    vk_amounts need = demand->each;
    need.cores = VK_MAX(need.cores, 1);
    return need;
}

/* One grant is a whole executor, or else one core of the worker's one new executor (MST-8). */
static bool grant(candidate *to, const vk_master_demand *demand, const vk_amounts *smallest,
                  allowance *left)
{
    bool is_new = demand->each.cores || !to->executors;
    const vk_amounts *need = is_new ? smallest : &(vk_amounts){.cores = 1};
    if (left->cores < need->cores || (is_new && left->executors <= 0) ||
        !vk_amounts_cover(&to->left, need))
        return false;
    vk_amounts_add(&to->left, need, -1);
    to->cores += need->cores;
    to->executors += is_new;
    left->cores -= need->cores;
    left->executors -= is_new;
    return true;
}

static void launch_executor(vk_master *master, vk_master_app *app, uint32_t profile,
                            vk_master_worker *worker, const vk_amounts *share)
{
    vk_master_process *executor =
        vk_master_book_process(worker, app->id, app->next_executor++, share);
    executor->profile = profile;
    vk_master_attach_executor(app, executor, VK_STATE_LAUNCHING);
    vk_master_log(master, VK_MASTER_LOG, "launching executor %d of %s on %s", executor->number,
                  app->id, worker->id);
    vk_master_emit(master,
                   (vk_master_action){VK_MASTER_LAUNCH, worker->id, app->id,
                                      .number = executor->number, .profile = profile,
                                      .share = share, .record = vk_buf_bytes(&app->launch)});
    vk_master_tell_executor(master, executor, NULL);
}

static void place_executors(vk_master *master, vk_master_app *app, const vk_master_demand *demand)
{
    allowance left = allowance_of(master, app, demand);
    vk_amounts share = smallest_executor(demand);
    if (left.cores < share.cores || left.executors <= 0) return;
    candidates workers = workers_with_room(master, &share, demand);
    sort_by_policy(&workers, master->config.worker_order);

    for (bool granted = true; granted;) {
        granted = false;
        VK_EACH (each, &workers) {
            while (grant(each, demand, &share, &left)) {
                granted = true;
                if (master->config.spread_apps) break;
            }
        }
    }
    VK_EACH (each, &workers) {
        for (int64_t i = 0; i < each->executors; i++) {
            share.cores = each->cores / each->executors;
            launch_executor(master, app, demand->profile, each->worker, &share);
        }
    }
    VK_VEC_FREE(&workers);
}

/* An application that takes whatever there is waits only while it has nothing. */
static bool explain_app(const vk_master *master, const vk_master_app *app, vk_buf *why)
{
    VK_EACH (demand, &app->demands) {
        allowance left = allowance_of(master, app, demand);
        vk_amounts need = smallest_executor(demand);
        if (left.executors <= 0 || (left.has_some && !left.is_bounded)) continue;
        if (app->backoff_until_ms) {
            vk_buf_puts(why, "its executors keep failing");
            return false;
        }
        if (left.cores >= need.cores) return explain(master, "an executor", &need, demand, why);
        if (left.has_some) continue;
        vk_buf_printf(why,
                      "an executor needs %" PRId64 " cores, but spark.cores.max leaves %" PRId64,
                      need.cores, VK_MAX(left.cores, 0));
        return !app->executors.count;
    }
    return false;
}

static void tell_why_it_waits(vk_master *master, vk_master_app *app)
{
    vk_buf why = {0};
    bool unsatisfiable = explain_app(master, app, &why);
    if (strcmp(vk_buf_text(&why), app->waiting ? app->waiting : "") != 0) {
        vk_replace_text(&app->waiting, why.size ? vk_buf_text(&why) : NULL);
        vk_master_emit(master,
                       (vk_master_action){VK_MASTER_APP_WAITS, .owner = app->id,
                                          .text = app->waiting, .unsatisfiable = unsatisfiable});
        if (unsatisfiable)
            vk_master_log(master, VK_MASTER_WARN, "%s waits: %s", app->id, app->waiting);
    }
    vk_buf_free(&why);
}

void vk_master_schedule(vk_master *master)
{
    place_drivers(master);
    VK_LIST_EACH (app, &master->active_apps, vk_master_app, link) {
        if (!app->backoff_until_ms)
            VK_EACH (demand, &app->demands) place_executors(master, app, demand);
        tell_why_it_waits(master, app);
    }
}
