"""How runners are started, and how `import pyspark` is made to find Vonk."""

import marshal
import os
import sys

from vonk import _core

PACKAGE = os.path.dirname(os.path.abspath(__file__))
ALIAS = os.path.join(PACKAGE, "_alias")
IDENTITY = f"Python {sys.version_info[0]}.{sys.version_info[1]}"

# The driver's own installation comes last, for an interpreter that has no Vonk of its own.
_RUNNER_PROGRAM = (
    f"import sys; sys.path.append({os.path.dirname(PACKAGE)!r}); "
    "import vonk._runner; vonk._runner.main()"
)


def as_pyspark() -> None:
    """Makes `import pyspark` give Vonk from now on, in this process and in its tasks."""
    imported = sys.modules.get("pyspark")
    if imported is not None and not _is_alias(imported):
        raise RuntimeError(
            "as_pyspark() must come before the first `import pyspark`, "
            f"which has already loaded {getattr(imported, '__file__', imported)}"
        )
    if ALIAS not in sys.path[:1]:
        sys.path.insert(0, ALIAS)


def _is_alias(module: object) -> bool:
    return "__vonk_alias__" in vars(module)


def interpreter(conf: dict[str, str]) -> str:
    chosen = conf.get("spark.pyspark.python") or os.environ.get("PYSPARK_PYTHON")
    in_containers = conf.get("spark.master", "").startswith("k8s:")
    return chosen or ("python3" if in_containers else sys.executable)


def hash_seed() -> str:
    """Every runner must hash strings alike, or equal keys would part ways."""
    seed = os.environ.get("PYTHONHASHSEED", "")
    return seed if seed.isdigit() else "0"


def _command(conf: dict[str, str]) -> tuple[list[str], list[str]]:
    return [interpreter(conf), "-c", _RUNNER_PROGRAM], [f"PYTHONHASHSEED={hash_seed()}"]


def warm_up() -> None:
    """Starts the runners' template while the program is still importing."""
    try:
        conf = _core.launch_conf()
    except Exception:
        return  # Starting a context reports it.
    master = conf.get("spark.master", "local")
    if master == "local" or master.startswith("local["):
        _core.warm_up(*_command(conf))


def start_driver(conf: dict[str, str]) -> _core.Driver:
    aliased = ALIAS in sys.path or _is_alias(sys.modules.get("pyspark") or sys)
    path = [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]
    setup = marshal.dumps((aliased, path))
    return _core.start(conf, *_command(conf), IDENTITY, setup, os.path.join(PACKAGE, "bin", "vonk"))


def add_to_path(file: str) -> None:
    """Makes a shipped module or zip file importable."""
    is_archive = file.lower().endswith((".zip", ".egg", ".jar", ".whl"))
    entry = file if is_archive else os.path.dirname(file)
    if entry not in sys.path:
        sys.path.insert(1, entry)
    sys.path_importer_cache.pop(entry, None)  # It remembers what the folder held before.
