#include "executor/tasks/pool.h"

#include "base/io/file.h"
#include "base/log.h"
#include "base/os/capacity.h"
#include "executor/state.h"
#include "executor/tasks/stacks.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    RUNNER_DESCRIPTORS = 2,
    SPARE_DESCRIPTORS = 256, /* For the rest of the process, which may be the user's program. */
    PEER_DESCRIPTORS = 1 << 16,
};

static void free_runner(vk_runner *runner)
{
    vk_calls_abandon(runner);
    vk_channel_abort(runner->tasks_channel);
    vk_channel_abort(runner->calls_channel);
    vk_mailbox_unmap(runner->mailbox);
    vk_map_free(&runner->known_stages);
    VK_VEC_FREE(&runner->stale_stages);
    free(runner->scratch);
    free(runner->kill_reason);
    free(runner);
}

static void remove_runner(vk_executor *self, size_t index, vk_task_outcome outcome, const char *why)
{
    vk_runner *runner = self->pool.runners.items[index];
    runner->retiring = true;
    vk_slots_collect(runner, NULL);
    VK_REMOVE(&self->pool.runners, index);
    vk_slots_runner_lost(runner, outcome, why);
    vk_task_stack_abandon(runner);
    vk_error ignored;
    vk_remove_tree(runner->scratch, &ignored);
    free_runner(runner);
}

static char *describe_end(const vk_runner *runner, const vk_note *note)
{
    if (note->kind == VK_NOTE_NOT_FORKED)
        return vk_format("cannot start a process for the task: %s", strerror(note->status.code));
    if (runner->kill_reason) return vk_strdup(runner->kill_reason);
    const char *stack = runner->mailbox->stack_text;
    int length = runner->mailbox->crashed ? (int)strnlen(stack, VK_STACK_TEXT_BYTES) : 0;
    return vk_format("the task crashed: its process %s%s%s%.*s",
                     vk_exit_describe(note->status).text,
                     note->status.signal == SIGKILL ? ", perhaps for lack of memory" : "",
                     length ? "\n" : "", length, stack);
}

void vk_pool_take_note(vk_executor *self, const vk_note *note, vk_note_fds *fds)
{
    for (size_t i = 0; i < self->pool.runners.count; i++) {
        vk_runner *runner = self->pool.runners.items[i];
        if (runner->number != note->number) continue;
        if (note->kind != VK_NOTE_CALL) {
            char *why = describe_end(runner, note);
            remove_runner(self, i, VK_TASK_FAILED, why);
            free(why);
        } else if (fds->count) {
            vk_calls_accept(runner, fds->items[--fds->count]);
        }
        return;
    }
}

void vk_pool_lose_runners(vk_executor *self, vk_task_outcome outcome, const char *why)
{
    /* If the template has worked, a runner that it never got to fork is not at fault. */
    bool has_worked = false;
    VK_EACH (each, &self->pool.runners) has_worked |= (*each)->has_run;
    VK_EACH (each, &self->pool.runners) (*each)->has_run = has_worked;
    while (self->pool.runners.count)
        remove_runner(self, self->pool.runners.count - 1, outcome, why);
}

void vk_pool_interrupt(vk_runner *runner)
{
    vk_template_link_send(runner, VK_NOTE_INTERRUPT, (vk_note_fds){0});
}

void vk_pool_ask_for_stack(vk_runner *runner)
{
    vk_template_link_send(runner, VK_NOTE_STACK, (vk_note_fds){0});
}

void vk_pool_retire(vk_runner *runner)
{
    if (!runner->retiring) vk_template_link_send(runner, VK_NOTE_KILL, (vk_note_fds){0});
    runner->retiring = true;
}

static void on_task_frame(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    (void)channel;
    vk_runner *runner = user;
    vk_slots_collect(runner, type == VK_MSG_TASK_ENDED ? &payload : NULL);
    vk_slots_dispatch(runner->executor);
}

static void on_call_frame(void *user, vk_channel *channel, uint8_t type, vk_bytes payload)
{
    (void)channel;
    vk_message message;
    vk_error err;
    if (vk_message_decode(type, payload, &message, &err))
        vk_calls_take(user, &message);
    else
        vk_pool_retire(user);
}

/* As a rule it is dying already; one that has only closed its socket is of no use either. */
static void on_runner_gone(void *user, vk_channel *channel, const vk_error *why)
{
    (void)channel, (void)why;
    vk_pool_retire(user);
}

static void connect_runner(vk_runner *runner, int tasks_fd, int calls_fd)
{
    static const vk_channel_handlers tasks = {on_task_frame, on_runner_gone};
    static const vk_channel_handlers calls = {on_call_frame, on_runner_gone};
    vk_executor *self = runner->executor;
    runner->tasks_channel = vk_channel_adopt(self->loop, tasks_fd);
    runner->calls_channel = vk_channel_adopt(self->loop, calls_fd);
    vk_channel_start(runner->tasks_channel, &tasks, runner);
    vk_channel_start(runner->calls_channel, &calls, runner);
    vk_runner_setup setup = {.conf = self->startup.welcome.conf,
                             .language = self->startup.welcome.setup,
                             .identity = self->startup.welcome.identity,
                             .driver_program = self->startup.welcome.driver_program,
                             .executor_id = self->options.id,
                             .folder = self->store.folder,
                             .scratch = runner->scratch,
                             .files = self->files.folder,
                             .memory_budget = self->memory.task_bytes};
    vk_send(runner->tasks_channel, &(vk_message){VK_MSG_SETUP, .setup = setup});
}

static bool make_pair(int ends[2], vk_error *err)
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ||
           vk_fail_errno(err, "cannot create a socket");
}

/* An executor apart also holds a connection to every peer. */
void vk_pool_init(vk_executor *self)
{
    int64_t wanted = 2 * SPARE_DESCRIPTORS + 2 * RUNNER_DESCRIPTORS * (int64_t)self->options.cores;
    self->pool.descriptor_limit =
        vk_allow_descriptors(wanted + (self->local ? 0 : PEER_DESCRIPTORS));
    self->pool.reuse = vk_conf_bool(&self->conf, VK_SET_RUNNER_REUSE);
}

bool vk_pool_can_add(vk_executor *self, bool essential)
{
    vk_runner_pool *pool = &self->pool;
    if (vk_template_link_is_behind(self)) return false;
    int64_t spare = VK_MIN(SPARE_DESCRIPTORS, pool->descriptor_limit / 2);
    int64_t most = (pool->descriptor_limit - spare) / RUNNER_DESCRIPTORS;
    if (essential || (int64_t)pool->runners.count < most) return true;
    if (!pool->warned_of_limit)
        vk_log(VK_LOG_WARN,
               "Only %" PRId64 " tasks run at once, since the process may open only %" PRId64
               " files; raise the hard limit (ulimit -Hn)",
               most, pool->descriptor_limit);
    pool->warned_of_limit = true;
    return false;
}

vk_runner *vk_pool_add(vk_executor *self, vk_error *err)
{
    if (!self->pool.template && !vk_template_link_start(self, err)) return NULL;
    int tasks[2] = {-1, -1}, calls[2] = {-1, -1}, mailbox_fd;
    vk_mailbox *mailbox = NULL;
    if (make_pair(tasks, err) && make_pair(calls, err))
        mailbox = vk_mailbox_create(&mailbox_fd, err);
    if (!mailbox) {
        for (int i = 0; i < 2; i++) {
            if (tasks[i] >= 0) close(tasks[i]);
            if (calls[i] >= 0) close(calls[i]);
        }
        return NULL;
    }
    vk_runner *runner = VK_NEW(vk_runner);
    *runner = (vk_runner){.executor = self, .number = self->pool.next_number++, .mailbox = mailbox};
    runner->scratch = vk_format("%s/runner-%u", self->store.folder, runner->number);
    for (uint16_t ticket = VK_TICKETS; ticket-- > 0;)
        runner->free_tickets[runner->free_ticket_count++] = ticket;
    VK_PUSH(&self->pool.runners, runner);

    vk_template_link_send(runner, VK_NOTE_FORK,
                          (vk_note_fds){VK_NOTE_FDS, {tasks[1], calls[1], mailbox_fd}});
    connect_runner(runner, tasks[0], calls[0]);
    return runner;
}

void vk_pool_stop(vk_executor *self)
{
    vk_template_link_stop(self);
    VK_EACH (each, &self->pool.runners) free_runner(*each);
    VK_VEC_FREE(&self->pool.runners);
}
