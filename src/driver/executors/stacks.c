#include "driver/executors/stacks.h"

#include "driver/context.h"

#include <inttypes.h>

enum { PATIENCE_MS = 10000 };

/* On the stack of the thread that waits, and under the engine's lock. */
typedef struct request {
    vk_link link;
    int64_t task_id;
    bool answered, found;
    vk_buf *out;
} request;

void vk_stacks_take_answer(vk_driver *driver, const vk_answer *answer)
{
    pthread_mutex_lock(&driver->engine.lock);
    VK_LIST_EACH (each, &driver->peers.stack_requests, request, link) {
        if (each->task_id != answer->task || each->answered) continue;
        each->answered = true;
        each->found = answer->code == VK_OK;
        vk_buf_put(each->out, answer->data.data, answer->data.size);
    }
    pthread_cond_broadcast(&driver->engine.changed);
    pthread_mutex_unlock(&driver->engine.lock);
}

void vk_stacks_close(vk_driver *driver)
{
    pthread_mutex_lock(&driver->engine.lock);
    VK_LIST_EACH (each, &driver->peers.stack_requests, request, link) each->answered = true;
    pthread_cond_broadcast(&driver->engine.changed);
    pthread_mutex_unlock(&driver->engine.lock);
}

static void ask_executor(vk_driver *driver, void *user)
{
    int64_t task_id = *(const int64_t *)user;
    const vk_task_info *task = vk_sched_task(driver->sched, task_id);
    vk_peer *peer = task ? driver->peers.by_number.items[task->executor->id] : NULL;
    if (peer && peer->channel)
        vk_peer_send(peer, &(vk_message){VK_MSG_GET_STACK, .id = (uint64_t)task_id});
    else
        vk_stacks_take_answer(driver, &(vk_answer){task_id, VK_NOT_FOUND});
}

bool vk_stacks_read(vk_driver *driver, int64_t task_id, vk_buf *out, vk_error *err)
{
    vk_engine *engine = &driver->engine;
    request self = {.task_id = task_id, .out = out};
    pthread_mutex_lock(&engine->lock);
    vk_list_append(&driver->peers.stack_requests, &self.link);
    pthread_mutex_unlock(&engine->lock);

    bool asked = vk_engine_run(driver, ask_executor, &task_id);

    struct timespec deadline = vk_cond_deadline(PATIENCE_MS);
    bool silent = false;
    pthread_mutex_lock(&engine->lock);
    while (asked && !self.answered && !silent)
        silent = pthread_cond_timedwait(&engine->changed, &engine->lock, &deadline) != 0;
    vk_list_remove(&driver->peers.stack_requests, &self.link);
    pthread_mutex_unlock(&engine->lock);

    if (self.found) return true;
    if (!silent) return vk_fail(err, VK_NOT_FOUND, "task %" PRId64 " is not running", task_id);
    return vk_fail(err, VK_TIMEOUT,
                   "task %" PRId64 " gave no stack within %s; it may be frozen, or waiting for a "
                   "disk",
                   task_id, vk_show_time(PATIENCE_MS).text);
}
