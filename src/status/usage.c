#include "status/usage.h"

#define DESCRIBE(name, group, in_log, in_task, in_stage) \
    {VK_USAGE_##group, in_log, in_task, in_stage},
const vk_usage_field vk_usage_fields[VK_USAGE_COUNT] = {VK_USAGE_LIST(DESCRIBE)};

_Static_assert(offsetof(vk_usage, merged_remote_ms) == (VK_USAGE_COUNT - 1) * sizeof(int64_t),
               "VK_USAGE_COUNT is the length of VK_USAGE_LIST");

const char *const vk_peak_names[VK_PEAK_COUNT] = {
    "JVMHeapMemory",
    "JVMOffHeapMemory",
    "OnHeapExecutionMemory",
    "OffHeapExecutionMemory",
    "OnHeapStorageMemory",
    "OffHeapStorageMemory",
    "OnHeapUnifiedMemory",
    "OffHeapUnifiedMemory",
    "DirectPoolMemory",
    "MappedPoolMemory",
    "ProcessTreeJVMVMemory",
    "ProcessTreeJVMRSSMemory",
    "ProcessTreePythonVMemory",
    "ProcessTreePythonRSSMemory",
    "ProcessTreeOtherVMemory",
    "ProcessTreeOtherRSSMemory",
    "MinorGCCount",
    "MinorGCTime",
    "MajorGCCount",
    "MajorGCTime",
    "TotalGCTime",
    "ConcurrentGCCount",
    "ConcurrentGCTime",
};

vk_usage vk_usage_of(const vk_task_metrics *measured)
{
    return (vk_usage){
        .deserialize_ms = measured->deserialize_ns / 1000000,
        .run_ms = measured->run_ns / 1000000,
        .cpu_ns = measured->cpu_ns,
        .result_bytes = measured->result_bytes,
        .spill_memory_bytes = measured->spill_memory_bytes,
        .spill_disk_bytes = measured->spill_disk_bytes,
        .peak_memory_bytes = measured->peak_memory_bytes,
        .input_bytes = measured->input_bytes,
        .input_records = measured->input_records,
        .output_bytes = measured->output_bytes,
        .output_records = measured->output_records,
        .write_bytes = measured->shuffle_write_bytes,
        .write_ns = measured->shuffle_write_ns,
        .write_records = measured->shuffle_write_records,
        .remote_blocks = measured->shuffle_remote_blocks,
        .local_blocks = measured->shuffle_local_blocks,
        .fetch_wait_ms = measured->shuffle_fetch_wait_ns / 1000000,
        .remote_bytes = measured->shuffle_remote_bytes,
        .local_bytes = measured->shuffle_local_bytes,
        .read_records = measured->shuffle_read_records,
    };
}

void vk_usage_add(vk_usage *sum, const vk_usage *usage)
{
    for (size_t i = 0; i < VK_USAGE_COUNT; i++)
        sum->values[i] = vk_add_capped(sum->values[i], usage->values[i]);
}

void vk_usage_pack(const vk_usage *usage, vk_buf *out)
{
    uint64_t present = 0;
    for (size_t i = 0; i < VK_USAGE_COUNT; i++) present |= (uint64_t)(usage->values[i] != 0) << i;
    vk_buf_put_varint(out, present);
    for (; present; present &= present - 1)
        vk_buf_put_signed(out, usage->values[__builtin_ctzll(present)]);
}

void vk_usage_unpack(vk_usage *usage, vk_cursor *in)
{
    *usage = (vk_usage){0};
    for (uint64_t present = vk_read_varint(in); present; present &= present - 1)
        usage->values[__builtin_ctzll(present)] = vk_read_signed(in);
}

void vk_peaks_raise(vk_peaks **highest, const vk_peaks *reading)
{
    if (!*highest) *highest = VK_NEW(vk_peaks);
    for (size_t i = 0; i < VK_PEAK_COUNT; i++)
        (*highest)->values[i] = VK_MAX((*highest)->values[i], reading->values[i]);
}

static int by_amount(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

void vk_sort_amounts(int64_t *values, size_t count)
{
    size_t sorted = 1; /* Most metrics are 0 for every task. */
    while (sorted < count && values[sorted - 1] <= values[sorted]) sorted++;
    if (sorted < count) qsort(values, count, sizeof *values, by_amount);
}
