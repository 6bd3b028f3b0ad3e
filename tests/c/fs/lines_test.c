#include "fs/files.h"

#include "base/rng.h"
#include "fs/input/line_scan.h"

#include <bzlib.h>

#define BAD "\xef\xbf\xbd"

static const char *lines(vk_bytes content, int64_t min_partitions)
{
    put_file("in", content);
    return read_input(NULL, (vk_input_spec){VK_INPUT_LINES, "in", min_partitions}, false);
}

/* The expected values here are Spark's. */
static void lines_end_and_split_as_in_spark(void **state)
{
    (void)state;
    assert_string_equal(lines(LITERAL("lf\ncrlf\r\ncr\rlfcr\n\rdouble\r\r\nend\r"), 1),
                        "lf,crlf,cr,lfcr,,double,,end,|");
    assert_string_equal(lines(LITERAL("\n\n a \t\n\nlast"), 1), ",, a \t,,last,|");
    assert_string_equal(lines(LITERAL("abc\r\nde\n"), 2), "abc,|de,|");
    assert_string_equal(lines(LITERAL("xxxxxxxxxxxxxxxxxxxxxxxxxx\ny\nz"), 3),
                        "xxxxxxxxxxxxxxxxxxxxxxxxxx,||y,z,|");
    assert_string_equal(lines(LITERAL(""), 3), "");
}

static void only_the_first_byte_order_mark_is_dropped(void **state)
{
    (void)state;
    assert_string_equal(lines(LITERAL("\xef\xbb\xbfone\n\xef\xbb\xbftwo\n"), 1),
                        "one,\xef\xbb\xbftwo,|");
    assert_string_equal(read_input(NULL, (vk_input_spec){VK_INPUT_LINES, "in"}, true),
                        "0=one,7=\xef\xbb\xbftwo,|");
    assert_string_equal(lines(LITERAL("\xef\xbb\xbf"), 1), "|");
}

static void bad_utf8_is_repaired_as_in_java(void **state)
{
    (void)state;
    assert_string_equal(lines(LITERAL("x\xffy\ncut\xe4\xb8\nover\xc0\xaf\nhalf\xed\xa0\x80\n"
                                      "ok\xf0\x9f\x94\xa5\n\xf4\x90\x80\n\xf0\x9f\x94z"),
                              1),
                        "x" BAD "y,cut" BAD ",over" BAD BAD ",half" BAD
                        ",ok\xf0\x9f\x94\xa5," BAD BAD BAD "," BAD "z,|");
}

static void what_is_not_text_is_an_error(void **state)
{
    (void)state;
    assert_string_equal(lines(LITERAL("ZV\1a\n"), 1), "ZV\1a,|");
    assert_string_equal(lines(LITERAL("LZ4Block\n"), 1), "LZ4Block,|");
    assert_string_equal(lines(LITERAL("BZh91AY&SY\n"), 1), "BZh91AY&SY,|");
    assert_contains(lines(LITERAL("\x1f\x8b\x08\0\0"), 1), "/in: it is gzip data, not text");
    assert_contains(lines(LITERAL("\x1f\x8b\x08\0\0"), 1), "ends in .gz");
    assert_contains(lines(LITERAL("PK\3\4\x14\0"), 1), "/in: it is zip data, not text");
    assert_contains(lines(LITERAL("h\0i\0"), 1), "/in: it looks like UTF-16LE text");
    assert_contains(lines(LITERAL("\0\0\0h"), 1), "/in: it looks like UTF-32BE text");
}

static void a_byte_order_mark_makes_the_first_split_read_all(void **state)
{
    (void)state;
    assert_string_equal(lines(LITERAL("\xff\xfeh\0\r\0\n\0\n\x01"), 2), "h,\xc4\x8a,||");
    assert_string_equal(lines(LITERAL("\xfe\xff\xd8\x3d\xdd\x25"), 1), "\xf0\x9f\x94\xa5,|");
    assert_string_equal(lines(LITERAL("\0\0\xfe\xff\0\0\0h"), 1), "h,|");
    assert_string_equal(lines(LITERAL("\xff\xfe"), 1), "|");
    assert_string_equal(lines(LITERAL("\xff\xfe\x3d\xd8x\0\x25\xdd"), 1), BAD "x" BAD ",|");
    assert_contains(lines(LITERAL("\xff\xfeh\0i"), 1), "/in: the UTF-16 text is cut short");
}

static void every_scanner_finds_what_a_loop_finds(void **state)
{
    (void)state;
    static const uint8_t alphabet[] = {'\n', '\r', 0, 0x0b, 0x0c, 'a', 'b', 0x7f, 0x8a, 0x8d, 0xff};
    uint8_t text[VK_SCAN_WINDOW + VK_SCAN_STRIDE];
    uint16_t marks[sizeof text], expected[sizeof text];
    vk_rng rng = {1};
    for (int round = 0; round < 300; round++) {
        size_t size = vk_rng_below(&rng, round % 3 ? 200 : VK_SCAN_WINDOW + 1), count = 0;
        bool all_ascii = true, ascii;
        for (size_t i = 0; i < size + VK_SCAN_STRIDE; i++) {
            text[i] = alphabet[vk_rng_below(&rng, i < size && round % 2 ? 8 : sizeof alphabet)];
            all_ascii &= i >= size || text[i] < 0x80;
            if (i < size && (text[i] == '\n' || text[i] == '\r')) expected[count++] = (uint16_t)i;
        }
        for (size_t rank = 0; vk_line_scanner_at(rank); rank++) {
            assert_int_equal(vk_line_scanner_at(rank)(text, size, marks, &ascii), count);
            assert_memory_equal(marks, expected, count * sizeof *marks);
            assert_int_equal(ascii, all_ascii);
        }
    }
}

/* The plainest way to cut a text, in the notation of read_input but without partitions. */
static void model(const char *text, const char *delimiter, vk_buf *out)
{
    while (*text) {
        const char *end = *delimiter ? strstr(text, delimiter) : strpbrk(text, "\r\n");
        size_t width = !end ? 0 : *delimiter ? strlen(delimiter) : 1 + !strncmp(end, "\r\n", 2);
        if (!end) end = text + strlen(text);
        vk_buf_put(out, text, (size_t)(end - text));
        vk_buf_put_u8(out, ',');
        text = end + width;
    }
}

static void assert_reads_like_model(const char *path, const char *text, const char *delimiter,
                                    int64_t partitions)
{
    vk_buf expected = {0}, found = {0};
    model(text, delimiter, &expected);
    vk_input_spec spec = {VK_INPUT_LINES, path, partitions, .delimiter = vk_bytes_of(delimiter)};
    for (const char *at = read_input(NULL, spec, false); *at; at++)
        if (*at != '|') vk_buf_put_u8(&found, (uint8_t)*at);
    assert_string_equal(vk_buf_text(&found), vk_buf_text(&expected));
    vk_buf_free(&expected);
    vk_buf_free(&found);
}

static void each_record_is_read_once_wherever_the_cuts_fall(void **state)
{
    (void)state;
    static const char *const delimiters[] = {"", "", "a", "ab", "\n\n", "aba", "aaa", "\r\n"};
    static const char *const pieces[] = {"a", "b", "\n", "\r", "a", "\n", "\xc3\xa9"};
    vk_rng rng = {2};
    vk_buf text = {0};
    for (int round = 0; round < 600; round++) {
        text.size = 0;
        for (uint32_t left = vk_rng_below(&rng, 40); left; left--)
            vk_buf_puts(&text, pieces[vk_rng_below(&rng, VK_COUNT(pieces))]);
        put_file("in", vk_buf_bytes(&text));
        assert_reads_like_model("in", vk_buf_text(&text), delimiters[round % VK_COUNT(delimiters)],
                                1 + vk_rng_below(&rng, 30));
    }
    vk_buf_free(&text);
}

static void lines_may_be_longer_than_buffers_and_splits(void **state)
{
    (void)state;
    vk_buf text = {0};
    /* CRLF straddles the end of the first window and of the first read. */
    vk_buf_printf(&text, "%4095s\r\n%*s\r\n\xc3\xa9%400000s\n\nend", "a", (128 << 10) - 4098, "b",
                  "c");
    put_file("in", vk_buf_bytes(&text));
    for (int64_t partitions = 1; partitions < 10; partitions += 4) {
        assert_reads_like_model("in", vk_buf_text(&text), "", partitions);
        assert_reads_like_model("in", vk_buf_text(&text), "\r\n", partitions);
    }
    vk_buf_free(&text);
}

static void pack_in_small_blocks(vk_bytes plain, vk_buf *out)
{
    unsigned size = (unsigned)plain.size + 1000;
    char *into = (char *)vk_buf_reserve(out, size);
    assert_int_equal(
        BZ2_bzBuffToBuffCompress(into, &size, (char *)plain.data, (unsigned)plain.size, 1, 0, 0),
        BZ_OK);
    out->size += size;
}

static void bzip2_splits_at_its_blocks(void **state)
{
    (void)state;
    vk_buf text = {0}, packed = {0};
    for (int i = 0; text.size < 330000; i++) vk_buf_printf(&text, "%d\r\n", i);
    pack_in_small_blocks((vk_bytes){text.data, 0}, &packed);
    pack_in_small_blocks((vk_bytes){text.data, 1001}, &packed);
    pack_in_small_blocks((vk_bytes){text.data + 1001, text.size - 1001}, &packed);
    put_file("in.bz2", vk_buf_bytes(&packed));
    assert_reads_like_model("in.bz2", vk_buf_text(&text), "", 2);
    assert_reads_like_model("in.bz2", vk_buf_text(&text), "", 9);
    vk_input_spec spec = {VK_INPUT_LINES, "in.bz2", 2};
    assert_null(strstr(read_input(NULL, spec, false), "||"));

    put_file("in.bz2", (vk_bytes){packed.data, packed.size - 2});
    assert_contains(read_input(NULL, spec, false), "in.bz2: the bzip2 data is cut short");
    packed.data[packed.size / 2] ^= 4;
    put_file("in.bz2", vk_buf_bytes(&packed));
    assert_contains(read_input(NULL, spec, false), "in.bz2: the bzip2 data is corrupt");
    put_file("in.bz2", LITERAL("this is not bzip2 at all"));
    assert_contains(read_input(NULL, spec, false), "in.bz2: the bzip2 data is corrupt");
    vk_buf_free(&text);
    vk_buf_free(&packed);
}

static void bzip2_may_be_padded_with_zeros(void **state)
{
    (void)state;
    enum { OVER_A_BLOCK = 4500 << 10 };
    vk_buf packed = {0};
    pack_in_small_blocks(LITERAL("one\ntw"), &packed);
    memset(vk_buf_reserve(&packed, 2 * OVER_A_BLOCK), 0, 2 * OVER_A_BLOCK);
    packed.size += 2 * OVER_A_BLOCK;
    pack_in_small_blocks(LITERAL("o\nthree\n"), &packed);
    vk_buf_put_u8(&packed, 0);
    put_file("in.bz2", vk_buf_bytes(&packed));
    for (int64_t partitions = 1; partitions < 4; partitions++)
        assert_reads_like_model("in.bz2", "one\ntwo\nthree\n", "", partitions);
    vk_buf_puts(&packed, "junk");
    put_file("in.bz2", vk_buf_bytes(&packed));
    assert_contains(read_input(NULL, (vk_input_spec){VK_INPUT_LINES, "in.bz2"}, false),
                    "the bzip2 data is corrupt");
    vk_buf_free(&packed);
}

static void a_long_line_is_skipped_wherever_a_read_ends(void **state)
{
    (void)state;
    vk_conf conf = {0};
    vk_conf_set(&conf, vk_settings[VK_SET_LINE_LIMIT].key, "4");
    vk_buf text = {0};
    /* The first read ends at each of the short lines' bytes in turn. */
    for (int before = 0; before < 16; before++) {
        text.size = 0;
        vk_buf_printf(&text, "%*s\naa\r\nbb\rc\r\ndd\r", (128 << 10) - before, "");
        put_file("in", vk_buf_bytes(&text));
        assert_string_equal(read_input(&conf, (vk_input_spec){VK_INPUT_LINES, "in"}, false),
                            "bb,c,dd,|");
    }
    vk_buf_free(&text);
    vk_conf_free(&conf);
}

static void a_key_ends_at_the_first_separator(void **state)
{
    (void)state;
    put_file("in", LITERAL("k\tv\tw\nalone\n\tv\n"));
    assert_string_equal(read_input(NULL, (vk_input_spec){VK_INPUT_KEY_VALUE_LINES, "in"}, true),
                        "k=v\tw,alone=,=v,|");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_in_folder(lines_end_and_split_as_in_spark),
        test_in_folder(only_the_first_byte_order_mark_is_dropped),
        test_in_folder(bad_utf8_is_repaired_as_in_java),
        test_in_folder(what_is_not_text_is_an_error),
        test_in_folder(a_byte_order_mark_makes_the_first_split_read_all),
        cmocka_unit_test(every_scanner_finds_what_a_loop_finds),
        test_in_folder(each_record_is_read_once_wherever_the_cuts_fall),
        test_in_folder(lines_may_be_longer_than_buffers_and_splits),
        test_in_folder(bzip2_splits_at_its_blocks),
        test_in_folder(bzip2_may_be_padded_with_zeros),
        test_in_folder(a_long_line_is_skipped_wherever_a_read_ends),
        test_in_folder(a_key_ends_at_the_first_separator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
