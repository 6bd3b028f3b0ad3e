"""Java's patterns of dates and times, such as yyyy-MM-dd HH:mm, and Spark's time zones."""

from __future__ import annotations

import datetime
import functools
import re
import zoneinfo
from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from vonk.errors import Unsupported

_MONTHS = """January February March April May June July August September October November
    December""".split()  # noqa: SIM905
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905
_OFFSET = r"Z|[+-]\d\d?(?::?\d\d)?"
_ZONE = rf"{_OFFSET}|(?:UTC|GMT)(?:{_OFFSET})?|[A-Za-z]+/[\w/+-]+|[A-Z]{{3}}"
_JAVA_ZONES = {  # The common ones of Java's short names that the tz database lacks.
    "AET": "Australia/Sydney",
    "CST": "America/Chicago",
    "CTT": "Asia/Shanghai",
    "IST": "Asia/Kolkata",
    "JST": "Asia/Tokyo",
    "PST": "America/Los_Angeles",
}
_NUMBERS = {"M": "month", "L": "month", "d": "day", "H": "hour", "m": "minute", "s": "second"}
_CLOCK = (
    r"(?P<hour>\d\d?)(?::(?P<minute>\d\d?)(?::(?P<second>\d\d?)(?:\.(?P<fraction>\d*))?)?)?"
    rf" ?(?P<zone>{_ZONE})?"
)
_ISO = re.compile(
    rf"(?P<year>\d{{4}})(?:-(?P<month>\d\d?)(?:-(?P<day>\d\d?)(?:[ T]{_CLOCK})?)?)?", re.ASCII
)
_ISO_PARTS = {"year": "", "month": "-", "day": "-", "hour": " ", "minute": ":", "second": ":"}
_TIME_OF_DAY = re.compile(r"T?(\d\d?:.*)")

Printer = Callable[[datetime.datetime], str]


@functools.cache
def zone_named(name: str) -> datetime.tzinfo:
    if match := re.fullmatch(r"(?:UTC|GMT)?(?:Z|([+-])(\d\d?):?(\d\d)?)?", name):
        offset = datetime.timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
        return datetime.timezone(-offset if match[1] == "-" else offset)
    try:
        return zoneinfo.ZoneInfo(_JAVA_ZONES.get(name, name))
    except zoneinfo.ZoneInfoNotFoundError:
        raise ValueError(f"there is no time zone {name!r}") from None


def _moment(match: re.Match[str] | None) -> datetime.datetime:
    if match is None:
        raise ValueError("the text is not of the pattern")
    parts = {name: text for name, text in match.groupdict().items() if text}
    hour = int(parts.get("hour", 0))
    if "clock" in parts:
        hour = int(parts["clock"]) % 12 + (12 if parts.get("half", "").upper() == "PM" else 0)
    month = parts.get("month", "1")
    return datetime.datetime(
        int(parts.get("year", 1970)) + (2000 if len(parts.get("year", "")) == 2 else 0),
        int(month) if month.isdigit() else [m[:3] for m in _MONTHS].index(month[:3].title()) + 1,
        int(parts.get("day", 1)),
        hour,
        int(parts.get("minute", 0)),
        int(parts.get("second", 0)),
        int(parts.get("fraction", "")[:6].ljust(6, "0")),
        zone_named(parts["zone"]) if "zone" in parts else None,
    )


def parse_iso(text: str) -> datetime.datetime:
    """A date, or a date and a time, in the forms that Spark reads without a pattern."""
    return _moment(_ISO.fullmatch(text.strip()))


def dated(text: str, zone: datetime.tzinfo) -> str:
    """Spark takes a time of day for one of today."""
    match = _TIME_OF_DAY.fullmatch(text.strip())
    return f"{datetime.datetime.now(zone).date()} {match[1]}" if match else text


class _Field(NamedTuple):
    reads: str  # A regular expression.
    prints: Printer


def _offset_text(moment: datetime.datetime, letter: str, width: int) -> str:
    text = moment.strftime("%z")[:5]
    if letter == "X" and text == "+0000":
        return "Z"
    if letter != "Z" and width >= 3:
        return f"{text[:3]}:{text[3:]}"
    return text.removesuffix("00") if letter != "Z" and width == 1 else text


def _names(names: list[str], width: int) -> list[str]:
    return names if width > 3 else [name[:3] for name in names]


def _field(letter: str, width: int, is_lenient: bool) -> _Field:
    digits = r"\d{1,2}" if width == 1 or is_lenient else rf"\d{{{width}}}"
    match letter:
        case "y" if width == 2:
            return _Field(r"(?P<year>\d\d)", lambda t: f"{t.year % 100:02}")
        case "y":
            return _Field(r"(?P<year>\d{4})", lambda t: f"{t.year:0{width}}")
        case "M" | "L" if width > 2:
            months = _names(_MONTHS, width)
            return _Field(f"(?P<month>(?i:{'|'.join(months)}))", lambda t: months[t.month - 1])
        case "E":
            days = _names(_DAYS, width)
            return _Field(f"(?i:{'|'.join(days)})", lambda t: days[t.weekday()])
        case "h":
            return _Field(f"(?P<clock>{digits})", lambda t: f"{t.hour % 12 or 12:0{width}}")
        case "a":
            return _Field("(?P<half>(?i:AM|PM))", lambda t: "AM" if t.hour < 12 else "PM")
        case "S":
            fraction = rf"(?P<fraction>\d{{1,{width}}})"
            return _Field(fraction, lambda t: f"{t.microsecond:06}000"[:width])
        case "X" | "x" | "Z":
            return _Field(f"(?P<zone>{_OFFSET})", lambda t: _offset_text(t, letter, width))
        case "z" | "V":
            named: Printer = lambda t: str(t.tzinfo if letter == "V" else t.tzname())
            return _Field(f"(?P<zone>{_ZONE})", named)
        case _ if letter in _NUMBERS:
            name = _NUMBERS[letter]
            return _Field(f"(?P<{name}>{digits})", lambda t: f"{getattr(t, name):0{width}}")
    raise Unsupported(f"Vonk's patterns of dates in files have no letter {letter}")


def _literal(text: str) -> _Field:
    return _Field(re.escape(text), lambda moment: text)


class Pattern:
    """A lenient one reads as Spark 2 did: with no need of leading zeros, and up to its own end."""

    def __init__(self, text: str, is_lenient: bool = False) -> None:
        self.text, self._is_lenient = text, is_lenient
        self._fields = []
        for match in re.finditer(r"([A-Za-z])\1*|'((?:[^']|'')*)'|.", text):
            if match[1]:
                self._fields.append(_field(match[1], len(match[0]), is_lenient))
            elif match[0] in "[]":
                self._fields.append(_Field("(?:" if match[0] == "[" else ")?", lambda t: ""))
            elif match[2] is not None:
                self._fields.append(_literal(match[2].replace("''", "'") or "'"))
            else:
                self._fields.append(_literal(match[0]))

    def __reduce__(self) -> tuple[type, tuple[str, bool]]:
        return Pattern, (self.text, self._is_lenient)

    @functools.cached_property
    def _expression(self) -> re.Pattern[str]:
        rest = ".*" if self._is_lenient else ""
        return re.compile("".join(field.reads for field in self._fields) + rest, re.ASCII)

    def as_iso(self, texts: pa.Array) -> pa.Array | None:
        """The same moments for Arrow to read, if they all match and the pattern is of numbers."""
        if not {"year", "month", "day"} <= self._expression.groupindex.keys() <= _ISO_PARTS.keys():
            return None
        found = pc.extract_regex(texts, rf"\A(?:{self._expression.pattern})\z")
        if found.null_count > texts.null_count:
            return None
        pieces: list[pa.Array | str] = []
        for name, before in _ISO_PARTS.items():
            is_there = name in self._expression.groupindex
            pieces += (
                before,
                pc.ascii_lpad(pc.struct_field(found, name), 2, "0") if is_there else "00",
            )
        return pc.binary_join_element_wise(*pieces, "")

    def parse(self, text: str) -> datetime.datetime:
        return _moment(self._expression.fullmatch(text))

    def print(self, moment: datetime.datetime) -> str:
        return "".join([field.prints(moment) for field in self._fields])
