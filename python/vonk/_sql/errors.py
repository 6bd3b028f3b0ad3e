"""Spark's exceptions: for a plan that cannot be run, and in place of Sail's messages."""

from __future__ import annotations

import re
from typing import NamedTuple

from pyspark.errors import AnalysisException
from pyspark.errors.exceptions import connect as spark

from vonk.errors import Unsupported

_NOT_IMPLEMENTED = re.compile(
    "not implemented|not supported|unsupported|path must be a constant|grouping sets with grouping",
    re.IGNORECASE,
)
_IDENTIFIERS = re.compile(r"ObjectName\(\[(.*?)\]\)")
_CONDITION = re.compile(r"\[([A-Z_.]{8,})\] ")
# What the functions of `differences.in_python` raise comes at the end of a traceback.
_OWN_FAILURE = re.compile(r'differences/\w+\.py", line \d+, in \w+\n(?: .*\n)*\w+Error: (.*)\s*\Z')


class _Kind(NamedTuple):
    message: str  # A pattern for Sail's.
    exception: type[Exception]
    condition: str
    advice: str = ""


_KINDS = [
    _Kind(
        "is missing from the schema|Cannot find column",
        spark.AnalysisException,
        "UNRESOLVED_COLUMN.WITH_SUGGESTION",
    ),
    _Kind("^ambiguous attribute", spark.AnalysisException, "AMBIGUOUS_REFERENCE"),
    _Kind("have different number of columns", spark.AnalysisException, "NUM_COLUMNS_MISMATCH"),
    _Kind(r"^invalid argument: found (?s:.*) expected", spark.ParseException, "PARSE_SYNTAX_ERROR"),
    _Kind(
        r"(value of \S+ is out of range|Can't cast value \S+ to type) Int"
        r"|overflow on (abs|negative)\(",
        spark.ArithmeticException,
        "ARITHMETIC_OVERFLOW",
        # Arithmetic is checked by a cast, so they fail alike.
        "The result of arithmetic, or of a cast (CAST_OVERFLOW), does not fit its integer type. ",
    ),
    _Kind(
        "too (large|small) to store in a Decimal",
        spark.ArithmeticException,
        "NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION",
    ),
    _Kind("(?i)^.{0,40}(division|divide) by zero", spark.ArithmeticException, "DIVIDE_BY_ZERO"),
    _Kind("(Remainder|Modulo) by zero", spark.ArithmeticException, "REMAINDER_BY_ZERO"),
    _Kind(
        "(?s)Cannot cast string .* of (Int|Float|Decimal)",
        spark.NumberFormatException,
        "CAST_INVALID_INPUT",
        "Use try_cast to get null for what is no number. ",
    ),
    _Kind(
        '(?s)Cannot cast string .* of Date|cannot be cast to "(DATE|TIMESTAMP)'
        "|Error parsing timestamp",
        spark.DateTimeException,
        "CAST_INVALID_INPUT",
    ),
    _Kind("at byte offset|^invalid parsed", spark.DateTimeException, "CANNOT_PARSE_TIMESTAMP"),
    _Kind(
        "^Unable to parse date from",
        spark.DateTimeException,
        "DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION",
    ),
    _Kind(
        "^element_at: the index is out of",
        spark.ArrayIndexOutOfBoundsException,
        "INVALID_ARRAY_INDEX_IN_ELEMENT_AT",
    ),
]


def refusal(condition: str, message: str) -> Exception:
    """`condition` is Spark's name for the kind of error."""
    error: Exception = AnalysisException(message, condition, {})
    return error


def _dotted_name(match: re.Match[str]) -> str:
    return "`" + ".".join(re.findall(r'Identifier\("(.*?)"\)', match[1])) + "`"


def as_in_spark(error: Exception, message: str) -> Exception:
    """`error` is what the client makes of a failure to which Sail gave that message."""
    kept: type[Exception] = type(error)
    if own := _OWN_FAILURE.search(message):
        message = own[1]
    elif issubclass(kept, spark.PythonException):
        return error
    message = _IDENTIFIERS.sub(_dotted_name, message)
    plain = _CONDITION.sub("", message)
    for kind in _KINDS:
        if re.search(kind.message, message):
            return kind.exception(f"[{kind.condition}] {kind.advice}{plain}", kind.condition, {})
    if isinstance(error, spark.UnsupportedOperationException) or _NOT_IMPLEMENTED.search(message):
        return Unsupported(f"Sail cannot run this query: {message}")
    named = _CONDITION.search(message)
    return kept(message, named[1], {}) if named else error
