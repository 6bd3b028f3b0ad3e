"""Text files as blocks of whole records in clean UTF-8, and the way back."""

from __future__ import annotations

import codecs
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.errors import IllegalArgumentException
from pyspark.sql.types import StructType

from vonk import _core
from vonk._sql.files.format import Split, Unreadable
from vonk._sql.files.options import Options
from vonk._sql.files.storage import Storage
from vonk.errors import VonkError
from vonk.rdd import RDD

_BLOCK_BYTES = 4 << 20
_BLOCK_RECORDS = 8192
_LONGEST_RECORD = 1 << 30
_MARKS = {  # The longer first, since one begins with another.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_CODEC_CLASS = re.compile(r"org\.apache\.hadoop\.io\.compress\.(\w+)Codec")
_EXTENSIONS = {
    "none": "",
    "uncompressed": "",
    "gzip": ".gz",
    "bzip2": ".bz2",
    "deflate": ".deflate",
    "lz4": ".lz4",
    "snappy": ".snappy",
    "zstd": ".zst",
}


class Block(NamedTuple):
    origin: str
    is_first: bool  # Of its file.
    data: bytes | list[str]  # Lines that each end in \n, or else records.

    def records(self) -> list[str]:
        return self.data if isinstance(self.data, list) else self.data.decode().split("\n")[:-1]


def as_string(data: bytes) -> pa.Array:
    """An array of that one string, with no copy."""
    ends = struct.pack("ii", 0, len(data))
    return pa.Array.from_buffers(pa.string(), 1, [None, *map(pa.py_buffer, (ends, data))])


def _blocks_of_texts(texts: Iterator[str]) -> Iterator[Block]:
    while run := [*islice(texts, _BLOCK_RECORDS)]:
        yield Block("the RDD", False, run)


def _encoding(options: Options) -> str:
    name = options.get("encoding", "charset") or "utf-8"
    try:
        return codecs.lookup(name).name
    except LookupError:
        raise IllegalArgumentException(f"there is no encoding {name!r}") from None


def _chunks(storage: Storage, split: Split, is_whole: bool) -> Iterator[bytes]:
    """A split has the lines that start after its first byte, up to one that starts at its end."""
    left, is_skipping = split.end - split.start, split.start > 0
    with storage.stream(split.file, split.start) as source:
        while chunk := source.read(_BLOCK_BYTES):
            last = -1 if is_whole else chunk.find(b"\n", max(left, 0))
            left -= len(chunk)
            chunk = chunk[: last + 1] if last >= 0 else chunk
            if is_skipping:
                _, found, chunk = chunk.partition(b"\n")
                is_skipping = not found
            yield chunk
            if last >= 0:
                return


def _in_utf8(chunks: Iterator[bytes], encoding: str, is_start: bool) -> Iterator[bytes]:
    decoder = None
    for chunk in chunks:
        if decoder is None:
            marked = (name for mark, name in _MARKS.items() if is_start and chunk.startswith(mark))
            encoding = next(marked, {"utf-16": "utf-16-be"}.get(encoding, encoding))
            decoder = codecs.getincrementaldecoder(encoding)("replace")
        is_plain = encoding == "utf-8" and chunk.isascii() and not decoder.getstate()[0]
        yield chunk if is_plain else decoder.decode(chunk).encode()
    if decoder:
        yield decoder.decode(b"", final=True).encode()


def _with_unix_ends(chunks: Iterator[bytes]) -> Iterator[bytes]:
    after_return = False
    for chunk in filter(None, chunks):
        rest = chunk.removeprefix(b"\n") if after_return else chunk
        after_return = chunk.endswith(b"\r")
        yield rest.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in rest else rest


def _whole_records(
    chunks: Iterator[bytes], end: bytes | None, finished: Callable[[bytes], int], path: str
) -> Iterator[bytes]:
    """Pieces that stop at an `end`. Of some lines, `finished` tells how much is whole records."""
    held, unfinished = bytearray(), 0
    for chunk in chunks:
        held += chunk
        if end and len(held) >= 2 * unfinished:  # So that a long record is not scanned often.
            last = held.rfind(end)
            lines = bytes(memoryview(held)[: last + len(end)]) if last >= 0 else b""
            if size := finished(lines):
                yield lines[:size]
            del held[:size]
            unfinished = len(held)
        if len(held) > _LONGEST_RECORD:
            raise VonkError(f"{path} has a record of over 1 GiB")
    if end and held and not held.endswith(end):
        held += end
    if held or end is None:
        yield bytes(held)


class LineReader:
    """The part of a `format.Reader` that CSV, JSON and text share."""

    def __init__(self, options: Options, is_whole: bool, keeps_ends: bool = False) -> None:
        self._is_whole, self._keeps_ends = is_whole, keeps_ends
        self._encoding, self._unreadable = _encoding(options), Unreadable(options)
        self._end = options.get("lineSep")
        if self._end == "":
            raise IllegalArgumentException("the option lineSep cannot be empty")

    def can_split(self, path: str) -> bool:
        is_plain = self._end in (None, "\n") and "\n".encode(self._encoding) == b"\n"
        return is_plain and not self._is_whole and not _core.fs_is_packed(path)

    def _finished(self, data: bytes) -> int:
        return len(data)

    def blocks(self, storage: Storage, split: Split) -> Iterator[Block]:
        with self._unreadable.guard(split.path, "text"):
            yield from self._blocks(storage, split)

    def _blocks(self, storage: Storage, split: Split) -> Iterator[Block]:
        is_whole = split.start == 0 and split.end >= split.size
        if not is_whole and storage.read(split.file, 0, 4).startswith(tuple(_MARKS)[:-1]):
            if split.start > 0:
                return  # Its characters are wide, so its first split takes all of it.
            is_whole = True
        chunks = _in_utf8(_chunks(storage, split, is_whole), self._encoding, split.start == 0)
        if self._end is None and not self._keeps_ends:
            chunks = _with_unix_ends(chunks)
        end = self._end or "\n"
        cut_at = None if self._is_whole else end.encode()
        pieces = _whole_records(chunks, cut_at, self._finished, split.path)
        for number, piece in enumerate(pieces):
            data: bytes | list[str] = piece
            if self._is_whole or end != "\n":
                data = [piece.decode()] if self._is_whole else piece.decode().split(end)[:-1]
            yield Block(split.path, split.start == 0 and number == 0, data)

    def blocks_of(self, texts: RDD[str]) -> tuple[RDD[Block], list[Block]]:
        """For an RDD in place of files. The second is what `infer_from` needs of its start."""
        return texts.mapPartitions(_blocks_of_texts), []

    def parse(
        self, blocks: Iterable[Block], schema: StructType, columns: Sequence[int]
    ) -> Iterator[pa.RecordBatch]:
        raise NotImplementedError

    def read(
        self, storage: Storage, split: Split, schema: StructType, columns: Sequence[int]
    ) -> Iterator[pa.RecordBatch]:
        return self.parse(self.blocks(storage, split), schema, columns)


class Malformed:
    """The options `mode` and `columnNameOfCorruptRecord`."""

    def __init__(self, options: Options) -> None:
        self.mode = options.choice(
            "mode", ("permissive", "dropmalformed", "failfast"), "permissive"
        )
        self.column = options.text(
            "columnNameOfCorruptRecord", "_corrupt_record", "spark.sql.columnNameOfCorruptRecord"
        )

    def refuse(self, block: Block, record: str) -> None:
        if self.mode == "failfast":
            raise VonkError(
                f"[MALFORMED_RECORD_IN_PARSING] {block.origin} has a malformed record, and the "
                f"mode is FAILFAST: {record!r:.500}"
            )


class LineWriter:
    """The part of a `format.Writer` that CSV, JSON and text share."""

    def __init__(self, options: Options, extension: str) -> None:
        old_name = _CODEC_CLASS.sub(r"\1", options.get("codec") or "none")
        self.codec = options.choice("compression", _EXTENSIONS, old_name)
        self.extension = extension + _EXTENSIONS[self.codec]
        self._encoding = _encoding(options)
        self._end = options.get("lineSep") or "\n"

    def header(self) -> pa.Array | None:
        return None

    def lines(self, batch: pa.RecordBatch) -> pa.Array:
        """Strings, with no nulls."""
        raise NotImplementedError

    def open(self, part: _core.Part) -> _LineFile:
        encode = codecs.getincrementalencoder(self._encoding)("replace").encode

        def write(lines: pa.Array) -> None:
            together = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), self._end)
            part.write(encode(together[0].as_py() + self._end))

        if header := self.header():
            write(header)
        return _LineFile(lambda batch: write(self.lines(batch)))


class _LineFile:
    def __init__(self, write: Callable[[pa.RecordBatch], None]) -> None:
        self._write = write

    def write(self, batch: pa.RecordBatch) -> None:
        for start in range(0, batch.num_rows, _BLOCK_RECORDS):
            self._write(batch.slice(start, _BLOCK_RECORDS))

    def close(self) -> None:
        pass
