"""Functions of dates and times."""

from __future__ import annotations

import re
from collections.abc import Callable

from vonk._sql.differences import common_type
from vonk._sql.differences.calls import Call, Edit
from vonk._sql.differences.entries import (
    FIRST,
    SECOND,
    Difference,
    Kinds,
    all_of,
    always,
    casts,
    has,
    refuse,
)

_DATE_UNITS = ("year", "yyyy", "yy", "quarter", "month", "mon", "mm", "week")
_IN_THE_MORNING = Edit(arguments={0: "concat({0}, ' AM')", 1: "concat({0}, ' a')"})
_ON_THE_CLOCK = "unix_micros(from_utc_timestamp(cast({%d} as timestamp), current_timezone()))"
_OFFSET = re.compile(r"(?:GMT|UTC)?([-+])(\d\d?)(?::(\d\d))?")


def _unit_is(*units: str) -> Callable[[Call], bool]:
    """The first argument is a word or a string."""
    spellings = {*units, *(f"'{unit}'" for unit in units)}
    return lambda call: any(each.words & spellings for each in call.arguments[:1])


def _from_seconds(call: Call, kinds: Kinds) -> str | None:
    return "cast({0} as timestamp)" if common_type.is_number(kinds[0]) else None


def _by_offset(call: Call, kinds: Kinds) -> str | None:
    if not (offset := _OFFSET.fullmatch(str(call.values()[1]))):
        return None
    sign = "+" if (offset[1] == "+") == (call.name == "from_utc_timestamp") else "-"
    interval = f"make_dt_interval(0, {int(offset[2])}, {int(offset[3] or 0)})"
    return f"(cast({{0}} as timestamp) {sign} {interval})"


def _whole_days(call: Call, kinds: Kinds) -> str:
    """Sail counts the midnights between."""
    start, end = (_ON_THE_CLOCK % at for at in (1, 2))
    seconds = 86400 * (7 if _unit_is("week")(call) else 1)
    return f"((({end} - {start}) div 1000000) div {seconds})"


def _part_of_interval(call: Call, kinds: Kinds) -> str | None:
    """Sail gives the whole interval in that unit."""
    cycle = 24 if _unit_is("hour", "hours")(call) else 60
    return f"cast(({{call}} % {cycle}) as tinyint)" if kinds[0].startswith("interval") else None


def _has_hour_without_half(call: Call) -> bool:
    letters = {*re.sub("'[^']*'", "", str(call.values()[-1]))}
    return has(2)(call) and "h" in letters and "a" not in letters


def _has_zone_name(call: Call) -> bool:
    return "z" in re.sub("'[^']*'", "", str(call.values()[-1]))


DIFFERENCES = [
    Difference("weekday", "weekday(day)", always("pmod({call}, 7)")),
    Difference(
        "date_part datepart extract",
        "date_part('dow', day)",
        always("dayofweek({1})"),
        concerns=_unit_is("dow", "dayofweek"),
    ),
    Difference(
        "date_part datepart extract",
        "extract(hour from t - timestamp '2020-01-01')",
        _part_of_interval,
        SECOND,
        _unit_is("hour", "hours", "minute", "minutes"),
    ),
    Difference(
        "date_diff datediff", "datediff(t, day)", always("cast({call} as int)"), None, has(2)
    ),
    Difference(
        "date_diff datediff timestampdiff",
        "timestampdiff(day, day, t)",
        _whole_days,
        concerns=lambda call: has(3)(call) and _unit_is("day", "week")(call),
    ),
    Difference(
        "date_trunc",
        "date_trunc('month', day)",
        always(Edit(arguments={1: "cast({0} as timestamp)"})),
        concerns=has(2),
    ),
    Difference(
        "trunc",
        "trunc(day, 'day')",
        always("cast(null as date)"),
        concerns=lambda call: (call.values()[-1] or "year").lower() not in _DATE_UNITS,
    ),
    Difference("date_format", "NY date_format(t, 'z')", refuse, concerns=_has_zone_name),
    Difference(
        "from_utc_timestamp to_utc_timestamp",
        "from_utc_timestamp(t, '+02:00')",
        _by_offset,
        None,
        has(2),
    ),
    Difference(
        "to_timestamp try_to_timestamp unix_timestamp",
        "to_timestamp(concat('2024-01-0', id, ' 03:00:00'), 'yyyy-MM-dd hh:mm:ss')",
        lambda call, kinds: _IN_THE_MORNING if kinds[0] == "string" else None,
        FIRST,
        _has_hour_without_half,
    ),
    Difference(
        "try_to_date",
        "try_to_date(s)",
        lambda call, kinds: f"cast(try_to_timestamp({all_of(call)}) as date)",
    ),
    Difference(
        "timestamp_seconds to_timestamp try_to_timestamp",
        "to_timestamp(l)",
        _from_seconds,
        FIRST,
        has(1),
    ),
    Difference(
        "from_unixtime",
        "from_unixtime(n)",
        lambda call, kinds: casts(kinds, {"string": "bigint"}.get),
        FIRST,
    ),
]
