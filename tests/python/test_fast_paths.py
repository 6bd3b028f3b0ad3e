"""Each shortcut of the data path must give what plain Python gives."""

import collections
import copy
import math
import operator
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import vonk

quick = settings(
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)

edges = st.sampled_from([2**61 - 1, -(2**61) + 1, 2**63 - 1, -(2**63), 2**63, 2**53 + 1, -1, -2])
integers = st.integers(-3, 3) | edges | st.integers()
texts = st.text("a\0b\xe9\uffff\U0001f525\ud800", max_size=3) | st.text(max_size=12)
floats = st.floats(allow_nan=False) | st.sampled_from([0.0, -0.0, 1.0, 2.0**63])
scalars = st.none() | st.booleans() | integers | floats | texts | st.binary(max_size=3)
keys = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3).map(tuple), max_leaves=5)
values = st.recursive(
    keys | st.just(math.nan) | st.complex_numbers(allow_nan=False) | st.binary().map(bytearray),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(keys, inner),
    max_leaves=10,
)
sortable = st.sampled_from(
    [
        integers | st.booleans(),
        st.integers(-(2**63), 2**63 - 1),
        floats,
        floats | integers,
        texts,
        st.text("a\0\1", max_size=10),
        st.binary(max_size=10),
        st.tuples(st.text("a\0", max_size=2), st.integers(-2, 2), floats),
        st.lists(st.binary(max_size=1), max_size=3),
    ]
).flatmap(lambda kind: st.lists(kind, max_size=40))


@pytest.fixture(scope="module", params=["512m", "1k"], ids=["in memory", "spilling"])
def engine(request):
    if running := vonk.SparkContext._active_spark_context:  # Left by a test of another file.
        running.stop()
    conf = vonk.SparkConf().set("spark.python.worker.memory", request.param)
    with vonk.SparkContext("local[2]", conf=conf) as context:
        yield context


@quick
@given(st.lists(values, max_size=5))
def test_values_come_back_as_they_went(engine, data):
    pairs = engine.parallelize(data, 1).map(lambda value: (0, value))
    assert repr(pairs.groupByKey(2).flatMapValues(list).values().collect()) == repr(data)


def test_sharing_and_cycles_within_a_record_survive(engine):
    def build(_):
        part, loop = [], []
        loop.append(loop)
        holder = (part,)
        return [[part, part], [holder, holder], {"a": part, "b": (1, part)}, loop]

    twice, held, nested, loop = engine.range(1, numSlices=1).flatMap(build).repartition(1).collect()
    assert twice[0] is twice[1]
    assert held[0][0] is held[1][0]
    assert nested["a"] is nested["b"][1]
    assert loop[0] is loop


@quick
@given(st.lists(keys, max_size=30))
def test_keys_are_grouped_as_a_dict_groups_them(engine, data):
    expected = {}
    for position, key in enumerate(data):
        expected.setdefault(key, []).append(position)
    pairs = engine.parallelize(data, 2).zipWithIndex()
    for found in (
        pairs.groupByKey(3).mapValues(list),
        pairs.mapValues(lambda x: [x]).reduceByKey(operator.add, 3),
    ):
        assert repr(sorted(found.collect(), key=lambda pair: pair[1])) == repr(
            list(expected.items())
        )


@quick
@given(st.lists(texts, min_size=1, max_size=6), st.integers(0, 90), keys)
def test_text_keys_still_meet_after_a_key_of_another_type(engine, words, before, stranger):
    class Name(str):
        pass

    plain = [words[i % len(words)] for i in range(before)]
    spills = engine.getConf().get("spark.python.worker.memory") == "1k"
    for data in (plain, [*plain, stranger, *words], [*plain, *map(Name, words), *words]):
        expected = collections.Counter(data)
        encoded = engine.parallelize([(key, 1) for key in data], 1)
        for pairs in (encoded, encoded.map(lambda pair: pair)):
            totals = pairs.combineByKey(lambda n: [n], lambda a, n: [a[0] + n], operator.add, 3)
            placed = totals.mapPartitionsWithIndex(
                lambda i, found: [(key, parts, slow_hash(key) % 3 - i) for key, parts in found]
            ).collect()
            assert len(placed) == len(expected)
            assert {key: sum(parts) for key, parts, _ in placed} == expected
            assert all(not astray and (spills or len(parts) == 1) for _, parts, astray in placed)


def slow_hash(key):
    if not isinstance(key, tuple):
        return 0 if key is None else hash(key)
    mixed = 0x345678
    for item in key:
        mixed = (mixed ^ slow_hash(item)) * 1000003 & sys.maxsize
    return mixed ^ len(key)


@quick
@given(st.lists(keys, max_size=20))
def test_encoded_and_live_keys_are_placed_by_the_same_hash(engine, data):
    encoded = engine.parallelize([(key, None) for key in data], 1)
    for pairs in (encoded, encoded.map(lambda pair: pair)):
        placed = pairs.partitionBy(5).mapPartitionsWithIndex(
            lambda i, ps: [slow_hash(k) % 5 - i for k, _ in ps]
        )
        assert placed.collect() == [0] * len(data)


@quick
@given(sortable, st.booleans(), st.integers(1, 3))
def test_sorts_agree_with_sorted(engine, data, ascending, partitions):
    pairs = [(key, position) for position, key in enumerate(data)]
    found = engine.parallelize(pairs, 2).sortByKey(ascending, partitions).collect()
    assert repr(found) == repr(sorted(pairs, key=lambda pair: pair[0], reverse=not ascending))


@quick
@given(st.lists(integers | st.booleans() | st.integers(-99, 99).map(float), min_size=1, max_size=8))
def test_native_addition_agrees_with_calling_the_function(engine, numbers):
    pairs = engine.parallelize([(0, number) for number in numbers], 1)
    general = pairs.reduceByKey(lambda a, b: (a + b,)[0]).collect()
    assert repr(pairs.reduceByKey(operator.add).collect()) == repr(general)
    assert repr(pairs.reduceByKey(lambda x, y: x + y).collect()) == repr(general)


def test_a_function_that_only_resembles_addition_is_called(engine):
    pairs = engine.parallelize([(0, 5), (0, 2)], 1)
    for function, total in [
        (lambda a, b: a - b, 3),
        (lambda a, b: b + b, 4),
        (lambda a, b: a + 1, 6),
    ]:
        assert pairs.reduceByKey(function).collect() == [(0, total)]


def test_a_group_too_large_for_memory_has_a_length_and_can_be_read_twice(engine):
    groups = engine.range(5000, numSlices=3).map(lambda x: (x % 2, str(x))).groupByKey(1)
    assert sorted(groups.mapValues(lambda g: (len(g), max(g), min(g))).collect()) == [
        (0, (2500, "998", "0")),
        (1, (2500, "999", "1")),
    ]
    assert [list(g) for _, g in sorted(groups.cache().collect())] == [
        [str(x) for x in range(start, 5000, 2)] for start in (0, 1)
    ]


def test_the_data_of_a_group_is_a_list_however_large(engine):
    pairs = engine.range(5000, numSlices=3).map(lambda x: (0, str(x)))

    def ends(sides):
        sides[0].data.reverse()
        return next(iter(sides[0])), sides[1].data[:2]

    assert pairs.cogroup(pairs).mapValues(ends).collect() == [(0, ("4999", ["0", "1"]))]


def test_a_sort_changes_to_comparing_in_mid_partition(engine):
    data = [*range(3000, 0, -1), 0.5, 2**70, *range(-3000, 0)]
    assert engine.parallelize(data, 1).sortBy(lambda x: x).collect() == sorted(data)


@pytest.mark.parametrize("zero", [[], [0, (1,)], [[0]], {}, {"a": []}], ids=repr)
def test_each_key_starts_from_a_whole_copy_of_the_zero(engine, zero):
    def add(total, value):
        for part in [*(total.values() if isinstance(total, dict) else total), total]:
            if isinstance(part, list):
                part.append(value)
            elif isinstance(part, dict):
                part[value] = value
        return total

    totals = engine.parallelize([(0, 0), (1, 1)], 1).aggregateByKey(zero, add, operator.add)
    assert totals.collect() == [(key, add(copy.deepcopy(zero), key)) for key in (0, 1)]


@quick
@given(*[st.lists(st.tuples(st.integers(0, 2), values), max_size=6)] * 2)
def test_values_that_are_paired_many_times(engine, left, right):
    expected = [(v, w) for k, v in left for j, w in right if k == j]
    joined = engine.parallelize(left, 1).join(engine.parallelize(right, 1), 1)
    assert sorted(map(repr, joined.values().collect())) == sorted(map(repr, expected))
    product = engine.parallelize(left, 1).cartesian(engine.parallelize(right, 1))
    assert repr(product.collect()) == repr([(v, w) for v in left for w in right])


def test_one_large_value_is_decoded_once_for_all_its_pairs(engine):
    one = engine.parallelize([(0, list(range(2000)))], 1).partitionBy(1)
    many = engine.range(50, numSlices=1).keyBy(lambda _: 0)

    def objects_at(side):
        return lambda pairs: [len({id(pair[side]) for pair in list(pairs)})]

    assert one.join(many, 1).values().mapPartitions(objects_at(0)).collect() == [1]
    assert many.join(one, 1).values().mapPartitions(objects_at(1)).collect() == [1]
    assert one.cartesian(many).mapPartitions(objects_at(0)).collect() == [1]
    assert many.cartesian(one).mapPartitions(objects_at(1)).collect() == [1]
