#include "cluster/standalone/protocol.h"

enum { NUMBER_LIMIT = 1000000000, LIST_LIMIT = 20000, HOST_LIMIT = 255 };

/* Each message is described once, by a function that writes it or reads it. */
typedef struct codec {
    vk_buf *out; /* NULL when reading. */
    vk_cursor in;
    vk_arena *arena;
} codec;

static uint64_t code_unsigned(codec *c, uint64_t value, uint64_t limit)
{
    if (!c->out) return vk_read_at_most(&c->in, limit);
    vk_buf_put_varint(c->out, value);
    return value;
}

#define NUMBER(c, field, limit) ((field) = code_unsigned(c, (uint64_t)(field), limit))

/* From -1 up. */
static void code_index(codec *c, int32_t *value)
{
    uint64_t shifted = (uint64_t)VK_MIN(VK_MAX(*value, -1), NUMBER_LIMIT) + 1;
    *value = (int32_t)code_unsigned(c, shifted, NUMBER_LIMIT + 1) - 1;
}

static void code_optional_text(codec *c, const char **text)
{
    if (c->out)
        vk_buf_put_string(c->out, *text);
    else
        *text = vk_read_optional_string(&c->in);
}

static void code_text(codec *c, const char **text)
{
    code_optional_text(c, text);
    if (!*text) *text = "";
}

static void require(codec *c, bool condition)
{
    if (!c->out && !condition) vk_cursor_fail(&c->in);
}

static void code_id(codec *c, const char **id)
{
    code_text(c, id);
    require(c, vk_master_id_is_valid(*id));
}

static void code_bytes(codec *c, vk_bytes *bytes)
{
    if (c->out)
        vk_buf_put_bytes(c->out, *bytes);
    else
        *bytes = vk_read_bytes(&c->in);
}

static void code_amounts(codec *c, vk_amounts *amounts)
{
    if (c->out)
        vk_amounts_encode(amounts, c->out);
    else
        vk_amounts_decode(amounts, &c->in);
}

/* Returns the items to go through: copies when writing, so that the caller's stay untouched. */
static void *code_list(codec *c, const void *items, size_t *count, size_t item_size)
{
    NUMBER(c, *count, VK_MIN(c->in.left, (size_t)LIST_LIMIT));
    size_t size = *count * item_size;
    if (!size) return NULL;
    void *room = vk_arena_alloc(c->arena, size);
    return c->out ? memcpy(room, items, size) : memset(room, 0, size);
}

static void code_greeting(codec *c, vk_greeting *greeting)
{
    NUMBER(c, greeting->protocol, UINT32_MAX);
    code_text(c, &greeting->release);
    if (greeting->protocol != VK_CLUSTER_PROTOCOL) {
        vk_read_raw(&c->in, c->in.left);
        return;
    }
    NUMBER(c, greeting->status, VK_MASTER_ALIVE);
    code_text(c, &greeting->address);
    NUMBER(c, greeting->instance, UINT64_MAX);
    NUMBER(c, greeting->timeout_ms, INT64_MAX);
}

static void code_report(codec *c, vk_tenant_report *report)
{
    code_id(c, &report->owner);
    code_index(c, &report->number);
    NUMBER(c, report->profile, UINT32_MAX);
    code_amounts(c, &report->share);
    NUMBER(c, report->life, VK_LIFE_ERROR);
    code_text(c, &report->message);
}

static void code_offer(codec *c, vk_worker_offer *offer)
{
    code_text(c, &offer->host);
    require(c, *offer->host && strlen(offer->host) <= HOST_LIMIT);
    code_text(c, &offer->url);
    NUMBER(c, offer->port, UINT16_MAX);
    code_amounts(c, &offer->total);
    NUMBER(c, offer->decommissioned, 1);

    vk_tenant_report *tenants = code_list(c, offer->tenants, &offer->tenant_count, sizeof *tenants);
    for (size_t i = 0; i < offer->tenant_count; i++) code_report(c, &tenants[i]);
    offer->tenants = tenants;
    const char **apps = code_list(c, offer->apps, &offer->app_count, sizeof *apps);
    for (size_t i = 0; i < offer->app_count; i++) code_id(c, &apps[i]);
    offer->apps = apps;
}

static void code_app(codec *c, vk_cluster_message *message)
{
    code_optional_text(c, &message->id);
    require(c, !message->id || vk_master_id_is_valid(message->id));
    code_text(c, &message->app.name);
    code_text(c, &message->app.user);
    NUMBER(c, message->app.max_cores, INT64_MAX);
    NUMBER(c, message->app.next_executor, NUMBER_LIMIT);
    code_bytes(c, &message->app.launch);
}

static void code_demand(codec *c, vk_demand_request *demand)
{
    NUMBER(c, demand->profile, UINT32_MAX);
    code_index(c, &demand->count);
    code_amounts(c, &demand->each);
    const char **hosts =
        code_list(c, demand->excluded_hosts, &demand->excluded_host_count, sizeof *hosts);
    for (size_t i = 0; i < demand->excluded_host_count; i++) code_text(c, &hosts[i]);
    demand->excluded_hosts = hosts;
}

static void code_executors(codec *c, vk_cluster_message *message)
{
    code_id(c, &message->id);
    vk_executor_state *items =
        code_list(c, message->executors.items, &message->executors.count, sizeof *items);
    for (size_t i = 0; i < message->executors.count; i++) {
        code_index(c, &items[i].number);
        NUMBER(c, items[i].life, VK_LIFE_LAST);
    }
    message->executors.items = items;
}

static void code_driver(codec *c, vk_driver_request *driver)
{
    code_text(c, &driver->name);
    code_text(c, &driver->program);
    code_amounts(c, &driver->need);
    NUMBER(c, driver->supervised, 1);
    code_bytes(c, &driver->launch);
    require(c, driver->need.cores > 0 && driver->launch.size <= VK_LAUNCH_LIMIT);
}

static void code_news(codec *c, vk_cluster_message *message)
{
    code_optional_text(c, &message->id);
    code_index(c, &message->number);
    NUMBER(c, message->life, VK_LIFE_LAST);
    code_optional_text(c, &message->text);
    NUMBER(c, message->flag, 1);
}

static void code_message(codec *c, vk_cluster_message *message)
{
    switch (message->type) {
    case VK_CLUSTER_BEAT:
    case VK_CLUSTER_DECOMMISSION:
    case VK_CLUSTER_WORKER_ACCEPTED:
    case VK_CLUSTER_REGISTER_AGAIN:
    case VK_CLUSTER_ASK_STATE: break;
    case VK_CLUSTER_HELLO:
    case VK_CLUSTER_WELCOME: code_greeting(c, &message->greeting); break;
    case VK_CLUSTER_UI_URL:
    case VK_CLUSTER_REFUSED: code_text(c, &message->text); break;
    case VK_CLUSTER_REGISTER_WORKER:
        code_id(c, &message->id);
        code_offer(c, &message->offer);
        break;
    case VK_CLUSTER_REPORT: code_report(c, &message->report); break;
    case VK_CLUSTER_LAUNCH:
        NUMBER(c, message->launch.profile, UINT32_MAX);
        NUMBER(c, message->launch.pieces, UINT32_MAX);
        code_amounts(c, &message->launch.share);
        __attribute__((fallthrough));
    case VK_CLUSTER_FETCH_PIECE:
    case VK_CLUSTER_PIECE:
    case VK_CLUSTER_KILL:
    case VK_CLUSTER_RELEASE_APP:
        code_id(c, &message->id);
        code_index(c, &message->number);
        code_bytes(c, &message->bytes);
        break;
    case VK_CLUSTER_REGISTER_APP: code_app(c, message); break;
    case VK_CLUSTER_DEMAND: code_demand(c, &message->demand); break;
    case VK_CLUSTER_EXECUTOR_JOINED:
    case VK_CLUSTER_KILL_EXECUTOR: code_index(c, &message->number); break;
    case VK_CLUSTER_APP_ACCEPTED: code_executors(c, message); break;
    case VK_CLUSTER_DRIVER_STATE:
        code_optional_text(c, &message->whereabouts.worker_id);
        code_optional_text(c, &message->whereabouts.worker_address);
        code_optional_text(c, &message->whereabouts.successor);
        __attribute__((fallthrough));
    case VK_CLUSTER_WORKER_LOST:
        code_news(c, message);
        require(c, message->id != NULL);
        break;
    case VK_CLUSTER_EXECUTOR_CHANGED:
    case VK_CLUSTER_APP_WAITS:
    case VK_CLUSTER_APP_REMOVED: code_news(c, message); break;
    case VK_CLUSTER_UPLOAD:
    case VK_CLUSTER_STATE: code_bytes(c, &message->bytes); break;
    case VK_CLUSTER_SUBMIT: code_driver(c, &message->driver); break;
    case VK_CLUSTER_KILL_DRIVER:
    case VK_CLUSTER_ASK_DRIVER: code_text(c, &message->id); break;
    }
}

void vk_cluster_encode(const vk_cluster_message *message, vk_buf *out)
{
    vk_arena arena = {0};
    vk_cluster_message copy = *message;
    code_message(&(codec){.out = out, .arena = &arena}, &copy);
    vk_arena_free(&arena);
}

bool vk_cluster_decode(uint8_t type, vk_bytes payload, vk_arena *arena, vk_cluster_message *message,
                       vk_error *err)
{
    if (type > VK_CLUSTER_STATE)
        return vk_fail(err, VK_CORRUPT, "message type %d is unknown", type);
    memset(message, 0, sizeof *message);
    message->type = (vk_cluster_type)type;
    codec c = {.in = vk_cursor_over(payload), .arena = arena};
    code_message(&c, message);
    return (!c.in.failed && !c.in.left) ||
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
    return (vk_cluster_message){VK_CLUSTER_HELLO, .greeting = {VK_CLUSTER_PROTOCOL, VK_VERSION}};
}

bool vk_greeting_check(const vk_greeting *greeting, const char *peer, vk_error *err)
{
    return greeting->protocol == VK_CLUSTER_PROTOCOL ||
           vk_fail(
               err, VK_UNSUPPORTED,
               "%s speaks protocol %u (Vonk %.40s), but this process speaks protocol %d (Vonk %s)",
               peer, greeting->protocol, greeting->release, VK_CLUSTER_PROTOCOL, VK_VERSION);
}
