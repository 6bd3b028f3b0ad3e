"""The reference workloads on Vonk, as a plain Python twin, and on Spark, in one run.

Every answer is checked against the twin's. Spark runs with its defaults and tuned, and the better
time counts. Other benchmarks are run by name: ./dev bench NAME.
"""

import argparse
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import harness
from harness import Engine, chart, json_lines, note, show_seconds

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

Times = dict[str, float]


class Workloads:
    """Runs workloads.py, and holds every run to the answers of the first."""

    def __init__(self, names: list[str], scale: float) -> None:
        self.names = names
        self.program = harness.reference_program("workloads.py")
        needs_data = any(name in SHARE_OF_TWIN for name in names)
        self.data = harness.reference_data(scale) if needs_data else harness.WORK
        self.answers = harness.Answers()

    def beside_twin(self, engine: Engine, options: Sequence[str], repeats: int) -> list[Times]:
        """The twin's times and the engine's. They take turns, because a machine's speed drifts."""
        plain: list[harness.Word] = [engine.python, self.program, "plain", self.data, *self.names]
        turns = [
            (self.medians("the twin", lambda: harness.run(*plain), 1), self.on(engine, options, 1))
            for _ in range(repeats)
        ]
        return [{n: median(run[n] for run in runs) for n in self.names} for runs in zip(*turns)]

    def on(self, engine: Engine, options: Sequence[str], repeats: int) -> Times:
        arguments: list[harness.Word] = [*options, self.program, "run", self.data, *self.names]
        return self.medians(engine.name, lambda: engine.run(*arguments), repeats)

    def medians(self, who: str, run_once: Callable[[], str], repeats: int) -> Times:
        results = []
        for repeat in range(repeats if self.names else 0):
            note(f"Running {who}" + f", {repeat + 1} of {repeats}" * (repeats > 1))
            results += json_lines(run_once())
        return self.answers.medians(who, results)


def hello_seconds(engine: Engine, options: Sequence[str], repeats: int) -> float:
    note(f"Running hello on {engine.name}")
    command = (*engine.submit, *options, harness.reference_program("hello.py"))
    runs = [harness.timed(*command, env=engine.env) for _ in range(repeats)]
    if any(HELLO_ANSWER not in output.splitlines() for _, output in runs):
        sys.exit(f"hello: {engine.name} gave {runs}, not {HELLO_ANSWER}")
    return median(seconds for seconds, _ in runs)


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
        {True: "met", False: "MISSED", None: ""}[met],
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
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    workloads = Workloads([name for name in args.only if name != "hello"], args.scale)
    vonk = harness.vonk()
    memory: dict[str, float] = {}

    def with_hello(times: Times, engine: Engine, options: list[str], hellos: int) -> Times:
        if "hello" in args.only:
            times["hello"] = hello_seconds(engine, options, hellos)
            held = hello_megabytes(engine, options)
            memory[engine.name] = min(held, memory.get(engine.name, held))
        return times

    master = f"--master={args.master}"
    options = [master, *(f"--conf={pair}" for pair in args.conf)]
    twin, ours = workloads.beside_twin(vonk, options, args.repeats)
    ours = with_hello(ours, vonk, options, 15)
    peers = []
    for options in [] if args.no_spark else [[master], [master, *harness.SPARK_TUNING]]:
        times = workloads.on(harness.spark(), options, args.spark_repeats)
        peers.append(with_hello(times, harness.spark(), options, 3))
    spark = {name: min(times[name] for times in peers) for name in ours if peers}

    print(
        f"\n{harness.describe_machine()}; {args.master}, scale {args.scale:g}. All answers agree.\n"
    )
    harness.print_table(
        ["workload", "Vonk", "twin", "Spark", "Vonk / twin", "Spark / Vonk", "target", ""],
        [row(name, ours[name], twin.get(name), spark.get(name)) for name in args.only],
    )
    if args.chart:
        everyone = {"Vonk": ours, "plain Python": twin, "Spark": spark}
        drawn = [name for name in args.only if name in SHARE_OF_TWIN]
        groups = {n: {who: times[n] for who, times in everyone.items() if times} for n in drawn}
        args.chart.write_text(chart.bars(groups))
    print()
    if "tasks" in ours:
        print(f"tasks: {TINY_TASKS / ours['tasks']:,.0f} a second")
    if "jobs" in ours:
        print(f"jobs: {show_seconds(ours['jobs'] / TINY_JOBS)} each")
    if memory:
        figures = ", ".join(f"{name} {held:.0f} MB" for name, held in memory.items())
        verdict = "met" if memory["Vonk"] < HELLO_MEMORY_MB else "MISSED"
        print(
            f"hello, PSS of all processes: {figures}; target under {HELLO_MEMORY_MB} MB, {verdict}"
        )


if __name__ == "__main__":
    main()
