/* Sorting: a sample of the keys gives bounds, a shuffle moves each record between its two, and
 * each partition is sorted. */
#include "api/handles.h"

#include "data/block.h"

enum { SAMPLES_PER_PARTITION = 200, MOST_SAMPLES = 1000000, FEWEST_PER_MAP = 4 };

static int by_key(const void *left, const void *right)
{
    const vonk_record *a = left, *b = right;
    return vk_bytes_compare(vk_bytes_from(a->key), vk_bytes_from(b->key));
}

/* Each sample is a key in memcmp order and its weight. */
static void put_bounds(vonk_records *samples, uint32_t partitions, vk_buf *out)
{
    VK_SORT(&samples->records, by_key);
    double total = 0, passed = 0;
    VK_EACH (sample, &samples->records) total += vonk_to_f64(sample->value);

    size_t block = vk_block_begin(out);
    uint32_t bounds = 0;
    VK_EACH (sample, &samples->records) {
        passed += vonk_to_f64(sample->value);
        for (; bounds + 1 < partitions && passed >= total * (bounds + 1) / partitions; bounds++) {
            vk_record_put(out, &(vk_record){.value = vk_value_of(vk_bytes_from(sample->key))});
            block = vk_block_roll(out, block);
        }
    }
    vk_block_seal(out, block);
}

static vonk_error *find_bounds(vonk_rdd *rdd, const vk_closure *order, uint32_t partitions,
                               vk_buf *out)
{
    static const char function[] = "vonk_sort_by_key";
    size_t wanted = VK_MIN((size_t)partitions * SAMPLES_PER_PARTITION, (size_t)MOST_SAMPLES);
    size_t per_map = wanted / VK_MAX(vonk_partition_count(rdd), 1U) + FEWEST_PER_MAP;
    vk_sampling sampling = {.amount = (double)per_map};
    vk_closure reservoir = {vonk_fn_named("vonk.reservoir", VONK_BYTES_OF(sampling)),
                            VK_FN_PARTITION};
    vk_closure swap = {VK_BUILTIN("swap"), VK_FN_MAP};

    vk_error err;
    vk_node *node = vk_step_after(vk_node_hold(rdd->node), VK_STEP_PARTITION, &reservoir, &err);
    if (order->function.name) {
        node = vk_step_after(node, VK_STEP_MAP, &swap, &err);
        node =
            vk_step_after(vk_step_after(node, VK_STEP_MAP, order, &err), VK_STEP_MAP, &swap, &err);
    }
    vonk_records *samples = NULL;
    vonk_error *error = node ? vk_collect_node(rdd->context, function, node, &samples)
                             : vk_error_export(function, &err);
    if (samples) put_bounds(samples, partitions, out);
    vonk_records_free(samples);
    vk_node_release(node);
    return error;
}

static vonk_rdd *sort_between(vonk_rdd *rdd, const vk_partitioning *ranges)
{
    vk_node *shuffled = vk_plan_shuffle(rdd->node, ranges);
    vk_node *sorted = vk_plan_sort(shuffled, ranges->function, ranges->descending);
    vonk_rdd *result = vk_rdd_make(rdd->context, "vonk_sort_by_key", sorted, NULL);
    result->shuffle = shuffled;
    return result;
}

vonk_rdd *vonk_sort_by_key(vonk_rdd *rdd, vonk_key_type type, vonk_direction direction,
                           uint32_t partitions)
{
    static const char *const orders[] = {NULL, "vonk.order_i64", "vonk.order_f64"};
    vonk_rdd *result;
    vk_error err;
    if (vk_shuffle_refused(&rdd, 1, partitions, __func__, &result)) return result;
    if ((unsigned)type >= VK_COUNT(orders) || (unsigned)direction > VONK_DESCENDING) {
        vk_fail(&err, VK_INVALID, "there is no key type %d with direction %d", (int)type,
                (int)direction);
        return vk_rdd_make(rdd->context, __func__, NULL, &err);
    }
    if (!partitions) partitions = VK_MAX(vonk_partition_count(rdd), 1U);

    vk_closure order = {vonk_fn_named(orders[type], VONK_EMPTY), VK_FN_MAP, .keeps_key = true};
    vk_buf blob = {0}, bounds = {0};
    vonk_error *error =
        vk_closure_put(&blob, &order, true, &err) ? NULL : vk_error_export(__func__, &err);
    if (!error && partitions > 1) error = find_bounds(rdd, &order, partitions, &bounds);
    vk_partitioning ranges = {partitions, VK_PLACE_RANGE, vk_buf_bytes(&blob),
                              vk_buf_bytes(&bounds), direction == VONK_DESCENDING};
    result = error ? vk_rdd_failed(rdd->context, error) : sort_between(rdd, &ranges);
    vk_buf_free(&blob);
    vk_buf_free(&bounds);
    return result;
}
