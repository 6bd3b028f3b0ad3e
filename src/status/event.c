#include "status/event.h"

const char *vk_pairs_get(vk_pairs pairs, const char *key)
{
    for (size_t i = 0; i < pairs.count; i++)
        if (strcmp(pairs.items[i].key, key) == 0) return pairs.items[i].value;
    return NULL;
}

const char *vk_ending_name(vk_ending ending)
{
    switch (ending) {
    case VK_ENDING_SUCCESS: return "Success";
    case VK_ENDING_EXCEPTION: return "ExceptionFailure";
    case VK_ENDING_FETCH_FAILED: return "FetchFailed";
    case VK_ENDING_EXECUTOR_LOST: return "ExecutorLostFailure";
    case VK_ENDING_RESULT_LOST: return "TaskResultLost";
    case VK_ENDING_KILLED: return "TaskKilled";
    case VK_ENDING_COMMIT_DENIED: return "TaskCommitDenied";
    case VK_ENDING_RESUBMITTED: return "Resubmitted";
    case VK_ENDING_UNKNOWN: break;
    }
    return "UnknownReason";
}

static inline void *copy_items(vk_arena *arena, const void *items, size_t count, size_t size)
{
    if (!items || !count) return NULL;
    return memcpy(vk_arena_alloc(arena, count * size), items, count * size);
}

/* Points `items` at a copy of them, and gives the copy for changing. */
#define KEEP(arena, items, count) \
    ((void *)((items) = copy_items(arena, items, count, sizeof *(items))))

static inline void keep_text(vk_arena *arena, const char **text)
{
    if (*text) *text = vk_arena_text(arena, *text, strlen(*text));
}

static void keep_pairs(vk_arena *arena, vk_pairs *pairs)
{
    vk_pair *items = KEEP(arena, pairs->items, pairs->count);
    for (size_t i = 0; i < pairs->count; i++) {
        keep_text(arena, &items[i].key);
        keep_text(arena, &items[i].value);
    }
}

static void keep_accumulators(vk_arena *arena, vk_status_accumulators *list)
{
    vk_status_accumulator *items = KEEP(arena, list->items, list->count);
    for (size_t i = 0; i < list->count; i++) {
        keep_text(arena, &items[i].name);
        keep_text(arena, &items[i].update);
        keep_text(arena, &items[i].value);
    }
}

static void keep_stage(vk_arena *arena, vk_status_stage *stage)
{
    keep_text(arena, &stage->name);
    keep_text(arena, &stage->details);
    keep_text(arena, &stage->failure);
    (void)KEEP(arena, stage->parents.items, stage->parents.count);
    keep_accumulators(arena, &stage->accumulators);
    keep_pairs(arena, &stage->functions);
    vk_status_rdd *rdds = KEEP(arena, stage->rdds, stage->rdd_count);
    for (size_t i = 0; i < stage->rdd_count; i++) {
        keep_text(arena, &rdds[i].name);
        keep_text(arena, &rdds[i].call_site);
        keep_text(arena, &rdds[i].scope);
        (void)KEEP(arena, rdds[i].parents.items, rdds[i].parents.count);
    }
}

static void keep_job(vk_arena *arena, vk_status_job *job)
{
    keep_text(arena, &job->failure);
    vk_status_stage *stages = KEEP(arena, job->stages, job->stage_count);
    for (size_t i = 0; i < job->stage_count; i++) keep_stage(arena, &stages[i]);
}

static void keep_task(vk_arena *arena, vk_status_task *task)
{
    keep_text(arena, &task->executor);
    keep_text(arena, &task->host);
    (void)KEEP(arena, task->usage, 1);
    (void)KEEP(arena, task->peaks, 1);
    keep_accumulators(arena, &task->accumulators);
    vk_status_failure *failure = KEEP(arena, task->failure, 1);
    if (!failure) return;
    keep_text(arena, &failure->type);
    keep_text(arena, &failure->message);
    keep_text(arena, &failure->trace);
    keep_text(arena, &failure->executor);
    keep_text(arena, &failure->host);
}

static void keep_app(vk_arena *arena, vk_status_app *app)
{
    keep_text(arena, &app->version);
    keep_text(arena, &app->id);
    keep_text(arena, &app->attempt);
    keep_text(arena, &app->name);
    keep_text(arena, &app->user);
    keep_pairs(arena, &app->driver_logs);
    keep_pairs(arena, &app->driver_attributes);
}

static void keep_executor(vk_arena *arena, vk_status_executor *executor)
{
    keep_text(arena, &executor->id);
    keep_text(arena, &executor->host);
    keep_text(arena, &executor->reason);
    keep_pairs(arena, &executor->logs);
    keep_pairs(arena, &executor->attributes);
    keep_pairs(arena, &executor->resources);
}

static void keep_profile(vk_arena *arena, vk_status_profile *profile)
{
    vk_status_request *requests = KEEP(arena, profile->requests, profile->request_count);
    for (size_t i = 0; i < profile->request_count; i++) {
        keep_text(arena, &requests[i].name);
        keep_text(arena, &requests[i].script);
        keep_text(arena, &requests[i].vendor);
    }
}

void vk_status_event_keep(vk_status_event *event, vk_arena *arena)
{
    keep_pairs(arena, &event->properties);
    switch (event->kind) {
    case VK_STATUS_LOG_START:
    case VK_STATUS_APP_START:
    case VK_STATUS_APP_END: keep_app(arena, &event->app); break;
    case VK_STATUS_ENVIRONMENT:
        for (size_t i = 0; i < VK_SECTION_COUNT; i++) keep_pairs(arena, &event->environment[i]);
        break;
    case VK_STATUS_PROFILE_ADDED: keep_profile(arena, &event->profile); break;
    case VK_STATUS_JOB_START:
    case VK_STATUS_JOB_END: keep_job(arena, &event->job); break;
    case VK_STATUS_STAGE_SUBMITTED:
    case VK_STATUS_STAGE_COMPLETED: keep_stage(arena, &event->stage); break;
    case VK_STATUS_TASK_START:
    case VK_STATUS_TASK_END: keep_task(arena, &event->task); break;
    case VK_STATUS_EXECUTOR_ADDED:
    case VK_STATUS_EXECUTOR_REMOVED:
    case VK_STATUS_STORAGE_ADDED:
    case VK_STATUS_STORAGE_REMOVED: keep_executor(arena, &event->executor); break;
    case VK_STATUS_EXCLUSION:
        keep_text(arena, &event->exclusion.executor);
        keep_text(arena, &event->exclusion.host);
        break;
    case VK_STATUS_BLOCK_UPDATED:
    case VK_STATUS_UNPERSIST:
        keep_text(arena, &event->block.executor);
        keep_text(arena, &event->block.host);
        break;
    case VK_STATUS_QUERY_START:
    case VK_STATUS_QUERY_REPLANNED:
    case VK_STATUS_QUERY_END:
        keep_text(arena, &event->query.description);
        keep_text(arena, &event->query.plan);
        keep_text(arena, &event->query.failure);
        break;
    case VK_STATUS_STAGE_PEAKS:
        keep_text(arena, &event->peaks.executor);
        (void)KEEP(arena, event->peaks.peaks, 1);
        break;
    }
}
