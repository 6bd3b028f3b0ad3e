"""What the conformance corpus cannot say: where Vonk differs from Spark on purpose, and limits."""

import inspect
import math
import os
import random
import threading
from operator import add, iadd

import numpy
import pytest

import vonk
from support import wait_for
from vonk.statcounter import StatCounter


def test_sort_bounds_follow_the_key_function(sc):
    words = [f"{'aB'[i % 2]}{i:03}" for i in range(200)]
    rdd = sc.parallelize([(w, 0) for w in words], 3).sortByKey(True, 4, str.lower)
    assert rdd.keys().collect() == sorted(words, key=str.lower)
    assert min(rdd.glom().map(len).collect()) > 20
    assert rdd.lookup("B101") == [0]


@pytest.mark.parametrize("slices, ranges", [(3, 4), (120, 100)])
def test_sort_bounds_come_from_the_seeded_sample(sc, slices, ranges):
    numbers = random.Random(1).sample(range(10**6), 6000)
    rdd = sc.parallelize(numbers, slices)
    sample = sorted(rdd.sample(False, ranges * 20.0 / len(numbers), 1).collect())
    bounds = [sample[len(sample) * cut // ranges] for cut in range(1, ranges)]
    assert rdd.sortBy(lambda x: x, True, ranges).glom().map(max).collect()[:-1] == bounds


def test_fold_and_aggregate_leave_the_zero_alone(sc):
    zero = []
    rdd = sc.parallelize([[1], [2]], 2)
    assert [rdd.fold(zero, iadd), rdd.aggregate(zero, iadd, iadd), zero] == [[1, 2], [1, 2], []]


def test_lookup_works_where_the_driver_hashes_differently(sc):
    rdd = sc.parallelize([(word, len(word)) for word in ("a", "bb", "ccc")], 1).partitionBy(7)
    assert [rdd.lookup(word) for word in ("a", "bb", "ccc")] == [[1], [2], [3]]


def test_ranges_beyond_64_bits(sc):
    for numbers in (range(2**70, 2**70 + 5), range(-(2**63), 2**63 - 1, 2**62), range(3, 4, 2**80)):
        assert sc.parallelize(numbers, 2).collect() == list(numbers)


def test_statistics_of_plain_and_other_numbers_agree():
    values = [random.Random(seed).uniform(-5, 5) for seed in range(50)]
    one_by_one = StatCounter()
    for value in values:
        one_by_one.merge(value)
    mixed = StatCounter([*values[:20], *map(numpy.float64, values[20:])])
    assert StatCounter(values).asDict() == one_by_one.asDict() == mixed.asDict()
    assert math.isnan(StatCounter([1, math.nan, 2]).max())


def test_statistics_of_arrays(sc):
    stats = sc.parallelize([numpy.array([1, 8]), numpy.array([3, 4])], 2).stats()
    assert [list(x) for x in (stats.mean(), stats.max(), stats.stdev())] == [[2, 6], [3, 8], [1, 2]]


@pytest.mark.parametrize("size, deviation", [(0, 0.05), (20, 0.05), (900, 0.05), (50_000, 0.02)])
def test_approximate_distinct_counts_are_within_their_deviation(sc, size, deviation):
    rdd = sc.range(2 * size, numSlices=3).map(lambda x: f"k{x // 2}")
    assert abs(rdd.countApproxDistinct(deviation) - size) <= 3 * deviation * size
    assert sc.range(100).countApproxDistinct(0.0001) == 100


def test_pipe_streams_more_than_a_pipe_holds(sc):
    rdd = sc.range(60_000, numSlices=1)
    assert rdd.pipe("cat").map(int).sum() == sum(range(60_000))
    assert rdd.pipe("head -1").collect() == ["0"]
    assert rdd.pipe("cat").first() == "0"


def test_an_error_upstream_of_a_pipe_fails_the_job(sc):
    with pytest.raises(vonk.JobError, match="ZeroDivisionError"):
        sc.parallelize([1, 0], 1).map(lambda x: 1 // x).pipe("cat").collect()


def test_an_abandoned_local_iterator_cancels_its_prefetch(sc):
    rdd = sc.range(2, numSlices=2).map(lambda x: x and wait_for(lambda: False))
    records = rdd.toLocalIterator(prefetchPartitions=True)
    assert next(records) == 0
    del records
    wait_for(lambda: not sc.statusTracker().getActiveJobsIds(), "the prefetch to end")


def test_jobs_and_accumulators_from_many_threads(sc):
    shared = sc.range(100, numSlices=4).map(lambda x: (x % 7, x)).reduceByKey(add)
    seen = []

    def work():
        for _ in range(10):
            total = sc.accumulator(0)
            shared.values().foreach(lambda x: total.add(x))  # noqa: B023
            seen.append(total.value)

    threads = [threading.Thread(target=work) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == [4950] * 80


@pytest.mark.parametrize(
    "action, error, words",
    [
        (lambda rdd: rdd.map(None), TypeError, "expected a function"),
        (lambda rdd: rdd.partitionBy(0), ValueError, "must be positive"),
        (lambda rdd: rdd.reduceByKey(add, -1), ValueError, "must be positive"),
        (lambda rdd: rdd.repartition(2.5), TypeError, "must be an integer"),
        (lambda rdd: rdd.join(rdd, 10**12), ValueError, "limit"),
        (lambda rdd: rdd.join([1]), TypeError, "expected an RDD"),
        (lambda rdd: rdd.persist("disk"), TypeError, "StorageLevel"),
        (lambda rdd: rdd.context.parallelize([1], 0), ValueError, "must be positive"),
        (lambda rdd: rdd.context.runJob(rdd, list, [1]), vonk.VonkError, "no partition 1"),
        (lambda rdd: rdd.context.textFile("a\0b").count(), ValueError, "null"),
        (lambda rdd: rdd.take(1.0), TypeError, "'float' object cannot be interpreted"),
        (lambda rdd: vonk.SparkContext(vonk.SparkConf()), TypeError, "conf=conf"),
        (lambda rdd: vonk.SparkContext(conf={"a": "b"}), TypeError, "must be a SparkConf"),
    ],
)
def test_bad_arguments_are_refused_by_name(sc, action, error, words):
    with pytest.raises(error, match=words):
        action(sc.parallelize([(1, 1)], 1))


def test_rdds_of_two_contexts_do_not_mix(context_with):
    old = context_with().range(1)
    new = context_with().range(1)
    with pytest.raises(ValueError, match="different SparkContexts"):
        new.union(old)
    with pytest.raises(vonk.VonkError, match="has been stopped"):
        old.count()


def test_the_debug_string_indents_at_shuffles(sc):
    rdd = sc.range(4, numSlices=3).setName("numbers").keyBy(str).groupByKey(2).cache()
    lines = rdd.toDebugString().decode().splitlines()
    assert lines[0].startswith("(2) GroupedRDD[") and "Memory Serialized" in lines[0]
    assert lines[2].startswith("   +-(3) PythonRDD[") and f"keyBy at {__file__}" in lines[2]
    assert lines[3].startswith("    |  numbers ParallelCollectionRDD[")


def test_the_classes_can_be_inspected_and_subscripted():
    assert list(inspect.signature(vonk.RDD.sample).parameters)[1:] == [
        *("withReplacement", "fraction", "seed")
    ]
    assert vonk.RDD[int].__origin__ is vonk.RDD


def test_runs_of_large_records_merge_in_order_over_several_passes(context_with):
    sc = context_with({"spark.python.worker.memory": "1m"})
    numbers = range(101)
    pairs = sc.parallelize(numbers, 1).map(lambda n: (n % 7, [(n, bytes(n % 3 * 100_000))]))
    expected = {key: [n for n in numbers if n % 7 == key] for key in range(7)}

    def firsts(lists):
        return [n for items in lists for n, _ in items]

    assert pairs.groupByKey().mapValues(firsts).collectAsMap() == expected
    totals = pairs.partitionBy(1).reduceByKey(lambda a, b: a + b)
    assert totals.mapValues(lambda total: firsts([total])).collectAsMap() == expected
    assert pairs.sortByKey().values().mapPartitions(firsts).collect() == sum(expected.values(), [])


def test_a_local_master_sends_tasks_over_the_message_limit(context_with):
    sc = context_with({"spark.rpc.message.maxSize": "1"})
    assert sc.parallelize([bytes(2 << 20)], 1).map(len).collect() == [2 << 20]


@pytest.mark.parametrize("master", ["local[2]", "local-cluster[1,1,1024]"])
def test_tasks_are_told_of_a_folder_that_goes_with_the_application(context_with, master):
    def leave_a_file(_):
        path = os.path.join(os.environ["SPARK_LOCAL_DIRS"], "mine")
        with open(path, "w"):
            return path

    sc = context_with(master=master)
    (path,) = sc.range(1, numSlices=1).map(leave_a_file).collect()
    assert os.path.exists(path)
    sc.stop()
    wait_for(lambda: not os.path.exists(path))


@pytest.mark.parametrize("slices", [7, 1500])
def test_positions_do_not_depend_on_the_number_of_partitions(sc, slices):
    numbered = sc.range(0, 4000, 2, slices).zipWithIndex().map(lambda pair: pair[::-1])
    assert numbered.collect() == [*enumerate(range(0, 4000, 2))]
