/* Parts are found by searching for quoted keys. That is safe because a quote is escaped inside a
 * JSON string, and a line laid out in any other way is simply parsed whole. */
#include "status/eventlog/parser.h"

#include "status/eventlog/event_json.h"

#define LITERAL(text) ((vk_bytes){(const uint8_t *)(text), sizeof(text) - 1})
#define MEMORY_LIMIT VK_MIB
#define PLACEHOLDER "\"\\u0001\"" /* Marks where a cached tree goes. */

typedef struct known_part {
    vk_bytes text;
    const vk_json *tree;
} known_part;

typedef struct scan {
    vk_log_parser *parser;
    const uint8_t *copied; /* Everything before this has been dealt with. */
    const uint8_t *at, *end;
} scan;

static inline bool is_at(const scan *in, vk_bytes text)
{
    return (size_t)(in->end - in->at) >= text.size && memcmp(in->at, text.data, text.size) == 0;
}

static const uint8_t *find(const uint8_t *from, const uint8_t *end, vk_bytes text)
{
    const uint8_t *found = from ? memmem(from, (size_t)(end - from), text.data, text.size) : NULL;
    return found ? found + text.size : NULL;
}

static bool pass(scan *in, vk_bytes text)
{
    const uint8_t *after = find(in->at, in->end, text);
    if (after) in->at = after;
    return after != NULL;
}

static void cut_until(scan *in, const uint8_t *stop)
{
    vk_buf_put(&in->parser->shorter, in->copied, (size_t)(in->at - in->copied));
    in->copied = in->at = stop;
}

/* Replaces the value that ends at `stop` with a placeholder. False if it is not one whole value. */
static bool cache_until(scan *in, const uint8_t *stop)
{
    if (!stop) return false;
    vk_log_parser *parser = in->parser;
    vk_bytes text = {in->at, (size_t)(stop - in->at)};
    uint64_t hash = vk_hash_bytes(text);
    known_part *part = vk_map_get(&parser->known, hash);
    if (!part || !vk_bytes_equal(part->text, text)) {
        vk_error ignored; /* The fault will be met again in the whole line. */
        const vk_json *tree =
            text.size < MEMORY_LIMIT / 16 ? vk_json_parse(text, &parser->memory, &ignored) : NULL;
        if (!tree) return false;
        const char *copy = vk_arena_text(&parser->memory, (const char *)text.data, text.size);
        part = vk_arena_alloc(&parser->memory, sizeof *part);
        *part = (known_part){{(const uint8_t *)copy, text.size}, tree};
        vk_map_put(&parser->known, hash, part);
    }
    cut_until(in, stop);
    vk_buf_puts(&parser->shorter, PLACEHOLDER);
    VK_PUSH(&parser->cached, part->tree);
    return true;
}

static inline bool ends_with(const uint8_t *start, const uint8_t *stop, vk_bytes suffix)
{
    return (size_t)(stop - start) >= suffix.size &&
           memcmp(stop - suffix.size, suffix.data, suffix.size) == 0;
}

/* Spark's own accumulators only repeat the metrics, or belong to SQL. */
static bool cut_accumulators(scan *in)
{
    if (!pass(in, LITERAL("\"Accumulables\":["))) return false;
    while (is_at(in, LITERAL("{\"ID\":"))) {
        const uint8_t *close = memchr(in->at, '}', (size_t)(in->end - in->at));
        if (!close || close + 1 == in->end ||
            !(ends_with(in->at, close, LITERAL("\"Internal\":true,\"Count Failed Values\":true")) ||
              ends_with(in->at, close, LITERAL(",\"Metadata\":\"sql\""))))
            break;
        cut_until(in, close + 1 + (close[1] == ','));
    }
    return true;
}

static const uint8_t *end_of_string(const scan *in)
{
    const uint8_t *quote = in->at;
    do {
        quote = memchr(quote + 1, '"', (size_t)(in->end - quote - 1));
    } while (quote && quote[-1] == '\\');
    return quote ? quote + 1 : NULL;
}

/* A stage is described in full by each job that lists it, at its start and at its end. */
static bool shorten_stage(scan *in)
{
    if (!pass(in, LITERAL("\"RDD Info\":["))) return false;
    while (is_at(in, LITERAL("{\"RDD ID\":"))) {
        const uint8_t *last_field = find(in->at, in->end, LITERAL(",\"Disk Size\":"));
        if (!cache_until(in, find(last_field, in->end, LITERAL("}")))) return false;
        in->at += is_at(in, LITERAL(","));
    }
    return pass(in, LITERAL("\"Details\":")) && is_at(in, LITERAL("\"")) &&
           cache_until(in, end_of_string(in)) && cut_accumulators(in);
}

/* Fills the placeholders in order, and counts them. The tree is this file's own to change. */
static void fill_placeholders(const vk_log_parser *parser, const vk_json *tree, size_t *count)
{
    for (vk_json *item = (vk_json *)tree->first; item; item = (vk_json *)item->next) {
        if (item->type >= VK_JSON_ARRAY) fill_placeholders(parser, item, count);
        if (item->type != VK_JSON_TEXT || item->size != 1 || item->text[0] != 1) continue;
        if (++*count > parser->cached.count) continue;
        vk_json whole = *parser->cached.items[*count - 1];
        whole.key = item->key;
        whole.key_size = item->key_size;
        whole.next = item->next;
        *item = whole;
    }
}

static vk_bytes finish(scan *in)
{
    vk_buf *shorter = &in->parser->shorter;
    if (!shorter->size) return (vk_bytes){in->copied, (size_t)(in->end - in->copied)};
    vk_buf_put(shorter, in->copied, (size_t)(in->end - in->copied));
    return vk_buf_bytes(shorter);
}

/* A query's plan comes as text and as a far larger tree, which only its time follows. */
static const vk_json *parse_query(scan *in, vk_arena *arena, vk_error *err)
{
    if (!pass(in, LITERAL("\"sparkPlanInfo\":{")) || in->end[-1] != '}' || in->at == in->end)
        return NULL;
    const vk_bytes next = LITERAL("},\"time\":");
    const uint8_t *after = find(in->at, in->end, next);
    if (!after && find(in->at, in->end, LITERAL("\"time\":"))) return NULL;
    cut_until(in, after ? after - next.size : VK_MAX(in->end - 2, in->at));
    return vk_json_parse(finish(in), arena, err);
}

static const vk_json *parse_stages(scan *in, vk_arena *arena, vk_error *err)
{
    vk_log_parser *parser = in->parser;
    if (parser->memory.held > 2 * MEMORY_LIMIT) {
        vk_map_free(&parser->known);
        vk_arena_reset(&parser->memory);
    }
    parser->cached.count = 0;
    while (shorten_stage(in)) continue;
    const vk_json *tree = vk_json_parse(finish(in), arena, err);
    size_t count = 0;
    if (tree && parser->cached.count) fill_placeholders(parser, tree, &count);
    return count == parser->cached.count ? tree : NULL;
}

const vk_json *vk_log_parse(vk_log_parser *parser, vk_bytes line, vk_arena *arena, vk_error *err)
{
    parser->shorter.size = 0;
    scan in = {parser, line.data, line.data, line.data + line.size};
    const vk_json *tree = NULL;
    if (is_at(&in, LITERAL("{\"Event\":\"SparkListenerTaskStart\""))) {
        tree = vk_json_template_parse(&parser->task_start, line, arena, err);
    } else if (is_at(&in, LITERAL("{\"Event\":\"SparkListenerTaskEnd\""))) {
        cut_accumulators(&in);
        tree = vk_json_template_parse(&parser->task_end, finish(&in), arena, err);
    } else if (is_at(&in, LITERAL("{\"Event\":\"SparkListenerStage")) ||
               is_at(&in, LITERAL("{\"Event\":\"SparkListenerJobStart\""))) {
        tree = parse_stages(&in, arena, err);
    } else if (is_at(&in, LITERAL("{\"Event\":\"" VK_QUERY_EVENTS))) {
        tree = parse_query(&in, arena, err);
    }
    /* Only the whole line gives a fault's position, or a text that looked like a placeholder. */
    return tree ? tree : vk_json_parse(line, arena, err);
}

void vk_log_parser_free(vk_log_parser *parser)
{
    vk_json_template_free(&parser->task_start);
    vk_json_template_free(&parser->task_end);
    vk_buf_free(&parser->shorter);
    vk_map_free(&parser->known);
    vk_arena_free(&parser->memory);
    VK_VEC_FREE(&parser->cached);
}
