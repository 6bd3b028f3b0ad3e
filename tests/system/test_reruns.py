"""A deterministic program's rerun gives what its first run gave, whatever memory it then has."""

import time

import pytest

from support import faults

KEYS = 3000
TIGHT = {"spark.python.worker.memory": "8m"}


def squeezed_once(cues):
    """Passes records on. The first run of each partition grows past its budget on the way."""

    def passed_on(index, records):
        first, ballast = faults.first_time(cues, f"squeezed-{index}"), []
        for count, record in enumerate(records):
            if first and count % 2000 == 1999:
                ballast.append(b"x" * (6 << 20))
                time.sleep(0.02)  # The process's size is looked at only now and then.
            yield record

    return passed_on


def pairs(sc):
    return sc.range(24_000, numSlices=2).map(lambda i: (i * i % 10_007 % KEYS, (0.1 * i, str(i))))


def add(a, b):
    """Neither associative nor commutative."""
    return a[0] + b[0], a[1][-20:] + b[1]


def map_side(sc, squeeze):
    return pairs(sc).mapPartitionsWithIndex(squeeze).reduceByKey(add, 3)


def reduce_side(sc, squeeze):
    placed = pairs(sc).partitionBy(2).mapPartitionsWithIndex(squeeze, preservesPartitioning=True)
    return placed.reduceByKey(add, 2)


def cached_by_an_earlier_job(sc, squeeze):
    totals = reduce_side(sc, squeeze).cache()
    totals.count()
    return totals.repartition(3)


def grouped(sc, squeeze):
    placed = pairs(sc).map(lambda pair: (frozenset([pair[0]]), pair[1])).partitionBy(2)
    groups = placed.mapPartitionsWithIndex(squeeze, preservesPartitioning=True).groupByKey(2)
    return groups.mapValues(list).repartition(3)


@pytest.mark.parametrize(
    "program",
    [map_side, lambda *a: reduce_side(*a).repartition(3), cached_by_an_earlier_job, grouped],
    ids=["map side", "reduce side", "cached", "grouped"],
)
def test_fail15_a_lost_executor_changes_nothing_that_spilled(app, program):
    sc, cues = app.start("local-cluster[1,1,1024]", TIGHT), app.cues
    rdd = program(sc, squeezed_once(cues))
    expected = rdd.collect()

    def die_late(index, rows):
        if index == 2 and faults.first_time(cues, "fault"):
            faults.kill_own_executor()
        return rows

    assert rdd.mapPartitionsWithIndex(die_late).collect() == expected


def test_a_partition_that_spills_has_one_order_in_every_job(app):
    sc = app.start("local[1]", TIGHT)
    totals = reduce_side(sc, squeezed_once(app.cues))
    assert totals.collect() == totals.collect()


def test_a_partition_zipped_with_itself_has_one_order(app):
    """One copy fits the budget, and two do not."""
    sc = app.start("local[1]", {"spark.python.worker.memory": "2m"})
    groups = sc.range(9000, numSlices=1).map(lambda i: (i * 7919 % 15_013, i)).groupByKey()
    assert all(a == b for a, b in groups.keys().zip(groups.keys()).collect())
