"""A running driver as the rest of the package sees it: jobs, and the state behind a context."""

from __future__ import annotations

import os
import sys

from vonk import _core, _launch, _values, accumulators
from vonk._stdlib import RLock, local, ref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from vonk._lineage import Dataset
    from vonk.broadcast import Broadcast, ClassDefinition
    from vonk.listener import _ListenerBus
    from vonk.profiler import ProfilerCollector

_PACKAGE_PREFIX = _launch.PACKAGE + os.sep
_POLL_MS = 50  # How often a waiting thread decodes results and notices Ctrl-C.
_POLLS_BEFORE_DISPLAY = 10
_CANCEL_PATIENCE_MS = 2000  # For the job's partial output to be removed.


def call_site() -> str:
    """The method that the user called, and where: "count at job.py:12"."""
    frame = sys._getframe(1)
    while (caller := frame.f_back) and caller.f_code.co_filename.startswith(_PACKAGE_PREFIX):
        frame = caller
    caller = caller or frame
    return f"{frame.f_code.co_name} at {caller.f_code.co_filename}:{caller.f_lineno}"


class _ThreadState(local):
    def __init__(self) -> None:
        self.properties: dict[str, str] = {}


class Engine:
    def __init__(self, conf: dict[str, str]) -> None:
        self._driver = _launch.start_driver(conf)
        self.conf, self.app_id, self.start_ms, self.files_folder, self.scratch_folder = (
            self._driver.describe()
        )
        self.stopped = False
        self.at_stop: list[Callable[[], None]] = []  # Run before the scratch folder goes.
        self.process = os.getpid()
        self.hash_seed = _launch.hash_seed()
        self.thread = _ThreadState()
        self.hadoop_changes: dict[str, str] = {}  # Made since the start, as spark.hadoop.* keys.
        self._advised = set(self.conf)
        self.profiler: ProfilerCollector | None = None
        self.listeners: _ListenerBus | None = None
        self.checkpoint_folder: str | None = None

        self.lock = RLock()  # For planning.
        self.epoch = 0  # Rises whenever plans that are already made may have become stale.
        self.awaited_checkpoints: list[ref[Dataset]] = []
        self.persisted: dict[int, ref[Dataset]] = {}  # By their id().
        self.broadcasts: dict[int, ref[Broadcast[Any]]] = {}
        self.definitions: dict[int, ref[ClassDefinition]] = {}  # The latest, by the class's id().
        self.kept_definitions: set[ClassDefinition] = set()
        self.stopping = RLock()  # Keeps the status store alive for whoever reads it.
        self._merging = RLock()
        _values.engine = self

    def is_usable(self) -> bool:
        return not self.stopped and self.process == os.getpid()

    @property
    def driver(self) -> _core.Driver:
        if not self.is_usable():
            from vonk.errors import VonkError

            raise VonkError(
                "this SparkContext has been stopped"
                if self.stopped
                else "a SparkContext cannot be used in a process forked from its own"
            )
        return self._driver

    def stop(self, succeeded: bool) -> None:
        self.stopped = True
        if self.process == os.getpid():
            while self.at_stop:
                self.at_stop.pop()()
            with self.stopping:
                self._driver.stop(succeeded)
        if _values.engine is self:
            _values.engine = None

    def drop_broadcast(self, number: int, destroy: bool) -> None:
        if self.is_usable():
            self._driver.drop_broadcast(number, destroy)

    def publish_class(self, cls: type, definition: bytes) -> ClassDefinition:
        from vonk.broadcast import ClassDefinition

        known = self.definitions.get(id(cls))
        latest = known() if known else None
        if latest is None or latest.definition != definition:
            latest = ClassDefinition(self, cls, definition)
        return latest

    def published_class(self, token: int) -> type:
        definition: Any = self.broadcasts[token]()
        cls: type = definition.cls
        return cls

    def hadoop_settings(self, changes: Mapping[str, str] | None) -> dict[str, str]:
        """What one input or output has beyond the context's own. A useless key is reported once."""
        settings = {**self.hadoop_changes, **(changes or {})}
        if new := settings.keys() - self._advised:
            self._advised |= new
            _core.advise({key: settings[key] for key in new})
        return settings

    def job_properties(self) -> dict[str, str]:
        return {"callSite.short": call_site(), **self.hadoop_changes, **self.thread.properties}

    def submit(
        self, dataset: Dataset, kind: int, partitions: list[int] | None = None, limit: int = 0
    ) -> _core.Job:
        """The caller keeps `dataset` until the job ends."""
        self.driver  # noqa: B018  It refuses a stopped context.
        return _core.submit(dataset.plan(), self.job_properties(), kind, partitions, limit)

    def finish(self, job: _core.Job) -> list[Any]:
        """Waits for the job, and returns each partition's result."""
        try:
            results = job.wait(_POLL_MS)
            if results is None:
                results = self._keep_waiting(job)
        except BaseException:
            job.cancel("the driver stopped waiting for it", _CANCEL_PATIENCE_MS)
            raise
        finally:
            self._merge_accumulators()
        if self.awaited_checkpoints:
            self._cut_lineages()
        return results

    def _keep_waiting(self, job: _core.Job) -> list[Any]:
        polls = 0
        show: Callable[[], None] | None = None
        try:
            while (results := job.wait(_POLL_MS)) is None:
                self._merge_accumulators()
                polls += 1
                if polls == _POLLS_BEFORE_DISPLAY and "ipykernel" in sys.modules:
                    from vonk import _notebook

                    show = _notebook.progress_display(self, job)
                if show and polls % 5 == 0:
                    show()
        finally:
            if show:
                show()
        return results

    def _merge_accumulators(self) -> None:
        with self._merging:  # Another thread may hold updates that this one's caller expects.
            for updates in self._driver.take_accumulators():
                accumulators._merge(updates)

    def _cut_lineages(self) -> None:
        with self.lock:
            self.awaited_checkpoints = [
                awaited
                for awaited in self.awaited_checkpoints
                if (dataset := awaited()) and not dataset.cut_if_checkpointed()
            ]

    def keep_class_definitions(self) -> None:
        """Checkpointed records may carry tokens whose definitions only their lineage held."""
        live = (definition() for definition in [*self.definitions.values()])
        self.kept_definitions.update(filter(None, live))
