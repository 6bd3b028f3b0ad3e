"""A large object that many records hold is stored once, and no program can be misled by that."""

import argparse
import copy
import pathlib
import random

import numpy as np
import pytest

from vonk import _core

FORMATS = pathlib.Path(__file__).parents[1] / "fixtures/formats"
NOISE = random.Random(0).randbytes(10_000)
TABLE = {f"name {i}": i for i in range(1000)}
LARGE = {
    "str": NOISE.hex() + "é",
    "bytes": NOISE,
    "larger than a block": NOISE * 20,
    "dict": TABLE,
    "nested": [[i, {"half": i / 2}] for i in range(300)],
    "tuple": tuple(NOISE),
    "set": set(TABLE),
    "instance": argparse.Namespace(**TABLE),
    "array": np.frombuffer(NOISE, "u1").copy(),
}
each_large = pytest.mark.parametrize("large", LARGE.values(), ids=LARGE)


def equal(a, b):
    return type(a) is type(b) and bool(np.all(a == b))


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@each_large
def test_results_caches_and_shuffles_hold_it_a_few_times(context_with, tmp_path, large):
    sc = context_with({"spark.driver.maxResultSize": "2m", "spark.local.dir": str(tmp_path)})
    rows = sc.range(1000, numSlices=2).map(lambda i: (i, large))
    for rdd in (rows, rows.cache(), rows.partitionBy(2), rows.groupByKey(2).flatMapValues(list)):
        found = rdd.collect()
        assert sorted(key for key, _ in found) == list(range(1000))
        objects = {id(value): value for _, value in found}.values()
        assert len(objects) < 20
        assert all(equal(value, large) for value in objects)
        assert bytes_in(tmp_path) < 6 << 20


@each_large
def test_the_drivers_own_records_hold_it_a_few_times(large):
    blocks = _core.encode([(i, large) for i in range(1000)])
    assert len(blocks) < 1 << 20
    assert equal(_core.decode(blocks)[-1][1], large)


def test_many_objects_in_turn_are_each_stored_a_few_times():
    texts = [random.Random(i).randbytes(2000) for i in range(300)]
    rows = [(i, texts[i % 300]) for i in range(30_000)]
    blocks = _core.encode(rows)
    assert len(blocks) < 4 << 20
    assert _core.decode(blocks) == rows


def test_a_group_stores_its_values_once(context_with):
    sc = context_with({"spark.driver.maxResultSize": "1m"})
    groups = sc.range(500, numSlices=2).map(lambda i: (i % 2, NOISE)).groupByKey().collect()
    assert [list(values) for _, values in groups] == [[NOISE] * 250] * 2


def set_attribute(target, i):
    target.latest = i


CHANGES = {
    "a list grows": (list(range(1000)), lambda target, i: target.append(i)),
    "an item changes": (TABLE, lambda target, i: target.update({"name 7": -i})),
    "an item's type changes": ([1] * 1000, lambda target, i: target.__setitem__(i, True)),
    "keys change places": (TABLE, lambda t, i: t.update({f"name {i}": t.pop(f"name {i}")})),
    "deep inside": ((LARGE["nested"],), lambda target, i: target[0][9][1].update(half=i)),
    "a set grows": (set(range(1000)), lambda target, i: target.add(1000 + i)),
    "an attribute changes": (LARGE["instance"], set_attribute),
    "an array changes": (np.zeros(200), lambda target, i: target.__setitem__(i, 1)),
}
each_change = pytest.mark.parametrize(("start", "change"), CHANGES.values(), ids=CHANGES)


@each_change
def test_each_record_has_the_object_as_it_was_then(sc, start, change):
    def states(numbers):
        target = copy.deepcopy(start)
        for i in numbers:
            if i % 7 == 6:
                change(target, i)
            yield i, target

    expected = [repr(row) for row in states(range(50))]
    rows = sc.range(50, numSlices=1).mapPartitions(states)
    assert [*map(repr, rows.collect())] == expected
    assert rows.partitionBy(1).map(repr).collect() == expected


@each_change
def test_a_change_to_one_record_does_not_reach_the_next(sc, start, change):
    def changed(row):
        i, target = row
        if i % 7 == 6:
            change(target, i)
        return repr(target)

    expected = [changed((i, copy.deepcopy(start))) for i in range(50)]
    rows = sc.range(50, numSlices=1).map(lambda i: (i, start)).cache()
    for _ in range(2):
        assert rows.map(changed).collect() == expected


def test_equal_objects_stay_apart(sc):
    def thrice(key):
        zeros = [0] * 1000
        return [(key, zeros)] * 3

    rows = sc.range(40, numSlices=4).flatMap(thrice)
    for found in (rows.collect(), rows.partitionBy(1).collect()):
        owners = {}
        assert all(owners.setdefault(id(zeros), key) == key for key, zeros in found)


def test_parts_that_one_record_holds_twice_stay_one(sc):
    nested = LARGE["nested"]
    rows = sc.range(20, numSlices=1).map(lambda i: (nested, nested[3] if i % 5 == 4 else None))
    assert [part is whole[3] for whole, part in rows.collect()] == [i % 5 == 4 for i in range(20)]


def test_large_keys_meet_their_equals(sc):
    key = tuple(range(1000))
    rows = (
        sc.range(60, numSlices=3).map(lambda i: (key if i % 2 else tuple(range(1000)), 1)).cache()
    )
    assert rows.reduceByKey(int.__add__).collect() == [(key, 60)]
    assert rows.sortByKey().count() == 60


def test_stored_values_of_format_2_open():
    found = _core.decode((FORMATS / "python-values-2").read_bytes())
    assert found == [(i, "x" * 1100, list(range(600))) for i in range(4)]
    assert found[2][2] is found[3][2]


@pytest.mark.parametrize("compress", [True, False])
def test_map_outputs_are_compressed_unless_that_is_turned_off(context_with, tmp_path, compress):
    sc = context_with({"spark.shuffle.compress": str(compress), "spark.local.dir": str(tmp_path)})
    line = "GET /shop/item/%d HTTP/1.1 200 from a browser with a long and repetitive name"
    rows = sc.range(50_000, numSlices=2).map(lambda i: (i % 10, line % i)).partitionBy(2)
    assert sorted(rows.values().collect()) == sorted(line % i for i in range(50_000))
    assert (bytes_in(tmp_path) < 50_000 * len(line) / 2) == compress
