"""The client's session, joined to Vonk. Programs reach it through `vonk.SparkSession`."""

from __future__ import annotations

import contextlib
import json
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyspark.errors import PySparkTypeError, PySparkValueError
from pyspark.sql import DataFrame
from pyspark.sql.connect import session
from pyspark.sql.connect.client import ChannelBuilder
from pyspark.sql.types import DataType, StructType

from vonk._compat.absent import refuse
from vonk._sql import binding, creation, private
from vonk._sql.readwriter import DataFrameReader
from vonk._sql.service import Service
from vonk._sql.sources import Source
from vonk.rdd import RDD

if TYPE_CHECKING:
    from vonk._compat.session import RuntimeConfig, SparkSession


class _Direct(ChannelBuilder):
    host = "localhost"

    def __init__(self, service: Service) -> None:
        super().__init__()
        self._service = service

    def toChannel(self) -> Service:
        return self._service


class Bridge(session.SparkSession):
    def __init__(self, face: SparkSession) -> None:
        self.face = face
        self.service = Service(face.sparkContext, face.conf._settings)
        super().__init__(_Direct(self.service))
        self.client.disable_reattachable_execute()
        self.client.set_retry_policies([])

    @property
    def conf(self) -> RuntimeConfig:
        return self.face.conf

    @property
    def read(self) -> DataFrameReader:
        return DataFrameReader(self)

    @property
    def readStream(self) -> Any:
        refuse("Streaming")

    streams = readStream

    def frame_of(self, source: Source) -> DataFrame:
        return private.frame(self, binding.leaf(source), source, source.schema)

    def parse_type(self, text: str) -> DataType:
        return self.service.connection.parse_type(text)

    def parse_schema(self, text: str) -> StructType:
        return StructType.fromJson(json.loads(text)) if text[0] == "{" else self.parse_type(text)

    def _frame_by_arrow(self, data: Any, schema: Any) -> DataFrame:
        converted, binder = super().createDataFrame(data, schema), self.service.queries.binder
        table = private.local_table(converted)
        return self.frame_of(creation.from_table(binder, table, converted.schema))

    def createDataFrame(
        self, data: Any, schema: Any = None, samplingRatio: Any = None, verifySchema: bool = True
    ) -> DataFrame:
        schema = self.parse_type(schema) if isinstance(schema, str) else schema
        binder, settings = self.service.queries.binder, self.service.connection.settings
        if schema == StructType():
            count = data.count() if isinstance(data, RDD) else len([*data])
            return self.range(count).select()
        if isinstance(data, RDD):
            return self.frame_of(
                creation.from_rdd(data, schema, samplingRatio, verifySchema, settings)
            )
        library = creation.library_of(data)
        if library == "pandas":
            if creation.uses_arrow(settings):
                with contextlib.suppress(PySparkTypeError, PySparkValueError, pa.ArrowException):
                    return self._frame_by_arrow(data, schema)  # Spark falls back to rows too.
            schema = [*map(str, data.columns)] if schema is None else schema
            zone = self.service.connection.setting("spark.sql.session.timeZone") or "UTC"
            data = private.rows_of_pandas(data, schema, zone)
        elif library:
            return self._frame_by_arrow(data, schema)
        return self.frame_of(creation.from_rows(binder, data, schema, verifySchema, settings))

    def sql(self, sqlQuery: str, args: Any = None, **kwargs: Any) -> DataFrame:
        closed = self.service.statements.run(private.sql_plan(self, sqlQuery, args, kwargs))
        queries = self.service.queries
        if queries.draws_anew(closed.relation):  # Every action must see the same rows.
            return self.frame_of(queries.store(closed.relation))
        schema = queries.schema(closed.relation)
        return private.frame(self, closed.relation, closed.needs, schema)
