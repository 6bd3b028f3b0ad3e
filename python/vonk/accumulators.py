"""Variables that tasks add to and the driver reads."""

from __future__ import annotations

from _weakref import ref

from vonk import _core, _task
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
        _live[aid] = ref(self, lambda _, live=_live: live.pop(aid, None))  # type: ignore[misc]

    @property
    def value(self) -> T:
        """The total so far. Only the driver may read or set it."""
        return self._value

    @value.setter
    def value(self, value: T) -> None:
        self._value = value

    def add(self, term: T) -> None:
        self._value = self.accum_param.addInPlace(self._value, term)

    def __iadd__(self, term: T) -> Accumulator[T]:
        self.add(term)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.aid, self.accum_param.zero(self._value), self.accum_param)

    def __str__(self) -> str:
        return str(self._value)

    def __repr__(self) -> str:
        return f"Accumulator<id={self.aid}, value={self}>"


class _TaskAccumulator(Accumulator[T]):
    """Its total belongs to the running task, since a broadcast may keep the object for longer."""

    def __init__(self, aid: int, zero: T, accum_param: AccumulatorParam[T]) -> None:
        self.aid = aid
        self.accum_param = accum_param
        self._value = zero
        _task.updates.setdefault(aid, zero)

    @property
    def value(self) -> T:
        raise RuntimeError("a task can add to an accumulator, but only the driver has its value")

    @value.setter
    def value(self, value: T) -> None:
        raise RuntimeError("a task can add to an accumulator, but only the driver can set it")

    def add(self, term: T) -> None:
        updates, param = _task.updates, self.accum_param
        total = updates[self.aid] if self.aid in updates else param.zero(self._value)
        updates[self.aid] = param.addInPlace(total, term)

    def __str__(self) -> str:
        return str(_task.updates.get(self.aid, self._value))


def _find(aid: int) -> Accumulator[Any] | None:
    known = _live.get(aid)
    return known() if known else None


def _restore(aid: int, zero: T, accum_param: AccumulatorParam[T]) -> Accumulator[T]:
    return _find(aid) or _TaskAccumulator(aid, zero, accum_param)


def _merge(encoded_updates: bytes) -> None:
    """Adds one task's updates. As in Spark, a failure here does not fail the job."""
    try:
        for aid, update in _core.decode(encoded_updates):
            if accumulator := _find(aid):
                accumulator.add(update)
    except Exception as error:
        _core.log("ERROR", f"a task's accumulator updates were lost: {error!r}")
