/* What a task or an executor used, in the fields and units of Spark's logs. */
#pragma once

#include "base/memory/buf.h"
#include "base/metrics.h"

/* The parts of a task's metrics, which nest in logs and in the API. */
typedef enum vk_usage_group {
    VK_USAGE_TOP,
    VK_USAGE_INPUT,
    VK_USAGE_OUTPUT,
    VK_USAGE_READ,
    VK_USAGE_PUSH, /* Inside READ. */
    VK_USAGE_WRITE,
    VK_USAGE_GROUP_COUNT
} vk_usage_group;

/* The field, its group, and its names in a log, in the API's tasks and in the API's stages. */
// clang-format off
#define VK_USAGE_LIST(X) \
    X(deserialize_ms, TOP, "Executor Deserialize Time", "executorDeserializeTime", "executorDeserializeTime") \
    X(deserialize_cpu_ns, TOP, "Executor Deserialize CPU Time", "executorDeserializeCpuTime", "executorDeserializeCpuTime") \
    X(run_ms, TOP, "Executor Run Time", "executorRunTime", "executorRunTime") \
    X(cpu_ns, TOP, "Executor CPU Time", "executorCpuTime", "executorCpuTime") \
    X(result_bytes, TOP, "Result Size", "resultSize", "resultSize") \
    X(gc_ms, TOP, "JVM GC Time", "jvmGcTime", "jvmGcTime") \
    X(serialize_ms, TOP, "Result Serialization Time", "resultSerializationTime", "resultSerializationTime") \
    X(spill_memory_bytes, TOP, "Memory Bytes Spilled", "memoryBytesSpilled", "memoryBytesSpilled") \
    X(spill_disk_bytes, TOP, "Disk Bytes Spilled", "diskBytesSpilled", "diskBytesSpilled") \
    X(peak_memory_bytes, TOP, "Peak Execution Memory", "peakExecutionMemory", "peakExecutionMemory") \
    X(input_bytes, INPUT, "Bytes Read", "bytesRead", "inputBytes") \
    X(input_records, INPUT, "Records Read", "recordsRead", "inputRecords") \
    X(output_bytes, OUTPUT, "Bytes Written", "bytesWritten", "outputBytes") \
    X(output_records, OUTPUT, "Records Written", "recordsWritten", "outputRecords") \
    X(write_bytes, WRITE, "Shuffle Bytes Written", "bytesWritten", "shuffleWriteBytes") \
    X(write_ns, WRITE, "Shuffle Write Time", "writeTime", "shuffleWriteTime") \
    X(write_records, WRITE, "Shuffle Records Written", "recordsWritten", "shuffleWriteRecords") \
    X(remote_blocks, READ, "Remote Blocks Fetched", "remoteBlocksFetched", "shuffleRemoteBlocksFetched") \
    X(local_blocks, READ, "Local Blocks Fetched", "localBlocksFetched", "shuffleLocalBlocksFetched") \
    X(fetch_wait_ms, READ, "Fetch Wait Time", "fetchWaitTime", "shuffleFetchWaitTime") \
    X(remote_bytes, READ, "Remote Bytes Read", "remoteBytesRead", "shuffleRemoteBytesRead") \
    X(remote_disk_bytes, READ, "Remote Bytes Read To Disk", "remoteBytesReadToDisk", "shuffleRemoteBytesReadToDisk") \
    X(local_bytes, READ, "Local Bytes Read", "localBytesRead", "shuffleLocalBytesRead") \
    X(read_records, READ, "Total Records Read", "recordsRead", "shuffleReadRecords") \
    X(remote_ms, READ, "Remote Requests Duration", "remoteReqsDuration", "shuffleRemoteReqsDuration") \
    X(merged_corrupt, PUSH, "Corrupt Merged Block Chunks", "corruptMergedBlockChunks", "shuffleCorruptMergedBlockChunks") \
    X(merged_fallbacks, PUSH, "Merged Fetch Fallback Count", "mergedFetchFallbackCount", "shuffleMergedFetchFallbackCount") \
    X(merged_remote_blocks, PUSH, "Merged Remote Blocks Fetched", "remoteMergedBlocksFetched", "shuffleMergedRemoteBlocksFetched") \
    X(merged_local_blocks, PUSH, "Merged Local Blocks Fetched", "localMergedBlocksFetched", "shuffleMergedLocalBlocksFetched") \
    X(merged_remote_chunks, PUSH, "Merged Remote Chunks Fetched", "remoteMergedChunksFetched", "shuffleMergedRemoteChunksFetched") \
    X(merged_local_chunks, PUSH, "Merged Local Chunks Fetched", "localMergedChunksFetched", "shuffleMergedLocalChunksFetched") \
    X(merged_remote_bytes, PUSH, "Merged Remote Bytes Read", "remoteMergedBytesRead", "shuffleMergedRemoteBytesRead") \
    X(merged_local_bytes, PUSH, "Merged Local Bytes Read", "localMergedBytesRead", "shuffleMergedLocalBytesRead") \
    X(merged_remote_ms, PUSH, "Merged Remote Requests Duration", "remoteMergedReqsDuration", "shuffleMergedRemoteReqsDuration")
// clang-format on

enum { VK_USAGE_COUNT = 34, VK_PEAK_COUNT = 23, VK_PEAK_TOTAL_GC_MS = 20 };

typedef union vk_usage {
    struct {
#define VK_USAGE_FIELD(name, group, in_log, in_task, in_stage) int64_t name;
        VK_USAGE_LIST(VK_USAGE_FIELD)
#undef VK_USAGE_FIELD
    };
    int64_t values[VK_USAGE_COUNT];
} vk_usage;

typedef struct vk_usage_field {
    vk_usage_group group;
    const char *in_log, *in_task, *in_stage;
} vk_usage_field;

/* Each group's fields are adjacent, and PUSH's follow READ's. */
extern const vk_usage_field vk_usage_fields[VK_USAGE_COUNT];

vk_usage vk_usage_of(const vk_task_metrics *measured);
void vk_usage_add(vk_usage *sum, const vk_usage *usage);

/* A few bytes for each field that is not zero. */
void vk_usage_pack(const vk_usage *usage, vk_buf *out);
void vk_usage_unpack(vk_usage *usage, vk_cursor *in);

/* The highest memory and garbage collection readings of a JVM. Only Spark's logs have them. */
typedef struct vk_peaks {
    int64_t values[VK_PEAK_COUNT];
} vk_peaks;

extern const char *const vk_peak_names[VK_PEAK_COUNT];

/* Makes `*highest` if it is NULL; the caller frees it. */
void vk_peaks_raise(vk_peaks **highest, const vk_peaks *reading);

/* A log can hold any number, so sums of its numbers stop at the limit instead of overflowing. */
static inline int64_t vk_add_capped(int64_t a, int64_t b)
{
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? (b < 0 ? INT64_MIN : INT64_MAX) : sum;
}

void vk_sort_amounts(int64_t *values, size_t count);
