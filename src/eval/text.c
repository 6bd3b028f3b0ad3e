#include "eval/text.h"

#include "base/text/utf8.h"
#include "data/record.h"
#include "eval/builtins.h"
#include "eval/sequences.h"

/* Finding a code point takes a scan, which a loop over a long text would make quadratic. */
enum { LONGEST_SCANNED = 4096 };

#define EVERY_BYTE(value) (0x0101010101010101U * (value))

static inline bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

vk_datum vk_new_text(vk_vm *vm, vk_bytes utf8)
{
    if (!vk_has_room(vm, utf8.size)) return vk_doubt();
    uint8_t *copy = vk_arena_alloc(&vm->arena, utf8.size);
    vk_copy(copy, utf8.data, utf8.size);
    uint16_t flags = vk_ascii_prefix(utf8) == utf8.size ? VK_ASCII : 0;
    return (vk_datum){VK_KIND_STR, flags, (uint32_t)utf8.size, .data = copy};
}

static void put_bookmark_in(vk_vm *vm, vk_datum text)
{
    if (vm->bookmark.text.data == text.data && vm->bookmark.text.size == text.size) return;
    size_t length = 0;
    for (uint32_t i = 0; i < text.size; i++) length += !is_continuation(text.data[i]);
    vm->bookmark = (__typeof__(vm->bookmark)){vk_datum_bytes(text), length};
}

vk_datum vk_text_length(vk_vm *vm, vk_datum text)
{
    if (text.flags & VK_ASCII || !text.size) return vk_int(text.size);
    if (text.size > LONGEST_SCANNED) return vk_doubt();
    put_bookmark_in(vm, text);
    return vk_int((int64_t)vm->bookmark.length);
}

static size_t skip_characters(vk_datum text, size_t at, size_t count)
{
    while (count--) at += vk_character_size(text.data[at]);
    return at;
}

vk_datum vk_characters(vk_vm *vm, vk_datum text, size_t from, size_t to)
{
    if (text.flags & VK_ASCII || text.kind == VK_KIND_BYTES || !text.size)
        return vk_substring(text, from, to);
    put_bookmark_in(vm, text);
    if (from < vm->bookmark.index) vm->bookmark.index = vm->bookmark.at = 0;
    size_t start = skip_characters(text, vm->bookmark.at, from - vm->bookmark.index);
    vm->bookmark.index = from;
    vm->bookmark.at = start;
    return vk_substring(text, start, skip_characters(text, start, to - from));
}

size_t vk_search(vk_datum text, vk_datum part, size_t from)
{
    if (part.size > text.size - from) return SIZE_MAX;
    if (part.size == 0) return from;
    const uint8_t *found = part.size == 1
                               ? memchr(text.data + from, part.data[0], text.size - from)
                               : memmem(text.data + from, text.size - from, part.data, part.size);
    return found ? (size_t)(found - text.data) : SIZE_MAX;
}

vk_datum vk_count_text(vk_datum text, vk_datum part)
{
    if (part.kind != VK_KIND_STR || part.size == 0) return vk_doubt();
    int64_t count = 0;
    for (size_t at = 0; (at = vk_search(text, part, at)) != SIZE_MAX; at += part.size) count++;
    return vk_int(count);
}

vk_datum vk_concatenate(vk_vm *vm, vk_datum separator, vk_datum parts)
{
    size_t size = parts.size ? (size_t)separator.size * (parts.size - 1) : 0;
    uint16_t flags = separator.size ? separator.flags & VK_ASCII : VK_ASCII;
    for (uint32_t i = 0; i < parts.size; i++) {
        if (parts.items[i].kind != separator.kind) return vk_doubt();
        size += parts.items[i].size;
        flags &= parts.items[i].flags;
    }
    if (!parts.kind || !vk_has_room(vm, size)) return vk_doubt();
    uint8_t *start = vk_arena_alloc(&vm->arena, size), *at = start;
    for (uint32_t i = 0; i < parts.size; i++) {
        if (i) at = vk_copy(at, separator.data, separator.size);
        at = vk_copy(at, parts.items[i].data, parts.items[i].size);
    }
    return (vk_datum){separator.kind, flags, (uint32_t)size, .data = start};
}

size_t vk_space_size(const uint8_t *at)
{
    if (at[0] < 0x80) return (at[0] >= '\t' && at[0] <= '\r') || (at[0] >= 0x1c && at[0] <= ' ');
    if (at[0] == 0xc2) return at[1] == 0x85 || at[1] == 0xa0 ? 2 : 0;
    if (at[0] < 0xe1 || at[0] > 0xe3) return 0;
    uint32_t point = (at[0] & 0xfU) << 12 | (at[1] & 0x3fU) << 6 | (at[2] & 0x3fU);
    bool is_space = (point >= 0x2000 && point <= 0x200a) || point == 0x1680 || point == 0x2028 ||
                    point == 0x2029 || point == 0x202f || point == 0x205f || point == 0x3000;
    return is_space ? 3 : 0;
}

static inline bool are_strs(const vk_arguments *call, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (call->items[i].kind != VK_KIND_STR) return false;
    return true;
}

VK_DEFINE_BUILTIN(join)
{
    if (!are_strs(call, 1)) return vk_doubt();
    return vk_concatenate(vm, call->items[0], vk_items_of(vm, call->items[1]));
}

VK_DEFINE_BUILTIN(find)
{
    if (!are_strs(call, 2)) return vk_doubt();
    vk_datum text = call->items[0], from = vk_argument(call, 2, vk_int(0));
    if (from.kind != VK_KIND_INT ||
        (uint64_t)from.integer > (text.flags & VK_ASCII ? text.size : 0))
        return vk_doubt();
    size_t at = vk_search(text, call->items[1], (size_t)from.integer);
    return at == SIZE_MAX ? vk_int(-1) : vk_text_length(vm, vk_substring(text, 0, at));
}

VK_DEFINE_BUILTIN(replace)
{
    if (!are_strs(call, 3) || call->items[1].size == 0) return vk_doubt();
    if (vk_search(call->items[0], call->items[1], 0) == SIZE_MAX) return call->items[0];
    vk_datum parts = vk_builtin_split(vm, &(vk_arguments){call->items, 2});
    return parts.kind ? vk_concatenate(vm, call->items[2], vk_contents(parts)) : parts;
}

static inline bool is_stripped(const uint8_t *at, vk_datum characters)
{
    if (characters.kind == VK_KIND_NONE) return vk_space_size(at);
    for (uint32_t i = 0; i < characters.size; i++)
        if (characters.data[i] == *at) return true;
    return false;
}

static inline vk_datum strip(const vk_arguments *call, bool left, bool right)
{
    vk_datum text = call->items[0], characters = vk_argument(call, 1, vk_none());
    bool are_ascii = characters.kind == VK_KIND_STR && characters.flags & VK_ASCII;
    if (text.kind != VK_KIND_STR || (characters.kind != VK_KIND_NONE && !are_ascii))
        return vk_doubt();
    size_t from = 0, to = text.size;
    while (left && from < to && is_stripped(text.data + from, characters))
        from += vk_character_size(text.data[from]);
    while (right && from < to) {
        size_t last = to - 1;
        while (!are_ascii && is_continuation(text.data[last])) last--;
        if (!is_stripped(text.data + last, characters)) break;
        to = last;
    }
    return to - from == text.size ? text : vk_substring(text, from, to);
}

VK_DEFINE_BUILTIN(strip)
{
    return strip(call, true, true);
}

VK_DEFINE_BUILTIN(lstrip)
{
    return strip(call, true, false);
}

VK_DEFINE_BUILTIN(rstrip)
{
    return strip(call, false, true);
}

/* Flips the case of each byte that is one of the 26 letters from `first`. */
static inline uint64_t flip_letters(uint64_t word, uint8_t first)
{
    uint64_t low = word & EVERY_BYTE(0x7f);
    uint64_t within = (low + EVERY_BYTE(0x80 - first)) & ~(low + EVERY_BYTE(0x80 - first - 26));
    return word ^ (within & ~word & EVERY_BYTE(0x80)) >> 2;
}

static vk_datum change_case(vk_vm *vm, vk_datum text, bool upper)
{
    if (text.kind != VK_KIND_STR || !vk_has_room(vm, text.size)) return vk_doubt();
    uint8_t *changed = vk_arena_alloc(&vm->arena, text.size); /* In whole words. */
    for (size_t at = 0; at < text.size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        if (text.size - at >= sizeof word)
            memcpy(&word, text.data + at, sizeof word);
        else
            for (size_t i = text.size; i-- > at;) word = word << 8 | text.data[i];
        word = flip_letters(word, upper ? 'a' : 'A');
        memcpy(changed + at, &word, sizeof word);
    }
    for (size_t at = 0; !(text.flags & VK_ASCII);) {
        at += vk_ascii_prefix((vk_bytes){text.data + at, text.size - at});
        if (at == text.size) break;
        vk_bytes character = {text.data + at, vk_character_size(text.data[at])};
        if (!vm->host->change_case(character, upper, changed + at)) return vk_doubt();
        at += character.size;
    }
    return (vk_datum){VK_KIND_STR, text.flags & VK_ASCII, text.size, .data = changed};
}

VK_DEFINE_BUILTIN(lower)
{
    return change_case(vm, call->items[0], false);
}

VK_DEFINE_BUILTIN(upper)
{
    return change_case(vm, call->items[0], true);
}

static vk_datum has_affix(const vk_arguments *call, bool at_end)
{
    vk_datum text = call->items[0], choices = call->items[1];
    if (text.kind != VK_KIND_STR) return vk_doubt();
    if (choices.kind != VK_KIND_TUPLE) choices = vk_tuple(call->items + 1, 1);
    for (uint32_t i = 0; i < choices.size; i++) {
        vk_datum affix = choices.items[i];
        if (affix.kind != VK_KIND_STR) return vk_doubt();
        if (affix.size <= text.size &&
            vk_same(text.data + (at_end ? text.size - affix.size : 0), affix.data, affix.size))
            return vk_bool(true);
    }
    return vk_bool(false);
}

VK_DEFINE_BUILTIN(startswith)
{
    return has_affix(call, false);
}

VK_DEFINE_BUILTIN(endswith)
{
    return has_affix(call, true);
}

static vk_datum consists_of(vk_datum text, bool letters, bool digits)
{
    if (text.kind != VK_KIND_STR) return vk_doubt();
    for (uint32_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i];
        if (byte >= 0x80) return vk_doubt();
        if (!(letters && (uint8_t)((byte | 0x20) - 'a') < 26) &&
            !(digits && (uint8_t)(byte - '0') < 10))
            return vk_bool(false);
    }
    return vk_bool(text.size);
}

VK_DEFINE_BUILTIN(isdigit)
{
    return consists_of(call->items[0], false, true);
}

VK_DEFINE_BUILTIN(isalpha)
{
    return consists_of(call->items[0], true, false);
}

VK_DEFINE_BUILTIN(isalnum)
{
    return consists_of(call->items[0], true, true);
}

VK_DEFINE_BUILTIN(ord)
{
    vk_datum text = call->items[0];
    return vk_is_text(text) && text.size == 1 ? vk_int(text.data[0]) : vk_doubt();
}
