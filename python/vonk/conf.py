"""An application's settings."""

from __future__ import annotations

from vonk import _core
from vonk._compat import misuse
from vonk._typing import overload

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

__all__ = ["SparkConf"]

# What SparkContext.setSystemProperty has set.
_system_properties: dict[str, str] = {}


def _starting_settings() -> dict[str, str]:
    settings = _core.launch_conf()
    settings.update(item for item in _system_properties.items() if item[0].startswith("spark."))
    return settings


class SparkConf:
    """Settings as text, by key. The setters return the object, so that calls can be chained.

    With `loadDefaults` it starts with what `vonk submit` and spark-defaults.conf have set.
    A context copies its settings when it starts; later changes do not reach it.
    """

    def __init__(self, loadDefaults: bool = True, _jvm: object = None, _jconf: object = None):
        self._conf = _starting_settings() if loadDefaults else {}

    def set(self, key: str, value: object) -> SparkConf:
        if not isinstance(key, str):
            raise TypeError(f"a setting's key must be a str, not {key!r}")
        self._conf[key] = str(value)
        return self

    def setIfMissing(self, key: str, value: object) -> SparkConf:
        return self if key in self._conf else self.set(key, value)

    def setAll(self, pairs: Iterable[tuple[str, object]]) -> SparkConf:
        for key, value in pairs:
            self.set(key, value)
        return self

    def setMaster(self, value: str) -> SparkConf:
        return self.set("spark.master", value)

    def setAppName(self, value: str) -> SparkConf:
        return self.set("spark.app.name", value)

    def setSparkHome(self, value: str) -> SparkConf:
        return self.set("spark.home", value)

    def setExecutorEnv(
        self,
        key: str | None = None,
        value: str | None = None,
        pairs: Iterable[tuple[str, str]] | None = None,
    ) -> SparkConf:
        """Sets one environment variable for tasks, or several."""
        if (key is None) == (pairs is None):
            raise misuse(
                RuntimeError,
                "KEY_VALUE_PAIR_REQUIRED",
                "setExecutorEnv takes either a key and a value, or pairs",
            )
        variables = [(key, value)] if pairs is None else pairs
        return self.setAll((f"spark.executorEnv.{name}", text) for name, text in variables)

    @overload
    def get(self, key: str, defaultValue: None = None) -> str | None: ...
    @overload
    def get(self, key: str, defaultValue: str) -> str: ...
    def get(self, key: str, defaultValue: str | None = None) -> str | None:
        return self._conf.get(key, defaultValue)

    def getAll(self) -> list[tuple[str, str]]:
        return list(self._conf.items())

    def contains(self, key: str) -> bool:
        return key in self._conf

    def toDebugString(self) -> str:
        """One `key=value` line for each setting, sorted by key."""
        return "\n".join(f"{key}={value}" for key, value in sorted(self._conf.items()))
