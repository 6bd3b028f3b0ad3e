"""Methods that PySpark's client does otherwise than PySpark does beside a JVM.

Each gets the client's own method first.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from vonk._sql import private

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_Method = Callable[..., Any]
_AGGREGATES = {"average": "avg", "mean": "avg", "size": "count", "std": "stddev"}
_MOST_IN_JAVAS_ORDER = 4  # Scala orders a larger map in its own way.


def _column(own: _Method, frame: DataFrame, item: object) -> Any:
    """Programs ask for a column in order to see whether there is one."""
    if isinstance(item, str) and item != "*" and item not in frame.columns:
        frame.select(item).schema  # noqa: B018  It raises if there is none.
    return own(frame, item)


def _fill(own: _Method, frame: DataFrame, value: object, subset: object = None) -> Any:
    """A dict's values are cast to their columns' types, where a lone value picks its columns."""
    from pyspark.sql import functions as F

    filled = own(frame, value, subset)  # It checks the arguments.
    if not isinstance(value, dict):
        return filled
    fields = {field.name.lower(): field for field in frame.schema}
    columns = {}
    for name, given in value.items():
        if field := fields.get(name.lower().strip("`")):
            column, kind = F.col(f"`{field.name}`"), field.dataType
            if kind.typeName() in ("float", "double"):
                column = F.nanvl(column, F.lit(None).cast(kind))
            columns[field.name] = F.coalesce(column, F.lit(given).cast(kind))
        else:
            frame[name]  # It raises unless that is a part of a column, which is never filled.
    return frame.withColumns(columns) if columns else frame


def _to_pandas(own: _Method, frame: DataFrame) -> Any:
    """Without Arrow, which is off by default, arrays are lists and structs are Rows."""
    setting = frame.sparkSession.conf.get("spark.sql.execution.arrow.pyspark.enabled", "false")
    if setting.lower() == "true" or not any("<" in kind for _, kind in frame.dtypes):
        return own(frame)
    zone = private.session_of(frame).service.connection.setting("spark.sql.session.timeZone")
    return private.pandas_of(frame.collect(), frame.schema, zone)


def _java_bucket(key: str) -> int:
    code = functools.reduce(lambda code, letter: (31 * code + ord(letter)) % 2**32, key, 0)
    return (code ^ code >> 16) % 16


def _aggregate(own: _Method, grouped: object, *given: Any) -> Any:
    """A dict passes through a Java HashMap, which orders the columns."""
    if len(given) != 1 or not isinstance(wanted := given[0], dict):
        return own(grouped, *given)
    keys = sorted(wanted, key=_java_bucket) if len(wanted) <= _MOST_IN_JAVAS_ORDER else wanted
    return own(grouped, {key: _AGGREGATES.get(name := wanted[key].lower(), name) for key in keys})


def _sorted_tables(own: _Method, *arguments: object, **named: object) -> Any:
    return sorted(own(*arguments, **named), key=lambda table: (table.isTemporary, table.name))


def _own_catalog(own: _Method, *arguments: object, **named: object) -> Any:
    return [catalog for catalog in own(*arguments, **named) if catalog.name != "system"]


_REPAIRS: dict[str, dict[str, _Method]] = {
    "Catalog": {"listCatalogs": _own_catalog, "listTables": _sorted_tables},
    "DataFrame": {
        "__getitem__": _column,
        "agg": _aggregate,
        "fillna": _fill,
        "toPandas": _to_pandas,
    },
    "GroupedData": {"agg": _aggregate},
}


def _around(own: _Method, repaired: _Method) -> _Method:
    return functools.wraps(own)(lambda *arguments, **named: repaired(own, *arguments, **named))


def repair(cls: type) -> None:
    for name, repaired in _REPAIRS[cls.__name__].items():
        setattr(cls, name, _around(getattr(cls, name), repaired))
