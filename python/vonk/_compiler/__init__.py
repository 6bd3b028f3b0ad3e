"""Compiles a task's functions for the register machine in src/eval.

A runner imports this only once a function has had enough records. `translate` turns a code object
into register code, once for each runner. `link` gives that code the values of the names that it
uses, once for each task, and notes what must stay true for it to remain right.
"""

from __future__ import annotations

import signal
import sys
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType, TracebackType
from typing import Any

from vonk._compiler.link import Linker, classify, is_vonks

__all__ = ["Program", "classify", "is_from_signal", "look_around"]


def is_watched() -> bool:
    """Whether a profiler, a tracer or a debugger expects to see each call."""
    if sys.gettrace() or sys.getprofile():
        return True
    monitoring = getattr(sys, "monitoring", None)
    return monitoring is not None and any(map(monitoring.get_tool, range(6)))


def look_around(_: None) -> tuple[bool, bool]:
    """Whether the runner is being watched, and whether it has only this thread."""
    return is_watched(), len(sys._current_frames()) == 1


def is_from_signal(traceback: TracebackType | None) -> bool:
    """Whether a signal's handler raised the exception, as one that keeps a time limit does."""
    handlers = map(signal.getsignal, signal.valid_signals())
    codes = [getattr(handler, "__code__", None) for handler in handlers]
    while traceback and traceback.tb_frame.f_code not in codes:
        traceback = traceback.tb_next
    return traceback is not None


def title_of(function: Any) -> str:
    function = function.__func__ if type(function) is MethodType else function
    if type(function) is not FunctionType:
        is_named = type(function) is type or issubclass(
            type(function), (BuiltinFunctionType, MethodDescriptorType)
        )
        return str((function if is_named else type(function)).__qualname__)
    code = function.__code__
    return f"{code.co_name} at {code.co_filename.rpartition('/')[2]}:{code.co_firstlineno}"


class Program:
    """One of a node's functions, linked. python/ext/compiled/load.c reads `description`."""

    def __init__(self, which: tuple[tuple[object, ...], int]) -> None:
        self._functions, self._index = which
        self._linker = Linker()
        self.description = None
        self._refusal: str | None = None
        if is_watched():
            self._refusal = "a profiler or a tracer is active"
        elif entry := self._linker.describe_callable(self._functions[self._index]):
            linker = self._linker
            self.description = entry, linker.routines, linker.guards, linker.may_change_things()
        else:
            self._refusal = "the compiler has no code for it"

    def may_run_ahead(self) -> bool:
        """Whether a generator may run to its end before the later steps see its first item."""
        later = self._functions[self._index + 1 :]
        return all(Linker().changes_nothing(step) for step in later if step is not None)

    def may_give_objects(self, loaded: list[object]) -> bool:
        """Whether it may even if its items can be changed, as a reduceByKey after it might do."""
        own = {*map(id, self._functions)}
        return all(Linker().changes_nothing(other) for other in loaded if id(other) not in own)

    def note(self, problem: str | None, routine: int, at: int) -> tuple[bytes, bytes | None] | None:
        """A user's function's title, and why it was interpreted, given where it last doubted."""
        function = self._functions[self._index]
        if is_vonks(function):
            return None
        if problem and routine >= 0:
            problem = self._linker.translations[routine].explain(at) or problem
        title, problem = title_of(function), problem or self._refusal
        namesakes = [other for other in self._functions if title_of(other) == title]
        if any(other is not function for other in namesakes):
            title += f" (step {self._index + 1})"
        return _printable(title), _printable(problem) if problem else None


def _printable(text: str) -> bytes:
    return repr(text[:200])[1:-1].encode()
