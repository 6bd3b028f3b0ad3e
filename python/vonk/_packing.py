"""Chooses how each class of object becomes a plain value, which needs no call to pickle.

The engine does the packing; see python/ext/lang/packing.h. It asks here once for each class and
each name, and every reply is (object, packing, flag). Packing means exactly what pickling means.

A name is a class's token in decimal digits, `module:qualified.name`, or a pickle. Checkpoints
store names.
"""

from __future__ import annotations

import sys

from vonk import _closures, _values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Reply = tuple[object, int, bool]

_NONE, _CALL, _NAMED_TUPLE, _INSTANCE, _ARRAY, _GLOBAL, _REDUCED = b"\0ctiagr"
_FUNCTIONS: tuple[type, ...] = (type(lambda: 0), type(len))
_PICKLING_HOOKS = (
    *("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__"),
    *("__getnewargs__", "__getnewargs_ex__", "__new__", "__getattribute__"),
)
_NUMPY_SCALARS = (
    *("bool", "bool_", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)
_IMMUTABLE = {
    "builtins": ("complex", "range"),
    "datetime": ("date", "datetime", "time", "timedelta"),
    "decimal": ("Decimal",),
    "fractions": ("Fraction",),
    "uuid": ("UUID",),
}
_TIME_ZONES = (("datetime", "timezone"), ("zoneinfo", "ZoneInfo"), ("dateutil", "tzfile"))
_MOST_FUNCTIONS = 256


class _Plain:
    pass


def _customises_pickling(classes: tuple[type, ...]) -> bool:
    return any(
        vars(cls).get("__slots__") or any(hook in vars(cls) for hook in _PICKLING_HOOKS)
        for cls in classes
    )


def is_named_tuple(cls: type) -> bool:
    """Whether its `__new__` is the one that `namedtuple` made, which only stores its arguments."""
    if cls.__mro__[-2:] != (tuple, object) or cls is tuple:
        return False
    *others, base = cls.__mro__[:-2]
    return (
        getattr(base.__new__, "__globals__", {}).get("__name__", "").startswith("namedtuple_")
        and sum(hook in vars(base) for hook in _PICKLING_HOOKS) == 2  # And `__getnewargs__`.
        and not _customises_pickling(tuple(others))
    )


def _is_plain_class(cls: type) -> bool:
    return (
        bool(cls.__dictoffset__)
        and cls.__basicsize__ <= _Plain.__basicsize__
        and not _customises_pickling(cls.__mro__[:-1])
    )


def _is_immutable(cls: type) -> bool:
    return cls.__name__ in _IMMUTABLE.get(cls.__module__, ())


def _has_shared_instances(cls: type) -> bool:
    """Whether many records share a few of its instances, which are then named like classes."""
    return (str(cls.__module__).partition(".")[0], cls.__name__) in _TIME_ZONES or issubclass(
        cls, (type, getattr(sys.modules.get("enum"), "Enum", type))
    )


def _pack_array(array: Any) -> object:
    kind = array.dtype
    # Pickle gives a column or a slice back as a plain row too, but keeps other orders of axes.
    in_order = array.flags.c_contiguous or (array.ndim == 1 and kind.isnative)
    if kind.kind not in "biufc" or kind.metadata or not in_order:
        return NotImplemented
    return array.shape, kind.str, array.tobytes()


def packer(cls: type) -> Reply:
    """What the packing needs, the packing, and whether a copy is as good as the original.

    A function that converts a value gives NotImplemented for one that it cannot.
    """
    if cls in _FUNCTIONS or _has_shared_instances(cls):
        return None, _GLOBAL, True
    if cls in (set, frozenset):
        return tuple, _CALL, False
    import copyreg

    if registered := copyreg.dispatch_table.get(cls):
        return registered, _REDUCED, _is_immutable(cls)
    if cls.__module__ == "numpy" and cls.__name__ == "ndarray":
        return _pack_array, _ARRAY, False
    if cls.__module__ == "numpy" and cls.__name__ in _NUMPY_SCALARS:
        return vars(sys.modules["numpy"].generic)["item"], _CALL, True
    # Methods, and the markers of dataclasses, are among the things that cloudpickle knows better.
    if cls.__module__ in ("builtins", "dataclasses") and cls not in (bytearray, range, slice):
        return None, _NONE, False
    if is_named_tuple(cls):
        return bool(cls.__dictoffset__), _NAMED_TUPLE, False
    return None, _INSTANCE if _is_plain_class(cls) else _REDUCED, _is_immutable(cls)


_function_names: dict[object, bytes] = {}


def _name_of_function(function: Any) -> bytes | None:
    """Each `defaultdict(lambda: 0)` has a new function, but one pickle does for them all."""
    essence = _closures.essence(function)
    if essence is None:
        return None
    known = _function_names.get(essence)
    if known is None:
        if len(_function_names) >= _MOST_FUNCTIONS:
            _function_names.clear()
        known = _function_names[essence] = _values.dumps(function)
    return known


def _name_of(value: object) -> bytes | None:
    token = _values.known_tokens().get(id(value))
    if token is not None:
        return b"%d" % token
    if value is getattr(getattr(sys.modules.get("datetime"), "timezone", None), "utc", object()):
        return b"datetime:timezone.utc"
    # Cython's functions rebuild such values as the times of pandas. Each Cython has its own type.
    compiled = type(value).__name__ == "cython_function_or_method"
    if (
        compiled or isinstance(value, (type, *_FUNCTIONS))
    ) and not _values.modules_travel_by_value():
        path = _closures.import_path(value)
        if path and ":" not in path[0]:
            return ":".join(path).encode()
        if type(value) is _FUNCTIONS[0]:
            return _name_of_function(value)
    return _values.dumps(value) if _has_shared_instances(type(value)) else None


def name(value: object) -> Reply:
    return _name_of(value), _NONE, False


def _only_stores_attributes(cls: type) -> bool:
    return not any(
        hasattr(type(member), "__set__") or hasattr(type(member), "__delete__")
        for base in cls.__mro__
        for key, member in vars(base).items()
        if not str(key).startswith("__")
    )


def named(name: bytes) -> Reply:
    if name.isdigit():
        found = _values.class_of(int(name))
    elif name.startswith(b"\x80"):
        found = _values.loads(name)
    else:
        found = _closures.import_named(*name.decode().split(":", 1))
    return found, _NONE, isinstance(found, type) and _only_stores_attributes(found)
