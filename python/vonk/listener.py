"""Hearing what the scheduler does, while it does it."""

from __future__ import annotations

import json
import threading
import traceback
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from vonk import _core

__all__ = ["SparkListener"]

Event = dict[str, Any]
Listener = Callable[[Event], object]


class SparkListener:
    """A listener with a method for each kind of event, named as in Spark's class.

    Define those that you want, such as `onJobStart`, `onStageCompleted`, `onTaskEnd` or
    `onExecutorExcluded`. Each gets the event as a dict, with the fields of Spark's event log.
    """

    def __call__(self, event: Event) -> None:
        kind = event["Event"].rpartition("SparkListener")[2]
        getattr(self, f"on{kind}", self.onOtherEvent)(event)

    def onOtherEvent(self, event: Event) -> None:
        """Gets the events that no other method takes."""


class _ListenerBus:
    """Calls the listeners on a thread of its own, so that the engine never waits for them."""

    def __init__(self, driver: _core.Driver) -> None:
        self._listeners: list[Listener] = []
        # Events as JSON, steps to take in their turn, and None for the end.
        self._queue: SimpleQueue[bytes | Callable[[], None] | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._deliver, name="listeners", daemon=True)
        self._thread.start()
        try:
            _core.send_events(driver, self._queue.put)
        except BaseException:
            self.stop()
            raise

    def add(self, listener: Listener) -> None:
        self._queue.put(lambda: self._listeners.append(listener))

    def remove(self, listener: Listener) -> None:
        def drop() -> None:
            self._listeners = [other for other in self._listeners if other != listener]

        self._queue.put(drop)

    def wait(self) -> None:
        """Returns once all that is queued has been delivered, or at once in a listener."""
        reached = threading.Event()
        self._queue.put(reached.set)
        while self._thread.is_alive() and self._thread is not threading.current_thread():
            if reached.wait(0.1):
                return

    def stop(self) -> None:
        self._queue.put(None)
        if self._thread is not threading.current_thread():
            self._thread.join()

    def _deliver(self) -> None:
        while (item := self._queue.get()) is not None:
            if not isinstance(item, bytes):
                item()
                continue
            for listener in self._listeners:
                try:
                    listener(json.loads(item))
                except BaseException:
                    _core.log("ERROR", f"a listener raised:\n{traceback.format_exc().rstrip()}")
