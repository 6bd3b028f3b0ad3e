/* Copies between stores. */
#include "fs/store.h"

#include "base/io/file.h"
#include "net/http_client.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COPY_STEP = 256 << 10, MAX_DEPTH = 64, DOWNLOAD_RETRIES = 3 };

static bool copy_stream(const vk_conf *conf, vk_source *source, const char *to, vk_error *err)
{
    vk_sink *sink = vk_fs_create(conf, to, err);
    uint8_t *room = vk_alloc(COPY_STEP);
    bool ok = sink != NULL;
    for (ssize_t got = 1; ok && got;) {
        got = source->read(source, room, COPY_STEP, err);
        ok = got > 0 ? sink->write(sink, (vk_bytes){room, (size_t)got}, err)
                     : got == 0 && sink->finish(sink, err);
    }
    free(room);
    vk_sink_close(sink);
    return ok;
}

bool vk_fs_copy(const vk_conf *conf, const char *from, const char *to, vk_error *err)
{
    vk_source *source = vk_fs_open(conf, from, 0, VK_TO_END, err);
    bool ok = source && copy_stream(conf, source, to, err);
    vk_source_close(source);
    return ok;
}

/* Fetched files may be programs, so they are executable, as in Spark. */
static bool save(vk_source *source, const char *to, vk_error *err)
{
    static atomic_uint drafts;
    char *draft = vk_format("%.*s.fetching-%d-%u", (int)(vk_fs_name(to) - to), to, (int)getpid(),
                            atomic_fetch_add(&drafts, 1));
    struct stat status;
    bool ok = copy_stream(NULL, source, draft, err);
    if (ok && (stat(draft, &status) != 0 ||
               chmod(draft, status.st_mode | (status.st_mode & 0444) >> 2) != 0 ||
               rename(draft, to) != 0))
        ok = vk_fail_errno(err, "cannot write %s", to);
    if (!ok) unlink(draft);
    free(draft);
    return ok;
}

static bool download_url(const char *url, const char *to, vk_error *err)
{
    vk_http_client *client = vk_http_client_new(&(vk_http_client_options){0}, err);
    vk_http_request request = {.url = url, .follow_redirects = true, .retries = DOWNLOAD_RETRIES};
    vk_http_reply reply = {0};
    bool ok = client && vk_http_open(client, &request, &reply, err);
    if (ok && reply.status != 200)
        ok = vk_fail(err, reply.status == 404 ? VK_NOT_FOUND : VK_IO,
                     "cannot download %s: HTTP status %d", vk_url_show(url).text, reply.status);
    ok = ok && save(reply.stream, to, err);
    vk_http_reply_free(&reply);
    vk_http_client_free(client);
    return ok;
}

static bool download_entry(const vk_conf *conf, const vk_file_info *from, const char *to, int depth,
                           vk_error *err)
{
    if (!from->is_folder) {
        vk_source *source = vk_fs_open_listed(conf, from, 0, VK_TO_END, err);
        bool saved = source && save(source, to, err);
        vk_source_close(source);
        return saved;
    }
    if (depth == MAX_DEPTH)
        return vk_fail(err, VK_LIMIT, "folders are nested more than %d deep: %s", MAX_DEPTH,
                       from->path);
    vk_file_infos entries = {0};
    bool ok = vk_fs_list(conf, from->path, &entries, err) && vk_make_folders(to, 0777, err);
    VK_EACH (entry, &entries) {
        char *inner = vk_fs_join(to, vk_fs_name(entry->path));
        ok = ok && download_entry(conf, entry, inner, depth + 1, err);
        free(inner);
    }
    vk_file_infos_free(&entries);
    return ok;
}

bool vk_fs_download(const vk_conf *conf, const char *path, const char *to, vk_error *err)
{
    if (vk_url_is_http(path)) return download_url(path, to, err);
    vk_file_info info;
    if (!vk_fs_stat(conf, path, &info, err)) return false;
    bool ok = download_entry(conf, &info, to, 0, err);
    free(info.path);
    return ok;
}
