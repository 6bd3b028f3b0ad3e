"""Threads that inherit the job group, tags and other local properties of the one that made them."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

from vonk import _values

__all__ = ["InheritableThread", "inheritable_thread_target"]


def _inheritance() -> Callable[[], None]:
    """A function that gives its caller's thread the properties that this thread has now."""
    engine = _values.engine
    properties = dict(engine.thread.properties) if engine else {}

    def inherit() -> None:
        if engine:
            engine.thread.properties = dict(properties)

    return inherit


def inheritable_thread_target(f: Any = None) -> Any:
    """Wraps `f`, for a pool's thread to run with the properties that the caller has now.

    Given a SparkSession instead of a function, it returns such a decorator.
    """
    inherit = _inheritance()

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def heir(*args: Any, **kwargs: Any) -> Any:
            inherit()
            return function(*args, **kwargs)

        return heir

    return decorate(f) if callable(f) else decorate


class InheritableThread(threading.Thread):
    """A thread that has the properties which its parent had when it called `start`."""

    def __init__(
        self, target: Callable[..., Any], *args: Any, session: object = None, **kwargs: Any
    ) -> None:
        def heir(*target_args: Any, **target_kwargs: Any) -> None:
            self._inherit()
            target(*target_args, **target_kwargs)

        kwargs["target"] = heir
        super().__init__(*args, **kwargs)

    def start(self) -> None:
        self._inherit = _inheritance()
        super().start()
