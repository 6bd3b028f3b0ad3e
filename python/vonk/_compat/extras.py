"""Odd helpers of PySpark's that libraries import."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

from vonk._compat import misuse
from vonk.rdd import RDD

_F = TypeVar("_F", bound=Callable[..., Any])

PipelinedRDD = RDD

# What `import *` gives, for the modules that are commonly imported so. Names that would hide a
# builtin, such as the SQL functions sum and max, are left out.
_STAR_NAMES = {
    "sql": """SparkSession SQLContext HiveContext Row DataFrame Column GroupedData Window
        DataFrameReader DataFrameWriter""",
    "sql.types": """Row DataType NullType StringType BinaryType BooleanType DateType TimestampType
        DecimalType DoubleType FloatType ByteType ShortType IntegerType LongType ArrayType MapType
        StructField StructType""",
    "sql.functions": """array asc avg coalesce col collect_list collect_set concat concat_ws count
        countDistinct desc explode expr lit lower mean regexp_replace row_number size split struct
        to_date trim udf upper when""",
    "streaming": "StreamingContext DStream",
}


def star_names(path: str, sources: list[ModuleType]) -> list[str]:
    if path in _STAR_NAMES:
        return _STAR_NAMES[path].split()
    names = (name for module in sources for name in getattr(module, "__all__", vars(module)))
    return [name for name in names if not name.startswith("_")]


class VersionUtils:
    @staticmethod
    def majorMinorVersion(sparkVersion: str) -> tuple[int, int]:
        match = re.fullmatch(r"(\d+)\.(\d+)(\..*)?", sparkVersion)
        if not match:
            raise ValueError(f"{sparkVersion!r} does not start with a major and a minor version")
        return int(match[1]), int(match[2])


def is_remote() -> bool:
    """Whether this is a client of Spark Connect."""
    return False


is_remote_only = is_remote


def fail_on_stopiteration(f: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(*args: Any, **kwargs: Any) -> Any:
        try:
            return f(*args, **kwargs)
        except StopIteration as error:
            raise misuse(
                RuntimeError, "STOP_ITERATION_OCCURRED", "a function raised StopIteration"
            ) from error

    return guarded


def keyword_only(func: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a method refuse positional arguments, and keep the others in `_input_kwargs`."""

    @functools.wraps(func)
    def method(self: Any, /, **kwargs: Any) -> Any:
        self._input_kwargs = kwargs
        return func(self, **kwargs)

    return method


def since(version: str | float) -> Callable[[_F], _F]:
    """Notes in a function's docstring the release that added it."""

    def note(function: _F) -> _F:
        function.__doc__ = f"{(function.__doc__ or '').rstrip()}\n\n.. versionadded:: {version}"
        return function

    return note
