"""Finding the `sql` extra, and the modules of PySpark's that the alias serves from it.

Jobs that use only RDDs import this, so it stays light.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType

CLIENT_VERSION = "4.1."

# Modules that both Vonk and the client have. The client's own is pyspark._own_NAME.
SHARED = (
    *("accumulators", "profiler", "serializers", "util"),
    *("sql.conf", "sql.context", "sql.session", "sql.utils"),
)
_OWN = "_own_"
_PACKAGES = ("errors", "logger", "sql", "testing")
_MODULES = (
    *("_globals", "find_spark_home", "loose_version", "shuffle", "traceback_utils"),
    *("worker", "worker_util", "ml.linalg", "mllib.linalg"),
)
_NEEDS_JVM = ("sql.classic", "testing.pandasutils")

_found: list[str | None] = []


def _find() -> str | None:
    folders = [entry or os.curdir for entry in sys.path if isinstance(entry, str)]
    if not any(os.path.isdir(os.path.join(folder, "pysail")) for folder in folders):
        return None
    for folder in folders:
        try:
            with open(os.path.join(folder, "pyspark", "version.py"), encoding="utf-8") as file:
                if CLIENT_VERSION in file.read():
                    return os.path.abspath(os.path.join(folder, "pyspark"))
        except OSError:
            continue
    return None


def client_folder() -> str | None:
    """The installed `pyspark` package, if it and Sail are there."""
    if not _found:
        _found.append(_find())
    return _found[0]


def own_name(path: str) -> str:
    """The name under which the client's own version of a shared module is imported."""
    return f"pyspark.{_OWN}{path.replace('.', '_')}"


def is_client_code(module_name: str) -> bool:
    """Or Sail, which calls the client's worker from native code, with no module."""
    return module_name.startswith("pyspark.") or not module_name


def _is_in_package(path: str) -> bool:
    return path.partition(".")[0] in _PACKAGES and not path.startswith(_NEEDS_JVM)


def file_of(path: str) -> str | None:
    """The client's file for the module pyspark.`path`, if the alias is to serve that."""
    if path.startswith(_OWN):
        path = path.removeprefix(_OWN).replace("_", ".")
    elif path in (*SHARED, "sql") or not (path in _MODULES or _is_in_package(path)):
        return None
    folder = client_folder()
    if folder is None:
        return None
    stem = os.path.join(folder, *path.split("."))
    return next(filter(os.path.isfile, (f"{stem}.py", os.path.join(stem, "__init__.py"))), None)


def serves_below(path: str) -> bool:
    """Whether a module of that name exists only if the client has it."""
    return _is_in_package(path) and client_folder() is not None


def spec_of(name: str, file: str) -> ModuleSpec | None:
    from importlib.machinery import SourceFileLoader
    from importlib.util import spec_from_file_location

    from vonk._sql import private

    class Loader(SourceFileLoader):
        def exec_module(self, module: ModuleType) -> None:
            super().exec_module(module)
            private.adapt(module)

    return spec_from_file_location(name, file, loader=Loader(name, file))
