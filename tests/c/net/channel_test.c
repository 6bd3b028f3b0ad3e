#include "support/test.h"

#include "base/io/file.h"
#include "net/channel.h"
#include "net/socket.h"
#include "net/wire.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TIMEOUT_MS = 30000, STREAM_PIECES = 100 };

typedef struct end {
    vk_channel *channel;
    size_t frames, bytes, pieces_to_send;
    vk_buf heard;
    bool echoes, ended;
    vk_error why;
} end;

typedef struct rig {
    uv_loop_t loop;
    vk_key key;
    vk_listener *listener;
    end client, server;
} rig;

typedef enum medium { MEMORY, INHERITED, UNIX_SOCKET, TLS, MEDIUM_COUNT } medium;

static void on_frame(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    end *side = user;
    side->frames++;
    side->bytes += payload.size;
    if (payload.size < 100)
        vk_buf_printf(&side->heard, "%c%.*s ", type, (int)payload.size, payload.data);
    if (side->echoes) vk_channel_send(channel, type, payload);
}

static void on_end(void *user, vk_channel *channel, const vk_error *why)
{
    (void)channel;
    end *side = user;
    assert_false(side->ended);
    side->ended = true;
    side->why = *why;
}

static void stream(void *user, vk_channel *channel)
{
    static const uint8_t piece[VK_CHANNEL_PIECE];
    end *side = user;
    for (; side->pieces_to_send && !vk_channel_is_full(channel); side->pieces_to_send--)
        vk_channel_send(channel, 'p', (vk_bytes){piece, sizeof piece});
}

static const vk_channel_handlers handlers = {on_frame, on_end, .on_drain = stream};

static void start(end *side, vk_channel *channel)
{
    side->channel = channel;
    vk_channel_start(channel, &handlers, side);
}

static void on_accept(void *user, vk_channel *channel)
{
    start(&((rig *)user)->server, channel);
}

#define RUN_UNTIL(rig, condition) \
    while (!(condition)) uv_run(&(rig)->loop, UV_RUN_NOWAIT)

static void open_rig(rig *r, const char *address)
{
    *r = (rig){.key = vk_key_random()};
    uv_loop_init(&r->loop);
    vk_error err;
    if (address) assert_ok(r->listener = vk_listen(&r->loop, address, &r->key, on_accept, r, &err));
}

static void dial(rig *r, const vk_key *key)
{
    start(&r->client,
          vk_channel_connect(&r->loop, vk_listener_address(r->listener), key, TIMEOUT_MS));
}

static void connect_rig(rig *r, medium kind, const char *folder)
{
    /* Longer than sockaddr_un allows. */
    char *path = vk_format("%s/%0120d", folder, 0), *address = vk_format("%s/socket", path);
    mkdir(path, 0700);
    open_rig(r, kind == TLS ? "127.0.0.1:0" : kind == UNIX_SOCKET ? address : NULL);
    free(path);
    free(address);
    if (r->listener) {
        dial(r, &r->key);
        RUN_UNTIL(r, r->server.channel);
        return;
    }
    vk_channel *one, *other;
    if (kind == MEMORY) {
        vk_channel_pair(&r->loop, &one, &other);
    } else {
        int fds[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
        one = vk_channel_adopt(&r->loop, fds[0]);
        other = vk_channel_adopt(&r->loop, fds[1]);
    }
    start(&r->client, one);
    start(&r->server, other);
}

static void hang_up(end *side)
{
    vk_channel_close(side->channel);
    side->channel = NULL;
}

static void close_rig(rig *r)
{
    hang_up(&r->client);
    hang_up(&r->server);
    vk_listener_close(r->listener);
    uv_run(&r->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&r->loop), 0);
    vk_buf_free(&r->client.heard);
    vk_buf_free(&r->server.heard);
}

static void frames_arrive_in_order_and_before_the_end(void **state)
{
    for (medium kind = 0; kind < MEDIUM_COUNT; kind++) {
        rig r;
        connect_rig(&r, kind, *state);
        r.server.echoes = true;
        vk_channel_send(r.client.channel, 'a', vk_bytes_of("one"));
        vk_channel_send(r.client.channel, 'b', vk_bytes_of(""));
        RUN_UNTIL(&r, r.client.frames == 2);
        assert_string_equal(vk_buf_text(&r.client.heard), "aone b ");

        vk_buf *out = vk_channel_begin(r.client.channel, 'c');
        memset(vk_buf_reserve(out, 9000000), 7, 9000000);
        out->size += 9000000;
        vk_channel_end(r.client.channel);
        vk_channel_send(r.client.channel, 'd', vk_bytes_of("last"));
        r.server.echoes = false;
        hang_up(&r.client);
        RUN_UNTIL(&r, r.server.ended);
        assert_string_equal(vk_buf_text(&r.server.heard), "aone b dlast ");
        assert_int_equal(r.server.bytes, 9000007);
        assert_int_equal(r.server.why.code, VK_OK);
        vk_channel_send(r.server.channel, 'e', vk_bytes_of("dropped"));
        assert_true(vk_channel_is_full(r.server.channel));
        close_rig(&r);
    }
}

static void a_receiver_that_has_not_started_holds_up_a_stream(void **state)
{
    for (medium kind = 0; kind < MEDIUM_COUNT; kind++) {
        rig r;
        connect_rig(&r, kind, *state);
        vk_channel_start(r.server.channel, NULL, NULL);
        r.client.pieces_to_send = STREAM_PIECES;
        stream(&r.client, r.client.channel);
        for (int i = 0; i < 2 * STREAM_PIECES; i++) uv_run(&r.loop, UV_RUN_NOWAIT);
        assert_int_equal(r.server.frames, 0);
        assert_true(r.client.pieces_to_send > 0);

        vk_channel_start(r.server.channel, &handlers, &r.server);
        RUN_UNTIL(&r, r.server.frames == STREAM_PIECES);
        assert_int_equal(r.server.bytes, STREAM_PIECES * VK_CHANNEL_PIECE);
        close_rig(&r);
    }
}

static void bad_frames_end_the_channel(void **state)
{
    (void)state;
    static const struct {
        const char *bytes, *reason;
        size_t size;
        bool closes;
        int64_t stall_ms;
    } cases[] = {
        {"\x01\x04\0\0x", "over the limit", 5, false, TIMEOUT_MS},
        {"\x09\0\0\0xabc", "in the middle of a frame", 8, true, TIMEOUT_MS},
        {"\x09\0\0\0xabc", "stalled", 8, false, 20},
    };
    for (size_t i = 0; i < VK_COUNT(cases); i++) {
        rig r;
        open_rig(&r, NULL);
        int fds[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
        assert_int_equal(write(fds[1], cases[i].bytes, cases[i].size), cases[i].size);
        if (cases[i].closes) shutdown(fds[1], SHUT_WR);
        start(&r.server, vk_channel_adopt(&r.loop, fds[0]));
        vk_channel_set_limits(r.server.channel, 1024, cases[i].stall_ms);
        RUN_UNTIL(&r, r.server.ended);
        assert_contains(r.server.why.message, cases[i].reason);
        assert_int_equal(r.server.frames, 0);
        close(fds[1]);
        close_rig(&r);
    }
}

static void only_a_known_key_is_let_in(void **state)
{
    (void)state;
    rig r;
    open_rig(&r, "localhost:0");
    vk_key second = vk_key_random();
    dial(&r, &second);
    RUN_UNTIL(&r, r.client.ended);
    assert_int_equal(r.client.why.code, VK_DENIED);
    assert_contains(r.client.why.message, vk_listener_address(r.listener));
    assert_null(r.server.channel);
    hang_up(&r.client);

    r.client.ended = false;
    vk_listener_add_key(r.listener, &second);
    dial(&r, &second);
    vk_channel_send(r.client.channel, 'a', vk_bytes_of("early"));
    RUN_UNTIL(&r, r.server.frames == 1);
    assert_true(vk_key_equal(vk_channel_key(r.server.channel), &second));
    hang_up(&r.client);

    vk_listener_remove_key(r.listener, &second);
    dial(&r, &second);
    RUN_UNTIL(&r, r.client.ended);
    assert_int_equal(r.client.why.code, VK_DENIED);
    close_rig(&r);
}

static void plain_text_on_a_tls_port_is_dropped(void **state)
{
    (void)state;
    rig r;
    open_rig(&r, "127.0.0.1:0");
    vk_error err;
    struct addrinfo *to =
        vk_resolve(&(vk_endpoint){"127.0.0.1", vk_listener_port(r.listener)}, 0, &err);
    int fd = vk_dial_tcp(to, &err);
    freeaddrinfo(to);
    size_t count;
    char answer[64];
    RUN_UNTIL(&r,
              vk_fd_send(fd, vk_bytes_of("GET / HTTP/1.1\r\n\r\n"), &count, &err) == VK_IO_DONE);
    RUN_UNTIL(&r, vk_fd_receive(fd, answer, sizeof answer, &count, &err) == VK_IO_CLOSED);
    close(fd);
    assert_null(r.server.channel);
    dial(&r, &r.key);
    RUN_UNTIL(&r, r.server.channel);
    close_rig(&r);
}

static void failures_name_the_address(void **state)
{
    rig r;
    open_rig(&r, "127.0.0.1:0");
    vk_error err;
    char *address = vk_strdup(vk_listener_address(r.listener));
    assert_null(vk_listen(&r.loop, address, &r.key, on_accept, &r, &err));
    assert_int_equal(err.code, VK_EXISTS);
    assert_contains(err.message, address);
    vk_listener_close(r.listener);
    r.listener = NULL;

    char *path = vk_format("%s/socket", (char *)*state);
    chmod(*state, 0755);
    assert_null(vk_listen(&r.loop, path, NULL, on_accept, &r, &err));
    assert_contains(err.message, "open to other users");

    const char *unreachable[] = {address, path, "no port"};
    for (size_t i = 0; i < VK_COUNT(unreachable); i++) {
        r.client.ended = false;
        start(&r.client, vk_channel_connect(&r.loop, unreachable[i], &r.key, TIMEOUT_MS));
        RUN_UNTIL(&r, r.client.ended);
        assert_contains(r.client.why.message, unreachable[i]);
        hang_up(&r.client);
        assert_null(vk_wire_connect(unreachable[i], &r.key, TIMEOUT_MS, &err));
        assert_contains(err.message, unreachable[i]);
    }
    free(address);
    free(path);
    close_rig(&r);
}

static void *ask_over_a_wire(void *user)
{
    rig *r = user;
    vk_error err;
    vk_frame frame;
    vk_wire *wire = vk_wire_connect(vk_listener_address(r->listener), &r->key, TIMEOUT_MS, &err);
    bool ok = wire && vk_wire_send(wire, 'q', vk_bytes_of("hello"), &err) &&
              vk_wire_receive(wire, &frame, &err) && frame.type == 'q' &&
              vk_bytes_equal(frame.payload, vk_bytes_of("hello"));

    vk_wire_close(wire);
    return ok ? user : NULL;
}

static void a_wire_talks_to_a_channel(void **state)
{
    char *path = vk_format("%s/socket", (char *)*state);
    const char *addresses[] = {"127.0.0.1:0", path};
    for (size_t i = 0; i < VK_COUNT(addresses); i++) {
        rig r;
        open_rig(&r, addresses[i]);
        r.server.echoes = true;
        pthread_t thread;
        pthread_create(&thread, NULL, ask_over_a_wire, &r);
        RUN_UNTIL(&r, r.server.ended);
        void *result;
        pthread_join(thread, &result);
        assert_non_null(result);
        close_rig(&r);
    }
    free(path);
}

static void a_key_file_is_private_and_made_once(void **state)
{
    char *path = vk_format("%s/new/cluster.key", (char *)*state);
    vk_error err;
    vk_key first, second;
    assert_ok(vk_key_load_or_create(path, &first, &err));
    assert_ok(vk_key_load_or_create(path, &second, &err));
    assert_true(vk_key_equal(&first, &second));
    struct stat status;
    stat(path, &status);
    assert_int_equal(status.st_mode & 0777, 0600);

    char *pasted = vk_format("\xef\xbb\xbf %s\r\n\r\n", vk_key_to_hex(&first).text);
    assert_ok(vk_file_replace(path, vk_bytes_of(pasted), 0600, &err));
    assert_ok(vk_key_load(path, &second, &err));
    assert_true(vk_key_equal(&first, &second));

    chmod(path, 0644);
    assert_false(vk_key_load(path, &second, &err));
    assert_contains(err.message, "chmod 600");
    assert_ok(vk_file_replace(path, vk_bytes_of("password"), 0600, &err));
    assert_false(vk_key_load_or_create(path, &second, &err));
    assert_contains(err.message, "damaged");
    free(pasted);
    free(path);
}

static void addresses_split_into_host_and_port(void **state)
{
    (void)state;
    vk_error err;
    vk_endpoint at;
    assert_ok(vk_address_split("[::1]:7077", -1, &at, &err));
    assert_string_equal(vk_address_of(at.host, at.port).text, "[::1]:7077");
    assert_true(vk_host_is_loopback(at.host));
    assert_ok(vk_address_split("node1", 7077, &at, &err));
    assert_int_equal(at.port, 7077);
    const char *bad[] = {"", ":1", "h", "h:", "h:65536", "h:-1", "h:1x", "[::1", "::1:2", "a/b:1"};
    for (size_t i = 0; i < VK_COUNT(bad); i++)
        assert_false(vk_address_split(bad[i], -1, &at, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        test_with_folder(frames_arrive_in_order_and_before_the_end),
        test_with_folder(a_receiver_that_has_not_started_holds_up_a_stream),
        cmocka_unit_test(bad_frames_end_the_channel),
        cmocka_unit_test(only_a_known_key_is_let_in),
        cmocka_unit_test(plain_text_on_a_tls_port_is_dropped),
        test_with_folder(failures_name_the_address),
        test_with_folder(a_wire_talks_to_a_channel),
        test_with_folder(a_key_file_is_private_and_made_once),
        cmocka_unit_test(addresses_split_into_host_and_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
