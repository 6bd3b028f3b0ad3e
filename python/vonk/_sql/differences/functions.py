"""The functions for which Sail 0.7.2 does not give what Spark 4.1.2 gives, and their repairs.

A repair gets a call and, if its entry has `typed`, the names of those arguments' types. It returns
a template for the call, an `Edit`, or None if Sail is right this time; or it raises `Unsupported`.
"""

from __future__ import annotations

import decimal
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn

from vonk._sql import plans, tokens
from vonk._sql.differences import common_type, regexes
from vonk._sql.differences.calls import Call, Edit
from vonk.errors import Unsupported

Kinds = Sequence[str]
Repair = Callable[[Call, Kinds], Edit | str | None]
FIRST, ALL = slice(1), slice(None)


class Difference(NamedTuple):
    names: str
    example: str  # A line of tests/dataframes/queries.sql that Sail alone does not answer rightly.
    repair: Repair
    typed: slice | None = None
    concerns: Callable[[Call], bool] = lambda call: True  # It saves asking Sail for types.


def _refuse(call: Call, kinds: Kinds = ()) -> NoReturn:
    raise Unsupported(f"{call.name} is not available here: Sail would not give Spark's answer")


def _always(template: str) -> Repair:
    return lambda call, kinds: template


def _has(*counts: int) -> Callable[[Call], bool]:
    return lambda call: len(call.arguments) in counts


def _all_of(call: Call) -> str:
    return ", ".join(f"{{{at}}}" for at in range(len(call.arguments)))


def _casts(kinds: Kinds, goal: Callable[[str], str | None], start: int = 0) -> Edit:
    goals = ((at, goal(kind)) for at, kind in enumerate(kinds, start) if kind != goal(kind))
    return Edit(arguments={at: f"cast({{0}} as {kind})" for at, kind in goals if kind})


# Types


def _unify(call: Call, kinds: Kinds) -> Edit:
    """Sail's schema has the type of the first alone, and it prefers a decimal to a double."""
    goal = common_type.of(kinds)
    return _casts(kinds, lambda kind: None if kind == "void" else goal, call.name == "if")


def _may_mix(call: Call) -> bool:
    values = [argument.value for argument in call.arguments[call.name == "if" :]]
    return len(values) > 1 and (
        None in values or len({*map(type, values)}) > 1 or type(values[0]) is decimal.Decimal
    )


def _same_arrays(call: Call, kinds: Kinds) -> Edit:
    """Sail wants them to agree even on whether they may hold nulls."""
    goal = common_type.of(kind.removeprefix("array<")[:-1] for kind in kinds)
    return Edit(arguments=dict.fromkeys((0, 1) if goal else (), f"cast({{0}} as array<{goal}>)"))


def _has_decimal(call: Call) -> bool:
    return {type(argument.value) is decimal.Decimal for argument in call.arguments} == {True, False}


def _as_text(kind: str) -> str | None:
    if kind in ("double", "float") or ("<" in kind and "interval" not in kind):
        return "vonk_text({0})"
    return "cast({0} as string)" if kind.startswith("timestamp") else None


def _join_texts(call: Call, kinds: Kinds) -> Edit:
    templates = {at: _as_text(kind) for at, kind in enumerate(kinds) if "<" not in kind}
    if call.name == "concat_ws":
        lists = (at for at, kind in enumerate(kinds) if re.fullmatch("array<(?!string).*", kind))
        templates |= dict.fromkeys(lists, "cast({0} as array<string>)")
    return Edit(arguments={at: template for at, template in templates.items() if template})


def _from_text(call: Call, kinds: Kinds) -> Edit:
    """Spark reads a string as a number where one is wanted."""
    goal = common_type.of(kinds) if call.name in ("+", "-", "*", "%") else None
    goal = goal if goal and common_type.is_number(goal) else "double"
    is_numeric = all(kind == "string" or common_type.is_number(kind) for kind in kinds)
    return _casts(kinds, lambda kind: goal if kind == "string" and is_numeric else None)


# Numbers


def _round(call: Call, kinds: Kinds) -> str | None:
    """Spark rounds a double's shortest decimal form. `half` is the double that has that form."""
    value, *rest = call.arguments
    places = rest[0].value if rest else 0
    if kinds[0] != "double" or places not in range(16) or not value.is_repeatable:
        return None
    scale = f"{10**places}.0d"
    below = f"cast(floor((abs({{0}}) * {scale})) as double)"
    half = f"(({below} + 0.5d) / {scale})"
    size = f"(({below} + cast((abs({{0}}) >= {half}) as int)) / {scale})"
    return f"if(((abs({{0}}) * {scale}) < 1.0e15d), ((signum({{0}}) * {size}) + 0.0d), {{0}})"


def _format_string(call: Call, kinds: Kinds) -> Edit:
    pattern = call.arguments[0].value
    fields = re.findall(r"%([-#+ 0,(]*\d*)(?:\.(\d+))?([a-mo-zA-Z])|%.", pattern or "")
    places = [digits if letter == "f" else "" for _, digits, letter in fields if letter]
    pairs = zip(range(1, len(call.arguments)), places if "$" not in (pattern or "") else ())
    return Edit(arguments={at: f"round({{0}}, {digits})" for at, digits in pairs if digits})


def _average(call: Call, kinds: Kinds) -> Edit | None:
    """Sail cuts a decimal's further digits off."""
    if not (parts := common_type.decimal_parts(kinds[0])) or parts[0] > 30:
        return None
    kind = f"decimal({parts[0] + 4},{parts[1] + 4})"
    return Edit(f"cast({{call}} as {kind})", {0: f"cast({{0}} as {kind})"})


def quantile(fraction: float) -> str:
    """Exact, which is what Spark's estimate is for up to thousands of rows."""
    place = f"greatest(cast(ceil((count({{0}}) * {fraction:.17f}d)) as int), 1)"
    return f"try_element_at(sort_array(collect_list({{0}})), {place})"


def _quantiles(call: Call, kinds: Kinds) -> str:
    wanted = call.arguments[1].value
    listed = wanted if isinstance(wanted, list) else [wanted]
    if call.has_clauses or not listed or not all(p is not None and 0 <= p <= 1 for p in listed):
        _refuse(call)
    each = ", ".join(quantile(float(fraction)) for fraction in listed)
    return f"if((count({{0}}) > 0), array({each}), null)" if listed is wanted else each


def _nulls_first(name: str, value: str, kind: str) -> str:
    """A key that Sail orders as Spark orders the value. None is known for arrays with nulls."""
    if kind.startswith("array<"):
        test = f"(size(array_compact({value})) < size({value}))"
        if kind.count("<") > 1:
            test = f"contains(cast({value} as string), 'null')"
        refusal = f"raise_error('{name} of an array that holds a null is not supported')"
        return f"if(isnull(if({test}, {refusal}, 0)), null, {value})"
    parts = []
    for at, (field, inner) in enumerate(common_type.fields(kind)):
        part = f"{value}.{plans.quoted(field)}"
        parts.append(f"'has{at}', isnotnull({part}), 'key{at}', {_nulls_first(name, part, inner)}")
    return f"if(isnull({value}), null, named_struct({', '.join(parts)}))" if parts else value


def _extreme_by(call: Call, kinds: Kinds) -> Edit | None:
    key = _nulls_first(call.name, "{0}", kinds[0])
    return None if key == "{0}" else Edit(arguments={1: key})


def _extreme(call: Call, kinds: Kinds) -> Edit | str | None:
    """Spark puts a null within an array or a struct first."""
    if not kinds[0].startswith(("array<", "struct<")):
        return None
    if call.has_clauses:
        key = _nulls_first(call.name, "{0}", kinds[0])
        pair = f"if(isnull({{0}}), null, named_struct('key', {key}, 'value', {{0}}))"
        return Edit("{call}.value", {0: pair})
    place = "1" if call.name == "min" else "(0 - 1)"
    return f"try_element_at(sort_array(collect_list({{0}})), {place})"


def _hash(call: Call, kinds: Kinds) -> Edit:
    """Spark hashes a short decimal as the integer of its digits."""
    parts = {at: common_type.decimal_parts(kind) for at, kind in enumerate(kinds)}
    scaled = {
        at: f"cast(({{0}} * cast('{10 ** found[1]}' as decimal(19,0))) as bigint)"
        for at, found in parts.items()
        if found and found[0] <= 18
    }
    return Edit(arguments=scaled)


# Strings


def _with_pattern(call: Call, kinds: Kinds) -> Edit | str | None:
    at = 0 if call.name == "rlike_operator" else 1
    values = [argument.value for argument in call.arguments]
    translated = {at: regexes.for_sail(values[at]) if values[at] else None}
    if call.name == "regexp_replace":
        translated[2] = values[2] and regexes.replacement_for_sail(values[2])
    if None not in translated.values():
        changed = {i: text for i, text in translated.items() if text and text != values[i]}
        return Edit(arguments={i: tokens.string(text) for i, text in changed.items()})
    name = "rlike" if call.name in ("regexp", "regexp_like") else call.name
    if name not in ("rlike", "regexp_replace", "regexp_extract", "regexp_extract_all", "split"):
        return None if values[at] is None else _refuse(call)
    if name == "regexp_replace" and len(values) > 3:
        _refuse(call)
    return f"vonk_{name}({_all_of(call).replace('{0}', 'cast({0} as string)')})"


def _to_json(call: Call, kinds: Kinds) -> str | None:
    """Sail spells times and fractions otherwise."""
    differs = re.search("timestamp|decimal|double|float", kinds[0])
    return "vonk_to_json({0})" if differs and not re.search("variant|metadata", kinds[0]) else None


def _may_be_negative(at: int, count: int) -> Callable[[Call], bool]:
    def concerns(call: Call) -> bool:
        given = call.arguments
        return len(given) == count and not (type(given[at].value) is int and given[at].value >= 0)

    return concerns


_SUBSTRING = (
    "if((({1} + length({0})) < 0), left({0}, greatest((({1} + length({0})) + {2}), 0)), {call})"
)
_NOT_NEGATIVE = Edit(arguments={1: "if(({0} < 0), 0, {0})"})
_CONTAINS = "if((not({call}) and (size(array_compact({0})) < size({0}))), null, {call})"
_PATTERN_FUNCTIONS = """
    regexp regexp_count regexp_extract regexp_extract_all regexp_instr regexp_like regexp_replace
    regexp_substr rlike split
"""

# As in Spark, these are casts in the names of columns too.
CASTS = Difference(
    "bigint double float int smallint string timestamp tinyint",
    "bigint(t)",
    lambda call, kinds: f"cast({{0}} as {call.name})",
    concerns=_has(1),
)

DIFFERENCES = [
    # These come first, and what they write is looked at again by those that have `typed`.
    Difference("log", "log(i)", _always("ln({0})"), concerns=_has(1)),
    Difference("isnan", "isnan(d)", _always("coalesce({call}, false)")),
    Difference("format_string printf", "format_string('%s %05d %.2f', s, i, d)", _format_string),
    Difference("initcap", "initcap(s)", _always("vonk_initcap(cast({0} as string))")),
    Difference(
        "substr substring",
        "substring(s, -30, 28)",
        _always(_SUBSTRING),
        concerns=_may_be_negative(1, 3),
    ),
    Difference(
        "left right", "left(s, -1)", lambda call, kinds: _NOT_NEGATIVE, None, _may_be_negative(1, 2)
    ),
    Difference(_PATTERN_FUNCTIONS, r"split(s, '\\W+')", _with_pattern, concerns=_has(2, 3, 4)),
    Difference("rlike_operator", r"s rlike 'h\\w'", _with_pattern),
    Difference("weekday", "weekday(day)", _always("pmod({call}, 7)")),
    Difference(
        "date_diff datediff", "datediff(t, day)", _always("cast({call} as int)"), None, _has(2)
    ),
    Difference(
        "date_diff datediff timestampdiff",
        "timestampdiff(day, day, t)",
        _refuse,
        concerns=lambda call: (
            len(call.arguments) == 3
            and bool(call.arguments[0].words & {"day", "week", "'day'", "'week'"})
        ),
    ),
    Difference(
        "date_trunc",
        "date_trunc('month', day)",
        lambda call, kinds: Edit(arguments={1: "cast({0} as timestamp)"}),
        concerns=_has(2),
    ),
    Difference(
        "try_to_date",
        "try_to_date(s)",
        lambda call, kinds: f"cast(try_to_timestamp({_all_of(call)}) as date)",
    ),
    Difference("array_contains", "array_contains(a, 9)", _always(_CONTAINS)),
    Difference(
        "array_agg collect_list collect_set",
        "collect_list(i) over (order by id)",
        _always("array_compact({call})"),
        concerns=lambda call: call.has_clauses,
    ),
    Difference("approx_percentile percentile_approx", "percentile_approx(i, 0.5)", _quantiles),
    Difference(
        "approx_count_distinct",
        "approx_count_distinct(i, 0.01)",
        _always("approx_count_distinct({0})"),
        concerns=_has(2),
    ),
    Difference(
        "get_json_object", "get_json_object(j, '$.b[*]')", _always("vonk_get_json_object({0}, {1})")
    ),
    Difference("intersect_all", "SELECT b FROM t INTERSECT ALL SELECT true ORDER BY 1", _refuse),
    Difference("try_parse_url", "try_parse_url('inva lid://h/p?q=1', 'QUERY')", _refuse),
    Difference(
        "schema_of_csv",
        """schema_of_csv('"1","a"')""",
        _refuse,
        concerns=lambda call: '"' in str(call.arguments[0].value),
    ),
    Difference(
        "from_json",
        "from_json('{a: 1}', 'a int', map('allowUnquotedFieldNames', 'true'))",
        _refuse,
        concerns=lambda call: any(
            "'allow" in word for each in call.arguments[2:] for word in each.words
        ),
    ),
    # By type
    Difference(
        "try_avg",
        "try_avg(cast(repeat('1', 38) as decimal(38, 0)))",
        lambda call, kinds: _refuse(call) if common_type.decimal_parts(kinds[0]) else None,
        FIRST,
    ),
    Difference("greatest least when", "case when b then 1.0 else d end", _unify, ALL, _may_mix),
    Difference("if", "if(b, i, d)", _unify, slice(1, None), _may_mix),
    Difference("values", "SELECT * FROM VALUES (0.5), (pi()) v(x)", _unify, ALL, _has_decimal),
    Difference(
        "cast",
        "cast(d / 1e6 as string)",
        lambda call, kinds: None if kinds[0].startswith("timestamp") else _as_text(kinds[0]),
        FIRST,
        lambda call: call.target == "string",
    ),
    Difference("concat concat_ws", "concat_ws('-', t, d * 1e9)", _join_texts, ALL),
    Difference("round", "round(1.005d + i - i, 2)", _round, FIRST),
    Difference(
        "ceil ceiling floor",
        "floor(d + 0.067, 1)",
        lambda call, kinds: _casts(kinds, {"double": "decimal(30,15)"}.get),
        FIRST,
        _has(2),
    ),
    Difference(
        "array_except array_intersect array_union",
        "array_except(a, array(1))",
        _same_arrays,
        ALL,
    ),
    Difference("avg mean", "avg(m)", _average, FIRST),
    Difference("max min", "max(a)", _extreme, FIRST),
    Difference(
        "max_by min_by",
        "SELECT min_by(id, struct(i, id)), max_by(id, struct(i, id)), "
        "max_by(id, struct(b, r)) FROM t",
        _extreme_by,
        slice(1, 2),
    ),
    Difference("hash xxhash64", "hash(d, f, b, day, t, m)", _hash, ALL),
    Difference(
        "to_json",
        "to_json(struct(i, d, s, day, t, m, a, p, r))",
        _to_json,
        FIRST,
        _has(1),
    ),
]

# Sail refuses these calls on strings, so they are looked at only in a plan that it has refused.
FROM_TEXT = Difference(
    """+ - * / % abs avg ceil corr exp floor kurtosis ln log10 log2 mean median negative pow power
    round skewness sqrt std stddev stddev_pop stddev_samp sum var_pop var_samp variance""",
    "avg(n)",
    _from_text,
    slice(2),
)
