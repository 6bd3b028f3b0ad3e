"""Gives translated code the values of its names, as they are in this task.

A value is described as a tuple that begins with one of the letters below. A guard is
`(owner, name, value)`: the compiled code is right only while that attribute of the owner, or that
item if the owner is a dict, is still that value.
"""

from __future__ import annotations

import builtins
import functools
import operator
import re
import sys
import types
from collections import Counter, OrderedDict, defaultdict, namedtuple
from typing import Any, TypeAlias

from vonk import _core, _packing
from vonk._compiler import prelude
from vonk._compiler.assembler import Literal, Method, Name, Translation
from vonk._compiler.translate import HAS_REST, IS_GENERATOR, READING_METHODS, translate
from vonk.broadcast import Broadcast

Description: TypeAlias = tuple[Any, ...]

# python/ext/compiled/load.c says what follows each.
_UNBOUND, _VALUE, _FUNCTION, _BUILTIN, _METHOD, _PARTIAL, _CLASS = b"uvfbmpc"
# These are the vk_object_class of src/eval/datum.h.
_OPAQUE, _TUPLE, _LIST, _DICT, _SET, _PATTERN = range(6)
_MISSING: Any = NotImplemented  # Also in a guard: the dict must not have the name.

_CLASSES: dict[type, int] = {
    tuple: _TUPLE,
    list: _LIST,
    **dict.fromkeys((set, frozenset), _SET),
    **dict.fromkeys((dict, defaultdict, Counter, OrderedDict), _DICT),
    **dict.fromkeys((re.Pattern, re.Match), _PATTERN),
}
_HAVE_METHODS = {str, bytes, int, float, *_CLASSES}
_NUMBERS = {name: number for number, name in enumerate(_core.compiler_vocabulary()[1].split(), 1)}
# With all of `math`, these have no effects, so the machine may have Python run them.
_PURE = {
    *(f"builtins.{name}" for name in ("ascii", "chr", "hex", "oct", "bin", "hash", "pow")),
    *(
        *(f"builtins.{name}" for name in ("type", "set", "frozenset", "bytes")),
        "None.str.maketrans",
        "zlib.crc32",
    ),
}
# A function may reach a whole library, or a method of each node in a large tree of objects.
_MOST_ROUTINES = 128
_PLACEHOLDER = getattr(functools, "Placeholder", _MISSING)
_IS_IMMUTABLE_TYPE = 1 << 8
# What every named tuple's class has. Any other special name could change how it behaves.
_USUAL_SPECIALS = {
    *vars(namedtuple("Sample", "")),
    *("__annotations__", "__annotate_func__", "__annotations_cache__", "__orig_bases__"),
    *("__dict__", "__weakref__", "__firstlineno__", "__static_attributes__", "__classdictcell__"),
}


def classify(cls: type) -> tuple[int, tuple[str, ...] | None, bool]:
    """What the machine may do with an instance, its fields if it is a plain named tuple, and
    whether it is inert: opaque, but safe to give to a builtin."""
    if type(cls) is not type:
        return _OPAQUE, None, cls is re.RegexFlag
    if cls.__mro__[1:] == (tuple, object) and _packing.is_named_tuple(cls):
        specials = {name for name in vars(cls) if name.startswith("__")}
        if specials <= _USUAL_SPECIALS and _is_of_collections(cls.__repr__):
            return _OPAQUE, vars(cls)["_fields"], False
    return _CLASSES.get(cls, _OPAQUE), None, False


def is_vonks(function: object) -> bool:
    """Only a function is asked for its module: another object might run the user's code."""
    is_function = type(function) in (types.FunctionType, types.MethodType, types.BuiltinMethodType)
    return str((function if is_function else type(function)).__module__).startswith("vonk.")


def _library_name(value: Any) -> str:
    """What a function of the library calls itself: a name that a program rebinds may hold any."""
    kind = type(value)
    if kind is types.FunctionType:
        return f"re.{value.__code__.co_name}" if value.__globals__ is vars(re) else ""
    if kind is types.BuiltinFunctionType or (kind is type and value.__flags__ & _IS_IMMUTABLE_TYPE):
        return f"{value.__module__}.{value.__qualname__}".lstrip("_")
    return ""


def _original_builtin(name: str) -> object:
    value = vars(builtins).get(name)
    return value if _library_name(value) == f"builtins.{name}" else _MISSING


def _is_of_collections(method: object) -> bool:
    """Whether a named tuple has this method as it was made, and not one of the user's."""
    return getattr(method, "__module__", None) == "collections"


def _is_stored(owner: object, name: str) -> bool:
    """Whether reading the attribute only finds it, or binds a method, and runs no other code."""
    cls = type(owner)
    if isinstance(owner, type):
        classes = owner.__mro__ if cls is type else ()
    else:
        is_usual = cls is types.ModuleType or cls.__getattribute__ is object.__getattribute__
        classes = cls.__mro__ if is_usual or cls in _HAVE_METHODS or classify(cls)[1] else ()
    found = next((vars(base)[name] for base in classes if name in vars(base)), _MISSING)
    if found is _MISSING:
        return (
            bool(classes) and not isinstance(owner, type) and name in getattr(owner, "__dict__", ())
        )
    simple = (types.FunctionType, types.MethodDescriptorType, types.MemberDescriptorType)
    return (
        type(found) in (*simple, staticmethod, classmethod, types.ClassMethodDescriptorType)
        or not hasattr(type(found), "__get__")
        or name in (classify(cls)[1] or ())
    )


class Linker:
    def __init__(self) -> None:
        self.routines: list[Description] = []
        self.translations: list[Translation] = []
        self.guards: list[tuple[object, str, object]] = []
        self._guarded: set[tuple[int, str]] = set()
        self._numbers: dict[tuple[int, int], int] = {}
        self._kept: list[object] = []  # Keeps each id() unique.
        self._has_strangers = False  # Values that may do anything when they are used.

    def describe_callable(self, function: object) -> Description | None:
        """None unless running it here would save calls to the interpreter."""
        call = vars(type(function)).get("__call__")
        if isinstance(call, types.FunctionType):
            function = types.MethodType(call, function)
        inner = description = self.describe(function)
        while inner[0] == _PARTIAL:
            inner = inner[1]
        is_ours = inner[0] in (_FUNCTION, _CLASS) or (inner[0] in (_BUILTIN, _METHOD) and inner[1])
        return description if is_ours else None

    def changes_nothing(self, function: Any) -> bool:
        """Whether the function leaves all else as it was, even when the interpreter runs it."""
        if is_vonks(function):
            held = [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]
            return all(map(self.changes_nothing, filter(callable, held)))
        self.describe(function)
        return not self.may_change_things() and not self._has_strangers

    def may_change_things(self) -> bool:
        return any(translation.may_change_things for translation in self.translations)

    def describe(self, value: Any) -> Description:
        kind, name = type(value), _library_name(value)
        if value is _MISSING:
            self._has_strangers = True
            return (_UNBOUND,)
        is_pure = name in _PURE or name.startswith("math.") or value is prelude.compile_pattern
        if is_pure or name in _NUMBERS:
            return _BUILTIN, _NUMBERS.get(name, 0), value
        if name in prelude.EQUIVALENTS:
            return self._describe_function(prelude.EQUIVALENTS[name], None)
        if kind is types.FunctionType:
            return self._describe_function(value, None)
        if kind is types.MethodType and type(value.__func__) is types.FunctionType:
            if value.__name__ == "_make" and _is_of_collections(value):
                make = self._describe_function(prelude.make_named_tuple, None)
                return _PARTIAL, make, (self.describe(value.__self__),), ()
            function = self._describe_function(value.__func__, value.__self__)
            return _PARTIAL, function, ((_VALUE, value.__self__),), ()
        # The methods of a pattern are of a subclass.
        if issubclass(kind, types.BuiltinMethodType) and type(value.__self__) in _HAVE_METHODS:
            self._has_strangers |= value.__name__ not in READING_METHODS
            return _PARTIAL, _describe_method(value.__name__), ((_VALUE, value.__self__),), ()
        if kind is types.MethodDescriptorType and value.__objclass__ is str:
            return _describe_method(value.__name__, only_of_str=True)
        if kind is functools.partial and not any(given is _PLACEHOLDER for given in value.args):
            arguments = (*map(self.describe, (*value.args, *value.keywords.values())),)
            return _PARTIAL, self.describe(value.func), arguments, (*value.keywords,)
        if kind is operator.itemgetter:
            return self._describe_function(prelude.item_getter(*value.__reduce__()[1]), None)
        if kind is type and classify(value)[1]:
            return _CLASS, value
        self._has_strangers |= kind not in _HAVE_METHODS and kind not in (bool, type(None))
        return _VALUE, value

    def _describe_function(self, function: Any, instance: object) -> Description:
        key = id(function), id(instance)
        if key not in self._numbers:
            code = function.__code__
            has_room = len(self.routines) < _MOST_ROUTINES
            translation = translate(code, instance is not None) if has_room else None
            # Only the generator that flatMap itself gets is sure to be run to its end.
            if translation is None or (translation.must_finish and self.routines):
                return self.describe(_MISSING)
            self._kept += function, instance
            self._numbers[key] = len(self.routines)
            named = code.co_varnames[code.co_argcount : code.co_argcount + code.co_kwonlyargcount]
            keyword_defaults = function.__kwdefaults__ or {}
            defaults = [*(function.__defaults__ or ())]
            defaults += [keyword_defaults.get(name, _MISSING) for name in named]
            self._add_routine(translation, function, instance, defaults)
        return _FUNCTION, self._numbers[key]

    def _add_routine(
        self, translation: Translation, function: Any, instance: object, defaults: list[object]
    ) -> int:
        """`function` is the outermost one, whose names the nested ones share."""
        number, code = len(self.routines), translation.source
        self.routines.append(())
        self.translations.append(translation)
        constants = []
        for constant in translation.constants:
            if isinstance(constant, Literal):
                constants.append(self.describe(constant.value))
            elif isinstance(constant, Method):
                constants.append(_describe_method(constant.name))
            elif isinstance(constant, Name):
                constants.append(self.describe(self._look_up(constant, function, instance)))
            else:
                constants.append((_FUNCTION, self._add_routine(constant, function, instance, [])))
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        self.routines[number] = (
            *(translation.code, translation.first_constant, (*constants,)),
            (None,) * code.co_posonlyargcount + names[code.co_posonlyargcount :],
            (*map(self.describe, defaults),),
            *(code.co_argcount, code.co_flags & HAS_REST, code.co_flags & IS_GENERATOR),
            translation.cells_at,
        )
        return number

    def _look_up(self, name: Name, function: Any, instance: object) -> object:
        first, *attributes = name.path
        if name.scope == "global" and function.__globals__ is vars(prelude):
            value = vars(prelude).get(first) or _original_builtin(first)
        elif name.scope == "global":
            value = self._guard(function.__globals__, first)
            if value is _MISSING and first not in function.__globals__:
                value = self._guard(function.__builtins__, first)
        elif name.scope == "cell":
            cell = function.__closure__[function.__code__.co_freevars.index(first)]
            value = self._guard(cell, "cell_contents")
        elif name.scope == "module":
            value = self._guard(sys.modules, first)
        else:
            value = instance if name.scope == "self" else _original_builtin(first)
        for attribute in attributes:
            value = self._attribute(value, attribute)
        return value

    def _attribute(self, owner: Any, name: str) -> object:
        if type(owner) is Broadcast and name == "value":
            owner.value  # noqa: B018  It loads at first use.
            return self._guard(owner, "_value")
        if owner is _MISSING or not _is_stored(owner, name):
            return _MISSING
        if type(owner) in _HAVE_METHODS:  # Which cannot be changed.
            return getattr(owner, name)
        return self._guard(owner, name)

    def _guard(self, owner: Any, name: str) -> object:
        try:
            value = owner.get(name, _MISSING) if type(owner) is dict else getattr(owner, name)
        except (AttributeError, ValueError):  # An empty slot or cell.
            return _MISSING
        if (id(owner), name) not in self._guarded:
            self._guarded.add((id(owner), name))
            self.guards.append((owner, name, value))
        return value


def _describe_method(name: str, only_of_str: bool = False) -> Description:
    return _METHOD, _NUMBERS.get(f".{name}", 0), name, only_of_str
