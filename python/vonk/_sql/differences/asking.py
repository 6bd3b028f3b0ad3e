"""What Sail can tell of the step that is being amended: schemas, rows, and arguments' types."""

from __future__ import annotations

import contextlib
import re
from typing import Protocol

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql.connect.proto import Expression, Relation
from pyspark.sql.types import StructType

from vonk._sql import plans
from vonk._sql.connection import Connection
from vonk._sql.differences.calls import Site
from vonk._sql.differences.entries import Kinds
from vonk.errors import Unsupported, VonkError

_LITERALS = {
    "integer": "int",
    "long": "bigint",
    "double": "double",
    "string": "string",
    "null": "void",
}
_OF_STRINGS = {"concat_ws", "lower", "regexp_extract", "regexp_replace", "trim", "upper"}
# It has its argument's value and type, and leaves that type's name in the plan's text.
_PROBE = "if(isnull(concat('vonk_type_%d', typeof({0}))), {0}, {0})"
_PROBED = re.compile(r'vonk_type_(\d+)"\).*?Utf8\("(.*?)"\)')


class Running(Protocol):
    """For plans that are amended already."""

    connection: Connection

    def analysed(self, relation: Relation) -> StructType: ...
    def explained(self, relation: Relation, mode: str) -> str: ...
    def collected(self, relation: Relation) -> pa.Table: ...


class Asking:
    """For one step."""

    def __init__(self, sail: Running) -> None:
        self._sail = sail
        self._columns: dict[str, list[str]] | None = None
        self.schema, self.table = sail.analysed, sail.collected

    def explain(self, relation: Relation) -> str:
        return self._sail.explained(relation, "extended")

    def names(self, relation: Relation) -> list[str] | None:
        """None for a plan that Sail refuses."""
        schema = self._schema_if_any(relation)
        return None if schema is None else [*schema.names]

    def _schema_if_any(self, relation: Relation) -> StructType | None:
        with contextlib.suppress(PySparkException, Unsupported):
            return self._sail.analysed(relation)
        return None

    def _stages(self, relation: Relation) -> list[str]:
        """Empty texts for a step that makes sense only within its query, or in none."""
        empty = plans.relation(limit={"input": relation, "limit": 0})  # It is quick to plan.
        with contextlib.suppress(PySparkException, VonkError):
            return re.split(r"\n== (?:Analyzed|Optimized)", self.explain(empty))
        return ["", ""]

    def parsed(self, relation: Relation) -> str:
        return self._stages(relation)[0]

    def coerced(self, relation: Relation) -> str:
        """Once the types are settled, and casts have been put in."""
        return self._stages(relation)[1]

    def _plain_kind(self, argument: Expression, whole: Relation) -> str:
        """For an argument whose type takes at most one question a step. Otherwise empty."""
        if argument.unresolved_function.function_name in _OF_STRINGS:
            return "string"
        column, sources = argument.unresolved_attribute, plans.inputs(whole)
        name = column.unparsed_identifier.strip("`").lower()
        # One that is taken from an earlier DataFrame may have been replaced since.
        frames = {column.plan_id} if column.HasField("plan_id") else set()
        if not name or len(sources) != 1 or frames - {sources[0].common.plan_id}:
            return _LITERALS.get(argument.literal.WhichOneof("literal_type"), "")
        if self._columns is None:
            self._columns = {}
            for field in self._schema_if_any(sources[0]) or ():
                self._columns.setdefault(field.name.lower(), []).append(
                    field.dataType.simpleString()
                )
        kinds = self._columns.get(name, [])
        return kinds[0] if len(kinds) == 1 else ""

    def kinds(self, site: Site, typed: slice, whole: Relation) -> list[Kinds]:
        """The types of some arguments, for each of the places where the call stands."""
        plain = [self._plain_kind(each, whole) for each in site.call.expressions()[typed]]
        if all(plain):
            return [plain] if plain else []
        places = range(len(site.call.values()))[typed]
        with site.trying({at: _PROBE % at for at in places}):
            probed = _PROBED.findall(self.parsed(whole))
        kinds = [[kind for number, kind in probed if int(number) == at] for at in places]
        return [*dict.fromkeys(zip(*kinds))] or self.kinds_alone(site, typed, whole)

    def kinds_alone(self, site: Site, typed: slice, whole: Relation) -> list[Kinds]:
        """The same for a step that Sail refuses, so the arguments are selected from its inputs."""
        arguments = site.call.expressions()[typed]
        for source in whole.with_relations.references or plans.inputs(whole):
            if schema := self._schema_if_any(plans.select(source, arguments)):
                return [[field.dataType.simpleString() for field in schema]]
        return []

    def kinds_with_units(self, site: Site, typed: slice, whole: Relation) -> list[Kinds]:
        """Only a schema tells an interval's units. Where there is none, it is a bare "interval"."""
        found = self.kinds(site, typed, whole)
        if ("interval day to second",) not in found:
            return found
        return self.kinds_alone(site, typed, whole) or [("interval",)]
