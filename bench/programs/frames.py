"""The DataFrame workloads, for Vonk and Spark alike. Each prints a line of JSON.

frames.py start FOLDER | small FOLDER | make FOLDER ROWS | run FOLDER ROWS NAME...
"""

import json
import shutil
import sys
import time
from collections.abc import Iterator
from typing import Any

from pyspark.sql import SparkSession

SCHEMA = "id long, shop int, item string, price double"
ROWS_PER_PARTITION = 1_250_000


def sales(numbers: Iterator[int]) -> Iterator[tuple[int, int, str, float]]:
    for n in numbers:
        yield n, n % 20, f"item-{n * 7919 % 10_007}", n % 1000 / 4


def sales_frame(spark: Any, rows: int) -> Any:
    partitions = max(2, rows // ROWS_PER_PARTITION)
    rdd = spark.sparkContext.range(rows, numSlices=partitions).mapPartitions(sales)
    return spark.createDataFrame(rdd, SCHEMA)


def small(spark: Any, folder: str) -> Any:
    from pyspark.sql import functions as F

    lines = spark.sparkContext.parallelize(["a b a", "c b a"] * 100, 2)
    counts = lines.flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(lambda a, b: a + b)
    frame = counts.toDF(["word", "n"]).filter(F.col("n") > 100).orderBy("n")
    return frame.rdd.map(lambda row: f"{row.word} {row.n}").collect()


def parquet_to_rdd(spark: Any, folder: str, rows: int) -> Any:
    rdd = spark.read.parquet(f"{folder}/parquet").rdd
    return rdd.map(lambda row: row[3] + len(row[2])).sum()


def rdd_to_parquet(spark: Any, folder: str, rows: int) -> Any:
    sales_frame(spark, rows).write.partitionBy("shop").mode("overwrite").parquet(f"{folder}/out")


def csv_group_by(spark: Any, folder: str, rows: int) -> Any:
    from pyspark.sql import functions as F

    frame = spark.read.csv(f"{folder}/csv", header=True, inferSchema=True)
    totals = frame.groupBy("item").agg(F.sum("price").alias("total"), F.count("*").alias("n"))
    return [list(row) for row in totals.orderBy(F.desc("total"), "item").take(3)]


def main(action: str, folder: str, rows: str = "0", *names: str) -> None:
    spark = SparkSession.builder.getOrCreate()
    if action == "start":
        print(json.dumps({"answer": spark.sparkContext.range(4).sum()}))
    elif action == "small":
        print(json.dumps({"answer": small(spark, folder)}))
    elif action == "make":
        sales_frame(spark, int(rows)).write.mode("overwrite").parquet(f"{folder}/parquet")
        spark.read.parquet(f"{folder}/parquet").write.csv(f"{folder}/csv", "overwrite", header=True)
    else:
        small(spark, folder)  # Starting is what the small program measures.
    for name in names:
        began = time.perf_counter()
        answer = globals()[name](spark, folder, int(rows))
        seconds = time.perf_counter() - began
        if answer is None:
            answer = list(spark.read.parquet(f"{folder}/out").groupBy().sum("id", "shop").first())
            shutil.rmtree(f"{folder}/out")
        print(json.dumps({"name": name, "seconds": seconds, "answer": answer}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
