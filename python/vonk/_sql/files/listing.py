"""Finding a table's files, and the columns that their folders stand for, as in day=2024-01-31."""

from __future__ import annotations

import datetime
import fnmatch
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple
from urllib.parse import unquote

from pyspark.errors import IllegalArgumentException
from pyspark.sql import types

from vonk._sql import settings
from vonk._sql.errors import refusal
from vonk._sql.files import parsing, times
from vonk._sql.files.options import Options
from vonk._sql.files.storage import Entry, Storage

NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_UNSAFE = re.compile(r"""[\x01-\x1f"#%'*/:=?\\\x7f{\[\]^]""")
_INFERRED_TIMES = {"dateFormat": "yyyy-MM-dd", "timestampFormat": "yyyy-MM-dd HH:mm:ss[.S]"}
_GLOB = re.compile(r"[*?\[\]{}\\]")


class File(NamedTuple):
    path: str
    size: int
    version: bytes
    folders: dict[str, str | None]  # The text of each partition column.


def folder_name(column: str, text: str | None) -> str:
    escaped = functools.partial(_UNSAFE.sub, lambda match: f"%{ord(match[0]):02X}")
    return f"{escaped(column)}={escaped(text) if text else NULL_FOLDER}"


def is_hidden(name: str) -> bool:
    is_private = name.startswith("_") and "=" not in name
    return is_private or name.startswith(".") or name.endswith("._COPYING_")


def files_under(storage: Storage, folder: str) -> Iterator[Entry]:
    for entry in storage.entries(folder):
        if not is_hidden(entry.name):
            yield from files_under(storage, entry.path) if entry.is_folder else [entry]


def _folders(path: str, base: str) -> dict[str, str | None]:
    names = path.removeprefix(base).split("/")[:-1] if path.startswith(f"{base}/") else []
    pairs = [name.split("=", 1) for name in names if "=" in name]
    return {unquote(key): None if text == NULL_FOLDER else unquote(text) for key, text in pairs}


def _alternatives(glob: str) -> list[str]:
    match = re.search(r"\{([^{}]*)\}", glob)
    if not match:
        return [glob.replace("[^", "[!")]
    options = (glob[: match.start()] + each + glob[match.end() :] for each in match[1].split(","))
    return [expanded for option in options for expanded in _alternatives(option)]


def _filter(options: Options) -> Callable[[Entry], bool]:
    globs = _alternatives(options.text("pathGlobFilter", "*"))
    zone = times.zone_named(options.text("timeZone", "UTC", "spark.sql.session.timeZone"))

    def bound_ms(name: str, default: float) -> float:
        if (text := options.get(name)) is None:
            return default
        moment: datetime.datetime = times.parse_iso(text)
        return moment.replace(tzinfo=moment.tzinfo or zone).timestamp() * 1000

    after, before = bound_ms("modifiedAfter", -1), bound_ms("modifiedBefore", float("inf"))
    return lambda entry: (
        after < entry.modified_ms < before
        and any(fnmatch.fnmatchcase(entry.name, glob) for glob in globs)
    )


def _roots(storage: Storage, path: str) -> list[Entry]:
    found = storage.glob(path) if _GLOB.search(path) else []
    if found := found or [*filter(None, [storage.stat(path)])]:
        return found
    raise refusal("PATH_NOT_FOUND", f"Path does not exist: {storage.qualify(path)}.")


def find(storage: Storage, paths: Sequence[str], options: Options) -> list[File]:
    is_wanted, is_recursive = _filter(options), options.flag("recursiveFileLookup")
    base = options.get("basePath")
    base = base and storage.qualify(base)
    found, is_direct = [], []
    if "" in paths:
        raise IllegalArgumentException("a path cannot be empty")
    for root in (root for path in paths for root in _roots(storage, path)):
        if not root.is_folder and is_hidden(root.name):
            continue
        for entry in files_under(storage, root.path) if root.is_folder else [root]:
            if is_wanted(entry):
                folders = {} if is_recursive else _folders(entry.path, base or root.path)
                found.append(File(*entry.as_input(), folders))
                is_direct.append("/" not in entry.path.removeprefix(root.path)[1:])
    if any(file.folders for file in found):  # As in Spark, a file beside the folders is left out.
        found = [file for file, direct in zip(found, is_direct) if file.folders or not direct]
    elif not is_recursive:
        found = [*compress(found, is_direct)]
    layouts = {(*map(str.lower, file.folders),): file.path for file in found}
    if len(layouts) > 1:
        raise refusal(
            "CONFLICTING_PARTITION_COLUMN_NAMES",
            "The files are not all in folders of the same "
            f"columns: {' and '.join([*layouts.values()][:2])}.",
        )
    return found


def partition_fields(files: list[File], options: Options) -> list[types.StructField]:
    parser = parsing.Parser(Options(_INFERRED_TIMES, {}))
    key = "spark.sql.sources.partitionColumnTypeInference.enabled"
    fields = []
    for at, name in enumerate(files[0].folders if files else ()):
        texts = {[*file.folders.values()][at] for file in files}
        kinds = (parser.type_of(text) for text in texts if text is not None)
        kind = functools.reduce(parsing.wider, kinds, types.NullType())
        if kind == types.BooleanType() or not settings.flag(options.settings, key, True):
            kind = types.StringType()
        fields.append(types.StructField(name, kind))
    return fields
