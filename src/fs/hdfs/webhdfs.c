#include "fs/hdfs/webhdfs.h"

#include "base/file.h"
#include "base/text.h"
#include "fs/hadoop_conf.h"

#include <stdatomic.h>
#include <strings.h>

enum { MAX_ERROR_BYTES = 1 << 20, MAX_CREDENTIALS_BYTES = 16 << 20 };

/* Which of several NameNodes last answered: where the next request starts. */
static atomic_size_t last_active;

static char *host_of(const char *address)
{
    const char *colon = strrchr(address, ':');
    return colon && !strchr(colon, ']') ? vk_strndup(address, (size_t)(colon - address))
                                        : vk_strdup(address);
}

static const char *usual_address(const char *scheme)
{
    return strcmp(scheme, "https") == 0 ? "0.0.0.0:9871" : "0.0.0.0:9870";
}

static void add_server(vk_webhdfs *hdfs, const char *scheme, const char *address, const char *host)
{
    bool any_host = vk_starts_with(address, "0.0.0.0:");
    VK_PUSH(&hdfs->servers, vk_format("%s://%s%s", scheme, any_host ? host : "",
                                      address + (any_host ? strlen("0.0.0.0") : 0)));
}

static void add_name_service(vk_webhdfs *hdfs, const vk_conf *conf, const char *scheme,
                             const char *service)
{
    const char *listed = vk_hadoop_get(conf, "dfs.ha.namenodes.%s", service);
    const char *single = vk_hadoop_get(conf, "dfs.namenode.%s-address.%s", scheme, service);
    vk_strings nodes = {0};
    if (listed) vk_split(listed, ',', &nodes);
    VK_EACH (node, &nodes) {
        const char *web =
            vk_hadoop_get(conf, "dfs.namenode.%s-address.%s.%s", scheme, service, *node);
        const char *rpc = vk_hadoop_get(conf, "dfs.namenode.rpc-address.%s.%s", service, *node);
        if (!web && !rpc) continue;
        char *host = host_of(rpc ? rpc : web);
        add_server(hdfs, scheme, web ? web : usual_address(scheme), host);
        free(host);
    }
    if (!listed && single) add_server(hdfs, scheme, single, service);
    vk_strings_free(&nodes);
}

/* The setting describes the default file system. A path on another host is another cluster's. */
static bool is_described_by(const vk_conf *conf, const char *address, const char *authority)
{
    const char *home = vk_conf_text(conf, VK_SET_DEFAULT_FS);
    if (vk_store_of(home) != &vk_hdfs_store) return true;
    char *own = vk_path_authority(home), *own_host = host_of(own);
    char *named = host_of(address), *host = host_of(authority);
    bool same = strcasecmp(host, own_host) == 0 || strcasecmp(host, named) == 0 ||
                strcmp(named, "0.0.0.0") == 0;
    free(own);
    free(own_host);
    free(named);
    free(host);
    return same;
}

static void find_servers(vk_webhdfs *hdfs, const vk_conf *conf, const char *path, const char *host)
{
    const char *policy = vk_hadoop_get(conf, "dfs.http.policy");
    bool by_rpc_address = vk_starts_with(path, "hdfs:");
    bool tls = by_rpc_address ? policy && strcasecmp(policy, "HTTPS_ONLY") == 0
                              : vk_starts_with(path, "swebhdfs:");
    const char *scheme = tls ? "https" : "http";
    char *authority = vk_path_authority(path);
    add_name_service(hdfs, conf, scheme, authority);
    const char *set = tls ? vk_hadoop_get(conf, "dfs.namenode.https-address")
                          : vk_conf_text(conf, VK_SET_HDFS_HTTP_ADDRESS);
    const char *address = usual_address(scheme);
    if (by_rpc_address && set && is_described_by(conf, set, authority)) address = set;
    if (!by_rpc_address && strcmp(authority, host) != 0) address = authority;
    if (!hdfs->servers.count) add_server(hdfs, scheme, address, host);
    free(authority);
}

static bool add_token(vk_webhdfs *hdfs, const vk_conf *conf, const char *host)
{
    const char *given = vk_conf_text(conf, VK_SET_HDFS_TOKEN);
    const char *file = getenv("HADOOP_TOKEN_FILE_LOCATION");
    vk_buf_puts(&hdfs->identity, "&delegation=");
    if (given && *given) {
        vk_url_escape(&hdfs->identity, given, NULL);
        return true;
    }
    vk_buf credentials = {0};
    vk_error unreadable;
    bool found = file && vk_file_read(file, MAX_CREDENTIALS_BYTES, &credentials, &unreadable) &&
                 vk_webhdfs_find_token(vk_buf_bytes(&credentials), host, &hdfs->identity);
    vk_buf_free(&credentials);
    if (!found) hdfs->identity.size = 0;
    return found;
}

bool vk_webhdfs_open(vk_webhdfs *hdfs, const vk_conf *conf, const char *path, vk_error *err)
{
    *hdfs = (vk_webhdfs){.retries = vk_conf_int(conf, VK_SET_HDFS_RETRIES)};
    char *authority = vk_path_authority(path), *host = host_of(authority);
    find_servers(hdfs, conf, path, host);
    hdfs->active = last_active % hdfs->servers.count;
    bool has_token = add_token(hdfs, conf, host);
    bool kerberos = vk_conf_int(conf, VK_SET_HADOOP_AUTHENTICATION) != 0;
    if (!has_token && !kerberos) {
        char *user = vk_hadoop_user();
        vk_buf_puts(&hdfs->identity, "&user.name=");
        vk_url_escape(&hdfs->identity, user, NULL);
        free(user);
    }
    free(authority);
    free(host);
    return vk_lease_take(&hdfs->lease, kerberos && !has_token, NULL, err);
}

void vk_webhdfs_close(vk_webhdfs *hdfs)
{
    vk_lease_return(&hdfs->lease);
    vk_strings_free(&hdfs->servers);
    vk_buf_free(&hdfs->identity);
    vk_arena_free(&hdfs->arena);
}

static vk_code code_of(int status, const char *exception, const char *message)
{
    static const struct {
        const char *exception;
        vk_code code;
    } known[] = {
        {"FileNotFoundException", VK_NOT_FOUND},
        {"FileAlreadyExistsException", VK_EXISTS},
        {"StandbyException", VK_IO},
        {"RetriableException", VK_IO},
        {"SafeModeException", VK_IO},
        {"AlreadyBeingCreatedException", VK_IO},
        {"RecoveryInProgressException", VK_IO},
        {"AccessControlException", VK_DENIED},
        {"InvalidToken", VK_DENIED},
    };
    if (strstr(message, "StandbyException")) return VK_IO; /* Wrapped, when a token is checked. */
    for (size_t i = 0; i < VK_COUNT(known); i++)
        if (strcmp(exception, known[i].exception) == 0) return known[i].code;
    return vk_http_is_passing(status) ? VK_IO : status == 401 ? VK_DENIED : VK_INVALID;
}

bool vk_webhdfs_judge(vk_webhdfs *hdfs, const vk_http_reply *reply, vk_error *err)
{
    if (reply->status / 100 == 2) return true;
    const vk_json *json = vk_json_parse(vk_buf_bytes(&reply->body), &hdfs->arena, err);
    const vk_json *remote = vk_json_get(json, "RemoteException");
    const char *exception = vk_json_text(remote, "exception", "");
    const char *message = vk_json_text(remote, "message", "");
    vk_code code = code_of(reply->status, exception, message);
    if (*exception) /* A Java stack trace may follow the first line. */
        return vk_fail(err, code, "%s: %.*s", exception, (int)strcspn(message, "\n"), message);
    if (code == VK_DENIED)
        return vk_fail(err, code,
                       "HDFS did not accept the login (HTTP status 401): run kinit and set "
                       "%s=kerberos, or set %s",
                       vk_settings[VK_SET_HADOOP_AUTHENTICATION].key,
                       vk_settings[VK_SET_HDFS_TOKEN].key);
    return vk_fail(err, code, "HTTP status %d from %s, which should be the NameNode's web address",
                   reply->status, hdfs->servers.items[hdfs->active]);
}

static char *url_of(vk_webhdfs *hdfs, const vk_webhdfs_request *request)
{
    vk_buf url = {0};
    vk_buf_printf(&url, "%s/webhdfs/v1", hdfs->servers.items[hdfs->active]);
    vk_url_escape(&url, vk_path_within(request->path), "/");
    vk_buf_printf(&url, "?op=%s%s", request->operation, vk_buf_text(&hdfs->identity));
    for (const char *const *pair = request->query; *pair; pair += 2) {
        if (!pair[1]) continue;
        vk_buf_printf(&url, "&%s=", pair[0]);
        vk_url_escape(&url, pair[1], "/");
    }
    return vk_buf_take_text(&url);
}

typedef enum goal { ANSWER, REDIRECTION, STREAM } goal;

static bool exchange(vk_webhdfs *hdfs, const vk_webhdfs_request *request, goal wanted,
                     vk_http_reply *reply, vk_error *err)
{
    /* The header is for servers that guard against requests forged by web pages. */
    static const char *const headers[] = {"X-XSRF-HEADER: vonk", NULL};
    char *url = url_of(hdfs, request);
    vk_http_request http = {request->method, url, headers, .follow_redirects = wanted == STREAM};
    bool ok = vk_http_open(hdfs->lease.client, &http, reply, err);
    free(url);
    if (!ok || (wanted == STREAM && reply->status == 200)) return ok;
    ok = vk_source_drain(reply->stream, reply->status == 200 ? VK_HTTP_MAX_FETCH : MAX_ERROR_BYTES,
                         &reply->body, err);
    if (ok && wanted == REDIRECTION && vk_http_reply_header(reply, "Location")) return true;
    return ok && vk_webhdfs_judge(hdfs, reply, err) &&
           (wanted == ANSWER || vk_fail(err, VK_INVALID, "the NameNode named no DataNode"));
}

static bool persist(vk_webhdfs *hdfs, const vk_webhdfs_request *request, goal wanted,
                    vk_http_reply *reply, vk_error *err)
{
    vk_patience patience = {hdfs->retries};
    size_t servers = hdfs->servers.count;
    for (size_t tries = 1;; tries++) {
        vk_arena_reset(&hdfs->arena);
        if (exchange(hdfs, request, wanted, reply, err)) break;
        vk_http_reply_free(reply);
        bool all_tried = tries % servers == 0;
        if (!vk_may_pass(err) || (all_tried && !vk_try_again(&patience, hdfs->lease.client, err)))
            return vk_error_wrap(err, "%s", request->path);
        hdfs->active = (hdfs->active + 1) % servers;
    }
    if (servers > 1) last_active = hdfs->active;
    return true;
}

bool vk_webhdfs_call(vk_webhdfs *hdfs, const vk_webhdfs_request *request, const vk_json **json,
                     vk_error *err)
{
    vk_http_reply reply;
    bool ok = persist(hdfs, request, ANSWER, &reply, err);
    if (ok && json) {
        *json = vk_json_parse(vk_buf_bytes(&reply.body), &hdfs->arena, err);
        ok = *json || vk_error_wrap(err, "%s: the server's reply is not WebHDFS", request->path);
    }
    vk_http_reply_free(&reply);
    return ok;
}

bool vk_webhdfs_read(vk_webhdfs *hdfs, const vk_webhdfs_request *request, vk_http_reply *reply,
                     vk_error *err)
{
    return persist(hdfs, request, STREAM, reply, err);
}

char *vk_webhdfs_write_url(vk_webhdfs *hdfs, const vk_webhdfs_request *request, vk_error *err)
{
    vk_error own;
    vk_http_reply reply;
    if (!vk_error_unless(persist(hdfs, request, REDIRECTION, &reply, &own), &own, err)) return NULL;
    vk_buf url = {0}; /* Hadoop leaves letters beyond ASCII unescaped. */
    vk_url_escape(&url, vk_http_reply_header(&reply, "Location"), "%:/?[]@!$&'()*+,;=");
    vk_http_reply_free(&reply);
    return vk_buf_take_text(&url);
}
