"""`sc._jvm`, `sc._jsc` and `sc._gateway`: the few Java calls that RDD programs commonly make.

Any other call raises an error that says there is no JVM.
"""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any

from vonk import _core
from vonk._compat import hadoop
from vonk._compat.java import Java
from vonk.conf import _system_properties
from vonk.errors import Unsupported

if TYPE_CHECKING:
    from vonk.context import SparkContext

_LEVELS = ("ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF")


class _Package(Java):
    def __getattr__(self, member: str) -> Any:
        name = super().__getattr__(member)._name.lstrip(".")
        return _CLASSES.get(name) or _Package(name)


class _Level(Java):
    def __getattr__(self, member: str) -> Any:
        return member if member in _LEVELS else super().__getattr__(member)

    def toLevel(self, name: str) -> str:
        return name.upper()


class _Logger(Java):
    """Writes to Vonk's log. The root logger and those above Spark's own set that log's level."""

    def __init__(self, name: str) -> None:
        super().__init__("org.apache.log4j.Logger")
        self._logger = name
        self._level: str | None = None

    def getName(self) -> str:
        return self._logger

    def getLevel(self) -> str | None:
        return self._level

    def setLevel(self, level: str) -> None:
        self._level = level
        if self._logger in ("root", "org", "org.apache", "org.apache.spark"):
            _core.set_log_level(level)

    def log(self, level: str, message: object, cause: object = None) -> None:
        text = f"{self._logger}: {message}" + (f": {cause}" if cause else "")
        if self._level is None:
            _core.log(level, text)
        elif _LEVELS.index(level) >= _LEVELS.index(self._level):
            print(f"{level} {text}", file=sys.stderr)

    def __getattr__(self, member: str) -> Any:
        if member.islower() and member.upper() in _LEVELS:
            return functools.partial(self.log, member.upper())
        return super().__getattr__(member)


_logger_named = functools.cache(_Logger)


class _LogManager(Java):
    def getLogger(self, name: object) -> _Logger:
        return _logger_named(str(name))

    def getRootLogger(self) -> _Logger:
        return _logger_named("root")


class _System(Java):
    def getProperty(self, key: str, default: str | None = None) -> str | None:
        return _system_properties.get(key, default)

    def setProperty(self, key: str, value: str) -> None:
        _system_properties[key] = value

    def clearProperty(self, key: str) -> None:
        _system_properties.pop(key, None)


_CLASSES = {
    java._name: java
    for java in (
        _Level("org.apache.log4j.Level"),
        _LogManager("org.apache.log4j.LogManager"),
        _LogManager("org.apache.log4j.Logger"),
        _Level("org.apache.logging.log4j.Level"),
        _LogManager("org.apache.logging.log4j.LogManager"),
        _System("java.lang.System"),
        _System("System"),
        *hadoop.CLASSES,
    )
}


class _Sized(Java):
    def __init__(self, count: int) -> None:
        super().__init__("scala.collection.Map")
        self.size = lambda: count
        self.keySet = self.keys = lambda: self


class _ScalaContext(Java):
    """Stands for JavaSparkContext, the Scala context within it, and its profile manager."""

    def __init__(self, context: SparkContext) -> None:
        super().__init__("SparkContext")
        self._context = context

    def sc(self) -> _ScalaContext:
        return self

    resourceProfileManager = sc

    def resourceProfileFromId(self, number: int) -> int:
        return number

    def defaultResourceProfile(self) -> int:
        return 0

    def maxNumConcurrentTasks(self, profile: int = 0) -> int:
        if profile != 0:
            raise Unsupported("maxNumConcurrentTasks knows only the default resource profile")
        return self._context._engine.driver.capacity()[1]

    def hadoopConfiguration(self) -> hadoop.Configuration:
        return hadoop.Configuration(self._context._engine)

    def getExecutorMemoryStatus(self) -> _Sized:
        """Programs count its entries, which include the driver's, to learn of executors."""
        return _Sized(self._context._engine.driver.capacity()[0] + (not self.isLocal()))

    def applicationId(self) -> str:
        return self._context.applicationId

    def isLocal(self) -> bool:
        return self._context.master.partition("[")[0] == "local"

    def isStopped(self) -> bool:
        return self._context._engine.stopped

    def setLogLevel(self, level: str) -> None:
        self._context.setLogLevel(level)


@functools.cache
def _gateway() -> object:
    try:
        from py4j.clientserver import ClientServer
    except ImportError:
        ClientServer = object

    class Gateway(ClientServer):  # type: ignore[misc]
        """Libraries learn from its class that local properties belong to a Python thread."""

        def __init__(self) -> None:
            self.jvm = _Package("")

        def shutdown(self, raise_exception: bool = False) -> None:
            pass

        close = shutdown

    return Gateway()


# These three are None, as in PySpark, where there is no running context.


def gateway(context: SparkContext | None) -> object:
    return context and _gateway()


def jvm(context: SparkContext | None) -> object:
    return context and _Package("")


def jsc(context: SparkContext | None) -> object:
    return _ScalaContext(context) if context and not context._engine.stopped else None
