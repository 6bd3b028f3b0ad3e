"""JSON files. Arrow reads a block that fits its schema, and Python's parser reads any other."""

from __future__ import annotations

import base64
import contextlib
import datetime
import decimal
import functools
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
from pyspark.sql import types
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import ArrayType, DataType, NullType, StringType, StructField, StructType

from vonk._sql import rows
from vonk._sql.files import parsing, printing
from vonk._sql.files.format import Split, refuse_type
from vonk._sql.files.lines import Block, LineReader, LineWriter, Malformed
from vonk._sql.files.options import Options
from vonk._sql.files.storage import Storage
from vonk.rdd import RDD

_LOOSE = re.compile(
    r"""(?P<string>"(?:[^"\\]|\\.)*")|'(?P<single>(?:[^'\\]|\\.)*)'|(?P<comment>//[^\n]*|/\*.*?\*/)
      |(?P<name>[A-Za-z_$][\w$]*(?=\s*:))|(?<![\w.+])(?P<zeros>0+)(?=\d)""",
    re.VERBOSE | re.DOTALL,
)
_ANOTHER = re.compile(r"[\s,]*(?=[{\[])")
_PLAIN_TYPES = (
    StringType,
    types.BooleanType,
    types.IntegralType,
    types.DoubleType,
    types.FloatType,
)
_WRITTEN_AS_TEXT = (types.DateType, types.TimestampType, types.TimestampNTZType)
_NOT_FINITE = ("NaN", "Infinity", "+Infinity", "-Infinity", "INF", "+INF", "-INF")


def _merged(first: DataType, second: DataType) -> DataType:
    if first == second:
        return first
    if isinstance(first, StructType) and isinstance(second, StructType):
        kinds = {field.name: field.dataType for field in first}
        for field in second:
            kinds[field.name] = _merged(kinds.get(field.name, NullType()), field.dataType)
        return StructType([StructField(name, kinds[name]) for name in sorted(kinds)])
    if isinstance(first, ArrayType) and isinstance(second, ArrayType):
        return ArrayType(_merged(first.elementType, second.elementType))
    return parsing.wider(first, second)


def _finished(data_type: DataType, drops_nulls: bool) -> DataType | None:
    """With sorted fields, and strings for what is unknown. None if nothing remains."""
    match data_type:
        case StructType():
            named = sorted(
                (field.name, _finished(field.dataType, drops_nulls)) for field in data_type
            )
            fields = [StructField(name, kind) for name, kind in named if kind is not None]
            return StructType(fields) if fields else None
        case ArrayType():
            element = _finished(data_type.elementType, drops_nulls)
            return None if element is None else ArrayType(element)
        case NullType():
            return None if drops_nulls else StringType()
    return data_type


def _inferred_by_arrow(kind: pa.DataType) -> DataType:
    if pa.types.is_struct(kind):
        return StructType([StructField(f.name, _inferred_by_arrow(f.type)) for f in kind])
    if pa.types.is_list(kind):
        return ArrayType(_inferred_by_arrow(kind.value_type))
    return StringType() if pa.types.is_timestamp(kind) else from_arrow_type(kind)


def _is_plain(data_type: DataType) -> bool:
    if isinstance(data_type, StructType):
        return all(_is_plain(field.dataType) for field in data_type)
    if isinstance(data_type, ArrayType):
        return _is_plain(data_type.elementType)
    return isinstance(data_type, _PLAIN_TYPES)


def _read_by_arrow(block: Block, schema: pa.Schema | None) -> pa.Table | None:
    """None unless each line is one object, which fits."""
    if not isinstance(block.data, bytes) or not block.data.startswith(b"{"):
        return None
    lines = block.data.count(b"\n")
    if block.data.count(b"}\n{") != lines - 1:
        return None
    unexpected = "infer" if schema is None else "ignore"
    try:
        table = pyarrow.json.read_json(
            pa.py_buffer(block.data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior=unexpected),
        )
        table.validate()
    except pa.ArrowException:
        return None
    return table if table.num_rows == lines else None


def compact(value: Any) -> str:
    """A parsed value as JSON again."""
    match value:
        case dict():
            return f"{{{','.join(f'{compact(k)}:{compact(v)}' for k, v in value.items())}}}"
        case list():
            return f"[{','.join(map(compact, value))}]"
        case decimal.Decimal():
            return printing.double_text(float(value))
    return json.dumps(value, ensure_ascii=False)


class _Real(decimal.Decimal):
    def __init__(self, source: str) -> None:
        self.source = source


class _Object(dict[str, Any]):
    source: str


class _Array(list[Any]):
    source: str


def _keeping_source(parse: Any, kind: type[_Object | _Array]) -> Any:
    def parse_and_keep(place: tuple[str, int], *rest: object) -> tuple[Any, int]:
        members, end = parse(place, *rest)
        value = kind(members)
        value.source = place[0][place[1] - 1 : end]
        return value, end

    return parse_and_keep


class Converter:
    """From parsed JSON to what `pyarrow.array` takes. What does not fit becomes null."""

    def __init__(self, parser: parsing.Parser, data_type: DataType) -> None:
        self._parser = parser
        self.failures = 0
        self.wants_source = False  # It has put an object, an array or a fraction into a string.
        self.convert = self._of(data_type)

    def _text(self, value: Any) -> str:
        if isinstance(value, str):
            return value.encode(errors="replace").decode()
        self.wants_source |= type(value) in (dict, list, decimal.Decimal)
        return getattr(value, "source", None) or compact(value)

    def _of(self, data_type: DataType) -> Callable[[Any], Any]:
        convert = self._strict(data_type)

        def or_null(value: Any) -> Any:
            try:
                return None if value is None else convert(value)
            except (ValueError, TypeError, AttributeError, OverflowError):
                self.failures += 1
                return None

        return or_null

    def _strict(self, data_type: DataType) -> Callable[[Any], Any]:
        def only(kinds: Any, value: Any) -> Any:
            if type(value) not in kinds:
                raise TypeError
            return value

        parse = self._parser.of(data_type)
        match data_type:
            case StructType():
                parts = [(field.name, self._of(field.dataType)) for field in data_type]
                return lambda value: (*(part(value.get(name)) for name, part in parts),)
            case ArrayType():
                element = self._strict(data_type.elementType)
                return lambda value: [
                    None if each is None else element(each) for each in only([list, _Array], value)
                ]
            case types.MapType(keyType=StringType()):
                item = self._strict(data_type.valueType)
                return lambda value: [(k, None if v is None else item(v)) for k, v in value.items()]
            case types.UserDefinedType():
                return self._strict(data_type.sqlType())
            case StringType() | types.CharType() | types.VarcharType():
                return self._text
            case types.BooleanType():
                return lambda value: only([bool], value)
            case types.IntegralType():
                return lambda value: parsing.whole(only([int], value), data_type)
            case types.DoubleType() | types.FloatType():
                numbers = (int, float, decimal.Decimal, _Real)
                return lambda value: float(value if value in _NOT_FINITE else only(numbers, value))
            case types.BinaryType():
                return lambda value: base64.b64decode(value, validate=True)
            case _ if parse is None:
                raise TypeError(data_type.simpleString())
            case types.DecimalType():
                return lambda value: parse(str(value))
            case types.TimestampType():
                utc = datetime.timezone.utc
                return lambda value: (
                    datetime.datetime.fromtimestamp(value, utc)
                    if type(value) is int
                    else parse(value)
                )
        return parse


class Reader(LineReader):
    def __init__(self, options: Options) -> None:
        super().__init__(options, options.flag("multiLine"))
        self._parser, self._malformed = parsing.Parser(options), Malformed(options)
        self._as_strings = options.flag("primitivesAsString")
        self._prefers_decimal = options.flag("prefersDecimal")
        self._infers_timestamps = options.flag("inferTimestamp")
        self._drops_nulls = options.flag("dropFieldIfAllNull")
        self._allows = {
            "single": options.flag("allowSingleQuotes", True),
            "comment": options.flag("allowComments"),
            "name": options.flag("allowUnquotedFieldNames"),
            "zeros": options.flag("allowNumericLeadingZeros"),
        }
        self._allows_any_escape = options.flag("allowBackslashEscapingAnyCharacter")
        self._is_strict = not options.flag("allowUnquotedControlChars")
        options.only("allowNonNumericNumbers", "true")
        options.number("samplingRatio", 1)  # Every record is looked at.

    def check(self, schema: StructType) -> None:
        for field in schema:
            try:
                Converter(self._parser, field.dataType)
            except TypeError:
                refuse_type("JSON", field)

    @functools.cached_property
    def _decode(self) -> Callable[..., tuple[Any, int]]:
        return json.JSONDecoder(parse_float=decimal.Decimal, strict=self._is_strict).raw_decode

    def _keep_sources(self) -> None:
        """From now on objects, arrays and fractions know their text. That takes a slow scanner."""
        decoder: Any = json.JSONDecoder(parse_float=_Real, strict=self._is_strict)
        decoder.parse_object = _keeping_source(decoder.parse_object, _Object)
        decoder.parse_array = _keeping_source(decoder.parse_array, _Array)
        decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
        self._decode = decoder.raw_decode

    def _tightened(self, match: re.Match[str]) -> str:
        kind, text = str(match.lastgroup), match[0]
        if kind != "string" and not self._allows[kind]:
            return text
        if kind == "single":
            pairs = {"\\'": "'", '"': '\\"'}
            text = '"' + re.sub(r'\\.|"', lambda m: pairs.get(m[0], m[0]), match[kind]) + '"'
        if self._allows_any_escape:
            text = re.sub(r"\\(.)", lambda m: m[0] if m[1] in '"\\/bfnrtu' else m[1], text)
        return {"comment": " ", "zeros": "", "name": f'"{text}"'}.get(kind, text)

    def values_in(self, record: str) -> list[Any]:
        """Empty if it is not JSON. Spark drops any object or array after the first."""
        for is_loose in (False, True):
            text = (_LOOSE.sub(self._tightened, record) if is_loose else record).strip()
            with contextlib.suppress(ValueError, RecursionError):
                value, end = self._decode(text)
                values = [value]
                while following := _ANOTHER.match(text, end):
                    value, end = self._decode(text, following.end())
                    values.append(value)
                return values
        return []

    def value_in(self, record: str) -> Any:
        """The first. Raises ValueError if there is none."""
        if values := self.values_in(record):
            return values[0]
        raise ValueError("the text is not JSON")

    def _objects(self, block: Block) -> Iterator[tuple[str, dict[str, Any] | None]]:
        """With the text of its record. None stands for a record that holds no objects."""
        for record in block.records():
            if record.strip():
                values = self.values_in(record) or [None]
                found = [each for v in values for each in (v if isinstance(v, list) else [v])]
                is_sound = all(isinstance(each, dict) for each in found)
                yield from ((record, each) for each in (found if is_sound else [None]))

    def _type_of(self, value: Any) -> DataType:
        match value:
            case None | "":
                return NullType()
            case dict():
                return StructType([StructField(k, self._type_of(value[k])) for k in sorted(value)])
            case list():
                return ArrayType(functools.reduce(_merged, map(self._type_of, value), NullType()))
            case str() if self._infers_timestamps:
                is_moment = self._parser.reads(value, types.TimestampType())
                return types.TimestampType() if is_moment else StringType()
            case _ if self._as_strings or isinstance(value, str):
                return StringType()
            case bool():
                return types.BooleanType()
            case int():
                kind = parsing.whole_type(value)
                return types.LongType() if isinstance(kind, types.IntegerType) else kind
            case decimal.Decimal() if self._prefers_decimal:
                scale = max(0, -int(value.as_tuple().exponent))
                digits = max(value.adjusted() + 1, 0) + scale
                return types.DecimalType(digits, scale) if digits <= 38 else types.DoubleType()
        return types.DoubleType()

    def _block_type(self, block: Block) -> DataType:
        is_usual = not (self._as_strings or self._prefers_decimal or self._infers_timestamps)
        table = _read_by_arrow(block, None) if is_usual and not self._drops_nulls else None
        if table is not None:
            kind = _inferred_by_arrow(pa.struct(table.schema))
            # Arrow takes an integer of over 64 bits for a double.
            if "double" not in kind.simpleString() or not re.search(rb"[:,[ -]\d{19}", block.data):  # type: ignore[arg-type]
                return kind
        known = StructType()
        for record, found in self._objects(block):
            if found is not None:
                known = _merged(known, self._type_of(found))
            elif self._malformed.mode != "dropmalformed":
                self._malformed.refuse(block, record)
                known = _merged(known, StructType().add(self._malformed.column, StringType()))
        return known

    def infer(self, storage: Storage, splits: list[Split], tasks: RDD[Split]) -> StructType:
        return self.infer_from(tasks.flatMap(lambda split: self.blocks(storage, split)), ())

    def infer_from(self, blocks: RDD[Block], start: Iterable[Block]) -> StructType:
        kind = blocks.map(self._block_type).fold(StructType(), _merged)
        return _finished(kind, self._drops_nulls) or StructType()

    def _at_once(self, block: Block, schema: StructType) -> list[pa.Array] | None:
        kinds = [field.dataType for field in schema]
        written = [StringType() if isinstance(kind, _WRITTEN_AS_TEXT) else kind for kind in kinds]
        layout = pa.schema(zip(schema.names, map(rows.arrow_type, written)))
        table = _read_by_arrow(block, layout) if all(map(_is_plain, written)) else None
        if table is None:
            return None
        values = [column.combine_chunks() for column in table.columns]
        for at, kind in enumerate(kinds):
            if kind != written[at]:
                values[at], unread = self._parser.column(values[at], kind)
                if unread is not None:
                    return None
        return values

    def _convert(self, block: Block, schema: StructType, columns: Sequence[int]) -> pa.RecordBatch:
        converter, corrupt = Converter(self._parser, schema), self._malformed.column
        kept, bad = [], []
        for record, found in self._objects(block):
            failures = converter.failures
            values = converter.convert(found or {})
            if converter.wants_source:
                self._keep_sources()
                return self._convert(block, schema, columns)
            is_bad = found is None or converter.failures > failures
            if is_bad:
                self._malformed.refuse(block, record)
            if not is_bad or self._malformed.mode != "dropmalformed":
                kept.append(values)
                bad.append(record if is_bad else None)
        return rows.batch_of(
            [
                pa.array(
                    bad if schema[at].name == corrupt else [values[at] for values in kept],
                    rows.arrow_type(schema[at].dataType),
                )
                for at in columns
            ]
        )

    def parse(
        self, blocks: Iterable[Block], schema: StructType, columns: Sequence[int]
    ) -> Iterator[pa.RecordBatch]:
        names = [schema[at].name for at in columns]
        if self._malformed.mode == "permissive" and self._malformed.column not in names:
            schema, columns = StructType([schema[at] for at in columns]), range(len(columns))
        for block in blocks:
            if (values := self._at_once(block, schema)) is None:
                yield self._convert(block, schema, columns)
            else:
                yield rows.batch_of([values[at] for at in columns])


class Writer(LineWriter):
    def __init__(self, options: Options, schema: StructType) -> None:
        super().__init__(options, ".json")
        self._schema, self._printer = schema, printing.Printer(options)
        setting = "spark.sql.jsonGenerator.ignoreNullFields"
        self._skips_nulls = options.flag("ignoreNullFields", True, setting)
        for field in schema:
            try:
                self._printer.json_of(field.dataType, self._skips_nulls)
            except TypeError:
                refuse_type("JSON", field)

    def lines(self, batch: pa.RecordBatch) -> pa.Array:
        members = []
        for field, values in zip(self._schema, batch.columns):
            texts = self._printer.json_column(values, field.dataType, self._skips_nulls)
            texts = texts if self._skips_nulls else texts.fill_null("null")
            members.append(printing.joined(f",{compact(field.name)}:", texts).fill_null(""))
        return printing.joined("{", pc.ascii_ltrim(printing.joined(*members), ","), "}")
