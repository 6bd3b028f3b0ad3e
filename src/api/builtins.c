/* The functions that the API's own transformations are made of. */
#include "api/call.h"

#include "base/rng.h"

#include <endian.h>
#include <math.h>

#define DEFINE_REDUCE(name, type, result)                                                        \
    static void name(vonk_call *call, vonk_total *total, vonk_bytes value)                       \
    {                                                                                            \
        (void)call;                                                                              \
        type a, b;                                                                               \
        if (!VONK_LOAD(vonk_slice(total->data, total->size), a) || !VONK_LOAD(value, b)) return; \
        *(type *)total->data = result;                                                           \
    }

DEFINE_REDUCE(sum_i64, uint64_t, a + b)
DEFINE_REDUCE(sum_f64, double, a + b)
DEFINE_REDUCE(min_i64, int64_t, VK_MIN(a, b))
DEFINE_REDUCE(max_i64, int64_t, VK_MAX(a, b))
DEFINE_REDUCE(min_f64, double, fmin(a, b))
DEFINE_REDUCE(max_f64, double, fmax(a, b))

static void keep_first(vonk_call *call, vonk_total *total, vonk_bytes value)
{
    (void)call, (void)total, (void)value;
}

static void swap(vonk_call *call, vonk_record record)
{
    vonk_emit(call, record.value, record.key);
}

static void drop_key(vonk_call *call, vonk_record record)
{
    vonk_emit(call, VONK_EMPTY, record.value);
}

static void record_to_key(vonk_call *call, vonk_record record)
{
    call->scratch.size = 0;
    vk_buf_put_bytes(&call->scratch, vk_bytes_from(record.key));
    vk_buf_put(&call->scratch, record.value.data, record.value.size);
    vonk_emit(call, vk_bytes_to(vk_buf_bytes(&call->scratch)), VONK_EMPTY);
}

static void key_to_record(vonk_call *call, vonk_record record)
{
    vonk_bytes key;
    vonk_next_item(&record.key, &key);
    vonk_emit(call, key, record.key);
}

/* A sort's key function is given the key as a value, and gives bytes in the same order. */
static void order_i64(vonk_call *call, vonk_record key)
{
    uint64_t bits = htobe64((uint64_t)vonk_to_i64(key.value) ^ UINT64_C(1) << 63);
    vonk_emit(call, VONK_EMPTY, VONK_BYTES_OF(bits));
}

/* NaN sorts last. */
static void order_f64(vonk_call *call, vonk_record key)
{
    double number = vonk_to_f64(key.value) + 0.0;
    uint64_t bits = (uint64_t)vonk_to_i64(VONK_BYTES_OF(number));
    bits = isnan(number) ? UINT64_MAX : htobe64(bits >> 63 ? ~bits : bits | UINT64_C(1) << 63);
    vonk_emit(call, VONK_EMPTY, VONK_BYTES_OF(bits));
}

static void put_values(vonk_call *call, uint32_t side, vk_buf *out)
{
    for (vonk_bytes value; out->size <= VONK_RECORD_LIMIT && vonk_next_value(call, side, &value);)
        vk_buf_put_bytes(out, vk_bytes_from(value));
}

static void list_values(vonk_call *call, vonk_bytes key)
{
    call->scratch.size = 0;
    put_values(call, 0, &call->scratch);
    vonk_emit(call, key, vk_bytes_to(vk_buf_bytes(&call->scratch)));
}

/* The scratch buffer holds the finished lists, and after them the one being made. */
static void list_sides(vonk_call *call, vonk_bytes key)
{
    vk_buf *out = &call->scratch;
    out->size = 0;
    for (uint32_t side = 0; side < call->side_count; side++) {
        size_t start = out->size;
        vk_buf_put(out, (uint8_t[VK_VARINT_MAX]){0}, VK_VARINT_MAX);
        put_values(call, side, out);
        size_t size = out->size - start - VK_VARINT_MAX;
        uint8_t *list = vk_store_varint(out->data + start, size);
        memmove(list, out->data + start + VK_VARINT_MAX, size);
        out->size = (size_t)(list - out->data) + size;
    }
    vonk_emit(call, key, vk_bytes_to(vk_buf_bytes(out)));
}

/* The seed becomes the state of this partition's generator. */
static double draw(vonk_call *call, vk_sampling *sampling)
{
    vk_rng rng = {sampling->started ? sampling->seed
                                    : vk_mix(vk_mix(sampling->seed) + call->partition)};
    double number = vk_rng_unit(&rng);
    sampling->seed = rng.state;
    sampling->started = true;
    return number;
}

/* With replacement, copies are the arrivals of a Poisson process. */
static void sample(vonk_call *call, vonk_record record)
{
    vk_sampling *sampling = vonk_captured(call, NULL);
    if (!sampling->with_replacement) {
        if (draw(call, sampling) < sampling->amount) vonk_emit(call, record.key, record.value);
        return;
    }
    double time = -log1p(-draw(call, sampling));
    while (time < sampling->amount && vonk_emit(call, record.key, record.value))
        time -= log1p(-draw(call, sampling));
}

/* Emits a uniform sample of the keys, each with the number of records that it stands for. */
static void reservoir(vonk_call *call)
{
    vk_sampling *sampling = vonk_captured(call, NULL);
    size_t room = (size_t)sampling->amount, seen = 0;
    vk_buf *keys = VK_NEW_ARRAY(vk_buf, room);
    for (vonk_record record; vonk_next(call, &record); seen++) {
        size_t at = seen < room ? seen : (size_t)(draw(call, sampling) * (double)(seen + 1));
        if (at >= room) continue;
        keys[at].size = 0;
        vk_buf_put(&keys[at], record.key.data, record.key.size);
    }
    size_t kept = VK_MIN(seen, room);
    for (size_t i = 0; i < kept; i++) {
        vonk_emit(call, vk_bytes_to(vk_buf_bytes(&keys[i])), vonk_f64((double)seen / (double)kept));
        vk_buf_free(&keys[i]);
    }
    free(keys);
}

const vk_registered vk_builtins[] = {
    {"vonk.sum_i64", VK_FN_REDUCE, .reduce = sum_i64},
    {"vonk.sum_f64", VK_FN_REDUCE, .reduce = sum_f64},
    {"vonk.min_i64", VK_FN_REDUCE, .reduce = min_i64},
    {"vonk.max_i64", VK_FN_REDUCE, .reduce = max_i64},
    {"vonk.min_f64", VK_FN_REDUCE, .reduce = min_f64},
    {"vonk.max_f64", VK_FN_REDUCE, .reduce = max_f64},
    {"vonk.keep_first", VK_FN_REDUCE, .reduce = keep_first},
    {"vonk.swap", VK_FN_MAP, .map = swap},
    {"vonk.drop_key", VK_FN_MAP, .map = drop_key},
    {"vonk.record_to_key", VK_FN_MAP, .map = record_to_key},
    {"vonk.key_to_record", VK_FN_MAP, .map = key_to_record},
    {"vonk.order_i64", VK_FN_MAP, .map = order_i64},
    {"vonk.order_f64", VK_FN_MAP, .map = order_f64},
    {"vonk.sample", VK_FN_MAP, .map = sample},
    {"vonk.list_values", VK_FN_GROUP, .group = list_values},
    {"vonk.list_sides", VK_FN_GROUP, .group = list_sides},
    {"vonk.reservoir", VK_FN_PARTITION, .partition = reservoir},
    {0},
};
