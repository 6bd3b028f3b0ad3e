"""Variables that tasks add to and the driver reads."""

from __future__ import annotations

from vonk import _core, _task, _values
from vonk._compat import misuse
from vonk._stdlib import ref
from vonk._typing import Generic, T

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = ["Accumulator", "AccumulatorParam"]

_live: dict[int, ref[Accumulator[Any]]] = {}


class AccumulatorParam(Generic[T]):
    """Subclass it to accumulate a type of your own."""

    def zero(self, value: T) -> T:
        """What a task starts from: an empty value with the shape of `value`."""
        raise NotImplementedError

    def addInPlace(self, value1: T, value2: T) -> T:
        """The sum of both. It may change and return `value1`."""
        raise NotImplementedError


class AddingAccumulatorParam(AccumulatorParam[T]):
    """Accumulates with `+=`."""

    def __init__(self, zero_value: T) -> None:
        self.zero_value = zero_value

    def zero(self, value: T) -> T:
        return self.zero_value

    def addInPlace(self, value1: Any, value2: Any) -> Any:
        value1 += value2
        return value1


INT_ACCUMULATOR_PARAM = AddingAccumulatorParam(0)
FLOAT_ACCUMULATOR_PARAM = AddingAccumulatorParam(0.0)
COMPLEX_ACCUMULATOR_PARAM = AddingAccumulatorParam(0j)


class Accumulator(Generic[T]):
    """Made by `SparkContext.accumulator`. A task's additions count once the task has succeeded."""

    def __init__(self, aid: int, value: T, accum_param: AccumulatorParam[T]) -> None:
        self.aid = aid
        self.accum_param = accum_param
        self._value = value
        self._in_task = _core.is_runner()
        if self._in_task:
            _task.updates.setdefault(aid, value)
        else:
            forget = _live.pop
            _live[aid] = ref(self, lambda _: forget(aid, None))

    def _check_on_driver(self) -> None:
        if self._in_task:
            raise misuse(
                RuntimeError,
                "VALUE_NOT_ACCESSIBLE",
                "a task can add to an accumulator, but only the driver has its value",
            )

    @property
    def value(self) -> T:
        """The total so far. Only the driver may read or set it."""
        self._check_on_driver()
        return self._value

    @value.setter
    def value(self, value: T) -> None:
        self._check_on_driver()
        self._value = value

    def add(self, term: T) -> None:
        param = self.accum_param
        if self._in_task:  # The total is the task's, since a broadcast may keep this object longer.
            if _task.in_child:
                raise RuntimeError(
                    "a process that a task started cannot add to an accumulator: "
                    "return the amount to the task, and add it there"
                )
            updates = _task.updates
            total = updates[self.aid] if self.aid in updates else param.zero(self._value)
            updates[self.aid] = param.addInPlace(total, term)
        else:
            self._value = param.addInPlace(self._value, term)

    def __iadd__(self, term: T) -> Accumulator[T]:
        self.add(term)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        restore = _restore_from_task if self._in_task else _restore
        return restore, (self.aid, self.accum_param.zero(self._value), self.accum_param)

    def __str__(self) -> str:
        return str(_task.updates.get(self.aid, self._value))

    def __repr__(self) -> str:
        return f"Accumulator<id={self.aid}, value={self}>"


def _find(aid: int) -> Accumulator[Any] | None:
    known = _live.get(aid)
    return known() if known else None


def _restore(aid: int, zero: T, accum_param: AccumulatorParam[T]) -> Accumulator[T]:
    return _find(aid) or Accumulator(aid, zero, accum_param)


def _restore_from_task(aid: int, zero: T, accum_param: AccumulatorParam[T]) -> Accumulator[T]:
    if known := _find(aid):
        return known
    accumulator = Accumulator(aid, zero, accum_param)
    if not _core.is_runner() and _values.engine is None:  # Spawned by multiprocessing, say.
        _task.become_child()
        accumulator._in_task = True
    return accumulator


def _merge(encoded_updates: bytes) -> None:
    """Adds one task's updates. As in Spark, a failure here does not fail the job."""
    try:
        for aid, update in _core.decode(encoded_updates):
            if accumulator := _find(aid):
                accumulator.add(update)
    except Exception as error:
        _core.log("ERROR", f"a task's accumulator updates were lost: {error!r}")
