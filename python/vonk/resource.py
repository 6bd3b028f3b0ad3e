"""What tasks and executors need besides a core, stage by stage: see `RDD.withResources`."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from vonk import _values

if TYPE_CHECKING:
    from vonk._engine import Engine

__all__ = [
    "ExecutorResourceRequest",
    "ExecutorResourceRequests",
    "ResourceInformation",
    "ResourceProfile",
    "ResourceProfileBuilder",
    "TaskResourceRequest",
    "TaskResourceRequests",
]

_MEMORY_KINDS = ("memory", "memoryOverhead", "pyspark.memory", "offHeap")


def _mebibytes(size: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(?:([kmgt])i?b?)?", str(size).strip().lower())
    if not match:
        raise ValueError(f"{size!r} is not a size such as 512m or 2g")
    return int(float(match[1]) * 1024.0 ** ("kmgt".index(match[2] or "m") - 1))


class ResourceInformation(NamedTuple):
    """The addresses of one kind of resource, such as the ids of GPUs."""

    name: str
    addresses: list[str]


def _by_name(held: list[tuple[str, str]]) -> dict[str, ResourceInformation]:
    resources: dict[str, ResourceInformation] = {}
    for name, address in held:
        resources.setdefault(name, ResourceInformation(name, [])).addresses.append(address)
    return resources


class ExecutorResourceRequest(NamedTuple):
    """Memory is in mebibytes."""

    resourceName: str
    amount: int
    discoveryScript: str = ""
    vendor: str = ""


class TaskResourceRequest:
    """An amount below 1 lets several tasks share one address."""

    def __init__(self, resourceName: str, amount: float) -> None:
        self.resourceName = resourceName
        self.amount = float(amount)
        if self.amount > 1 and not self.amount.is_integer():
            raise ValueError(f"an amount of {resourceName} above 1 must be whole, not {amount}")


class ExecutorResourceRequests:
    """What each executor should have. The methods return the object, for chaining."""

    def __init__(self) -> None:
        self.requests: dict[str, ExecutorResourceRequest] = {}

    def resource(
        self, resourceName: str, amount: int, discoveryScript: str = "", vendor: str = ""
    ) -> ExecutorResourceRequests:
        request = ExecutorResourceRequest(resourceName, amount, discoveryScript, vendor)
        self.requests[resourceName] = request
        return self

    def cores(self, amount: int) -> ExecutorResourceRequests:
        return self.resource("cores", amount)

    def memory(self, amount: str) -> ExecutorResourceRequests:
        return self.resource("memory", _mebibytes(amount))

    def memoryOverhead(self, amount: str) -> ExecutorResourceRequests:
        return self.resource("memoryOverhead", _mebibytes(amount))

    def pysparkMemory(self, amount: str) -> ExecutorResourceRequests:
        return self.resource("pyspark.memory", _mebibytes(amount))

    def offheapMemory(self, amount: str) -> ExecutorResourceRequests:
        return self.resource("offHeap", _mebibytes(amount))


class TaskResourceRequests:
    """What each task needs. The methods return the object, for chaining."""

    def __init__(self) -> None:
        self.requests: dict[str, TaskResourceRequest] = {}

    def resource(self, resourceName: str, amount: float) -> TaskResourceRequests:
        self.requests[resourceName] = TaskResourceRequest(resourceName, amount)
        return self

    def cpus(self, amount: int) -> TaskResourceRequests:
        return self.resource("cpus", amount)


class ResourceProfileBuilder:
    def __init__(self) -> None:
        self.executorResources: dict[str, ExecutorResourceRequest] = {}
        self.taskResources: dict[str, TaskResourceRequest] = {}

    def require(
        self, resourceRequest: ExecutorResourceRequests | TaskResourceRequests
    ) -> ResourceProfileBuilder:
        if isinstance(resourceRequest, TaskResourceRequests):
            self.taskResources.update(resourceRequest.requests)
        else:
            self.executorResources.update(resourceRequest.requests)
        return self

    def clearExecutorResourceRequests(self) -> None:
        self.executorResources = {}

    def clearTaskResourceRequests(self) -> None:
        self.taskResources = {}

    @property
    def build(self) -> ResourceProfile:
        """A property, as in PySpark: write `builder.build`."""
        return ResourceProfile(dict(self.executorResources), dict(self.taskResources))


class ResourceProfile:
    """Made by a ResourceProfileBuilder."""

    def __init__(
        self,
        executorResources: dict[str, ExecutorResourceRequest] | None = None,
        taskResources: dict[str, TaskResourceRequest] | None = None,
    ) -> None:
        self.executorResources = executorResources or {}
        self.taskResources = taskResources or {}
        self._registered: tuple[str, int] | None = None  # The context's scratch folder, and the id.

    @property
    def id(self) -> int:
        if _values.engine is None:
            raise RuntimeError("a profile has an id only while a SparkContext is running")
        return self._id_in(_values.engine)

    def _id_in(self, engine: Engine) -> int:
        with engine.lock:
            if self._registered is None or self._registered[0] != engine.scratch_folder:
                self._registered = engine.scratch_folder, self._register(engine)
            return self._registered[1]

    def _register(self, engine: Engine) -> int:
        offered = {name: request.amount for name, request in self.executorResources.items()}
        needed = {name: request.amount for name, request in self.taskResources.items()}
        for name, amount in [*offered.items(), *needed.items()]:
            if not amount >= 0:
                raise ValueError(f"the amount of {name} must not be negative, but is {amount}")
        memory = sum(offered.pop(kind, 0) for kind in _MEMORY_KINDS) << 20
        cores, cpus = offered.pop("cores", 0), int(needed.pop("cpus", 0))
        needs = [(name, offered.get(name, 0), needed.get(name, 0.0)) for name in offered | needed]
        return engine.driver.add_profile(not self.executorResources, cores, memory, cpus, needs)
