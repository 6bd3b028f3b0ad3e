"""PySpark's serializers, for code that uses them directly. The engine has its own encoding."""

from __future__ import annotations

import marshal
import pickle
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

__all__ = [
    "AutoBatchedSerializer",
    "BatchedSerializer",
    "CPickleSerializer",
    "CloudPickleSerializer",
    "CompressedSerializer",
    "FramedSerializer",
    "MarshalSerializer",
    "NoOpSerializer",
    "PickleSerializer",
    "Serializer",
    "UTF8Deserializer",
]

pickle_protocol = pickle.HIGHEST_PROTOCOL

_END_OF_DATA, _NULL = -1, -5


def write_int(value: int, stream: IO[bytes]) -> None:
    stream.write(value.to_bytes(4, "big", signed=True))


def read_int(stream: IO[bytes]) -> int:
    return int.from_bytes(_read_exactly(stream, 4), "big", signed=True)


def write_with_length(obj: bytes, stream: IO[bytes]) -> None:
    write_int(len(obj), stream)
    stream.write(obj)


def _read_exactly(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError("the stream ends within a frame")
    return data


def _frames(stream: IO[bytes]) -> Iterator[bytes | None]:
    while header := stream.read(4):
        size = int.from_bytes(header + _read_exactly(stream, 4 - len(header)), "big", signed=True)
        if size == _END_OF_DATA:
            return
        yield None if size == _NULL else _read_exactly(stream, size)


class Serializer:
    """Writes values to a binary stream, and reads them back."""

    def dump_stream(self, iterator: Iterable[Any], stream: IO[bytes]) -> None:
        raise NotImplementedError

    def load_stream(self, stream: IO[bytes]) -> Iterator[Any]:
        raise NotImplementedError

    def dumps(self, obj: Any) -> bytes:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, vars(self).values()))})"


class FramedSerializer(Serializer):
    """Writes each value's `dumps` after its length. Subclasses supply `dumps` and `loads`."""

    def dump_stream(self, iterator: Iterable[Any], stream: IO[bytes]) -> None:
        for value in iterator:
            write_with_length(self.dumps(value), stream)

    def load_stream(self, stream: IO[bytes]) -> Iterator[Any]:
        return (None if frame is None else self.loads(frame) for frame in _frames(stream))

    def loads(self, obj: bytes) -> Any:
        raise NotImplementedError


class NoOpSerializer(FramedSerializer):
    def dumps(self, obj: bytes) -> bytes:
        return obj

    def loads(self, obj: bytes) -> bytes:
        return obj


class PickleSerializer(FramedSerializer):
    def dumps(self, obj: Any) -> bytes:
        return pickle.dumps(obj, pickle_protocol)

    def loads(self, obj: bytes, encoding: str = "bytes") -> Any:
        return pickle.loads(obj, encoding=encoding)


class CloudPickleSerializer(PickleSerializer):
    def dumps(self, obj: Any) -> bytes:
        from vonk._by_value import standalone_dumps

        return standalone_dumps(obj)


CPickleSerializer = CloudPickleSerializer


class MarshalSerializer(FramedSerializer):
    def dumps(self, obj: Any) -> bytes:
        return marshal.dumps(obj)

    def loads(self, obj: bytes) -> Any:
        return marshal.loads(obj)


class CompressedSerializer(FramedSerializer):
    def __init__(self, serializer: FramedSerializer) -> None:
        self.serializer = serializer

    def dumps(self, obj: Any) -> bytes:
        import zlib

        return zlib.compress(self.serializer.dumps(obj), 1)

    def loads(self, obj: bytes) -> Any:
        import zlib

        return self.serializer.loads(zlib.decompress(obj))


class BatchedSerializer(Serializer):
    """Writes lists of `batchSize` values, or one list of all of them if that is negative."""

    UNLIMITED_BATCH_SIZE = -1
    UNKNOWN_BATCH_SIZE = 0

    def __init__(self, serializer: Serializer, batchSize: int = UNLIMITED_BATCH_SIZE) -> None:
        self.serializer = serializer
        self.batchSize = batchSize

    def dump_stream(self, iterator: Iterable[Any], stream: IO[bytes]) -> None:
        values, size = iter(iterator), self.batchSize if self.batchSize > 0 else None
        self.serializer.dump_stream(iter(lambda: list(islice(values, size)), []), stream)

    def load_stream(self, stream: IO[bytes]) -> Iterator[Any]:
        return chain.from_iterable(self.serializer.load_stream(stream))


class AutoBatchedSerializer(BatchedSerializer):
    """Sizes its batches to come to about `bestSize` bytes."""

    def __init__(self, serializer: Serializer, bestSize: int = 1 << 16) -> None:
        super().__init__(serializer, self.UNKNOWN_BATCH_SIZE)
        self.bestSize = bestSize

    def _dump_batches(self, iterator: Iterable[Any]) -> Iterator[bytes]:
        values, size = iter(iterator), 1
        while batch := list(islice(values, size)):
            data = self.serializer.dumps(batch)
            size = max(1, min(2 * size, size * self.bestSize // len(data)))
            yield data

    def dump_stream(self, iterator: Iterable[Any], stream: IO[bytes]) -> None:
        for data in self._dump_batches(iterator):
            write_with_length(data, stream)


class UTF8Deserializer(Serializer):
    """Reads framed text, as str or as bytes."""

    def __init__(self, use_unicode: bool = True) -> None:
        self.use_unicode = use_unicode

    def loads(self, stream: IO[bytes]) -> Any:
        for value in self.load_stream(stream):
            return value
        raise EOFError("the stream has no more frames")

    def load_stream(self, stream: IO[bytes]) -> Iterator[Any]:
        for frame in _frames(stream):
            yield frame.decode() if frame is not None and self.use_unicode else frame
