"""The scheduler alone, on one core, against its targets. bench/c/scheduler.c has the set-up.

Costs are CPU time. Each case runs several times and the best counts, because whatever else the
machine does evicts the scheduler's state from the caches.
"""

import argparse
from pathlib import Path
from typing import Any

import harness
from harness import baseline, verdict

TARGET = "bench_scheduler"
SMALL, LARGE = 100, 10_000
TASKS_PER_SECOND = {"fifo": 1_000_000, "fair": 300_000}
TITLES = {"fifo": "FIFO", "fair": "100 FAIR pools, 1,000 task sets, locality"}
GROWTH = 2
SHUFFLE_MB = 1000


def measure(program: Path, case: str, executors: int) -> Any:
    return harness.json_lines(harness.run(program, case, str(executors)))[0]


def best_rates(programs: list[Path], case: str, repeats: int) -> list[dict[int, float]]:
    """Each program's, by the number of executors. They take turns."""
    best = [{SMALL: 0.0, LARGE: 0.0} for _ in programs]
    for repeat in range(repeats):
        harness.note(f"Running {case}, {repeat + 1} of {repeats}")
        for program, rates in zip(programs, best):
            for executors, rate in rates.items():
                result = measure(program, case, executors)
                rates[executors] = max(rate, result["tasks"] / result["cpu_seconds"])
    return best


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench scheduler", description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each case [3]")
    parser.add_argument("--baseline", metavar="COMMIT", help="also measure this commit, in turns")
    args = parser.parse_args()
    programs = [harness.build(TARGET) / TARGET]
    if args.baseline:
        programs.append(baseline.build(args.baseline, TARGET) / TARGET)

    costs: dict[str, harness.Times] = {}
    rows = []
    for case, target in TASKS_PER_SECOND.items():
        best = best_rates(programs, case, args.repeats)
        for who, rates in zip(("Vonk", baseline.NAME), best):
            for executors, rate in rates.items():
                costs.setdefault(who, {})[f"a task, {case}, {executors:,} executors"] = 1 / rate
        rates = best[0]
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
    peak = measure(programs[0], "shuffle", LARGE)["peak_mb"]
    met = peak < SHUFFLE_MB
    rows.append(["100,000 x 100,000 shuffle: MB", f"{peak:.0f}", f"< {SHUFFLE_MB:,}", verdict(met)])
    print(harness.describe_machine(), end="\n\n")
    harness.print_table([f"With {LARGE:,} executors", "Measured", "Target", ""], rows)
    baseline.print_comparison(costs)


if __name__ == "__main__":
    main()
