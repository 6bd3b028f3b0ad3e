"""CSV files. Arrow splits a block that is regular, and `_Dialect` splits any other."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, cast

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pyspark.errors import IllegalArgumentException
from pyspark.sql.types import DataType, NullType, NumericType, StringType, StructField, StructType

from vonk._sql import rows
from vonk._sql.files import parsing, printing
from vonk._sql.files.format import Split, refuse_type
from vonk._sql.files.lines import Block, LineReader, LineWriter, Malformed
from vonk._sql.files.options import Options
from vonk._sql.files.storage import Storage
from vonk.errors import VonkError
from vonk.rdd import RDD

_BLANKS = "".join(map(chr, range(33)))  # What Java trims.
_ESCAPES = {"t": "\t", "r": "\r", "b": "\b", "f": "\f"}


def _unescaped(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else _ESCAPES.get(match[2], match[2])


class _Dialect:
    """How records are written. Unlike Spark, it always reads a doubled quote as a quote."""

    def __init__(self, options: Options, trims: bool) -> None:
        given = options.get("sep", "delimiter")
        if given == "":
            raise IllegalArgumentException("the option sep cannot be empty")
        self.separator = re.sub(r"\\u([0-9a-fA-F]{4})|\\(.)", _unescaped, given or ",")
        self.quote = options.character("quote", '"')
        self.escape = options.character("escape", "\\")
        self.comment = options.character("comment", "")
        self.trims_left = options.flag("ignoreLeadingWhiteSpace", trims)
        self.trims_right = options.flag("ignoreTrailingWhiteSpace", trims)

    @functools.cached_property
    def _field(self) -> re.Pattern[str]:
        separator, quote = re.escape(self.separator), re.escape(self.quote)
        escape = re.escape(self.escape or self.quote)
        blank = rf"(?:(?!{separator})[ \t])*"
        end = rf"(?P<end>{separator}|\n|\Z)"
        before = blank if self.trims_left else ""
        plain = rf"(?P<plain>(?:(?!{separator})[^\n])*)"
        if not self.quote:
            return re.compile(rf"{before}(?P<quoted>(?!))?{plain}{end}")
        inside = rf"(?:{quote}{quote}|[^{quote}])*"
        if escape != quote:
            inside = rf"(?:{escape}.|{quote}{quote}|[^{quote}{escape}])*"
        quoted = rf"{quote}(?P<quoted>{inside})(?:{quote}{blank}|\Z)"
        return re.compile(rf"{before}(?:{quoted}|{plain}){end}", re.DOTALL)

    @functools.cached_property
    def _escaped(self) -> re.Pattern[str]:
        quote, escape = re.escape(self.quote), re.escape(self.escape or self.quote)
        return re.compile(rf"{escape}[{quote}{escape}]|{quote}{quote}")

    def _trimmed(self, text: str) -> str | None:
        text = text.lstrip(_BLANKS) if self.trims_left else text
        return (text.rstrip(_BLANKS) if self.trims_right else text) or None

    def records(self, text: str) -> Iterator[tuple[str, list[str | None]]]:
        """Each record's text and fields, of which an empty one is None unless it is quoted."""
        at = 0
        while at < len(text):
            start, stop = at, text.find("\n", at) % (len(text) + 1)
            line, at = text[start:stop], stop + 1
            if not line.strip(_BLANKS) or (self.comment and line.startswith(self.comment)):
                continue
            if not self.quote or self.quote not in line:
                yield line, [*map(self._trimmed, line.split(self.separator))]
                continue
            fields: list[str | None] = []
            at, end = start, self.separator
            while end == self.separator and (match := self._field.match(text, at)):
                if match["quoted"] is None:
                    fields.append(self._trimmed(match["plain"]))
                else:
                    fields.append(self._escaped.sub(lambda pair: pair[0][1], match["quoted"]))
                at, end = match.end(), match["end"]
            yield text[start:at].removesuffix("\n"), fields

    def is_regular(self, block: Block, width: int) -> bool:
        """Whether Arrow would find the same fields, if it finds a row for each line."""
        data, marks = block.data, self.separator + self.quote
        if not isinstance(data, bytes):
            return False
        if (
            self.separator in _BLANKS
            and f"\n{self.separator * (width - 1)}\n".encode() in b"\n" + data
        ):
            return False
        if len(self.separator) > 1 or not marks.isascii() or self.trims_left or self.trims_right:
            return False
        if self.comment and self.comment.encode() in data:
            return False
        if not self.quote or self.quote.encode() not in data:
            return True
        if self.escape not in ("", self.quote) and self.escape.encode() in data:
            return False
        separator, quote = (f"\\x{ord(mark):02x}" for mark in marks)
        field = rf"(?:{quote}(?:[^{quote}\n]|{quote}{quote})*{quote}|[^{quote}{separator}\n]*)"
        whole = block.whole().view(pa.binary())
        matched = pc.match_substring_regex(whole, rf"\A(?:{field}[{separator}\n])*\z")
        return bool(matched[0].as_py())


class _Fields(NamedTuple):
    texts: list[pa.Array]  # Of the chosen columns.
    misshapen: pa.Array | None  # A mask of the records with too few or too many fields.
    records: list[str] | None  # Their texts, unless they are the block's lines.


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
        super().__init__(options, options.flag("multiLine"))
        self._dialect = _Dialect(options, trims=False)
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

    def _records(self, block: Block) -> Iterator[tuple[str, list[str | None]]]:
        return chain.from_iterable(map(self._dialect.records, block.records()))

    def _split_by_arrow(
        self, block: Block, width: int, columns: Sequence[int], skipped: int
    ) -> _Fields | None:
        if width == 1 or self._empty or not self._dialect.is_regular(block, width):
            return None
        data, names = cast(bytes, block.data), [str(at) for at in range(width)]
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=len(data) + 1, column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._dialect.separator, quote_char=self._dialect.quote or False
                ),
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
        if table.num_rows != data.count(b"\n") or (self._null and b'""' in data):
            return None
        return _Fields([column.chunk(0)[skipped:] for column in table.columns], None, None)

    def _split(self, block: Block, width: int, columns: Sequence[int], skipped: int) -> _Fields:
        if regular := self._split_by_arrow(block, width, columns, skipped):
            return regular
        records = [*self._records(block)][skipped:]
        texts = []
        for at in columns:
            found = (fields[at] if at < len(fields) else None for _, fields in records)
            spelled = (self._empty if text == "" else text for text in found)
            texts.append(pa.array([None if t == self._null else t for t in spelled], pa.string()))
        misshapen = pa.array([len(fields) != width for _, fields in records], pa.bool_())
        return _Fields(texts, misshapen, [text for text, _ in records])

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
            texts, is_bad, records = self._split(
                block, len(stored), [*map(stored.index, parsed)], skipped
            )
            values = {}
            for at, column in zip(parsed, texts):
                values[at], unread = self._parser.column(column, schema[at].dataType)
                if unread is not None:
                    is_bad = unread if is_bad is None else pc.or_(is_bad, unread)
            corrupt = pa.nulls(len(texts[0]), pa.string())
            if judges and is_bad is not None and is_bad.true_count:
                records = records or block.records()[skipped:]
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
        self._schema, self._dialect = schema, _Dialect(options, trims=True)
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
        texts = pc.utf8_ltrim(texts, _BLANKS) if dialect.trims_left else texts
        texts = pc.utf8_rtrim(texts, _BLANKS) if dialect.trims_right else texts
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
