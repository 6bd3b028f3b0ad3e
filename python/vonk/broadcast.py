"""Read-only values that each runner fetches once and its tasks share."""

from __future__ import annotations

import gc

from vonk import _core, _task, _values
from vonk._compat import misuse
from vonk._stdlib import ref
from vonk._typing import Generic, T

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any

    from vonk._engine import Engine

__all__ = ["Broadcast"]


class Broadcast(Generic[T]):
    """Made by `SparkContext.broadcast`, from a snapshot of the value.

    It is freed once neither the program nor an RDD refers to it.
    """

    _engine: Engine | None = None  # None in a task.
    _path: str | None = None
    _destroyed = False

    def __init__(self, number: int) -> None:
        self.id = number
        self._tokens: dict[int, int] = {}  # Of the classes in the value: see _values.

    @classmethod
    def _of(cls, engine: Engine, value: T) -> Broadcast[T]:
        broadcast = cls(-1)
        path = broadcast._store(engine, b"")  # No task can ask for it before this returns.
        with _values.Shipment() as broadcast._shipment, open(path, "wb") as file:
            _values.dump(value, file)
        return broadcast

    _shipment: _values.Shipment

    def _store(self, engine: Engine, data: bytes) -> str:
        self.id, self._path = engine.driver.broadcast(data)
        self._engine = engine
        engine.broadcasts[self.id] = ref(self)
        return self._path

    @property
    def value(self) -> T:
        try:
            return self._value
        except AttributeError:
            pass
        if self._engine:
            self._check_usable()
        others = _task.tokens.copy()
        _task.tokens.clear()
        try:
            self._value: T = self.load_from_path(self._path or _core.task_broadcast(self.id))
            self._tokens = _task.tokens.copy()
        finally:
            _task.tokens.update(others)
        return self._value

    def unpersist(self, blocking: bool = False) -> None:
        """Drops the executors' copies. A later task fetches it again."""
        self._check_usable().drop_broadcast(self.id, False)

    def destroy(self, blocking: bool = False) -> None:
        """Drops every copy. Nothing may use the broadcast afterwards."""
        self._check_usable().drop_broadcast(self.id, True)
        self._destroyed = True

    def dump(self, value: T, f: IO[bytes]) -> None:
        """Pickles a value to a file, and closes the file."""
        with f:
            f.write(_values.dumps(value))

    def load(self, file: IO[bytes]) -> T:
        """Reads what `dump` wrote."""
        from vonk._stdlib import pickle

        collecting = gc.isenabled()
        gc.disable()  # It would find nothing to free, at great cost.
        try:
            value: T = pickle.load(file)
            return value
        finally:
            if collecting:
                gc.enable()

    def load_from_path(self, path: str) -> T:
        with open(path, "rb", 1 << 20) as file:
            return self.load(file)

    def _check_usable(self) -> Engine:
        if self._engine is None:
            raise misuse(
                RuntimeError,
                "INVALID_BROADCAST_OPERATION",
                "only the driver can unpersist or destroy a broadcast",
            )
        if self._destroyed or self._engine.stopped:
            from vonk.errors import VonkError

            cause = "was destroyed" if self._destroyed else "belongs to a context that was stopped"
            raise VonkError(f"broadcast {self.id} {cause}")
        return self._engine

    def __reduce__(self) -> tuple[Any, ...]:
        if self._engine:
            self._check_usable()
        if shipment := _values.current.shipment:
            shipment.broadcasts.append(self)
        return _restore, (self.id,)

    def __del__(self) -> None:
        if self._engine:
            self._engine.broadcasts.pop(self.id, None)
            if not self._destroyed:
                self._engine.drop_broadcast(self.id, True)


class ClassDefinition(Broadcast[type]):
    """A class that tasks cannot import, pickled by value. Its id is the class's token."""

    def __init__(self, engine: Engine, cls: type, definition: bytes) -> None:
        super().__init__(-1)
        self.cls = cls
        self.definition = definition
        self._store(engine, definition)
        engine.definitions[id(cls)] = ref(self)

    def __del__(self) -> None:
        if self._engine:
            latest = self._engine.definitions.get(id(self.cls))
            if latest and latest() in (self, None):
                self._engine.definitions.pop(id(self.cls), None)
        super().__del__()


def _restore(number: int) -> Broadcast[Any]:
    if _values.engine:
        known = _values.engine.broadcasts.get(number)
        if original := known and known():
            return original
        raise misuse(
            RuntimeError, "BROADCAST_VARIABLE_NOT_LOADED", f"broadcast {number} has been freed"
        )
    broadcast = _task.broadcasts.get(number)
    if broadcast is None:
        broadcast = _task.broadcasts[number] = Broadcast(number)
    _task.tokens.update(broadcast._tokens)
    return broadcast
