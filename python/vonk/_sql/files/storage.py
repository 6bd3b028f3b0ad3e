"""Users' files through Vonk's own stores, so that pyarrow never needs a network or a credential."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from vonk import _core
from vonk.errors import VonkError


class Listed(NamedTuple):
    """A file as it was when its splits were cut. It may grow, but any other change is an error."""

    path: str
    size: int
    version: bytes


class Entry(NamedTuple):
    path: str  # In full, as "file:/data/in".
    size: int
    modified_ms: int
    is_folder: bool
    version: bytes

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def as_input(self) -> Listed:
        listed = Listed(self.path, self.size, self.version)
        return listed._replace(version=_core.fs_sample(listed))


class Storage:
    """A task gets only the `changes`, since its executor has the context's settings."""

    def __init__(self, settings: Mapping[str, str], changes: Mapping[str, str]) -> None:
        self._changes = dict(changes)
        self.settings = {**settings, **changes}

    def __reduce__(self) -> tuple[Any, ...]:
        return Storage, ({}, self._changes)

    def qualify(self, path: str) -> str:
        return _core.fs_qualify(self.settings, path)[0]

    def stat(self, path: str) -> Entry | None:
        return next((Entry(*found) for found in _core.fs_stat(self.settings, path)[1]), None)

    def entries(self, folder: str) -> list[Entry]:
        return [Entry(*found) for found in _core.fs_list(self.settings, folder)[1]]

    def glob(self, pattern: str) -> list[Entry]:
        return [Entry(*found) for found in _core.fs_glob(self.settings, pattern)[1]]

    def delete(self, path: str) -> None:
        _core.fs_delete(self.settings, path)

    def rename(self, path: str, goal: str) -> None:
        _core.fs_rename(self.settings, path, goal)

    def stream(self, file: Listed, start: int = 0) -> contextlib.closing[_core.Source]:
        """Decompressed, if the name says so."""
        return contextlib.closing(_core.fs_open(self.settings, file, start, -1, True))

    def read(self, file: Listed, start: int, size: int) -> bytes:
        with contextlib.closing(_core.fs_open(self.settings, file, start, size, False)) as source:
            return source.read(size)

    def _check_not_even_grown(self, file: Listed) -> None:
        if len(self.read(file, file.size - 1, 2)) != 1:
            raise VonkError(f"{file.path} has changed since its DataFrame was made: read it again")

    @contextlib.contextmanager
    def seekable(self, file: Listed) -> Iterator[pa.NativeFile]:
        if not file.path.startswith("file:"):
            yield pa.PythonFile(_RemoteFile(self, file), "r")
            return
        # pyarrow reads a local file by itself, and seeks its footer at the present end.
        self._check_not_even_grown(file)
        with pa.OSFile(file.path.removeprefix("file:")) as opened:
            yield opened
        self._check_not_even_grown(file)


class _RemoteFile(io.RawIOBase):
    def __init__(self, storage: Storage, file: Listed) -> None:
        self._storage, self._file, self._size, self._at = storage, file, file.size, 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        left = self._size - self._at
        size = left if size < 0 else min(size, left)
        data = self._storage.read(self._file, self._at, size) if size > 0 else b""
        self._at += len(data)
        return data
