/* Every task must find the user's globals as they were at vonk_init. A new process for each task
 * would cost a millisecond, so a runner keeps a checksum of them, and gives way to a new one only
 * after a task that changed it. */
#include "api/objects.h"

#include "base/memory/map.h"
#include "base/memory/vec.h"

#include <vonk/vonk.h>

/* Summing more than this takes longer than a new process does. */
enum { MOST_WATCHED_BYTES = 2 << 20 };

typedef struct region {
    uintptr_t start, end;
} region;

static VK_VEC(region) regions;
static size_t watched_bytes;
static uint64_t first_checksum;
static _Atomic bool kept;

void vonk_keep_globals(void)
{
    kept = true;
}

/* Widened to whole words, which stays within the same pages. */
static void watch(uintptr_t start, uintptr_t end)
{
    if (start >= end) return;
    VK_PUSH(&regions, (region){start & -sizeof(uint64_t), (end + 7) & -sizeof(uint64_t)});
    watched_bytes += end - start;
}

/* Where the loader notes the address of each imported function at its first call. */
static region lazy_bindings(const vk_object *object, const ElfW(Dyn) * entry)
{
    uintptr_t table = 0;
    size_t slots = 3; /* The loader's own. */
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_PLTGOT) table = entry->d_un.d_ptr;
        if (entry->d_tag == DT_PLTRELSZ) slots += entry->d_un.d_val / sizeof(ElfW(Rela));
    }
    if (table && !vk_object_holds(object, table)) table += object->dlpi_addr;
    return (region){table, table + slots * sizeof(void *)};
}

static void watch_object(const vk_object *object, void *unused)
{
    (void)unused;
    const ElfW(Phdr) *segments = object->dlpi_phdr, *past = segments + object->dlpi_phnum;
    region bindings = {0};
    for (const ElfW(Phdr) *segment = segments; segment < past; segment++)
        if (segment->p_type == PT_DYNAMIC)
            bindings = lazy_bindings(object, (void *)(object->dlpi_addr + segment->p_vaddr));

    for (const ElfW(Phdr) *segment = segments; segment < past; segment++) {
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W)) {
            watch(start, VK_MIN(end, bindings.start));
            watch(VK_MAX(start, bindings.end), end);
        }
        uintptr_t locals = (uintptr_t)object->dlpi_tls_data;
        if (segment->p_type == PT_TLS && locals) watch(locals, locals + segment->p_memsz);
    }
}

/* It reads the gaps between variables too, which sanitizers would report. */
__attribute__((no_sanitize("address", "thread"))) static uint64_t checksum(void)
{
    uint64_t sum = 0;
    VK_EACH (each, &regions)
        for (uintptr_t at = each->start; at < each->end; at += sizeof(uint64_t))
            sum += vk_mix(*(const volatile uint64_t *)at ^ vk_mix(at));
    return sum;
}

void vk_globals_remember(void)
{
    vk_each_user_object(watch_object, NULL);
    if (watched_bytes <= MOST_WATCHED_BYTES) first_checksum = checksum();
}

bool vk_globals_may_have_changed(void)
{
    return !kept && (watched_bytes > MOST_WATCHED_BYTES || checksum() != first_checksum);
}
