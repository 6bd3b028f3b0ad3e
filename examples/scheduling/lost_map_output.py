"""Recovery from a lost map output.

The shuffle's files are deleted between two jobs. The second job skips the map stage, since nobody
has told the scheduler. Its reducer then fails to fetch, and both stages run again.

In the log: "Skipping", "due to a fetch failure", "the epoch is now", "Resubmitting failed stage".
"""

import tempfile
from operator import add
from pathlib import Path

from pyspark import SparkConf, SparkContext

with tempfile.TemporaryDirectory() as scratch:
    conf = SparkConf().set("spark.log.level", "INFO").set("spark.local.dir", scratch)
    with SparkContext("local[2]", conf=conf) as sc:
        sums = sc.range(100, numSlices=2).map(lambda n: (n % 2, n)).reduceByKey(add, 1)
        print("before:", sorted(sums.collect()))
        for file in Path(scratch).rglob("shuffle*"):
            file.unlink()
        print("after:", sorted(sums.collect()))
