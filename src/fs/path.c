/* The spelling of paths. */
#include "fs/store.h"

#include "base/text/text.h"
#include "base/text/url.h"
#include "fs/environment.h"
#include "fs/hadoop_conf.h"

#include <ctype.h>
#include <unistd.h>

static const struct {
    const char *name;
    const vk_store *store;
} schemes[] = {
    {"file", &vk_local_store},    {"s3", &vk_s3_store},     {"s3a", &vk_s3_store},
    {"s3n", &vk_s3_store},        {"hdfs", &vk_hdfs_store}, {"webhdfs", &vk_hdfs_store},
    {"swebhdfs", &vk_hdfs_store},
};

static size_t scheme_length(const char *path)
{
    return vk_url_parse(path).scheme.size;
}

const vk_store *vk_store_of(const char *path)
{
    for (size_t i = 0; i < VK_COUNT(schemes); i++)
        if (vk_url_has_scheme(path, schemes[i].name)) return schemes[i].store;
    return NULL;
}

/* A path has no query, so "?" and "#" are characters like any other. */
const char *vk_path_within(const char *path)
{
    return strchrnul(vk_url_parse(path).path, '/');
}

char *vk_path_authority(const char *path)
{
    const char *start = (const char *)vk_url_parse(path).authority.data;
    return vk_strndup(start, strcspn(start, "/"));
}

char *vk_path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return vk_strndup(path, (size_t)(slash - path) + (slash == vk_path_within(path)));
}

const char *vk_fs_local_path(const char *path)
{
    if (!scheme_length(path)) return path;
    return vk_store_of(path) == &vk_local_store ? vk_path_within(path) : NULL;
}

const char *vk_fs_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *vk_fs_join(const char *folder, const char *name)
{
    return vk_format("%s%s%s", folder, vk_ends_with(folder, "/") ? "" : "/", name);
}

bool vk_fs_has_folders(const char *path)
{
    return vk_store_of(path) != &vk_s3_store;
}

char *vk_path_with_default_fs(const vk_conf *hadoop, const char *path)
{
    const char *home = vk_conf_text(hadoop, VK_SET_DEFAULT_FS);
    if (!*path || scheme_length(path) || vk_fs_local_path(home)) return vk_strdup(path);
    int root = (int)(vk_path_within(home) - home);
    if (*path == '/') return vk_format("%.*s%s", root, home, path);
    char *user = vk_hadoop_user(hadoop);
    char *whole = vk_format("%.*s/user/%s/%s", root, home, user, path);
    free(user);
    return whole;
}

/* Appends "/name" for each name, and resolves "." and ".." by their spelling, as Hadoop does. */
static void put_names(vk_buf *out, size_t root, const char *names)
{
    while (*names) {
        size_t length = strcspn(names, "/");
        if (length == 2 && vk_starts_with(names, "..")) {
            while (out->size > root && out->data[--out->size] != '/') continue;
        } else if (length > 1 || (length == 1 && *names != '.')) {
            vk_buf_put_u8(out, '/');
            vk_buf_put(out, names, length);
        }
        names += length + (names[length] == '/');
    }
}

static bool put_authority(const vk_conf *conf, const char *path, vk_buf *out, vk_error *err)
{
    const vk_store *store = vk_store_of(path);
    char *authority = vk_path_authority(path);
    const char *home = vk_conf_text(conf, VK_SET_DEFAULT_FS);
    if (!*authority && store == vk_store_of(home)) {
        free(authority);
        authority = vk_path_authority(home);
    }
    bool ok = true;
    if (strchr(authority, '@'))
        ok = vk_fail(err, VK_INVALID, "a path may not hold credentials: give them as settings");
    else if (store == &vk_local_store && *authority && strcmp(authority, "localhost") != 0)
        ok = vk_fail(err, VK_INVALID, "%s names the host '%s': a local path begins with file:///",
                     path, authority);
    else if (store != &vk_local_store && !*authority)
        ok = vk_fail(err, VK_INVALID, "%s names no host or bucket, nor does fs.defaultFS", path);
    else if (store != &vk_local_store)
        vk_buf_printf(out, "//%s", authority);
    free(authority);
    return ok;
}

static bool put_root(const vk_conf *conf, const char *path, vk_buf *out, vk_error *err)
{
    size_t scheme = scheme_length(path);
    if (!*path) return vk_fail(err, VK_INVALID, "the path is empty");
    if (!scheme) {
        vk_buf_puts(out, "file:");
        return true;
    }
    if (!vk_store_of(path))
        return vk_fail(err, VK_UNSUPPORTED,
                       "no file system for the scheme '%.*s': Vonk has file, s3, s3a, hdfs, "
                       "webhdfs and swebhdfs",
                       (int)scheme, path);
    for (size_t i = 0; i <= scheme; i++) vk_buf_put_u8(out, (uint8_t)tolower(path[i]));
    return put_authority(conf, path, out, err);
}

char *vk_path_qualify(const vk_conf *hadoop, const char *path, vk_error *err)
{
    vk_buf out = {0};
    bool ok = put_root(hadoop, path, &out, err);
    size_t root = out.size;
    if (ok && !scheme_length(path) && *path != '/') {
        const char *earlier = vk_conf_get(hadoop, VK_WORKING_FOLDER_KEY);
        char *here = earlier ? vk_strdup(earlier) : getcwd(NULL, 0);
        ok = here || vk_fail_errno(err, "cannot find the working folder for %s", path);
        if (here) put_names(&out, root, here);
        free(here);
    }
    if (!ok) {
        vk_buf_free(&out);
        return NULL;
    }
    put_names(&out, root, scheme_length(path) ? vk_path_within(path) : path);
    if (out.size == root) vk_buf_put_u8(&out, '/');
    return vk_buf_take_text(&out);
}
