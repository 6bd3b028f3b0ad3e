"""Text files: a row for each line, or for each file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql.types import StringType, StructField, StructType

from vonk._sql import rows
from vonk._sql.errors import refusal
from vonk._sql.files.format import Split, refuse_type
from vonk._sql.files.lines import Block, LineReader, LineWriter, as_string
from vonk._sql.files.options import Options
from vonk._sql.files.storage import Storage
from vonk.rdd import RDD


def _check(schema: StructType) -> None:
    if len(schema) != 1:
        raise refusal(
            "TEXT_DATA_SOURCE_MULTIPLE_COLUMNS", f"A text file has one column, not {len(schema)}."
        )
    if not isinstance(schema[0].dataType, StringType):
        refuse_type("Text", schema[0])


class Reader(LineReader):
    check = staticmethod(_check)

    def __init__(self, options: Options) -> None:
        is_whole = options.flag("wholetext")
        super().__init__(options, is_whole, keeps_ends=is_whole)

    def infer(self, storage: Storage, splits: list[Split], tasks: RDD[Split]) -> StructType:
        return StructType([StructField("value", StringType())])

    def parse(
        self, blocks: Iterable[Block], schema: StructType, columns: Sequence[int]
    ) -> Iterator[pa.RecordBatch]:
        for block in blocks:
            if isinstance(block.data, list):
                yield rows.batch_of([pa.array(block.data, pa.string())])
            else:
                yield rows.batch_of([pc.split_pattern(as_string(block.data), "\n").values[:-1]])


class Writer(LineWriter):
    def __init__(self, options: Options, schema: StructType) -> None:
        super().__init__(options, ".txt")
        _check(schema)

    def lines(self, batch: pa.RecordBatch) -> pa.Array:
        return batch[0].fill_null("")
