/* Accumulator updates on their way from tasks to the language, and to listeners (ACC-1). */
#include "driver/engine.h"

#include <unistd.h>

/* An accumulator as a stage last saw it: its name and its value, each terminated. */
static char *pack(const vk_status_accumulator *latest)
{
    char *texts = vk_alloc(strlen(latest->name) + strlen(latest->value) + 2);
    stpcpy(stpcpy(texts, latest->name) + 1, latest->value);
    return texts;
}

static void keep_for_taking(vk_driver *driver, vk_bytes updates)
{
    pthread_mutex_lock(&driver->lock);
    vk_buf_put_bytes(&driver->updates, updates);
    atomic_store(&driver->has_updates, true);
    pthread_mutex_unlock(&driver->lock);
}

void vk_accumulators_merge(vk_driver *driver, const vk_action *task_ended)
{
    const vk_task_payload *payload = task_ended->end.payload;
    driver->named.list.count = 0;
    if (task_ended->end.merge != VK_MERGE_ALL || !payload || !payload->end->accumulators.size)
        return;
    if (!driver->merge_updates) {
        keep_for_taking(driver, payload->end->accumulators);
        return;
    }
    vk_arena_reset(&driver->named.texts);
    driver->merge_updates(driver->user, payload->end->accumulators, &driver->named);
    vk_stage_run *run = task_ended->end.task->attempt->user;
    VK_EACH (each, &driver->named.list)
        free(vk_map_put(&run->accumulators, (uint64_t)each->id, pack(each)));
}

vk_status_accumulators vk_accumulators_of_stage(const vk_stage_run *run, vk_arena *arena)
{
    if (!run) return (vk_status_accumulators){0};
    vk_status_accumulator *items = vk_arena_alloc(arena, run->accumulators.count * sizeof *items);
    size_t count = 0;
    VK_MAP_EACH (slot, &run->accumulators) {
        const char *name = slot->value;
        items[count++] =
            (vk_status_accumulator){(int64_t)slot->key, name, .value = name + strlen(name) + 1};
    }
    return (vk_status_accumulators){items, count};
}

bool vk_driver_take_accumulators(vk_driver *driver, vk_buf *out)
{
    if (!atomic_load(&driver->has_updates) || driver->pid != getpid()) return false;
    pthread_mutex_lock(&driver->lock);
    vk_buf_put(out, driver->updates.data, driver->updates.size);
    vk_buf_free(&driver->updates);
    atomic_store(&driver->has_updates, false);
    pthread_mutex_unlock(&driver->lock);
    return true;
}
