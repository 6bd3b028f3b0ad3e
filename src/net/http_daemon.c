#include "net/http_daemon.h"

#include "base/os/dynlib.h"
#include "base/text/json.h"
#include "base/text/text.h"
#include "net/peer.h"

#include <microhttpd.h>
#include <pwd.h>
#include <unistd.h>

#define MHD_FUNCTIONS(X)               \
    X(MHD_start_daemon)                \
    X(MHD_stop_daemon)                 \
    X(MHD_run)                         \
    X(MHD_http_unescape)               \
    X(MHD_get_timeout)                 \
    X(MHD_get_daemon_info)             \
    X(MHD_get_connection_info)         \
    X(MHD_get_connection_values)       \
    X(MHD_lookup_connection_value)     \
    X(MHD_create_response_from_buffer) \
    X(MHD_add_response_header)         \
    X(MHD_queue_response)              \
    X(MHD_destroy_response)
VK_DYNLIB(mhd, "libmicrohttpd.so.12", MHD_FUNCTIONS);

typedef struct vk_http_exchange {
    struct MHD_Connection *connection;
    vk_buf body;
    bool body_too_large;
    vk_strings form;    /* The body's fields, decoded, once one is asked for. */
    vk_strings headers; /* A name, its value, the next name... */
    vk_http_call call;
} vk_http_exchange;

bool vk_is_route(const vk_http_call *call, const char *method, const char *path)
{
    if (strcmp(call->method, method) != 0 || !vk_starts_with(call->path, path)) return false;
    const char *rest = call->path + strlen(path);
    return !*rest || strcmp(rest, "/") == 0;
}

typedef struct query_search {
    const char *name;
    size_t skip;
    const char *found;
} query_search;

static enum MHD_Result match_query(void *user, enum MHD_ValueKind kind, const char *name,
                                   const char *value)
{
    (void)kind;
    query_search *search = user;
    if (strcmp(name, search->name) != 0 || search->skip-- > 0) return MHD_YES;
    search->found = value ? value : "";
    return MHD_NO;
}

const char *vk_http_call_query_nth(const vk_http_call *call, const char *name, size_t nth)
{
    if (!call->exchange) return NULL; /* A call made up by a test. */
    query_search search = {name, nth, NULL};
    mhd.MHD_get_connection_values(call->exchange->connection, MHD_GET_ARGUMENT_KIND, match_query,
                                  &search);
    return search.found;
}

const char *vk_http_call_query(const vk_http_call *call, const char *name)
{
    return vk_http_call_query_nth(call, name, 0);
}

const char *vk_http_call_field(const vk_http_call *call, const char *name)
{
    const char *value = vk_http_call_query(call, name);
    if (value || !call->exchange) return value;
    vk_strings *form = &call->exchange->form;
    if (!form->count) {
        vk_split(vk_buf_text(&call->exchange->body), '&', form);
        VK_EACH (field, form) mhd.MHD_http_unescape(*field);
    }
    size_t size = strlen(name);
    VK_EACH (field, form)
        if (strncmp(*field, name, size) == 0 && (*field)[size] == '=') return *field + size + 1;
    return NULL;
}

typedef struct query_check {
    const char *const *known;
    const char *unknown;
} query_check;

static enum MHD_Result find_unknown(void *user, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind, (void)value;
    query_check *check = user;
    if (!*name || strcmp(name, "_") == 0) return MHD_YES; /* Clients add "_" to defeat caches. */
    for (const char *const *known = check->known; *known; known++)
        if (strcmp(name, *known) == 0) return MHD_YES;
    check->unknown = name;
    return MHD_NO;
}

bool vk_http_call_check_query(vk_http_call *call, const char *const *known)
{
    query_check check = {known, NULL};
    if (call->exchange)
        mhd.MHD_get_connection_values(call->exchange->connection, MHD_GET_ARGUMENT_KIND,
                                      find_unknown, &check);
    if (!check.unknown) return true;
    vk_buf names = {0};
    for (; *known; known++) vk_buf_printf(&names, "%s%s", names.size ? ", " : "", *known);
    vk_http_call_fail(call, 400, "unknown parameter \"%.100s\": expected one of %s", check.unknown,
                      vk_buf_text(&names));
    vk_buf_free(&names);
    return false;
}

const char *vk_http_call_header(const vk_http_call *call, const char *name)
{
    if (!call->exchange) return NULL;
    return mhd.MHD_lookup_connection_value(call->exchange->connection, MHD_HEADER_KIND, name);
}

void vk_http_call_add_header(vk_http_call *call, const char *name, const char *value)
{
    if (strpbrk(name, "\r\n") || strpbrk(value, "\r\n")) return;
    VK_PUSH(&call->exchange->headers, vk_strdup(name));
    VK_PUSH(&call->exchange->headers, vk_strdup(value));
}

void vk_http_call_fail(vk_http_call *call, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = vk_vformat(format, arguments);
    va_end(arguments);

    call->status = status;
    call->reply.size = 0;
    const char *accepted = vk_http_call_header(call, "Accept");
    bool is_for_person = accepted && vk_starts_with(accepted, "text/html,application/xhtml");
    call->type = is_for_person ? VK_HTTP_TEXT : NULL;
    if (is_for_person) {
        vk_buf_printf(&call->reply, "Vonk: %s\n", message);
    } else {
        vk_json_writer json = {&call->reply};
        vk_json_begin_object(&json, NULL);
        vk_json_put_text(&json, "message", message);
        vk_json_end_object(&json);
    }
    free(message);
}

static bool is_viewer(const vk_http_daemon *daemon, uid_t user)
{
    if (!daemon->viewers.count) return false;
    char room[4096];
    struct passwd entry, *found = NULL;
    getpwuid_r(user, &entry, room, sizeof room, &found);
    VK_EACH (viewer, &daemon->viewers) {
        int64_t number;
        if (strcmp(*viewer, "*") == 0 || (found && strcmp(*viewer, found->pw_name) == 0) ||
            (vk_parse_int(*viewer, &number) && number == user))
            return true;
    }
    return false;
}

static vk_http_role role_of(const vk_http_daemon *daemon, struct MHD_Connection *connection)
{
    const union MHD_ConnectionInfo *info =
        mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    uid_t user;
    if (!info || !vk_peer_user(info->connect_fd, &user)) return VK_HTTP_STRANGER;
    if (user == geteuid() || user == 0) return VK_HTTP_OWNER;
    return is_viewer(daemon, user) ? VK_HTTP_VIEWER : VK_HTTP_STRANGER;
}

static void refuse_body(vk_http_call *call)
{
    vk_http_call_fail(call, 413, "the request's body is over the limit of %s",
                      vk_show_size(VK_HTTP_SERVER_BODY_LIMIT).text);
}

/* Judges a request by its head, and fills the answer if it is refused. */
static void screen(const vk_http_daemon *daemon, vk_http_call *call)
{
    vk_http_visitor visitor = {
        .role = role_of(daemon, call->exchange->connection),
        .changes = strcmp(call->method, "GET") != 0,
        .host = vk_http_call_header(call, "Host"),
        .authorization = vk_http_call_header(call, "Authorization"),
        .origin = vk_http_call_header(call, "Origin"),
        .fetch_site = vk_http_call_header(call, "Sec-Fetch-Site"),
    };
    const char *length = vk_http_call_header(call, "Content-Length");
    int64_t size;

    switch (vk_http_guard_judge(&daemon->guard, &visitor)) {
    case VK_HTTP_ADMIT:
        if (length && vk_parse_int(length, &size) && size > VK_HTTP_SERVER_BODY_LIMIT)
            refuse_body(call);
        break;
    case VK_HTTP_FOREIGN_HOST:
        vk_http_call_fail(call, 403, "the Host header does not name this machine; use localhost");
        break;
    case VK_HTTP_FOREIGN_PAGE:
        vk_http_call_fail(call, 403, "another site's page may not change anything here");
        break;
    case VK_HTTP_NEEDS_LOGIN:
        vk_http_call_add_header(call, "WWW-Authenticate", "Basic realm=\"Vonk\"");
        vk_http_call_fail(call, 401,
                          "a request from another machine, or from a user who is not in "
                          "spark.ui.view.acls, needs the token: send \"Authorization: Bearer "
                          "TOKEN\", or give it as the password");
        break;
    case VK_HTTP_NEEDS_BEARER:
        vk_http_call_add_header(call, "WWW-Authenticate", "Bearer realm=\"Vonk\"");
        vk_http_call_fail(call, 401,
                          "a request that changes anything needs the token: send "
                          "\"Authorization: Bearer TOKEN\"");
        break;
    }
}

static enum MHD_Result answer(vk_http_exchange *exchange)
{
    vk_http_call *call = &exchange->call;
    struct MHD_Response *response = mhd.MHD_create_response_from_buffer(
        call->reply.size, call->reply.data, MHD_RESPMEM_MUST_FREE);
    if (!response) return MHD_NO;
    call->reply = (vk_buf){0};

    mhd.MHD_add_response_header(response, "Content-Type",
                                call->type ? call->type : "application/json");
    mhd.MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    char **headers = exchange->headers.items;
    for (size_t i = 0; i < exchange->headers.count; i += 2)
        mhd.MHD_add_response_header(response, headers[i], headers[i + 1]);
    enum MHD_Result queued =
        mhd.MHD_queue_response(exchange->connection, (unsigned)call->status, response);
    mhd.MHD_destroy_response(response);
    return queued;
}

/* A body of unstated length cannot be refused before its end, so its excess is dropped. */
static void gather(vk_http_exchange *exchange, const char *data, size_t size)
{
    if (size > VK_HTTP_SERVER_BODY_LIMIT - exchange->body.size) exchange->body_too_large = true;
    if (!exchange->body_too_large) vk_buf_put(&exchange->body, data, size);
}

/* Called once with the head, once for each piece of the body, and once at the end. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *data,
                                  size_t *size, void **state)
{
    (void)version;
    vk_http_daemon *daemon = user;
    vk_http_exchange *exchange = *state;
    if (!exchange) {
        *state = exchange = VK_NEW(vk_http_exchange);
        exchange->connection = connection;
        exchange->call = (vk_http_call){.method = strcmp(method, "HEAD") == 0 ? "GET" : method,
                                        .path = path,
                                        .exchange = exchange};
        screen(daemon, &exchange->call);
        return exchange->call.status ? answer(exchange) : MHD_YES;
    }

    vk_http_call *call = &exchange->call;
    if (call->status) return MHD_NO;
    if (*size) {
        gather(exchange, data, *size);
        *size = 0;
        return MHD_YES;
    }
    call->body = (vk_bytes){(const uint8_t *)vk_buf_text(&exchange->body), exchange->body.size};
    if (exchange->body_too_large)
        refuse_body(call);
    else
        daemon->handler(daemon->user, call);
    if (!call->status) vk_http_call_fail(call, 404, "there is nothing at %s", path);
    return answer(exchange);
}

static void on_done(void *user, struct MHD_Connection *connection, void **state,
                    enum MHD_RequestTerminationCode why)
{
    (void)user, (void)connection, (void)why;
    vk_http_exchange *exchange = *state;
    if (!exchange) return;
    vk_buf_free(&exchange->body);
    vk_buf_free(&exchange->call.reply);
    vk_strings_free(&exchange->form);
    vk_strings_free(&exchange->headers);
    free(exchange);
    *state = NULL;
}

int vk_http_daemon_start(vk_http_daemon *daemon, int listener, vk_error *err)
{
    if (!mhd_load(err)) return -1;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, VK_HTTP_SERVER_HEAD_LIMIT, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, VK_HTTP_SERVER_CLIENT_LIMIT, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, VK_HTTP_SERVER_IDLE_SECONDS, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned mode = daemon->concurrent
                        ? MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC
                        : MHD_USE_EPOLL;
    daemon->running =
        mhd.MHD_start_daemon(mode, 0, NULL, NULL, on_request, daemon, MHD_OPTION_ARRAY, options,
                             MHD_OPTION_NOTIFY_COMPLETED, on_done, NULL, MHD_OPTION_END);
    if (!daemon->running) {
        vk_fail(err, VK_IO, "libmicrohttpd could not start");
        return -1;
    }
    if (daemon->concurrent) return -1;
    return mhd.MHD_get_daemon_info(daemon->running, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
}

int vk_http_daemon_run(vk_http_daemon *daemon)
{
    mhd.MHD_run(daemon->running);
    MHD_UNSIGNED_LONG_LONG wait_ms;
    if (mhd.MHD_get_timeout(daemon->running, &wait_ms) != MHD_YES) return -1;
    return (int)VK_MIN(wait_ms, (MHD_UNSIGNED_LONG_LONG)INT32_MAX);
}

void vk_http_daemon_stop(vk_http_daemon *daemon)
{
    if (daemon->running) mhd.MHD_stop_daemon(daemon->running);
    daemon->running = NULL;
}
