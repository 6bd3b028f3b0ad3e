/* A runner's loop: takes messages from its executor, and runs the tasks that it can still claim. */
#include "executor/runner/state.h"

#include "base/io/file.h"
#include "base/log.h"
#include "base/os/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { KEPT_BUFFER_BYTES = 1 << 20, MESSAGE_LIMIT = 1 << 20 };

vk_runner_state vk_this_runner = {.calls_lock = PTHREAD_MUTEX_INITIALIZER};
static vk_runner_state *const runner = &vk_this_runner;

typedef struct stage {
    vk_stage_code code; /* Without its bytes. */
    vk_conf properties;
    vk_conf conf;        /* Empty unless the job has Hadoop settings of its own. */
    vk_program *program; /* NULL if it is damaged. */
} stage;

typedef struct loop {
    vk_wire *wire;
    vk_error *broken; /* Why no task can run here, or NULL. */
    int64_t direct_result_bytes;
    vk_map stages;
    bool unannounced; /* The outbox has something that the executor was not woken for. */
    int64_t cpu_ns;   /* At the end of the last task, which saves a system call for each. */

    /* Reused from task to task. */
    vk_task_report report;
    vk_buf path, sizes, encoded;
    vk_words peers, resource_words;
    VK_VEC(vk_task_resource) resources;
} loop;

static void on_interrupt(int signal)
{
    (void)signal;
    int saved_errno = errno;
    const vk_task_context *context = vk_runner_task();
    if (context && atomic_load(context->cancelled) && runner->hooks->interrupt)
        runner->hooks->interrupt();
    errno = saved_errno;
}

static bool start_language(const vk_runner_setup *setup, vk_error *err)
{
    const vk_runner_hooks *hooks = runner->hooks;
    char *program = vk_program_path(program_invocation_name, getpid());
    bool matches = vk_identity_check(hooks->identity ? hooks->identity : "", program,
                                     setup->identity, setup->driver_program, err);
    free(program);
    return matches && vk_make_folders(runner->scratch, 0700, err) &&
           (!hooks->start || hooks->start(setup->language, err));
}

static void set_up(loop *self, const vk_runner_setup *setup)
{
    vk_cursor settings = vk_cursor_over(setup->conf);
    vk_conf_decode(&runner->conf, &settings);
    runner->executor_id = vk_strdup(setup->executor_id);
    runner->folder = vk_strdup(setup->folder);
    runner->scratch = vk_strdup(setup->scratch);
    runner->files = vk_strdup(setup->files);
    self->direct_result_bytes = VK_MIN(vk_conf_int(&runner->conf, VK_SET_MAX_DIRECT_RESULT),
                                       vk_conf_int(&runner->conf, VK_SET_MAX_MESSAGE_SIZE));
    self->direct_result_bytes = VK_MIN(self->direct_result_bytes, VK_GIB);

    vk_task *task = &runner->mailbox->task;
    task->lang = runner->hooks->lang;
    task->host = &vk_runner_host;
    task->scratch = runner->scratch;
    task->memory_budget = setup->memory_budget;
    task->result_limit = vk_conf_int(&runner->conf, VK_SET_MAX_RESULT_SIZE);

    vk_error err;
    if (!start_language(setup, &err)) self->broken = vk_memdup(&err, sizeof err);
    self->cpu_ns = vk_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static void apply_hadoop_settings(stage *added)
{
    VK_STRMAP_EACH (entry, &added->properties.entries) {
        if (!vk_starts_with(entry->key, VK_HADOOP_PREFIX)) continue;
        if (!added->conf.entries.count) vk_conf_merge(&added->conf, &runner->conf);
        vk_conf_set(&added->conf, entry->key, entry->value);
    }
}

static void add_stage(loop *self, const vk_stage_code *code)
{
    stage *added = VK_NEW(stage);
    added->code = *code;
    vk_cursor properties = vk_cursor_over(code->properties);
    vk_conf_decode(&added->properties, &properties);
    apply_hadoop_settings(added);
    vk_error err;
    added->program = vk_program_decode(code->program, &err);
    if (!added->program) vk_log(VK_LOG_ERROR, "stage %u: %s", code->id, err.message);
    vk_map_put(&self->stages, code->key, added);
}

static void drop_stage(loop *self, uint64_t key)
{
    stage *dropped = vk_map_remove(&self->stages, key);
    if (!dropped) return;
    vk_program_free(dropped->program);
    vk_conf_free(&dropped->properties);
    vk_conf_free(&dropped->conf);
    free(dropped);
}

static void add_code(const loop *self, const vk_added_file *file)
{
    if (self->broken || !runner->hooks->add_code) return;
    char *path = vk_format("%s/%s", runner->files, file->name);
    runner->hooks->add_code(path);
    free(path);
}

static void drop_broadcast(const loop *self, uint64_t id)
{
    if (!self->broken && runner->hooks->forget_broadcast) runner->hooks->forget_broadcast(id);
    char *linked_path = vk_format("%s/%s", runner->scratch, vk_broadcast_name(id).text);
    unlink(linked_path);
    free(linked_path);
}

/* Running a task */

static const char *path_in_folder(loop *self, vk_file_name name)
{
    self->path.size = 0;
    vk_buf_printf(&self->path, "%s/%s", runner->folder, name.text);
    return vk_buf_text(&self->path);
}

static void prepare(loop *self, const stage *owner, const vk_task_order *order)
{
    self->peers.count = self->resource_words.count = self->resources.count = 0;
    vk_words_decode(order->peers, &self->peers);
    vk_words_decode(order->resources, &self->resource_words);
    const char **words = self->resource_words.items;
    for (size_t i = 0; i + 1 < self->resource_words.count; i += 2)
        VK_PUSH(&self->resources, (vk_task_resource){words[i], words[i + 1]});

    runner->context = (vk_task_context){
        .id = order->id,
        .stage = owner->code.id,
        .stage_attempt = owner->code.attempt,
        .partition = order->partition,
        .partitions = owner->code.partitions,
        .attempt = order->attempt,
        .cpus = order->cpus,
        .properties = &owner->properties,
        .conf = owner->conf.entries.count ? &owner->conf : &runner->conf,
        .resources = self->resources.items,
        .resource_count = (uint32_t)self->resources.count,
        .peers = self->peers.count ? self->peers.items : NULL,
        .peer_count = (uint32_t)self->peers.count,
        .cancelled = &runner->mailbox->tickets[order->ticket].cancelled,
    };

    vk_task *task = &runner->mailbox->task;
    task->conf = runner->context.conf;
    task->program = owner->program;
    task->input = order->input;
    task->partition = order->partition;
    task->id = (uint64_t)order->id;
    task->cancelled = runner->context.cancelled;
    if (owner->code.writes_shuffle)
        task->map_output_path = path_in_folder(
            self, vk_map_output_name(owner->code.shuffle_id, order->partition, order->id));
}

static bool compute(loop *self, vk_task *task)
{
    const vk_runner_hooks *hooks = runner->hooks;
    if (self->broken || !task->program) {
        self->report.fatal = true;
        task->metrics = (vk_task_metrics){0};
        return vk_fail(&task->err, VK_INVALID, "%s",
                       self->broken ? self->broken->message : "the stage's program is damaged");
    }
    atomic_store_explicit(&runner->in_task, true, memory_order_release);
    if (hooks->begin_task) hooks->begin_task(&runner->context);
    bool ok = vk_task_run(task);
    if (hooks->end_task) hooks->end_task(task, ok, &self->report);
    if (ok && self->report.fatal)
        ok = vk_fail(&task->err, VK_USER, "the task could not be concluded");
    atomic_store_explicit(&runner->in_task, false, memory_order_release);
    return ok;
}

static bool leave_result(loop *self, vk_task *task)
{
    const char *path = path_in_folder(self, vk_result_name((int64_t)task->id));
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0) return vk_fail_errno(&task->err, "cannot create %s", path);
    bool ok = vk_fd_write(fd, vk_buf_bytes(&task->result), path, &task->err);
    close(fd);
    if (!ok) unlink(path);
    return ok;
}

static bool describe_success(loop *self, const stage *owner, vk_task *task, vk_task_ending *end)
{
    end->accumulators = vk_buf_bytes(&self->report.accumulators);
    end->function_notes = vk_buf_bytes(&self->report.function_notes);
    end->spill_points = vk_buf_bytes(&task->spill_points);
    if (owner->code.writes_shuffle) {
        end->checksum = task->map_summary.checksum;
        if (!owner->code.wants_sizes) return true;
        VK_EACH (size, &task->map_summary.sizes)
            vk_block_size_put(&self->sizes, (vk_block_size){size->reducer, (uint64_t)size->bytes});
        end->sizes = vk_buf_bytes(&self->sizes);
        return true;
    }
    task->metrics.result_bytes = (int64_t)task->result.size;
    end->result_in_file = task->metrics.result_bytes > self->direct_result_bytes;
    if (end->result_in_file && leave_result(self, task)) return true;
    /* One for which the disk has no room travels with the task's end after all. */
    end->result_in_file = false;
    end->result = vk_buf_bytes(&task->result);
    return task->metrics.result_bytes <= VK_GIB;
}

static void blame_map_output(const vk_task *task, vk_task_ending *end)
{
    end->outcome = VK_TASK_FETCH_FAILED;
    end->message = task->err.message;
    end->fetch_shuffle = task->failed_fetch.shuffle_id;
    end->fetch_map = task->failed_fetch.map;
    end->fetch_reducer = task->failed_fetch.reducer;
    end->fetch_executor = VK_NO_EXECUTOR;
    end->fetch_writer = VK_NO_TASK;
    VK_EACH (origin, &runner->origins) {
        if (origin->shuffle_id != end->fetch_shuffle || origin->map != end->fetch_map) continue;
        end->fetch_executor = origin->executor;
        end->fetch_writer = origin->writer;
    }
}

static void describe_failure(loop *self, vk_task *task, vk_task_ending *end)
{
    vk_task_report *report = &self->report;
    report->message.size = VK_MIN(report->message.size, (size_t)MESSAGE_LIMIT);
    if (task->err.code == VK_USER && task->last_read.size) {
        if (!report->message.size) vk_buf_puts(&report->message, task->err.message);
        vk_buf_put(&report->message, task->last_read.data, task->last_read.size);
    }
    *end = (vk_task_ending){.id = end->id,
                            .outcome = report->fatal ? VK_TASK_FATAL : VK_TASK_FAILED,
                            .message = report->message.size ? vk_buf_text(&report->message)
                                                            : task->err.message};

    if (atomic_load(task->cancelled)) {
        end->outcome = VK_TASK_KILLED;
    } else if (task->err.code == VK_FETCH) {
        blame_map_output(task, end);
    } else if (task->err.code == VK_LIMIT && task->result_limit &&
               (int64_t)task->result.size > task->result_limit) {
        /* Only its size travels, and the scheduler aborts the job for it (LIM-3). */
        *end = (vk_task_ending){.id = end->id, .result_in_file = true};
        task->metrics.result_bytes = (int64_t)task->result.size;
    }
    /* The folder may have been removed from outside; the next attempt then finds it again. */
    vk_error ignored;
    vk_make_folders(runner->scratch, 0700, &ignored);
}

static void send_end(loop *self, const vk_message *message)
{
    vk_message_encode(message, &self->encoded);
    self->unannounced = vk_mailbox_put(runner->mailbox, vk_buf_bytes(&self->encoded));
    vk_error err;
    if (!self->unannounced &&
        !vk_wire_send(self->wire, VK_MSG_TASK_ENDED, vk_buf_bytes(&self->encoded), &err))
        _exit(1);
}

static void empty(vk_buf *buf)
{
    if (buf->capacity > KEPT_BUFFER_BYTES) vk_buf_free(buf);
    buf->size = 0;
}

static void tidy(loop *self, vk_task *task)
{
    VK_EACH (path, &runner->fetched) unlink(*path);
    vk_strings_free(&runner->fetched);
    runner->origins.count = runner->cached_origins.count = 0;
    self->report.fatal = false;
    vk_buf *buffers[] = {&self->report.accumulators,
                         &self->report.function_notes,
                         &self->report.message,
                         &self->sizes,
                         &self->encoded,
                         &task->result};
    for (size_t i = 0; i < VK_COUNT(buffers); i++) empty(buffers[i]);
}

static void run(loop *self, const vk_task_order *order)
{
    const stage *owner = vk_map_get(&self->stages, order->stage_key);
    VK_ASSERT(owner && order->ticket < VK_TICKETS);
    if (self->report.last_task) return;
    if (!vk_ticket_take(&runner->mailbox->tickets[order->ticket], order->claim)) return;

    vk_task *task = &runner->mailbox->task;
    int64_t start_ns = vk_steady_ns();
    prepare(self, owner, order);
    vk_message message = {VK_MSG_TASK_ENDED, .end.id = order->id};
    if (!compute(self, task) || !describe_success(self, owner, task, &message.end))
        describe_failure(self, task, &message.end);

    int64_t cpu_ns = vk_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    task->metrics.run_ns = VK_MAX(vk_steady_ns() - start_ns - task->metrics.deserialize_ns, 0);
    task->metrics.cpu_ns = VK_MIN(cpu_ns - self->cpu_ns, task->metrics.run_ns);
    self->cpu_ns = cpu_ns;
    message.end.metrics = task->metrics;
    if (self->report.last_task) atomic_store(&runner->mailbox->last_task_plus_one, order->id + 1);
    send_end(self, &message);
    tidy(self, task);
}

/* The loop */

static bool receive(loop *self, vk_message *message, vk_error *err)
{
    const vk_runner_hooks *hooks = runner->hooks;
    bool waits = !vk_wire_has_frame(self->wire);
    if (waits && self->unannounced) {
        self->unannounced = false;
        if (!vk_wire_send(self->wire, VK_MSG_NUDGE, (vk_bytes){0}, err)) return false;
    }
    vk_frame frame;
    if (waits && hooks->before_wait) hooks->before_wait();
    if (!vk_wire_receive(self->wire, &frame, err)) return false;
    if (waits && hooks->after_wait) hooks->after_wait();
    return vk_message_decode(frame.type, frame.payload, message, err);
}

static void handle_message(loop *self, const vk_message *message)
{
    switch (message->type) {
    case VK_MSG_SETUP: set_up(self, &message->setup); break;
    case VK_MSG_FILE: add_code(self, &message->file); break;
    case VK_MSG_STAGE: add_stage(self, &message->stage); break;
    case VK_MSG_TASK: run(self, &message->task); break;
    case VK_MSG_DROP_STAGE: drop_stage(self, message->id); break;
    case VK_MSG_DROP_BROADCAST: drop_broadcast(self, message->id); break;
    default: VK_ASSERT(!"a message for runners");
    }
}

void vk_runner_serve(const vk_runner_hooks *hooks, uint32_t number, const vk_runner_fds *fds)
{
    vk_error err;
    runner->hooks = hooks;
    runner->number = number;
    runner->fds = *fds;
    runner->mailbox = vk_mailbox_map(fds->mailbox, &err);
    if (!runner->mailbox) {
        vk_log(VK_LOG_ERROR, "%s", err.message);
        _exit(1);
    }
    runner->calls = vk_wire_adopt(fds->calls);
    sigaction(VK_INTERRUPT_SIGNAL, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
    vk_stack_watch(fds->mailbox);
    vk_fork_watch();
    atomic_store(&runner->mailbox->pid, getpid());

    loop self = {.wire = vk_wire_adopt(fds->tasks)};
    for (vk_message message; receive(&self, &message, &err);) handle_message(&self, &message);
    _exit(0);
}
