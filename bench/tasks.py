"""How short a Python task can be: the share of two slots that tasks of each length keep busy."""

import argparse

import harness
from harness import json_lines, note

PROGRAM = harness.ROOT / "bench/programs/short_tasks.py"
MICROSECONDS = ["0", "10", "20", "50", "100", "1000", "10000"]
SLOTS = 2


def row(name: str, output: str) -> list[str]:
    empty, *busy = json_lines(output)
    shares = [r["tasks"] * r["microseconds"] / 1e6 / r["seconds"] / SLOTS for r in busy]
    return [
        name,
        f"{empty['tasks'] / empty['seconds']:,.0f}",
        *(f"{share:.0%}" for share in shares),
    ]


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench tasks", description=__doc__)
    parser.add_argument("--no-dask", action="store_true", help="leave Dask out")
    args = parser.parse_args()
    rows = []
    for master in ("local[2]", "local-cluster[2,1,1024]"):
        note(f"Running Vonk on {master}")
        rows.append(
            row(master, harness.vonk().run(f"--master={master}", PROGRAM, "vonk", *MICROSECONDS))
        )
    if not args.no_dask:
        python = harness.python_environment(harness.CACHE / "dask", "distributed") / "bin/python"
        rows.append(row("Dask", harness.run(python, PROGRAM, "dask", *MICROSECONDS)))
    print(f"\n{harness.describe_machine()}\n")
    harness.print_table(["", "empty tasks / s", *(f"{us} us" for us in MICROSECONDS[1:])], rows)


if __name__ == "__main__":
    main()
