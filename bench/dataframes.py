"""Programs that mix RDDs and DataFrames, on Vonk and on Spark in one run, with checked answers.

Then Vonk alone runs the large workloads at ten times the size, and its memory is watched.
"""

import argparse
import dataclasses
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

import harness
from harness import Engine, note, show_seconds, verdict

PROGRAM = harness.PROGRAMS / "frames.py"
WORKLOADS = ("parquet_to_rdd", "rdd_to_parquet", "csv_group_by")
ROWS = 10_000_000
START_RATIO, START_REPEATS = 1.1, 31
TIMES_SPARK = {"small": 8, **dict.fromkeys(WORKLOADS, 3)}
SAIL_MB, DRIVER_MB, TASK_MB = 512, 400, 400  # The limits in docs/dataframes.md.


def extra() -> list[str]:
    line = re.search(r"^sql = (.*)", (harness.ROOT / "pyproject.toml").read_text(), re.MULTILINE)
    assert line is not None
    return re.findall('"(.*?)"', line[1])


def vonk_with_extra(installed: Path | None) -> Engine:
    folder = installed or harness.python_environment(harness.WORK / "sql", "cloudpickle", *extra())
    if installed is None:
        note("Building with link-time optimisation")
        harness.run(harness.ROOT / "dev", "install", "release", folder)
    return Engine("Vonk", folder, (folder / "bin" / "vonk", "submit"))


def inputs(vonk: Engine, rows: int) -> Path:
    folder = harness.CACHE / f"frames-{rows}"
    if not (folder / "csv" / "_SUCCESS").exists():
        note(f"Writing the inputs into {folder}")
        vonk.run(PROGRAM, "make", folder, str(rows))
    return folder


def process_seconds(
    engines: Sequence[Engine], action: str, answer: object, repeats: int
) -> harness.Times:
    """Of the whole process, by engine."""
    times: dict[str, list[float]] = {engine.name: [] for engine in engines}
    for engine in [*engines] * repeats:
        seconds, output = harness.timed(*engine.submit, PROGRAM, action, ".", env=engine.env)
        if harness.json_lines(output) != [{"answer": answer}]:
            sys.exit(f"{action}: {engine.name} gave {output}")
        times[engine.name].append(seconds)
    return {name: median(seconds) for name, seconds in times.items()}


def print_start(with_extra: Engine) -> None:
    without = dataclasses.replace(harness.vonk(), name="without")
    ours, bare = process_seconds([with_extra, without], "start", 6, START_REPEATS).values()
    harness.print_table(
        ["", "with the extra", "without", "ratio", ""],
        [
            [
                "a job of RDDs alone",
                *map(show_seconds, (ours, bare)),
                f"{ours / bare:.2f}",
                verdict(ours / bare <= START_RATIO),
            ]
        ],
    )


def peak_megabytes(vonk: Engine, name: str, rows: int) -> tuple[float, float]:
    """The seconds that a workload takes, and the most that all its processes hold."""
    note(f"Running {name} on {rows:,} rows")
    limit = f"--conf=vonk.sql.memory={SAIL_MB}m"
    command = (*vonk.submit, limit, PROGRAM, "run", inputs(vonk, rows), str(rows), name)
    peak = 0
    with subprocess.Popen(command, env=vonk.env, stdout=subprocess.PIPE, text=True) as job:
        while job.poll() is None:
            peak = max(peak, harness.pss_bytes(harness.process_tree(job.pid)))
            time.sleep(0.2)
        results = harness.json_lines(job.communicate()[0])
    if job.returncode != 0:
        sys.exit(f"{name} failed on {rows:,} rows")
    return results[0]["seconds"], peak / 1e6


def print_times(times: dict[str, harness.Times]) -> None:
    rows = []
    for name, ours in times["Vonk"].items():
        theirs, target = times.get("Spark", {}).get(name), TIMES_SPARK[name]
        ratio = [f"{theirs / ours:.1f}", verdict(theirs / ours >= target)] if theirs else ["", ""]
        rows.append([name, show_seconds(ours), show_seconds(theirs), str(target), *ratio])
    harness.print_table(["workload", "Vonk", "Spark", "target", "times as quick", ""], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="1 is ten million rows")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--slots", type=int, default=2, help="of the local master")
    parser.add_argument("--no-spark", action="store_true")
    parser.add_argument("--no-large", action="store_true", help="leave out the ten-times run")
    parser.add_argument("--installed", type=Path, help="an environment with Vonk and its extra")
    options = parser.parse_args()
    rows, master = int(ROWS * options.scale), f"--master=local[{options.slots}]"

    vonk = vonk_with_extra(options.installed)
    engines = [vonk]
    if not options.no_spark:
        spark = harness.spark()
        engines.append(dataclasses.replace(spark, submit=(*spark.submit, *harness.SPARK_TUNING)))
    engines = [dataclasses.replace(each, submit=(*each.submit, master)) for each in engines]
    arguments = (PROGRAM, "run", inputs(engines[0], rows), str(rows), *WORKLOADS)
    runs = {engine.name: partial(engine.run, *arguments) for engine in engines}
    times = harness.Answers().in_turns(runs, options.repeats)
    small = process_seconds(engines, "small", ["b 200", "a 300"], max(5, options.repeats))
    for name, seconds in small.items():
        times[name]["small"] = seconds
    print(f"{harness.describe_machine()}; {rows:,} rows\n")
    print_times(times)
    print()
    print_start(vonk)

    if not options.no_large:
        limit = SAIL_MB + DRIVER_MB + TASK_MB * options.slots
        found = {name: peak_megabytes(engines[0], name, rows * 10) for name in WORKLOADS}
        print()
        harness.print_table(
            [f"on {rows * 10:,} rows", "time", "memory", "limit", ""],
            [
                [
                    name,
                    show_seconds(seconds),
                    f"{peak:.0f} MB",
                    f"{limit} MB",
                    verdict(peak <= limit),
                ]
                for name, (seconds, peak) in found.items()
            ],
        )


if __name__ == "__main__":
    main()
