"""Applying the lists of differences to a plan, from its leaves up."""

from __future__ import annotations

import dataclasses
import hashlib
import random
import re
import secrets
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pyspark.errors import AnalysisException
from pyspark.sql.connect.proto import Relation

from vonk._sql import binding, partitioning, plans
from vonk._sql.differences import (
    arithmetic,
    draws,
    guards,
    lists,
    message_calls,
    names,
    steps,
    syntax,
    text_calls,
    udfs,
)
from vonk._sql.differences.asking import Asking, Running
from vonk._sql.differences.calls import Edit, Site
from vonk._sql.differences.entries import Difference, Kinds
from vonk._sql.differences.steps import grouping
from vonk.errors import Unsupported

_FindKinds = Callable[[Asking, Site, slice, Relation], list[Kinds]]
_ANSI = "spark.sql.ansi.enabled"
_MOST_REMEMBERED = 64 << 20  # Bytes of plans.
_NEEDS_CASTS = re.compile("coerce|No function matches|Utf8")


class _Mode(NamedTuple):
    is_ansi: bool
    reads_text: bool = False  # Whether strings are cast where numbers are wanted.


@dataclasses.dataclass
class _Session:
    users_functions: set[str] = dataclasses.field(default_factory=set)
    # Sail is asked about some common calls only once they may matter.
    has_subtracted_dates: bool = False
    has_decimals: bool = False
    salt: int = dataclasses.field(default_factory=lambda: secrets.randbits(64))

    def seeds(self, step: Relation) -> Iterator[int]:
        """The same whenever that step is amended."""
        chooser = random.Random(self.salt + step.common.plan_id)
        while True:
            yield chooser.getrandbits(62)


class _Step:
    """`whole` is the step itself, or the step together with the relations that it refers to."""

    def __init__(self, whole: Relation, sail: Asking, mode: _Mode, session: _Session) -> None:
        self._whole, self._step = whole, plans.own_step(whole)
        self._sail, self._mode, self._session = sail, mode, session
        self.words: set[str] = set()

    def amend(self, original: Relation) -> None:
        """`original` has its inputs as they were before they were amended."""
        whole, step, sail = self._whole, self._step, self._sail
        users_functions = self._session.users_functions
        steps.repair(steps.EARLY, whole, sail)
        self.words = partitioning.words_in(step, within_inputs=False)
        grouping.refer_by_name(step, original, sail)
        syntax.repair(step, self.words, users_functions)
        self._repair_calls(lists.CASTS)
        if self._mode.reads_text:  # Otherwise Sail would refuse to name the columns.
            self._repair_calls(lists.FROM_TEXT, Asking.kinds_alone)
        keeper = names.Keeper(whole, sail)
        draws.repair(whole, self.words - users_functions, sail, self._session.seeds(whole))
        self._repair_functions()
        udfs.repair(step)
        keeper.name_outputs()
        hidden = syntax.settle_clauses(step, users_functions, keeper.text_has_changed)
        guards.repair(whole, original, users_functions)
        steps.repair(steps.DIFFERENCES, whole, sail)
        keeper.name_query(hidden)

    def _repair_functions(self) -> None:
        mode, session = self._mode, self._session
        if not mode.is_ansi:
            self._repair_calls(lists.LENIENT)
        self._repair_calls(lists.UNTYPED)
        if mode.reads_text:  # For the calls that those repairs wrote.
            self._repair_calls(lists.FROM_TEXT, Asking.kinds_alone)
        # Functions must see the right types of arithmetic, and the check for overflow theirs.
        sums = arithmetic.Arithmetic(self._whole, self._sail, self.words)
        session.has_subtracted_dates |= sums.repair(arithmetic.DATES)
        if mode.is_ansi:
            sums.repair(arithmetic.FLOATS)
        session.has_decimals = session.has_decimals or sums.has_decimals() or self._makes_decimals()
        listed = lists.TYPED_WITH_DECIMALS if sums.has_decimals() else lists.TYPED
        if session.has_decimals:
            listed = listed | lists.COMPARISONS
        days = lists.DAYS_AS_NUMBER if session.has_subtracted_dates else {}
        if self._repair_calls(days, Asking.kinds_with_units) | self._repair_calls(listed):
            sums.forget()
        if mode.is_ansi:
            sums.repair(arithmetic.OVERFLOW)

    def _makes_decimals(self) -> bool:
        if source := binding.source_at(self._step):
            return "decimal" in source.schema.simpleString()
        return any(site.call.target.startswith(("dec", "numeric")) for site in self._sites())

    def _sites(self) -> tuple[Site, ...]:
        return *text_calls.sites(self._step), *message_calls.sites(self._step)

    def _repair_calls(self, listed: lists.ByName, find: _FindKinds = Asking.kinds) -> bool:
        changed = False
        for site in self._sites() if listed else ():
            name = site.call.name
            known = listed.get(name, ()) if name not in self._session.users_functions else ()
            if edit := next(filter(None, (self._edit(each, site, find) for each in known)), None):
                site.apply(edit)
                changed = True
        return changed

    def _edit(self, difference: Difference, site: Site, find: _FindKinds) -> Edit | None:
        if not difference.concerns(site.call):
            return None
        found: list[Kinds] = [()]
        if typed := difference.typed:
            found = find(self._sail, site, typed, self._whole)
        edits = [difference.repair(site.call, kinds) for kinds in found] or [None]
        if any(edit != edits[0] for edit in edits):
            raise Unsupported(f"one call of {site.call.name} stands for arguments of several types")
        return Edit(edits[0]) if isinstance(edits[0], str) else edits[0]


class _Amended(NamedTuple):
    plan: bytes
    may_need_casts: bool


class Amender:
    """One session's. Any thread may use it."""

    def __init__(self, sail: Running) -> None:
        self._sail, self._session = sail, _Session()
        self._known: dict[tuple[bytes, _Mode], _Amended] = {}  # By the digest of a plan.
        self._size = 0

    def leave_alone(self, function: str) -> None:
        """The program has registered a function of that name."""
        self._session.users_functions.add(function.lower())
        self._known.clear()

    def amended(self, relation: Relation) -> Relation:
        is_ansi = self._sail.connection.settings.get(_ANSI, "true").lower() == "true"
        try:
            amended, may_need_casts = self._amended(relation, _Mode(is_ansi))
            if may_need_casts:
                self._sail.analysed(plans.query_in(amended))
            return amended
        except AnalysisException as error:
            if not _NEEDS_CASTS.search(str(error)):
                raise
        return self._amended(relation, _Mode(is_ansi, reads_text=True))[0]

    def _amended(self, relation: Relation, mode: _Mode) -> tuple[Relation, bool]:
        amended, may_need_casts = plans.copy(relation), False
        new, pending = [], [(amended, relation)]
        while pending:
            whole, original = pending.pop()
            key = hashlib.blake2b(original.SerializeToString(deterministic=True)).digest(), mode
            if known := self._known.get(key):
                whole.ParseFromString(known.plan)
                may_need_casts |= known.may_need_casts
            else:
                new.append((key, whole, original))
                pending += zip(plans.below(whole), plans.below(original))
        for key, whole, original in reversed(new):
            step = _Step(whole, Asking(self._sail), mode, self._session)
            step.amend(plans.own_step(original))
            may_need_casts |= not step.words.isdisjoint(lists.FROM_TEXT)
            self._remember(key, _Amended(whole.SerializeToString(), may_need_casts))
        return amended, may_need_casts

    def _remember(self, key: tuple[bytes, _Mode], amended: _Amended) -> None:
        self._size += len(amended.plan)
        if self._size > _MOST_REMEMBERED:
            self._known.clear()
            self._size = len(amended.plan)
        self._known[key] = amended
