"""Compiles a task's functions for the register machine in src/eval.

A runner imports this only once a function has had enough records. `translate` turns a code object
into register code, once for each runner. `link` gives that code the values of the names that it
uses, once for each task, and notes what must stay true for it to remain right.
"""

from __future__ import annotations

import sys
from typing import Any

from vonk import _task
from vonk._compiler.link import Linker, classify

__all__ = ["Program", "classify", "compile_function", "look_around"]


def is_watched() -> bool:
    """Whether a profiler, a tracer or a debugger expects to see each call."""
    if sys.gettrace() or sys.getprofile():
        return True
    monitoring = getattr(sys, "monitoring", None)
    return monitoring is not None and any(map(monitoring.get_tool, range(6)))


def look_around(_: None) -> tuple[bool, bool]:
    """Whether the runner is being watched, and whether it has only this thread."""
    return is_watched(), len(sys._current_frames()) == 1


def title_of(function: Any) -> str:
    code = getattr(function, "__code__", None)
    if code is None:
        return str(getattr(function, "__qualname__", type(function).__qualname__))
    return f"{code.co_name} at {code.co_filename.rpartition('/')[2]}:{code.co_firstlineno}"


class Program:
    """One of a node's functions, linked. python/ext/compiled/load.c reads `description`."""

    def __init__(self, functions: tuple[object, ...], index: int) -> None:
        self._function, self._later = functions[index], functions[index + 1 :]
        self._linker = Linker()
        entry = self._linker.describe_callable(self._function)
        self.description = entry and (entry, self._linker.routines, self._linker.guards)

    def may_run_ahead(self) -> bool:
        """Whether a generator may run to its end before the later steps see its first item."""
        return all(Linker().changes_nothing(later) for later in self._later if later is not None)

    def report(self, problem: str | None, routine: int = -1, at: int = 0) -> None:
        """Says how the function fared: it ran compiled unless there is a problem."""
        if problem and routine >= 0:
            problem = self._linker.translations[routine].explain(at) or problem
        if not str(getattr(self._function, "__module__", "")).startswith("vonk."):
            _task.function_notes.setdefault(title_of(self._function), problem)


def compile_function(which: tuple[tuple[object, ...], int]) -> Program | None:
    program = Program(*which)
    if is_watched():
        program.report("a profiler or a tracer is active")
    elif not program.description:
        program.report("it is neither a Python function nor one that the compiler knows")
    else:
        return program
    return None
