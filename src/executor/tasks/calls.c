#include "executor/tasks/calls.h"

#include "executor/state.h"

#include <inttypes.h>

vk_open_call *vk_call_hold(vk_open_call *call)
{
    call->references++;
    return call;
}

void vk_call_release(vk_open_call *call)
{
    if (!--call->references) free(call);
}

static void close_call(vk_open_call *call)
{
    vk_channel_close(call->own_channel);
    vk_list_remove(&call->runner->calls, &call->link);
    call->runner = NULL;
    vk_call_release(call);
}

void vk_call_answer(vk_open_call *call, const vk_error *failure, vk_bytes data)
{
    if (!call->runner) return;
    vk_answer answer = {call->request.task, failure ? failure->code : VK_OK,
                        failure ? failure->message : NULL, data};
    vk_send(call->own_channel ? call->own_channel : call->runner->calls_channel,
            &(vk_message){VK_MSG_ANSWER, .answer = answer});
    close_call(call);
}

static void refuse(vk_open_call *call, vk_code code, const char *reason)
{
    vk_error err;
    vk_fail(&err, code, "%s", reason);
    vk_call_answer(call, &err, (vk_bytes){0});
}

char *vk_call_fetch_path(vk_open_call *call)
{
    return vk_format("%s/fetched_%" PRIu64, call->runner->scratch, ++call->executor->serial);
}

static vk_open_call *awaiting_driver(const vk_runner *runner, int64_t task_id)
{
    VK_LIST_EACH (call, &runner->calls, vk_open_call, link)
        if (call->asked_driver && call->request.task == task_id) return call;
    return NULL;
}

/* The driver's answer finds its way back by the task's id. */
static void pass_to_driver(vk_open_call *call, const vk_message *message)
{
    const vk_executor_task *task =
        vk_map_get(&call->executor->slots.tasks, (uint64_t)call->request.task);
    if (!task || task->runner != call->runner) {
        refuse(call, VK_INVALID, "the task has ended");
    } else if (task->kill_reason) {
        refuse(call, VK_CANCELLED, "the task was cancelled");
    } else if (awaiting_driver(call->runner, call->request.task)) {
        refuse(call, VK_INVALID, "another process of this task is already waiting for the driver");
    } else {
        call->asked_driver = true;
        vk_send(call->executor->driver, message);
    }
}

static vk_open_call *open_call(vk_runner *runner)
{
    vk_open_call *call = VK_NEW(vk_open_call);
    *call = (vk_open_call){
        .references = 1, .executor = runner->executor, .runner = runner, .request = {VK_NO_TASK}};
    vk_list_append(&runner->calls, &call->link);
    return call;
}

static void serve(vk_open_call *call, const vk_message *message)
{
    vk_executor *self = call->executor;
    call->type = message->type;
    if (message->type == VK_MSG_PUT_CACHED || message->type == VK_MSG_DROP_CACHED) {
        if (message->type == VK_MSG_PUT_CACHED)
            vk_cache_put(self, &message->block);
        else if (message->block.holder == VK_NO_EXECUTOR)
            vk_cache_drop_block(self, message->block.dataset, message->block.partition);
        else
            vk_send(self->driver, message);
        vk_call_answer(call, NULL, (vk_bytes){0});
        return;
    }
    call->request = (vk_call){message->call.task, message->call.id, message->call.partition};
    switch (message->type) {
    case VK_MSG_SHUFFLE_INPUT: vk_shuffles_gather(call); break;
    case VK_MSG_BROADCAST: vk_broadcasts_find(call); break;
    case VK_MSG_FIND_CACHED:
        if (!vk_cache_find(call)) pass_to_driver(call, message);
        break;
    case VK_MSG_BARRIER: pass_to_driver(call, message); break;
    default: vk_pool_retire(call->runner);
    }
}

void vk_calls_take(vk_runner *runner, const vk_message *message)
{
    VK_LIST_EACH (call, &runner->calls, vk_open_call, link) {
        if (call->own_channel) continue;
        vk_pool_retire(runner); /* It did not wait for the answer to that one. */
        return;
    }
    serve(open_call(runner), message);
}

static void on_fork_frame(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    (void)channel;
    vk_open_call *call = user;
    vk_message message;
    bool allowed = !call->type && (type == VK_MSG_BROADCAST || type == VK_MSG_BARRIER);
    if (allowed && vk_message_decode(type, payload, &message, &(vk_error){0}))
        serve(call, &message);
    else
        close_call(call);
}

static void on_fork_gone(void *user, vk_channel *channel, const vk_error *why)
{
    (void)channel, (void)why;
    close_call(user);
}

void vk_calls_accept(vk_runner *runner, int fd)
{
    static const vk_channel_handlers handlers = {on_fork_frame, on_fork_gone};
    vk_open_call *call = open_call(runner);
    call->own_channel = vk_channel_adopt(runner->executor->loop, fd);
    vk_channel_start(call->own_channel, &handlers, call);
}

void vk_calls_cancel(vk_runner *runner, int64_t task_id, const char *reason)
{
    vk_error err;
    vk_fail(&err, VK_CANCELLED, "the task was cancelled: %s", reason);
    VK_LIST_EACH (call, &runner->calls, vk_open_call, link)
        if (call->request.task == task_id) vk_call_answer(call, &err, (vk_bytes){0});
}

void vk_calls_abandon(vk_runner *runner)
{
    VK_LIST_EACH (call, &runner->calls, vk_open_call, link) close_call(call);
}

void vk_calls_take_answer(vk_executor *self, const vk_answer *answer)
{
    const vk_executor_task *task = vk_map_get(&self->slots.tasks, (uint64_t)answer->task);
    vk_open_call *call = task && task->runner ? awaiting_driver(task->runner, answer->task) : NULL;
    if (!call) return;
    call->asked_driver = false;
    if (call->type == VK_MSG_FIND_CACHED) {
        vk_cache_find_at(call, answer->data);
        return;
    }
    vk_error err;
    if (answer->code) vk_fail(&err, answer->code, "%s", answer->text);
    vk_call_answer(call, answer->code ? &err : NULL, answer->data);
}
