"""Closures and records that are hard to ship."""

import abc
import array
import functools
import itertools
import operator
import os.path
import re
from collections import defaultdict
from dataclasses import dataclass, field


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


CALLS = 0


def count_calls(_):
    global CALLS
    CALLS += 1
    return CALLS


def is_even(n):
    return n == 0 or is_odd(n - 1)


def is_odd(n):
    return n != 0 and is_even(n - 1)


class Shape(abc.ABC):
    made = 0

    @abc.abstractmethod
    def area(self): ...

    @classmethod
    def of(cls, side):
        Shape.made += 1
        return cls(side)


@dataclass
class Square(Shape):
    side: int
    notes: list = field(default_factory=list)

    def area(self):
        return self.side**2

    def __call__(self, x):
        return self.area() + x


class Forgetful:
    def __init__(self):
        self.kept, self.dropped = 1, 2

    def __getstate__(self):
        return {"kept": self.kept}


class Node:
    def __init__(self, parent=None):
        self.parent, self.children = parent, []
        if parent:
            parent.children.append(self)


class Tagged(list):
    tag = None


def case_globals_are_fresh_in_each_task(sc, tmp):
    return sc.parallelize(range(6), 3).map(count_calls).map(count_calls).collect(), CALLS


def case_functions_share_a_nonlocal(sc, tmp):
    latest = None

    def note(x):
        nonlocal latest
        latest = x
        return x

    return sc.parallelize([1, 2], 1).map(note).map(lambda _: latest).collect(), latest


def case_loop_variables_bind_late(sc, tmp):
    lazy = cached = shuffled = sc.parallelize([(0, 0)], 1)
    for step in (1, 10):
        lazy = lazy.mapValues(lambda v: v + step)
        cached = cached.mapValues(lambda v: v + step).cache()
        shuffled = shuffled.mapValues(lambda v: v + step).reduceByKey(operator.add)
    return lazy.collect(), cached.collect(), shuffled.collect()


def case_what_fixes_a_closure(sc, tmp):
    def seen_after(touch):
        box = ["early"]
        rdd = sc.parallelize([0], 1).map(lambda _: box[0])
        touch(rdd)
        box[0] = "late"
        return rdd.collect()[0]

    touches = {
        "count": lambda r: r.count(),
        "partitions": lambda r: r.getNumPartitions(),
        "union": lambda r: r + r,
        "coalesce": lambda r: r.coalesce(1),
    }
    return {name: seen_after(touch) for name, touch in touches.items()}


def case_many_kinds_of_callable(sc, tmp):
    steps = (
        Square(2),
        Square.of,
        operator.methodcaller("area"),
        functools.partial(max, 3),
        "n/{}".format,
        os.path.basename,
        re.compile(r"\d").findall,
        "".join,
        int,
        {25: 4}.get,
        is_even,
    )
    return functools.reduce(lambda rdd, f: rdd.map(f), steps, sc.parallelize([1], 1)).collect()


def case_decorated_functions_and_defaults(sc, tmp):
    def twice(f):
        @functools.wraps(f)
        def wrapper(x, *, seen=[]):
            seen.append(x)
            return f(f(x)), len(seen), wrapper.__name__, wrapper.label

        wrapper.label = "set later"
        return wrapper

    return sc.parallelize([1, 2, 3], 2).map(twice(abs)).collect()


def case_numpy_defaults(sc, tmp):
    import numpy as np

    def scale(x, by=np.array([1, 2]), *, plus=np.array([3, 4])):
        return x * by + plus

    return sc.parallelize([2], 1).map(scale).collect()


def case_a_class_changed_between_jobs(sc, tmp):
    class Setting:
        level = 1

    rdd = sc.parallelize([0], 1)
    first = rdd.map(lambda _: Setting.level).collect()
    Setting.level = 2
    return (
        first,
        rdd.map(lambda _: Setting.level).collect(),
        rdd.map(lambda _: Setting()).first().level,
    )


def case_a_class_made_in_a_task(sc, tmp):
    def make(x):
        class Local:
            def show(self):
                return x

        return 0, Local()

    return (
        sc.parallelize([1, 2], 1)
        .map(make)
        .groupByKey()
        .flatMap(lambda pair: [v.show() for v in pair[1]])
        .collect()
    )


def case_shared_and_cyclic_parts_survive(sc, tmp):
    def build(_):
        part, loop, root = [], [], Node()
        loop.append(loop)
        return 0, ((part, {"again": part}), loop, Node(root))

    ((_, (shared, loop, leaf)),) = sc.parallelize([0], 1).map(build).partitionBy(1).collect()
    return shared[0] is shared[1]["again"], loop[0] is loop, leaf.parent.children[0] is leaf


def case_a_repeated_part_is_stored_once(sc, tmp):
    record = (
        sc.parallelize([1000000], 1)
        .map(lambda n: [["x" * n] * 3000, [tuple(range(n // 10))] * 3000])
        .first()
    )
    return [(len(items), len(items[0])) for items in record]


def case_objects_with_their_own_ways(sc, tmp):
    tagged = Tagged([1])
    tagged.tag = "t"
    data = [
        Forgetful(),
        tagged,
        ValueError("x", 1),
        array.array("h", [1]),
        defaultdict(lambda: 5),
        slice(1),
        ...,
        range(3),
        {"z": 1, "a": 2},
    ]
    back = sc.parallelize(data, 1).map(lambda x: x).collect()
    return (
        vars(back[0]),
        back[1],
        back[1].tag,
        back[4]["new"],
        [repr(x) for x in back[2:4] + back[5:]],
    )


def case_numpy_values_round_trip(sc, tmp):
    import numpy as np

    grid = np.arange(6).reshape(2, 3)
    data = [
        grid.T,
        grid[:, ::2],
        np.array(5),
        np.zeros((0, 2)),
        np.array([1], ">i2"),
        np.array(["a"]),
        np.array([None]),
        np.float16(1),
        np.uint64(2**63),
        np.float32("nan"),
    ]
    back = sc.parallelize(data, 1).map(lambda x: x).collect()
    return back, back[0].flags.writeable, back[3].shape


def case_deeply_nested_records(sc, tmp):
    rdd = sc.parallelize([200], 1).map(
        lambda n: functools.reduce(lambda inner, _: [inner], range(n), 0)
    )
    return len(repr(rdd.first()))


def case_filter_may_change_its_record(sc, tmp):
    return (
        sc.parallelize([(1, [])], 1)
        .partitionBy(1)
        .filter(lambda pair: pair[1].append(1) or True)
        .values()
        .collect()
    )


def case_partition_functions_that_stop_early(sc, tmp):
    rdd = sc.range(10000, numSlices=2).map(lambda x: x)
    return (
        rdd.mapPartitions(lambda xs: itertools.islice(xs, 2)).collect(),
        rdd.mapPartitions(lambda _: "ab").collect(),
        rdd.mapPartitions(lambda xs: zip(xs, xs)).first(),
    )


def case_clean_up_in_a_generator_runs(sc, tmp):
    closed = sc.accumulator(0)

    def guarded(records):
        try:
            yield from records
        finally:
            closed.add(1)

    return sc.parallelize(range(4), 2).mapPartitions(guarded).count(), closed.value


def case_pipe_at_its_edges(sc, tmp):
    rdd = sc.parallelize([b"a", "", "x\r", "two\nlines\n\n", None], 1)
    return (
        rdd.pipe("cat").collect(),
        rdd.pipe("printf 'no end'").collect(),
        raises(rdd.pipe("no-such-command").collect),
        sc.range(50000, numSlices=1).pipe("cat").count(),
        raises(rdd.pipe("printf '\\377'").collect),
    )
