/* Why is this stage waiting, and since when? The answer is worked out on demand, so it costs the
 * hot path nothing. */
#include "sched/waits.h"
#include "base/text/text.h"
#include "sched/executors/executors.h"
#include "sched/log.h"
#include "sched/tasks/tasks.h"

#include <inttypes.h>
#include <stdio.h>

static const char logger[] = "TaskSchedulerImpl";

const char *vk_wait_cause_name(vk_wait_cause cause)
{
    static const char *const names[] = {"executors", "slots",   "rank",   "locality",
                                        "exclusion", "barrier", "parent", "retry"};
    return names[cause];
}

static void append(vk_wait *wait, const char *format, ...) VK_PRINTF(2, 3);

static void append(vk_wait *wait, const char *format, ...)
{
    size_t used = strlen(wait->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(wait->text + used, sizeof wait->text - used, format, arguments);
    va_end(arguments);
}

static const char *plural(uint32_t count)
{
    return count == 1 ? "" : "s";
}

/* The slots for one profile, and the sets that matter to all who wait. */
struct survey {
    const struct profile *profile;
    uint32_t all, free;
    uint32_t admitted, offered;   /* The same without excluded executors. */
    const struct task_set *first; /* In line. */
    const struct task_set *busiest[2];
    uint32_t running;
};

static void count_slots(const vk_sched *sched, struct survey *survey, const struct profile *profile)
{
    if (survey->profile == profile) return;
    survey->profile = profile;
    survey->all = survey->free = survey->admitted = survey->offered = 0;
    VK_LIST_EACH (executor, &sched->executors.alive, struct executor, link) {
        if (!executor->active) continue;
        uint32_t slots = vk_executor_all_slots(executor, profile);
        survey->all += slots;
        uint32_t vacant = vk_executor_free_slots(executor, profile);
        survey->free += vacant;
        if (!executor->takes_tasks) continue;
        survey->admitted += slots;
        survey->offered += vacant;
    }
}

static struct survey survey_sets(vk_sched *sched)
{
    struct survey survey = {0};
    VK_LIST_EACH (set, &sched->tasks.sets, struct task_set, link) {
        survey.running += set->info.running;
        if (!set->info.running) continue;
        if (!survey.busiest[0] || set->info.running > survey.busiest[0]->info.running) {
            survey.busiest[1] = survey.busiest[0];
            survey.busiest[0] = set;
        } else if (!survey.busiest[1] || set->info.running > survey.busiest[1]->info.running) {
            survey.busiest[1] = set;
        }
    }
    survey.first = vk_task_set_first_in_line(sched);
    return survey;
}

static void name_holders(vk_wait *wait, const struct survey *survey, const struct task_set *set)
{
    uint32_t others = survey->running - set->info.running;
    append(wait, "; %u of %u free", survey->free, survey->all);
    if (set->info.running) append(wait, ", this stage has %u", set->info.running);
    for (size_t i = 0; i < VK_COUNT(survey->busiest); i++) {
        const struct task_set *holder = survey->busiest[i];
        if (!holder || holder == set) continue;
        append(wait, ", stage %u (job %u) has %u", holder->stage->info.id, holder->job->info.id,
               holder->info.running);
        others -= holder->info.running;
    }
    if (others) append(wait, ", others have %u", others);
}

static bool is_barred_from_free_slots(const vk_sched *sched, struct task_set *set)
{
    uint32_t index = vk_pending_first(set, &set->pending.all);
    VK_EACH (executor, &sched->executors.free)
        if (vk_executor_free_slots(*executor, set->profile) &&
            !vk_exclusion_bars_set(sched, set, *executor) &&
            !vk_exclusion_bars_task(sched, set, index, *executor))
            return false;
    return true;
}

static vk_wait_cause find_cause(const vk_sched *sched, const struct survey *survey,
                                struct task_set *set)
{
    if (!survey->all) return VK_WAIT_EXECUTORS;
    if (!survey->admitted || set->unschedulable) return VK_WAIT_EXCLUSION;
    if (set->stage->info.barrier && survey->offered < set->info.tasks) return VK_WAIT_BARRIER;
    if (!survey->free) return survey->first == set ? VK_WAIT_SLOTS : VK_WAIT_RANK;
    return is_barred_from_free_slots(sched, set) ? VK_WAIT_EXCLUSION : VK_WAIT_LOCALITY;
}

static void describe_executors(vk_wait *wait, const vk_sched *sched, const vk_profile *profile)
{
    if (!sched->executors.alive.count) {
        append(wait, "an executor; none is registered");
        return;
    }
    append(wait, "an executor with %u core%s", profile->task_cpus, plural(profile->task_cpus));
    for (uint32_t i = 0; i < profile->resource_count; i++)
        if (profile->resources[i].per_task > 0)
            append(wait, " and %g %s", profile->resources[i].per_task, profile->resources[i].name);
    if (profile->id) append(wait, " (profile %u)", profile->id);
    append(wait, "; none of the %zu registered can take one", sched->executors.alive.count);
}

static void describe_order(vk_wait *wait, const struct task_set *set, const struct task_set *first)
{
    const struct schedulable *own = &set->schedulable.parent->schedulable,
                             *ahead = &first->schedulable.parent->schedulable;
    if (own == ahead)
        append(wait, "a slot behind stage %u (job %u)", first->stage->info.id, first->job->info.id);
    else
        append(wait, "a slot behind pool %.40s (%u running, minShare %u, weight %u)", ahead->name,
               ahead->running, ahead->min_share, ahead->weight);
}

static void describe_locality(vk_wait *wait, const vk_sched *sched, const struct task_set *set,
                              int64_t now_ms)
{
    const struct delay *delay = &set->delay;
    int64_t until_ms =
        vk_time_after(delay->since_ms, sched->config->locality_wait_ms[delay->level]);
    append(wait, "a %s slot", vk_locality_name(delay->level));
    if (until_ms > now_ms)
        append(wait, " for another %s (spark.locality.wait)", vk_show_time(until_ms - now_ms).text);
}

static vk_wait explain_set(const vk_sched *sched, struct survey *survey, struct task_set *set,
                           int64_t now_ms)
{
    count_slots(sched, survey, set->profile);
    uint32_t pending = set->pending.count + set->attempts_out - set->info.running;
    vk_wait wait = {set->job->info.id,
                    set->stage->info.id,
                    find_cause(sched, survey, set),
                    set->waiting_since_ms,
                    pending,
                    set->info.running,
                    survey->free};
    append(&wait, "%u task%s waiting for ", pending, plural(pending));
    if (wait.cause == VK_WAIT_EXECUTORS) {
        describe_executors(&wait, sched, &set->profile->spec);
        return wait;
    }
    if (wait.cause == VK_WAIT_RANK)
        describe_order(&wait, set, survey->first);
    else if (wait.cause == VK_WAIT_LOCALITY)
        describe_locality(&wait, sched, set, now_ms);
    else if (wait.cause == VK_WAIT_EXCLUSION)
        append(&wait, "an executor that failures have not excluded");
    else if (wait.cause == VK_WAIT_BARRIER)
        append(&wait, "%u slot%s at once, as a barrier stage", pending, plural(pending));
    else
        append(&wait, "a slot");
    name_holders(&wait, survey, set);
    return wait;
}

static vk_wait explain_stage(const vk_sched *sched, const struct stage *stage)
{
    bool retrying = stage->state == STAGE_RETRYING;
    const struct job *job = stage->jobs.items[0];
    uint32_t finished = stage->output ? stage->output->info.available : job->delivered;
    vk_wait wait = {job->info.id, stage->info.id, retrying ? VK_WAIT_RETRY : VK_WAIT_PARENT,
                    stage->state_ms, stage->info.partitions - finished};
    if (retrying) {
        append(&wait, "waiting to run again after a failure");
        return wait;
    }
    append(&wait, "waiting for the output of stage");
    const char *separator = " ";
    VK_EACH (id, &stage->inputs) {
        const struct shuffle *input = vk_map_get(&sched->outputs.shuffles, *id);
        if (!input || !input->stage || input->stage->state == STAGE_IDLE) continue;
        append(&wait, "%s%u", separator, input->stage->info.id);
        separator = ", ";
    }
    return wait;
}

void vk_sched_waits(vk_sched *sched, int64_t now_ms, vk_waits *out)
{
    struct survey survey = survey_sets(sched);
    out->count = 0;
    VK_LIST_EACH (set, &sched->tasks.sets, struct task_set, link)
        if (!set->zombie && set->pending.count)
            VK_PUSH(out, explain_set(sched, &survey, set, now_ms));
    VK_LIST_EACH (job, &sched->dag.jobs, struct job, link) {
        VK_EACH (entry, &job->stages) {
            const struct stage *stage = *entry;
            bool waits = stage->state == STAGE_WAITING || stage->state == STAGE_RETRYING;
            if (waits && stage->jobs.items[0] == job) VK_PUSH(out, explain_stage(sched, stage));
        }
    }
    VK_LIST_EACH (job, &sched->dag.awaiting_slots, struct job, slot_link) {
        vk_wait wait = {job->info.id, UINT32_MAX, VK_WAIT_BARRIER, job->info.submitted_ms,
                        job->slots_needed};
        append(&wait, "waiting for the cluster to have %u slots, for a barrier stage",
               job->slots_needed);
        VK_PUSH(out, wait);
    }
}

/* REG-5 */
void vk_sched_warn_of_starvation(vk_sched *sched)
{
    if (sched->tasks.next_id || !sched->tasks.pending_sets) return;
    vk_waits waits = {0};
    vk_sched_waits(sched, sched->now_ms, &waits);
    const vk_wait *wait = &waits.items[0];
    VK_WARN(sched, NULL, "Initial job has not accepted any resources for %s. Stage %u: %s",
            vk_show_time(sched->now_ms - wait->since_ms).text, wait->stage, wait->text);
    VK_VEC_FREE(&waits);
    vk_sched_arm(sched, TIMER_STARVATION, sched->config->starvation_ms);
}
