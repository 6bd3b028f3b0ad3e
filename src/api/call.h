/* A C function at work in a task, and C's language table. The task's thread only.
 *
 * C's records are always encoded. Its only live values are those that a group operator hands
 * straight to a group function, and the missing side of an outer join. */
#pragma once

#include "api/registry.h"
#include "ops/lang.h"

#define VK_LIVE_MISSING VK_LIVE
#define VK_LIVE_PILE (VK_LIVE + 1)  /* A vk_pile. */
#define VK_LIVE_SIDES (VK_LIVE + 2) /* A vk_sides. */

/* The first varint of a join's value has these below the left side's size. */
enum { VK_HAS_LEFT = 1, VK_HAS_RIGHT = 2, VK_SIDE_BITS = 2 };

typedef struct vk_sides {
    size_t count;
    const vk_pile *piles[];
} vk_sides;

typedef struct vk_side_reader {
    const vk_pile *pile;
    vk_pile_reader reader;
    bool started;
} vk_side_reader;

struct vonk_call {
    vk_task *task;
    vk_registered function;
    vk_closure closure;
    void *captured;
    uint32_t partition;

    vk_pile emitted;
    size_t emitted_limit; /* Past this many bytes, they go to disk. */
    vk_spool *spool;
    vk_pile_reader reader;

    vk_stream *input; /* While a partition function runs. */
    vk_arena *arena;  /* While a reduce function runs. */
    vonk_total total; /* What that function was given, or has resized it to. */
    VK_VEC(vk_side_reader) sides;
    size_t side_count; /* While a group function runs. */
    vk_buf scratch;
};

extern const vk_lang vk_c_lang;

/* The task that vonk_size_mismatch fails; NULL in a driver. */
extern _Thread_local vk_task *vk_c_running_task;

/* Room for a total of `size` bytes. Its capacity is kept in the eight bytes before it. */
static inline void *vk_total_alloc(vk_arena *arena, size_t size)
{
    uint64_t *capacity = vk_arena_alloc(arena, sizeof *capacity + size);
    *capacity = size;
    return capacity + 1;
}

/* False, after failing the task, if the function pointed its total elsewhere or made it longer. */
static inline bool vk_check_total(vonk_call *call, const vonk_total *total)
{
    if (VK_LIKELY(total->data == call->total.data && total->size <= call->total.size)) return true;
    vonk_fail(call, "a total's bytes may only move or grow by vonk_total_resize or "
                    "vonk_total_append; copy a value into them");
    return false;
}

/* Takes over `why` as the task's failure, unless it has one already. Always false. */
bool vk_call_fail(vonk_call *call, const vk_error *why);
