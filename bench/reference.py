"""The reference workloads on Vonk, as a plain Python twin, and on Spark, in one run.

Every answer is checked against the twin's. Spark runs with its defaults and tuned, and the better
time counts. Other benchmarks are run by name: ./dev bench NAME.
"""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from statistics import median

import harness
from harness import Engine, Times, baseline, chart, note, show_seconds, verdict

PROGRAM, HELLO = harness.PROGRAMS / "workloads.py", harness.PROGRAMS / "hello.py"
SHARE_OF_TWIN = {"wordcount": 0.3, "sort": 0.4, "group": 0.4, "join": 0.6, "pagerank": 0.6}
TIMES_SPARK = {"tasks": 500, "jobs": 150, "hello": 60}
HELLO_MEMORY_MB = 60
HELLO_ANSWER = "5050"
TINY_TASKS, TINY_JOBS = 2000, 100
HELLO_THEN_WAIT = """
import os, time
from pyspark import SparkContext

with SparkContext() as sc:
    print(sc.parallelize(range(100), 2).map(lambda x: x + 1).sum(), flush=True)
    while os.path.exists(__file__):
        time.sleep(0.05)
"""


def hello_seconds(engines: Sequence[Engine], options: Sequence[str], repeats: int) -> Times:
    """By engine. They take turns."""
    note(f"Running hello on {' and '.join(engine.name for engine in engines)}")
    times: dict[str, list[float]] = {engine.name: [] for engine in engines}
    for engine in [*engines] * repeats:
        seconds, output = harness.timed(*engine.submit, *options, HELLO, env=engine.env)
        if HELLO_ANSWER not in output.splitlines():
            sys.exit(f"hello: {engine.name} gave {output}, not {HELLO_ANSWER}")
        times[engine.name].append(seconds)
    return {name: median(seconds) for name, seconds in times.items()}


def hello_megabytes(engine: Engine, options: Sequence[str]) -> float:
    """The memory of all its processes once the job is done and before the context stops."""
    program = harness.WORK / "hello_then_wait.py"
    program.write_text(HELLO_THEN_WAIT)
    command = (*engine.submit, *options, program)
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(command, env=engine.env, stdout=pipe, stderr=nowhere) as job:
        assert job.stdout is not None
        if not any(line.decode().strip() == HELLO_ANSWER for line in job.stdout):
            sys.exit(f"hello failed on {engine.name}")
        held = harness.pss_bytes(harness.process_tree(job.pid))
        program.unlink()  # Its signal to go on: Spark gives a program no standard input.
        job.communicate()
    return held / 1e6


def row(name: str, ours: float, twin: float | None, spark: float | None) -> list[str]:
    if name in SHARE_OF_TWIN and twin:
        target = f"{SHARE_OF_TWIN[name]} x twin"
        met: bool | None = ours <= SHARE_OF_TWIN[name] * twin
    else:
        target, twin = f"{TIMES_SPARK[name]} x Spark", None
        met = spark / ours >= TIMES_SPARK[name] if spark else None
    return [
        name,
        *map(show_seconds, (ours, twin, spark)),
        f"{ours / twin:.2f}" if twin else "",
        f"{spark / ours:.1f}" if spark else "",
        target,
        "" if met is None else verdict(met),
    ]


def parse_arguments() -> argparse.Namespace:
    known = [*SHARE_OF_TWIN, *TIMES_SPARK]
    others = sorted(path.stem for path in Path(__file__).parent.glob("*.py"))
    parser = argparse.ArgumentParser(
        "./dev bench", description=__doc__, epilog=f"Names: {', '.join(others)}."
    )
    add = parser.add_argument
    add("--only", nargs="+", choices=known, default=known, metavar="W", help=", ".join(known))
    add("--repeats", type=int, default=3, help="runs of Vonk and the twin [3]")
    add("--spark-repeats", type=int, default=1, help="runs of each set-up of Spark [1]")
    add("--no-spark", action="store_true", help="leave Spark out")
    add("--scale", type=float, default=1.0, help="the size of the inputs [1]")
    add("--master", default="local[2]", help="for both engines [local[2]]")
    add("--conf", action="append", default=[], metavar="KEY=VALUE", help="a setting for Vonk")
    add("--chart", type=Path, metavar="FILE", help="draw the data workloads' times as SVG")
    baseline.add_option(parser)
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    names = [name for name in args.only if name != "hello"]
    needs_data = any(name in SHARE_OF_TWIN for name in names)
    data = harness.reference_data(args.scale) if needs_data else harness.WORK
    answers = harness.Answers()
    memory: dict[str, float] = {}

    def measure(engines: list[Engine], options: list[str], is_vonk: bool) -> dict[str, Times]:
        plain = partial(harness.run, engines[0].python, PROGRAM, "plain", data, *names)
        runs = {"the twin": plain} if is_vonk else {}
        for engine in engines:
            runs[engine.name] = partial(engine.run, *options, PROGRAM, "run", data, *names)
        repeats = args.repeats if is_vonk else args.spark_repeats
        times = answers.in_turns(runs, repeats if names else 0)
        if "hello" in args.only:
            for who, seconds in hello_seconds(engines, options, 15 if is_vonk else 3).items():
                times[who]["hello"] = seconds
            for engine in engines:
                held = hello_megabytes(engine, options)
                memory[engine.name] = min(held, memory.get(engine.name, held))
        return times

    master = f"--master={args.master}"
    settings = [f"--conf={pair}" for pair in args.conf]
    times = measure(baseline.engines(args.baseline), [master, *settings], is_vonk=True)
    twin, ours = times["the twin"], times["Vonk"]
    set_ups = [] if args.no_spark else [[master], [master, *harness.SPARK_TUNING]]
    peers = [measure([harness.spark()], set_up, is_vonk=False)["Spark"] for set_up in set_ups]
    spark = {name: min(peer[name] for peer in peers) for name in ours if peers}

    print(
        f"\n{harness.describe_machine()}; {args.master}, scale {args.scale:g}. All answers agree.\n"
    )
    harness.print_table(
        ["workload", "Vonk", "twin", "Spark", "Vonk / twin", "Spark / Vonk", "target", ""],
        [row(name, ours[name], twin.get(name), spark.get(name)) for name in args.only],
    )
    baseline.print_comparison(times)
    if args.chart:
        everyone = {"Vonk": ours, "plain Python": twin, "Spark": spark}
        drawn = [name for name in args.only if name in SHARE_OF_TWIN]
        groups = {n: {who: each[n] for who, each in everyone.items() if each} for n in drawn}
        args.chart.write_text(chart.bars(groups))
    print()
    if "tasks" in ours:
        print(f"tasks: {TINY_TASKS / ours['tasks']:,.0f} a second")
    if "jobs" in ours:
        print(f"jobs: {show_seconds(ours['jobs'] / TINY_JOBS)} each")
    if memory:
        figures = ", ".join(f"{name} {held:.0f} MB" for name, held in memory.items())
        met = verdict(memory["Vonk"] < HELLO_MEMORY_MB)
        print(f"hello, PSS of all processes: {figures}; target under {HELLO_MEMORY_MB} MB, {met}")


if __name__ == "__main__":
    main()
