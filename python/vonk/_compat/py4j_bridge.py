"""Lets `except Py4JJavaError` catch the engine's errors, as it catches Spark's."""

from __future__ import annotations

import sys
from typing import Any, TypeVar

_E = TypeVar("_E", bound=Exception)
_bridges: dict[tuple[type, type], type] = {}

# Programs tell failures apart by the names of Java's classes.
_JAVA_CLASSES = {
    "EXISTS": "org.apache.hadoop.mapred.FileAlreadyExistsException",
    "NOT_FOUND": "java.io.FileNotFoundException",
}


def _java_class(error: Any) -> str | None:
    name: str | None = error._java_class or _JAVA_CLASSES.get(error.code)
    return name


def _text(error: Exception) -> str:
    message, name = Exception.__str__(error), _java_class(error)
    return f"{message} ({name.rpartition('.')[2]})" if name else message


class _JavaException:
    """What handlers commonly ask of `error.java_exception`."""

    def __init__(self, error: Exception) -> None:
        self._message = str(error)
        self._class = _java_class(error) or "org.apache.spark.SparkException"

    def getMessage(self) -> str:
        return self._message

    def getCause(self) -> None:
        return None

    def getStackTrace(self) -> list[object]:
        return []

    def getClass(self) -> _JavaException:
        return self

    def getName(self) -> str:
        return self._class

    def getSimpleName(self) -> str:
        return self.getName().rpartition(".")[2]

    def toString(self) -> str:
        return f"{self.getName()}: {self._message}"

    __str__ = toString


def catchable_as_java_error(cls: type[_E]) -> type[_E]:
    """A subclass that is also py4j's error, in a program that may expect one; otherwise `cls`."""
    if "pyspark" not in sys.modules and "py4j" not in sys.modules:
        return cls
    try:
        from py4j.protocol import Py4JJavaError
    except ImportError:
        return cls
    if issubclass(cls, Py4JJavaError):
        return cls
    if (cls, Py4JJavaError) not in _bridges:
        members: dict[str, Any] = {
            "__module__": cls.__module__,
            "__init__": Exception.__init__,
            "__str__": _text,
            "cause": None,
            "errmsg": property(str),
            "java_exception": property(_JavaException),
        }
        _bridges[cls, Py4JJavaError] = type(cls.__name__, (cls, Py4JJavaError), members)
    return _bridges[cls, Py4JJavaError]
