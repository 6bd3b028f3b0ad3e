"""Loops over a tiny RDD, so that an iteration's time is nearly all the engine's own."""

import json
import sys
import time
from operator import add
from statistics import median

from pyspark import SparkContext

STEPS = {
    "narrow": lambda rdd: rdd.mapValues(lambda value: value + 1),
    "shuffle": lambda rdd: rdd.map(lambda pair: (pair[0], pair[1] + 1)).reduceByKey(add),
}


def timed_loop(sc, step, iterations):
    rdd = sc.parallelize([(key, 0) for key in range(8)], 2)
    milliseconds = []
    for _ in range(iterations):
        start = time.perf_counter()
        rdd, last = step(rdd).cache(), rdd
        rdd.count()
        last.unpersist()
        milliseconds.append((time.perf_counter() - start) * 1000)
    assert rdd.values().sum() == 8 * iterations
    return milliseconds


def main(*marks):
    with SparkContext() as sc:
        for name, step in STEPS.items():
            times = timed_loop(sc, step, max(marks))
            print(json.dumps({"name": name, "ms": [median(times[n - 100 : n]) for n in marks]}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
