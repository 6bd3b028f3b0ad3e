/* The search for where a partition would like to be computed (LOC-1 to LOC-5). */
#include "base/text/text.h"
#include "sched/dag/dag.h"
#include "sched/executors/executors.h"
#include "sched/log.h"
#include "sched/outputs/outputs.h"
#include "sched/tasks/tasks.h"

static const char logger[] = "DAGScheduler";

#define EXECUTOR_PREFIX "executor_"
#define HDFS_CACHE_PREFIX "hdfs_cache_"

enum { REDUCER_SHARE_DIVISOR = 5, MOST_TASKS_LOGGED = 15 };

static void add_executor(vk_location_list *out, const struct executor *executor)
{
    VK_PUSH(out, executor->self);
    VK_PUSH(out, executor->host);
}

static void add_location(vk_sched *sched, const char *location, vk_location_list *out)
{
    if (!strchr(location, '_')) { /* A plain host, as nearly all are. */
        VK_PUSH(out, vk_location_named(sched, VK_NODE_LOCAL, location));
        return;
    }
    const char *rest =
        vk_starts_with(location, EXECUTOR_PREFIX) ? location + strlen(EXECUTOR_PREFIX) : NULL;
    const char *separator = rest ? strchr(rest, '_') : NULL;
    if (separator) {
        char *host = vk_strndup(rest, (size_t)(separator - rest));
        VK_PUSH(out, vk_location_named(sched, VK_PROCESS_LOCAL, separator + 1));
        VK_PUSH(out, vk_location_named(sched, VK_NODE_LOCAL, host));
        free(host);
        return;
    }
    bool cached = vk_starts_with(location, HDFS_CACHE_PREFIX);
    struct location *host = vk_location_named(sched, VK_NODE_LOCAL,
                                              location + (cached ? strlen(HDFS_CACHE_PREFIX) : 0));
    if (cached && host->executors.count)
        VK_EACH (executor, &host->executors) add_executor(out, *executor);
    else
        VK_PUSH(out, host);
}

static const struct shuffle *local_shuffle(const vk_sched *sched, const vk_dataset *dataset)
{
    if (dataset->layout != VK_LAYOUT_SHUFFLE) return NULL;
    const struct shuffle *shuffle = vk_map_get(&sched->outputs.shuffles, dataset->shuffle_id);
    return shuffle && vk_outputs_have_locality(sched, shuffle) ? shuffle : NULL;
}

static uint64_t bytes_held(const struct output_group *group, uint32_t reducer)
{
    return group->reducer_bytes ? group->reducer_bytes[reducer] : 0;
}

static void add_largest_inputs(const struct shuffle *shuffle, uint32_t reducer,
                               vk_location_list *out)
{
    uint64_t total = 0;
    VK_MAP_EACH (pair, &shuffle->output_groups) total += bytes_held(pair->value, reducer);
    VK_MAP_EACH (pair, &shuffle->output_groups) {
        const struct output_group *group = pair->value;
        if (total && bytes_held(group, reducer) * REDUCER_SHARE_DIVISOR >= total)
            VK_PUSH(out, group->executor->host);
    }
}

static bool add_own_preferences(vk_sched *sched, const struct search_frame *frame,
                                vk_location_list *out)
{
    const vk_dataset *dataset = frame->at.dataset;
    uint32_t partition = frame->at.partition;
    size_t before = out->count;
    const uint32_t *holders;
    uint32_t count =
        dataset->persisted ? vk_sched_block_holders(sched, dataset->id, partition, &holders) : 0;
    for (uint32_t i = 0; i < count; i++)
        add_executor(out, vk_map_get(&sched->executors.by_id, holders[i]));
    if (out->count == before && dataset->locations)
        VK_EACH (location, &dataset->locations[partition]) add_location(sched, *location, out);
    const struct shuffle *shuffle = frame->joined ? NULL : local_shuffle(sched, dataset);
    if (out->count == before && shuffle) add_largest_inputs(shuffle, partition, out);
    return out->count > before;
}

/* Depth first. The stack holds only partitions with inputs still to try, and until there is one
 * of those no partition can be reached twice, so a plain chain needs neither stack nor set. */
void vk_dag_preferred_locations(vk_sched *sched, vk_partition_ref start, vk_location_list *out)
{
    vk_map seen = {0};
    struct search_frame frame = {start};
    sched->dag.search.count = 0;
    while (frame.next_input || !add_own_preferences(sched, &frame, out)) {
        const vk_dataset *dataset = frame.at.dataset;
        uint32_t inputs = vk_dataset_input_count(dataset, frame.at.partition);
        if (frame.next_input < inputs) {
            vk_partition_ref input =
                vk_dataset_input(dataset, frame.at.partition, frame.next_input++);
            if (frame.next_input < inputs) VK_PUSH(&sched->dag.search, frame);
            bool tracked = sched->dag.search.count || seen.count;
            if (!tracked ||
                !vk_map_put(&seen, vk_map_key(input.dataset->id, input.partition), sched)) {
                bool joins = dataset->layout == VK_LAYOUT_ALIGNED && inputs > 1;
                frame = (struct search_frame){input, 0, frame.joined || joins};
                continue;
            }
        }
        if (!sched->dag.search.count) break;
        frame = VK_POP(&sched->dag.search);
    }
    vk_map_free(&seen);
}

static bool may_have_preferences(const vk_sched *sched, const struct stage *stage)
{
    /* With one executor every choice is the same. */
    if (sched->config->local) return false;
    VK_EACH (entry, &stage->datasets) {
        const vk_dataset *dataset = *entry;
        if (dataset->locations || local_shuffle(sched, dataset) ||
            (dataset->persisted && vk_outputs_cached_partitions(sched, dataset)))
            return true;
    }
    return false;
}

static void log_preferences(vk_sched *sched, const struct task_set *set)
{
    vk_buf text = {0};
    for (uint32_t index = 0; index < VK_MIN(set->info.tasks, MOST_TASKS_LOGGED); index++) {
        const char *names = vk_preference_names(sched, set, index);
        vk_buf_printf(&text, "%s%u: %s", index ? "; " : "", vk_task_set_partition_of(set, index),
                      names ? names : "none");
    }
    VK_INFO(sched, set, "Preferred locations of %s, by partition: %s%s",
            vk_stage_name(sched, set->info.stage), vk_sched_keep_text(sched, &text),
            set->info.tasks > MOST_TASKS_LOGGED ? "; ..." : "");
}

void vk_dag_locate_tasks(vk_sched *sched, struct task_set *set)
{
    if (!may_have_preferences(sched, set->stage)) return;
    uint32_t *starts = VK_NEW_ARRAY(uint32_t, (size_t)set->info.tasks + 1);
    for (uint32_t index = 0; index < set->info.tasks; index++) {
        vk_partition_ref task = {set->stage->info.dataset, vk_task_set_partition_of(set, index)};
        vk_dag_preferred_locations(sched, task, &set->preferences);
        starts[index + 1] = (uint32_t)set->preferences.count;
    }
    if (!set->preferences.count) {
        free(starts);
        return;
    }
    set->preference_starts = starts;
    if (VK_LOGS(sched, VK_SCHED_INFO)) log_preferences(sched, set);
}
