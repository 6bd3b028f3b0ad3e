#include "status/story.h"

void story_tell(story *app, vk_status_event event)
{
    event.time_ms = ++app->now_ms;
    app->listener(app->user, &event);
}

void story_executor(story *app, vk_status_kind kind, const char *id)
{
    static const vk_pair log = {"stderr", "http://node/log"}, gpus = {"gpu", "0,1"};
    story_tell(app, (vk_status_event){kind, .executor = {.id = id,
                                                         .host = "node",
                                                         .reason = "it crashed",
                                                         .cores = 2,
                                                         .logs = {&log, 1},
                                                         .resources = {&gpus, 1},
                                                         .port = 7,
                                                         .memory = 1000,
                                                         .on_heap = 1000}});
}

void story_task(story *app, int32_t stage, int32_t index, const char *executor, vk_ending ending)
{
    static const vk_status_failure failure = {
        "ValueError", "bad \"x\"", "Traceback\nValueError: bad", "1", "node", 7};
    vk_status_task task = {.id = app->next_task++,
                           .stage = stage,
                           .index = index,
                           .partition = index,
                           .executor = executor,
                           .host = "node",
                           .launched_ms = app->now_ms};
    story_tell(app, (vk_status_event){VK_STATUS_TASK_START, .task = task});
    vk_usage usage = vk_usage_of(&(vk_task_metrics){.run_ns = 1000000, .input_bytes = index});
    task.finished_ms = app->now_ms;
    task.ending = ending;
    task.failure = ending == VK_ENDING_SUCCESS ? NULL : &failure;
    task.usage = &usage;
    story_tell(app, (vk_status_event){VK_STATUS_TASK_END, .task = task});
}

static vk_status_stage begin_job(story *app, int32_t id, int32_t tasks)
{
    static const vk_pair properties[] = {{"spark.scheduler.pool", "etl"},
                                         {"db.password", "hunter2"},
                                         {"spark.job.description", "count tokens"}};
    static const vk_status_rdd rdd = {
        .id = 1, .partitions = 4, .name = "lines", .call_site = "job.py:3", .level.memory = true};
    int32_t parent = 2 * id;
    vk_status_stage stages[] = {
        {.id = parent, .task_count = 3, .name = "map"},
        {.id = parent + 1,
         .task_count = tasks,
         .name = "count",
         .details = "job.py\\",
         .parents = {&parent, 1},
         .rdds = &rdd,
         .rdd_count = 1},
    };
    vk_pairs pairs = {properties, VK_COUNT(properties)};
    story_tell(app,
               (vk_status_event){VK_STATUS_JOB_START, .properties = pairs, .job = {id, stages, 2}});
    stages[1].submitted_ms = app->now_ms;
    story_tell(
        app, (vk_status_event){VK_STATUS_STAGE_SUBMITTED, .properties = pairs, .stage = stages[1]});
    stages[1].parents = (vk_ids){0};
    return stages[1];
}

static void end_job(story *app, int32_t id, vk_status_stage stage, const char *failure)
{
    stage.completed_ms = app->now_ms;
    stage.failure = failure;
    story_tell(app, (vk_status_event){VK_STATUS_STAGE_COMPLETED, .stage = stage});
    story_tell(app, (vk_status_event){VK_STATUS_JOB_END, .job = {.id = id, .failure = failure}});
}

void story_job(story *app, int32_t id, int32_t tasks, const char *executor)
{
    vk_status_stage stage = begin_job(app, id, tasks);
    story_task(app, stage.id, 0, executor, VK_ENDING_EXCEPTION);
    for (int32_t i = 0; i < tasks; i++) story_task(app, stage.id, i, executor, VK_ENDING_SUCCESS);
    end_job(app, id, stage, NULL);
}

void story_of_everything(story *app)
{
    static const vk_status_request requests[] = {{"cores", 2}, {"cpus", 1, .per_task = true}};
    story_tell(app, (vk_status_event){VK_STATUS_PROFILE_ADDED, .profile = {0, requests, 2}});
    for (const char *const *id = (const char *const[]){"0", "1", NULL}; *id; id++) {
        story_executor(app, VK_STATUS_EXECUTOR_ADDED, *id);
        story_executor(app, VK_STATUS_STORAGE_ADDED, *id);
    }
    story_job(app, 0, 4, "0");
    story_tell(app, (vk_status_event){
                        VK_STATUS_BLOCK_UPDATED,
                        .block = {1, 2, "0", "node", 7, {.memory = true, .replicas = 1}, 100}});

    vk_status_stage stage = begin_job(app, 1, 9);
    for (vk_ending ending = VK_ENDING_SUCCESS; ending <= VK_ENDING_UNKNOWN; ending++)
        if (ending != VK_ENDING_RESUBMITTED)
            story_task(app, stage.id, (int32_t)ending, "1", ending);
    story_tell(app, (vk_status_event){
                        VK_STATUS_EXCLUSION,
                        .exclusion = {.executor = "1", .for_stage = true, .stage = stage.id}});
    story_tell(
        app, (vk_status_event){VK_STATUS_EXCLUSION, .exclusion = {.host = "node", .failures = 2}});
    story_tell(app, (vk_status_event){VK_STATUS_EXCLUSION,
                                      .exclusion = {.executor = "0", .lifted = true}});
    story_executor(app, VK_STATUS_STORAGE_REMOVED, "1");
    story_executor(app, VK_STATUS_EXECUTOR_REMOVED, "1");
    end_job(app, 1, stage, "too many failures");
    story_tell(app, (vk_status_event){VK_STATUS_UNPERSIST, .block.rdd = 9});
}
