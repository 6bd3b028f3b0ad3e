"""Cluster deploy mode with --supervise.

    vonk master &
    vonk worker spark://localhost:7077 &
    vonk submit --master spark://localhost:7077 --deploy-mode cluster --supervise supervise.py

The master picks a worker for the driver, which crashes on its first run. The worker starts it again
in the same folder and under the same id, and then the job runs.

In the master's log: "launching". In the worker's: "restarting". The driver's own output is on the
master's page, at http://localhost:8080.
"""

import sys
from pathlib import Path

from pyspark import SparkConf, SparkContext

has_crashed = Path("has-crashed")
if not has_crashed.exists():
    has_crashed.touch()
    sys.exit("crashing on the first run")

with SparkContext(conf=SparkConf().set("spark.log.level", "INFO")) as sc:
    print("sum on the second run:", sc.range(10).sum())
