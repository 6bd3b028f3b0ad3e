"""The loggers of log4j and SLF4J, which write to Vonk's log."""

from __future__ import annotations

import functools
import sys
from typing import Any

from vonk import _core
from vonk._compat.java import Java, JavaClass

_NAMES = ("ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF")
_ENGINES_LOGGERS = ("root", "org", "org.apache", "org.apache.spark")


class _Level(str):
    def toString(self) -> str:
        return str(self)


def _engines_level() -> _Level:
    return _Level(next(filter(_core.is_logged, ("DEBUG", "INFO", "WARN", "ERROR")), "OFF"))


class _Logger(Java):
    """The root logger and those above Spark's own set the level of Vonk's log."""

    def __init__(self, name: str) -> None:
        super().__init__("org.apache.log4j.Logger")
        self._logger = name
        self._level: _Level | None = None

    def getName(self) -> str:
        return self._logger

    def getLevel(self) -> _Level | None:
        return _engines_level() if self._logger == "root" else self._level

    def getEffectiveLevel(self) -> _Level:
        return self.getLevel() or _engines_level()

    def setLevel(self, level: str | None) -> None:
        if self._logger != "root":
            self._level = _Level(level) if level else None
        if level and self._logger in _ENGINES_LOGGERS:
            _core.set_log_level(level)

    def isEnabledFor(self, level: str) -> bool:
        return _NAMES.index(level) >= _NAMES.index(self.getEffectiveLevel())

    def log(self, level: str, message: object, cause: object = None) -> None:
        text = f"{self._logger}: {message}" + (f": {cause}" if cause else "")
        if self._level is None:
            _core.log(level, text)
        elif self.isEnabledFor(level):
            print(f"{level} {text}", file=sys.stderr)

    def __getattr__(self, member: str) -> Any:
        if member.islower() and member.upper() in _NAMES:
            return functools.partial(self.log, member.upper())
        for name in _NAMES:
            if member == f"is{name.title()}Enabled":
                return functools.partial(self.isEnabledFor, name)
        return super().__getattr__(member)


_logger_named = functools.cache(_Logger)

_LEVEL_MEMBERS = {"toLevel": lambda name: _Level(name.upper()), **{n: _Level(n) for n in _NAMES}}
_MANAGER_MEMBERS = {
    "getLogger": lambda name: _logger_named(str(name)),
    "getRootLogger": lambda: _logger_named("root"),
}
CLASSES = (
    JavaClass("org.apache.logging.log4j.Level", **_LEVEL_MEMBERS),
    JavaClass("org.apache.logging.log4j.LogManager", **_MANAGER_MEMBERS),
    JavaClass("org.apache.log4j.Level", **_LEVEL_MEMBERS),
    JavaClass("org.apache.log4j.LogManager", **_MANAGER_MEMBERS),
    JavaClass("org.apache.log4j.Logger", **_MANAGER_MEMBERS),
    JavaClass("org.slf4j.LoggerFactory", getLogger=_MANAGER_MEMBERS["getLogger"]),
)
