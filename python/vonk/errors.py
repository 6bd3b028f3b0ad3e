"""What the engine raises. A wrong argument is a plain ValueError or TypeError instead."""

from __future__ import annotations

from vonk._compat.py4j_bridge import catchable_as_java_error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = ["JobCancelled", "JobError", "Unsupported", "VonkError"]


class VonkError(Exception):
    """The engine refused or failed. In a PySpark program it is also a `Py4JJavaError`."""

    def __new__(cls, *args: object) -> VonkError:
        return Exception.__new__(catchable_as_java_error(cls), *args)

    def __reduce__(self) -> tuple[Any, ...]:
        return globals()[type(self).__name__], self.args


class JobError(VonkError):
    """A job failed. The message names the stage and partition, and has the task's traceback."""


class JobCancelled(JobError):
    """A job was cancelled before it finished."""


class Unsupported(VonkError, NotImplementedError):
    """The request needs a JVM, or a part of Spark other than its core."""
