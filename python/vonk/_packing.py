"""Common kinds of object as plain values, which the engine encodes without calling pickle.

A *packer* turns an object into such a value. Its *recipe*, which is stored in front of the value,
names the function that turns it back. The engine asks once for each class and each recipe. Only
classes for which this means exactly what pickling means are packed. Checkpoints store recipes.
"""

from __future__ import annotations

import sys
from functools import partial

from vonk import _values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# A recipe is one of these, and then its class: pickled, or as a token in decimal digits.
_CALL, _NAMED_TUPLE, _INSTANCE, _ARRAY = b"c", b"t", b"i", b"a"
_PICKLING_HOOKS = (
    *("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__"),
    *("__getnewargs__", "__getnewargs_ex__", "__new__"),
)
_NUMPY_SCALARS = (
    *("bool", "bool_", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)


class _Plain:
    pass


def _customises_pickling(classes: tuple[type, ...]) -> bool:
    return any(
        vars(cls).get("__slots__") or any(hook in vars(cls) for hook in _PICKLING_HOOKS)
        for cls in classes
    )


def _is_named_tuple(cls: type) -> bool:
    """Made by `namedtuple` itself, whose `__new__` only stores its arguments."""
    made_by = getattr(cls.__new__, "__globals__", {}).get("__name__", "")
    return (
        cls.__base__ is tuple
        and not cls.__dictoffset__
        and made_by.startswith("namedtuple_")
        and sum(hook in vars(cls) for hook in _PICKLING_HOOKS) == 2  # And `__getnewargs__`.
    )


def _is_plain_class(cls: type) -> bool:
    return (
        bool(cls.__dictoffset__)
        and cls.__basicsize__ <= _Plain.__basicsize__
        and not _customises_pickling(cls.__mro__[:-1])
        and cls.__module__ != "dataclasses"  # Its markers are compared by identity.
    )


def _pack_array(array: Any) -> object:
    kind = array.dtype
    if kind.kind not in "biufc" or kind.metadata or not array.flags.c_contiguous:
        return NotImplemented
    return array.shape, kind.str, array.tobytes()


def _choose(cls: type) -> tuple[bytes, Callable[[Any], object]] | None:
    if cls in (set, frozenset):
        return _CALL, tuple
    if cls.__module__ == "numpy" and cls.__name__ == "ndarray":
        return _ARRAY, _pack_array
    if cls.__module__ == "numpy" and cls.__name__ in _NUMPY_SCALARS:
        return _CALL, vars(sys.modules["numpy"].generic)["item"]
    if _is_named_tuple(cls):
        return _NAMED_TUPLE, tuple
    return (_INSTANCE, vars) if _is_plain_class(cls) else None


def packer(cls: type) -> tuple[bytes, Callable[[Any], object]] | None:
    """The recipe and packer of a class. A packer gives NotImplemented for what it cannot pack."""
    registered = getattr(sys.modules.get("copyreg"), "dispatch_table", ())
    chosen = None if cls in registered else _choose(cls)
    if chosen is None:
        return None
    kind, pack = chosen
    token = _values.known_tokens().get(id(cls))
    return kind + (_values.dumps(cls) if token is None else b"%d" % token), pack


def unpacker(recipe: bytes) -> Callable[[Any], object]:
    kind, name = recipe[:1], recipe[1:]
    cls: Any = _values.class_of(int(name)) if name.isdigit() else _values.loads(name)

    def unpack_instance(attributes: dict[str, object]) -> object:
        instance: object = object.__new__(cls)
        instance.__dict__.update(attributes)
        return instance

    unpackers: dict[bytes, Callable[[Any], object]] = {
        _CALL: cls,
        _NAMED_TUPLE: partial(tuple.__new__, cls),
        _INSTANCE: unpack_instance,
        _ARRAY: lambda parts: cls(parts[0], parts[1], bytearray(parts[2])),
    }
    return unpackers[kind]
