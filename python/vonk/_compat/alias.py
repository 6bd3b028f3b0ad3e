"""The submodules of the `pyspark` alias. Each is a view of some of Vonk's modules."""

from __future__ import annotations

import sys

import vonk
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
    return _is_absent(path) and (not is_class or path == "mllib.stat.KernelDensity")


def _look_up(path: str, name: str) -> Any:
    """The member `name` of the submodule pyspark.`path`."""
    sources = _SOURCES.get(path, ())
    if name == "__all__":
        from vonk._compat.extras import star_names

        return star_names(path, [_module(source) for source in sources[:1]])
    if not name.startswith("__") or name == "__version__":
        if f"{path}.{name}" in _SOURCES:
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


def top_level_name(name: str) -> Any:
    if name in PUBLIC_NAMES or name == "Row":
        return getattr(vonk, name)
    if name in _SOURCES or _is_absent(name):
        return _module(f"pyspark.{name}")
    if name in ("SQLContext", "HiveContext", "keyword_only", "since"):
        return _look_up("sql", name)
    raise AttributeError(f"module 'pyspark' has no attribute {name!r}")


class Finder:
    """An entry of sys.meta_path, and the loader of what it finds."""

    def find_spec(self: Any, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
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
        vars(module)["__getattr__"] = lambda name: _look_up(path, name)
        vars(module)["__dir__"] = lambda: _look_up(path, "__all__")
