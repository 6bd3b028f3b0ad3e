"""The batches in pickle files, which Spark and Vonk must both be able to read.

Spark has its own copy of cloudpickle, and its own Row. So the files use Spark's names for them,
and those names are mapped back when reading.
"""

from __future__ import annotations

import io
import pickle
import pkgutil
from collections.abc import Iterator
from itertools import islice
from types import FunctionType
from typing import Any

import cloudpickle

from vonk._core import ResultIterable
from vonk._values import PROTOCOL
from vonk.serializers import AutoBatchedSerializer, FramedSerializer

_SPARKS_MODULES = {
    "cloudpickle.cloudpickle": "pyspark.cloudpickle.cloudpickle",
    "vonk._compat.row": "pyspark.sql.types",
    "vonk.statcounter": "pyspark.statcounter",
    "vonk._core": "pyspark.resultiterable",
}
_OUR_MODULES = {theirs: ours for ours, theirs in _SPARKS_MODULES.items()}
_OUR_MODULES["pyspark.cloudpickle.cloudpickle_fast"] = "cloudpickle.cloudpickle"


class _Writer(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        if isinstance(value, type | FunctionType) and value.__module__ in _SPARKS_MODULES:
            name = f"{_SPARKS_MODULES[value.__module__]}:{value.__qualname__}"
            return pkgutil.resolve_name, (name,)
        return super().reducer_override(value)


class _SparksGroup(ResultIterable[Any]):
    """Spark's pickles make an empty ResultIterable, and then set its attributes."""

    def __new__(cls, data: Any = ()) -> _SparksGroup:
        return super().__new__(cls, data)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.data = state["data"]


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("pyspark.resultiterable", "ResultIterable"):
            return _SparksGroup
        if (module, name) == ("pkgutil", "resolve_name"):
            return _resolve_name
        return super().find_class(_OUR_MODULES.get(module, module), name)


def _resolve_name(name: str) -> Any:
    module, colon, member = name.partition(":")
    return pkgutil.resolve_name(_OUR_MODULES.get(module, module) + colon + member)


class _Batches(FramedSerializer):
    def dumps(self, obj: Any) -> bytes:
        file = io.BytesIO()
        _Writer(file, PROTOCOL).dump(obj)
        return file.getvalue()


def dump_batches(records: Iterator[Any], size: int) -> Iterator[bytes]:
    if size == 0:
        return AutoBatchedSerializer(_Batches())._dump_batches(records)
    batches = iter(lambda: list(islice(records, size if size > 0 else None)), [])
    return map(_Batches().dumps, batches)


def load_batch(data: bytes) -> Any:
    return _Reader(io.BytesIO(data), encoding="bytes").load()
