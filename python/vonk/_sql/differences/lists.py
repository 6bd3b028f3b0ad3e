"""The differences in calls, by function, for each of the passes that `amender` makes."""

from __future__ import annotations

from vonk._sql.differences import arithmetic, draws, functions, guards, steps, syntax, udfs
from vonk._sql.differences.entries import Difference
from vonk._sql.differences.functions import conversions, lenient

ByName = dict[str, list[Difference]]


def _by_name(*differences: Difference) -> ByName:
    found: ByName = {}
    for difference in differences:
        for name in difference.names.split():
            found.setdefault(name, []).append(difference)
    return found


_WITH_TYPES = [each for each in functions.DIFFERENCES if each.typed]
_WITHOUT_TYPES = [each for each in functions.DIFFERENCES if not each.typed]

CASTS = _by_name(conversions.CASTS)
LENIENT = _by_name(*lenient.DIFFERENCES)
UNTYPED = _by_name(*_WITHOUT_TYPES, guards.CONNECTIVES)
FROM_TEXT = _by_name(conversions.FROM_TEXT)
DAYS_AS_NUMBER = _by_name(arithmetic.DAYS_AS_NUMBER)
TYPED = _by_name(*_WITH_TYPES, arithmetic.INTERVALS)
TYPED_WITH_DECIMALS = _by_name(*_WITH_TYPES, arithmetic.INTERVALS, arithmetic.DECIMALS)
COMPARISONS = _by_name(conversions.DECIMAL_COMPARISONS)


def examples() -> set[str]:
    """Those of every entry, whether it is for a call, a step or syntax."""
    passes = CASTS, LENIENT, UNTYPED, FROM_TEXT, DAYS_AS_NUMBER, TYPED_WITH_DECIMALS, COMPARISONS
    return {
        *(each.example for listed in passes for named in listed.values() for each in named),
        *(each.example for each in (arithmetic.DATES, arithmetic.FLOATS, arithmetic.OVERFLOW)),
        *(each.example for each in (*steps.EARLY, *steps.DIFFERENCES)),
        *(each.example for each in syntax.DIFFERENCES),
        *(draws.EXAMPLE, guards.EXAMPLE, udfs.EXAMPLE),
    }
