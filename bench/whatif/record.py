"""Records runs of programs.py on real Spark, and keeps their event logs for the next time."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs.py")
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


def record(run: Run, spark_bin: Path, cache: Path) -> Path:
    """The run's event log, recorded now unless `cache` has it."""
    log = cache / str(run)
    if log.exists():
        return log
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as folder:
        settings = {
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": folder,
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
            "spark.scheduler.mode": run.mode,
            "spark.ui.enabled": "false",
            "spark.driver.host": "127.0.0.1",
            # Keeps the JVM's compiler and collector from competing with the tasks.
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        }
        command = [str(spark_bin / "spark-submit"), "--master", f"local[{run.slots}]"]
        command += [word for item in settings.items() for word in ("--conf", "=".join(item))]
        done = subprocess.run(
            [*command, str(PROGRAMS), run.program],
            env={**os.environ, "PYSPARK_PYTHON": str(spark_bin / "python")},
            capture_output=True,
            text=True,
            timeout=900,
            check=False,
        )
        if done.returncode:
            raise RuntimeError(f"Spark failed on {run}:\n{done.stderr[-2000:]}")
        next(Path(folder).glob("local-*")).rename(log)
    return log
