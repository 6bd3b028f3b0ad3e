/* Blocks in each format give back the records that went in. */
#include "support/test.h"

#include "data/block_writer.h"

enum { RECORDS = 3000, PART = 2000 };

/* A value is a letter, and then parts of a fixed size. */
static void find_parts(vk_bytes values, vk_parts *out)
{
    for (size_t at = 1; at + PART <= values.size; at += PART)
        VK_PUSH(out, (vk_bytes){values.data + at, PART});
}

static void put_noise(vk_buf *out, uint64_t seed, size_t size)
{
    for (size_t i = 0; i < size; i += 8) vk_buf_put_u64(out, vk_mix(seed << 32 | i));
}

typedef void value_maker(uint64_t index, vk_buf *out);

static void with_recurring_parts(uint64_t index, vk_buf *out)
{
    vk_buf_put_u8(out, (uint8_t)('a' + index % 26));
    for (uint64_t i = 0; i < index % 4; i++) put_noise(out, (index + i) % 101, PART);
    put_noise(out, index, index % 3 * 8);
}

/* They differ only where a fingerprint does not look. */
static void with_similar_parts(uint64_t index, vk_buf *out)
{
    vk_buf_put_u8(out, 'a');
    put_noise(out, 1, PART);
    out->data[PART / 4] = (uint8_t)(index / 2);
}

static void as_text(uint64_t index, vk_buf *out)
{
    vk_buf_printf(out, "record %d is one of many that are much alike", (int)index);
}

static void as_noise(uint64_t index, vk_buf *out)
{
    put_noise(out, index, 64);
}

/* Returns what they take in percent of their values. */
static size_t write_and_read(vk_block_writer writer, value_maker *make)
{
    vk_buf blocks = {0}, value = {0};
    size_t total = 0;
    vk_open_block block = vk_block_open(&blocks);
    for (uint64_t i = 0; i < RECORDS; i++) {
        value.size = 0;
        make(i, &value);
        total += value.size;
        vk_record_put(&blocks, &(vk_record){.value = vk_value_of(vk_buf_bytes(&value))});
        vk_block_added(&writer, &block, value.size);
        if (!vk_block_is_full(&block)) continue;
        vk_block_close(&writer, &block);
        block = vk_block_open(&blocks);
    }
    vk_block_close(&writer, &block);
    vk_block_writer_free(&writer);

    vk_block_reader reader = {vk_cursor_over(vk_buf_bytes(&blocks))};
    vk_record record;
    vk_error err;
    for (uint64_t i = 0; i < RECORDS; i++) {
        value.size = 0;
        make(i, &value);
        assert_int_equal(vk_block_reader_next(&reader, &record, &err), 1);
        assert_true(vk_bytes_equal(vk_value_bytes(record.value), vk_buf_bytes(&value)));
    }
    assert_int_equal(vk_block_reader_next(&reader, &record, &err), 0);
    vk_block_reader_free(&reader);
    size_t percent = blocks.size * 100 / total;
    vk_buf_free(&blocks);
    vk_buf_free(&value);
    return percent;
}

static void a_recurring_part_is_stored_once_for_each_block(void **state)
{
    (void)state;
    assert_int_equal(write_and_read((vk_block_writer){0}, with_recurring_parts), 100);
    for (int compress = 0; compress < 2; compress++)
        assert_in_range(
            write_and_read((vk_block_writer){find_parts, compress}, with_recurring_parts), 1, 8);
}

static void a_part_that_only_looks_the_same_is_kept(void **state)
{
    (void)state;
    for (int compress = 0; compress < 2; compress++)
        assert_in_range(write_and_read((vk_block_writer){find_parts, compress}, with_similar_parts),
                        0, 52);
}

static void blocks_are_compressed_where_it_pays(void **state)
{
    (void)state;
    assert_in_range(write_and_read((vk_block_writer){.compress = true}, as_text), 1, 30);
    assert_int_equal(write_and_read((vk_block_writer){.compress = true}, as_noise),
                     write_and_read((vk_block_writer){0}, as_noise));
}

static void a_block_whose_format_was_damaged_is_refused(void **state)
{
    (void)state;
    vk_buf blocks = {0};
    size_t start = vk_block_begin(&blocks);
    vk_record_put(&blocks, &(vk_record){.value = vk_value_of((vk_bytes){(uint8_t[8]){0}, 8})});
    vk_block_seal(&blocks, start);
    for (uint8_t format = 0; format < 6; format++) {
        blocks.data[3] = format;
        vk_block_reader reader = {vk_cursor_over(vk_buf_bytes(&blocks))};
        vk_record record;
        vk_error err;
        assert_int_equal(vk_block_reader_next(&reader, &record, &err),
                         format == VK_BLOCK_PLAIN ? 1 : -1);
        vk_block_reader_free(&reader);
    }
    vk_buf_free(&blocks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recurring_part_is_stored_once_for_each_block),
        cmocka_unit_test(a_part_that_only_looks_the_same_is_kept),
        cmocka_unit_test(blocks_are_compressed_where_it_pays),
        cmocka_unit_test(a_block_whose_format_was_damaged_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
