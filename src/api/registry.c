#include "api/registry.h"

#include "base/memory/vec.h"

vk_functions vk_registry;

static const char *const kind_names[] = {"map", "filter", "partition", "reduce", "group", "place"};

#define DEFINE_REGISTER(member, KIND)                                               \
    void vonk_register_##member(const char *name, vonk_##member##_fn *function)     \
    {                                                                               \
        if (name && function)                                                       \
            VK_PUSH(&vk_registry, (vk_registered){name, KIND, .member = function}); \
    }

DEFINE_REGISTER(map, VK_FN_MAP)
DEFINE_REGISTER(filter, VK_FN_FILTER)
DEFINE_REGISTER(partition, VK_FN_PARTITION)
DEFINE_REGISTER(reduce, VK_FN_REDUCE)
DEFINE_REGISTER(group, VK_FN_GROUP)
DEFINE_REGISTER(place, VK_FN_PLACE)

/* A linker may give equal functions one address, so the spelling decides between several. */
vonk_fn vonk_fn_at(vonk_any_fn *address, const char *spelling, vonk_bytes captured)
{
    const char *name = spelling;
    VK_EACH (entry, &vk_registry)
        if (entry->any == address && (name == spelling || strcmp(entry->name, spelling + 1) == 0))
            name = entry->name;
    return vonk_fn_named(name, captured);
}

const vk_registered *vk_registry_find(const char *name, vk_fn_kind kind, vk_error *err)
{
    const vk_registered *found = NULL;
    VK_EACH (entry, &vk_registry) {
        if (strcmp(entry->name, name) != 0) continue;
        if (found && found->any != entry->any) {
            vk_fail(err, VK_INVALID,
                    "two functions are registered as \"%s\"; rename one, or register it by its "
                    "qualified name",
                    name);
            return NULL;
        }
        found = entry;
    }
    for (const vk_registered *entry = vk_builtins; !found && entry->name; entry++)
        if (strcmp(entry->name, name) == 0) found = entry;

    if (*name == '&') name++; /* See vonk_fn_at. */
    if (!found)
        vk_fail(err, VK_INVALID, "the function \"%s\" is not registered; add VONK_REGISTER(%s, %s)",
                name, kind_names[kind], name);
    else if (found->kind != kind)
        vk_fail(err, VK_INVALID, "\"%s\" is a %s function, but a %s function is needed", name,
                kind_names[found->kind], kind_names[kind]);
    return found && found->kind == kind ? found : NULL;
}

bool vk_check_bytes(vonk_bytes first, vonk_bytes second, const char *what, vk_error *err)
{
    if ((!first.data && first.size) || (!second.data && second.size))
        return vk_fail(err, VK_INVALID, "%s has NULL for its bytes", what);
    if (first.size <= VONK_RECORD_LIMIT && second.size <= VONK_RECORD_LIMIT - first.size)
        return true;
    return vk_fail(err, VK_LIMIT, "%s has %zu bytes; the limit is %zu", what,
                   first.size + second.size, VONK_RECORD_LIMIT);
}

bool vk_closure_put(vk_buf *blob, const vk_closure *closure, bool optional, vk_error *err)
{
    const char *name = closure->function.name;
    if (!name && !optional)
        return vk_fail(err, VK_INVALID, "a %s function is needed", kind_names[closure->kind]);
    if (name && !vk_registry_find(name, closure->kind, err)) return false;
    if (!vk_check_bytes(closure->function.captured, closure->zero, "what a function captures", err))
        return false;

    vk_buf_put_string(blob, name);
    vk_buf_put_u8(blob, (uint8_t)closure->kind);
    vk_buf_put_u8(blob, closure->keeps_key);
    vk_buf_put_bytes(blob, vk_bytes_from(closure->function.captured));
    vk_buf_put_bytes(blob, vk_bytes_from(closure->zero));
    return true;
}

vk_closure vk_closure_read(vk_cursor *blob)
{
    vk_closure closure;
    closure.function.name = vk_read_optional_string(blob);
    closure.kind = (vk_fn_kind)vk_read_at_most(blob, VK_FN_PLACE);
    closure.keeps_key = vk_read_u8(blob);
    closure.function.captured = vk_bytes_to(vk_read_bytes(blob));
    closure.zero = vk_bytes_to(vk_read_bytes(blob));
    return closure;
}
