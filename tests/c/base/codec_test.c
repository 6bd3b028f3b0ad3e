#include "base/io/codec.h"

#include "base/io/file.h"
#include "base/rng.h"
#include "support/test.h"

#include <lz4frame.h>

/* Half of it compresses well, and half not at all. */
static vk_buf sample(size_t size)
{
    vk_buf text = {0};
    vk_rng rng = {size};
    while (text.size < size / 2) vk_buf_printf(&text, "line %u\n", vk_rng_below(&rng, 100));
    while (text.size < size) vk_buf_put_u64(&text, vk_rng_next(&rng));
    text.size = size;
    return text;
}

static void assert_unpacks_to(vk_codec codec, vk_bytes packed, vk_bytes plain)
{
    vk_error err;
    vk_buf out = {0};
    assert_ok(vk_codec_unpack(codec, packed, SIZE_MAX, &out, &err));
    assert_true(vk_bytes_equal(vk_buf_bytes(&out), plain));
    vk_buf_free(&out);
}

static void every_size_survives_a_round_trip(void **state)
{
    (void)state;
    static const size_t sizes[] = {0, 1, 32767, 32768, 65536, 200001};
    vk_error err;
    for (vk_codec codec = VK_CODEC_GZIP; codec < VK_CODEC_COUNT; codec++)
        for (size_t i = 0; i < VK_COUNT(sizes); i++) {
            vk_buf plain = sample(sizes[i]), packed = {0};
            assert_ok(vk_codec_pack(codec, vk_buf_bytes(&plain), &packed, &err));
            assert_unpacks_to(codec, vk_buf_bytes(&packed), vk_buf_bytes(&plain));
            vk_buf_free(&plain);
            vk_buf_free(&packed);
        }
}

static void streams_in_a_row_read_as_one(void **state)
{
    (void)state;
    vk_error err;
    for (vk_codec codec = VK_CODEC_GZIP; codec < VK_CODEC_COUNT; codec++) {
        vk_buf packed = {0};
        assert_ok(vk_codec_pack(codec, vk_bytes_of("one "), &packed, &err));
        assert_ok(vk_codec_pack(codec, vk_bytes_of(""), &packed, &err));
        assert_ok(vk_codec_pack(codec, vk_bytes_of("two"), &packed, &err));
        assert_unpacks_to(codec, vk_buf_bytes(&packed), vk_bytes_of("one two"));
        vk_buf_free(&packed);
    }
}

static void a_cut_stream_gives_what_was_flushed_and_says_so(void **state)
{
    (void)state;
    vk_error err;
    for (vk_codec codec = VK_CODEC_GZIP; codec < VK_CODEC_COUNT; codec++) {
        vk_buf packed = {0}, out = {0};
        vk_sink *sink = vk_codec_sink(codec, vk_sink_into(&packed));
        assert_ok(sink->write(sink, vk_bytes_of("flushed"), &err) && sink->flush(sink, &err));
        size_t flushed = packed.size;
        assert_ok(sink->write(sink, vk_bytes_of(" and more"), &err) && sink->finish(sink, &err));
        vk_sink_close(sink);
        assert_unpacks_to(codec, vk_buf_bytes(&packed), vk_bytes_of("flushed and more"));

        for (size_t size = flushed + 1; size < packed.size; size++) {
            vk_source *source =
                vk_codec_source(codec, vk_source_over((vk_bytes){packed.data, size}));
            out.size = 0;
            assert_false(vk_source_drain(source, SIZE_MAX, &out, &err));
            assert_true(vk_codec_cut_short(source));
            assert_contains(vk_buf_text(&out), "flushed");
            vk_source_close(source);
        }
        vk_buf_free(&packed);
        vk_buf_free(&out);
    }
}

static void damage_is_not_taken_for_a_cut(void **state)
{
    (void)state;
    vk_error err;
    for (vk_codec codec = VK_CODEC_GZIP; codec <= VK_CODEC_LZ4; codec++) {
        vk_buf plain = sample(5000), packed = {0};
        assert_ok(vk_codec_pack(codec, vk_buf_bytes(&plain), &packed, &err));
        packed.data[packed.size - 500] ^= 1;
        vk_source *source = vk_codec_source(codec, vk_source_over(vk_buf_bytes(&packed)));
        assert_false(vk_source_drain(source, SIZE_MAX, &plain, &err));
        assert_false(vk_codec_cut_short(source));
        assert_contains(err.message, "is corrupt");
        vk_source_close(source);
        vk_buf_free(&plain);
        vk_buf_free(&packed);
    }
}

static void files_of_hadoop_and_of_the_lz4_command_are_read(void **state)
{
    (void)state;
    static const char *const endings[] = {"gz", "deflate", "bz2", "lz4", "snappy"};
    vk_error err;
    for (size_t i = 0; i < VK_COUNT(endings); i++) {
        char *path = vk_format(VK_SOURCE_DIR "/tests/fixtures/formats/hadoop/lines.%s", endings[i]);
        vk_buf packed = {0};
        assert_ok(vk_file_read(path, 1000, &packed, &err));
        assert_unpacks_to(vk_codec_of_path(path), vk_buf_bytes(&packed), vk_bytes_of("a\nb\n"));
        vk_buf_free(&packed);
        free(path);
    }
    uint8_t frame[100];
    size_t size = LZ4F_compressFrame(frame, sizeof frame, "framed", 6, NULL);
    assert_unpacks_to(VK_CODEC_LZ4, (vk_bytes){frame, size}, vk_bytes_of("framed"));
}

static void unpacking_stops_at_the_limit(void **state)
{
    (void)state;
    vk_error err;
    vk_buf plain = sample(1000), packed = {0};
    assert_ok(vk_codec_pack(VK_CODEC_GZIP, vk_buf_bytes(&plain), &packed, &err));
    assert_ok(vk_codec_unpack(VK_CODEC_GZIP, vk_buf_bytes(&packed), 1000, &plain, &err));
    assert_false(vk_codec_unpack(VK_CODEC_GZIP, vk_buf_bytes(&packed), 999, &plain, &err));
    assert_int_equal(err.code, VK_LIMIT);
    vk_buf_free(&plain);
    vk_buf_free(&packed);
}

static void codecs_go_by_extension_class_or_short_name(void **state)
{
    (void)state;
    vk_error err;
    vk_codec codec;
    assert_int_equal(vk_codec_of_path("/a/B.GZ"), VK_CODEC_GZIP);
    assert_int_equal(vk_codec_of_path("app.zstd"), VK_CODEC_ZSTD);
    assert_int_equal(vk_codec_of_path("/a.gz/b"), VK_CODEC_NONE);
    assert_ok(vk_codec_named("org.apache.hadoop.io.compress.SnappyCodec", &codec, &err));
    assert_int_equal(codec, VK_CODEC_HADOOP_SNAPPY);
    assert_ok(vk_codec_named("Snappy", &codec, &err));
    assert_int_equal(codec, VK_CODEC_SNAPPY);
    assert_false(vk_codec_named("com.hadoop.compression.lzo.LzoCodec", &codec, &err));
    assert_contains(err.message, "LzoCodec");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_survives_a_round_trip),
        cmocka_unit_test(streams_in_a_row_read_as_one),
        cmocka_unit_test(a_cut_stream_gives_what_was_flushed_and_says_so),
        cmocka_unit_test(damage_is_not_taken_for_a_cut),
        cmocka_unit_test(files_of_hadoop_and_of_the_lz4_command_are_read),
        cmocka_unit_test(unpacking_stops_at_the_limit),
        cmocka_unit_test(codecs_go_by_extension_class_or_short_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
