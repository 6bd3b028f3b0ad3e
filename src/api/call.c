/* What a function does with records: reading, emitting, totalling, and failing. */
#include "api/call.h"

#include "executor/runner.h"

#include <stdio.h>

_Thread_local vk_task *vk_c_running_task;

bool vk_call_fail(vonk_call *call, const vk_error *why)
{
    if (vk_runner_is_forked()) vk_runner_end_fork(why->message);
    if (call->task->err.code != VK_OK) return false;
    return vk_fail(&call->task->err, why->code, "in %s: %s", call->function.name, why->message);
}

void vonk_fail(vonk_call *call, const char *format, ...)
{
    if (!call) return;
    va_list arguments;
    va_start(arguments, format);
    char *message = format ? vk_vformat(format, arguments) : vk_strdup("it failed");
    va_end(arguments);
    vk_error why;
    vk_fail(&why, VK_USER, "%s", message);
    vk_call_fail(call, &why);
    free(message);
}

/* Bytes are read with no call at hand, so the thread's task takes the blame. On any other thread,
 * going on would pass a made-up value for an answer. */
static VK_PRINTF(1, 2) void misread(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *message = vk_vformat(format, arguments);
    va_end(arguments);
    vk_task *task = vk_c_running_task;
    if (!task) {
        fflush(stdout);
        fprintf(stderr, "vonk: %s\n", message);
        _Exit(EXIT_FAILURE);
    }
    if (task->err.code == VK_OK) vk_fail(&task->err, VK_USER, "%s", message);
    free(message);
}

void vonk_size_mismatch(size_t found, size_t expected)
{
    if (vk_runner_task()) misread("%zu bytes were read as something that has %zu", found, expected);
}

void vonk_not_a_number(vonk_bytes bytes)
{
    if (bytes.data || vk_runner_task())
        misread("%zu bytes were read as a number, which has 8", bytes.size);
}

bool vonk_cancelled(const vonk_call *call)
{
    if (vk_runner_is_forked()) return false; /* It is killed with the runner instead. */
    return !call || atomic_load_explicit(call->task->cancelled, memory_order_relaxed);
}

void *vonk_captured(vonk_call *call, size_t *size)
{
    if (size) *size = call ? call->closure.function.captured.size : 0;
    return call ? call->captured : NULL;
}

uint32_t vonk_partition(const vonk_call *call)
{
    return call ? call->partition : 0;
}

static bool misuse(vonk_call *call, const char *what)
{
    vonk_fail(call, "%s", what);
    return false;
}

VK_HOT_INLINE bool is_running(vonk_call *call)
{
    vk_error *err = &call->task->err;
    if (VK_UNLIKELY(atomic_load_explicit(call->task->cancelled, memory_order_relaxed)) &&
        err->code == VK_OK)
        vk_fail(err, VK_CANCELLED, "the task was cancelled");
    return err->code == VK_OK;
}

static bool check_record(vonk_call *call, vonk_bytes key, vonk_bytes value)
{
    vk_error why;
    if (!call->emitted_limit) return misuse(call, "this kind of function cannot emit records");
    return vk_check_bytes(key, value, "a record", &why) || vk_call_fail(call, &why);
}

bool vonk_emit(vonk_call *call, vonk_bytes key, vonk_bytes value)
{
    if (VK_UNLIKELY(!call || !is_running(call))) return false;
    bool is_usual = call->emitted_limit && (key.size | value.size) < VONK_RECORD_LIMIT / 2 &&
                    (key.data || !key.size) && (value.data || !value.size);
    if (VK_UNLIKELY(!is_usual) && !check_record(call, key, value)) return false;

    vk_pile *pile = &call->emitted;
    vk_record_put(&pile->tail, &(vk_record){vk_value_of(vk_bytes_from(key)),
                                            vk_value_of(vk_bytes_from(value)), .paired = true});
    pile->count++;
    if (VK_LIKELY(pile->tail.size <= call->emitted_limit)) return true;
    call->emitted_limit = VK_BLOCK_TARGET;
    return vk_pile_flush(pile, &call->spool, call->task->scratch, &call->task->err);
}

bool vonk_next(vonk_call *call, vonk_record *record)
{
    if (!call || !record) return misuse(call, "vonk_next was given NULL");
    if (!call->input) return misuse(call, "vonk_next is for partition functions");
    vk_record next;
    if (!is_running(call) || call->input->next(call->input, &next) <= 0) return false;
    record->key = next.paired ? vk_bytes_to(vk_value_bytes(next.key)) : VONK_EMPTY;
    record->value = vk_bytes_to(vk_value_bytes(next.value));
    return true;
}

static vk_side_reader *side_of(vonk_call *call, uint32_t side)
{
    if (call && side < call->side_count) return &call->sides.items[side];
    vonk_fail(call, "there is no group with a side %u here", side);
    return NULL;
}

bool vonk_next_value(vonk_call *call, uint32_t side, vonk_bytes *value)
{
    if (!value) return misuse(call, "vonk_next_value was given NULL");
    vk_side_reader *from = side_of(call, side);
    if (!from || !is_running(call)) return false;
    if (!from->started) vk_pile_reader_start(&from->reader, from->pile);
    vk_value next;
    from->started = vk_pile_next_value(&from->reader, &next, &call->task->err) > 0;
    if (from->started) *value = vk_bytes_to(vk_value_bytes(next));
    return from->started;
}

uint64_t vonk_value_count(vonk_call *call, uint32_t side)
{
    const vk_side_reader *from = side_of(call, side);
    return from ? from->pile->count : 0;
}

bool vonk_total_resize(vonk_call *call, vonk_total *total, size_t size)
{
    vk_error why;
    if (!call || !total || !call->arena)
        return misuse(call, "only a reduce function's total can be resized");
    if (!vk_check_total(call, total)) return false;
    if (!vk_check_bytes(vonk_slice(total, size), VONK_EMPTY, "a total", &why))
        return vk_call_fail(call, &why);
    if (size > ((const uint64_t *)total->data)[-1]) {
        void *larger = vk_total_alloc(call->arena, VK_MAX(size, 2 * total->size));
        total->data = memcpy(larger, total->data, total->size);
    }
    if (size > total->size) memset((char *)total->data + total->size, 0, size - total->size);
    total->size = size;
    call->total = *total;
    return true;
}

bool vonk_total_append(vonk_call *call, vonk_total *total, vonk_bytes bytes)
{
    vk_error why;
    if (!call || !total) return misuse(call, "vonk_total_append was given NULL");
    if (!vk_check_bytes(bytes, VONK_EMPTY, "what is appended", &why))
        return vk_call_fail(call, &why);
    size_t before = total->size;
    if (!vonk_total_resize(call, total, before + bytes.size)) return false;
    vk_copy((uint8_t *)total->data + before, (const uint8_t *)bytes.data, bytes.size);
    return true;
}

static vonk_bytes side_of_join(vonk_bytes joined, unsigned which)
{
    vk_cursor in = vk_cursor_over(vk_bytes_from(joined));
    uint64_t head = vk_read_varint(&in);
    vk_bytes left = vk_read_raw(&in, head >> VK_SIDE_BITS);
    if (joined.size && (in.failed || !(head & (VK_HAS_LEFT | VK_HAS_RIGHT))))
        misread("%s was given bytes that are not a join's value",
                which == VK_HAS_LEFT ? "vonk_left" : "vonk_right");
    if (in.failed || !(head & which)) return VONK_EMPTY;
    return which == VK_HAS_LEFT ? vk_bytes_to(left) : vonk_slice(in.at, in.left);
}

vonk_bytes vonk_left(vonk_bytes joined)
{
    return side_of_join(joined, VK_HAS_LEFT);
}

vonk_bytes vonk_right(vonk_bytes joined)
{
    return side_of_join(joined, VK_HAS_RIGHT);
}

bool vonk_next_item(vonk_bytes *list, vonk_bytes *item)
{
    if (!list || !item) return false;
    vk_cursor in = vk_cursor_over(vk_bytes_from(*list));
    *item = vk_bytes_to(vk_read_bytes(&in));
    if (in.failed && list->size) misread("%s was given bytes that are not a list", __func__);
    *list = vonk_slice(in.at, in.left);
    return !in.failed;
}
