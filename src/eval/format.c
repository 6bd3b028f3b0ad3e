#include "eval/format.h"

#include "eval/builtins.h"
#include "eval/decimal.h"
#include "eval/text.h"

/* Containers that share their parts can unfold without bound. */
enum { LONGEST_REPR = 1 << 20 };

/* `[0][width][.places]type`, which both of Python's notations have. */
typedef struct field {
    bool zeros;
    size_t width;
    int64_t places; /* -1 if they are not given. */
    uint8_t type;   /* 0 if it is not given. */
} field;

static bool skip(vk_cursor *in, uint8_t wanted)
{
    return in->left && in->at[0] == wanted && vk_read_u8(in);
}

/* At most two digits. -1 if there are none. */
static int64_t read_number(vk_cursor *in)
{
    int64_t number = -1;
    for (int i = 0; i < 2 && in->left && (uint8_t)(in->at[0] - '0') < 10; i++)
        number = VK_MAX(number, 0) * 10 + vk_read_u8(in) - '0';
    return number;
}

static field read_field(vk_cursor *in)
{
    field found = {.zeros = skip(in, '0'), .places = -1};
    int64_t width = read_number(in);
    found.width = (size_t)VK_MAX(width, 0);
    if (skip(in, '.') && (found.places = read_number(in)) < 0) vk_cursor_fail(in);
    found.type = vk_read_u8(in);
    return found;
}

/* Only a str that needs no escape: of printable ASCII and Latin letters. */
static bool print_quoted(vk_buf *out, vk_datum text)
{
    for (uint32_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte >= 0xc3 && byte <= 0xc8)
            i++;
        else if (byte < ' ' || byte > '~' || byte == '\'' || byte == '\\')
            return false;
    }
    vk_buf_put_u8(out, '\'');
    vk_buf_put(out, text.data, text.size);
    vk_buf_put_u8(out, '\'');
    return true;
}

static bool print_repr(vk_buf *out, vk_datum value, int depth);

static bool print_items(vk_buf *out, vk_datum container, const char *brackets, int depth)
{
    bool is_tuple = container.kind == VK_KIND_TUPLE;
    if (depth == VK_NESTING_LIMIT ||
        (is_tuple ? container.flags & VK_NAMED : !!container.box->twin))
        return false;
    vk_datum all = vk_contents(container);
    vk_buf_put_u8(out, (uint8_t)brackets[0]);
    for (uint32_t i = 0; i < all.size; i++) {
        if (i) vk_buf_puts(out, container.kind == VK_KIND_DICT && i % 2 ? ": " : ", ");
        if (out->size > LONGEST_REPR || !print_repr(out, all.items[i], depth + 1)) return false;
    }
    if (is_tuple && all.size == 1) vk_buf_put_u8(out, ',');
    vk_buf_put_u8(out, (uint8_t)brackets[1]);
    return true;
}

static bool print_repr(vk_buf *out, vk_datum value, int depth)
{
    switch (value.kind) {
    case VK_KIND_NONE: vk_buf_puts(out, "None"); return true;
    case VK_KIND_BOOL: vk_buf_puts(out, value.integer ? "True" : "False"); return true;
    case VK_KIND_INT: vk_print_int(out, value.integer); return true;
    case VK_KIND_FLOAT: return vk_print_shortest(out, value.real);
    case VK_KIND_STR: return print_quoted(out, value);
    case VK_KIND_TUPLE: return print_items(out, value, "()", depth);
    case VK_KIND_LIST: return print_items(out, value, "[]", depth);
    case VK_KIND_DICT: return print_items(out, value, "{}", depth);
    default: return false;
    }
}

bool vk_print_str(vk_buf *out, vk_datum value)
{
    if (value.kind != VK_KIND_STR) return print_repr(out, value, 0);
    vk_buf_put(out, value.data, value.size);
    return true;
}

static bool print_number(vk_buf *out, vk_datum value, field form)
{
    size_t start = out->size;
    if (form.type == 'd' && form.places < 0 && vk_is_integer(value))
        vk_print_int(out, value.integer);
    else if (form.type != 'f' || !vk_is_number(value) ||
             !vk_print_fixed(out, vk_real_of(value), form.places < 0 ? 6 : form.places))
        return false;
    if (out->size - start >= form.width) return true;

    size_t padding = form.width - (out->size - start);
    vk_buf_reserve(out, padding);
    start += form.zeros && out->data[start] == '-';
    memmove(out->data + start + padding, out->data + start, out->size - start);
    memset(out->data + start, form.zeros ? '0' : ' ', padding);
    out->size += padding;
    return true;
}

static bool print_by(vk_buf *out, vk_datum value, vk_bytes specification)
{
    if (specification.size == 0) return vk_print_str(out, value);
    vk_cursor in = vk_cursor_over(specification);
    field form = read_field(&in);
    return !in.failed && !in.left && print_number(out, value, form);
}

static vk_buf *begin_text(vk_vm *vm)
{
    vm->text.size = 0;
    return &vm->text;
}

static vk_datum end_text(vk_vm *vm, bool complete)
{
    return complete ? vk_new_text(vm, vk_buf_bytes(&vm->text)) : vk_doubt();
}

VK_DEFINE_BUILTIN(str)
{
    vk_datum value = call->items[0];
    return value.kind == VK_KIND_STR ? value : end_text(vm, vk_print_str(begin_text(vm), value));
}

VK_DEFINE_BUILTIN(repr)
{
    return end_text(vm, print_repr(begin_text(vm), call->items[0], 0));
}

VK_DEFINE_BUILTIN(format)
{
    if (call->count == 1) return vk_builtin_str(vm, call);
    if (call->items[1].kind != VK_KIND_STR) return vk_doubt();
    return end_text(vm, print_by(begin_text(vm), call->items[0], vk_datum_bytes(call->items[1])));
}

/* Reads what follows a `{`. `*next` is the next automatic number, or -1 once one was spelt out. */
static bool print_braced(vk_buf *out, vk_cursor *in, const vk_arguments *call, int64_t *next)
{
    int64_t number = read_number(in);
    if (number < 0 ? *next < 0 : *next > 0) return false;
    if (number < 0)
        number = (*next)++;
    else
        *next = -1;
    bool has_colon = skip(in, ':');
    const uint8_t *end = in->left ? memchr(in->at, '}', in->left) : NULL;
    if (!end || (!has_colon && end != in->at) || (size_t)number + 1 >= call->count) return false;
    vk_bytes specification = vk_read_raw(in, (size_t)(end - in->at));
    return skip(in, '}') && print_by(out, call->items[number + 1], specification);
}

VK_DEFINE_BUILTIN(format_fields)
{
    if (call->items[0].kind != VK_KIND_STR) return vk_doubt();
    vk_buf *out = begin_text(vm);
    int64_t next = 0;
    bool ok = true;
    for (vk_cursor in = vk_cursor_over(vk_datum_bytes(call->items[0])); ok && in.left;) {
        uint8_t byte = vk_read_u8(&in);
        if ((byte != '{' && byte != '}') || skip(&in, byte))
            vk_buf_put_u8(out, byte);
        else
            ok = byte == '{' && print_braced(out, &in, call, &next) && vk_has_room(vm, out->size);
    }
    return end_text(vm, ok);
}

static bool print_percent(vk_buf *out, vk_cursor *in, vk_datum value)
{
    if (skip(in, 's')) return vk_print_str(out, value);
    field form = read_field(in);
    return !in->failed && print_number(out, value, form);
}

vk_datum vk_format_percent(vk_vm *vm, vk_datum template, vk_datum values)
{
    vk_datum all = values.kind == VK_KIND_TUPLE ? values : vk_tuple(&values, 1);
    vk_buf *out = begin_text(vm);
    size_t used = 0;
    bool ok = true;
    for (vk_cursor in = vk_cursor_over(vk_datum_bytes(template)); ok && in.left;) {
        uint8_t byte = vk_read_u8(&in);
        if (byte != '%' || skip(&in, '%'))
            vk_buf_put_u8(out, byte);
        else
            ok = used < all.size && print_percent(out, &in, all.items[used++]) &&
                 vk_has_room(vm, out->size);
    }
    if (ok && used == all.size) return end_text(vm, true);
    return vk_call_host_method(vm, "__mod__", template, &values);
}
