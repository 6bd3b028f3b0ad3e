"""Exclusion after failures, once called the blacklist.

A task fails on its first attempt. Without exclusion the retry could take the slot that it has just
freed. With it, the task and here the whole stage keep away from that executor.

In the log: "Lost task", "may not run on executor", "Excluding executor", "Starting task 0.1".
"""

from pyspark import SparkConf, SparkContext, TaskContext


def work(number):
    if TaskContext.get().attemptNumber() == 0:
        raise OSError("this executor's disk is broken")
    return number


conf = SparkConf().set("spark.log.level", "INFO").set("spark.excludeOnFailure.enabled", "true")
conf.set("spark.excludeOnFailure.stage.maxFailedTasksPerExecutor", "1")
conf.set("spark.cores.max", "2").set("spark.scheduler.minRegisteredResourcesRatio", "1")
with SparkContext("local-cluster[2,1,1024]", conf=conf) as sc:
    print("result:", sc.parallelize([42], 1).map(work).collect())
