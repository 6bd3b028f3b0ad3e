"""As much of SparkSession as programs use on their way to RDDs."""

from __future__ import annotations

import os

from vonk import _core
from vonk._compat.absent import refuse, stand_in
from vonk._compat.row import Row
from vonk._stdlib import partial
from vonk.conf import SparkConf
from vonk.context import SparkContext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any, ClassVar, NoReturn

    from typing_extensions import Self

    from vonk.rdd import RDD

_UNSET: Any = object()


def _as_setting(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class _OtherwiseAbsent:
    """Every member that a subclass lacks fails when it is called."""

    _spark_name = ""
    _spark_members: list[str] | None = None  # If they are listed, no other name exists.

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in (self._spark_members or [name]):
            raise AttributeError(f"{self._spark_name} has no attribute {name!r}")
        return stand_in(f"{self._spark_name}.{name}")


class RuntimeConfig:
    """`spark.conf`. What is set here can be read back, and does not reach the running context."""

    def __init__(self, conf: SparkConf) -> None:
        self._settings = dict(conf.getAll())

    def set(self, key: str, value: object) -> None:
        self._settings[key] = _as_setting(value)

    def unset(self, key: str) -> None:
        self._settings.pop(key, None)

    def get(self, key: str, default: str | None = _UNSET) -> str | None:
        if key not in self._settings and default is _UNSET:
            if key == "spark.sql.shuffle.partitions":  # RDD programs size their shuffles by it.
                return "200"
            from vonk.errors import VonkError

            raise VonkError(f"the setting {key} has no value")
        return self._settings.get(key, default)

    @property
    def getAll(self) -> dict[str, str]:
        return dict(self._settings)

    def isModifiable(self, key: str) -> bool:
        return key.startswith("spark.sql.")


class Builder:
    """`SparkSession.builder`."""

    def __init__(self) -> None:
        self._options: dict[str, str] = {}

    def config(
        self,
        key: str | None = None,
        value: object = None,
        conf: SparkConf | None = None,
        *,
        map: Mapping[str, object] | None = None,
    ) -> Builder:
        pairs = conf.getAll() if conf is not None else map.items() if map is not None else None
        for name, setting in [(str(key), value)] if pairs is None else pairs:
            self._options[name] = _as_setting(setting)
        return self

    def master(self, master: str) -> Builder:
        return self.config("spark.master", master)

    def appName(self, name: str) -> Builder:
        return self.config("spark.app.name", name)

    def enableHiveSupport(self) -> Builder:
        return self.config("spark.sql.catalogImplementation", "hive")

    def remote(self, url: str) -> NoReturn:
        refuse("Spark Connect")

    def getOrCreate(self) -> SparkSession:
        """The running session, or a new one around the running context or a new context."""
        with SparkContext._lock:
            session = SparkSession.getActiveSession()
            if session is None:
                conf = SparkConf(loadDefaults=False).setAll(self._options.items())
                session = SparkSession(SparkContext.getOrCreate(conf))
        for key, value in self._options.items():
            session.conf.set(key, value)
        return session


class _NewBuilder:
    def __get__(self, session: object, owner: type) -> Builder:
        return Builder()


class TextFrame(_OtherwiseAbsent):
    """What `read.text` returns in place of a DataFrame: only a way to its `rdd`."""

    _spark_name = "DataFrame"

    def __init__(self, rows: RDD[Row]) -> None:
        self.rdd = rows


class DataFrameReader(_OtherwiseAbsent):
    """`spark.read`."""

    _spark_name = "DataFrameReader"

    def __init__(self, context: SparkContext) -> None:
        self._context = context

    def text(
        self,
        paths: str | Sequence[str],
        wholetext: bool = False,
        lineSep: str | None = None,
        **options: object,
    ) -> TextFrame:
        """A Row, with the one field `value`, for each line or, with `wholetext`, each file."""
        for option, value in options.items():
            if value is not None:
                refuse(f"The option {option} of DataFrameReader.text")
        listed = [paths] if isinstance(paths, (str, os.PathLike)) else paths
        joined = ",".join(map(os.fsdecode, listed))
        if wholetext:
            texts = self._context.wholeTextFiles(joined).values()
        else:
            changes = {"spark.hadoop.textinputformat.record.delimiter": lineSep} if lineSep else {}
            texts = self._context._files(
                joined, _core.INPUT_SQL_LINES, _core.ENTRY_TEXT, changes=changes
            )
        texts.getNumPartitions()  # Spark SQL refuses a missing path at once.
        return TextFrame(texts.map(partial(_core.one_field_tuple, Row, {"__fields__": ["value"]})))


class Catalog(_OtherwiseAbsent):
    """`spark.catalog`."""

    _spark_name = "Catalog"

    def clearCache(self) -> None:
        """Fixtures call it between tests. It drops tables, of which there are none, and no RDD."""


class SparkSession(_OtherwiseAbsent):
    """A shell around a SparkContext. Get one from `SparkSession.builder.getOrCreate()`."""

    _spark_name = "SparkSession"
    _spark_members = """
        Builder active addArtifact addArtifacts addTag builder catalog clearProgressHandlers
        clearTags client conf copyFromLocalToFs createDataFrame dataSource getActiveSession
        getTags interruptAll interruptOperation interruptTag newSession profile range read
        readStream registerProgressHandler removeProgressHandler removeTag sparkContext sql stop
        streams table tvf udf udtf version
    """.split()  # noqa: SIM905
    _instantiatedSession: ClassVar[SparkSession | None] = None
    builder = _NewBuilder()
    Builder = Builder
    catalog = Catalog()

    def __init__(
        self,
        sparkContext: SparkContext,
        jsparkSession: object = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        self._sc = sparkContext
        self.conf = RuntimeConfig(sparkContext.getConf())
        for key, value in (options or {}).items():
            self.conf.set(key, value)
        if SparkSession.getActiveSession() is None:
            SparkSession._instantiatedSession = self

    @classmethod
    def getActiveSession(cls) -> SparkSession | None:
        session = SparkSession._instantiatedSession
        return session if session and not session._sc._engine.stopped else None

    @classmethod
    def active(cls) -> SparkSession:
        session = cls.getActiveSession()
        if session is None:
            raise RuntimeError("there is no active SparkSession")
        return session

    def newSession(self) -> SparkSession:
        return SparkSession(self._sc)

    @property
    def sparkContext(self) -> SparkContext:
        return self._sc

    @property
    def version(self) -> str:
        return self._sc.version

    @property
    def read(self) -> DataFrameReader:
        return DataFrameReader(self._sc)

    @property
    def _jvm(self) -> Any:
        return self._sc._jvm

    @property
    def _jsc(self) -> Any:
        return self._sc._jsc

    def stop(self) -> None:
        """Stops the context too."""
        self._sc.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: object) -> None:
        self._sc.__exit__(kind, error, trace)

    def _repr_html_(self) -> str:
        return self._sc._repr_html_()


class SQLContext(_OtherwiseAbsent):
    """Old programs make one at the top, often without using it."""

    _spark_name = "SQLContext"

    def __init__(self, sparkContext: SparkContext, sparkSession: SparkSession | None = None):
        self.sparkSession = sparkSession or SparkSession(sparkContext)
        self.read = self.sparkSession.read

    @classmethod
    def getOrCreate(cls, sc: SparkContext) -> SQLContext:
        return cls(sc)


HiveContext = SQLContext
