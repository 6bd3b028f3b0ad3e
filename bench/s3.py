"""Counts the lines of a large object in a local MinIO, beside curl fetching the same object."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import harness

sys.path.insert(0, str(harness.ROOT / "tests"))

from support.minio import Minio, minio

LINE = b"the quick brown fox jumps over the lazy dog, and the dog does not mind it at all\n"
PROGRAM = "import pyspark; print(pyspark.SparkContext().textFile('s3a://data/text').{})"
ACTIONS = ("count()", "map(len).count()")  # Only the second makes a Python string of each line.
ROUNDS = 7


def upload(server: Minio, folder: Path, lines: int) -> None:
    with open(folder / "text", "wb") as out:
        for start in range(0, lines, 10_000):
            out.write(LINE * min(10_000, lines - start))
    harness.run(*server.curl("/data/text", "--upload-file", folder / "text"))
    (folder / "text").unlink()
    os.sync()  # Or the first readers would share the machine with the writing.


def peak_memory(command: list[harness.Word], env: dict[str, str]) -> int:
    """From a run of its own, because looking costs time."""
    peak = 0
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, harness.pss_bytes(harness.process_tree(process.pid)))
            time.sleep(0.02)
    return peak


def measure(server: Minio, folder: Path, lines: int) -> None:
    engine = harness.vonk()
    env = {k: v for k, v in engine.env.items() if not k.startswith("AWS_")} | server.env
    commands = {"curl": server.curl("/data/text", "--output", os.devnull)}
    for number, action in enumerate(ACTIONS):
        program = folder / f"count{number}.py"
        program.write_text(PROGRAM.format(action))
        commands[f"Vonk, {action}"] = [*engine.submit, "--master=local[*]", program]

    runs: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            seconds, output = harness.timed(*command, env=env)
            if name != "curl" and int(output) != lines:
                sys.exit(f"{name} counted {output.strip()} lines of {lines}")
            runs[name].append(seconds)
    typical = {name: median(seconds) for name, seconds in runs.items()}

    harness.print_table(
        ["Reader", "Time", "MB/s", "Speed against curl", "Peak memory"],
        (
            [
                name,
                harness.show_seconds(seconds),
                f"{lines * len(LINE) / 1e6 / seconds:.0f}",
                f"{typical['curl'] / seconds:.0%}",
                f"{peak_memory(commands[name], env) / 1e6:.0f} MB",
            ]
            for name, seconds in typical.items()
        ),
    )
    print(f"\nWhole processes, median of {ROUNDS}. {harness.describe_machine()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    lines = parser.parse_args().megabytes * 10**6 // len(LINE)
    harness.run(harness.ROOT / "tests/clusters/s3/prepare", cwd=harness.ROOT)
    with tempfile.TemporaryDirectory() as name, minio(Path(name)) as server:
        upload(server, Path(name), lines)
        measure(server, Path(name), lines)


if __name__ == "__main__":
    main()
