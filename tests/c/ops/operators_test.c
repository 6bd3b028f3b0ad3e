/* The operators against plain arrays, in memory and with a budget that makes them spill often
 * enough for the merge to take several passes. */
#include "support/test.h"

#include "base/io/file.h"
#include "ops/engine.h"

#include <unistd.h>

enum { ROWS = 60000, KEYS = 5000, HOT_KEY = 7, AMPLE = 256 << 20, TINY = 16 << 10 };

static int64_t key_of(int64_t row)
{
    return row % 3 == 0 ? HOT_KEY : (int64_t)(vk_mix((uint64_t)row) % KEYS);
}

static void key_rows(vonk_call *call, vonk_record row)
{
    vonk_emit(call, vonk_i64(key_of(vonk_to_i64(row.value))), row.value);
}
VONK_REGISTER(map, key_rows);

static void increment(vonk_call *call, vonk_record row)
{
    vonk_emit(call, row.key, vonk_i64(vonk_to_i64(row.value) + 1));
}
VONK_REGISTER(map, increment);

static void pass_on(vonk_call *call)
{
    for (vonk_record record; vonk_next(call, &record);) vonk_emit(call, record.key, record.value);
}
VONK_REGISTER(partition, pass_on);

/* Emits the sum of the values, having checked that they came in their original order. */
static void sum_in_order(vonk_call *call, vonk_bytes key)
{
    int64_t sum = 0, last = -1;
    uint64_t count = 0;
    for (vonk_bytes value; vonk_next_value(call, 0, &value); count++) {
        if (vonk_to_i64(value) <= last) vonk_fail(call, "values out of order");
        sum += last = vonk_to_i64(value);
    }
    if (count != vonk_value_count(call, 0)) vonk_fail(call, "a wrong count");
    vonk_emit(call, key, vonk_i64(sum));
}
VONK_REGISTER(group, sum_in_order);

typedef VK_VEC(vonk_record) record_list;

typedef struct fixture {
    test_engine engine;
    vk_buf blocks;
    record_list records;
} fixture;

static void collect(fixture *self, const vk_node *node)
{
    self->blocks.size = self->records.count = 0;
    if (!test_collect(&self->engine, node, &self->blocks))
        fail_msg("%s", self->engine.task.err.message);
    vk_block_reader reader = {vk_cursor_over(vk_buf_bytes(&self->blocks))};
    vk_error err;
    for (vk_record record; vk_block_reader_next(&reader, &record, &err) > 0;)
        VK_PUSH(&self->records, (vonk_record){vk_bytes_to(vk_value_bytes(record.key)),
                                              vk_bytes_to(vk_value_bytes(record.value))});
}

static void start(fixture *self, void **state, int64_t budget)
{
    *self = (fixture){0};
    test_engine_start(&self->engine, *state, budget);
}

static void stop(fixture *self)
{
    test_engine_stop(&self->engine);
    vk_buf_free(&self->blocks);
    VK_VEC_FREE(&self->records);
}

static vk_node *range(fixture *self, uint64_t count, uint32_t partitions)
{
    return test_keep(&self->engine, vk_plan_range(&self->engine.graph, 0, 1, count, partitions));
}

static vk_node *keyed_rows(fixture *self, uint64_t count)
{
    return test_step(&self->engine, range(self, count, 3), VK_STEP_MAP, VK_FN_MAP,
                     VONK_FN(key_rows));
}

static vk_node *hashed(fixture *self, vk_node *parent)
{
    return test_shuffle(&self->engine, parent, &(vk_partitioning){2, VK_PLACE_HASH});
}

static void assert_sums_by_key(const fixture *self)
{
    int64_t *left = VK_NEW_ARRAY(int64_t, KEYS);
    for (int64_t row = 0; row < ROWS; row++) left[key_of(row)] += row;
    VK_EACH (record, &self->records) {
        assert_int_equal(vonk_to_i64(record->value), left[vonk_to_i64(record->key)]);
        left[vonk_to_i64(record->key)] = 0;
    }
    for (int key = 0; key < KEYS; key++) assert_int_equal(left[key], 0);
    free(left);
}

static void with_each_budget(void **state, void (*check)(fixture *self))
{
    for (int tiny = 0; tiny < 2; tiny++) {
        fixture self;
        start(&self, state, tiny ? TINY : AMPLE);
        check(&self);
        assert_int_equal(self.engine.spilled_bytes > 0, tiny);
        stop(&self);
    }
}

static vk_node *summed(fixture *self, vk_node *pairs, bool partial)
{
    vk_buf blob = {0};
    vk_error err;
    for (int i = 0; i < 3; i++)
        assert_ok(vk_closure_put(&blob, &(vk_closure){i ? VONK_SUM_I64 : VONK_NO_FN, VK_FN_REDUCE},
                                 true, &err));
    vk_node *node = vk_plan_combine(pairs, vk_buf_bytes(&blob), partial);
    vk_buf_free(&blob);
    return test_keep(&self->engine, node);
}

static void check_combine(fixture *self)
{
    collect(self, summed(self, hashed(self, summed(self, keyed_rows(self, ROWS), true)), false));
    assert_sums_by_key(self);
}

static void combining_gives_each_key_once(void **state)
{
    with_each_budget(state, check_combine);
}

static void check_group(fixture *self)
{
    vk_node *shuffled = hashed(self, keyed_rows(self, ROWS));
    vk_node *groups = test_keep(&self->engine, vk_plan_group(&shuffled, 1, VK_GROUP_VALUES));
    collect(self,
            test_step(&self->engine, groups, VK_STEP_FLAT_MAP, VK_FN_GROUP, VONK_FN(sum_in_order)));
    assert_sums_by_key(self);
}

static void groups_keep_the_order_of_their_values(void **state)
{
    with_each_budget(state, check_group);
}

static void a_partition_comes_out_the_same_under_another_budget(void **state)
{
    for (int tiny = 0; tiny < 2; tiny++) {
        fixture self;
        start(&self, state, tiny ? TINY : AMPLE);
        vk_node *rows = keyed_rows(&self, ROWS);
        vk_node *groups = test_keep(&self.engine, vk_plan_group(&rows, 1, VK_GROUP_VALUES));
        vk_node *nodes[] = {
            summed(&self, rows, true), summed(&self, rows, false),
            test_step(&self.engine, groups, VK_STEP_FLAT_MAP, VK_FN_GROUP, VONK_FN(sum_in_order))};
        for (size_t i = 0; i < VK_COUNT(nodes); i++) {
            vk_buf first = {0};
            self.engine.task.memory_budget = tiny ? TINY : AMPLE;
            assert_true(test_collect(&self.engine, nodes[i], &first));
            self.engine.task.memory_budget = tiny ? AMPLE : TINY;
            collect(&self, nodes[i]);
            assert_true(vk_bytes_equal(vk_buf_bytes(&first), vk_buf_bytes(&self.blocks)));
            vk_buf_free(&first);
        }
        stop(&self);
    }
}

static void check_joins(fixture *self)
{
    enum { LEFT_ROWS = 3000, RIGHT_KEYS = 4000 };
    size_t *on_left = VK_NEW_ARRAY(size_t, KEYS), matched = 0, left_only = 0, right_only = 0,
           shared = 0;
    for (int64_t row = 0; row < LEFT_ROWS; row++) on_left[key_of(row)]++;
    for (int key = 0; key < KEYS; key++) {
        *(key < RIGHT_KEYS ? &matched : &left_only) += on_left[key];
        if (key < RIGHT_KEYS) ++*(on_left[key] ? &shared : &right_only);
    }
    free(on_left);

    vk_node *keys = test_step(&self->engine, range(self, RIGHT_KEYS, 2), VK_STEP_MAP, VK_FN_MAP,
                              VK_BUILTIN("swap"));
    vk_node *twice = test_keep(&self->engine, vk_plan_merge((vk_node *[]){keys, keys}, 2));
    vk_node *sides[] = {hashed(self, keyed_rows(self, LEFT_ROWS)), hashed(self, twice)};
    const struct {
        vk_grouping grouping;
        size_t rows;
    } joins[] = {
        {VK_JOIN_INNER, 2 * matched},
        {VK_JOIN_LEFT, 2 * matched + left_only},
        {VK_JOIN_RIGHT, 2 * (matched + right_only)},
        {VK_JOIN_FULL, 2 * (matched + right_only) + left_only},
        {VK_JOIN_SUBTRACT, left_only},
    };
    for (size_t i = 0; i < VK_COUNT(joins); i++) {
        collect(self, test_keep(&self->engine, vk_plan_group(sides, 2, joins[i].grouping)));
        assert_int_equal(self->records.count, joins[i].rows);
        VK_EACH (record, &self->records) {
            bool whole = joins[i].grouping == VK_JOIN_SUBTRACT;
            vonk_bytes left = whole ? record->value : vonk_left(record->value);
            if (left.data) assert_int_equal(key_of(vonk_to_i64(left)), vonk_to_i64(record->key));
            if (!whole)
                assert_int_equal(vonk_right(record->value).data != NULL,
                                 vonk_to_i64(record->key) < RIGHT_KEYS);
        }
    }
    assert_true(shared && left_only && right_only);
}

static void joins_pair_up_their_sides(void **state)
{
    with_each_budget(state, check_joins);
}

static void check_sort(fixture *self)
{
    vk_buf blob = {0}, bounds = {0};
    vk_error err;
    assert_ok(
        vk_closure_put(&blob, &(vk_closure){VK_BUILTIN("order_i64"), VK_FN_MAP}, false, &err));
    size_t block = vk_block_begin(&bounds);
    vk_record_put(&bounds, &(vk_record){.value = {.data = (const uint8_t *)"\x80\0\0\0\0\0\x08\0",
                                                  .size = 8}});
    vk_block_seal(&bounds, block);

    for (int descending = 0; descending < 2; descending++) {
        vk_partitioning ranges = {2, VK_PLACE_RANGE, vk_buf_bytes(&blob), vk_buf_bytes(&bounds),
                                  descending};
        vk_node *shuffled = test_shuffle(&self->engine, keyed_rows(self, ROWS), &ranges);
        collect(self,
                test_keep(&self->engine, vk_plan_sort(shuffled, ranges.function, descending)));
        assert_int_equal(self->records.count, ROWS);
        for (const vonk_record *at = self->records.items + 1; at < self->records.items + ROWS;
             at++) {
            int64_t rise = vonk_to_i64(at->key) - vonk_to_i64(at[-1].key);
            assert_true(rise ? (rise < 0) == descending
                             : vonk_to_i64(at->value) > vonk_to_i64(at[-1].value));
        }
    }
    vk_buf_free(&blob);
    vk_buf_free(&bounds);
}

static void sorts_are_stable_in_both_directions(void **state)
{
    with_each_budget(state, check_sort);
}

static void a_lineage_100000_deep_needs_no_deep_stack(void **state)
{
    enum { DEPTH = 100000 };
    fixture self;
    start(&self, state, AMPLE);
    vk_node *node = range(&self, 2, 1);
    for (int i = 0; i < DEPTH; i++) {
        node = test_step(&self.engine, node, VK_STEP_MAP, VK_FN_MAP, VONK_FN(increment));
        if (i % 50 == 0)
            node =
                test_step(&self.engine, node, VK_STEP_PARTITION, VK_FN_PARTITION, VONK_FN(pass_on));
    }
    collect(&self, node);
    assert_int_equal(self.records.count, 2);
    assert_int_equal(vonk_to_i64(self.records.items[1].value), DEPTH + 1);
    stop(&self);
}

static void unions_and_coalesces_keep_their_order(void **state)
{
    fixture self;
    vk_error err;
    start(&self, state, AMPLE);
    vk_node *parts[] = {range(&self, 5, 3), range(&self, 0, 0), range(&self, 4, 4)};
    vk_node *all = test_keep(&self.engine, vk_plan_union(parts, 3, &err));
    collect(&self, test_keep(&self.engine, vk_plan_coalesce(all, 2)));
    assert_int_equal(self.records.count, 9);
    for (size_t i = 0; i < 9; i++)
        assert_int_equal(vonk_to_i64(self.records.items[i].value), i % 5);
    stop(&self);
}

static void flip_a_byte(char *path)
{
    vk_buf bytes = {0};
    vk_error err;
    assert_ok(vk_file_read(path, SIZE_MAX, &bytes, &err));
    bytes.data[100] ^= 1;
    assert_ok(vk_file_replace(path, vk_buf_bytes(&bytes), 0600, &err));
    vk_buf_free(&bytes);
    free(path);
}

static void a_damaged_map_output_is_a_fetch_failure(void **state)
{
    fixture self;
    start(&self, state, AMPLE);
    vk_node *shuffled = hashed(&self, keyed_rows(&self, 1000));
    flip_a_byte(test_map_output_path(&self.engine, shuffled->shape.shuffle_id, 2));
    assert_false(test_collect(&self.engine, shuffled, &self.blocks));
    assert_int_equal(self.engine.task.err.code, VK_FETCH);
    assert_int_equal(self.engine.task.failed_fetch.map, 2);
    assert_contains(self.engine.task.err.message, "checksum");
    stop(&self);
}

static void a_damaged_cache_block_is_reported_and_computed_again(void **state)
{
    fixture self;
    start(&self, state, AMPLE);
    vk_node *cached = keyed_rows(&self, 1000);
    vk_node_persist(cached, (vk_storage_level){.memory = true, .replication = 1});
    collect(&self, cached);
    flip_a_byte(vk_format("%s/cache-%u-1", self.engine.folder, cached->shape.id));
    assert_false(test_collect(&self.engine, cached, &self.blocks));
    assert_int_equal(self.engine.task.err.code, VK_CORRUPT);
    collect(&self, cached);
    assert_int_equal(self.records.count, 1000);
    stop(&self);
}

static void a_cancelled_task_stops(void **state)
{
    fixture self;
    start(&self, state, AMPLE);
    self.engine.cancelled = 1;
    assert_false(test_collect(&self.engine, range(&self, UINT64_MAX, 1), &self.blocks));
    assert_int_equal(self.engine.task.err.code, VK_CANCELLED);
    stop(&self);
}

static void a_checkpoint_of_format_1_opens(void **state)
{
    fixture self;
    start(&self, state, AMPLE);
    vk_node *node = range(&self, 0, 1);
    test_keep(&self.engine,
              vk_node_checkpoint(node, VK_SOURCE_DIR "/tests/fixtures/formats/checkpoint-1"));
    collect(&self, node);
    assert_int_equal(self.records.count, 3);
    assert_memory_equal(self.records.items[2].key.data, "c", 1);
    assert_int_equal(vonk_to_i64(self.records.items[2].value), 3);
    stop(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_with_folder(combining_gives_each_key_once),
        test_with_folder(groups_keep_the_order_of_their_values),
        test_with_folder(a_partition_comes_out_the_same_under_another_budget),
        test_with_folder(joins_pair_up_their_sides),
        test_with_folder(sorts_are_stable_in_both_directions),
        test_with_folder(a_lineage_100000_deep_needs_no_deep_stack),
        test_with_folder(unions_and_coalesces_keep_their_order),
        test_with_folder(a_damaged_map_output_is_a_fetch_failure),
        test_with_folder(a_damaged_cache_block_is_reported_and_computed_again),
        test_with_folder(a_cancelled_task_stops),
        test_with_folder(a_checkpoint_of_format_1_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
