"""An object that the engine packs comes back as it would from pickle."""

import argparse
import collections
import copyreg
import dataclasses
import datetime as dt
import decimal
import difflib
import enum
import fractions
import pathlib
import re
import threading
import typing
import uuid
import weakref
import zoneinfo

import cloudpickle
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from vonk import _core, _values

FORMATS = pathlib.Path(__file__).parents[1] / "fixtures/formats"
GRID = np.arange(6.0).reshape(2, 3)


def described(value):
    """All that can be seen of a value, as plain data."""
    if isinstance(value, type) or callable(value):
        return getattr(value, "__name__", None)
    attributes = {name: getattr(value, name, "unset") for name in getattr(value, "__slots__", ())}
    if not isinstance(value, enum.Enum):
        attributes |= getattr(value, "__dict__", {})
    text = re.sub("0x[0-9a-f]+>|[a-z_]+\\.<locals>\\.", "", repr(value))
    return type(value).__name__, text, [(k, described(v)) for k, v in attributes.items()]


def own_objects():
    """Instances of classes that tasks cannot import."""
    Point = collections.namedtuple("Point", "x y")

    class Typed(typing.NamedTuple):
        x: int

    class Doubled(Point):
        def __new__(cls, x, y):
            return super().__new__(cls, 2 * x, y)

    class Labelled(Point):
        pass

    @dataclasses.dataclass(frozen=True)
    class Cell:
        row: int
        points: list

    @dataclasses.dataclass
    class Forgetful:
        kept: int
        dropped: int = 0

        def __getstate__(self):
            return {"kept": self.kept}

    class Restored:
        def __getstate__(self):
            return 0

        def __setstate__(self, state):
            self.state = state

    @dataclasses.dataclass(slots=True)
    class Slotted:
        value: int

    class Both(Slotted):
        pass

    class Guarded:
        size = property(lambda self: 0, lambda self, value: 1 / 0)

    class Stack(list):
        pass

    class Lowered(dict):
        def __setitem__(self, key, value):
            super().__setitem__(key.lower(), value)

    class Keyed:
        def __new__(cls, *, key):
            made = super().__new__(cls)
            made.made_with = key
            return made

        def __getnewargs_ex__(self):
            return (), {"key": self.made_with}

    class Colour(enum.Flag):
        RED = 1
        BLUE = 2

    def having(value, attributes):
        value.__dict__.update(attributes)
        return value

    return [
        *(Point(1, [2]), Typed(1), Doubled(1, 2), Labelled(1, 2), having(Labelled(1, 2), {"a": 3})),
        *(Cell(3, [Point(4, {5})]), Forgetful(1, 2), Restored(), Slotted(3), Keyed(key=4)),
        *(having(Both(1), {"b": 2}), having(Guarded(), {"size": 5}), having(Stack([1]), {"a": 2})),
        *(having(Cell(1, []), {"__class__": 2, 3: 4, "": 5, "n" * 200: 6}), Lowered(A=1)),
        *((Colour.RED, Colour.RED, Colour.RED | Colour.BLUE), Colour, Cell),
    ]


PACKED = [
    *({1, 2}, frozenset([(1,)]), GRID, GRID[:0], np.array(1), GRID.astype(">i2")),
    *(GRID[:, 1], GRID[0, ::-1]),
    *(np.float32(0.1), np.uint64(2**64 - 1), np.bool_(True), 1j, bytearray(b"a"), range(3)),
    *(dt.date(2020, 1, 2), dt.timedelta(1, 2), dt.datetime(2020, 11, 1, 1, 30, fold=1)),
    [dt.datetime(2020, 1, 1, tzinfo=dt.timezone.utc)] * 2,
    dt.time(1, tzinfo=dt.timezone(dt.timedelta(hours=2), "EET")),
    *(decimal.Decimal("1.10"), fractions.Fraction(1, 3), uuid.UUID(int=7), re.compile("a", re.I)),
    *(collections.Counter("aab"), collections.OrderedDict(b=1, a=[2]), collections.deque([1], 3)),
    *(collections.defaultdict(list, a=[1]), pathlib.PurePosixPath("a/b"), dt.date, len, re.I),
]
PICKLED = [
    *(GRID.T, np.array([None]), np.str_("a"), ValueError("a"), "a".upper, dataclasses.MISSING),
    *(collections.defaultdict(lambda: 0, a=1), GRID.astype(">i2")[:, 1]),
]


def test_objects_come_back_as_pickled_ones_do(sc):
    data = [*own_objects(), *PACKED, *PICKLED]
    rdd, expected = sc.parallelize(data, 1), data
    for _ in range(2):  # Packed by the driver, and then by a task too.
        found, expected = rdd.collect(), cloudpickle.loads(cloudpickle.dumps(expected))
        assert [*map(described, found)] == [*map(described, expected)]
        assert [*map(type, found)] == [*map(type, data)]
        rdd = rdd.map(lambda value: value)


def test_tasks_pack_without_calling_pickle(sc):
    def count_pickles(values):
        values, calls, real = [*values], [], _values.plain_dumps
        _values.plain_dumps = lambda *arguments: calls.append(arguments) or real(*arguments)
        try:
            _core.encode(values * 100)
        finally:
            _values.plain_dumps = real
        yield len(calls)

    (calls,) = sc.parallelize([*own_objects(), *PACKED], 1).mapPartitions(count_pickles).collect()
    assert calls < 10  # Once for each time zone and each member of an enumeration.


@settings(
    max_examples=150,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[*HealthCheck],
)
@given(
    st.recursive(
        st.sampled_from(PACKED) | st.text("ab", max_size=30) | st.datetimes() | st.decimals(0, 9),
        lambda inner: (
            st.lists(inner).map(collections.deque)
            | st.tuples(inner, inner, inner).map(difflib.Match._make)
            | st.dictionaries(st.text("a_", max_size=3), inner).flatmap(
                lambda items: st.sampled_from(
                    [items, argparse.Namespace(**items), collections.OrderedDict(items)]
                )
            )
        ),
        max_leaves=8,
    )
)
def test_nested_objects_come_back_as_pickled_ones_do(value):
    (found,) = _core.decode(_core.encode([value]))
    assert described(found) == described(cloudpickle.loads(cloudpickle.dumps(value)))


def test_sharing_and_cycles_among_objects_survive(sc):
    def tangle(_):
        part = collections.deque()
        node = argparse.Namespace(items=collections.OrderedDict(a=part, b=part))
        loop = collections.defaultdict(list)
        loop[0].append(loop)
        return [node, loop, (GRID, GRID)]

    node, loop, arrays = sc.range(1, numSlices=1).flatMap(tangle).repartition(1).collect()
    assert node.items["a"] is node.items["b"]
    assert loop[0][0] is loop
    assert arrays[0] is arrays[1]


def test_times_in_one_zone_still_subtract_by_the_clock():
    try:
        zone = zoneinfo.ZoneInfo("Europe/Amsterdam")
    except zoneinfo.ZoneInfoNotFoundError:
        pytest.skip("this system has no time zone data")
    times = [dt.datetime(2021, 3, day, tzinfo=zone) for day in (28, 29)]
    first, second = _core.decode(_core.encode(times))
    assert second - first == dt.timedelta(days=1)


def test_times_in_one_zone_of_dateutil_share_it():
    zone = type("tzfile", (dt.tzinfo,), {"__module__": "dateutil.tz.tz"})()
    first, second = _core.decode(_core.encode([dt.time(hour, tzinfo=zone) for hour in (1, 2)]))
    assert first.tzinfo is second.tzinfo


class Rebuilt:
    """Like the times of pandas, it is rebuilt by a function that Cython compiled."""

    def __reduce__(self):
        return np.random.default_rng, (7,)


def test_a_compiled_function_is_named_like_any_other(monkeypatch):
    monkeypatch.setattr(_values, "plain_dumps", pytest.fail)
    (found,) = _core.decode(_core.encode([Rebuilt()]))
    assert found.random() == np.random.default_rng(7).random()


def test_recurring_texts_are_never_mistaken_for_one_another():
    texts = [f"{'я' * (i % 30)}{i % 2500}é"[: 1 + i % 37] for i in range(20_000)] * 2
    assert _core.decode(_core.encode(texts)) == texts


def test_a_cached_array_can_be_changed_in_place(sc):
    arrays = sc.parallelize([GRID], 1).map(lambda a: a + 1).cache()
    for _ in range(2):
        assert arrays.map(lambda a: float(a.__iadd__(1).sum())).collect() == [27.0]


def test_a_registered_reducer_is_used(monkeypatch):
    monkeypatch.setitem(copyreg.dispatch_table, argparse.Namespace, lambda value: (int, ("7",)))
    assert _core.decode(_core.encode([argparse.Namespace()])) == [7]


def test_an_interrupt_while_packing_is_not_lost():
    class Interrupted:
        def __reduce__(self, tries=[]):  # noqa: B006
            tries.append(self)
            if len(tries) == 1:
                raise KeyboardInterrupt
            return int, ()

    with pytest.raises(KeyboardInterrupt):
        _core.encode([Interrupted()])


class Proxy:
    def __init__(self, target):
        self.target = target

    def __getattribute__(self, name):
        return getattr(object.__getattribute__(self, "target"), name)


class PerThread(threading.local):
    def __reduce__(self):
        return PerThread, (), {"size": 1}


class Strict(dict):
    __getattr__ = dict.__getitem__

    def __reduce__(self):
        return Strict, (), {"size": 1}


def test_attributes_are_looked_up_as_pickle_looks_them_up():
    number, local = _core.decode(_core.encode([Proxy(decimal.Decimal(3)), PerThread()]))
    assert (type(number), number, local.size) == (decimal.Decimal, 3, 1)
    with pytest.raises(KeyError, match="__setstate__"):
        _core.decode(_core.encode([Strict()]))


def test_instances_with_one_dict_still_share_what_is_in_it():
    pair = argparse.Namespace(items=[]), argparse.Namespace()
    pair[1].__dict__ = pair[0].__dict__
    ((first, second),) = _core.decode(_core.encode([pair]))
    assert first.items is second.items


class Meddler:
    """Changes its container while it is packed, as another thread might."""

    def __init__(self, meddle):
        self.meddle = meddle

    def __reduce__(self):
        meddle, self.meddle = self.meddle, list
        meddle()
        return str, ("meddler",)


def test_a_container_that_changes_while_it_is_packed_is_stored_whole():
    growing, shrinking, emptied, keyed = {}, {}, [], {}
    growing.update(a=Meddler(lambda: growing.update(b=2)))
    shrinking.update(a=Meddler(lambda: shrinking.pop("b")), b=2)
    emptied.append((Meddler(emptied.clear), *map(str, range(1000, 100_000))))
    keyed[Meddler(keyed.clear)] = [*map(str, range(1000, 100_000))]
    found = _core.decode(_core.encode([growing, shrinking, emptied, keyed]))
    assert found[:2] == [{"a": "meddler", "b": 2}, {"a": "meddler"}]
    assert found[2] in ([], [("meddler", *map(str, range(1000, 100_000)))])
    assert found[3] == {}


def test_a_task_does_not_keep_the_functions_that_it_has_written(sc):
    def count_survivors(_):
        written = []
        for number in range(50):
            function = lambda number=number: number
            written.append(weakref.ref(function))
            yield function
        yield sum(each() is not None for each in written)

    assert sc.range(1, numSlices=1).mapPartitions(count_survivors).collect()[-1] < 5


def test_a_record_holds_the_definition_of_its_class_once():
    class Local:
        text = "long" * 1000

    assert len(_core.encode([[Local() for _ in range(100)]])) < 20_000


def test_an_instance_is_made_by_the_class_that_the_reader_has(monkeypatch):
    stored = _core.encode([argparse.Namespace(a=1)])
    monkeypatch.setattr(argparse, "Namespace", type("Namespace", (dict,), {}))
    (found,) = _core.decode(stored)
    found["b"] = 2
    assert (found.a, found) == (1, {"b": 2})


def test_a_broadcast_carries_a_class_of_the_main_program_beside_a_huge_number(sc, monkeypatch):
    cls = type("Filter", (), {"__module__": "__main__"})
    monkeypatch.setattr("__main__.Filter", cls, raising=False)
    shared = sc.broadcast((cls(), 1 << 4_000_000))
    assert sc.range(1).map(lambda _: type(shared.value[0]).__name__).collect() == ["Filter"]


def test_stored_values_of_format_1_open():
    expected = [
        *(None, True, False, -7, 2**70, 1.5, "é", b"\0", (1, [2, {"a": 3}]), {1}, frozenset([2])),
        *(np.float32(0.5), np.arange(4, dtype="<i2").reshape(2, 2), argparse.Namespace(a=1)),
        *(collections.OrderedDict(a=1), difflib.Match(1, 2, 3), dt.date(2020, 1, 2)),
    ]
    # The first file names classes by their pickles. The second has short names and reductions.
    for name in ("python-values-1", "python-values-1-reduced"):
        found = _core.decode((FORMATS / name).read_bytes())
        assert [*map(described, found)] == [*map(described, expected)]
