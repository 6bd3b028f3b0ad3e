/* One easy handle inside a multi handle, which is what lets the caller pull a body at its own pace
 * and lets another thread interrupt a wait. */
#include "net/http_client.h"

#include "base/backoff.h"
#include "base/log.h"
#include "base/os/clock.h"
#include "base/os/dynlib.h"
#include "base/text/text.h"
#include "net/address.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <strings.h>
#include <unistd.h>

#define CURL_FUNCTIONS(X)       \
    X(curl_global_init)         \
    X(curl_easy_init)           \
    X(curl_easy_cleanup)        \
    X(curl_easy_setopt)         \
    X(curl_easy_pause)          \
    X(curl_easy_strerror)       \
    X(curl_multi_init)          \
    X(curl_multi_cleanup)       \
    X(curl_multi_add_handle)    \
    X(curl_multi_remove_handle) \
    X(curl_multi_perform)       \
    X(curl_multi_poll)          \
    X(curl_multi_wakeup)        \
    X(curl_multi_info_read)     \
    X(curl_getdate)             \
    X(curl_slist_append)        \
    X(curl_slist_free_all)
VK_DYNLIB(curl, "libcurl.so.4", CURL_FUNCTIONS);

#define SET(client, option, value) (curl.curl_easy_setopt)((client)->easy, CURLOPT_##option, value)

enum {
    CONNECT_TIMEOUT_MS = 10000,
    IDLE_TIMEOUT_MS = 60000,
    POLL_MS = 1000,
    FIRST_BACK_OFF_MS = 100,
    MAX_BACK_OFF_MS = 10000,
    RECEIVE_SIZE = 128 << 10, /* What exceeds a reader's buffer is copied twice. */
    MAX_HEADER_BYTES = 1 << 20,
    MAX_REDIRECTS = 10,
};

struct vk_http_client {
    vk_source stream;
    CURLM *multi;
    CURL *easy;
    bool no_proxy, own_proxy, negotiate;
    struct curl_slist *connect_to;
    atomic_bool cancelled;
    char detail[CURL_ERROR_SIZE];

    /* The transfer in progress. */
    struct curl_slist *request_headers;
    vk_url_label url;
    int64_t idle_timeout_ms;
    bool follows, attached, has_headers, done, moved, paused;
    CURLcode result;
    int status;
    vk_buf headers;
    uint8_t *wanted; /* The body goes straight to a waiting reader, and the excess to `surplus`. */
    size_t wanted_size;
    vk_buf surplus;
    size_t surplus_used;
    size_t burst;     /* Bytes received since the reader last asked. */
    vk_cursor unsent; /* Of a body that comes in pieces. */
    bool all_sent;
};

static void put_terminated(vk_buf *out, const char *text, size_t size)
{
    vk_bytes trimmed = vk_trim((vk_bytes){(const uint8_t *)text, strnlen(text, size)});
    vk_buf_put(out, trimmed.data, trimmed.size);
    vk_buf_put_u8(out, 0);
}

/* False if libcurl will answer this reply itself, with another request. */
static bool is_last_reply(const vk_http_client *client)
{
    return client->status >= 200 && !(client->follows && client->status / 100 == 3) &&
           !(client->negotiate && client->status == 401);
}

/* Keeps each header as two terminated strings. */
static size_t on_header(char *line, size_t one, size_t size, void *user)
{
    (void)one;
    vk_http_client *client = user;
    const char *colon = memchr(line, ':', size), *space = memchr(line, ' ', size);
    client->moved = true;
    if (client->has_headers) return size; /* A trailer. */
    if (size > 5 && memcmp(line, "HTTP/", 5) == 0 && space) {
        client->status = 0;
        for (const char *digit = space + 1; digit < VK_MIN(line + size, space + 4); digit++)
            client->status = client->status * 10 + (*digit - '0');
        client->headers.size = 0;
    } else if (colon) {
        put_terminated(&client->headers, line, (size_t)(colon - line));
        put_terminated(&client->headers, colon + 1, size - (size_t)(colon + 1 - line));
    } else if (size <= 2) {
        client->has_headers = is_last_reply(client);
    }
    return client->headers.size <= MAX_HEADER_BYTES ? size : 0;
}

static size_t on_body(char *data, size_t one, size_t size, void *user)
{
    (void)one;
    vk_http_client *client = user;
    size_t direct = VK_MIN(size, client->wanted_size);
    client->moved = client->has_headers = true;
    if (direct) {
        memcpy(client->wanted, data, direct);
        client->wanted += direct;
        client->wanted_size -= direct;
    }
    vk_buf_put(&client->surplus, data + direct, size - direct);
    /* Left alone, libcurl would go on to receive megabytes, far more than the caches hold. */
    client->burst += size;
    if (!client->paused && client->burst >= RECEIVE_SIZE / 2) {
        client->paused = true;
        curl.curl_easy_pause(client->easy, CURLPAUSE_RECV);
    }
    return size;
}

static size_t on_room(char *into, size_t one, size_t size, void *user)
{
    (void)one;
    vk_http_client *client = user;
    if (!client->unsent.left) return client->all_sent ? 0 : CURL_READFUNC_PAUSE;
    size = VK_MIN(size, client->unsent.left);
    vk_read_into(&client->unsent, into, size);
    client->moved = true;
    return size;
}

static bool check_cancelled(const vk_http_client *client, vk_error *err)
{
    return !client->cancelled || vk_fail(err, VK_CANCELLED, "the request was cancelled");
}

/* May deliver some of the body at once. */
static void resume(vk_http_client *client)
{
    client->paused = false;
    curl.curl_easy_pause(client->easy, CURLPAUSE_CONT);
}

/* Runs the transfer until something arrives, or it ends. */
static bool make_progress(vk_http_client *client, vk_error *err)
{
    int64_t quiet_since = vk_steady_ms();
    client->moved = false;
    client->burst = 0;
    if (client->paused) resume(client);
    while (check_cancelled(client, err)) {
        int running, queued, sockets_ready = 0;
        if (curl.curl_multi_perform(client->multi, &running) != CURLM_OK)
            return vk_fail(err, VK_IO, "%s: libcurl failed", client->url.text);
        const CURLMsg *message = running ? NULL : curl.curl_multi_info_read(client->multi, &queued);
        if (message) client->result = message->data.result;
        client->done = !running;
        if (client->moved || client->done) return true;

        int64_t left = client->idle_timeout_ms - (vk_steady_ms() - quiet_since);
        if (left <= 0)
            return vk_fail(err, VK_TIMEOUT, "%s: no answer for %s", client->url.text,
                           vk_show_time(client->idle_timeout_ms).text);
        curl.curl_multi_poll(client->multi, NULL, 0, (int)VK_MIN(left, POLL_MS), &sockets_ready);
        if (sockets_ready) quiet_since = vk_steady_ms();
    }
    return false;
}

static bool check_result(const vk_http_client *client, vk_error *err)
{
    vk_code code = VK_IO;
    switch (client->result) {
    case CURLE_OK: return true;
    case CURLE_OPERATION_TIMEDOUT: code = VK_TIMEOUT; break;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_TOO_MANY_REDIRECTS: code = VK_INVALID; break;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE: code = VK_DENIED; break;
    default: break;
    }
    return vk_fail(err, code, "%s: %s", client->url.text,
                   *client->detail ? client->detail : curl.curl_easy_strerror(client->result));
}

static ssize_t stream_read(vk_source *source, void *into, size_t size, vk_error *err)
{
    vk_http_client *client = (vk_http_client *)source;
    size_t held = VK_MIN(size, client->surplus.size - client->surplus_used);
    if (held) {
        memcpy(into, client->surplus.data + client->surplus_used, held);
        client->surplus_used += held;
        return (ssize_t)held;
    }
    client->surplus.size = client->surplus_used = 0;
    client->wanted = into;
    client->wanted_size = size;
    bool ok = true;
    while (ok && client->wanted_size == size && !client->done) ok = make_progress(client, err);
    size -= client->wanted_size;
    client->wanted_size = 0;
    return size ? (ssize_t)size : ok && check_result(client, err) ? 0 : -1;
}

static void stream_close(vk_source *source)
{
    vk_http_client *client = (vk_http_client *)source;
    /* A transfer that was paused at its last byte has to end, or its connection would be dropped.
     */
    if (client->paused && !client->done) {
        int running;
        resume(client);
        curl.curl_multi_perform(client->multi, &running);
    }
    client->paused = false;
    if (client->attached) curl.curl_multi_remove_handle(client->multi, client->easy);
    client->attached = false;
    curl.curl_slist_free_all(client->request_headers);
    client->request_headers = NULL;
}

static void start_curl(void)
{
    curl.curl_global_init(CURL_GLOBAL_DEFAULT);
}

static void set_pem(vk_http_client *client, CURLoption option, const char *pem)
{
    if (!pem) return;
    struct curl_blob blob = {(void *)pem, strlen(pem), CURL_BLOB_COPY};
    (curl.curl_easy_setopt)(client->easy, option, &blob);
}

/* libcurl knows only the place that its builder's system had, which is wrong in a wheel. */
static void trust_system(vk_http_client *client)
{
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Alpine */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Red Hat, Fedora, Amazon Linux */
        "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", /* SUSE */
    };
    const char *file = getenv("SSL_CERT_FILE"), *folder = getenv("SSL_CERT_DIR");
    for (size_t i = 0; !(file && *file) && i < VK_COUNT(bundles); i++)
        if (access(bundles[i], R_OK) == 0) file = bundles[i];
    if (file && *file) SET(client, CAINFO, file);
    if (folder && *folder) SET(client, CAPATH, folder);
}

static void set_security(vk_http_client *client, const vk_http_client_options *options)
{
    if (options->ca_file || options->ca_pem) {
        SET(client, CAINFO, options->ca_file);
        SET(client, CAPATH, NULL);
    } else {
        trust_system(client);
    }
    SET(client, SSLCERT, options->cert_file);
    SET(client, SSLKEY, options->key_file);
    set_pem(client, CURLOPT_CAINFO_BLOB, options->ca_pem);
    set_pem(client, CURLOPT_SSLCERT_BLOB, options->cert_pem);
    set_pem(client, CURLOPT_SSLKEY_BLOB, options->key_pem);
    SET(client, SSL_VERIFYPEER, options->insecure ? 0L : 1L);
    SET(client, SSL_VERIFYHOST, options->insecure ? 0L : 2L);
    if (options->negotiate) {
        SET(client, HTTPAUTH, CURLAUTH_NEGOTIATE);
        SET(client, USERPWD, ":");
    }
}

static bool is_loopback(const char *url)
{
    char *host = vk_text_of(vk_url_parse(url).host);
    bool loopback = vk_host_is_loopback(host);
    free(host);
    return loopback;
}

static void set_route(vk_http_client *client, const vk_http_client_options *options)
{
    client->no_proxy = options->no_proxy;
    client->own_proxy = options->proxy != NULL;
    SET(client, PROXY, options->proxy);
    if (!options->connect_to) return;
    char *rule = vk_format("::%s:", options->connect_to);
    client->no_proxy |= is_loopback(options->connect_to);
    client->connect_to = curl.curl_slist_append(NULL, rule);
    SET(client, CONNECT_TO, client->connect_to);
    free(rule);
}

vk_http_client *vk_http_client_new(const vk_http_client_options *options, vk_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!curl_load(err)) return NULL;
    pthread_once(&once, start_curl);
    vk_http_client *client = VK_NEW(vk_http_client);
    client->stream = (vk_source){stream_read, stream_close};
    client->negotiate = options->negotiate;
    client->multi = curl.curl_multi_init();
    client->easy = curl.curl_easy_init();
    if (!client->multi || !client->easy) {
        vk_fail(err, VK_IO, "libcurl cannot start: is the process out of file descriptors?");
        vk_http_client_free(client);
        return NULL;
    }
    int64_t connect_ms = options->connect_timeout_ms;
    SET(client, CONNECTTIMEOUT_MS, (long)(connect_ms ? connect_ms : CONNECT_TIMEOUT_MS));
    SET(client, NOSIGNAL, 1L);
    SET(client, TCP_KEEPALIVE, 1L);
    SET(client, PATH_AS_IS, 1L);
    SET(client, SUPPRESS_CONNECT_HEADERS, 1L);
    SET(client, MAXREDIRS, (long)MAX_REDIRECTS);
    /* HTTP/2 would hold a whole window of the body in memory for a slow reader. */
    SET(client, HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    SET(client, BUFFERSIZE, (long)RECEIVE_SIZE);
    SET(client, USERAGENT, "vonk/" VK_VERSION);
    SET(client, ERRORBUFFER, client->detail);
    SET(client, HEADERFUNCTION, on_header);
    SET(client, HEADERDATA, client);
    SET(client, WRITEFUNCTION, on_body);
    SET(client, WRITEDATA, client);
    SET(client, READFUNCTION, on_room);
    SET(client, READDATA, client);
    set_security(client, options);
    set_route(client, options);
    return client;
}

void vk_http_client_free(vk_http_client *client)
{
    if (!client) return;
    stream_close(&client->stream);
    curl.curl_easy_cleanup(client->easy);
    if (client->multi) curl.curl_multi_cleanup(client->multi);
    curl.curl_slist_free_all(client->connect_to);
    vk_buf_free(&client->headers);
    vk_buf_free(&client->surplus);
    free(client);
}

void vk_http_client_cancel(vk_http_client *client)
{
    client->cancelled = true;
    curl.curl_multi_wakeup(client->multi);
}

static void add_header(vk_http_client *client, const char *header)
{
    client->request_headers = curl.curl_slist_append(client->request_headers, header);
    VK_ASSERT(client->request_headers);
}

static bool set_headers(vk_http_client *client, const char *const *headers, vk_error *err)
{
    bool typed = false;
    for (; headers && *headers; headers++) {
        if (strpbrk(*headers, "\r\n"))
            return vk_fail(err, VK_INVALID, "the header %.*s holds a line break",
                           (int)strcspn(*headers, ":\r\n"), *headers);
        typed |= strncasecmp(*headers, "Content-Type:", 13) == 0;
        add_header(client, *headers);
    }
    /* These stop libcurl from sending values of its own. */
    add_header(client, "Expect:");
    if (!typed) add_header(client, "Content-Type:");
    SET(client, HTTPHEADER, client->request_headers);
    return true;
}

static void set_method(vk_http_client *client, const vk_http_request *request, bool in_pieces)
{
    const char *method = request->method ? request->method : "GET";
    SET(client, HTTPGET, 1L);
    SET(client, NOBODY, (long)(strcmp(method, "HEAD") == 0));
    if (in_pieces) {
        SET(client, UPLOAD, 1L);
    } else if (request->body.size || *method == 'P') { /* POST, PUT and PATCH state a length. */
        SET(client, POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size);
        SET(client, POSTFIELDS, request->body.size ? (const char *)request->body.data : "");
    }
    SET(client, CUSTOMREQUEST, method);
}

static bool start(vk_http_client *client, const vk_http_request *request, bool in_pieces,
                  vk_error *err)
{
    VK_ASSERT(!client->attached);
    client->url = vk_url_show(request->url);
    if (!vk_url_is_http(request->url))
        return vk_fail(err, VK_INVALID, "%s is not an http:// or https:// URL", client->url.text);
    if (!set_headers(client, request->headers, err)) return false;
    set_method(client, request, in_pieces);
    SET(client, URL, request->url);
    bool direct = client->no_proxy || is_loopback(client->url.text);
    SET(client, NOPROXY, client->own_proxy ? "" : direct ? "*" : NULL);
    SET(client, FRESH_CONNECT, (long)(request->once || in_pieces));
    SET(client, FOLLOWLOCATION, (long)request->follow_redirects);
    int64_t idle_ms = request->idle_timeout_ms;
    client->idle_timeout_ms = idle_ms < 0 ? INT64_MAX : idle_ms ? idle_ms : IDLE_TIMEOUT_MS;
    client->follows = request->follow_redirects;
    client->has_headers = client->done = client->all_sent = false;
    client->unsent = (vk_cursor){0};
    client->result = CURLE_OK;
    client->status = 0;
    client->headers.size = client->surplus.size = client->surplus_used = 0;
    client->detail[0] = '\0';
    client->attached = curl.curl_multi_add_handle(client->multi, client->easy) == CURLM_OK;
    VK_ASSERT(client->attached);
    return true;
}

static bool await_reply(vk_http_client *client, bool whole, vk_http_reply *reply, vk_error *err)
{
    while (!client->has_headers && !client->done)
        if (!make_progress(client, err)) return false;
    if (!client->has_headers && !check_result(client, err)) return false;
    reply->status = client->status;
    vk_buf_put(&reply->headers, client->headers.data, client->headers.size);
    if (!whole) return true;
    bool ok = vk_source_drain(reply->stream, VK_HTTP_MAX_FETCH, &reply->body, err);
    if (!ok && err->code == VK_LIMIT) vk_error_wrap(err, "the reply from %s", client->url.text);
    stream_close(reply->stream);
    reply->stream = NULL;
    return ok;
}

/* Passes `ok` through. */
static bool keep_reply_if(bool ok, vk_http_reply *reply)
{
    if (!ok) vk_http_reply_free(reply);
    return ok;
}

static bool try_once(vk_http_client *client, const vk_http_request *request, bool whole,
                     vk_http_reply *reply, vk_error *err)
{
    *reply = (vk_http_reply){.stream = &client->stream};
    return keep_reply_if(
        start(client, request, false, err) && await_reply(client, whole, reply, err), reply);
}

bool vk_http_begin(vk_http_client *client, const vk_http_request *request, vk_http_reply *reply,
                   vk_error *err)
{
    *reply = (vk_http_reply){.stream = &client->stream};
    return keep_reply_if(start(client, request, true, err), reply);
}

bool vk_http_send(vk_http_client *client, vk_bytes bytes, vk_http_reply *reply, vk_error *err)
{
    client->unsent = vk_cursor_over(bytes);
    resume(client);
    while (client->unsent.left && !client->has_headers && !client->done)
        if (!make_progress(client, err)) return keep_reply_if(false, reply);
    client->unsent = (vk_cursor){0};
    if (client->has_headers) reply->status = client->status;
    return keep_reply_if(client->has_headers || check_result(client, err), reply);
}

bool vk_http_end(vk_http_client *client, vk_http_reply *reply, vk_error *err)
{
    client->all_sent = true;
    resume(client);
    return keep_reply_if(await_reply(client, true, reply, err), reply);
}

bool vk_http_is_passing(int status)
{
    return status == 408 || status == 429 || status == 500 || (status >= 502 && status <= 504);
}

static bool send_request(vk_http_client *client, const vk_http_request *request, bool whole,
                         vk_http_reply *reply, vk_error *err)
{
    int64_t give_up_ms = request->patience_ms ? vk_steady_ms() + request->patience_ms : INT64_MAX;
    for (int attempt = 0;; attempt++) {
        bool ok = try_once(client, request, whole, reply, err);
        bool passing =
            ok ? vk_http_is_passing(reply->status) : err->code == VK_IO || err->code == VK_TIMEOUT;
        if (!passing || attempt >= request->retries || vk_steady_ms() > give_up_ms) return ok;
        if (ok) vk_fail(err, VK_IO, "%s: HTTP status %d", client->url.text, reply->status);
        vk_log(VK_LOG_INFO, "trying again after: %s", err->message);
        vk_http_reply_free(reply);
        if (!vk_http_back_off(client, attempt, err)) return false;
    }
}

bool vk_http_fetch(vk_http_client *client, const vk_http_request *request, vk_http_reply *reply,
                   vk_error *err)
{
    vk_error own;
    return vk_error_unless(send_request(client, request, true, reply, &own), &own, err);
}

bool vk_http_open(vk_http_client *client, const vk_http_request *request, vk_http_reply *reply,
                  vk_error *err)
{
    vk_error own;
    return vk_error_unless(send_request(client, request, false, reply, &own), &own, err);
}

const char *vk_http_reply_header(const vk_http_reply *reply, const char *name)
{
    for (size_t at = 0; at < reply->headers.size;) {
        const char *key = (const char *)reply->headers.data + at, *value = key + strlen(key) + 1;
        if (strcasecmp(key, name) == 0) return value;
        at += strlen(key) + strlen(value) + 2;
    }
    return NULL;
}

void vk_http_reply_free(vk_http_reply *reply)
{
    vk_source_close(reply->stream);
    vk_buf_free(&reply->headers);
    vk_buf_free(&reply->body);
    *reply = (vk_http_reply){0};
}

/* What the latest reply's Retry-After asks for. It gives seconds or a date. */
static int64_t requested_wait_ms(const vk_http_client *client)
{
    const vk_http_reply latest = {.headers = client->headers};
    const char *after = vk_http_reply_header(&latest, "Retry-After");
    int64_t seconds = 0;
    if (after && !vk_parse_int(after, &seconds))
        seconds = curl.curl_getdate(after, NULL) - vk_wall_ms() / 1000;
    return VK_MIN(VK_MAX(seconds, 0), MAX_BACK_OFF_MS / 1000) * 1000;
}

/* The wait is partly random, so that tasks that were throttled together come back apart. */
bool vk_http_back_off(vk_http_client *client, int attempt, vk_error *err)
{
    VK_ASSERT(!client->attached);
    int64_t pause_ms =
        vk_backoff_peek(&(vk_backoff){FIRST_BACK_OFF_MS, MAX_BACK_OFF_MS, (uint32_t)attempt});
    pause_ms = vk_backoff_jitter(pause_ms, (uint64_t)vk_steady_ns());
    int64_t requested_ms = requested_wait_ms(client);
    int64_t until = vk_steady_ms() + 1 + VK_MAX(pause_ms, requested_ms);
    for (int64_t left; !client->cancelled && (left = until - vk_steady_ms()) > 0;)
        curl.curl_multi_poll(client->multi, NULL, 0, (int)left, NULL);
    return check_cancelled(client, err);
}
