"""Arrow files in the driver's scratch space: all that Sail reads, and the results that are kept.

A file holds one partition, in a *layout*: the very Arrow schema that Sail has for its columns.
No file system is shared. Executors send partitions as results, and fetch them as broadcasts.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator

import pyarrow as pa
from pyspark.sql.types import StructType

from vonk import _core
from vonk._sql import rows
from vonk._sql.demand import Demand
from vonk._sql.sources import Source
from vonk.broadcast import Broadcast
from vonk.context import SparkContext
from vonk.errors import VonkError
from vonk.rdd import RDD

PARTITION_BYTES = 64 << 20  # What Spark's adaptive execution aims at after a shuffle.
_WAVE_BYTES = 256 << 20  # What the driver holds at once of the partitions that executors send.
_FIRST_WAVE = 2


def read_file(path: str) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(path) as file:
        reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(use_threads=False))
        yield from map(reader.get_batch, range(reader.num_record_batches))


@contextlib.contextmanager
def writing_scratch(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        with contextlib.suppress(OSError):
            os.truncate(path, 0)  # The traceback may keep it open, and the disk full.
        raise VonkError(f"cannot write to {path}, in spark.local.dir: {error}") from None


class Writer:
    def __init__(self, path: str, layout: pa.Schema) -> None:
        self._path, self._layout = path, layout
        self.rows = self.bytes = 0
        with writing_scratch(path):
            self._file = pa.OSFile(path, "wb")
            self._writer = pa.ipc.new_file(self._file, layout)

    def write(self, batch: pa.RecordBatch) -> None:
        columns = rows.conformed(batch, self._layout.types)
        with writing_scratch(self._path):
            self._writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=self._layout))
        self.rows += batch.num_rows
        self.bytes = self._file.tell()

    def close(self) -> None:
        with writing_scratch(self._path):
            self._writer.close()
            self._file.close()


def _write_file(path: str, layout: pa.Schema, batches: Iterable[pa.RecordBatch]) -> int:
    pending = f"{path}.{_core.task_id()}"  # Another attempt may still be running.
    with contextlib.closing(Writer(pending, layout)) as writer:
        for batch in batches:
            writer.write(batch)
    os.replace(pending, path)
    return writer.rows


def _first_rows(batches: Iterable[pa.RecordBatch], most: int | None) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield batch.slice(0, most)
        if most is not None and (most := most - batch.num_rows) <= 0:
            return


def _packed(batch: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # Not in a forked child.
        shutil.rmtree(folder, ignore_errors=True)


class Files:
    """A folder of partitions, which is removed with this object."""

    def __init__(self, home: str, layout: pa.Schema) -> None:
        self.layout = layout
        self.paths: list[str] = []
        with writing_scratch(home):
            self._folder = tempfile.mkdtemp(dir=home)
        weakref.finalize(self, _remove, self._folder, os.getpid()).atexit = False

    def new_path(self, rank: int = 0) -> str:
        """Sail reads files in the order of their names."""
        self.paths.append(os.path.join(self._folder, f"{rank:09}-{len(self.paths):09}.arrow"))
        return self.paths[-1]

    def add(self, batches: Iterable[pa.RecordBatch]) -> int:
        return _write_file(self.new_path(), self.layout, batches)

    def fill(self, batches: RDD[pa.RecordBatch], most_rows: int | None) -> None:
        """Computes the partitions, in order, until they have `most_rows`."""
        master = batches.context.master
        is_local = master == "local" or master.startswith("local[")
        count = batches.getNumPartitions()
        wave = 1 if most_rows is not None else count if is_local else _FIRST_WAVE
        while len(self.paths) < count and (most_rows is None or most_rows > 0):
            chosen = range(len(self.paths), min(len(self.paths) + wave, count))
            limited = batches.mapPartitions(lambda run, most=most_rows: _first_rows(run, most))  # type: ignore[misc]
            taken, held = (self._write_in_tasks if is_local else self._fetch)(limited, chosen)
            if most_rows is not None:
                most_rows -= taken
            wave = max(1, min(wave * 4, wave * _WAVE_BYTES // max(held, 1)))

    def _write_in_tasks(self, batches: RDD[pa.RecordBatch], chosen: range) -> tuple[int, int]:
        paths, layout = {index: self.new_path() for index in chosen}, self.layout
        written = batches.mapPartitionsWithIndex(
            lambda index, run: [_write_file(paths[index], layout, run)]
        )
        return sum(batches.context.runJob(written, iter, chosen)), 0

    def _fetch(self, batches: RDD[pa.RecordBatch], chosen: range) -> tuple[int, int]:
        parts = batches.context.runJob(batches, lambda run: [[*map(_packed, run)]], chosen)
        taken = sum(
            self.add(batch for piece in part for batch in pa.ipc.open_stream(piece))
            for part in parts
        )
        return taken, sum(len(piece) for part in parts for piece in part)


class Sorter:
    """Files batches by the partition in their last column. With `cuts`, a large one is split."""

    def __init__(self, files: Files, cuts: bool) -> None:
        self._files, self._cuts = files, cuts
        self._writers: dict[int, Writer] = {}

    def _open(self, tag: int) -> None:
        self._writers[tag] = Writer(self._files.new_path(tag), self._files.layout)

    def add(self, batch: pa.RecordBatch) -> None:
        if not batch.num_rows:
            return
        tag = batch.columns[-1][0].as_py()
        if tag not in self._writers:
            self._open(tag)
        elif self._cuts and self._writers[tag].bytes >= PARTITION_BYTES:
            self._writers[tag].close()
            self._open(tag)
        self._writers[tag].write(batch)

    def expect(self, partitions: int) -> None:
        for tag in range(partitions):
            if tag not in self._writers and (not self._cuts or not self._writers):
                self._open(tag)

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()
        self._files.paths.sort()


def _published(context: SparkContext, path: str) -> Broadcast[None]:
    """A broadcast whose file is the one at `path`."""
    broadcast: Broadcast[None] = Broadcast(-1)
    own = broadcast._store(context._engine, b"")
    os.unlink(own)
    with writing_scratch(own):
        try:
            os.link(path, own)
        except OSError:
            shutil.copyfile(path, own)
    return broadcast


class Stored(Source):
    """Rows that the driver has: a local collection, or the result of a query."""

    def __init__(self, context: SparkContext, schema: StructType) -> None:
        super().__init__(context, schema)
        self.files: Files  # Its maker sets it, since a layout's names have the source's id in them.

    def batches(self, demand: Demand) -> RDD[pa.RecordBatch]:
        parts = [_published(self.context, path) for path in self.files.paths]
        columns = [*demand.columns]
        kinds = [rows.arrow_type(self.schema[at].dataType) for at in columns]

        def read(index: int) -> Iterator[pa.RecordBatch]:
            for batch in read_file(_core.task_broadcast(parts[index].id)):
                yield rows.batch_of(rows.conformed(batch.select(columns), kinds))

        if not parts:
            return self.context.emptyRDD()
        return self.context.range(len(parts), numSlices=len(parts)).flatMap(read)

    def last_rows(self, count: int) -> list[pa.RecordBatch]:
        kept: list[pa.RecordBatch] = []
        for path in reversed(self.files.paths):
            for batch in reversed([*read_file(path)] if count > 0 else []):
                kept.append(batch.slice(max(len(batch) - count, 0)))
                count -= len(kept[-1])
        return kept[::-1]

    def size(self) -> int:
        return sum(map(os.path.getsize, self.files.paths))
