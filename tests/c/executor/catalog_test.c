#include "executor/storage/catalog.h"

#include "base/io/file.h"
#include "base/rng.h"
#include "data/map_output.h"
#include "proto/messages.h"
#include "support/test.h"

#include <unistd.h>

enum { SHUFFLE = 3, MAPS = 70, REDUCERS = 150 };

static char *output_path(const char *folder, uint32_t map)
{
    return vk_format("%s/%s", folder, vk_map_output_name(SHUFFLE, map, map).text);
}

/* Most extents are small. Some are large or absent, and some maps write in several rounds. */
static void write_output(const char *folder, uint32_t map, vk_rng *rng, vk_buf *file)
{
    static uint8_t filler[5000];
    vk_error err;
    vk_map_summary summary = {0};
    char *draft = vk_format("%s/draft", folder), *path = output_path(folder, map);
    vk_map_writer *writer = vk_map_writer_open(draft, REDUCERS, map % 9 ? 1 << 30 : 1 << 15,
                                               (vk_block_writer){0}, &err);
    for (int i = 0; i < 2 * REDUCERS; i++) {
        size_t size = 1 + vk_rng_below(rng, i % 30 ? 900 : sizeof filler);
        memset(filler, (int)vk_rng_below(rng, 256), size);
        vk_record record = {.value = vk_value_of((vk_bytes){filler, size})};
        assert_ok(vk_map_writer_add(writer, vk_rng_below(rng, REDUCERS), &record, &err));
    }
    assert_ok(vk_map_writer_finish(writer, path, &summary, &err));
    vk_map_writer_close(writer);
    assert_ok(vk_file_read(path, SIZE_MAX / 2, file, &err));
    VK_VEC_FREE(&summary.sizes);
    free(draft);
    free(path);
}

static void held_bytes_are_the_files_own_in_any_order_of_reducers(void **state)
{
    vk_buf files[MAPS] = {0}, maps = {0};
    vk_rng rng = {1};
    for (uint32_t map = 0; map < MAPS; map++) {
        write_output(*state, map, &rng, &files[map]);
        vk_output_id_put(&maps, (vk_output_id){map, map});
    }
    vk_output_set set = {*state, SHUFFLE, vk_buf_bytes(&maps)};
    vk_catalogs catalogs = {0};
    vk_shares shares = {0};
    vk_error err;
    uint32_t bad_map;
    size_t held = 0, unheld = 0;
    for (uint32_t turn = 0; turn < 50 + REDUCERS; turn++) {
        uint32_t reducer = turn < 50 ? vk_rng_below(&rng, REDUCERS) : turn - 50;
        shares.count = 0;
        assert_ok(vk_catalogs_find(&catalogs, &set, reducer, &shares, &bad_map, &err));
        VK_EACH (share, &shares) {
            ++*(share->data ? &held : &unheld);
            if (!share->data) continue;
            assert_memory_equal(share->data, files[share->map].data + share->extent.offset,
                                (size_t)share->extent.size);
        }
    }
    assert_true(unheld > 0 && held > 4 * unheld);

    /* The first window is no longer in memory, so its files are read again. */
    char *lost = output_path(*state, 11);
    unlink(lost);
    for (int turn = 0; turn < 2; turn++) {
        assert_false(vk_catalogs_find(&catalogs, &set, 0, &shares, &bad_map, &err));
        assert_int_equal(bad_map, 11);
        assert_contains(err.message, lost);
    }
    free(lost);
    VK_VEC_FREE(&shares);
    vk_catalogs_free(&catalogs);
    vk_buf_free(&maps);
    for (uint32_t map = 0; map < MAPS; map++) vk_buf_free(&files[map]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_with_folder(held_bytes_are_the_files_own_in_any_order_of_reducers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
