/* The routes of executors, storage and the environment. */
#include "status/api/parts.h"

void vk_api_put_address(vk_json_writer *json, const char *key, const vk_executor_record *executor)
{
    if (executor->storage_host)
        vk_json_put_format(json, key, "%s:%d", executor->storage_host, executor->port);
    else
        vk_json_put_text(json, key, executor->host);
}

static void put_memory(vk_json_writer *json, const vk_executor_record *executor)
{
    if (!executor->on_heap && !executor->off_heap) return;
    vk_json_begin_object(json, "memoryMetrics");
    vk_json_put_int(json, "usedOnHeapStorageMemory",
                    vk_add_capped(executor->memory_used, -executor->off_heap_used));
    vk_json_put_int(json, "usedOffHeapStorageMemory", executor->off_heap_used);
    vk_json_put_int(json, "totalOnHeapStorageMemory", executor->on_heap);
    vk_json_put_int(json, "totalOffHeapStorageMemory", executor->off_heap);
    vk_json_end_object(json);
}

/* For the driver, Spark gives the whole process's times rather than those of its tasks. */
static void put_times(const vk_api_request *request, const vk_executor_record *executor)
{
    const vk_store *store = request->store;
    int64_t total_ms = executor->task_ms, gc_ms = executor->gc_ms;
    if (strcmp(executor->id, "driver") == 0) {
        total_ms = (store->completed ? store->end_ms : request->app->now_ms) - store->start_ms;
        gc_ms = executor->peaks ? executor->peaks->values[VK_PEAK_TOTAL_GC_MS] : 0;
    }
    vk_json_put_int(request->json, "totalDuration", total_ms);
    vk_json_put_int(request->json, "totalGCTime", gc_ms);
}

static void put_executor(const vk_api_request *request, const vk_executor_record *executor)
{
    vk_json_writer *json = request->json;
    const vk_id_vec *stages = &executor->excluded_stages;
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "id", executor->id);
    vk_api_put_address(json, "hostPort", executor);
    vk_json_put_bool(json, "isActive", executor->active);
    vk_json_put_int(json, "rddBlocks", executor->blocks);
    vk_json_put_int(json, "memoryUsed", executor->memory_used);
    vk_json_put_int(json, "diskUsed", executor->disk_used);
    vk_json_put_int(json, "totalCores", executor->cores);
    vk_json_put_int(json, "maxTasks", vk_store_slots(request->store, executor));
    vk_json_put_int(json, "activeTasks", executor->tasks.active);
    vk_json_put_int(json, "failedTasks", executor->tasks.failed);
    vk_json_put_int(json, "completedTasks", executor->tasks.succeeded);
    vk_json_put_int(json, "totalTasks", executor->total_tasks);
    put_times(request, executor);
    vk_json_put_int(json, "totalInputBytes", executor->input_bytes);
    vk_json_put_int(json, "totalShuffleRead", executor->shuffle_read_bytes);
    vk_json_put_int(json, "totalShuffleWrite", executor->shuffle_write_bytes);
    vk_json_put_bool(json, "isBlacklisted", executor->excluded);
    vk_json_put_int(json, "maxMemory", executor->max_memory);
    vk_api_put_date(json, "addTime", executor->added_ms);
    vk_api_put_date(json, "removeTime", executor->removed_ms);
    vk_json_put_optional(json, "removeReason", executor->remove_reason);
    vk_api_put_logs(request, executor);
    put_memory(json, executor);
    vk_api_put_ids(json, "blacklistedInStages", stages->items, stages->count);
    vk_api_put_peaks(json, "peakMemoryMetrics", executor->peaks, executor->tasks);
    vk_pairs_write(json, "attributes", executor->attributes);
    vk_resources_write(json, "resources", executor->resources);
    vk_json_put_int(json, "resourceProfileId", executor->profile);
    vk_json_put_bool(json, "isExcluded", executor->excluded);
    vk_api_put_ids(json, "excludedInStages", stages->items, stages->count);
    vk_json_end_object(json);
}

static int by_id(const void *a, const void *b)
{
    return strcmp((*(const vk_executor_record *const *)a)->id,
                  (*(const vk_executor_record *const *)b)->id);
}

/* Spark lists them all in order of id, and the active ones in the opposite order. */
static void put_executors(const vk_api_request *request, bool all)
{
    VK_VEC(const vk_executor_record *) rows = {0};
    VK_LIST_EACH (executor, &request->store->executors, vk_executor_record, link)
        if (all ? executor->listed : executor->active) VK_PUSH(&rows, executor);
    VK_SORT(&rows, by_id);
    vk_json_begin_array(request->json, NULL);
    for (size_t i = 0; i < rows.count; i++)
        put_executor(request, rows.items[all ? i : rows.count - 1 - i]);
    vk_json_end_array(request->json);
    VK_VEC_FREE(&rows);
}

void vk_api_executors(const vk_api_request *request)
{
    put_executors(request, false);
}

void vk_api_all_executors(const vk_api_request *request)
{
    put_executors(request, true);
}

static void put_level(vk_json_writer *json, vk_status_level level)
{
    vk_json_put_format(json, "storageLevel", "%s%s%s %dx Replicated", level.disk ? "Disk " : "",
                       !level.memory    ? ""
                       : level.off_heap ? "Memory (off heap) "
                                        : "Memory ",
                       level.deserialized ? "Deserialized" : "Serialized",
                       VK_MAX(level.replicas, 1));
}

static int by_executor(const void *a, const void *b)
{
    return ((const vk_block_record *)a)->executor->number -
           ((const vk_block_record *)b)->executor->number;
}

static int by_partition(const void *a, const void *b)
{
    int32_t left = ((const vk_block_record *)a)->partition,
            right = ((const vk_block_record *)b)->partition;
    return left != right ? (left > right) - (left < right) : by_executor(a, b);
}

typedef VK_VEC(vk_block_record) block_list;

/* Returns the memory that they use. */
static int64_t put_used(vk_json_writer *json, const vk_block_record *blocks, size_t count)
{
    int64_t memory = 0, disk = 0;
    for (size_t i = 0; i < count; i++) {
        memory = vk_add_capped(memory, blocks[i].memory_bytes);
        disk = vk_add_capped(disk, blocks[i].disk_bytes);
    }
    vk_json_put_int(json, "memoryUsed", memory);
    vk_json_put_int(json, "diskUsed", disk);
    return memory;
}

static void put_distribution(vk_json_writer *json, block_list *blocks)
{
    VK_SORT(blocks, by_executor);
    vk_json_begin_array(json, "dataDistribution");
    for (size_t start = 0, end = 0; start < blocks->count; start = end) {
        const vk_block_record *first = &blocks->items[start];
        const vk_executor_record *executor = first->executor;
        while (end < blocks->count && blocks->items[end].executor == executor) end++;
        vk_json_begin_object(json, NULL);
        vk_api_put_address(json, "address", executor);
        int64_t memory = put_used(json, first, end - start);
        int64_t remaining = vk_add_capped(executor->max_memory, -executor->memory_used);
        vk_json_put_int(json, "memoryRemaining", remaining);
        vk_json_put_int(json, "onHeapMemoryUsed", first->level.off_heap ? 0 : memory);
        vk_json_put_int(json, "offHeapMemoryUsed", first->level.off_heap ? memory : 0);
        int64_t off_heap_remaining =
            VK_MAX(vk_add_capped(executor->off_heap, -executor->off_heap_used), 0);
        vk_json_put_int(json, "onHeapMemoryRemaining",
                        vk_add_capped(remaining, -off_heap_remaining));
        vk_json_put_int(json, "offHeapMemoryRemaining", off_heap_remaining);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
}

/* Returns how many there are. */
static int64_t put_partitions(vk_json_writer *json, const vk_rdd_record *rdd, block_list *blocks)
{
    int64_t count = 0;
    VK_SORT(blocks, by_partition);
    vk_json_begin_array(json, "partitions");
    for (size_t start = 0, end = 0; start < blocks->count; start = end, count++) {
        const vk_block_record *first = &blocks->items[start];
        vk_json_begin_object(json, NULL);
        vk_json_put_format(json, "blockName", "rdd_%d_%d", rdd->info.id, first->partition);
        vk_json_begin_array(json, "executors");
        for (; end < blocks->count && blocks->items[end].partition == first->partition; end++)
            vk_json_put_text(json, NULL, blocks->items[end].executor->id);
        vk_json_end_array(json);
        vk_status_level level = first->level;
        level.replicas = (uint8_t)VK_MIN(end - start, UINT8_MAX);
        put_level(json, level);
        put_used(json, first, end - start);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
    return count;
}

static void put_rdd(vk_json_writer *json, const vk_rdd_record *rdd)
{
    block_list blocks = {0};
    VK_MAP_EACH (slot, &rdd->blocks) VK_PUSH(&blocks, *(vk_block_record *)slot->value);
    vk_json_begin_object(json, NULL);
    vk_json_put_int(json, "id", rdd->info.id);
    vk_json_put_text(json, "name", rdd->info.name);
    vk_json_put_int(json, "numPartitions", rdd->info.partitions);
    put_level(json, rdd->info.level);
    put_used(json, blocks.items, blocks.count);
    put_distribution(json, &blocks);
    vk_json_put_int(json, "numCachedPartitions", put_partitions(json, rdd, &blocks));
    vk_json_end_object(json);
    VK_VEC_FREE(&blocks);
}

void vk_api_rdds(const vk_api_request *request)
{
    VK_VEC(int64_t) ids = {0};
    VK_MAP_EACH (slot, &request->store->rdds)
        if (((vk_rdd_record *)slot->value)->blocks.count) VK_PUSH(&ids, (int64_t)slot->key);
    vk_sort_amounts(ids.items, ids.count);
    vk_json_begin_array(request->json, NULL);
    VK_EACH (id, &ids) put_rdd(request->json, vk_map_get(&request->store->rdds, (uint64_t)*id));
    vk_json_end_array(request->json);
    VK_VEC_FREE(&ids);
}

void vk_api_rdd(const vk_api_request *request)
{
    const vk_rdd_record *rdd = vk_map_get(&request->store->rdds, (uint64_t)request->ids[0]);
    if (rdd && rdd->stored)
        put_rdd(request->json, rdd);
    else
        vk_http_call_fail(request->call, 404, "no rdd found w/ id %d", request->ids[0]);
}

static void put_requests(vk_json_writer *json, const vk_status_profile *profile, bool per_task)
{
    vk_json_begin_object(json, per_task ? "taskResources" : "executorResources");
    for (size_t i = 0; i < profile->request_count; i++) {
        static const char *const keys[] = {"resourceName", "amount", "discoveryScript", "vendor"};
        if (profile->requests[i].per_task == per_task)
            vk_request_write(json, &profile->requests[i], keys);
    }
    vk_json_end_object(json);
}

void vk_api_environment(const vk_api_request *request)
{
    static const char *const names[VK_SECTION_COUNT] = {"runtime",           "sparkProperties",
                                                        "hadoopProperties",  "systemProperties",
                                                        "metricsProperties", "classpathEntries"};
    vk_json_writer *json = request->json;
    const vk_pairs *sections = request->store->environment;
    vk_json_begin_object(json, NULL);
    vk_json_begin_object(json, names[VK_SECTION_RUNTIME]);
    vk_json_put_optional(json, "javaVersion",
                         vk_pairs_get(sections[VK_SECTION_RUNTIME], "Java Version"));
    vk_json_put_optional(json, "javaHome", vk_pairs_get(sections[VK_SECTION_RUNTIME], "Java Home"));
    vk_json_put_optional(json, "scalaVersion",
                         vk_pairs_get(sections[VK_SECTION_RUNTIME], "Scala Version"));
    vk_json_end_object(json);
    for (size_t section = VK_SECTION_SPARK; section < VK_SECTION_COUNT; section++) {
        vk_json_begin_array(json, names[section]);
        for (size_t i = 0; i < sections[section].count; i++) {
            vk_json_begin_array(json, NULL);
            vk_json_put_text(json, NULL, sections[section].items[i].key);
            vk_json_put_text(json, NULL, sections[section].items[i].value);
            vk_json_end_array(json);
        }
        vk_json_end_array(json);
    }
    vk_json_begin_array(json, "resourceProfiles");
    VK_EACH (profile, &request->store->profiles) {
        vk_json_begin_object(json, NULL);
        vk_json_put_int(json, "id", profile->id);
        put_requests(json, profile, false);
        put_requests(json, profile, true);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
    vk_json_end_object(json);
}
