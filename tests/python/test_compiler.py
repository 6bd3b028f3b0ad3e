"""Compiled functions give what the interpreter gives, whatever goes on around them."""

import collections
import functools
import heapq
import math
import operator
import os
import random
import re
import signal
import sys
import threading
import time
import tracemalloc

import pytest

import vonk
from support import random_functions, random_patterns
from support.pipelines import check_pipelines
from vonk.errors import JobError

Visit = collections.namedtuple("Visit", "user amount")


@pytest.fixture(scope="module")
def sc():
    if running := vonk.SparkContext._active_spark_context:  # Left by a test of another file.
        running.stop()
    conf = vonk.SparkConf().set("vonk.python.compileAfter", "0")
    with vonk.SparkContext("local[2]", conf=conf) as context:
        yield context


def one(sc, records):
    return sc.parallelize(records, 1)


def test_random_functions_give_the_interpreters_values_and_errors(sc):
    assert [*random_functions.differences(sc, 20_000, seed=0)] == []


def test_random_patterns_match_as_pythons_do(sc):
    assert [*random_patterns.differences(sc, 400, seed=0)] == []


@pytest.mark.parametrize(
    "pattern, text",
    [
        ("(?=a)b?a", "a"),
        ("(?=a[^a])c*a[^a]{1,2}", "acbb"),
        ("(b|)b*?bc", "bc"),
        ("(ab|a)b*bc", "abc"),
    ],
)
def test_no_short_cut_of_pcre2s_misses_a_match(sc, pattern, text):
    assert one(sc, [text]).map(lambda s: re.sub(pattern, "!", s)).collect() == [
        re.sub(pattern, "!", text)
    ]


def test_a_long_list_of_words_is_not_spelled_out(sc):
    from vonk._compiler.patterns import restate

    words = re.compile("|".join(rf"w{n}\b" for n in range(1000)), re.IGNORECASE)
    assert restate((words, 0x3000)) is None
    assert one(sc, ["W77 w7x"]).map(words.findall).collect() == [["W77"]]


def test_a_match_is_pythons_own_to_an_interpreted_step(sc):
    matches = one(sc, ["k=1", "?", "é=22"]).map(re.compile(r"(?P<key>\w)=(\d+)").match)
    twice = matches.filter(lambda match: match != None).map(lambda match: (match, match))  # noqa: E711
    seen = twice.mapPartitions(lambda pairs: [(a is b, a.span(2), a.string) for a, b in pairs])
    assert seen.collect() == [(True, (2, 3), "k=1"), (True, (2, 4), "é=22")]
    with pytest.raises(JobError, match="not iterable"):
        one(sc, ["a"]).flatMap(re.compile("a").match).count()


def test_a_saved_line_is_the_records_str(sc, tmp_path):
    def shape(n):
        return [(), (n,), (n / 4, "é", None), [{"it's": [n > 3]}], Visit("a", n), 1e22, b"raw"][n]

    one(sc, range(7)).map(shape).saveAsTextFile(str(tmp_path / "out"))
    lines = (tmp_path / "out/part-00000").read_text("utf-8").splitlines()
    assert lines == [*(str(shape(n)) for n in range(6)), "raw"]


def test_pipelines_agree_with_the_model(sc):
    assert check_pipelines(sc, 100) == 100


def test_an_error_has_the_interpreters_traceback(sc):
    def parse(line):
        return int(line)

    with pytest.raises(JobError, match=r"(?s)in parse\n +return int\(line\).*ValueError.*'x'"):
        one(sc, ["1", "2", "x"]).map(parse).collect()


def test_a_global_that_a_later_step_rebinds_is_read_anew(sc):
    names = {"__name__": "__main__"}
    exec(
        "limit = 0\n"
        "def read(x): return len([limit] * 2) + limit\n"
        "def rebind(x):\n"
        "    global limit, len\n"
        "    limit += 1\n"
        "    if limit == 3: len = sum\n"
        "    return x\n",
        names,
    )
    assert one(sc, range(5)).map(names["read"]).map(names["rebind"]).collect() == [2, 3, 4, 9, 12]


def test_a_library_function_that_was_replaced_is_not_taken_for_its_original(sc):
    def replace_floor(records):
        original, math.floor = math.floor, math.ceil
        try:
            yield from records
        finally:
            math.floor = original

    floors = one(sc, [0.5, 1.5]).mapPartitions(replace_floor).map(lambda x: math.floor(x))
    assert floors.collect() == [1, 2]


@pytest.mark.parametrize("container", [set, dict, list])
def test_a_captured_container_that_another_step_changes_is_read_anew(sc, container):
    seen = container()

    def remember(x):
        if x % 500 == 0:  # So seldom that the lookups in between are served from an index.
            {set: set.add, dict: dict.setdefault, list: list.append}[container](seen, x + 250)
        return x

    kept = one(sc, range(2000)).filter(lambda x: x not in seen).filter(lambda x: x % 250 == 0)
    assert kept.map(remember).collect() == [0, 500, 1000, 1500]


def test_lookups_in_a_broadcast_find_equal_keys_of_any_type(sc):
    keys = [*range(300), *map(str, range(300)), 1.0, True, None, (1, "a"), "é", 2**70] * 3
    for table in ({1: "a", "7": [1], "é": None, None: 0}, {1.0: "a", (1, "a"): 2, 2**70: 3}):
        shared = sc.broadcast(table)
        found = one(sc, keys).map(lambda k: shared.value.get(k, -1))  # noqa: B023
        assert found.collect() == [table.get(key, -1) for key in keys]


def test_a_generator_sees_what_a_later_step_changes_between_its_items(sc):
    seen = set()
    fresh = one(sc, ["a b a c b"]).flatMap(lambda line: (w for w in line.split() if w not in seen))
    assert fresh.map(lambda word: seen.add(word) or word).collect() == ["a", "b", "c"]
    assert fresh.map(seen.add).count() == 3
    handlers = [seen.add]
    assert fresh.map(lambda word: handlers[0](word)).count() == 3


def test_a_generators_item_is_seen_as_it_was_when_it_was_given(sc):
    def prefixes(line):
        so_far = []
        for word in line.split():
            so_far.append(word)
            yield word, so_far

    joined = one(sc, ["a b c"]).flatMap(prefixes).map(lambda pair: "".join(pair[1]))
    assert joined.collect() == ["a", "ab", "abc"]


def test_a_generator_sees_what_a_fold_does_to_its_item(sc):
    def sizes(_):
        first = [0]
        yield "key", first
        yield "key", [len(first)]
        yield "key", [len(first)]

    totals = one(sc, [0]).flatMap(sizes).reduceByKey(lambda a, b: a.extend(b) or a)
    assert totals.collect() == [("key", [0, 1, 2])]


def test_the_end_of_a_generator_is_not_awaited_for_its_first_items(sc):
    def first_few(n):
        return (k for k in range(n) if k < 3)

    def unpack(n):
        a, b = first_few(n)
        return a + b

    assert one(sc, [10**18]).flatMap(first_few).take(2) == [0, 1]
    with pytest.raises(JobError, match="too many values"):
        one(sc, [10**18]).map(unpack).collect()


def test_a_generator_that_is_dropped_cleans_up(sc):
    closed = sc.accumulator(0)

    def forever(x):
        try:
            while True:
                yield x
        finally:
            closed.add(1)

    assert one(sc, [1, 2]).map(lambda x: next(forever(x))).collect() == [1, 2]
    assert closed.value == 2


def test_a_change_within_a_total_is_kept(sc):
    def merge(a, b):
        a[0].extend(b[0])
        return a

    pairs = sc.parallelize([("key", ([n], None)) for n in range(6)], 2)
    assert pairs.reduceByKey(merge).collect() == [("key", ([*range(6)], None))]


def test_views_and_searches_of_captured_containers_are_pythons(sc):
    ordered, long = collections.OrderedDict(a=1, b=2), [*range(2000, 0, -1)]
    ordered.move_to_end("a")
    rdd = one(sc, [2])
    assert rdd.flatMap(lambda _: ordered.items()).collect() == [("b", 2), ("a", 1)]
    assert rdd.map(lambda n: (long.index(n), long.count(n))).collect() == [(1998, 1)]
    assert rdd.map(lambda n: sum(long[n:]) + max(long)).collect() == [sum(long[2:]) + 2000]
    groups = one(sc, [(0, 1), (0, 1)]).groupByKey()
    assert groups.mapValues(lambda values: list(set(values))).collect() == [(0, [1])]


def test_a_builtin_runs_the_users_code_once_for_a_record_that_is_redone(sc):
    compared = sc.accumulator(0)

    class Counted:
        def __eq__(self, other):
            compared.add(1)
            return other == 1

    items, table = [(Counted(),)], collections.defaultdict(lambda: "x")
    for search in (lambda key: key in items, items.index, items.count):
        one(sc, [1]).map(lambda n, search=search: (search((n,)), n << 70)).collect()
    assert compared.value == 3
    translated = one(sc, ["ab"]).map(lambda s: (len(table), s.translate(table), len(s) << 70))
    assert translated.collect() == [(0, "xx", 2 << 70)]


def test_each_lambda_that_a_loop_makes_is_another(sc):
    def are_one(n):
        first, second = [lambda: 0 for _ in range(n)]
        return first is second

    assert one(sc, [2]).map(are_one).collect() == [False]


def test_the_objects_that_a_loop_drops_do_not_pile_up(sc):
    def peak_of(records):
        tracemalloc.start()
        try:
            return [sum(records), tracemalloc.get_traced_memory()[1]]
        finally:
            tracemalloc.stop()

    padded = one(sc, [500]).map(lambda n: sum("x".zfill(10**6) is not None for _ in range(n)))
    total, peak = padded.mapPartitions(peak_of).collect()
    assert total == 500
    assert peak < 100e6


def test_a_method_of_each_node_in_a_large_tree_is_not_linked(sc):
    from vonk._compiler.link import Linker

    class Node:
        def __init__(self, depth):
            self.left, self.right = (Node(depth - 1), Node(depth - 1)) if depth else (None, None)

        def walk(self, n):
            if self.left is None:
                return n
            return self.left.walk(n // 2) if n % 2 else self.right.walk(n // 2)

    tree, linker = Node(10), Linker()
    linker.describe(tree.walk)
    assert len(linker.routines) < 200
    assert one(sc, [5 << 10, 1023]).map(tree.walk).collect() == [5, 0]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="it is new in Python 3.14")
def test_a_placeholder_is_no_argument(sc):
    swapped = functools.partial(lambda *given: given, functools.Placeholder, 1)
    assert one(sc, [0]).map(swapped).collect() == [(0, 1)]


def test_a_list_that_records_share_is_one_list(sc):
    def share(n):
        common = [n]
        return [(key, common) for key in range(3)]

    def grow(pair):
        if pair[0] == 1:
            pair[1].append("changed")
        return pair

    sizes = one(sc, [7]).flatMap(share).filter(lambda p: len(p[1]) < 2).map(grow).keys()
    assert sizes.collect() == [0, 1]
    ((first, second),) = one(sc, [7]).map(lambda n: [[n]] * 2).repartition(1).collect()
    assert first is second


def test_a_record_is_changed_once_even_if_it_is_redone(sc):
    def extend(fields):
        fields.append("end")
        return fields, 2**62 * len(fields)

    split = one(sc, ["a b"]).map(lambda line: line.split())
    assert split.map(extend).collect() == [(["a", "b", "end"], 3 * 2**62)]
    assert split.filter(len).map(extend).map(lambda p: p[0]).collect() == [["a", "b", "end"]]
    assert split.map(lambda fields: (fields.pop(), fields)).collect() == [("b", ["a"])]
    assert one(sc, [[1, 2]]).filter(lambda numbers: numbers.pop()).collect() == [[1]]
    repeated = split.keyBy(lambda fields: fields).flatMapValues(lambda _: "xy").keys()
    assert repeated.map(lambda fields: fields.pop()).collect() == ["b", "a"]
    assert split.filter(lambda fields: fields.pop()).collect() == [["a"]]
    assert split.keyBy(lambda fields: fields.pop()).collect() == [("b", ["a"])]


def test_an_accumulator_counts_each_record_once(sc):
    odd = sc.accumulator(0)

    def square(x):
        if x % 10 == 1:
            odd.add(1)
        return x * x * 2**58

    assert one(sc, range(100)).map(square).sum() == sum(x * x * 2**58 for x in range(100))
    assert odd.value == 10


def test_subclasses_keep_their_own_behaviour(sc):
    class Loud(str):
        def lower(self):
            return "LOUD"

    class Priced(Visit):
        amount = property(lambda self: -1)

    counts = collections.defaultdict(lambda: 5)
    assert one(sc, ["A", Loud("A")]).map(lambda s: s.lower()).collect() == ["a", "LOUD"]
    assert one(sc, [Visit(1, 2), Priced(1, 2)]).map(lambda v: v.amount).collect() == [2, -1]
    assert one(sc, ["a", "b"]).map(lambda key: counts[key] + len(counts)).collect() == [6, 7]


def test_one_nan_object_is_one_key(sc):
    pairs = one(sc, range(3)).map(lambda _: (math.nan, 1))
    assert [count for _, count in pairs.reduceByKey(operator.add).collect()] == [3]


def test_methods_and_partial_functions_read_their_objects(sc):
    class Scale:
        def __init__(self, by):
            self.by = by

        def twice(self, x):
            return self(self(x))

        def __call__(self, x):
            return x * self.by

    rdd = one(sc, [1, 2])
    assert rdd.map(Scale(3)).map(Scale(2).twice).collect() == [12, 24]
    assert rdd.map(functools.partial(lambda x, by: x - by, by=5)).collect() == [-4, -3]
    assert rdd.map("{}!".format).map(operator.itemgetter(1, 0)).collect() == [
        ("!", "1"),
        ("!", "2"),
    ]


def test_values_of_any_depth_and_breadth_come_through(sc):
    def nest(times):
        value = ()
        for _ in range(times):
            value = (value, value)
        return value

    def depth(value):
        return 1 + depth(value[0]) if value else 0

    assert one(sc, [3, 200]).map(nest).map(depth).collect() == [3, 200]
    assert one(sc, [10**7]).map(lambda n: len([k for k in range(n) if k >= 0])).first() == 10**7


def test_totals_of_every_shape_are_pythons(sc):
    rng = random.Random(3)
    shapes = [
        (lambda n: (n, n / 7), lambda a, b: (a[0] + b[0], a[1] + b[1])),
        (lambda n: 2**58 + n, operator.add),
        (lambda n: "é" * (n % 9), lambda a, b: a + b),
        (lambda n: (str(n), (n, None)), max),
        (lambda n: (str(n), "x" * n), lambda a, b: (a[1][:40] + b[0], a[0])),
        (lambda n: Visit(n, 1), lambda a, b: Visit(min(a.user, b.user), a.amount + b.amount)),
        (lambda n: [n], lambda a, b: a + b),
        (lambda n: [n, 1.5], lambda a, b: [a[0] * b[0] % 999, a[1] + b[1]]),
        (lambda n: {n % 7: 1}, lambda a, b: {k: a.get(k, 0) + b.get(k, 0) for k in range(7)}),
        (lambda n: [n], lambda a, b: a.extend(b) or a),
        (lambda n: (n,), lambda a, b: a + b if len(a) % 5 else 0 * a + b),
    ]
    numbers = [rng.randrange(100) for _ in range(2000)]
    for make, merge in shapes:
        expected = {
            key: functools.reduce(merge, (make(n) for n in numbers if n % 3 == key))
            for key in range(3)
        }
        pairs = one(sc, numbers).map(lambda n, make=make: (n % 3, make(n)))
        assert repr(sorted(pairs.reduceByKey(merge).collect())) == repr([*expected.items()])
        assert repr(pairs.values().reduce(merge)) == repr(
            functools.reduce(merge, map(make, numbers))
        )


def test_a_total_that_shrinks_and_grows_keeps_its_room(sc):
    def resident_bytes():
        with open("/proc/self/statm") as pages:
            return int(pages.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def measure(n):
        return [resident_bytes()] if n in (0, 200_000) else []

    def latest(total, item):
        return [item[0], total[1] + item[1]]

    items = one(sc, range(200_001)).map(lambda n: (0, ["x" * (n % 2 * 900), measure(n)]))
    [(_, (before, after))] = items.reduceByKey(latest).values().collect()
    assert after - before < 40e6


@pytest.mark.parametrize(
    "values",
    [
        [0.1] * 10 + [1e100, 1, -1e100, True],
        [1, 2**62, 2**62, 0.1, 0.2, 0.3],
        [0.1, 0.7, 2**80, 0.3, -(2**80), 0.1, 0.2],
        [True, True],
        [0.5, math.inf, -math.inf, 1.0],
        [1, 0.1, 0.2, 1j, 0.3],
    ],
)
def test_a_sum_rounds_as_pythons_does(sc, values):
    assert repr(one(sc, values).sum()) == repr(0 + sum(values))
    assert repr(one(sc, [values]).map(lambda v: sum(v)).first()) == repr(sum(values))


def test_the_best_records_are_those_that_heapq_picks(sc):
    rng = random.Random(5)
    records = [(rng.randrange(40), position) for position in range(3000)]
    keys = [
        None,
        lambda r: r[0],
        lambda r: (-r[0], str(r[1] % 7)),
        lambda r: r[0] / 1 if r[1] % 2 else r[0],
    ]
    rdd = one(sc, records)
    for key in keys:
        assert rdd.top(25, key) == heapq.nlargest(25, records, key)
        assert rdd.takeOrdered(1, key) + rdd.takeOrdered(4, key)[1:] == heapq.nsmallest(
            4, records, key
        )
        assert (rdd.min(key), rdd.max(key)) == (min(records, key=key), max(records, key=key))
    assert [*rdd.countByKey().items()] == [*collections.Counter(k for k, _ in records).items()]


def test_keys_go_to_the_partitions_of_their_objects(sc):
    keys = ["", "a", "é", b"a", -1, 2**61, 2**70, 0.5, 3.0, True, None, (), ("a", (1, None, 0.5))]
    compiled = one(sc, keys).map(lambda key: (key, 0)).partitionBy(7)
    interpreted = one(sc, keys).mapPartitions(lambda ks: ((k, 0) for k in ks)).partitionBy(7)
    assert compiled.glom().collect() == interpreted.glom().collect()


def test_a_loop_lets_other_threads_run(sc):
    state = {"ready": False}

    def start_thread(records):
        threading.Timer(0.01, state.update, kwargs={"ready": True}).start()
        return records

    def wait(x):
        while not state["ready"]:
            pass
        return x

    assert one(sc, [1]).mapPartitions(start_thread).map(wait).collect() == [1]


def test_a_time_limit_ends_a_search_that_would_not(sc):
    def within_limit(records):
        def ring(*_):
            raise TimeoutError

        next(records)  # It is compiled by now.
        previous = signal.signal(signal.SIGVTALRM, ring)
        try:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.2)
            return [*records]
        except TimeoutError:
            return ["too long"]
        finally:
            signal.signal(signal.SIGVTALRM, previous)

    found = one(sc, ["a", "a" * 100]).map(re.compile("(a+)+b").findall)
    assert found.mapPartitions(within_limit).collect() == ["too long"]


def test_an_endless_loop_can_be_cancelled(sc):
    def spin(x):
        while True:
            x = -x

    def cancel():
        while not done.is_set():
            sc.cancelJobGroup("spinning")
            time.sleep(0.05)

    done = threading.Event()
    threading.Thread(target=cancel).start()
    sc.setJobGroup("spinning", "never ends")
    try:
        with pytest.raises(JobError, match="cancelled"):
            one(sc, [1]).map(spin).collect()
    finally:
        done.set()
        sc.setLocalProperty("spark.jobGroup.id", None)


def test_a_tracer_sees_every_call(sc):
    def traced(records):
        calls = []
        sys.settrace(lambda frame, *_: calls.append(frame.f_code.co_name))
        try:
            total = sum(records)
        finally:
            sys.settrace(None)
        return [total, calls.count("double")]

    def double(x):
        return 2 * x

    assert one(sc, range(10)).map(double).mapPartitions(traced).collect() == [90, 10]
