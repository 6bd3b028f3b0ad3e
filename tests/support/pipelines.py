"""Random RDD pipelines, and a plain-Python model of what each must give.

    vonk submit tests/support/pipelines.py 500      (spark-submit runs it too)

Records are always (key, value) pairs, so any step can follow any other. The model is a list, and
a step after which Spark promises no order is followed only by steps that do not depend on one.
"""

import operator
import sys
from collections import Counter

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

KEYS = st.one_of(
    st.integers(-3, 6),
    st.sampled_from([None, "", "a", "é", b"a", 2.5, 2**64, (1, "a"), (None,), (1, (2,))]),
)
PAIRS = st.lists(st.tuples(KEYS, st.integers(-9, 9) | st.just(2**63 - 1)), max_size=25)
COUNTS = st.integers(1, 4)
MOST_RECORDS = 60_000


def grouped(pairs):
    groups = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def joined(left, right, keep_left, keep_right):
    lefts, rights = grouped(left), grouped(right)
    return [
        (key, (a, b))
        for key in {**lefts, **rights}
        for a in lefts.get(key, [None] * keep_right)
        for b in rights.get(key, [None] * keep_left)
    ]


def steps():
    """{name: (on an RDD, on a list)}. Each also gets another dataset and a partition count."""
    blend = lambda both: 3 * (both[0] or -1) + (both[1] or -2)
    rekey = lambda pair: (pair[1] % 5, pair[1] + 1)
    is_even = lambda pair: pair[1] % 2 == 0
    spread = lambda value: range(value % 3)
    widen = lambda pair: [((pair[0], i), pair[1]) for i in range(40)]
    digest = lambda values: sum(values) * 100 + len(values)
    each = lambda f, pairs: [(key, f(value)) for key, value in pairs]
    totals = lambda f, pairs: each(f, grouped(pairs).items())
    same = lambda xs, ys, n: xs

    def join(method, keep_left, keep_right):
        return (
            lambda r, o, n: getattr(r, method)(o, n).mapValues(blend),
            lambda xs, ys, n: each(blend, joined(xs, ys, keep_left, keep_right)),
        )

    def cogrouped(xs, ys, n):
        a, b = grouped(xs), grouped(ys)
        return [(key, digest(a.get(key, [])) - digest(b.get(key, []))) for key in {**a, **b}]

    return {
        "map": (lambda r, o, n: r.map(rekey), lambda xs, ys, n: list(map(rekey, xs))),
        "filter": (lambda r, o, n: r.filter(is_even), lambda xs, ys, n: list(filter(is_even, xs))),
        "flatMap": (
            lambda r, o, n: r.flatMap(widen),
            lambda xs, ys, n: [y for x in xs for y in widen(x)],
        ),
        "mapValues": (lambda r, o, n: r.mapValues(abs), lambda xs, ys, n: each(abs, xs)),
        "flatMapValues": (
            lambda r, o, n: r.flatMapValues(spread),
            lambda xs, ys, n: [(key, y) for key, value in xs for y in spread(value)],
        ),
        "glom": (lambda r, o, n: r.glom().flatMap(iter), same),
        "cache": (lambda r, o, n: r.cache(), same),
        "coalesce": (lambda r, o, n: r.coalesce(n), same),
        "repartition": (lambda r, o, n: r.repartition(n), same),
        "partitionBy": (lambda r, o, n: r.partitionBy(n), same),
        "partitionBy a function": (lambda r, o, n: r.partitionBy(n, lambda k: len(repr(k))), same),
        "sortBy": (lambda r, o, n: r.sortBy(repr, n % 2 == 0, n), same),
        "zipWithUniqueId": (lambda r, o, n: r.zipWithUniqueId().keys(), same),
        "union": (lambda r, o, n: r.union(o), lambda xs, ys, n: xs + ys),
        "union with itself": (lambda r, o, n: r + r, lambda xs, ys, n: xs + xs),
        "distinct": (lambda r, o, n: r.distinct(n), lambda xs, ys, n: list(set(xs))),
        "reduceByKey": (
            lambda r, o, n: r.reduceByKey(operator.add, n),
            lambda xs, ys, n: totals(sum, xs),
        ),
        "foldByKey": (
            lambda r, o, n: r.foldByKey(0, max, n),
            lambda xs, ys, n: totals(lambda values: max(0, *values), xs),
        ),
        "aggregateByKey": (
            lambda r, o, n: r.aggregateByKey([], lambda a, x: [*a, x], operator.iadd, n).mapValues(
                digest
            ),
            lambda xs, ys, n: totals(digest, xs),
        ),
        "groupByKey": (
            lambda r, o, n: r.groupByKey(n).mapValues(digest),
            lambda xs, ys, n: totals(digest, xs),
        ),
        "join": join("join", False, False),
        "leftOuterJoin": join("leftOuterJoin", True, False),
        "rightOuterJoin": join("rightOuterJoin", False, True),
        "fullOuterJoin": join("fullOuterJoin", True, True),
        "join with its own totals": (
            lambda r, o, n: r.join(r.reduceByKey(max, n), n).mapValues(blend),
            lambda xs, ys, n: each(blend, joined(xs, totals(max, xs), False, False)),
        ),
        "cogroup": (
            lambda r, o, n: r.cogroup(o, n).mapValues(lambda g: digest(g[0]) - digest(g[1])),
            cogrouped,
        ),
        "subtract": (
            lambda r, o, n: r.subtract(o, n),
            lambda xs, ys, n: [x for x in xs if x not in ys],
        ),
        "subtractByKey": (
            lambda r, o, n: r.subtractByKey(o, n),
            lambda xs, ys, n: [x for x in xs if x[0] not in dict(ys)],
        ),
        "intersection": (
            lambda r, o, n: r.intersection(o),
            lambda xs, ys, n: list(set(xs) & set(ys)),
        ),
        "cartesian": (
            lambda r, o, n: r.cartesian(o.coalesce(2)).map(lambda p: (p[0][0], p[0][1] - p[1][1])),
            lambda xs, ys, n: [(key, a - b) for key, a in xs for _, b in ys],
        ),
    }


def check_actions(rdd, model, action):
    values = [value for _, value in model]
    assert Counter(rdd.collect()) == Counter(model)
    if action == "count":
        assert rdd.count() == len(model)
    elif action == "sum":
        assert rdd.values().treeAggregate(0, operator.add, operator.add) == sum(values)
    elif action == "sort":
        assert rdd.values().sortBy(lambda v: v, False, 3).collect() == sorted(values, reverse=True)
    elif action == "top":
        assert rdd.values().top(3) == sorted(values, reverse=True)[:3]
    elif action == "countByKey":
        assert rdd.countByKey() == Counter(key for key, _ in model)
    else:
        assert sorted(rdd.lookup(1)) == sorted(grouped(model).get(1, []))


def check_pipelines(sc, count, copies=1):
    """Checks `count` pipelines, always the same ones. Returns how many ran."""
    table = steps()
    ran = []
    plans = st.lists(st.tuples(st.sampled_from(sorted(table)), COUNTS), min_size=1, max_size=5)
    actions = st.sampled_from(["count", "sum", "sort", "top", "countByKey", "lookup"])

    @settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate, Phase.shrink],
    )
    @given(PAIRS, COUNTS, PAIRS, COUNTS, st.booleans(), plans, actions)
    def check(model, slices, other_model, other_slices, other_is_placed, plan, action):
        model = [
            (key if i % 2 == 0 else (key, i), v + i) for i in range(copies) for key, v in model
        ]
        rdd, other = sc.parallelize(model, slices), sc.parallelize(other_model, other_slices)
        if other_is_placed:
            other = other.partitionBy(other_slices)
        for name, partitions in plan:
            on_rdd, on_list = table[name]
            if len(model) * 40 <= MOST_RECORDS or name not in ("flatMap", "cartesian"):
                rdd, model = on_rdd(rdd, other, partitions), on_list(model, other_model, partitions)
        check_actions(rdd, model, action)
        ran.append(plan)

    check()
    return len(ran)


if __name__ == "__main__":
    from pyspark import SparkContext

    with SparkContext() as context:
        print(check_pipelines(context, int(sys.argv[1])), "pipelines agree with the model")
