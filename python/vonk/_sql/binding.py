"""Putting Arrow files in the place of a plan's sources, so that Sail can analyse or run it."""

from __future__ import annotations

import json
import threading
import weakref
from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa
from pyspark.sql.connect.proto import Expression, Relation
from pyspark.sql.types import StructType

from vonk._sql import plans, staging
from vonk._sql.connection import Connection
from vonk._sql.demand import Demand, name_of
from vonk._sql.sources import Source
from vonk._sql.staging import Files, Stored
from vonk.context import SparkContext
from vonk.errors import VonkError

_FORMAT = "vonk.source"


def leaf(source: Source) -> Relation:
    return plans.relation(read={"data_source": {"format": _FORMAT, "paths": [str(source.id)]}})


def source_at(relation: Relation) -> Source | None:
    if relation.read.data_source.format != _FORMAT:
        return None
    source = Source.by_id.get(int(relation.read.data_source.paths[0]))
    if source is None:
        raise VonkError("the data of this DataFrame has been freed")
    return source


def leaves(relation: Relation) -> list[tuple[Relation, Source]]:
    return [(node, source) for node in plans.relations(relation) if (source := source_at(node))]


def _without_metadata(schema: StructType) -> str:
    """As JSON. Sail refuses metadata that is not text."""

    def strip(part: dict[str, object]) -> dict[str, object]:
        return {**part, "metadata": {}} if "metadata" in part else part

    return json.dumps(json.loads(schema.json(), object_hook=strip))


class Binder:
    """One session's, since a layout depends on the time zone."""

    def __init__(self, context: SparkContext, connection: Connection) -> None:
        self.context, self._connection = context, connection
        self._empty: weakref.WeakKeyDictionary[Source, tuple[str | None, Files]]
        self._empty = weakref.WeakKeyDictionary()
        self._making = threading.Lock()

    def _empty_files(self, source: Source) -> Files:
        """No rows, in the source's layout."""
        has_time = "timestamp" in source.schema.json()
        zone = self._connection.setting("spark.sql.session.timeZone") if has_time else None
        with self._making:  # Files that another thread replaced would be removed while in use.
            known = self._empty.get(source)
            if known is None or known[0] != zone:
                known = self._empty[source] = zone, self._new_empty_files(source)
        return known[1]

    def _new_empty_files(self, source: Source) -> Files:
        empty = plans.relation(local_relation={"schema": _without_metadata(source.schema)})
        names = [name_of(source.id, at) for at in range(len(source.schema))]
        files = self.files(self._connection.table(plans.renamed(empty, names)).schema)
        files.add(())
        return files

    def files(self, layout: pa.Schema) -> Files:
        return Files(self._connection.sail.folder, layout)

    def stored(
        self, schema: StructType, partitions: Iterable[Iterable[pa.RecordBatch]] = ()
    ) -> Stored:
        stored = Stored(self.context, schema)
        stored.files = self.files(self._empty_files(stored).layout)
        for batches in partitions:
            stored.files.add(batches)
        return stored

    def stage(self, source: Source, demand: Demand | None) -> Files:
        """Runs the jobs that give what is demanded."""
        empty = self._empty_files(source)
        if demand is None:
            return empty
        if isinstance(source, Stored):
            if source.files.layout == empty.layout:
                return source.files
            files = self.files(empty.layout)
            for path in source.files.paths:
                files.add(staging.read_file(path))
            return files
        columns = demand.columns or [source.cheapest_column()]
        files = self.files(pa.schema([empty.layout[at] for at in columns]))
        files.fill(source.batches(Demand(columns, demand.admits)), demand.most_rows)
        return files

    def _scan(self, source: Source, files: Files, apart: bool) -> Relation:
        empty = self._empty_files(source)
        files = files if files.paths else empty
        runs: Sequence[Sequence[str]] = [[path] for path in files.paths] if apart else [files.paths]
        scan = plans.union([*map(plans.arrow_files, runs)])
        if len(files.layout) < len(empty.layout):
            scan = plans.select(scan, self._padded(source, files.layout.names))
        return plans.renamed(scan, source.schema.names)

    @staticmethod
    def _padded(source: Source, present: list[str]) -> Iterable[Expression]:
        """The query never looks at the other columns, but they must have their types."""
        for at, field in enumerate(source.schema):
            name = name_of(source.id, at)
            yield plans.column(name) if name in present else plans.null(field.dataType, name)

    def bind(
        self, relation: Relation, staged: Mapping[int, Files] | None = None, apart: bool = False
    ) -> Relation:
        """A copy that reads what is staged, by source id, or else no rows.

        Sail reads a source as one stream, in order, unless its partitions are to stay `apart`.
        """
        bound = plans.copy(relation)
        for node, source in leaves(bound):
            files = staged[source.id] if staged else self._empty_files(source)
            plans.replace(node, self._scan(source, files, apart))
        return bound
