"""Mistakes in C and C++ programs that could pass for answers. Each is refused, or is no mistake."""

import functools
import re

import pytest

from support import run, vonk

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
C, CPP = ("cc", "-std=c11", "-D_DEFAULT_SOURCE", "-xc"), ("c++", "-std=c++17", "-xc++")
CLUSTER = "--master=local-cluster[1,1,1024]"
AS_IF_REMOTE = "--conf=spark.shuffle.readHostLocalDisk=false"

PRELUDE = """
#include <vonk/vonk.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void show(vonk_rdd *rdd)
{
    vonk_records *all;
    vonk_error *error = vonk_collect(rdd, &all);
    for (size_t i = 0; i < vonk_records_count(all); i++)
        printf("%ld ", (long)vonk_to_i64(vonk_records_at(all, i).value));
    puts(vonk_error_message(error));
    vonk_records_free(all);
    vonk_error_free(error);
}
"""
MAIN = """
int main(void)
{
    vonk_init();
    %s
    vonk_context *context = vonk_start(NULL);
    vonk_rdd *numbers = vonk_range(context, 1, 4, 1, 3);
    (void)numbers;
    %s
    vonk_stop(context);
}
"""


@functools.cache
def flags():
    return vonk("config", "--cflags", "--libs").stdout.split()


def source(functions, body, first=""):
    return PRELUDE + functions + MAIN % (first, body)


@pytest.fixture
def build(tmp_path):
    def compiled(text, *options, compiler=C):
        run(*compiler, *STRICT, "-", "-o", tmp_path / "program", *options, *flags(), input=text)
        return tmp_path / "program"

    return compiled


def adding(name, amount):
    return f"""void {name}(vonk_call *call, vonk_record row)
        {{ vonk_emit(call, row.key, vonk_i64(vonk_to_i64(row.value) + {amount})); }}"""


def lines(done):
    return [line.strip() for line in done.stdout.splitlines()]


def test_a_function_is_found_by_its_address_and_not_by_its_spelling(build):
    functions = f"""
        namespace a {{ {adding("step", 10)} VONK_REGISTER(map, step); }}
        namespace b {{ {adding("step", 20)}
                       vonk_rdd *apply(vonk_rdd *rdd) {{ return vonk_map(rdd, VONK_FN(step)); }} }}
        namespace c {{ {adding("step", 30)} }}
        VONK_REGISTER(map, c::step);
        template <int A, int B> {adding("sum", "A + B")}
        VONK_REGISTER(map, sum<20, 20>);
        constexpr auto same = [](vonk_call *call, vonk_record row) {{
            vonk_emit(call, row.key, row.value);
        }};
        VONK_REGISTER(map, same);
    """
    body = """
        show(vonk_map(numbers, VONK_FN(a::step)));
        show(b::apply(numbers));
        show(vonk_map(numbers, VONK_FN(c::step)));
        show(vonk_map(numbers, VONK_FN(sum<20, 20>)));
        show(vonk_map(numbers, VONK_FN(same)));
    """
    first, second, *rest = lines(run(build(source(functions, body), compiler=CPP)))
    assert [first, *rest] == ["11 12 13", "31 32 33", "41 42 43", "1 2 3"]
    assert '"step" is not registered' in second


def complaints(compiler, statements):
    includes = "#include <string>\n#include <utility>\n#include <vector>\n" * (compiler == CPP)
    text = includes + source(adding("step", 1), statements)
    return run(*compiler, *STRICT, "-fsyntax-only", "-", flags()[0], input=text, check=False).stderr


def test_only_plain_data_compiles_as_bytes():
    refused = """
        std::string text; VONK_BYTES_OF(text);
        std::vector<int> ints; VONK_FN_WITH(step, ints);
        std::vector<char> chars[2]; VONK_LOAD(VONK_EMPTY, chars);
        std::wstring wide[2]; vonk_array(context, wide, 2, sizeof *wide, 1);
    """
    assert len(re.findall("error: .*only a trivially copyable", complaints(CPP, refused))) == 4
    accepted = """
        const std::pair<int, double> pair{1, 2}; VONK_BYTES_OF(pair);
        struct { int a[2]; } plain[3] = {}; VONK_FN_WITH(step, plain);
        VONK_LOAD(VONK_EMPTY, plain[1].a);
        vonk_array(context, plain, 3, sizeof *plain, 1);
        vonk_array(context, NULL, 0, 1, 1);
        vonk_array(context, (const void *)"ab", 2, 1, 1);
    """
    assert complaints(CPP, accepted) == ""


@pytest.mark.parametrize("compiler", [C, CPP], ids=["c", "c++"])
def test_a_pointer_cannot_travel(compiler):
    refused = """
        const char *const text = "a"; VONK_FN_WITH(step, text);
        vonk_bytes slice = vonk_str("a"); VONK_FN_WITH(step, slice);
        int *number = 0; VONK_BYTES_OF(number);
    """
    refused += "std::string_view view; VONK_BYTES_OF(view);" * (compiler == CPP)
    errors = re.findall("error: .*a pointer means nothing", complaints(compiler, refused))
    assert len(errors) == refused.count("VONK_")
    accepted = """
        const char text[] = "a"; VONK_FN_WITH(step, text); VONK_FN_WITH(step, text[0]);
        struct { double x; } point = {1}; VONK_FN_WITH(step, point);
    """
    assert complaints(compiler, accepted) == ""


def test_a_list_owns_the_numbers_that_a_loop_adds(build):
    body = """
        vonk_records *list = vonk_records_create();
        show(vonk_parallelize_records(context, list, 2));
        for (int i = 0; i < 5; i++) vonk_records_add(list, VONK_EMPTY, vonk_i64(i * i));
        vonk_rdd *squares = vonk_parallelize_records(context, list, 2);
        vonk_records_add(list, vonk_slice(NULL, 1), VONK_EMPTY);
        vonk_rdd *faulty = vonk_parallelize_records(context, list, 2);
        vonk_records_free(list);
        show(squares);
        show(faulty);
    """
    refusal = "vonk_records_add: record 5: it has NULL for its bytes"
    assert lines(run(build(source("", body), "-O2"))) == ["", "0 1 4 9 16", refusal]


def test_a_driver_does_not_go_on_with_a_number_that_it_misread(build, processes):
    body = """
        int64_t number;
        printf("%d %d\\n", VONK_LOAD(vonk_str("abc"), number),
               (int)vonk_to_i64(vonk_records_at(NULL, 0).value));
        show(vonk_array(context, (int32_t[]){7}, 1, 4, 1));
    """
    done = run(build(source("", body)), check=False)
    assert (done.returncode, done.stdout) == (1, "0 0\n")
    assert "4 bytes were read as a number" in done.stderr


COUNTER = """
    %s;
    static void count(vonk_call *call)
    {
        if (vonk_partition(call) %% 3 == 1) calls[0]++;
        vonk_emit(call, VONK_EMPTY, vonk_i64(calls[0]));
    }
    VONK_REGISTER(partition, count);
"""
COUNT = "show(vonk_source(context, VONK_FN(count), 300, NULL));"


@pytest.mark.parametrize(
    "declaration",
    ["static long calls[1]", "static _Thread_local long calls[1]", "static long calls[1 << 20]"],
)
def test_every_task_finds_the_globals_as_they_were(declaration, build):
    done = vonk("submit", "--master=local", build(source(COUNTER % declaration, COUNT)))
    assert (done.stdout.split(), done.stderr) == (["0", "1", "0"] * 100, "")


def test_a_runner_stays_if_its_globals_are_unchanged_or_to_be_kept(build):
    pid = """static void count(vonk_call *call) { vonk_emit(call, VONK_EMPTY, vonk_i64(getpid())); }
             VONK_REGISTER(partition, count);"""
    assert len(set(vonk("submit", "--master=local", build(source(pid, COUNT))).stdout.split())) == 1
    keeping = COUNTER.replace("    if (vonk_p", "vonk_keep_globals(); if (vonk_p") % "long calls[1]"
    done = vonk("submit", "--master=local", build(source(keeping, COUNT)))
    assert max(map(int, done.stdout.split())) == 100


def library(path, amount):
    path.parent.mkdir(exist_ok=True)
    text = f"long amount(void) {{ return {amount}; }}"
    run("cc", "-xc", "-", "-shared", "-fPIC", "-Wl,-soname,libamount.so", "-o", path, input=text)
    return path


def with_library(build, folder, first=""):
    functions = f"long amount(void); {adding('step', 'amount()')} VONK_REGISTER(map, step);"
    text = source(functions, "show(vonk_map(numbers, VONK_FN(step)));", first)
    return build(text, f"-L{folder}", "-lamount", f"-Wl,-rpath,{folder}")


def test_runners_with_another_build_of_a_library_are_refused(build, tmp_path):
    ours, other = library(tmp_path / "libamount.so", 10), library(tmp_path / "other.so", 20)
    program = with_library(build, tmp_path, f'rename("{other}", "{ours}");')
    assert re.search(r"libamount.so, which is build \w+, but the driver", run(program).stdout)


def test_a_library_is_shipped_with_files(build, tmp_path):
    library(tmp_path / "installed/libamount.so", 20)
    ours = library(tmp_path / "libamount.so", 10)
    program = with_library(build, tmp_path / "installed", 'unsetenv("LD_LIBRARY_PATH");')
    submit = functools.partial(
        vonk, "submit", CLUSTER, AS_IF_REMOTE, env={"LD_LIBRARY_PATH": tmp_path}
    )
    assert "ship the driver's copy with --files" in submit(program).stdout
    assert lines(submit(f"--files={ours}", program)) == ["11 12 13"]


def test_a_program_that_checkpoints_runs_again(build, tmp_path):
    program = build(source("", f'show(vonk_checkpoint(numbers, "{tmp_path}/saved/"));'))
    assert [lines(run(program)) for _ in range(2)] == [["1 2 3"]] * 2
    assert len(list(tmp_path.glob("saved/*/rdd-*"))) == 2


def test_a_program_logs_under_submit_and_not_on_its_own(build):
    program = build(source("", "show(numbers);"))
    assert "INFO" in vonk("submit", "--conf=spark.log.level=INFO", program).stderr
    assert run(program, env={"PYSPARK_SUBMIT_ARGS": "--conf spark.log.level=INFO"}).stderr == ""


LISTENER = """
    static void fail_once(vonk_call *call)
    {
        if (vonk_task_attempt(call) == 0) vonk_fail(call, "once");
    }
    VONK_REGISTER(partition, fail_once);

    static void meet(vonk_call *call) { (void)call; }
    VONK_REGISTER(partition, meet);

    static void hear(void *user, const vonk_event *event)
    {
        (void)user;
        if (event->kind == VONK_JOB_STARTED) printf("job in %s\\n", event->pool);
        if (event->kind == VONK_TASK_STARTED)
            printf("task on %s %s %d\\n", event->executor, event->locality, event->speculative);
        if (event->kind == VONK_EXCLUDED)
            printf("excluded %s for %d after %d\\n", event->executor, (int)event->stage,
                   (int)event->failures);
    }
"""


def test_a_listener_hears_of_pools_locality_and_exclusion(build):
    body = """
        show(vonk_barrier_map_partitions(vonk_range(context, 0, 0, 1, 2), VONK_FN(meet)));
        vonk_flush_listeners(context);
        vonk_add_listener(context, hear, NULL);
        vonk_set_pool(context, "urgent");
        uint64_t count;
        vonk_count(vonk_source(context, VONK_FN(fail_once), 1, NULL), &count);
    """
    settings = [
        "enabled=true",
        "stage.maxFailedTasksPerExecutor=1",
        "task.maxTaskAttemptsPerNode=3",
        "stage.maxFailedExecutorsPerNode=3",
    ]
    options = [f"--conf=spark.excludeOnFailure.{setting}" for setting in settings]
    done = vonk(
        "submit", "--master=local-cluster[2,1,1024]", *options, build(source(LISTENER, body))
    )
    heard = lines(done)[1:]
    failed = heard[1].split()[2]
    assert heard == [
        "job in urgent",
        f"task on {failed} PROCESS_LOCAL 0",
        f"excluded {failed} for 1 after 1",
        f"task on {1 - int(failed)} PROCESS_LOCAL 0",
    ]
