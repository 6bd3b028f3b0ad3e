/* Turns what the scheduler announces, and the driver's own news, into listener events (BUS-1). */
#include "driver/context.h"
#include "driver/jobs/function_notes.h"

#include "status/live.h"

static void post(vk_driver *driver, vk_status_event *event)
{
    vk_live *live = atomic_load_explicit(&driver->listeners.live, memory_order_relaxed);
    event->time_ms = vk_engine_now(driver);
    if (live) vk_live_post(live, event);
}

/* Jobs and stages */

const char *vk_report_node_name(const vk_node *node)
{
    static const char *const names[] = {
        [VK_OP_COLLECTION] = "ParallelCollectionRDD",
        [VK_OP_RANGE] = "ParallelCollectionRDD",
        [VK_OP_FILES] = "HadoopRDD",
        [VK_OP_CHECKPOINT] = "CheckpointRDD",
        [VK_OP_CONCAT] = "UnionRDD",
        [VK_OP_ZIP] = "ZippedPartitionsRDD2",
        [VK_OP_CARTESIAN] = "CartesianRDD",
        [VK_OP_SHUFFLE] = "ShuffledRDD",
        [VK_OP_GROUP] = "CoGroupedRDD",
    };
    if (node->name) return node->name;
    vk_op op = node->params.op;
    return op < VK_COUNT(names) && names[op] ? names[op] : "MapPartitionsRDD";
}

void vk_report_stage_names(const vk_stage_info *stage, const vk_job_info *job, const char **name,
                           const char **details)
{
    const vk_node *shuffle = (const vk_node *)stage->shuffle,
                  *last = (const vk_node *)stage->dataset;
    const char *of_job = vk_conf_get(&job->properties, VK_PROPERTY_CALL_SITE);
    const char *choices[] = {shuffle ? shuffle->call_site : of_job, last->call_site, of_job,
                             vk_report_node_name(last)};
    *name = NULL;
    for (size_t i = 0; !*name; i++) *name = choices[i];
    *details = shuffle ? NULL : vk_conf_get(&job->properties, VK_PROPERTY_CALL_STACK);
}

static vk_status_rdd describe_dataset(const vk_dataset *dataset, vk_arena *arena)
{
    const vk_node *node = (const vk_node *)dataset;
    int32_t *parents = vk_arena_alloc(arena, dataset->parent_count * sizeof *parents);
    for (uint32_t i = 0; i < dataset->parent_count; i++)
        parents[i] = (int32_t)dataset->parents[i]->id;
    vk_status_rdd rdd = {.id = (int32_t)dataset->id,
                         .partitions = (int32_t)dataset->partitions,
                         .name = vk_report_node_name(node),
                         .call_site = node->call_site,
                         .parents = {parents, dataset->parent_count},
                         .barrier = dataset->barrier,
                         .determinism = (uint8_t)dataset->determinism};
    if (dataset->persisted)
        rdd.level = (vk_status_level){.disk = node->level.disk,
                                      .memory = node->level.memory,
                                      .replicas = node->level.replication};
    return rdd;
}

static vk_status_stage describe_stage(const vk_stage_info *stage, const vk_job_info *job,
                                      vk_arena *arena)
{
    vk_status_rdd *rdds = vk_arena_alloc(arena, stage->dataset_count * sizeof *rdds);
    for (uint32_t i = 0; i < stage->dataset_count; i++) {
        rdds[i] = describe_dataset(stage->datasets[i], arena);
        if (vk_map_get(&stage->truncated, stage->datasets[i]->id)) rdds[i].parents.count = 0;
    }
    vk_status_stage described = {
        .id = (int32_t)stage->id,
        .task_count = (int32_t)stage->partitions,
        .profile = (int32_t)stage->profile,
        .parents = {(const int32_t *)stage->parent_ids, stage->parent_count},
        .rdds = rdds,
        .rdd_count = stage->dataset_count};
    vk_report_stage_names(stage, job, &described.name, &described.details);
    return described;
}

/* Hadoop's settings may hold credentials. */
static vk_pairs describe_properties(const vk_conf *properties, vk_arena *arena)
{
    vk_pair *pairs = vk_arena_alloc(arena, properties->entries.count * sizeof *pairs);
    size_t count = 0;
    VK_STRMAP_EACH (entry, &properties->entries)
        if (!vk_starts_with(entry->key, VK_HADOOP_PREFIX))
            pairs[count++] = (vk_pair){entry->key, entry->value};
    return (vk_pairs){pairs, count};
}

static void report_job_start(vk_driver *driver, const vk_job_info *job)
{
    vk_arena *arena = &driver->listeners.arena;
    vk_status_stage *stages = vk_arena_alloc(arena, job->stage_count * sizeof *stages);
    for (uint32_t i = 0; i < job->stage_count; i++)
        stages[i] = describe_stage(job->stages[i], job, arena);
    post(driver, &(vk_status_event){VK_STATUS_JOB_START,
                                    .properties = describe_properties(&job->properties, arena),
                                    .job = {(int32_t)job->id, stages, job->stage_count}});
    vk_arena_reset(arena);
}

static void report_stage(vk_driver *driver, const vk_action *action)
{
    const vk_attempt_info *attempt = action->attempt;
    vk_arena *arena = &driver->listeners.arena;
    vk_status_event event = {VK_STATUS_STAGE_COMPLETED,
                             .stage = describe_stage(attempt->stage, attempt->job, arena)};
    event.stage.attempt = (int32_t)attempt->number;
    event.stage.task_count = (int32_t)attempt->tasks;
    event.stage.submitted_ms = attempt->submitted_ms;
    if (action->kind == VK_ACTION_STAGE_SUBMITTED) {
        event.kind = VK_STATUS_STAGE_SUBMITTED;
        event.properties = describe_properties(&attempt->job->properties, arena);
    } else {
        event.stage.completed_ms = vk_engine_now(driver);
        event.stage.failure = action->text;
        event.stage.accumulators = vk_accumulators_of_stage(attempt->user, arena);
        event.stage.functions = vk_function_notes_of_stage(attempt->user, arena);
    }
    post(driver, &event);
    vk_arena_reset(arena);
}

/* Tasks */

static vk_status_task describe_task(const vk_task_info *task)
{
    return (vk_status_task){.id = task->id,
                            .stage = (int32_t)task->attempt->stage->id,
                            .stage_attempt = (int32_t)task->attempt->number,
                            .index = (int32_t)task->index,
                            .attempt = (int32_t)task->number,
                            .partition = (int32_t)task->partition,
                            .locality = (uint8_t)task->locality,
                            .speculative = task->speculative,
                            .writes_shuffle = task->attempt->stage->shuffle != NULL,
                            .executor = task->executor->name,
                            .host = task->executor->host,
                            .launched_ms = task->launched_ms};
}

/* A traceback ends in "Type: message". */
static void name_exception(const char *text, vk_arena *arena, vk_status_failure *failure)
{
    vk_bytes trimmed = vk_trim(vk_bytes_of(text));
    const char *newline = trimmed.size ? memrchr(trimmed.data, '\n', trimmed.size) : NULL;
    const char *line = newline ? newline + 1 : text;
    size_t length = strcspn(line, ": \n");
    bool named = length && line[length] != ' ' && (newline || line[length] == ':');
    failure->trace = text;
    failure->type = named ? vk_arena_text(arena, line, length) : "TaskFailure";
    const char *message = named ? line + length + strspn(line + length, ": ") : text;
    failure->message = vk_arena_text(arena, message, strcspn(message, "\n"));
}

static vk_status_failure describe_failure(vk_driver *driver, const vk_action *action)
{
    vk_status_failure failure = {.message = action->text, .caused_by_app = action->end.counted};
    const vk_task_payload *payload = action->end.payload;
    const vk_fetch_failure *fetch = action->end.fetch;
    if (action->end.outcome == VK_TASK_FAILED || action->end.outcome == VK_TASK_FATAL) {
        const char *text = payload ? payload->end->message : action->text;
        name_exception(text ? text : "", &driver->listeners.arena, &failure);
    } else if (action->end.outcome == VK_TASK_FETCH_FAILED && fetch) {
        const vk_peer *holder = fetch->executor < driver->peers.by_number.count
                                    ? driver->peers.by_number.items[fetch->executor]
                                    : NULL;
        failure.executor = holder ? holder->name : NULL;
        failure.host = holder ? holder->host : NULL;
        failure.shuffle = (int32_t)fetch->shuffle_id;
        failure.map_index = (int32_t)fetch->map;
        failure.map_task = fetch->writer;
        failure.reduce = payload ? (int32_t)payload->end->fetch_reducer : 0;
    }
    return failure;
}

static void report_task_end(vk_driver *driver, const vk_action *action)
{
    static const vk_ending endings[] = {
        [VK_TASK_SUCCEEDED] = VK_ENDING_SUCCESS,
        [VK_TASK_FAILED] = VK_ENDING_EXCEPTION,
        [VK_TASK_FATAL] = VK_ENDING_EXCEPTION,
        [VK_TASK_FETCH_FAILED] = VK_ENDING_FETCH_FAILED,
        [VK_TASK_KILLED] = VK_ENDING_KILLED,
        [VK_TASK_RESULT_LOST] = VK_ENDING_RESULT_LOST,
        [VK_TASK_EXECUTOR_LOST] = VK_ENDING_EXECUTOR_LOST,
        [VK_TASK_RESUBMITTED] = VK_ENDING_RESUBMITTED,
    };
    vk_status_event event = {VK_STATUS_TASK_END, .task = describe_task(action->end.task)};
    event.task.finished_ms = vk_engine_now(driver);
    event.task.ending = endings[action->end.outcome];
    event.task.accumulators = (vk_status_accumulators){driver->accumulators.named.list.items,
                                                       driver->accumulators.named.list.count};
    const vk_task_payload *payload = action->end.payload;
    if (payload) event.task.getting_result_ms = payload->fetch_began_ms;
    vk_usage usage;
    if (action->end.metrics) {
        usage = vk_usage_of(action->end.metrics);
        event.task.usage = &usage;
    }
    if (action->end.outcome == VK_TASK_SUCCEEDED) {
        post(driver, &event);
        return;
    }
    vk_status_failure failure = describe_failure(driver, action);
    event.task.failure = &failure;
    post(driver, &event);
    vk_arena_reset(&driver->listeners.arena);
}

/* Executors and storage */

static void report_executor_added(vk_driver *driver, const vk_executor_info *info)
{
    const vk_peer *peer = info->user;
    vk_strings entries = {0};
    vk_split(peer->resources, ';', &entries);
    VK_VEC(vk_pair) resources = {0};
    VK_EACH (entry, &entries) {
        char *addresses = *entry;
        const char *name = strsep(&addresses, "=");
        VK_PUSH(&resources, (vk_pair){name, addresses ? addresses : ""});
    }
    vk_pair logs[] = {{"stderr", peer->stderr_url}, {"stdout", peer->stdout_url}};
    bool has_logs = peer->stderr_url && *peer->stderr_url && peer->stdout_url && *peer->stdout_url;
    vk_status_event event = {VK_STATUS_EXECUTOR_ADDED,
                             .executor = {.id = info->name,
                                          .host = info->host,
                                          .cores = (int32_t)info->cores,
                                          .profile = (int32_t)info->profile,
                                          .logs = {logs, has_logs ? VK_COUNT(logs) : 0},
                                          .resources = {resources.items, resources.count},
                                          .memory = peer->storage_bytes,
                                          .on_heap = peer->storage_bytes}};
    post(driver, &event);
    event.kind = VK_STATUS_STORAGE_ADDED;
    post(driver, &event);
    VK_VEC_FREE(&resources);
    vk_strings_free(&entries);
}

static void report_executor_removed(vk_driver *driver, const vk_action *action)
{
    vk_status_event event = {
        VK_STATUS_EXECUTOR_REMOVED,
        .executor = {action->executor->name, action->executor->host, action->text}};
    post(driver, &event);
    event.kind = VK_STATUS_STORAGE_REMOVED;
    post(driver, &event);
}

static void report_exclusion(vk_driver *driver, const vk_action *action)
{
    const vk_attempt_info *attempt = action->exclusion.attempt;
    vk_status_exclusion exclusion = {.executor = action->exclusion.executor,
                                     .host = action->exclusion.host,
                                     .lifted = action->kind == VK_ACTION_UNEXCLUDED,
                                     .for_stage = attempt != NULL,
                                     .stage = attempt ? (int32_t)attempt->stage->id : 0,
                                     .stage_attempt = attempt ? (int32_t)attempt->number : 0,
                                     .failures = (int32_t)action->exclusion.failures};
    post(driver, &(vk_status_event){VK_STATUS_EXCLUSION, .exclusion = exclusion});
}

void vk_report_action(vk_driver *driver, const vk_action *action)
{
    switch (action->kind) {
    case VK_ACTION_JOB_STARTED: report_job_start(driver, action->job); break;
    case VK_ACTION_JOB_ENDED:
        if (action->job_end.started)
            post(driver, &(vk_status_event){
                             VK_STATUS_JOB_END,
                             .job = {(int32_t)action->job_end.job->id,
                                     .failure = action->job_end.code ? action->text : NULL}});
        break;
    case VK_ACTION_STAGE_SUBMITTED:
    case VK_ACTION_STAGE_COMPLETED: report_stage(driver, action); break;
    case VK_ACTION_TASK_STARTED:
        post(driver, &(vk_status_event){VK_STATUS_TASK_START, .task = describe_task(action->task)});
        break;
    case VK_ACTION_TASK_ENDED: report_task_end(driver, action); break;
    case VK_ACTION_EXECUTOR_ADDED: report_executor_added(driver, action->executor); break;
    case VK_ACTION_EXECUTOR_REMOVED: report_executor_removed(driver, action); break;
    case VK_ACTION_EXCLUDED:
    case VK_ACTION_UNEXCLUDED: report_exclusion(driver, action); break;
    default: break;
    }
}

void vk_report_profile(vk_driver *driver, const vk_profile *profile)
{
    vk_status_request requests[3 + 2 * VK_PROFILE_RESOURCES_MAX];
    size_t count = 0;
    int64_t memory = profile->executor_memory_bytes
                         ? profile->executor_memory_bytes
                         : vk_conf_int(&driver->app.given, VK_SET_EXECUTOR_MEMORY);
    uint32_t cpus = profile->task_cpus ? profile->task_cpus : driver->app.config.profile.task_cpus;
    if (profile->executor_cores)
        requests[count++] = (vk_status_request){"cores", profile->executor_cores};
    if (!profile->task_only)
        requests[count++] = (vk_status_request){"memory", (double)(memory >> 20)};
    requests[count++] = (vk_status_request){"cpus", cpus, .per_task = true};
    for (const vk_resource_need *need = profile->resources;
         need < profile->resources + profile->resource_count; need++) {
        if (need->per_executor)
            requests[count++] = (vk_status_request){need->name, need->per_executor};
        if (need->per_task > 0)
            requests[count++] = (vk_status_request){need->name, need->per_task, .per_task = true};
    }
    post(driver, &(vk_status_event){VK_STATUS_PROFILE_ADDED,
                                    .profile = {(int32_t)profile->id, requests, count}});
}

void vk_report_block(vk_peer *peer, const vk_block_state *block)
{
    vk_status_block changed = {
        .rdd = (int32_t)block->dataset,
        .partition = (int32_t)block->partition,
        .executor = peer->name,
        .host = peer->host,
        .level = {block->disk, block->memory, .replicas = block->disk || block->memory},
        .memory_bytes = block->memory ? block->size : 0,
        .disk_bytes = block->disk ? block->size : 0};
    post(peer->driver, &(vk_status_event){VK_STATUS_BLOCK_UPDATED, .block = changed});
}

void vk_report_unpersist(vk_driver *driver, uint32_t dataset)
{
    post(driver, &(vk_status_event){VK_STATUS_UNPERSIST, .block.rdd = (int32_t)dataset});
}
