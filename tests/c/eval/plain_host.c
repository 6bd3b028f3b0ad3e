#include "eval/plain_host.h"

#include "base/text/utf8.h"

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

static bool stop(vk_vm *vm)
{
    (void)vm;
    return false;
}

const vk_host plain_host = {.call = refuse_call,
                            .change_case = keep_case,
                            .poll = stop,
                            .summation = VK_SUM_COMPENSATING_FLOATS};

vk_datum plain_text(const char *utf8)
{
    vk_bytes bytes = vk_bytes_of(utf8);
    uint16_t flags = vk_ascii_prefix(bytes) == bytes.size ? VK_ASCII : 0;
    return (vk_datum){VK_KIND_STR, flags, (uint32_t)bytes.size, .data = bytes.data};
}
