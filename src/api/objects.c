#include "api/objects.h"

#include "api/registry.h"
#include "base/text/text.h"

bool vk_object_is_program(const vk_object *object)
{
    return !*object->dlpi_name;
}

bool vk_object_holds(const vk_object *object, uintptr_t address)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

/* The kernel's own library has no path. */
static bool is_system_library(const char *path)
{
    static const char *const folders[] = {"/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/"};
    for (size_t i = 0; i < VK_COUNT(folders); i++)
        if (vk_starts_with(path, folders[i])) return true;
    return vk_starts_with(path, "linux-vdso");
}

static bool belongs_to_user(const vk_object *object)
{
    if (vk_object_is_program(object)) return true;
    VK_EACH (entry, &vk_registry)
        if (vk_object_holds(object, (uintptr_t)entry->any)) return true;
    bool is_libvonk = vk_object_holds(object, (uintptr_t)&vk_registry);
    return !is_libvonk && !is_system_library(object->dlpi_name);
}

typedef struct visitor {
    void (*visit)(const vk_object *object, void *user);
    void *user;
} visitor;

static int visit_if_users(vk_object *object, size_t size, void *user)
{
    (void)size;
    const visitor *self = user;
    if (belongs_to_user(object)) self->visit(object, self->user);
    return 0;
}

void vk_each_user_object(void (*visit)(const vk_object *object, void *user), void *user)
{
    dl_iterate_phdr(visit_if_users, &(visitor){visit, user});
}
