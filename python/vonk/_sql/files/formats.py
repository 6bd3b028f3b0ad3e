"""The formats by name. Each module has a `Reader` and a `Writer`, and is imported at first use."""

from __future__ import annotations

import importlib
import re
from collections.abc import Mapping

from vonk._sql.files.format import Reader, Writer
from vonk.errors import Unsupported

_NAMES = ("parquet", "csv", "json", "text")
_LONG_NAME = re.compile(
    r"(?:com\.databricks\.spark|org\.apache\.spark\.sql(?:\.execution\.datasources)?)\.(\w+)[.\w]*"
)


def canonical(name: str, settings: Mapping[str, str]) -> str:
    name = (name or settings.get("spark.sql.sources.default", "parquet")).lower()
    name = match[1] if (match := _LONG_NAME.fullmatch(name)) else name
    if name not in _NAMES:
        raise Unsupported(
            f"the format {name} is not available: Vonk reads and writes {', '.join(_NAMES)}, "
            "and has none of the connectors that need a JVM"
        )
    return name


def reader(name: str) -> type[Reader]:
    kind: type[Reader] = importlib.import_module(f"{__package__}.{name}").Reader
    return kind


def writer(name: str) -> type[Writer]:
    kind: type[Writer] = importlib.import_module(f"{__package__}.{name}").Writer
    return kind
