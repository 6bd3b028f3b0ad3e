"""Programs of other shapes than the reference workloads, on Vonk and on tuned Spark, in one run."""

import argparse
import json
from functools import partial
from itertools import islice
from pathlib import Path

import harness
from harness import baseline, show_seconds

PROGRAM = harness.PROGRAMS / "shapes.py"
NAMES = [
    *("tuple_keys", "dict_values", "class_values", "cached_namedtuples", "dates"),
    *("kmeans", "json_lines", "hot_key", "wide_shuffle", "broadcast", "shared_object"),
]
EVENTS = 1_000_000


def write_events(data: Path) -> None:
    if (data / "events").exists():
        return
    with open(data / "orders") as orders, open(data / "events.draft", "w") as out:
        for line in islice(orders, EVENTS):
            user, amount = map(int, line.split(","))
            event = {"user": {"id": user, "region": f"r{user % 97}"}, "amount": amount, "ok": True}
            print(json.dumps(event), file=out)
    (data / "events.draft").rename(data / "events")


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench shapes", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES, metavar="W")
    parser.add_argument("--repeats", type=int, default=1, help="runs on each engine [1]")
    parser.add_argument("--no-spark", action="store_true", help="leave Spark out")
    parser.add_argument("--scale", type=float, default=1.0, help="the size of the input files [1]")
    baseline.add_option(parser)
    args = parser.parse_args()
    data = harness.reference_data(args.scale)
    write_events(data)

    program: list[harness.Word] = ["--master=local[2]", PROGRAM, data, *args.only]
    runs = {e.name: partial(e.run, *program) for e in baseline.engines(args.baseline)}
    if not args.no_spark:
        runs["Spark"] = partial(harness.spark().run, *harness.SPARK_TUNING, *program)
    times = harness.Answers().in_turns(runs, args.repeats)
    ours, spark = times["Vonk"], times.get("Spark", {})
    print(f"\n{harness.describe_machine()}. All answers agree.\n")
    harness.print_table(
        ["workload", "Vonk", "Spark", "Spark / Vonk"],
        [
            [
                n,
                show_seconds(ours[n]),
                show_seconds(spark.get(n)),
                f"{spark[n] / ours[n]:.2f}" if spark else "",
            ]
            for n in args.only
        ],
    )
    baseline.print_comparison(times)


if __name__ == "__main__":
    main()
