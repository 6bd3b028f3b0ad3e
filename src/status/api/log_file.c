#include "status/api/log_file.h"

#include "base/io/file.h"
#include "status/api/parts.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { USUAL_BYTES = 100 * 1024, MOST_BYTES = 8 * 1024 * 1024 };

typedef struct range {
    int64_t start, end, file_size;
} range;

static bool read_range(const char *folder, const char *name, int64_t offset, int64_t limit,
                       vk_buf *out, range *got, vk_error *err)
{
    char *path = vk_format("%s/%s", folder, name);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status = {0};
    bool ok = (fd >= 0 && fstat(fd, &status) == 0) || vk_fail_errno(err, "cannot read %s", path);
    int64_t start = offset < 0 ? VK_MAX(status.st_size - limit, 0) : VK_MIN(offset, status.st_size);
    size_t size = (size_t)VK_MIN(limit, status.st_size - start);
    ok = ok && vk_fd_read_at(fd, vk_buf_reserve(out, size), size, start, path, err);
    if (ok) out->size += size;
    *got = (range){start, start + (int64_t)size, status.st_size};
    if (fd >= 0) close(fd);
    free(path);
    return ok;
}

bool vk_log_file_read(const char *folder, const char *name, int64_t offset, int64_t limit,
                      vk_buf *out, vk_error *err)
{
    return read_range(folder, name, offset, limit, out, &(range){0}, err);
}

void vk_log_file_serve(const char *folder, vk_http_call *call)
{
    const char *name = vk_http_call_query(call, "logType");
    int64_t offset = -1, limit = USUAL_BYTES;
    if (!name || (strcmp(name, "stdout") != 0 && strcmp(name, "stderr") != 0)) {
        vk_http_call_fail(call, 400, "give logType=stdout or logType=stderr");
        return;
    }
    if (!vk_api_query_int(call, "offset", &offset) || !vk_api_query_int(call, "byteLength", &limit))
        return;
    vk_error err;
    range got;
    if (!read_range(folder, name, offset, VK_MIN(limit, MOST_BYTES), &call->reply, &got, &err)) {
        vk_http_call_fail(call, 404, "%s", err.message);
        return;
    }
    char *text = vk_format("%" PRId64 "-%" PRId64 "/%" PRId64, got.start, got.end, got.file_size);
    vk_http_call_add_header(call, "Vonk-Log-Range", text);
    free(text);
    call->status = 200;
    call->type = VK_HTTP_TEXT;
}
