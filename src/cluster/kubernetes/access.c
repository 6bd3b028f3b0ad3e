#include "cluster/kubernetes/access.h"

#include "base/io/file.h"
#include "base/text/base64.h"
#include "base/text/text.h"
#include "cluster/kubernetes/login.h"
#include "cluster/kubernetes/yaml.h"

#include <fcntl.h>
#include <unistd.h>

#define ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount/"
enum { TOKEN_LIMIT = 1 << 20 };

/* A kubeconfig file, or a named part of one. */
typedef struct part {
    const vk_json *tree;
    const char *file;
} part;

typedef VK_VEC(part) parts;

/* Takes `text`. */
static const char *keep(vk_kube_access *access, char *text)
{
    const char *kept = vk_arena_text(&access->arena, text, strlen(text));
    free(text);
    return kept;
}

/* An empty field counts as absent. */
static const char *field(part from, const char *key)
{
    const char *text = vk_json_text(from.tree, key, "");
    return *text ? text : NULL;
}

/* Passed over, `namespace: 2024` would mean the namespace "default". */
static bool check_texts(part from, vk_error *err)
{
    static const char *const keys[] = {"current-context", "cluster", "user",  "namespace",
                                       "token",           "as",      "as-uid"};
    for (size_t i = 0; i < VK_COUNT(keys); i++) {
        const vk_json *value = vk_json_get(from.tree, keys[i]);
        if (value && value->type != VK_JSON_TEXT && value->type != VK_JSON_NULL)
            return vk_fail(err, VK_INVALID, "%s: the value of %s is not text; put it in quotes",
                           from.file, keys[i]);
    }
    return true;
}

static bool read_line(vk_kube_access *access, const char *path, const char **out, vk_error *err)
{
    vk_buf text = {0};
    bool ok = vk_file_read(path, TOKEN_LIMIT, &text, err);
    if (ok && vk_starts_with(vk_buf_text(&text), "\xef\xbb\xbf")) vk_buf_drop_front(&text, 3);
    vk_bytes line = vk_trim(vk_bytes_of(vk_buf_text(&text)));
    if (ok) *out = vk_arena_text(&access->arena, (const char *)line.data, line.size);
    vk_buf_free(&text);
    return ok;
}

static bool read_files(vk_kube_access *access, parts *files, vk_error *err)
{
    const char *listed = getenv("KUBECONFIG"), *home = getenv("HOME");
    vk_strings paths = {0};
    if (listed && *listed)
        vk_split(listed, ':', &paths);
    else if (home)
        VK_PUSH(&paths, vk_format("%s/.kube/config", home));
    bool ok = true;
    VK_EACH (path, &paths) {
        if (!ok || faccessat(AT_FDCWD, *path, F_OK, 0) != 0) continue;
        vk_buf text = {0};
        part file = {.file = keep(access, vk_strdup(*path))};
        ok = vk_file_read(*path, VK_YAML_MAX_BYTES, &text, err) &&
             ((file.tree = vk_yaml_parse(vk_buf_bytes(&text), &access->arena, err)) ||
              vk_error_wrap(err, "%s", *path)) &&
             check_texts(file, err);
        VK_PUSH(files, file);
        vk_buf_free(&text);
    }
    vk_strings_free(&paths);
    return ok;
}

/* `kind` is "context", "cluster" or "user". The first file that has the name wins. */
static bool find_part(const parts *files, const char *kind, const char *name, part *found,
                      vk_error *err)
{
    *found = (part){0};
    if (!name || !*name) return true;
    char *list = vk_format("%ss", kind);
    VK_EACH (file, files)
        VK_JSON_EACH (item, vk_json_get(file->tree, list))
            if (!found->file && strcmp(vk_json_text(item, "name", ""), name) == 0)
                *found = (part){vk_json_get(item, kind), file->file};
    free(list);
    return found->file ? check_texts(*found, err)
                       : vk_fail(err, VK_NOT_FOUND, "the kubeconfig has no %s \"%s\"", kind, name);
}

/* A relative path starts from the kubeconfig's folder. */
static const char *resolve(vk_kube_access *access, part from, const char *path)
{
    const char *slash = path && *path != '/' ? strrchr(from.file, '/') : NULL;
    if (!slash) return path;
    return keep(access, vk_format("%.*s/%s", (int)(slash - from.file), from.file, path));
}

/* Reads KEY-data, or else KEY. */
static bool read_pem(vk_kube_access *access, part from, const char *key, const char **file,
                     const char **pem, vk_error *err)
{
    const char *data_key = keep(access, vk_format("%s-data", key));
    const char *data = field(from, data_key);
    if (!data) {
        *file = resolve(access, from, field(from, key));
        return true;
    }
    if (strcmp(data, "DATA+OMITTED") == 0 || strcmp(data, "REDACTED") == 0)
        return vk_fail(err, VK_INVALID, "%s: %s is %s; save it with `kubectl config view --raw`",
                       from.file, data_key, data);
    vk_buf decoded = {0};
    bool ok = vk_base64_decode(data, &decoded);
    *pem = keep(access, vk_buf_take_text(&decoded));
    return ok || vk_fail(err, VK_INVALID, "%s: %s is not base64", from.file, data_key);
}

static bool use_plug_in(vk_kube_access *access, part user, part cluster, vk_buf *answer,
                        vk_error *err)
{
    const vk_json *exec = vk_json_get(user.tree, "exec");
    if (!vk_json_count(exec)) return true;
    const char *command = vk_json_text(exec, "command", "");
    vk_kube_plug_in plug_in = {strchr(command, '/') ? resolve(access, user, command) : command,
                               exec, cluster.tree, &access->tls};
    const vk_json *reply = answer->size || vk_kube_log_in(&plug_in, answer, err)
                               ? vk_json_parse(vk_buf_bytes(answer), &access->arena, err)
                               : NULL;
    const vk_json *status = vk_json_get(reply, "status");
    access->token = vk_json_text(status, "token", NULL);
    access->tls.cert_pem = vk_json_text(status, "clientCertificateData", access->tls.cert_pem);
    access->tls.key_pem = vk_json_text(status, "clientKeyData", access->tls.key_pem);
    if (access->token || vk_json_get(status, "clientCertificateData")) return true;
    if (reply) vk_fail(err, VK_INVALID, "it gave neither a token nor a certificate");
    answer->size = 0;
    return vk_error_wrap(err, "the credential plug-in in %s", user.file);
}

static void add_header(vk_kube_access *access, const char *name, const char *value)
{
    if (value) VK_PUSH(&access->headers, vk_format("Impersonate-%s: %s", name, value));
}

static bool use_user(vk_kube_access *access, part user, vk_error *err)
{
    vk_http_client_options *tls = &access->tls;
    const char *token_file = resolve(access, user, field(user, "tokenFile"));
    access->token = field(user, "token");
    add_header(access, "User", field(user, "as"));
    add_header(access, "Uid", field(user, "as-uid"));
    VK_JSON_EACH (group, vk_json_get(user.tree, "as-groups"))
        add_header(access, "Group", vk_json_as_text(group, NULL));
    if (!access->token)
        access->token =
            vk_json_as_text(vk_json_path(user.tree, "auth-provider.config.id-token"), NULL);
    return read_pem(access, user, "client-certificate", &tls->cert_file, &tls->cert_pem, err) &&
           read_pem(access, user, "client-key", &tls->key_file, &tls->key_pem, err) &&
           (!token_file || read_line(access, token_file, &access->token, err));
}

/* `answer` is NULL if the settings say who we are. */
static bool use_kubeconfig(vk_kube_access *access, const char *name, vk_buf *answer, vk_error *err)
{
    parts files = {0};
    part context, cluster, user;
    bool ok = read_files(access, &files, err);
    VK_EACH (file, &files)
        if (!name || !*name) name = vk_json_text(file->tree, "current-context", NULL);
    ok = ok && find_part(&files, "context", name, &context, err) &&
         find_part(&files, "cluster", vk_json_text(context.tree, "cluster", NULL), &cluster, err) &&
         find_part(&files, "user", vk_json_text(context.tree, "user", NULL), &user, err);
    VK_VEC_FREE(&files);
    if (!ok || !cluster.file) return ok;
    access->server = field(cluster, "server");
    access->tls_name = field(cluster, "tls-server-name");
    access->tls.proxy = field(cluster, "proxy-url");
    access->namespace = vk_json_text(context.tree, "namespace", NULL);
    access->tls.insecure = vk_json_bool(cluster.tree, "insecure-skip-tls-verify", false);
    return read_pem(access, cluster, "certificate-authority", &access->tls.ca_file,
                    &access->tls.ca_pem, err) &&
           (!answer || !user.file ||
            (use_user(access, user, err) && use_plug_in(access, user, cluster, answer, err)));
}

static bool use_service_account(vk_kube_access *access, vk_error *err)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST"), *port = getenv("KUBERNETES_SERVICE_PORT");
    if (!host || faccessat(AT_FDCWD, ACCOUNT_FOLDER "token", F_OK, 0) != 0) return true;
    const char *format = strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s";
    access->server = keep(access, vk_format(format, host, port ? port : "443"));
    access->tls.ca_file = ACCOUNT_FOLDER "ca.crt";
    return read_line(access, ACCOUNT_FOLDER "token", &access->token, err) &&
           read_line(access, ACCOUNT_FOLDER "namespace", &access->namespace, err);
}

/* Spark spells these keys with "submission." in cluster mode. */
static const char *auth_setting(const vk_conf *conf, vk_setting_id id)
{
    char *key =
        vk_format(VK_KUBE_AUTHENTICATE "submission.%s", strrchr(vk_settings[id].key, '.') + 1);
    const char *value = vk_conf_get(conf, key);
    free(key);
    return value ? value : vk_conf_text(conf, id);
}

static void override_pem(const char *path, const char **file, const char **pem)
{
    if (!path) return;
    *file = path;
    *pem = NULL;
}

static bool use_settings(vk_kube_access *access, const vk_conf *conf, vk_error *err)
{
    vk_http_client_options *tls = &access->tls;
    override_pem(auth_setting(conf, VK_SET_K8S_CA_FILE), &tls->ca_file, &tls->ca_pem);
    override_pem(auth_setting(conf, VK_SET_K8S_CERT_FILE), &tls->cert_file, &tls->cert_pem);
    override_pem(auth_setting(conf, VK_SET_K8S_KEY_FILE), &tls->key_file, &tls->key_pem);
    tls->insecure |= vk_conf_bool(conf, VK_SET_K8S_TRUST);
    if (vk_conf_has(conf, VK_SET_K8S_NAMESPACE))
        access->namespace = vk_conf_text(conf, VK_SET_K8S_NAMESPACE);
    if (!access->namespace || !*access->namespace) access->namespace = "default";
    if (auth_setting(conf, VK_SET_K8S_TOKEN)) access->token = auth_setting(conf, VK_SET_K8S_TOKEN);
    const char *token_file = auth_setting(conf, VK_SET_K8S_TOKEN_FILE);
    if (token_file && !read_line(access, token_file, &access->token, err)) return false;
    if (!access->token) return true;
    vk_bytes token = vk_trim(vk_bytes_of(access->token)); /* A YAML block ends in a newline. */
    access->token = vk_arena_text(&access->arena, (const char *)token.data, token.size);
    return !strpbrk(access->token, "\r\n") ||
           vk_fail(err, VK_INVALID, "the token for Kubernetes has more than one line");
}

/* libcurl checks the name in the URL, so that takes the host's place there. */
static void go_by_tls_name(vk_kube_access *access)
{
    vk_bytes host = vk_url_parse(access->server).host;
    const char *start = (const char *)host.data;
    access->tls.connect_to = keep(access, vk_text_of(host));
    access->server = keep(access, vk_format("%.*s%s%s", (int)(start - access->server),
                                            access->server, access->tls_name, start + host.size));
}

static bool choose_server(vk_kube_access *access, const char *master, vk_error *err)
{
    const char *url = master + strlen("k8s://");
    const char *configured = access->server;
    if (!*url) url = configured;
    if (!url)
        return vk_fail(err, VK_INVALID,
                       "the master k8s:// has no address, and there is no kubeconfig with a "
                       "current-context to give one");
    bool has_scheme = vk_url_parse(url).scheme.size;
    if (has_scheme && !vk_url_is_http(url))
        return vk_fail(err, VK_INVALID, "the API server is \"%s\"; expected https://HOST:PORT",
                       url);
    int size = (int)strlen(url);
    while (size && url[size - 1] == '/') size--;
    access->server = keep(access, vk_format("%s%.*s", has_scheme ? "" : "https://", size, url));
    if (access->tls_name && configured && vk_starts_with(configured, access->server))
        go_by_tls_name(access);
    return true;
}

bool vk_kube_access_load(const vk_conf *conf, const char *master, vk_buf *credential,
                         vk_kube_access *access, vk_error *err)
{
    *access = (vk_kube_access){0};
    bool needs_user = !auth_setting(conf, VK_SET_K8S_TOKEN) &&
                      !auth_setting(conf, VK_SET_K8S_TOKEN_FILE) &&
                      !auth_setting(conf, VK_SET_K8S_CERT_FILE);
    return use_kubeconfig(access, vk_conf_text(conf, VK_SET_K8S_CONTEXT),
                          needs_user ? credential : NULL, err) &&
           (access->server || use_service_account(access, err)) &&
           use_settings(access, conf, err) && choose_server(access, master, err);
}

void vk_kube_access_free(vk_kube_access *access)
{
    vk_strings_free(&access->headers);
    vk_arena_free(&access->arena);
}
