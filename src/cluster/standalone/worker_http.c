/* A worker's routes: the logs of its processes, and its state. */
#include "cluster/standalone/worker.h"

#include "base/io/file.h"
#include "base/text/json.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { USUAL_LOG_BYTES = 100 * 1024, MOST_LOG_BYTES = 8 * 1024 * 1024 };

bool vk_worker_read_log(const char *folder, const char *name, int64_t offset, int64_t limit,
                        vk_buf *out, vk_error *err)
{
    char *path = vk_format("%s/%s", folder, name);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status = {0};
    bool ok = (fd >= 0 && fstat(fd, &status) == 0) || vk_fail_errno(err, "cannot read %s", path);
    int64_t start = offset < 0 ? VK_MAX(status.st_size - limit, 0) : VK_MIN(offset, status.st_size);
    size_t size = (size_t)VK_MIN(limit, status.st_size - start);
    ok = ok && vk_fd_read_at(fd, vk_buf_reserve(out, size), size, start, path, err);
    if (ok) out->size += size;
    if (fd >= 0) close(fd);
    free(path);
    return ok;
}

static bool read_count(const vk_http_call *call, const char *name, int64_t *value)
{
    const char *text = vk_http_call_query(call, name);
    return !text || (vk_parse_int(text, value) && *value >= 0);
}

static void serve_log(const vk_worker *worker, vk_http_call *call)
{
    const char *driver = vk_http_call_query(call, "driverId");
    const char *owner = driver ? driver : vk_http_call_query(call, "appId");
    const char *name = vk_http_call_query(call, "logType");
    int64_t number = -1, offset = -1, limit = USUAL_LOG_BYTES;
    if (!owner || !vk_master_id_is_valid(owner) || !read_count(call, "executorId", &number) ||
        (!driver && number < 0) || !read_count(call, "offset", &offset) ||
        !read_count(call, "byteLength", &limit) || !name ||
        (strcmp(name, "stdout") != 0 && strcmp(name, "stderr") != 0)) {
        vk_http_call_fail(call, 400,
                          "give driverId, or appId and executorId; logType=stdout or stderr; and "
                          "perhaps offset and byteLength");
        return;
    }
    char *folder = driver ? vk_format("%s/%s", worker->work_dir, owner)
                          : vk_format("%s/%s/%lld", worker->work_dir, owner, (long long)number);
    vk_error err;
    if (vk_worker_read_log(folder, name, offset, VK_MIN(limit, MOST_LOG_BYTES), &call->reply,
                           &err)) {
        call->status = 200;
        call->type = "text/plain; charset=utf-8";
    } else {
        vk_http_call_fail(call, 404, "%s", err.message);
    }
    free(folder);
}

static void put_children(vk_json_writer *json, const vk_worker *worker, bool drivers)
{
    vk_json_begin_array(json, drivers ? "drivers" : "executors");
    VK_LIST_EACH (child, &worker->children, vk_child, link) {
        if ((child->driver != NULL) != drivers) continue;
        vk_json_begin_object(json, NULL);
        vk_json_put_text(json, drivers ? "id" : "appid", child->owner);
        if (!drivers) vk_json_put_int(json, "id", child->number);
        vk_json_put_int(json, "cores", child->share.cores);
        vk_json_put_int(json, "memory", child->share.memory_mib);
        if (child->process) vk_json_put_int(json, "pid", vk_process_id(child->process));
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
}

static void serve_state(const vk_worker *worker, vk_http_call *call)
{
    vk_amounts used = {0};
    VK_LIST_EACH (child, &worker->children, vk_child, link) vk_amounts_add(&used, &child->share, 1);
    const vk_channel *master = vk_uplink_channel(worker->uplink);
    vk_json_writer *json = &(vk_json_writer){&call->reply};
    vk_json_begin_object(json, NULL);
    vk_json_put_text(json, "id", worker->id);
    if (master) vk_json_put_format(json, "masterurl", "spark://%s", vk_channel_peer(master));
    vk_json_put_int(json, "cores", worker->total.cores);
    vk_json_put_int(json, "coresused", used.cores);
    vk_json_put_int(json, "memory", worker->total.memory_mib);
    vk_json_put_int(json, "memoryused", used.memory_mib);
    put_children(json, worker, false);
    put_children(json, worker, true);
    vk_json_end_object(json);
    call->status = 200;
}

void vk_worker_page(void *user, vk_http_call *call)
{
    if (vk_is_route(call, "GET", "/log") || vk_is_route(call, "GET", "/logPage"))
        serve_log(user, call);
    if (vk_is_route(call, "GET", "/json") || vk_is_route(call, "GET", "")) serve_state(user, call);
}
