/* The words in which stories and traces show actions. */
#include "sched/story.h"

static void name_task(vk_buf *out, const char *verb, const vk_task_info *task)
{
    vk_buf_printf(out, "%s %u.%u on %s", verb, task->attempt->stage->id, task->partition,
                  task->executor->name);
}

static void name_attempt(vk_buf *out, const vk_attempt_info *attempt, const char *verb)
{
    vk_buf_printf(out, "stage %u#%u %s", attempt->stage->id, attempt->number, verb);
}

static void describe_end(const vk_action *action, vk_buf *out)
{
    static const char *const outcomes[] = {"succeeded", "failed",      "fatal", "fetch failed",
                                           "killed",    "result lost", "lost",  "resubmitted"};
    static const char *const merges[] = {", no updates", "", ", updates", ", updates held"};
    const vk_task_info *task = action->end.task;
    vk_buf_printf(out, "%u.%u %s%s%s", task->attempt->stage->id, task->partition,
                  outcomes[action->end.outcome], action->end.counted ? ", counted" : "",
                  action->end.outcome == VK_TASK_RESUBMITTED ? "" : merges[action->end.merge]);
}

static void describe_job_start(const vk_job_info *job, vk_buf *out)
{
    vk_buf_printf(out, "job %u starts with stages", job->id);
    for (uint32_t i = 0; i < job->stage_count; i++) vk_buf_printf(out, " %u", job->stages[i]->id);
}

static void describe_job_end(const vk_action *action, vk_buf *out)
{
    vk_code code = action->job_end.code;
    vk_buf_printf(out, "job %u %s", action->job_end.job->id,
                  code == VK_OK          ? "done"
                  : code == VK_CANCELLED ? "cancelled"
                  : code == VK_JOB       ? "aborted"
                                         : "refused");
    if (action->job_end.reducer_bytes)
        vk_buf_printf(out, " with %llu bytes for reducer 0",
                      (unsigned long long)action->job_end.reducer_bytes[0]);
}

static void describe_barrier(const vk_action *action, vk_buf *out)
{
    vk_buf_printf(out, "task %lld %s", (long long)action->answer.task,
                  action->text ? "is stopped" : "goes on");
    for (uint32_t i = 0; i < action->answer.message_count; i++) {
        vk_bytes message = action->answer.messages[i];
        if (message.size) vk_buf_printf(out, " %.*s", (int)message.size, message.data);
    }
}

static void describe_exclusion(const vk_action *action, vk_buf *out)
{
    const char *executor = action->exclusion.executor;
    vk_buf_printf(out, "%s %s%s%s", action->kind == VK_ACTION_EXCLUDED ? "exclude" : "admit",
                  executor ? "" : "host ", executor ? executor : action->exclusion.host,
                  action->exclusion.attempt ? " from the stage" : "");
}

static void describe_dismissal(const vk_action *action, vk_buf *out)
{
    vk_buf_printf(out, "%s %s",
                  action->dismiss.replace        ? "replace"
                  : action->dismiss.decommission ? "decommission"
                                                 : "release",
                  action->dismiss.executor->name);
}

void story_describe(const vk_action *action, vk_buf *out)
{
    switch (action->kind) {
    case VK_ACTION_JOB_STARTED: describe_job_start(action->job, out); break;
    case VK_ACTION_RESULT: vk_buf_printf(out, "result %u", action->end.position); break;
    case VK_ACTION_DISCARD_RESULTS:
        vk_buf_printf(out, "discard the results of job %u", action->job->id);
        break;
    case VK_ACTION_JOB_ENDED: describe_job_end(action, out); break;
    case VK_ACTION_STAGE_SUBMITTED: name_attempt(out, action->attempt, "submitted"); break;
    case VK_ACTION_STAGE_COMPLETED:
        name_attempt(out, action->attempt, action->text ? "failed" : "completed");
        break;
    case VK_ACTION_STAGE_RELEASED: name_attempt(out, action->attempt, "released"); break;
    case VK_ACTION_LAUNCH:
        name_task(out, action->task->speculative ? "copy" : "launch", action->task);
        break;
    case VK_ACTION_QUEUE: name_task(out, "queue", action->task); break;
    case VK_ACTION_REVOKE: name_task(out, "revoke", action->task); break;
    case VK_ACTION_KILL:
        name_task(out, action->kill.interrupt ? "interrupt" : "kill", action->kill.task);
        break;
    case VK_ACTION_TASK_STARTED:
        vk_buf_printf(out, "%u.%u started %s", action->task->attempt->stage->id,
                      action->task->partition, vk_locality_name(action->task->locality));
        break;
    case VK_ACTION_TASK_FETCHING: name_task(out, "fetch", action->task); break;
    case VK_ACTION_TASK_ENDED: describe_end(action, out); break;
    case VK_ACTION_TASK_SPECULATED:
        vk_buf_printf(out, "%u.%u is slow", action->copy.attempt->stage->id,
                      action->copy.partition);
        break;
    case VK_ACTION_BARRIER_ANSWER: describe_barrier(action, out); break;
    case VK_ACTION_EXECUTOR_ADDED: vk_buf_printf(out, "%s added", action->executor->name); break;
    case VK_ACTION_EXECUTOR_REFUSED: vk_buf_puts(out, "refused"); break;
    case VK_ACTION_EXECUTOR_REMOVED:
        vk_buf_printf(out, "%s removed", action->executor->name);
        break;
    case VK_ACTION_DISMISS_EXECUTOR: describe_dismissal(action, out); break;
    case VK_ACTION_SET_TARGET:
        vk_buf_printf(out, "target %u", action->target.executors);
        if (action->target.profile->id)
            vk_buf_printf(out, " of profile %u", action->target.profile->id);
        break;
    case VK_ACTION_PROFILE_MERGED:
        vk_buf_printf(out, "new profile with %u cpus", action->profile->task_cpus);
        break;
    case VK_ACTION_RESOLVE_RACK: vk_buf_printf(out, "resolve %s", action->text); break;
    case VK_ACTION_DROP_CACHE: vk_buf_printf(out, "drop the cache of %u", action->id); break;
    case VK_ACTION_EXCLUDED:
    case VK_ACTION_UNEXCLUDED: describe_exclusion(action, out); break;
    case VK_ACTION_UNSCHEDULABLE: name_attempt(out, action->attempt, "is stuck"); break;
    case VK_ACTION_SCHEDULABLE_AGAIN: name_attempt(out, action->attempt, "is free"); break;
    case VK_ACTION_LOG: vk_buf_puts(out, action->log.source); break;
    }
}
