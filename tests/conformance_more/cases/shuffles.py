"""Aggregations and joins with mutable values, odd records and several rounds."""

from collections import Counter, defaultdict
from operator import add, iadd, mul


def outcome(action):
    """The action's value, or the nearest builtin class of its error."""
    try:
        return action()
    except Exception as error:
        return next(c.__name__ for c in type(error).__mro__ if c.__module__ == "builtins")


def bag(rdd):
    return sorted(rdd.collect(), key=repr)


def case_addition_of_other_things(sc, tmp):
    data = [("s", "a"), ("l", [1]), ("t", (1,)), ("f", 1e308), ("z", -0.0), ("n", -(2**63))] * 2
    rdd = sc.parallelize(data, 1)
    return bag(rdd.reduceByKey(lambda a, b: a + b)), bag(
        sc.parallelize(["ka", "kb", "kc"], 1).reduceByKey(lambda a, b: b + a)
    )


def case_reduce_may_give_none_or_overflow(sc, tmp):
    rdd = sc.parallelize([(1, 2**40)] * 3, 1)
    return rdd.reduceByKey(mul).collect(), rdd.reduceByKey(
        lambda a, b: None if a else "after none"
    ).collect()


def case_reducing_in_place_leaves_the_cache_alone(sc, tmp):
    rdd = sc.parallelize([(1, [1]), (1, [2])], 1).cache()
    return rdd.reduceByKey(iadd).collect(), rdd.reduceByKey(iadd).collect(), rdd.collect()


def case_nested_and_library_zeros(sc, tmp):
    def note(total, value):
        total[0][value].append(value)
        return total

    rdd = sc.parallelize([("a", 1), ("b", 2), ("a", 1)], 1)
    return bag(rdd.aggregateByKey((defaultdict(list),), note, add)), bag(
        rdd.mapValues(lambda v: Counter([v])).foldByKey(Counter(), iadd)
    )


def case_combiners_of_a_partitioned_rdd_are_never_merged(sc, tmp):
    rdd = sc.parallelize([(1, 1)] * 4, 2).partitionBy(2)
    return rdd.foldByKey(100, add).collect(), rdd.combineByKey(
        str, lambda c, v: f"{c}+", lambda a, b: "merged"
    ).collect()


def case_groups_travel_through_another_shuffle(sc, tmp):
    groups = sc.parallelize([(1, "a"), (1, "b"), (2, "c")], 1).groupByKey()
    joined = groups.join(groups.mapValues(len), 1).mapValues(lambda v: (list(v[0]), v[1]))
    return bag(joined), bag(groups.groupByKey(2).mapValues(lambda gs: [list(g) for g in gs]))


def case_groups_are_iterables_and_no_more(sc, tmp):
    from collections.abc import Iterable
    from pyspark.resultiterable import ResultIterable

    ((_, (left, right)),) = sc.parallelize([(1, "a")], 1).cogroup(sc.emptyRDD()).collect()
    return (
        isinstance(left, ResultIterable),
        isinstance(left, Iterable),
        left.data,
        left.maxindex,
        bool(right),
        "a" in left,
        outcome(lambda: left[0]),
        left == ["a"],
    )


def case_a_group_sees_its_own_changes(sc, tmp):
    def bump(group):
        for value in group:
            value.append("seen")
        return list(group)

    return sc.parallelize([(1, [1]), (1, [2])], 1).groupByKey().mapValues(bump).collect()


def case_joins_of_joins(sc, tmp):
    rdd = sc.parallelize([(1, "a"), (2, None)], 1)
    other = sc.parallelize([(2, "x"), (3, "y")], 1)
    return bag(
        rdd.join(rdd, 1).fullOuterJoin(other, 1).leftOuterJoin(other, 1).rightOuterJoin(rdd, 1)
    )


def case_joins_with_no_partitions(sc, tmp):
    rdd, nothing = sc.parallelize([(1, "a")], 1), sc.emptyRDD()
    return (
        rdd.leftOuterJoin(nothing).collect(),
        nothing.fullOuterJoin(rdd).collect(),
        nothing.subtract(rdd).collect(),
        nothing.join(nothing).collect(),
        nothing.distinct().collect(),
        nothing.sortBy(len).collect(),
    )


def case_join_order_within_a_key(sc, tmp):
    return (
        sc.parallelize(["k1", "k2"], 1).join(sc.parallelize(["kx", "ky"], 1), 1).values().collect()
    )


def case_subtract_compares_whole_pairs(sc, tmp):
    left, right = (
        sc.parallelize([(1, "a"), (1, "b"), (2, None), (1, "b")], 1),
        sc.parallelize([(1, "a"), (2, 0)], 1),
    )
    return (
        bag(left.subtract(right, 1)),
        bag(left.intersection(right)),
        left.subtractByKey(right.mapValues(lambda _: None), 1).collect(),
    )


def case_one_hot_key(sc, tmp):
    rdd = sc.range(100000, numSlices=2).map(lambda x: (x % 1000 == 0, x))
    return bag(rdd.groupByKey(1).mapValues(lambda vs: (len(vs), sum(vs))))


def case_grouping_needs_exact_pairs(sc, tmp):
    return [
        outcome(lambda: sc.parallelize([x], 1).groupByKey().mapValues(list).collect())
        for x in ((1,), (1, 2, 3), {"k": 0, "v": 0}, None)
    ]
