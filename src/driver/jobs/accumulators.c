#include "driver/context.h"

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
    pthread_mutex_lock(&driver->accumulators.lock);
    vk_buf_put_bytes(&driver->accumulators.updates, updates);
    atomic_store(&driver->accumulators.has_updates, true);
    pthread_mutex_unlock(&driver->accumulators.lock);
}

void vk_accumulators_merge(vk_driver *driver, const vk_action *task_ended)
{
    const vk_task_payload *payload = task_ended->end.payload;
    driver->accumulators.named.list.count = 0;
    if (task_ended->end.merge != VK_MERGE_ALL || !payload || !payload->end->accumulators.size)
        return;
    if (!driver->accumulators.merge_updates) {
        keep_for_taking(driver, payload->end->accumulators);
        return;
    }
    vk_arena_reset(&driver->accumulators.named.texts);
    driver->accumulators.merge_updates(driver->accumulators.user, payload->end->accumulators,
                                       &driver->accumulators.named);
    vk_stage_run *run = task_ended->end.task->attempt->user;
    VK_EACH (each, &driver->accumulators.named.list)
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
    if (!atomic_load(&driver->accumulators.has_updates) || driver->app.pid != getpid())
        return false;
    pthread_mutex_lock(&driver->accumulators.lock);
    vk_buf_put(out, driver->accumulators.updates.data, driver->accumulators.updates.size);
    vk_buf_free(&driver->accumulators.updates);
    atomic_store(&driver->accumulators.has_updates, false);
    pthread_mutex_unlock(&driver->accumulators.lock);
    return true;
}

void vk_accumulators_init(vk_accumulators *accumulators, const vk_driver_options *options)
{
    accumulators->merge_updates = options->merge_updates;
    accumulators->user = options->user;
    pthread_mutex_init(&accumulators->lock, NULL);
}

void vk_accumulators_free(vk_accumulators *accumulators)
{
    VK_VEC_FREE(&accumulators->named.list);
    vk_arena_free(&accumulators->named.texts);
    vk_buf_free(&accumulators->updates);
    pthread_mutex_destroy(&accumulators->lock);
}
