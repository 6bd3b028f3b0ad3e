/* What stages do when map outputs vanish: fetch failures and lost executors (FAIL-5 to FAIL-11),
 * and the failure of a barrier task (BAR-4). */
#include "sched/dag/dag.h"
#include "sched/log.h"
#include "sched/outputs/outputs.h"
#include "sched/placement/placement.h"
#include "sched/tasks/tasks.h"

#include <inttypes.h>

static const char logger[] = "DAGScheduler";

/* FAIL-11 */
static void resubmit_lost_outputs(vk_sched *sched)
{
    VK_EACH (lost, &sched->outputs.lost) {
        struct task_set *set = lost->shuffle->stage->live;
        if (set) vk_task_set_output_lost(sched, set, lost->map, lost->writer, lost->executor);
    }
    sched->outputs.lost.count = 0;
}

void vk_dag_lose_all_outputs(vk_sched *sched, struct shuffle *shuffle)
{
    vk_outputs_unregister_all(sched, shuffle);
    resubmit_lost_outputs(sched);
}

void vk_dag_lose_outputs_of(vk_sched *sched, struct executor *executor)
{
    uint64_t before = sched->outputs.losses;
    vk_outputs_unregister_executor(sched, executor);
    if (sched->outputs.losses > before)
        VK_INFO(sched, NULL,
                "Shuffle files lost for executor: %s (%" PRIu64
                " map outputs; the epoch is now %" PRIu64 ")",
                executor->info.name, sched->outputs.losses - before, sched->outputs.epoch);
    resubmit_lost_outputs(sched);
}

/* FAIL-9 */
static void lose_files(vk_sched *sched, struct executor *executor, int64_t epoch)
{
    if (executor->files_lost_epoch >= epoch) return;
    executor->files_lost_epoch = epoch;
    vk_dag_lose_outputs_of(sched, executor);
}

void vk_dag_lose_host_outputs(vk_sched *sched, struct location *host)
{
    VK_EACH (executor, &host->members)
        if ((*executor)->host == host) vk_dag_lose_outputs_of(sched, *executor);
}

/* FAIL-10 */
void vk_dag_executor_lost(vk_sched *sched, struct executor *executor, bool with_worker)
{
    executor->failed_epoch = (int64_t)sched->outputs.epoch;
    VK_INFO(sched, NULL, "Executor lost: %s (epoch %" PRIu64 "), with %zu cached blocks",
            executor->info.name, sched->outputs.epoch, executor->blocks.count);
    vk_outputs_remove_blocks_of(sched, executor);
    if (with_worker || !sched->config->shuffle_service)
        lose_files(sched, executor, (int64_t)sched->outputs.epoch);
    if (with_worker) vk_dag_lose_host_outputs(sched, executor->host);
}

void vk_dag_ignore_attempts(vk_sched *sched, struct stage *stage, const char *reason)
{
    stage->first_valid = stage->info.attempts;
    vk_dag_kill_stage(sched, stage, true, reason);
}

/* Has the stage submitted again, unless it has failed too often or cannot be (FAIL-7, BAR-4). */
static void fail_attempt(vk_sched *sched, struct stage *stage, const char *reason, bool counted)
{
    VK_ASSERT(stage->live);
    if (stage->info.barrier) vk_dag_ignore_attempts(sched, stage, reason);
    vk_dag_end_attempt(sched, stage, reason);
    if (stage->info.barrier && stage->output) vk_dag_lose_all_outputs(sched, stage->output);

    uint32_t limit = sched->config->max_consecutive_stage_attempts;
    if (stage->info.barrier && !stage->output)
        reason = vk_sched_text(sched,
                               "Could not recover from a failed barrier ResultStage. "
                               "Most recent failure reason: %s",
                               reason);
    else if (counted && ++stage->failures >= limit)
        reason = vk_sched_text(sched,
                               "stage %u has failed the maximum allowable number of times: "
                               "%u. Most recent failure reason: %s",
                               stage->info.label, limit, reason);
    else {
        VK_WARN(sched, stage, "Stage %u will run again. %s", stage->info.label, reason);
        vk_dag_retry_stage_later(sched, stage);
        return;
    }
    vk_dag_abort_stage(sched, stage, reason);
}

void vk_dag_barrier_failed(vk_sched *sched, struct task_set *set, const char *reason)
{
    fail_attempt(sched, set->stage, reason, true);
}

/* Unless that output has since been made again, or has moved. */
static void drop_unreadable_output(vk_sched *sched, const vk_fetch_failure *fetch)
{
    struct shuffle *shuffle = vk_map_get(&sched->outputs.shuffles, fetch->shuffle_id);
    if (!shuffle || fetch->map >= shuffle->info.maps) return;
    vk_map_output output = shuffle->outputs[fetch->map];
    if (output.writer == VK_NO_TASK || output.executor != fetch->executor) return;
    if (fetch->writer != VK_NO_TASK && fetch->writer != output.writer) return;
    vk_outputs_unregister(sched, shuffle, fetch->map);
    VK_INFO(sched, NULL, "Unregistering map output %u of shuffle %u; the epoch is now %" PRIu64,
            fetch->map, fetch->shuffle_id, sched->outputs.epoch);
    resubmit_lost_outputs(sched);
}

/* An executor that cannot serve one output is taken to have lost them all (FAIL-6). */
static void blame_server(vk_sched *sched, struct executor *server, int64_t epoch)
{
    const vk_sched_config *config = sched->config;
    server->failed_epoch = VK_MAX(server->failed_epoch, epoch);
    if (config->fetch_failure_drops_host && (config->shuffle_service || server->decommissioned) &&
        server->files_lost_epoch < epoch)
        vk_dag_lose_host_outputs(sched, server->host);
    lose_files(sched, server, epoch);
    vk_health_fetch_failed(sched, server);
}

void vk_dag_fetch_failed(vk_sched *sched, struct task_set *set, const vk_fetch_failure *fetch,
                         const char *reason)
{
    struct stage *stage = set->stage;
    bool latest = set->info.number + 1 == stage->info.attempts;
    if (!latest || stage->state == STAGE_FORGOTTEN || (set->zombie && !set->failed)) {
        VK_INFO(sched, set,
                "Ignoring a fetch failure from %s attempt %u, which has been superseded",
                vk_stage_name(sched, &stage->info), set->info.number);
        return;
    }

    if (fetch->shuffle_id == VK_NO_SHUFFLE) { /* COST-7. The next attempt can compute the block. */
        vk_dag_restore_lineages(sched);
        if (!set->zombie) fail_attempt(sched, stage, reason, false);
        return;
    }

    struct executor *server = vk_map_get(&sched->executors.by_id, fetch->executor);
    VK_INFO(sched, set, "Marking %s as failed due to a fetch failure from shuffle %u (%s%s)",
            vk_stage_name(sched, &stage->info), fetch->shuffle_id,
            server ? "served by executor " : "a map output has no location",
            server ? server->info.name : "");
    drop_unreadable_output(sched, fetch);
    if (server) blame_server(sched, server, (int64_t)set->info.epoch);
    bool excused =
        server && server->decommissioned && sched->config->ignore_decommission_fetch_failure;
    if (!set->zombie) fail_attempt(sched, stage, reason, !excused);
}
