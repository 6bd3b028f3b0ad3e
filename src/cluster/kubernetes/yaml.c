#include "cluster/kubernetes/yaml.h"

#include "base/memory/map.h"
#include "base/os/dynlib.h"
#include "base/text/text.h"

#include <errno.h>
#include <strings.h>
#include <yaml.h>

#define YAML_FUNCTIONS(X)           \
    X(yaml_parser_initialize)       \
    X(yaml_parser_set_input_string) \
    X(yaml_parser_parse)            \
    X(yaml_parser_delete)           \
    X(yaml_event_delete)
VK_DYNLIB(libyaml, "libyaml-0.so.2", YAML_FUNCTIONS);

/* Turns the parser's events into JSON text. */
typedef struct converter {
    yaml_parser_t parser;
    yaml_event_t event; /* The current one. */
    vk_buf out;
    vk_strmap anchors; /* To spans. */
    vk_arena spans;
} converter;

typedef struct span {
    size_t start, size; /* In `out`. */
} span;

static bool fail_here(const converter *in, vk_code code, const char *what, vk_error *err)
{
    return vk_fail(err, code, "line %zu: %s", in->event.start_mark.line + 1, what);
}

static bool advance(converter *in, vk_error *err)
{
    libyaml.yaml_event_delete(&in->event);
    if (libyaml.yaml_parser_parse(&in->parser, &in->event)) return true;
    return vk_fail(err, VK_INVALID, "line %zu: %s", in->parser.problem_mark.line + 1,
                   in->parser.problem ? in->parser.problem : "malformed YAML");
}

static bool is_one_of(const char *text, const char *a, const char *b, const char *c)
{
    return strcasecmp(text, a) == 0 || strcasecmp(text, b) == 0 || strcasecmp(text, c) == 0;
}

static void put_scalar(converter *in, bool as_text)
{
    vk_json_writer json = {&in->out};
    const char *text = (const char *)in->event.data.scalar.value;
    bool plain = !as_text && in->event.data.scalar.plain_implicit &&
                 in->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    char *end;
    errno = 0;
    int64_t whole = strtoll(text, &end, 0); /* So a file mode such as 0644 is octal. */
    bool is_whole = !*end && !errno;
    double real;
    if (plain && is_one_of(text, "", "~", "null"))
        vk_json_put_null(&json, NULL);
    else if (plain &&
             (is_one_of(text, "true", "yes", "on") || is_one_of(text, "false", "no", "off")))
        vk_json_put_bool(&json, NULL, is_one_of(text, "true", "yes", "on"));
    else if (plain && is_whole)
        vk_json_put_int(&json, NULL, whole);
    else if (plain && strchr(text, '.') && vk_parse_real(text, &real))
        vk_json_put_real(&json, NULL, real);
    else
        vk_json_put_bytes(&json, NULL,
                          (vk_bytes){in->event.data.scalar.value, in->event.data.scalar.length});
}

static bool put_alias(converter *in, vk_error *err)
{
    const span *known = vk_strmap_get(&in->anchors, (const char *)in->event.data.alias.anchor);
    if (!known) return fail_here(in, VK_INVALID, "an alias without an anchor before it", err);
    uint8_t *room = vk_buf_reserve(&in->out, known->size);
    memcpy(room, in->out.data + known->start, known->size);
    in->out.size += known->size;
    return true;
}

static bool put_node(converter *in, int depth, vk_error *err);

static bool put_key(converter *in, vk_error *err)
{
    if (in->event.type != YAML_SCALAR_EVENT)
        return fail_here(in, VK_INVALID, "a key that is not plain text", err);
    if (strcmp((const char *)in->event.data.scalar.value, "<<") == 0)
        return fail_here(in, VK_UNSUPPORTED, "merge keys (<<) are not supported", err);
    put_scalar(in, true);
    vk_buf_puts(&in->out, ":");
    return advance(in, err);
}

static bool put_collection(converter *in, bool is_mapping, int depth, vk_error *err)
{
    if (depth >= VK_YAML_MAX_DEPTH) return fail_here(in, VK_LIMIT, "nested too deeply", err);
    vk_buf_puts(&in->out, is_mapping ? "{" : "[");
    for (bool first = true; advance(in, err); first = false) {
        if (in->event.type == YAML_MAPPING_END_EVENT || in->event.type == YAML_SEQUENCE_END_EVENT) {
            vk_buf_puts(&in->out, is_mapping ? "}" : "]");
            return true;
        }
        if (!first) vk_buf_puts(&in->out, ",");
        if ((is_mapping && !put_key(in, err)) || !put_node(in, depth + 1, err)) break;
    }
    return false;
}

static const char *anchor_of(const yaml_event_t *event)
{
    return (const char *)(event->type == YAML_SCALAR_EVENT ? event->data.scalar.anchor
                          : event->type == YAML_MAPPING_START_EVENT
                              ? event->data.mapping_start.anchor
                              : event->data.sequence_start.anchor);
}

/* Converts the node that starts at the current event, and stops on its last event. */
static bool put_node(converter *in, int depth, vk_error *err)
{
    if (in->out.size > VK_YAML_MAX_BYTES) return fail_here(in, VK_LIMIT, "it expands too far", err);
    if (in->event.type == YAML_ALIAS_EVENT) return put_alias(in, err);
    char *anchor = vk_strdup(anchor_of(&in->event));
    size_t start = in->out.size;
    bool ok = true;
    if (in->event.type == YAML_SCALAR_EVENT)
        put_scalar(in, false);
    else
        ok = put_collection(in, in->event.type == YAML_MAPPING_START_EVENT, depth, err);
    if (anchor) {
        span *whole = vk_arena_alloc(&in->spans, sizeof *whole);
        *whole = (span){start, in->out.size - start};
        vk_strmap_put(&in->anchors, anchor, whole);
    }
    free(anchor);
    return ok;
}

/* Empty documents, as a stray "---" makes, are passed over. */
static bool convert(converter *in, vk_error *err)
{
    while (advance(in, err)) {
        if (in->event.type == YAML_STREAM_END_EVENT) return true;
        if (in->event.type != YAML_DOCUMENT_START_EVENT) continue;
        if (!advance(in, err)) break;
        if (in->event.type == YAML_SCALAR_EVENT && in->event.data.scalar.length == 0) continue;
        if (in->out.size) return fail_here(in, VK_INVALID, "a second document; expected one", err);
        if (!put_node(in, 0, err)) break;
    }
    return false;
}

const vk_json *vk_yaml_parse(vk_bytes text, vk_arena *arena, vk_error *err)
{
    if (!libyaml_load(err)) return NULL;
    converter in = {0};
    VK_ASSERT(libyaml.yaml_parser_initialize(&in.parser));
    libyaml.yaml_parser_set_input_string(&in.parser, text.size ? text.data : (const uint8_t *)"",
                                         text.size);
    const vk_json *tree = NULL;
    if (convert(&in, err))
        tree = vk_json_parse(in.out.size ? vk_buf_bytes(&in.out) : vk_bytes_of("null"), arena, err);
    libyaml.yaml_event_delete(&in.event);
    libyaml.yaml_parser_delete(&in.parser);
    vk_strmap_free(&in.anchors);
    vk_arena_free(&in.spans);
    vk_buf_free(&in.out);
    return tree;
}
