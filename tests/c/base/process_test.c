#include "support/test.h"

#include "base/os/process.h"

#include <signal.h>
#include <unistd.h>

#define SHELL(script) ((const char *[]){"sh", "-c", script, NULL})

static void a_child_gets_its_environment_folder_and_only_the_passed_descriptor(void **state)
{
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], "passed\n", 7), 7);
    assert_int_equal(dup2(ends[1], 9), 9);
    setenv("GONE", "here", 1);
    vk_process_options options = {
        .argv = SHELL("read word <&3; test -e /dev/fd/9; echo $word $? $A ${GONE-gone} $PWD; cat"),
        .env = (const char *[]){"A=first", "GONE", "A=last", NULL},
        .folder = "/",
        .passed_fd = ends[0]};
    vk_buf out = {0};
    vk_error err;
    assert_ok(vk_process_run(&options, 60000, &out, &err));
    assert_string_equal(vk_buf_text(&out), "passed 1 last gone /\n");
    vk_buf_free(&out);
}

static void failures_name_their_cause(void **state)
{
    (void)state;
    const struct {
        vk_process_options options;
        int64_t timeout_ms;
        const char *message;
    } cases[] = {
        {{(const char *[]){"no-such-program", NULL}}, 60000, "no-such-program: No such file"},
        {{SHELL(":"), .folder = "/no/folder"}, 60000, "cannot run sh in /no/folder"},
        {{SHELL("echo sorry >&2; exit 3")}, 60000, "sh exited with code 3: sorry"},
        {{SHELL("kill -USR1 $$")}, 60000, "(SIGUSR1)"},
        {{SHELL("sleep 600")}, 10, "did not end within"},
    };
    for (size_t i = 0; i < VK_COUNT(cases); i++) {
        vk_buf out = {0};
        vk_error err;
        assert_false(vk_process_run(&cases[i].options, cases[i].timeout_ms, &out, &err));
        assert_contains(err.message, cases[i].message);
        vk_buf_free(&out);
    }
}

static void keep_status(void *user, vk_exit status)
{
    *(vk_exit *)user = status;
}

static void a_child_that_ignores_sigterm_is_killed_with_its_group(void **state)
{
    (void)state;
    uv_loop_t loop;
    uv_loop_init(&loop);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    vk_process_options options = {SHELL("trap '' TERM; sleep 600 & echo; wait"),
                                  .stdout_fd = ends[1]};
    vk_exit status;
    vk_error err;
    vk_process *process = vk_process_start(&loop, &options, keep_status, &status, &err);
    assert_ok(process);
    close(ends[1]);
    char byte;
    assert_int_equal(read(ends[0], &byte, 1), 1);

    vk_process_terminate(process, 10);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(status.signal, SIGKILL);
    assert_int_equal(read(ends[0], &byte, 1), 0); /* So `sleep` is gone too. */
    assert_int_equal(uv_loop_close(&loop), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_gets_its_environment_folder_and_only_the_passed_descriptor),
        cmocka_unit_test(failures_name_their_cause),
        cmocka_unit_test(a_child_that_ignores_sigterm_is_killed_with_its_group),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
