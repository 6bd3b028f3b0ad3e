"""Random numbers. Sail starts again from the seed at each batch of rows, and its uuid takes none.

In Spark a draw depends on the seed and on the row's place, and a missing seed is chosen once, so
that every action sees the same rows. Here `generators` computes it from those two.
"""

from __future__ import annotations

from collections.abc import Iterator, Set

from pyspark.errors import IllegalArgumentException
from pyspark.sql.connect.proto import Expression, Relation

from vonk._sql import partitioning, plans, tokens
from vonk._sql.differences import message_calls, text_calls
from vonk._sql.differences.asking import Asking
from vonk._sql.differences.calls import Call, Edit, Site
from vonk._sql.differences.entries import unsupported
from vonk._sql.differences.templates import expression

EXAMPLE = "> spark.range(6).select(F.rand(42), F.randn(7))"
# For each function: how many arguments come before its seed, and its template.
_FUNCTIONS = {
    "rand": (0, "vonk_rand(%s)"),
    "randn": (0, "vonk_randn(%s)"),
    "random": (0, "vonk_rand(%s)"),
    "randstr": (1, "vonk_randstr(%s, {0})"),
    "uniform": (
        2,
        "(cast({0} as double) + ((cast({1} as double) - cast({0} as double)) * vonk_rand(%s)))",
    ),
    "uuid": (0, "vonk_uuids(%s)"),
}
_PLACE = "monotonically_increasing_id()"
_COLUMN = "vonk_place"
_WITH_LAMBDAS = "aggregate exists forall reduce transform transform_values zip_with"
_NEED_COLUMN = ("aggregate", "filter", "repartition_by_expression", "sort")
_MOST_COPIES = 40


def _is_seeded(call: Call) -> bool:
    return len(call.values()) > _FUNCTIONS[call.name][0]


def _template(call: Call, place: str, seeds: Iterator[int]) -> str:
    before, template = _FUNCTIONS[call.name]
    template %= f"{place}, " + (f"{{{before}}}" if _is_seeded(call) else f"'{next(seeds)}'")
    if call.name != "uniform":
        return template
    kinds = {*map(type, call.values()[:2])}
    if not kinds <= {int, float}:
        raise unsupported("uniform of other than whole numbers or doubles")
    return f"cast({template} as int)" if kinds == {int} else template


def _draws_per_element(words: Set[str]) -> bool:
    """Whether one row may need several draws: in a lambda, or beside a generator."""
    bare = {word.removesuffix("_outer") for word in words}
    return not bare.isdisjoint((*partitioning.GENERATORS, *_WITH_LAMBDAS.split()))


def _sites(step: Relation) -> list[Site]:
    found = (*text_calls.sites(step), *message_calls.sites(step))
    return [site for site in found if site.call.name in _FUNCTIONS]


def _rewrite(sites: list[Site], place: str, seeds: Iterator[int]) -> None:
    """Each call draws for itself, even if others are spelt alike."""
    for site in sites:
        site.apply_each(lambda call: Edit(_template(call, place, seeds)))


def _in_query(whole: Relation, words: Set[str], sail: Asking, seeds: Iterator[int]) -> None:
    """Where Sail knows no row's place, a call without a seed stays as it is: see `are_loose`."""
    step = plans.own_step(whole)
    query, sites = step.sql.query, _sites(step)
    seeded = [site.call.name for site in sites if _is_seeded(site.call)]
    _rewrite(sites, _PLACE, seeds)
    parsed = sail.parsed(whole)
    has_places = parsed and _PLACE not in parsed  # Sail puts a column where it can number rows.
    # Spark gives the table range() several partitions, and Sail one.
    if not has_places or _draws_per_element(words) or (seeded and "range" in words):
        if seeded:
            raise unsupported(f"{seeded[0]} with a seed", "Compute it with withColumn.")
        step.sql.query = query


def are_loose(plan: Relation) -> bool:
    """Whether SQL in it calls Sail's own functions, which draw anew each time that it runs."""
    texts = (step for step in plans.relations(plan) if step.HasField("sql"))
    return any(_sites(s) for s in texts if not tokens.words(s.sql.query).isdisjoint(_FUNCTIONS))


def repair(whole: Relation, words: Set[str], sail: Asking, seeds: Iterator[int]) -> None:
    """For a step whose expressions have these words."""
    step = plans.own_step(whole)
    if words.isdisjoint(_FUNCTIONS) or not (sites := _sites(step)):
        return
    if step.HasField("sql"):
        _in_query(whole, words, sail, seeds)
    elif _draws_per_element(words) or plans.kind(step) == "join":
        raise unsupported(sites[0].call.name, "Compute it in a step of its own, with withColumn.")
    elif plans.kind(step) in _NEED_COLUMN:
        _rewrite(sites, f"`{_COLUMN}`", seeds)
        (source,) = plans.inputs(step)
        source.CopyFrom(plans.copy(_with_draw(source, _PLACE)))
    else:
        _rewrite(sites, _PLACE, seeds)


def has_place(step: Relation) -> bool:
    """Whether `repair` has given its input a column of the rows' places."""
    return any(alias.name == [_COLUMN] for alias in plans.inputs(step)[0].with_columns.aliases)


def forget_place(step: Relation, sail: Asking) -> Relation | None:
    return plans.without(step, [_COLUMN]) if has_place(step) else None


def _with_draw(source: Relation, template: str) -> Relation:
    return plans.with_column_in_place(source, _COLUMN, expression(template))


def _filtered(source: Relation, condition: Expression) -> Relation:
    return plans.without(
        plans.relation(filter={"input": source, "condition": condition}), [_COLUMN]
    )


def _sorted_partitions(source: Relation, sail: Asking) -> Relation:
    """By every column that has an order, so that the parts of a split do not overlap."""
    schema = sail.schema(source)
    places = [f"c{at}" for at in range(len(schema))]
    order = [
        {"child": plans.column(place), "direction": 1, "null_ordering": 1}
        for place, field in zip(places, schema)
        if "map<" not in field.dataType.simpleString()
    ]
    sort = {"input": plans.renamed(source, places), "order": order, "is_global": False}
    return plans.renamed(plans.relation(sort=sort), schema.names) if order else source


def sample(step: Relation, sail: Asking) -> Relation:
    fields, draw = step.sample, plans.column(_COLUMN)
    least, most = fields.lower_bound, fields.upper_bound
    if least < -1e-6 or most < least or (most > 1 + 1e-6 and not fields.with_replacement):
        raise IllegalArgumentException(f"The fraction to sample, {most}, is out of range")
    if fields.with_replacement:
        if most >= _MOST_COPIES:
            raise unsupported(f"sample with a fraction of {_MOST_COPIES} or more")
        count = f"vonk_poisson({_PLACE}, '{fields.seed}', '{most}')"
        copies = expression("explode(array_repeat(0, {0}))", draw)
        repeated = plans.with_column_in_place(_with_draw(fields.input, count), _COLUMN, copies)
        return plans.without(repeated, [_COLUMN])
    source = _sorted_partitions(fields.input, sail) if fields.deterministic_order else fields.input
    bounds = (Expression(literal={"double": bound}) for bound in (least, most))
    within = expression("(({0} >= {1}) and ({0} < {2}))", draw, *bounds)
    return _filtered(_with_draw(source, f"vonk_rand({_PLACE}, '{fields.seed}')"), within)


def sample_by(step: Relation, sail: Asking) -> Relation:
    fields = step.sample_by
    shares: list[Expression] = []
    for each in fields.fractions:
        shares += (
            plans.call("<=>", fields.col, Expression(literal=each.stratum)),
            Expression(literal={"double": each.fraction}),
        )
    share = plans.call("when", *shares) if shares else expression("0.0d")
    source = _with_draw(fields.input, f"vonk_rand({_PLACE}, '{fields.seed}')")
    return _filtered(source, plans.call("<", plans.column(_COLUMN), share))
