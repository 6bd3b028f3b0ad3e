"""What the benchmarks share: an optimised Vonk, real Spark beside it, data, and measuring.

Both engines run on the same Python, 3.13 where it can be had. Two variables override the choice:

    VONK_BENCH_SPARK   a Python environment that already holds pyspark
    VONK_BENCH_PYTHON  the interpreter from which the environments are made
"""

import functools
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
PROGRAMS = ROOT / "bench" / "programs"
WORK = ROOT / "build" / "bench"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vonk"
SPARK_VERSION = "4.1.2"

# The settings with which Spark ran the reference workloads fastest, where they beat its defaults.
SPARK_TUNING = (
    "--driver-memory=4g",
    "--conf=spark.python.worker.memory=2g",
    "--conf=spark.ui.enabled=false",
    "--conf=spark.python.unix.domain.socket.enabled=true",
)

Word = str | Path
Times = dict[str, float]  # Seconds, by workload.


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def run(*command: Word, env: dict[str, str] | None = None, **options: Any) -> str:
    """Returns a command's output. If it fails, the benchmark ends with its error output."""
    done = subprocess.run(command, env=env, capture_output=True, text=True, **options)
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr[-6000:]}")
    return str(done.stdout)


@dataclass(frozen=True)
class Engine:
    """Vonk or Spark, installed in a Python environment."""

    name: str
    folder: Path
    submit: tuple[Word, ...]
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def env(self) -> dict[str, str]:
        """The environment for its commands, free of the user's own Spark set-up."""
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("SPARK_", "PYSPARK_"))}
        return {**kept, **self.variables}

    def run(self, *arguments: Word, **options: Any) -> str:
        """Submits a program and returns its output."""
        return run(*self.submit, *arguments, env=self.env, **options)


@functools.cache
def base_python() -> Path:
    if chosen := os.environ.get("VONK_BENCH_PYTHON"):
        return Path(chosen)
    if folder := os.environ.get("VONK_BENCH_SPARK"):
        return (Path(folder) / "bin" / "python").resolve()
    found = shutil.which("python3.13")
    if found and subprocess.run([found, "-V"], capture_output=True).returncode == 0:
        return Path(found)
    if subprocess.run([ROOT / "tools/conda-env", "python", "python=3.13"]).returncode == 0:
        return CACHE / "python" / "bin" / "python"
    note("Python 3.13 is not to be had, and Spark's tasks cost more on older versions.")
    return Path(sys.executable)


def python_environment(folder: Path, *packages: str) -> Path:
    """Makes a virtual environment with those packages, unless it is there already."""
    stamp, wanted = folder / "vonk-packages", f"{base_python()} {' '.join(packages)}"
    if not stamp.exists() or stamp.read_text() != wanted:
        note(f"Installing {', '.join(packages)} into {folder}")
        run(base_python(), "-m", "venv", "--clear", folder)
        run(folder / "bin" / "python", "-m", "pip", "install", *packages)
        stamp.write_text(wanted)
    return folder


def build(*targets: str, tree: Path = ROOT) -> Path:
    """Builds with link-time optimisation, as the wheel does, and returns the build's folder."""
    run(tree / "dev", "build", "release", *targets)
    return tree / "build" / "release"


def install(tree: Path) -> Path:
    """Returns a Python environment that holds the optimised build of a source tree."""
    folder = python_environment(tree / "build" / "bench" / "vonk", "cloudpickle", "numpy")
    note(f"Building {tree} with link-time optimisation")
    run(tree / "dev", "install", "release", folder)
    return folder


@functools.cache
def vonk() -> Engine:
    """The optimised build, installed. Its command is `vonk().submit[0]`."""
    folder = install(ROOT)
    return Engine("Vonk", folder, (folder / "bin" / "vonk", "submit"))


@functools.cache
def spark() -> Engine:
    """Real Spark. Its jars and scripts are in `spark().variables["SPARK_HOME"]`."""
    if not shutil.which("java"):
        subprocess.run([ROOT / "tools/need", "spark"], check=True)
    chosen = os.environ.get("VONK_BENCH_SPARK")
    folder = Path(
        chosen or python_environment(CACHE / "spark", f"pyspark=={SPARK_VERSION}", "numpy")
    )
    python = folder / "bin" / "python"
    home = run(python, "-c", "import pyspark; print(pyspark.__path__[0])").strip()
    variables = {"SPARK_HOME": home, "PYSPARK_PYTHON": str(python), "SPARK_LOCAL_IP": "127.0.0.1"}
    return Engine("Spark", folder, (Path(home, "bin", "spark-submit"),), variables)


def spark_history_server(folder: Path, port: int) -> tuple[Sequence[Word], dict[str, str]]:
    """The command and the environment that serve a folder of event logs on loopback."""
    engine = spark()
    settings = f"-Dspark.history.fs.logDirectory={folder} -Dspark.history.ui.port={port}"
    launcher = Path(engine.variables["SPARK_HOME"], "bin", "spark-class")
    command = (launcher, "org.apache.spark.deploy.history.HistoryServer")
    return command, {**engine.env, "SPARK_HISTORY_OPTS": settings}


def inputs(program: Path, scale: float) -> Path:
    """The folder of the inputs that a program writes when it is told to `make` them."""
    folder = CACHE / f"{program.stem}-{scale:g}"
    if not (folder / "complete").exists():
        note(f"Writing the inputs into {folder}")
        run(sys.executable, program, "make", folder, str(scale))
        (folder / "complete").touch()
    return folder


def reference_data(scale: float = 1.0) -> Path:
    """The folder of the reference workloads' inputs: text, records, users, orders and links."""
    return inputs(PROGRAMS / "workloads.py", scale)


def json_lines(output: str) -> list[Any]:
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


class Answers:
    """Holds every run of a workload to the answer of its first."""

    def __init__(self) -> None:
        self.known: dict[str, Any] = {}

    def medians(self, who: str, results: Iterable[Any]) -> Times:
        """The seconds of each workload, from the JSON lines that its runs printed."""
        times: dict[str, list[float]] = {}
        for result in results:
            name, answer = result["name"], result["answer"]
            if answer != self.known.setdefault(name, answer):
                sys.exit(f"{name}: {who} gave {answer}, not {self.known[name]}")
            times.setdefault(name, []).append(result["seconds"])
        return {name: median(seconds) for name, seconds in times.items()}

    def in_turns(self, runs: Mapping[str, Callable[[], str]], repeats: int) -> dict[str, Times]:
        """The medians of each run's output. They take turns, because a machine's speed drifts."""
        results: dict[str, list[Any]] = {who: [] for who in runs}
        for repeat in range(repeats):
            for who, run_once in runs.items():
                note(f"Running {who}" + f", {repeat + 1} of {repeats}" * (repeats > 1))
                results[who] += json_lines(run_once())
        return {who: self.medians(who, found) for who, found in results.items()}


def timed(*command: Word, **options: Any) -> tuple[float, str]:
    """The seconds that a whole process took, and its output."""
    began = time.perf_counter()
    output = run(*command, **options)
    return time.perf_counter() - began, output


def process_tree(root: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parent = int(stat.read_bytes().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue
        children.setdefault(parent, []).append(int(stat.parent.name))
    tree = [root]
    for pid in tree:
        tree += children.get(pid, [])
    return tree


def pss_bytes(pids: Iterable[int]) -> int:
    """The processes' memory, with each shared page divided among its users."""
    total = 0
    for pid in pids:
        try:
            lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        except OSError:
            continue
        total += sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))
    return total


def show_seconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds >= 0.1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} us"


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def print_table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints Markdown that also reads well in a terminal."""
    body = list(rows)
    widths = [max(3, *map(len, column)) for column in zip(head, *body)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    for first, *rest in [head, rule, *body]:
        cells = [first.ljust(widths[0]), *(c.rjust(w) for c, w in zip(rest, widths[1:]))]
        print("| " + " | ".join(cells) + " |")


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((x.partition(":")[2].strip() for x in lines if x.startswith("model name")), "")
    version = run(base_python(), "-V").strip()
    return (
        f"{len(os.sched_getaffinity(0))} cores ({model}), {version}, load {os.getloadavg()[0]:.1f}"
    )
