"""Running, labelling, watching and cancelling jobs."""

from __future__ import annotations

from vonk import _core
from vonk.context._base import Base
from vonk.rdd._base import check_callable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator

    from vonk._typing import T, U
    from vonk.listener import Listener, _ListenerBus
    from vonk.rdd import RDD
    from vonk.status import StatusTracker

_TAGS = "spark.job.tags"


def _check_tag(tag: str) -> str:
    if not isinstance(tag, str) or not tag or "," in tag:
        raise ValueError(f"a job tag must be a non-empty str with no comma, not {tag!r}")
    return tag


class Jobs(Base):
    """Properties, groups and tags belong to the calling thread, and to the jobs that it starts."""

    def runJob(
        self,
        rdd: RDD[T],
        partitionFunc: Callable[[Iterator[T]], Iterable[U]],
        partitions: Iterable[int] | None = None,
        allowLocal: bool = False,
    ) -> list[U]:
        """All that `partitionFunc` gives for the chosen partitions, or for all of them."""
        check_callable(partitionFunc)
        chosen = None if partitions is None else list(partitions)
        count = rdd.getNumPartitions()
        for index in chosen or ():
            if not 0 <= index < count:
                from vonk.errors import VonkError

                raise VonkError(f"there is no partition {index}: the RDD has {count}")
        return rdd._gather(partitionFunc, chosen)

    def setLocalProperty(self, key: str, value: str | None) -> None:
        """Sets a property, such as spark.scheduler.pool. None removes it."""
        if not isinstance(key, str) or not isinstance(value, str | None):
            raise TypeError(f"a property's key and value must be str, not {key!r} and {value!r}")
        if value is None:
            self._engine.thread.properties.pop(key, None)
        else:
            self._engine.thread.properties[key] = value

    def getLocalProperty(self, key: str) -> str | None:
        return self._engine.thread.properties.get(key)

    def setJobDescription(self, value: str | None) -> None:
        self.setLocalProperty("spark.job.description", value)

    def setJobGroup(self, groupId: str, description: str, interruptOnCancel: bool = False) -> None:
        """Puts later jobs in a group, for `cancelJobGroup` and the status tracker."""
        self.setLocalProperty("spark.jobGroup.id", groupId)
        self.setJobDescription(description)
        self.setInterruptOnCancel(interruptOnCancel)

    def setInterruptOnCancel(self, interruptOnCancel: bool) -> None:
        """Whether a cancelled task is sent a KeyboardInterrupt at once."""
        value = "true" if interruptOnCancel else "false"
        self.setLocalProperty("spark.job.interruptOnCancel", value)

    def getJobTags(self) -> set[str]:
        return set(filter(None, (self.getLocalProperty(_TAGS) or "").split(",")))

    def addJobTag(self, tag: str) -> None:
        """Tags later jobs, for `cancelJobsWithTag`."""
        self._set_tags(self.getJobTags() | {_check_tag(tag)})

    def removeJobTag(self, tag: str) -> None:
        self._set_tags(self.getJobTags() - {_check_tag(tag)})

    def clearJobTags(self) -> None:
        self._set_tags(set())

    def _set_tags(self, tags: set[str]) -> None:
        self.setLocalProperty(_TAGS, ",".join(sorted(tags)) or None)

    def cancelJobGroup(self, groupId: str) -> None:
        if groupId is not None:
            self._engine.driver.cancel(_core.CANCEL_GROUP, groupId)

    def cancelJobsWithTag(self, tag: str) -> None:
        self._engine.driver.cancel(_core.CANCEL_TAG, _check_tag(tag))

    def cancelAllJobs(self) -> None:
        self._engine.driver.cancel(_core.CANCEL_ALL, None)

    def statusTracker(self) -> StatusTracker:
        from vonk.status import StatusTracker

        return StatusTracker(self._engine)

    def addSparkListener(self, listener: Listener) -> None:
        """Has a `SparkListener`, or any function, called with each later event, as a dict."""
        check_callable(listener)
        self._flushed_listeners().add(listener)

    def removeSparkListener(self, listener: Listener) -> None:
        """The listener gets the events so far, and no more."""
        self._flushed_listeners().remove(listener)

    def waitForListeners(self) -> None:
        """Returns once the listeners have had every event so far. `stop` waits for that too."""
        self._flushed_listeners().wait()

    def _flushed_listeners(self) -> _ListenerBus:
        from vonk.listener import _ListenerBus

        engine = self._engine
        with engine.stopping:
            engine.listeners = engine.listeners or _ListenerBus(engine.driver)
            _core.flush_events(engine.driver)
            return engine.listeners
