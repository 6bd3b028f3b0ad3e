"""A standalone cluster on loopback, beside Spark's: start-up, idle memory and 1,000 workers."""

import argparse
import contextlib
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import Engine, Word

TEST_WORKERS = 1000
PROGRAM = """
from pyspark import SparkContext

with SparkContext() as sc:
    print(sc.parallelize(range(100), 2).sum(), flush=True)
"""
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass
class Cluster:
    engine: Engine
    env: dict[str, str]
    url: str
    page: str
    pids: list[int]

    def read_state(self) -> bytes:
        with OPENER.open(f"{self.page}/json/", timeout=60) as answer:
            return bytes(answer.read())

    def wait_until_idle(self) -> None:
        deadline = time.monotonic() + 300
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError, ValueError):
                state = json.loads(self.read_state())
                if state["aliveworkers"] and not state["coresused"]:
                    return
            time.sleep(0.1)
        sys.exit(f"{self.engine.name}'s cluster did not become ready")


@contextlib.contextmanager
def background(*command: Word, env: dict[str, str]) -> Iterator["subprocess.Popen[str]"]:
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, text=True, **pipes) as process:  # type: ignore[call-overload]
        try:
            yield process
        finally:
            process.terminate()


def free_port() -> str:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return str(listener.getsockname()[1])


def daemon_command(engine: Engine, role: str) -> list[Word]:
    launcher = Path(engine.submit[0])
    if engine.name == "Vonk":
        return [launcher, role]
    main = f"org.apache.spark.deploy.{role}.{role.title()}"
    return ["bash", launcher.with_name("spark-class"), main]


@contextlib.contextmanager
def start_cluster(engine: Engine, folder: Path) -> Iterator[Cluster]:
    port, page_port = free_port(), free_port()
    url = f"spark://127.0.0.1:{port}"
    env = engine.env | {
        "VONK_KEY_FILE": str(folder / "key"),
        "SPARK_MASTER_OPTS": f"-Dspark.master.rest.port={free_port()}",
    }
    master = ["--host", "127.0.0.1", "--port", port, "--webui-port", page_port]
    worker = ["--cores", "2", "--memory", "2g", "--work-dir", str(folder / engine.name), url]
    with (
        background(*daemon_command(engine, "master"), *master, env=env) as first,
        background(*daemon_command(engine, "worker"), *worker, env=env) as second,
    ):
        cluster = Cluster(
            engine, env, url, f"http://127.0.0.1:{page_port}", [first.pid, second.pid]
        )
        cluster.wait_until_idle()
        yield cluster


def seconds_to_first_result(cluster: Cluster, program: Path) -> float:
    began = time.perf_counter()
    with background(
        *cluster.engine.submit, "--master", cluster.url, program, env=cluster.env
    ) as job:
        assert job.stdout
        answer = job.stdout.readline().strip()
        seconds = time.perf_counter() - began
        job.wait()
    if answer != "4950":
        sys.exit(f"{cluster.engine.name} answered {answer!r}")
    cluster.wait_until_idle()
    return seconds


def resident_megabytes(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) * 1024 / 1e6


def seconds_for_state(cluster: Cluster) -> list[float]:
    program = harness.build("bench_test_workers") / "bench_test_workers"
    with background(program, cluster.url, str(TEST_WORKERS), env=cluster.env) as workers:
        if not workers.stdout or workers.stdout.readline() != "ready\n":
            sys.exit("The test workers did not register")
        samples = []
        for _ in range(50):
            began = time.perf_counter()
            state = cluster.read_state()
            samples.append(time.perf_counter() - began)
        assert json.loads(state)["aliveworkers"] == TEST_WORKERS + 1
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench cluster", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="submissions; the median counts")
    parser.add_argument("--no-spark", action="store_true", help="measure Vonk alone")
    options = parser.parse_args()

    first_result, memory = {}, {}
    with tempfile.TemporaryDirectory() as name:
        program = Path(name, "program.py")
        program.write_text(PROGRAM)
        for engine in [harness.vonk()] + ([] if options.no_spark else [harness.spark()]):
            with start_cluster(engine, Path(name)) as cluster:
                runs = [seconds_to_first_result(cluster, program) for _ in range(options.runs)]
                first_result[engine.name] = statistics.median(runs)
                memory[engine.name] = [resident_megabytes(pid) for pid in cluster.pids]
                if engine.name == "Vonk":
                    samples = seconds_for_state(cluster)

    def idle(role: int) -> list[str]:
        return [f"{memory[e][role]:.1f} MB" if e in memory else "" for e in ("Vonk", "Spark")]

    show, ours, theirs = harness.show_seconds, first_result["Vonk"], first_result.get("Spark")
    ratio = f"1/20 of Spark; is 1/{theirs / ours:.0f}" if theirs else "1/20 of Spark"
    print(harness.describe_machine())
    harness.print_table(
        ["Measure", "Vonk", "Spark", "Target"],
        [
            ["Submit to first result", show(ours), show(theirs), ratio],
            ["Idle master, resident", *idle(0), "15 MB"],
            ["Idle worker, resident", *idle(1), "15 MB"],
            ["/json/ of 1,000 workers, median", show(statistics.median(samples)), "", "50 ms"],
            ["/json/ of 1,000 workers, slowest", show(max(samples)), "", "50 ms"],
        ],
    )


if __name__ == "__main__":
    main()
