"""Prints the ten most frequent words of some text: vonk submit wordcount.py PATH"""

import sys
import time
from operator import add

from pyspark import SparkContext

with SparkContext(appName="wordcount") as sc:
    began = time.perf_counter()
    words = sc.textFile(sys.argv[1]).flatMap(str.split).filter(str.isalpha)
    counts = words.map(lambda word: (word.lower(), 1)).reduceByKey(add, sc.defaultParallelism)
    for word, count in counts.takeOrdered(10, key=lambda pair: (-pair[1], pair[0])):
        print(f"{count:>9,} {word}")
    total, distinct = counts.values().sum(), counts.count()
    print(f"{total:,} words, {distinct:,} distinct, in {time.perf_counter() - began:.2f} s")
