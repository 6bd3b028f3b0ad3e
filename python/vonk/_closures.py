"""Shipping a plan node's functions, and making fresh copies of them for each task.

Most functions are only code, constants and importable names. Those travel as a *recipe*, which a
runner reads once and then follows in a microsecond or two. Anything else goes through
cloudpickle, whose behaviour a recipe copies: functions of one module share new globals that hold
just the names they use, and each function gets cells of its own.

A blob's first byte says which it is. A recipe numbers its objects, and says how to fill each slot:

    constants   (slot, value)              immutable, so tasks can share them
    imports     (slot, module, name)       the name is "" for the module itself
    copies      (slot, dict)               globals and annotations
    functions   (slot, code, globals, cells)
    others      slots and their pickle     mutable values, unpickled for each task
    links       (kind, owner, key, slot)   what the functions refer to
"""

from __future__ import annotations

import marshal
import sys

from vonk import _values
from vonk._stdlib import attrgetter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import BuiltinFunctionType, CellType, CodeType, FunctionType, ModuleType
    from typing import Any
else:
    FunctionType = type(lambda: 0)
    BuiltinFunctionType = type(len)
    CellType = type((lambda value: lambda: value)(0).__closure__[0])
    CodeType = type((lambda: 0).__code__)
    ModuleType = type(sys)

_RECIPE, _PICKLE, _TAIL = b"R", b"P", b"T"
_GLOBAL, _CELL, _ATTRIBUTE = range(3)
_SCALARS = frozenset((type(None), bool, int, float, complex, str, bytes))
_MODULE_FACTS = ("__package__", "__name__", "__path__", "__file__")
_METHOD_DESCRIPTOR: Any = type(str.upper)
_NAMED = frozenset((FunctionType, BuiltinFunctionType, ModuleType, _METHOD_DESCRIPTOR, type))
_ATTRIBUTES = (
    *("__name__", "__qualname__", "__module__", "__doc__"),
    *("__defaults__", "__kwdefaults__", "__dict__"),
)
_attributes = attrgetter(*_ATTRIBUTES)
_CACHED_ITEMS = 256
_CACHED_BLOB_BYTES = 1 << 18


class _NoRecipe(Exception):
    pass


def is_constant(value: Any) -> bool:
    kind = type(value)
    return kind in _SCALARS or (kind is tuple and all(map(is_constant, value)))


def _look_up(module: ModuleType, name: str) -> Any:
    found = module
    for part in name.split(".") if name else ():
        found = getattr(found, part)
    return found


def import_path(value: Any) -> tuple[str, str] | None:
    """The module and name under which a runner can find `value`."""
    if type(value) is ModuleType:
        home, name = value.__name__, ""
    else:
        owner = value if type(value) is not _METHOD_DESCRIPTOR else value.__objclass__
        home, name = owner.__module__, value.__qualname__
    if home is None or "<" in name:
        return None
    module = sys.modules.get(home)
    try:
        found = home != "__main__" and module is not None and _look_up(module, name) is value
    except AttributeError:
        return None
    return (home, name) if found else None


def import_named(module: str, name: str) -> Any:
    __import__(module)
    return _look_up(sys.modules[module], name)


_names_by_code: dict[CodeType, tuple[tuple[str, ...], tuple[str, ...]]] = {}


def _names_in(code: CodeType) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The globals that `code` and the code within it use, and all of their names."""
    known = _names_by_code.get(code)
    if known is None:
        used, names = _globals_in(code), [*code.co_names]
        for constant in code.co_consts:
            if type(constant) is CodeType:
                inner = _names_in(constant)
                used += inner[0]
                names += inner[1]
        if len(_names_by_code) >= _CACHED_ITEMS:
            _names_by_code.clear()
        known = _names_by_code[code] = (*dict.fromkeys(used),), (*dict.fromkeys(names),)
    return known


def _globals_in(code: CodeType) -> list[str]:
    if not code.co_names:
        return []
    from opcode import EXTENDED_ARG, opmap

    load_shift = 1 if sys.version_info >= (3, 11) else 0
    shifts = {opmap["LOAD_GLOBAL"]: load_shift, opmap["STORE_GLOBAL"]: 0, opmap["DELETE_GLOBAL"]: 0}
    used, high_bits, units = [], 0, code.co_code
    for operation, argument in zip(units[::2], units[1::2]):
        argument |= high_bits
        high_bits = argument << 8 if operation == EXTENDED_ARG else 0
        if operation in shifts:
            used.append(code.co_names[argument >> shifts[operation]])
    return used


def essence(function: FunctionType) -> tuple[object, ...] | None:
    """Equal for functions that are interchangeable. None for one that may hold any state."""
    code, source = function.__code__, function.__globals__
    *labels, defaults, keyword_defaults, attributes = _attributes(function)
    if code.co_freevars or defaults or keyword_defaults or attributes or function.__annotations__:
        return None
    used = []
    for name in _names_in(code)[0]:
        if name in source:
            value = source[name]
            if type(value) not in _NAMED or not import_path(value):
                return None
            used.append((name, value))
        elif not hasattr(sys.modules["builtins"], name):
            return None
    return (code, code.co_filename, *map(str, labels), *used)


class _RecipeWriter:
    def __init__(self) -> None:
        self.slots: dict[int, int] = {}
        self.seen: list[object] = []  # Keeps each id() unique.
        self.constants: list[tuple[int, object]] = []
        self.imports: list[tuple[int, str, str]] = []
        self.copies: dict[int, dict[str, object]] = {}
        self.functions: list[tuple[int, CodeType, int, int]] = []
        self.others: dict[int, object] = {}
        self.links: list[tuple[int, int, object, int]] = []
        self.namespaces: dict[int, int] = {}

    def write(self, functions: tuple[object, ...]) -> bytes:
        roots = [*map(self.add, functions)]
        pickled = None
        if self.others:
            pickled = _values.plain_dumps([*self.others.values()])
            if pickled is None:
                raise _NoRecipe
        parts = (self.constants, self.imports, [*self.copies.items()], self.functions, self.links)
        return marshal.dumps((len(self.seen), roots, *parts, [*self.others], pickled))

    def new_slot(self, value: object) -> int:
        self.seen.append(value)
        return len(self.seen) - 1

    def add(self, value: Any) -> int:
        slot = self.slots.get(id(value))
        if slot is not None:
            return slot
        slot = self.slots[id(value)] = self.new_slot(value)
        kind = type(value)
        path = import_path(value) if kind in _NAMED else None
        if path:
            self.imports.append((slot, *path))
        elif kind is FunctionType:
            self.add_function(slot, value)
        elif is_constant(value):
            self.constants.append((slot, value))
        else:
            self.others[slot] = value
        return slot

    def add_namespace(self, source: dict[str, Any]) -> int:
        slot = self.namespaces.get(id(source))
        if slot is None:
            slot = self.namespaces[id(source)] = self.new_slot(source)
            self.copies[slot] = {}
            for name in _MODULE_FACTS:
                if name in source:
                    self.add_global(slot, name, source[name])
        return slot

    def add_global(self, namespace: int, name: str, value: object) -> None:
        if is_constant(value):
            self.copies[namespace][name] = value
        else:
            self.links.append((_GLOBAL, namespace, name, self.add(value)))

    def add_function(self, slot: int, function: FunctionType) -> None:
        code, source, cells = function.__code__, function.__globals__, function.__closure__ or ()
        namespace = self.add_namespace(source)
        self.functions.append((slot, code, namespace, len(cells)))
        used, names = _names_in(code)
        for name in used:
            if name in source:
                self.add_global(namespace, name, source[name])
                self.add_submodules(source[name], names)
        for index, cell in enumerate(cells):
            try:
                value = cell.cell_contents
            except ValueError:
                continue  # Not assigned yet.
            self.links.append((_CELL, slot, index, self.add(value)))
            self.add_submodules(value, names)
        self.add_attributes(slot, function)

    def add_submodules(self, package: object, names: tuple[str, ...]) -> None:
        """After `import a.b`, a function refers to `a` alone, yet needs `a.b` imported."""
        if type(package) is ModuleType and getattr(package, "__package__", None):
            for name in names:
                module = sys.modules.get(f"{package.__name__}.{name}")
                if module is not None and module.__name__.startswith(f"{package.__name__}."):
                    self.add(module)
                    self.add_submodules(module, names)

    def add_attributes(self, slot: int, function: FunctionType) -> None:
        """Those that a new function would not get from its code."""
        bare = FunctionType(
            function.__code__, function.__globals__, None, None, function.__closure__
        )
        if _attributes(function) != _attributes(bare):
            for name, value, usual in zip(_ATTRIBUTES, _attributes(function), _attributes(bare)):
                if value != usual:
                    self.links.append((_ATTRIBUTE, slot, name, self.add(value)))
        if function.__annotations__:
            annotations = self.new_slot(function.__annotations__)
            self.copies[annotations] = {}
            for name, value in function.__annotations__.items():
                self.add_global(annotations, name, value)
            self.links.append((_ATTRIBUTE, slot, "__annotations__", annotations))


class _Recipe:
    def __init__(self, blob: bytes) -> None:
        size, self.roots, constants, imports, *steps = marshal.loads(memoryview(blob)[1:])
        self.copies, self.functions, self.links, self.others, self.pickled = steps
        self.shared: list[Any] = [None] * size
        for slot, value in constants:
            self.shared[slot] = value
        for slot, module, name in imports:
            self.shared[slot] = import_named(module, name)
        namespaces = {namespace for _, _, namespace, _ in self.functions}
        for slot, entries in self.copies:
            if slot in namespaces:
                entries["__builtins__"] = __builtins__

    def follow(self) -> tuple[Any, ...]:
        values = self.shared.copy()
        for slot, entries in self.copies:
            values[slot] = entries.copy()
        for slot, code, namespace, cells in self.functions:
            closure = (*[CellType() for _ in range(cells)],) if cells else None
            values[slot] = FunctionType(code, values[namespace], None, None, closure)
        if self.pickled is not None:
            for slot, value in zip(self.others, _values.loads(self.pickled)):
                values[slot] = value
        for kind, owner, key, slot in self.links:
            if kind == _GLOBAL:
                values[owner][key] = values[slot]
            elif kind == _CELL:
                values[owner].__closure__[key].cell_contents = values[slot]
            else:
                setattr(values[owner], key, values[slot])
        return (*map(values.__getitem__, self.roots),)


def dump_functions(functions: tuple[object, ...]) -> bytes:
    """A blob for a plan node. None stands for an absent function."""
    if all(function is None for function in functions):
        return b""
    if not _values.modules_travel_by_value():
        try:
            return _RECIPE + _RecipeWriter().write(functions)
        except (_NoRecipe, RecursionError, ValueError):  # The last is marshal's refusal.
            pass
    from vonk import _by_value

    return _PICKLE + _by_value.dump_functions(functions)


def without_first(blob: bytes, count: int) -> bytes:
    """A blob of all but the first `count` functions."""
    return _TAIL + count.to_bytes(4, "little") + blob if blob and count else blob


_recipes: dict[bytes, _Recipe] = {}


def load_functions(blob: bytes) -> tuple[Any, ...]:
    recipe = _recipes.get(blob) if len(blob) <= _CACHED_BLOB_BYTES else None
    if recipe is None:
        if blob.startswith(_PICKLE):
            return tuple(_values.loads(blob[1:])[0])
        if blob.startswith(_TAIL):
            return load_functions(blob[5:])[int.from_bytes(blob[1:5], "little") :]
        recipe = _Recipe(blob)
        if len(blob) <= _CACHED_BLOB_BYTES:
            if len(_recipes) >= _CACHED_ITEMS:
                _recipes.clear()
            _recipes[blob] = recipe
    return recipe.follow()
