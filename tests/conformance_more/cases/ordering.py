"""Larger sorts, odd sort keys, and samples."""

import datetime
import functools
import random
from decimal import Decimal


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


def parts(rdd):
    return rdd.glom().collect()


def ends(rdd):
    return rdd.glom().map(lambda part: (len(part), part[:1], part[-1:])).collect()


def case_bounds_come_from_a_sample(sc, tmp):
    rdd = sc.range(3000, numSlices=3).map(lambda x: x * 7919 % 3001).filter(lambda x: x % 5)
    return ends(rdd.sortBy(lambda x: x, numPartitions=4)), ends(rdd.sortBy(str, False, 2))


def case_sort_skewed_keys_and_spare_partitions(sc, tmp):
    return parts(sc.parallelize([1, 1, 1, 1, 0, 2], 1).sortBy(int, False, 4)), parts(
        sc.parallelize([5], 2).sortBy(int)
    )


def case_sort_tuples_with_awkward_parts(sc, tmp):
    data = [
        ("a\0", -1),
        ("a", 2**63),
        ("a", -0.5),
        ("", 0),
        ("a", True),
        ("a\0\0", 0),
        ("a\1", 0),
        ("a", -(2**63)),
    ]
    return sc.parallelize(data, 2).sortBy(lambda x: x).collect()


def case_sort_equal_spellings_is_stable(sc, tmp):
    rdd = sc.parallelize([0.0, 1, -0.0, True, False, 1.0, 0], 1)
    return rdd.sortBy(lambda x: x).collect(), rdd.sortBy(lambda x: x, False).collect()


def case_sort_by_library_types(sc, tmp):
    rdd = sc.parallelize([3, 10, 2, 1], 2)
    keys = (
        Decimal,
        lambda n: datetime.date(2020, n, 1),
        functools.cmp_to_key(lambda a, b: b - a),
        lambda n: bytes([n * 25]),
    )
    return [outcome(lambda: parts(rdd.sortBy(key))) for key in keys]


def case_sort_never_compares_values(sc, tmp):
    return (
        sc.parallelize([(1, {"b": 1}), (0, None), (1, {"a": 1})], 1)
        .sortByKey(numPartitions=2)
        .collect()
    )


def case_sort_tuples_that_differ_before_a_none(sc, tmp):
    return (
        sc.parallelize([(2, None), (1, "a"), (3, None), (2, None)], 1).sortBy(lambda x: x).collect()
    )


def case_sort_keeps_longer_records_in_one_partition(sc, tmp):
    rdd = sc.parallelize([(2, "a", 0), [1, "b"], (0,)], 2)
    return rdd.sortByKey(numPartitions=1).collect(), raises(lambda: rdd.sortByKey().collect())


def case_sort_then_index(sc, tmp):
    return sc.parallelize("dbeac", 2).sortBy(str, False).zipWithIndex().take(4)


def case_sort_by_a_random_key_keeps_records(sc, tmp):
    return sorted(sc.range(50, numSlices=2).sortBy(lambda _: random.random()).collect()) == list(
        range(50)
    )


def case_secondary_sort(sc, tmp):
    rdd = sc.parallelize(
        [(("b", 2), 0), (("a", 9), 1), (("b", 1), 2), (("c", 0), 3), (("a", 9), 4)], 1
    )
    return parts(
        rdd.repartitionAndSortWithinPartitions(
            2, lambda k: ord(k[0]), keyfunc=lambda k: (k[0], -k[1])
        )
    )


def case_sample_with_odd_seeds(sc, tmp):
    rdd = sc.range(20, numSlices=2)
    return [rdd.sample(False, 0.3, seed).collect() for seed in (-5, 2**70, True)]


def case_unseeded_samples_follow_the_drivers_generator(sc, tmp):
    rdd = sc.range(20, numSlices=1)
    random.seed(3)
    drawn = rdd.sample(False, 0.3), rdd.randomSplit([1, 1])[0]
    random.seed()
    return [r.collect() for r in drawn]


def case_samples_see_the_partition_of_their_own_rdd(sc, tmp):
    rdd = sc.range(12, numSlices=2)
    return parts((rdd + rdd).sample(False, 0.5, 1)), parts(
        rdd.sample(False, 0.5, 1).coalesce(1).sample(True, 1, 2)
    )


def case_take_sample_sizes(sc, tmp):
    rdd = sc.range(300, numSlices=2)
    return (
        rdd.takeSample(True, 12, 1),
        rdd.takeSample(False, 1, 0),
        sc.parallelize("ab", 1).takeSample(False, 2, 4),
    )


def case_sample_by_key_needs_every_key(sc, tmp):
    rdd = sc.parallelize([["a", 1], ["b", 2]], 1)
    return raises(rdd.sampleByKey(False, {"a": 1}, 1).collect), rdd.sampleByKey(
        False, {"a": 1, "b": 0}, 1
    ).collect()
