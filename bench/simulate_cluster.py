"""How well `vonk simulate` predicts other numbers of executors, dynamic allocation and speculation.

Records held-out programs on real Spark under local-cluster, which takes under five minutes and
needs a quiet machine. The recordings are kept, so a later run only compares.
"""

import argparse
import hashlib
import itertools
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
from simulate import seconds, simulate, summarise

PROGRAMS = Path(__file__).with_name("whatif") / "held_out.py"
JAVA_HOME = PROGRAMS.with_name("java-home")
TARGETS = "5% at the median, 12% at worst"
# Keeps the JVMs' compilers and collectors from competing with the tasks, and shortens their start.
JAVA_OPTIONS = (
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)


@dataclass(frozen=True)
class Run:
    """One application. Each executor has one core."""

    name: str
    executors: int
    programs: tuple[str, ...]
    settings: tuple[str, ...] = ("spark.dynamicAllocation.enabled=false",)

    @property
    def options(self) -> list[str]:
        return [f"--conf={setting}" for setting in self.settings]


SIZED = ("etl", "training", "dashboards")
# `burst` comes first, so that the same work precedes it here and under dynamic allocation.
FOUR = Run("4", 4, ("burst", *SIZED, "straggler"))
SIZES = (Run("2", 2, SIZED), FOUR, Run("8", 8, SIZED))
DYNAMIC = Run(
    "1 to 4, dynamic",
    4,
    ("burst",),
    (
        "spark.dynamicAllocation.enabled=true",
        "spark.dynamicAllocation.minExecutors=1",
        "spark.dynamicAllocation.maxExecutors=4",
        "spark.dynamicAllocation.executorIdleTimeout=2s",
        "spark.dynamicAllocation.shuffleTracking.timeout=2s",
    ),
)
SPECULATING = Run("4, speculation", 4, ("straggler",), ("spark.speculation=true",))
# From which run, and which is predicted. A run with speculation hides its stragglers' full time.
PAIRS = (*itertools.permutations(SIZES, 2), (FOUR, DYNAMIC), (DYNAMIC, FOUR), (FOUR, SPECULATING))


def record(run: Run, recordings: Path) -> Path:
    """The run's event log, recorded on real Spark now unless `recordings` has it."""
    log = recordings / run.name
    if log.exists():
        return log
    harness.note(f"Recording on executors: {run.name}")
    spark = harness.spark()
    recordings.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=recordings) as folder:
        settings = {
            "cores.max": run.executors,
            "executor.cores": 1,
            "executor.memory": "512m",
            "executor.extraJavaOptions": JAVA_OPTIONS,
            "executorEnv.JAVA_HOME": JAVA_HOME,
            "executorEnv.REAL_JAVA": shutil.which("java"),
            # The first job waits until a fixed cluster is complete.
            "scheduler.minRegisteredResourcesRatio": 0 if run is DYNAMIC else 1,
            "scheduler.maxRegisteredResourcesWaitingTime": "5min",
            "eventLog.dir": folder,
            "eventLog.enabled": "true",
            "eventLog.compress": "false",
            "eventLog.rolling.enabled": "false",
            "ui.enabled": "false",
        }
        spark.run(
            f"--master=local-cluster[{run.executors},1,512]",
            f"--driver-java-options={JAVA_OPTIONS}",
            *(f"--conf=spark.{key}={value}" for key, value in settings.items()),
            *run.options,
            PROGRAMS,
            *run.programs,
        )
        next(Path(folder).glob("app-*")).rename(log)
    return log


def span_ms(result: Any, program: str, kind: str) -> int:
    """From the submission of a program's first job to the end of its last."""
    jobs = [job for job in result["jobs"] if job["name"] == program]
    starts = [job[f"{kind}_start_ms"] for job in jobs]
    return int(max(start + job[f"{kind}_ms"] for start, job in zip(starts, jobs)) - min(starts))


def compare(vonk: Path, logs: dict[Run, Path]) -> Iterator[tuple[str, Run, Run, int, int]]:
    """A program, the two runs, and the real and the predicted time."""
    for base, other in PAIRS:
        real = simulate(vonk, logs[other])
        predicted = simulate(vonk, logs[base], f"--executors={other.executors}", *other.options)
        for program in other.programs:
            if program in base.programs:
                took = span_ms(real, program, "recorded")
                yield program, base, other, took, span_ms(predicted, program, "predicted")


def main() -> None:
    version = hashlib.sha256(PROGRAMS.read_bytes()).hexdigest()[:12]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--vonk", type=Path, help="a command to measure instead of a fresh build")
    parser.add_argument(
        "--recordings",
        type=Path,
        default=harness.CACHE / f"simulate-cluster-{version}",
        help="where Spark's runs are kept; delete one to record it again",
    )
    options = parser.parse_args()
    logs = {run: record(run, options.recordings) for run in (*SIZES, DYNAMIC, SPECULATING)}
    vonk = options.vonk or Path(harness.vonk().submit[0])

    rows, errors = [], []
    for program, base, other, took, foretold in compare(vonk, logs):
        errors.append(foretold / took - 1)
        figures = [seconds(took), seconds(foretold), f"{errors[-1]:+.1%}"]
        rows.append([program, base.name, other.name, *figures])
    head = ["Program", "Recorded on", "Predicted for", "Real", "Predicted", "Error"]
    harness.print_table(head, sorted(rows))
    summarise(f"held-out predictions (target: {TARGETS})", errors)
    print(harness.describe_machine())


if __name__ == "__main__":
    main()
