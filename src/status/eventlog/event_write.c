#include "status/eventlog/event_json.h"

#include "base/text/text.h"
#include "sched/config.h"

const char *const vk_event_names[] = {
    [VK_STATUS_LOG_START] = "SparkListenerLogStart",
    [VK_STATUS_APP_START] = "SparkListenerApplicationStart",
    [VK_STATUS_APP_END] = "SparkListenerApplicationEnd",
    [VK_STATUS_ENVIRONMENT] = "SparkListenerEnvironmentUpdate",
    [VK_STATUS_PROFILE_ADDED] = "SparkListenerResourceProfileAdded",
    [VK_STATUS_JOB_START] = "SparkListenerJobStart",
    [VK_STATUS_JOB_END] = "SparkListenerJobEnd",
    [VK_STATUS_STAGE_SUBMITTED] = "SparkListenerStageSubmitted",
    [VK_STATUS_STAGE_COMPLETED] = "SparkListenerStageCompleted",
    [VK_STATUS_TASK_START] = "SparkListenerTaskStart",
    [VK_STATUS_TASK_END] = "SparkListenerTaskEnd",
    [VK_STATUS_EXECUTOR_ADDED] = "SparkListenerExecutorAdded",
    [VK_STATUS_EXECUTOR_REMOVED] = "SparkListenerExecutorRemoved",
    [VK_STATUS_STORAGE_ADDED] = "SparkListenerBlockManagerAdded",
    [VK_STATUS_STORAGE_REMOVED] = "SparkListenerBlockManagerRemoved",
    [VK_STATUS_BLOCK_UPDATED] = "SparkListenerBlockUpdated",
    [VK_STATUS_UNPERSIST] = "SparkListenerUnpersistRDD",
    [VK_STATUS_STAGE_PEAKS] = "SparkListenerStageExecutorMetrics",
    [VK_STATUS_QUERY_START] = (VK_QUERY_EVENTS "ExecutionStart"),
    [VK_STATUS_QUERY_REPLANNED] = (VK_QUERY_EVENTS "AdaptiveExecutionUpdate"),
    [VK_STATUS_QUERY_END] = (VK_QUERY_EVENTS "ExecutionEnd"),
};

const char *const vk_section_names[] = {"JVM Information",    "Spark Properties",
                                        "Hadoop Properties",  "System Properties",
                                        "Metrics Properties", "Classpath Entries"};

const char *const vk_usage_group_names[] = {"Task Metrics",       "Input Metrics",
                                            "Output Metrics",     "Shuffle Read Metrics",
                                            "Push Based Shuffle", "Shuffle Write Metrics"};

const char *const vk_determinism_names[] = {"DETERMINATE", "UNORDERED", "INDETERMINATE"};

/* Task events are nearly all of a log, so their keys are quoted by the compiler. */
static inline vk_json_writer *put_quoted_key(vk_json_writer *json, const char *text, size_t size)
{
    size_t skipped = !json->after_value;
    vk_buf_put(json->out, text + skipped, size - skipped);
    json->after_value = false;
    return json;
}

#define AT(json, key) put_quoted_key(json, ",\"" key "\":", sizeof(key) + 3), NULL

/* Spark's reader fails on null where it expects a string. */
static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static void put_empty_array(vk_json_writer *json, const char *key)
{
    vk_json_put_raw(json, key, vk_bytes_of("[]"));
}

void vk_pairs_write(vk_json_writer *json, const char *key, vk_pairs pairs)
{
    vk_json_begin_object(json, key);
    for (size_t i = 0; i < pairs.count; i++)
        vk_json_put_text(json, pairs.items[i].key, pairs.items[i].value);
    vk_json_end_object(json);
}

void vk_ids_write(vk_json_writer *json, const char *key, vk_ids ids)
{
    vk_json_begin_array(json, key);
    for (size_t i = 0; i < ids.count; i++) vk_json_put_int(json, NULL, ids.items[i]);
    vk_json_end_array(json);
}

static void put_level(vk_json_writer *json, vk_status_level level)
{
    vk_json_begin_object(json, "Storage Level");
    vk_json_put_bool(json, "Use Disk", level.disk);
    vk_json_put_bool(json, "Use Memory", level.memory);
    vk_json_put_bool(json, "Use Off Heap", level.off_heap);
    vk_json_put_bool(json, "Deserialized", level.deserialized);
    vk_json_put_int(json, "Replication", VK_MAX(level.replicas, 1));
    vk_json_end_object(json);
}

/* Spark's reader insists on a port above 0, and on brackets round an IPv6 address. */
static void put_storage_id(vk_json_writer *json, const char *key, const char *executor,
                           const char *host, int32_t port)
{
    host = or_empty(host);
    vk_json_begin_object(json, key);
    vk_json_put_text(json, "Executor ID", or_empty(executor));
    vk_json_put_format(json, "Host", strchr(host, ':') && *host != '[' ? "[%s]" : "%s", host);
    vk_json_put_int(json, "Port", VK_MAX(port, 1));
    vk_json_end_object(json);
}

static void put_accumulators(vk_json_writer *json, vk_status_accumulators list)
{
    vk_json_begin_array(AT(json, "Accumulables"));
    for (size_t i = 0; i < list.count; i++) {
        vk_json_begin_object(json, NULL);
        vk_json_put_int(json, "ID", list.items[i].id);
        vk_json_put_optional(json, "Name", list.items[i].name);
        vk_json_put_optional(json, "Update", list.items[i].update);
        vk_json_put_optional(json, "Value", list.items[i].value);
        vk_json_put_bool(json, "Internal", false);
        vk_json_put_bool(json, "Count Failed Values", false);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
}

static void put_rdd(vk_json_writer *json, const vk_status_rdd *rdd)
{
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "RDD ID", rdd->id);
    vk_json_put_text(json, "Name", or_empty(rdd->name));
    vk_json_put_optional(json, "Scope", rdd->scope);
    vk_json_put_text(json, "Callsite", or_empty(rdd->call_site));
    vk_ids_write(json, "Parent IDs", rdd->parents);
    put_level(json, rdd->level);
    vk_json_put_bool(json, "Barrier", rdd->barrier);
    vk_json_put_text(json, "DeterministicLevel", vk_determinism_names[rdd->determinism]);
    vk_json_put_int(json, "Number of Partitions", rdd->partitions);
    vk_json_put_int(json, "Number of Cached Partitions", 0);
    vk_json_put_int(json, "Memory Size", 0);
    vk_json_put_int(json, "Disk Size", 0);
    vk_json_end_object(json);
}

static void put_stage(vk_json_writer *json, const char *key, const vk_status_stage *stage)
{
    vk_json_begin_object(json, key);
    vk_json_put_int(json, "Stage ID", stage->id);
    vk_json_put_int(json, "Stage Attempt ID", stage->attempt);
    vk_json_put_text(json, "Stage Name", or_empty(stage->name));
    vk_json_put_int(json, "Number of Tasks", stage->task_count);
    vk_json_begin_array(json, "RDD Info");
    for (size_t i = 0; i < stage->rdd_count; i++) put_rdd(json, &stage->rdds[i]);
    vk_json_end_array(json);
    vk_ids_write(json, "Parent IDs", stage->parents);
    vk_json_put_text(json, "Details", or_empty(stage->details));
    if (stage->submitted_ms) vk_json_put_int(json, "Submission Time", stage->submitted_ms);
    if (stage->completed_ms) vk_json_put_int(json, "Completion Time", stage->completed_ms);
    vk_json_put_optional(json, "Failure Reason", stage->failure);
    put_accumulators(json, stage->accumulators);
    if (stage->functions.count) vk_pairs_write(json, "Vonk Functions", stage->functions);
    vk_json_put_int(json, "Resource Profile Id", stage->profile);
    vk_json_put_bool(json, "Shuffle Push Enabled", stage->push_enabled);
    vk_json_put_int(json, "Shuffle Push Mergers Count", stage->push_mergers);
    vk_json_end_object(json);
}

static void put_job_start(vk_json_writer *json, const vk_status_event *event)
{
    const vk_status_job *job = &event->job;
    vk_json_put_int(json, "Job ID", job->id);
    vk_json_put_int(json, "Submission Time", event->time_ms);
    vk_json_begin_array(json, "Stage Infos");
    for (size_t i = 0; i < job->stage_count; i++) put_stage(json, NULL, &job->stages[i]);
    vk_json_end_array(json);
    vk_json_begin_array(json, "Stage IDs");
    for (size_t i = 0; i < job->stage_count; i++) vk_json_put_int(json, NULL, job->stages[i].id);
    vk_json_end_array(json);
    vk_pairs_write(json, "Properties", event->properties);
}

static void put_job_end(vk_json_writer *json, const vk_status_event *event)
{
    vk_json_put_int(json, "Job ID", event->job.id);
    vk_json_put_int(json, "Completion Time", event->time_ms);
    vk_json_begin_object(json, "Job Result");
    vk_json_put_text(json, "Result", event->job.failure ? "JobFailed" : "JobSucceeded");
    if (event->job.failure) {
        vk_json_begin_object(json, "Exception");
        vk_json_put_text(json, "Message", event->job.failure);
        put_empty_array(json, "Stack Trace");
        vk_json_end_object(json);
    }
    vk_json_end_object(json);
}

static void put_ending(vk_json_writer *json, const vk_status_task *task)
{
    static const vk_status_failure no_details;
    const vk_status_failure *failure = task->failure ? task->failure : &no_details;
    vk_json_begin_object(AT(json, "Task End Reason"));
    vk_json_put_text(AT(json, "Reason"), vk_ending_name(task->ending));
    if (task->ending == VK_ENDING_EXCEPTION) {
        vk_json_put_text(json, "Class Name", failure->type ? failure->type : "Error");
        vk_json_put_text(json, "Description", or_empty(failure->message));
        put_empty_array(json, "Stack Trace");
        vk_json_put_optional(json, "Full Stack Trace", failure->trace);
        put_empty_array(json, "Accumulator Updates");
    } else if (task->ending == VK_ENDING_FETCH_FAILED) {
        if (failure->executor)
            put_storage_id(json, "Block Manager Address", failure->executor, failure->host,
                           failure->port);
        vk_json_put_int(json, "Shuffle ID", failure->shuffle);
        vk_json_put_int(json, "Map ID", failure->map_task);
        vk_json_put_int(json, "Map Index", failure->map_index);
        vk_json_put_int(json, "Reduce ID", failure->reduce);
        vk_json_put_text(json, "Message", or_empty(failure->message));
    } else if (task->ending == VK_ENDING_EXECUTOR_LOST) {
        vk_json_put_text(json, "Executor ID", or_empty(task->executor));
        vk_json_put_bool(json, "Exit Caused By App", failure->caused_by_app);
        vk_json_put_optional(json, "Loss Reason", failure->message);
    } else if (task->ending == VK_ENDING_KILLED) {
        vk_json_put_optional(json, "Kill Reason", failure->message);
        put_empty_array(json, "Accumulator Updates");
    } else if (task->ending == VK_ENDING_COMMIT_DENIED) {
        vk_json_put_int(json, "Job ID", task->stage);
        vk_json_put_int(json, "Partition ID", task->partition);
        vk_json_put_int(json, "Attempt Number", task->attempt);
    }
    vk_json_end_object(json);
}

static inline void put_usage_fields(vk_json_writer *json, const vk_usage *usage,
                                    vk_usage_group only)
{
#define PUT_FIELD(name, group, in_log, in_task, in_stage) \
    if (VK_USAGE_##group == only) vk_json_put_int(AT(json, in_log), usage->name);
    VK_USAGE_LIST(PUT_FIELD)
#undef PUT_FIELD
}

static void put_usage(vk_json_writer *json, const vk_usage *usage)
{
    static const vk_usage_group groups[] = {VK_USAGE_READ, VK_USAGE_WRITE, VK_USAGE_INPUT,
                                            VK_USAGE_OUTPUT};
    vk_json_begin_object(AT(json, "Task Metrics"));
    put_usage_fields(json, usage, VK_USAGE_TOP);
    for (size_t i = 0; i < VK_COUNT(groups); i++) {
        vk_json_begin_object(json, vk_usage_group_names[groups[i]]);
        put_usage_fields(json, usage, groups[i]);
        vk_json_end_object(json);
    }
    vk_json_put_raw(AT(json, "Updated Blocks"), vk_bytes_of("[]"));
    vk_json_end_object(json);
}

static void put_task(vk_json_writer *json, const vk_status_task *task, bool ended)
{
    bool killed = ended && vk_ending_is_kill(task->ending);
    bool failed = ended && !killed && task->ending != VK_ENDING_SUCCESS &&
                  task->ending != VK_ENDING_RESUBMITTED;
    vk_json_put_int(AT(json, "Stage ID"), task->stage);
    vk_json_put_int(AT(json, "Stage Attempt ID"), task->stage_attempt);
    if (ended) {
        vk_json_put_text(AT(json, "Task Type"),
                         task->writes_shuffle ? "ShuffleMapTask" : "ResultTask");
        put_ending(json, task);
    }
    vk_json_begin_object(AT(json, "Task Info"));
    vk_json_put_int(AT(json, "Task ID"), task->id);
    vk_json_put_int(AT(json, "Index"), task->index);
    vk_json_put_int(AT(json, "Attempt"), task->attempt);
    vk_json_put_int(AT(json, "Partition ID"), task->partition);
    vk_json_put_int(AT(json, "Launch Time"), task->launched_ms);
    vk_json_put_text(AT(json, "Executor ID"), or_empty(task->executor));
    vk_json_put_text(AT(json, "Host"), or_empty(task->host));
    vk_json_put_text(AT(json, "Locality"), vk_locality_name(task->locality));
    vk_json_put_bool(AT(json, "Speculative"), task->speculative);
    vk_json_put_int(AT(json, "Getting Result Time"), task->getting_result_ms);
    vk_json_put_int(AT(json, "Finish Time"), ended ? task->finished_ms : 0);
    vk_json_put_bool(AT(json, "Failed"), failed);
    vk_json_put_bool(AT(json, "Killed"), killed);
    put_accumulators(json, task->accumulators);
    vk_json_end_object(json);
    if (ended && task->usage) put_usage(json, task->usage);
}

static void put_executor_info(vk_json_writer *json, const vk_status_executor *executor)
{
    vk_json_begin_object(json, "Executor Info");
    vk_json_put_text(json, "Host", or_empty(executor->host));
    vk_json_put_int(json, "Total Cores", executor->cores);
    vk_pairs_write(json, "Log Urls", executor->logs);
    vk_pairs_write(json, "Attributes", executor->attributes);
    vk_resources_write(json, "Resources", executor->resources);
    vk_json_put_int(json, "Resource Profile Id", executor->profile);
    vk_json_end_object(json);
}

void vk_resources_write(vk_json_writer *json, const char *key, vk_pairs resources)
{
    vk_json_begin_object(json, key);
    for (size_t i = 0; i < resources.count; i++) {
        vk_strings addresses = {0};
        vk_split(resources.items[i].value, ',', &addresses);
        vk_json_begin_object(json, resources.items[i].key);
        vk_json_put_text(json, "name", resources.items[i].key);
        vk_json_begin_array(json, "addresses");
        VK_EACH (address, &addresses) vk_json_put_text(json, NULL, *address);
        vk_json_end_array(json);
        vk_json_end_object(json);
        vk_strings_free(&addresses);
    }
    vk_json_end_object(json);
}

static void put_executor(vk_json_writer *json, const vk_status_event *event)
{
    const vk_status_executor *executor = &event->executor;
    vk_json_put_int(json, "Timestamp", event->time_ms);
    if (event->kind == VK_STATUS_STORAGE_ADDED || event->kind == VK_STATUS_STORAGE_REMOVED)
        put_storage_id(json, "Block Manager ID", executor->id, executor->host, executor->port);
    else
        vk_json_put_text(json, "Executor ID", or_empty(executor->id));
    if (event->kind == VK_STATUS_EXECUTOR_ADDED) put_executor_info(json, executor);
    if (event->kind == VK_STATUS_EXECUTOR_REMOVED)
        vk_json_put_text(json, "Removed Reason", or_empty(executor->reason));
    if (event->kind != VK_STATUS_STORAGE_ADDED) return;
    vk_json_put_int(json, "Maximum Memory", executor->memory);
    if (!executor->on_heap && !executor->off_heap) return;
    vk_json_put_int(json, "Maximum Onheap Memory", executor->on_heap);
    vk_json_put_int(json, "Maximum Offheap Memory", executor->off_heap);
}

static void put_exclusion(vk_json_writer *json, const vk_status_event *event)
{
    const vk_status_exclusion *exclusion = &event->exclusion;
    const char *executor = exclusion->executor;
    vk_json_put_format(json, "Event", VK_EXCLUSION_EVENTS "%s%s", executor ? "Executor" : "Node",
                       exclusion->lifted      ? "Unexcluded"
                       : exclusion->for_stage ? "ExcludedForStage"
                                              : "Excluded");
    vk_json_put_int(json, "time", event->time_ms);
    vk_json_put_text(json, executor ? "executorId" : "hostId",
                     executor ? executor : or_empty(exclusion->host));
    if (exclusion->lifted) return;
    vk_json_put_int(json, executor ? "taskFailures" : "executorFailures", exclusion->failures);
    if (!exclusion->for_stage) return;
    vk_json_put_int(json, "stageId", exclusion->stage);
    vk_json_put_int(json, "stageAttemptId", exclusion->stage_attempt);
}

static void put_block(vk_json_writer *json, const vk_status_block *block)
{
    vk_json_begin_object(json, "Block Updated Info");
    put_storage_id(json, "Block Manager ID", block->executor, block->host, block->port);
    vk_json_put_format(json, "Block ID", "rdd_%d_%d", block->rdd, block->partition);
    put_level(json, block->level);
    vk_json_put_int(json, "Memory Size", block->memory_bytes);
    vk_json_put_int(json, "Disk Size", block->disk_bytes);
    vk_json_end_object(json);
}

void vk_request_write(vk_json_writer *json, const vk_status_request *request,
                      const char *const keys[4])
{
    vk_json_begin_object(json, request->name);
    vk_json_put_text(json, keys[0], request->name);
    if (request->per_task) {
        vk_json_put_real(json, keys[1], request->amount);
    } else {
        vk_json_put_int(json, keys[1], (int64_t)request->amount);
        vk_json_put_text(json, keys[2], or_empty(request->script));
        vk_json_put_text(json, keys[3], or_empty(request->vendor));
    }
    vk_json_end_object(json);
}

static void put_requests(vk_json_writer *json, const vk_status_profile *profile, bool per_task)
{
    static const char *const keys[] = {"Resource Name", "Amount", "Discovery Script", "Vendor"};
    vk_json_begin_object(json, per_task ? "Task Resource Requests" : "Executor Resource Requests");
    for (size_t i = 0; i < profile->request_count; i++)
        if (profile->requests[i].per_task == per_task)
            vk_request_write(json, &profile->requests[i], keys);
    vk_json_end_object(json);
}

static void put_app_start(vk_json_writer *json, const vk_status_event *event)
{
    const vk_status_app *app = &event->app;
    vk_json_put_text(json, "App Name", or_empty(app->name));
    vk_json_put_optional(json, "App ID", app->id);
    vk_json_put_int(json, "Timestamp", event->time_ms);
    vk_json_put_text(json, "User", or_empty(app->user));
    vk_json_put_optional(json, "App Attempt ID", app->attempt);
    if (app->driver_logs.count) vk_pairs_write(json, "Driver Logs", app->driver_logs);
}

void vk_event_write(const vk_status_event *event, vk_buf *out)
{
    if (event->kind >= VK_STATUS_STAGE_PEAKS) return;
    vk_json_writer *json = &(vk_json_writer){out};
    vk_json_begin_object(json, NULL);
    if (event->kind != VK_STATUS_EXCLUSION)
        vk_json_put_text(AT(json, "Event"), vk_event_names[event->kind]);
    switch (event->kind) {
    case VK_STATUS_LOG_START:
        vk_json_put_text(json, "Spark Version", or_empty(event->app.version));
        vk_json_put_text(json, "Vonk Version", VK_VERSION);
        break;
    case VK_STATUS_APP_START: put_app_start(json, event); break;
    case VK_STATUS_APP_END:
        vk_json_put_int(json, "Timestamp", event->time_ms);
        vk_json_put_int(json, "ExitCode", event->app.exit_code);
        break;
    case VK_STATUS_ENVIRONMENT:
        for (size_t i = 0; i < VK_SECTION_COUNT; i++)
            vk_pairs_write(json, vk_section_names[i], event->environment[i]);
        break;
    case VK_STATUS_PROFILE_ADDED:
        vk_json_put_int(json, "Resource Profile Id", event->profile.id);
        put_requests(json, &event->profile, false);
        put_requests(json, &event->profile, true);
        break;
    case VK_STATUS_JOB_START: put_job_start(json, event); break;
    case VK_STATUS_JOB_END: put_job_end(json, event); break;
    case VK_STATUS_STAGE_SUBMITTED:
        put_stage(json, "Stage Info", &event->stage);
        vk_pairs_write(json, "Properties", event->properties);
        break;
    case VK_STATUS_STAGE_COMPLETED: put_stage(json, "Stage Info", &event->stage); break;
    case VK_STATUS_TASK_START: put_task(json, &event->task, false); break;
    case VK_STATUS_TASK_END: put_task(json, &event->task, true); break;
    case VK_STATUS_EXECUTOR_ADDED:
    case VK_STATUS_EXECUTOR_REMOVED:
    case VK_STATUS_STORAGE_ADDED:
    case VK_STATUS_STORAGE_REMOVED: put_executor(json, event); break;
    case VK_STATUS_EXCLUSION: put_exclusion(json, event); break;
    case VK_STATUS_BLOCK_UPDATED: put_block(json, &event->block); break;
    case VK_STATUS_UNPERSIST: vk_json_put_int(json, "RDD ID", event->block.rdd); break;
    case VK_STATUS_STAGE_PEAKS:
    case VK_STATUS_QUERY_START:
    case VK_STATUS_QUERY_REPLANNED:
    case VK_STATUS_QUERY_END: break;
    }
    vk_json_end_object(json);
    vk_buf_put_u8(out, '\n');
}
