#include "executor/tasks/stacks.h"

#include "executor/state.h"

static void refuse(const vk_executor *self, int64_t task_id)
{
    vk_send(self->driver, &(vk_message){VK_MSG_STACK, .answer = {task_id, VK_NOT_FOUND}});
}

/* NULL if the task has ended, or is only queued. */
static vk_runner *runner_of(const vk_executor *self, int64_t task_id)
{
    const vk_executor_task *task = vk_map_get(&self->slots.tasks, (uint64_t)task_id);
    return task && task->runner && task->runner->tasks.first == &task->link ? task->runner : NULL;
}

void vk_task_stack_abandon(vk_runner *runner)
{
    if (runner->stack.wanted) refuse(runner->executor, runner->stack.task_id);
    runner->stack.wanted = false;
}

void vk_task_stack_poll(vk_runner *runner)
{
    if (!runner->stack.wanted) return;
    vk_mailbox *mailbox = runner->mailbox;
    int64_t task_id = runner->stack.task_id;
    if (runner_of(runner->executor, task_id) != runner) {
        vk_task_stack_abandon(runner);
    } else if (!runner->stack.signalled && atomic_load(&mailbox->pid)) {
        runner->stack.signalled = true;
        atomic_store(&mailbox->stack_written, 0);
        vk_pool_ask_for_stack(runner);
    } else if (runner->stack.signalled && atomic_load(&mailbox->stack_written)) {
        runner->stack.wanted = false;
        vk_bytes text = {(const uint8_t *)mailbox->stack_text,
                         strnlen(mailbox->stack_text, VK_STACK_TEXT_BYTES)};
        vk_send(runner->executor->driver,
                &(vk_message){VK_MSG_STACK, .answer = {task_id, .data = text}});
    }
}

void vk_task_stack_ask(vk_executor *self, int64_t task_id)
{
    vk_runner *runner = runner_of(self, task_id);
    if (!runner) {
        refuse(self, task_id);
        return;
    }
    /* A repeated request signals again, since the task's code may have swallowed the first. */
    if (runner->stack.task_id != task_id) vk_task_stack_abandon(runner);
    runner->stack = (vk_stack_request){.wanted = true, .task_id = task_id};
    vk_task_stack_poll(runner);
}
