#include "sched/master/amounts.h"

#include "base/text/text.h"

#include <inttypes.h>

static int64_t amount_of(const vk_amounts *amounts, const char *name)
{
    for (size_t i = 0; i < amounts->custom_count; i++)
        if (strcmp(amounts->custom[i].name, name) == 0) return amounts->custom[i].count;
    return 0;
}

bool vk_amounts_set(vk_amounts *amounts, const char *name, int64_t count, vk_error *err)
{
    size_t at = 0, size = strlen(name) + 1;
    while (at < amounts->custom_count && strcmp(amounts->custom[at].name, name) != 0) at++;
    if (at == VK_CUSTOM_LIMIT || size > VK_CUSTOM_NAME_SIZE)
        return vk_fail(
            err, VK_LIMIT,
            "cannot add the resource %.100s: the limit is %d kinds, with names under %d bytes",
            name, VK_CUSTOM_LIMIT, VK_CUSTOM_NAME_SIZE);
    if (at == amounts->custom_count) amounts->custom_count++;
    memcpy(amounts->custom[at].name, name, size);
    amounts->custom[at].count = count;
    return true;
}

bool vk_amounts_cover(const vk_amounts *have, const vk_amounts *need)
{
    if (have->cores < need->cores || have->memory_mib < need->memory_mib) return false;
    for (size_t i = 0; i < need->custom_count; i++)
        if (amount_of(have, need->custom[i].name) < need->custom[i].count) return false;
    return true;
}

void vk_amounts_add(vk_amounts *amounts, const vk_amounts *change, int64_t times)
{
    amounts->cores += times * change->cores;
    amounts->memory_mib += times * change->memory_mib;
    for (size_t i = 0; i < amounts->custom_count; i++)
        amounts->custom[i].count += times * amount_of(change, amounts->custom[i].name);
}

void vk_amounts_describe(const vk_amounts *amounts, vk_buf *out)
{
    vk_buf_printf(out, "%" PRId64 " core%s, %s", amounts->cores, amounts->cores == 1 ? "" : "s",
                  vk_show_size(amounts->memory_mib * VK_MIB).text);
    for (size_t i = 0; i < amounts->custom_count; i++)
        vk_buf_printf(out, ", %" PRId64 " %s", amounts->custom[i].count, amounts->custom[i].name);
}

void vk_amounts_encode(const vk_amounts *amounts, vk_buf *out)
{
    vk_buf_put_varint(out, (uint64_t)VK_MIN(amounts->cores, INT32_MAX));
    vk_buf_put_varint(out, (uint64_t)VK_MIN(amounts->memory_mib, INT32_MAX));
    vk_buf_put_varint(out, amounts->custom_count);
    for (size_t i = 0; i < amounts->custom_count; i++) {
        vk_buf_put_string(out, amounts->custom[i].name);
        vk_buf_put_varint(out, (uint64_t)VK_MIN(amounts->custom[i].count, INT32_MAX));
    }
}

void vk_amounts_decode(vk_amounts *amounts, vk_cursor *in)
{
    *amounts = (vk_amounts){.cores = (int64_t)vk_read_at_most(in, INT32_MAX)};
    amounts->memory_mib = (int64_t)vk_read_at_most(in, INT32_MAX);
    for (uint64_t left = vk_read_at_most(in, VK_CUSTOM_LIMIT); left; left--) {
        const char *name = vk_read_string(in);
        vk_error err;
        if (!vk_amounts_set(amounts, name, (int64_t)vk_read_at_most(in, INT32_MAX), &err))
            vk_cursor_fail(in);
    }
}
