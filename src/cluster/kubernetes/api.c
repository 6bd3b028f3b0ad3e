#include "cluster/kubernetes/api.h"

#include "base/os/clock.h"
#include "cluster/kubernetes/access.h"
#include "cluster/kubernetes/node_fit.h"
#include "cluster/remote.h"

#include <pthread.h>

enum {
    RETRIES = 7,
    CALL_TIMEOUT_MS = 30000,
    WATCH_SECONDS = 300, /* The server then ends the watch, so silence beyond it is a dead line. */
    PAGE_SIZE = 500,
    NODES_MEMORY_MS = 20000,
    READ_STEP = 64 << 10,
    EVENT_LIMIT = 16 << 20,
};

/* A plug-in may ask the user to log in, so it runs once for all of an application's clients. */
typedef struct login {
    pthread_mutex_t lock;
    vk_buf credential;
    unsigned renewals;
} login;

struct vk_kube {
    const vk_conf *conf;
    const char *master;
    login own_login, *login;
    unsigned renewals; /* Of the login, when `access` was loaded. */
    vk_kube_access access;
    vk_arena reply;
    int status; /* Of the last reply; 0 if none came. */
    bool events_denied;
    struct {
        vk_buf requests; /* Of the pod that the nodes were last listed for. */
        int64_t until_ms;
        bool listed, fits;
    } node_fit;

    pthread_mutex_t lock; /* Guards a change of client against a cancel. */
    vk_http_client *client;
    bool cancelled;
};

/* Tokens and certificates expire, so this is done again after a 401. */
static bool sign_in(vk_kube *kube, vk_error *err)
{
    vk_kube_access fresh;
    login *shared = kube->login;
    pthread_mutex_lock(&shared->lock);
    if (kube->client && kube->renewals == shared->renewals) {
        shared->credential.size = 0;
        shared->renewals++;
    }
    kube->renewals = shared->renewals;
    bool ok = vk_kube_access_load(kube->conf, kube->master, &shared->credential, &fresh, err);
    pthread_mutex_unlock(&shared->lock);
    vk_http_client *client = ok ? vk_http_client_new(&fresh.tls, err) : NULL;
    if (!client) {
        vk_kube_access_free(&fresh);
        return false;
    }
    pthread_mutex_lock(&kube->lock);
    vk_http_client_free(kube->client);
    kube->client = client;
    if (kube->cancelled) vk_http_client_cancel(client);
    pthread_mutex_unlock(&kube->lock);
    vk_kube_access_free(&kube->access);
    kube->access = fresh;
    return true;
}

static vk_kube *new_client(const vk_conf *conf, const char *master, login *shared, vk_error *err)
{
    vk_kube *kube = VK_NEW(vk_kube);
    *kube = (vk_kube){conf,
                      master,
                      {PTHREAD_MUTEX_INITIALIZER},
                      shared ? shared : &kube->own_login,
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    if (sign_in(kube, err)) return kube;
    vk_buf_free(&kube->own_login.credential);
    free(kube);
    return NULL;
}

vk_kube *vk_kube_new(const vk_conf *conf, const char *master, vk_error *err)
{
    return new_client(conf, master, NULL, err);
}

vk_kube *vk_kube_new_sibling(vk_kube *first, vk_error *err)
{
    return new_client(first->conf, first->master, first->login, err);
}

void vk_kube_free(vk_kube *kube)
{
    if (!kube) return;
    vk_http_client_free(kube->client);
    vk_kube_access_free(&kube->access);
    vk_arena_free(&kube->reply);
    vk_buf_free(&kube->own_login.credential);
    vk_buf_free(&kube->node_fit.requests);
    free(kube);
}

void vk_kube_cancel(vk_kube *kube)
{
    pthread_mutex_lock(&kube->lock);
    kube->cancelled = true;
    vk_http_client_cancel(kube->client);
    pthread_mutex_unlock(&kube->lock);
}

const char *vk_kube_namespace(const vk_kube *kube)
{
    return kube->access.namespace;
}

bool vk_kube_back_off(vk_kube *kube, int attempt)
{
    vk_error cancelled;
    return vk_http_back_off(kube->client, attempt, &cancelled);
}

typedef struct call {
    const char *method, *kind;
    const char *name;  /* Or NULL. */
    const char *query; /* Escaped, or NULL. */
    vk_bytes body;
    bool streams;
} call;

static bool send_once(vk_kube *kube, const call *what, vk_http_reply *reply, vk_error *err)
{
    vk_buf url = {0};
    vk_buf_printf(&url, "%s/api/v1", kube->access.server);
    if (strcmp(what->kind, "nodes") != 0) {
        vk_buf_puts(&url, "/namespaces/");
        vk_url_escape(&url, kube->access.namespace, "");
    }
    vk_buf_printf(&url, "/%s%s", what->kind, what->name ? "/" : "");
    if (what->name) vk_url_escape(&url, what->name, "");
    if (what->query) vk_buf_printf(&url, "?%s", what->query);
    char *proof =
        kube->access.token ? vk_format("Authorization: Bearer %s", kube->access.token) : NULL;
    VK_VEC(const char *) headers = {0};
    VK_PUSH(&headers, "Accept: application/json");
    VK_PUSH(&headers, "Content-Type: application/json");
    VK_EACH (header, &kube->access.headers) VK_PUSH(&headers, *header);
    VK_PUSH(&headers, proof);
    VK_PUSH(&headers, NULL);
    vk_http_request request = {
        .method = what->method,
        .url = vk_buf_text(&url),
        .headers = headers.items,
        .body = what->body,
        .idle_timeout_ms = CALL_TIMEOUT_MS + (what->streams ? WATCH_SECONDS * 1000 : 0),
        .retries = RETRIES,
        .patience_ms = CALL_TIMEOUT_MS,
    };
    bool ok = (what->streams ? vk_http_open : vk_http_fetch)(kube->client, &request, reply, err);
    kube->status = reply->status;
    VK_VEC_FREE(&headers);
    free(proof);
    vk_buf_free(&url);
    return ok || vk_error_wrap(err, "cannot reach Kubernetes");
}

static bool fail_as_told(vk_kube *kube, const call *what, vk_http_reply *reply, vk_error *err)
{
    const char *said = vk_remote_refusal(reply);
    const char *message =
        vk_json_text(vk_json_parse(vk_bytes_of(said), &kube->reply, err), "message", said);
    int status = reply->status;
    /* A new namespace gets its service account and its quota's figures a moment late. */
    bool early = status == 403 && (strstr(message, "serviceaccount \"default\" not found") ||
                                   strstr(message, "status unknown for quota"));
    vk_code code = early || status == 409 || status == 429 || status >= 500 ? VK_IO
                   : status == 401 || status == 403                         ? VK_DENIED
                   : status == 404                                          ? VK_NOT_FOUND
                                                                            : VK_INVALID;
    return vk_fail(err, code, "Kubernetes answered %d to %s %s in the namespace %s: %.700s", status,
                   what->method, what->kind, kube->access.namespace, message);
}

/* Free the reply whatever the outcome. */
static bool exchange(vk_kube *kube, const call *what, vk_http_reply *reply, vk_error *err)
{
    vk_arena_reset(&kube->reply);
    if (!send_once(kube, what, reply, err)) return false;
    if (reply->status == 401) {
        vk_http_reply_free(reply);
        if (!sign_in(kube, err) || !send_once(kube, what, reply, err)) return false;
    }
    return reply->status / 100 == 2 || fail_as_told(kube, what, reply, err);
}

static const vk_json *fetch(vk_kube *kube, const call *what, vk_error *err)
{
    vk_http_reply reply = {0};
    const vk_json *tree = NULL;
    if (exchange(kube, what, &reply, err) &&
        !(tree = vk_json_parse(vk_buf_bytes(&reply.body), &kube->reply, err)))
        vk_error_wrap(err, "%s does not answer as Kubernetes does", kube->access.server);
    vk_http_reply_free(&reply);
    return tree;
}

const vk_json *vk_kube_get(vk_kube *kube, const char *kind, const char *name, vk_error *err)
{
    return fetch(kube, &(call){"GET", kind, name}, err);
}

/* It ends with `arena`. NULL for a driver outside the cluster. */
static const vk_json *driver_spec(vk_kube *kube, vk_arena *arena)
{
    vk_error ignored;
    vk_buf text = {0};
    const char *name = vk_conf_text(kube->conf, VK_SET_K8S_DRIVER_POD);
    const vk_json *spec =
        name ? vk_json_get(vk_kube_get(kube, "pods", name, &ignored), "spec") : NULL;
    if (!spec) return NULL;
    vk_json_put_tree(&(vk_json_writer){&text}, NULL, spec);
    spec = vk_json_parse(vk_buf_bytes(&text), arena, &ignored);
    vk_buf_free(&text);
    return spec;
}

static bool quota_may_free_up(vk_kube *kube, const char *refusal)
{
    if (kube->status != 403 || !strstr(refusal, "exceeded quota")) return false;
    vk_arena arena = {0};
    bool fits = vk_kube_quota_could_admit(refusal, driver_spec(kube, &arena));
    vk_arena_free(&arena);
    return fits;
}

const vk_json *vk_kube_create(vk_kube *kube, const char *kind, const char *name, vk_bytes object,
                              vk_error *err)
{
    const vk_json *made = fetch(kube, &(call){"POST", kind, .body = object}, err);
    bool exists = !made && kube->status == 409 && strstr(err->message, "already exists");
    if (!made && quota_may_free_up(kube, err->message)) err->code = VK_LIMIT;
    return exists ? vk_kube_get(kube, kind, name, err) : made;
}

bool vk_kube_delete(vk_kube *kube, const char *kind, const char *name, vk_error *err)
{
    return fetch(kube, &(call){"DELETE", kind, name}, err) != NULL;
}

/* `*next` names the page, and then the one after it. It is empty for the first and after the last.
 */
static const vk_json *fetch_page(vk_kube *kube, const char *kind, const char *labels,
                                 const char **next, vk_error *err)
{
    vk_buf query = {0};
    vk_buf_printf(&query, "limit=%d", PAGE_SIZE);
    vk_url_add_query(
        &query, (const char *[]){"labelSelector", labels, "continue", **next ? *next : NULL, NULL});
    const vk_json *page = fetch(kube, &(call){"GET", kind, .query = vk_buf_text(&query)}, err);
    vk_buf_free(&query);
    *next = vk_json_as_text(vk_json_path(page, "metadata.continue"), "");
    return page;
}

/* Gives the last page, which has the listing's version. */
static const vk_json *each_pod(vk_kube *kube, const vk_kube_watcher *visitor, vk_error *err)
{
    const vk_json *page;
    const char *next = "";
    do {
        page = fetch_page(kube, "pods", visitor->labels, &next, err);
        VK_JSON_EACH (pod, vk_json_get(page, "items")) visitor->pod(visitor->user, pod, false);
    } while (*next);
    return page;
}

static void add_name(void *names, const vk_json *pod, bool deleted)
{
    (void)deleted;
    VK_PUSH((vk_strings *)names, vk_strdup(vk_kube_name_of(pod)));
}

bool vk_kube_find_pods(vk_kube *kube, const char *labels, vk_strings *names, vk_error *err)
{
    return each_pod(kube, &(vk_kube_watcher){labels, names, add_name}, err) != NULL;
}

/* Many roles may delete a pod but not a collection. */
bool vk_kube_delete_pods(vk_kube *kube, const char *labels, vk_error *err)
{
    vk_buf query = {0};
    vk_url_add_query(&query, (const char *[]){"labelSelector", labels, NULL});
    bool ok = fetch(kube, &(call){"DELETE", "pods", .query = vk_buf_text(&query)}, err) != NULL;
    vk_buf_free(&query);
    if (ok || !kube->status) return ok;

    vk_strings names = {0};
    ok = vk_kube_find_pods(kube, labels, &names, err);
    VK_EACH (name, &names)
        ok = ok && (vk_kube_delete(kube, "pods", *name, err) || err->code == VK_NOT_FOUND);
    vk_strings_free(&names);
    return ok;
}

static void weigh_events(vk_kube *kube, const vk_json *pod, const char *name, vk_kube_state *state)
{
    vk_error ignored;
    vk_buf query = {0};
    char *selector = vk_format("involvedObject.uid=%s", vk_kube_owner_of("Pod", pod).uid);
    vk_url_add_query(&query, (const char *[]){"fieldSelector", selector, NULL});
    const vk_json *list =
        fetch(kube, &(call){"GET", "events", .query = vk_buf_text(&query)}, &ignored);
    kube->events_denied = kube->status == 403;
    vk_kube_weigh_events(state, name, vk_json_get(list, "items"));
    free(selector);
    vk_buf_free(&query);
}

static bool any_node_could_hold(vk_kube *kube, const vk_json *spec, const vk_json *driver)
{
    vk_error ignored;
    const char *next = "";
    do {
        VK_JSON_EACH (node, vk_json_get(fetch_page(kube, "nodes", NULL, &next, &ignored), "items"))
            if (vk_kube_could_hold(node, spec, driver)) return true;
    } while (*next);
    return false;
}

/* The list of nodes is large, and an application's pods differ at most in their requests. */
void vk_kube_weigh_nodes(vk_kube *kube, vk_bytes spec, vk_kube_state *state)
{
    if (state->capacity != VK_CAPACITY_LACKING || state->pending != VK_PENDING_REFUSED) return;
    vk_error ignored;
    vk_arena arena = {0};
    vk_buf requests = {0};
    const vk_json *tree = vk_json_parse(spec, &arena, &ignored);
    VK_JSON_EACH (container, vk_json_get(tree, "containers"))
        vk_json_put_tree(&(vk_json_writer){&requests}, NULL, vk_json_get(container, "resources"));
    if (vk_steady_ms() >= kube->node_fit.until_ms ||
        !vk_bytes_equal(vk_buf_bytes(&requests), vk_buf_bytes(&kube->node_fit.requests))) {
        kube->node_fit.fits = any_node_could_hold(kube, tree, driver_spec(kube, &arena));
        kube->node_fit.listed = kube->status == 200;
        kube->node_fit.until_ms = vk_steady_ms() + NODES_MEMORY_MS;
    }
    vk_buf_free(&kube->node_fit.requests);
    kube->node_fit.requests = requests;
    vk_arena_free(&arena);
    if (!kube->node_fit.fits && (kube->node_fit.listed || !state->in_queue)) return;
    state->capacity = VK_CAPACITY_AWAITED;
    state->pending = VK_PENDING_QUEUED;
}

bool vk_kube_inspect(vk_kube *kube, const char *name, vk_kube_state *state, vk_error *err)
{
    const vk_json *pod = vk_kube_get(kube, "pods", name, err);
    if (!pod) return false;
    *state = vk_kube_state_of(pod, false);
    if (state->phase != VK_POD_WAITING) return true;
    vk_buf spec = {0};
    vk_json_put_tree(&(vk_json_writer){&spec}, NULL, vk_json_get(pod, "spec"));
    if (!kube->events_denied) weigh_events(kube, pod, name, state);
    vk_kube_weigh_nodes(kube, vk_buf_bytes(&spec), state);
    vk_buf_free(&spec);
    return true;
}

static void note_version(const vk_json *object, vk_buf *version)
{
    const char *seen = vk_json_as_text(vk_json_path(object, "metadata.resourceVersion"), NULL);
    if (!seen) return;
    version->size = 0;
    vk_buf_puts(version, seen);
}

static bool list_pods(vk_kube *kube, const vk_kube_watcher *watcher, vk_buf *version, vk_error *err)
{
    watcher->listing(watcher->user, false);
    const vk_json *page = each_pod(kube, watcher, err);
    if (!page) return false;
    note_version(page, version);
    watcher->listing(watcher->user, true);
    return true;
}

/* An ERROR event, which is nearly always 410 Gone, empties `version`. */
static bool take_event(vk_kube *kube, const vk_kube_watcher *watcher, vk_bytes line,
                       vk_buf *version, vk_error *err)
{
    vk_arena_reset(&kube->reply);
    const vk_json *event = vk_json_parse(line, &kube->reply, err);
    if (!event) return vk_error_wrap(err, "a watch of pods");
    const vk_json *object = vk_json_get(event, "object");
    const char *type = vk_json_text(event, "type", "");
    note_version(object, version);
    if (strcmp(type, "ERROR") == 0)
        version->size = 0;
    else if (strcmp(type, "BOOKMARK") != 0)
        watcher->pod(watcher->user, object, strcmp(type, "DELETED") == 0);
    return true;
}

static bool read_events(vk_kube *kube, const vk_kube_watcher *watcher, vk_source *stream,
                        vk_buf *version, vk_error *err)
{
    vk_buf held = {0};
    bool ok = true;
    for (ssize_t got = 1; ok && got > 0 && version->size;) {
        size_t searched = held.size, start = 0;
        got = stream->read(stream, vk_buf_reserve(&held, READ_STEP), READ_STEP, err);
        held.size += (size_t)VK_MAX(got, 0);
        ok = got >= 0 &&
             (held.size < EVENT_LIMIT || vk_fail(err, VK_LIMIT, "a pod's event is too large"));
        for (const uint8_t *end;
             ok && version->size &&
             (end = memchr(held.data + searched, '\n', held.size - searched));) {
            vk_bytes line =
                vk_trim((vk_bytes){held.data + start, (size_t)(end - held.data) - start});
            ok = !line.size || take_event(kube, watcher, line, version, err);
            searched = start = (size_t)(end - held.data) + 1;
        }
        vk_buf_drop_front(&held, start);
    }
    vk_buf_free(&held);
    return ok;
}

static bool follow_pods(vk_kube *kube, const vk_kube_watcher *watcher, vk_buf *version,
                        vk_error *err)
{
    vk_buf query = {0};
    vk_buf_printf(&query, "watch=true&allowWatchBookmarks=true&timeoutSeconds=%d", WATCH_SECONDS);
    vk_url_add_query(&query, (const char *[]){"labelSelector", watcher->labels, "resourceVersion",
                                              vk_buf_text(version), NULL});
    vk_http_reply reply = {0};
    call watch = {"GET", "pods", .query = vk_buf_text(&query), .streams = true};
    bool ok = exchange(kube, &watch, &reply, err) &&
              read_events(kube, watcher, reply.stream, version, err);
    if (reply.status == 410) version->size = 0;
    ok |= reply.status == 410;
    vk_http_reply_free(&reply);
    vk_buf_free(&query);
    return ok;
}

void vk_kube_watch(vk_kube *kube, const vk_kube_watcher *watcher, vk_error *err)
{
    vk_buf version = {0};
    /* The pause keeps a server that ends each watch at once from being flooded. */
    while ((version.size || list_pods(kube, watcher, &version, err)) &&
           follow_pods(kube, watcher, &version, err) && vk_http_back_off(kube->client, 1, err))
        continue;
    vk_buf_free(&version);
}
