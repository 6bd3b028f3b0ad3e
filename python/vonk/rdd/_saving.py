"""Writing an RDD to a folder of part files, which appears whole or not at all."""

from __future__ import annotations

import os

from vonk import _core
from vonk._typing import T_co
from vonk.rdd._base import Base

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    Path = str | os.PathLike[str]


class Saving(Base[T_co]):
    """The folder must not exist. A codec is a Hadoop class, or a short name such as "gzip"."""

    def _save(
        self,
        path: Path,
        format: int,
        codec: str | None = None,
        new_api: bool = False,
        classes: tuple[str | None, str | None] | None = None,
        changes: Mapping[str, str] | None = None,
    ) -> None:
        """With `classes`, the records are pairs, as Hadoop writes them."""
        dataset = self._dataset.snapshot()
        engine = dataset.engine
        properties = {**engine.job_properties(), **(changes or {})}
        settings = engine.hadoop_settings(changes)
        output = (os.fsdecode(path), format, new_api, classes is not None, codec or None)
        key_class, value_class = classes or (None, None)
        job = _core.save(dataset.plan(), properties, *output, key_class, value_class, settings)
        engine.finish(job)

    def saveAsTextFile(self, path: Path, compressionCodecClass: str | None = None) -> None:
        """A line for each record: its `str`, or itself if it is bytes."""
        self._save(path, _core.OUTPUT_TEXT, compressionCodecClass)

    def saveAsPickleFile(self, path: Path, batchSize: int = 10) -> None:
        """Pickled batches of records, which `pickleFile` reads in Vonk and in Spark."""
        from vonk._pickle_files import dump_batches

        batches = self._whole.mapPartitions(lambda records: dump_batches(records, batchSize))
        batches._save(path, _core.OUTPUT_PICKLES)

    def saveAsSequenceFile(self, path: Path, compressionCodecClass: str | None = None) -> None:
        """SequenceFiles of pairs. The first pair decides the classes of keys and values."""
        from vonk import _hadoop

        _hadoop.save(self._whole, path, _hadoop.SEQUENCE_OUTPUT, codec=compressionCodecClass)

    def saveAsHadoopFile(
        self,
        path: Path,
        outputFormatClass: str,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: Mapping[str, str] | None = None,
        compressionCodecClass: str | None = None,
    ) -> None:
        """Pairs, in Hadoop's TextOutputFormat or SequenceFileOutputFormat."""
        from vonk import _hadoop

        _hadoop.refuse_converters(keyConverter, valueConverter)
        _hadoop.save(
            self._whole, path, outputFormatClass, keyClass, valueClass, conf, compressionCodecClass
        )

    def saveAsNewAPIHadoopFile(
        self,
        path: Path,
        outputFormatClass: str,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: Mapping[str, str] | None = None,
    ) -> None:
        """Like `saveAsHadoopFile`, for the classes of `org.apache.hadoop.mapreduce`."""
        self.saveAsHadoopFile(
            path, outputFormatClass, keyClass, valueClass, keyConverter, valueConverter, conf
        )

    def saveAsHadoopDataset(
        self,
        conf: Mapping[str, str],
        keyConverter: str | None = None,
        valueConverter: str | None = None,
    ) -> None:
        """Like `saveAsHadoopFile`, with the folder and the classes named in Hadoop's settings."""
        from vonk import _hadoop

        _hadoop.refuse_converters(keyConverter, valueConverter)
        _hadoop.save_as_configured(self._whole, conf, new_api=False)

    def saveAsNewAPIHadoopDataset(
        self,
        conf: Mapping[str, str],
        keyConverter: str | None = None,
        valueConverter: str | None = None,
    ) -> None:
        """Like `saveAsHadoopDataset`, for the classes of `org.apache.hadoop.mapreduce`."""
        from vonk import _hadoop

        _hadoop.refuse_converters(keyConverter, valueConverter)
        _hadoop.save_as_configured(self._whole, conf, new_api=True)
