"""The C examples, built as a user would build them, against the installed package."""

import collections
import math
import random
import re
import shutil

import pytest

from support import ROOT, run, vonk
from support.docs import PAGES
from support.eventlogs import serve_history

EXAMPLES = ROOT / "examples" / "c"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def flags():
    return vonk("config", "--cflags", "--libs").stdout.split()


# Linked into an example, it kills one executor, from the first task past SPARED to emit a record.
SABOTAGE = """
#define _POSIX_C_SOURCE 200809L
#include <vonk/vonk.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool __real_vonk_emit(vonk_call *call, vonk_bytes key, vonk_bytes value);

bool __wrap_vonk_emit(vonk_call *call, vonk_bytes key, vonk_bytes value)
{
    static int asked;
    if (!asked && vonk_task_id(call) > atoi(getenv("SPARED")) && ++asked &&
        mkdir(getenv("SABOTAGED"), 0700) == 0) {
        char path[64];
        int executor;
        snprintf(path, sizeof path, "/proc/%d/stat", (int)getppid());
        if (fscanf(fopen(path, "r"), "%*d %*s %*c %d", &executor) == 1) kill(executor, SIGKILL);
        pause();
    }
    return __real_vonk_emit(call, key, value);
}
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    libraries = flags()
    sabotage = folder / "sabotage.o"
    run("cc", "-c", *libraries, "-xc", "-", "-o", sabotage, input=SABOTAGE)
    for source in EXAMPLES.glob("*.c"):
        copy, name = shutil.copy(source, folder), folder / source.stem
        run("cc", "-c", "-std=c11", *STRICT, "-O1", copy, "-o", f"{name}.o", *libraries)
        run("cc", f"{name}.o", "-o", name, *libraries)
        run("cc", f"{name}.o", sabotage, "-Wl,--wrap=vonk_emit", "-o", f"{name}-lossy", *libraries)
    return folder


@pytest.fixture(params=["local", "cluster", "executor-killed"])
def output_of(request, built, processes, tmp_path):
    """Runs an example by name."""
    lossy = request.param == "executor-killed"
    master = "local[2]" if request.param == "local" else "local-cluster[2,1,1024]"

    def submit(name, *arguments):
        program = built / (f"{name}-lossy" if lossy else name)
        # Only wordcount's two map tasks emit. The others lose finished work too.
        env = {"SABOTAGED": tmp_path / "sabotaged", "SPARED": "0" if name == "wordcount" else "2"}
        done = vonk("submit", "--master", master, program, *arguments, env=env)
        assert env["SABOTAGED"].exists() == lossy
        assert "Lost executor" in done.stderr if lossy else done.stderr == ""
        return done.stdout

    yield submit
    processes.assert_none_left()


def test_wordcount(output_of):
    counts = [line.split() for line in output_of("wordcount", ROOT / "LICENSE").splitlines()]
    expected = collections.Counter((ROOT / "LICENSE").read_text().split())
    assert {word: int(count) for word, count in counts} == expected
    assert [int(count) for _, count in counts] == sorted(expected.values(), reverse=True)


def test_pi(output_of):
    assert float(output_of("pi", 4).split()[-1]) == pytest.approx(math.pi, abs=0.005)


def test_pagerank(output_of, tmp_path):
    rng = random.Random(1)
    edges = [(f"p{rng.randrange(30)}", f"p{rng.randrange(30)}") for _ in range(200)]
    (tmp_path / "links").write_text("".join(f"{a} {b}\n" for a, b in edges))
    links = {page: {b for a, b in edges if a == page} for page, _ in edges}
    ranks = dict.fromkeys(links, 1.0)
    for _ in range(5):
        received = collections.Counter()
        for page in links.keys() & ranks.keys():
            received.update(dict.fromkeys(links[page], ranks[page] / len(links[page])))
        ranks = {page: 0.15 + 0.85 * total for page, total in received.items()}
    lines = output_of("pagerank", tmp_path / "links", 5).splitlines()
    assert {page: float(rank) for page, rank in map(str.split, lines)} == pytest.approx(ranks)


def test_kmeans(output_of):
    found = output_of("kmeans", EXAMPLES / "data" / "points.txt", 2)
    assert found == "0.333333 1.000000\n10.000000 10.000000\n"


def test_terasort(output_of, tmp_path):
    assert output_of("terasort", 50001, tmp_path / "out") == "50001 records, all in order\n"


def test_a_program_runs_directly_and_reports_a_missing_file(built):
    assert run(built / "wordcount", ROOT / "LICENSE").stdout.startswith("the ")
    done = run(built / "wordcount", "/no/such/file", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "/no/such/file" in done.stderr


def test_cmake_and_pkg_config_find_the_package(tmp_path):
    prefix = vonk("config", "--prefix").stdout.strip()
    run("cmake", "-S", EXAMPLES, "-B", tmp_path, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path, "--target", "pi")
    assert run(tmp_path / "pi", 1).stdout.startswith("Pi is roughly 3.1")

    found = run(
        "pkg-config",
        "--cflags",
        "--libs",
        "vonk",
        env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"},
    )
    run("cc", EXAMPLES / "pi.c", "-o", tmp_path / "pi2", *found.stdout.split())
    assert run(tmp_path / "pi2", 1).stdout.startswith("Pi is roughly 3.1")


@pytest.mark.parametrize("compiler", [("cc", "-std=c11", "-xc"), ("c++", "-std=c++17", "-xc++")])
def test_the_guide_s_program_runs_as_c_and_as_cpp(compiler, tmp_path):
    source = PAGES["c-api.md"].blocks[0].text
    run(*compiler, *STRICT, "-", "-o", tmp_path / "squares", *flags(), input=source)
    assert run(tmp_path / "squares").stdout == "333833500\n"


def test_a_function_may_be_named_like_part_of_the_api():
    source = "#include <vonk/vonk.h>\n" + "".join(
        f"static void {name}(vonk_call *call) {{ (void)call; }} VONK_REGISTER(partition, {name});"
        for name in ("file", "listener", "map", "partition")
    )
    run("cc", *STRICT, "-fsyntax-only", "-xc", "-", *flags(), input=source)


CRASH = """
#include <vonk/vonk.h>
#include <stdio.h>
#include <stdlib.h>

void follow_null(vonk_call *call)
{
    if (vonk_partition(call) == 2) *(volatile int *)vonk_captured(call, NULL) = 1;
}
VONK_REGISTER(partition, follow_null);

int main(int argc, char **argv)
{
    vonk_init();
    if (argc > 1 && rename(argv[1], argv[0]) != 0) return 2;
    vonk_context *context = vonk_start(NULL);
    uint64_t count;
    vonk_rdd *doomed = vonk_source(context, VONK_FN(follow_null), 3, NULL);
    puts(vonk_error_message(vonk_count(doomed, &count)));
    vonk_stop(context);
}
"""


def test_a_segfault_names_its_signal_partition_and_function(tmp_path):
    run("cc", "-xc", "-", "-rdynamic", "-o", tmp_path / "crash", *flags(), input=CRASH)
    done = run(tmp_path / "crash")
    assert "SIGSEGV" in done.stdout
    assert re.search(r"(Task|partition) 2", done.stdout)
    assert "follow_null" in done.stdout


def test_a_program_that_was_replaced_by_another_build_is_refused(tmp_path):
    run("cc", "-xc", "-", "-o", tmp_path / "first", *flags(), input=CRASH)
    run("cc", "-xc", "-", "-O1", "-o", tmp_path / "second", *flags(), input=CRASH)
    assert re.search(
        r"build [0-9a-f]+.*build [0-9a-f]+", run(tmp_path / "first", tmp_path / "second").stdout
    )


COUNTING = """
#include <vonk/vonk.h>

static void tally(vonk_call *call, vonk_record row)
{
    const vonk_accumulator *sums = vonk_captured(call, NULL);
    vonk_accumulate_i64(call, sums[0], vonk_to_i64(row.value));
    vonk_accumulate_f64(call, sums[1], 0.25);
    vonk_accumulate_i64(call, sums[2], 1);
}
VONK_REGISTER(map, tally);

int main(void)
{
    vonk_init();
    vonk_context *context = vonk_start(NULL);
    vonk_accumulator sums[] = {vonk_accumulator_create_named(context, "total"),
                               vonk_accumulator_create_named(context, "weight"),
                               vonk_accumulator_create(context)};
    uint64_t count;
    vonk_rdd *numbers = vonk_range(context, 0, 6, 1, 2);
    vonk_error *error = vonk_count(vonk_flat_map(numbers, VONK_FN_WITH(tally, sums)), &count);
    vonk_stop(context);
    return error != NULL;
}
"""


def test_acc1_named_accumulators_are_in_task_and_stage_events(processes, tmp_path):
    run("cc", "-xc", "-", "-o", tmp_path / "counting", *flags(), input=COUNTING)
    logs = tmp_path / "logs"
    logs.mkdir()
    settings = ["--conf=spark.eventLog.enabled=true", f"--conf=spark.eventLog.dir={logs}"]
    vonk("submit", "--master=local", *settings, tmp_path / "counting")
    api = serve_history(processes, logs)
    [app] = api.get("applications")
    stage = api.get(f"applications/{app['id']}/stages/0/0")

    def shown(owner):
        return {a["name"]: (a.get("update"), a["value"]) for a in owner["accumulatorUpdates"]}

    assert shown(stage["tasks"]["0"]) == {"total": ("3", "3"), "weight": ("0.75", "0.75")}
    assert shown(stage["tasks"]["1"]) == {"total": ("12", "15"), "weight": ("0.75", "1.5")}
    assert shown(stage) == {"total": (None, "15"), "weight": (None, "1.5")}
