/* Builds a tree from yajl's callbacks. yajl sets no limits of its own. */
#include "base/text/json.h"
#include "base/text/text.h"

#include <yajl/yajl_parse.h>

typedef struct open_value {
    vk_json *container;
    const vk_json **tail;
} open_value;

typedef struct builder {
    vk_arena *arena;
    const char *key;
    uint32_t key_size;
    size_t values;
    open_value *top;
    open_value *stack; /* stack[0] is a stand-in that receives the root. */
} builder;

static inline vk_json *add(builder *tree, vk_json_type type)
{
    vk_json *value = vk_arena_alloc(tree->arena, sizeof *value);
    *value = (vk_json){.type = type, .key = tree->key, .key_size = tree->key_size};
    tree->key = NULL;
    tree->key_size = 0;
    *tree->top->tail = value;
    tree->top->tail = &value->next;
    tree->top->container->size++;
    tree->values++;
    return value;
}

static inline int within_limit(const builder *tree)
{
    return tree->values <= VK_JSON_MAX_VALUES;
}

static int on_null(void *tree)
{
    add(tree, VK_JSON_NULL);
    return within_limit(tree);
}

static int on_bool(void *tree, int value)
{
    add(tree, VK_JSON_BOOL)->boolean = value;
    return within_limit(tree);
}

static bool read_whole(const char *text, size_t size, int64_t *out)
{
    bool negative = text[0] == '-';
    if (size - negative > 19) return false;
    uint64_t value = 0;
    for (size_t i = negative; i < size; i++) {
        unsigned digit = (unsigned)(text[i] - '0');
        if (digit > 9) return false;
        value = value * 10 + digit;
    }
    if (value > (uint64_t)INT64_MAX + negative) return false;
    *out = (int64_t)(negative ? 0 - value : value);
    return true;
}

static int on_number(void *user, const char *text, size_t size)
{
    builder *tree = user;
    vk_json *value = add(tree, VK_JSON_INT);
    if (VK_UNLIKELY(!read_whole(text, size, &value->whole))) {
        bool in_range = vk_parse_real(vk_arena_text(tree->arena, text, size), &value->real);
        value->type = in_range ? VK_JSON_REAL : VK_JSON_NULL;
    }
    return within_limit(tree);
}

static int on_text(void *user, const unsigned char *text, size_t size)
{
    builder *tree = user;
    vk_json *value = add(tree, VK_JSON_TEXT);
    value->text = vk_arena_text(tree->arena, (const char *)text, size);
    value->size = (uint32_t)size;
    return within_limit(tree);
}

static int on_key(void *user, const unsigned char *text, size_t size)
{
    builder *tree = user;
    tree->key = vk_arena_text(tree->arena, (const char *)text, size);
    tree->key_size = (uint32_t)size;
    return 1;
}

static int open_container(builder *tree, vk_json_type type)
{
    if (tree->top == tree->stack + VK_JSON_MAX_DEPTH) return 0;
    vk_json *value = add(tree, type);
    *++tree->top = (open_value){value, &value->first};
    return within_limit(tree);
}

static int on_object(void *tree)
{
    return open_container(tree, VK_JSON_OBJECT);
}

static int on_array(void *tree)
{
    return open_container(tree, VK_JSON_ARRAY);
}

static int on_close(void *tree)
{
    ((builder *)tree)->top--;
    return 1;
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_bool,
    .yajl_number = on_number,
    .yajl_string = on_text,
    .yajl_start_map = on_object,
    .yajl_map_key = on_key,
    .yajl_end_map = on_close,
    .yajl_start_array = on_array,
    .yajl_end_array = on_close,
};

static void explain_syntax(yajl_handle parser, size_t position, vk_error *err)
{
    unsigned char *message = yajl_get_error(parser, 0, NULL, 0);
    const char *cause = strstr((const char *)message, "error: ");
    cause = cause ? cause + strlen("error: ") : "syntax error";
    size_t size = strlen(cause);
    while (size && strchr(".\n ", cause[size - 1])) size--;
    vk_fail(err, VK_INVALID, "malformed JSON at byte %zu: %.*s", position, (int)size, cause);
    yajl_free_error(parser, message);
}

const vk_json *vk_json_parse(vk_bytes text, vk_arena *arena, vk_error *err)
{
    if (text.size > VK_JSON_MAX_BYTES) {
        vk_fail(err, VK_LIMIT, "JSON is longer than %s", vk_show_size(VK_JSON_MAX_BYTES).text);
        return NULL;
    }
    if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        text = (vk_bytes){text.data + 3, text.size - 3};

    vk_json holder = {.type = VK_JSON_ARRAY};
    open_value stack[VK_JSON_MAX_DEPTH + 1];
    stack[0] = (open_value){&holder, &holder.first};
    builder tree = {.arena = arena, .top = stack, .stack = stack};

    yajl_handle parser = yajl_alloc(&callbacks, NULL, &tree);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    yajl_status status = text.size ? yajl_parse(parser, text.data, text.size) : yajl_status_ok;
    size_t position = status == yajl_status_ok ? text.size : yajl_get_bytes_consumed(parser);
    if (status == yajl_status_ok) status = yajl_complete_parse(parser);

    if (status == yajl_status_error)
        explain_syntax(parser, position, err);
    else if (!within_limit(&tree))
        vk_fail(err, VK_LIMIT, "JSON holds more than %d values", VK_JSON_MAX_VALUES);
    else if (status != yajl_status_ok)
        vk_fail(err, VK_LIMIT, "JSON is nested more than %d deep", VK_JSON_MAX_DEPTH);
    yajl_free(parser);
    return status == yajl_status_ok ? holder.first : NULL;
}

const vk_json *vk_json_path(const vk_json *object, const char *path)
{
    while (vk_json_is(object, VK_JSON_OBJECT)) {
        size_t size = strcspn(path, ".");
        const vk_json *member = object->first;
        while (member && (member->key_size != size || memcmp(member->key, path, size) != 0))
            member = member->next;
        if (!path[size]) return member;
        object = member;
        path += size + 1;
    }
    return NULL;
}
