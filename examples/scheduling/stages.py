"""Stage cutting and skipping.

Each shuffle ends a stage, so the first job has three. The second job needs the same shuffles, finds
their outputs still there, and runs only its last stage.

In the log: "Registering", "Missing parent of", "Skipping".
"""

from operator import add

from pyspark import SparkConf, SparkContext

with SparkContext("local[2]", conf=SparkConf().set("spark.log.level", "INFO")) as sc:
    words = sc.parallelize(["to", "be", "or", "not", "to", "be"], 2)
    counts = words.map(lambda word: (word, 1)).reduceByKey(add)
    by_count = counts.map(lambda pair: (pair[1], 1)).reduceByKey(add)
    print("words for each count:", sorted(by_count.collect()))
    print("different counts:", by_count.count())
