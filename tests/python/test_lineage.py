"""When functions are pickled, what a cache or checkpoint covers, and how deep a lineage can be."""

import gc
import os
from collections import namedtuple
from operator import add

import pytest

import vonk
from support import wait_for

DEEP = 100_000


def counted(sc):
    calls = sc.accumulator(0)
    return sc.parallelize(range(4), 2).map(lambda x: calls.add(1) or (x % 2, x)), calls


CHILDREN = {
    "map": lambda rdd: rdd.map(str),
    "shuffle": lambda rdd: rdd.reduceByKey(add),
    "map and shuffle": lambda rdd: rdd.mapValues(abs).groupByKey().mapValues(sorted),
    "union": lambda rdd: rdd.map(str) + rdd.map(repr),
    "cached child": lambda rdd: rdd.map(str).cache(),
    "many chains": lambda rdd: [rdd := rdd.mapPartitions(iter) for _ in range(40)][-1],
}


@pytest.mark.parametrize("keep", ["cache", "localCheckpoint"])
@pytest.mark.parametrize("child", CHILDREN)
def test_children_made_earlier_use_what_is_kept(sc, child, keep):
    expected = CHILDREN[child](counted(sc)[0]).collect()
    parent, calls = counted(sc)
    made_earlier = CHILDREN[child](parent)
    getattr(parent, keep)()
    parent.count()
    assert (made_earlier.collect(), calls.value) == (expected, 4)


def test_a_child_that_has_already_run_uses_a_later_cache(sc):
    parent, calls = counted(sc)
    child = parent.map(str).coalesce(1)
    first = child.collect()
    parent.cache().count()
    assert (child.collect(), calls.value) == (first, 8)


def test_children_made_after_a_local_checkpoint_use_it(sc):
    parent, calls = counted(sc)
    parent.localCheckpoint()
    assert [parent.map(str).count(), parent.keys().sum(), calls.value] == [4, 2, 4]
    assert "LocalCheckpointRDD" in parent.toDebugString().decode()


def test_an_uncached_checkpoint_is_computed_once(sc, tmp_path):
    sc.setCheckpointDir(tmp_path)
    rdd, calls = counted(sc)
    rdd.checkpoint()
    assert (rdd.count(), rdd.isCheckpointed(), rdd.count(), calls.value) == (4, True, 4, 4)


def test_an_empty_path_is_not_taken_for_the_root(sc):
    with pytest.raises(ValueError, match="path is empty"):
        sc.setCheckpointDir("")


def test_a_shuffle_or_cache_captures_loop_variables_at_once(sc):
    shuffled = cached = sc.parallelize([(0, 0)], 1)
    for step in (1, 10, 100):
        shuffled = shuffled.mapValues(lambda v: v + step).reduceByKey(add)  # noqa: B023
        cached = cached.mapValues(lambda v: v + step).cache()  # noqa: B023
    assert shuffled.collect() == cached.collect() == [(0, 111)]


def test_files_are_listed_only_when_needed(sc, tmp_path):
    counts = sc.textFile(tmp_path / "late").map(lambda w: (w, 1)).cache().reduceByKey(add, 1)
    (tmp_path / "late").write_text("a\na\n")
    assert counts.collect() == [("a", 2)]


def test_a_false_claim_to_keep_keys_does_not_spoil_a_join(sc):
    placed = sc.parallelize([(0, "a"), (1, "b")], 1).partitionBy(2)
    moved = placed.map(lambda pair: (pair[0] + 1, pair[1]), preservesPartitioning=True)
    assert moved.join(sc.parallelize([(1, "x")], 1), 2).collect() == [(1, ("a", "x"))]


def test_cleaning_shuffles_reruns_their_maps(sc):
    rdd, calls = counted(sc)
    totals = rdd.reduceByKey(add)
    first = totals.collect()
    totals.cleanShuffleDependencies()
    assert (totals.collect(), calls.value) == (first, 8)


def test_a_deep_lineage_of_maps(sc):
    rdd, increment = sc.parallelize([0], 1), lambda x: x + 1
    for _ in range(DEEP):
        rdd = rdd.map(increment)
    assert rdd.collect() == [DEEP]


def test_a_deep_lineage_of_unions(sc):
    rdd = one = sc.parallelize([1], 1)
    for _ in range(DEEP):
        rdd = rdd.union(one)
    assert (rdd.getNumPartitions(), rdd.coalesce(2).sum()) == (DEEP + 1, DEEP + 1)


def test_classes_that_tasks_cannot_import_travel_once(sc):
    Point = namedtuple("Point", "x y")

    class Scaled:
        factor = 2

        def __init__(self, point):
            self.point = point

        def value(self):
            return self.point.x * self.factor

    points = sc.parallelize([Point(i % 3, i) for i in range(9)], 3)
    wrapped = points.map(lambda p: (p.x, Scaled(p))).partitionBy(2).values()
    assert wrapped.map(lambda s: s.value()).sum() == 18
    assert {(type(s), type(s.point)) for s in wrapped.collect()} == {(Scaled, Point)}
    assert points.map(lambda p: len(vonk._codec.dumps(p._replace(y=0)))).max() < 100

    Scaled.factor = 5
    again = points.map(lambda p: (p.x, Scaled(p))).partitionBy(2).values()
    assert again.map(lambda s: s.value()).sum() == 45


def test_a_checkpoint_keeps_the_classes_of_its_records(sc, tmp_path):
    def saved():
        Point = namedtuple("Point", "x y")
        rdd = sc.parallelize([Point(1, 2)], 1).map(lambda p: p)
        rdd.checkpoint()
        rdd.count()
        return rdd

    sc.setCheckpointDir(tmp_path)
    rdd = saved()
    gc.collect()
    assert rdd.map(lambda p: p.y).collect() == [2]


def test_an_rdd_keeps_its_broadcasts_and_then_frees_them(sc):
    def adding(shared):
        return sc.parallelize([(0, 1)], 1).mapValues(lambda v: v + shared.value).partitionBy(1)

    shared = sc.broadcast(5)
    rdd, path = adding(shared), shared._path
    del shared
    assert rdd.collect() == [(0, 6)]
    del rdd
    wait_for(lambda: not os.path.exists(path), "the broadcast's file to go")


def test_an_accumulator_within_a_broadcast_counts_in_every_task(sc):
    total = sc.accumulator(0)
    shared = sc.broadcast([total])
    sc.range(10, numSlices=10).foreach(lambda x: shared.value[0].add(x))
    assert total.value == 45


def test_a_broadcast_may_turn_out_late_to_need_pickling_by_value(sc):
    shared = sc.broadcast([bytes(1 << 20), *range(100_000), lambda: 7])
    assert sc.range(1).map(lambda _: (len(shared.value), shared.value[-1]())).collect() == [
        (100_002, 7)
    ]


@pytest.mark.parametrize("later", [2, 4])
def test_zip_with_index_refuses_a_partition_whose_size_has_changed(sc, tmp_path, later):
    size = tmp_path / "size"
    size.write_text("3")
    numbered = (
        sc.range(2, numSlices=2).flatMap(lambda _: "x" * int(size.read_text())).zipWithIndex()
    )
    assert numbered.values().collect() == [0, 1, 2, 3, 4, 5]
    size.write_text(str(later))
    with pytest.raises(Exception, match=f"3 records in partition 0, which now has {later}"):
        numbered.collect()


LOOP_STEPS = {
    "narrow": lambda rdd: rdd.mapValues(lambda value: value + 1),
    "cached shuffle": lambda rdd: rdd.map(lambda pair: (pair[0], pair[1] + 1)).partitionBy(2),
}


@pytest.mark.parametrize("loss", ["unpersist", "files"])
@pytest.mark.parametrize("step", LOOP_STEPS)
def test_cost7_a_long_cached_loop_sheds_its_lineage_and_gets_it_back(
    context_with, tmp_path, step, loss
):
    sc = context_with({"spark.local.dir": tmp_path})
    rdd = sc.parallelize([(key, 0) for key in range(4)], 2)
    for _ in range(210):
        rdd, last = LOOP_STEPS[step](rdd).cache(), rdd
        rdd.count()
        last.unpersist(blocking=True)
    expected = [(key, 210) for key in range(4)]
    sc.setJobGroup("cached", "")
    assert sorted(rdd.map(tuple).collect()) == expected
    tracker = sc.statusTracker()
    wait_for(lambda: tracker.getJobIdsForGroup("cached"), "the job to be listed")
    assert len(tracker.getJobInfo(tracker.getJobIdsForGroup("cached")[0]).stageIds) == 1

    if loss == "unpersist":
        rdd.unpersist(blocking=True)
    else:
        blocks = [*tmp_path.rglob(f"rdd_{rdd.id()}_*")]
        assert len(blocks) == 2
        blocks[0].unlink()
    assert sorted(rdd.mapPartitions(list).collect()) == expected
