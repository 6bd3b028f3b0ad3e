"""CSV files. Arrow splits a block that is regular, and `Dialect` splits any other."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pyspark.sql.types import DataType, NullType, NumericType, StringType, StructField, StructType

from vonk._sql import rows
from vonk._sql.files import parsing, printing
from vonk._sql.files.dialect import BLANKS, Dialect, Record
from vonk._sql.files.format import Split, refuse_type
from vonk._sql.files.lines import Block, LineReader, LineWriter, Malformed
from vonk._sql.files.options import Options
from vonk._sql.files.storage import Storage
from vonk.errors import VonkError
from vonk.rdd import RDD

_LEAST_TO_HALVE = 16 << 10


class _Fields(NamedTuple):
    texts: list[pa.Array]  # Of the chosen columns.
    misshapen: pa.Array | None  # A mask of the records with too few or too many fields.


def _without_copies(block: Block, header: str, spared: int) -> Block:
    """Files that were joined end to end repeat their header, which Spark infers no type from."""
    line = f"{header}\n".encode()
    if not isinstance(block.data, bytes) or block.data.count(line) <= spared:
        return block
    lines = block.data.splitlines(keepends=True)
    start = lines.index(line) + 1 if spared and line in lines else 0
    return block._replace(data=b"".join([*lines[:start], *filter(line.__ne__, lines[start:])]))


class Reader(LineReader):
    def __init__(self, options: Options) -> None:
        self._dialect = Dialect(options, trims=False, spans_lines=options.flag("multiLine"))
        super().__init__(
            options, is_whole=self._dialect.spans_lines and bool(options.get("lineSep"))
        )
        self._parser, self._malformed = parsing.Parser(options), Malformed(options)
        self._has_header = options.flag("header")
        self._checks_header = not options.flag("enforceSchema", True)
        self._infers, self._prefers_date = (
            options.flag("inferSchema"),
            options.flag("preferDate", True),
        )
        self._null, self._empty = options.text("nullValue", ""), options.text("emptyValue", "")
        options.only("unescapedQuoteHandling", "STOP_AT_DELIMITER")
        for only_lifts_a_limit in ("samplingRatio", "maxColumns", "maxCharsPerColumn"):
            options.number(only_lifts_a_limit, 0)

    def check(self, schema: StructType) -> None:
        for field in schema:
            if self._parser.of(field.dataType) is None:
                refuse_type("CSV", field)

    def can_split(self, path: str) -> bool:
        return super().can_split(path) and not self._dialect.spans_lines

    def _finished(self, data: bytes) -> int:
        return self._dialect.finished(data) if self._dialect.spans_lines else len(data)

    def _records(self, block: Block) -> Iterator[Record]:
        if self._dialect.spans_lines and isinstance(block.data, bytes):
            return self._dialect.records(block.data.decode())
        return chain.from_iterable(map(self._dialect.records, block.records()))

    def _split_by_arrow(self, data: bytes, width: int, columns: Sequence[int]) -> _Fields | None:
        if self._empty or (self._null and b'""' in data):  # Arrow tells no "" from nothing.
            return None
        if (parse_options := self._dialect.arrow_options(data, width)) is None:
            return None
        names = [str(at) for at in range(width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                parse_options,
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=[names[at] for at in columns],
                    null_values=["", self._null],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        return _Fields([column.combine_chunks() for column in table.columns], None)

    def _split(self, block: Block, width: int, columns: Sequence[int], skipped: int) -> _Fields:
        parts = [*self._split_in_parts(block, width, columns)]
        texts = [pa.concat_arrays(same)[skipped:] for same in zip(*(part.texts for part in parts))]
        if all(part.misshapen is None for part in parts):
            return _Fields(texts, None)
        masks = [part.misshapen or pa.repeat(False, len(part.texts[0])) for part in parts]
        return _Fields(texts, pa.concat_arrays(masks)[skipped:])

    def _split_in_parts(
        self, block: Block, width: int, columns: Sequence[int]
    ) -> Iterator[_Fields]:
        """A block is halved until Arrow takes it, so that a few odd records cost little."""
        data, middle = block.data, 0
        if isinstance(data, bytes):
            if regular := self._split_by_arrow(data, width, columns):
                yield regular
                return
            if len(data) > _LEAST_TO_HALVE:
                middle = self._finished(data[: data.rfind(b"\n", 0, len(data) // 2) + 1])
        if not middle:
            yield self._split_by_dialect(block, width, columns)
            return
        for half in (data[:middle], data[middle:]):
            yield from self._split_in_parts(block._replace(data=half), width, columns)

    def _split_by_dialect(self, block: Block, width: int, columns: Sequence[int]) -> _Fields:
        records = [*self._records(block)]
        texts = []
        for at in columns:
            found = (fields[at] if at < len(fields) else None for _, fields in records)
            spelled = (self._empty if text == "" else text for text in found)
            texts.append(pa.array([None if t == self._null else t for t in spelled], pa.string()))
        misshapen = pa.array([len(fields) != width for _, fields in records], pa.bool_())
        return _Fields(texts, misshapen)

    def _with_skips(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, int]]:
        """With the number of records at its start that are a header."""
        awaits_header = False
        for block in blocks:
            awaits_header |= block.is_first and self._has_header
            if awaits_header and self._first_record([block]) is None:
                continue
            yield block, int(awaits_header)
            awaits_header = False

    def _first_record(self, blocks: Iterable[Block]) -> list[str | None] | None:
        return next((fields for block in blocks for _, fields in self._records(block)), None)

    def _names(self, first: list[str | None]) -> list[str]:
        if not self._has_header:
            return [f"_c{at}" for at in range(len(first))]
        counts = Counter(name.lower() for name in first if name)
        return [
            f"_c{at}"
            if not name or name == self._null
            else name + (str(at) if counts[name.lower()] > 1 else "")
            for at, name in enumerate(first)
        ]

    def blocks_of(self, texts: RDD[str]) -> tuple[RDD[Block], list[Block]]:
        """As in Spark, every copy of the header is left out."""
        first = texts.filter(lambda text: any(self._dialect.records(text))).take(1)
        if self._has_header:
            texts = texts.filter(lambda text: text not in first)
        return super().blocks_of(texts)[0], [Block("the RDD", True, first)]

    def infer(self, storage: Storage, splits: list[Split], tasks: RDD[Split]) -> StructType:
        starts = (self.blocks(storage, split) for split in splits if split.start == 0)
        blocks = tasks.flatMap(lambda split: self.blocks(storage, split))
        return self.infer_from(blocks, chain.from_iterable(starts))

    def infer_from(self, blocks: RDD[Block], start: Iterable[Block]) -> StructType:
        line, first = next(chain.from_iterable(map(self._records, start)), ("", []))
        names = self._names(first)

        def find_types(blocks: Iterable[Block]) -> list[list[DataType]]:
            known = [NullType()] * len(names)
            for block, skipped in self._with_skips(blocks):
                open_columns = [at for at, kind in enumerate(known) if kind != StringType()]
                if not open_columns:
                    break
                kept = _without_copies(block, line, skipped) if self._has_header else block
                texts = self._split(kept, len(names), open_columns, skipped).texts
                for at, column in zip(open_columns, texts):
                    known[at] = self._parser.widened(known[at], column, self._prefers_date)
            return [known]

        kinds = [NullType()] * len(names)
        for found in blocks.mapPartitions(find_types).collect() if self._infers else ():
            kinds = [*map(parsing.wider, kinds, found)]
        kinds = [StringType() if kind == NullType() else kind for kind in kinds]
        return StructType([*map(StructField, names, kinds)])

    def _check_header(self, block: Block, names: list[str]) -> None:
        header = self._names(self._first_record([block]) or [])
        if [*map(str.lower, header)] != [*map(str.lower, names)]:
            raise VonkError(f"the header of {block.origin} is {header}, but the schema has {names}")

    def parse(
        self, blocks: Iterable[Block], schema: StructType, columns: Sequence[int]
    ) -> Iterator[pa.RecordBatch]:
        stored = [at for at, name in enumerate(schema.names) if name != self._malformed.column]
        judges = self._malformed.mode != "permissive" or not {*columns} <= {*stored}
        parsed = stored if judges else columns
        for block, skipped in self._with_skips(blocks):
            if skipped and self._checks_header:
                self._check_header(block, [schema.names[at] for at in stored])
            texts, is_bad = self._split(block, len(stored), [*map(stored.index, parsed)], skipped)
            values = {}
            for at, column in zip(parsed, texts):
                values[at], unread = self._parser.column(column, schema[at].dataType)
                if unread is not None:
                    is_bad = unread if is_bad is None else pc.or_(is_bad, unread)
            corrupt = pa.nulls(len(texts[0]), pa.string())
            if judges and is_bad is not None and is_bad.true_count:
                records = [text for text, _ in self._records(block)][skipped:]
                self._malformed.refuse(block, records[is_bad.index(True).as_py()])
                corrupt = pc.if_else(is_bad, pa.array(records, pa.string()), corrupt)
            batch = rows.batch_of([values.get(at, corrupt) for at in columns])
            yield (
                batch.filter(corrupt.is_null())
                if self._malformed.mode == "dropmalformed"
                else batch
            )


class Writer(LineWriter):
    def __init__(self, options: Options, schema: StructType) -> None:
        super().__init__(options, "." + options.text("extension", "csv"))
        self._schema, self._dialect = schema, Dialect(options, trims=True)
        self._printer = printing.Printer(options)
        self._has_header, self._quotes_all = options.flag("header"), options.flag("quoteAll")
        self._quotes_quotes = options.flag("escapeQuotes", True)
        self._null = options.text("nullValue", "")
        self._empty = options.text("emptyValue", self._dialect.quote * 2)
        for field in schema:
            if self._printer.of(field.dataType) is None:
                refuse_type("CSV", field)

    def _fields(self, texts: pa.Array, is_first: bool) -> pa.Array:
        dialect = self._dialect
        texts = pc.utf8_ltrim(texts, BLANKS) if dialect.trims_left else texts
        texts = pc.utf8_rtrim(texts, BLANKS) if dialect.trims_right else texts
        is_empty, null = pc.equal(texts, ""), self._null
        if quote := dialect.quote:
            escape = dialect.escape or quote
            inside = texts if escape == quote else pc.replace_substring(texts, escape, escape * 2)
            inside = pc.replace_substring(inside, quote, escape + quote)
            marks = [dialect.separator, "\n", "\r", *([quote] if self._quotes_quotes else [])]
            starts = quote + ((dialect.comment or "#") if is_first else "")
            special = "|".join([*map(re.escape, marks), f"^[{re.escape(starts)}]"])
            quoted = printing.joined(quote, inside, quote)
            if self._quotes_all:
                texts, null = quoted, f"{quote}{null}{quote}"
            else:
                texts = pc.if_else(pc.match_substring_regex(texts, special), quoted, texts)
        return pc.if_else(is_empty, self._empty, texts).fill_null(null)

    def _column(self, batch: pa.RecordBatch, at: int) -> pa.Array:
        kind = self._schema[at].dataType
        texts = self._printer.column(batch[at], kind)
        marks = self._dialect.separator + self._dialect.quote + self._dialect.escape
        is_bare = not self._quotes_all and not re.search(r"[\w.+-]", marks + self._dialect.comment)
        if is_bare and isinstance(kind, NumericType):
            return texts.fill_null(self._null)
        return self._fields(texts, at == 0)

    def header(self) -> pa.Array | None:
        if not self._has_header:
            return None
        names = enumerate(self._schema.names)
        fields = (self._fields(pa.array([name]), at == 0) for at, name in names)
        return pc.binary_join_element_wise(*fields, self._dialect.separator)

    def lines(self, batch: pa.RecordBatch) -> pa.Array:
        fields = (self._column(batch, at) for at in range(batch.num_columns))
        return pc.binary_join_element_wise(*fields, self._dialect.separator)
