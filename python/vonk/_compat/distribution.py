"""What `importlib.metadata` reports of the `pyspark` alias."""

from __future__ import annotations

import os
from importlib.metadata import Distribution
from pathlib import Path

from vonk import _core, _launch


class PySpark(Distribution):
    def read_text(self, filename: str) -> str | None:
        facts = f"Metadata-Version: 2.1\nName: pyspark\nVersion: {_core.SPARK_VERSION}\n"
        return facts if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(_launch.ALIAS, path)
