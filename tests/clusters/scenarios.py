"""What every cluster manager must do. A manager's test module imports these tests, and gives a
`cluster` fixture: a `Cluster` for the real system. They run in tools/sandbox, whose process
namespace holds nothing but this test run."""

import contextlib
import functools
import http.server
import os
import re
import shutil
import signal
import sys
import tarfile
import threading
from pathlib import Path

import pytest

from support import VONK, run, vonk, wait_for, write_program

PROGRAMS = Path(__file__).with_name("programs")
ANSWER = "answer 100 keys, checksum 25558500"
FULL = "Waiting for room in a full cluster"
PATIENCE = 240  # Seconds, for anything that has a manager start or end a process.
# A driver would otherwise wait only seconds to hear why an executor has gone.
AWAIT_REASONS = "--conf=spark.standalone.executorRemoveDelayOnDisconnection=10min"
# No task starts until every executor is there, however long that takes.
AWAIT_EXECUTORS = [
    "--conf=spark.scheduler.minRegisteredResourcesRatio=1",
    "--conf=spark.scheduler.maxRegisteredResourcesWaitingTime=10min",
]


class Cluster:
    """`options` select the manager. `folder` is a path that drivers and executors all reach."""

    options: list
    folder: Path
    wait_setting: str  # Makes a submission in cluster mode wait for its driver.
    loss_reason: str  # Part of the manager's reason for an executor that got SIGKILL.

    def leftovers(self):
        """The manager's own records of anything that is still there."""
        raise NotImplementedError

    def evict(self):
        """Has the manager end whatever the test has left."""
        raise NotImplementedError

    def clear(self):
        """For the next test. A killed driver's last request may arrive after an eviction."""
        wait_for(lambda: self.evict() or self.is_empty(), "the evictions", PATIENCE)

    def start(self, processes, *arguments, **more):
        return processes.start(VONK, "submit", *self.options, *arguments, cwd=self.folder, **more)

    def submit(self, *arguments, **options):
        options.setdefault("timeout", PATIENCE)
        return vonk("submit", *self.options, *arguments, cwd=self.folder, **options)

    def refusal(self, *options, **more):
        """What a small job says on failing with those options."""
        done = self.submit(*options, PROGRAMS / "shuffle.py", self.folder, check=False, **more)
        assert done.returncode != 0, done.stdout
        return done.stderr

    def open_gates(self, *names):
        for name in names:
            (self.folder / name).touch()

    def await_mark(self, name, driver=None):
        mark = self.folder / name
        wait_for(lambda: mark.exists() or driver and driver.poll(), name, PATIENCE)
        assert mark.exists()

    def is_empty(self):
        return not self.leftovers() and not executors()

    def assert_clean(self):
        wait_for(self.is_empty, "the cluster to be empty", PATIENCE)


def start_in_a_full_cluster(cluster, processes, mode):
    """Starts a job, and gives it once it has outwaited the limit on refusals."""
    cluster.open_gates("reduce")
    settings = ["vonk.cluster.refusalTimeout=100ms", "spark.starvation.timeout=200ms"]
    options = [f"--conf={each}" for each in (*settings, f"{cluster.wait_setting}=true")]
    options += ["--num-executors=1", f"--deploy-mode={mode}"]
    job = cluster.start(processes, *options, PROGRAMS / "shuffle.py", cluster.folder)
    job.wait_for_output(FULL, PATIENCE)
    if mode == "client":
        warnings = lambda: job.output().partition(FULL)[2].count("the cluster manager says")
        wait_for(lambda: warnings() >= 3 or job.poll(), "three warnings")
    assert job.poll() is None
    return job


def run_from_an_archive(cluster, mode, around=(), env=None):
    """Runs a job on nodes that have no Vonk. The archive's programs note that they were run, and
    stand for a whole environment by handing over to ours."""
    (programs := cluster.folder / "packed/bin").mkdir(parents=True)
    for name, real in ("vonk", VONK), ("python", sys.executable):
        note = f'echo {name} "$1" >>{cluster.folder}/ran'
        (programs / name).write_text(f'#!/bin/sh\n{note}\nexec {real} "$@"\n')
        (programs / name).chmod(0o755)
    with tarfile.open(cluster.folder / "my env.tar.gz", "w:gz") as archive:
        archive.add(programs, "bin")
    shutil.rmtree(programs.parent)
    options = [*cluster.options, f"--deploy-mode={mode}", f"--conf={cluster.wait_setting}=true"]
    options += ["--archives=my env.tar.gz#environment", "--conf=vonk.cluster.command=/no/vonk"]
    env = {**(env or {}), "PYSPARK_PYTHON": "./environment/bin/python"}
    if mode == "client":
        env["PYSPARK_DRIVER_PYTHON"] = sys.executable
    source = "import pyspark; assert pyspark.SparkContext().range(10).sum() == 45"
    command = [*around, VONK, "submit", *options, write_program(cluster.folder, source)]
    run(*command, env=env, cwd=cluster.folder, timeout=PATIENCE)
    ran = (cluster.folder / "ran").read_text()
    assert "vonk executor" in ran and "python" in ran
    assert ("vonk submit" in ran) == (mode == "cluster")
    cluster.assert_clean()


def host_of(pid):
    words = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")
    return words[words.index("--host") + 1]


def executors():
    """The live executors, as {id: pid}. A child that has not yet run its own program looks like
    its parent, and is left out."""
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            words = (entry / "cmdline").read_text(errors="replace").split("\0")
            if words[0].endswith("vonk") and words[1] == "executor":
                parent = int((entry / "stat").read_text().rpartition(")")[2].split()[1])
                found[int(entry.name)] = words[words.index("--executor-id") + 1], parent
    return {name: pid for pid, (name, parent) in found.items() if parent not in found}


def await_executors(*ids):
    """Gives `executors()` once they are exactly those."""

    def exactly_those():
        found = executors()
        return found.keys() == set(ids) and found

    return wait_for(exactly_those, f"the executors {ids}", PATIENCE)


@pytest.fixture(params=["python", "c"])
def shuffle_program(request, cluster):
    if request.param == "python":
        return PROGRAMS / "shuffle.py"
    flags = vonk("config", "--cflags", "--libs").stdout.split()
    run("cc", "-o", cluster.folder / "shuffle", PROGRAMS / "shuffle.c", *flags)
    return cluster.folder / "shuffle"


def test_a_shuffle_survives_a_killed_executor(cluster, processes, shuffle_program):
    options = ["--num-executors=2", AWAIT_REASONS]
    driver = cluster.start(processes, *options, shuffle_program, cluster.folder)
    cluster.await_mark("reducing", driver)
    os.kill(await_executors("1", "2")["1"], signal.SIGKILL)
    await_executors("2", "3")
    driver.wait_for_output(cluster.loss_reason)
    cluster.open_gates("reduce")
    assert driver.wait(120) == 0
    assert ANSWER in driver.output()
    cluster.assert_clean()


def test_a_killed_driver_leaves_nothing(cluster, processes):
    driver = cluster.start(processes, PROGRAMS / "shuffle.py", cluster.folder)
    cluster.await_mark("reducing", driver)
    driver.kill()
    cluster.assert_clean()
    processes.assert_none_left()


def test_dynamic_allocation_grows_and_shrinks(cluster, processes):
    settings = {
        "enabled": "true",
        "maxExecutors": 3,
        "schedulerBacklogTimeout": "100ms",
        "executorIdleTimeout": "1s",
    }
    options = [f"--conf=spark.dynamicAllocation.{key}={value}" for key, value in settings.items()]
    options.append("--executor-cores=1")
    driver = cluster.start(processes, *options, PROGRAMS / "burst.py", cluster.folder)
    wait_for(lambda: len(executors()) == 3, "three executors", PATIENCE)
    cluster.open_gates("work")
    wait_for(lambda: not executors(), "idle executors to go", PATIENCE)
    cluster.open_gates("again")
    assert driver.wait(120) == 0
    assert "sums 15 15" in driver.output()
    cluster.assert_clean()


def test_cluster_mode_passes_arguments_as_text(cluster):
    odd = ["$(SPARK_LOCAL_IP) $$HOME `id`", 'it\'s "so"\nEND', "--master", ""]
    setting = "$(id) 'a' \\\nEND"
    options = ["--deploy-mode=cluster", f"--conf={cluster.wait_setting}=true"]
    options += ["--name=Odd; $name #1", f"--conf=spark.test.text={setting}"]
    done = cluster.submit(*options, PROGRAMS / "echo.py", cluster.folder, *odd)
    assert "Submitted as" in done.stdout
    assert (cluster.folder / "echo").read_text() == repr((odd, setting, "Odd; $name #1", 45))


def test_cluster_mode_fails_when_the_driver_does(cluster):
    (cluster.folder / "fails.py").write_text("raise SystemExit(3)")
    options = ["--deploy-mode=cluster", f"--conf={cluster.wait_setting}=true"]
    done = cluster.submit(*options, "fails.py", check=False)
    assert done.returncode == 1
    assert re.search(r"(code|status) 3", done.stdout + done.stderr)


@contextlib.contextmanager
def serving(folder):
    """Gives the URL of a web server for that folder."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("10.77.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://10.77.0.1:{server.server_port}"
        server.shutdown()


def test_cluster_mode_puts_files_in_the_drivers_folder(cluster):
    """Unless that folder is the submitter's own, which must stay as it is."""
    (sources := cluster.folder / "sources").mkdir()
    (sources / "data").write_text("data")
    shutil.make_archive(sources / "packed", "zip", sources, "data")
    source = """
        import os, sys
        paths = "renamed", "near/data", "fetched", "far/data"
        found = [open(path).read() for path in paths if os.path.exists(path)]
        open(f"{sys.argv[1]}/found", "w").write(repr((found, os.getcwd() == sys.argv[1])))
    """
    options = ["--deploy-mode=cluster", f"--conf={cluster.wait_setting}=true"]
    with serving(sources) as url:
        options += [f"--files=sources/data#renamed,{url}/data#fetched"]
        options += [f"--archives=sources/packed.zip#near,{url}/packed.zip#far"]
        cluster.submit(*options, write_program(cluster.folder, source), cluster.folder)
    assert (cluster.folder / "found").read_text() in {repr((["data"] * 4, False)), repr(([], True))}


def test_a_supervised_driver_from_a_url_is_killed_and_starts_again(cluster, processes):
    options = ["--deploy-mode=cluster", "--supervise", f"--conf={cluster.wait_setting}=true"]
    with serving(PROGRAMS) as url:
        submitter = cluster.start(processes, *options, f"{url}/twice.py", cluster.folder)
        assert submitter.wait(PATIENCE) == 0
    assert (cluster.folder / "sums").read_text() == "45 45 "
    gone = lambda: not executors() and "-exec-" not in str(cluster.leftovers())
    wait_for(gone, "no executors", PATIENCE)


def test_status_and_kill(cluster):
    options = ["--deploy-mode=cluster", f"--conf={cluster.wait_setting}=false"]
    done = cluster.submit(*options, PROGRAMS / "shuffle.py", cluster.folder)
    submission = re.search(r"Submitted as (\S+)", done.stdout)[1]
    cluster.await_mark("reducing")
    # A manager may hear of the start later than the driver's executors do.
    wait_for(lambda: "running" in cluster.submit("--status", submission).stdout.lower())
    cluster.submit("--kill", submission)
    cluster.assert_clean()
