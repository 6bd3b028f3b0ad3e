"""What the driver itself sees to: ids, racks, and the blame for a damaged block."""

import contextlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import faults, run, wait_for, write_program
from support.application import OVER_THE_WIRE
from vonk import StorageLevel

CONTEXTS_AT_ONCE = """
    import os, time, vonk
    conf = vonk.SparkConf().set("spark.ui.enabled", "false")
    first = time.time() + 0.2
    os.fork()
    os.fork()
    for turn in range(12):
        time.sleep(max(first + turn * 0.1 - time.time(), 0))
        with vonk.SparkContext("local", conf=conf) as sc:
            os.write(1, f"{sc.applicationId}\\n".encode())
"""


def test_contexts_that_start_together_have_ids_of_their_own(tmp_path):
    ids = run(sys.executable, write_program(tmp_path, CONTEXTS_AT_ONCE)).stdout.split()
    assert len(set(ids)) == 48


def test_jobs_are_cancelled_while_the_rack_script_runs(app):
    script, log = app.folder / "racks", app.folder / "racks.log"
    script.write_text(
        f"#!/bin/sh\necho $$ >>{log}\nuntil [ -e {app.folder}/go ]; do sleep 0.05; done\necho /a\n"
    )
    script.chmod(0o755)
    sc = app.start("local[2]", {"spark.hadoop.net.topology.script.file.name": script})
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(sc.range(4).saveAsTextFile, str(app.folder / "out"))
        wait_for(lambda: sc.statusTracker().getActiveStageIds(), "the stage")
        sc.cancelAllJobs()
        with pytest.raises(Exception, match="cancelled"):
            saving.result()
        assert faults.is_running(wait_for(lambda: log.exists() and log.read_text().strip()))

        summing = pool.submit(sc.range(4).sum)
        (app.folder / "go").touch()
        assert summing.result() == 6


def test_a_context_stops_while_the_rack_script_runs(app):
    script, log = app.folder / "racks", app.folder / "racks.log"
    script.write_text(f"#!/bin/sh\necho $$ >{log}\nexec sleep 600\n")
    script.chmod(0o755)
    sc = app.start("local", {"spark.hadoop.net.topology.script.file.name": script})
    pid = wait_for(lambda: log.exists() and log.read_text().strip())
    assert faults.is_running(pid)
    sc.stop()
    assert not faults.is_running(pid)


def has_open(pid, folder):
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if descriptor.readlink() == folder:
                return True
    return False


@pytest.mark.parametrize("damaged", [0, 1])
def test_a_damaged_block_is_blamed_on_the_executor_that_served_it(app, damaged):
    """One holder has lost its file, the other's is damaged, and a third executor reads."""
    settings = {**OVER_THE_WIRE, "spark.locality.wait": "0", "spark.task.maxFailures": 2}
    sc = app.start("local-cluster[3,1,1024]", {**settings, "spark.shuffle.io.maxRetries": 0})
    pids, cues = app.executor_pids(3).values(), app.cues
    cached = sc.range(5, numSlices=1).persist(StorageLevel.MEMORY_ONLY_2)
    cached.count()
    wait_for(lambda: len(app.files("rdd_*_0")) == 2)
    copies = app.files("rdd_*_0")
    holders = [pid for pid in pids if any(has_open(pid, copy.parent) for copy in copies)]
    assert len(holders) == 2

    def occupy_holders(_):
        faults.note(cues, "started")
        faults.await_notes(cues, "started", 3)
        if faults.executor_pid() in holders:
            faults.await_notes(cues, "done")

    with ThreadPoolExecutor(1) as pool:
        pool.submit(sc.range(3, numSlices=3).foreach, occupy_holders)
        faults.await_notes(cues, "started", 3)
        copies[damaged].write_bytes(b"?" * 40)
        os.unlink(copies[1 - damaged])
        try:
            assert cached.collect() == [0, 1, 2, 3, 4]
        finally:
            faults.note(cues, "done")
