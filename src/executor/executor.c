/* An executor's life: greeting, the driver's messages, heartbeats and the end. */
#include "executor/state.h"

#include "executor/tasks/stacks.h"

#include <inttypes.h>
#include <unistd.h>

enum { WELCOME_TIMEOUT_MS = 120000 };

char *vk_executor_path(const vk_executor *self, vk_file_name name)
{
    return vk_format("%s/%s", self->store.folder, name.text);
}

void vk_executor_remove_file(const vk_executor *self, vk_file_name name)
{
    char *path = vk_executor_path(self, name);
    unlink(path);
    free(path);
}

/* The end */

void vk_executor_hold(vk_executor *self)
{
    self->life.references++;
}

void vk_executor_release(vk_executor *self)
{
    if (--self->life.references) return;
    vk_files_free(self);
    vk_broadcasts_free(self);
    vk_cache_free(self);
    vk_shuffles_free(self);
    if (self->options.shuffle_service)
        vk_scratch_keep_only(&self->store.scratch, VK_MAP_OUTPUT_PREFIX);
    else
        vk_scratch_remove(&self->store.scratch);
    free(self->store.scratch.path);
    vk_conf_free(&self->conf);
    vk_buf_free(&self->startup.payload);
    free(self->startup.host);
    self->options.on_end(self->options.user, self->life.exit_code, self->life.failure);
    free(self->life.failure);
    free(self);
}

static void on_timer_closed(uv_handle_t *timer)
{
    vk_executor_release(timer->data);
}

void vk_executor_stop(vk_executor *self)
{
    if (self->life.stopping) return;
    self->life.stopping = true;
    vk_pool_stop(self);
    vk_slots_free(self);
    vk_fetcher_free(self->store.fetcher);
    vk_listener_close(self->store.listener);
    vk_block_server_free(self->store.server);
    vk_channel_close(self->driver);
    uv_close((uv_handle_t *)&self->life.heartbeat, on_timer_closed);
    uv_close((uv_handle_t *)&self->slots.collector, on_timer_closed);
    uv_close((uv_handle_t *)&self->watchdog.timer, on_timer_closed);
}

static void quit(vk_executor *self, int exit_code, const vk_error *why)
{
    if (self->life.stopping) return;
    self->life.exit_code = exit_code;
    self->life.failure = vk_memdup(why, sizeof *why);
    vk_executor_stop(self);
}

void vk_executor_fail(vk_executor *self, const vk_error *why)
{
    if (self->life.stopping) return;
    vk_send(self->driver, &(vk_message){VK_MSG_REFUSED, .text = why->message});
    quit(self, 1, why);
}

/* Heartbeats (REG-3) */

static void on_heartbeat(uv_timer_t *timer)
{
    vk_executor *self = timer->data;
    if (self->life.unanswered_heartbeats++ >=
        vk_conf_int(&self->conf, VK_SET_HEARTBEAT_MAX_FAILURES)) {
        vk_error why;
        vk_fail(&why, VK_TIMEOUT, "the driver at %s answered none of %" PRId64 " heartbeats",
                self->options.driver_address, self->life.unanswered_heartbeats - 1);
        quit(self, VK_EXIT_NO_HEARTBEAT, &why);
        return;
    }
    vk_slots_report_progress(self);
    vk_send_id(self->driver, VK_MSG_HEARTBEAT, 0);
}

void vk_executor_start_heartbeats(vk_executor *self)
{
    uint64_t interval_ms = (uint64_t)vk_conf_int(&self->conf, VK_SET_HEARTBEAT_INTERVAL);
    uv_timer_start(&self->life.heartbeat, on_heartbeat, interval_ms, interval_ms);
}

static void on_no_welcome(uv_timer_t *timer)
{
    vk_executor *self = timer->data;
    vk_error why;
    vk_fail(&why, VK_TIMEOUT, "the driver at %s does not answer", self->options.driver_address);
    quit(self, 1, &why);
}

/* Decommission (DEC-2) */

void vk_executor_decommission(vk_executor *self)
{
    if (!self->life.stopping) vk_send_id(self->driver, VK_MSG_DECOMMISSION, 0);
}

void vk_executor_note_idle(vk_executor *self)
{
    if (!self->life.decommissioning || self->life.drained) return;
    self->life.drained = true;
    vk_send_id(self->driver, VK_MSG_DRAINED, 0);
}

static void begin_decommission(vk_executor *self, uint64_t migrate_shuffles)
{
    if (self->life.decommissioning) return;
    self->life.decommissioning = true;
    self->life.migrate_cache = vk_conf_bool(&self->conf, VK_SET_DECOMMISSION_STORAGE) &&
                               vk_conf_bool(&self->conf, VK_SET_MIGRATE_CACHE);
    self->life.migrate_shuffles = migrate_shuffles != 0;
    if (self->life.migrate_shuffles) vk_shuffles_offer_all(self);
    if (self->life.migrate_cache) vk_cache_offer_all(self);
    vk_slots_dispatch(self);
}

/* The driver's messages */

static bool handle_message(vk_executor *self, const vk_message *message, vk_bytes payload)
{
    switch (message->type) {
    case VK_MSG_FILE: vk_files_add(self, &message->file); break;
    case VK_MSG_STAGE: vk_slots_add_stage(self, payload); break;
    case VK_MSG_MAP_TABLE:
        return vk_shuffles_set_table(self, message->table.shuffle_id, message->table.holders,
                                     message->table.outputs);
    case VK_MSG_TASK:
        if (!vk_map_get(&self->slots.stages, message->task.stage_key) ||
            vk_map_get(&self->slots.tasks, (uint64_t)message->task.id))
            return false;
        vk_slots_add_task(self, payload);
        break;
    case VK_MSG_REVOKE: vk_slots_revoke(self, message->id); break;
    case VK_MSG_KILL:
        vk_slots_kill(self, message->kill.task, message->kill.interrupt, message->kill.reason);
        break;
    case VK_MSG_DROP_STAGE: vk_slots_drop_stage(self, message->id); break;
    case VK_MSG_DROP_SHUFFLE: vk_shuffles_drop(self, (uint32_t)message->id); break;
    case VK_MSG_DROP_DATASET: vk_cache_drop_dataset(self, (uint32_t)message->id); break;
    case VK_MSG_DROP_CACHED:
        vk_cache_drop_block(self, message->block.dataset, message->block.partition);
        break;
    case VK_MSG_DROP_BROADCAST: vk_broadcasts_drop(self, message->id); break;
    case VK_MSG_DROP_RESULT:
        vk_executor_remove_file(self, vk_result_name((int64_t)message->id));
        break;
    case VK_MSG_COPY:
        (message->copy.is_map_output ? vk_shuffles_copy : vk_cache_copy)(self, &message->copy);
        break;
    case VK_MSG_BROADCAST_SOURCE: vk_broadcasts_fetch(self, &message->broadcast); break;
    case VK_MSG_GET_STACK: vk_task_stack_ask(self, (int64_t)message->id); break;
    case VK_MSG_ANSWER: vk_calls_take_answer(self, &message->answer); break;
    case VK_MSG_SERVER_GONE: vk_fetcher_give_up(self->store.fetcher, message->text); break;
    case VK_MSG_HEARTBEAT: self->life.unanswered_heartbeats = 0; break;
    case VK_MSG_DECOMMISSION: begin_decommission(self, message->id); break;
    default: return false;
    }
    return true;
}

static void on_frame(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    (void)channel;
    vk_executor *self = user;
    vk_message message;
    vk_error err;
    if (!vk_message_decode(type, payload, &message, &err)) {
        vk_executor_fail(self, &err);
    } else if (type == VK_MSG_STOP) {
        vk_executor_stop(self);
    } else if (type == VK_MSG_REFUSED) {
        vk_fail(&err, VK_DENIED, "the driver refused this executor: %s", message.text);
        quit(self, 1, &err);
    } else if (type == VK_MSG_WELCOME && !self->startup.welcomed) {
        if (!vk_startup_take_welcome(self, payload, &err)) vk_executor_fail(self, &err);
    } else if (!self->startup.welcomed || !handle_message(self, &message, payload)) {
        vk_fail(&err, VK_CORRUPT, "the driver sent an unexpected message of type %u", type);
        vk_executor_fail(self, &err);
    }
}

static void on_driver_gone(void *user, vk_channel *channel, const vk_error *why)
{
    (void)channel;
    vk_executor *self = user;
    vk_error err;
    vk_fail(&err, VK_IO, "%s the driver at %s: %s",
            self->startup.welcomed ? "lost" : "cannot reach",
            self->local ? "this process" : self->options.driver_address, why->message);
    quit(self, 1, &err);
}

static void add_timer(vk_executor *self, uv_timer_t *timer)
{
    uv_timer_init(self->loop, timer);
    timer->data = self;
    vk_executor_hold(self);
}

vk_executor *vk_executor_start(uv_loop_t *loop, vk_channel *driver,
                               const vk_executor_options *options)
{
    static const vk_channel_handlers handlers = {on_frame, on_driver_gone};
    vk_executor *self = VK_NEW(vk_executor);
    *self = (vk_executor){
        .loop = loop, .options = *options, .driver = driver, .local = !options->driver_address};
    add_timer(self, &self->life.heartbeat);
    add_timer(self, &self->slots.collector);
    add_timer(self, &self->watchdog.timer);
    if (!self->local) uv_timer_start(&self->life.heartbeat, on_no_welcome, WELCOME_TIMEOUT_MS, 0);
    vk_channel_set_limits(driver, VK_FRAME_LIMIT, 0); /* Heartbeats notice a stalled driver. */
    vk_channel_start(driver, &handlers, self);
    vk_send(driver, &(vk_message){VK_MSG_HELLO, .hello = {VK_PROTOCOL, VK_VERSION, options->app_id,
                                                          options->id, options->profile}});
    return self;
}
