"""Actions, at their edges."""

from decimal import Decimal
from fractions import Fraction
from operator import add

from pyspark.statcounter import StatCounter


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


def outcome(action):
    """The action's value, or the nearest builtin class of its error."""
    try:
        return action()
    except Exception as error:
        return next(c.__name__ for c in type(error).__mro__ if c.__module__ == "builtins")


def case_actions_without_partitions(sc, tmp):
    rdd = sc.emptyRDD()
    actions = {
        "collect": rdd.collect,
        "count": rdd.count,
        "sum": rdd.sum,
        "first": rdd.first,
        "mean": rdd.mean,
        "min": rdd.min,
        "map": rdd.collectAsMap,
        "fold": lambda: rdd.fold(5, add),
        "take": lambda: rdd.take(1),
        "aggregate": lambda: rdd.aggregate([1], add, add),
        "ordered": lambda: rdd.takeOrdered(2),
        "iterate": lambda: list(rdd.toLocalIterator()),
        "index": lambda: rdd.zipWithIndex().collect(),
        "unique": lambda: rdd.zipWithUniqueId().collect(),
        "lookup": lambda: rdd.lookup(1),
        "foreach": lambda: rdd.foreach(print),
        "tree": lambda: rdd.treeReduce(add),
        "distinct": lambda: rdd.countApproxDistinct(),
        "approx": lambda: rdd.countApprox(9000),
    }
    return {name: outcome(action) for name, action in actions.items()}


def case_actions_on_empty_partitions(sc, tmp):
    rdd = sc.parallelize([], 1)
    return (
        rdd.top(1),
        rdd.countByValue(),
        rdd.reduceByKeyLocally(add),
        rdd.histogram([0, 1]),
        rdd.sampleVariance(),
        float(rdd.sumApprox(60000)),
    )


def case_take_scans_partitions_in_growing_rounds(sc, tmp):
    calls = sc.accumulator(0)
    rdd = sc.parallelize(range(14), 7).map(lambda x: calls.add(1) or x).filter(lambda x: x > 2)
    return rdd.take(1), calls.value


def case_take_from_an_endless_partition(sc, tmp):
    import itertools

    rdd = sc.parallelize([1], 1)
    return rdd.flatMap(itertools.count).take(3), rdd.mapPartitions(
        lambda _: itertools.repeat("x")
    ).isEmpty()


def case_take_leaves_a_later_bad_partition_alone(sc, tmp):
    return sc.parallelize([1, 0], 2).map(lambda x: 1 // x).first()


def case_reduce_of_falsy_values(sc, tmp):
    return (
        sc.parallelize([None], 2).reduce(add),
        sc.parallelize([None], 2).treeReduce(add),
        sc.parallelize([[], 0, ""], 2).reduce(lambda a, b: (a, b)),
    )


def case_tree_aggregate_in_rounds(sc, tmp):
    rdd = sc.parallelize(range(8), 8)
    return rdd.treeAggregate(0, max, lambda a, b: a + b + 100), rdd.treeReduce(
        lambda a, b: a * 10 + b, 1
    )


def case_extremes_with_nan_and_mixed_types(sc, tmp):
    nan = float("nan")
    return (
        sc.parallelize([1, nan, 3, 2], 2).max(),
        sc.parallelize([nan, 1], 1).min(),
        sc.parallelize([1, True, 1.0], 2).max(),
        outcome(sc.parallelize([1, "a"], 2).max),
    )


def case_key_is_not_needed_for_one_record(sc, tmp):
    return sc.parallelize([None], 1).max(key=len)


def case_sums_of_other_numbers(sc, tmp):
    return (
        repr(sc.parallelize([Decimal("0.10"), Decimal(2)], 2).sum()),
        repr(sc.parallelize([Fraction(1, 3)] * 3, 2).sum()),
        sc.parallelize([-0.0], 1).sum(),
        raises(sc.parallelize("ab", 1).sum),
    )


def case_numpy_sums_and_moments(sc, tmp):
    import numpy as np

    rdd = sc.parallelize(np.arange(6).reshape(3, 2), 2)
    stats = rdd.stats()
    return (
        rdd.sum(),
        stats.mean(),
        stats.max(),
        stats.stdev(),
        sc.parallelize(np.array([1, 2], "float32"), 1).mean(),
    )


def case_moments_of_awkward_numbers(sc, tmp):
    def summary(data):
        stats = sc.parallelize(data, 2).stats()
        return (
            stats.mean(),
            stats.variance(),
            stats.sampleVariance(),
            float(stats.min()),
            float(stats.max()),
        )

    return [
        summary(d)
        for d in (
            [7],
            [True, False],
            [2**53 + 1, 3],
            [1, float("nan"), 2],
            [float("inf"), 1.0, 2.0],
        )
    ]


def case_moments_of_lopsided_partitions(sc, tmp):
    rdd = sc.parallelize([1, 40, 2], 3).flatMap(lambda n: [n + i / 7 for i in range(n)])
    return {name: float(value) for name, value in rdd.stats().asDict().items()}


def case_stat_counter_by_itself(sc, tmp):
    counter = StatCounter([1, 2, 4.5])
    twin = counter.copy().merge(10)
    return (
        counter.mergeStats(counter).count(),
        counter.variance(),
        twin.mean(),
        str(StatCounter()),
        float(twin.asDict(sample=True)["stdev"]),
        outcome(lambda: twin.mergeStats(1)),
    )


def case_histogram_of_floats(sc, tmp):
    rdd = sc.parallelize([x / 10 for x in range(11)], 2)
    inf = float("inf")
    return (
        rdd.histogram(5),
        rdd.histogram([0, 0.1, 0.2, 0.3]),
        rdd.histogram([-inf, 0.5, inf]),
        rdd.histogram(1),
    )


def case_histogram_of_other_things(sc, tmp):
    return [
        outcome(lambda: sc.parallelize(d, 1).histogram(n))
        for d, n in (("ab", 1), ("ab", 2), ([1, float("inf")], 2), ([None], 2), ([-3, None, 4], 2))
    ]


def case_top_at_its_edges(sc, tmp):
    rdd = sc.parallelize([(1, "b"), (1, "a"), (0, "z")], 2)
    return rdd.top(0), rdd.top(-1), rdd.top(1), rdd.takeOrdered(9, lambda p: -p[0])


def case_counts_merge_equal_spellings(sc, tmp):
    counts = sc.parallelize([1.0, "b", True, 1, "a", None], 2).countByValue()
    return (
        list(counts.items()),
        counts["absent"],
        sc.parallelize(["ab", "ac", (1, 2, 3)], 1).countByKey(),
    )


def case_collect_as_map_of_other_shapes(sc, tmp):
    return [
        outcome(sc.parallelize(d, 1).collectAsMap)
        for d in (["ab", [1, 2]], [1], [(1, 2, 3)], [([], 1)])
    ]


def case_lookup_after_shuffles(sc, tmp):
    rdd = sc.parallelize([(k, k) for k in range(6)], 1)
    return (
        rdd.sortByKey(False, 2).lookup(4),
        [list(g) for g in rdd.groupByKey(2).lookup(3.0)],
        rdd.partitionBy(2, lambda k: k // 3).lookup(1),
    )


def case_local_iterators_interleave(sc, tmp):
    rdd = sc.parallelize([None, 1, 2], 2)
    first, second = rdd.toLocalIterator(), rdd.toLocalIterator(True)
    return next(first), next(second), rdd.count(), list(second), list(first), list(first)


def case_foreach_partition_runs_a_generator(sc, tmp):
    total = sc.accumulator(0)

    def visit(records):
        for record in records:
            total.add(record)
            yield lambda: None

    rdd = sc.parallelize([1, 2], 1)
    rdd.foreachPartition(visit)
    rdd.foreach(lambda x: (total.add(100) for _ in range(x)))
    return total.value


def case_run_job_with_odd_partition_lists(sc, tmp):
    rdd = sc.parallelize("abc", 3)
    return [outcome(lambda: sc.runJob(rdd, list, p)) for p in ([], [1, 1], range(2), [3], [-1])]


def case_count_approx_distinct_of_few(sc, tmp):
    return [
        sc.parallelize(d, 1).countApproxDistinct()
        for d in ([], [1, 1.0, None, "a", (1, 2)], range(20), range(150))
    ]
