/* Where tasks wanted to run. A log only says how near each came, so the wish is inferred.
 *
 * A free slot takes a local task before any other. So once a place has had a free slot and taken no
 * more local tasks, it has drained: no task that was still waiting had its input there. */
#include "base/text/text.h"
#include "sched/config.h"
#include "sim/rebuild.h"

enum { DEFAULT_WAIT_MS = 3000 };

/* PROCESS_LOCAL also stands for "no preference", so it must have come with the right executor. */
static bool follows(const vk_sim_stage *reader, const vk_sim_stage *filler)
{
    size_t local = 0, followed = 0;
    for (size_t i = 0; i < reader->tasks.count; i++) {
        const vk_sim_task *task = &reader->tasks.items[i];
        if (!vk_sim_is_placed(task) || task->recorded_run->locality != VK_PROCESS_LOCAL) continue;
        local++;
        followed += task->recorded_executor == filler->tasks.items[i].recorded_executor;
    }
    return local && followed * 10 >= local * 7;
}

static void find_caches(vk_sim_workload *workload, uint32_t position, vk_map *by_rdd)
{
    vk_sim_stage *stage = &workload->stages.items[position];
    VK_EACH (item, &stage->record->rdds) {
        const vk_status_rdd *rdd = &(*item)->info;
        bool is_persisted = rdd->level.memory || rdd->level.disk;
        if (!is_persisted || (size_t)rdd->partitions != stage->tasks.count) continue;
        uint32_t known = vk_sim_position(vk_map_get(by_rdd, (uint32_t)rdd->id));
        if (known == VK_SIM_NONE && stage->fills_cache == VK_SIM_NONE) {
            stage->fills_cache = (uint32_t)workload->caches.count;
            vk_map_put(by_rdd, (uint32_t)rdd->id, vk_sim_position_value(stage->fills_cache));
            VK_PUSH(&workload->caches, (vk_sim_cache){position, position, !(*item)->stored});
        } else if (known != VK_SIM_NONE && known != stage->fills_cache &&
                   stage->cache == VK_SIM_NONE) {
            vk_sim_cache *cache = &workload->caches.items[known];
            if (!follows(stage, &workload->stages.items[cache->filled_by])) continue;
            stage->cache = known;
            stage->preference = VK_SIM_NEAR_CACHE;
            cache->last_reader = position;
        }
    }
}

static int64_t launch_of(const vk_sim_workload *workload, const vk_sim_task *task)
{
    return vk_sim_moment(workload, task->recorded_run->launched_ms);
}

static bool ran_far(const vk_sim_task *task)
{
    return task->recorded_run->locality >= VK_RACK_LOCAL;
}

/* A host, or an executor for a stage that reads a cache, on which tasks found their input. */
typedef struct holder {
    uint32_t id;
    int64_t last_local_ms; /* The launch of the last of them. */
    int64_t drained_ms;    /* When it next had a free slot. */
} holder;

typedef struct holders {
    const vk_sim_workload *workload;
    vk_locality level;
    VK_VEC(holder) list;
    vk_map positions;
} holders;

static uint32_t holder_id(const holders *all, const vk_sim_task *task)
{
    uint32_t executor = task->recorded_executor;
    return all->level == VK_NODE_LOCAL ? all->workload->executors.items[executor].host : executor;
}

/* Where the task ran, or NULL if no task was local there. */
static holder *holder_at(const holders *all, const vk_sim_task *task)
{
    if (!vk_sim_is_placed(task)) return NULL;
    uint32_t position = vk_sim_position(vk_map_get(&all->positions, holder_id(all, task)));
    return position == VK_SIM_NONE ? NULL : &all->list.items[position];
}

static holders find_holders(const vk_sim_workload *workload, const vk_sim_stage *stage,
                            vk_locality level)
{
    holders all = {workload, level};
    VK_EACH (task, &stage->tasks) {
        if (!vk_sim_is_placed(task) || task->recorded_run->locality != level) continue;
        if (!holder_at(&all, task)) {
            vk_map_put(&all.positions, holder_id(&all, task),
                       vk_sim_position_value(all.list.count));
            VK_PUSH(&all.list, (holder){holder_id(&all, task), 0, INT64_MAX});
        }
        holder *at = holder_at(&all, task);
        at->last_local_ms = VK_MAX(at->last_local_ms, launch_of(workload, task));
    }
    VK_EACH (task, &stage->tasks) {
        holder *at = holder_at(&all, task);
        if (!at) continue;
        int64_t launched_ms = launch_of(workload, task);
        int64_t ended_ms = vk_sim_moment(workload, task->recorded_run->finished_ms);
        if (task->recorded_run->locality > level && launched_ms >= at->last_local_ms)
            at->drained_ms = VK_MIN(at->drained_ms, launched_ms);
        if (ended_ms - task->tail_ms > at->last_local_ms)
            at->drained_ms = VK_MIN(at->drained_ms, ended_ms - task->tail_ms);
    }
    return all;
}

static void holders_free(holders *all)
{
    VK_VEC_FREE(&all->list);
    vk_map_free(&all->positions);
}

/* The input is on the first of `count` hosts, and has its replicas on the next. */
static void place_input(vk_sim_task *task, const holder *hosts, size_t count, size_t first)
{
    task->input_host_count = (uint32_t)VK_MIN(count, VK_SIM_REPLICAS);
    for (uint32_t i = 0; i < task->input_host_count; i++)
        task->input_hosts[i] = hosts[(first + i) % count].id;
}

static int by_latest_drained(const void *a, const void *b)
{
    const holder *x = a, *y = b;
    if (x->drained_ms != y->drained_ms) return x->drained_ms > y->drained_ms ? -1 : 1;
    return (x->id > y->id) - (x->id < y->id);
}

/* How many of `sorted`, from the first on, had not drained by then. */
static size_t count_busy(const holders *sorted, int64_t at_ms)
{
    size_t low = 0, high = sorted->list.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (sorted->list.items[middle].drained_ms > at_ms)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Had the input of the tasks that ran far been on a busy host, they would have waited for it. */
static bool went_far_at_once(const vk_sim_workload *workload, const vk_sim_stage *stage,
                             int64_t wait_ms)
{
    int64_t first_near_ms = INT64_MAX, first_far_ms = INT64_MAX;
    VK_EACH (task, &stage->tasks) {
        if (task->is_indifferent) continue;
        int64_t *first_ms = ran_far(task) ? &first_far_ms : &first_near_ms;
        *first_ms = VK_MIN(*first_ms, launch_of(workload, task));
    }
    return first_far_ms - first_near_ms < wait_ms - wait_ms / 10;
}

static void place_inputs(const vk_sim_workload *workload, vk_sim_stage *stage, int64_t wait_ms)
{
    holders hosts = find_holders(workload, stage, VK_NODE_LOCAL);
    VK_EACH (task, &stage->tasks)
        if (!task->is_indifferent && task->recorded_run->locality == VK_NODE_LOCAL)
            place_input(task, hosts.list.items, hosts.list.count,
                        (size_t)(holder_at(&hosts, task) - hosts.list.items));

    bool is_elsewhere = went_far_at_once(workload, stage, wait_ms);
    VK_SORT(&hosts.list, by_latest_drained);
    VK_EACH (task, &stage->tasks) {
        if (task->is_indifferent || !ran_far(task)) continue;
        size_t busy = is_elsewhere ? 0 : count_busy(&hosts, launch_of(workload, task));
        holder beyond = {task->recorded_run->locality == VK_RACK_LOCAL ? VK_SIM_NEARBY_HOST
                                                                       : VK_SIM_DISTANT_HOST};
        place_input(task, busy ? hosts.list.items : &beyond, VK_MAX(busy, 1),
                    (size_t)(task - stage->tasks.items));
    }
    holders_free(&hosts);
}

/* A task that ran elsewhere after its executor had drained had lost its place in the cache, so it
 * wanted its input. The others follow the cache. */
static void find_evictions(const vk_sim_workload *workload, vk_sim_stage *stage)
{
    const vk_sim_stage *filler =
        &workload->stages.items[workload->caches.items[stage->cache].filled_by];
    holders executors = find_holders(workload, stage, VK_PROCESS_LOCAL);
    VK_EACH (task, &stage->tasks) {
        if (task->is_indifferent) continue;
        const holder *at = holder_at(&executors, &filler->tasks.items[task - stage->tasks.items]);
        task->is_indifferent = !at || launch_of(workload, task) < at->drained_ms;
    }
    holders_free(&executors);
}

static void find_preferences(vk_sim_workload *workload, vk_sim_stage *stage, int64_t wait_ms)
{
    bool has_preferences = false;
    VK_EACH (task, &stage->tasks) {
        task->is_indifferent = !vk_sim_is_placed(task) ||
                               task->recorded_run->locality == VK_PROCESS_LOCAL ||
                               task->recorded_run->locality == VK_NO_PREF;
        if (task->is_indifferent) continue;
        has_preferences = true;
        workload->has_racks |= task->recorded_run->locality == VK_RACK_LOCAL;
    }
    if (!has_preferences) return;
    if (stage->cache != VK_SIM_NONE) find_evictions(workload, stage);
    if (!stage->parents.count)
        place_inputs(workload, stage, wait_ms);
    else if (stage->cache == VK_SIM_NONE)
        stage->preference = VK_SIM_NEAR_SHUFFLE;
}

void vk_sim_rebuild_locality(vk_sim_workload *workload)
{
    const char *text = vk_store_setting(workload->store, "spark.locality.wait.node");
    if (!text) text = vk_store_setting(workload->store, "spark.locality.wait");
    int64_t wait_ms;
    if (!text || !vk_parse_time(text, 1, &wait_ms)) wait_ms = DEFAULT_WAIT_MS;

    vk_map by_rdd = {0};
    VK_EACH (stage, &workload->stages) {
        if (!stage->record) continue;
        find_caches(workload, (uint32_t)(stage - workload->stages.items), &by_rdd);
        find_preferences(workload, stage, wait_ms);
    }
    vk_map_free(&by_rdd);
}
