/* The values that compiled functions work on. They mean what Python's values mean.
 *
 * A datum is two words, and borrows what it points to: from the record, from a function's
 * constants, or from the machine that made it, until that machine's next run.
 *
 * No float here is a NaN. Python's containers tell NaNs apart by identity, which a datum lacks,
 * so a NaN stays with the host. That also makes the order of floats total. */
#pragma once

#include "base/memory/buf.h"

typedef enum vk_kind {
    /* "Only the interpreter can say." Every operation gives this for what it does not handle,
     * errors included. It is also what an unbound variable holds. */
    VK_DOUBT,

    /* What a record may hold. */
    VK_KIND_NONE,
    VK_KIND_BOOL,
    VK_KIND_INT,
    VK_KIND_FLOAT,
    VK_KIND_STR, /* Valid UTF-8. */
    VK_KIND_BYTES,
    VK_KIND_MATCH,  /* Of a regular expression: a vk_match. */
    VK_KIND_OBJECT, /* The host's. Its flags are a vk_object_class, and `size` is the host's too. */
    VK_KIND_TUPLE,
    VK_KIND_LIST,
    VK_KIND_GROUP, /* The values of one key: they have a length, and can be iterated. */
    VK_KIND_DICT,

    /* What only a running function holds. */
    VK_KIND_RANGE,
    VK_KIND_VIEW,      /* Of a dict. Its flags are a vk_view. */
    VK_KIND_HOST_VIEW, /* The same of the host's dict, whose `size` and `object` it has. */
    VK_KIND_ITERATOR,
    VK_KIND_CELL,
    VK_KIND_FUNCTION,
    VK_KIND_BUILTIN, /* `size` is a vk_builtin, and `object` the host's function. */
    VK_KIND_METHOD,  /* `size` is a vk_builtin, `items[0]` the name, `flags` any kind it needs. */
    VK_KIND_PARTIAL,
    VK_KIND_CLASS, /* Of named tuples. */
    VK_ABSENT,     /* No next item, no such key, or an argument that was left out. */
} vk_kind;

enum {
    VK_ASCII = 1,    /* A str that is known to be ASCII. One without the flag may be too. */
    VK_HAS_TWIN = 2, /* A str whose host object's address lies just before its bytes. */
    VK_NAMED = 4,    /* A tuple whose class is `items[-1]`. */
};

typedef enum vk_object_class {
    VK_OBJECT_OPAQUE, /* It can only be passed on. */
    VK_OBJECT_TUPLE,
    VK_OBJECT_LIST,
    VK_OBJECT_DICT,
    VK_OBJECT_SET,
    VK_OBJECT_PATTERN, /* A regular expression or a match: true, and with pure methods. */
} vk_object_class;

typedef enum vk_view { VK_VIEW_KEYS, VK_VIEW_VALUES, VK_VIEW_ITEMS } vk_view;

typedef struct vk_datum vk_datum;
struct vk_datum {
    uint16_t kind;
    uint16_t flags;
    uint32_t size; /* The bytes of a str, or the items of a tuple. */
    union {
        int64_t integer;
        double real;
        const uint8_t *data;
        const vk_datum *items;
        struct vk_box *box;
        void *object;
    };
};

/* What a list, a group or a dict holds. A dict's items are its keys and values in turn. */
typedef struct vk_box {
    vk_datum *items;
    uint32_t count, capacity;
    struct vk_vm *home; /* The machine that may change it, and whose next run ends its life. */
    bool is_fixed;      /* Not even that may. */
    bool is_flat;       /* It holds only the pieces of one str. */
    /* The host's. Once it has made its own object of a box, only that object may be read. */
    void *twin;
    uint64_t visit, heir;
} vk_box;

typedef struct vk_tuple_class {
    void *object;    /* The host's. */
    vk_datum fields; /* A tuple of names. */
} vk_tuple_class;

/* Records may nest this deep, and a dict, which is searched in order, may have this many keys. */
enum { VK_NESTING_LIMIT = 32, VK_DICT_LIMIT = 64 };

/* `*to = *from`, a word at a time. A datum is mostly read soon after its two words were written,
 * and a processor stalls if one wide load has to take both from its store queue. */
VK_HOT_INLINE void vk_move(vk_datum *to, const vk_datum *from)
{
    uint64_t head;
    int64_t payload = from->integer;
    memcpy(&head, from, sizeof head);
    __asm__("" : "+r"(head)); /* Keeps the compiler from joining them again. */
    memcpy(to, &head, sizeof head);
    to->integer = payload;
}

static inline vk_datum vk_doubt(void)
{
    return (vk_datum){VK_DOUBT};
}

static inline vk_datum vk_absent(void)
{
    return (vk_datum){VK_ABSENT};
}

static inline vk_datum vk_none(void)
{
    return (vk_datum){VK_KIND_NONE};
}

static inline vk_datum vk_bool(bool truth)
{
    return (vk_datum){VK_KIND_BOOL, .integer = truth};
}

/* From 1, 0, or -1 for a doubt. */
static inline vk_datum vk_verdict(int truth)
{
    return truth < 0 ? vk_doubt() : vk_bool(truth);
}

static inline vk_datum vk_int(int64_t number)
{
    return (vk_datum){VK_KIND_INT, .integer = number};
}

static inline vk_datum vk_float(double number)
{
    return __builtin_isnan(number) ? vk_doubt() : (vk_datum){VK_KIND_FLOAT, .real = number};
}

static inline vk_datum vk_tuple(const vk_datum *items, size_t count)
{
    return (vk_datum){VK_KIND_TUPLE, 0, (uint32_t)count, .items = items};
}

/* Bytes `from` to `to` of a str or a bytes. */
static inline vk_datum vk_substring(vk_datum text, size_t from, size_t to)
{
    return (vk_datum){text.kind, text.flags & VK_ASCII, (uint32_t)(to - from),
                      .data = text.data + from};
}

static inline vk_bytes vk_datum_bytes(vk_datum text)
{
    return (vk_bytes){text.data, text.size};
}

static inline bool vk_is_integer(vk_datum value)
{
    return value.kind == VK_KIND_INT || value.kind == VK_KIND_BOOL;
}

static inline bool vk_is_number(vk_datum value)
{
    return value.kind >= VK_KIND_BOOL && value.kind <= VK_KIND_FLOAT;
}

static inline double vk_real_of(vk_datum number)
{
    return number.kind == VK_KIND_FLOAT ? number.real : (double)number.integer;
}

/* None, a number, a str or a bytes. */
static inline bool vk_is_scalar(vk_datum value)
{
    return value.kind >= VK_KIND_NONE && value.kind <= VK_KIND_BYTES;
}

static inline bool vk_is_text(vk_datum value)
{
    return value.kind == VK_KIND_STR || value.kind == VK_KIND_BYTES;
}

static inline bool vk_has_box(vk_datum value)
{
    return value.kind >= VK_KIND_LIST && value.kind <= VK_KIND_DICT;
}

static inline bool vk_is_object(vk_datum value, vk_object_class wanted)
{
    return value.kind == VK_KIND_OBJECT && value.flags == wanted;
}

/* The dict that a view of either kind shows. */
static inline vk_datum vk_viewed(vk_datum view)
{
    if (view.kind == VK_KIND_VIEW) return (vk_datum){VK_KIND_DICT, .box = view.box};
    return (vk_datum){VK_KIND_OBJECT, VK_OBJECT_DICT, view.size, .object = view.object};
}

/* Of a named tuple. */
static inline const vk_tuple_class *vk_class_of(vk_datum tuple)
{
    return tuple.items[-1].object;
}

/* What a tuple or a box holds, as a plain tuple. Empty for any other value. */
static inline vk_datum vk_contents(vk_datum value)
{
    if (vk_has_box(value)) return vk_tuple(value.box->items, value.box->count);
    return vk_tuple(value.items, value.kind == VK_KIND_TUPLE ? value.size : 0);
}

/* Whether a value may leave its function: it holds only what a record may, within the nesting
 * limit, and unfolds to at most `*bytes`, from which its size is taken. */
bool vk_is_record(vk_datum value, int64_t *bytes, int depth);

/* Whether the host has made an object of any box in a record. */
bool vk_has_escaped(vk_datum value);

/* Forbids any further change to the boxes in a record. */
void vk_fix_boxes(vk_datum value);

/* The room that a copy of a record needs beside the datum itself; or SIZE_MAX if it holds a box
 * or an object, which a copy could not stand for. */
size_t vk_copy_size(vk_datum value);
/* Makes that copy at `*room`, which is aligned and moves past it. */
vk_datum vk_copy_datum(vk_datum value, uint8_t **room);
