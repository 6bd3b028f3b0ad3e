#include "executor/tasks/slots.h"

#include "executor/state.h"

enum {
    COLLECT_MS = 1, /* Runners with work in hand do not announce their results. */
    SMALL_STAGE_BYTES = 64 << 10,
};

static vk_executor_task *first_of(const vk_list *tasks)
{
    return VK_LIST_ITEM(tasks->first, vk_executor_task, link);
}

static vk_executor_task *last_of(const vk_list *tasks)
{
    return VK_LIST_ITEM(tasks->last, vk_executor_task, link);
}

static vk_task_order *order_of(vk_executor_task *task)
{
    return &task->message.task;
}

/* Stages */

static void release_stage(vk_executor_stage *stage)
{
    if (stage && !--stage->references) free(stage);
}

void vk_slots_add_stage(vk_executor *self, vk_bytes payload)
{
    vk_executor_stage *stage = vk_alloc(sizeof *stage + payload.size);
    memcpy(stage->payload, payload.data, payload.size);
    vk_message message;
    vk_error err;
    VK_ASSERT(
        vk_message_decode(VK_MSG_STAGE, (vk_bytes){stage->payload, payload.size}, &message, &err));
    stage->references = 1;
    stage->code = message.stage;
    stage->size = payload.size;
    if (stage->code.writes_shuffle) vk_shuffles_expect(self, stage->code.shuffle_id);
    release_stage(vk_map_put(&self->slots.stages, stage->code.key, stage));
}

static void tell_stale_stages(vk_runner *runner)
{
    VK_EACH (key, &runner->stale_stages) vk_send_id(runner->tasks_channel, VK_MSG_DROP_STAGE, *key);
    runner->stale_stages.count = 0;
}

void vk_slots_drop_stage(vk_executor *self, uint64_t key)
{
    vk_executor_stage *stage = vk_map_remove(&self->slots.stages, key);
    if (!stage) return;
    VK_EACH (each, &self->pool.runners) {
        if (!vk_map_remove(&(*each)->known_stages, key)) continue;
        VK_PUSH(&(*each)->stale_stages, key);
        if (stage->size > SMALL_STAGE_BYTES) tell_stale_stages(*each);
    }
    release_stage(stage);
}

/* A task's moves */

static void on_collector(uv_timer_t *timer)
{
    vk_executor *self = timer->data;
    VK_EACH (each, &self->pool.runners) vk_slots_collect(*each, NULL);
    vk_slots_dispatch(self);
    if (!self->slots.handed_ahead) uv_timer_stop(timer);
}

static void mark_running(vk_executor *self, vk_executor_task *task)
{
    vk_task_order *order = order_of(task);
    self->slots.busy_cpus += order->cpus;
    task->started_ms = uv_now(self->loop);
    order->queued = false;
    vk_send_id(self->driver, VK_MSG_TASK_RUNNING, (uint64_t)order->id);
    vk_watchdog_start(self);
}

static void hand_over(vk_executor *self, vk_executor_task *task, vk_runner *runner)
{
    vk_list_remove(&self->slots.waiting, &task->link);
    vk_list_append(&runner->tasks, &task->link);
    task->runner = runner;

    tell_stale_stages(runner);
    if (runner->files_told < self->files.list.count) vk_files_tell(runner);
    vk_executor_stage *stage = task->stage;
    if (!vk_map_get(&runner->known_stages, stage->code.key)) {
        vk_map_put(&runner->known_stages, stage->code.key, runner);
        vk_channel_send(runner->tasks_channel, VK_MSG_STAGE,
                        (vk_bytes){stage->payload, stage->size});
    }

    vk_task_order *order = order_of(task);
    order->ticket = runner->free_tickets[--runner->free_ticket_count];
    order->claim = ++self->serial;
    vk_ticket *ticket = &runner->mailbox->tickets[order->ticket];
    atomic_store_explicit(&ticket->cancelled, 0, memory_order_relaxed);
    atomic_store_explicit(&ticket->claim, order->claim, memory_order_release);
    vk_send(runner->tasks_channel, &task->message);

    if (runner->tasks.count == 1) {
        mark_running(self, task);
    } else {
        self->slots.handed_ahead++;
        if (!uv_is_active((uv_handle_t *)&self->slots.collector))
            uv_timer_start(&self->slots.collector, on_collector, COLLECT_MS, COLLECT_MS);
    }
}

/* Takes the task out of whichever list has it. */
static void detach(vk_executor *self, vk_executor_task *task)
{
    vk_runner *runner = task->runner;
    if (!runner) {
        vk_list_remove(&self->slots.waiting, &task->link);
        return;
    }
    if (task == first_of(&runner->tasks))
        self->slots.busy_cpus -= order_of(task)->cpus;
    else
        self->slots.handed_ahead--;
    vk_list_remove(&runner->tasks, &task->link);
    runner->free_tickets[runner->free_ticket_count++] = (uint16_t)order_of(task)->ticket;
    task->runner = NULL;
}

static bool unclaim(vk_executor_task *task)
{
    const vk_task_order *order = order_of(task);
    return vk_ticket_take(&task->runner->mailbox->tickets[order->ticket], order->claim);
}

/* True if the task was only waiting, and now cannot start. */
static bool withdraw(vk_executor_task *task)
{
    return !task->runner || (task != first_of(&task->runner->tasks) && unclaim(task));
}

static void put_back(vk_executor *self, vk_executor_task *task)
{
    detach(self, task);
    vk_list_insert(&self->slots.waiting, &task->link, self->slots.waiting.first);
}

static void free_task(vk_executor_task *task)
{
    release_stage(task->stage);
    free(task->kill_reason);
    free(task);
}

static void forget(vk_executor *self, vk_executor_task *task)
{
    detach(self, task);
    vk_map_remove(&self->slots.tasks, (uint64_t)order_of(task)->id);
    free_task(task);
}

/* A task can fail after it has published its file, which nobody would then ask to have deleted. */
static void remove_output(const vk_executor *self, vk_executor_task *task)
{
    const vk_stage_code *code = &task->stage->code;
    const vk_task_order *order = order_of(task);
    vk_executor_remove_file(self,
                            code->writes_shuffle
                                ? vk_map_output_name(code->shuffle_id, order->partition, order->id)
                                : vk_result_name(order->id));
}

/* For a task whose runner did not report its end. */
static void end_unfinished(vk_executor *self, vk_executor_task *task, vk_task_outcome outcome,
                           const char *why)
{
    vk_task_ending end = {.id = order_of(task)->id,
                          .outcome = task->kill_reason ? VK_TASK_KILLED : outcome,
                          .message = task->kill_reason ? task->kill_reason : why};
    vk_send(self->driver, &(vk_message){VK_MSG_TASK_ENDED, .end = end});
    remove_output(self, task);
    forget(self, task);
}

/* Placement */

/* Starts at a place that depends on the partition, which spreads tasks over the runners. */
static vk_runner *idle_runner(const vk_executor *self, uint32_t partition)
{
    size_t count = self->pool.runners.count;
    for (size_t i = 0; i < count; i++) {
        vk_runner *runner = self->pool.runners.items[(partition + i) % count];
        if (!runner->tasks.count && !runner->retiring) return runner;
    }
    return NULL;
}

static vk_runner *runner_to_follow(const vk_executor *self, uint32_t cpus)
{
    if (!self->pool.reuse || self->slots.busy_cpus > self->options.cores) return NULL;
    vk_runner *best = NULL;
    VK_EACH (each, &self->pool.runners) {
        vk_runner *runner = *each;
        if (best && runner->tasks.count >= best->tasks.count) continue;
        vk_executor_task *running = first_of(&runner->tasks);
        if (running && order_of(running)->cpus == cpus && !running->kill_reason &&
            runner->free_ticket_count && !runner->retiring)
            best = runner;
    }
    return best;
}

/* False if it must wait for a runner. A barrier's tasks cannot wait for one another. */
static bool start_now(vk_executor *self, vk_executor_task *task)
{
    vk_error err;
    const vk_task_order *order = order_of(task);
    vk_runner *runner = idle_runner(self, order->partition);
    if (!runner && !vk_pool_can_add(self, order->peers.size > 0)) return false;
    if (!runner) runner = vk_pool_add(self, &err);
    if (runner)
        hand_over(self, task, runner);
    else
        end_unfinished(self, task, VK_TASK_FAILED, err.message);
    return true;
}

static void place_waiting(vk_executor *self)
{
    for (vk_executor_task *task; (task = first_of(&self->slots.waiting));) {
        const vk_task_order *order = order_of(task);
        if (!order->queued || self->slots.busy_cpus + order->cpus <= self->options.cores) {
            if (!start_now(self, task)) return;
            continue;
        }
        vk_runner *runner = runner_to_follow(self, order->cpus);
        if (!runner) return;
        hand_over(self, task, runner);
    }
}

/* Takes back half of the longest queue, if there are cores to run it on. */
static bool steal(vk_executor *self)
{
    if (!self->slots.handed_ahead || self->slots.busy_cpus >= self->options.cores) return false;
    vk_runner *victim = self->pool.runners.items[0];
    VK_EACH (each, &self->pool.runners)
        if ((*each)->tasks.count > victim->tasks.count) victim = *each;
    if (self->slots.busy_cpus + order_of(last_of(&victim->tasks))->cpus > self->options.cores)
        return false;
    size_t before = victim->tasks.count;
    for (size_t left = before / 2; left && withdraw(last_of(&victim->tasks)); left--)
        put_back(self, last_of(&victim->tasks));
    return victim->tasks.count < before;
}

void vk_slots_dispatch(vk_executor *self)
{
    if (self->files.missing) return;
    do place_waiting(self);
    while (steal(self));
    if (!self->slots.tasks.count) vk_executor_note_idle(self);
}

/* The driver's orders */

void vk_slots_add_task(vk_executor *self, vk_bytes payload)
{
    vk_executor_task *task = vk_alloc(sizeof *task + payload.size);
    memset(task, 0, offsetof(vk_executor_task, message));
    memcpy(task->payload, payload.data, payload.size);
    vk_error err;
    VK_ASSERT(vk_message_decode(VK_MSG_TASK, (vk_bytes){task->payload, payload.size},
                                &task->message, &err));
    const vk_task_order *order = order_of(task);
    task->stage = vk_map_get(&self->slots.stages, order->stage_key);
    task->stage->references++;
    vk_map_put(&self->slots.tasks, (uint64_t)order->id, task);
    vk_list_insert(&self->slots.waiting, &task->link,
                   order->queued ? NULL : self->slots.waiting.first);
    vk_slots_dispatch(self);
}

void vk_slots_revoke(vk_executor *self, uint64_t task_id)
{
    vk_executor_task *task = vk_map_get(&self->slots.tasks, task_id);
    if (!task || !order_of(task)->queued || !withdraw(task)) return;
    vk_send_id(self->driver, VK_MSG_TASK_REVOKED, task_id);
    forget(self, task);
    vk_slots_dispatch(self);
}

void vk_slots_kill(vk_executor *self, int64_t task_id, bool interrupt, const char *reason)
{
    vk_executor_task *task = vk_map_get(&self->slots.tasks, (uint64_t)task_id);
    if (!task) return;
    if (!task->kill_reason) {
        task->kill_reason = vk_strdup(reason);
        task->kill_at_ms =
            uv_now(self->loop) + (uint64_t)vk_conf_int(&self->conf, VK_SET_KILL_TIMEOUT);
    }
    if (withdraw(task)) {
        end_unfinished(self, task, VK_TASK_KILLED, reason);
        vk_slots_dispatch(self);
        return;
    }
    vk_runner *runner = task->runner;
    atomic_store(&runner->mailbox->tickets[order_of(task)->ticket].cancelled, 1);
    if (interrupt) vk_pool_interrupt(runner);
    vk_calls_cancel(runner, task_id, reason);
}

/* Runners' reports */

static bool has_spare_runner(const vk_executor *self)
{
    if (self->pool.runners.count <= self->options.cores) return false;
    size_t staying = 0;
    VK_EACH (each, &self->pool.runners) staying += !(*each)->retiring;
    return staying > self->options.cores;
}

/* False, with nothing done, unless `payload` is the end of the runner's first task. */
static bool take_end(vk_runner *runner, vk_bytes payload)
{
    vk_executor *self = runner->executor;
    vk_executor_task *task = first_of(&runner->tasks);
    vk_message message;
    vk_error err;
    if (!task || !vk_message_decode(VK_MSG_TASK_ENDED, payload, &message, &err) ||
        message.end.id != order_of(task)->id)
        return false;

    const vk_stage_code *code = &task->stage->code;
    if (message.end.outcome == VK_TASK_SUCCEEDED && code->writes_shuffle) {
        vk_channel_send(self->driver, VK_MSG_TASK_ENDED, payload);
        vk_shuffles_keep(self, code->shuffle_id, order_of(task)->partition, message.end.id,
                         message.end.metrics.shuffle_write_bytes);
    } else if (message.end.outcome == VK_TASK_KILLED && task->kill_reason) {
        message.end.message = task->kill_reason;
        vk_send(self->driver, &message);
    } else {
        vk_channel_send(self->driver, VK_MSG_TASK_ENDED, payload);
    }
    if (message.end.outcome != VK_TASK_SUCCEEDED) remove_output(self, task);
    forget(self, task);
    runner->has_run = true;
    if (atomic_load(&runner->mailbox->last_task_plus_one) == message.end.id + 1)
        vk_pool_retire(runner);
    if (runner->tasks.count) {
        self->slots.handed_ahead--;
        mark_running(self, first_of(&runner->tasks));
    } else if (!self->pool.reuse || has_spare_runner(self)) {
        vk_pool_retire(runner);
    }
    return true;
}

/* An end that was too large for the outbox comes by the socket, and later ones wait for it. */
static void empty_outbox(vk_runner *runner)
{
    vk_buf *task_end = &runner->executor->slots.task_end;
    while (vk_mailbox_peek(runner->mailbox, task_end) && take_end(runner, vk_buf_bytes(task_end)))
        vk_mailbox_pass(runner->mailbox, task_end);
}

void vk_slots_collect(vk_runner *runner, const vk_bytes *sent)
{
    empty_outbox(runner);
    if (!sent) return;
    if (take_end(runner, *sent))
        empty_outbox(runner);
    else
        vk_pool_retire(runner);
}

bool vk_slots_reclaim_queued(vk_runner *runner)
{
    while (runner->tasks.count > 1 && withdraw(last_of(&runner->tasks)))
        put_back(runner->executor, last_of(&runner->tasks));
    return runner->tasks.count == 1;
}

void vk_slots_runner_lost(vk_runner *runner, vk_task_outcome outcome, const char *why)
{
    vk_executor *self = runner->executor;
    /* A runner that has never run a task must cost one, or a broken one would be forked for ever.
     */
    for (vk_executor_task *task; (task = last_of(&runner->tasks));) {
        bool never_started = unclaim(task) && (runner->has_run || runner->tasks.count > 1);
        if (never_started && !task->kill_reason)
            put_back(self, task);
        else
            end_unfinished(self, task, outcome, why);
    }
}

void vk_slots_report_progress(vk_executor *self)
{
    VK_EACH (each, &self->pool.runners) {
        vk_executor_task *task = first_of(&(*each)->tasks);
        if (!task || (*each)->mailbox->task.id != (uint64_t)order_of(task)->id) continue;
        vk_task_ending progress = {order_of(task)->id, .metrics = (*each)->mailbox->task.metrics};
        progress.metrics.run_ns = (int64_t)(uv_now(self->loop) - task->started_ms) * 1000000;
        vk_send(self->driver, &(vk_message){VK_MSG_TASK_PROGRESS, .end = progress});
    }
}

void vk_slots_free(vk_executor *self)
{
    VK_MAP_EACH (slot, &self->slots.tasks) free_task(slot->value);
    VK_MAP_EACH (slot, &self->slots.stages) release_stage(slot->value);
    vk_map_free(&self->slots.tasks);
    vk_map_free(&self->slots.stages);
    vk_buf_free(&self->slots.task_end);
}
