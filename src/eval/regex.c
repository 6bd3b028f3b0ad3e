#include "eval/regex.h"

#include "base/os/dynlib.h"
#include "eval/builtins.h"
#include "eval/text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define PCRE_FUNCTIONS(X)          \
    X(pcre2_compile_8)             \
    X(pcre2_jit_compile_8)         \
    X(pcre2_match_data_create_8)   \
    X(pcre2_get_ovector_pointer_8) \
    X(pcre2_match_8) X(pcre2_match_data_free_8) X(pcre2_code_free_8)
VK_DYNLIB(pcre, "libpcre2-8.so.0", PCRE_FUNCTIONS);

struct vk_regex {
    vk_bytes source;
    vk_datum names;
    pcre2_code *code[VK_ANCHORINGS]; /* Each is compiled at first use. */
    bool is_refused;
    pcre2_match_data *data;
    const size_t *bounds; /* Of the latest match. */
};

vk_regex *vk_regex_new(vk_bytes source, vk_datum names)
{
    vk_error ignored; /* The host can match without it. */
    if (!pcre_load(&ignored)) return NULL;
    vk_regex *regex = vk_alloc(sizeof *regex);
    *regex = (vk_regex){source, names, .data = pcre.pcre2_match_data_create_8(names.size, NULL)};
    regex->bounds = pcre.pcre2_get_ovector_pointer_8(regex->data);
    return regex;
}

void vk_regex_free(vk_regex *regex)
{
    if (!regex) return;
    for (int i = 0; i < VK_ANCHORINGS; i++) pcre.pcre2_code_free_8(regex->code[i]);
    pcre.pcre2_match_data_free_8(regex->data);
    free(regex);
}

static bool compile(vk_regex *regex, vk_anchoring anchoring)
{
    vk_buf source = {0};
    vk_buf_puts(&source, anchoring == VK_ANYWHERE ? "(?:" : "\\A(?:");
    vk_buf_put(&source, regex->source.data, regex->source.size);
    vk_buf_puts(&source, anchoring == VK_WHOLE_TEXT ? ")\\z" : ")");
    int fault;
    size_t offset;
    pcre2_code *code =
        pcre.pcre2_compile_8(source.data, source.size, PCRE2_UTF, &fault, &offset, NULL);
    vk_buf_free(&source);
    if (code) pcre.pcre2_jit_compile_8(code, PCRE2_JIT_COMPLETE);
    regex->code[anchoring] = code;
    regex->is_refused = !code;
    return code;
}

static bool is_in_alphabet(vk_datum text)
{
    uint8_t highest = 0;
    for (uint32_t i = 0; !(text.flags & VK_ASCII) && i < text.size; i++)
        highest = VK_MAX(highest, text.data[i]);
    return highest < (0xe0 | VK_REGEX_ALPHABET >> 12);
}

/* NULL if the host has to search this text. */
static vk_regex *regex_for(vk_vm *vm, vk_datum pattern, vk_datum text, vk_anchoring anchoring)
{
    if (!vk_is_object(pattern, VK_OBJECT_PATTERN) || text.kind != VK_KIND_STR) return NULL;
    vk_regex *regex = vm->host->regex(vm, pattern);
    if (!regex || regex->is_refused || !is_in_alphabet(text)) return NULL;
    return regex->code[anchoring] || compile(regex, anchoring) ? regex : NULL;
}

/* 1, 0, or -1 at one of PCRE2's limits. */
static int find(vk_regex *regex, vk_anchoring anchoring, vk_datum text, size_t from,
                uint32_t options)
{
    int count =
        pcre.pcre2_match_8(regex->code[anchoring], text.size ? text.data : (PCRE2_SPTR) "",
                           text.size, from, options | PCRE2_NO_UTF_CHECK, regex->data, NULL);
    return count > 0 ? 1 : count == PCRE2_ERROR_NOMATCH ? 0 : -1;
}

static vk_datum text_of_group(vk_datum text, const size_t *bounds, size_t group, vk_datum unset)
{
    size_t from = bounds[2 * group];
    return from == PCRE2_UNSET ? unset : vk_substring(text, from, bounds[2 * group + 1]);
}

static vk_datum text_of_groups(vk_vm *vm, const vk_regex *regex, vk_datum text,
                               const size_t *bounds, vk_datum unset)
{
    size_t count = regex->names.size - 1;
    vk_datum *items = vk_new_items(vm, count);
    for (size_t i = 0; i < count; i++) items[i] = text_of_group(text, bounds, i + 1, unset);
    return vk_tuple(items, count);
}

static vk_datum first_match(vk_vm *vm, const vk_arguments *call, vk_anchoring anchoring)
{
    vk_datum pattern = call->items[0], text = call->items[1];
    vk_regex *regex = regex_for(vm, pattern, text, anchoring);
    int found = regex ? find(regex, anchoring, text, 0, 0) : -1;
    if (found <= 0) return found ? vk_doubt() : vk_none();
    size_t size = 2 * sizeof(size_t) * regex->names.size;
    vk_match *match = vk_arena_alloc(&vm->arena, sizeof *match + size);
    *match = (vk_match){regex, pattern, text, anchoring, vm};
    memcpy(match->bounds, regex->bounds, size);
    return (vk_datum){VK_KIND_MATCH, .object = match};
}

VK_DEFINE_BUILTIN(search)
{
    return first_match(vm, call, VK_ANYWHERE);
}

VK_DEFINE_BUILTIN(match)
{
    return first_match(vm, call, VK_AT_START);
}

VK_DEFINE_BUILTIN(fullmatch)
{
    return first_match(vm, call, VK_WHOLE_TEXT);
}

vk_datum vk_match_group(const vk_match *match, vk_datum number_or_name)
{
    vk_datum names = match->regex->names;
    uint64_t group = number_or_name.kind == VK_KIND_INT
                         ? (uint64_t)number_or_name.integer
                         : vk_position_of_name(names, number_or_name);
    if (group >= names.size) return vk_doubt();
    return text_of_group(match->text, match->bounds, group, vk_none());
}

VK_DEFINE_BUILTIN(group)
{
    if (call->items[0].kind != VK_KIND_MATCH) return vk_doubt();
    const vk_match *match = call->items[0].object;
    if (call->count <= 2) return vk_match_group(match, vk_argument(call, 1, vk_int(0)));
    vk_datum *items = vk_new_items(vm, call->count - 1);
    for (size_t i = 1; i < call->count; i++)
        if (!(items[i - 1] = vk_match_group(match, call->items[i])).kind) return vk_doubt();
    return vk_tuple(items, call->count - 1);
}

VK_DEFINE_BUILTIN(groups)
{
    if (call->items[0].kind != VK_KIND_MATCH) return vk_doubt();
    const vk_match *match = call->items[0].object;
    return text_of_groups(vm, match->regex, match->text, match->bounds, vk_none());
}

/* What a pass over all the matches in a text collects. */
typedef enum harvest { MATCHES, GAPS, GAPS_AND_GROUPS } harvest;

static bool collect(vk_box *all, const vk_regex *regex, vk_datum text, size_t gap, harvest wanted)
{
    const size_t *bounds = regex->bounds;
    size_t groups = regex->names.size - 1;
    vk_datum empty = vk_substring(text, 0, 0);
    if (wanted == MATCHES)
        return vk_box_push(all, groups > 1 ? text_of_groups(all->home, regex, text, bounds, empty)
                                           : text_of_group(text, bounds, groups, empty));
    bool ok = vk_box_push(all, vk_substring(text, gap, bounds[0]));
    for (size_t i = 1; ok && wanted == GAPS_AND_GROUPS && i <= groups; i++)
        ok = vk_box_push(all, text_of_group(text, bounds, i, vk_none()));
    return ok;
}

static vk_datum scan(vk_vm *vm, vk_datum pattern, vk_datum text, harvest wanted)
{
    vk_regex *regex = regex_for(vm, pattern, text, VK_ANYWHERE);
    if (!regex) return vk_doubt();
    vk_datum all = vk_new_box(vm, VK_KIND_LIST, 32);
    size_t at = 0;
    int found;
    for (uint32_t options = 0; (found = find(regex, VK_ANYWHERE, text, at, options)) > 0;) {
        if (!collect(all.box, regex, text, at, wanted)) return vk_doubt();
        at = regex->bounds[1];
        /* An empty match may follow any other, but not itself. */
        options = regex->bounds[0] == at ? PCRE2_NOTEMPTY_ATSTART : 0;
        if (!vk_may_go_on(vm)) return vk_doubt();
    }
    if (found < 0 ||
        (wanted != MATCHES && !vk_box_push(all.box, vk_substring(text, at, text.size))))
        return vk_doubt();
    all.box->is_flat = regex->names.size == 1;
    return all;
}

VK_DEFINE_BUILTIN(findall)
{
    return scan(vm, call->items[0], call->items[1], MATCHES);
}

vk_datum vk_split_at_pattern(vk_vm *vm, vk_datum pattern, vk_datum text)
{
    return scan(vm, pattern, text, GAPS_AND_GROUPS);
}

VK_DEFINE_BUILTIN(sub)
{
    vk_datum replacement = call->items[1];
    if (replacement.kind != VK_KIND_STR ||
        (replacement.size && memchr(replacement.data, '\\', replacement.size)))
        return vk_doubt();
    vk_datum gaps = scan(vm, call->items[0], call->items[2], GAPS);
    return gaps.kind ? vk_concatenate(vm, replacement, vk_contents(gaps)) : gaps;
}
