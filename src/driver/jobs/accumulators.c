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

/* Leaves the named ones in `named`. */
static void show_to_language(vk_accumulators *self, vk_bytes updates, bool held)
{
    self->named.list.count = 0;
    self->named.held = held;
    vk_arena_reset(&self->named.texts);
    self->merge_updates(self->user, updates, &self->named);
}

/* `run` is the stage that is to report the new values, or NULL. */
static void merge(vk_driver *driver, vk_bytes updates, vk_stage_run *run)
{
    if (!driver->accumulators.merge_updates) {
        keep_for_taking(driver, updates);
        return;
    }
    show_to_language(&driver->accumulators, updates, false);
    if (!run) return;
    VK_EACH (each, &driver->accumulators.named.list)
        free(vk_map_put(&run->accumulators, (uint64_t)each->id, pack(each)));
}

static void on_task_ended(vk_driver *driver, const vk_action *action)
{
    const vk_task_payload *payload = action->end.payload;
    const vk_attempt_info *attempt = action->end.task->attempt;
    driver->accumulators.named.list.count = 0;
    if (!payload || !payload->end->accumulators.size) return;
    vk_bytes updates = payload->end->accumulators;
    if (action->end.merge == VK_MERGE_ALL) {
        merge(driver, updates, attempt->user);
    } else if (action->end.merge == VK_MERGE_AT_END) {
        vk_buf_put_bytes(&((vk_job *)attempt->job->user)->held_updates, updates);
        if (driver->accumulators.merge_updates)
            show_to_language(&driver->accumulators, updates, true);
    }
}

static void merge_held(vk_driver *driver, vk_job *job, vk_stage_run *run)
{
    for (vk_cursor in = vk_cursor_over(vk_buf_bytes(&job->held_updates)); in.left;)
        merge(driver, vk_read_bytes(&in), run);
    vk_buf_free(&job->held_updates);
}

void vk_accumulators_follow(vk_driver *driver, const vk_action *action)
{
    if (action->kind == VK_ACTION_TASK_ENDED) on_task_ended(driver, action);
    if (action->kind == VK_ACTION_JOB_ENDED) merge_held(driver, action->job_end.job->user, NULL);
    /* A result stage that succeeds ends its job, but listeners hear of the stage first. */
    if (action->kind == VK_ACTION_STAGE_COMPLETED && !action->text &&
        !action->attempt->stage->shuffle)
        merge_held(driver, action->attempt->job->user, action->attempt->user);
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
