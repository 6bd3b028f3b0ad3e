"""Programs of other shapes than the reference workloads, on Vonk and on tuned Spark, in one run."""

import argparse
import json
from itertools import islice
from pathlib import Path

import harness
from harness import json_lines, note, show_seconds

PROGRAM = harness.ROOT / "bench/programs/shapes.py"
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
    args = parser.parse_args()
    data = harness.reference_data()
    write_events(data)
    answers = harness.Answers()

    def measure(engine: harness.Engine, *options: str) -> dict[str, float]:
        note(f"Running {engine.name}")
        output = engine.run("--master=local[2]", *options, PROGRAM, data, *args.only * args.repeats)
        return answers.medians(engine.name, json_lines(output))

    ours = measure(harness.vonk())
    spark = {} if args.no_spark else measure(harness.spark(), *harness.SPARK_TUNING)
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


if __name__ == "__main__":
    main()
