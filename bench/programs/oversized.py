"""Jobs that are far larger than their memory budget. Usage: oversized.py DATA NAME"""

import json
import sys
import time

from pyspark import SparkContext

SORT_COPIES = 7  # Of a 303 MB file.
HOT_VALUES = 40_000_000


def count_descents(records):
    count = descents = 0
    last = ""
    for key, _ in records:
        count += 1
        descents += key < last
        last = key
    return [(count, descents)]


def sort_2gb(sc, data):
    lines = sc.textFile(",".join([f"{data}/records"] * SORT_COPIES))
    ordered = lines.map(lambda line: (line[:16], line[17:])).sortByKey(numPartitions=2)
    counts, descents = zip(*ordered.mapPartitions(count_descents).collect())
    assert (sum(counts), sum(descents)) == (3_000_000 * SORT_COPIES, 0)


def one_huge_key(sc, _):
    groups = sc.range(HOT_VALUES, numSlices=8).map(lambda x: ("hot", x)).groupByKey()
    found = groups.mapValues(lambda values: (len(values), sum(values))).collect()
    assert found == [("hot", (HOT_VALUES, HOT_VALUES * (HOT_VALUES - 1) // 2))]


def main(data, name):
    with SparkContext() as sc:
        start = time.perf_counter()
        globals()[name](sc, data)
        print(json.dumps({"name": name, "seconds": time.perf_counter() - start, "answer": None}))


if __name__ == "__main__":
    main(*sys.argv[1:])
