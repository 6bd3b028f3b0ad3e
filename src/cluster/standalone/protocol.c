#include "cluster/standalone/protocol.h"

#include "proto/coder.h"

enum { NUMBER_LIMIT = 1000000000, HOST_LIMIT = 255 };

/* From -1 up. */
static void code_index(vk_coder *c, int32_t *value)
{
    int64_t shifted = VK_MIN(VK_MAX(*value, -1), NUMBER_LIMIT) + 1;
    VK_CODE_AT_MOST(c, shifted, NUMBER_LIMIT + 1);
    if (!c->out) *value = (int32_t)shifted - 1;
}

static void code_id(vk_coder *c, const char **id)
{
    vk_code_text(c, id);
    vk_code_require(c, vk_master_id_is_valid(*id));
}

static void code_amounts(vk_coder *c, vk_amounts *amounts)
{
    if (c->out)
        vk_amounts_encode(amounts, c->out);
    else
        vk_amounts_decode(amounts, &c->in);
}

static void code_handshake(vk_coder *c, vk_handshake *handshake)
{
    VK_CODE_AT_MOST(c, handshake->protocol, UINT32_MAX);
    VK_CODE(c, handshake->release);
    if (handshake->protocol != VK_CLUSTER_PROTOCOL) {
        vk_read_raw(&c->in, c->in.left);
        return;
    }
    VK_CODE_AT_MOST(c, handshake->status, VK_MASTER_ALIVE);
    VK_CODE(c, handshake->address);
    VK_CODE_AT_MOST(c, handshake->instance, UINT64_MAX);
    VK_CODE_AT_MOST(c, handshake->timeout_ms, INT64_MAX);
}

static void code_report(vk_coder *c, vk_process_report *report)
{
    code_id(c, &report->owner);
    code_index(c, &report->number);
    VK_CODE_AT_MOST(c, report->profile, UINT32_MAX);
    code_amounts(c, &report->share);
    VK_CODE_AT_MOST(c, report->state, VK_STATE_ERROR);
    VK_CODE(c, report->message);
    VK_CODE_AT_MOST(c, report->restarts, INT32_MAX);
}

static void code_offer(vk_coder *c, vk_worker_offer *offer)
{
    VK_CODE(c, offer->host);
    vk_code_require(c, *offer->host && strlen(offer->host) <= HOST_LIMIT);
    VK_CODE(c, offer->url);
    VK_CODE_AT_MOST(c, offer->port, UINT16_MAX);
    code_amounts(c, &offer->total);
    VK_CODE_AT_MOST(c, offer->decommissioned, 1);

    VK_CODE_ARRAY(c, offer->processes, offer->process_count, code_report);
    VK_CODE_ARRAY(c, offer->apps, offer->app_count, code_id);
}

static void code_app(vk_coder *c, vk_cluster_message *message)
{
    vk_code_optional_text(c, &message->id);
    vk_code_require(c, !message->id || vk_master_id_is_valid(message->id));
    VK_CODE(c, message->app.name);
    VK_CODE(c, message->app.user);
    VK_CODE_AT_MOST(c, message->app.max_cores, INT64_MAX);
    VK_CODE_AT_MOST(c, message->app.next_executor, NUMBER_LIMIT);
    VK_CODE(c, message->app.launch);
    vk_code_optional_text(c, &message->app.driver_id);
}

static void code_demand(vk_coder *c, vk_demand_request *demand)
{
    VK_CODE_AT_MOST(c, demand->profile, UINT32_MAX);
    code_index(c, &demand->count);
    code_amounts(c, &demand->each);
    VK_CODE_ARRAY(c, demand->excluded_hosts, demand->excluded_host_count, vk_code_text);
}

static void code_executor(vk_coder *c, vk_executor_state *executor)
{
    code_index(c, &executor->number);
    VK_CODE_AT_MOST(c, executor->state, VK_STATE_LAST);
}

static void code_driver(vk_coder *c, vk_driver_request *driver)
{
    VK_CODE(c, driver->name);
    VK_CODE(c, driver->program);
    code_amounts(c, &driver->need);
    VK_CODE_AT_MOST(c, driver->supervised, 1);
    VK_CODE(c, driver->launch);
    vk_code_require(c, driver->need.cores > 0 && driver->launch.size <= VK_LAUNCH_LIMIT);
}

static void code_change(vk_coder *c, vk_cluster_message *message)
{
    vk_code_optional_text(c, &message->id);
    code_index(c, &message->number);
    VK_CODE_AT_MOST(c, message->state, VK_STATE_LAST);
    vk_code_optional_text(c, &message->text);
    VK_CODE_AT_MOST(c, message->flag, 1);
}

static void code_message(vk_coder *c, vk_cluster_message *message)
{
    switch (message->type) {
    case VK_CLUSTER_BEAT:
    case VK_CLUSTER_DECOMMISSION:
    case VK_CLUSTER_WORKER_ACCEPTED:
    case VK_CLUSTER_REGISTER_AGAIN:
    case VK_CLUSTER_ASK_STATE: break;
    case VK_CLUSTER_HELLO:
    case VK_CLUSTER_WELCOME: code_handshake(c, &message->handshake); break;
    case VK_CLUSTER_UI_URL:
    case VK_CLUSTER_REFUSED: VK_CODE(c, message->text); break;
    case VK_CLUSTER_REGISTER_WORKER:
        code_id(c, &message->id);
        code_offer(c, &message->offer);
        break;
    case VK_CLUSTER_REPORT: code_report(c, &message->report); break;
    case VK_CLUSTER_LAUNCH:
        VK_CODE_AT_MOST(c, message->launch.profile, UINT32_MAX);
        VK_CODE_AT_MOST(c, message->launch.pieces, UINT32_MAX);
        code_amounts(c, &message->launch.share);
        __attribute__((fallthrough));
    case VK_CLUSTER_FETCH_PIECE:
    case VK_CLUSTER_PIECE:
    case VK_CLUSTER_KILL:
    case VK_CLUSTER_RELEASE_APP:
        code_id(c, &message->id);
        code_index(c, &message->number);
        VK_CODE(c, message->bytes);
        break;
    case VK_CLUSTER_REGISTER_APP: code_app(c, message); break;
    case VK_CLUSTER_UNREGISTER_APP:
        code_change(c, message);
        vk_code_require(
            c, message->id && message->text &&
                   (message->state == VK_STATE_FINISHED || message->state == VK_STATE_FAILED));
        break;
    case VK_CLUSTER_DEMAND: code_demand(c, &message->demand); break;
    case VK_CLUSTER_EXECUTOR_JOINED:
    case VK_CLUSTER_KILL_EXECUTOR: code_index(c, &message->number); break;
    case VK_CLUSTER_APP_ACCEPTED:
        code_id(c, &message->id);
        VK_CODE_ARRAY(c, message->executors.items, message->executors.count, code_executor);
        break;
    case VK_CLUSTER_DRIVER_STATE:
        vk_code_optional_text(c, &message->location.worker_id);
        vk_code_optional_text(c, &message->location.worker_address);
        vk_code_optional_text(c, &message->location.successor);
        __attribute__((fallthrough));
    case VK_CLUSTER_WORKER_LOST:
        code_change(c, message);
        vk_code_require(c, message->id != NULL);
        break;
    case VK_CLUSTER_EXECUTOR_CHANGED:
    case VK_CLUSTER_APP_WAITS:
    case VK_CLUSTER_APP_REMOVED: code_change(c, message); break;
    case VK_CLUSTER_UPLOAD:
    case VK_CLUSTER_STATE: VK_CODE(c, message->bytes); break;
    case VK_CLUSTER_SUBMIT: code_driver(c, &message->driver); break;
    case VK_CLUSTER_KILL_DRIVER:
    case VK_CLUSTER_ASK_DRIVER: VK_CODE(c, message->id); break;
    }
}

void vk_cluster_encode(const vk_cluster_message *message, vk_buf *out)
{
    code_message(&(vk_coder){out}, (vk_cluster_message *)message);
}

bool vk_cluster_decode(uint8_t type, vk_bytes payload, vk_arena *arena, vk_cluster_message *message,
                       vk_error *err)
{
    if (type > VK_CLUSTER_STATE)
        return vk_fail(err, VK_CORRUPT, "message type %d is unknown", type);
    memset(message, 0, sizeof *message);
    message->type = (vk_cluster_type)type;
    vk_coder c = vk_coder_reading(payload, arena);
    code_message(&c, message);
    return vk_coder_is_done(&c) ||
           vk_fail(err, VK_CORRUPT, "a message of type %d is malformed", type);
}

void vk_cluster_send(vk_channel *channel, const vk_cluster_message *message)
{
    if (!channel) return;
    vk_cluster_encode(message, vk_channel_begin(channel, (uint8_t)message->type));
    vk_channel_end(channel);
}

vk_cluster_message vk_cluster_hello(void)
{
    return (vk_cluster_message){VK_CLUSTER_HELLO, .handshake = {VK_CLUSTER_PROTOCOL, VK_VERSION}};
}

bool vk_handshake_check(const vk_handshake *handshake, const char *peer, vk_error *err)
{
    return handshake->protocol == VK_CLUSTER_PROTOCOL ||
           vk_fail(
               err, VK_UNSUPPORTED,
               "%s speaks protocol %u (Vonk %.40s), but this process speaks protocol %d (Vonk %s)",
               peer, handshake->protocol, handshake->release, VK_CLUSTER_PROTOCOL, VK_VERSION);
}
