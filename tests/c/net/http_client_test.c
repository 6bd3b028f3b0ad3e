#include "net/http_client.h"

#include "support/test.h"

#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define OK "HTTP/1.1 200 OK\r\nConnection: close\r\n"
#define BUSY "HTTP/1.1 503 Busy\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"

/* A server on loopback that takes one connection for each of its replies. */
typedef struct script {
    const char *replies[4];
    const char *request_end; /* NULL: a blank line. */
    bool lingers;            /* It waits for the client to hang up. */
    bool keeps_alive;        /* It takes only one connection, for all of them. */
    int listener;
    pthread_t thread;
    char url[64];
    vk_buf heard;
    vk_http_client *client;
} script;

static bool hear(script *self, int peer)
{
    ssize_t got = read(peer, vk_buf_reserve(&self->heard, 4096), 4096);
    if (got > 0) self->heard.size += (size_t)got;
    return got > 0;
}

static void *play(void *user)
{
    script *self = user;
    int peer = -1;
    for (const char **reply = self->replies; *reply; reply++) {
        if (peer < 0) peer = accept(self->listener, NULL, NULL);
        const char *end = self->request_end ? self->request_end : "\r\n\r\n";
        self->heard.size = 0;
        while (!strstr(vk_buf_text(&self->heard), end) && hear(self, peer)) continue;
        send(peer, *reply, strlen(*reply), MSG_NOSIGNAL);
        while (self->lingers && hear(self, peer)) continue;
        if (self->keeps_alive && reply[1]) continue;
        close(peer);
        peer = -1;
    }
    return NULL;
}

static void start(script *self)
{
    vk_error err;
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    self->listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_false(bind(self->listener, (void *)&address, size) || listen(self->listener, 4) ||
                 getsockname(self->listener, (void *)&address, &size));
    snprintf(self->url, sizeof self->url, "http://127.0.0.1:%d/a?secret", ntohs(address.sin_port));
    assert_ok(self->client = vk_http_client_new(&(vk_http_client_options){0}, &err));
    assert_int_equal(pthread_create(&self->thread, NULL, play, self), 0);
}

static void finish(script *self, const char *heard)
{
    vk_http_client_free(self->client);
    shutdown(self->listener, SHUT_RDWR); /* A client that timed out may never have connected. */
    pthread_join(self->thread, NULL);
    close(self->listener);
    assert_contains(vk_buf_text(&self->heard), heard);
    vk_buf_free(&self->heard);
}

static void passing_failures_are_retried(void **state)
{
    (void)state;
    vk_error err;
    vk_http_reply reply;
    script server = {{BUSY, OK "Content-Length: 9\r\n\r\ncut", OK "ETag:  x \r\n\r\nwhole"},
                     "body"};
    start(&server);
    vk_http_request request = {"PUT", server.url, .body = vk_bytes_of("body"), .retries = 2};
    assert_ok(vk_http_fetch(server.client, &request, &reply, &err));
    assert_string_equal(vk_buf_text(&reply.body), "whole");
    assert_string_equal(vk_http_reply_header(&reply, "etag"), "x");
    vk_http_reply_free(&reply);
    finish(&server, "Content-Length: 4\r\n\r\nbody");
}

static void a_stream_that_is_cut_is_an_error_without_the_query(void **state)
{
    (void)state;
    vk_error err;
    vk_http_reply reply;
    script server = {{OK "Content-Length: 9\r\n\r\ncut"}};
    start(&server);
    assert_ok(vk_http_open(server.client, &(vk_http_request){.url = server.url}, &reply, &err));
    assert_false(vk_source_drain(reply.stream, 100, &reply.body, &err));
    assert_string_equal(vk_buf_text(&reply.body), "cut");
    assert_null(strstr(err.message, "secret"));
    vk_http_reply_free(&reply);
    finish(&server, "GET /a?secret HTTP/1.1");
}

/* The reader takes exactly the bytes that it expects, and never asks for the end. */
static void long_bodies_arrive_whole_on_one_connection(void **state)
{
    (void)state;
    enum { PIECES = 300, PIECE = 4000 };
    vk_buf body = {0}, sized = {0}, chunked = {0};
    vk_buf_printf(&sized, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n", PIECES * PIECE);
    vk_buf_printf(&chunked, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    for (int i = 0; i < PIECES; i++) {
        vk_buf_printf(&body, "%0*d", PIECE, i);
        vk_buf_printf(&sized, "%0*d", PIECE, i);
        vk_buf_printf(&chunked, "%x\r\n%0*d\r\n", PIECE, PIECE, i);
    }
    vk_buf_printf(&chunked, "0\r\n\r\n");
    script server = {{vk_buf_text(&sized), vk_buf_text(&sized), vk_buf_text(&chunked)},
                     .keeps_alive = true};
    start(&server);
    for (size_t i = 0, step = 1000; i < 3; i++, step *= 20) {
        vk_error err;
        vk_http_reply reply;
        assert_ok(vk_http_open(server.client, &(vk_http_request){.url = server.url}, &reply, &err));
        while (reply.body.size < body.size) {
            void *into = vk_buf_reserve(&reply.body, step);
            ssize_t got = reply.stream->read(reply.stream, into, step, &err);
            assert_true(got > 0);
            reply.body.size += (size_t)got;
        }
        assert_true(vk_bytes_equal(vk_buf_bytes(&reply.body), vk_buf_bytes(&body)));
        vk_http_reply_free(&reply);
    }
    finish(&server, "GET /a");
    vk_buf_free(&body);
    vk_buf_free(&sized);
    vk_buf_free(&chunked);
}

static void *cancel(void *client)
{
    vk_http_client_cancel(client);
    return NULL;
}

static void another_thread_can_end_a_watch(void **state)
{
    (void)state;
    vk_error err;
    vk_http_reply reply;
    script server = {{OK "\r\nevent"}, .lingers = true};
    start(&server);
    vk_http_request request = {.url = server.url, .idle_timeout_ms = -1};
    assert_ok(vk_http_open(server.client, &request, &reply, &err));
    char event[5];
    assert_int_equal(vk_source_fill(reply.stream, event, sizeof event, &err), sizeof event);
    pthread_t other;
    pthread_create(&other, NULL, cancel, server.client);
    assert_int_equal(reply.stream->read(reply.stream, event, 1, &err), -1);
    assert_int_equal(err.code, VK_CANCELLED);
    pthread_join(other, NULL);
    vk_http_reply_free(&reply);
    finish(&server, "GET");
}

static void silence_is_a_timeout(void **state)
{
    (void)state;
    vk_error err;
    vk_http_reply reply;
    script server = {{""}, .lingers = true};
    start(&server);
    vk_http_request request = {.url = server.url, .idle_timeout_ms = 100};
    assert_false(vk_http_fetch(server.client, &request, &reply, &err));
    assert_int_equal(err.code, VK_TIMEOUT);
    finish(&server, "");
}

static void a_body_can_be_sent_in_pieces(void **state)
{
    (void)state;
    vk_error err;
    vk_http_reply reply;
    script server = {{OK "\r\n"}, "\r\n0\r\n\r\n"};
    start(&server);
    assert_ok(vk_http_begin(server.client, &(vk_http_request){"POST", server.url}, &reply, &err));
    assert_ok(vk_http_send(server.client, vk_bytes_of("one"), &reply, &err));
    assert_ok(vk_http_send(server.client, vk_bytes_of("three"), &reply, &err));
    assert_ok(vk_http_end(server.client, &reply, &err));
    assert_int_equal(reply.status, 200);
    vk_http_reply_free(&reply);
    finish(&server, "\r\n\r\n3\r\none\r\n5\r\nthree\r\n0\r\n\r\n");
}

static void other_schemes_and_broken_headers_are_refused(void **state)
{
    (void)state;
    vk_error err;
    vk_http_reply reply;
    script server = {0};
    start(&server);
    vk_http_request request = {.url = "file:///dev/null"};
    assert_false(vk_http_fetch(server.client, &request, &reply, &err));
    request = (vk_http_request){.url = server.url, .headers = (const char *[]){"A: b\nC: d", NULL}};
    assert_false(vk_http_fetch(server.client, &request, &reply, &err));
    assert_string_equal(err.message, "the header A holds a line break");
    finish(&server, "");
    assert_string_equal(vk_url_show("https://user:word@host/a@b?c").text, "https://host/a@b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passing_failures_are_retried),
        cmocka_unit_test(a_stream_that_is_cut_is_an_error_without_the_query),
        cmocka_unit_test(long_bodies_arrive_whole_on_one_connection),
        cmocka_unit_test(another_thread_can_end_a_watch),
        cmocka_unit_test(silence_is_a_timeout),
        cmocka_unit_test(a_body_can_be_sent_in_pieces),
        cmocka_unit_test(other_schemes_and_broken_headers_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
