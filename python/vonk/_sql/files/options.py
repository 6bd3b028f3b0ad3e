"""The options of a reader or a writer. One that nothing takes is an error."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from pyspark.errors import IllegalArgumentException

from vonk.errors import Unsupported

# Programs give these to every format alike, and Spark too ignores them where they have no meaning.
_COMMON = {
    *("charset", "compression", "dateformat", "delimiter", "encoding", "escape", "header"),
    *("inferschema", "mergeschema", "mode", "multiline", "nullvalue", "overwriteschema", "quote"),
    *("sep", "timestampformat"),
}
# Old programs give these to the package spark-csv, and Spark has ignored them since it took it in.
_OBSOLETE = {"parserlib", "quotemode", "treatemptyvaluesasnulls", "wholefile"}


class Options:
    """Names are in any letter case. `settings` are the session's, which give some defaults."""

    def __init__(self, given: Mapping[str, str], settings: Mapping[str, str]) -> None:
        self._given = {name.lower(): (name, value) for name, value in given.items()}
        self._taken: set[str] = set()
        self.settings = settings

    def get(self, *names: str) -> str | None:
        """By any of its names."""
        keys = [name.lower() for name in names]
        self._taken.update(keys)
        return next((self._given[key][1] for key in keys if key in self._given), None)

    def text(self, name: str, default: str, setting: str = "") -> str:
        value = self.get(name)
        return self.settings.get(setting, default) if value is None else value

    def choice(self, name: str, choices: Collection[str], default: str, setting: str = "") -> str:
        value = self.text(name, default, setting)
        if value.lower() not in choices:
            raise IllegalArgumentException(
                f"the option {name} must be one of {', '.join(choices)}, not {value!r}"
            )
        return value.lower()

    def flag(self, name: str, default: bool = False, setting: str = "") -> bool:
        return self.choice(name, ("true", "false"), str(default), setting) == "true"

    def number(self, name: str, default: float, setting: str = "") -> float:
        value = self.text(name, str(default), setting)
        try:
            return float(value)
        except ValueError:
            raise IllegalArgumentException(
                f"the option {name} must be a number, not {value!r}"
            ) from None

    def character(self, name: str, default: str) -> str:
        """Or "", for none."""
        value = self.text(name, default).replace("\0", "")
        if len(value) > 1:
            raise IllegalArgumentException(f"the option {name} must be one character: {value!r}")
        return value

    def only(self, name: str, value: str) -> None:
        """For an option of which one value is implemented."""
        if (given := self.text(name, value)).lower() != value.lower():
            raise Unsupported(f"the option {name} can only be {value}, not {given!r}")

    def refuse_the_rest(self, action: str) -> None:
        for key, (name, _) in self._given.items():
            if key not in self._taken | _COMMON | _OBSOLETE:
                raise Unsupported(f"Vonk has no option {name} for {action}")
