"""Functions of strings."""

from __future__ import annotations

import re
from collections.abc import Callable

from vonk._sql import tokens
from vonk._sql.differences import regexes
from vonk._sql.differences.calls import Call, Edit
from vonk._sql.differences.entries import (
    Difference,
    Kinds,
    all_of,
    always,
    has,
    refuse,
)
from vonk._sql.differences.functions.conversions import as_text

_SUBSTRING = (
    "if((({1} + length({0})) < 0), left({0}, greatest((({1} + length({0})) + {2}), 0)), {call})"
)
_NOT_NEGATIVE = "if(({0} < 0), 0, {0})"
_IN_LINES = r"regexp_replace(regexp_replace({call}, '(.{76})', '$1\r\n'), '\r\n$', '')"
_FIELD = re.compile(r"%[-#+ 0,(]*\d*(?:\.(\d+))?([a-mo-zA-Z])|%.")
_IN_PYTHON = ("rlike", "regexp_replace", "regexp_extract", "regexp_extract_all", "split")


def _fields(call: Call) -> list[tuple[str, str]]:
    """The precision and letter with which each argument is formatted, unless they are numbered."""
    pattern = call.values()[0] or ""
    found = [] if "$" in pattern else [field for field in _FIELD.findall(pattern) if field[1]]
    return found[: len(call.values()) - 1]


def _round_fields(call: Call, kinds: Kinds) -> Edit:
    fields = enumerate(_fields(call), 1)
    wanted = {at: places or 6 for at, (places, letter) in fields if letter == "f"}
    return Edit(arguments={at: f"round({{0}}, {places})" for at, places in wanted.items()})


def _spell_fields(call: Call, kinds: Kinds) -> Edit:
    texts = {
        at: "cast({0} as string)" if kind.startswith("decimal") else as_text(kind)
        for at, ((_, letter), kind) in enumerate(zip(_fields(call), kinds), 1)
        if letter == "s"
    }
    return Edit(arguments={at: template for at, template in texts.items() if template})


def _with_pattern(call: Call, kinds: Kinds) -> Edit | str | None:
    at = 0 if call.name == "rlike_operator" else 1
    values = call.values()
    name = "rlike" if call.name in ("regexp", "regexp_like") else call.name
    finds_all = name in ("regexp_replace", "regexp_extract_all", "split")
    translated = {at: None if values[at] is None else regexes.for_sail(values[at], finds_all)}
    if name == "regexp_replace":
        translated[2] = values[2] and regexes.replacement_for_sail(values[2])
    in_python = None
    if name in _IN_PYTHON and (name != "regexp_replace" or len(values) == 3):
        in_python = f"vonk_{name}({all_of(call).replace('{0}', 'cast({0} as string)')})"
    if None in translated.values():
        return in_python or (None if values[at] is None else refuse(call))
    if values[at] and regexes.ends_at_line_end(values[at]):
        if name == "regexp_replace":
            translated[2] = f"{translated[2]}${{vonk}}"
        if name in ("regexp_replace", "rlike", "rlike_operator") or (
            name == "regexp_extract" and values[2:] != [0]
        ):
            translated[at] = str(translated[at])[:-1] + r"(?P<vonk>(?:\r?\n)?)$"
    changed = {
        i: tokens.string(text) for i, text in translated.items() if text and text != values[i]
    }
    return Edit("cast({call} as int)" if name == "regexp_count" else "{call}", changed)


def _may_be_negative(at: int, count: int) -> Callable[[Call], bool]:
    def concerns(call: Call) -> bool:
        given = call.arguments
        return len(given) == count and not (type(given[at].value) is int and given[at].value >= 0)

    return concerns


DIFFERENCES = [
    Difference("initcap", "initcap(s)", always("vonk_initcap(cast({0} as string))")),
    Difference(
        "substr substring",
        "substring(s, -30, 28)",
        always(_SUBSTRING),
        None,
        _may_be_negative(1, 3),
    ),
    Difference(
        "substr substring",
        "substring(s, 2, -1)",
        always(Edit(arguments={2: _NOT_NEGATIVE})),
        concerns=_may_be_negative(2, 3),
    ),
    Difference(
        "left right",
        "left(s, -1)",
        always(Edit(arguments={1: _NOT_NEGATIVE})),
        None,
        _may_be_negative(1, 2),
    ),
    Difference(
        "locate position",
        "locate('l', s, 0)",
        always("if(isnull({1}), null, {call})"),
        None,
        has(3),
    ),
    Difference("base64", "base64(repeat(s, 8))", always(_IN_LINES)),
    Difference(
        """regexp regexp_count regexp_extract regexp_extract_all regexp_instr regexp_like
        regexp_replace regexp_substr rlike split""",
        r"split(s, '\\W+')",
        _with_pattern,
        concerns=has(2, 3, 4),
    ),
    Difference("rlike_operator", r"s rlike 'h\\w'", _with_pattern),
    Difference("try_parse_url", "try_parse_url('inva lid://h/p?q=1', 'QUERY')", refuse),
    Difference("format_string printf", "format_string('%s %05d %.2f', s, i, d)", _round_fields),
    Difference(
        "format_string printf",
        "format_string('%s %s %s', d, m, day)",
        _spell_fields,
        slice(1, None),
    ),
]
