"""Reading the settings that the bridge heeds."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

_UNITS = "bkmgtp"


def size(settings: Mapping[str, str], key: str, default: int) -> int:
    """In bytes, from a value such as "128m"."""
    if key not in settings:
        return default
    match = re.fullmatch(rf"(\d+)\s*(?:([{_UNITS}])(?:i?b)?)?", settings[key].strip().lower())
    if not match:
        raise ValueError(f"{key} must be a size such as 128m, not {settings[key]!r}")
    return int(match[1]) << 10 * _UNITS.index(match[2] or "b")


def flag(settings: Mapping[str, str], key: str, default: bool = False) -> bool:
    value = settings.get(key, str(default)).strip().lower()
    if value not in ("true", "false"):
        raise ValueError(f"{key} must be true or false, not {value!r}")
    return value == "true"


def sail_memory(settings: Mapping[str, str]) -> int:
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return size(settings, "vonk.sql.memory", machine // 4)
