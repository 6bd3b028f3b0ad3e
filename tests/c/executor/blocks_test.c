/* A fetcher and a block server, over TLS on loopback. */
#include "support/test.h"

#include "base/io/file.h"
#include "base/rng.h"
#include "data/map_output.h"
#include "executor/block_server.h"
#include "executor/fetcher.h"

#include <unistd.h>

typedef struct rig {
    uv_loop_t loop;
    char *root, *fetched;
    vk_listener *listener;
    vk_block_server *server;
    vk_channel *ignored; /* Accepted while there is no server. */
    int cuts;            /* Connections still to be cut in the middle of an answer. */
    bool gone;
    vk_key key;
    vk_conf conf;
    vk_fetcher *fetcher;
    bool done;
    vk_error failure;
    vk_buf data, contents;
} rig;

static void on_accept(void *user, vk_channel *channel)
{
    rig *self = user;
    if (self->cuts) {
        self->cuts--;
        vk_send(channel, &(vk_message){VK_MSG_PIECE, .piece.data = vk_bytes_of("a false start")});
        vk_channel_close(channel);
    } else if (self->server)
        vk_block_server_serve(self->server, channel, self->root);
    else
        self->ignored = channel;
}

static void on_doubt(void *user, const char *address)
{
    rig *self = user;
    if (self->gone) vk_fetcher_give_up(self->fetcher, address);
}

static vk_fetcher *new_fetcher(rig *self)
{
    return vk_fetcher_new(&self->loop, &self->key, &self->conf, on_doubt, self);
}

/* `settings` has keys and values in turn, and may be NULL. */
static void start(rig *self, const char *folder, const char *const *settings)
{
    *self = (rig){.root = vk_format("%s/served", folder), .fetched = vk_format("%s/got", folder)};
    self->key = vk_key_random();
    for (; settings && *settings; settings += 2) vk_conf_set(&self->conf, settings[0], settings[1]);
    vk_error err;
    uv_loop_init(&self->loop);
    assert_ok(vk_make_folders(self->root, 0700, &err));
    assert_ok(self->listener =
                  vk_listen(&self->loop, "127.0.0.1:0", &self->key, on_accept, self, &err));
    self->server = vk_block_server_new(&self->loop);
    self->fetcher = new_fetcher(self);
}

static void stop(rig *self)
{
    vk_fetcher_free(self->fetcher);
    vk_listener_close(self->listener);
    vk_block_server_free(self->server);
    vk_channel_abort(self->ignored);
    uv_run(&self->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&self->loop), 0);
    vk_conf_free(&self->conf);
    free(self->root);
    free(self->fetched);
    vk_buf_free(&self->data);
    vk_buf_free(&self->contents);
}

static void on_done(void *user, const vk_error *failure, vk_bytes data)
{
    rig *self = user;
    self->done = true;
    self->failure = failure ? *failure : (vk_error){VK_OK};
    vk_buf_put(&self->data, data.data, data.size);
}

static bool get(rig *self, vk_message_type type, vk_get request)
{
    self->done = false;
    self->data.size = self->contents.size = 0;
    vk_fetch(self->fetcher, vk_listener_address(self->listener),
             &(vk_message){type, .get = request}, self->fetched, on_done, self);
    while (!self->done) uv_run(&self->loop, UV_RUN_ONCE);
    return !self->failure.code &&
           vk_file_read(self->fetched, SIZE_MAX, &self->contents, &self->failure);
}

static void put_file(const char *folder, const char *name, vk_bytes contents)
{
    char *path = vk_format("%s/%s", folder, name);
    vk_error err;
    assert_ok(vk_file_replace(path, contents, 0600, &err));
    free(path);
}

static void files_arrive_whole_whether_or_not_they_compress(void **state)
{
    rig self;
    start(&self, *state, NULL);
    vk_buf large = {0};
    vk_rng rng = {1};
    while (large.size < 6 * VK_MIB)
        vk_buf_put_u64(&large, large.size < VK_MIB ? 7 : vk_rng_next(&rng));
    const vk_bytes files[] = {vk_buf_bytes(&large), {0}, vk_bytes_of("x")};
    for (size_t i = 0; i < VK_COUNT(files); i++) {
        put_file(self.root, "file", files[i]);
        assert_true(get(&self, VK_MSG_GET_FILE, (vk_get){self.root, "file"}));
        assert_true(vk_bytes_equal(vk_buf_bytes(&self.contents), files[i]));
    }
    vk_buf_free(&large);
    stop(&self);
}

static void nothing_outside_the_root_is_served(void **state)
{
    rig self;
    start(&self, *state, NULL);
    put_file(*state, "private", vk_bytes_of("x"));
    put_file(self.root, "public", vk_bytes_of("x"));
    char *above = vk_format("%s/..", self.root);
    const vk_get requests[] = {{*state, "private"}, {above, "private"}, {self.root, "../private"}};
    for (size_t i = 0; i < VK_COUNT(requests); i++) {
        assert_false(get(&self, VK_MSG_GET_FILE, requests[i]));
        assert_contains(self.failure.message, "outside the folder");
    }
    assert_true(get(&self, VK_MSG_GET_FILE, (vk_get){self.root, "public"}));
    free(above);
    stop(&self);
}

static void write_map_output(const rig *self, uint32_t map, const char *text)
{
    char *path = vk_format("%s/%s", self->root, vk_map_output_name(5, map, 100 + map).text);
    vk_error err;
    vk_map_summary summary = {0};
    vk_map_writer *writer =
        vk_map_writer_open(self->fetched, 3, VK_MIB, (vk_block_writer){0}, &err);
    assert_ok(writer);
    assert_ok(
        vk_map_writer_add(writer, 1, &(vk_record){.value = vk_value_of(vk_bytes_of(text))}, &err));
    assert_ok(vk_map_writer_finish(writer, path, &summary, &err));
    vk_map_writer_close(writer);
    VK_VEC_FREE(&summary.sizes);
    free(path);
}

static void a_reducer_gets_its_share_in_map_order_or_the_map_to_blame(void **state)
{
    rig self;
    start(&self, *state, NULL);
    write_map_output(&self, 4, "second");
    write_map_output(&self, 2, "first");
    vk_buf maps = {0};
    vk_output_id_put(&maps, (vk_output_id){2, 102});
    vk_output_id_put(&maps, (vk_output_id){4, 104});
    assert_true(
        get(&self, VK_MSG_GET_SHUFFLE, (vk_get){self.root, NULL, 5, 1, vk_buf_bytes(&maps)}));
    const char *first = memmem(self.contents.data, self.contents.size, "first", 5);
    const char *second = memmem(self.contents.data, self.contents.size, "second", 6);
    assert_true(first && first < second);
    assert_true(
        get(&self, VK_MSG_GET_SHUFFLE, (vk_get){self.root, NULL, 5, 2, vk_buf_bytes(&maps)}));
    assert_int_equal(self.contents.size, 0);

    vk_output_id_put(&maps, (vk_output_id){7, 107});
    assert_false(
        get(&self, VK_MSG_GET_SHUFFLE, (vk_get){self.root, NULL, 5, 1, vk_buf_bytes(&maps)}));
    assert_int_equal(self.failure.code, VK_FETCH);
    vk_cursor answer = vk_cursor_over(vk_buf_bytes(&self.data));
    vk_block_size blamed = {0};
    assert_true(vk_block_size_next(&answer, &blamed));
    assert_int_equal(blamed.partition, 7);
    vk_buf_free(&maps);
    stop(&self);
}

static void a_silent_server_is_a_fetch_failure(void **state)
{
    rig self;
    start(&self, *state,
          (const char *[]){"spark.network.timeout", "200ms", "spark.shuffle.io.maxRetries", "0",
                           NULL});
    vk_block_server_free(self.server);
    self.server = NULL;
    assert_false(get(&self, VK_MSG_GET_FILE, (vk_get){self.root, "file"}));
    assert_int_equal(self.failure.code, VK_FETCH);
    assert_int_not_equal(access(self.fetched, F_OK), 0);
    stop(&self);
}

static void a_cut_answer_is_fetched_afresh_as_often_as_allowed(void **state)
{
    rig self;
    start(&self, *state, (const char *[]){"spark.shuffle.io.retryWait", "1ms", NULL});
    put_file(self.root, "file", vk_bytes_of("whole"));
    self.cuts = 4 + 3;
    assert_false(get(&self, VK_MSG_GET_FILE, (vk_get){self.root, "file"}));
    assert_int_equal(self.failure.code, VK_FETCH);
    assert_int_equal(self.cuts, 3);
    assert_int_not_equal(access(self.fetched, F_OK), 0);
    assert_true(get(&self, VK_MSG_GET_FILE, (vk_get){self.root, "file"}));
    assert_string_equal(vk_buf_text(&self.contents), "whole");
    stop(&self);
}

static void a_server_that_is_gone_is_not_waited_for(void **state)
{
    rig self;
    start(&self, *state, (const char *[]){"spark.shuffle.io.retryWait", "1h", NULL});
    self.cuts = self.gone = true;
    assert_false(get(&self, VK_MSG_GET_FILE, (vk_get){self.root, "file"}));
    assert_contains(self.failure.message, "closed the connection");
    stop(&self);
}

static void readers_share_one_catalog_until_its_shuffle_is_dropped(void **state)
{
    rig self;
    start(&self, *state, NULL);
    vk_buf maps = {0};
    for (uint32_t map = 0; map < 64; map++) {
        write_map_output(&self, map, "tiny");
        vk_output_id_put(&maps, (vk_output_id){map, 100 + map});
    }
    vk_get request = {self.root, NULL, 5, 1, vk_buf_bytes(&maps)};
    assert_true(get(&self, VK_MSG_GET_SHUFFLE, request));
    size_t size = self.contents.size;

    vk_error err;
    assert_ok(vk_remove_tree(self.root, &err) && vk_make_folders(self.root, 0700, &err));
    vk_fetcher *first = self.fetcher;
    self.fetcher = new_fetcher(&self);
    assert_true(get(&self, VK_MSG_GET_SHUFFLE, request));
    assert_int_equal(self.contents.size, size);
    vk_block_server_forget(self.server, 5);
    assert_false(get(&self, VK_MSG_GET_SHUFFLE, request));
    vk_fetcher_free(first);
    vk_buf_free(&maps);
    stop(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_with_folder(files_arrive_whole_whether_or_not_they_compress),
        test_with_folder(nothing_outside_the_root_is_served),
        test_with_folder(a_reducer_gets_its_share_in_map_order_or_the_map_to_blame),
        test_with_folder(a_silent_server_is_a_fetch_failure),
        test_with_folder(a_cut_answer_is_fetched_afresh_as_often_as_allowed),
        test_with_folder(a_server_that_is_gone_is_not_waited_for),
        test_with_folder(readers_share_one_catalog_until_its_shuffle_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
