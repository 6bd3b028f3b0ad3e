"""RDDs from collections and files."""

from __future__ import annotations

import builtins
import os
from itertools import islice

from vonk import _core
from vonk._lineage import Dataset, check_partitions
from vonk._values import Shipment, dumps
from vonk.context._base import Base
from vonk.rdd._narrow import unite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

    from vonk._typing import T
    from vonk.rdd import RDD

    Path = str | os.PathLike[str]

_LARGEST_BATCH = 1024
_INT64 = range(-(1 << 62), 1 << 62)  # So that a step between two members fits too.
_LEAST_SHARERS = 8
_LARGE_PART_BYTES = 1024
_MOST_COMPARED = 64


def _is_large(value: object) -> bool:
    return len(_core.encode([value])) >= _LARGE_PART_BYTES


def _fields(record: Any) -> dict[int, object]:
    members = record.values() if type(record) is dict else record
    is_record = isinstance(record, (tuple, list)) or type(record) is dict
    return {id(field): field for field in islice(members, _MOST_COMPARED)} if is_record else {}


def _likeliest_sharer(first: object, others: list[Any]) -> object:
    """In a grid of settings by folds, the first fold comes again only after all the others."""
    untried = _fields(first)
    for other in others:
        if any(_is_large(untried.pop(field)) for field in untried.keys() & _fields(other)):
            return other
    return others[0]


def _share_much(first: object, others: list[Any]) -> bool:
    """As in `[(setting, data) for setting in grid]`, where one batch needs `data` only once."""
    if not _is_large(first):
        return False
    second = _likeliest_sharer(first, others)
    apart = len(dumps(first)) + len(dumps(second))
    return apart - len(dumps([first, second])) >= max(_LARGE_PART_BYTES, apart // 8)


def _list_files(*arguments: Any) -> _core.Node:
    try:
        return _core.files(*arguments)
    except Exception as error:
        if getattr(error, "code", None) == "NOT_FOUND":
            vars(error)["_java_class"] = "org.apache.hadoop.mapred.InvalidInputException"
        raise


class Sources(Base):
    """A path may be a file, a folder, a glob, or several with commas between them.

    It may be local, or a `file:`, `s3a://`, `hdfs://` or `webhdfs://` URL. Files are listed when
    their partitions are first needed.
    """

    def _planned(self, node: _core.Node, shipment: Shipment | None = None) -> RDD[Any]:
        kind, count = "ParallelCollectionRDD", node.partitions()
        return self._rdd(Dataset(self._engine, kind, (), count, lambda: node, shipment))

    def emptyRDD(self) -> RDD[Any]:
        """An RDD with no partitions."""
        rdd = self._planned(_core.collection(self._engine.driver, [], []))
        rdd._dataset.kind = "EmptyRDD"
        return rdd

    def parallelize(self, c: Iterable[T], numSlices: int | None = None) -> RDD[T]:
        """An RDD of a snapshot of the items. A `range` is never held in memory."""
        slices = self.defaultParallelism if numSlices is None else check_partitions(int(numSlices))
        if isinstance(c, builtins.range) and c:
            return self._integers(c, slices)
        items = c if type(c) is list else list(c)
        # PySpark slices batches of items, not the items themselves.
        size = len(items)
        batch = max(1, min(size // slices, self._batchSize or _LARGEST_BATCH))
        batches = -(-size // batch)
        ends = [batches * cut // slices for cut in range(1, slices + 1)]
        with Shipment() as shipment:
            compared = min(batch, _MOST_COMPARED)
            in_batches = batch >= _LEAST_SHARERS and _share_much(items[0], items[1:compared])
            if in_batches:
                stored: list[Any] = [items[at : at + batch] for at in range(0, size, batch)]
            else:
                stored, ends = items, [min(end * batch, size) for end in ends]
            rdd = self._planned(_core.collection(self._engine.driver, stored, ends), shipment)
        return rdd.flatMap(iter) if in_batches else rdd

    def _integers(self, numbers: builtins.range, slices: int) -> RDD[Any]:
        size = len(numbers)
        if numbers[0] in _INT64 and numbers[-1] in _INT64:
            step = numbers.step if size > 1 else 1
            return self._planned(
                _core.integers(self._engine.driver, numbers.start, step, size, slices)
            )
        return self.parallelize([], slices).mapPartitionsWithIndex(
            lambda index, _: numbers[index * size // slices : (index + 1) * size // slices]
        )

    def range(
        self, start: int, end: int | None = None, step: int = 1, numSlices: int | None = None
    ) -> RDD[int]:
        """The integers of Python's `range`."""
        numbers = range(0, start, step) if end is None else range(start, end, step)
        return self.parallelize(numbers, numSlices)

    def union(self, rdds: Iterable[RDD[T]]) -> RDD[T]:
        """The records of all the RDDs, duplicates included."""
        listed = list(rdds)
        if not listed:
            raise IndexError("a union needs at least one RDD")
        return unite(listed)

    def _files(
        self,
        path: Path,
        format: int,
        form: int,
        least: int | None = None,
        new_api: bool = False,
        record_length: int = 0,
        changes: Mapping[str, str] | None = None,
    ) -> RDD[Any]:
        engine, paths, parallelism = self._engine, os.fsdecode(path), self.defaultParallelism
        least = check_partitions(least or min(parallelism, 2))
        settings = engine.hadoop_settings(changes)
        try:
            settings["spark.hadoop.vonk.working.dir"] = os.getcwd()
        except FileNotFoundError:
            pass  # Only a relative path needs it, and the listing reports that.
        arguments = (paths, format, new_api, form, least, parallelism, record_length, settings)
        dataset = Dataset(
            engine, "FileRDD", (), None, lambda: _list_files(engine.driver, *arguments)
        )
        dataset.name = paths
        return self._rdd(dataset)

    def textFile(
        self, name: Path, minPartitions: int | None = None, use_unicode: bool = True
    ) -> RDD[str]:
        """The lines of text files, which may be compressed; as bytes if not `use_unicode`."""
        form = _core.ENTRY_TEXT if use_unicode else _core.ENTRY_BYTES
        return self._files(name, _core.INPUT_LINES, form, minPartitions)

    def wholeTextFiles(
        self, path: Path, minPartitions: int | None = None, use_unicode: bool = True
    ) -> RDD[tuple[str, str]]:
        """`(path, text)` for each file; both as bytes if not `use_unicode`."""
        form = _core.ENTRY_NAMED_TEXT if use_unicode else _core.ENTRY_NAMED_BYTES
        files = self._files(path, _core.INPUT_WHOLE_TEXT, form, minPartitions)
        return files if use_unicode else files.map(lambda pair: (pair[0].encode(), pair[1]))  # type: ignore[return-value, arg-type, unused-ignore]

    def binaryFiles(self, path: Path, minPartitions: int | None = None) -> RDD[tuple[str, bytes]]:
        """`(path, contents)` for each file."""
        return self._files(path, _core.INPUT_WHOLE_BINARY, _core.ENTRY_NAMED_BYTES, minPartitions)

    def binaryRecords(self, path: Path, recordLength: int) -> RDD[bytes]:
        """The files' contents, cut into records of one length."""
        return self._files(
            path, _core.INPUT_FIXED_RECORDS, _core.ENTRY_BYTES, None, True, recordLength
        )

    def pickleFile(self, name: Path, minPartitions: int | None = None) -> RDD[Any]:
        """What `saveAsPickleFile` wrote, in Vonk or in Spark. Unpickling runs code: trust it."""
        from vonk._pickle_files import load_batch

        batches = self._files(name, _core.INPUT_PICKLES, _core.ENTRY_BYTES, minPartitions)
        return batches.flatMap(load_batch)

    def sequenceFile(
        self,
        path: Path,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        minSplits: int | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """The pairs in SequenceFiles of the common Writables. The files name their classes."""
        from vonk import _hadoop

        _hadoop.refuse_converters(keyConverter, valueConverter)
        return _hadoop.read(self, path, _hadoop.SEQUENCE_INPUT, None, minSplits)

    def hadoopFile(
        self,
        path: Path,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: Mapping[str, str] | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """The pairs in files of Hadoop's text, key-value, fixed-length or SequenceFile format."""
        from vonk import _hadoop

        _hadoop.refuse_converters(keyConverter, valueConverter)
        return _hadoop.read(self, path, inputFormatClass, conf)

    def hadoopRDD(
        self,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: Mapping[str, str] | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """Like `hadoopFile`, with the path named in Hadoop's settings."""
        from vonk import _hadoop

        _hadoop.refuse_converters(keyConverter, valueConverter)
        return _hadoop.read(self, None, inputFormatClass, conf)

    # The format's class says which of Hadoop's two APIs it belongs to.
    newAPIHadoopFile = hadoopFile
    newAPIHadoopRDD = hadoopRDD
