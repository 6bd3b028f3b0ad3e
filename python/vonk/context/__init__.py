"""The SparkContext: an application's connection to its executors.

This file starts and stops it. Its other methods are in mixins, a file for each topic, over _base.
"""

from __future__ import annotations

import os
import sys

from vonk import _core, _launch
from vonk._compat import misuse
from vonk._engine import Engine, call_site
from vonk._stdlib import RLock, signal
from vonk.conf import SparkConf, _starting_settings, _system_properties
from vonk.context._jobs import Jobs
from vonk.context._sharing import Sharing
from vonk.context._sources import Sources

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, ClassVar, NoReturn

    from typing_extensions import Self

    from vonk.profiler import Profiler, ProfilerCollector
    from vonk.serializers import Serializer

__all__ = ["SparkContext"]

_UNCLAIMED = (signal.default_int_handler, signal.SIG_IGN)
_HASH_SEED_SETTING = "spark.executorEnv.PYTHONHASHSEED"


class _JavaShim:
    """One of PySpark's private handles on the JVM, made at each use by _compat.jvm."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, context: SparkContext | None, owner: type) -> Any:
        from vonk._compat import jvm

        return getattr(jvm, self.name)(context or SparkContext._active_spark_context)


class SparkContext(Sources, Sharing, Jobs):
    """Makes RDDs and runs their jobs. A process has one at a time, and any thread may use it.

    `master` and `appName` override `conf`, which overrides `vonk submit`. `environment` is added
    to the tasks' own, and `pyFiles` go to `addPyFile`. `serializer` is accepted and not used.
    """

    _active_spark_context: ClassVar[SparkContext | None] = None
    _lock: ClassVar[RLock] = RLock()
    _outer_handler: Any = None
    _gateway: Any = None
    _jvm: Any = None
    _jsc = _JavaShim("jsc")

    def __init__(
        self,
        master: str | None = None,
        appName: str | None = None,
        sparkHome: str | None = None,
        pyFiles: Iterable[str] | None = None,
        environment: dict[str, Any] | None = None,
        batchSize: int = 0,
        serializer: Serializer | None = None,
        conf: SparkConf | None = None,
        gateway: object = None,
        jsc: object = None,
        profiler_cls: type[Profiler] | None = None,
        udf_profiler_cls: type[Profiler] | None = None,
        memory_profiler_cls: type[Profiler] | None = None,
    ) -> None:
        if _core.is_runner():
            raise misuse(
                RuntimeError,
                "CONTEXT_ONLY_VALID_ON_DRIVER",
                "a SparkContext can be made only on the driver, not in a task",
            )
        if isinstance(master, SparkConf):
            raise TypeError("the first argument is the master URL; write SparkContext(conf=conf)")
        if conf and not hasattr(conf, "getAll"):
            raise TypeError(f"conf must be a SparkConf, not {type(conf).__name__}")
        settings = {"spark.master": "local[*]", "spark.app.name": "pyspark-shell"}
        settings.update(_starting_settings())
        settings.update(conf.getAll() if conf else ())
        given = {"spark.master": master, "spark.app.name": appName, "spark.home": sparkHome}
        settings.update((key, str(value)) for key, value in given.items() if value)
        for name, value in (environment or {}).items():
            settings[f"spark.executorEnv.{name}"] = str(value)
        if _HASH_SEED_SETTING in settings:  # As in PySpark, the driver's seed overrides it.
            settings[_HASH_SEED_SETTING] = _launch.hash_seed()

        self._batchSize = batchSize
        self._serializer = serializer
        self._call_site = call_site().partition(" at ")[2]
        with SparkContext._lock:
            self._check_alone()
            SparkContext._ensure_initialized()
            self._adopt(Engine(settings))
            SparkContext._active_spark_context = self
        try:
            self._ship_code(pyFiles or ())
            self._start_profiler(profiler_cls)
            if folder := settings.get("spark.checkpoint.dir"):
                self.setCheckpointDir(folder)
            self._outer_handler = _handle_interrupts(_cancel_and_interrupt, _UNCLAIMED)
        except BaseException:
            self.stop()
            raise

    @staticmethod
    def _check_alone() -> None:
        other = SparkContext._active_spark_context
        if other is not None:
            raise ValueError(
                f"Cannot run multiple SparkContexts at once: {other!r} was made at "
                f"{other._call_site}. Stop it, or use SparkContext.getOrCreate()"
            )

    def _start_profiler(self, profiler_cls: type[Profiler] | None) -> None:
        if self._conf.get("spark.python.profile", "").strip().lower() == "true":
            from vonk.profiler import BasicProfiler, ProfilerCollector

            folder = self._conf.get("spark.python.profile.dump")
            self._engine.profiler = ProfilerCollector(self, profiler_cls or BasicProfiler, folder)

    @classmethod
    def getOrCreate(cls, conf: SparkConf | None = None) -> SparkContext:
        """The running context, or else a new one with these settings."""
        with SparkContext._lock:
            return SparkContext._active_spark_context or SparkContext(conf=conf)

    def stop(self) -> None:
        """Fails running jobs, ends the executors and removes scratch files. It may be repeated."""
        self._stop(succeeded=True)

    def _stop(self, succeeded: bool) -> None:
        with SparkContext._lock:
            try:
                self._engine.stop(succeeded)
            finally:
                if SparkContext._active_spark_context is self:
                    SparkContext._active_spark_context = None
                    _handle_interrupts(self._outer_handler, (_cancel_and_interrupt,))
                    folder = self._engine.files_folder
                    sys.path[:] = [path for path in sys.path if not _is_within(path, folder)]
        if self._engine.listeners:  # With no lock held, since they may call the context.
            self._engine.listeners.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, type: type[BaseException] | None, value: object, trace: object) -> None:
        self._stop(succeeded=type is None or (isinstance(value, SystemExit) and not value.code))

    def __reduce__(self) -> NoReturn:
        raise misuse(
            RuntimeError,
            "CONTEXT_ONLY_VALID_ON_DRIVER",
            "a SparkContext can be used only on the driver, not in a task or a broadcast",
        )

    def __repr__(self) -> str:
        return f"<SparkContext master={self.master} appName={self.appName}>"

    def _repr_html_(self) -> str:
        from vonk._notebook import context_card

        return context_card(self)

    @classmethod
    def _ensure_initialized(cls, *arguments: object, **options: object) -> None:
        """PySpark starts its JVM here. Programs call it, and fixtures set both back to None."""
        for name in ("gateway", "jvm"):
            if vars(SparkContext)[f"_{name}"] is None:
                setattr(SparkContext, f"_{name}", _JavaShim(name))

    @classmethod
    def setSystemProperty(cls, key: str, value: str) -> None:
        """Sets a property of the process. One that starts with "spark." reaches later contexts."""
        _system_properties[key] = str(value)

    @classmethod
    def getSystemProperty(cls, key: str) -> str | None:
        return _system_properties.get(key) or _core.launch_conf().get(key)

    def setLogLevel(self, logLevel: str) -> None:
        """ALL, TRACE, DEBUG, INFO, WARN, ERROR, FATAL or OFF, for the driver's log."""
        _core.set_log_level(logLevel)

    @property
    def pythonExec(self) -> str:
        return _launch.interpreter(self._engine.conf)

    @property
    def serializer(self) -> Serializer:
        from vonk.serializers import AutoBatchedSerializer, CPickleSerializer

        return AutoBatchedSerializer(self._serializer or CPickleSerializer())

    @property
    def profiler_collector(self) -> ProfilerCollector | None:
        return self._engine.profiler

    def show_profiles(self) -> None:
        """Prints the profiles that have not been printed yet."""
        self._profiles().show_profiles()

    def dump_profiles(self, path: str) -> None:
        """Writes the profiles to a folder, and forgets them."""
        self._profiles().dump_profiles(path)

    def _profiles(self) -> ProfilerCollector:
        if self._engine.profiler is None:
            raise misuse(
                RuntimeError,
                "INCORRECT_CONF_FOR_PROFILE",
                "there are no profiles: set spark.python.profile to true",
            )
        return self._engine.profiler


def _cancel_and_interrupt(number: int, frame: object) -> NoReturn:
    """Other threads' jobs must end too, or the program would wait for them on its way out."""
    context = SparkContext._active_spark_context
    if context and context._engine.is_usable():
        context.cancelAllJobs()
    raise KeyboardInterrupt


def _handle_interrupts(handler: Any, replaceable: tuple[object, ...]) -> object:
    """Returns the handler that it replaced. A program's own is left alone."""
    if handler is None or signal.getsignal(signal.SIGINT) not in replaceable:
        return None
    try:
        return signal.signal(signal.SIGINT, handler)
    except ValueError:
        return None  # Only the main thread may.


def _is_within(path: object, folder: str) -> bool:
    return isinstance(path, str) and (path + os.sep).startswith(folder + os.sep)


def _stop_at_exit() -> None:
    if context := SparkContext._active_spark_context:
        interactive = hasattr(sys, "ps1")
        context._stop(succeeded=interactive or not hasattr(sys, "last_value"))
