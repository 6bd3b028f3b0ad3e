"""How well and how fast `vonk simulate` predicts.

replay    the real logs of ../shared under its own settings
predict   runs on real Spark, from one run of each program (recorded once: about 15 minutes)
speed     the largest shared log, alone and in a sweep
"""

import argparse
import hashlib
import json
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness

PROGRAMS = Path(__file__).with_name("whatif") / "programs.py"
LOGS = harness.SHARED / "eventlogs"
HARD_LOGS = harness.SHARED / "repro" / "replays"
LARGEST = ("application_1640227485896_0002.zstd", "application_1751493828576_0001.zstd")
SLOTS = (8, 4, 16)
CONCURRENT = ("contest", "pipelines")
NAMES = (*CONCURRENT, "waves", "skew", "joins", "iterations")


@dataclass(frozen=True)
class Run:
    program: str
    slots: int
    mode: str

    def __str__(self) -> str:
        return f"{self.program}-{self.slots}-{self.mode}"


def runs_of(program: str) -> list[Run]:
    """The first is the run from which the others are predicted."""
    modes = ("FIFO", "FAIR") if program in CONCURRENT else ("FIFO",)
    return [Run(program, slots, mode) for mode in modes for slots in SLOTS]


def record(run: Run, recordings: Path) -> Path:
    """The run's event log, recorded on real Spark now unless `recordings` has it."""
    log = recordings / str(run)
    if log.exists():
        return log
    harness.note(f"Recording {run}")
    recordings.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=recordings) as folder:
        harness.spark().run(
            f"--master=local[{run.slots}]",
            f"--conf=spark.scheduler.mode={run.mode}",
            f"--conf=spark.eventLog.dir={folder}",
            "--conf=spark.eventLog.enabled=true",
            "--conf=spark.eventLog.compress=false",
            "--conf=spark.eventLog.rolling.enabled=false",
            "--conf=spark.ui.enabled=false",
            # Keeps the JVM's compiler and collector from competing with the tasks.
            "--driver-java-options=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            PROGRAMS,
            run.program,
        )
        next(Path(folder).glob("local-*")).rename(log)
    return log


def simulate(vonk: Path, log: Path, *options: str) -> Any:
    return json.loads(harness.run(vonk, "simulate", log, "--json", *options))


def seconds(ms: float) -> str:
    return f"{ms / 1000:.1f} s"


def summarise(what: str, errors: list[float]) -> None:
    sizes = [abs(error) for error in errors]
    print(f"\n{len(sizes)} {what}: median {statistics.median(sizes):.1%}, worst {max(sizes):.1%}\n")


def real_logs() -> dict[Path, bool]:
    """Whether each is complete. Those in other-codecs are copies."""
    known = json.loads((LOGS / "expected.json").read_text())["logs"]
    logs = {
        LOGS / name: facts.get("completed", False)
        for name, facts in sorted(known.items())
        if not name.startswith("other-codecs/")
    }
    return logs | dict.fromkeys(sorted(HARD_LOGS.glob("*.zstd")), True)


def replay(vonk: Path) -> None:
    rows, errors = [], []
    for log, is_complete in real_logs().items():
        done = subprocess.run([vonk, "simulate", log, "--json"], capture_output=True)
        if done.returncode:
            rows.append([log.name, "", "refused", "", ""])
            continue
        result = json.loads(done.stdout)
        errors += [result["replay_error"]] * is_complete
        times = [seconds(result["recorded_ms"]), seconds(result["replayed_ms"])]
        rows.append(
            [log.name, *times, f"{result['replay_error']:+.1%}", "yes" if is_complete else "no"]
        )
    harness.print_table(["Log", "Recorded", "Replayed", "Error", "Complete"], rows)
    summarise("complete logs", errors)


def short_job(result: Any, field: str) -> int:
    return int(next(job[field] for job in result["jobs"] if job["name"] == "short"))


def predict(vonk: Path, recordings: Path) -> None:
    real, predicted, rows, errors = {}, {}, [], []
    for program in NAMES:
        base, *others = runs_of(program)
        for run in (base, *others):
            changes = f"--executor-cores={run.slots}", f"--conf=spark.scheduler.mode={run.mode}"
            real[run] = simulate(vonk, record(run, recordings))
            predicted[run] = simulate(vonk, record(base, recordings), *changes)
        for run in others:
            took, foretold = real[run]["recorded_ms"], predicted[run]["predicted_ms"]
            errors.append(foretold / took - 1)
            figures = [seconds(took), seconds(foretold), f"{errors[-1]:+.1%}"]
            rows.append([program, str(run.slots), run.mode, *figures])
    harness.print_table(["Program", "Slots", "Mode", "Real", "Predicted", "Error"], rows)
    summarise(f"predictions from the {SLOTS[0]}-slot FIFO runs", errors)

    rows = []
    for slots in sorted(SLOTS):
        pair = [Run("contest", slots, mode) for mode in ("FIFO", "FAIR")]
        took_fifo, took_fair = (short_job(real[run], "recorded_ms") for run in pair)
        fifo, fair = (short_job(predicted[run], "predicted_ms") for run in pair)
        times = [
            f"{seconds(took_fifo)} to {seconds(took_fair)}",
            f"{seconds(fifo)} to {seconds(fair)}",
        ]
        rows.append([str(slots), *times, f"{(fifo - fair) / (took_fifo - took_fair) - 1:+.1%}"])
    harness.print_table(
        ["Slots", "Short job, FIFO to FAIR", "Predicted", "Error of the gain"], rows
    )
    print()


def speed(vonk: Path) -> None:
    def best(*arguments: harness.Word) -> str:
        return harness.show_seconds(
            min(harness.timed(vonk, "simulate", *arguments)[0] for _ in range(3))
        )

    rows = [
        [name, best(LOGS / name), best(LOGS / name, "--sweep=executors=1..100")] for name in LARGEST
    ]
    harness.print_table(["Log", "Read and simulate", "100-point sweep"], rows)
    print(f"\n{harness.describe_machine()}")


def main() -> None:
    version = hashlib.sha256(PROGRAMS.read_bytes()).hexdigest()[:12]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="any of replay, predict and speed; all by default")
    parser.add_argument("--vonk", type=Path, help="a command to measure instead of a fresh build")
    parser.add_argument(
        "--recordings",
        type=Path,
        default=harness.CACHE / f"simulate-{version}",
        help="where Spark's runs are kept; delete one to record it again",
    )
    options = parser.parse_args()
    parts = options.parts or ["replay", "predict", "speed"]
    if unknown := set(parts) - {"replay", "predict", "speed"}:
        parser.error(f"there is no part {unknown.pop()}")
    vonk = options.vonk or Path(harness.vonk().submit[0])
    if "replay" in parts:
        replay(vonk)
    if "predict" in parts:
        predict(vonk, options.recordings)
    if "speed" in parts:
        speed(vonk)


if __name__ == "__main__":
    main()
