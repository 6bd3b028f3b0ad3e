"""PySpark programs of other shapes than the reference workloads. Usage: shapes.py DATA NAME..."""

import json
import sys
import time
from collections import namedtuple
from datetime import date
from decimal import Decimal
from operator import add

import numpy as np
from pyspark import SparkContext

PARTITIONS = 8
Visit = namedtuple("Visit", "user amount")


class Span:
    def __init__(self, low, high):
        self.low, self.high = low, high

    def merge(self, other):
        return Span(min(self.low, other.low), max(self.high, other.high))


def orders(sc, data):
    lines = sc.textFile(f"{data}/orders", PARTITIONS)
    return lines.map(lambda line: tuple(map(int, line.split(","))))


def tuple_keys(sc, data):
    keyed = orders(sc, data).map(lambda o: ((o[0] % 1000, f"band {o[1] // 50}"), o[1]))
    return keyed.reduceByKey(max).values().sum()


def dict_values(sc, data):
    rows = orders(sc, data).map(lambda o: (o[0], {"amount": o[1], "tags": ["new", "web"]}))
    return rows.groupByKey().mapValues(lambda rs: max(r["amount"] for r in rs)).values().sum()


def class_values(sc, data):
    spans = orders(sc, data).mapValues(lambda amount: Span(amount, amount))
    return spans.reduceByKey(Span.merge).map(lambda kv: kv[1].high - kv[1].low).sum()


def cached_namedtuples(sc, data):
    visits = orders(sc, data).map(lambda o: Visit(*o)).cache()
    return [visits.filter(lambda v, low=low: v.amount > low).count() for low in (10, 100, 1000)]


def dates(sc, data):
    sales = orders(sc, data).map(lambda o: (date.fromordinal(730_000 + o[0] % 3650), Decimal(o[1])))
    return str(sales.groupByKey().mapValues(sum).values().max())


def kmeans(sc, _):
    def generate(index, _):
        return np.random.default_rng(index).normal(size=(25_000, 10))

    points = sc.range(0, numSlices=PARTITIONS).mapPartitionsWithIndex(generate).cache()
    centres = np.array(points.take(8))
    for _ in range(5):
        nearest = points.map(
            lambda p, c=centres: (int(((c - p) ** 2).sum(axis=1).argmin()), (p, 1))
        )
        sums = nearest.reduceByKey(lambda a, b: (a[0] + b[0], a[1] + b[1])).collect()
        centres = np.array([total / count for _, (total, count) in sorted(sums)])
    return round(float(np.abs(centres).sum()), 6)


def json_lines(sc, data):
    events = sc.textFile(f"{data}/events", PARTITIONS).map(json.loads)
    large = events.filter(lambda event: event["amount"] > 2000)
    return sorted(
        large.map(lambda e: (e["user"]["region"], e["amount"])).reduceByKey(add).collect()
    )[:3]


def hot_key(sc, data):
    keyed = orders(sc, data).map(lambda o: (o[0] if o[1] < 1000 else -1, o[1]))
    return keyed.groupByKey().mapValues(sum).values().max()


def wide_shuffle(sc, _):
    pairs = sc.range(4_000_000, numSlices=2000).map(lambda x: (x * 7919 % 500_009, 1))
    return pairs.reduceByKey(add, 2000).count()


def broadcast(sc, _):
    table = sc.broadcast(np.arange(25_000_000))
    total = sc.range(0, 25_000_000, 1000, PARTITIONS).map(lambda i: int(table.value[i])).sum()
    table.destroy()
    return total


def shared_object(sc, _):
    table = {f"name {i}": i for i in range(1000)}
    rows = sc.range(100_000, numSlices=PARTITIONS).map(lambda i: (f"name {i % 1000}", table))
    return rows.cache().map(lambda row: row[1][row[0]]).sum()


def main(data, *names):
    with SparkContext() as sc:
        sc.parallelize(range(8), 4).map(lambda x: (x, np.ones(1))).reduceByKey(add).count()
        for name in names:
            start = time.perf_counter()
            answer = globals()[name](sc, data)
            seconds = round(time.perf_counter() - start, 5)
            print(json.dumps({"name": name, "seconds": seconds, "answer": answer}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
