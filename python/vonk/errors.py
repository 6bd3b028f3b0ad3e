"""What the engine raises. A wrong argument is a plain ValueError or TypeError instead."""

from __future__ import annotations

from vonk._compat.py4j_bridge import catchable_as_java_error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = ["JobCancelled", "JobError", "Unsupported", "VonkError"]


class VonkError(Exception):
    """The engine refused or failed. In a PySpark program it is also a `Py4JJavaError`."""

    # The engine's name for the cause, such as "NOT_FOUND", "EXISTS", "DENIED" or "INVALID".
    code: str | None = None
    _java_class: str | None = None  # What Spark would throw, where the code does not tell.

    def __new__(cls, *args: object, **kwargs: object) -> VonkError:
        is_ours = cls.__module__ == __name__
        return Exception.__new__(catchable_as_java_error(cls) if is_ours else cls, *args)

    def __reduce__(self) -> tuple[Any, ...]:
        """A class that was made for py4j has no name to be found by, but its base has."""
        cls = type(self)
        named = globals()[cls.__name__] if cls.__module__ == __name__ else cls
        return named, self.args, vars(self)


class JobError(VonkError):
    """A job failed. The message names the stage and partition, and has the task's traceback."""


class JobCancelled(JobError):
    """A job was cancelled before it finished."""


class Unsupported(VonkError, NotImplementedError):
    """The request needs a JVM, or a part of Spark other than its core."""


def _with_source_lines(message: str) -> str:
    """Fills a task's traceback with the lines that only the driver has, such as a notebook's."""
    import linecache
    import re

    def filled(frame: re.Match[str]) -> str:
        source = linecache.getline(frame["file"], int(frame["line"])).strip()
        return f"{frame[0]}{frame['margin']}  {source}\n" if source else frame[0]

    bare_frame = (
        r'(?m)^(?P<margin>[ |]*)File "(?P<file>.+)", line (?P<line>\d{1,9}), in .+\n'
        r"(?!(?P=margin)  )"
    )
    return re.sub(bare_frame, filled, message)


def _from_engine(code: str, message: str) -> VonkError:
    classes = {"JOB": JobError, "CANCELLED": JobCancelled, "UNSUPPORTED": Unsupported}
    error = classes.get(code, VonkError)(_with_source_lines(message) if code == "JOB" else message)
    error.code = code
    return error
