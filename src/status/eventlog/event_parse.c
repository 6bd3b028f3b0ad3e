#include "status/eventlog/event_json.h"

#include "base/text/text.h"
#include "sched/config.h"

/* The year 9999. With times and amounts kept in range, no difference of two can overflow. */
#define LATEST_MS INT64_C(253402300799999)
#define LARGEST_AMOUNT (INT64_C(1) << 61)

typedef struct parser {
    vk_arena *arena;
    const char *missing; /* The first essential field that was absent or of the wrong type. */
} parser;

#define NEW_ITEMS(in, type, count) ((type *)vk_arena_alloc((in)->arena, (count) * sizeof(type)))

static inline int64_t within(int64_t value, int64_t low, int64_t high)
{
    return VK_MIN(VK_MAX(value, low), high);
}

#define time_at(object, key) within(vk_json_int(object, key, 0), 0, LATEST_MS)
#define amount_at(object, key) within(vk_json_int(object, key, 0), 0, LARGEST_AMOUNT)
#define small_at(object, key, fallback) \
    ((int32_t)within(vk_json_int(object, key, fallback), -1, INT32_MAX))

static inline int64_t need_number(parser *in, const vk_json *object, const char *key, int64_t limit)
{
    int64_t value = vk_json_int(object, key, -1);
    if (value >= 0 && value <= limit) return value;
    if (!in->missing) in->missing = key;
    return 0;
}

static inline int32_t need_id(parser *in, const vk_json *object, const char *key)
{
    return (int32_t)need_number(in, object, key, INT32_MAX);
}

static inline const char *need_text(parser *in, const vk_json *object, const char *key)
{
    const char *text = vk_json_text(object, key, NULL);
    if (!text && !in->missing) in->missing = key;
    return text ? text : "";
}

static bool has_text(const vk_json *object, const char *key, const char *text)
{
    return strcmp(vk_json_text(object, key, ""), text) == 0;
}

static vk_pairs read_pairs(parser *in, const vk_json *object)
{
    vk_pair *items = NEW_ITEMS(in, vk_pair, vk_json_count(object));
    size_t count = 0;
    VK_JSON_EACH (member, object)
        if (member->key && member->type == VK_JSON_TEXT)
            items[count++] = (vk_pair){member->key, member->text};
    return (vk_pairs){items, count};
}

static vk_ids read_ids(parser *in, const vk_json *array)
{
    int32_t *items = NEW_ITEMS(in, int32_t, vk_json_count(array));
    size_t count = 0;
    VK_JSON_EACH (item, array) {
        int64_t id = vk_json_as_int(item, -1);
        if (id >= 0 && id <= INT32_MAX) items[count++] = (int32_t)id;
    }
    return (vk_ids){items, count};
}

static vk_status_level read_level(const vk_json *owner)
{
    const vk_json *level = vk_json_get(owner, "Storage Level");
    return (vk_status_level){
        .disk = vk_json_bool(level, "Use Disk", false),
        .memory = vk_json_bool(level, "Use Memory", false),
        .off_heap = vk_json_bool(level, "Use Off Heap", false),
        .deserialized = vk_json_bool(level, "Deserialized", false),
        .replicas = (uint8_t)within(vk_json_int(level, "Replication", 1), 0, UINT8_MAX),
    };
}

static vk_status_accumulators read_accumulators(parser *in, const vk_json *owner)
{
    const vk_json *array = vk_json_get(owner, "Accumulables");
    vk_status_accumulator *items = NEW_ITEMS(in, vk_status_accumulator, vk_json_count(array));
    size_t count = 0;
    VK_JSON_EACH (item, array) {
        if (vk_json_bool(item, "Internal", false) || has_text(item, "Metadata", "sql")) continue;
        items[count++] = (vk_status_accumulator){
            vk_json_int(item, "ID", -1), vk_json_text(item, "Name", NULL),
            vk_json_text(item, "Update", NULL), vk_json_text(item, "Value", NULL)};
    }
    return (vk_status_accumulators){items, count};
}

static vk_status_rdd read_rdd(parser *in, const vk_json *object)
{
    vk_status_rdd rdd = {
        .id = need_id(in, object, "RDD ID"),
        .partitions = small_at(object, "Number of Partitions", 0),
        .name = vk_json_text(object, "Name", ""),
        .call_site = vk_json_text(object, "Callsite", NULL),
        .scope = vk_json_text(object, "Scope", NULL),
        .parents = read_ids(in, vk_json_get(object, "Parent IDs")),
        .level = read_level(object),
        .barrier = vk_json_bool(object, "Barrier", false),
    };
    const char *determinism = vk_json_text(object, "DeterministicLevel", "");
    for (size_t i = 1; i < VK_COUNT(vk_determinism_names); i++)
        if (strcmp(determinism, vk_determinism_names[i]) == 0) rdd.determinism = (uint8_t)i;
    return rdd;
}

static vk_status_stage read_stage(parser *in, const vk_json *object)
{
    const vk_json *listed = vk_json_get(object, "RDD Info");
    vk_status_rdd *rdds = NEW_ITEMS(in, vk_status_rdd, vk_json_count(listed));
    size_t count = 0;
    VK_JSON_EACH (rdd, listed) rdds[count++] = read_rdd(in, rdd);
    return (vk_status_stage){
        .id = need_id(in, object, "Stage ID"),
        .attempt = small_at(object, "Stage Attempt ID", 0),
        .task_count = need_id(in, object, "Number of Tasks"),
        .profile = small_at(object, "Resource Profile Id", 0),
        .name = vk_json_text(object, "Stage Name", NULL),
        .details = vk_json_text(object, "Details", NULL),
        .failure = vk_json_text(object, "Failure Reason", NULL),
        .submitted_ms = time_at(object, "Submission Time"),
        .completed_ms = time_at(object, "Completion Time"),
        .parents = read_ids(in, vk_json_get(object, "Parent IDs")),
        .rdds = rdds,
        .rdd_count = count,
        .accumulators = read_accumulators(in, object),
        .functions = read_pairs(in, vk_json_get(object, "Vonk Functions")),
        .push_enabled = vk_json_bool(object, "Shuffle Push Enabled", false),
        .push_mergers = small_at(object, "Shuffle Push Mergers Count", 0),
    };
}

static vk_status_job read_job_start(parser *in, const vk_json *line)
{
    /* Before Spark 1.2 a job listed only the ids of its stages. */
    const vk_json *infos = vk_json_get(line, "Stage Infos");
    vk_ids ids = read_ids(in, infos ? NULL : vk_json_get(line, "Stage IDs"));
    vk_status_stage *stages = NEW_ITEMS(in, vk_status_stage, vk_json_count(infos) + ids.count);
    size_t count = 0;
    VK_JSON_EACH (info, infos) stages[count++] = read_stage(in, info);
    for (size_t i = 0; i < ids.count; i++)
        stages[count++] = (vk_status_stage){.id = ids.items[i], .name = "unknown"};
    return (vk_status_job){
        .id = need_id(in, line, "Job ID"), .stages = stages, .stage_count = count};
}

static vk_status_job read_job_end(parser *in, const vk_json *line)
{
    const vk_json *result = vk_json_get(line, "Job Result");
    vk_status_job job = {.id = need_id(in, line, "Job ID")};
    if (strcmp(need_text(in, result, "Result"), "JobSucceeded") != 0)
        job.failure = vk_json_text(vk_json_get(result, "Exception"), "Message", "");
    return job;
}

/* Before Spark 1.2 a failure had only its frames. */
static const char *trace_from_frames(parser *in, const vk_json *reason)
{
    const vk_json *frames = vk_json_get(reason, "Stack Trace");
    if (!vk_json_count(frames)) return NULL;
    vk_buf text = {0};
    vk_buf_printf(&text, "%s: %s", vk_json_text(reason, "Class Name", ""),
                  vk_json_text(reason, "Description", ""));
    VK_JSON_EACH (frame, frames)
        vk_buf_printf(&text, "\n        %s.%s(%s:%d)", vk_json_text(frame, "Declaring Class", ""),
                      vk_json_text(frame, "Method Name", ""), vk_json_text(frame, "File Name", ""),
                      small_at(frame, "Line Number", 0));
    const char *trace = vk_arena_text(in->arena, (const char *)text.data, text.size);
    vk_buf_free(&text);
    return trace;
}

static const vk_status_failure *read_failure(parser *in, const vk_json *reason)
{
    const vk_json *owner = vk_json_get(reason, "Block Manager Address");
    vk_status_failure *failure = NEW_ITEMS(in, vk_status_failure, 1);
    *failure = (vk_status_failure){
        .type = vk_json_text(reason, "Class Name", NULL),
        .trace = vk_json_text(reason, "Full Stack Trace", NULL),
        .executor = vk_json_text(owner, "Executor ID", NULL),
        .host = vk_json_text(owner, "Host", NULL),
        .port = small_at(owner, "Port", 0),
        .shuffle = small_at(reason, "Shuffle ID", -1),
        .map_index = small_at(reason, "Map Index", -1),
        .reduce = small_at(reason, "Reduce ID", -1),
        .map_task = vk_json_int(reason, "Map ID", -1),
        .caused_by_app = vk_json_bool(reason, "Exit Caused By App", true),
    };
    static const char *const keys[] = {"Description", "Message", "Loss Reason", "Kill Reason"};
    for (size_t i = 0; i < VK_COUNT(keys) && !failure->message; i++)
        failure->message = vk_json_text(reason, keys[i], NULL);
    if (!failure->trace) failure->trace = trace_from_frames(in, reason);
    return failure;
}

static const vk_usage *read_usage(parser *in, const vk_json *metrics)
{
    if (!vk_json_is(metrics, VK_JSON_OBJECT)) return NULL;
    const vk_json *groups[VK_USAGE_GROUP_COUNT] = {metrics};
    for (size_t i = 1; i < VK_USAGE_GROUP_COUNT; i++)
        groups[i] = vk_json_get(i == VK_USAGE_PUSH ? groups[VK_USAGE_READ] : metrics,
                                vk_usage_group_names[i]);
    vk_usage *usage = NEW_ITEMS(in, vk_usage, 1);
#define READ_FIELD(name, group, in_log, in_task, in_stage) \
    usage->name = amount_at(groups[VK_USAGE_##group], in_log);
    VK_USAGE_LIST(READ_FIELD)
#undef READ_FIELD
    return usage;
}

/* NULL if every reading is 0, as most are. */
static const vk_peaks *read_peaks(parser *in, const vk_json *object)
{
    vk_peaks *peaks = NULL;
    size_t guess = 0;
    for (const vk_json *member = vk_json_first(object); member; member = member->next, guess++) {
        if (!member->key || vk_json_as_int(member, 0) <= 0) continue;
        if (!peaks) *(peaks = NEW_ITEMS(in, vk_peaks, 1)) = (vk_peaks){0};
        for (size_t i = 0; i < VK_PEAK_COUNT; i++) {
            size_t at = (guess + i) % VK_PEAK_COUNT;
            if (strcmp(member->key, vk_peak_names[at]) != 0) continue;
            peaks->values[at] = member->whole;
            break;
        }
    }
    return peaks;
}

static vk_status_task read_task(parser *in, const vk_json *line)
{
    const vk_json *info = vk_json_get(line, "Task Info");
    vk_status_task task = {
        .id = need_number(in, info, "Task ID", INT64_MAX),
        .stage = need_id(in, line, "Stage ID"),
        .stage_attempt = small_at(line, "Stage Attempt ID", 0),
        .index = need_id(in, info, "Index"),
        .attempt = small_at(info, "Attempt", 0),
        .partition = small_at(info, "Partition ID", -1),
        .speculative = vk_json_bool(info, "Speculative", false),
        .executor = need_text(in, info, "Executor ID"),
        .host = vk_json_text(info, "Host", NULL),
        .launched_ms = need_number(in, info, "Launch Time", LATEST_MS),
        .getting_result_ms = time_at(info, "Getting Result Time"),
        .finished_ms = time_at(info, "Finish Time"),
        .accumulators = read_accumulators(in, info),
    };
    const char *locality = vk_json_text(info, "Locality", "");
    while (task.locality < VK_ANY && strcmp(locality, vk_locality_name(task.locality)) != 0)
        task.locality++;
    return task;
}

static void read_task_end(parser *in, const vk_json *line, vk_status_task *task)
{
    const vk_json *reason = vk_json_get(line, "Task End Reason");
    const char *name = need_text(in, reason, "Reason");
    while (task->ending < VK_ENDING_UNKNOWN && strcmp(name, vk_ending_name(task->ending)) != 0)
        task->ending++;
    if (task->ending != VK_ENDING_SUCCESS) task->failure = read_failure(in, reason);
    task->writes_shuffle = has_text(line, "Task Type", "ShuffleMapTask");
    task->usage = read_usage(in, vk_json_get(line, "Task Metrics"));
    task->peaks = read_peaks(in, vk_json_get(line, "Task Executor Metrics"));
}

static vk_pairs read_resources(parser *in, const vk_json *object)
{
    vk_pair *items = NEW_ITEMS(in, vk_pair, vk_json_count(object));
    size_t count = 0;
    vk_buf joined = {0};
    VK_JSON_EACH (resource, object) {
        if (!resource->key) break;
        joined.size = 0;
        VK_JSON_EACH (address, vk_json_get(resource, "addresses"))
            vk_buf_printf(&joined, "%s%s", joined.size ? "," : "", vk_json_as_text(address, ""));
        items[count++] =
            (vk_pair){resource->key, vk_arena_text(in->arena, (char *)joined.data, joined.size)};
    }
    vk_buf_free(&joined);
    return (vk_pairs){items, count};
}

static vk_status_executor read_executor(parser *in, const vk_json *line)
{
    const vk_json *info = vk_json_get(line, "Executor Info");
    return (vk_status_executor){
        .id = need_text(in, line, "Executor ID"),
        .host = vk_json_text(info, "Host", NULL),
        .reason = vk_json_text(line, "Removed Reason", NULL),
        .cores = small_at(info, "Total Cores", 0),
        .profile = small_at(info, "Resource Profile Id", 0),
        .logs = read_pairs(in, vk_json_get(info, "Log Urls")),
        .attributes = read_pairs(in, vk_json_get(info, "Attributes")),
        .resources = read_resources(in, vk_json_get(info, "Resources")),
    };
}

static vk_status_executor read_storage(parser *in, const vk_json *line)
{
    const vk_json *id = vk_json_get(line, "Block Manager ID");
    return (vk_status_executor){
        .id = need_text(in, id, "Executor ID"),
        .host = vk_json_text(id, "Host", NULL),
        .port = small_at(id, "Port", 0),
        .memory = amount_at(line, "Maximum Memory"),
        .on_heap = amount_at(line, "Maximum Onheap Memory"),
        .off_heap = amount_at(line, "Maximum Offheap Memory"),
    };
}

static vk_status_exclusion read_exclusion(const vk_json *line)
{
    const char *name = vk_json_text(line, "Event", "");
    return (vk_status_exclusion){
        .executor = vk_json_text(line, "executorId", NULL),
        .host = vk_json_text(line, "hostId", NULL),
        .lifted = vk_ends_with(name, "Unexcluded") || vk_ends_with(name, "Unblacklisted"),
        .for_stage = vk_ends_with(name, "ForStage"),
        .stage = small_at(line, "stageId", 0),
        .stage_attempt = small_at(line, "stageAttemptId", 0),
        .failures = small_at(line, "taskFailures", vk_json_int(line, "executorFailures", 0)),
    };
}

/* Any block but an RDD's gets the id -1, which no RDD has. */
static vk_status_block read_block(parser *in, const vk_json *line)
{
    const vk_json *info = vk_json_get(line, "Block Updated Info");
    vk_status_executor owner = read_storage(in, info);
    vk_status_block block = {-1,
                             -1,
                             owner.id,
                             owner.host,
                             owner.port,
                             read_level(info),
                             amount_at(info, "Memory Size"),
                             amount_at(info, "Disk Size")};
    const char *name = need_text(in, info, "Block ID");
    if (!vk_starts_with(name, "rdd_")) return block;
    char *rest;
    block.rdd = (int32_t)within(strtoll(name + strlen("rdd_"), &rest, 10), -1, INT32_MAX);
    if (*rest == '_') block.partition = (int32_t)within(strtoll(rest + 1, NULL, 10), -1, INT32_MAX);
    return block;
}

static vk_status_profile read_profile(parser *in, const vk_json *line)
{
    const vk_json *lists[] = {vk_json_get(line, "Executor Resource Requests"),
                              vk_json_get(line, "Task Resource Requests")};
    vk_status_request *requests =
        NEW_ITEMS(in, vk_status_request, vk_json_count(lists[0]) + vk_json_count(lists[1]));
    size_t count = 0;
    for (size_t per_task = 0; per_task < 2; per_task++)
        VK_JSON_EACH (item, lists[per_task]) {
            double amount = vk_json_real(item, "Amount", 0);
            requests[count++] = (vk_status_request){need_text(in, item, "Resource Name"),
                                                    VK_MIN(VK_MAX(amount, 0), 1e18),
                                                    vk_json_text(item, "Discovery Script", ""),
                                                    vk_json_text(item, "Vendor", ""), per_task};
        }
    return (vk_status_profile){need_id(in, line, "Resource Profile Id"), requests, count};
}

static vk_status_app read_app(parser *in, const vk_json *line)
{
    return (vk_status_app){
        .version = vk_json_text(line, "Spark Version", NULL),
        .id = vk_json_text(line, "App ID", NULL),
        .attempt = vk_json_text(line, "App Attempt ID", NULL),
        .name = vk_json_text(line, "App Name", ""),
        .user = vk_json_text(line, "User", ""),
        .driver_logs = read_pairs(in, vk_json_get(line, "Driver Logs")),
        .driver_attributes = read_pairs(in, vk_json_get(line, "Driver Attributes")),
        .exit_code = small_at(line, "ExitCode", 0),
    };
}

static bool names_exclusion(vk_bytes name)
{
    size_t skip = strlen(VK_EXCLUSION_EVENTS);
    if (name.size < skip || memcmp(name.data, VK_EXCLUSION_EVENTS, skip) != 0) return false;
    return memmem(name.data, name.size, "xcluded", strlen("xcluded")) ||
           memmem(name.data, name.size, "lacklisted", strlen("lacklisted"));
}

bool vk_event_kind_named(vk_bytes name, vk_status_kind *kind)
{
    /* Starts the search at the commonest kinds. */
    for (size_t i = 0; i < VK_COUNT(vk_event_names); i++) {
        *kind = (vk_status_kind)((VK_STATUS_TASK_START + i) % VK_COUNT(vk_event_names));
        const char *known = vk_event_names[*kind];
        if (known ? vk_bytes_equal(name, vk_bytes_of(known)) : names_exclusion(name)) return true;
    }
    return false;
}

bool vk_event_parse(const vk_json *line, vk_arena *arena, vk_status_event *event, vk_error *err)
{
    parser *in = &(parser){arena};
    event->time_ms = time_at(line, "Timestamp");
    event->properties = read_pairs(in, vk_json_get(line, "Properties"));
    switch (event->kind) {
    case VK_STATUS_LOG_START:
    case VK_STATUS_APP_START:
    case VK_STATUS_APP_END: event->app = read_app(in, line); break;
    case VK_STATUS_ENVIRONMENT:
        for (size_t i = 0; i < VK_SECTION_COUNT; i++)
            event->environment[i] = read_pairs(in, vk_json_get(line, vk_section_names[i]));
        break;
    case VK_STATUS_PROFILE_ADDED: event->profile = read_profile(in, line); break;
    case VK_STATUS_JOB_START:
        event->time_ms = time_at(line, "Submission Time");
        event->job = read_job_start(in, line);
        break;
    case VK_STATUS_JOB_END:
        event->time_ms = time_at(line, "Completion Time");
        event->job = read_job_end(in, line);
        break;
    case VK_STATUS_STAGE_SUBMITTED:
    case VK_STATUS_STAGE_COMPLETED:
        event->stage = read_stage(in, vk_json_get(line, "Stage Info"));
        break;
    case VK_STATUS_TASK_START: event->task = read_task(in, line); break;
    case VK_STATUS_TASK_END:
        event->task = read_task(in, line);
        read_task_end(in, line, &event->task);
        break;
    case VK_STATUS_EXECUTOR_ADDED:
    case VK_STATUS_EXECUTOR_REMOVED: event->executor = read_executor(in, line); break;
    case VK_STATUS_STORAGE_ADDED:
    case VK_STATUS_STORAGE_REMOVED: event->executor = read_storage(in, line); break;
    case VK_STATUS_EXCLUSION:
        event->time_ms = time_at(line, "time");
        event->exclusion = read_exclusion(line);
        break;
    case VK_STATUS_BLOCK_UPDATED: event->block = read_block(in, line); break;
    case VK_STATUS_UNPERSIST: event->block = (vk_status_block){need_id(in, line, "RDD ID")}; break;
    case VK_STATUS_QUERY_START:
    case VK_STATUS_QUERY_REPLANNED:
    case VK_STATUS_QUERY_END:
        event->time_ms = time_at(line, "time");
        event->query = (vk_status_query){need_id(in, line, "executionId"),
                                         vk_json_text(line, "description", NULL),
                                         vk_json_text(line, "physicalPlanDescription", NULL),
                                         vk_json_text(line, "errorMessage", NULL)};
        break;
    case VK_STATUS_STAGE_PEAKS:
        event->peaks =
            (vk_status_peaks){need_text(in, line, "Executor ID"), small_at(line, "Stage ID", -1),
                              small_at(line, "Stage Attempt ID", 0),
                              read_peaks(in, vk_json_get(line, "Executor Metrics"))};
        break;
    }
    return !in->missing || vk_fail(err, VK_INVALID, "the event has no valid \"%s\"", in->missing);
}
