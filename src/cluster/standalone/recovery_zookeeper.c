/* Under ROOT/vonk, each master has an ephemeral node in candidates/, and the oldest leads. The
 * records are nodes in state/. Every write checks the leader's own node in the same transaction,
 * so a leader that was deposed without knowing it changes nothing. */
#include "cluster/standalone/recovery.h"

#if __has_include(<zookeeper/zookeeper.h>)

#include "base/log.h"
#include "base/os/clock.h"
#include "base/os/dynlib.h"
#include "base/text/text.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#define THREADED
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wstrict-prototypes"
#include <zookeeper/zookeeper.h>
#pragma GCC diagnostic pop

/* clang-format off */
#define ZOOKEEPER_FUNCTIONS(X) \
    X(zookeeper_init) X(zookeeper_close) X(zoo_set_debug_level) X(zoo_state) X(zoo_client_id) \
    X(zoo_recv_timeout) X(zoo_add_auth) X(zoo_create) X(zoo_get) X(zoo_get_acl) \
    X(zoo_get_children) X(zoo_multi) X(zoo_check_op_init) X(zoo_create_op_init) \
    X(zoo_set_op_init) X(zoo_delete_op_init) X(zerror) X(deallocate_String_vector) \
    X(deallocate_ACL_vector)
/* clang-format on */
VK_DYNLIB(zookeeper, "libzookeeper_mt.so.2", ZOOKEEPER_FUNCTIONS);

/* The library has these as variables, but they are numbers of its wire protocol. */
enum { STATE_CONNECTED = 3, STATE_EXPIRED = -112, EPHEMERAL_SEQUENTIAL = 3, MAY_DO_ALL = 31 };
static struct ACL_vector creator_only = {1, &(struct ACL){MAY_DO_ALL, {"auth", ""}}};
static struct ACL_vector anyone = {1, &(struct ACL){MAY_DO_ALL, {"world", "anyone"}}};

enum {
    NODE_LIMIT = 1024 * 1024, /* ZooKeeper's own, which also holds for a transaction. */
    BATCH_BYTES = 900 * 1024,
    OPERATION_BYTES = 1024, /* Besides its data. */
    RETRY_PAUSE_MS = 50,
};

typedef struct keeper {
    vk_recovery base;
    char *name, *servers, *home, *credentials;
    int session_ms;
    zhandle_t *handle;
    char *own_node; /* Once we lead. */
    int64_t connected_ms;
    bool has_warned, has_folders;
    vk_strmap stored; /* The keys that exist. */
} keeper;

static bool is_transient(int result)
{
    return result == ZCONNECTIONLOSS || result == ZOPERATIONTIMEOUT;
}

static bool check(int result, const char *path, vk_error *err)
{
    if (result == ZOK) return true;
    if (result == ZINVALIDSTATE || result == ZSESSIONEXPIRED)
        return vk_fail(err, VK_IO, "the session has expired, so this master no longer leads");
    if (result == ZNOAUTH)
        return vk_fail(err, VK_DENIED, "%s belongs to a cluster with another key", path);
    return vk_fail(err, is_transient(result) ? VK_TIMEOUT : VK_IO, "%s: %s", path,
                   zookeeper.zerror(result));
}

/* True if a call that failed is worth making again, which it is while the session may be alive. */
static bool waits_to_retry(const keeper *zk, int64_t started_ms, const vk_error *err)
{
    if (err->code != VK_TIMEOUT || vk_steady_ms() - started_ms > zk->session_ms) return false;
    poll(NULL, 0, RETRY_PAUSE_MS);
    return true;
}

static bool start_session(keeper *zk, vk_error *err)
{
    if (zk->handle) zookeeper.zookeeper_close(zk->handle);
    zk->handle = zookeeper.zookeeper_init(zk->servers, NULL, zk->session_ms, NULL, NULL, 0);
    if (!zk->handle) return vk_fail(err, VK_INVALID, "cannot find ZooKeeper at '%s'", zk->servers);
    zookeeper.zoo_add_auth(zk->handle, "digest", zk->credentials, (int)strlen(zk->credentials),
                           NULL, NULL);
    return true;
}

static bool list_children(keeper *zk, const char *folder, vk_strings *names, vk_error *err)
{
    char *path = vk_format("%s/%s", zk->home, folder);
    struct String_vector found = {0};
    bool ok = check(zookeeper.zoo_get_children(zk->handle, path, 0, &found), path, err);
    for (int i = 0; i < found.count; i++) VK_PUSH(names, vk_strdup(found.data[i]));
    zookeeper.deallocate_String_vector(&found);
    free(path);
    return ok;
}

/* Election */

static bool make_node(keeper *zk, const char *path, const struct ACL_vector *acl, vk_error *err)
{
    int result = zookeeper.zoo_create(zk->handle, path, NULL, -1, acl, 0, NULL, 0);
    /* An administrator may have made it, under a parent that is closed to us. */
    return result == ZNODEEXISTS || result == ZNOAUTH || check(result, path, err);
}

/* Whoever could write here could have a driver run. */
static bool make_private_node(keeper *zk, const char *suffix, vk_error *err)
{
    char *path = vk_format("%s%s", zk->home, suffix);
    struct ACL_vector acl = {0};
    bool ok = make_node(zk, path, &creator_only, err) &&
              check(zookeeper.zoo_get_acl(zk->handle, path, &acl, NULL), path, err);
    if (ok && (acl.count != 1 || strcmp(acl.data[0].id.scheme, "digest") != 0))
        ok = vk_fail(err, VK_DENIED, "%s is open to clients that lack the cluster's key", path);
    zookeeper.deallocate_ACL_vector(&acl);
    free(path);
    return ok;
}

static bool make_folders(keeper *zk, vk_error *err)
{
    bool ok = true;
    for (char *slash = strchr(zk->home + 1, '/'); ok && slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        ok = make_node(zk, zk->home, &anyone, err);
        *slash = '/';
    }
    return zk->has_folders = ok && make_private_node(zk, "", err) &&
                             make_private_node(zk, "/candidates", err) &&
                             make_private_node(zk, "/state", err);
}

static const char *sequence_of(const char *node)
{
    const char *dash = strchr(node, '-');
    return dash ? dash : "~";
}

/* A node is named after its session, so one whose creation went unanswered is still found. */
static bool campaign(keeper *zk, vk_error *err)
{
    char session[24];
    snprintf(session, sizeof session, "%016" PRIx64 "-",
             (uint64_t)zookeeper.zoo_client_id(zk->handle)->client_id);
    vk_strings nodes = {0};
    bool ok =
        (zk->has_folders || make_folders(zk, err)) && list_children(zk, "candidates", &nodes, err);
    const char *oldest = NULL;
    bool is_candidate = false;
    VK_EACH (node, &nodes) {
        is_candidate |= vk_starts_with(*node, session);
        if (!oldest || strcmp(sequence_of(*node), sequence_of(oldest)) < 0) oldest = *node;
    }
    if (ok && !is_candidate) {
        char *path = vk_format("%s/candidates/%s", zk->home, session);
        ok = check(zookeeper.zoo_create(zk->handle, path, NULL, -1, &creator_only,
                                        EPHEMERAL_SEQUENTIAL, NULL, 0),
                   path, err);
        free(path);
    } else if (ok && vk_starts_with(oldest, session)) {
        zk->own_node = vk_format("%s/candidates/%s", zk->home, oldest);
        zk->session_ms = zookeeper.zoo_recv_timeout(zk->handle); /* As the server granted it. */
    }
    vk_strings_free(&nodes);
    return ok;
}

static vk_standing standing(vk_recovery *recovery, vk_error *err)
{
    keeper *zk = (keeper *)recovery;
    int state = zk->handle ? zookeeper.zoo_state(zk->handle) : STATE_EXPIRED;
    int64_t now_ms = vk_steady_ms();
    if (state == STATE_CONNECTED) {
        zk->connected_ms = now_ms;
        zk->has_warned = false;
    }
    bool is_cut_off = now_ms - zk->connected_ms > zk->session_ms;
    if (zk->own_node) {
        if (state != STATE_EXPIRED && !is_cut_off) return VK_LEADING;
        vk_fail(err, VK_IO, "this master lost its session with %s, and so its leadership",
                zk->name);
        return VK_DEPOSED;
    }
    if (is_cut_off && !zk->has_warned) {
        zk->has_warned = true;
        vk_log(VK_LOG_WARN, "cannot reach %s, so this master stays on STANDBY", zk->name);
    }
    if (state == STATE_EXPIRED) start_session(zk, err);
    if (state == STATE_CONNECTED && !campaign(zk, err) && err->code != VK_TIMEOUT &&
        zookeeper.zoo_state(zk->handle) == STATE_CONNECTED) {
        vk_error_wrap(err, "cannot use %s", zk->name);
        return VK_DEPOSED;
    }
    return zk->own_node ? VK_LEADING : VK_STANDING_BY;
}

/* Records */

static bool list(vk_recovery *recovery, vk_strings *keys, vk_error *err)
{
    keeper *zk = (keeper *)recovery;
    int64_t started_ms = vk_steady_ms();
    while (!list_children(zk, "state", keys, err))
        if (!waits_to_retry(zk, started_ms, err)) return false;
    vk_strmap_free(&zk->stored);
    VK_EACH (key, keys) vk_strmap_put(&zk->stored, *key, zk);
    return true;
}

static bool read_value(vk_recovery *recovery, const char *key, vk_buf *value, vk_error *err)
{
    keeper *zk = (keeper *)recovery;
    char *path = vk_format("%s/state/%s", zk->home, key);
    char *room = (char *)vk_buf_reserve(value, NODE_LIMIT);
    int64_t started_ms = vk_steady_ms();
    int size;
    bool ok;
    do {
        size = NODE_LIMIT;
        ok = check(zookeeper.zoo_get(zk->handle, path, 0, room, &size, NULL), path, err);
    } while (!ok && waits_to_retry(zk, started_ms, err));
    if (ok && size > 0) value->size += (size_t)size;
    free(path);
    return ok;
}

/* Updates `stored` as if it had succeeded. */
static bool transact(keeper *zk, const vk_change *changes, size_t count, vk_error *err)
{
    zoo_op_t *operations = VK_NEW_ARRAY(zoo_op_t, count + 1), *next = operations;
    zoo_op_result_t *results = VK_NEW_ARRAY(zoo_op_result_t, count + 1);
    vk_strings paths = {0};
    zookeeper.zoo_check_op_init(next++, zk->own_node, -1);
    for (const vk_change *change = changes; change < changes + count; change++) {
        VK_PUSH(&paths, vk_format("%s/state/%s", zk->home, change->key));
        const char *path = VK_LAST(&paths), *data = (const char *)change->value.data;
        int size = (int)change->value.size;
        if (!size) {
            if (vk_strmap_remove(&zk->stored, change->key))
                zookeeper.zoo_delete_op_init(next++, path, -1);
        } else if (vk_strmap_put(&zk->stored, change->key, zk)) {
            zookeeper.zoo_set_op_init(next++, path, data, size, -1, NULL);
        } else {
            zookeeper.zoo_create_op_init(next++, path, data, size, &creator_only, 0, NULL, 0);
        }
    }
    int result = zookeeper.zoo_multi(zk->handle, (int)(next - operations), operations, results);
    bool ok = results[0].err == ZNONODE ? vk_fail(err, VK_DENIED, "this master no longer leads")
                                        : check(result, zk->home, err);
    vk_strings_free(&paths);
    free(results);
    free(operations);
    return ok;
}

static bool write_batch(keeper *zk, const vk_change *changes, size_t count, vk_error *err)
{
    int64_t started_ms = vk_steady_ms();
    while (!transact(zk, changes, count, err)) {
        /* It may or may not have happened. */
        vk_strings keys = {0};
        bool again = waits_to_retry(zk, started_ms, err) && list(&zk->base, &keys, err);
        vk_strings_free(&keys);
        if (!again) return false;
    }
    return true;
}

static bool write_changes(vk_recovery *recovery, const vk_change *changes, size_t count,
                          vk_error *err)
{
    while (count) {
        size_t taken = 1, bytes = changes[0].value.size + OPERATION_BYTES;
        while (taken < count &&
               (bytes += changes[taken].value.size + OPERATION_BYTES) < BATCH_BYTES)
            taken++;
        if (!write_batch((keeper *)recovery, changes, taken, err)) return false;
        changes += taken;
        count -= taken;
    }
    return true;
}

static void close_keeper(vk_recovery *recovery)
{
    keeper *zk = (keeper *)recovery;
    if (zk->handle) zookeeper.zookeeper_close(zk->handle);
    vk_strmap_free(&zk->stored);
    free(zk->name);
    free(zk->servers);
    free(zk->home);
    free(zk->credentials);
    free(zk->own_node);
    free(zk);
}

vk_recovery *vk_recovery_in_zookeeper(const vk_conf *conf, const vk_key *key, vk_error *err)
{
    const char *servers = vk_conf_text(conf, VK_SET_ZOOKEEPER_URL);
    const char *root = vk_conf_text(conf, VK_SET_ZOOKEEPER_FOLDER);
    if (!servers || root[0] != '/') {
        vk_fail(err, VK_INVALID,
                servers ? "spark.deploy.zookeeper.dir must start with a slash"
                        : "the recovery mode ZOOKEEPER needs spark.deploy.zookeeper.url");
        return NULL;
    }
    vk_key password;
    if (!zookeeper_load(err) || !vk_key_derive(key, "vonk zookeeper", &password, err)) return NULL;
    zookeeper.zoo_set_debug_level((ZooLogLevel)0);

    keeper *zk = VK_NEW(keeper);
    zk->servers = vk_strdup(servers);
    zk->home = vk_format("%s%svonk", root, vk_ends_with(root, "/") ? "" : "/");
    zk->name = vk_format("ZooKeeper at %s", servers);
    zk->credentials = vk_format("vonk:%s", vk_key_to_hex(&password).text);
    zk->session_ms = (int)VK_MIN(vk_conf_int(conf, VK_SET_ZOOKEEPER_SESSION), INT32_MAX);
    zk->connected_ms = vk_steady_ms();
    zk->base = (vk_recovery){
        .name = zk->name,
        .is_durable = true,
        .upload_limit = 64 * VK_MIB, /* ZooKeeper holds everything in memory. */
        .standing = standing,
        .list = list,
        .read = read_value,
        .write = write_changes,
        .close = close_keeper,
    };
    if (start_session(zk, err)) return &zk->base;
    close_keeper(&zk->base);
    return NULL;
}

#else

vk_recovery *vk_recovery_in_zookeeper(const vk_conf *conf, const vk_key *key, vk_error *err)
{
    (void)conf, (void)key;
    vk_fail(err, VK_UNSUPPORTED,
            "this Vonk was built without ZooKeeper's headers; install libzookeeper-mt-dev and "
            "build it again");
    return NULL;
}

#endif
