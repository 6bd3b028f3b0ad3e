#include "ops/spill_points.h"

static void begin_run(vk_spill_points *self)
{
    self->taken = 0;
    self->repeating = self->earlier.left > 0;
    self->due = vk_read_varint(&self->earlier);
}

uint64_t vk_spill_points_room(vk_spill_points *self)
{
    /* Not sooner: a task that zips a partition with itself must order both copies alike. */
    if (!self->started) {
        const vk_bytes *lengths = vk_map_get(&self->task->payloads, self->key);
        if (lengths) self->earlier = vk_cursor_over(*lengths);
        self->started = true;
        begin_run(self);
    }
    return self->earlier.left && self->due > self->taken ? self->due - self->taken : UINT64_MAX;
}

bool vk_spill_is_due(vk_spill_points *self, size_t count, bool over_budget)
{
    self->taken += count;
    /* More records than before: the program is not deterministic, and memory decides again. */
    if (self->taken > self->due) self->repeating = false;
    bool due = self->repeating ? self->earlier.left && self->taken == self->due : over_budget;
    if (!due || self->taken == 0) return false;
    vk_buf_put_varint(&self->lengths, self->taken);
    begin_run(self);
    return true;
}

void vk_spill_points_end(vk_spill_points *self)
{
    vk_task *task = self->task;
    vk_buf_put_varint(&self->lengths, self->taken);
    vk_buf_put_varint(&task->spill_points, self->key);
    vk_buf_put_bytes(&task->spill_points, vk_buf_bytes(&self->lengths));

    vk_bytes *kept = vk_arena_alloc(&task->arena, sizeof *kept + self->lengths.size);
    *kept =
        (vk_bytes){memcpy(kept + 1, self->lengths.data, self->lengths.size), self->lengths.size};
    vk_map_put(&task->payloads, self->key, kept);
}

void vk_spill_points_free(vk_spill_points *self)
{
    vk_buf_free(&self->lengths);
}
