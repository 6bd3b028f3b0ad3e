/* HDFS as a store. */
#include "fs/hdfs/webhdfs.h"

#include "fs/output/committer.h"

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
    info->version.id = (uint64_t)vk_json_int(status, "fileId", 0);
    return info->size >= 0;
}

static bool get_status(vk_webhdfs *hdfs, const char *path, vk_file_info *info, vk_error *err)
{
    return vk_webhdfs_call(hdfs, &(vk_webhdfs_request){"GET", path, "GETFILESTATUS"}, err) &&
           (read_status(vk_json_get(hdfs->json, "FileStatus"), info) || malformed(path, err));
}

static bool hdfs_stat(const vk_conf *conf, const char *path, vk_file_info *info, vk_error *err)
{
    vk_webhdfs hdfs;
    bool ok = vk_webhdfs_open(&hdfs, conf, path, err) && get_status(&hdfs, path, info, err);
    if (ok) info->path = vk_strdup(path);
    vk_webhdfs_close(&hdfs);
    return ok;
}

static bool add_entries(const char *folder, const vk_json *listing, vk_file_infos *out,
                        vk_error *err)
{
    const vk_json *entries = vk_json_path(listing, "FileStatuses.FileStatus");
    VK_JSON_EACH (entry, entries) {
        vk_file_info info;
        const char *name = vk_json_text(entry, "pathSuffix", "");
        if (!*name) return vk_fail(err, VK_NOT_FOUND, "%s is not a folder", folder);
        if (!read_status(entry, &info) || strchr(name, '/') || strcmp(name, "..") == 0)
            return malformed(folder, err);
        info.path = vk_fs_join(folder, name);
        VK_PUSH(out, info);
    }
    return entries || malformed(folder, err);
}

static bool list_in_pages(vk_webhdfs *hdfs, const char *folder, vk_file_infos *out, vk_error *err)
{
    for (const char *last = NULL;;) {
        /* Hadoop documents the first spelling, but 3.5 heeds only the second. */
        vk_webhdfs_request request = {
            "GET", folder, "LISTSTATUS_BATCH", {"startAfter", last, "startafter", last}};
        size_t before = out->count;
        if (!vk_webhdfs_call(hdfs, &request, err)) return false;
        const vk_json *page = vk_json_get(hdfs->json, "DirectoryListing");
        if (!add_entries(folder, vk_json_get(page, "partialListing"), out, err)) return false;
        if (vk_json_int(page, "remainingEntries", 0) <= 0) return true;
        const char *next = out->count > before ? vk_fs_name(VK_LAST(out).path) : NULL;
        if (!next || (last && strcmp(next, last) <= 0))
            return vk_fail(err, VK_IO, "%s: the server's listing does not move on", folder);
        last = next;
    }
}

/* Old servers and some gateways give a listing only whole. */
static bool hdfs_list(const vk_conf *conf, const char *folder, const char *prefix,
                      vk_file_infos *out, vk_error *err)
{
    (void)prefix;
    vk_webhdfs hdfs;
    bool ok = vk_webhdfs_open(&hdfs, conf, folder, err);
    if (ok && !list_in_pages(&hdfs, folder, out, err))
        ok = (err->code == VK_UNSUPPORTED || err->code == VK_INVALID) &&
             vk_webhdfs_call(&hdfs, &(vk_webhdfs_request){"GET", folder, "LISTSTATUS"}, err) &&
             add_entries(folder, hdfs.json, out, err);
    vk_webhdfs_close(&hdfs);
    return ok;
}

typedef struct file_source {
    vk_remote_source remote;
    vk_webhdfs hdfs;
} file_source;

/* Only by its size can a reply that stops early be told from the file's end. It may have grown. */
static bool check_file(file_source *self, vk_error *err)
{
    vk_file_info *known = &self->remote.file, now = {.path = known->path};
    if (!get_status(&self->hdfs, known->path, &now, err)) return false;
    if (now.is_folder) return vk_fail(err, VK_INVALID, "%s is a folder", known->path);
    if (now.size < known->size ||
        (known->version.id && now.version.id && now.version.id != known->version.id))
        return vk_fail_replaced(err) || vk_error_wrap(err, "%s", known->path);
    *known = now;
    self->remote.end = VK_MIN(self->remote.end, now.size);
    return true;
}

static bool request_range(vk_remote_source *remote, vk_error *err)
{
    file_source *self = (file_source *)remote;
    if (!check_file(self, err)) return false;
    char offset[24], length[24];
    snprintf(offset, sizeof offset, "%" PRId64, remote->offset);
    snprintf(length, sizeof length, "%" PRId64, remote->end - remote->offset);
    vk_webhdfs_request request = {
        "GET", remote->file.path, "OPEN", {"offset", offset, "length", length}};
    return remote->offset >= remote->end ||
           vk_webhdfs_read(&self->hdfs, &request, &remote->reply, err);
}

static void free_source(vk_remote_source *remote)
{
    file_source *self = (file_source *)remote;
    vk_webhdfs_close(&self->hdfs);
    free(self);
}

static vk_source *hdfs_open(const vk_conf *conf, const vk_file_info *file, int64_t offset,
                            int64_t length, vk_error *err)
{
    file_source *self = VK_NEW(file_source);
    if (!vk_webhdfs_open(&self->hdfs, conf, file->path, err)) {
        free_source(&self->remote);
        return NULL;
    }
    self->remote = (vk_remote_source){.request = request_range,
                                      .free = free_source,
                                      .lease = &self->hdfs.lease,
                                      .retries = self->hdfs.retries};
    return vk_remote_source_start(&self->remote, file, offset, length, err);
}

static bool exists(vk_webhdfs *hdfs, const char *path)
{
    return get_status(hdfs, path, &(vk_file_info){0}, &(vk_error){0});
}

static bool remove_path(vk_webhdfs *hdfs, const char *path, bool recursive, vk_error *err)
{
    vk_webhdfs_request request = {
        "DELETE", path, "DELETE", {"recursive", recursive ? "true" : "false"}};
    return vk_webhdfs_call(hdfs, &request, err) &&
           (vk_json_bool(hdfs->json, "boolean", false) || !exists(hdfs, path) ||
            vk_fail(err, VK_IO, "HDFS did not remove %s", path));
}

/* With options, a NameNode gives reasons. A gateway ignores them and says only true or false. */
static bool ask_to_rename(vk_webhdfs *hdfs, const char *from, const char *to, bool replaces,
                          vk_error *err)
{
    vk_webhdfs_request request = {
        "PUT",
        from,
        "RENAME",
        {"destination", vk_path_within(to), "renameoptions", replaces ? "OVERWRITE" : "NONE"},
        .may_be_silent = true};
    if (vk_webhdfs_call(hdfs, &request, err) &&
        (vk_json_bool(hdfs->json, "boolean", true) ||
         vk_fail(err, VK_INVALID, "HDFS did not rename %s to %s", from, to)))
        return true;
    /* A first try may have worked although its reply was lost. */
    vk_error absent;
    return !vk_is_transient(err) && !get_status(hdfs, from, &(vk_file_info){0}, &absent) &&
           absent.code == VK_NOT_FOUND && exists(hdfs, to);
}

static bool rename_path(vk_webhdfs *hdfs, const char *from, const char *to, vk_error *err)
{
    vk_file_info source = {0}, target = {0};
    if (!get_status(hdfs, from, &source, err)) return false;
    /* A gateway would move it into that folder. */
    if (source.is_folder && exists(hdfs, to))
        return vk_fail(err, VK_EXISTS, "%s already exists", to);
    if (ask_to_rename(hdfs, from, to, !source.is_folder, err)) return true;
    bool in_the_way = !source.is_folder && err->code == VK_INVALID &&
                      get_status(hdfs, to, &target, &(vk_error){0}) && !target.is_folder;
    return in_the_way && remove_path(hdfs, to, false, err) &&
           ask_to_rename(hdfs, from, to, true, err);
}

static bool hdfs_rename(const vk_conf *conf, const char *from, const char *to, vk_error *err)
{
    if (strcmp(from, to) == 0) return true;
    vk_webhdfs hdfs;
    bool ok = vk_webhdfs_open(&hdfs, conf, from, err) && rename_path(&hdfs, from, to, err);
    vk_webhdfs_close(&hdfs);
    return ok;
}

static bool hdfs_remove(const vk_conf *conf, const char *path, bool recursive, vk_error *err)
{
    vk_webhdfs hdfs;
    bool ok = vk_webhdfs_open(&hdfs, conf, path, err) && remove_path(&hdfs, path, recursive, err);
    vk_webhdfs_close(&hdfs);
    return ok;
}

static bool hdfs_make_folders(const vk_conf *conf, const char *path, mode_t mode, vk_error *err)
{
    vk_webhdfs hdfs;
    vk_hdfs_permission permission;
    vk_webhdfs_request request = {"PUT", path, "MKDIRS", {VK_HDFS_PERMISSION_QUERY(permission)}};
    bool ok = vk_webhdfs_open(&hdfs, conf, path, err) &&
              vk_hdfs_permission_of(conf, mode, 0777, &permission, err) &&
              vk_webhdfs_call(&hdfs, &request, err) &&
              (vk_json_bool(hdfs.json, "boolean", false) ||
               vk_fail(err, VK_IO, "HDFS did not create the folder %s", path));
    vk_webhdfs_close(&hdfs);
    return ok;
}

/* The documented operation, and the one that servers had before it. */
static const struct {
    const char *operation, *blocks, *offset, *nodes;
} locators[] = {
    {"GETFILEBLOCKLOCATIONS", "BlockLocations.BlockLocation", "offset", "hosts"},
    {"GET_BLOCK_LOCATIONS", "LocatedBlocks.locatedBlocks", "startOffset", "locations"},
};

/* A gateway may offer neither, and then tasks run anywhere. */
static bool hdfs_locate(const vk_conf *conf, const char *path, vk_block_locations *out,
                        vk_error *err)
{
    vk_webhdfs hdfs;
    bool ok = vk_webhdfs_open(&hdfs, conf, path, err);
    const vk_json *blocks = NULL;
    for (size_t i = 0; ok && !blocks && i < VK_COUNT(locators); i++) {
        ok = vk_webhdfs_call(&hdfs, &(vk_webhdfs_request){"GET", path, locators[i].operation},
                             err) ||
             !vk_is_transient(err);
        blocks = vk_json_path(hdfs.json, locators[i].blocks);
        VK_JSON_EACH (block, blocks) {
            vk_block_location place = {.offset = vk_json_int(block, locators[i].offset, 0)};
            VK_JSON_EACH (node, vk_json_get(block, locators[i].nodes)) {
                const char *host = vk_json_as_text(node, vk_json_text(node, "hostName", NULL));
                if (host) VK_PUSH(&place.hosts, vk_strdup(host));
            }
            VK_PUSH(out, place);
        }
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
