"""What a task can learn about itself."""

from __future__ import annotations

from vonk import _core
from vonk._compat import misuse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from vonk.resource import ResourceInformation

__all__ = ["BarrierTaskContext", "BarrierTaskInfo", "TaskContext"]

_latest: TaskContext | None = None


def _running() -> TaskContext | None:
    global _latest
    task_id = _core.task_id()
    if task_id is None:
        return None
    if _latest is None or _latest._id != task_id:
        facts = _core.task_facts()
        task = object.__new__(BarrierTaskContext if facts[-1] else TaskContext)
        task._id = task_id
        task._stage, task._partition, task._attempt, task._cpus = facts[:4]
        task._localProperties, task._addresses, task._peers = facts[4:]
        _latest = task
    return _latest


class TaskContext:
    """Call `TaskContext.get()` inside a task."""

    _id: int | None = None
    _stage: int
    _partition: int
    _attempt: int
    _cpus: int
    _localProperties: dict[str, str]
    _addresses: list[tuple[str, str]]
    _peers: list[str]

    def __new__(cls) -> TaskContext:
        return _running() or object.__new__(cls)

    @classmethod
    def get(cls) -> TaskContext | None:
        """The running task's context, or None on the driver."""
        return _running()

    def stageId(self) -> int:
        return self._stage

    def partitionId(self) -> int:
        return self._partition

    def attemptNumber(self) -> int:
        """How many attempts at this task came before this one."""
        return self._attempt

    def taskAttemptId(self) -> int:
        """A number that no other attempt in the application has."""
        assert self._id is not None
        return self._id

    def cpus(self) -> int:
        return self._cpus

    def getLocalProperty(self, key: str) -> str | None:
        """A property of the driver's thread at the time when it started the job."""
        return self._localProperties.get(key)

    def resources(self) -> dict[str, ResourceInformation]:
        """The addresses, such as GPU ids, that the task holds."""
        from vonk.resource import _by_name

        return _by_name(self._addresses)


class BarrierTaskContext(TaskContext):
    """The context of a task in a barrier stage, whose tasks all run at once."""

    @classmethod
    def get(cls) -> BarrierTaskContext:
        task = _running()
        if not isinstance(task, BarrierTaskContext):
            raise misuse(
                RuntimeError,
                "NOT_IN_BARRIER_STAGE",
                "not in a barrier stage: use rdd.barrier().mapPartitions(...)",
            )
        return task

    def barrier(self) -> None:
        """Waits until every task of the stage has called this."""
        _core.task_barrier(False, b"")

    def allGather(self, message: str = "") -> list[str]:
        """Waits like `barrier`, and returns every task's message in partition order."""
        if not isinstance(message, str):
            raise TypeError(f"the message must be a str, not {type(message).__name__}")
        return [reply.decode() for reply in _core.task_barrier(True, message.encode())]

    def getTaskInfos(self) -> list[BarrierTaskInfo]:
        """Where the stage's tasks run, in partition order."""
        return [BarrierTaskInfo(address) for address in self._peers]


class BarrierTaskInfo:
    """`address` is the "host:port" of the task's executor."""

    def __init__(self, address: str) -> None:
        self.address = address
