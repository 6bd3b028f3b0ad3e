/* The bus's events, as the public listeners get them. */
#include "api/handles.h"

#include "status/live.h"

typedef struct subscription {
    const vonk_context *context;
    vonk_listener *listener;
    void *user;
} subscription;

static void describe_stage(const vk_status_stage *stage, bool ended, vonk_event *out)
{
    out->kind = ended ? VONK_STAGE_ENDED : VONK_STAGE_STARTED;
    out->time_ms = ended ? stage->completed_ms : stage->submitted_ms;
    out->stage = stage->id;
    out->attempt = stage->attempt;
    out->task_count = stage->task_count;
    if (!ended) return;
    out->duration_ms = stage->completed_ms - stage->submitted_ms;
    out->failure = stage->failure;
}

static void describe_task(const vk_status_task *task, bool ended, vonk_event *out)
{
    out->kind = ended ? VONK_TASK_ENDED : VONK_TASK_STARTED;
    out->time_ms = ended ? task->finished_ms : task->launched_ms;
    out->stage = task->stage;
    out->task = task->id;
    out->partition = task->partition;
    out->attempt = task->attempt;
    out->executor = task->executor;
    out->host = task->host;
    out->locality = vk_locality_name((vk_locality)task->locality);
    out->speculative = task->speculative;
    if (!ended) return;
    out->duration_ms = task->finished_ms - task->launched_ms;
    if (task->ending == VK_ENDING_SUCCESS) return;
    out->failure = task->failure && task->failure->message ? task->failure->message
                                                           : vk_ending_name(task->ending);
}

static void describe_exclusion(const vk_status_exclusion *exclusion, vonk_event *out)
{
    out->kind = exclusion->lifted ? VONK_UNEXCLUDED : VONK_EXCLUDED;
    out->executor = exclusion->executor;
    out->host = exclusion->host;
    if (!exclusion->lifted) out->failures = exclusion->failures;
    if (!exclusion->for_stage) return;
    out->stage = exclusion->stage;
    out->attempt = exclusion->stage_attempt;
}

static void forward(void *user, const vk_status_event *event)
{
    vonk_event out = {.time_ms = event->time_ms, -1, -1, -1, -1, -1, -1, -1, .failures = -1};
    vk_status_kind kind = event->kind;
    if (kind == VK_STATUS_JOB_START || kind == VK_STATUS_JOB_END) {
        out.kind = kind == VK_STATUS_JOB_END ? VONK_JOB_ENDED : VONK_JOB_STARTED;
        out.job = event->job.id;
        out.failure = event->job.failure;
    } else if (kind == VK_STATUS_STAGE_SUBMITTED || kind == VK_STATUS_STAGE_COMPLETED) {
        describe_stage(&event->stage, kind == VK_STATUS_STAGE_COMPLETED, &out);
    } else if (kind == VK_STATUS_TASK_START || kind == VK_STATUS_TASK_END) {
        describe_task(&event->task, kind == VK_STATUS_TASK_END, &out);
    } else if (kind == VK_STATUS_EXECUTOR_ADDED || kind == VK_STATUS_EXECUTOR_REMOVED) {
        out.kind = kind == VK_STATUS_EXECUTOR_ADDED ? VONK_EXECUTOR_ADDED : VONK_EXECUTOR_REMOVED;
        out.executor = event->executor.id;
        out.host = event->executor.host;
        out.failure = event->executor.reason;
    } else if (kind == VK_STATUS_EXCLUSION) {
        describe_exclusion(&event->exclusion, &out);
    } else {
        return;
    }
    if (kind == VK_STATUS_JOB_START || kind == VK_STATUS_STAGE_SUBMITTED) {
        const char *pool = vk_pairs_get(event->properties, VK_PROPERTY_POOL);
        out.pool = pool ? pool : "default";
    }
    const subscription *to = user;
    vk_callback callback = {to->context};
    vk_callback_enter(&callback);
    to->listener(to->user, &out);
    vk_callback_leave(&callback);
}

vonk_error *vonk_add_listener(vonk_context *context, vonk_listener *listener, void *user)
{
    vonk_error *error =
        listener ? vk_context_error(context, __func__) : vk_error_null(__func__, "the listener");
    if (!error) error = vk_error_if_in_handler(__func__, "the listeners");
    if (error) return error;
    vk_error err;
    vk_live *live = vk_driver_status(context->driver);
    if (!live) { /* A listener may call this while the stop delivers the last events. */
        vk_fail(&err, VK_INVALID, "the context is stopping");
        return vk_error_export(__func__, &err);
    }
    void *added = vk_memdup(&(subscription){context, listener, user}, sizeof(subscription));
    pthread_mutex_lock(&context->lock);
    VK_PUSH(&context->listeners, added);
    pthread_mutex_unlock(&context->lock);
    return vk_live_add_listener(live, forward, added, &err) ? NULL
                                                            : vk_error_export(__func__, &err);
}

void vonk_flush_listeners(vonk_context *context)
{
    vk_live *live = context && context->driver ? vk_driver_status(context->driver) : NULL;
    if (live && !vk_in_handler()) vk_live_wait_for_listeners(live);
}
