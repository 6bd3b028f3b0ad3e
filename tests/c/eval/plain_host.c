#include "eval/plain_host.h"

#include "base/text/utf8.h"
#include "eval/regex.h"

static vk_datum refuse_call(vk_vm *vm, vk_datum function, const vk_arguments *arguments)
{
    (void)vm, (void)function, (void)arguments;
    return vk_doubt();
}

static bool keep_case(vk_bytes character, bool upper, uint8_t *out)
{
    memcpy(out, character.data, character.size);
    return upper;
}

static int refuse_search(vk_vm *vm, vk_datum container, vk_datum key)
{
    (void)vm, (void)container, (void)key;
    return -1;
}

static vk_regex *regex_of(vk_vm *vm, vk_datum pattern)
{
    (void)vm;
    return pattern.object;
}

static bool stop(vk_vm *vm)
{
    (void)vm;
    return false;
}

const vk_host plain_host = {.contains = refuse_search,
                            .call = refuse_call,
                            .regex = regex_of,
                            .change_case = keep_case,
                            .poll = stop,
                            .summation = VK_SUM_COMPENSATING_FLOATS};

vk_datum plain_text(const char *utf8)
{
    vk_bytes bytes = vk_bytes_of(utf8);
    uint16_t flags = vk_ascii_prefix(bytes) == bytes.size ? VK_ASCII : 0;
    return (vk_datum){VK_KIND_STR, flags, (uint32_t)bytes.size, .data = bytes.data};
}

vk_datum plain_pattern(void)
{
    static const vk_datum names[] = {
        {VK_KIND_NONE}, {VK_KIND_STR, 0, 3, .data = (const uint8_t *)"key"}, {VK_KIND_NONE}};
    static vk_regex *regex;
    if (!regex) regex = vk_regex_new(vk_bytes_of("([a-z]*)(=[0-9]+)?"), vk_tuple(names, 3));
    return (vk_datum){VK_KIND_OBJECT, VK_OBJECT_PATTERN, .object = regex};
}
