/* Encoded values to datums, and back, with no object in between. */
#include "datums.h"

#include "base/text/utf8.h"
#include "lang/packing.h"

static vk_datum decode(vk_vm *vm, vk_cursor *in, int depth);

static inline vk_datum decode_text(vk_cursor *in, vk_kind kind)
{
    vk_bytes text = vk_read_bytes(in);
    uint8_t high = 0;
    if (text.size > 16)
        high = vk_ascii_prefix(text) < text.size ? 0x80 : 0;
    else
        for (size_t i = 0; i < text.size; i++) high |= text.data[i];
    uint16_t flags = kind == VK_KIND_STR && high < 0x80 ? VK_ASCII : 0;
    return (vk_datum){kind, flags, (uint32_t)text.size, .data = text.data};
}

/* The usual scalars need no call. */
VK_HOT_INLINE vk_datum decode_item(vk_vm *vm, vk_cursor *in, int depth)
{
    if (VK_UNLIKELY(in->left == 0)) return vk_doubt();
    tag kind = (tag)in->at[0];
    if (kind != TAG_INT && kind != TAG_FLOAT && kind != TAG_STR) return decode(vm, in, depth);
    in->at++, in->left--;
    if (kind == TAG_STR) return decode_text(in, VK_KIND_STR);
    return kind == TAG_INT ? vk_int(vk_read_signed(in)) : vk_float(vk_read_double(in));
}

static inline bool decode_items(vk_vm *vm, vk_cursor *in, vk_datum *items, size_t count,
                                bool have_sizes, int depth)
{
    for (size_t i = 0; i < count; i++) {
        if (have_sizes) vk_read_varint(in);
        if ((items[i] = decode_item(vm, in, depth + 1)).kind == VK_DOUBT) return false;
    }
    return true;
}

/* Leaves room for a class in front. */
static vk_datum decode_tuple(vk_vm *vm, vk_cursor *in, int depth)
{
    size_t count = vk_read_varint(in);
    if (count > in->left || !vk_has_room(vm, count * sizeof(vk_datum))) return vk_doubt();
    vk_datum *items = vk_new_items(vm, 1 + count) + 1;
    return decode_items(vm, in, items, count, false, depth) ? vk_tuple(items, count) : vk_doubt();
}

static vk_datum decode_box(vk_vm *vm, vk_cursor *in, vk_kind kind, int depth)
{
    size_t count = vk_read_count(in) * (kind == VK_KIND_DICT ? 2 : 1);
    if (kind == VK_KIND_GROUP) vk_read_varint(in);
    if (!vk_has_room(vm, count * sizeof(vk_datum)) ||
        (kind == VK_KIND_DICT && count > 2 * VK_DICT_LIMIT))
        return vk_doubt();
    vk_datum value = vk_new_box(vm, kind, count);
    value.box->count = (uint32_t)count;
    value.box->is_fixed = vm->fixes_input;
    bool ok = decode_items(vm, in, value.box->items, count, kind == VK_KIND_GROUP, depth);
    return ok ? value : vk_doubt();
}

static vk_datum decode_named_tuple(vk_vm *vm, vk_cursor *in, int depth)
{
    vk_bytes recipe = vk_read_bytes(in);
    if (!recipe.size || recipe.data[0] != PACKING_NAMED_TUPLE || vk_read_u8(in) != TAG_TUPLE)
        return vk_doubt();
    py_answer named;
    if (!py_ask_named((vk_bytes){recipe.data + 1, recipe.size - 1}, &named))
        return py_import_result(vm, NULL);
    const vk_tuple_class *type =
        PyType_Check(named.object) ? py_tuple_class((PyTypeObject *)named.object) : NULL;
    Py_DECREF(named.reply);
    vk_datum tuple = type ? decode_tuple(vm, in, depth) : vk_doubt();
    if (tuple.kind == VK_DOUBT || tuple.size != type->fields.size) return vk_doubt();
    ((vk_datum *)tuple.object)[-1] = (vk_datum){VK_KIND_CLASS, .object = (void *)type};
    tuple.flags = VK_NAMED;
    return tuple;
}

static vk_datum decode(vk_vm *vm, vk_cursor *in, int depth)
{
    if (depth >= VK_NESTING_LIMIT) return vk_doubt();
    switch (vk_read_u8(in)) {
    case TAG_NONE: return vk_none();
    case TAG_FALSE: return vk_bool(false);
    case TAG_TRUE: return vk_bool(true);
    case TAG_BYTES: return decode_text(in, VK_KIND_BYTES);
    case TAG_TUPLE: return decode_tuple(vm, in, depth);
    case TAG_LIST: return decode_box(vm, in, VK_KIND_LIST, depth);
    case TAG_DICT: return decode_box(vm, in, VK_KIND_DICT, depth);
    case TAG_GROUP: return decode_box(vm, in, VK_KIND_GROUP, depth);
    case TAG_PACKED: return decode_named_tuple(vm, in, depth);
    default: return vk_doubt();
    }
}

vk_datum py_decode_datum(vk_vm *vm, vk_bytes encoded)
{
    vk_cursor in = vk_cursor_over(encoded);
    vk_datum value = decode_item(vm, &in, 0);
    return in.failed || in.left ? vk_doubt() : value;
}

typedef struct encoder {
    vk_buf *out;
    py_allowance allowed;
    uint64_t visit; /* Marks the boxes that it has seen. */
} encoder;

static bool encode_container(encoder *self, vk_datum value);

VK_HOT_INLINE bool encode(encoder *self, vk_datum value)
{
    vk_buf *out = self->out;
    switch (value.kind) {
    case VK_KIND_NONE: vk_buf_put_u8(out, TAG_NONE); return true;
    case VK_KIND_BOOL: vk_buf_put_u8(out, value.integer ? TAG_TRUE : TAG_FALSE); return true;
    case VK_KIND_INT: py_put_int(out, value.integer); return true;
    case VK_KIND_FLOAT: py_put_float(out, value.real); return true;
    case VK_KIND_STR:
    case VK_KIND_BYTES:
        py_put_sized(out, value.kind == VK_KIND_STR ? TAG_STR : TAG_BYTES, value.data, value.size);
        return true;
    case VK_KIND_MATCH:
    case VK_KIND_OBJECT: return false;
    default: return encode_container(self, value);
    }
}

static bool encode_group(encoder *self, vk_datum contents)
{
    py_put_head(self->out, TAG_GROUP, contents.size);
    size_t all = py_leave_room_for_size(self->out);
    for (uint32_t i = 0; i < contents.size; i++) {
        size_t one = py_leave_room_for_size(self->out);
        if (!encode(self, contents.items[i])) return false;
        py_put_size_at(self->out, one);
    }
    py_put_size_at(self->out, all);
    return true;
}

static bool encode_container(encoder *self, vk_datum value)
{
    vk_datum contents = vk_contents(value);
    bool is_named = value.kind == VK_KIND_TUPLE && value.flags & VK_NAMED;
    if (self->allowed < (is_named || value.kind > VK_KIND_LIST ? PY_ANY
                         : value.kind == VK_KIND_LIST          ? PY_SORTABLE
                                                               : PY_IMMUTABLE))
        return false;
    if (is_named && !py_put_tuple_class(self->out, vk_class_of(value)->object)) return false;
    if (vk_has_box(value)) {
        if (value.box->twin || value.box->visit == self->visit) return false;
        value.box->visit = self->visit;
    }
    if (value.kind == VK_KIND_GROUP) return encode_group(self, contents);
    if (value.kind == VK_KIND_DICT)
        py_put_head(self->out, TAG_DICT, contents.size / 2);
    else
        py_put_head(self->out, value.kind == VK_KIND_LIST ? TAG_LIST : TAG_TUPLE, contents.size);
    for (uint32_t i = 0; i < contents.size; i++)
        if (!encode(self, contents.items[i])) return false;
    return true;
}

bool py_encode_datum(vk_datum value, py_allowance allowed, vk_buf *out)
{
    static uint64_t visits; /* The GIL guards it. */
    return encode(&(encoder){out, allowed, ++visits}, value);
}
