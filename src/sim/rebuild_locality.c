/* Where tasks wanted to run. A log only says how near each came, so the wish is inferred. */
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

static void find_hosts(const vk_sim_workload *workload, vk_sim_stage *stage, int64_t wait_ms)
{
    int64_t first_near_ms = INT64_MAX, first_far_ms = INT64_MAX;
    vk_map seen = {0};
    VK_EACH (task, &stage->tasks) {
        task->input_host = VK_SIM_NONE;
        task->is_indifferent =
            !vk_sim_is_placed(task) || task->recorded_run->locality == VK_PROCESS_LOCAL;
        if (task->is_indifferent) continue;
        int64_t launched_ms = vk_sim_moment(workload, task->recorded_run->launched_ms);
        if (task->recorded_run->locality >= VK_RACK_LOCAL)
            first_far_ms = VK_MIN(first_far_ms, launched_ms);
        if (task->recorded_run->locality != VK_NODE_LOCAL) continue;
        first_near_ms = VK_MIN(first_near_ms, launched_ms);
        uint32_t host = workload->executors.items[task->recorded_executor].host;
        task->input_host = host;
        if (!vk_map_put(&seen, host, task)) VK_PUSH(&stage->input_hosts, host);
    }
    vk_map_free(&seen);
    if (stage->parents.count && VK_MIN(first_near_ms, first_far_ms) < INT64_MAX)
        stage->preference = VK_SIM_NEAR_SHUFFLE;
    else if (stage->input_hosts.count)
        stage->preference = VK_SIM_NEAR_INPUT;
    /* Had their input been on a busy host, they would have waited for it. */
    stage->input_is_elsewhere = first_far_ms - first_near_ms < wait_ms - wait_ms / 10;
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
        if (stage->cache == VK_SIM_NONE) find_hosts(workload, stage, wait_ms);
    }
    vk_map_free(&by_rdd);
}
