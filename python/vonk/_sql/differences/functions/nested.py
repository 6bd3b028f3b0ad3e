"""Functions of arrays, maps and structs, and of JSON and CSV."""

from __future__ import annotations

import re

from vonk._sql.differences import common_type
from vonk._sql.differences.calls import Call, Edit
from vonk._sql.differences.entries import (
    ALL,
    FIRST,
    Difference,
    Kinds,
    always,
    for_each,
    has,
    refuse,
)
from vonk._sql.differences.functions.conversions import as_texts

_CONTAINS = "if((not({call}) and (size(array_compact({0})) < size({0}))), null, {call})"
_STRICT_JSON = (
    r"if((contains({0}, '\'') or contains({0}, 'NaN')), vonk_strict_json({0}), "
    "if((trim({0}) = ''), null, {0}))"
)
_WITH_ISO_TIMES = (
    "from_json({0}, {1}, "
    r"map('timestampFormat', 'yyyy-MM-dd[[\'T\'][ ]HH:mm[:ss][.SSSSSSSSS][XXX]]'))"
)
_ELEMENT = "element_at({0}, cast(if(({1} < 0), 0, ({1} + 1)) as int))"  # Zero is an error.


def _same_arrays(call: Call, kinds: Kinds) -> Edit:
    """Sail wants them to agree even on whether they may hold nulls."""
    goal = common_type.of(kind.removeprefix("array<")[:-1] for kind in kinds)
    return Edit(arguments=dict.fromkeys((0, 1) if goal else (), f"cast({{0}} as array<{goal}>)"))


def _to_json(call: Call, kinds: Kinds) -> str | None:
    """Sail spells times and fractions otherwise."""
    differs = re.search("timestamp|decimal|double|float", kinds[0])
    return "vonk_to_json({0})" if differs and not re.search("variant|metadata", kinds[0]) else None


def _read_json(call: Call, kinds: Kinds) -> Edit:
    """Sail takes no single quotes, and only one form of timestamp."""
    has_times = call.name == "from_json" and "timestamp" in str(call.values()[1:]).lower()
    return Edit(_WITH_ISO_TIMES if has_times and has(2)(call) else "{call}", {0: _STRICT_JSON})


def _may_hold_nulls(call: Call, kinds: Kinds) -> Edit | None:
    """Sail crashes on a map that may not."""
    is_plain_map = kinds[0].startswith("map<") and "struct" not in kinds[0]
    return Edit(arguments={0: f"cast({{0}} as {kinds[0]})"}) if is_plain_map else None


DIFFERENCES = [
    Difference(
        "explode explode_outer posexplode posexplode_outer",
        "explode(map('a', id))",
        _may_hold_nulls,
        FIRST,
    ),
    Difference("array_contains", "array_contains(a, 9)", always(_CONTAINS)),
    Difference(
        "array_except array_intersect array_union", "array_except(a, array(1))", _same_arrays, ALL
    ),
    Difference(
        "array_join",
        "array_join(array(d, d * 1e9), ',')",
        lambda call, kinds: for_each(kinds, as_texts),
        FIRST,
    ),
    Difference(
        "[]",
        '> t.limit(2).select(t.a[F.size("a") - 1])',
        lambda call, kinds: _ELEMENT if kinds[0].startswith("array") else None,
        FIRST,
        lambda call: call.values()[1] is None,
    ),
    Difference(
        "get_json_object", "get_json_object(j, '$.b[*]')", always("vonk_get_json_object({0}, {1})")
    ),
    Difference(
        "from_json",
        "from_json('{a: 1}', 'a int', map('allowUnquotedFieldNames', 'true'))",
        refuse,
        concerns=lambda call: any(
            "'allow" in word for each in call.arguments[2:] for word in each.words
        ),
    ),
    Difference(
        "from_json json_tuple",
        """from_json(replace(j, '"', "'"), 'a int')""",
        _read_json,
    ),
    Difference("shuffle", "sort_array(shuffle(a, 1))", refuse, concerns=has(2)),
    Difference(
        "from_xml",
        """> t.select(F.from_xml(lit("<p><a>1</a></p>"), t.select("i").schema))""",
        refuse,
        concerns=lambda call: str(call.values()[1]).startswith("{"),
    ),
    Difference("to_json", "to_json(struct(i, d, s, day, t, m, a, p, r))", _to_json, FIRST, has(1)),
    Difference(
        "to_csv",
        "to_csv(struct(s, d, t, day))",
        lambda call, kinds: refuse(call) if re.search(r":\s*(double|float)", kinds[0]) else None,
        FIRST,
    ),
    Difference(
        "schema_of_csv",
        """schema_of_csv('"1","a"')""",
        refuse,
        concerns=lambda call: '"' in str(call.values()[0]),
    ),
]
