"""Programs as people write them, on Vonk and on tuned Spark, beside DuckDB on the same files.

All three run on two threads or slots, and every answer is checked against DuckDB's.
"""

import argparse
from functools import partial
from statistics import geometric_mean

import harness
from harness import Times, baseline, show_seconds, verdict

PROGRAM = harness.PROGRAMS / "everyday.py"
NAMES = ["words", "averages", "genres", "revenue", "pricing", "traffic", "errors", "circle"]
DUCKDB_VERSION = "2.0.1"
MEAN_OF_DUCKDB, MOST_OF_DUCKDB, MEAN_TIMES_SPARK = 1.0, 2.5, 8


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev bench everyday", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=NAMES, default=NAMES, metavar="P", help=", ".join(NAMES))
    add("--repeats", type=int, default=3, help="runs of Vonk and DuckDB [3]")
    add("--spark-repeats", type=int, default=1, help="runs of Spark [1]")
    add("--no-spark", action="store_true", help="leave Spark out")
    add("--scale", type=float, default=1.0, help="the size of the inputs [1]")
    add("--conf", action="append", default=[], metavar="KEY=VALUE", help="a setting for Vonk")
    baseline.add_option(parser)
    return parser.parse_args()


def print_results(ours: Times, duckdb: Times, spark: Times) -> None:
    of_duckdb = {name: seconds / duckdb[name] for name, seconds in ours.items()}
    gains = {name: seconds / ours[name] for name, seconds in spark.items()}
    harness.print_table(
        ["program", "Vonk", "DuckDB", "Spark", "Vonk / DuckDB", "Spark / Vonk"],
        [
            [
                name,
                *(show_seconds(times.get(name)) for times in (ours, duckdb, spark)),
                f"{of_duckdb[name]:.2f}",
                f"{gains[name]:.1f}" if gains else "",
            ]
            for name in ours
        ],
    )
    mean, worst = geometric_mean(of_duckdb.values()), max(of_duckdb.values())
    rows = [
        ("Vonk / DuckDB, geometric mean", mean, f"<= {MEAN_OF_DUCKDB}", mean <= MEAN_OF_DUCKDB),
        ("Vonk / DuckDB, at worst", worst, f"<= {MOST_OF_DUCKDB}", worst <= MOST_OF_DUCKDB),
    ]
    if gains:
        gain = geometric_mean(gains.values())
        target = f">= {MEAN_TIMES_SPARK}"
        rows.append(("Spark / Vonk, geometric mean", gain, target, gain >= MEAN_TIMES_SPARK))
    print()
    harness.print_table(
        ["", "measured", "target", ""],
        [[title, f"{ratio:.2f}", target, verdict(met)] for title, ratio, target, met in rows],
    )


def main() -> None:
    args = parse_arguments()
    data = harness.inputs(PROGRAM, args.scale)
    folder = harness.python_environment(harness.CACHE / "duckdb", f"duckdb=={DUCKDB_VERSION}")
    program: list[harness.Word] = ["--master=local[2]", PROGRAM, "run", data, *args.only]
    settings = [f"--conf={pair}" for pair in args.conf]

    runs = {
        "DuckDB": partial(harness.run, folder / "bin/python", PROGRAM, "duckdb", data, *args.only)
    }
    for engine in baseline.engines(args.baseline):
        runs[engine.name] = partial(engine.run, *settings, *program)
    answers = harness.Answers()
    times = answers.in_turns(runs, args.repeats)
    if not args.no_spark:
        spark = partial(harness.spark().run, *harness.SPARK_TUNING, *program)
        times |= answers.in_turns({"Spark": spark}, args.spark_repeats)

    print(f"\n{harness.describe_machine()}; scale {args.scale:g}. All answers agree.\n")
    print_results(times["Vonk"], times["DuckDB"], times.get("Spark", {}))
    baseline.print_comparison(times)


if __name__ == "__main__":
    main()
