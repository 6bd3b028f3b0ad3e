"""Speculation.

The first attempt of one task hangs. Once the other three have finished, it is far slower than their
median, so a copy starts on the other executor. The copy wins, and the original is killed.

In the log: "as speculatable because", "speculative", "Killing task".
"""

import time

from pyspark import SparkConf, SparkContext, TaskContext


def work(index):
    if index == 0 and TaskContext.get().attemptNumber() == 0:
        time.sleep(600)
    return index


conf = SparkConf().set("spark.log.level", "INFO").set("spark.speculation", "true")
with SparkContext("local-cluster[2,1,1024]", conf=conf) as sc:
    print("sum:", sc.range(4, numSlices=4).map(work).sum())
