#include "executor/tasks/template_link.h"

#include "executor/identity.h"
#include "executor/state.h"

#include <unistd.h>

enum { GRACE_MS = 900 };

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

void vk_template_link_send(const vk_runner *runner, vk_note_kind kind, vk_note_fds fds)
{
    vk_template_link *link = runner->executor->pool.template;
    VK_PUSH(&link->unsent, ((unsent_note){{kind, runner->number}, fds}));
    send_notes(link);
}

/* The template's notes, and its end */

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
            vk_pool_take_note(self, &note, &fds);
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
    vk_pool_lose_runners(self, outcome, why.message);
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

/* Its start */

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

bool vk_template_link_start(vk_executor *self, vk_error *err)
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

bool vk_template_link_is_ready(const vk_executor *self)
{
    return self->pool.template && self->pool.template->ready;
}

void vk_template_link_await(vk_executor *self, int64_t waited_ms)
{
    vk_template_link *link = self->pool.template;
    if (!link || (link->ready && !link->unsent.count)) return;
    link->awaited_ms += waited_ms;
    link->overdue = link->awaited_ms > vk_conf_int(&self->conf, VK_SET_NETWORK_TIMEOUT);
    if (link->overdue) vk_process_kill(self->pool.template_process);
}

bool vk_template_link_is_behind(const vk_executor *self)
{
    return self->pool.template && self->pool.template->unsent.count;
}

void vk_template_link_stop(vk_executor *self)
{
    vk_template_discard(&self->options.warm);
    if (self->pool.template_process) vk_process_terminate(self->pool.template_process, GRACE_MS);
    unlink_template(self);
}
