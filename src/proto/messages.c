#include "proto/messages.h"

#include <inttypes.h>
#include <stdio.h>

typedef enum field_kind { END, FLAG, U32, U64, I64, TEXT, BYTES, METRICS } field_kind;

typedef struct field {
    uint8_t kind;
    uint16_t offset;
} field;

// clang-format off
#define F(member) {                                                                   \
    _Generic(((vk_message *)0)->member, bool: FLAG, uint32_t: U32, uint64_t: U64,     \
             int64_t: I64, const char *: TEXT, vk_bytes: BYTES, vk_task_metrics: METRICS), \
    offsetof(vk_message, member)}
#define LAYOUT(name, ...) static const field name[] = {__VA_ARGS__, {END}}
// clang-format on

static const field no_fields[] = {{END}};
LAYOUT(id_fields, F(id));
LAYOUT(text_fields, F(text));
LAYOUT(hello_fields, F(hello.protocol), F(hello.version), F(hello.app_id), F(hello.executor_id),
       F(hello.profile));
LAYOUT(welcome_fields, F(welcome.app_id), F(welcome.conf), F(welcome.argv), F(welcome.env),
       F(welcome.identity), F(welcome.setup), F(welcome.program), F(welcome.folder),
       F(welcome.resources), F(welcome.file_count));
LAYOUT(registration_fields, F(registration.host), F(registration.cores),
       F(registration.storage_bytes), F(registration.resources), F(registration.place.address),
       F(registration.place.folder), F(registration.shuffle_address), F(registration.stdout_url),
       F(registration.stderr_url));
LAYOUT(file_fields, F(file.name), F(file.unpack), F(file.mode), F(file.is_code));
LAYOUT(stage_fields, F(stage.key), F(stage.id), F(stage.attempt), F(stage.partitions),
       F(stage.writes_shuffle), F(stage.wants_sizes), F(stage.shuffle_id), F(stage.properties),
       F(stage.program));
LAYOUT(table_fields, F(table.shuffle_id), F(table.holders), F(table.outputs));
LAYOUT(task_fields, F(task.id), F(task.stage_key), F(task.partition), F(task.attempt), F(task.cpus),
       F(task.queued), F(task.ticket), F(task.claim), F(task.resources), F(task.peers),
       F(task.input));
LAYOUT(kill_fields, F(kill.task), F(kill.interrupt), F(kill.reason));
LAYOUT(progress_fields, F(end.id), F(end.metrics));
LAYOUT(end_fields, F(end.id), F(end.outcome), F(end.metrics), F(end.result), F(end.result_in_file),
       F(end.accumulators), F(end.checksum), F(end.sizes), F(end.message), F(end.fetch_shuffle),
       F(end.fetch_map), F(end.fetch_reducer), F(end.fetch_executor), F(end.fetch_writer));
LAYOUT(block_fields, F(block.dataset), F(block.partition), F(block.size), F(block.memory),
       F(block.disk), F(block.replication), F(block.path));
LAYOUT(copy_fields, F(copy.is_map_output), F(copy.id), F(copy.partition), F(copy.writer),
       F(copy.memory), F(copy.disk), F(copy.count), F(copy.source), F(copy.from.address),
       F(copy.from.folder));
LAYOUT(setup_fields, F(setup.conf), F(setup.language), F(setup.identity), F(setup.executor_id),
       F(setup.folder), F(setup.scratch), F(setup.files), F(setup.memory_budget));
LAYOUT(call_fields, F(call.task), F(call.first), F(call.second), F(call.data));
LAYOUT(answer_fields, F(answer.task), F(answer.code), F(answer.text), F(answer.data));
LAYOUT(get_fields, F(get.folder), F(get.name), F(get.shuffle_id), F(get.reducer), F(get.maps));
LAYOUT(piece_fields, F(piece.plain_size), F(piece.data));

static const field *const layouts[VK_MSG_TYPE_END] = {
    [VK_MSG_HELLO] = hello_fields,
    [VK_MSG_OPEN] = hello_fields,
    [VK_MSG_REFUSED] = text_fields,
    [VK_MSG_WELCOME] = welcome_fields,
    [VK_MSG_FILE] = file_fields,
    [VK_MSG_STAGE] = stage_fields,
    [VK_MSG_MAP_TABLE] = table_fields,
    [VK_MSG_TASK] = task_fields,
    [VK_MSG_REVOKE] = id_fields,
    [VK_MSG_KILL] = kill_fields,
    [VK_MSG_DROP_STAGE] = id_fields,
    [VK_MSG_DROP_SHUFFLE] = id_fields,
    [VK_MSG_DROP_DATASET] = id_fields,
    [VK_MSG_DROP_BROADCAST] = id_fields,
    [VK_MSG_DROP_RESULT] = id_fields,
    [VK_MSG_COPY] = copy_fields,
    [VK_MSG_STOP] = no_fields,
    [VK_MSG_HEARTBEAT] = no_fields,
    [VK_MSG_DECOMMISSION] = id_fields,
    [VK_MSG_SERVER_GONE] = text_fields,
    [VK_MSG_REGISTER] = registration_fields,
    [VK_MSG_TASK_RUNNING] = id_fields,
    [VK_MSG_TASK_REVOKED] = id_fields,
    [VK_MSG_TASK_PROGRESS] = progress_fields,
    [VK_MSG_TASK_ENDED] = end_fields,
    [VK_MSG_BLOCK] = block_fields,
    [VK_MSG_OFFER] = copy_fields,
    [VK_MSG_COPIED] = copy_fields,
    [VK_MSG_DRAINED] = no_fields,
    [VK_MSG_SETUP] = setup_fields,
    [VK_MSG_NUDGE] = no_fields,
    [VK_MSG_PUT_CACHED] = block_fields,
    [VK_MSG_DROP_CACHED] = block_fields,
    [VK_MSG_SHUFFLE_INPUT] = call_fields,
    [VK_MSG_BROADCAST] = call_fields,
    [VK_MSG_FIND_CACHED] = call_fields,
    [VK_MSG_BARRIER] = call_fields,
    [VK_MSG_ANSWER] = answer_fields,
    [VK_MSG_GET_FILE] = get_fields,
    [VK_MSG_GET_SHUFFLE] = get_fields,
    [VK_MSG_REMOVE_OUTPUTS] = get_fields,
    [VK_MSG_PIECE] = piece_fields,
    [VK_MSG_DONE] = answer_fields,
};

static void put_metrics(vk_buf *out, const vk_task_metrics *metrics)
{
    uint8_t *at = vk_buf_reserve(out, sizeof *metrics / sizeof(int64_t) * VK_VARINT_MAX);
#define PUT_METRIC(name) at = vk_store_varint(at, (uint64_t)metrics->name);
    VK_METRIC_LIST(PUT_METRIC)
#undef PUT_METRIC
    out->size = (size_t)(at - out->data);
}

static void read_metrics(vk_cursor *in, vk_task_metrics *metrics)
{
#define READ_METRIC(name) metrics->name = (int64_t)(vk_read_varint(in) & INT64_MAX);
    VK_METRIC_LIST(READ_METRIC)
#undef READ_METRIC
}

void vk_message_encode(const vk_message *message, vk_buf *out)
{
    for (const field *next = layouts[message->type];; next++) {
        const void *at = (const char *)message + next->offset;
        switch ((field_kind)next->kind) {
        case END: return;
        case FLAG: vk_buf_put_u8(out, *(const bool *)at); break;
        case U32: vk_buf_put_varint(out, *(const uint32_t *)at); break;
        case U64: vk_buf_put_varint(out, *(const uint64_t *)at); break;
        case I64: vk_buf_put_signed(out, *(const int64_t *)at); break;
        case TEXT: vk_buf_put_string(out, *(const char *const *)at); break;
        case BYTES: vk_buf_put_bytes(out, *(const vk_bytes *)at); break;
        case METRICS: put_metrics(out, at); break;
        }
    }
}

static void read_fields(const field *next, vk_cursor *in, vk_message *out)
{
    for (;; next++) {
        void *at = (char *)out + next->offset;
        switch ((field_kind)next->kind) {
        case END: return;
        case FLAG: *(bool *)at = vk_read_u8(in) != 0; break;
        case U32: *(uint32_t *)at = (uint32_t)vk_read_varint(in); break;
        case U64: *(uint64_t *)at = vk_read_varint(in); break;
        case I64: *(int64_t *)at = vk_read_signed(in); break;
        case TEXT: *(const char **)at = vk_read_string(in); break;
        case BYTES: *(vk_bytes *)at = vk_read_bytes(in); break;
        case METRICS: read_metrics(in, at); break;
        }
    }
}

bool vk_message_decode(uint8_t type, vk_bytes payload, vk_message *out, vk_error *err)
{
    if (type >= VK_MSG_TYPE_END || !layouts[type])
        return vk_fail(err, VK_CORRUPT, "a message has the unknown type %u", type);
    out->type = type;
    vk_cursor in = vk_cursor_over(payload);
    read_fields(layouts[type], &in, out);
    if (in.failed || in.left)
        return vk_fail(err, VK_CORRUPT, "a message of type %u is malformed", type);
    return true;
}

void vk_words_encode(const char *const *words, vk_buf *out)
{
    for (; words && *words; words++) vk_buf_put_string(out, *words);
}

void vk_words_decode(vk_bytes list, vk_words *out)
{
    for (vk_cursor in = vk_cursor_over(list); in.left;) {
        const char *word = vk_read_string(&in);
        VK_PUSH(out, word);
    }
}

bool vk_protocol_check(const vk_message *hello, const char *peer, vk_error *err)
{
    if (hello->hello.protocol == VK_PROTOCOL) return true;
    return vk_fail(err, VK_UNSUPPORTED,
                   "%s runs Vonk %s (protocol %u), but its peer runs Vonk " VK_VERSION
                   " (protocol %d)",
                   peer, hello->hello.version, hello->hello.protocol, VK_PROTOCOL);
}

vk_file_name vk_map_output_name(uint32_t shuffle_id, uint32_t map, int64_t writer)
{
    vk_file_name name;
    snprintf(name.text, sizeof name.text, VK_MAP_OUTPUT_PREFIX "%u_%u_%" PRId64 ".data", shuffle_id,
             map, writer);
    return name;
}

vk_file_name vk_cached_name(uint32_t dataset, uint32_t partition)
{
    vk_file_name name;
    snprintf(name.text, sizeof name.text, "rdd_%u_%u", dataset, partition);
    return name;
}

vk_file_name vk_broadcast_name(uint64_t id)
{
    vk_file_name name;
    snprintf(name.text, sizeof name.text, "broadcast_%" PRIu64, id);
    return name;
}

vk_file_name vk_result_name(int64_t task)
{
    vk_file_name name;
    snprintf(name.text, sizeof name.text, "result_%" PRId64, task);
    return name;
}

bool vk_name_is_inside(const char *name)
{
    for (;;) {
        size_t length = strcspn(name, "/");
        if (length <= 2 && strspn(name, ".") >= length) return false; /* "", "." or ".." */
        if (!name[length]) return true;
        name += length + 1;
    }
}
