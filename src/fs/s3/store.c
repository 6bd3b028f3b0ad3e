/* S3 as a file system. A folder is a prefix that some key has, perhaps only the marker "name/". */
#include "fs/s3/bucket.h"

#include "base/log.h"
#include "base/text/text.h"
#include "fs/s3/credentials.h"

#include <inttypes.h>
#include <strings.h>

/* Takes `key`. A prefix's entry has no `object`. */
typedef bool entry_visitor(vk_bucket *bucket, char *key, const vk_xml *object, void *user,
                           vk_error *err);

typedef struct listing {
    const char *prefix;
    const char *delimiter; /* NULL for every key, at any depth. */
    bool first_only;
    entry_visitor *visit;
    void *user;
    size_t count;
    vk_map tokens; /* The hashes of those that were used. */
} listing;

static bool visit_page(vk_bucket *bucket, listing *self, const vk_xml *page, vk_error *err)
{
    for (const vk_xml *entry = page->children; entry; entry = entry->next) {
        bool is_object = strcmp(entry->name, "Contents") == 0;
        if (!is_object && strcmp(entry->name, "CommonPrefixes") != 0) continue;
        self->count++;
        if (!self->visit) continue;
        char *key = vk_s3_listed_key(page, vk_xml_child(entry, is_object ? "Key" : "Prefix"));
        if (!vk_starts_with(key, self->prefix)) {
            free(key);
            return vk_fail(err, VK_IO, "%s: the server lists keys that were not asked for",
                           bucket->root);
        }
        if (!self->visit(bucket, key, is_object ? entry : NULL, self->user, err)) return false;
    }
    return true;
}

/* Replaces `*token` by that of the next page, or by NULL after the last. */
static bool turn_page(const vk_bucket *bucket, listing *self, const vk_xml *page, char **token,
                      vk_error *err)
{
    const char *truncated = vk_xml_child_text(page, "IsTruncated");
    const char *next = vk_xml_child_text(page, "NextContinuationToken");
    bool more = truncated ? strcasecmp(truncated, "true") == 0 : next && *next;
    if (more &&
        (!next || !*next || vk_map_put(&self->tokens, vk_hash_bytes(vk_bytes_of(next)), self)))
        return vk_fail(err, VK_IO, "%s: the server cut a listing short and gave no way to go on",
                       bucket->root);
    free(*token);
    *token = more ? vk_strdup(next) : NULL;
    return true;
}

static bool list_keys(vk_bucket *bucket, listing *self, vk_error *err)
{
    char *token = NULL;
    bool ok;
    do {
        vk_s3_request request = {"GET", "",
                                 .query = {"continuation-token", token, "delimiter",
                                           self->delimiter, "encoding-type", "url", "list-type",
                                           "2", "max-keys", self->first_only ? "2" : NULL, "prefix",
                                           self->prefix},
                                 .answer = "ListBucketResult"};
        vk_s3_reply reply;
        ok = vk_s3_call(bucket, &request, &reply, err) &&
             visit_page(bucket, self, reply.xml, err) &&
             turn_page(bucket, self, reply.xml, &token, err);
        vk_s3_reply_free(&reply);
    } while (ok && token && !(self->first_only && self->count));
    vk_map_free(&self->tokens);
    free(token);
    return ok;
}

static char *folder_prefix(const char *path, const char *names)
{
    const char *key = vk_s3_key(path);
    return vk_format("%s%s%s", key, *key ? "/" : "", names);
}

static int64_t number_in(const char *text)
{
    int64_t number;
    return text && vk_parse_int(text, &number) ? number : -1;
}

/* Of an entity tag, which servers give with or without quotes. */
static uint64_t version_of(const char *tag)
{
    if (!tag || !*tag) return 0;
    const char *quote = strchr(tag, '"'), *start = quote ? quote + 1 : tag;
    return vk_hash_bytes((vk_bytes){(const uint8_t *)start, strcspn(start, "\"")});
}

/* What a reply says of its object. A size that it does not give is -1. */
typedef struct extent {
    int64_t first, size;
    bool is_range;
} extent;

static extent extent_of(const vk_http_reply *reply)
{
    const char *range = vk_http_reply_header(reply, "Content-Range"); /* "bytes 5-9/20" */
    const char *slash = range && vk_starts_with(range, "bytes ") ? strchr(range, '/') : NULL;
    if (slash)
        return (extent){strtoll(range + strlen("bytes "), NULL, 10), number_in(slash + 1), true};
    if (reply->status == 206) return (extent){-1, -1};
    return (extent){0, number_in(vk_http_reply_header(reply, "Content-Length"))};
}

/* `info->path` is left alone. */
static bool stat_object(vk_bucket *bucket, const char *key, vk_file_info *info, vk_error *err)
{
    vk_s3_reply reply;
    bool ok = vk_s3_call(bucket, &(vk_s3_request){"HEAD", key}, &reply, err);
    info->size = reply.http.status == 416 ? 0 : extent_of(&reply.http).size;
    info->modified_ms = vk_aws_time_ms(vk_http_reply_header(&reply.http, "Last-Modified"));
    info->version.id = version_of(vk_http_reply_header(&reply.http, "ETag"));
    vk_s3_reply_free(&reply);
    return ok && (info->size >= 0 ||
                  vk_fail(err, VK_IO, "%s/%s: the server gave no size", bucket->root, key));
}

/* If it is not one, the error about the object stands, unless the listing's is news. */
static bool stat_folder(vk_bucket *bucket, const char *path, vk_error *err)
{
    char *prefix = folder_prefix(path, "");
    listing keys = {prefix, "/", .first_only = true};
    vk_error second;
    bool listed = list_keys(bucket, &keys, &second), found = listed && (keys.count || !*prefix);
    if (!listed && (!*prefix || err->code == VK_NOT_FOUND)) *err = second;
    if (!found && err->code == VK_NOT_FOUND) vk_fail(err, VK_NOT_FOUND, "%s does not exist", path);
    free(prefix);
    return found;
}

/* A role may be refused every key outside a folder, the folder's own name among them. */
static bool s3_stat(const vk_conf *conf, const char *path, vk_file_info *info, vk_error *err)
{
    vk_bucket bucket;
    bool ok = vk_bucket_open(&bucket, conf, path, err), is_root = !*vk_s3_key(path);
    *info = (vk_file_info){.block_size = vk_conf_int(&bucket.conf, VK_SET_S3_BLOCK_SIZE)};
    if (ok && (is_root || !stat_object(&bucket, vk_s3_key(path), info, err))) {
        ok = (is_root || !vk_is_transient(err)) && stat_folder(&bucket, path, err);
        *info = (vk_file_info){.is_folder = true};
    }
    if (ok) info->path = vk_strdup(path);
    vk_bucket_close(&bucket);
    return ok;
}

typedef struct gathering {
    const char *folder_prefix;
    int64_t block_size;
    vk_file_infos *out;
} gathering;

static bool gather(vk_bucket *bucket, char *key, const vk_xml *object, void *user, vk_error *err)
{
    const gathering *self = user;
    int64_t size = object ? number_in(vk_xml_child_text(object, "Size")) : 0;
    bool ok =
        size >= 0 || vk_fail(err, VK_IO, "%s: the server's listing is malformed", bucket->root);
    char *name = key + strlen(self->folder_prefix);
    /* Neither the folder's own marker, nor one that EMR or s3n left for a folder within it. */
    if (ok && *name && !vk_ends_with(name, "_$folder$")) {
        bool is_folder = vk_ends_with(name, "/");
        if (is_folder) name[strlen(name) - 1] = '\0';
        if (!*name || strchr(name, '/') || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            vk_log(VK_LOG_WARN, "skipping %s/%s, which no path can name", bucket->root, key);
        else
            VK_PUSH(self->out,
                    (vk_file_info){vk_format("%s/%s", bucket->root, key),
                                   size,
                                   vk_aws_time_ms(vk_xml_child_text(object, "LastModified")),
                                   self->block_size,
                                   is_folder,
                                   {version_of(vk_xml_child_text(object, "ETag"))}});
    }
    free(key);
    return ok;
}

static bool s3_list(const vk_conf *conf, const char *folder, const char *prefix, vk_file_infos *out,
                    vk_error *err)
{
    vk_bucket bucket;
    bool ok = vk_bucket_open(&bucket, conf, folder, err);
    char *all = folder_prefix(folder, ""), *wanted = folder_prefix(folder, prefix);
    gathering found = {all, vk_conf_int(&bucket.conf, VK_SET_S3_BLOCK_SIZE), out};
    listing keys = {wanted, "/", .visit = gather, .user = &found};
    ok = ok && list_keys(&bucket, &keys, err);
    if (ok && !keys.count && *all && !*prefix)
        ok = vk_fail(err, VK_NOT_FOUND, "%s does not exist", folder);
    free(all);
    free(wanted);
    vk_bucket_close(&bucket);
    return ok;
}

typedef struct object_source {
    vk_remote_source remote;
    vk_bucket bucket;
    char *if_match; /* Once a reply has come. */
} object_source;

/* A few servers list other tags than they send with the objects. */
static bool is_still_listed(const object_source *self)
{
    const vk_file_info *known = &self->remote.file;
    char *folder = vk_path_parent(known->path);
    vk_file_infos files = {0};
    bool found = false;
    s3_list(&self->bucket.conf, folder, vk_fs_name(known->path), &files, &(vk_error){0});
    VK_EACH (file, &files)
        found |= strcmp(file->path, known->path) == 0 && file->version.id == known->version.id;
    vk_file_infos_free(&files);
    free(folder);
    return found;
}

static bool check_version(object_source *self, const char *tag, vk_error *err)
{
    vk_file_info *known = &self->remote.file;
    uint64_t version = version_of(tag);
    if (!version) return true;
    if (known->version.id && version != known->version.id &&
        (self->if_match || !is_still_listed(self)))
        return vk_fail_replaced(err);
    known->version.id = version;
    if (!self->if_match) self->if_match = vk_format("if-match:%s", tag);
    return true;
}

static bool accept_range(void *user, const vk_http_reply *reply, vk_error *err)
{
    object_source *self = user;
    vk_remote_source *remote = &self->remote;
    vk_file_info *known = &remote->file;
    extent sent = extent_of(reply);
    if (sent.size < 0 && known->size) sent.size = known->size;
    if (!check_version(self, vk_http_reply_header(reply, "ETag"), err)) return false;
    bool resized = known->size && sent.size != known->size;
    if (resized && sent.is_range) return vk_fail_replaced(err);
    if (resized)
        return vk_fail(err, VK_IO, "the server offers %" PRId64 " bytes of an object of %" PRId64,
                       sent.size, known->size);
    if (sent.first < 0 || sent.first > remote->offset || sent.size < 0)
        return vk_fail(err, VK_IO, "the server did not send the range that was asked for");
    known->size = sent.size;
    remote->end = VK_MIN(remote->end, sent.size);
    remote->unwanted = remote->offset - sent.first;
    return true;
}

static bool request_range(vk_remote_source *remote, vk_error *err)
{
    object_source *self = (object_source *)remote;
    if (remote->file.size) remote->end = VK_MIN(remote->end, remote->file.size);
    if (remote->offset >= remote->end) return true;
    char *range = remote->end == VK_TO_END ? vk_format("range:bytes=%" PRId64 "-", remote->offset)
                                           : vk_format("range:bytes=%" PRId64 "-%" PRId64,
                                                       remote->offset, remote->end - 1);
    vk_s3_request request = {"GET", vk_s3_key(remote->file.path),
                             .headers = {range, self->if_match}, .accept = accept_range,
                             .user = self};
    vk_s3_reply reply;
    bool ok = vk_s3_call(&self->bucket, &request, &reply, err);
    if (ok) {
        remote->reply = reply.http;
        reply.http = (vk_http_reply){0};
    } else if (reply.http.status == 416 && !remote->file.size) {
        remote->end = remote->offset; /* The object ends before the range begins. */
        ok = true;
    } else if (reply.http.status == 416 || reply.http.status == 412) {
        vk_fail_replaced(err);
        vk_error_wrap(err, "%s", remote->file.path);
    }
    vk_s3_reply_free(&reply);
    free(range);
    return ok;
}

static void free_source(vk_remote_source *remote)
{
    object_source *self = (object_source *)remote;
    vk_bucket_close(&self->bucket);
    free(self->if_match);
    free(self);
}

static vk_source *s3_open(const vk_conf *conf, const vk_file_info *file, int64_t offset,
                          int64_t length, vk_error *err)
{
    object_source *self = VK_NEW(object_source);
    if (!vk_bucket_open(&self->bucket, conf, file->path, err)) {
        free_source(&self->remote);
        return NULL;
    }
    self->remote =
        (vk_remote_source){.request = request_range,
                           .free = free_source,
                           .lease = &self->bucket.lease,
                           .retries = vk_conf_int(&self->bucket.conf, VK_SET_S3_RETRIES)};
    return vk_remote_source_start(&self->remote, file, offset, length, err);
}

static vk_sink *s3_create(const vk_conf *conf, const char *path, bool make_folders, mode_t mode,
                          vk_error *err)
{
    (void)make_folders, (void)mode;
    return vk_s3_upload(conf, path, NULL, err);
}

static bool delete_key(vk_bucket *bucket, const char *key, vk_error *err)
{
    return vk_s3_call(bucket, &(vk_s3_request){"DELETE", key}, NULL, err) ||
           err->code == VK_NOT_FOUND;
}

static bool delete_listed(vk_bucket *bucket, char *key, const vk_xml *object, void *user,
                          vk_error *err)
{
    (void)object, (void)user;
    bool ok = delete_key(bucket, key, err);
    free(key);
    return ok;
}

static bool s3_remove(const vk_conf *conf, const char *path, bool recursive, vk_error *err)
{
    vk_bucket bucket;
    char *prefix = folder_prefix(path, "");
    listing keys = {prefix, .visit = delete_listed};
    bool ok = vk_bucket_open(&bucket, conf, path, err) &&
              delete_key(&bucket, vk_s3_key(path), err) &&
              (!recursive || list_keys(&bucket, &keys, err));
    free(prefix);
    vk_bucket_close(&bucket);
    return ok;
}

static bool copy_key(vk_bucket *bucket, const char *from, const char *to, vk_error *err)
{
    vk_buf source = {0};
    vk_buf_printf(&source, "x-amz-copy-source:/%s/", bucket->name);
    vk_url_escape(&source, from, "/");
    vk_s3_request copy = {"PUT", to, .headers = {vk_buf_text(&source)},
                          .answer = "CopyObjectResult", .creates = true};
    bool ok = vk_s3_call(bucket, &copy, NULL, err);
    vk_buf_free(&source);
    return ok;
}

static bool keep_listed(vk_bucket *bucket, char *key, const vk_xml *object, void *user,
                        vk_error *err)
{
    (void)bucket, (void)object, (void)err;
    VK_PUSH((vk_strings *)user, key);
    return true;
}

/* Nothing is deleted until everything has been copied. `err` says that `from` is no object. */
static bool rename_folder(vk_bucket *bucket, const char *from, const char *to, vk_error *err)
{
    char *prefix = folder_prefix(from, "");
    vk_strings keys = {0};
    bool ok = list_keys(bucket, &(listing){prefix, .visit = keep_listed, .user = &keys}, err) &&
              keys.count;
    if (ok && vk_starts_with(vk_s3_key(to), prefix))
        ok = vk_fail(err, VK_INVALID, "cannot move %s into itself", from);
    else if (ok && stat_folder(bucket, to, err))
        ok = vk_fail(err, VK_EXISTS, "%s already exists", to);
    else if (ok)
        ok = err->code == VK_NOT_FOUND;
    VK_EACH (key, &keys) {
        char *goal = folder_prefix(to, *key + strlen(prefix));
        ok = ok && copy_key(bucket, *key, goal, err);
        free(goal);
    }
    VK_EACH (key, &keys) ok = ok && delete_key(bucket, *key, err);
    vk_strings_free(&keys);
    free(prefix);
    return ok;
}

static bool s3_rename(const vk_conf *conf, const char *from, const char *to, vk_error *err)
{
    if (strcmp(from, to) == 0) return true;
    vk_bucket bucket;
    bool ok = vk_bucket_open(&bucket, conf, from, err) &&
              (copy_key(&bucket, vk_s3_key(from), vk_s3_key(to), err)
                   ? delete_key(&bucket, vk_s3_key(from), err)
                   : err->code == VK_NOT_FOUND && rename_folder(&bucket, from, to, err));
    vk_bucket_close(&bucket);
    return ok;
}

static bool s3_make_folders(const vk_conf *conf, const char *path, mode_t mode, vk_error *err)
{
    (void)mode;
    vk_bucket bucket;
    char *marker = folder_prefix(path, "");
    bool ok =
        vk_bucket_open(&bucket, conf, path, err) &&
        (*marker ? vk_s3_call(&bucket, &(vk_s3_request){"PUT", marker, .creates = true}, NULL, err)
                 : stat_folder(&bucket, path, err));
    free(marker);
    vk_bucket_close(&bucket);
    return ok;
}

const vk_store vk_s3_store = {
    .stat = s3_stat,
    .list = s3_list,
    .open = s3_open,
    .create = s3_create,
    .rename = s3_rename,
    .remove = s3_remove,
    .make_folders = s3_make_folders,
    .committer = &vk_s3_committer,
};
