"""Finding the files that `SparkContext.addFile` and `--files` have shipped."""

import os

from vonk import _core, _values

__all__ = ["SparkFiles"]


class SparkFiles:
    """Works on the driver and in tasks. It has only class methods."""

    def __init__(self) -> None:
        raise NotImplementedError("SparkFiles has no instances: call SparkFiles.get(name)")

    @classmethod
    def get(cls, filename: str) -> str:
        """The local path of a shipped file."""
        return os.path.abspath(os.path.join(cls.getRootDirectory(), filename))

    @classmethod
    def getRootDirectory(cls) -> str:
        """The local folder that holds all shipped files."""
        if _values.engine:
            return _values.engine.files_folder
        if _core.is_runner():
            return _core.task_files_folder()
        raise RuntimeError("SparkFiles needs a running SparkContext")
