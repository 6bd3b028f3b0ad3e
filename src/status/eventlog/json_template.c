#include "status/eventlog/json_template.h"

enum { LARGEST_TEXT = 64 << 10, MOST_DIGITS = 18 };

/* False if a key cannot be written as it is. */
static bool build(vk_json_template *template, vk_json_writer *json, const vk_json *value)
{
    if (value->key && strlen(value->key) != value->key_size) return false;
    if (value->type == VK_JSON_NULL || value->type == VK_JSON_REAL) {
        vk_json_put_tree(json, value->key, value);
    } else if (value->type < VK_JSON_ARRAY) {
        vk_json_put_raw(json, value->key, (vk_bytes){0});
        VK_PUSH(&template->slots, (vk_template_slot){template->frame.size, (vk_json *)value});
    } else {
        bool is_array = value->type == VK_JSON_ARRAY;
        (is_array ? vk_json_begin_array : vk_json_begin_object)(json, value->key);
        VK_JSON_EACH (item, value)
            if (!build(template, json, item)) return false;
        (is_array ? vk_json_end_array : vk_json_end_object)(json);
    }
    return true;
}

/* These three take only the plainest spelling, and return what follows it or else NULL. */
static const uint8_t *match_int(vk_json *value, const uint8_t *at, const uint8_t *end)
{
    bool negative = *at == '-';
    const uint8_t *first = at += negative;
    int64_t whole = 0;
    for (; at < end && *at >= '0' && *at <= '9' && at - first < MOST_DIGITS; at++)
        whole = whole * 10 + (*at - '0');
    value->whole = negative ? -whole : whole;
    return at == first || (*first == '0' && at - first > 1) ? NULL : at;
}

static const uint8_t *match_bool(vk_json *value, const uint8_t *at, const uint8_t *end)
{
    value->boolean = *at == 't';
    vk_bytes word = vk_bytes_of(value->boolean ? "true" : "false");
    return vk_bytes_equal(word, (vk_bytes){at, VK_MIN(word.size, (size_t)(end - at))})
               ? at + word.size
               : NULL;
}

static const uint8_t *match_text(vk_json *value, const uint8_t *at, const uint8_t *end,
                                 vk_arena *arena)
{
    if (*at != '"') return NULL;
    const uint8_t *first = ++at;
    while (at < end && *at >= ' ' && *at != '"' && *at != '\\') at++;
    if (at == end || *at != '"') return NULL;
    value->size = (uint32_t)(at - first);
    value->text = vk_arena_text(arena, (const char *)first, value->size);
    return at + 1;
}

static bool match(const vk_json_template *template, vk_bytes text, vk_arena *arena)
{
    const uint8_t *at = text.data, *end = at + text.size;
    size_t matched = 0;
    VK_EACH (slot, &template->slots) {
        size_t size = slot->offset - matched;
        if ((size_t)(end - at) <= size || memcmp(at, template->frame.data + matched, size) != 0)
            return false;
        matched = slot->offset;
        vk_json *value = slot->value;
        at = value->type == VK_JSON_INT    ? match_int(value, at + size, end)
             : value->type == VK_JSON_TEXT ? match_text(value, at + size, end, arena)
                                           : match_bool(value, at + size, end);
        if (!at) return false;
    }
    return vk_bytes_equal(
        (vk_bytes){at, (size_t)(end - at)},
        (vk_bytes){template->frame.data + matched, template->frame.size - matched});
}

const vk_json *vk_json_template_parse(vk_json_template *template, vk_bytes text, vk_arena *arena,
                                      vk_error *err)
{
    if (!text.size || text.size > LARGEST_TEXT) return vk_json_parse(text, arena, err);
    if (template->tree && match(template, text, arena)) return template->tree;
    vk_arena_reset(&template->memory);
    template->frame.size = template->slots.count = 0;
    const vk_json *tree = vk_json_parse(text, &template->memory, err);
    template->tree =
        vk_json_first(tree) && build(template, &(vk_json_writer){&template->frame}, tree) ? tree
                                                                                          : NULL;
    return tree;
}

void vk_json_template_free(vk_json_template *template)
{
    vk_arena_free(&template->memory);
    vk_buf_free(&template->frame);
    VK_VEC_FREE(&template->slots);
}
