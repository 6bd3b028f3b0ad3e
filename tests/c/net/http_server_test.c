#include "net/http_guard.h"
#include "net/http_server.h"
#include "net/peer.h"
#include "status/api/pages.h"
#include "support/test.h"

#include <arpa/inet.h>
#include <poll.h>
#include <unistd.h>
#include <uv.h>

static void echo(void *user, vk_http_call *call)
{
    (void)user;
    if (vk_pages_serve(VK_SITE_HISTORY, call) || strcmp(call->path, "/a b") != 0) return;
    const char *second = vk_http_call_query_nth(call, "q", 1);
    vk_buf_printf(&call->reply, "[%s|%s|%zu]", call->method, second ? second : "-",
                  call->body.size);
    vk_http_call_add_header(call, "X-Note", "one\r\nX-Forged: two");
    call->status = 200;
}

static vk_http_server *open_server(uv_loop_t *loop)
{
    vk_error err;
    vk_http_server *server = vk_http_server_open(
        &(vk_http_server_options){.token = "sesame", .loop = loop, .handler = echo}, &err);
    assert_ok(server);
    return server;
}

/* Sends `head`, which lacks its last line end, and `body`; turns `loop` meanwhile if there is one.
 */
static const char *ask_on(uv_loop_t *loop, vk_http_server *server, const char *head,
                          const char *body)
{
    static char reply[8192];
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", vk_http_server_port(server), &address);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    char *request = vk_format("%s\r\nConnection: close\r\n\r\n%s", head, body);
    send(fd, request, strlen(request), MSG_NOSIGNAL);
    free(request);

    size_t size = 0;
    for (ssize_t got = 1; got > 0 && size < sizeof reply - 1;) {
        if (loop) uv_run(loop, UV_RUN_NOWAIT);
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 1) <= 0) continue;
        got = read(fd, reply + size, sizeof reply - 1 - size);
        size += (size_t)VK_MAX(got, 0);
    }
    close(fd);
    reply[size] = '\0';
    return reply;
}

#define ask(head) ask_on(NULL, *state, head, "")
#define BEARER "\r\nAuthorization: Bearer sesame"

static void the_handler_sees_a_decoded_request(void **state)
{
    const char *reply = ask("GET /a%20b?q=1&q=x%26y HTTP/1.1\r\nHost: localhost:1");
    assert_contains(reply, "[GET|x&y|0]");
    assert_null(strstr(reply, "X-Forged"));
    assert_contains(ask("GET /%22 HTTP/1.1\r\nHost: 127.0.0.1"), "nothing at /\\\"\"}");
    reply = ask("HEAD /a%20b HTTP/1.1\r\nHost: [::1]:80");
    assert_contains(reply, " 200 ");
    assert_null(strstr(reply, "[GET"));
}

static void changes_need_the_token_and_foreign_hosts_are_refused(void **state)
{
    assert_contains(ask("POST /a%20b HTTP/1.1\r\nHost: localhost"), " 401 ");
    assert_contains(ask("GET /a%20b HTTP/1.1\r\nHost: localhost.example.com"), " 403 ");
    assert_contains(ask_on(NULL, *state, "POST /a%20b HTTP/1.1\r\nContent-Length: 3" BEARER, "abc"),
                    "[POST|-|3]");
}

static void oversized_requests_are_refused(void **state)
{
    assert_contains(ask("POST /a%20b HTTP/1.1\r\nContent-Length: 1048577" BEARER), " 413 ");
    char *chunks = vk_format("100001\r\n%*s\r\n0\r\n\r\n", 0x100001, "");
    assert_contains(
        ask_on(NULL, *state, "POST /a%20b HTTP/1.1\r\nTransfer-Encoding: chunked" BEARER, chunks),
        " 413 ");
    free(chunks);
    char *head = vk_format("GET /a%%20b HTTP/1.1\r\nX-Long: %040000d", 0);
    assert_null(strstr(ask(head), " 200 "));
    free(head);
}

static void pages_are_embedded_and_sparks_addresses_lead_to_them(void **state)
{
    const char *reply = ask("GET / HTTP/1.1");
    assert_contains(reply, "<title>Vonk</title>");
    assert_contains(reply, "default-src 'self'");
    assert_contains(ask("GET /ui/site.json HTTP/1.1"), "\"site\":\"history\"");
    assert_contains(ask("GET /ui/../CMakeLists.txt HTTP/1.1"), " 404 ");
    assert_contains(ask("GET /history/a%0d%0ab/jobs/job/?id=3 HTTP/1.1"),
                    "Location: ./../../../../#/history/a%0D%0Ab/jobs/job/?id=3\r\n");
}

static void a_taken_port_is_skipped_or_named(void **state)
{
    vk_error err;
    vk_http_server_options options = {.port = vk_http_server_port(*state), .handler = echo};
    assert_null(vk_http_server_open(&options, &err));
    assert_int_equal(err.code, VK_EXISTS);
    options.port_retries = 100;
    vk_http_server *next = vk_http_server_open(&options, &err);
    assert_ok(next);
    assert_true(vk_http_server_port(next) > options.port);
    vk_http_server_close(next);

    assert_null(vk_http_server_open(&(vk_http_server_options){.host = "0.0.0.0"}, &err));
    assert_contains(err.message, "needs a token");
}

static void it_runs_on_a_loop_used_or_not(void **state)
{
    (void)state;
    uv_loop_t loop;
    uv_loop_init(&loop);
    vk_http_server *used = open_server(&loop), *unused = open_server(&loop);
    for (int i = 0; i < 3; i++)
        assert_contains(ask_on(&loop, used, "GET /a%20b HTTP/1.1", ""), "[GET|-|0]");
    vk_http_server_close(used);
    vk_http_server_close(unused);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
}

static void only_the_owner_viewers_and_token_holders_are_admitted(void **state)
{
    (void)state;
    static const char basic[] = "Basic bWU6c2VzYW1l"; /* me:sesame */
    const vk_http_role stranger = VK_HTTP_STRANGER, viewer = VK_HTTP_VIEWER, owner = VK_HTTP_OWNER;
    const struct {
        vk_http_visitor visitor;
        vk_http_verdict verdict;
    } cases[] = {
        {{stranger, false, "localhost"}, VK_HTTP_NEEDS_LOGIN},
        {{stranger, false, "node", "Bearer sesam"}, VK_HTTP_NEEDS_LOGIN},
        {{stranger, false, "node", "Basic c2VzYW1l"}, VK_HTTP_NEEDS_LOGIN},
        {{stranger, false, "alias.example.com", "bearer sesame"}, VK_HTTP_ADMIT},
        {{stranger, false, "node", basic}, VK_HTTP_ADMIT},
        {{stranger, true, "node", basic}, VK_HTTP_NEEDS_BEARER},
        {{stranger, true, "node", basic, "http://node"}, VK_HTTP_ADMIT},
        {{stranger, true, "node", basic, "http://example.com"}, VK_HTTP_FOREIGN_PAGE},
        {{stranger, true, "node", NULL, "http://node", "same-origin"}, VK_HTTP_NEEDS_BEARER},
        {{stranger, true, "node", "Bearer sesame"}, VK_HTTP_ADMIT},
        {{viewer, false, "node"}, VK_HTTP_ADMIT},
        {{viewer, true, "node", NULL, "http://node"}, VK_HTTP_NEEDS_BEARER},
        {{owner, false, "NODE:8080"}, VK_HTTP_ADMIT},
        {{owner, false, "rebound.example.com"}, VK_HTTP_NEEDS_LOGIN},
        {{owner, true, "node"}, VK_HTTP_ADMIT},
        {{owner, true, "node:80", NULL, "https://proxy", "same-origin"}, VK_HTTP_ADMIT},
        {{owner, true, "node:80", NULL, "http://node:81"}, VK_HTTP_FOREIGN_PAGE},
        {{owner, true, "node:80", NULL, "http://node:81", "same-site"}, VK_HTTP_FOREIGN_PAGE},
        {{owner, true, "node", NULL, "null"}, VK_HTTP_FOREIGN_PAGE},
        {{owner, true, "rebound.example.com", NULL, NULL, "same-origin"}, VK_HTTP_NEEDS_BEARER},
    };
    vk_http_guard guard = {"sesame", "0.0.0.0", "node", true, true};
    for (size_t i = 0; i < VK_COUNT(cases); i++)
        assert_int_equal(vk_http_guard_judge(&guard, &cases[i].visitor), cases[i].verdict);
    guard.token = NULL;
    vk_http_visitor empty = {stranger, true, "node", "Bearer "};
    assert_int_equal(vk_http_guard_judge(&guard, &empty), VK_HTTP_NEEDS_BEARER);
}

static void a_peer_has_a_user_until_it_closes_its_socket(void **state)
{
    (void)state;
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", 0, &address);
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(listener, 1), 0);
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    int accepted = accept(listener, NULL, NULL);
    uid_t user;
    assert_true(vk_peer_user(accepted, &user));
    assert_int_equal(user, geteuid());
    close(client);
    assert_false(vk_peer_user(accepted, &user));
    close(accepted);
    close(listener);
}

static int start(void **state)
{
    *state = open_server(NULL);
    return 0;
}

static int stop(void **state)
{
    vk_http_server_close(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_handler_sees_a_decoded_request),
        cmocka_unit_test(changes_need_the_token_and_foreign_hosts_are_refused),
        cmocka_unit_test(oversized_requests_are_refused),
        cmocka_unit_test(pages_are_embedded_and_sparks_addresses_lead_to_them),
        cmocka_unit_test(a_taken_port_is_skipped_or_named),
        cmocka_unit_test(it_runs_on_a_loop_used_or_not),
        cmocka_unit_test(only_the_owner_viewers_and_token_holders_are_admitted),
        cmocka_unit_test(a_peer_has_a_user_until_it_closes_its_socket),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
