"""The checks of `./dev lint`. Each returns what it found wrong; name some to run only those."""

import graphlib
import os
import re
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build/dev")
BIN = Path(sys.executable).parent

# A layer may include only itself and those before it; see docs/architecture.md.
LAYERS = [
    *("base", "sched", "net", "proto", "fs", "data", "eval", "plan", "ops", "status", "sim"),
    *("executor", "cluster", "driver", "api", "cli"),
]
# The scheduler is a pure state machine, so it may not reach I/O, the clock or threads.
IMPURE_HEADERS = {
    *("base/os/clock.h", "base/os/dynlib.h", "base/io/file.h", "base/log.h", "base/os/process.h"),
    *("fcntl.h", "pthread.h", "threads.h", "time.h", "unistd.h", "uv.h"),
}
# The scheduler's modules, lowest first. Each one's header lists those that it calls.
SCHEDULER_MODULES = ["executors", "outputs", "pools", "tasks", "placement", "dag", "backend"]
MAX_LINES = 700


def sources(pattern: str, *folders: str) -> list[Path]:
    return sorted(path for folder in folders for path in Path(folder).rglob(pattern))


def c_files() -> list[Path]:
    return sources("*.[ch]", "src", "include", "python", "tests", "bench", "examples")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def complaints_of(*command: str | Path) -> list[str]:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return [done.stdout.strip() or f"{command[0]} failed"] if done.returncode else []


def check_format() -> list[str]:
    return [
        *complaints_of("clang-format", "--dry-run", "--Werror", "--ferror-limit=1", *c_files()),
        *complaints_of(BIN / "ruff", "format", "--check", "--quiet"),
    ]


def check_ruff() -> list[str]:
    return complaints_of(BIN / "ruff", "check", "--quiet")


def check_mypy() -> list[str]:
    scripts = [
        path
        for folder in ("tools", "bench", "packaging/wheel")
        for path in Path(folder).glob("*.py")
    ]
    return [*complaints_of(BIN / "mypy"), *complaints_of(BIN / "mypy", *scripts)]


def check_tidy() -> list[str]:
    # For a file that this build leaves out, clang-tidy borrows the flags of a neighbour.
    files = [path for path in c_files() if path.suffix == ".c"]
    tidy = ("clang-tidy", "-p", str(BUILD), "--quiet", "--extra-arg=-Wno-unknown-warning-option")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return [
            text for found in pool.map(lambda f: complaints_of(*tidy, f), files) for text in found
        ]


def includes_of(path: Path) -> list[str]:
    return re.findall(r'^\s*#\s*include\s+["<]([^">]+)[">]', path.read_text(), re.MULTILINE)


def check_scheduler_module(module: str) -> list[str]:
    """It uses only the modules that its header names, and those lie below it."""
    header = Path(f"src/sched/{module}/{module}.h")
    calls = re.search(r"Calls: ([^.]*)", header.read_text())
    allowed = {module, *re.findall(r"\w+", calls[1] if calls else "")}
    above = SCHEDULER_MODULES[SCHEDULER_MODULES.index(module) + 1 :]
    found = [
        f"{header} may not call {other}, which is above it" for other in above if other in allowed
    ]
    for path in sources("*.[ch]", str(header.parent)):
        used = re.findall(r'"sched/(\w+)/\1\.h"', path.read_text())
        used += re.findall(r"sched->(\w+)\.", path.read_text())
        for other in sorted(set(used) & set(SCHEDULER_MODULES) - allowed):
            found.append(f"{path} uses {other}, which {header} does not list")
    return found


def check_layers() -> list[str]:
    graph = {str(path.relative_to("src")): includes_of(path) for path in sources("*.[ch]", "src")}
    found = [text for module in SCHEDULER_MODULES for text in check_scheduler_module(module)]
    for name, includes in graph.items():
        layer = name.partition("/")[0]
        if layer not in LAYERS:
            found.append(f"src/{name} is in no known layer")
            continue
        above = LAYERS[LAYERS.index(layer) + 1 :]
        for header in includes:
            if header.partition("/")[0] in above and header in graph:
                found.append(f"src/{name} includes {header}, of a later layer")
            if layer == "sched" and header in IMPURE_HEADERS:
                found.append(f"src/{name} includes {header}, but the scheduler is pure")
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        found.append("an include cycle: " + " <- ".join(error.args[1]))
    return found


def rules_cited_in(path: Path, groups: str) -> set[str]:
    """Ids such as FAIL-5, ranges such as FAIL-5 to FAIL-7, and names such as test_fail5_retries."""
    text = path.read_text()
    cited: set[str] = set()
    for group, first, last in re.findall(rf"\b({groups})-(\d+)(?: to \1-(\d+))?", text):
        cited.update(f"{group}-{number}" for number in range(int(first), int(last or first) + 1))
    for name in re.findall(r"^(?:def (?=test_)|static void |TELL\()(\w+)", text, re.MULTILINE):
        for group, number in re.findall(rf"(?:^|_)({groups})_?(\d+)(?=_|$)", name.upper()):
            cited.add(f"{group}-{number}")
    return cited


def check_rules() -> list[str]:
    """Each scheduling rule that is cited exists, and each that exists is cited by a test."""
    page = Path("docs/internals/scheduling-rules.md")
    rules = re.findall(r"^- \*\*([A-Z]+-\d+)\*\*", page.read_text(), re.MULTILINE)
    groups = "|".join({rule.partition("-")[0] for rule in rules})
    found = [f"{page} defines {rule} twice" for rule in set(rules) if rules.count(rule) > 1]
    tested: set[str] = set()
    for path in [*c_files(), *sources("*.py", "python", "tests"), *sources("*.md", "docs")]:
        cited = rules_cited_in(path, groups)
        found += [f"{path} cites {rule}, which {page} lacks" for rule in sorted(cited - set(rules))]
        if path.parts[0] == "tests":
            tested |= cited
    return found + [f"no test cites {rule}" for rule in rules if rule not in tested]


def check_sizes() -> list[str]:
    sizes = {path: path.read_text().count("\n") for path in sources("*.[ch]", "src", "python")}
    return [f"{path} has {n} lines; split it by job" for path, n in sizes.items() if n > MAX_LINES]


def exported_by(library: Path) -> set[str]:
    listing = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", library)
    return set(listing.split())


def check_symbols() -> list[str]:
    """libvonk exports exactly the functions of its public headers, and the extension its entry."""
    text = "".join(path.read_text() for path in sources("*.h", "include"))
    code = re.sub(r"/\*.*?\*/|^#[^\n]*", "", text, flags=re.DOTALL | re.MULTILINE)
    declared = set(re.findall(r"\bVONK_API\b[^;(]*\b(vonk_\w+)\s*\(", code))
    expected = {"_core.abi3.so": {"PyInit__core"}}
    if declared:
        expected["libvonk.so"] = declared
    found = []
    for name, wanted in expected.items():
        exported = exported_by(BUILD / name)
        found += [f"{name} exports {symbol}, which is not public" for symbol in exported - wanted]
        found += [f"{name} does not export {symbol}" for symbol in wanted - exported]
    return sorted(found)


def is_spelled_in(c_code: str, key: str) -> bool:
    """Whether C builds the key from a prefix or a format, in which the second word may be %s."""
    prefix, star, _ = key.partition("*")
    first, _, rest = prefix.split(".", 2)
    return (bool(star) and f'"{prefix}' in c_code) or (
        bool(rest) and f'"{first}.%s.{rest}' in c_code
    )


def check_settings() -> list[str]:
    """The reference is current, and the code reads every setting that it lists."""
    table = "".join(path.read_text() for path in sources("*.def", "src/base/settings"))
    rows = re.findall(r'^VK_SETTING\((\w+),\s*"([^"]+)"', table, re.MULTILINE)
    c_code = "".join(path.read_text() for path in sources("*.[ch]", "src", "python"))
    python_code = "".join(path.read_text() for path in sources("*.py", "python"))
    used = set(re.findall(r"\bVK_SET_(\w+)", c_code))
    keys = [key for _, key in rows]
    found = [f"{key} is listed twice" for key in set(keys) if keys.count(key) > 1]
    for name, key in rows:
        if name not in used and f'"{key}"' not in python_code and not is_spelled_in(c_code, key):
            found.append(f"{key} is listed, but nothing reads VK_SET_{name}")
    page = Path("docs/settings.md")
    if not page.exists() or page.read_text() != output_of(BUILD / "vonk", "settings", "--markdown"):
        found.append(f"{page} is out of date; run: .venv/bin/vonk settings --markdown >{page}")
    return found


CHECKS: dict[str, Callable[[], list[str]]] = {
    "format": check_format,
    "ruff": check_ruff,
    "layers": check_layers,
    "rules": check_rules,
    "sizes": check_sizes,
    "symbols": check_symbols,
    "settings": check_settings,
    "mypy": check_mypy,
    "tidy": check_tidy,
}


def main(names: list[str]) -> int:
    if not set(names) <= set(CHECKS):
        sys.exit(f"usage: ./dev lint [CHECK...], from: {' '.join(CHECKS)}")
    failed = False
    for name in names or CHECKS:
        found = CHECKS[name]()
        print(*found, f"{name}: {'FAILED' if found else 'ok'}", sep="\n", flush=True)
        failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
