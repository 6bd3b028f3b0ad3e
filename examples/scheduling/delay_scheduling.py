"""Delay scheduling.

Two tasks prefer executor 0, which has one slot. The first takes it and stays. The second refuses
the idle executor 1 until spark.locality.wait has passed, and then settles for it.

In the log: "Valid locality levels", "refuses executor 1", "Moving TaskSet_0.0 to locality level",
and the reason that ends each "Starting task".
"""

import tempfile
import time
from pathlib import Path

from pyspark import SparkConf, SparkContext


def work(index, second_started):
    if index == 1:
        second_started.touch()
    while not second_started.exists():
        time.sleep(0.01)


conf = SparkConf().set("spark.log.level", "DEBUG").set("spark.locality.wait", "1s")
conf.set("spark.cores.max", "2").set("spark.scheduler.minRegisteredResourcesRatio", "1")
with (
    SparkContext("local-cluster[2,1,1024]", conf=conf) as sc,
    tempfile.TemporaryDirectory() as folder,
):
    executor_0 = f"executor_{sc.getConf().get('spark.driver.host')}_0"
    tasks = sc.range(2, numSlices=2).withPreferredLocations([executor_0, executor_0])
    tasks.foreach(lambda index: work(index, Path(folder, "started")))
    print("both tasks ran")
