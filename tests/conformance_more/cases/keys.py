"""Keys of less usual types."""

import datetime
import enum
import uuid
from decimal import Decimal
from operator import add
from pathlib import PurePosixPath
from typing import NamedTuple


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


def buckets(rdd):
    return [sorted(part, key=repr) for part in rdd.glom().collect()]


def bag(rdd):
    return sorted(rdd.collect(), key=repr)


class Suit(enum.Enum):
    HEARTS = 1
    SPADES = 2


class Level(enum.IntEnum):
    LOW = 1


class Name(str):
    pass


class Span(NamedTuple):
    start: int
    end: int = 0


class Colliding:
    __slots__ = ("n",)

    def __init__(self, n):
        self.n = n

    def __eq__(self, other):
        return isinstance(other, Colliding) and self.n == other.n

    def __hash__(self):
        return 7


def classes(sc, keys):
    """The positions of the keys that end up in one group, in each partition."""
    return buckets(
        sc.parallelize([(key, i) for i, key in enumerate(keys)], 2)
        .groupByKey(2)
        .values()
        .map(sorted)
    )


def case_enums_and_subclasses(sc, tmp):
    return classes(
        sc, [Suit.HEARTS, Level.LOW, Name("a"), Span(1), 1, Suit.SPADES, Suit.HEARTS, "a", (1, 0)]
    )


def case_enum_members_come_back_as_themselves(sc, tmp):
    totals = (
        sc.parallelize([1, 2, 1], 2).map(lambda n: (Suit(n), n)).reduceByKey(add).collectAsMap()
    )
    return totals[Suit.HEARTS], totals[Suit.SPADES]


def case_colliding_hashes(sc, tmp):
    return classes(sc, [Colliding(1), 7, Colliding(2), Colliding(1), 7.0, 7 + 2**61 - 1])


def case_dates_and_library_types(sc, tmp):
    noon = datetime.datetime(2020, 1, 1, 12, tzinfo=datetime.UTC)
    keys = [
        noon,
        noon.date(),
        uuid.UUID(int=5),
        PurePosixPath("a//b"),
        Decimal("1.0"),
        noon.astimezone(datetime.timezone(datetime.timedelta(hours=2))),
        datetime.date(2020, 1, 1),
        uuid.UUID(int=5),
        PurePosixPath("a/b"),
        1,
    ]
    return sorted(group for part in classes(sc, keys) for group in part)


def case_nan_equals_nothing(sc, tmp):
    nan = float("nan")
    return sc.parallelize([nan, nan, 1.0, 1], 1).distinct().count(), sc.parallelize(
        [(nan, 1)], 1
    ).join(sc.parallelize([(nan, 2)], 1)).count()


def case_surrogates_and_long_keys(sc, tmp):
    long = "k" * 70000
    return classes(
        sc, ["\ud800", ("\ud800", 1), long, long + "x", "\ud800", ("\ud800", True), long]
    )


def case_deeply_nested_keys(sc, tmp):
    def nested(leaf):
        for _ in range(100):
            leaf = (leaf,)
        return leaf

    return classes(sc, [nested(1), nested(None), nested(1.0), nested(None)])


def case_set_operations_keep_the_first_spelling(sc, tmp):
    left, right = sc.parallelize([1.0, True, -0.0, (2.0,)], 1), sc.parallelize([0, (2,)], 1)
    return bag(left.distinct()), bag(left.subtract(right, 1)), bag(right.intersection(left))


def case_unhashable_parts(sc, tmp):
    return [
        raises(lambda: action(sc.parallelize([(1, [2])], 1)))
        for action in (
            lambda r: r.distinct().count(),
            lambda r: r.countByValue(),
            lambda r: r.subtract(r).count(),
            lambda r: r.groupBy(lambda p: p, 1, len).count(),
            lambda r: r.sortBy(lambda p: p[1], True, 2).count(),
        )
    ]


def case_classes_as_keys(sc, tmp):
    return sorted(
        (kind.__name__, n)
        for kind, n in sc.parallelize([1, "a", Span(1), 2, Span(2)], 1)
        .map(lambda x: (type(x), 1))
        .reduceByKey(add, 1)
        .collect()
    )
