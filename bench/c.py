"""The C API beside Spark's Java API, a hand-written threaded program and GNU sort, in one run.

Every answer must agree. Spark runs each workload four times in one JVM, with Java's serializer and
with Kryo; the first run only warms it up, and the better serializer counts.
"""

import argparse
import os
import shutil
import sys
import zlib
from pathlib import Path
from statistics import median

import harness
from harness import json_lines, note, show_seconds

NAMES = ["wordcount", "sort"]
SPARK_SET_UPS = [[], ["--conf=spark.serializer=org.apache.spark.serializer.KryoSerializer"]]


def java_program() -> Path:
    folder = harness.WORK / "java"
    jars = Path(harness.spark().variables["SPARK_HOME"], "jars", "*")
    source = harness.ROOT / "bench/programs/Workloads.java"
    harness.run("javac", "-proc:none", "-cp", jars, "-d", folder / "classes", source)
    harness.run("jar", "cf", folder / "workloads.jar", "-C", folder / "classes", ".")
    return folder / "workloads.jar"


def sorted_file_seconds(program: Path, data: Path, repeats: int) -> tuple[float, float]:
    """Whole processes that write the sorted lines: Vonk's time, and GNU sort's."""
    ours, theirs = harness.WORK / "sorted", harness.WORK / "sorted.txt"
    gnu_sort = ("sort", "--parallel=2", "--buffer-size=2G", "-o", theirs, data / "records")
    times = []
    for _ in range(repeats):
        shutil.rmtree(ours, ignore_errors=True)
        theirs.unlink(missing_ok=True)
        first, _ = harness.timed(program, data, "sort-to", ours)
        second, _ = harness.timed(*gnu_sort, env={**os.environ, "LC_ALL": "C"})
        times.append((first, second))
    checksum = 0
    for part in sorted(ours.glob("part-*")):
        checksum = zlib.crc32(part.read_bytes().replace(b"\t", b","), checksum)
    if checksum != zlib.crc32(theirs.read_bytes()):
        sys.exit("Vonk and GNU sort wrote different lines")
    shutil.rmtree(ours)
    theirs.unlink()
    return median(first for first, _ in times), median(second for _, second in times)


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench c", description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="runs of each native program [5]")
    parser.add_argument("--no-spark", action="store_true", help="leave Spark out")
    args = parser.parse_args()
    build = harness.build("bench_workloads", "bench_threaded_wordcount")
    program, data = build / "bench_workloads", harness.reference_data()
    harness.WORK.mkdir(parents=True, exist_ok=True)
    answers = harness.Answers()

    note("Running the native programs")
    rounds = [
        (
            harness.run(program, data, *NAMES, "tasks"),
            harness.run(build / "bench_threaded_wordcount", data / "text"),
        )
        for _ in range(args.repeats)
    ]
    ours = answers.medians("Vonk", json_lines("".join(output for output, _ in rounds)))
    by_hand = answers.medians(
        "the threaded program", json_lines("".join(output for _, output in rounds))
    )
    to_file, gnu_sort = sorted_file_seconds(program, data, args.repeats)
    rows = [
        ("wordcount", ours["wordcount"], "two threads, by hand", by_hand["wordcount"], 1 / 1.5),
        ("sort to a file", to_file, "GNU sort", gnu_sort, 1),
    ]

    peers = []
    for options in [] if args.no_spark else SPARK_SET_UPS:
        note(f"Running Spark {' '.join(options)}")
        submit = ("--master=local[2]", *harness.SPARK_TUNING, *options, "--class=Workloads")
        results = json_lines(harness.spark().run(*submit, java_program(), data, *NAMES * 4))
        peers.append(answers.medians("Spark", results[len(NAMES) :]))
    rows += [
        (n, ours[n], "Spark, in Java", min(times[n] for times in peers), 5) for n in NAMES if peers
    ]

    print(f"\n{harness.describe_machine()}. All answers agree.\n")
    harness.print_table(
        ["workload", "Vonk", "peer", "its time", "peer / Vonk", "target", ""],
        [
            [
                name,
                show_seconds(vonk),
                peer,
                show_seconds(other),
                f"{other / vonk:.2f}",
                f"{target:.2f}",
                "met" if other / vonk >= target else "MISSED",
            ]
            for name, vonk, peer, other, target in rows
        ],
    )
    rate = answers.known["tasks"][0] / ours["tasks"]
    print(
        f"\nempty tasks: {rate:,.0f} a second; target 200,000, {'met' if rate >= 2e5 else 'MISSED'}"
    )


if __name__ == "__main__":
    main()
