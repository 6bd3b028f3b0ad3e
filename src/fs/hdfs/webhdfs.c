#include "fs/hdfs/webhdfs.h"

#include "base/text/text.h"
#include "fs/environment.h"
#include "fs/hdfs/token.h"
#include "net/address.h"

#include <stdatomic.h>

/* For servers that guard against requests forged by web pages. */
#define XSRF_HEADER "X-XSRF-HEADER: vonk"

/* Which of several NameNodes last answered: where the next request starts. */
static atomic_size_t last_active;

static bool find_token(vk_webhdfs *hdfs, const vk_conf *conf, const char *path, vk_error *err)
{
    const char *given = vk_conf_text(conf, VK_SET_HDFS_TOKEN);
    if (given && *given) {
        hdfs->token = vk_strdup(given);
        return true;
    }
    char *authority = vk_path_authority(path);
    bool ok = vk_hdfs_own_token(authority, &hdfs->token, err);
    if (!hdfs->token) hdfs->token = vk_strdup(vk_driver_env(conf, VK_DRIVERS_HDFS_TOKEN));
    free(authority);
    return ok;
}

bool vk_webhdfs_open(vk_webhdfs *hdfs, const vk_conf *conf, const char *path, vk_error *err)
{
    *hdfs = (vk_webhdfs){.retries = vk_conf_int(conf, VK_SET_HDFS_RETRIES),
                         .timeout_ms = vk_conf_int(conf, VK_SET_HDFS_TIMEOUT)};
    vk_webhdfs_find_namenodes(conf, path, &hdfs->servers);
    hdfs->active = last_active % hdfs->servers.count;
    if (!find_token(hdfs, conf, path, err)) return false;
    bool kerberos = vk_conf_int(conf, VK_SET_HADOOP_AUTHENTICATION) != 0;
    if (!hdfs->token && !kerberos) hdfs->user = vk_hadoop_user(conf);
    return vk_lease_take(&hdfs->lease, !hdfs->token && kerberos, NULL, err);
}

void vk_webhdfs_close(vk_webhdfs *hdfs)
{
    vk_lease_return(&hdfs->lease);
    vk_strings_free(&hdfs->servers);
    vk_buf_free(&hdfs->excluded);
    vk_arena_free(&hdfs->arena);
    free(hdfs->token);
    free(hdfs->user);
}

/* Replies */

/* The name is also within the message of what wraps it when a token is checked. */
static bool is_from_standby(const char *refusal)
{
    return strstr(refusal, "StandbyException") != NULL;
}

/* VK_IO means that another try may help. */
static vk_code code_of(int status, const char *exception, const char *message)
{
    static const struct {
        const char *exception;
        vk_code code;
    } known[] = {
        {"FileNotFoundException", VK_NOT_FOUND},
        {"FileAlreadyExistsException", VK_EXISTS},
        {"StandbyException", VK_IO},
        {"ObserverRetryOnActiveException", VK_IO},
        {"RetriableException", VK_IO},
        {"SafeModeException", VK_IO},
        {"NotReplicatedYetException", VK_IO},
        {"AlreadyBeingCreatedException", VK_IO},
        {"RecoveryInProgressException", VK_IO},
        {"ConnectException", VK_IO},
        {"SocketTimeoutException", VK_IO},
        {"AccessControlException", VK_DENIED},
        {"SecurityException", VK_DENIED},
        {"InvalidToken", VK_DENIED},
    };
    if (is_from_standby(message)) return VK_IO;
    for (size_t i = 0; i < VK_COUNT(known); i++)
        if (strcmp(exception, known[i].exception) == 0) return known[i].code;
    if (status == 400 || status == 405 || status == 501) return VK_UNSUPPORTED;
    return vk_http_is_passing(status) ? VK_IO : status == 401 ? VK_DENIED : VK_INVALID;
}

static bool refuse_login(const vk_webhdfs *hdfs, int status, vk_error *err)
{
    return vk_fail(err, VK_DENIED, "HDFS did not accept the %s (HTTP status %d): %s %s",
                   hdfs->token ? "delegation token" : "login", status,
                   hdfs->token ? "it may have expired; put a new one in"
                               : "this host needs a Kerberos ticket from kinit, or a token in",
                   vk_settings[VK_SET_HDFS_TOKEN].key);
}

/* `server` is for the error message. */
static bool check_reply(vk_webhdfs *hdfs, const vk_http_reply *reply, const char *server,
                        vk_error *err)
{
    int status = reply->status;
    vk_arena_reset(&hdfs->arena);
    hdfs->json = vk_json_parse(vk_buf_bytes(&reply->body), &hdfs->arena, &(vk_error){0});
    const vk_json *remote = vk_json_get(hdfs->json, "RemoteException");
    if (!hdfs->json && reply->body.size && *reply->body.data == '{')
        return vk_fail(err, VK_IO, "the reply from %s ended early", server);
    if (status / 100 == 2 && !remote) return true;
    const char *exception = vk_json_text(remote, "exception", "");
    const char *message = vk_json_text(remote, "message", "");
    vk_code code = code_of(status, exception, message);
    if (*exception) /* A Java stack trace may follow the first line. */
        return vk_fail(err, code, "%s: %.*s", exception, (int)strcspn(message, "\n"), message);
    if (status == 401 || status == 403) return refuse_login(hdfs, status, err);
    return vk_fail(err, code, "HTTP status %d from %s%s", status, server,
                   code == VK_IO ? ""
                                 : ", which should be a web address of HDFS with "
                                   "dfs.webhdfs.enabled=true; Amazon EMR has that off by default");
}

static bool check_answer(const vk_webhdfs *hdfs, const vk_webhdfs_request *request,
                         const vk_http_reply *reply, vk_error *err)
{
    bool silent = !vk_trim(vk_buf_bytes(&reply->body)).size;
    return hdfs->json || (silent && request->may_be_silent) ||
           vk_fail(err, silent ? VK_IO : VK_INVALID, "the reply from %s is not WebHDFS",
                   hdfs->servers.items[hdfs->active]);
}

/* One try */

static bool ask_namenode(vk_webhdfs *hdfs, const vk_webhdfs_request *request, bool streams,
                         vk_http_reply *reply, vk_error *err)
{
    static const char *const headers[] = {XSRF_HEADER, NULL};
    const char *excluded = hdfs->excluded.size ? vk_buf_text(&hdfs->excluded) : NULL;
    vk_buf url = {0};
    vk_buf_printf(&url, "%s/webhdfs/v1", hdfs->servers.items[hdfs->active]);
    vk_url_escape(&url, vk_path_within(request->path), "/");
    vk_buf_printf(&url, "?op=%s", request->operation);
    vk_url_add_query(&url, (const char *[]){"delegation", hdfs->token, "user.name", hdfs->user,
                                            "excludedatanodes", excluded, NULL});
    vk_url_add_query(&url, request->query);
    vk_http_request http = {request->method, vk_buf_text(&url), headers,
                            .idle_timeout_ms = hdfs->timeout_ms};
    bool ok = (streams ? vk_remote_open : vk_http_fetch)(hdfs->lease.client, &http, reply, err);
    vk_buf_free(&url);
    return ok;
}

static bool answer(vk_webhdfs *hdfs, const vk_webhdfs_request *request, vk_http_reply *reply,
                   vk_error *err)
{
    return ask_namenode(hdfs, request, false, reply, err) &&
           check_reply(hdfs, reply, hdfs->servers.items[hdfs->active], err) &&
           check_answer(hdfs, request, reply, err);
}

typedef bool transfer(vk_webhdfs *hdfs, vk_http_request *http, vk_http_reply *reply, vk_error *err);

static bool download(vk_webhdfs *hdfs, vk_http_request *http, vk_http_reply *reply, vk_error *err)
{
    http->follow_redirects = true;
    return vk_remote_open(hdfs->lease.client, http, reply, err) &&
           check_reply(hdfs, reply, vk_url_show(http->url).text, err);
}

static bool upload(vk_webhdfs *hdfs, vk_http_request *http, vk_http_reply *reply, vk_error *err)
{
    return vk_http_fetch(hdfs->lease.client, http, reply, err) &&
           check_reply(hdfs, reply, vk_url_show(http->url).text, err);
}

static bool begin_upload(vk_webhdfs *hdfs, vk_http_request *http, vk_http_reply *reply,
                         vk_error *err)
{
    vk_bytes first = http->body;
    http->body = (vk_bytes){0};
    return vk_http_begin(hdfs->lease.client, http, reply, err) &&
           vk_webhdfs_send(hdfs, first, reply, err);
}

/* A NameNode goes on naming a dead DataNode for ten minutes. Its redirects give a host's name, but
 * it knows those to avoid only by their numbers. */
static void exclude_datanode(vk_webhdfs *hdfs, const char *url)
{
    char *address = vk_path_authority(url);
    vk_strings numbers = {0};
    vk_ipv4_addresses(address, &numbers);
    VK_EACH (number, &numbers)
        vk_buf_printf(&hdfs->excluded, "%s%s", hdfs->excluded.size ? "," : "", *number);
    vk_strings_free(&numbers);
    free(address);
}

static bool visit_datanode(vk_webhdfs *hdfs, const vk_webhdfs_request *request, transfer *move,
                           vk_http_reply *reply, vk_error *err)
{
    static const char *const headers[] = {"Content-Type: application/octet-stream", XSRF_HEADER,
                                          NULL};
    const char *location = vk_http_reply_header(reply, "Location");
    vk_buf url = {0};
    if (*location == '/') vk_buf_puts(&url, hdfs->servers.items[hdfs->active]);
    vk_url_escape(&url, location, "%:/?[]@!$&'()*+,;="); /* Hadoop leaves other alphabets raw. */
    vk_http_reply_free(reply);
    vk_http_request http = {request->method, vk_buf_text(&url), headers + (move == download),
                            request->body,   hdfs->timeout_ms,  .once = request->once};
    bool ok = move(hdfs, &http, reply, err);
    if (!ok && vk_is_transient(err)) exclude_datanode(hdfs, http.url);
    vk_buf_free(&url);
    return ok;
}

static bool move_bytes(vk_webhdfs *hdfs, const vk_webhdfs_request *request, transfer *move,
                       vk_http_reply *reply, vk_error *err)
{
    bool ok = ask_namenode(hdfs, request, move == download, reply, err);
    if (ok && hdfs->excluded.size && reply->status == 403 &&
        !is_from_standby(vk_buf_text(&reply->body))) { /* No other DataNode is left. */
        hdfs->excluded.size = 0;
        vk_http_reply_free(reply);
        ok = ask_namenode(hdfs, request, move == download, reply, err);
    }
    if (ok && reply->status / 100 == 3 && vk_http_reply_header(reply, "Location"))
        ok = visit_datanode(hdfs, request, move, reply, err);
    else if (ok) /* A gateway sends a file's bytes itself. */
        ok = check_reply(hdfs, reply, hdfs->servers.items[hdfs->active], err) &&
             (move == download || vk_fail(err, VK_INVALID, "the NameNode named no DataNode"));
    if (ok) hdfs->excluded.size = 0;
    return ok;
}

/* Trying again */

/* The server may ask for Kerberos although no setting has said so. */
static bool wants_ticket(const vk_webhdfs *hdfs, const vk_http_reply *reply)
{
    const char *challenge = vk_http_reply_header(reply, "WWW-Authenticate");
    return hdfs->user && reply->status == 401 && challenge &&
           vk_starts_with(challenge, "Negotiate");
}

static bool turn_to_tickets(vk_webhdfs *hdfs, vk_error *err)
{
    free(hdfs->user);
    hdfs->user = NULL;
    vk_lease_return(&hdfs->lease);
    return vk_lease_take(&hdfs->lease, true, NULL, err);
}

/* Without `move`, the NameNode's answer is all. */
static bool try_servers(vk_webhdfs *hdfs, const vk_webhdfs_request *request, transfer *move,
                        vk_http_reply *reply, vk_error *err)
{
    vk_retries retries = {hdfs->retries};
    size_t servers = hdfs->servers.count, failures = 0;
    vk_error telling = {0}; /* That a NameNode is on standby explains nothing if another failed. */
    while (
        !(move ? move_bytes(hdfs, request, move, reply, err) : answer(hdfs, request, reply, err))) {
        bool challenged = wants_ticket(hdfs, reply);
        vk_http_reply_free(reply);
        if (challenged && turn_to_tickets(hdfs, err)) continue;
        if (telling.code && is_from_standby(err->message)) *err = telling;
        if (vk_is_transient(err)) telling = *err;
        if (challenged || request->once || !vk_is_transient(err) ||
            (++failures % servers == 0 && !vk_try_again(&retries, hdfs->lease.client, err)))
            return vk_error_wrap(err, "%s", request->path);
        hdfs->active = (hdfs->active + 1) % servers;
    }
    if (servers > 1) last_active = hdfs->active;
    return true;
}

/* `reply` may be NULL. */
static bool call_with_retries(vk_webhdfs *hdfs, const vk_webhdfs_request *request, transfer *move,
                              vk_http_reply *reply, vk_error *err)
{
    vk_error own;
    vk_http_reply unwanted = {0};
    hdfs->json = NULL;
    bool ok = try_servers(hdfs, request, move, reply ? reply : &unwanted, &own);
    vk_http_reply_free(&unwanted);
    return vk_error_unless(ok, &own, err);
}

bool vk_webhdfs_call(vk_webhdfs *hdfs, const vk_webhdfs_request *request, vk_error *err)
{
    return call_with_retries(hdfs, request, NULL, NULL, err);
}

bool vk_webhdfs_read(vk_webhdfs *hdfs, const vk_webhdfs_request *request, vk_http_reply *reply,
                     vk_error *err)
{
    return call_with_retries(hdfs, request, download, reply, err);
}

bool vk_webhdfs_write(vk_webhdfs *hdfs, const vk_webhdfs_request *request, vk_error *err)
{
    return call_with_retries(hdfs, request, upload, NULL, err);
}

bool vk_webhdfs_begin(vk_webhdfs *hdfs, const vk_webhdfs_request *request, vk_http_reply *reply,
                      vk_error *err)
{
    return call_with_retries(hdfs, request, begin_upload, reply, err);
}

bool vk_webhdfs_send(vk_webhdfs *hdfs, vk_bytes bytes, vk_http_reply *reply, vk_error *err)
{
    if (!vk_http_send(hdfs->lease.client, bytes, reply, err)) return false;
    return !reply->status || (vk_webhdfs_end(hdfs, reply, err) &&
                              vk_fail(err, VK_IO, "the DataNode stopped listening"));
}

bool vk_webhdfs_end(vk_webhdfs *hdfs, vk_http_reply *reply, vk_error *err)
{
    return vk_http_end(hdfs->lease.client, reply, err) &&
           check_reply(hdfs, reply, "the DataNode", err);
}
