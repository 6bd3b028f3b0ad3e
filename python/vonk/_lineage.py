"""Lineage: what each RDD is made from, and how it becomes the engine's plan.

Functions are pickled at the moments when PySpark pickles them, so that a closure sees the same
values. The plan's nodes are made later, when a job needs them, so that files are listed late and
a `cache()` that comes in between is heeded. Nothing here recurses over a lineage.
"""

from __future__ import annotations

from vonk import _core
from vonk._closures import dump_functions, without_first
from vonk._engine import call_site
from vonk._stdlib import ref
from vonk._values import Shipment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from vonk._engine import Engine
    from vonk.resource import ResourceProfile
    from vonk.storagelevel import StorageLevel

    Maker = Callable[..., _core.Node]

_PARTITION_STEPS = (_core.STEP_PARTITION, _core.STEP_INDEXED_PARTITION)
_PARTITION_STEPS_PER_CHAIN = 16  # Each nests an iterator, and the engine sizes stacks by nodes.


def ship(*functions: object) -> tuple[bytes, Shipment]:
    with Shipment() as shipment:
        return dump_functions(functions), shipment


class Dataset:
    """`make` takes the parents' nodes and returns this one's."""

    name: str | None = None
    level: StorageLevel | None = None
    profile: ResourceProfile | None = None
    checkpoint: str | None = None  # "reliable" or "local", once asked for.
    checkpointed = False
    checkpoint_path: str | None = None
    pinned = False  # It has a node of its own, which its children must read.
    shuffles = False
    barrier = False

    _node: _core.Node | None = None
    _made_from: Sequence[_core.Node | None] = ()
    _planned = False  # It has had a node, which took its id.
    _epoch = -1
    _id = -1

    def __init__(
        self,
        engine: Engine,
        kind: str,
        parents: tuple[Dataset, ...],
        partitions: int | None,
        make: Maker,
        shipment: Shipment | None = None,
    ) -> None:
        self.engine = engine
        self.kind = kind
        self.parents = parents
        self.partitions = partitions  # None until some files have been listed.
        self.call_site = call_site()
        self._make: Maker | None = make
        self._shipment = shipment

    def frozen(self) -> Dataset:
        """This dataset, with its functions pickled for good."""
        return self

    def snapshot(self) -> Dataset:
        """The same records, with its functions pickled as they are now, for one use."""
        return self

    def count_partitions(self) -> int:
        if self.partitions is None:
            self.partitions = self.plan().partitions()
        return self.partitions

    def id(self) -> int:
        if self._id < 0:
            self._id = self.engine.driver.reserve_id()
        return self._id

    def plan(self) -> _core.Node:
        """The node of a frozen dataset."""
        with self.engine.lock:
            epoch = self.engine.epoch
            pending: list[tuple[Dataset, Sequence[Dataset] | None]] = [(self, None)]
            while pending:
                dataset, inputs = pending.pop()
                if inputs is not None:
                    dataset._renew([parent._node for parent in inputs])
                    dataset._epoch = epoch
                elif dataset._epoch != epoch and not dataset._is_settled():
                    inputs = dataset._inputs()
                    pending.append((dataset, inputs))
                    pending += [(parent, None) for parent in reversed(inputs)]
            assert self._node is not None
            return self._node

    def _is_settled(self) -> bool:
        """A new node would lose what the executors hold for this one."""
        return self._node is not None and (self.pinned or self.shuffles)

    def _inputs(self) -> Sequence[Dataset]:
        return self.parents

    def _build(self, inputs: list[Any]) -> _core.Node:
        assert self._make is not None
        return self._make(*inputs)

    def _renew(self, inputs: list[Any]) -> None:
        if self._node is not None and inputs == self._made_from:
            return
        node = self._build(inputs)
        if node not in inputs:
            number = node.introduce(-1 if self._planned else self._id, self.call_site)
            if self._id < 0:
                self._id = number
        self._node, self._made_from, self._planned = node, inputs, True
        if not self.parents:
            self._make = None  # A source is never made again.
        if self.name is not None or self.profile:
            self._label()
        if self.level:
            self._apply_level()

    def _label(self) -> None:
        if self._node:
            self._node.label(self.profile._id_in(self.engine) if self.profile else 0, self.name)

    def _apply_level(self) -> None:
        if self._node and self.level:
            self._node.persist(self.level.useMemory, self.level.useDisk, self.level.replication)
        elif self._node:
            self._node.persist(False, False, 1)

    def _update_pin(self) -> None:
        self.pinned = bool(self.level or self.checkpoint or self.profile)
        self.engine.epoch += 1

    def rename(self, name: str | None) -> None:
        with self.engine.lock:
            self.name = name
            self._label()

    def persist(self, level: StorageLevel | None) -> None:
        with self.engine.lock:
            self.frozen().level = level
            persisted, key = self.engine.persisted, id(self)
            if level:
                persisted[key] = ref(self, lambda _: persisted.pop(key, None))
            else:
                persisted.pop(key, None)
            self._update_pin()
            self._apply_level()

    def require(self, profile: ResourceProfile) -> None:
        with self.engine.lock:
            profile._id_in(self.engine)
            self.frozen().profile = profile
            self._update_pin()
            self._label()

    def mark_checkpoint(self, folder: str | None) -> None:
        with self.engine.lock:
            self.frozen().plan().checkpoint(folder)
            self.checkpoint = "reliable" if folder else "local"
            self._update_pin()
            self.engine.awaited_checkpoints.append(ref(self))

    def discard_shuffles(self) -> None:
        """Lets go of the nodes behind this dataset, as far up as a pinned one.

        The engine frees a shuffle once no node refers to it, and the next job plans new ones.
        """
        with self.engine.lock:
            pending, seen = [self], {self}
            while pending:
                dataset = pending.pop()
                if dataset.parents and not dataset.pinned:
                    dataset._node, dataset._made_from = None, ()
                    pending += [parent for parent in dataset.parents if parent not in seen]
                    seen.update(dataset.parents)
            self.engine.epoch += 1

    def cut_if_checkpointed(self) -> bool:
        if self._node and self.checkpoint and not self.checkpointed:
            self.checkpointed, self.checkpoint_path = self._node.checkpoint_state()
            if self.checkpointed:
                self.engine.keep_class_definitions()
                self.partitions = self._node.partitions()
                self._forget_lineage()
        return self.checkpointed

    def _forget_lineage(self) -> None:
        self.parents = self._made_from = ()
        self._make = self._shipment = None


class Step(Dataset):
    """A narrow transformation. A run of them is pickled together and becomes one chain node."""

    kind = "PythonRDD"
    _chains: list[tuple[bytes, bytes]] | None = None  # (steps, functions), once frozen.
    _span = 0  # How many datasets, from this one upwards, the chains cover.
    _profiled_run: list[Step] | None = None  # A profiler joins its steps, and they cannot be cut.

    def __init__(self, parent: Dataset, step: int | None, function: object = None) -> None:
        self.engine = parent.engine
        self.parents = (parent,)
        self.partitions = parent.partitions
        self.call_site = call_site()
        self.step = step  # None does nothing.
        self.function = function

    def _run(self, longest: int = -1) -> list[Step]:
        """This step and the unpinned ones before it, earliest first."""
        run = [self]
        parent = self.parents[0]
        while isinstance(parent, Step) and not parent.pinned and len(run) != longest:
            run.append(parent)
            parent = parent.parents[0]
        run.reverse()
        return run

    def frozen(self) -> Dataset:
        if self._chains is None:
            run = self._run()
            steps = [(step.step, step.function) for step in run if step.step is not None]
            if steps and self.engine.profiler:
                steps = self.engine.profiler._instrument(self.id(), steps)
                self._profiled_run = run
            with Shipment() as shipment:
                chains = [*map(_pickled, _cut_into_chains(steps))]
            self._span, self._shipment, self._chains = len(run), shipment, chains
        return self

    def snapshot(self) -> Dataset:
        return self if self.pinned else Step(self, None).frozen()

    def count_partitions(self) -> int:
        if self.partitions is None:
            source = self.parents[0]
            while isinstance(source, Step) and source.partitions is None:
                source = source.parents[0]
            self.partitions = source.count_partitions()
        return self.partitions

    def _covered(self) -> list[Step]:
        """The steps that the node is to run. Any that were pinned after freezing are left out."""
        return self._profiled_run or self._run(self._span)

    def _inputs(self) -> Sequence[Dataset]:
        return self._covered()[0].parents

    def _build(self, inputs: list[Any]) -> _core.Node:
        assert self._chains is not None
        run = [step for step in self._covered() if step.step is not None]
        barrier = any(step.barrier for step in run)
        skip = max(sum(len(steps) for steps, _ in self._chains) - len(run), 0)
        node: _core.Node = inputs[0]
        for steps, functions in self._chains:
            if skip < len(steps):
                node = node.chain(steps[skip:], without_first(functions, skip), barrier)
            skip = max(skip - len(steps), 0)
        return node

    def _forget_lineage(self) -> None:
        super()._forget_lineage()
        self.function, self._chains, self._profiled_run = None, [], None


def _pickled(chain: list[tuple[int, object]]) -> tuple[bytes, bytes]:
    codes, functions = zip(*chain)
    return bytes(codes), dump_functions(functions)


def _cut_into_chains(steps: list[tuple[int, object]]) -> list[list[tuple[int, object]]]:
    if len(steps) <= _PARTITION_STEPS_PER_CHAIN:
        return [steps] if steps else []
    chains: list[list[tuple[int, object]]] = []
    room = 0
    for step in steps:
        if not room:
            chains.append([])
            room = _PARTITION_STEPS_PER_CHAIN
        chains[-1].append(step)
        room -= step[0] in _PARTITION_STEPS
    return chains


class Union(Dataset):
    """The parents' partitions in turn or, if `merged`, partition p of each as partition p."""

    def __init__(self, engine: Engine, parents: tuple[Dataset, ...], merged: bool) -> None:
        counts = [parent.partitions for parent in parents if parent.partitions is not None]
        partitions = None if len(counts) < len(parents) else counts[0] if merged else sum(counts)
        if partitions is not None:
            check_partitions(partitions, allow_none=True)
        kind = "PartitionerAwareUnionRDD" if merged else "UnionRDD"
        super().__init__(engine, kind, parents, partitions, lambda *n: _core.union([*n], merged))

    def _inputs(self) -> Sequence[Dataset]:
        """Unions of unions are flattened, so that a loop of them does not nest iterators."""
        inputs: list[Dataset] = []
        pending = [*reversed(self.parents)]
        while pending:
            dataset = pending.pop()
            if dataset.kind == self.kind and not dataset.pinned and dataset.partitions != 0:
                pending += reversed(dataset.parents)
            else:
                inputs.append(dataset)
        return inputs


def check_partitions(count: Any, allow_none: bool = False) -> int:
    """A user's number of partitions, as an int."""
    if not hasattr(count, "__index__"):
        raise TypeError(f"a number of partitions must be an integer, not {count!r}")
    number: int = count.__index__()
    if number < 0 or not (number or allow_none):
        raise ValueError(f"a number of partitions must be positive, not {number}")
    if number > _core.PARTITION_LIMIT:
        raise ValueError(f"{number} partitions are more than the limit of {_core.PARTITION_LIMIT}")
    return number
