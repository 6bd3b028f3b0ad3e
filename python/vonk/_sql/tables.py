"""Making and filling tables. A table is a name for a folder of files, and lasts for one program."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyspark.sql.connect.proto import Relation
from pyspark.sql.types import StructType, UserDefinedType

from vonk._sql import plans, rows, tokens
from vonk._sql.catalog import Catalog, Table, not_found
from vonk._sql.errors import refusal
from vonk._sql.files import formats, writing


class Wish(NamedTuple):
    """What a program says of a new table. Without a `path` among the options, it is managed."""

    name: str
    format: str
    options: Mapping[str, str]
    partition_by: Sequence[str] = ()
    comment: str = ""


def find(catalog: Catalog, name: str) -> Table | None:
    entry = catalog.shared.get(catalog.table_key(tokens.name_parts(name)))
    return entry if isinstance(entry, Table) else None


def _planned(catalog: Catalog, wish: Wish, schema: StructType | None) -> Table:
    given = catalog.options(wish.options)
    options = {key: value for key, value in wish.options.items() if key.lower() != "path"}
    format, path = formats.canonical(wish.format, given.settings), given.get("path")
    is_managed, by = path is None, wish.partition_by
    if path is None:
        database, table = catalog.table_key(tokens.name_parts(wish.name))
        home = given.settings.get("spark.sql.warehouse.dir", os.path.abspath("spark-warehouse"))
        path = f"{home}/{table}" if database == "default" else f"{home}/{database}.db/{table}"
    if schema is None:
        found = catalog.files(format, [path], None, options)
        schema, by = found.schema, found.partition_columns
    places = {name.lower(): place for place, name in enumerate(by)}
    fields = sorted(schema, key=lambda field: places.get(field.name.lower(), -1))
    path = catalog.storage().qualify(path)
    return Table(format, path, rows.nullable(StructType(fields)), by, options, is_managed)


def _add(catalog: Catalog, wish: Wish, table: Table) -> None:
    kinds = (field.dataType for field in table.schema)
    stored = (kind.sqlType() if isinstance(kind, UserDefinedType) else kind for kind in kinds)
    columns = (f"{plans.quoted(n)} {k.simpleString()}" for n, k in zip(table.schema.names, stored))
    key = catalog.table_key(tokens.name_parts(wish.name))
    clauses = [f"CREATE TABLE {plans.dotted(key)} ({', '.join(columns)}) USING parquet"]
    if table.partition_by:
        clauses.append(f"PARTITIONED BY ({', '.join(map(plans.quoted, table.partition_by))})")
    if not table.is_managed:  # Sail never sees the real one.
        clauses.append(f"LOCATION {tokens.string(catalog.queries.connection.sail.folder)}")
    if wish.comment:
        clauses.append(f"COMMENT {tokens.string(wish.comment)}")
    catalog.tell_sail(" ".join(clauses))
    catalog.shared[key] = table


def _refuse_taken(catalog: Catalog, wish: Wish, table: Table) -> None:
    """Dropping a managed table deletes its folder, so that must not hold anybody's files."""
    if find(catalog, wish.name):
        raise refusal("TABLE_OR_VIEW_ALREADY_EXISTS", f"The table {wish.name} already exists.")
    storage = catalog.storage()
    if table.is_managed and storage.stat(table.path) and storage.entries(table.path):
        message = f"The table {wish.name} cannot be made, since {table.path} already exists."
        raise refusal("LOCATION_ALREADY_EXISTS", message)


def create(catalog: Catalog, wish: Wish, schema: StructType | None) -> None:
    table = _planned(catalog, wish, schema)
    _refuse_taken(catalog, wish, table)
    _add(catalog, wish, table)


def _write(catalog: Catalog, table: Table, relation: Relation, mode: str) -> None:
    """Columns match by position."""
    places = [f"c{at}" for at in range(len(table.schema))]
    given = catalog.queries.schema(relation)
    if len(given) != len(places):
        message = f"The table has the columns {table.schema.names}, and the rows {given.names}."
        raise refusal("INSERT_COLUMN_ARITY_MISMATCH", message)
    columns = (
        plans.column(place)
        if rows.nullable(have.dataType) == want.dataType
        else plans.cast(plans.column(place), want.dataType)
        for place, have, want in zip(places, given, table.schema)
    )
    typed = plans.select(plans.renamed(relation, places), columns)
    compute = functools.partial(catalog.queries.source, plans.renamed(typed, table.schema.names))
    storage, options = catalog.storage(), catalog.options(table.options)
    writing.save(storage, compute, table.format, table.path, mode, table.partition_by, options)


def insert(catalog: Catalog, name: str, relation: Relation, overwrites: bool) -> None:
    table = find(catalog, name)
    if table is None:
        raise not_found(name)
    _write(catalog, table, relation, "overwrite" if overwrites else "append")
    catalog.table_changed(catalog.table_key(tokens.name_parts(name)))


def save(catalog: Catalog, wish: Wish, relation: Relation, mode: str) -> None:
    """Columns match by name."""
    old, schema = find(catalog, wish.name), catalog.queries.schema(relation)
    if old and mode == "ignore":
        return
    table = old if old and mode == "append" else _planned(catalog, wish, schema)
    if mode == "error" or (not old and mode != "overwrite"):
        _refuse_taken(catalog, wish, table)
    if len(schema) == len(table.schema):
        relation = plans.select(relation, map(plans.column, table.schema.names))
    _write(catalog, table, relation, "overwrite" if mode == "overwrite" else "append")
    catalog.table_changed(key := catalog.table_key(tokens.name_parts(wish.name)))
    if table is not old:
        if old:
            catalog.tell_sail(f"DROP TABLE {plans.dotted(key)}")
            if old.is_managed and old.path != table.path:
                catalog.storage().delete(old.path)
        _add(catalog, wish, table)
