"""What a task's own child processes may touch, and what a crash in a task shows."""

import ctypes
import gc
import multiprocessing
import os
import re
import sys
from collections import namedtuple
from operator import add

import pytest

from support import run, vonk, write_program
from support.application import CLUSTER, OVER_THE_WIRE
from vonk import BarrierTaskContext, SparkFiles, TaskContext

FORK = multiprocessing.get_context("fork")
everywhere = pytest.mark.parametrize(
    "master, settings", [("local[2]", {}), (CLUSTER, OVER_THE_WIRE)], ids=["local", "fetched"]
)


def in_children(function, count):
    """What `function(index)` returns or raises in each of `count` forked processes, all at once."""
    start, answers = FORK.Barrier(count), FORK.Queue()

    def child(index):
        start.wait()
        try:
            answers.put((index, function(index)))
        except Exception as error:
            answers.put((index, f"{type(error).__name__}: {error}"))

    children = [FORK.Process(target=child, args=(index,)) for index in range(count)]
    for process in children:
        process.start()
    found = dict(answers.get(timeout=60) for _ in children)
    for process in children:
        process.join()
    return [found[index] for index in range(count)]


@everywhere
def test_forked_children_get_their_own_broadcasts(app, master, settings):
    sc = app.start(master, settings)
    Named = namedtuple("Named", "number")
    values = [sc.broadcast(Named(number)) for number in range(48)]

    def read(index):
        gc.collect()
        return [value.value.number for value in values[index::8]]

    def task(_):
        return in_children(read, 8), [value.value.number for value in values]

    expected = [list(range(48))[index::8] for index in range(8)], list(range(48))
    assert sc.range(2, numSlices=2).map(task).collect() == [expected] * 2


@everywhere
def test_forked_children_see_the_task_and_its_files(app, master, settings):
    sc = app.start(master, settings)
    sc.addFile(str(write_program(app.folder, "shipped", "note.txt")))
    sc.setLocalProperty("colour", "red")

    def look(_):
        task = TaskContext.get()
        with open(SparkFiles.get("note.txt")) as file:
            return task.partitionId(), task.getLocalProperty("colour"), file.read()

    seen = sc.range(2, numSlices=2).flatMap(lambda _: in_children(look, 1)).collect()
    assert seen == [(0, "red", "shipped"), (1, "red", "shipped")]


def test_a_forked_child_is_told_of_a_destroyed_broadcast(app):
    sc = app.start("local[1]")
    kept = sc.broadcast(1)
    number = kept.id + 1

    def read(_):
        return type(kept)(number).value

    (answer,) = sc.range(1).flatMap(lambda _: in_children(read, 1)).collect()
    assert f"broadcast {number} was destroyed" in answer


def test_a_forked_child_can_meet_at_the_barrier_for_its_task(app):
    def gather(_):
        task = BarrierTaskContext.get()
        return task.allGather(str(task.partitionId()))

    rdd = app.start("local[2]").range(2, numSlices=2)
    assert (
        rdd.barrier().mapPartitions(lambda _: in_children(gather, 1)).collect() == [["0", "1"]] * 2
    )


def test_a_child_cannot_lose_additions_to_an_accumulator(app):
    sc = app.start("local[1]")
    total = sc.accumulator(0)

    def task(_):
        total.add(1)
        (forked,) = in_children(lambda _: total.add(100), 1)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            spawned = pool.apply_async(type(total).add, (total, 100))
            with pytest.raises(RuntimeError, match="cannot add to an accumulator"):
                spawned.get(60)
        total.add(1)
        return forked

    assert "cannot add to an accumulator" in sc.range(1, numSlices=1).map(task).first()
    assert total.value == 2


def fail():
    raise ValueError("in the child")


@pytest.mark.parametrize(
    "ending, code, message",
    [
        (sys.exit, 0, ""),
        (lambda: sys.exit(7), 7, ""),
        (fail, 1, "ValueError: in the child"),
        (lambda: None, 1, "only the task's own process can"),
        (lambda: ctypes.string_at(0), -11, "in string_at"),
    ],
    ids=["exit", "exit-7", "raise", "return", "crash"],
)
def test_a_child_that_does_not_end_itself_leaves_its_parent_alone(
    app, capfd, ending, code, message
):
    def fork_halfway(number):
        if number != 50_000:
            return number % 3, 0
        if pid := os.fork():
            return "child", os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        ending()
        return "returned", 1

    sc = app.start("local[1]")
    pairs = sc.range(100_000, numSlices=1).map(fork_halfway)
    pairs.map(repr).saveAsTextFile(str(app.folder / "out"))
    assert sc.textFile(str(app.folder / "out")).count() == 100_000
    assert pairs.cache().reduceByKey(add).collectAsMap() == {0: 0, 1: 0, 2: 0, "child": code}
    assert message in capfd.readouterr().err


def test_a_crash_shows_the_python_stack(app):
    def crashes_here(_):
        ctypes.string_at(0)

    with pytest.raises(Exception, match=r"(?s)SIGSEGV.*line \d+ in crashes_here.*Backtrace"):
        app.start("local[1]").range(1).map(crashes_here).count()


def build(folder, compiler, source):
    flags = vonk("config", "--cflags", "--libs").stdout.split()
    language = "-xc++" if compiler == "c++" else "-xc"
    run(compiler, language, "-", "-o", folder / "program", *flags, input=source)
    return folder / "program"


FORKING = """
#include <vonk/vonk.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { READERS = 8, RETURNS = READERS, ADDS, CHILDREN };

typedef struct shared {
    vonk_broadcast values[READERS];
    vonk_accumulator total;
} shared;

static void fork_many(vonk_call *call)
{
    const shared *given = vonk_captured(call, NULL);
    pid_t children[CHILDREN];
    for (int i = 0; i < CHILDREN; i++) {
        if ((children[i] = fork())) continue;
        if (i == RETURNS) return;
        if (i == ADDS) vonk_accumulate_i64(call, given->total, 100);
        if (vonk_cancelled(call) || vonk_task_cpus(call) != 1) _exit(99);
        _exit(10 + (int)vonk_to_i64(vonk_broadcast_value(call, given->values[i])));
    }
    for (int i = 0, status; i < CHILDREN; i++)
        if (waitpid(children[i], &status, 0) > 0) fprintf(stderr, "[%d]", WEXITSTATUS(status));
    vonk_accumulate_i64(call, given->total, 1);
}
VONK_REGISTER(partition, fork_many);

int main(void)
{
    vonk_init();
    vonk_context *context = vonk_start(NULL);
    shared given = {.total = vonk_accumulator_create(context)};
    for (int64_t i = 0; i < READERS; i++)
        vonk_broadcast_create(context, vonk_slice(&i, sizeof i), &given.values[i]);
    uint64_t count;
    vonk_rdd *rdd = vonk_source(context, VONK_FN_WITH(fork_many, given), 1, NULL);
    if (vonk_count(rdd, &count)) return 1;
    printf("%d", (int)vonk_accumulator_i64(context, given.total));
    vonk_stop(context);
}
"""


def test_the_children_of_a_c_task(tmp_path):
    done = run(build(tmp_path, "cc", FORKING))
    assert re.findall(r"\[(\d+)\]", done.stderr) == [*map(str, range(10, 18)), "1", "1"]
    assert "can add to an accumulator" in done.stderr
    assert done.stdout == "1"


THROWING = """
#include <vonk/vonk.h>
#include <cstdio>
#include <stdexcept>

static void throws(vonk_call *) { throw std::out_of_range("row 17 has no price"); }
VONK_REGISTER(partition, throws);

int main()
{
    vonk_init();
    vonk_context *context = vonk_start(nullptr);
    uint64_t count;
    puts(vonk_error_message(vonk_count(vonk_source(context, VONK_FN(throws), 1, nullptr), &count)));
    vonk_stop(context);
}
"""


def test_an_uncaught_cpp_exception_shows_its_type_and_message(tmp_path):
    done = run(build(tmp_path, "c++", THROWING))
    assert "std::out_of_range" in done.stdout
    assert "row 17 has no price" in done.stdout
