"""The submodules of the `pyspark` alias.

Each is a view of some of Vonk's modules or, with the `sql` extra, the installed client's own.
"""

from __future__ import annotations

import sys

import vonk
from vonk._sql import installed
from vonk._stdlib import ModuleSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

PUBLIC_NAMES = """
    Accumulator AccumulatorParam BarrierTaskContext BarrierTaskInfo BasicProfiler Broadcast
    CPickleSerializer InheritableThread MarshalSerializer Profiler RDD RDDBarrier SparkConf
    SparkContext SparkFiles SparkJobInfo SparkStageInfo StatusTracker StorageLevel TaskContext
    inheritable_thread_target __version__
""".split()  # noqa: SIM905

_SAME_NAME = """
    accumulators broadcast conf context files profiler rdd resource resultiterable serializers
    statcounter status storagelevel taskcontext util version
""".split()  # noqa: SIM905
_SESSION, _ROW, _ERRORS, _EXTRAS = (
    f"vonk._compat.{name}" for name in ("session", "row", "exceptions", "extras")
)

# The modules in which each submodule's names are looked up, in turn.
_SOURCES: dict[str, tuple[str, ...]] = {
    **{name: (f"vonk.{name}",) for name in _SAME_NAME},
    **{f"core.{name}": (f"vonk.{name}",) for name in "broadcast context files status".split()},  # noqa: SIM905
    **{f"resource.{name}": ("vonk.resource",) for name in ("information", "profile", "requests")},
    **dict.fromkeys(("errors", "errors.exceptions"), (_ERRORS,)),
    **dict.fromkeys(("errors.exceptions.base", "errors.exceptions.captured"), (_ERRORS,)),
    **dict.fromkeys(("rdd", "core.rdd"), ("vonk.rdd", _EXTRAS)),
    "core": (),
    "shell": ("vonk._shell_startup",),
    "util": ("vonk.util", _EXTRAS),
    "cloudpickle": ("cloudpickle",),
    "cloudpickle.cloudpickle": ("cloudpickle.cloudpickle",),
    "cloudpickle.cloudpickle_fast": ("cloudpickle.cloudpickle",),
    "sql": (_SESSION, _EXTRAS),
    "sql.conf": (_SESSION,),
    "sql.context": (_SESSION,),
    "sql.session": (_SESSION,),
    "sql.types": (_ROW,),
    "sql.utils": (_ERRORS, _EXTRAS),
}
# With the extra, the modules of pyspark.sql that hold its classes.
_SQL_HOMES = {
    "catalog": "Catalog",
    "column": "Column",
    "dataframe": "DataFrame DataFrameNaFunctions DataFrameStatFunctions",
    "group": "GroupedData",
    "merge": "MergeIntoWriter",
    "observation": "Observation",
    "pandas.group_ops": "PandasCogroupedOps",
    "readwriter": "DataFrameReader DataFrameWriter DataFrameWriterV2",
    "types": "Geography Geometry VariantVal",
    "udf": "UDFRegistration",
    "udtf": "UDTFRegistration",
    "window": "Window WindowSpec",
}
_ABSENT = ("sql", "streaming", "ml", "mllib", "pandas", "pipelines", "testing")
# PySpark's own machinery. Programs import it by mistake, or for branches that need the JVM.
_INTERNAL = """
    daemon find_spark_home java_gateway join rddsampler shuffle traceback_utils worker
""".split()  # noqa: SIM905


def _module(name: str) -> ModuleType:
    __import__(name)
    return sys.modules[name]


def _is_absent(path: str) -> bool:
    return path.partition(".")[0] in _ABSENT or path in _INTERNAL


def _is_absent_module(path: str) -> bool:
    """`mock.patch` tries to import each part of a dotted name, and a class must not succeed."""
    is_class = any(part[:1].isupper() for part in path.split("."))
    if installed.serves_below(path):
        return False
    return _is_absent(path) and (not is_class or path == "mllib.stat.KernelDensity")


def _sources(path: str, name: str, asker: str) -> tuple[str, ...]:
    """Of a module that both have, the client's code gets its own, and all others Vonk's first."""
    ours = _SOURCES.get(path, ())
    if path in installed.SHARED and installed.client_folder():
        theirs = installed.own_name(path)
        if installed.is_client_code(asker):
            return theirs, *ours
        return *(source for source in ours if source != _ERRORS), theirs
    if path == "sql" and name != "__all__":
        for home, names in _SQL_HOMES.items():
            if name in names.split() and installed.client_folder():
                return (f"pyspark.sql.{home}",)
    if (path, name) == ("mllib.regression", "LabeledPoint") and installed.client_folder():
        return ("vonk._sql.labeled_point",)
    return ours


def _look_up(path: str, name: str, asker: str = __name__) -> Any:
    """The member `name` of the submodule pyspark.`path`, for code of the module `asker`."""
    is_special = name.startswith("__") and name not in ("__all__", "__version__")
    sources = () if is_special else _sources(path, name, asker)
    if name == "__all__":
        from vonk._compat.extras import star_names

        return star_names(path, [_module(source) for source in sources[:1]])
    if not is_special:
        if f"{path}.{name}" in _SOURCES or installed.file_of(f"{path}.{name}"):
            return _module(f"pyspark.{path}.{name}")
        for source in sources:
            if hasattr(_module(source), name):
                return getattr(sys.modules[source], name)
        # PySpark's modules import these from one another, so programs find them there too.
        if name in PUBLIC_NAMES:
            return getattr(vonk, name)
        if name in ("ResultIterable", "StatCounter"):
            return getattr(_module(f"vonk.{name.lower()}"), name)
    if _is_absent(path) and not name.startswith("__"):
        from vonk._compat.absent import stand_in

        return stand_in(f"pyspark.{path}.{name}")
    raise AttributeError(f"module 'pyspark.{path}' has no attribute {name!r}")


def _asker() -> str:
    """The module whose code has asked a module's `__getattr__`. There is none for native code."""
    frame = sys._getframe(1).f_back
    return str(frame.f_globals.get("__name__")) if frame else ""


def top_level_name(name: str) -> Any:
    if name in PUBLIC_NAMES or name == "Row":
        return getattr(vonk, name)
    if name in _SOURCES or _is_absent(name) or installed.file_of(name):
        return _module(f"pyspark.{name}")
    if name.startswith("_No") and installed.client_folder():
        from vonk._sql import private

        return private.top_level_name(name)
    if name in ("SQLContext", "HiveContext", "keyword_only", "since"):
        return _look_up("sql", name)
    raise AttributeError(f"module 'pyspark' has no attribute {name!r}")


class Finder:
    """An entry of sys.meta_path, and the loader of what it finds."""

    def find_spec(self: Any, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package == "pyspark" and (file := installed.file_of(rest)):
            return installed.spec_of(name, file)
        if package == "pyspark" and (rest in _SOURCES or _is_absent_module(rest)):
            return ModuleSpec(name, self, is_package=True)
        return None

    def find_distributions(self, context: Any) -> list[object]:
        """Libraries ask `importlib.metadata` for PySpark's version."""
        if (context.name or "").lower() != "pyspark":
            return []
        from vonk._compat.distribution import PySpark

        return [PySpark()]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path = module.__name__.partition(".")[2]
        vars(module)["__getattr__"] = lambda name: _look_up(path, name, _asker())
        vars(module)["__dir__"] = lambda: _look_up(path, "__all__")
