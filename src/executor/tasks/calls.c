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

void vk_call_answer(vk_open_call *call, const vk_error *failure, vk_bytes data)
{
    vk_runner *runner = call->runner;
    if (!runner) return;
    vk_answer answer = {call->request.task, failure ? failure->code : VK_OK,
                        failure ? failure->message : NULL, data};
    vk_send(runner->calls_channel, &(vk_message){VK_MSG_ANSWER, .answer = answer});
    runner->call = NULL;
    call->runner = NULL;
    vk_call_release(call);
}

char *vk_call_fetch_path(vk_open_call *call)
{
    return vk_format("%s/fetched_%" PRIu64, call->runner->scratch, ++call->executor->serial);
}

/* The driver's answer finds its way back by the task's id. */
static void pass_to_driver(vk_open_call *call, const vk_message *message)
{
    const vk_executor_task *task =
        vk_map_get(&call->executor->slots.tasks, (uint64_t)call->request.task);
    if (task && task->runner == call->runner && !task->kill_reason) {
        vk_send(call->executor->driver, message);
        return;
    }
    vk_error err;
    vk_fail(&err, VK_CANCELLED, "the task was cancelled");
    vk_call_answer(call, &err, (vk_bytes){0});
}

void vk_calls_take(vk_runner *runner, const vk_message *message)
{
    vk_executor *self = runner->executor;
    if (runner->call) {
        vk_pool_retire(runner);
        return;
    }
    vk_open_call *call = VK_NEW(vk_open_call);
    *call = (vk_open_call){1, self, runner, message->type, {VK_NO_TASK}};
    runner->call = call;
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
    default: vk_pool_retire(runner);
    }
}

void vk_calls_take_answer(vk_executor *self, const vk_answer *answer)
{
    const vk_executor_task *task = vk_map_get(&self->slots.tasks, (uint64_t)answer->task);
    vk_open_call *call = task && task->runner && !task->kill_reason ? task->runner->call : NULL;
    if (!call || call->request.task != answer->task) return;
    if (call->type == VK_MSG_FIND_CACHED) {
        vk_cache_find_at(call, answer->data);
        return;
    }
    vk_error err;
    if (answer->code) vk_fail(&err, answer->code, "%s", answer->text);
    vk_call_answer(call, answer->code ? &err : NULL, answer->data);
}
