"""Every use of a private name of PySpark's client. A new version of it is checked against this.

Tasks import this too, so each function imports what it needs.
"""

from __future__ import annotations

import functools

from vonk import _core
from vonk._compat import row

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from types import ModuleType
    from typing import Any

    import pyarrow as pa
    from pyspark.sql import DataFrame
    from pyspark.sql.connect.proto import Relation
    from pyspark.sql.types import DataType, StructType


def adapt(module: ModuleType) -> None:
    """Fits one of the client's modules to Vonk, right after it has been run."""
    members = vars(module)
    match module.__name__.removeprefix("pyspark."):
        case "_own_util":
            members["_is_remote_only"] = True  # Otherwise it would look for a JVM.
        case "errors.utils":
            members["_enable_debugging_cache"] = False  # Sail has no use for call sites.
        case "sql.types":
            members.update(Row=row.Row, _create_row=row._create_row)
            _infer_groups_as_structs(members)
        case "sql.connect.dataframe":
            from vonk._sql import frames
            from vonk._sql.differences import methods

            frames.extend(members["DataFrame"])
            methods.repair(members["DataFrame"])
        case "sql.connect.catalog" | "sql.connect.group":
            from vonk._sql.differences import methods

            methods.repair(members.get("GroupedData") or members["Catalog"])
        case "sql.connect.proto":
            from google._upb import _message

            _message.SetAllowOversizeProtos(True)  # Otherwise a plan can have only 50 steps.
        case "sql.connect.session":
            from vonk._compat.session import active_bridge

            members["SparkSession"].getActiveSession = staticmethod(active_bridge)


def _infer_groups_as_structs(members: dict[str, Any]) -> None:
    """Spark's ResultIterable is a plain object, and so a struct of its attributes."""
    infer = members["_infer_schema"]

    def infer_schema(value: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(value, _core.ResultIterable):
            value = {name: getattr(value, name) for name in ("data", "index", "maxindex")}
        return infer(value, *arguments, **options)

    members["_infer_schema"] = infer_schema


def top_level_name(name: str) -> object:
    """What the client's code imports from `pyspark` itself, beyond Vonk's names."""
    if name != "_NoValue":
        raise AttributeError(f"module 'pyspark' has no attribute {name!r}")
    from pyspark._globals import _NoValue

    return _NoValue


# DataFrames and their plans


@functools.cache
def _plan_class() -> type:
    from pyspark.sql.connect.plan import LogicalPlan

    class Given(LogicalPlan):
        def __init__(self, relation: Relation, needs: object) -> None:
            super().__init__(None)
            self.relation, self.needs = relation, needs

        def plan(self, session: object) -> Relation:
            relation = self._create_proto_relation()
            relation.MergeFrom(self.relation)
            relation.common.plan_id = self._plan_id
            return relation

    return Given


def frame(
    session: object, relation: Relation, needs: object, schema: StructType | None = None
) -> DataFrame:
    """A DataFrame of a finished plan, which keeps `needs` alive."""
    from pyspark.sql.connect.dataframe import DataFrame

    made = DataFrame(_plan_class()(relation, needs), session)
    made._cached_schema = schema
    return made


def session_of(frame: DataFrame) -> Any:
    return frame._session


def relation_of(frame: DataFrame) -> Relation:
    return frame._plan.plan(frame._session.client)


def sql_plan(session: Any, text: str, arguments: Any, frames: Mapping[str, Any]) -> Relation:
    """The plan that the client's `sql` would send."""
    from pyspark.sql.connect.functions import lit
    from pyspark.sql.connect.plan import SQL, SubqueryAlias
    from pyspark.sql.connect.sql_formatter import SQLStringFormatter

    formatter = SQLStringFormatter(session)
    text = formatter.format(text, **frames) if frames else text
    views = [SubqueryAlias(frame._plan, name) for frame, name in formatter._temp_views]
    if isinstance(arguments, dict):
        named = {name: lit(value) for name, value in arguments.items()}
        return SQL(text, [], named, views).plan(session.client)
    return SQL(text, [*map(lit, arguments or ())], {}, views).plan(session.client)


def expression_of(column: Any) -> Any:
    """For one that needs no session, such as a literal."""
    return column.to_plan(None)


def new_plan_id() -> int:
    from pyspark.sql.connect.plan import LogicalPlan

    return int(LogicalPlan._fresh_plan_id())


def local_table(frame: DataFrame) -> pa.Table | None:
    """The data of what the client's createDataFrame has made."""
    plan = frame._plan
    return (plan._child or plan)._table


# Rows and their types


def rows_of_pandas(table: Any, schema: Any, zone: str) -> list[Any]:
    """As Spark converts them when Arrow is off, so that NaN stays apart from null."""
    from pyspark.sql import SparkSession
    from pyspark.sql.pandas.conversion import SparkConversionMixin

    converter: Any = object.__new__(type("Converter", (SparkConversionMixin, SparkSession), {}))
    rows: list[Any] = converter._convert_from_pandas(table, schema, zone)
    return rows


def pandas_of(rows: Sequence[Any], schema: StructType, zone: str) -> Any:
    """As PySpark makes a pandas DataFrame without Arrow."""
    import pandas as pd
    from pyspark.sql.pandas.types import _create_converter_to_pandas

    table = pd.DataFrame.from_records(rows, columns=schema.names)
    converter = functools.partial(
        _create_converter_to_pandas,
        timezone=zone,
        struct_in_pandas="row",
        error_on_duplicated_field_names=False,
        timestamp_utc_localized=False,
    )
    columns = zip(schema, (column for _, column in table.items()))
    return pd.concat([converter(f.dataType, f.nullable)(column) for f, column in columns], axis=1)


def infer_row(
    value: object, names: Sequence[str] | None, settings: Mapping[str, str]
) -> StructType:
    from pyspark.sql.types import _infer_schema

    def is_on(key: str) -> bool:
        return settings.get(f"spark.sql.pyspark.{key}.enabled", "").lower() == "true"

    return _infer_schema(
        value,
        names,
        infer_dict_as_struct=is_on("inferNestedDictAsStruct"),
        infer_array_from_first_element=is_on("legacy.inferArrayTypeFromFirstElement"),
        infer_map_from_first_pair=is_on("legacy.inferMapTypeFromFirstPair"),
        prefer_timestamp_ntz=settings.get("spark.sql.timestampType") == "TIMESTAMP_NTZ",
    )


def merge_types(first: DataType, second: DataType) -> DataType:
    from pyspark.sql.types import _merge_type

    return _merge_type(first, second)


def has_null_type(data_type: DataType) -> bool:
    from pyspark.sql.types import _has_nulltype

    return bool(_has_nulltype(data_type))


def verifier(data_type: DataType, nullable: bool, name: str | None) -> Callable[[Any], None]:
    """Raises for a value that is not of the type."""
    from pyspark.sql.types import _make_type_verifier

    verify: Callable[[Any], None] = _make_type_verifier(data_type, nullable, name)
    return verify


def python_converter(data_type: DataType) -> Callable[[Any], Any] | None:
    """From what pyarrow's `to_pylist` gives to what a Row holds. None if they are the same."""
    from pyspark.sql.conversion import ArrowTableToRowsConversion

    convert: Callable[[Any], Any] | None = ArrowTableToRowsConversion._create_converter(
        data_type, none_on_identity=True
    )
    return convert
