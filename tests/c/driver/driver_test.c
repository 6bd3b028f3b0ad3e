/* The engine under many threads and faults. This program is also its own runner and its own
 * `vonk executor`, so all three run under the sanitizers. */
#include "support/test.h"

#include "api/call.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "cli/command.h"
#include "driver/driver.h"
#include "driver/executors/stacks.h"
#include "executor/runner/mailbox.h"
#include "executor/template.h"
#include "proto/messages.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define IDENTITY "Test 1"
#define CLUSTER "local-cluster[2,2,1024]"
#define FAULT "test.fault"       /* A job property: what first attempts at partition 1 do. */
#define CUES "TEST_CUES"         /* A variable: the folder in which processes leave word. */
#define STRANGER "TEST_STRANGER" /* A variable that makes templates speak another protocol. */

enum { THREADS = 4, NUMBERS = 1000, FOR_EVER_MS = 600000, BROADCAST_BYTES = 3 << 20 };

static void give_cue(const char *name)
{
    char *path = vk_format("%s/%s", getenv(CUES), name);
    VK_ASSERT(vk_make_folders(path, 0700, &(vk_error){0}));
    free(path);
}

static void await_cue(const char *name, int limit_ms)
{
    char *path = vk_format("%s/%s", getenv(CUES), name);
    while (access(path, F_OK) != 0 && limit_ms-- > 0) usleep(1000);
    free(path);
}

/* Stands in for the C library's, to refuse descriptors as a kernel with too many in flight does. */
static _Atomic int refusals_due;

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    if (!message->msg_controllen || !refusals_due) return syscall(SYS_sendmsg, fd, message, flags);
    refusals_due--;
    errno = ETOOMANYREFS;
    return -1;
}

/* In runners */

static bool is_in_relay(const vk_task_context *context, uint32_t partition)
{
    const char *fault = vk_conf_get(context->properties, FAULT);
    return fault && strcmp(fault, "relay") == 0 && context->partition == partition &&
           !context->attempt;
}

static void read_broadcast(const vk_task_context *context)
{
    vk_error err;
    vk_buf value = {0};
    char *path = vk_runner_broadcast(0, &err), *cue = vk_format("task %d read", (int)context->id);
    if (path && vk_file_read(path, BROADCAST_BYTES, &value, &err) && value.size == BROADCAST_BYTES)
        give_cue(cue);
    await_cue("readers may end", FOR_EVER_MS);
    vk_buf_free(&value);
    free(cue);
    free(path);
}

static void begin_task(const vk_task_context *context)
{
    if (is_in_relay(context, 1) || is_in_relay(context, 2)) {
        give_cue(context->partition == 1 ? "1 began" : "2 began");
        await_cue(context->partition == 1 ? "1 may end" : "2 may end", FOR_EVER_MS);
        return;
    }
    const char *fault = vk_conf_get(context->properties, FAULT);
    if (fault && strcmp(fault, "broadcast") == 0) {
        read_broadcast(context);
        return;
    }
    if (!fault || context->partition != 1 || context->attempt || context->stage_attempt) return;
    if (strcmp(fault, "exit") == 0) _exit(9);
    if (strcmp(fault, "template") == 0) kill(getppid(), SIGKILL);
    if (strcmp(fault, "leave") == 0) kill((pid_t)strtol(getenv("EXECUTOR_PID"), NULL, 10), SIGPWR);
    if (strcmp(fault, "die") == 0) kill((pid_t)strtol(getenv("EXECUTOR_PID"), NULL, 10), SIGKILL);
    while (strcmp(fault, "leave") != 0) pause();
}

static void end_task(const vk_task *task, bool succeeded, vk_task_report *report)
{
    (void)succeeded;
    vk_buf_put_u8(&report->accumulators, 1);
    if (!is_in_relay(vk_runner_task(), 1) || !atomic_load(task->cancelled)) return;
    /* This end is too long for the outbox, so the executor learns of it only from the socket. */
    report->fatal = true;
    vk_buf_printf(&report->message, "%*s", VK_OUTBOX_BYTES, "");
}

static int be_stranger(void)
{
    await_cue("speak", FOR_EVER_MS);
    vk_note_send(VK_PASSED_FD, &(vk_note){VK_NOTE_READY, VK_PROTOCOL + 1}, NULL);
    return poll(&(struct pollfd){VK_PASSED_FD}, 1, -1) < 0; /* Until the executor hangs up. */
}

/* In the driver */

/* `more` may be NULL. */
static vk_driver *try_start(const char *folder, const char *master, const char *identity,
                            const vk_conf *more, vk_error *err)
{
    static const char *const settings[][2] = {
        {"spark.ui.enabled", "false"},
        {"spark.python.task.killTimeout", "0"},
        {"spark.shuffle.readHostLocalDisk", "false"},
        {"spark.task.maxDirectResultSize", "2k"},
        {"spark.decommission.enabled", "true"},
        {"spark.storage.decommission.enabled", "true"},
    };
    setenv(CUES, folder, 1);
    char self[PATH_MAX];
    assert_non_null(realpath("/proc/self/exe", self));
    vk_conf conf = {0};
    vk_conf_set(&conf, "spark.master", master);
    vk_conf_set(&conf, "spark.local.dir", folder);
    for (size_t i = 0; i < VK_COUNT(settings); i++)
        vk_conf_set(&conf, settings[i][0], settings[i][1]);
    if (more) vk_conf_merge(&conf, more);
    vk_driver_options options = {
        &conf, {(const char *[]){self, NULL}, .identity = identity, .ship_program = true}, self};
    vk_driver *driver = vk_driver_start(&options, err);
    vk_conf_free(&conf);
    return driver;
}

static vk_driver *start(void **state, const char *master)
{
    vk_error err;
    vk_driver *driver = try_start(*state, master, IDENTITY, NULL, &err);
    assert_ok(driver);
    return driver;
}

static vk_node *shuffled(vk_driver *driver, uint32_t maps)
{
    vk_node *numbers = vk_plan_range(vk_driver_graph(driver), 0, 1, NUMBERS, maps);
    vk_node *node = vk_plan_shuffle(numbers, &(vk_partitioning){3, VK_PLACE_EVENLY});
    vk_node_release(numbers);
    return node;
}

static int64_t records_in(vk_bytes blocks)
{
    vk_block_reader reader = {vk_cursor_over(blocks)};
    vk_record record;
    vk_error err;
    int64_t count = 0;
    while (vk_block_reader_next(&reader, &record, &err) > 0) count++;
    return count;
}

static vk_job *submit(vk_driver *driver, vk_node *node, const char *fault, vk_error *err)
{
    vk_conf properties = {0};
    vk_conf_set(&properties, FAULT, fault);
    vk_job *job = vk_job_submit(
        driver, &(vk_job_request){VK_JOB_COLLECT, node, .properties = &properties}, err);
    vk_conf_free(&properties);
    return job;
}

/* How many records a job collects; -1 after a failure. */
static int64_t collect(vk_driver *driver, vk_node *node, const char *fault, vk_error *err)
{
    vk_job *job = submit(driver, node, fault, err);
    if (!job) return -1;
    int64_t count = 0;
    for (bool ended = false; !ended;) {
        ended = vk_job_wait(job, VK_UNTIL_RESULT, -1);
        for (vk_result result; vk_job_take(job, &result);) count += records_in(result.bytes);
    }
    if (!vk_job_succeeded(job, err)) count = -1;
    vk_job_release(job);
    return count;
}

typedef struct crowd {
    vk_driver *driver;
    const char *folder;
    _Atomic int right, wrong;
} crowd;

/* Until the driver stops. */
static void *use_everything(void *user)
{
    crowd *self = user;
    vk_driver *driver = self->driver;
    vk_buf updates = {0};
    vk_progress progress = {0};
    for (uint32_t round = 0; !vk_driver_is_stopped(driver); round++) {
        vk_error err;
        vk_node *node = shuffled(driver, 1 + round % 40);
        vk_driver_persist(driver, node, (vk_storage_level){true, false, 2});
        if (round % 3) vk_driver_checkpoint(driver, node, round % 3 == 1 ? self->folder : NULL);
        vk_job *cancelled = submit(driver, node, NULL, &err);
        if (cancelled) vk_job_cancel(cancelled, NULL);
        vk_job_release(cancelled);
        for (int i = 0; i < 2; i++) {
            int64_t count = collect(driver, node, NULL, &err);
            if (count == NUMBERS) self->right++;
            if (count != NUMBERS && (count >= 0 || !vk_driver_is_stopped(driver))) self->wrong++;
        }
        vk_driver_is_checkpointed(driver, node, NULL);
        vk_driver_take_accumulators(driver, &updates);
        vk_driver_progress(driver, &progress);
        uint64_t id;
        if (vk_driver_broadcast(driver, vk_bytes_of("x"), &id, &err))
            vk_driver_drop_broadcast(driver, id, true);
        vk_node_release(node);
    }
    vk_buf_free(&updates);
    VK_VEC_FREE(&progress);
    return NULL;
}

static void dag3_many_threads_use_a_driver_until_it_stops_under_them(void **state)
{
    const char *const masters[] = {"local[2]", CLUSTER};
    for (size_t i = 0; i < VK_COUNT(masters); i++) {
        char *folder = vk_format("%s/checkpoints-%zu", (char *)*state, i);
        crowd all = {start(state, masters[i]), folder};
        pthread_t threads[THREADS];
        for (int t = 0; t < THREADS; t++) pthread_create(&threads[t], NULL, use_everything, &all);
        while (all.right < 60 && !all.wrong) usleep(1000);
        vk_driver_stop(all.driver, true);
        for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
        assert_int_equal(all.wrong, 0);
        vk_driver_free(all.driver);
        free(folder);
    }
}

static void jobs_survive_each_kind_of_loss(void **state)
{
    vk_driver *driver = start(state, CLUSTER);
    const char *const faults[] = {"exit", "template", "die", "leave"};
    for (size_t i = 0; i < VK_COUNT(faults); i++) {
        vk_error err;
        vk_node *node = shuffled(driver, 200);
        vk_driver_persist(driver, node, (vk_storage_level){true, true, 1});
        assert_ok(collect(driver, node, faults[i], &err) == NUMBERS);
        assert_ok(collect(driver, node, NULL, &err) == NUMBERS);
        vk_node_release(node);
    }
    vk_driver_free(driver);
}

static void executors_share_a_broadcast_and_give_their_tasks_stacks(void **state)
{
    enum { EXECUTORS = 4 };
    vk_driver *driver = start(state, "local-cluster[4,1,1024]");
    vk_error err;
    uint64_t id;
    uint8_t *value = vk_zalloc(BROADCAST_BYTES, 1);
    assert_ok(vk_driver_broadcast(driver, (vk_bytes){value, BROADCAST_BYTES}, &id, &err));
    vk_node *node = vk_plan_range(vk_driver_graph(driver), 0, 1, NUMBERS, EXECUTORS);
    vk_job *job = submit(driver, node, "broadcast", &err);
    vk_buf stack = {0};
    for (int task = 0; task < EXECUTORS; task++) {
        char *cue = vk_format("task %d read", task);
        await_cue(cue, FOR_EVER_MS);
        free(cue);
        stack.size = 0;
        while (!vk_stacks_read(driver, task, &stack, &err)) assert_int_equal(err.code, VK_TIMEOUT);
        assert_contains(vk_buf_text(&stack), "Backtrace:");
    }
    give_cue("readers may end");
    assert_ok(vk_job_wait(job, VK_UNTIL_END, -1) && vk_job_succeeded(job, &err));
    assert_false(vk_stacks_read(driver, 0, &stack, &err));
    assert_int_equal(err.code, VK_NOT_FOUND);
    vk_buf_free(&stack);
    free(value);
    vk_job_release(job);
    vk_node_release(node);
    vk_driver_free(driver);
}

static void dag11_acc1_a_map_stage_job_gives_sizes_and_each_tasks_updates(void **state)
{
    vk_driver *driver = start(state, "local[2]");
    vk_node *node = shuffled(driver, 5);
    vk_error err;
    vk_job *job = vk_job_submit(driver, &(vk_job_request){VK_JOB_MAP_STAGE, node}, &err);
    assert_ok(job && vk_job_wait(job, VK_UNTIL_END, -1) && vk_job_succeeded(job, &err));
    for (int reducer = 0; reducer < 3; reducer++)
        assert_true(vk_job_reducer_bytes(job)[reducer] > 0);
    vk_buf updates = {0};
    assert_true(vk_driver_take_accumulators(driver, &updates));
    assert_int_equal(updates.size, 5 * 2);
    assert_false(vk_driver_take_accumulators(driver, &updates));
    vk_buf_free(&updates);
    vk_job_release(job);
    vk_node_release(node);
    vk_driver_free(driver);
}

static bool refuse_result(void *user, const vk_result *result, vk_error *err)
{
    (void)result;
    ++*(int *)user;
    return vk_fail(err, VK_USER, "no, thank you");
}

static void a_callback_that_fails_ends_its_job(void **state)
{
    vk_driver *driver = start(state, "local[2]");
    vk_node *node = shuffled(driver, 2);
    int calls = 0;
    vk_error err;
    vk_job_request request = {VK_JOB_COUNT, node, .on_result = refuse_result, .user = &calls};
    vk_job *job = vk_job_submit(driver, &request, &err);
    assert_ok(job && vk_job_wait(job, VK_UNTIL_END, -1));
    assert_string_equal(vk_job_failure(job), "no, thank you");
    assert_int_equal(calls, 1);
    vk_job_release(job);
    vk_node_release(node);
    vk_driver_free(driver);
}

static void can3_a_task_that_is_killed_on_its_own_is_retried(void **state)
{
    vk_driver *driver = start(state, "local[2]");
    vk_node *node = vk_plan_range(vk_driver_graph(driver), 0, 1, NUMBERS, 2);
    vk_error err;
    vk_job *job = submit(driver, node, "hang", &err);
    assert_false(vk_job_wait(job, VK_UNTIL_RESULT, -1));
    assert_false(vk_driver_kill_task(driver, 99, false, NULL));
    assert_true(vk_driver_kill_task(driver, 1, false, "it is stuck"));
    assert_ok(vk_job_wait(job, VK_UNTIL_END, -1) && vk_job_succeeded(job, &err));
    vk_job_release(job);
    vk_node_release(node);
    vk_driver_free(driver);
}

static void do_nothing(void *user)
{
    (void)user;
}

/* On the engine's thread, which is the local executor's too. The wait has a limit because on a slow
 * machine the runner may rightly have been killed already. */
static void hold_up_the_executor(void *user)
{
    (void)user;
    give_cue("1 may end");
    await_cue("2 began", 2000);
    usleep(150000); /* Its watchdog is then overdue. */
}

static void can3_a_killed_task_that_ends_in_time_does_not_cost_the_next_its_runner(void **state)
{
    vk_conf patient_queue = {0};
    vk_conf_set(&patient_queue, "vonk.scheduler.queueAhead.time", "1h");
    vk_error err;
    vk_driver *driver = try_start(*state, "local[1]", IDENTITY, &patient_queue, &err);
    assert_ok(driver);
    vk_node *node = vk_plan_range(vk_driver_graph(driver), 0, 1, 3, 3);
    vk_job *job = submit(driver, node, "relay", &err);
    await_cue("1 began", FOR_EVER_MS);
    assert_true(vk_driver_kill_task(driver, 1, false, NULL));
    vk_driver_call(driver, do_nothing, NULL); /* In this turn the executor hears of it. */
    vk_driver_call(driver, hold_up_the_executor, NULL);
    vk_driver_call(driver, do_nothing, NULL); /* In this one its watchdog looks. */
    give_cue("2 may end");
    assert_ok(vk_job_wait(job, VK_UNTIL_END, -1) && vk_job_succeeded(job, &err));
    vk_job_release(job);
    vk_node_release(node);
    vk_driver_free(driver);
    vk_conf_free(&patient_queue);
}

static void a_request_for_a_runner_outlasts_a_kernel_that_refuses_it(void **state)
{
    refusals_due = 3;
    vk_driver *driver = start(state, "local[1]");
    vk_node *node = shuffled(driver, 2);
    vk_error err;
    vk_job *job = submit(driver, node, NULL, &err);
    assert_true(vk_job_wait(job, VK_UNTIL_END, 60000));
    assert_ok(vk_job_succeeded(job, &err));
    assert_int_equal(refusals_due, 0);
    vk_job_release(job);
    vk_node_release(node);
    vk_driver_free(driver);
}

static void a_save_fails_and_leaves_nothing_when_the_local_executor_gives_up(void **state)
{
    setenv(STRANGER, "1", 1);
    vk_driver *driver = start(state, "local[1]");
    char *parent = vk_format("%s/saved", (char *)*state), *path = vk_format("%s/out", parent);
    vk_node *node = vk_plan_range(vk_driver_graph(driver), 0, 1, NUMBERS, 1);
    vk_job_request request = {VK_JOB_SAVE, node, .output = &(vk_output_spec){VK_OUTPUT_TEXT, path}};
    vk_error err;
    vk_job *job = vk_job_submit(driver, &request, &err);
    assert_ok(job);
    vk_driver_call(driver, do_nothing, NULL); /* Its task is out by then. */
    give_cue("speak");
    assert_true(vk_job_wait(job, VK_UNTIL_END, 60000));
    assert_contains(vk_job_failure(job), "speaks protocol");
    assert_int_equal(rmdir(parent), 0);
    vk_job_release(job);
    vk_node_release(node);
    vk_driver_free(driver);
    unsetenv(STRANGER);
    free(parent);
    free(path);
}

static void runners_of_another_kind_are_refused_with_both_names(void **state)
{
    vk_error err;
    assert_null(try_start(*state, CLUSTER, "Test 2", NULL, &err));
    assert_contains(err.message, "the runners have Test 1, but the driver has Test 2");

    vk_driver *driver = try_start(*state, "local", "Test 2", NULL, &err);
    assert_ok(driver);
    vk_node *node = shuffled(driver, 1);
    assert_int_equal(collect(driver, node, NULL, &err), -1);
    assert_contains(err.message, "the runners have Test 1, but the driver has Test 2");
    vk_node_release(node);
    vk_driver_free(driver);
}

static vk_wire *connect_to(vk_driver *driver)
{
    char *address = vk_format("%s/driver.sock", vk_driver_scratch_folder(driver));
    vk_error err;
    vk_wire *wire = vk_wire_connect(address, NULL, 60000, &err);
    assert_ok(wire);
    free(address);
    return wire;
}

static void assert_refused(vk_driver *driver, uint8_t type, vk_bytes payload, const char *reason)
{
    vk_wire *wire = connect_to(driver);
    vk_error err;
    vk_frame frame;
    vk_message answer;
    assert_ok(vk_wire_send(wire, type, payload, &err) && vk_wire_receive(wire, &frame, &err) &&
              vk_message_decode(frame.type, frame.payload, &answer, &err));
    assert_int_equal(answer.type, VK_MSG_REFUSED);
    assert_contains(answer.text, reason);
    vk_wire_close(wire);
}

static void reg1_a_peer_of_another_protocol_is_told_both_versions(void **state)
{
    vk_driver *driver = start(state, "local-cluster[1,1,1024]");
    /* Written out, because this layout must never change. */
    static const uint8_t hello[] = {99, 4, '9', '.', '9', 0, 0, 2, 'x', 0, 0};
    assert_refused(driver, 1, (vk_bytes){hello, sizeof hello},
                   "runs Vonk 9.9 (protocol 99), but its peer runs Vonk " VK_VERSION);
    assert_refused(driver, 1, (vk_bytes){hello, 3}, "malformed");
    assert_refused(driver, VK_MSG_DRAINED, (vk_bytes){0}, "did not say hello");
    vk_error err;
    vk_node *node = shuffled(driver, 2);
    assert_ok(collect(driver, node, NULL, &err) == NUMBERS);
    vk_node_release(node);
    vk_driver_free(driver);
}

static void an_executor_that_arrives_as_the_driver_stops_is_told_to_stop(void **state)
{
    vk_driver *driver = start(state, "local-cluster[1,1,1024]");
    vk_wire *newcomer = connect_to(driver);
    /* Connections are accepted in order, so after this the newcomer's has been. */
    assert_refused(driver, VK_MSG_DRAINED, (vk_bytes){0}, "did not say hello");
    vk_driver_free(driver);
    vk_error err;
    vk_frame frame;
    assert_ok(vk_wire_receive(newcomer, &frame, &err));
    assert_int_equal(frame.type, VK_MSG_STOP);
    vk_wire_close(newcomer);
}

static int be_executor(int count, char **words)
{
    char *pid = vk_format("%d", (int)getpid());
    setenv("EXECUTOR_PID", pid, 1);
    free(pid);
    vk_args args = {0};
    vk_error err;
    VK_ASSERT(vk_args_parse(vk_command_executor.options, false, (size_t)count, words, &args, &err));
    int code = vk_command_executor.run(&args, &err);
    vk_args_free(&args);
    return code;
}

int main(int argc, char **argv)
{
    if (vk_runner_requested() && getenv(STRANGER)) return be_stranger();
    if (vk_runner_requested())
        vk_runner_main(&(vk_runner_hooks){&vk_c_lang, IDENTITY, .begin_task = begin_task,
                                          .end_task = end_task});
    if (argc > 1) return be_executor(argc - 2, argv + 2);

    const struct CMUnitTest tests[] = {
        test_with_folder(dag3_many_threads_use_a_driver_until_it_stops_under_them),
        test_with_folder(jobs_survive_each_kind_of_loss),
        test_with_folder(executors_share_a_broadcast_and_give_their_tasks_stacks),
        test_with_folder(dag11_acc1_a_map_stage_job_gives_sizes_and_each_tasks_updates),
        test_with_folder(a_callback_that_fails_ends_its_job),
        test_with_folder(can3_a_task_that_is_killed_on_its_own_is_retried),
        test_with_folder(can3_a_killed_task_that_ends_in_time_does_not_cost_the_next_its_runner),
        test_with_folder(a_request_for_a_runner_outlasts_a_kernel_that_refuses_it),
        test_with_folder(a_save_fails_and_leaves_nothing_when_the_local_executor_gives_up),
        test_with_folder(runners_of_another_kind_are_refused_with_both_names),
        test_with_folder(reg1_a_peer_of_another_protocol_is_told_both_versions),
        test_with_folder(an_executor_that_arrives_as_the_driver_stops_is_told_to_stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
