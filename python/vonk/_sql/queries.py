"""Running one session's plans: through Sail, or past it where tasks can do the whole job."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import re
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql.connect import proto
from pyspark.sql.connect.proto import Expression, Relation
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type
from pyspark.sql.types import StructType

from vonk._sql import binding, file_names, partitioning, plans, private, rows, sources, tokens
from vonk._sql.connection import Connection, batches_in, table_in
from vonk._sql.demand import Demand, Reading
from vonk._sql.differences import draws, in_python
from vonk._sql.differences.amender import Amender
from vonk._sql.sources import Source
from vonk._sql.staging import PARTITION_BYTES, Files, Sorter, Stored
from vonk.context import SparkContext

_TAG = "vonk_partition"
_HASH_BUCKETS = 200
_KEEP_ALIAS = ("drop", "filter", "hint", "limit", "sort", "with_columns")
_RENAMES = ("hint", "subquery_alias", "to_df", "with_columns_renamed")


@dataclasses.dataclass
class Cache:
    """A DataFrame that is to be kept once it has been computed."""

    level: proto.StorageLevel
    inputs: weakref.WeakSet[Source]
    rows: Source | None = None
    filling: threading.RLock = dataclasses.field(default_factory=threading.RLock)


def _plain_name(identifier: str) -> str:
    """In lower case. Empty for one that is qualified, or names a part of a column."""
    if quoted := re.fullmatch("`([^`]*)`", identifier):
        return quoted[1].lower()
    return "" if {*identifier} & {*".`"} else identifier.lower()


def _alias_of(node: Relation) -> str:
    """That by which later steps may name its columns."""
    while plans.kind(node) in _KEEP_ALIAS:
        (node,) = plans.inputs(node)
    return str(node.subquery_alias.alias)


class Queries:
    """Any thread may use it. No method changes a plan that it is given."""

    def __init__(self, context: SparkContext, connection: Connection) -> None:
        self.context, self.connection = context, connection
        self.binder = binding.Binder(context, connection)
        self._amender = Amender(self)
        self.caches: dict[int, Cache] = {}  # By plan id.
        self._has_registered_functions = False
        self._own_functions: set[str] = set()  # Those of `in_python` that Sail has been told of.

    def note_registered(self, function: str) -> None:
        self._has_registered_functions = True
        self._amender.leave_alone(function)

    # For plans as the client makes them

    def _amended(self, relation: Relation) -> Relation:
        return self._amender.amended(file_names.resolved(relation, self.caches))

    def for_analysis(self, relation: Relation) -> Relation:
        return self._bound(self._amended(relation))

    def schema(self, relation: Relation) -> StructType:
        return self.analysed(self._amended(relation))

    def explain(self, relation: Relation, mode: str) -> str:
        return self.explained(self._amended(relation), mode)

    def responses(self, relation: Relation, tags: list[str] | None = None) -> Iterator[Any]:
        """Sail's own, with the rows in Spark's order."""
        return self._responses(self._amended(relation), tags)

    def source(self, relation: Relation) -> Source:
        """The result, in Spark's partitions. Unless tasks alone can give it, it is computed now."""
        return self._source(self._amended(relation))

    def store(self, relation: Relation) -> Stored:
        """The same, computed now in any case."""
        return self._stored(self._amended(relation))

    def draws_anew(self, relation: Relation) -> bool:
        return draws.are_loose(relation) and draws.are_loose(self._amended(relation))

    # From here on, plans are amended

    def _bound(
        self, relation: Relation, staged: dict[int, Files] | None = None, apart: bool = False
    ) -> Relation:
        for command in in_python.registrations(relation, self._own_functions):
            self.connection.command(command)
        return self.binder.bind(relation, staged, apart)

    def analysed(self, relation: Relation) -> StructType:
        answer = self.connection.analyze(schema={"plan": {"root": self._bound(relation)}})
        return proto_schema_to_pyspark_data_type(answer.schema.schema)

    def explained(self, relation: Relation, mode: str) -> str:
        plan = {"root": self._bound(relation)}
        question = {"plan": plan, "explain_mode": f"EXPLAIN_MODE_{mode.upper()}"}
        return str(self.connection.analyze(explain=question).explain.explain_string)

    def collected(self, relation: Relation) -> pa.Table:
        return table_in(self._responses(relation))

    def _reading(self, relation: Relation) -> Reading:
        explained = self.explained(plans.query_in(relation), "extended")
        strings = filter(tokens.is_string, partitioning.words_in(relation, within_inputs=True))
        is_odd = any({'"', "\n"} & {*text[1:-1], *tokens.string_in(text)} for text in strings)
        return Reading(explained, is_odd)

    # Steps that are computed first, and then read as sources

    def _settled(self, relation: Relation, apart: bool, held: list[Source]) -> Relation:
        """A copy in which sources stand for caches, and for steps that need real partitions.

        With `apart`, the result's own partitions matter. The new sources are put in `held`.
        """
        settled = plans.copy(relation)
        hidden: dict[int, int] = {}
        fragile = partitioning.fragile_sorts(settled)
        pending = [(settled, apart)]
        while pending:
            node, is_apart = pending.pop()
            source = self._computed_first(node, is_apart, is_goal=apart and node is settled)
            if not source and node.common.plan_id in fragile:
                source = self._stored(node)
            if source:
                held.append(source)
                inner = (each.common.plan_id for each in plans.relations(node))
                hidden |= dict.fromkeys(inner, node.common.plan_id)
                alias, leaf = _alias_of(node), binding.leaf(source)
                plans.replace(node, plans.aliased(leaf, alias) if alias else leaf)
            elif plans.kind(node) == "with_relations":
                through = is_apart and plans.kind(node.with_relations.root) == "sql"
                pending += ((each, through) for each in node.with_relations.references)
                if plans.kind(node.with_relations.root) != "sql":
                    pending += ((each, False) for each in plans.inputs(node.with_relations.root))
            else:
                through = is_apart and partitioning.is_narrow(node)
                partitioning.make_single(node)
                pending += ((each, through) for each in plans.inputs(node))
        return self._rewired(settled, hidden, relation) if hidden else settled

    def _rewired(self, settled: Relation, hidden: dict[int, int], original: Relation) -> Relation:
        """Columns that were taken from a step that is now hidden come from its source instead."""
        for visible in plans.relations(settled):
            hidden.pop(visible.common.plan_id, None)
        for part in plans.walk(settled):
            refers = isinstance(part, Expression.UnresolvedAttribute | Expression.UnresolvedStar)
            if refers and part.HasField("plan_id"):
                part.plan_id = hidden.get(part.plan_id, part.plan_id)
        try:
            self.analysed(plans.query_in(settled))
        except AnalysisException:  # It names a column by a table's alias, which is hidden too.
            settled = plans.copy(original)
            for node in reversed(plans.relations(settled)):
                partitioning.make_single(node)
        return settled

    def _computed_first(self, node: Relation, apart: bool, is_goal: bool) -> Source | None:
        if cache := self.caches.get(node.common.plan_id):
            with cache.filling:
                if cache.rows is None:
                    uncached = plans.copy(node)
                    uncached.common.plan_id = private.new_plan_id()
                    cache.rows = self._stored(uncached)
                return cache.rows
        if plans.kind(node) == "tail":  # Sail's own gives the first rows.
            whole = self._stored(node.tail.input)
            return self.binder.stored(whole.schema, [whole.last_rows(node.tail.limit)])
        if not is_goal and partitioning.sees_partitions(node):
            return self._source(node)
        if not apart:
            return self._source(node) if partitioning.interleaves(node) else None
        if plans.kind(node) == "range":
            count = node.range.num_partitions or self.context.defaultParallelism
            numbers = range(node.range.start, node.range.end, node.range.step)
            return sources.Range(self.context, numbers, count)
        return self._repartitioned(node) if plans.kind(node) in partitioning.REPARTITIONS else None

    def _repartitioned(self, node: Relation) -> Source:
        if plans.kind(node) == "repartition":
            source, count = self._source(node.repartition.input), node.repartition.num_partitions
            if node.repartition.shuffle and count > 1:
                return sources.Shuffled(source, count, keyed=False)
            return sources.Coalesced(source, count)
        step = node.repartition_by_expression
        keys, count = [*step.partition_exprs], step.num_partitions

        def keyed(buckets: int) -> Stored:
            key = partitioning.placement(keys, buckets)
            return self._stored(plans.with_column(step.input, f"{_TAG}_key", key))

        placed = keyed(count or _HASH_BUCKETS)
        if not count:
            count = 1 + placed.size() // PARTITION_BYTES
            placed = keyed(count) if keys[0].HasField("sort_order") else placed
        return sources.Shuffled(placed, count, keyed=True)

    def _direct(self, relation: Relation) -> Source | None:
        """The source of a plan that only picks and renames columns."""
        if source := binding.source_at(relation):
            return source
        kind = plans.kind(relation)
        if kind not in (*_RENAMES, "project") or not (below := plans.inputs(relation)):
            return None
        if not (source := self._direct(below[0])):
            return None
        columns = [*range(len(source.schema))]
        if kind == "project":
            names = [name.lower() for name in source.schema.names]
            given = relation.project.expressions
            picked = [_plain_name(each.unresolved_attribute.unparsed_identifier) for each in given]
            if not picked or any(not name or names.count(name) != 1 for name in picked):
                return None
            columns = [*map(names.index, picked)]
        return sources.Selected(source, columns, self.analysed(relation))

    # Running

    def _execute(self, bound: Relation, tags: list[str] | None = None) -> Iterator[Any]:
        responses = self.connection.execute(proto.Plan(root=bound), tags)
        if not (self._has_registered_functions or plans.has_python(bound)):
            yield from responses
            return
        succeeded = False
        self.connection.sail.equip()
        try:
            yield from responses
            succeeded = True
        finally:
            self.connection.sail.collect_accumulators(succeeded)

    def _stage(self, relation: Relation, reading: Reading | None) -> dict[int, Files]:
        used = dict.fromkeys(source for _, source in binding.leaves(relation))
        if reading is None and not all(isinstance(source, Stored) for source in used):
            reading = self._reading(relation)
        return {
            source.id: self.binder.stage(
                source, reading.demand(source.id, len(source.schema)) if reading else Demand(())
            )
            for source in used
        }

    def _responses(self, relation: Relation, tags: list[str] | None = None) -> Iterator[Any]:
        held: list[Source] = []
        settled = self._settled(relation, False, held)
        staged = self._stage(settled, None)
        yield from self._execute(self._bound(settled, staged), tags)

    def _source(self, relation: Relation) -> Source:
        held: list[Source] = []
        settled = self._settled(relation, True, held)
        return self._direct(settled) or self._store(settled)

    def _stored(self, relation: Relation) -> Stored:
        held: list[Source] = []
        return self._store(self._settled(relation, True, held))

    def _store(self, relation: Relation) -> Stored:
        reading = self._reading(relation)
        apart = reading.is_row_wise
        staged = self._stage(relation, reading)
        bound = self._bound(relation, staged, apart or partitioning.sees_partitions(relation))
        tagged = plans.with_column(bound, _TAG, plans.call("spark_partition_id"))
        batches = (batch for each in self._execute(tagged) for batch in batches_in(each))
        first = next(batches)
        result = self.binder.stored(rows.with_true_numbers(self.analysed(relation), first.schema))
        with contextlib.closing(Sorter(result.files, cuts=not apart)) as sorter:
            for batch in itertools.chain([first], batches):
                sorter.add(batch)
            counts = (len(staged[source.id].paths) for _, source in binding.leaves(relation))
            sorter.expect(sum(counts) if apart else 1)
        return result
