/* The RDDs that have no parents. */
#include "api/handles.h"

#include "base/text/text.h"
#include "data/block.h"
#include "fs/input.h"

/* False after setting the result to return. Replaces 0 partitions by the default. */
static bool can_start(vonk_context *context, const char *function, uint32_t *partitions,
                      vonk_rdd **result)
{
    vonk_error *error = vk_context_error(context, function);
    vk_error err;
    if (!error && !vk_check_partitions(*partitions, &err)) error = vk_error_export(function, &err);
    if (error) *result = vk_rdd_failed(context, error);
    if (!error && !*partitions) *partitions = vonk_default_parallelism(context);
    return !error;
}

vonk_rdd *vonk_range(vonk_context *context, int64_t start, int64_t end, int64_t step,
                     uint32_t partitions)
{
    vonk_rdd *result;
    vk_error err;
    if (!can_start(context, __func__, &partitions, &result)) return result;
    if (step == 0) {
        vk_fail(&err, VK_INVALID, "the step is 0");
        return vk_rdd_make(context, __func__, NULL, &err);
    }
    uint64_t count = 0;
    if (step > 0 && start < end) count = ((uint64_t)end - (uint64_t)start - 1) / (uint64_t)step + 1;
    if (step < 0 && start > end)
        count = ((uint64_t)start - (uint64_t)end - 1) / -(uint64_t)step + 1;
    return vk_rdd_make(
        context, __func__,
        vk_plan_range(vk_driver_graph(context->driver), start, step, count, partitions), NULL);
}

/* The caller's data: records, or else items of `size` bytes. */
typedef struct collection {
    const vonk_record *records;
    const char *items;
    size_t count, size;
} collection;

static bool put_slice(const collection *from, size_t start, size_t end, vk_buf *out, vk_error *err)
{
    size_t block = vk_block_begin(out);
    for (size_t i = start; i < end; i++) {
        vonk_record record =
            from->records
                ? from->records[i]
                : (vonk_record){.value = vonk_slice(from->items + i * from->size, from->size)};
        if (!vk_check_bytes(record.key, record.value, "it", err))
            return vk_error_wrap(err, "record %zu", i);
        vk_record_put(out, &(vk_record){vk_value_of(vk_bytes_from(record.key)),
                                        vk_value_of(vk_bytes_from(record.value)), .paired = true});
        block = vk_block_roll(out, block);
    }
    vk_block_seal(out, block);
    return true;
}

static vonk_rdd *from_collection(vonk_context *context, const char *function, collection from,
                                 uint32_t partitions)
{
    vonk_rdd *result;
    if (!can_start(context, function, &partitions, &result)) return result;
    if (from.count && !from.records && !from.items)
        return vk_rdd_failed(context, vk_error_null(function, "the array"));

    vk_payload blocks = {0};
    vk_error err;
    bool ok = true;
    for (size_t p = 0; ok && p < partitions; p++) {
        ok = put_slice(&from, p * from.count / partitions, (p + 1) * from.count / partitions,
                       &blocks.bytes, &err);
        vk_payload_cut(&blocks);
    }
    vk_node *node = ok ? vk_plan_collection(vk_driver_graph(context->driver), &blocks) : NULL;
    vk_payload_free(&blocks);
    return vk_rdd_make(context, function, node, &err);
}

vonk_rdd *vonk_array(vonk_context *context, const void *items, size_t count, size_t size,
                     uint32_t partitions)
{
    return from_collection(context, __func__, (collection){NULL, items, count, size}, partitions);
}

vonk_rdd *vonk_parallelize(vonk_context *context, const vonk_record *records, size_t count,
                           uint32_t partitions)
{
    return from_collection(context, __func__, (collection){records, NULL, count}, partitions);
}

vonk_rdd *vonk_parallelize_records(vonk_context *context, const vonk_records *records,
                                   uint32_t partitions)
{
    if (!records) return vk_rdd_failed(context, vk_error_null(__func__, "the list"));
    if (records->error) return vk_rdd_failed(context, vk_error_copy(records->error));
    collection from = {records->records.items, NULL, records->records.count};
    return from_collection(context, __func__, from, partitions);
}

static vonk_rdd *from_files(vonk_context *context, const char *function, vk_input_spec spec,
                            vk_entry_form form)
{
    vonk_rdd *result;
    uint32_t partitions = (uint32_t)spec.min_partitions;
    if (!can_start(context, function, &partitions, &result)) return result;
    if (!spec.paths) return vk_rdd_failed(context, vk_error_null(function, "the path"));
    spec.min_partitions = partitions;
    spec.parallelism = vonk_default_parallelism(context);

    vk_error err;
    vk_driver *driver = context->driver;
    vk_node *node =
        vk_plan_input(vk_driver_graph(driver), vk_driver_conf(driver), &spec, form, &err);
    if (node) node->name = vk_strdup(spec.paths);
    return vk_rdd_make(context, function, node, &err);
}

vonk_rdd *vonk_text_file(vonk_context *context, const char *paths, uint32_t min_partitions)
{
    return from_files(context, __func__, (vk_input_spec){VK_INPUT_LINES, paths, min_partitions},
                      VK_ENTRY_TEXT);
}

vonk_rdd *vonk_binary_files(vonk_context *context, const char *paths, uint32_t min_partitions)
{
    return from_files(context, __func__,
                      (vk_input_spec){VK_INPUT_WHOLE_BINARY, paths, min_partitions},
                      VK_ENTRY_NAMED_BYTES);
}

vonk_rdd *vonk_binary_records(vonk_context *context, const char *paths, size_t size)
{
    vk_input_spec spec = {VK_INPUT_FIXED_RECORDS, paths, .record_length = (int64_t)size};
    return from_files(context, __func__, spec, VK_ENTRY_BYTES);
}

vonk_rdd *vonk_sequence_file(vonk_context *context, const char *paths, uint32_t min_partitions)
{
    return from_files(context, __func__, (vk_input_spec){VK_INPUT_SEQUENCE, paths, min_partitions},
                      VK_ENTRY_WRITABLES);
}

vonk_rdd *vonk_source(vonk_context *context, vonk_fn partition, uint32_t partitions,
                      const char *const *locations)
{
    vonk_rdd *result;
    vk_error err;
    uint32_t located = locations ? partitions : 0;
    if (!can_start(context, __func__, &partitions, &result)) return result;
    vk_node *nothing = vk_plan_range(vk_driver_graph(context->driver), 0, 1, 0, partitions);
    if (located) nothing->shape.locations = VK_NEW_ARRAY(vk_strings, partitions);
    for (uint32_t p = 0; p < located; p++)
        if (locations[p]) vk_split(locations[p], ',', &nothing->shape.locations[p]);
    vk_closure closure = {partition, VK_FN_PARTITION};
    return vk_rdd_make(context, __func__, vk_step_after(nothing, VK_STEP_PARTITION, &closure, &err),
                       &err);
}
