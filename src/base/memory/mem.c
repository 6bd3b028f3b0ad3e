#include "base/memory/mem.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { FIRST_CHUNK = 4096, HUGE_PAGE = 2 << 20 };

struct vk_arena_chunk {
    struct vk_arena_chunk *older;
    size_t size;
    uint8_t data[];
};

enum { HUGE_CHUNK = HUGE_PAGE - sizeof(struct vk_arena_chunk) };

_Noreturn void vk_panic(const char *file, int line, const char *what)
{
    fprintf(stderr, "vonk: internal error at %s:%d: %s\n", file, line, what);
    abort();
}

static void *checked(void *memory)
{
    if (!memory) vk_panic(__FILE__, __LINE__, "out of memory");
    return memory;
}

/* Tables and sort buffers are read at random and filled only once, so with small pages they spend
 * much of their time on address translation and on page faults. */
static void *with_huge_pages(void *memory, size_t size)
{
    if (size < HUGE_PAGE) return memory;
    size_t into_page = (uintptr_t)memory % (size_t)getpagesize();
    madvise((char *)memory - into_page, size + into_page, MADV_HUGEPAGE);
    return memory;
}

void *vk_alloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *vk_zalloc(size_t count, size_t size)
{
    return with_huge_pages(checked(calloc(count ? count : 1, size ? size : 1)), count * size);
}

void *vk_resize(void *memory, size_t count, size_t size)
{
    return with_huge_pages(checked(reallocarray(memory, count ? count : 1, size ? size : 1)),
                           count * size);
}

void *vk_memdup(const void *data, size_t size)
{
    void *copy = vk_alloc(size);
    if (size) memcpy(copy, data, size);
    return copy;
}

char *vk_strdup(const char *text)
{
    return text ? vk_memdup(text, strlen(text) + 1) : NULL;
}

char *vk_strndup(const char *text, size_t size)
{
    char *copy = vk_alloc(size + 1);
    if (size) memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

char *vk_vformat(const char *format, va_list arguments)
{
    char *text = NULL;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *vk_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = vk_vformat(format, arguments);
    va_end(arguments);
    return text;
}

/* Not aligned_alloc: glibc seldom reuses such a block, so the heap would grow with every spill. */
static void *map_huge_page(void)
{
    uint8_t *start = mmap(NULL, 2 * (size_t)HUGE_PAGE, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    checked(start == MAP_FAILED ? NULL : start);
    size_t before = -(uintptr_t)start % HUGE_PAGE;
    if (before) munmap(start, before);
    munmap(start + before + HUGE_PAGE, HUGE_PAGE - before);
    return with_huge_pages(start + before, HUGE_PAGE);
}

void vk_arena_grow(vk_arena *arena, size_t size)
{
    size_t usual = arena->held >= HUGE_PAGE
                       ? HUGE_CHUNK
                       : VK_MIN(arena->held + FIRST_CHUNK, (size_t)HUGE_PAGE / 2);
    size = VK_MAX(size, usual);
    struct vk_arena_chunk *chunk =
        size == HUGE_CHUNK ? map_huge_page() : vk_alloc(sizeof *chunk + size);
    *chunk = (struct vk_arena_chunk){arena->chunks, size};
    *arena = (vk_arena){chunk, chunk->data, size, arena->held + size};
}

char *vk_arena_text(vk_arena *arena, const char *text, size_t size)
{
    char *copy = vk_arena_alloc(arena, size + 1);
    if (size) memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

static void free_chunks(struct vk_arena_chunk *chunk)
{
    while (chunk) {
        struct vk_arena_chunk *older = chunk->older;
        if (chunk->size == HUGE_CHUNK)
            munmap(chunk, HUGE_PAGE);
        else
            free(chunk);
        chunk = older;
    }
}

void vk_arena_reset(vk_arena *arena)
{
    struct vk_arena_chunk *newest = arena->chunks;
    if (!newest) return;
    free_chunks(newest->older);
    newest->older = NULL;
    *arena = (vk_arena){newest, newest->data, newest->size, newest->size};
}

void vk_arena_free(vk_arena *arena)
{
    free_chunks(arena->chunks);
    *arena = (vk_arena){0};
}
