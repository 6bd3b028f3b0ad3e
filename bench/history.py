"""`vonk history` beside Spark's History Server, and what the event log costs a job.

A log is open when the first request for its jobs is answered by a server that already lists it.
"""

import argparse
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import harness
from harness import Word, note, show_seconds
from reference import PROGRAM, SHARE_OF_TWIN

LARGEST = harness.SHARED / "eventlogs" / "application_1640227485896_0002.zstd"
COPIES = 10
ID_FIELDS = re.compile(rb'("(?:Job|Stage|Task|RDD|Parent) IDs?":\[?)([\d,]*\d)')
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))

Server = Callable[[Path, int], tuple[Sequence[Word], dict[str, str]]]


@dataclass(frozen=True)
class Opening:
    start_seconds: float
    open_seconds: float
    open_cpu_seconds: float
    peak_bytes: int
    jobs: int


def get(port: int, route: str) -> Any:
    with DIRECT.open(f"http://127.0.0.1:{port}/api/v1/{route}", timeout=600) as reply:
        return json.load(reply)


def wait_until_listed(server: "subprocess.Popen[bytes]", port: int) -> str:
    while server.poll() is None:
        try:
            if apps := get(port, "applications"):
                return str(apps[0]["id"])
        except (OSError, json.JSONDecodeError):  # Spark answers in HTML while it starts.
            pass
        time.sleep(0.005)
    sys.exit(f"{server.args!r} ended with status {server.returncode}")


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def open_log(serve: Server, folder: Path) -> Opening:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command, env = serve(folder, port)
    began = time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, env=env, stdout=quiet, stderr=quiet) as server:
        try:
            app = wait_until_listed(server, port)
            listed, cpu = time.perf_counter(), cpu_seconds(server.pid)
            jobs = len(get(port, f"applications/{app}/jobs"))
            opened, cpu = time.perf_counter(), cpu_seconds(server.pid) - cpu
            return Opening(listed - began, opened - listed, cpu, peak_bytes(server.pid), jobs)
        finally:
            server.terminate()


def typical(serve: Server, folder: Path, repeats: int) -> Opening:
    runs = [open_log(serve, folder) for _ in range(repeats)]
    return sorted(runs, key=lambda run: run.open_seconds)[repeats // 2]


def vonk_server(folder: Path, port: int) -> tuple[Sequence[Word], dict[str, str]]:
    vonk = harness.vonk()
    return (vonk.submit[0], "history", "--dir", folder, "--port", str(port)), vonk.env


def repeated(text: bytes, copies: int) -> Path:
    """A folder with one log that runs the jobs of `text` that many times, under new ids."""
    folder = harness.WORK / f"history-{copies}"
    if (folder / LARGEST.name).exists():
        return folder
    note(f"Writing {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    start = text.index(b'{"Event":"SparkListenerJobStart"')
    end = text.rindex(b'{"Event":"SparkListenerApplicationEnd"')

    def shifted(by: int) -> bytes:
        def shift(found: re.Match[bytes]) -> bytes:
            return found[1] + b",".join(b"%d" % (int(n) + by) for n in found[2].split(b","))

        return ID_FIELDS.sub(shift, text[start:end])

    whole = [text[:start], *(shifted((copy + 1) * 100_000) for copy in range(copies)), text[end:]]
    subprocess.run(["zstd", "-qf", "-o", folder / LARGEST.name], input=b"".join(whole), check=True)
    return folder


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def compare_servers(repeats: int, with_spark: bool) -> None:
    if not LARGEST.exists():
        sys.exit(f"This benchmark needs {LARGEST}, which is kept outside the repository.")
    harness.run(harness.ROOT / "tools/need", "history")
    text = subprocess.run(["zstd", "-dc", LARGEST], capture_output=True, check=True).stdout
    original = harness.WORK / "history"
    original.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(LARGEST, original / LARGEST.name)

    size = f"{len(text) / 1e6:.0f} MB"
    ours = typical(vonk_server, original, repeats)
    large = typical(vonk_server, repeated(text, COPIES), repeats)
    if large.jobs != COPIES * ours.jobs:
        sys.exit(f"The larger log gave {large.jobs} jobs, not {COPIES} times {ours.jobs}")
    runs = {f"Vonk, {size}": ours, f"Vonk, {COPIES} x {size}": large}
    growth = large.open_seconds / ours.open_seconds, large.peak_bytes / ours.peak_bytes
    verdicts = [
        f"{COPIES} times the log: {growth[0]:.1f} times the time and {growth[1]:.1f} times the "
        f"memory; target linear, {verdict(max(growth) <= COPIES * 1.2)}"
    ]
    if with_spark:
        note("Running Spark's History Server")
        runs[f"Spark, {size}"] = spark = typical(harness.spark_history_server, original, 3)
        if spark.jobs != ours.jobs:
            sys.exit(f"Spark gave {spark.jobs} jobs, and Vonk {ours.jobs}")
        gains = spark.open_seconds / ours.open_seconds, spark.peak_bytes / ours.peak_bytes
        verdicts.append(
            f"Spark takes {gains[0]:.1f} times the time and {gains[1]:.1f} times the memory; "
            f"target 10 each, {verdict(min(gains) >= 10)}"
        )
    print(f"\n{harness.describe_machine()}\n")
    harness.print_table(
        ["server", "start and list", "open", "CPU to open", "peak memory"],
        (
            [
                name,
                *map(show_seconds, (run.start_seconds, run.open_seconds, run.open_cpu_seconds)),
                f"{run.peak_bytes / 1e6:.0f} MB",
            ]
            for name, run in runs.items()
        ),
    )
    print("", *verdicts, sep="\n", flush=True)


def measure_event_log(repeats: int, scale: float) -> None:
    """Runs with and without the log take turns to go first, since a machine drifts and warms up."""
    data, answers = harness.reference_data(scale), harness.Answers()

    def measure(options: list[str]) -> harness.Times:
        output = harness.vonk().run(*options, PROGRAM, "run", data, *SHARE_OF_TWIN)
        return answers.medians("Vonk", harness.json_lines(output))

    program = harness.build("bench_status") / "bench_status"
    with tempfile.TemporaryDirectory() as folder:
        plain = ["--master=local[2]", f"--conf=spark.eventLog.dir={folder}"]
        set_ups = plain, [*plain, "--conf=spark.eventLog.enabled=true"]
        measure(plain)
        turns = [
            {i: measure(set_ups[i]) for i in (turn % 2, 1 - turn % 2)} for turn in range(repeats)
        ]
        bare, logged = (json.loads(harness.run(program, *where)) for where in ([], [folder]))
    times = {n: [median(turn[i][n] for turn in turns) for i in (0, 1)] for n in SHARE_OF_TWIN}
    times["all"] = [sum(pair[i] for pair in times.values()) for i in (0, 1)]
    print()
    harness.print_table(
        ["workload", "no event log", "event log", "cost"],
        (
            [name, show_seconds(off), show_seconds(on), f"{on / off - 1:+.1%}"]
            for name, (off, on) in times.items()
        ),
    )
    print(f"\nTarget under 3% in all, {verdict(times['all'][1] < 1.03 * times['all'][0])}")
    print(
        f"CPU for one task's events: {bare['posting_ns']} ns to post them, {bare['process_ns']} ns "
        f"with the store, {logged['process_ns']} ns with the event log too"
    )


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench history", description=__doc__)
    add = parser.add_argument
    add("--only", choices=["server", "event-log"], help="run one half")
    add("--repeats", type=int, default=5, help="runs of Vonk [5]")
    add("--no-spark", action="store_true", help="leave Spark out")
    add("--scale", type=float, default=1.0, help="the size of the workloads' inputs [1]")
    args = parser.parse_args()
    if args.only != "event-log":
        compare_servers(args.repeats, not args.no_spark)
    if args.only != "server":
        measure_event_log(args.repeats, args.scale)


if __name__ == "__main__":
    main()
