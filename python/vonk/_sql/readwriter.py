"""The client's reader, with sources of Vonk's. Its writer needs no change: see `service`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame
from pyspark.sql.connect import readwriter
from pyspark.sql.types import StructType

from vonk._sql import private
from vonk._sql.files import reading
from vonk._sql.sources import Source
from vonk.rdd import RDD

if TYPE_CHECKING:
    from vonk._sql.session import Bridge


class DataFrameReader(readwriter.DataFrameReader):
    """`spark.read`. As in Spark, files are listed and their schema is inferred at the call."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__(bridge)
        self._bridge = bridge

    def load(self, path: Any = None, format: Any = None, schema: Any = None, **options: Any) -> Any:
        strings = path if isinstance(path, RDD) else None
        paths = [] if strings or path is None else path if isinstance(path, list) else [path]
        asked = super().load([*map(str, paths)], format, schema, **options)
        read, catalog = private.relation_of(asked).read.data_source, self._bridge.service.catalog
        given = {key: value for key, value in read.options.items() if key.lower() != "path"}
        known = self._bridge.parse_schema(read.schema) if read.schema else None

        def source_with(schema: StructType | None) -> Source:
            if strings:
                return reading.Strings(strings, read.format, schema, catalog.options(given))
            named = filter(None, [catalog.options(read.options).get("path")])
            return catalog.files(read.format, [*named, *read.paths], schema, given)

        if (source := source_with(known)).schema.names:
            return self._bridge.frame_of(source)
        # Only a column can carry the number of rows.
        return self._bridge.frame_of(source_with(StructType().add("any", "string"))).select()

    def table(self, tableName: str) -> DataFrame:
        closed = self._bridge.service.catalog.close(private.relation_of(super().table(tableName)))
        return private.frame(self._bridge, closed.relation, closed.needs)

    def jdbc(self, *arguments: object, **options: object) -> DataFrame:
        return self.format("jdbc").load()
