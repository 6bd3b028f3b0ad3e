"""Files as a source of rows, cut and packed into partitions as Spark does it."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, cast
from urllib.parse import quote

import pyarrow as pa
from pyspark.sql.types import StringType, StructField, StructType

from vonk._sql import rows, settings
from vonk._sql.demand import Demand
from vonk._sql.errors import refusal
from vonk._sql.files import formats, listing, parsing
from vonk._sql.files.format import Split, TextReader
from vonk._sql.files.options import Options
from vonk._sql.files.storage import Storage
from vonk._sql.sources import Selected, Source
from vonk.context import SparkContext
from vonk.rdd import RDD

FILE_NAME = StructField("vonk_file_name", StringType(), False)
_Piece = tuple[Split, dict[int, Any]]  # With the values of the partition columns.


def storage_of(context: SparkContext, options: Options) -> Storage:
    changes = {
        key if key.startswith("spark.") else f"spark.hadoop.{key}": value
        for key, value in options.settings.items()
        if key.startswith(("fs.", "spark.hadoop.", "mapreduce."))
        and context._engine.conf.get(key) != value
    }
    return Storage(context._engine.conf, context._engine.hadoop_settings(changes))


def _url(path: str) -> str:
    return quote(path.replace("file:", "file://", 1), "/:@&=+$,;!*'()", errors="surrogateescape")


def check_names(schema: StructType) -> None:
    names = [name.lower() for name in schema.names]
    if len(set(names)) < len(names):
        repeated = next(name for name in names if names.count(name) > 1)
        raise refusal("COLUMN_ALREADY_EXISTS", f"The column `{repeated}` already exists.")


class Table(Source):
    """The files are listed, and a missing schema is inferred, when it is made."""

    def __init__(
        self,
        context: SparkContext,
        format: str,
        paths: Sequence[str],
        schema: StructType | None,
        options: Options,
    ) -> None:
        self.context, self._settings = context, options.settings
        self._reader = formats.reader(format)(options)
        self._storage = storage_of(context, options)
        self._files = listing.find(self._storage, paths, options)
        options.refuse_the_rest(f"reading {format}")

        in_folders = {f.name.lower(): f for f in listing.partition_fields(self._files, options)}
        if schema is None:
            self._stored = self._infer(format, paths)
        else:
            schema = rows.nullable(schema)
            check_names(schema)
            self._stored = StructType([f for f in schema if f.name.lower() not in in_folders])
            in_folders |= {f.name.lower(): f for f in schema if f.name.lower() in in_folders}
        check_names(self._stored)
        self._reader.check(self._stored)
        self.partition_columns = [field.name for field in in_folders.values()]
        # A column that the files have too keeps its place, and takes the folder's value.
        fields = {field.name.lower(): field for field in self._stored} | in_folders
        self._folder_places = [*map([*fields].index, in_folders)]
        super().__init__(context, StructType([*fields.values()]))
        self._parser = parsing.Parser(Options({}, options.settings))

    def _infer(self, format: str, paths: Sequence[str]) -> StructType:
        pieces = self._pieces([(file, {}) for file in self._files])
        splits = [split for partition in pieces for split, _ in partition]
        schema = self._reader.infer(self._storage, splits, self._tasks(pieces).keys())
        if not schema.names and (format == "parquet" or not self._files):
            raise refusal(
                "UNABLE_TO_INFER_SCHEMA",
                f"There is no {format} data in {', '.join(paths)} to take a schema from.",
            )
        return rows.nullable(schema)

    def _pieces(self, files: list[tuple[listing.File, dict[int, Any]]]) -> list[list[_Piece]]:
        most = settings.size(self._settings, "spark.sql.files.maxPartitionBytes", 128 << 20)
        cost = settings.size(self._settings, "spark.sql.files.openCostInBytes", 4 << 20)
        least = int(self._settings.get("spark.sql.files.minPartitionNum", 0))
        total = sum(file.size + cost for file, _ in files)
        limit = max(1, min(most, max(cost, total // (least or self.context.defaultParallelism))))
        pieces = []
        for file, values in files:
            step = limit if self._reader.can_split(file.path) else max(file.size, 1)
            pieces += [
                (Split(*file[:3], start, min(start + step, file.size)), values)
                for start in range(0, file.size, step)
            ]
        partitions: list[list[_Piece]] = []
        filled = 0
        for piece in sorted(pieces, key=lambda piece: piece[0].start - piece[0].end):
            size = piece[0].end - piece[0].start
            if not partitions or filled + size > limit:
                partitions.append([])
                filled = 0
            partitions[-1].append(piece)
            filled += size + cost
        return partitions

    def _tasks(self, partitions: list[list[_Piece]]) -> RDD[_Piece]:
        if not partitions:
            return self.context.emptyRDD()
        return self.context.parallelize(partitions, len(partitions)).flatMap(iter)

    def _values(self, file: listing.File) -> dict[int, Any]:
        def value(field: StructField, text: str | None) -> Any:
            parse = self._parser.of(field.dataType)
            try:
                return parse(text) if parse and text is not None else None
            except ValueError:
                raise refusal(
                    "INVALID_PARTITION_VALUE",
                    f"The folder of {file.path} has no "
                    f"{field.dataType.simpleString()} for the column `{field.name}`.",
                ) from None

        texts = zip(self._folder_places, file.folders.values())
        return {at: value(self.schema[at], text) for at, text in texts}

    @functools.cached_property
    def with_file_name(self) -> Source:
        """The same rows, with a last column FILE_NAME."""
        return Selected(self, range(len(self.schema) + 1), StructType([*self.schema, FILE_NAME]))

    def batches(self, demand: Demand) -> RDD[pa.RecordBatch]:
        """The column after the last is FILE_NAME."""
        valued = ((file, self._values(file)) for file in self._files)
        pieces = self._pieces([(file, values) for file, values in valued if demand.admits(values)])
        reader, storage, stored = self._reader, self._storage, self._stored
        fields, name_place = [*self.schema, FILE_NAME], len(self.schema)
        kinds = {at: rows.arrow_type(fields[at].dataType) for at in demand.columns}
        from_files = [at for at in kinds if at not in (*self._folder_places, name_place)]
        from_files = from_files or [self.cheapest_column()]

        def read(piece: _Piece) -> Iterator[pa.RecordBatch]:
            split, values = piece[0], {**piece[1], name_place: _url(piece[0].path)}
            constants = {at: pa.scalar(values[at], kinds[at]) for at in kinds if at in values}
            for batch in reader.read(storage, split, stored, from_files):
                columns = dict(zip(from_files, batch.columns))
                columns |= {at: pa.repeat(value, len(batch)) for at, value in constants.items()}
                yield rows.batch_of([columns[at] for at in kinds])

        return self._tasks(pieces).flatMap(read)

    def cheapest_column(self) -> int:
        kinds = (rows.arrow_type(field.dataType) for field in self._stored)
        return next((at for at, kind in enumerate(kinds) if pa.types.is_primitive(kind)), 0)

    def input_files(self) -> list[str]:
        return [_url(file.path) for file in self._files]


class Strings(Source):
    """An RDD of the records of CSV or JSON."""

    def __init__(
        self, strings: RDD[Any], format: str, schema: StructType | None, options: Options
    ) -> None:
        self._reader = cast(TextReader, formats.reader(format)(options))
        options.refuse_the_rest(f"reading {format}")
        texts = strings.map(lambda text: text.decode() if isinstance(text, bytes) else str(text))
        self._blocks, start = self._reader.blocks_of(texts)
        if schema is None:
            schema = self._reader.infer_from(self._blocks, start)
        self._reader.check(schema)
        super().__init__(strings.context, rows.nullable(schema))

    def batches(self, demand: Demand) -> RDD[pa.RecordBatch]:
        reader, schema, columns = self._reader, self.schema, demand.columns
        return self._blocks.mapPartitions(lambda blocks: reader.parse(blocks, schema, columns))
