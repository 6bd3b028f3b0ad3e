"""Hadoop's Configuration, Path and FileSystem, with which programs manage their files."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING, Any
from urllib.parse import quote, unquote

from vonk import _core
from vonk._compat import streams
from vonk._compat.java import Java, JavaClass
from vonk.errors import VonkError

if TYPE_CHECKING:
    from vonk._engine import Engine

_PREFIX = "spark.hadoop."
_PACKAGE = "org.apache.hadoop.fs"
_NOT_IN_URIS = re.compile(r'[\x00-\x1f\x7f-\x9f\s"#%<>?\[\\\]^`{|}]')


class _Entry:
    def __init__(self, key: str, value: str) -> None:
        self.getKey = lambda: key
        self.getValue = lambda: value


class Configuration(Java):
    """The `spark.hadoop.` settings. An engine's changes reach its later RDDs and jobs."""

    def __init__(self, engine: Engine | None = None) -> None:
        super().__init__("org.apache.hadoop.conf.Configuration")
        self._given = engine.conf if engine else {}
        self._changes = engine.hadoop_changes if engine else {}

    def _settings(self) -> dict[str, str]:
        return {**self._given, **self._changes}

    def get(self, key: str, default: str | None = None) -> str | None:
        value = self._settings().get(_PREFIX + key)
        if value is None and key == "fs.defaultFS":
            root, _ = _core.fs_qualify(self._settings(), "/")  # The site files may name one.
            return "file:///" if root == "file:/" else root.rstrip("/")
        return default if value is None else value

    def set(self, key: str, value: object) -> None:
        self._changes[_PREFIX + key] = str(value).lower() if isinstance(value, bool) else str(value)

    setInt = setLong = setBoolean = set

    def unset(self, key: str) -> None:
        self._changes.pop(_PREFIX + key, None)

    def getInt(self, key: str, default: int) -> int:
        return int(self.get(key) or default)

    getLong = getInt

    def getBoolean(self, key: str, default: bool) -> bool:
        return (self.get(key) or str(default)).strip().lower() == "true"

    def __iter__(self) -> Iterator[_Entry]:
        for key, value in self._settings().items():
            if key.startswith(_PREFIX):
                yield _Entry(key.removeprefix(_PREFIX), value)


class _Location(Java):
    """A scheme, an authority and a path, any of which may be empty."""

    def __init__(self, name: str, text: str) -> None:
        super().__init__(name)
        parts = re.fullmatch(r"(?:([A-Za-z][\w+.-]*):)?(?://([^/]*))?(.*)", text, re.DOTALL)
        assert parts
        self._scheme, self._authority, self._path = parts.groups("")

    def _root(self) -> str:
        scheme = self._scheme and f"{self._scheme}:"
        return scheme + (self._authority and f"//{self._authority}")

    def toString(self) -> str:
        return self._root() + self._path

    __str__ = toString

    def equals(self, other: object) -> bool:
        return type(other) is type(self) and str(other) == str(self)

    __eq__ = equals

    def __hash__(self) -> int:
        return hash(str(self))


class URI(_Location):
    def __init__(self, text: str) -> None:
        super().__init__("java.net.URI", text)
        self._text, self._path = text, unquote(self._path)

    def toString(self) -> str:
        return self._text

    __str__ = toString

    def getScheme(self) -> str | None:
        return self._scheme or None

    def getAuthority(self) -> str | None:
        return self._authority or None

    def getPath(self) -> str:
        return self._path


class Path(_Location):
    def __init__(self, first: object, child: object = None) -> None:
        if not isinstance(first, str | _Location) or not str(first) or child == "":
            raise ValueError(f"cannot make a Path from {(first if child is None else child)!r}")
        super().__init__(f"{_PACKAGE}.Path", str(first))
        if isinstance(first, URI):
            self._path = first._path
        if child is not None:
            below = Path(child)
            if below._root():
                self._scheme, self._authority, self._path = below._scheme, below._authority, ""
            self._path = posixpath.join(self._path or "/", below._path)
        self._path = self._path and posixpath.normpath(re.sub("/+", "/", self._path))

    def getName(self) -> str:
        return posixpath.basename(self._path)

    def getParent(self) -> Path | None:
        if self._path in ("", "/"):
            return None
        return Path(self._root() + (posixpath.dirname(self._path) or "."))

    def suffix(self, text: str) -> Path:
        return Path(f"{self}{text}")

    def toUri(self) -> URI:
        escaped = _NOT_IN_URIS.sub(lambda found: quote(found[0]), self._path)
        return URI(self._root() + escaped)

    def getFileSystem(self, conf: Configuration) -> FileSystem:
        return FileSystem(conf, self)


class FileStatus(Java):
    def __init__(self, path: str, size: int, modified_ms: int, is_folder: bool) -> None:
        super().__init__(f"{_PACKAGE}.FileStatus")
        self._path, self._size, self._modified_ms = path, size, modified_ms
        self._is_folder = is_folder

    def getPath(self) -> Path:
        return Path(self._path)

    def getLen(self) -> int:
        return self._size

    def getModificationTime(self) -> int:
        return self._modified_ms

    def isDirectory(self) -> bool:
        return self._is_folder

    isDir = isDirectory

    def isFile(self) -> bool:
        return not self._is_folder


class _Statuses(Java):
    def __init__(self, statuses: list[FileStatus]) -> None:
        super().__init__(f"{_PACKAGE}.RemoteIterator")
        remaining = statuses[::-1]
        self.hasNext = lambda: bool(remaining)
        self.next = remaining.pop


class _Summary(Java):
    def __init__(self, files: list[FileStatus]) -> None:
        super().__init__(f"{_PACKAGE}.ContentSummary")
        self.getLength = lambda: sum(file.getLen() for file in files)
        self.getFileCount = lambda: len(files)


class FileSystem(Java):
    """A path without a scheme is on the store of `home`, if that names one."""

    def __init__(self, conf: Configuration, home: _Location | None = None) -> None:
        super().__init__(f"{_PACKAGE}.FileSystem")
        self._conf = conf
        self._scheme = home._scheme.lower() if home else ""
        names_store = home and self._scheme and (home._authority or self._scheme == "file")
        self._home = {_PREFIX + "fs.defaultFS": f"{home._root()}/"} if home and names_store else {}

    def _ask(self, function: Any, *paths: Path) -> Any:
        texts = []
        for path in paths:
            if not isinstance(path, Path):
                raise TypeError(f"expected one of Hadoop's Path objects, not {type(path).__name__}")
            # As in hdfs:///, whose host is the default one: that must never become a local path.
            needs_scheme = self._scheme and not self._home and not path._scheme
            texts.append(f"{self._scheme}:{path}" if needs_scheme else str(path))
        return function({**self._conf._settings(), **self._home}, *texts)

    def _call(self, function: Any, *paths: Path) -> list[FileStatus]:
        return [FileStatus(*row[:4]) for row in self._ask(function, *paths)[1]]

    def makeQualified(self, path: Path) -> Path:
        return Path(self._ask(_core.fs_qualify, path)[0])

    def getUri(self) -> URI:
        root = self.makeQualified(Path("/"))._root()
        return URI("file:///" if root == "file:" else root)

    def exists(self, path: Path) -> bool:
        return bool(self._call(_core.fs_stat, path))

    def isFile(self, path: Path) -> bool:
        return any(status.isFile() for status in self._call(_core.fs_stat, path))

    def isDirectory(self, path: Path) -> bool:
        return any(status.isDirectory() for status in self._call(_core.fs_stat, path))

    def getFileStatus(self, path: Path) -> FileStatus:
        for status in self._call(_core.fs_stat, path):
            return status
        raise VonkError(f"FileNotFoundException: {path} does not exist")

    def listStatus(self, path: Path) -> list[FileStatus]:
        status = self.getFileStatus(path)
        return [status] if status.isFile() else self._call(_core.fs_list, path)

    def globStatus(self, pattern: Path) -> list[FileStatus] | None:
        """None for a missing path that has no wildcard."""
        found = self._call(_core.fs_glob, pattern)
        return found if found or re.search(r"[*?\[{]", str(pattern)) else None

    def _files(self, path: Path, recursive: bool) -> list[FileStatus]:
        files = []
        for status in self.listStatus(path):
            if status.isFile():
                files.append(status)
            elif recursive:
                files += self._files(status.getPath(), True)
        return files

    def listFiles(self, path: Path, recursive: bool) -> _Statuses:
        return _Statuses(self._files(path, recursive))

    def getContentSummary(self, path: Path) -> _Summary:
        return _Summary(self._files(path, True))

    def mkdirs(self, path: Path) -> bool:
        if self.isFile(path):
            raise VonkError(f"cannot make the folder {path}: it is a file")
        self._call(_core.fs_make_folders, path)
        return True

    def delete(self, path: Path, recursive: bool = True) -> bool:
        if not self.exists(path):
            return False
        if not recursive and self.isDirectory(path) and self.listStatus(path):
            raise VonkError(f"the folder {path} is not empty")
        self._call(_core.fs_delete, path)
        return True

    def rename(self, source: Path, goal: Path) -> bool:
        """Into `goal` if that is a folder. False if that would replace something."""
        self.getFileStatus(source)
        if self.isDirectory(goal):
            goal = _inside(goal, source)
        parent = goal.getParent()
        if parent is None or self.exists(goal):
            return False
        self.mkdirs(parent)
        self._call(_core.fs_rename, source, goal)
        return True

    def _prepare_file(self, path: Path, overwrite: bool) -> Path:
        if self.isDirectory(path) or (not overwrite and self.exists(path)):
            raise VonkError(f"FileAlreadyExistsException: {path} already exists")
        return self.makeQualified(path)

    def open(self, path: Path, buffer_size: int = 0) -> streams.Input:
        """A remote file is fetched whole."""
        status = self.getFileStatus(path)
        if status.isDirectory():
            raise VonkError(f"FileNotFoundException: {path} is a folder")
        whole = status.getPath()
        if whole._scheme == "file":
            return streams.Input(streams.open_file(whole._path, "rb"))
        copy = streams.scratch_file()
        self._call(_core.fs_copy, whole, Path(f"file:{copy.name}"))
        return streams.Input(copy)

    def create(self, path: Path, overwrite: object = True, *tuning: object) -> streams.Output:
        """A remote file is written to a scratch file, which is then uploaded whole."""
        whole = self._prepare_file(path, overwrite is not False)
        if whole._scheme == "file":
            self.mkdirs(Path(whole, ".."))
            return streams.Output(streams.open_file(whole._path, "wb"))
        draft = streams.scratch_file(named=False)
        return streams.Output(
            draft,
            lambda: self._call(_core.fs_copy, _path_of(draft), whole),
            appendable=whole._scheme not in ("s3", "s3a"),
        )

    def createNewFile(self, path: Path) -> bool:
        if self.exists(path):
            return False
        self.create(path).close()
        return True

    def _copy(self, source: FileStatus, target: FileSystem, goal: Path, overwrite: bool) -> None:
        if source.isFile():
            self._call(_core.fs_copy, source.getPath(), target._prepare_file(goal, overwrite))
            return
        target.mkdirs(goal)
        for child in self.listStatus(source.getPath()):
            self._copy(child, target, _inside(goal, child.getPath()), overwrite)

    def copyFromLocalFile(self, *arguments: Any) -> None:
        """([delete the source, [overwrite,]] source, goal)"""
        *flags, source, goal = arguments
        local = _local_file_system(self._conf)
        _copy(local, source, self, goal, *(flags or [False]), self._conf)

    def copyToLocalFile(self, *arguments: Any) -> None:
        """([delete the source,] source, goal[, skip checksums])"""
        source, goal = (path for path in arguments if isinstance(path, Path))
        local = _local_file_system(self._conf)
        _copy(self, source, local, goal, arguments[0] is True, self._conf)

    def close(self) -> None:
        pass


def _path_of(file: IO[bytes]) -> Path:
    return Path(f"file:/proc/self/fd/{file.fileno()}")


def _inside(folder: Path, namesake: Path) -> Path:
    return Path(folder, "./" + namesake.getName())  # The dot keeps a colon from making a scheme.


def _copy(
    origin: FileSystem, source: Path, target: FileSystem, goal: Path, moves: bool, *rest: object
) -> bool:
    """FileUtil.copy, whose last arguments are ([overwrite,] settings)."""
    status = origin.getFileStatus(source)
    goal = target.makeQualified(_inside(goal, source) if target.isDirectory(goal) else goal)
    if f"{goal}/".startswith(f"{status.getPath()}/"):
        raise VonkError(f"cannot copy {source} onto or into itself")
    origin._copy(status, target, goal, overwrite=rest[0] is not False)
    return origin.delete(source) if moves else True


def _file_system(first: Any, conf: Configuration | None = None) -> FileSystem:
    return FileSystem(first) if conf is None else FileSystem(conf, first)


def _local_file_system(conf: Configuration) -> FileSystem:
    return FileSystem(conf, URI("file:/"))


CLASSES = (
    JavaClass("java.net.URI", URI, create=URI),
    JavaClass("org.apache.hadoop.conf.Configuration", lambda: Configuration()),
    JavaClass(f"{_PACKAGE}.Path", Path),
    JavaClass(f"{_PACKAGE}.FileSystem", get=_file_system, getLocal=_local_file_system),
    JavaClass(f"{_PACKAGE}.FileUtil", copy=_copy),
)
