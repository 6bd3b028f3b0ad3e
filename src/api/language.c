/* C's language table. */
#include "api/call.h"

/* The table knows a vonk_call as a vk_function. */
struct vk_function {
    vonk_call call;
};

static bool is_well(const vk_task *task)
{
    return task->err.code == VK_OK;
}

static vonk_record public_record(const vk_record *record)
{
    vonk_bytes key = record->paired ? vk_bytes_to(vk_value_bytes(record->key)) : VONK_EMPTY;
    return (vonk_record){key, vk_bytes_to(vk_value_bytes(record->value))};
}

static bool load(vk_task *task, vk_bytes blob, uint32_t partition, vk_function **functions,
                 size_t count)
{
    vk_cursor in = vk_cursor_over(blob);
    vk_c_running_task = task;
    memset(functions, 0, count * sizeof *functions);
    for (size_t i = 0; i < count && in.left; i++) {
        vk_closure closure = vk_closure_read(&in);
        if (!closure.function.name) continue;
        const vk_registered *found =
            vk_registry_find(closure.function.name, closure.kind, &task->err);
        if (!found) return false;
        vonk_bytes captured = closure.function.captured;
        functions[i] = vk_alloc(sizeof *functions[i]);
        functions[i]->call =
            (vonk_call){task, *found, closure,
                        captured.size ? vk_memdup(captured.data, captured.size) : NULL, partition};
    }
    return true;
}

static void unload(vk_function *function)
{
    vonk_call *call = &function->call;
    VK_EACH (side, &call->sides) vk_pile_reader_free(&side->reader);
    VK_VEC_FREE(&call->sides);
    vk_pile_reader_free(&call->reader);
    vk_pile_free(&call->emitted);
    vk_spool_release(call->spool);
    vk_buf_free(&call->scratch);
    free(call->captured);
    free(function);
}

static void begin_output(vonk_call *call, size_t limit)
{
    if (VK_UNLIKELY(call->spool)) {
        vk_pile_reader_free(&call->reader);
        vk_pile_clear(&call->emitted);
        vk_spool_release(call->spool);
        call->spool = NULL;
    }
    call->emitted.count = call->emitted.tail.size = 0;
    call->emitted_limit = limit;
}

static bool end_output(vonk_call *call)
{
    vk_pile_reader_start(&call->reader, &call->emitted);
    return is_well(call->task);
}

static size_t usual_limit(const vk_task *task)
{
    return (size_t)task->memory_budget / 8;
}

static bool map(vk_task *task, vk_function *function, vk_record *record)
{
    vonk_call *call = &function->call;
    begin_output(call, SIZE_MAX);
    call->function.map(call, public_record(record));
    if (VK_UNLIKELY(call->emitted.count != 1))
        vonk_fail(call,
                  "a map function must emit one record; for any other number use vonk_flat_map");
    if (!is_well(task)) return false;

    vk_cursor in = vk_cursor_over(vk_buf_bytes(&call->emitted.tail));
    vk_record result;
    vk_record_read(&in, call->closure.keeps_key ? &result : record);
    if (call->closure.keeps_key) record->value = result.value;
    return true;
}

static int test(vk_task *task, vk_function *function, vk_record *record)
{
    bool keep = function->call.function.filter(&function->call, public_record(record));
    return is_well(task) ? keep : -1;
}

static bool place(vk_task *task, vk_function *function, vk_value key, uint32_t partitions,
                  uint32_t *out)
{
    *out = (uint32_t)(function->call.function.place(&function->call,
                                                    vk_bytes_to(vk_value_bytes(key))) %
                      partitions);
    return is_well(task);
}

static void call_group(vonk_call *call, const vk_record *record)
{
    const vk_sides *several = record->value.size == VK_LIVE_SIDES ? record->value.object : NULL;
    call->side_count = several ? several->count : 1;
    while (call->sides.count < call->side_count) VK_PUSH(&call->sides, (vk_side_reader){0});
    for (size_t i = 0; i < call->side_count; i++) {
        call->sides.items[i].pile = several ? several->piles[i] : record->value.object;
        call->sides.items[i].started = false;
    }
    call->function.group(call, vk_bytes_to(vk_value_bytes(record->key)));
    call->side_count = 0;
}

static bool expand(vk_task *task, vk_function *function, const vk_record *record)
{
    vonk_call *call = &function->call;
    begin_output(call, usual_limit(task));
    if (call->function.kind == VK_FN_GROUP)
        call_group(call, record);
    else
        call->function.map(call, public_record(record));
    return end_output(call);
}

static bool enter(vk_task *task, vk_function *function, vk_stream *records, bool indexed)
{
    (void)indexed;
    vonk_call *call = &function->call;
    begin_output(call, usual_limit(task));
    call->input = records;
    call->function.partition(call);
    call->input = NULL;
    return end_output(call);
}

static int next(vk_task *task, vk_function *function, vk_record *out)
{
    return vk_pile_next_record(&function->call.reader, out, &task->err);
}

static bool fold(vk_task *task, vk_function *function, const vk_record *pair, vk_arena *arena,
                 vk_value *total)
{
    vonk_call *call = &function->call;
    vonk_total running = {total->object, total->size};
    call->arena = arena;
    call->total = running;
    call->function.reduce(call, &running, vk_bytes_to(vk_value_bytes(pair->value)));
    if (!vk_check_total(call, &running)) return false;
    *total = (vk_value){.object = running.data, .size = running.size};
    return is_well(task);
}

static bool seed(vk_task *task, vk_function *function, const vk_record *pair, vk_arena *arena,
                 vk_value *total)
{
    vk_bytes start =
        function ? vk_bytes_from(function->call.closure.zero) : vk_value_bytes(pair->value);
    *total = (vk_value){.object = vk_total_alloc(arena, start.size), .size = start.size};
    vk_copy(total->object, start.data, start.size);
    return !function || fold(task, function, pair, arena, total);
}

static void clear(vk_slot *slot)
{
    (void)slot;
}

static bool split(vk_task *task, vk_record *record, vk_need need, vk_slot *slot)
{
    (void)task, (void)need, (void)slot;
    record->key = (vk_value){0};
    record->paired = true;
    return true;
}

static bool keyed(vk_task *task, vk_record *record, vk_slot *slot)
{
    if (!record->paired) split(task, record, VK_NEED_BOTH, slot);
    record->hash = vk_hash_bytes(vk_value_bytes(record->key));
    record->hashed = true;
    return true;
}

static bool group(vk_task *task, const vk_pile *values, vk_slot *slot, vk_value *out)
{
    (void)task, (void)slot;
    *out = (vk_value){.object = (void *)values, .size = VK_LIVE_PILE};
    return true;
}

static vk_value sides_of(const vk_value *piles, size_t count, vk_buf *storage)
{
    vk_sides *sides = (void *)vk_buf_reserve(storage, sizeof *sides + count * sizeof *sides->piles);
    sides->count = count;
    for (size_t i = 0; i < count; i++) sides->piles[i] = piles[i].object;
    return (vk_value){.object = sides, .size = VK_LIVE_SIDES};
}

/* The groups of a cogroup, or the two sides of a join. */
static bool tuple(vk_task *task, const vk_value *items, size_t count, vk_slot *slot, vk_value *out)
{
    (void)task;
    slot->bytes.size = 0;
    if (items[0].size == VK_LIVE_PILE) {
        *out = sides_of(items, count, &slot->bytes);
        return true;
    }
    bool has_left = !vk_value_is_live(items[0]), has_right = !vk_value_is_live(items[1]);
    size_t left_size = has_left ? items[0].size : 0;
    vk_buf_put_varint(&slot->bytes, left_size << VK_SIDE_BITS | (has_left ? VK_HAS_LEFT : 0) |
                                        (has_right ? VK_HAS_RIGHT : 0));
    vk_buf_put(&slot->bytes, items[0].data, left_size);
    vk_buf_put(&slot->bytes, items[1].data, has_right ? items[1].size : 0);
    *out = vk_value_of(vk_buf_bytes(&slot->bytes));
    return true;
}

static int normalise(vk_task *task, vk_value key, vk_slot *slot, vk_bytes *out, uint64_t *kind)
{
    (void)task, (void)slot;
    *out = vk_value_bytes(key);
    *kind = 0;
    return 1;
}

static vk_value from_integer(int64_t number, vk_slot *slot)
{
    slot->bytes.size = 0;
    vk_buf_put_u64(&slot->bytes, (uint64_t)number);
    return vk_value_of(vk_buf_bytes(&slot->bytes));
}

static bool from_bytes(vk_task *task, vk_bytes bytes, vk_content content, vk_slot *slot,
                       vk_value *out)
{
    (void)task, (void)content, (void)slot;
    *out = vk_value_of(bytes);
    return true;
}

/* Numbers become what vonk_to_i64 and vonk_to_f64 read. */
static bool from_writable(vk_task *task, const vk_writable *writable, vk_slot *slot, vk_value *out)
{
    vk_writable_kind kind = writable->kind;
    if (kind == VK_WRITABLE_MAP)
        return vk_fail(&task->err, VK_UNSUPPORTED, "a MapWritable cannot be read from C");
    if (kind == VK_WRITABLE_TEXT || kind == VK_WRITABLE_BYTES)
        *out = vk_value_of(writable->bytes);
    else
        *out = kind == VK_WRITABLE_NULL ? (vk_value){0} : from_integer(writable->whole, slot);
    return true;
}

static bool to_line(vk_task *task, const vk_record *record, vk_slot *slot, vk_bytes *out)
{
    (void)task;
    *out = vk_value_bytes(record->value);
    if (!record->paired || record->key.size == 0) return true;
    slot->bytes.size = 0;
    vk_buf_put(&slot->bytes, record->key.data, record->key.size);
    vk_buf_put_u8(&slot->bytes, '\t');
    vk_buf_put(&slot->bytes, out->data, out->size);
    *out = vk_buf_bytes(&slot->bytes);
    return true;
}

static bool to_writable(vk_task *task, vk_value value, vk_arena *arena, vk_writable *out)
{
    (void)task, (void)arena;
    *out = (vk_writable){VK_WRITABLE_BYTES, .bytes = vk_value_bytes(value)};
    return true;
}

const vk_lang vk_c_lang = {
    .load = load,
    .unload = unload,
    .map = map,
    .test = test,
    .place = place,
    .expand = expand,
    .enter = enter,
    .next = next,
    .seed = seed,
    .fold = fold,
    .clear = clear,
    .nothing = {.size = VK_LIVE_MISSING},
    .split = split,
    .tuple = tuple,
    .group = group,
    .keyed = keyed,
    .normalise = normalise,
    .from_integer = from_integer,
    .from_bytes = from_bytes,
    .from_writable = from_writable,
    .to_line = to_line,
    .to_writable = to_writable,
};
