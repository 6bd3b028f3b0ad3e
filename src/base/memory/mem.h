/* Allocation. Nothing here returns NULL: a process that cannot allocate aborts, and the fault
 * tolerance above it takes over. Check sizes that come from outside before allocating them. */
#pragma once

#include "base/core.h"

#include <stdarg.h>
#include <stdlib.h>

/* All of these are released with free(). */
void *vk_alloc(size_t size);
void *vk_zalloc(size_t count, size_t size);
void *vk_resize(void *memory, size_t count, size_t size);
void *vk_memdup(const void *data, size_t size);
char *vk_strdup(const char *text); /* NULL gives NULL. */
char *vk_strndup(const char *text, size_t size);
char *vk_format(const char *format, ...) VK_PRINTF(1, 2);
char *vk_vformat(const char *format, va_list arguments) VK_PRINTF(1, 0);

#define VK_NEW(type) ((type *)vk_zalloc(1, sizeof(type)))
#define VK_NEW_ARRAY(type, count) ((type *)vk_zalloc(count, sizeof(type)))

/* Many small allocations, 8-byte aligned, that end together. Zeroed is empty. */
typedef struct vk_arena {
    struct vk_arena_chunk *chunks;
    uint8_t *next;
    size_t left;
    size_t held; /* Bytes taken from the system. */
} vk_arena;

void vk_arena_grow(vk_arena *arena, size_t size);
char *vk_arena_text(vk_arena *arena, const char *text, size_t size); /* Copies and terminates. */
void vk_arena_reset(vk_arena *arena); /* Empties it, keeping the newest chunk for reuse. */
void vk_arena_free(vk_arena *arena);

static inline void *vk_arena_alloc(vk_arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (VK_UNLIKELY(size >= arena->left)) vk_arena_grow(arena, size);
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}
