"""What the driver shares with tasks: variables, files and the checkpoint folder."""

from __future__ import annotations

import os
import sys
from itertools import count

from vonk import _core, _launch
from vonk.accumulators import (
    COMPLEX_ACCUMULATOR_PARAM,
    FLOAT_ACCUMULATOR_PARAM,
    INT_ACCUMULATOR_PARAM,
    Accumulator,
)
from vonk.context._base import Base

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from vonk._typing import T
    from vonk.accumulators import AccumulatorParam
    from vonk.broadcast import Broadcast
    from vonk.context._sources import Path

_accumulator_ids = count()
_NUMBER_PARAMS: dict[type, AccumulatorParam[Any]] = {
    int: INT_ACCUMULATOR_PARAM,
    float: FLOAT_ACCUMULATOR_PARAM,
    complex: COMPLEX_ACCUMULATOR_PARAM,
}


class Sharing(Base):
    PACKAGE_EXTENSIONS = (".zip", ".egg", ".jar")

    def broadcast(self, value: T) -> Broadcast[T]:
        """Ships a snapshot of a large value once, rather than with each function that uses it."""
        from vonk.broadcast import Broadcast

        return Broadcast._of(self._engine, value)

    def accumulator(
        self, value: T, accum_param: AccumulatorParam[T] | None = None
    ) -> Accumulator[T]:
        """A variable that tasks can add to. Any type but a number needs an `accum_param`."""
        if accum_param is None:
            matches = (param for kind, param in _NUMBER_PARAMS.items() if isinstance(value, kind))
            accum_param = next(matches, None)
        if accum_param is None:
            raise TypeError(f"to accumulate a {type(value).__name__}, give an AccumulatorParam")
        return Accumulator(next(_accumulator_ids), value, accum_param)

    def addFile(self, path: Path, recursive: bool = False) -> None:
        """Ships a file or URL, or with `recursive` a folder, for `SparkFiles.get` to find."""
        kind = _core.FILE_TREE if recursive else _core.FILE_PLAIN
        self._engine.driver.add_file(kind, os.fsdecode(path))
        sys.path_importer_cache.pop(self._engine.files_folder, None)

    def addPyFile(self, path: Path) -> None:
        """Ships a module or a zip file of packages, for the driver and tasks to import."""
        self._engine.driver.add_file(_core.FILE_CODE, os.fsdecode(path))
        self._import_from(os.fsdecode(path))

    def addArchive(self, path: Path) -> None:
        """Ships an archive and unpacks it, under its own name or the one after a `#`."""
        self._engine.driver.add_file(_core.FILE_ARCHIVE, os.fsdecode(path))

    def _ship_code(self, paths: Iterable[str]) -> None:
        sys.path.insert(1, self._engine.files_folder)
        if self._engine.conf.get("spark.submit.pyFiles"):
            for source in self._engine.driver.list_files(_core.FILE_CODE):
                self._import_from(source)
        for path in paths:
            self.addPyFile(path)

    def _import_from(self, source: str) -> None:
        name = os.path.basename(source.rstrip("/"))
        _launch.add_to_path(os.path.join(self._engine.files_folder, name))

    @property
    def listFiles(self) -> list[str]:
        """The sources of all shipped files."""
        driver = self._engine.driver
        return driver.list_files(_core.FILE_PLAIN) + driver.list_files(_core.FILE_CODE)

    @property
    def listArchives(self) -> list[str]:
        return self._engine.driver.list_files(_core.FILE_ARCHIVE)

    def setCheckpointDir(self, dirName: Path) -> None:
        """Checkpoints go to a new folder within this one, which every executor must reach."""
        engine = self._engine
        if not os.fsdecode(dirName):
            raise ValueError("the checkpoint folder's path is empty")
        folder = f"{os.fsdecode(dirName).rstrip('/')}/{os.urandom(16).hex()}"
        settings = {**engine.conf, **engine.hadoop_changes}
        engine.checkpoint_folder, _ = _core.fs_make_folders(settings, folder)

    def getCheckpointDir(self) -> str | None:
        return self._engine.checkpoint_folder
