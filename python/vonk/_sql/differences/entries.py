"""The forms of the entries in the lists, and helpers for writing repairs.

Each entry has an `example`: a line of tests/dataframes/queries.txt that Sail alone gets wrong.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from pyspark.sql.connect.proto import Relation

from vonk._sql.differences.calls import Call, Edit
from vonk.errors import Unsupported

if TYPE_CHECKING:
    from vonk._sql.differences.asking import Asking

Kinds = Sequence[str]  # Names of types.
Repair = Callable[[Call, Kinds], Edit | str | None]
FIRST, SECOND, ALL = slice(1), slice(1, 2), slice(None)


class Difference(NamedTuple):
    """In a function or an operator.

    `repair` gets a call and the types of the arguments that `typed` picks. It returns a template
    for the call, an `Edit`, or None if Sail is right this time; or it raises `Unsupported`.
    """

    names: str
    example: str
    repair: Repair
    typed: slice | None = None
    concerns: Callable[[Call], bool] = lambda call: True  # It saves asking Sail for types.


class StepDifference(NamedTuple):
    """In a kind of step. `repair` changes it in place, or returns its replacement."""

    kinds: str
    example: str
    repair: Callable[[Relation, Asking], Relation | None]


class SyntaxDifference(NamedTuple):
    """In SQL text that has a word, or in any if that is empty. `repair` changes its tokens."""

    word: str
    example: str
    repair: Callable[[list[str]], None]


def unsupported(what: str, advice: str = "") -> Unsupported:
    return Unsupported(
        f"{what} is not available here: Sail would not give Spark's answer. {advice}".strip()
    )


def refuse(call: Call, kinds: Kinds = ()) -> NoReturn:
    raise unsupported(call.name)


def always(edit: Edit | str) -> Repair:
    return lambda call, kinds: edit


def has(*counts: int) -> Callable[[Call], bool]:
    """As many arguments."""
    return lambda call: len(call.values()) in counts


def all_of(call: Call) -> str:
    return ", ".join(f"{{{at}}}" for at in range(len(call.values())))


def for_each(kinds: Kinds, template: Callable[[str], str | None], start: int = 0) -> Edit | None:
    """Changes each argument for whose type there is a template."""
    changes = {at: found for at, kind in enumerate(kinds, start) if (found := template(kind))}
    return Edit(arguments=changes) if changes else None


def casts(kinds: Kinds, goal: Callable[[str], str | None], start: int = 0) -> Edit | None:
    def template(kind: str) -> str | None:
        return None if goal(kind) in (None, kind) else f"cast({{0}} as {goal(kind)})"

    return for_each(kinds, template, start)
