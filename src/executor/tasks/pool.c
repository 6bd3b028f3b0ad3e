#include "executor/tasks/pool.h"

#include "base/io/file.h"
#include "base/log.h"
#include "base/os/capacity.h"
#include "executor/identity.h"
#include "executor/state.h"
#include "executor/tasks/stacks.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    GRACE_MS = 900,
    RUNNER_DESCRIPTORS = 2,
    SPARE_DESCRIPTORS = 256, /* For the rest of the process, which may be the user's program. */
    PEER_DESCRIPTORS = 1 << 16,
};

typedef struct unsent_note {
    vk_note note;
    vk_note_fds fds;
} unsent_note;

typedef struct vk_template_link {
    uv_poll_t poll;
    vk_executor *executor;
    int socket;
    VK_VEC(unsent_note) unsent; /* The socket had no room for these. Oldest first. */
    bool ready, overdue;
    int64_t awaited_ms;
} vk_template_link;

static void on_template_socket(uv_poll_t *poll, int status, int events);

/* Notes to the template. If it has gone they are dropped, and its exit settles the rest. */

static void send_notes(vk_template_link *link)
{
    while (link->unsent.count) {
        unsent_note *first = &link->unsent.items[0];
        if (!vk_note_send(link->socket, &first->note, &first->fds)) break;
        vk_note_fds_close(&first->fds);
        VK_REMOVE(&link->unsent, 0);
        if (link->ready) link->awaited_ms = 0;
    }
    uv_poll_start(&link->poll, link->unsent.count ? UV_READABLE | UV_WRITABLE : UV_READABLE,
                  on_template_socket);
}

/* Takes the descriptors. */
static void tell_template(const vk_runner *runner, vk_note_kind kind, vk_note_fds fds)
{
    vk_template_link *link = runner->executor->pool.template;
    VK_PUSH(&link->unsent, ((unsent_note){{kind, runner->number}, fds}));
    send_notes(link);
}

/* Runners */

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

static void take_runner_note(vk_executor *self, const vk_note *note, vk_note_fds *fds)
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

void vk_pool_interrupt(vk_runner *runner)
{
    tell_template(runner, VK_NOTE_INTERRUPT, (vk_note_fds){0});
}

void vk_pool_ask_for_stack(vk_runner *runner)
{
    tell_template(runner, VK_NOTE_STACK, (vk_note_fds){0});
}

void vk_pool_retire(vk_runner *runner)
{
    if (!runner->retiring) tell_template(runner, VK_NOTE_KILL, (vk_note_fds){0});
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
    if (pool->template && pool->template->unsent.count) return false;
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
    if (!self->pool.template && !vk_pool_start_template(self, err)) return NULL;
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

    tell_template(runner, VK_NOTE_FORK,
                  (vk_note_fds){VK_NOTE_FDS, {tasks[1], calls[1], mailbox_fd}});
    connect_runner(runner, tasks[0], calls[0]);
    return runner;
}

/* The template */

static void on_link_closed(uv_handle_t *poll)
{
    vk_template_link *link = poll->data;
    VK_EACH (each, &link->unsent) vk_note_fds_close(&each->fds);
    VK_VEC_FREE(&link->unsent);
    close(link->socket);
    vk_executor_release(link->executor);
    free(link);
}

static void unlink_template(vk_executor *self)
{
    if (self->pool.template) uv_close((uv_handle_t *)&self->pool.template->poll, on_link_closed);
    self->pool.template = NULL;
}

static const char *first_word(const vk_executor *self)
{
    vk_cursor words = vk_cursor_over(self->startup.welcome.argv);
    return vk_read_string(&words);
}

static bool matches_driver(const vk_executor *self, const char *identity, vk_error *err)
{
    const vk_welcome *welcome = &self->startup.welcome;
    vk_process *template = self->pool.template_process;
    char *program = vk_program_path(first_word(self), template ? vk_process_id(template) : 0);
    bool ok = vk_identity_check(identity, program, welcome->identity, welcome->driver_program, err);
    free(program);
    return ok;
}

static void on_template_ready(vk_executor *self, const vk_note *note)
{
    vk_error err;
    self->pool.template->ready = true;
    self->pool.template->awaited_ms = 0;
    if (note->number != VK_PROTOCOL) {
        vk_fail(&err, VK_UNSUPPORTED,
                "the runners' Vonk speaks protocol %u, but the executor's, " VK_VERSION
                ", speaks protocol %d",
                note->number, VK_PROTOCOL);
        vk_executor_fail(self, &err);
    } else if (!self->startup.registered && !matches_driver(self, note->identity, &err)) {
        vk_executor_fail(self, &err);
    } else {
        vk_startup_advance(self);
    }
}

static void read_notes(vk_executor *self)
{
    while (self->pool.template) {
        vk_note note;
        vk_note_fds fds;
        int got = vk_note_receive(self->pool.template->socket, &note, &fds);
        if (got < 0) uv_poll_stop(&self->pool.template->poll);
        if (got <= 0) return;
        if (note.kind == VK_NOTE_READY)
            on_template_ready(self, &note);
        else
            take_runner_note(self, &note, &fds);
        vk_note_fds_close(&fds);
    }
}

static void on_template_socket(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    vk_template_link *link = poll->data;
    vk_executor *self = link->executor;
    send_notes(link);
    read_notes(self);
    if (self->startup.registered && !self->life.stopping) vk_slots_dispatch(self);
}

static void on_template_lost(vk_executor *self, vk_exit status)
{
    bool was_ready = self->pool.template->ready;
    vk_error why;
    if (was_ready)
        vk_fail(&why, VK_IO, "the task's process died with its parent, which %s",
                vk_exit_describe(status).text);
    else if (self->pool.template->overdue)
        vk_fail(
            &why, VK_IO, "cannot start runners: %s was not ready within spark.network.timeout (%s)",
            first_word(self), vk_show_time(vk_conf_int(&self->conf, VK_SET_NETWORK_TIMEOUT)).text);
    else
        vk_fail(&why, VK_IO, "cannot start runners: %s %s before it was ready; see its output",
                first_word(self), vk_exit_describe(status).text);
    if (!self->startup.registered) {
        vk_executor_fail(self, &why);
        return;
    }
    vk_task_outcome outcome = was_ready || status.signal ? VK_TASK_FAILED : VK_TASK_FATAL;
    /* If this template has worked, a runner that it never got to fork is not at fault. */
    bool has_worked = false;
    VK_EACH (each, &self->pool.runners) has_worked |= (*each)->has_run;
    VK_EACH (each, &self->pool.runners) (*each)->has_run = has_worked;
    while (self->pool.runners.count)
        remove_runner(self, self->pool.runners.count - 1, outcome, why.message);
    unlink_template(self);
    vk_slots_dispatch(self);
}

static void on_template_exit(void *user, vk_exit status)
{
    vk_executor *self = user;
    self->pool.template_process = NULL;
    read_notes(self);
    if (!self->life.stopping) on_template_lost(self, status);
    vk_executor_release(self);
}

/* A program from another machine finds its libraries among the added files, and libvonk where this
 * one has it installed. */
static char *library_path(const vk_executor *self)
{
    const char *earlier = getenv("LD_LIBRARY_PATH");
    vk_buf path = {0};
    vk_buf_printf(&path, "LD_LIBRARY_PATH=%s", self->files.folder);
    if (earlier && *earlier) vk_buf_printf(&path, ":%s", earlier);
    if (self->options.prefix) vk_buf_printf(&path, ":%s/lib", self->options.prefix);
    return vk_buf_take_text(&path);
}

/* Spark's recipe names an interpreter in an added archive, as ./environment/bin/python. That is
 * relative to the added files, also where runners work in the driver's folder. NULL for others. */
static char *added_program(const vk_executor *self, const char *command)
{
    if (!command || *command == '/' || !strchr(command, '/')) return NULL;
    char *path =
        vk_format("%s/%s", self->files.folder, command + (vk_starts_with(command, "./") ? 2 : 0));
    if (access(path, F_OK) == 0) return path;
    free(path);
    return NULL;
}

static bool spawn_template(vk_executor *self, vk_template *started, vk_error *err)
{
    vk_words argv = {0}, env = {0};
    vk_words_decode(self->startup.welcome.argv, &argv);
    vk_words_decode(self->startup.welcome.env, &env);
    VK_PUSH(&argv, NULL);
    /* Where the driver's folder is in reach, so is the program, and its libraries beside it. */
    char *copy = *self->startup.welcome.program && !self->store.shares_driver_folder
                     ? vk_format("%s/%s", self->files.folder, self->startup.welcome.program)
                     : NULL;
    char *libraries = copy ? library_path(self) : NULL;
    if (!copy) copy = added_program(self, argv.items[0]);
    if (copy) argv.items[0] = copy;
    if (libraries) VK_PUSH(&env, libraries);
    VK_PUSH(&env, NULL);
    bool ok = argv.count > 1 || vk_fail(err, VK_INVALID, "their command is empty");
    ok = ok && vk_template_start(started, &(vk_runner_spec){argv.items, env.items}, &self->conf,
                                 self->local ? NULL : self->files.folder, err);
    free(copy);
    free(libraries);
    VK_VEC_FREE(&argv);
    VK_VEC_FREE(&env);
    return ok || vk_error_wrap(err, "cannot start runners");
}

bool vk_pool_start_template(vk_executor *self, vk_error *err)
{
    vk_template started = self->options.warm;
    self->options.warm = (vk_template){0};
    if (!spawn_template(self, &started, err)) return false;

    vk_template_link *link = VK_NEW(vk_template_link);
    *link = (vk_template_link){.executor = self, .socket = started.socket};
    VK_ASSERT(uv_poll_init(self->loop, &link->poll, started.socket) == 0);
    link->poll.data = link;
    uv_poll_start(&link->poll, UV_READABLE, on_template_socket);
    self->pool.template = link;
    self->pool.template_process = vk_process_watch(self->loop, started.pid, on_template_exit, self);
    self->life.references += 2; /* For the link and the process. */
    return true;
}

bool vk_pool_template_is_ready(const vk_executor *self)
{
    return self->pool.template && self->pool.template->ready;
}

void vk_pool_await_template(vk_executor *self, int64_t waited_ms)
{
    vk_template_link *link = self->pool.template;
    if (!link || (link->ready && !link->unsent.count)) return;
    link->awaited_ms += waited_ms;
    link->overdue = link->awaited_ms > vk_conf_int(&self->conf, VK_SET_NETWORK_TIMEOUT);
    if (link->overdue) vk_process_kill(self->pool.template_process);
}

void vk_pool_stop(vk_executor *self)
{
    vk_template_discard(&self->options.warm);
    if (self->pool.template_process) vk_process_terminate(self->pool.template_process, GRACE_MS);
    unlink_template(self);
    VK_EACH (each, &self->pool.runners) free_runner(*each);
    VK_VEC_FREE(&self->pool.runners);
}
