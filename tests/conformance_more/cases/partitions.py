"""Partitions and partitioners of RDDs that are made in several steps."""

from operator import add


def parts(rdd):
    return rdd.glom().collect()


def buckets(rdd):
    return [sorted(part, key=repr) for part in rdd.glom().collect()]


def bag(rdd):
    return sorted(rdd.collect(), key=repr)


def case_slicing_of_other_collections(sc, tmp):
    import numpy as np

    return (
        parts(sc.parallelize(np.arange(5), 3)),
        parts(sc.parallelize(tuple(range(9)), 4)),
        parts(sc.parallelize({1: 2, 3: 4}.items(), 3)),
        parts(sc.parallelize(iter([]), 1)),
    )


def case_ranges_at_the_limits(sc, tmp):
    return [
        parts(sc.parallelize(r, 2))
        for r in (range(2**63 - 2, 2**63 + 1), range(-(2**62), 2**62, 2**61), range(5, 6, 10**30))
    ], sc.range(-3).getNumPartitions() == sc.defaultParallelism


def case_coalesce_groups_neighbours(sc, tmp):
    rdd = sc.parallelize(range(7), 7)
    return (
        parts(rdd.coalesce(3)),
        parts(rdd.coalesce(5).coalesce(2)),
        sc.emptyRDD().coalesce(2).getNumPartitions(),
        parts(sc.emptyRDD().repartition(2)),
    )


def case_task_partition_is_that_of_the_last_rdd(sc, tmp):
    from pyspark import TaskContext

    rdd = sc.parallelize([], 2).mapPartitionsWithIndex(
        lambda i, _: [(i, TaskContext.get().partitionId())]
    )
    return (rdd + rdd).collect(), rdd.coalesce(1).collect()


def case_counts_after_copartitioned_inputs(sc, tmp):
    plain = sc.parallelize([(1, 1)], 2)
    a, b, own = plain.partitionBy(3), plain.partitionBy(4), plain.partitionBy(3, abs)
    ranged = plain.sortByKey()
    rdds = {
        "same": a.join(a),
        "different": a.join(b),
        "one": a.cogroup(plain),
        "own": own.join(own),
        "own_and_hash": a.join(own),
        "three": a.groupWith(a, plain),
        "three_late": plain.groupWith(a, a),
        "subtract": a.subtract(a),
        "by_key": a.subtractByKey(a),
        "ranged": ranged.union(ranged),
        "nothing": a.union(sc.emptyRDD()),
        "join_nothing": a.join(sc.emptyRDD()),
        "nested": sc.union([sc.union([a, a]), a]),
        "nested_method": sc.union([a, a]).union(a),
        "glom": a.glom().union(a),
        "filtered": a.filter(bool).union(a.mapValues(str)),
        "sorted": a.sortByKey(numPartitions=1),
        "coalesced": a.coalesce(3).union(a),
    }
    return {
        name: (rdd.getNumPartitions(), rdd.partitioner is not None) for name, rdd in rdds.items()
    }


def case_more_partitioner_preservation(sc, tmp):
    base = sc.parallelize([(1, 1)], 1).partitionBy(2)
    derived = {
        "split": base.randomSplit([1])[0],
        "by_key": base.sampleByKey(False, {1: 1}),
        "distinct": base.distinct(),
        "fold": base.foldByKey(0, add),
        "sorted": base.repartitionAndSortWithinPartitions(),
        "cogroup": base.cogroup(base),
        "subtract": base.subtractByKey(base),
        "zip": base.zip(base),
        "unique": base.zipWithUniqueId(),
        "keyBy": base.keyBy(len),
        "groupBy": base.groupBy(len),
        "repartition": base.repartition(2),
        "flatMap": base.flatMap(list, True),
        "barrier": base.barrier().mapPartitions(list, True),
        "context_union": sc.union([base, base]),
        "cache": base.mapValues(str).cache(),
    }
    return {name: rdd.partitioner == base.partitioner for name, rdd in derived.items()}


def case_partitioner_can_be_called(sc, tmp):
    from pyspark.rdd import portable_hash

    partitioner = sc.parallelize([], 1).partitionBy(5).partitioner
    return (
        [partitioner(k) for k in (None, -1, (1, None), 2.5)],
        partitioner.partitionFunc is portable_hash,
        portable_hash((1, (2, None))),
    )


def case_join_ignores_a_custom_partitioner(sc, tmp):
    rdd = sc.parallelize([(k, k) for k in range(4)], 1).partitionBy(2, lambda k: k // 2)
    return buckets(rdd.join(rdd).keys()), buckets(rdd.reduceByKey(add).keys())


def case_partition_function_may_split_equal_keys(sc, tmp):
    rdd = sc.parallelize([(1, "a"), (1.0, "b"), (1, "c")], 1)
    is_float = lambda k: isinstance(k, float)
    return parts(rdd.partitionBy(2, is_float)), parts(rdd.reduceByKey(add, 2, is_float))


def case_zip_after_other_steps(sc, tmp):
    rdd = sc.parallelize([(1, "a"), (2, "b"), (3, "c")], 1)
    return (
        rdd.zip(rdd).zip(sc.range(3, numSlices=1)).collect(),
        rdd.keys().zip(rdd.values()).reduceByKey(add).collect(),
        sc.emptyRDD().zip(sc.emptyRDD()).collect(),
    )


def case_cartesian_of_cartesians(sc, tmp):
    rdd = sc.parallelize("ab", 1)
    return bag(rdd.cartesian(rdd).cartesian(sc.parallelize([(1, 2)], 2))), bag(
        rdd.cartesian(rdd).reduceByKey(add).union(rdd)
    )


def case_unique_ids_with_empty_partitions(sc, tmp):
    rdd = sc.parallelize("ab", 3) + sc.parallelize("cd", 1)
    return parts(rdd.zipWithUniqueId()), parts(rdd.zipWithIndex())
