"""Pickling the values that the engine cannot encode itself.

Plain pickle is tried first, since cloudpickle is slow to import and to run. A class that tasks
cannot import, such as a named tuple of the main program, has to travel by value, and that would
cost a kilobyte in every record. So the driver broadcasts its definition, and records carry only
the broadcast's id: the class's *token*.
"""

from __future__ import annotations

import sys

from vonk import _core, _task
from vonk._stdlib import local

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import IO, Any

    from vonk._engine import Engine

PROTOCOL = 5

# The running context's, in a driver.
engine: Engine | None = None
# In a runner, the classes whose definitions it has loaded.
classes_by_token: dict[int, type] = {}


class Shipment:
    """While one is entered, it collects the broadcasts that its thread's pickles refer to.

    Whatever keeps those pickles must keep the shipment too.
    """

    __slots__ = ("broadcasts", "outer", "tokens")

    def __init__(self) -> None:
        self.broadcasts: list[object] = []
        self.tokens: dict[int, int] = {}

    def __enter__(self) -> Shipment:
        self.outer, current.shipment = current.shipment, self
        return self

    def __exit__(self, *_: object) -> None:
        current.shipment, self.outer = self.outer, None


class _Current(local):
    shipment: Shipment | None = None


current = _Current()


def known_tokens() -> dict[int, int]:
    shipment = current.shipment
    return shipment.tokens if shipment else _task.tokens


def class_of(token: int) -> type:
    if engine is not None:
        return engine.published_class(token)
    cls = classes_by_token.get(token)
    if cls is None:
        with open(_core.task_broadcast(token), "rb") as file:
            cls = classes_by_token[token] = loads(file.read())
    _task.tokens[id(cls)] = token
    return cls


def adopt_classes(classes: list[tuple[type, int]]) -> None:
    """Notes the tokens of classes that came with a task's functions."""
    for cls, token in classes:
        classes_by_token[token] = cls
        _task.tokens[id(cls)] = token


def _load_pickle() -> None:
    """Imports the C half of `pickle`, which many small jobs never need."""
    global _dumps, _loads, _dumps_with_tokens
    from io import BytesIO

    from vonk._stdlib import pickle

    class TokenPickler(pickle.Pickler):
        def reducer_override(self, value: object) -> Any:
            token = known_tokens().get(id(value))
            return NotImplemented if token is None else (class_of, (token,))

    def dumps_with_tokens(value: object, protocol: int) -> bytes:
        file = BytesIO()
        TokenPickler(file, protocol).dump(value)
        return file.getvalue()

    _dumps_with_tokens, _loads, _dumps = dumps_with_tokens, pickle.loads, pickle.dumps


_dumps: Callable[[object, int], bytes] | None = None
_dumps_with_tokens: Callable[[object, int], bytes]
_loads: Callable[[bytes], Any] | None = None


def modules_travel_by_value() -> bool:
    registry = getattr(sys.modules.get("cloudpickle"), "list_registry_pickle_by_value", None)
    return registry is not None and bool(registry())


def _differs_by_value(data: bytes) -> bool:
    """Plain pickle refers to the main program by name, and finds methods again by theirs."""
    return b"__main__" in data or b"\x07getattr" in data


def plain_dumps(value: object, use_tokens: bool = False) -> bytes | None:
    """The value's pickle, or None unless cloudpickle would make one with the same meaning."""
    if _dumps is None:
        _load_pickle()
        assert _dumps is not None
    try:
        data = (_dumps_with_tokens if use_tokens else _dumps)(value, PROTOCOL)
    except Exception:
        return None
    return None if _differs_by_value(data) else data


def dumps(value: object) -> bytes:
    if engine is None or not modules_travel_by_value():
        data = plain_dumps(value, bool(known_tokens()))
        if data is not None:
            return data
    from vonk import _by_value

    return _by_value.dumps(value)


class _PlainOutput:
    """Pickle writes whole frames, and between them any large string or buffer as it is."""

    FRAME_STARTS = (b"\x80", b"\x95")  # The opcodes PROTO and FRAME.

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def write(self, data: bytes) -> None:
        if type(data) is bytes and data[:1] in self.FRAME_STARTS and _differs_by_value(data):
            raise ValueError
        self.file.write(data)


def dump(value: object, file: IO[bytes]) -> None:
    """Fills an empty file with `dumps(value)`, if possible without holding that in memory."""
    if not modules_travel_by_value():
        from vonk._stdlib import pickle

        try:
            return pickle.Pickler(_PlainOutput(file), PROTOCOL).dump(value)
        except Exception:
            file.seek(0)
            file.truncate()
    from vonk import _by_value

    file.write(_by_value.dumps(value))


def loads(data: bytes) -> Any:
    if _loads is None:
        _load_pickle()
        assert _loads is not None
    return _loads(data)
