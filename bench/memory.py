"""Time and peak memory of jobs that outgrow their budget.

First a 2 GB sort and a key with 40 million values, in 128 MB. Then the reference workloads in the
default 512 MB, as they are and scaled up. Memory is the highest resident size of any one process.
"""

import argparse
import re
import subprocess
import sys
import time
from pathlib import Path

import harness
from harness import Word, json_lines, note, show_seconds

WORKLOADS = ["wordcount", "sort", "group", "join", "pagerank"]


def peak_bytes(pid: int) -> int:
    try:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0
    return int(found[1]) * 1024 if found else 0


def measure(*arguments: Word) -> tuple[float, str]:
    """The job's own seconds, and its peak."""
    vonk = harness.vonk()
    note(f"Running {arguments[-1]}")
    peak = 0
    with subprocess.Popen(
        (*vonk.submit, *arguments), env=vonk.env, stdout=subprocess.PIPE, text=True
    ) as job:
        while job.poll() is None:
            peak = max(peak, *map(peak_bytes, harness.process_tree(job.pid)))
            time.sleep(0.1)
        output, _ = job.communicate()
    if job.returncode:
        sys.exit(f"{arguments[-1]} failed")
    return json_lines(output)[0]["seconds"], f"{peak / 1e6:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench memory", description=__doc__)
    parser.add_argument(
        "--scale", type=float, default=10, help="of the larger inputs; 0 for none [10]"
    )
    parser.add_argument("--master", default="local[2]")
    args = parser.parse_args()
    master, data = f"--master={args.master}", harness.reference_data()

    oversized = []
    for name in ("sort_2gb", "one_huge_key"):
        program = harness.ROOT / "bench/programs/oversized.py"
        seconds, peak = measure(
            master, "--conf=spark.python.worker.memory=128m", program, data, name
        )
        oversized.append([name, show_seconds(seconds), peak])

    scaled = []
    for name in WORKLOADS if args.scale else []:
        command = (master, harness.reference_program("workloads.py"), "run")
        small, _ = measure(*command, data, name)
        large, peak = measure(*command, harness.reference_data(args.scale), name)
        scaled.append(
            [
                name,
                show_seconds(small),
                show_seconds(large),
                f"{large / small / args.scale:.2f}",
                peak,
            ]
        )

    print(f"\n{harness.describe_machine()}; {args.master}\n")
    harness.print_table(["in 128 MB", "time", "peak"], oversized)
    if scaled:
        print()
        harness.print_table(
            ["in 512 MB", "scale 1", f"scale {args.scale:g}", "growth per record", "peak"], scaled
        )


if __name__ == "__main__":
    main()
