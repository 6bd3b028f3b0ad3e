"""Applying the lists of differences to a plan, from its leaves up."""

from __future__ import annotations

import contextlib
import functools
import random
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import pyarrow as pa
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql.connect import proto
from pyspark.sql.connect.proto import Expression, Relation
from pyspark.sql.types import StructType

from vonk._sql import partitioning, plans, tokens
from vonk._sql.connection import Connection
from vonk._sql.differences import arithmetic, calls, in_python, steps
from vonk._sql.differences.calls import Edit, Site
from vonk._sql.differences.functions import CASTS, DIFFERENCES, FROM_TEXT, Difference, Kinds
from vonk.errors import Unsupported

_T = TypeVar("_T")
_Listed = dict[str, list[Difference]]
_ANSI = "spark.sql.ansi.enabled"
_MOST_REMEMBERED = 10_000
_NEEDS_CASTS = re.compile("coerce|No function matches|Utf8")
# It has its argument's value and type, and leaves that type's name in the plan's text.
_PROBE = "if(isnull(concat('vonk_type_%d', typeof({0}))), {0}, {0})"
_PROBED = re.compile(r'vonk_type_(\d+)"\).*?Utf8\("(.*?)"\)')


class Running(Protocol):
    """For plans that are amended already."""

    connection: Connection

    def analysed(self, relation: Relation) -> StructType: ...
    def explained(self, relation: Relation, mode: str) -> str: ...
    def collected(self, relation: Relation) -> pa.Table: ...


def _by_name(differences: Sequence[Difference]) -> _Listed:
    found: _Listed = {}
    for difference in differences:
        for name in difference.names.split():
            found.setdefault(name, []).append(difference)
    return found


_UNTYPED = _by_name([each for each in DIFFERENCES if each.typed is None])
_TYPED = _by_name([each for each in DIFFERENCES if each.typed is not None])
_CASTS = _by_name([CASTS])
_DAYS_AS_NUMBER = _by_name([arithmetic.DAYS_AS_NUMBER])
_FROM_TEXT = _by_name([FROM_TEXT])


class _Asking:
    """Sail's answers about one step. A step never changes, so they are asked for only once."""

    def __init__(self, sail: Running, answers: list[Any]) -> None:
        self._sail, self._answers, self._asked = sail, answers, 0

    def remembered(self, ask: Callable[[], _T]) -> _T:
        self._asked += 1
        if self._asked > len(self._answers):
            self._answers.append(ask())
        answer: _T = self._answers[self._asked - 1]
        return answer

    def schema(self, relation: Relation) -> StructType:
        return self.remembered(lambda: self._sail.analysed(relation))

    def table(self, relation: Relation) -> pa.Table:
        return self.remembered(lambda: self._sail.collected(relation))

    def explain(self, relation: Relation) -> str:
        return self.remembered(lambda: self._sail.explained(relation, "extended"))

    def names(self, relation: Relation) -> list[str] | None:
        def ask() -> list[str] | None:
            with contextlib.suppress(PySparkException, Unsupported):
                return [*self._sail.analysed(relation).names]
            return None

        return self.remembered(ask)

    def kinds(self, relation: Relation) -> list[str]:
        with contextlib.suppress(PySparkException, Unsupported):
            return [field.dataType.simpleString() for field in self._sail.analysed(relation)]
        return []

    def parsed(self, relation: Relation) -> str:
        """Empty for a step that makes sense only within its query, or in none."""
        with contextlib.suppress(PySparkException, Unsupported):
            return self._sail.explained(relation, "extended").partition("\n== Analyzed")[0]
        return ""

    def coerced(self, relation: Relation) -> str:
        """The same once the types are settled, and casts have been put in."""
        with contextlib.suppress(PySparkException, Unsupported):
            empty = plans.relation(limit={"input": relation, "limit": 0})  # It is quick to plan.
            text = self._sail.explained(empty, "extended").partition("\n== Optimized")[0]
            return text.partition("\n== Analyzed")[2]
        return ""


class _Arithmetic:
    """That of one step. Its operands' types are asked for again only if the step has changed."""

    def __init__(self, whole: Relation, step: Relation, sail: _Asking) -> None:
        self._whole, self._step, self._sail = whole, step, sail
        self._found: arithmetic.Arithmetic | None = None
        self._kinds: list[Kinds] = []

    def forget(self) -> None:
        self._found = None

    def repair(self, difference: Difference) -> bool:
        if (found := self._found) is None:
            found = self._found = arithmetic.Arithmetic(self._step)
            ask = functools.partial(found.operand_kinds, self._whole, self._sail.coerced)
            self._kinds = self._sail.remembered(ask)
        if changed := found.repair(difference, self._kinds):
            self.forget()
        return changed


def _kinds_in_place(site: Site, typed: slice, whole: Relation, sail: _Asking) -> list[Kinds]:
    """The types of some arguments, for each of the places where the call stands."""
    places = range(len(site.call.arguments))[typed]
    with site.trying({at: _PROBE % at for at in places}):
        probed = _PROBED.findall(sail.parsed(whole))
    kinds = [[kind for number, kind in probed if int(number) == at] for at in places]
    return [*dict.fromkeys(zip(*kinds))]


def _kinds_alone(site: Site, typed: slice, whole: Relation, sail: _Asking) -> list[Kinds]:
    """The same for a step that Sail refuses, so the arguments are selected from its inputs."""
    arguments = site.call.expressions()[typed]
    sources = whole.with_relations.references or plans.inputs(whole)
    found = (sail.kinds(plans.select(source, arguments)) for source in sources)
    first = next(filter(None, found), None)
    return [first] if first else []


def _kinds_with_units(site: Site, typed: slice, whole: Relation, sail: _Asking) -> list[Kinds]:
    """Only a schema tells an interval's units. Where there is none, it is a bare "interval"."""
    found = _kinds_in_place(site, typed, whole, sail)
    if ("interval day to second",) not in found:
        return found
    return _kinds_alone(site, typed, whole, sail) or [("interval",)]


def _edit(difference: Difference, site: Site, whole: Relation, sail: _Asking) -> Edit | None:
    if not difference.concerns(site.call):
        return None
    found: list[Kinds] = [()]
    if typed := difference.typed:
        find = _kinds_alone if difference is FROM_TEXT else _kinds_in_place
        find = _kinds_with_units if difference is arithmetic.DAYS_AS_NUMBER else find
        found = sail.remembered(lambda: find(site, typed, whole, sail))
    edits = [difference.repair(site.call, kinds) for kinds in found] or [None]
    if any(edit != edits[0] for edit in edits):
        raise Unsupported(f"one call of {site.call.name} stands for arguments of several types")
    return Edit(edits[0]) if isinstance(edits[0], str) else edits[0]


def _stray_row_numbers(parsed: str) -> bool:
    """Where Sail can number rows, it has put a column in the call's place."""
    return not parsed or bool(re.search(r"monotonically_increasing_id\(\)", parsed))


def _outputs(step: Relation) -> list[Expression]:
    """The expressions after which columns are named."""
    fields = step.aggregate
    return [*step.project.expressions, *fields.grouping_expressions, *fields.aggregate_expressions]


class _Known(NamedTuple):
    is_sound: bool  # It needs no amending.
    wants_numbers: bool
    answers: list[Any]


class Amender:
    """One session's. Any thread may use it."""

    def __init__(self, sail: Running) -> None:
        self._sail = sail
        # By plan id, whether it reads text, and whether ANSI mode is on.
        self._known: dict[tuple[int, bool, bool], _Known] = {}
        self._has_subtracted_dates = False
        self._users_functions: set[str] = set()
        self._registered: set[str] = set()
        self._salt = random.SystemRandom().getrandbits(64)

    def leave_alone(self, function: str) -> None:
        """The program has registered a function of that name."""
        self._users_functions.add(function.lower())
        self._known.clear()

    def amended(self, relation: Relation) -> Relation:
        amended, may_need_casts = self._amended(relation, reads_text=False)
        if may_need_casts:
            try:
                self._sail.analysed(plans.query_in(amended))
            except AnalysisException as error:
                if not _NEEDS_CASTS.search(str(error)):
                    raise
                return self._amended(relation, reads_text=True)[0]
        return amended

    def _amended(self, relation: Relation, reads_text: bool) -> tuple[Relation, bool]:
        amended, may_need_casts = plans.copy(relation), False
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        is_ansi = self._sail.connection.settings.get(_ANSI, "true").lower() == "true"
        for (whole, step), (_, original) in zip(plans.steps(amended), plans.steps(relation)):
            key = whole.common.plan_id, reads_text, is_ansi
            known = self._known.get(key)
            if known is None or not known.is_sound:
                words = partitioning.words_in(step, within_inputs=False)
                answers = [*known.answers] if known else []
                sail = _Asking(self._sail, answers)
                computes = not words.isdisjoint(arithmetic.NAMES)
                changed = computes and steps.refer_by_name(step, original, sail)
                changed |= self._amend(whole, step, sail, words, reads_text, is_ansi)
                known = _Known(not changed, not words.isdisjoint(_FROM_TEXT), answers)
                if whole.common.HasField("plan_id"):
                    self._known[key] = known
            may_need_casts |= known.wants_numbers
        return amended, may_need_casts

    def _amend(
        self,
        whole: Relation,
        step: Relation,
        sail: _Asking,
        words: set[str],
        reads_text: bool,
        is_ansi: bool,
    ) -> bool:
        """Returns whether it may have changed.

        `whole` is the step itself, or the step together with the relations that it refers to.
        """
        changed = self._repair_calls(_CASTS, whole, step, sail)
        originals, query = [*map(plans.copy, _outputs(step))], step.sql.query
        changed |= self._seed(whole, step, words)
        if steps.may_fix_uuids(words) and "uuid" not in self._users_functions:
            changed |= self._fix_uuids(whole, step, sail)
        for differences in (_UNTYPED, _FROM_TEXT if reads_text else {}):
            changed |= self._repair_calls(differences, whole, step, sail)
        changed |= self._repair_by_type(whole, step, sail, words, is_ansi)
        for original, now in zip(originals, _outputs(step)):
            if now != original and not now.HasField("alias"):
                self._keep_name(step, original, now, sail)
        names = None
        if step.HasField("sql") and self._calls_python(step.sql.query):
            step.sql.query = steps.by_position(step.sql.query, "group")
        if step.sql.query != query and "having" in words:
            step.sql.query = steps.by_position(step.sql.query, "order")
        if step.sql.query != query:
            unamended = plans.copy(whole)
            (unamended if step is whole else unamended.with_relations.root).sql.query = query
            names, changed = sail.names(unamended), True
        if repair := steps.REPAIRS.get(plans.kind(whole)):
            if repair in (steps.summary, steps.crosstab):
                self._register("vonk_text(")
            if replacement := repair(whole, sail):
                plans.replace(whole, replacement)
            changed |= replacement is not None or repair is steps.aggregate
        if names:
            plans.replace(whole, plans.renamed(whole, names))
        return changed

    def _repair_by_type(
        self, whole: Relation, step: Relation, sail: _Asking, words: set[str], is_ansi: bool
    ) -> bool:
        """Functions must see the right types of arithmetic, and the check for overflow theirs."""
        sums = None if words.isdisjoint(arithmetic.NAMES) else _Arithmetic(whole, step, sail)
        changed = False
        if sums and (is_ansi or "-" in words):
            changed = sums.repair(arithmetic.DATES)
            self._has_subtracted_dates |= changed
            changed |= is_ansi and sums.repair(arithmetic.FLOATS)
        counts_days = sail.remembered(lambda: self._has_subtracted_dates)
        for differences in (_DAYS_AS_NUMBER if counts_days else {}, _TYPED):
            if self._repair_calls(differences, whole, step, sail):
                changed = True
                if sums:
                    sums.forget()
        return bool(sums and is_ansi and sums.repair(arithmetic.OVERFLOW)) or changed

    def _seeds(self, whole: Relation, bits: int) -> Iterator[int]:
        draws = random.Random(self._salt + whole.common.plan_id)
        return iter(lambda: draws.getrandbits(bits), None)

    def _fix_uuids(self, whole: Relation, step: Relation, sail: _Asking) -> bool:
        """Sail knows a row's place only in some steps."""
        before = plans.copy(step)
        steps.fixed_uuids(step, self._seeds(whole, 128))
        if sail.remembered(lambda: _stray_row_numbers(sail.parsed(whole))):
            step.CopyFrom(before)
        return bool(step != before)

    def _seed(self, whole: Relation, step: Relation, words: set[str]) -> bool:
        if words.isdisjoint(partitioning.RANDOM):
            return False
        seeds = self._seeds(whole, 31)
        for part in [*plans.walk(step, within_inputs=False)]:
            if isinstance(part, Expression.ExpressionString):
                part.expression = steps.seeded(part.expression, seeds)
        if step.HasField("sql"):
            step.sql.query = steps.seeded(step.sql.query, seeds)
        return True

    @staticmethod
    def _keep_name(step: Relation, original: Expression, now: Expression, sail: _Asking) -> None:
        source = next(iter(plans.inputs(step)), None)
        names, call = sail.names(plans.select(source, [original])), original.unresolved_function
        if not names and (parts := sail.names(plans.select(source, call.arguments))):
            shown = "" if call.function_name == "uuid" else ", ".join(parts)  # Not its seed.
            names = [f"{call.function_name}({shown})"]
        is_named = original.HasField("expression_string") and names == sail.names(
            plans.select(source, [now])
        )
        if names and len(names) == 1 and not is_named:
            now.CopyFrom(plans.named(now, names[0]))

    def _repair_calls(
        self, listed: _Listed, whole: Relation, step: Relation, sail: _Asking
    ) -> bool:
        changed = False
        for site in calls.sites(step, with_operators=listed is _FROM_TEXT) if listed else ():
            name = site.call.name
            known = listed.get(name, ()) if name not in self._users_functions else ()
            edits = (_edit(difference, site, whole, sail) for difference in known)
            if edit := next(filter(None, edits), None):
                self._register(edit.whole + "".join(edit.arguments.values()))
                site.apply(edit)
                changed = True
        return changed

    def _calls_python(self, query: str) -> bool:
        return in_python.PREFIX in query or not self._users_functions.isdisjoint(
            tokens.words(query)
        )

    def _register(self, template: str) -> None:
        for name in {*re.findall(rf"\b{in_python.PREFIX}(\w+)\(", template)} - self._registered:
            command = proto.Command(register_function=in_python.registration(name))
            self._sail.connection.command(command)
            self._registered.add(name)
