"""The C examples, built as a user would build them, against the installed package."""

import collections
import math
import os
import random
import re
import shutil
import signal

import pytest

from support import ROOT, VONK, run, vonk, wait_for

EXAMPLES = ROOT / "examples" / "c"
MASTERS = ["local[2]", "local-cluster[2,1,1024]"]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def flags():
    return vonk("config", "--cflags", "--libs").stdout.split()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    for source in EXAMPLES.glob("*.c"):
        copy = shutil.copy(source, folder)
        run("cc", "-std=c11", *STRICT, "-O1", copy, "-o", folder / source.stem, *flags())
    return folder


def output_on(master, program, *arguments):
    done = vonk("submit", "--master", master, program, *arguments)
    assert done.stderr == ""
    return done.stdout


@pytest.mark.parametrize("master", MASTERS)
def test_wordcount(built, master):
    counts = [
        line.split()
        for line in output_on(master, built / "wordcount", ROOT / "LICENSE").splitlines()
    ]
    expected = collections.Counter((ROOT / "LICENSE").read_text().split())
    assert {word: int(count) for word, count in counts} == expected
    assert [int(count) for _, count in counts] == sorted(expected.values(), reverse=True)


@pytest.mark.parametrize("master", MASTERS)
def test_pi(built, master):
    assert float(output_on(master, built / "pi", 4).split()[-1]) == pytest.approx(
        math.pi, abs=0.005
    )


@pytest.mark.parametrize("master", MASTERS)
def test_pagerank(built, master, tmp_path):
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
    lines = output_on(master, built / "pagerank", tmp_path / "links", 5).splitlines()
    assert {page: float(rank) for page, rank in map(str.split, lines)} == pytest.approx(ranks)


@pytest.mark.parametrize("master", MASTERS)
def test_kmeans(built, master):
    found = output_on(master, built / "kmeans", EXAMPLES / "data" / "points.txt", 2)
    assert found == "0.333333 1.000000\n10.000000 10.000000\n"


@pytest.mark.parametrize("master", MASTERS)
def test_terasort(built, master, tmp_path):
    assert (
        output_on(master, built / "terasort", 50001, tmp_path / "out")
        == "50001 records, all in order\n"
    )


def test_a_program_runs_directly_and_reports_a_missing_file(built):
    assert run(built / "wordcount", ROOT / "LICENSE").stdout.startswith("the ")
    done = run(built / "wordcount", "/no/such/file", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "/no/such/file" in done.stderr


def test_an_executor_killed_in_mid_job_changes_nothing(built, processes, tmp_path):
    scratch = f"--conf=spark.local.dir={tmp_path}"
    job = processes.start(
        VONK, "submit", "--master", MASTERS[1], scratch, built / "terasort", 3_000_000
    )
    wait_for(
        lambda: any("shuffle" in name for _, _, names in os.walk(tmp_path) for name in names),
        "a map output",
    )
    os.kill(min(processes.alive("vonk executor")), signal.SIGKILL)
    assert job.wait(120) == 0
    assert job.output() == "3000000 records, all in order\n"
    processes.assert_none_left()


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


def guide_program():
    return re.search(r"```c\n(.*?)```", (ROOT / "docs" / "c-api.md").read_text(), re.DOTALL)[1]


@pytest.mark.parametrize("compiler", [("cc", "-std=c11", "-xc"), ("c++", "-std=c++17", "-xc++")])
def test_the_guide_s_program_runs_as_c_and_as_cpp(compiler, tmp_path):
    run(*compiler, *STRICT, "-", "-o", tmp_path / "squares", *flags(), input=guide_program())
    assert run(tmp_path / "squares").stdout == "333833500\n"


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
