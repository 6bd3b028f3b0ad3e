#include "proto/messages.h"

#include <inttypes.h>
#include <stdio.h>

/* Every task's end has these, so they go through local variables. None is negative. */
static void code_metrics(vk_coder *c, vk_task_metrics *metrics)
{
    if (c->out) {
        uint8_t *at = vk_buf_reserve(c->out, sizeof *metrics / sizeof(int64_t) * VK_VARINT_MAX);
#define PUT_METRIC(name) at = vk_store_varint(at, (uint64_t)metrics->name);
        VK_METRIC_LIST(PUT_METRIC)
#undef PUT_METRIC
        c->out->size = (size_t)(at - c->out->data);
        return;
    }
    vk_cursor in = c->in;
#define READ_METRIC(name) metrics->name = (int64_t)(vk_read_varint(&in) & INT64_MAX);
    VK_METRIC_LIST(READ_METRIC)
#undef READ_METRIC
    c->in = in;
}

static void code_welcome(vk_coder *c, vk_welcome *welcome)
{
    VK_CODE(c, welcome->app_id);
    VK_CODE(c, welcome->conf);
    VK_CODE(c, welcome->argv);
    VK_CODE(c, welcome->env);
    VK_CODE(c, welcome->identity);
    VK_CODE(c, welcome->driver_program);
    VK_CODE(c, welcome->setup);
    VK_CODE(c, welcome->program);
    VK_CODE(c, welcome->folder);
    VK_CODE(c, welcome->resources);
    VK_CODE(c, welcome->file_count);
}

static void code_file(vk_coder *c, vk_added_file *file)
{
    VK_CODE(c, file->name);
    VK_CODE(c, file->unpack);
    VK_CODE(c, file->mode);
    VK_CODE(c, file->is_code);
}

static void code_stage(vk_coder *c, vk_stage_code *stage)
{
    VK_CODE(c, stage->key);
    VK_CODE(c, stage->id);
    VK_CODE(c, stage->attempt);
    VK_CODE(c, stage->partitions);
    VK_CODE(c, stage->writes_shuffle);
    VK_CODE(c, stage->wants_sizes);
    VK_CODE(c, stage->shuffle_id);
    VK_CODE(c, stage->properties);
    VK_CODE(c, stage->program);
}

static void code_task(vk_coder *c, vk_task_order *task)
{
    VK_CODE(c, task->id);
    VK_CODE(c, task->stage_key);
    VK_CODE(c, task->partition);
    VK_CODE(c, task->attempt);
    VK_CODE(c, task->cpus);
    VK_CODE(c, task->queued);
    VK_CODE(c, task->ticket);
    VK_CODE(c, task->claim);
    VK_CODE(c, task->resources);
    VK_CODE(c, task->peers);
    VK_CODE(c, task->input);
}

static void code_copy(vk_coder *c, vk_block_transfer *copy)
{
    VK_CODE(c, copy->is_map_output);
    VK_CODE(c, copy->id);
    VK_CODE(c, copy->partition);
    VK_CODE(c, copy->writer);
    VK_CODE(c, copy->memory);
    VK_CODE(c, copy->disk);
    VK_CODE(c, copy->count);
    VK_CODE(c, copy->source);
    vk_location_code(c, &copy->from);
}

static void code_registration(vk_coder *c, vk_registration *registration)
{
    VK_CODE(c, registration->host);
    VK_CODE(c, registration->cores);
    VK_CODE(c, registration->storage_bytes);
    VK_CODE(c, registration->resources);
    vk_location_code(c, &registration->location);
    VK_CODE(c, registration->shuffle_address);
    VK_CODE(c, registration->stdout_url);
    VK_CODE(c, registration->stderr_url);
}

static void code_end(vk_coder *c, vk_task_ending *end)
{
    VK_CODE(c, end->id);
    VK_CODE(c, end->outcome);
    code_metrics(c, &end->metrics);
    VK_CODE(c, end->result);
    VK_CODE(c, end->result_in_file);
    VK_CODE(c, end->accumulators);
    VK_CODE(c, end->spill_points);
    VK_CODE(c, end->function_notes);
    VK_CODE(c, end->checksum);
    VK_CODE(c, end->sizes);
    VK_CODE(c, end->message);
    VK_CODE(c, end->fetch_shuffle);
    VK_CODE(c, end->fetch_map);
    VK_CODE(c, end->fetch_reducer);
    VK_CODE(c, end->fetch_executor);
    VK_CODE(c, end->fetch_writer);
}

static void code_block(vk_coder *c, vk_block_state *block)
{
    VK_CODE(c, block->dataset);
    VK_CODE(c, block->partition);
    VK_CODE(c, block->size);
    VK_CODE(c, block->memory);
    VK_CODE(c, block->disk);
    VK_CODE(c, block->replication);
    VK_CODE(c, block->path);
    VK_CODE(c, block->holder);
}

static void code_setup(vk_coder *c, vk_runner_setup *setup)
{
    VK_CODE(c, setup->conf);
    VK_CODE(c, setup->language);
    VK_CODE(c, setup->identity);
    VK_CODE(c, setup->driver_program);
    VK_CODE(c, setup->executor_id);
    VK_CODE(c, setup->folder);
    VK_CODE(c, setup->scratch);
    VK_CODE(c, setup->files);
    VK_CODE(c, setup->memory_budget);
}

static void code_call(vk_coder *c, vk_call *call)
{
    VK_CODE(c, call->task);
    VK_CODE(c, call->id);
    VK_CODE(c, call->partition);
    VK_CODE(c, call->gathers);
    VK_CODE(c, call->data);
}

static void code_answer(vk_coder *c, vk_answer *answer)
{
    VK_CODE(c, answer->task);
    VK_CODE(c, answer->code);
    VK_CODE(c, answer->text);
    VK_CODE(c, answer->data);
}

static void code_get(vk_coder *c, vk_get *get)
{
    VK_CODE(c, get->folder);
    VK_CODE(c, get->name);
    VK_CODE(c, get->shuffle_id);
    VK_CODE(c, get->reducer);
    VK_CODE(c, get->maps);
}

static void code_message(vk_coder *c, vk_message *message)
{
    switch (message->type) {
    case VK_MSG_HELLO:
    case VK_MSG_OPEN:
        VK_CODE(c, message->hello.protocol);
        VK_CODE(c, message->hello.version);
        VK_CODE(c, message->hello.app_id);
        VK_CODE(c, message->hello.executor_id);
        VK_CODE(c, message->hello.profile);
        break;
    case VK_MSG_REFUSED:
    case VK_MSG_SERVER_GONE: VK_CODE(c, message->text); break;
    case VK_MSG_WELCOME: code_welcome(c, &message->welcome); break;
    case VK_MSG_FILE: code_file(c, &message->file); break;
    case VK_MSG_STAGE: code_stage(c, &message->stage); break;
    case VK_MSG_MAP_TABLE:
        VK_CODE(c, message->table.shuffle_id);
        VK_CODE(c, message->table.holders);
        VK_CODE(c, message->table.outputs);
        break;
    case VK_MSG_TASK: code_task(c, &message->task); break;
    case VK_MSG_REVOKE:
    case VK_MSG_DROP_STAGE:
    case VK_MSG_DROP_SHUFFLE:
    case VK_MSG_DROP_DATASET:
    case VK_MSG_DROP_BROADCAST:
    case VK_MSG_DROP_RESULT:
    case VK_MSG_FIND_BROADCAST:
    case VK_MSG_GET_STACK:
    case VK_MSG_DECOMMISSION:
    case VK_MSG_TASK_RUNNING:
    case VK_MSG_TASK_REVOKED: VK_CODE(c, message->id); break;
    case VK_MSG_KILL:
        VK_CODE(c, message->kill.task);
        VK_CODE(c, message->kill.interrupt);
        VK_CODE(c, message->kill.reason);
        break;
    case VK_MSG_COPY:
    case VK_MSG_OFFER:
    case VK_MSG_COPIED: code_copy(c, &message->copy); break;
    case VK_MSG_BROADCAST_SOURCE:
    case VK_MSG_BROADCAST_FETCHED:
        VK_CODE(c, message->broadcast.id);
        vk_location_code(c, &message->broadcast.from);
        VK_CODE(c, message->broadcast.arrived);
        VK_CODE(c, message->broadcast.source_failed);
        break;
    case VK_MSG_STOP:
    case VK_MSG_HEARTBEAT:
    case VK_MSG_DRAINED:
    case VK_MSG_NUDGE: break;
    case VK_MSG_REGISTER: code_registration(c, &message->registration); break;
    case VK_MSG_TASK_PROGRESS:
        VK_CODE(c, message->end.id);
        code_metrics(c, &message->end.metrics);
        break;
    case VK_MSG_TASK_ENDED: code_end(c, &message->end); break;
    case VK_MSG_BLOCK:
    case VK_MSG_PUT_CACHED:
    case VK_MSG_DROP_CACHED: code_block(c, &message->block); break;
    case VK_MSG_SETUP: code_setup(c, &message->setup); break;
    case VK_MSG_SHUFFLE_INPUT:
    case VK_MSG_BROADCAST:
    case VK_MSG_FIND_CACHED:
    case VK_MSG_BARRIER: code_call(c, &message->call); break;
    case VK_MSG_ANSWER:
    case VK_MSG_STACK:
    case VK_MSG_DONE: code_answer(c, &message->answer); break;
    case VK_MSG_GET_FILE:
    case VK_MSG_GET_SHUFFLE:
    case VK_MSG_REMOVE_OUTPUTS: code_get(c, &message->get); break;
    case VK_MSG_PIECE:
        VK_CODE(c, message->piece.plain_size);
        VK_CODE(c, message->piece.data);
        break;
    case VK_MSG_TYPE_END: break;
    }
}

void vk_message_encode(const vk_message *message, vk_buf *out)
{
    code_message(&(vk_coder){out}, (vk_message *)message);
}

bool vk_message_decode(uint8_t type, vk_bytes payload, vk_message *out, vk_error *err)
{
    if (type < VK_MSG_HELLO || type >= VK_MSG_TYPE_END)
        return vk_fail(err, VK_CORRUPT, "a message has the unknown type %u", type);
    out->type = type;
    vk_coder c = vk_coder_reading(payload, NULL);
    code_message(&c, out);
    return vk_coder_is_done(&c) ||
           vk_fail(err, VK_CORRUPT, "a message of type %u is malformed", type);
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

vk_packed_name vk_archive_name(const char *name)
{
    vk_packed_name packed;
    snprintf(packed.text, sizeof packed.text, ".%s.archive", name);
    return packed;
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
