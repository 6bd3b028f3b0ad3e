"""More ways to fail."""

import os
import threading
from operator import add


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


def outcome(action):
    """The action's value, or the nearest builtin class of its error."""
    try:
        return action()
    except Exception as error:
        return next(c.__name__ for c in type(error).__mro__ if c.__module__ == "builtins")


def says(action, message):
    """Whether the action fails with the user's message."""
    try:
        action()
    except Exception as error:
        return message in str(error)


class Unloadable:
    def __reduce__(self):
        return int, ("not a number",)


class Locked(Exception):
    def __init__(self):
        super().__init__("holds a lock")
        self.lock = threading.Lock()


def throw(error):
    raise error


def stop(*_):
    raise StopIteration


def case_awkward_exceptions_keep_their_message(sc, tmp):
    def chained(_):
        try:
            raise KeyError("inner cause")
        except KeyError as error:
            raise ValueError("outer") from error

    rdd = sc.parallelize([1], 1)
    return (
        says(rdd.map(lambda _: throw(Locked())).collect, "holds a lock"),
        says(rdd.map(chained).count, "inner cause"),
        says(
            rdd.map(lambda _: throw(ValueError("x" * 20000 + "%s the\nend"))).first, "%s the\nend"
        ),
    )


def case_base_exceptions_fail_the_job(sc, tmp):
    rdd = sc.parallelize([1], 1)
    return [
        raises(rdd.map(lambda _: throw(kind())).collect)
        for kind in (KeyboardInterrupt, GeneratorExit, MemoryError)
    ], rdd.count()


def case_hard_exit_and_endless_recursion(sc, tmp):
    def deeper(x):
        return deeper(x)

    rdd = sc.parallelize([1], 1)
    return (
        raises(rdd.map(lambda _: os._exit(0)).collect),
        says(rdd.map(deeper).collect, "RecursionError"),
        rdd.map(str).collect(),
    )


def case_errors_in_other_functions(sc, tmp):
    rdd, bad = sc.parallelize([(1, 1), (2, 2)], 1), lambda *_: throw(ValueError("my words"))
    actions = (
        lambda: rdd.partitionBy(2, bad).collect(),
        lambda: rdd.sortBy(bad, numPartitions=2).collect(),
        lambda: rdd.top(1, bad),
        lambda: rdd.map(bad).saveAsTextFile(str(tmp / "out")),
        lambda: list(rdd.map(bad).toLocalIterator()),
    )
    return [says(action, "my words") for action in actions]


def case_stop_iteration_in_pair_functions(sc, tmp):
    rdd = sc.parallelize([(1, 1), (1, 2)], 1)
    return [
        raises(r.collect)
        for r in (
            rdd.mapValues(stop),
            rdd.flatMapValues(stop),
            rdd.keyBy(stop),
            rdd.combineByKey(stop, add, add),
            rdd.mapPartitions(stop),
        )
    ]


def case_a_partition_function_may_catch_upstream_errors(sc, tmp):
    def tolerant(records):
        while True:
            try:
                yield next(records)
            except StopIteration:
                return
            except ZeroDivisionError:
                yield "bad"

    return sc.parallelize([1, 0, 2], 1).map(lambda x: 2 // x).mapPartitions(tolerant).collect()


def case_error_after_the_last_record(sc, tmp):
    def late(records):
        yield from records
        raise ValueError("at the end")

    rdd = sc.parallelize([1, 2], 1).mapPartitions(late)
    return says(rdd.count, "at the end"), rdd.take(2)


def case_values_that_cannot_be_loaded(sc, tmp):
    rdd, value = sc.parallelize([1], 1), Unloadable()
    return outcome(rdd.map(lambda _: Unloadable()).collect), raises(rdd.map(lambda _: value).count)


def case_unpicklable_records_may_stay_in_the_task(sc, tmp):
    rdd = sc.parallelize([1, 2], 1).map(lambda x: (x for _ in range(x)))
    return (
        rdd.count(),
        rdd.map(sum).collect(),
        raises(rdd.collect),
        raises(rdd.repartition(1).count),
    )


def case_unpicklable_values_on_the_driver(sc, tmp):
    rdd, lock = sc.parallelize([1], 1), threading.Lock()
    return [
        outcome(a)
        for a in (
            lambda: sc.broadcast(lock),
            lambda: sc.parallelize([lock]),
            lambda: sc.broadcast(rdd),
            lambda: rdd.map(lambda _: lock).collect(),
            lambda: rdd.fold(lock, add),
        )
    ]


def case_more_bad_arguments(sc, tmp):
    rdd = sc.parallelize([(1, 1)], 1)
    actions = {
        "parallelize": lambda: sc.parallelize(5),
        "repartition": lambda: rdd.repartition(-1),
        "union": lambda: sc.union([]),
        "split": lambda: rdd.randomSplit([-1, 2]),
        "no_weights": lambda: rdd.randomSplit([]),
        "tree": lambda: rdd.treeReduce(add, 0),
        "by_key": lambda: rdd.sampleByKey(False, {1: -1}),
        "nan": lambda: rdd.sample(False, float("nan")),
        "len": lambda: len(rdd),
        "index": lambda: rdd[0],
        "range": lambda: sc.range(1.5),
        "take": lambda: rdd.take("1"),
        "huge": lambda: rdd.takeSample(False, 2**63),
        "accumulator": lambda: sc.accumulator([]),
    }
    return (
        {name: outcome(action) for name, action in actions.items()},
        raises(lambda: sc.parallelize([1], 0).collect()),
        raises(lambda: sc.parallelize([1], -1).collect()),
    )


def case_a_missing_function_fails_when_used(sc, tmp):
    rdd = sc.parallelize([(1, 1), (1, 2)], 1)
    return [
        raises(lambda: make(None).collect())
        for make in (rdd.map, rdd.filter, rdd.mapValues, rdd.reduceByKey)
    ]


def case_bad_partition_function_results(sc, tmp):
    rdd = sc.parallelize([(1, 1)], 1)
    return [raises(rdd.partitionBy(2, lambda _: result).collect) for result in (None, 0.5, 2**70)]


def case_a_failed_shuffle_can_run_again(sc, tmp):
    rdd = (
        sc.parallelize("ab", 1)
        .map(lambda x: ((tmp / "in").read_text(), x))
        .reduceByKey(add)
        .cache()
    )
    failed = raises(rdd.collect)
    (tmp / "in").write_text("k")
    return failed, rdd.collect()
