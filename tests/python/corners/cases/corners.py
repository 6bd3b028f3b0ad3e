"""More cases in the form of tests/conformance, with answers recorded from Spark 4.1.2.

spark-submit --master 'local[2]' tests/conformance/run.py --cases THIS_FOLDER --record
"""

import functools
from collections import namedtuple
from enum import Enum
from operator import add

from pyspark import Row, StorageLevel

Pair = namedtuple("Pair", "key value")


class Colour(Enum):
    RED = "r"
    BLUE = "b"


def parts(rdd):
    return rdd.glom().collect()


def outcome(action):
    """The value, or else the nearest builtin class of the error."""
    try:
        return action()
    except Exception as error:
        return next(c.__name__ for c in type(error).__mro__ if c.__module__ == "builtins")


def case_order_of_keys_after_a_shuffle(sc, tmp):
    rdd = sc.parallelize([(k, 1) for k in (9, 3, 7, 3, 1, 9, 5)], 1)
    return [r.keys().collect() for r in (rdd.reduceByKey(add), rdd.groupByKey(), rdd.distinct())]


def case_order_within_joins(sc, tmp):
    left = sc.parallelize([(2, "a"), (1, "b"), (2, "c"), (4, "d")], 1)
    right = sc.parallelize([(3, "w"), (1, "x"), (2, "y"), (2, "z")], 1)
    joins = (left.join, left.fullOuterJoin, left.rightOuterJoin, left.subtractByKey)
    return [join(right, 1).collect() for join in joins]


def case_partitions_of_placed_joins(sc, tmp):
    a, b = (sc.parallelize([(1, 1)], 1).partitionBy(3) for _ in range(2))
    c = sc.parallelize([(1, 1)], 2)
    made = (
        a.join(b),
        a.join(c),
        a.groupWith(b, c),
        a.groupWith(c, b),
        a.subtract(b),
        a + sc.emptyRDD(),
    )
    return [(rdd.getNumPartitions(), rdd.partitioner is None) for rdd in made]


def case_partitioners_after_sorts_and_sets(sc, tmp):
    rdd = sc.parallelize([(2, 1), (1, 1)], 2)
    made = (rdd.sortByKey(), rdd.sortByKey(True, 1), rdd.subtractByKey(rdd), rdd.distinct())
    return [r.partitioner is None for r in (*made, sc.union([rdd.partitionBy(2)] * 2))]


def case_no_partitions(sc, tmp):
    empty = sc.emptyRDD()
    made = (empty.reduceByKey(add), empty.join(empty), empty.sortByKey(), empty.zip(empty))
    actions = (empty.sum, empty.count, empty.mean, empty.first, lambda: empty.fold(3, add))
    return [parts(r) for r in (*made, empty.coalesce(2), empty.repartition(2))], [
        *map(outcome, actions)
    ]


def case_tree_aggregate_shape(sc, tmp):
    rdd = sc.parallelize(range(9), 9)
    return rdd.treeAggregate(1, add, add, 3), sorted(rdd.map(str).treeReduce(add, 2))


def case_histogram_corners(sc, tmp):
    rdd = sc.parallelize([0.1, 0.2, 0.3, 0.7, 1.0, None], 2)
    texts = sc.parallelize(["a", "b"], 1)
    return (
        [rdd.histogram(b) for b in (1, 9, [0, 0.1, 0.2, 0.3], (0.2, float("inf")))],
        outcome(lambda: texts.histogram(2)),
        texts.histogram(1),
    )


def case_unequal_statistics(sc, tmp):
    rdd = sc.parallelize([0.1 * x for x in range(60)], 1) + sc.parallelize([7, True], 2)
    return {name: float(value) for name, value in rdd.stats().asDict().items()}


def case_small_approximate_counts(sc, tmp):
    rdd = sc.parallelize(range(40), 2)
    return rdd.countApproxDistinct(), rdd.map(str).countApproxDistinct(0.01)


def case_large_seeded_sort(sc, tmp):
    rdd = sc.parallelize([(x * 7919) % 1009 for x in range(1009)], 3)
    return [(p[0], len(p)) for p in parts(rdd.sortBy(lambda x: -x, False, 5))]


def case_records_of_classes_that_travel_by_value(sc, tmp):
    rdd = sc.parallelize([Pair(Colour.RED, 1), Pair(Colour.BLUE, 2), Pair(Colour.RED, 3)], 2)
    totals = rdd.reduceByKey(add, 1).map(Pair._make).collect()
    return [(type(p) is Pair, p.key is Colour(p.key.value), p.value) for p in totals]


def case_rows(sc, tmp):
    rows = sc.parallelize([Row(b=1, a=2), Row("x")(3), Row(4)], 2).collect()
    row = rows[0]
    mistakes = (lambda: row["c"], lambda: row.c, rows[2].asDict, lambda: setattr(row, "a", 1))
    return [*map(repr, rows)], [*map(outcome, mistakes)], 4 in rows[2], row[::-1]


def case_callables_of_every_kind(sc, tmp):
    class Scale:
        def __call__(self, x):
            return self.__hidden(x)

        def __hidden(self, x):
            return 3 * x

        def bound(self):
            return self.__hidden

    rdd = sc.parallelize([1, 2], 1)
    forms = (Scale(), Scale().bound(), functools.partial(lambda a, b: a - b, 9), "{}!".format)
    return [rdd.map(f).collect() for f in (*forms, {1: "one"}.get, float)]


def case_what_freezes_a_closure(sc, tmp):
    factor = 1
    made = [sc.parallelize([1], 1).map(lambda x: x * factor) for _ in range(5)]
    made[0].count(), made[1].first(), made[2].cache(), made[3].coalesce(1)
    keyed = made[4].keyBy(bool).groupByKey().values().map(list)
    factor = 5
    return [rdd.collect() for rdd in (*made, keyed)]


def case_levels_around_a_local_checkpoint(sc, tmp):
    plain, cached = sc.range(2).map(str), sc.range(2).map(str).persist(StorageLevel.MEMORY_ONLY)
    plain.localCheckpoint(), cached.localCheckpoint()
    return [(str(r.getStorageLevel()), r.is_cached, r.count()) for r in (plain, cached)]


def case_slicing_arrays_and_few_items(sc, tmp):
    import numpy

    rows = sc.parallelize(numpy.arange(10).reshape(5, 2), 3).map(lambda row: row.tolist())
    return parts(rows), parts(sc.parallelize(range(3), 5)), parts(sc.parallelize("ab", 2.0))


def case_take_and_top_corners(sc, tmp):
    rdd = sc.parallelize([3, 1, 2], 5)
    return rdd.take(10**20), rdd.top(0), rdd.top(-1), rdd.zipWithIndex().lookup(2)


def case_whole_files_as_bytes(sc, tmp):
    (tmp / "a").write_bytes(b"caf\xc3\xa9 \xff")
    ((name, text),) = sc.wholeTextFiles(str(tmp), 1, use_unicode=False).collect()
    return type(name).__name__, text, sc.textFile(str(tmp)).name() == str(tmp)


def case_sequence_file_values(sc, tmp):
    sc.parallelize([(1, b"x"), (2, bytearray(b"y"))], 1).saveAsSequenceFile(str(tmp / "out"))
    return sc.sequenceFile(str(tmp / "out")).collect()


def case_a_grid_shares_its_data_within_a_batch(sc, tmp):
    data = {number: str(number) for number in range(1000)}
    Setting = namedtuple("Setting", "depth")
    grid = sc.parallelize([(Setting(depth), data) for depth in range(50)], 3)

    def copies(records):
        records = list(records)
        return [([setting.depth for setting, _ in records], len({id(d) for _, d in records}))]

    return grid.mapPartitions(copies).collect(), grid.cache().values().first() == data


def case_a_grid_shares_folds_that_take_turns(sc, tmp):
    folds = [list(range(start, start + 1000)) for start in range(5)]
    pairs = [(depth, fold) for depth in range(8) for fold in folds]
    named = [{"depth": depth, "fold": fold} for depth, fold in pairs]

    def copies(records):
        records = list(records)
        return [([(depth, fold[0]) for depth, fold in records], len({id(f) for _, f in records}))]

    return [
        grid.mapPartitions(copies).collect()
        for grid in (sc.parallelize(pairs, 2), sc.parallelize(named, 2).map(dict.values))
    ]
