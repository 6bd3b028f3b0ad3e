"""SparkSession. What programs use on their way to RDDs is here, and the rest is in `vonk._sql`."""

from __future__ import annotations

import os
import sys

from vonk import _core, _launch
from vonk._compat.absent import refuse, stand_in
from vonk._compat.row import Row
from vonk._sql import installed
from vonk._stdlib import partial
from vonk.conf import SparkConf
from vonk.context import SparkContext

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any, ClassVar, NoReturn

    from typing_extensions import Self

    from vonk.rdd import RDD

_UNSET: Any = object()


def _as_setting(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _no_such_setting(key: str) -> Exception:
    from vonk.errors import VonkError

    kind: type[Exception] = VonkError
    if "pyspark" in sys.modules and installed.client_folder():
        from pyspark.errors import SparkNoSuchElementException

        kind = SparkNoSuchElementException
    return kind(f"the setting {key} has no value")


class RuntimeConfig:
    """`spark.conf`. What is set here reaches DataFrames, and not the running context."""

    def __init__(self, session: SparkSession) -> None:
        self._session = session
        self._settings = dict(session.sparkContext.getConf().getAll())

    def set(self, key: str, value: object) -> None:
        self._settings[key] = _as_setting(value)

    def unset(self, key: str) -> None:
        self._settings.pop(key, None)

    def get(self, key: str, default: str | None = _UNSET) -> str | None:
        if key not in self._settings and default is _UNSET:
            if key == "spark.sql.shuffle.partitions":  # RDD programs size their shuffles by it.
                return "200"
            if key.startswith("spark.sql.") and installed.client_folder():
                value: str | None = self._session._bridged("service").connection.setting(key)
                if value is not None:
                    return value
            raise _no_such_setting(key)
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


class TextFrame:
    """What `read.text` returns. It becomes a DataFrame only if more than its `rdd` is wanted."""

    def __init__(self, rows: RDD[Row], in_full: Callable[[], Any]) -> None:
        self.rdd = rows
        self._in_full, self._made = in_full, None

    def _frame(self) -> Any:
        if self._made is None:
            self._made = self._in_full()
        return self._made

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or (name.startswith("_") and not installed.client_folder()):
            raise AttributeError(name)
        return getattr(self._frame(), name)

    def __getitem__(self, item: object) -> Any:
        return self._frame()[item]

    def __repr__(self) -> str:
        return "DataFrame[value: string]"

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance`, which only a program that has imported DataFrame can ask."""
        homes = map(sys.modules.get, ("pyspark.sql.connect.dataframe", "pyspark.sql.dataframe"))
        return next((home.DataFrame for home in homes if home), TextFrame)


class DataFrameReader:
    """`spark.read`. It has plain text itself, and the bridge has the rest."""

    def __init__(self, session: SparkSession) -> None:
        self._session = session
        self._full: Any = None

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._full = self._full or self._session._bridged("read")
        return getattr(self._full, name)

    def _has_folders(self, paths: list[str]) -> bool:
        """Or a missing path, for which the bridge has Spark's error."""
        engine = self._session._sc._engine
        settings = {**engine.conf, **engine.hadoop_changes}
        found = [_core.fs_glob(settings, path)[1] for path in paths]
        inside = (_core.fs_list(settings, each[0])[1] for hits in found for each in hits if each[3])
        return not all(found) or any(entry[3] for entries in inside for entry in entries)

    def text(
        self,
        paths: str | Sequence[str],
        wholetext: bool | None = None,
        lineSep: str | None = None,
        **options: object,
    ) -> Any:
        """A Row, with the one field `value`, for each line or, with `wholetext`, each file."""
        listed = [*map(os.fsdecode, [paths] if isinstance(paths, (str, os.PathLike)) else paths)]

        def in_full() -> Any:
            return self.__getattr__("text")(listed, wholetext, lineSep, **options)

        if self._full or any(value is not None for value in options.values()):
            return in_full()
        if installed.client_folder() and self._has_folders(listed):
            return in_full()
        context, joined = self._session._sc, ",".join(listed)
        if wholetext:
            texts = context.wholeTextFiles(joined).values()
        else:
            changes = {"spark.hadoop.textinputformat.record.delimiter": lineSep} if lineSep else {}
            texts = context._files(joined, _core.INPUT_SQL_LINES, _core.ENTRY_TEXT, changes=changes)
        texts.getNumPartitions()  # Spark SQL refuses a missing path at once.
        as_row = partial(_core.one_field_tuple, Row, {"__fields__": ["value"]})
        return TextFrame(texts.map(as_row), in_full)


class Catalog:
    """`spark.catalog`."""

    def __init__(self, session: SparkSession) -> None:
        self._session = session

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._session._bridged("catalog"), name)

    def clearCache(self) -> None:
        """Fixtures call it between tests. It drops cached DataFrames, and no RDD."""
        if self._session._bridge:
            self._session._bridge.catalog.clearCache()


class _Bridged:
    """A member of SparkSession that the bridge has."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, session: SparkSession | None, owner: type) -> Any:
        return self if session is None else session._bridged(self._name)

    def __call__(self, session: SparkSession, *args: Any, **kwargs: Any) -> Any:
        return session._bridged(self._name)(*args, **kwargs)


class SparkSession:
    """A SparkContext and, with the `sql` extra, DataFrames.

    Get one from `SparkSession.builder.getOrCreate()`. Its bridge is made at first use.
    """

    _instantiatedSession: ClassVar[SparkSession | None] = None
    builder = _NewBuilder()
    Builder = Builder
    createDataFrame, range, sql, table = _Bridged(), _Bridged(), _Bridged(), _Bridged()
    dataSource, tvf, udf, udtf = _Bridged(), _Bridged(), _Bridged(), _Bridged()
    profile, readStream, streams = _Bridged(), _Bridged(), _Bridged()
    addTag, clearTags, getTags, removeTag = _Bridged(), _Bridged(), _Bridged(), _Bridged()
    interruptAll, interruptOperation, interruptTag = _Bridged(), _Bridged(), _Bridged()
    clearProgressHandlers, registerProgressHandler = _Bridged(), _Bridged()
    addArtifact, addArtifacts, removeProgressHandler = _Bridged(), _Bridged(), _Bridged()
    _bridge: Any = None

    def __init__(
        self,
        sparkContext: SparkContext,
        jsparkSession: object = None,
        options: Mapping[str, object] | None = None,
    ) -> None:
        self._sc = sparkContext
        self.conf = RuntimeConfig(self)
        self.catalog = Catalog(self)
        for key, value in (options or {}).items():
            self.conf.set(key, value)
        if SparkSession.getActiveSession() is None:
            SparkSession._instantiatedSession = self

    def _bridged(self, name: str) -> Any:
        if not installed.client_folder():
            return stand_in(f"SparkSession.{name}")
        with SparkContext._lock:
            if self._bridge is None:
                self._bridge = _new_bridge(self)
        return getattr(self._bridge, name)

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
        return DataFrameReader(self)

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


def _new_bridge(session: SparkSession) -> Any:
    import gc

    from vonk._sql.sail import Sail

    _launch.as_pyspark()
    Sail.of(session.sparkContext._engine)  # It starts while the client is being imported.
    collecting = gc.isenabled()
    gc.disable()  # It would find nothing to free, in a tenth of the import's time.
    try:
        from vonk._sql.session import Bridge
    finally:
        if collecting:
            gc.enable()
    return Bridge(session)


def active_bridge() -> Any:
    """For the client, which asks for its active session to parse a type or to read a setting."""
    context = SparkContext._active_spark_context
    return context and SparkSession.builder.getOrCreate()._bridged("face")._bridge


class SQLContext:
    """What programs had before SparkSession. Old ones make it at the top, often for nothing."""

    def __init__(self, sparkContext: SparkContext, sparkSession: SparkSession | None = None):
        self._sc = sparkContext
        self.sparkSession = sparkSession or SparkSession.builder.getOrCreate()

    @classmethod
    def getOrCreate(cls, sc: SparkContext) -> SQLContext:
        return cls(sc)

    def newSession(self) -> SQLContext:
        return SQLContext(self._sc, self.sparkSession.newSession())

    def __getattr__(self, name: str) -> Any:
        if name not in _OLD_NAMES:
            raise AttributeError(f"SQLContext has no attribute {name!r}")
        member: Any = self.sparkSession
        for part in _OLD_NAMES[name].split("."):
            member = getattr(member, part)
        return member

    def registerDataFrameAsTable(self, df: Any, tableName: str) -> None:
        df.createOrReplaceTempView(tableName)

    def dropTempTable(self, tableName: str) -> None:
        self.sparkSession.catalog.dropTempView(tableName)

    def tables(self, dbName: str | None = None) -> Any:
        return self.sparkSession.sql(f"SHOW TABLES IN `{dbName}`" if dbName else "SHOW TABLES")

    def tableNames(self, dbName: str | None = None) -> list[str]:
        return [table.name for table in self.sparkSession.catalog.listTables(dbName)]


_OLD_NAMES = {
    **{name: name for name in ("createDataFrame", "range", "read", "sql", "table", "udf", "udtf")},
    **{name: name for name in ("readStream", "streams")},
    **{name: f"catalog.{name}" for name in ("cacheTable", "clearCache", "uncacheTable")},
    "createExternalTable": "catalog.createTable",
    "getConf": "conf.get",
    "registerFunction": "udf.register",
    "setConf": "conf.set",
}
HiveContext = SQLContext
