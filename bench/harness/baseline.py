"""Another Vonk to measure beside this one: a commit, a wheel, or an installed one."""

import argparse
import functools
from pathlib import Path

import harness
from harness import Engine, note, run

NAME = "baseline"


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--baseline",
        metavar="COMMIT",
        help="also measure this commit, wheel, or Python environment with Vonk, in turns",
    )


@functools.cache
def source_tree(commit: str) -> Path:
    name = run("git", "-C", harness.ROOT, "rev-parse", "--verify", f"{commit}^{{commit}}").strip()
    tree = harness.CACHE / "baselines" / name[:12]
    if not tree.exists():
        draft = tree.with_suffix(".draft")
        draft.mkdir(parents=True, exist_ok=True)
        run("git", "-C", harness.ROOT, "archive", "--output", draft / "source.tar", name)
        run("tar", "-xf", "source.tar", cwd=draft)
        (draft / "source.tar").unlink()
        draft.rename(tree)
    return tree


def build(commit: str, *targets: str) -> Path:
    note(f"Building {commit}")
    return harness.build(*targets, tree=source_tree(commit))


def install_wheel(wheel: Path) -> Path:
    """Returns a Python environment like that of a source build, which holds the wheel."""
    folder = harness.python_environment(harness.ROOT / "build/bench/wheel", "cloudpickle", "numpy")
    run(folder / "bin" / "pip", "install", "--force-reinstall", "--no-deps", wheel)
    return folder


def engines(baseline: str | None) -> list[Engine]:
    """This tree's Vonk, and then the baseline if there is one."""
    if baseline is None:
        return [harness.vonk()]
    folder = Path(baseline).absolute()
    if folder.suffix == ".whl":
        folder = install_wheel(folder)
    elif not (folder / "bin" / "vonk").exists():
        folder = harness.install(source_tree(baseline))
    return [harness.vonk(), Engine(NAME, folder, (folder / "bin" / "vonk", "submit"))]


def print_comparison(times: dict[str, harness.Times]) -> None:
    """Takes each engine's times, by its name."""
    if NAME not in times:
        return
    print()
    harness.print_table(
        ["workload", "Vonk", NAME, f"Vonk / {NAME}"],
        [
            [name, *map(harness.show_seconds, (ours, theirs)), f"{ours / theirs:.2f}"]
            for name, ours in times["Vonk"].items()
            for theirs in [times[NAME][name]]
        ],
    )
