/* What stages do when map outputs vanish (FAIL-5 to FAIL-10, BAR-4), and when a rerun makes
 * other outputs than those that were already read (FAIL-14, FAIL-15). */
#include "sched/internal.h"

void vk_sched_lose_files(vk_sched *sched, struct executor *executor, int64_t epoch)
{
    if (executor->files_lost_epoch >= epoch) return;
    executor->files_lost_epoch = epoch;
    vk_sched_remove_outputs_of(sched, executor);
}

void vk_sched_lose_host_outputs(vk_sched *sched, struct place *host)
{
    VK_EACH (executor, &host->residents)
        if ((*executor)->host == host) vk_sched_remove_outputs_of(sched, *executor);
}

/* Late results of the attempts made so far must not mix with those of the next. */
static void disown_attempts(vk_sched *sched, struct stage *stage, const char *reason)
{
    stage->first_valid = stage->info.attempts;
    vk_sched_kill_stage(sched, stage, true, reason);
}

static void fail_attempt(vk_sched *sched, struct stage *stage, const char *reason, bool counted)
{
    if (stage->info.barrier) disown_attempts(sched, stage, reason);
    vk_sched_end_attempt(sched, stage, reason);
    if (stage->info.barrier && stage->output) vk_sched_remove_all_outputs(sched, stage->output);

    uint32_t limit = sched->config->max_consecutive_stage_attempts;
    if (stage->info.barrier && !stage->output)
        reason = vk_sched_say(sched,
                              "Could not recover from a failed barrier ResultStage. "
                              "Most recent failure reason: %s",
                              reason);
    else if (counted && ++stage->failures >= limit)
        reason = vk_sched_say(sched,
                              "stage %u has failed the maximum allowable number of times: "
                              "%u. Most recent failure reason: %s",
                              stage->info.id, limit, reason);
    else {
        VK_EMIT(sched, VK_ACTION_WARNING,
                vk_sched_say(sched, "Stage %u will run again. %s", stage->info.id, reason));
        vk_sched_retry_stage_later(sched, stage);
        return;
    }
    vk_sched_abort_stage(sched, stage, reason);
}

void vk_sched_barrier_failed(vk_sched *sched, struct task_set *set, const char *reason)
{
    fail_attempt(sched, set->stage, reason, true);
}

static void drop_unreadable_output(vk_sched *sched, const vk_fetch_failure *fetch)
{
    struct shuffle *shuffle = vk_map_get(&sched->shuffles, fetch->shuffle_id);
    if (!shuffle || fetch->map >= shuffle->info.maps) return;
    vk_map_output output = shuffle->outputs[fetch->map];
    if (output.writer == VK_NO_TASK || output.executor != fetch->executor) return;
    if (fetch->writer == VK_NO_TASK || fetch->writer == output.writer)
        vk_sched_remove_output(sched, shuffle, fetch->map);
}

static void suspect_server(vk_sched *sched, struct executor *server, int64_t epoch)
{
    const vk_sched_config *config = sched->config;
    server->failed_epoch = VK_MAX(server->failed_epoch, epoch);
    if (config->fetch_failure_drops_host && (config->shuffle_service || server->decommissioned) &&
        server->files_lost_epoch < epoch)
        vk_sched_lose_host_outputs(sched, server->host);
    vk_sched_lose_files(sched, server, epoch);
    vk_sched_exclude_server(sched, server);
}

void vk_sched_fetch_failed(vk_sched *sched, struct task_set *set, const vk_fetch_failure *fetch,
                           const char *reason)
{
    struct stage *stage = set->stage;
    bool latest = set->info.number + 1 == stage->info.attempts;
    if (!latest || stage->state == STAGE_FORGOTTEN || (set->zombie && !set->failed)) return;

    struct executor *server = vk_map_get(&sched->executors_by_id, fetch->executor);
    drop_unreadable_output(sched, fetch);
    if (server) suspect_server(sched, server, (int64_t)set->info.epoch);
    bool excused =
        server && server->decommissioned && sched->config->ignore_decommission_fetch_failure;
    if (!set->zombie) fail_attempt(sched, stage, reason, !excused);
}

static bool reads_marked_shuffle(const vk_sched *sched, const struct stage *stage)
{
    VK_EACH (id, &stage->inputs) {
        const struct shuffle *input = vk_map_get(&sched->shuffles, *id);
        if (input && input->stage && input->stage->visit == sched->visit) return true;
    }
    return false;
}

/* Marks the active stages that depend on `changed`, and lists them. A job's stages are in an
 * order with parents first, so one pass finds them. */
static void find_dependents(vk_sched *sched, struct stage *changed, vk_id_list *out)
{
    changed->visit = ++sched->visit;
    VK_EACH (job, &changed->jobs) {
        VK_EACH (entry, &(*job)->stages) {
            struct stage *stage = *entry;
            if (stage->visit == sched->visit || !reads_marked_shuffle(sched, stage)) continue;
            /* FAIL-14 spares a finished stage: it reruns in full itself if it loses anything. */
            bool finished =
                stage->output && stage->output->info.available == stage->info.partitions;
            if (finished && !sched->config->output_checksums) continue;
            stage->visit = sched->visit;
            VK_PUSH(out, stage->info.id);
        }
    }
}

static void roll_back_stage(vk_sched *sched, struct stage *stage, const char *cause)
{
    if (!stage->output && stage->jobs.items[0]->delivered) {
        const char *reason = vk_sched_say(
            sched,
            "%s, and stage %u has already delivered results that came from the earlier output. "
            "Going on would lose or repeat records. Make the work before the shuffle "
            "deterministic, or checkpoint the RDD before it, and run the job again",
            cause, stage->info.id);
        vk_sched_abort_stage(sched, stage, reason);
        return;
    }
    disown_attempts(sched, stage, cause);
    stage->stale_caches |= stage->info.attempts > 0;
    if (stage->live) {
        vk_sched_end_attempt(sched, stage, cause);
        vk_sched_retry_stage_later(sched, stage);
    }
    if (stage->output) vk_sched_remove_all_outputs(sched, stage->output);
}

void vk_sched_roll_back(vk_sched *sched, struct stage *changed)
{
    struct shuffle *shuffle = changed->output;
    if (!shuffle->read) return;
    shuffle->read = false;
    shuffle->changed_at = ++sched->changes;
    const char *cause = vk_sched_say(
        sched,
        sched->config->output_checksums
            ? "stage %u is indeterminate: a lost output of shuffle %u differed when recomputed"
            : "stage %u is indeterminate and must recompute lost outputs of shuffle %u",
        changed->info.id, shuffle->info.id);
    vk_id_list dependents = {0};
    find_dependents(sched, changed, &dependents);
    VK_EACH (id, &dependents) {
        struct stage *stage = vk_map_get(&sched->stages, *id);
        if (stage) roll_back_stage(sched, stage, cause);
    }
    VK_VEC_FREE(&dependents);
}

/* Shuffles and caches outlive jobs, so a roll-back cannot reach all that it makes stale. Those
 * are found by their age when a stage next needs them. */
static uint64_t last_input_change(const vk_sched *sched, const struct stage *stage)
{
    uint64_t last = 0;
    VK_EACH (id, &stage->inputs) {
        const struct shuffle *input = vk_map_get(&sched->shuffles, *id);
        if (input) last = VK_MAX(last, input->changed_at);
    }
    return last;
}

/* Whether a task of any job, even a cancelled one, may yet cache a block made of stale outputs. */
static bool has_stale_tasks(const vk_sched *sched)
{
    VK_LIST_EACH (set, &sched->sets, struct task_set, link)
        if (set->zombie && set->attempts_out && last_input_change(sched, set->stage) > set->basis)
            return true;
    return false;
}

bool vk_sched_drop_stale_caches(vk_sched *sched, struct stage *stage)
{
    if (!sched->changes) return true;
    uint64_t change = stage->stale_caches ? UINT64_MAX : last_input_change(sched, stage);
    VK_EACH (dataset, &stage->datasets) {
        if (!(*dataset)->persisted) continue;
        if (change && has_stale_tasks(sched)) return false;
        if (!vk_sched_cached_before(sched, (*dataset)->id, change)) continue;
        vk_sched_drop_cache(sched, (*dataset)->id);
        VK_EMIT(sched, VK_ACTION_DROP_CACHE, .id = (*dataset)->id);
    }
    stage->stale_caches = false;
    return true;
}

void vk_sched_drop_stale_outputs(vk_sched *sched, struct stage *stage)
{
    struct shuffle *shuffle = stage->output;
    if (shuffle->info.available == shuffle->info.maps) return;
    bool unrepeatable =
        !sched->config->output_checksums && stage->info.dataset->determinism == VK_INDETERMINATE;
    if (unrepeatable || stage->info.barrier || last_input_change(sched, stage) > shuffle->basis) {
        stage->first_valid = stage->info.attempts;
        vk_sched_remove_all_outputs(sched, shuffle);
        shuffle->basis = sched->changes;
    }
    if (unrepeatable) vk_sched_roll_back(sched, stage);
}
