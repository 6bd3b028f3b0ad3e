"""The general way to pickle, through cloudpickle. See _values for tokens."""

from __future__ import annotations

import io
import marshal
import pickle
from types import CodeType
from typing import Any

import cloudpickle

from vonk import _values

_HEAP_TYPE = 1 << 9
_STEADY_MARSHAL = 2  # Later versions write other bytes for other reference counts.


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self) -> None:
        self.file = io.BytesIO()
        super().__init__(self.file, _values.PROTOCOL)

    def reducer_override(self, value: object) -> Any:
        if type(value) is CodeType:  # Recent cloudpickles drop its file, which tracebacks need.
            try:
                return marshal.loads, (marshal.dumps(value, _STEADY_MARSHAL),)
            except ValueError:
                pass  # Somebody has put an object among its constants.
        return super().reducer_override(value)

    def dumps(self, value: object, what: str) -> bytes:
        try:
            self.dump(value)
        except (pickle.PicklingError, MemoryError):
            raise
        except Exception as error:
            message = f"could not pickle {what}: {type(error).__name__}: {error}"
            raise pickle.PicklingError(message) from error
        return self.file.getvalue()


def _publish(cls: Any, reduced: object) -> int | None:
    """On the driver, the token of a class that cloudpickle has just reduced by value."""
    shipment, engine = _values.current.shipment, _values.engine
    if reduced is NotImplemented or shipment is None or engine is None:
        return None
    if not isinstance(cls, type) or not cls.__flags__ & _HEAP_TYPE:
        return None
    published = engine.publish_class(cls, _Pickler().dumps(cls, f"the class {cls.__name__}"))
    shipment.broadcasts.append(published)
    shipment.tokens[id(cls)] = published.id
    return published.id


class _ValuePickler(_Pickler):
    def reducer_override(self, value: object) -> Any:
        token = _values.known_tokens().get(id(value))
        if token is None:
            reduced = super().reducer_override(value)
            token = _publish(value, reduced)
            if token is None:
                return reduced
        return _values.class_of, (token,)


class _FunctionPickler(_Pickler):
    """Classes go by value here, so that each task starts with their state afresh."""

    def __init__(self) -> None:
        super().__init__()
        self.classes: list[tuple[object, int]] = []
        self.trailer = _FunctionPickler.Trailer()

    class Trailer:
        """Pickled last, when all the classes have been seen."""

    def reducer_override(self, value: object) -> Any:
        if value is self.trailer:
            return _values.adopt_classes, (self.classes,)
        reduced = super().reducer_override(value)
        token = _publish(value, reduced)
        if token is not None:
            self.classes.append((value, token))
        return reduced


def dumps(value: object) -> bytes:
    return _ValuePickler().dumps(value, f"a value of type {type(value).__name__}")


def dump_functions(functions: tuple[object, ...]) -> bytes:
    """A pickle of (functions, None)."""
    pickler = _FunctionPickler()
    return pickler.dumps((functions, pickler.trailer), "a function, or something that it uses")


def standalone_dumps(value: object) -> bytes:
    """A pickle with no tokens in it."""
    return _Pickler().dumps(value, f"a value of type {type(value).__name__}")
