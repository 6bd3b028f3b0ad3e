"""Two jobs: the first one's tasks wait for the file `work`, and the second starts at `again`."""

import sys
import time
from pathlib import Path

from pyspark import SparkContext

folder = Path(sys.argv[1])


def after(gate, value=None):
    while not (folder / gate).exists():
        time.sleep(0.02)
    return value


with SparkContext() as sc:
    numbers = sc.parallelize(range(6), 6).map(lambda x: after("work", x))
    first = numbers.sum()
    after("again")
    print("sums", first, numbers.sum())
