"""What an iteration costs early and late in a long loop that caches each result."""

import argparse

import harness
from harness import baseline, json_lines

PROGRAM = harness.PROGRAMS / "cached_loop.py"
ITERATIONS = [200, 400, 1000, 2000]


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench loop", description=__doc__)
    baseline.add_option(parser)
    args = parser.parse_args()
    rows = [
        [engine.name, result["name"], *(f"{ms:.2f} ms" for ms in result["ms"])]
        for engine in baseline.engines(args.baseline)
        for result in json_lines(engine.run("--master=local[2]", PROGRAM, *map(str, ITERATIONS)))
    ]
    print(f"\n{harness.describe_machine()}. Each is the median of the last 100.\n")
    harness.print_table(["", "step", *(f"at {count:,}" for count in ITERATIONS)], rows)


if __name__ == "__main__":
    main()
