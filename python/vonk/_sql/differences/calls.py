"""A call of a function, whether it is in a plan's messages or in SQL text, and changes to it."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pyspark.sql.connect.proto import Expression


class Argument(NamedTuple):
    value: Any  # Of a literal number or string, a list for an array of those, or else None.
    words: set[str]

    @property
    def is_repeatable(self) -> bool:
        """Whether a template may name it twice."""
        return self.words.isdisjoint({"rand", "randn", "random", "uuid", "?"})


class Edit(NamedTuple):
    """Its parts are applied from the last to the first. See `templates`."""

    whole: str = "{call}"
    arguments: Mapping[int, str] = {}  # Each is a template of that argument, which it calls {0}.
    function: str = ""  # Another, to be called with the same arguments and clauses.


class Call(abc.ABC):
    """CASE has the name "when" and its results as arguments. A cast's type is its `target`."""

    name: str
    target = ""
    has_clauses = False  # DISTINCT, FILTER or OVER.
    is_distinct = False
    slides = False  # Whether rows leave its window's frame as well as enter it.

    @property
    @abc.abstractmethod
    def arguments(self) -> list[Argument]: ...

    @abc.abstractmethod
    def values(self) -> list[Any]:
        """Those of its arguments, found more quickly."""

    @abc.abstractmethod
    def place(self) -> Hashable:
        """Where it stands. That is among the `argument_places` of the call directly around it."""

    @abc.abstractmethod
    def argument_places(self) -> list[Hashable]: ...

    @abc.abstractmethod
    def expressions(self) -> list[Expression]:
        """Its arguments."""

    @abc.abstractmethod
    def apply(self, edit: Edit) -> None: ...

    @abc.abstractmethod
    def saved(self) -> Callable[[], None]:
        """A function that puts its arguments back as they are now."""


class Site:
    """Calls that are rewritten together: one message, or all those of one text in a SELECT.

    GROUP BY matches expressions by their text, so equal ones must stay equal.
    """

    def __init__(self, same: Sequence[Call], publish: Callable[[], None] = lambda: None) -> None:
        self.call, self.same, self._publish = same[0], same, publish

    def apply(self, edit: Edit) -> None:
        self.apply_each(lambda call: edit)

    def apply_each(self, edit: Callable[[Call], Edit]) -> None:
        for call in self.same:
            call.apply(edit(call))
        self._publish()

    @contextlib.contextmanager
    def trying(self, arguments: Mapping[int, str]) -> Iterator[None]:
        restorers = [call.saved() for call in self.same]
        self.apply(Edit(arguments=arguments))
        try:
            yield
        finally:
            for restore in restorers:
                restore()
            self._publish()
