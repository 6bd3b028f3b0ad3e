"""Time and peak memory of jobs that outgrow their budget.

First a 2 GB sort and a key with 40 million values, with 128 MB for each task. Then the reference
workloads, as they are and scaled up, in three set-ups whose answers must agree. Memory is the
highest resident size of any one process.
"""

import argparse
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import harness
from harness import Word, json_lines, note, show_seconds

WORKLOADS = ["wordcount", "sort", "group", "join", "pagerank"]
# A master, and each task's budget. In the second, both slots together have 512 MB.
SET_UPS = [("local[2]", "512m"), ("local[2]", "256m"), ("local-cluster[2,1,1024]", "512m")]


def peak_bytes(pid: int) -> int:
    try:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0
    return int(found[1]) * 1024 if found else 0


def measure(master: str, budget: str, *arguments: Word) -> tuple[Any, str]:
    """What the job printed, and its peak."""
    vonk = harness.vonk()
    note(f"Running {arguments[-1]} on {master} in {budget}")
    options = (f"--master={master}", f"--conf=spark.python.worker.memory={budget}")
    peak = 0
    with subprocess.Popen(
        (*vonk.submit, *options, *arguments), env=vonk.env, stdout=subprocess.PIPE, text=True
    ) as job:
        while job.poll() is None:
            peak = max(peak, *map(peak_bytes, harness.process_tree(job.pid)))
            time.sleep(0.1)
        output, _ = job.communicate()
    if job.returncode:
        sys.exit(f"{arguments[-1]} failed")
    return json_lines(output)[0], f"{peak / 2**20:.0f} MiB"


def measure_oversized() -> None:
    program, data = harness.ROOT / "bench/programs/oversized.py", harness.reference_data()
    rows = []
    for name in ("sort_2gb", "one_huge_key"):
        result, peak = measure("local[2]", "128m", program, data, name)
        rows.append([name, show_seconds(result["seconds"]), peak])
    harness.print_table(["local[2], 128m", "time", "peak"], rows)


def measure_scaled(scale: float) -> None:
    program = harness.PROGRAMS / "workloads.py"
    answers = {1: harness.Answers(), scale: harness.Answers()}

    def run(set_up: tuple[str, str], size: float, name: str) -> tuple[float, str]:
        result, peak = measure(*set_up, program, "run", harness.reference_data(size), name)
        return answers[size].medians(" in ".join(set_up), [result])[name], peak

    for set_up in SET_UPS:
        rows = []
        for name in WORKLOADS:
            (small, _), (large, peak) = run(set_up, 1, name), run(set_up, scale, name)
            growth = f"{large / small / scale:.2f}"
            rows.append([name, show_seconds(small), show_seconds(large), growth, peak])
        print()
        head = [", ".join(set_up), "scale 1", f"scale {scale:g}", "growth per record", "peak"]
        harness.print_table(head, rows)


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench memory", description=__doc__)
    parser.add_argument(
        "--scale", type=float, default=10, help="of the larger inputs; 0 for none [10]"
    )
    scale = parser.parse_args().scale
    print(harness.describe_machine(), end="\n\n")
    measure_oversized()
    if scale:
        measure_scaled(scale)


if __name__ == "__main__":
    main()
