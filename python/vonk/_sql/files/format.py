"""What each file format provides. Its objects are made on the driver, and travel to tasks."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn, Protocol

import pyarrow as pa
from pyspark.sql.types import StructField, StructType

from vonk import _core
from vonk._sql.errors import refusal
from vonk._sql.files.options import Options
from vonk._sql.files.storage import Listed, Storage
from vonk.errors import VonkError
from vonk.rdd import RDD


class Split(NamedTuple):
    """The records of a file that begin within a range of its bytes."""

    path: str
    size: int
    version: bytes
    start: int
    end: int

    @property
    def file(self) -> Listed:
        return Listed(self.path, self.size, self.version)


class Unreadable:
    """The options `ignoreCorruptFiles` and `ignoreMissingFiles`."""

    def __init__(self, options: Options) -> None:
        self._ignored = {
            code: options.flag(name, False, f"spark.sql.files.{name}")
            for code, name in (
                ("CORRUPT", "ignoreCorruptFiles"),
                ("NOT_FOUND", "ignoreMissingFiles"),
            )
        }

    @contextlib.contextmanager
    def guard(self, path: str, format: str) -> Iterator[None]:
        """Names the file in an error or, if that is to be ignored, leaves out the file's rest."""
        try:
            yield
        except (VonkError, pa.ArrowException, OSError) as error:
            code = error.code if isinstance(error, VonkError) else "CORRUPT"
            if code not in self._ignored:
                raise
            if not self._ignored[code]:
                message = f"[FAILED_READ_FILE] cannot read {path} as {format}: {error}"
                raise VonkError(message) from None


class Reader(Protocol):
    def __init__(self, options: Options) -> None: ...

    def can_split(self, path: str) -> bool: ...

    def check(self, schema: StructType) -> None:
        """Raises if the format cannot give such a table."""

    def infer(self, storage: Storage, splits: list[Split], tasks: RDD[Split]) -> StructType:
        """`tasks` has the same splits. The result has no fields if the files do not tell."""

    def read(
        self, storage: Storage, split: Split, schema: StructType, columns: Sequence[int]
    ) -> Iterator[pa.RecordBatch]:
        """`columns` is not empty."""


class TextReader(Reader, Protocol):
    """Of CSV or JSON, which may also come from an RDD of strings. See `lines` for blocks."""

    def blocks_of(self, texts: RDD[str]) -> tuple[RDD[Any], list[Any]]: ...
    def infer_from(self, blocks: RDD[Any], start: Iterable[Any]) -> StructType: ...
    def parse(
        self, blocks: Iterable[Any], schema: StructType, columns: Sequence[int]
    ) -> Iterator[pa.RecordBatch]: ...


class FileWriter(Protocol):
    def write(self, batch: pa.RecordBatch) -> None: ...

    def close(self) -> None:
        """Writes what remains. The part stays open."""


class Writer(Protocol):
    extension: str
    codec: str  # For Vonk to compress the whole file with.

    def __init__(self, options: Options, schema: StructType) -> None: ...

    def open(self, part: _core.Part) -> FileWriter: ...


def refuse_type(format: str, field: StructField) -> NoReturn:
    raise refusal(
        "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
        f"{format} files cannot hold the column "
        f"`{field.name}` of the type {field.dataType.simpleString()}.",
    )
