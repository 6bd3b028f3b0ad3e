"""Broadcasts, accumulators, caches and checkpoints in combination."""

from collections import Counter, namedtuple
from operator import add

from pyspark import AccumulatorParam, StorageLevel


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


def parts(rdd):
    return rdd.glom().collect()


def bag(rdd):
    return sorted(rdd.collect(), key=repr)


Point = namedtuple("Point", "x y")


class VectorParam(AccumulatorParam):
    def zero(self, value):
        return [0] * len(value)

    def addInPlace(self, a, b):
        return [x + y for x, y in zip(a, b)]


class TallyParam(AccumulatorParam):
    def zero(self, value):
        return Counter()

    def addInPlace(self, a, b):
        a.update(b)
        return a


def counted(sc):
    calls = sc.accumulator(0)
    return sc.parallelize(range(4), 2).map(lambda x: calls.add(1) or (x % 2, x)), calls


def case_broadcast_as_a_class_attribute(sc, tmp):
    shared = sc.broadcast({"f": abs})

    class Apply:
        table = shared

        def __call__(self, x):
            return self.table.value["f"](x)

    return sc.parallelize([-5], 1).map(Apply()).collect()


def case_broadcast_in_a_shuffles_functions(sc, tmp):
    def build():
        gap, home = sc.broadcast("-"), sc.broadcast({"a": 1, "b": 0})
        return sc.parallelize(["a1", "b2", "a3"], 1).reduceByKey(
            lambda a, b: a + gap.value + b, 2, lambda k: home.value[k]
        )

    return parts(build())


def case_broadcast_misuse(sc, tmp):
    shared, gone = sc.broadcast(1), sc.broadcast(2)
    seen = gone.value
    gone.destroy()
    rdd = sc.parallelize([1], 1)
    return (
        seen,
        raises(rdd.map(lambda _: shared.unpersist()).collect),
        raises(rdd.map(lambda _: shared.destroy()).collect),
        raises(gone.destroy),
        raises(gone.unpersist),
    )


def case_accumulators_of_vectors_and_tallies(sc, tmp):
    vector, tally = sc.accumulator([1, 1], VectorParam()), sc.accumulator(Counter(), TallyParam())
    sc.parallelize([1, 2, 2], 2).foreach(lambda x: (vector.add([x, 1]), tally.add([Point(x, 0)])))
    return vector.value, tally.value


def case_accumulator_changes_type(sc, tmp):
    whole, flag, untouched = sc.accumulator(0), sc.accumulator(True), sc.accumulator(True)
    sc.parallelize([1], 1).foreach(lambda _: (whole.add(0.5), flag.add(True), untouched))
    return whole.value, flag.value, untouched.value, repr(whole).partition(",")[2]


def case_accumulator_in_several_steps_and_stages(sc, tmp):
    total = sc.accumulator(0)
    rdd = (
        sc.parallelize([1, 1, 1, 1], 2)
        .map(lambda x: total.add(1) or (x, x))
        .reduceByKey(lambda a, b: total.add(10) or a + b, 1)
        .filter(lambda _: total.add(100) or True)
    )
    return rdd.collect(), total.value, rdd.count(), total.value


def case_accumulator_in_a_reduce(sc, tmp):
    total = sc.accumulator(0)
    return sc.parallelize(range(4), 2).reduce(lambda a, b: total.add(1) or a + b), total.value


def case_accumulator_cannot_be_set_in_tasks(sc, tmp):
    total = sc.accumulator(5)
    rdd = sc.parallelize([1], 1)
    return (
        raises(rdd.map(lambda _: setattr(total, "value", 1)).collect),
        rdd.map(lambda _: total.add(2) or str(total)).collect(),
        total.value,
    )


def case_how_often_a_parent_is_computed(sc, tmp):
    def calls_in(action):
        rdd, calls = counted(sc)
        action(rdd)
        return calls.value

    actions = {
        "union": lambda r: (r + r).count(),
        "join": lambda r: r.join(r, 1).count(),
        "index": lambda r: r.zipWithIndex().count(),
        "sample": lambda r: r.takeSample(False, 1, 1),
        "empty": lambda r: r.isEmpty(),
        "iterate": lambda r: list(r.toLocalIterator()),
        "sort": lambda r: r.sortByKey(numPartitions=1).count(),
    }
    return {name: calls_in(action) for name, action in actions.items()}


def case_cache_serves_both_sides(sc, tmp):
    rdd, calls = counted(sc)
    rdd.cache()
    return rdd.zip(rdd).count(), rdd.join(rdd, 1).count(), calls.value


def case_cache_fixes_random_values(sc, tmp):
    import uuid

    rdd = sc.parallelize([1, 2], 2).map(lambda _: uuid.uuid4().hex).cache()
    first = rdd.collect()
    return first == rdd.collect(), first == rdd.unpersist(True).collect()


def case_cached_child_outlives_its_parents_cache(sc, tmp):
    rdd, calls = counted(sc)
    child = rdd.cache().groupByKey(1).mapValues(sorted).cache()
    child.count()
    rdd.unpersist(True).persist(StorageLevel.DISK_ONLY)
    return bag(child), calls.value, rdd.count(), rdd.count(), calls.value


def case_storage_level_objects(sc, tmp):
    rdd = sc.parallelize([1], 1).persist(StorageLevel(True, True, False, True, 2))
    none = sc.parallelize([1], 1).persist(StorageLevel.NONE)
    return (
        repr(rdd.getStorageLevel()),
        str(StorageLevel.NONE),
        str(StorageLevel.OFF_HEAP),
        rdd.collect(),
        rdd.map(str).is_cached,
        none.is_cached,
        str(none.cache().getStorageLevel()),
        rdd.getStorageLevel() == StorageLevel(True, True, False, True, 2),
    )


def case_checkpoint_through_a_child(sc, tmp):
    sc.setCheckpointDir(str(tmp))
    rdd, calls = counted(sc)
    rdd.cache().checkpoint()
    first = rdd.map(str).first()
    return first, rdd.isCheckpointed(), calls.value, rdd.unpersist(True).count(), calls.value


def case_only_the_last_marked_rdd_is_checkpointed(sc, tmp):
    sc.setCheckpointDir(str(tmp))
    parent = sc.parallelize([(1, 1)], 1).partitionBy(2)
    parent.checkpoint()
    child = parent.mapValues(str)
    child.checkpoint()
    return (
        child.count(),
        child.isCheckpointed(),
        parent.isCheckpointed(),
        child.partitioner == parent.partitioner,
        child.union(parent).getNumPartitions(),
    )


def case_checkpoints_in_a_loop(sc, tmp):
    sc.setCheckpointDir(str(tmp))
    rdd = sc.parallelize([(0, Point(1, 1)), (1, Point(2, 2))], 1)
    for mark in ("checkpoint", "localCheckpoint", "checkpoint"):
        rdd = rdd.union(rdd).reduceByKey(lambda a, b: Point(*map(add, a, b)), 1)
        getattr(rdd, mark)()
        rdd.count()
    return bag(rdd), rdd.isCheckpointed(), rdd.is_checkpointed


def case_local_checkpoint_levels(sc, tmp):
    plain, cached = sc.parallelize([1], 1), sc.parallelize([1], 1).cache()
    plain.localCheckpoint()
    cached.localCheckpoint()
    return (
        str(plain.getStorageLevel()),
        plain.is_cached,
        str(cached.getStorageLevel()),
        str(plain.persist(StorageLevel.DISK_ONLY).getStorageLevel()),
    )


def case_checkpoint_of_nothing(sc, tmp):
    sc.setCheckpointDir(str(tmp))
    rdd = sc.parallelize([], 2)
    rdd.checkpoint()
    return parts(rdd), rdd.isCheckpointed(), parts(rdd)
