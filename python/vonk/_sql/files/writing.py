"""Saving a source as files: save modes, folders for partition columns, and Vonk's commit."""

from __future__ import annotations

import contextlib
import itertools
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa
from pyspark.sql import types
from pyspark.sql.types import StructType

from vonk import _core
from vonk._sql import sources
from vonk._sql.errors import refusal
from vonk._sql.files import formats, listing, printing
from vonk._sql.files.format import FileWriter, Writer
from vonk._sql.files.options import Options
from vonk._sql.files.reading import check_names
from vonk._sql.files.storage import Storage

_RUN_BYTES = 32 << 20  # What a task gathers before it sorts rows into their files.
_MOST_OPEN_FILES = 64
_FOLDER_TIMES = dict.fromkeys(
    ("timestampFormat", "timestampNTZFormat"), "yyyy-MM-dd HH:mm:ss.SSSSSS"
)


def _runs(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    run: list[pa.RecordBatch] = []
    size = 0
    for batch in filter(len, batches):
        run.append(batch)
        size += batch.nbytes
        if size >= _RUN_BYTES:
            yield pa.concat_batches(run)
            run, size = [], 0
    if run:
        yield pa.concat_batches(run)


class _Folders:
    """Sorts rows into the folders of their partition columns."""

    def __init__(self, schema: StructType, names: Sequence[str], options: Options) -> None:
        places = {name.lower(): at for at, name in enumerate(schema.names)}
        self._printer = printing.Printer(Options(_FOLDER_TIMES, options.settings))
        self._keys = {}
        for name in names:
            if name.lower() not in places:
                raise refusal(
                    "PARTITION_COLUMN_NOT_FOUND_IN_SCHEMA",
                    f"The partition column `{name}` is not among {schema.names}.",
                )
            field = self._keys[places[name.lower()]] = schema[places[name.lower()]]
            if self._printer.of(field.dataType) is None:
                raise refusal("INVALID_PARTITION_COLUMN_DATA_TYPE", f"`{name}`: {field.dataType}")
        self._others = [at for at in range(len(schema)) if at not in self._keys]
        if not self._others:
            raise refusal("ALL_PARTITION_COLUMNS_NOT_ALLOWED", "No column is left to write.")
        self.stored = StructType([schema[at] for at in self._others])

    def _folder(self, batch: pa.RecordBatch, row: int) -> str:
        names = []
        for at, field in self._keys.items():
            text = self._printer.column(batch[at].slice(row, 1), field.dataType)[0].as_py()
            if text and isinstance(field.dataType, types.TimestampType | types.TimestampNTZType):
                text = text.rstrip("0").removesuffix(".")
            names.append(listing.folder_name(field.name, text) + "/")
        return "".join(names)

    def sort(self, batch: pa.RecordBatch) -> Iterator[tuple[str, pa.RecordBatch]]:
        if not self._keys:
            yield "", batch
            return
        import numpy

        keys = numpy.zeros(len(batch), "int64")
        for count, at in enumerate(self._keys):
            encoded = batch[at].dictionary_encode(null_encoding="encode")
            keys = numpy.unique(keys, return_inverse=True)[1] if count > 1 else keys
            keys = keys * len(encoded.dictionary) + numpy.from_dlpack(encoded.indices)
        stored = batch.select(self._others)
        for _, places in sources.groups(keys):
            yield self._folder(batch, places[0].as_py()), stored.take(places)


class _Task:
    """The files of one attempt at one partition."""

    def __init__(self, job: _Job, index: int) -> None:
        self._job, self._index = job, index
        self._numbers = itertools.count()
        self._open: dict[str, tuple[_core.Part, FileWriter, str]] = {}
        self._rows: dict[str, int] = {}
        self.finished: list[tuple[str, bytes]] = []  # Each one's name and receipt.

    def open(self, folder: str) -> FileWriter:
        if folder not in self._open:
            if len(self._open) >= _MOST_OPEN_FILES:
                self._finish(next(reversed(self._open)))
            job = self._job
            name = f"{folder}part-{self._index:05}-{job.tag}-c{next(self._numbers):03}"
            name += job.writer.extension
            part = _core.open_part(job.storage.settings, job.ticket, name, _core.task_id() or 0)
            self._open[folder], self._rows[folder] = (part, job.writer.open(part), name), 0
        return self._open[folder][1]

    def write(self, folder: str, batch: pa.RecordBatch) -> None:
        most = self._job.most_rows
        while len(batch):
            file = self.open(folder)
            taken = min(len(batch), most - self._rows[folder]) if most else len(batch)
            file.write(batch.slice(0, taken))
            batch = batch.slice(taken)
            self._rows[folder] += taken
            if self._rows[folder] == most:
                self._finish(folder)

    def _finish(self, folder: str) -> None:
        part, file, name = self._open[folder]
        file.close()
        self.finished.append((name, part.finish()))
        self._open.pop(folder)[0].close()

    def finish(self) -> None:
        for folder in [*self._open]:
            self._finish(folder)

    def close(self) -> None:
        for part, file, _ in self._open.values():
            with contextlib.suppress(Exception):  # The attempt has failed already.
                file.close()
            part.close()


class _Job:
    """What tasks know of a write."""

    def __init__(self, storage: Storage, writer: Writer, folders: _Folders, most_rows: int) -> None:
        self.storage, self.writer, self.most_rows = storage, writer, most_rows
        self._folders = folders
        self.tag = str(uuid.uuid4())
        self.ticket = b""
        self.keeps_empty = True

    def __call__(self, index: int, batches: Iterable[pa.RecordBatch]) -> list[tuple[str, bytes]]:
        with contextlib.closing(_Task(self, index)) as task:
            if index == 0 and self.keeps_empty:
                task.open("")  # So that even an empty table has its schema.
            for run in _runs(batches):
                for folder, batch in self._folders.sort(run):
                    task.write(folder, batch)
            task.finish()
        return task.finished

    def run(self, source: sources.Source, path: str, joins: bool) -> list[str]:
        """Returns the names of the new files."""
        batches = source.whole()
        if not batches.getNumPartitions():
            batches = source.context.parallelize([], 1)
        checks = {"spark.hadoop.validateOutputSpecs": str(not joins).lower()}
        output = _core.begin_output(
            self.storage.settings | checks, path, self.writer.codec, self.tag
        )
        with contextlib.closing(output):
            self.ticket = output.ticket()
            finished = batches.mapPartitionsWithIndex(self).collect()
            output.commit([receipt for _, receipt in finished])
        return [name for name, _ in finished]


def _replace_whole(job: _Job, source: sources.Source, path: str) -> None:
    """The old folder stays until the new one is complete, so it may be the source too."""
    home, storage = path.rpartition("/")[0], job.storage
    new, old = (f"{home}/.vonk-{age}-{job.tag}" for age in ("new", "old"))
    job.run(source, new, joins=False)
    try:
        storage.rename(path, old)
        storage.rename(new, path)
    except BaseException:  # Ctrl-C too.
        if storage.stat(old) and not storage.stat(path):
            storage.rename(old, path)
        storage.delete(new)
        raise
    storage.delete(old)


def _replace_files(job: _Job, source: sources.Source, path: str, is_dynamic: bool) -> None:
    """Old files go once the new ones are there: all, or those in the folders that were written."""
    older = [entry.path for entry in listing.files_under(job.storage, path)]
    written = {f"{path}/{name}".rpartition("/")[0] for name in job.run(source, path, joins=True)}
    for file in older:
        if not is_dynamic or file.rpartition("/")[0] in written:
            job.storage.delete(file)


def save(
    storage: Storage,
    compute: Callable[[], sources.Source],
    format: str,
    path: str,
    mode: str,
    partition_by: Sequence[str],
    options: Options,
) -> None:
    """`mode` is "append", "overwrite", "ignore" or "error"."""
    path = storage.qualify(path)
    existing = storage.stat(path)
    if existing and mode == "ignore":
        return
    if existing and mode == "error":
        message = f'Path {path} already exists. Use mode("overwrite") to replace it.'
        raise refusal("PATH_ALREADY_EXISTS", message)

    source = compute()
    if not source.schema.names:
        raise refusal("EMPTY_SCHEMA_NOT_SUPPORTED_FOR_DATASOURCE", "There is no column to write.")
    if format != "csv" or partition_by:
        check_names(source.schema)
    folders = _Folders(source.schema, partition_by, options)
    most_rows = int(options.number("maxRecordsPerFile", 0, "spark.sql.files.maxRecordsPerFile"))
    job = _Job(storage, formats.writer(format)(options, folders.stored), folders, max(most_rows, 0))
    job.keeps_empty = not partition_by
    setting = "spark.sql.sources.partitionOverwriteMode"
    reach = options.choice("partitionOverwriteMode", ("static", "dynamic"), "static", setting)
    is_dynamic = reach == "dynamic" and bool(partition_by)
    options.refuse_the_rest(f"writing {format}")

    if existing is None or mode == "append":
        job.run(source, path, joins=existing is not None)
    elif existing.is_folder and (is_dynamic or path.startswith("s3")):
        _replace_files(job, source, path, is_dynamic)
    else:
        _replace_whole(job, source, path)
