/* HDFS as a store. */
#include "fs/hdfs/webhdfs.h"

#include "fs/committer.h"

#include <inttypes.h>
#include <stdio.h>

static bool malformed(const char *path, vk_error *err)
{
    return vk_fail(err, VK_IO, "%s: the server's reply is not WebHDFS", path);
}

/* Leaves `info->path` alone. */
static bool read_status(const vk_json *status, vk_file_info *info)
{
    info->size = vk_json_int(status, "length", -1);
    info->modified_ms = vk_json_int(status, "modificationTime", 0);
    info->block_size = vk_json_int(status, "blockSize", 0);
    if (info->block_size <= 0) info->block_size = 128 * VK_MIB;
    info->is_folder = strcmp(vk_json_text(status, "type", ""), "DIRECTORY") == 0;
    return info->size >= 0;
}

static bool get_status(vk_webhdfs *hdfs, const char *path, vk_file_info *info, vk_error *err)
{
    const vk_json *json;
    return vk_webhdfs_call(hdfs, &(vk_webhdfs_request){"GET", path, "GETFILESTATUS"}, &json, err) &&
           (read_status(vk_json_get(json, "FileStatus"), info) || malformed(path, err));
}

static bool hdfs_stat(const vk_conf *conf, const char *path, vk_file_info *info, vk_error *err)
{
    vk_webhdfs hdfs;
    bool ok = vk_webhdfs_open(&hdfs, conf, path, err) && get_status(&hdfs, path, info, err);
    if (ok) info->path = vk_strdup(path);
    vk_webhdfs_close(&hdfs);
    return ok;
}

/* Lists what comes after the name `*last`. Sets it to where the next page starts, or to NULL. */
static bool list_page(vk_webhdfs *hdfs, const char *folder, char **last, vk_file_infos *out,
                      vk_error *err)
{
    /* Hadoop documents "startAfter", but 3.5 ignores that spelling. */
    vk_webhdfs_request request = {"GET", folder, "LISTSTATUS_BATCH", {"startafter", *last}};
    const vk_json *json;
    if (!vk_webhdfs_call(hdfs, &request, &json, err)) return false;
    const vk_json *page = vk_json_get(json, "DirectoryListing");
    const vk_json *entries = vk_json_path(page, "partialListing.FileStatuses.FileStatus");
    const char *name = "";
    VK_JSON_EACH (entry, entries) {
        vk_file_info info;
        name = vk_json_text(entry, "pathSuffix", "");
        if (!*name) return vk_fail(err, VK_NOT_FOUND, "%s is not a folder", folder);
        if (!read_status(entry, &info) || strchr(name, '/') || strcmp(name, "..") == 0)
            return malformed(folder, err);
        info.path = vk_fs_join(folder, name);
        VK_PUSH(out, info);
    }
    bool more = vk_json_int(page, "remainingEntries", 0) > 0;
    if (!entries || (more && (!*name || (*last && strcmp(name, *last) == 0))))
        return malformed(folder, err);
    free(*last);
    *last = more ? vk_strdup(name) : NULL;
    return true;
}

static bool hdfs_list(const vk_conf *conf, const char *folder, const char *prefix,
                      vk_file_infos *out, vk_error *err)
{
    (void)prefix;
    vk_webhdfs hdfs;
    char *last = NULL;
    bool ok = vk_webhdfs_open(&hdfs, conf, folder, err);
    for (bool more = true; ok && more; more = last) ok = list_page(&hdfs, folder, &last, out, err);
    free(last);
    vk_webhdfs_close(&hdfs);
    return ok;
}

typedef struct file_source {
    vk_remote_source remote;
    vk_webhdfs hdfs;
    char *path;
} file_source;

static bool request_range(vk_remote_source *remote, vk_error *err)
{
    file_source *self = (file_source *)remote;
    char offset[24], length[24];
    snprintf(offset, sizeof offset, "%" PRId64, remote->offset);
    snprintf(length, sizeof length, "%" PRId64, remote->end - remote->offset);
    vk_webhdfs_request request = {"GET", self->path, "OPEN", {"offset", offset, "length", length}};
    return vk_webhdfs_read(&self->hdfs, &request, &remote->reply, err);
}

static void free_source(vk_remote_source *remote)
{
    file_source *self = (file_source *)remote;
    vk_webhdfs_close(&self->hdfs);
    free(self->path);
    free(self);
}

/* The size is asked for first: only so can a reply that stops early be told from the file's end. */
static vk_source *hdfs_open(const vk_conf *conf, const char *path, int64_t offset, int64_t length,
                            vk_error *err)
{
    file_source *self = VK_NEW(file_source);
    vk_file_info info = {0};
    if (!vk_webhdfs_open(&self->hdfs, conf, path, err) ||
        !get_status(&self->hdfs, path, &info, err) ||
        (info.is_folder && !vk_fail(err, VK_INVALID, "%s is a folder", path))) {
        free_source(&self->remote);
        return NULL;
    }
    self->path = vk_strdup(path);
    self->remote = (vk_remote_source){
        .request = request_range,
        .free = free_source,
        .client = self->hdfs.lease.client,
        .path = self->path,
        .offset = offset,
        .end = VK_MIN(offset + length, info.size),
        .retries = self->hdfs.retries,
    };
    return vk_remote_source_start(&self->remote, err);
}

static bool hdfs_rename(const vk_conf *conf, const char *from, const char *to, vk_error *err)
{
    vk_webhdfs hdfs;
    vk_file_info info = {0};
    bool ok = vk_webhdfs_open(&hdfs, conf, from, err) && get_status(&hdfs, from, &info, err);
    /* With options, HDFS gives reasons, and does not move a folder into one that exists. */
    vk_webhdfs_request request = {"PUT",
                                  from,
                                  "RENAME",
                                  {"destination", vk_path_within(to), "renameoptions",
                                   info.is_folder ? "NONE" : "OVERWRITE"}};
    if (ok && !vk_webhdfs_call(&hdfs, &request, NULL, err)) {
        /* The source was there a moment ago: a first try worked, and its reply was lost. */
        vk_error absent;
        ok = err->code == VK_NOT_FOUND && get_status(&hdfs, to, &info, &absent);
    }
    vk_webhdfs_close(&hdfs);
    return ok;
}

static bool change(const vk_conf *conf, const vk_webhdfs_request *request, bool *done,
                   vk_error *err)
{
    vk_webhdfs hdfs;
    const vk_json *json = NULL;
    bool ok = vk_webhdfs_open(&hdfs, conf, request->path, err) &&
              vk_webhdfs_call(&hdfs, request, &json, err);
    *done = vk_json_bool(json, "boolean", false);
    vk_webhdfs_close(&hdfs);
    return ok;
}

static bool hdfs_remove(const vk_conf *conf, const char *path, bool recursive, vk_error *err)
{
    vk_webhdfs_request request = {
        "DELETE", path, "DELETE", {"recursive", recursive ? "true" : "false"}};
    bool was_there;
    return change(conf, &request, &was_there, err);
}

static bool hdfs_make_folders(const vk_conf *conf, const char *path, vk_error *err)
{
    bool made;
    return change(conf, &(vk_webhdfs_request){"PUT", path, "MKDIRS"}, &made, err) &&
           (made || vk_fail(err, VK_IO, "HDFS did not create the folder %s", path));
}

/* This operation, which Hadoop's own client uses, is the one that every version has. */
static bool hdfs_locate(const vk_conf *conf, const char *path, vk_block_places *out, vk_error *err)
{
    vk_webhdfs hdfs;
    const vk_json *json = NULL;
    bool ok = vk_webhdfs_open(&hdfs, conf, path, err);
    if (ok && !vk_webhdfs_call(&hdfs, &(vk_webhdfs_request){"GET", path, "GET_BLOCK_LOCATIONS"},
                               &json, err))
        ok = err->code == VK_INVALID; /* A gateway may not offer it. */
    VK_JSON_EACH (block, vk_json_path(json, "LocatedBlocks.locatedBlocks")) {
        vk_block_place place = {.offset = vk_json_int(block, "startOffset", 0)};
        VK_JSON_EACH (node, vk_json_get(block, "locations")) {
            const char *host = vk_json_text(node, "hostName", NULL);
            if (host) VK_PUSH(&place.hosts, vk_strdup(host));
        }
        VK_PUSH(out, place);
    }
    vk_webhdfs_close(&hdfs);
    return ok;
}

const vk_store vk_hdfs_store = {
    .stat = hdfs_stat,
    .list = hdfs_list,
    .open = hdfs_open,
    .create = vk_hdfs_create,
    .rename = hdfs_rename,
    .remove = hdfs_remove,
    .make_folders = hdfs_make_folders,
    .locate = hdfs_locate,
    .committer = &vk_rename_committer,
};
