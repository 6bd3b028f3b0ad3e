/* What stages do when a rerun makes other outputs than those that were already read (FAIL-14 to
 * FAIL-16). */
#include "sched/dag/dag.h"
#include "sched/log.h"
#include "sched/outputs/outputs.h"

static const char logger[] = "DAGScheduler";

static bool reads_marked_shuffle(const vk_sched *sched, const struct stage *stage)
{
    VK_EACH (id, &stage->inputs) {
        const struct shuffle *input = vk_map_get(&sched->outputs.shuffles, *id);
        if (input && input->stage && input->stage->visit == sched->dag.visit) return true;
    }
    return false;
}

static void mark_dependents_in(vk_sched *sched, const struct job *job, vk_id_list *out)
{
    VK_EACH (entry, &job->stages) {
        struct stage *stage = *entry;
        if (stage->visit == sched->dag.visit || !reads_marked_shuffle(sched, stage)) continue;
        /* FAIL-14 spares a finished stage: it reruns in full itself if it loses anything. */
        bool finished = stage->output && stage->output->info.available == stage->info.partitions;
        if (finished && !sched->config->output_checksums) continue;
        stage->visit = sched->dag.visit;
        VK_PUSH(out, stage->info.id);
    }
}

/* Marks the active stages that depend on `changed`, and lists them. Parents come first in a job,
 * so one pass finds them all unless a lineage has been restored. */
static void find_dependents(vk_sched *sched, struct stage *changed, vk_id_list *out)
{
    changed->visit = ++sched->dag.visit;
    size_t found;
    do {
        found = out->count;
        VK_EACH (job, &changed->jobs) mark_dependents_in(sched, *job, out);
    } while (out->count > found);
}

static void abort_for_seen_results(vk_sched *sched, struct stage *stage, const char *cause)
{
    const char *reason = vk_sched_text(
        sched,
        "%s, and the program has already seen results of stage %u that came from the earlier "
        "output. Going on would lose or repeat records. Make the work before the shuffle "
        "deterministic, or checkpoint the RDD before it, and run the job again",
        cause, stage->info.label);
    vk_dag_abort_stage(sched, stage, reason);
}

/* FAIL-16 */
static void discard_results(vk_sched *sched, struct job *job, const char *cause)
{
    VK_ASSERT(!job->streams_results);
    VK_WARN(sched, job, "Job %u discards %u results and computes them again: %s", job->info.label,
            job->delivered, cause);
    job->delivered = 0;
    memset(job->is_delivered, 0, job->positions * sizeof *job->is_delivered);
    VK_EMIT(sched, VK_ACTION_DISCARD_RESULTS, .job = &job->info);
}

static void roll_back_stage(vk_sched *sched, struct stage *stage, const char *cause)
{
    struct job *job = stage->jobs.items[0];
    if (!stage->output && job->delivered) {
        if (job->streams_results) {
            abort_for_seen_results(sched, stage, cause);
            return;
        }
        discard_results(sched, job, cause);
    }
    VK_INFO(sched, stage, "Rolling back %s: %s", vk_stage_name(sched, &stage->info), cause);
    vk_dag_ignore_attempts(sched, stage, cause);
    stage->stale_caches |= stage->info.attempts > 0;
    if (stage->live) {
        vk_dag_end_attempt(sched, stage, cause);
        vk_dag_retry_stage_later(sched, stage);
    }
    if (stage->output) vk_dag_lose_all_outputs(sched, stage->output);
}

void vk_dag_roll_back(vk_sched *sched, struct stage *changed)
{
    struct shuffle *shuffle = changed->output;
    if (!shuffle->read) return;
    /* From now on a cache may be stale, which only its lineage can tell. */
    sched->dag.keeps_lineages = true;
    vk_dag_restore_lineages(sched);
    if (changed->state == STAGE_FORGOTTEN) return;
    shuffle->read = false;
    shuffle->changed_at = ++sched->outputs.changes;
    const char *cause = vk_sched_text(
        sched,
        sched->config->output_checksums
            ? "stage %u is indeterminate: a lost output of shuffle %u differed when recomputed"
            : "stage %u is indeterminate and must recompute lost outputs of shuffle %u",
        changed->info.label, shuffle->info.id);
    vk_id_list dependents = {0};
    find_dependents(sched, changed, &dependents);
    VK_EACH (id, &dependents) {
        struct stage *stage = vk_map_get(&sched->dag.stages, *id);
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
        const struct shuffle *input = vk_map_get(&sched->outputs.shuffles, *id);
        if (input) last = VK_MAX(last, input->changed_at);
    }
    return last;
}

/* Whether a task of any job, even a cancelled one, may yet cache a block made of stale outputs. */
static bool has_stale_tasks(const vk_sched *sched)
{
    VK_LIST_EACH (set, &sched->tasks.sets, struct task_set, link)
        if (set->zombie && set->attempts_out && last_input_change(sched, set->stage) > set->as_of)
            return true;
    return false;
}

bool vk_dag_drop_stale_caches(vk_sched *sched, struct stage *stage)
{
    if (!sched->outputs.changes) return true;
    uint64_t change = stage->stale_caches ? UINT64_MAX : last_input_change(sched, stage);
    VK_EACH (dataset, &stage->datasets) {
        if (!(*dataset)->persisted) continue;
        if (change && has_stale_tasks(sched)) return false;
        if (!vk_outputs_cached_before(sched, (*dataset)->id, change)) continue;
        vk_outputs_drop_cache(sched, (*dataset)->id);
        VK_INFO(sched, stage,
                "Dropping the cache of RDD %u, which came from map outputs that have changed",
                (*dataset)->id);
        VK_EMIT(sched, VK_ACTION_DROP_CACHE, .id = (*dataset)->id);
    }
    stage->stale_caches = false;
    return true;
}

void vk_dag_drop_stale_outputs(vk_sched *sched, struct stage *stage)
{
    struct shuffle *shuffle = stage->output;
    if (shuffle->info.available == shuffle->info.maps) return;
    bool unrepeatable =
        !sched->config->output_checksums && stage->info.dataset->determinism == VK_INDETERMINATE;
    if (unrepeatable || stage->info.barrier || last_input_change(sched, stage) > shuffle->as_of) {
        stage->first_valid = stage->info.attempts;
        vk_dag_lose_all_outputs(sched, shuffle);
        shuffle->as_of = sched->outputs.changes;
    }
    if (unrepeatable) vk_dag_roll_back(sched, stage);
}

void vk_dag_block_added(vk_sched *sched, uint32_t dataset, uint32_t partition, uint32_t id)
{
    struct executor *executor = vk_map_get(&sched->executors.by_id, id);
    if (!executor || !executor->alive) return;
    /* A zombie's task may have read outputs that have changed since it began. */
    uint64_t as_of = sched->outputs.changes;
    VK_EACH (slot, &executor->slots)
        if (slot->task && slot->task->set->zombie) as_of = VK_MIN(as_of, slot->task->set->as_of);
    vk_outputs_add_block(sched, dataset, partition, executor, as_of);
}
