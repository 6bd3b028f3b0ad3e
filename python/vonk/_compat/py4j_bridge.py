"""Lets `except Py4JJavaError` catch the engine's errors, as it catches Spark's."""

from __future__ import annotations

import sys
from typing import Any, TypeVar

_E = TypeVar("_E", bound=Exception)
_bridges: dict[tuple[type, type], type] = {}

# Programs tell these failures apart by the names of Hadoop's classes.
_HADOOP_CLASSES = {
    "Output directory ": "FileAlreadyExistsException",
    "Input path does not exist": "InvalidInputException",
    "Input Pattern ": "InvalidInputException",
}


def _hadoop_class(message: str) -> str | None:
    return next(
        (name for start, name in _HADOOP_CLASSES.items() if message.startswith(start)), None
    )


def _text(error: Exception) -> str:
    message = Exception.__str__(error)
    name = _hadoop_class(message)
    return f"{message} ({name})" if name else message


class _JavaException:
    """What handlers commonly ask of `error.java_exception`."""

    def __init__(self, message: str) -> None:
        self._message = message

    def getMessage(self) -> str:
        return self._message

    def getCause(self) -> None:
        return None

    def getStackTrace(self) -> list[object]:
        return []

    def getClass(self) -> _JavaException:
        return self

    def getName(self) -> str:
        name = _hadoop_class(self._message)
        return f"org.apache.hadoop.mapred.{name}" if name else "org.apache.spark.SparkException"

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
            "java_exception": property(lambda error: _JavaException(str(error))),
        }
        _bridges[cls, Py4JJavaError] = type(cls.__name__, (cls, Py4JJavaError), members)
    return _bridges[cls, Py4JJavaError]
