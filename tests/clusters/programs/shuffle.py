"""A shuffle whose reducers make the file `reducing` and then wait for the file `reduce`."""

import sys
import time
from operator import add
from pathlib import Path

from pyspark import SparkContext

folder = Path(sys.argv[1])


def at_gate(pairs):
    (folder / "reducing").touch()
    while not (folder / "reduce").exists():
        time.sleep(0.02)
    return pairs


with SparkContext() as sc:
    pairs = sc.range(0, 1000, numSlices=8).map(lambda x: (x % 100, x))
    sums = pairs.reduceByKey(add, 8).mapPartitions(at_gate).collect()
print(f"answer {len(sums)} keys, checksum {sum(key * total for key, total in sums)}")
