"""Library functions, written again in the language that compiles.

Each must give what its original gives, or raise: the interpreter then calls the original. So their
parameters have the originals' names, and one that makes an iterator takes hold of its input at
once, as the original does.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

Function = Callable[..., Any]

# Python's own `re.compile` spends longer on finding the pattern again than a match takes.
compile_pattern = functools.lru_cache(maxsize=512, typed=True)(re.compile)


def _map(function: Function, first: Iterable[Any], /, *others: Iterable[Any]) -> Iterator[Any]:
    if others:
        return (function(*items) for items in zip(first, *others))
    return (function(item) for item in first)


def _filter(function: Function | None, items: Iterable[Any], /) -> Iterator[Any]:
    if function is None:
        return (item for item in items if item)
    return (item for item in items if function(item))


def _enumerate(iterable: Iterable[Any], start: int = 0) -> Iterator[Any]:
    return zip(range(start, 1 << 62), iterable) if start < 1 << 61 else _raise()


def _reversed(items: Any, /) -> Iterator[Any]:
    if not isinstance(items, (list, tuple, str)):
        _raise()
    return (items[at] for at in range(len(items) - 1, -1, -1))


def _any(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def _all(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def _reduce(function: Function, items: Iterable[Any], /, *first: Any) -> Any:
    rest = iter(items)
    (total,) = first or (next(rest),)
    for item in rest:
        total = function(total, item)
    return total


def _combinations(iterable: Iterable[Any], r: int) -> Iterator[Any]:
    return _two_of(tuple(iterable)) if range(r) and r == 2 else _raise()


def _two_of(items: tuple[Any, ...]) -> Iterator[Any]:
    for at in range(len(items)):
        for later in range(at + 1, len(items)):
            yield items[at], items[later]


def _permutations(iterable: Iterable[Any], r: int) -> Iterator[Any]:
    items = tuple(iterable) if range(r) and r == 2 else _raise()
    places = range(len(items))
    return ((items[i], items[j]) for i in places for j in places if i != j)


def _product(first: Iterable[Any], second: Iterable[Any], /) -> Iterator[Any]:
    lefts, rights = tuple(first), tuple(second)
    return ((left, right) for left in lefts for right in rights)


def _flatten(parts: Iterable[Iterable[Any]], /) -> Iterator[Any]:
    return (item for part in parts for item in part)


def make_named_tuple(cls: Function, iterable: Iterable[Any]) -> Any:
    return cls(*iterable)


def item_getter(*indexes: Any) -> Function:
    if len(indexes) > 1:
        return lambda container, /: tuple([container[index] for index in indexes])
    (index,) = indexes
    return lambda container, /: container[index]


def _raise() -> Any:
    raise NotImplementedError


EQUIVALENTS: dict[str, Function] = {
    "builtins.map": _map,
    "builtins.filter": _filter,
    "builtins.enumerate": _enumerate,
    "builtins.reversed": _reversed,
    "builtins.any": _any,
    "builtins.all": _all,
    "builtins.divmod": lambda a, b, /: (a // b, a % b),
    "functools.reduce": _reduce,
    "itertools.combinations": _combinations,
    "itertools.permutations": _permutations,
    "itertools.product": _product,
    "itertools.chain": lambda *parts: _flatten(parts),
    "None.chain.from_iterable": _flatten,
    "operator.itemgetter": item_getter,
    "operator.add": lambda a, b, /: a + b,
    "operator.sub": lambda a, b, /: a - b,
    "operator.mul": lambda a, b, /: a * b,
    "operator.truediv": lambda a, b, /: a / b,
    "operator.floordiv": lambda a, b, /: a // b,
    "operator.mod": lambda a, b, /: a % b,
    "operator.pow": lambda a, b, /: a**b,
    "operator.and_": lambda a, b, /: a & b,
    "operator.or_": lambda a, b, /: a | b,
    "operator.xor": lambda a, b, /: a ^ b,
    "operator.lt": lambda a, b, /: a < b,
    "operator.le": lambda a, b, /: a <= b,
    "operator.eq": lambda a, b, /: a == b,
    "operator.ne": lambda a, b, /: a != b,
    "operator.ge": lambda a, b, /: a >= b,
    "operator.gt": lambda a, b, /: a > b,
    "operator.neg": lambda a, /: -a,
    "operator.not_": lambda a, /: not a,
    "operator.getitem": lambda a, b, /: a[b],
    "operator.contains": lambda a, b, /: b in a,
    "re.compile": lambda pattern, flags=0: compile_pattern(pattern, flags),
    "re.match": lambda pattern, string, flags=0: compile_pattern(pattern, flags).match(string),
    "re.search": lambda pattern, string, flags=0: compile_pattern(pattern, flags).search(string),
    "re.findall": lambda pattern, string, flags=0: compile_pattern(pattern, flags).findall(string),
    "re.fullmatch": lambda pattern, string, flags=0: compile_pattern(pattern, flags).fullmatch(
        string
    ),
    "re.split": lambda pattern, string, *, flags=0: compile_pattern(pattern, flags).split(string),
    "re.sub": lambda pattern, repl, string, *, flags=0: compile_pattern(pattern, flags).sub(
        repl, string
    ),
}
