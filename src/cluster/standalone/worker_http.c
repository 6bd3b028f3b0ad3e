/* A worker's routes: its page, its state, and the logs of its processes. */
#include "cluster/standalone/worker.h"

#include "base/text/json.h"
#include "base/text/text.h"
#include "status/api/log_file.h"
#include "status/api/pages.h"
#include "status/redact.h"

static void serve_log(const vk_worker *worker, vk_http_call *call)
{
    const char *driver = vk_http_call_query(call, "driverId");
    const char *owner = driver ? driver : vk_http_call_query(call, "appId");
    const char *executor = vk_http_call_query(call, "executorId");
    int64_t number = 0;
    if (!owner || !vk_master_id_is_valid(owner) ||
        (!driver && !(executor && vk_parse_int(executor, &number)))) {
        vk_http_call_fail(call, 400, "give driverId, or appId and executorId");
        return;
    }
    char *folder = driver ? vk_format("%s/%s", worker->work_dir, owner)
                          : vk_format("%s/%s/%lld", worker->work_dir, owner, (long long)number);
    vk_log_file_serve(folder, call);
    free(folder);
}

/* Opens its object. `reason` is why it ended or was last restarted, and may be NULL. */
static void begin_child(vk_json_writer *json, const char *owner, int32_t number, vk_run_state state,
                        int32_t restarts, const char *reason)
{
    vk_arena arena = {0};
    vk_json_begin_object(json, NULL);
    if (number == VK_DRIVER_NUMBER) {
        vk_json_put_text(json, "id", owner);
        vk_json_put_int(json, "restarts", restarts);
    } else {
        vk_json_put_text(json, "appid", owner);
        vk_json_put_int(json, "id", number);
    }
    vk_json_put_text(json, "state", vk_run_state_name(state));
    vk_json_put_optional(json, "reason", vk_redact_urls(reason, &arena));
    vk_arena_free(&arena);
}

static void put_children(vk_json_writer *json, const vk_worker *worker, bool drivers)
{
    vk_json_begin_array(json, drivers ? "drivers" : "executors");
    VK_LIST_EACH (child, &worker->children, vk_child, link) {
        if ((child->driver != NULL) != drivers) continue;
        begin_child(json, child->owner, child->number,
                    child->process ? VK_STATE_RUNNING : VK_STATE_LAUNCHING, child->restarts,
                    child->last_failure);
        vk_json_put_int(json, "cores", child->share.cores);
        vk_json_put_int(json, "memory", child->share.memory_mib);
        if (child->process) vk_json_put_int(json, "pid", vk_process_id(child->process));
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
}

static void put_ended(vk_json_writer *json, const char *key, const vk_ended_children *ended)
{
    vk_json_begin_array(json, key);
    VK_EACH (child, ended) {
        begin_child(json, child->owner, child->number, child->state, child->restarts,
                    child->message);
        vk_json_end_object(json);
    }
    vk_json_end_array(json);
}

static void serve_state(const vk_worker *worker, vk_http_call *call)
{
    vk_amounts used = {0};
    VK_LIST_EACH (child, &worker->children, vk_child, link) vk_amounts_add(&used, &child->share, 1);
    const vk_channel *master = vk_master_link_channel(worker->master_link);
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
    put_ended(json, "finishedexecutors", &worker->ended_executors);
    put_ended(json, "finisheddrivers", &worker->ended_drivers);
    vk_json_end_object(json);
    call->status = 200;
}

void vk_worker_page(void *user, vk_http_call *call)
{
    if (vk_is_route(call, "GET", "/log"))
        serve_log(user, call);
    else if (vk_is_route(call, "GET", "/json"))
        serve_state(user, call);
    else
        vk_pages_serve(VK_SITE_WORKER, call);
}
