"""The SQL that Sail 0.7.2 reads otherwise, or not at all."""

from __future__ import annotations

import itertools
from collections.abc import Set

from pyspark.sql.connect.proto import Relation

from vonk._sql import plans, tokens
from vonk._sql.differences import in_python
from vonk._sql.differences.entries import SyntaxDifference, unsupported

_CLAUSES = "select from where group having order sort limit window union except intersect"
_AGGREGATES = {"avg", "count", "max", "mean", "min", "stddev", "sum"}


def _following(words: list[str], *phrase: str) -> list[int]:
    """The places of the tokens that come after each use of a phrase."""
    places = [*(at for at, word in enumerate(words) if not tokens.is_blank(word)), len(words)]
    solid = tokens.solid(words)
    starts = (at for at in range(len(solid)) if tuple(solid[at : at + len(phrase)]) == phrase)
    return [places[at + len(phrase)] for at in starts]


def _join_strings(words: list[str]) -> None:
    """Within a string, two quotes are one."""
    for at in range(len(words) - 1):
        if tokens.is_string(words[at]) and words[at][0] == words[at + 1][:1] in ("'", '"'):
            words[at : at + 2] = "", words[at][:-1] + "\\" + words[at + 1]


def _lower_functions(words: list[str]) -> None:
    """Spark names a column max(n) however the function was spelt."""
    for at, word in enumerate(words):
        after = tokens.next_solid(words, at + 1)
        if word.isidentifier() and words[after : after + 1] == ["("]:
            words[at] = word.lower()


def _lower_common_tables(words: list[str]) -> None:
    """Sail heeds the case of the names that WITH defines."""
    defined, clause = set(), ""
    for at in (*_following(words, "with"), *_following(words, ")", ",")):
        after = [words[place].lower() for place in itertools.islice(tokens.outermost(words, at), 4)]
        if after[1:3] == ["as", "("] or after[1:] == ["(", "as", "("]:
            words[at] = after[0]
            defined.add(after[0])
    for at, word in enumerate(map(str.lower, words)):
        clause = word if word in _CLAUSES.split() else "from" if word == "join" else clause
        if word in defined and clause == "from":
            words[at] = word


def _unqualify_keys(words: list[str]) -> None:
    """After USING, Sail does not know t.key. In an inner join it is the common column."""
    solid = tokens.solid(words)
    is_plain = solid.count("select") == 1 and solid.count("join") == solid.count("using") > 0
    if not is_plain or solid[-1] == "using" or {*solid} & {"left", "right", "full"}:
        return
    lists = (tokens.arguments(words, at)[0] for at in _following(words, "using"))
    keys = set.intersection(*({key.strip().lower() for key in each} for each in lists))
    for at, parts in tokens.dotted_names(words):
        if len(parts) == 2 and parts[1].lower() in keys:
            tokens.put(words, range(at, at + 2), "")


def _bracket_pivot_column(words: list[str]) -> None:
    for opening in _following(words, "pivot"):
        inner = [*tokens.outermost(words, opening + 1)]
        for before, at in zip(inner, inner[1:]):
            if words[before].lower() == "for" and words[at] != "(":
                words[at] = f"({words[at]})"


def _refuse_intersect_all(words: list[str]) -> None:
    if _following(words, "intersect", "all"):
        raise unsupported("INTERSECT ALL", "Use DataFrame.intersectAll.")


def _refuse_excluding_unpivot(words: list[str]) -> None:
    if _following(words, "unpivot", "(") or _following(words, "unpivot", "exclude"):
        raise unsupported("UNPIVOT", "Use UNPIVOT INCLUDE NULLS, and a filter.")


def _refuse_star_beside_using(words: list[str]) -> None:
    """Sail leaves the common columns out."""
    if _following(words, "using", "(") and _following(words, ".", "*"):
        raise unsupported("table.* beside JOIN ... USING", "Join with ON.")


def _refuse_sample(words: list[str]) -> None:
    if _following(words, "tablesample", "("):
        raise unsupported("TABLESAMPLE", "Use DataFrame.sample.")


DIFFERENCES = [
    SyntaxDifference("", "'it''s'", _join_strings),
    SyntaxDifference(
        "(", '> sql("SELECT MAX(i), Round(AVG(d), 1) FROM t").columns', _lower_functions
    ),
    SyntaxDifference("with", "WITH Few AS (SELECT 1 n) SELECT * FROM FEW", _lower_common_tables),
    SyntaxDifference("using", "SELECT e.dept, title FROM e JOIN d USING (dept)", _unqualify_keys),
    SyntaxDifference(
        "pivot",
        "SELECT * FROM (SELECT b, i, id FROM t) PIVOT (sum(id) FOR i IN (1, 0)) ORDER BY b",
        _bracket_pivot_column,
    ),
    SyntaxDifference(
        "intersect", "SELECT b FROM t INTERSECT ALL SELECT true ORDER BY 1", _refuse_intersect_all
    ),
    SyntaxDifference(
        "unpivot",
        "SELECT * FROM (SELECT id, dept, boss FROM e) UNPIVOT (v FOR k IN (dept, boss))",
        _refuse_excluding_unpivot,
    ),
    SyntaxDifference(
        "using", "SELECT e.*, d.* FROM e JOIN d USING (dept)", _refuse_star_beside_using
    ),
    SyntaxDifference(
        "tablesample", "SELECT id FROM e TABLESAMPLE (50 PERCENT) REPEATABLE (3)", _refuse_sample
    ),
]


def repair(step: Relation, used: Set[str], users_functions: Set[str]) -> None:
    """For a step whose text has the words that are `used`. Users' functions keep their spelling."""
    for holder in plans.texts(step):
        words = tokens.split(holder.text)
        kept = {at: word for at, word in enumerate(words) if word.lower() in users_functions}
        for difference in DIFFERENCES:
            if difference.word in {"", *used}:
                difference.repair(words)
        holder.set("".join(kept.get(at, word) for at, word in enumerate(words)))


# GROUP BY and ORDER BY, once the query's calls are repaired


def _clauses(words: list[str], select: int) -> dict[str, list[range]]:
    """The items of each clause of the SELECT that is at that place, without their directions."""
    found: dict[str, list[range]] = {}
    clause, start, end = "select", select + 1, None
    for at in [*tokens.outermost(words, start), len(words)]:
        word = words[at].lower() if at < len(words) else ")"
        if word in (",", ")", *_CLAUSES.split()):
            found.setdefault(clause, []).append(range(start, end or at))
            clause, start, end = clause if word == "," else word, at + 1, None
        elif word in ("by", "distinct") and tokens.next_solid(words, start) == at:
            start = at + 1
        elif word in ("asc", "desc", "nulls") and clause == "order":
            end = end or at
        if word in (")", "select"):
            break
    return found


def _position(words: list[str], span: range, selected: list[range]) -> int | None:
    """That of the selected item which is the same expression, with or without an alias."""
    key = tokens.solid(words[span.start : span.stop])
    for number, each in enumerate(selected, 1):
        item = tokens.solid(words[each.start : each.stop])
        if item[: len(key)] == key and len([w for w in item[len(key) :] if w != "as"]) <= 1:
            return number
    return None


def _by_position(words: list[str], clause: str) -> None:
    """Sail cannot always tell that a call in "group" or "order" is the one that is selected.

    That is so for a Python function's, and after HAVING for one that is around an aggregate.
    """
    for at in [at for at, word in enumerate(words) if word.lower() == "select"]:
        clauses = _clauses(words, at)
        selected = clauses["select"]
        if any(tokens.solid(words[span.start : span.stop])[-1:] == ["*"] for span in selected):
            continue
        for span in clauses.get(clause, ()):
            if "(" in words[span.start : span.stop] and (
                number := _position(words, span, selected)
            ):
                tokens.put(words, span, f" {number} ")


def _select_order(words: list[str]) -> list[str]:
    """Sail sorts only by aggregates that are selected. Returns the names of those that it adds."""
    selects = [at for at in tokens.outermost(words) if words[at].lower() == "select"]
    if len(selects) != 1 or words[tokens.next_solid(words, selects[0] + 1)].lower() == "distinct":
        return []
    clauses = _clauses(words, selects[0])
    added: dict[str, str] = {}
    for span in clauses.get("order", ()) if "group" in clauses else ():
        item = words[span.start : span.stop]
        has_aggregate = any(_following(item, name, "(") for name in _AGGREGATES)
        if has_aggregate and not _position(words, span, clauses["select"]):
            added[name := f"vonk_order_{len(added)}"] = "".join(item)
            tokens.put(words, span, f" {name} ")
    words[clauses["select"][-1][-1]] += "".join(f", {text} {name} " for name, text in added.items())
    return [*added]


def settle_clauses(step: Relation, users_functions: Set[str], was_rewritten: bool) -> list[str]:
    """Returns the columns that the query has gained, which are to be dropped."""
    query = step.sql.query
    used = tokens.words(query)
    if "by" not in used:
        return []
    words = tokens.split(query)
    if in_python.PREFIX in query or not users_functions.isdisjoint(used):
        _by_position(words, "group")
    if was_rewritten and "having" in used:
        _by_position(words, "order")
    hidden = _select_order(words)
    step.sql.query = "".join(words)
    return hidden
