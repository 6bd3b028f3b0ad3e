"""Watching jobs and stages from the driver."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from vonk import _core
from vonk._typing import T

if TYPE_CHECKING:
    from vonk._engine import Engine

__all__ = ["SparkJobInfo", "SparkStageInfo", "StatusTracker"]


class SparkJobInfo(NamedTuple):
    jobId: int
    stageIds: list[int]
    status: str  # RUNNING, SUCCEEDED, FAILED or UNKNOWN


class SparkStageInfo(NamedTuple):
    stageId: int
    currentAttemptId: int
    name: str
    numTasks: int
    numActiveTasks: int
    numCompletedTasks: int
    numFailedTasks: int


class StatusTracker:
    """Made by `SparkContext.statusTracker`. Only recent jobs and stages are remembered."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def _read(self, reader: Callable[..., T], *ids: int) -> T:
        with self._engine.stopping:
            return reader(self._engine.driver, *ids)

    def getJobIdsForGroup(self, jobGroup: str | None = None) -> list[int]:
        """The jobs of a group, or those of none, newest first."""
        jobs = self._read(_core.jobs)
        return sorted((job for job, group, _, _ in jobs if group == jobGroup), reverse=True)

    def getActiveJobsIds(self) -> list[int]:
        return sorted(job for job, _, _, running in self._read(_core.jobs) if running)

    def getActiveStageIds(self) -> list[int]:
        return sorted(set(self._read(_core.active_stages)))

    def getJobInfo(self, jobId: int) -> SparkJobInfo | None:
        facts = self._read(_core.job_info, jobId)
        return SparkJobInfo(*facts) if facts else None

    def getStageInfo(self, stageId: int) -> SparkStageInfo | None:
        facts = self._read(_core.stage_info, stageId)
        return SparkStageInfo(*facts) if facts else None
