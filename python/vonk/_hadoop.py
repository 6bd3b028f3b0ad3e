"""The Hadoop methods of RDD and SparkContext, for the formats that need no Java class."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from vonk import _core
from vonk.errors import Unsupported, VonkError

if TYPE_CHECKING:
    from vonk.context._sources import Path, Sources
    from vonk.rdd import RDD

SEQUENCE_INPUT = "org.apache.hadoop.mapred.SequenceFileInputFormat"
SEQUENCE_OUTPUT = "org.apache.hadoop.mapred.SequenceFileOutputFormat"

# Each setting under its present name, and then its old one.
_INPUT_PATH = ("mapreduce.input.fileinputformat.inputdir", "mapred.input.dir")
_OUTPUT_PATH = ("mapreduce.output.fileoutputformat.outputdir", "mapred.output.dir")
_KEY_CLASS = ("mapreduce.job.output.key.class", "mapred.output.key.class")
_VALUE_CLASS = ("mapreduce.job.output.value.class", "mapred.output.value.class")
_NEW_FORMAT = ("mapreduce.job.outputformat.class", "mapreduce.outputformat.class")
_OLD_FORMAT = ("mapred.output.format.class",)
_RECORD_LENGTH = ("fixedlengthinputformat.record.length",)

_WRITABLES: tuple[tuple[Any, str], ...] = (
    (type(None), "NullWritable"),
    (bool, "BooleanWritable"),
    (int, "IntWritable"),
    (float, "DoubleWritable"),
    (str, "Text"),
    (bytes | bytearray, "BytesWritable"),
    (dict, "MapWritable"),
)


def refuse_converters(*converters: str | None) -> None:
    for converter in filter(None, converters):
        raise Unsupported(
            f"the converter {converter} is a Java class, and Vonk has no JVM: convert with map()"
        )


def _prefixed(conf: Mapping[str, object] | None) -> dict[str, str]:
    return {f"spark.hadoop.{key}": str(value) for key, value in (conf or {}).items()}


def _setting(settings: Mapping[str, str], names: tuple[str, ...]) -> str | None:
    return next(filter(None, (settings.get(f"spark.hadoop.{name}") for name in names)), None)


def _required(settings: Mapping[str, str], names: tuple[str, ...]) -> str:
    value = _setting(settings, names)
    if value is None:
        raise VonkError(f"the Hadoop setting {names[0]} is missing")
    return value


def read(
    context: Sources,
    path: Path | None,
    format_class: str,
    conf: Mapping[str, str] | None,
    least: int | None = None,
) -> RDD[Any]:
    format, new_api = _core.input_format(format_class)
    changes = _prefixed(conf)
    settings = {**context._engine.conf, **context._engine.hadoop_changes, **changes}
    length = int(_required(settings, _RECORD_LENGTH)) if format == _core.INPUT_FIXED_RECORDS else 0
    # Tasks need a store's settings too. Hadoop keeps its clients, so there they last as well.
    stores = {key: value for key, value in changes.items() if key.startswith("spark.hadoop.fs.")}
    context._engine.hadoop_changes.update(stores)
    if path is None:
        path = _required(settings, _INPUT_PATH)
    rdd = context._files(path, format, _core.ENTRY_WRITABLES, least, new_api, length, changes)
    rdd.getNumPartitions()  # As in Spark, these methods refuse a missing path at once.
    return rdd


def _writable_for(value: object) -> str:
    for kind, name in _WRITABLES:
        if isinstance(value, kind):
            is_long = isinstance(value, int) and not -(2**31) <= value < 2**31
            return f"org.apache.hadoop.io.{'LongWritable' if is_long else name}"
    raise Unsupported(f"writing a {type(value).__name__} to a Hadoop file needs a Java class")


def save(
    rdd: RDD[Any],
    path: Path,
    format_class: str,
    key_class: str | None = None,
    value_class: str | None = None,
    conf: Mapping[str, str] | None = None,
    codec: str | None = None,
) -> None:
    format, new_api = _core.output_format(format_class)
    if format == _core.OUTPUT_TEXT:
        key_class = value_class = None
    elif not (key_class and value_class):
        (first,) = rdd.take(1) or [(None, None)]
        if not isinstance(first, tuple | list) or len(first) != 2:
            raise VonkError(f"a Hadoop file holds pairs, but the first record is {first!r:.200}")
        key_class = key_class or _writable_for(first[0])
        value_class = value_class or _writable_for(first[1])
    rdd._save(path, format, codec, new_api, (key_class, value_class), _prefixed(conf))


def save_as_configured(rdd: RDD[Any], conf: Mapping[str, str], new_api: bool) -> None:
    engine = rdd._dataset.engine
    settings = {**engine.conf, **engine.hadoop_changes, **_prefixed(conf)}
    package = "mapreduce.lib.output" if new_api else "mapred"
    format_class = _setting(settings, _NEW_FORMAT if new_api else _OLD_FORMAT)
    save(
        rdd,
        _required(settings, _OUTPUT_PATH),
        format_class or f"org.apache.hadoop.{package}.TextOutputFormat",
        _setting(settings, _KEY_CLASS),
        _setting(settings, _VALUE_CLASS),
        conf,
    )
