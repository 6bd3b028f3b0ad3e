"""The names of views and tables. Sail has likenesses with no rows, only to list and describe."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence

import pyarrow as pa
from pyspark.sql.connect import proto
from pyspark.sql.connect.proto import Relation
from pyspark.sql.types import StructType

from vonk._sql import binding, plans, tokens
from vonk._sql.demand import Demand
from vonk._sql.errors import refusal
from vonk._sql.files import formats, reading
from vonk._sql.files.options import Options
from vonk._sql.files.storage import Storage
from vonk._sql.queries import Queries
from vonk._sql.sources import Source
from vonk.errors import VonkError
from vonk.rdd import RDD

GLOBAL = "global_temp"
_CATALOG = "spark_catalog"
Key = tuple[str, str]  # A database, or "" for a temporary view, and a name. In lower case.


@dataclasses.dataclass(frozen=True)
class Closed:
    """A plan that names no view or table, with all that it needs kept alive."""

    relation: Relation
    needs: object


@dataclasses.dataclass(frozen=True)
class Table:
    format: str
    path: str
    schema: StructType
    partition_by: Sequence[str]
    options: Mapping[str, str]
    is_managed: bool  # Its files go when it is dropped.


def not_found(name: str) -> Exception:
    return refusal("TABLE_OR_VIEW_NOT_FOUND", f"The table or view `{name}` cannot be found.")


class _Rows(Source):
    """A table's rows. Its files are listed at each use, so that later writes are seen."""

    def __init__(self, catalog: Catalog, key: Key) -> None:
        self._catalog, self.key = catalog, key
        files = self._files()
        super().__init__(files.context, files.schema)
        self._cheapest = files.cheapest_column()

    def _files(self) -> reading.Table:
        table = self._catalog.shared.get(self.key)
        if not isinstance(table, Table):
            raise not_found(self.key[1])
        paths = [table.path] if self._catalog.storage().stat(table.path) else []
        return self._catalog.files(table.format, paths, table.schema, table.options)

    def batches(self, demand: Demand) -> RDD[pa.RecordBatch]:
        files = self._files()
        if files.schema != self.schema:
            raise VonkError(f"the columns of the table {self.key[1]} have changed: read it again")
        return files.batches(demand)

    def cheapest_column(self) -> int:
        return self._cheapest

    def input_files(self) -> list[str]:
        return self._files().input_files()


@dataclasses.dataclass(frozen=True)
class _Definition:
    """Of a view that was made in SQL. As in Spark, it follows the views that its text names."""

    text: str
    close: Callable[[], Closed]
    named: Mapping[Key, Closed]  # As they were when `view` was closed.
    view: Closed


class Catalog:
    """One session's. `shared` has the tables and the global views of all sessions."""

    def __init__(self, queries: Queries, shared: dict[Key, Closed | Table]) -> None:
        self.queries, self._connection = queries, queries.connection
        self.shared = shared
        self._views: dict[Key, Closed | Table] = {}
        self._definitions: dict[Key, _Definition] = {}
        self._spellings: dict[Key, str] = {}
        self._database: str | None = "default"

    def options(self, given: Mapping[str, str]) -> Options:
        zone = "spark.sql.session.timeZone"
        settings = {**self._connection.settings, zone: self._connection.setting(zone) or "UTC"}
        return Options(given, settings)

    def storage(self) -> Storage:
        return reading.storage_of(self.queries.context, self.options({}))

    def files(
        self, format: str, paths: Sequence[str], schema: StructType | None, given: Mapping[str, str]
    ) -> reading.Table:
        name = formats.canonical(format, self._connection.settings)
        return reading.Table(self.queries.context, name, paths, schema, self.options(given))

    def tell_sail(self, statement: str) -> Relation:
        """Runs a command on Sail's own catalog, and returns its result."""
        command = {"sql_command": {"input": plans.relation(sql={"query": statement})}}
        responses = [*self._connection.execute(proto.Plan(command=command))]
        self.database_may_have_changed()
        results = (each for each in responses if each.HasField("sql_command_result"))
        return next(results).sql_command_result.relation

    def database_may_have_changed(self) -> None:
        self._database = None

    # Finding

    def table_key(self, parts: Sequence[str]) -> Key:
        if len(parts) == 1 and self._database is None:
            asked = self._connection.table(plans.relation(catalog={"current_database": {}}))
            self._database = asked[0][0].as_py()
        database = parts[-2] if len(parts) > 1 else str(self._database)
        return database.lower(), parts[-1].lower()

    def home(self, key: Key) -> dict[Key, Closed | Table]:
        return self.shared if key[0] else self._views

    def find(self, parts: Sequence[str]) -> Key | None:
        if len(parts) == 1 and ("", parts[0].lower()) in self._views:
            return "", parts[0].lower()
        if not self.shared or [*map(str.lower, parts[:-2])] not in ([], [_CATALOG]):
            return None
        return key if (key := self.table_key(parts)) in self.shared else None

    def key_of(self, name: str) -> Key:
        if key := self.find(tokens.name_parts(name) or [name]):
            return key
        raise not_found(name)

    def plan_of(self, key: Key) -> Closed:
        entry = self.home(key)[key]
        if isinstance(entry, Closed):
            return self._followed(key, entry)
        source = _Rows(self, key)
        return Closed(binding.leaf(source), source)

    def table_changed(self, key: Key) -> None:
        """Caches that were filled from it are filled again at their next use."""
        for cache in [*self.queries.caches.values()]:
            if any(isinstance(each, _Rows) and each.key == key for each in cache.inputs):
                cache.rows = None

    # Closing plans

    def _names_in(self, text: str) -> tuple[str, dict[str, Closed]]:
        """The text with a plain name for each view, table or file, and what those stand for.

        A column that is called like a view is taken for one too, which does no harm.
        """
        words = tokens.split(text)
        found: dict[str, Closed] = {}
        keys: dict[str, Key] = {}
        for start, parts in tokens.dotted_names(words):
            prefixes = (parts[:count] for count in range(len(parts), 0, -1))
            if named := next(filter(self.find, prefixes), None):
                key, name = self.key_of(plans.dotted(named)), named[-1]
                if keys.setdefault(name.lower(), key) != key:
                    name = "_".join(key)
                found[name] = found.get(name) or self.plan_of(key)
            elif tokens.names_files(words, start):
                source = self.files(parts[0], parts[1:], None, {})
                named, name = parts, f"{parts[0]}_{source.id}"
                found[name] = Closed(binding.leaf(source), source)
            if named and [name] != named:
                size = 2 * len(named) - 1
                words[start : start + size] = plans.quoted(name), *[""] * (size - 1)
        return "".join(words), found

    def close(self, relation: Relation) -> Closed:
        """Resolves the views and tables that a plan reads, as they are now."""
        closed = plans.copy(relation)
        needs: list[object] = []
        for node in plans.relations(closed):
            if node.read.HasField("named_table"):
                name = node.read.named_table.unparsed_identifier
                needs.append(table := self.plan_of(self.key_of(name)))
                plans.replace(node, plans.aliased(table.relation, tokens.name_parts(name)[-1]))
        needs += (source for _, source in binding.leaves(closed))
        if plans.has_python(closed):
            needs += self._connection.sail.broadcasts()
        return Closed(closed, needs)

    def close_query(self, query: Relation) -> Closed:
        """The same for SQL text, whose names become common table expressions."""
        given = [*query.with_relations.references]
        root = plans.copy(query.with_relations.root if given else query)
        root.sql.query, found = self._names_in(root.sql.query)
        given += (plans.aliased(closed.relation, name) for name, closed in found.items())
        whole = plans.relation(with_relations={"root": root, "references": given})
        return self.close(whole if given else root)

    # Views

    def _likeness(self, name: str, schema: StructType) -> Relation:
        """Reading it fails, so a use of the name that was not resolved here is never missed."""
        why = f"Vonk finds the view {name} only by its name in spark.sql or spark.table"
        failure = plans.call("isnull", plans.call("raise_error", plans.string(why)))
        one_row = plans.relation(range={"end": 1, "step": 1})
        refusing = plans.relation(filter={"input": one_row, "condition": failure})
        return plans.select(refusing, (plans.null(field.dataType, field.name) for field in schema))

    def _views_in(self, text: str, but: Key | None = None) -> dict[Key, Closed]:
        names = (parts for _, parts in tokens.dotted_names(tokens.split(text)))
        keys = {self.find(parts[:count]) for parts in names for count in (1, 2)} - {but}
        views = (key for key in keys if key and isinstance(self.home(key)[key], Closed))
        return {key: self.plan_of(key) for key in views}

    def _followed(self, key: Key, view: Closed) -> Closed:
        known = self._definitions.pop(key, None)  # It is away meanwhile, which ends any circle.
        if known is None or known.view is not view:
            return view
        try:
            if (named := self._views_in(known.text, but=key)) != known.named:
                known = dataclasses.replace(known, named=named, view=known.close())
                self.home(key)[key] = known.view
        finally:
            self._definitions[key] = known
        return known.view

    def define_view(
        self, name: str, text: str, close: Callable[[], Closed], is_global: bool, replaces: bool
    ) -> None:
        """`close` gives the plan of the query `text`, with views as they are at the time."""
        named, closed = self._views_in(text), close()
        key = self.create_view(name, closed.relation, is_global, replaces)
        if key not in named:  # One that is made from its former self stays as it is.
            self._definitions[key] = _Definition(text, close, named, self.plan_of(key))

    def create_view(self, name: str, relation: Relation, is_global: bool, replaces: bool) -> Key:
        if len(tokens.split(name)) != 1 or tokens.name_in(name) is None:
            raise refusal("INVALID_VIEW_NAME", f"Invalid view name: {name}.")
        key = GLOBAL if is_global else "", tokens.name_parts(name)[0].lower()
        if not replaces and key in self.home(key):
            message = f"The temporary view `{name}` already exists."
            raise refusal("TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", message)
        closed = self.close(relation)
        likeness = self._likeness(name, self.queries.schema(closed.relation))
        if self._spellings.get(key, name) != name:
            self.drop(key)
        self._spellings[key] = name
        view = {"input": likeness, "name": name, "is_global": is_global, "replace": True}
        self._connection.command(proto.Command(create_dataframe_view=view))
        self.home(key)[key] = closed
        return key

    def drop(self, key: Key) -> None:
        is_view = isinstance(self.home(key)[key], Closed)
        name = self._spellings.pop(key, plans.quoted(key[1]))  # Sail heeds a view's letter case.
        database = f"{plans.quoted(key[0])}." if key[0] else ""
        self.tell_sail(f"DROP {'VIEW' if is_view else 'TABLE'} IF EXISTS {database}{name}")
        self.forget(key)

    def forget(self, key: Key) -> None:
        """After Sail has dropped its likeness."""
        entry = self.home(key).pop(key, None)
        if isinstance(entry, Table) and entry.is_managed:
            self.storage().delete(entry.path)
