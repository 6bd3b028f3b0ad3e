"""The scheduler alone, on one core, against its targets. bench/c/scheduler.c has the set-up.

Costs are CPU time. Each case runs several times and the best counts, because whatever else the
machine does evicts the scheduler's state from the caches.
"""

import argparse
from pathlib import Path
from typing import Any

import harness

SMALL, LARGE = 100, 10_000
TASKS_PER_SECOND = {"fifo": 1_000_000, "fair": 300_000}
TITLES = {"fifo": "FIFO", "fair": "100 FAIR pools, 1,000 task sets, locality"}
GROWTH = 2
SHUFFLE_MB = 1000


def measure(program: Path, case: str, executors: int) -> Any:
    return harness.json_lines(harness.run(program, case, str(executors)))[0]


def best_rates(program: Path, case: str, repeats: int) -> dict[int, float]:
    rates = {SMALL: 0.0, LARGE: 0.0}
    for repeat in range(repeats):
        harness.note(f"Running {case}, {repeat + 1} of {repeats}")
        for executors, best in rates.items():
            result = measure(program, case, executors)
            rates[executors] = max(best, result["tasks"] / result["cpu_seconds"])
    return rates


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench scheduler", description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each case [3]")
    repeats = parser.parse_args().repeats
    program = harness.build("bench_scheduler") / "bench_scheduler"

    rows = []
    for case, target in TASKS_PER_SECOND.items():
        rates = best_rates(program, case, repeats)
        rate, growth = rates[LARGE], rates[SMALL] / rates[LARGE]
        rows += [
            [f"{TITLES[case]}: tasks/s", f"{rate:,.0f}", f">= {target:,}", verdict(rate >= target)],
            [f"  the same with {SMALL} executors", f"{rates[SMALL]:,.0f}", "", ""],
            [
                "  growth in cost per task",
                f"{growth:.2f}",
                f"<= {GROWTH}",
                verdict(growth <= GROWTH),
            ],
        ]
    peak = measure(program, "shuffle", LARGE)["peak_mb"]
    met = peak < SHUFFLE_MB
    rows.append(["100,000 x 100,000 shuffle: MB", f"{peak:.0f}", f"< {SHUFFLE_MB:,}", verdict(met)])
    print(harness.describe_machine(), end="\n\n")
    harness.print_table([f"With {LARGE:,} executors", "Measured", "Target", ""], rows)


if __name__ == "__main__":
    main()
