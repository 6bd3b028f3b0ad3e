"""Answers each line of queries.sql, on Vonk or on Spark.

spark-submit --master 'local[2]' programs/queries.py queries.sql expected/queries.sql.json
"""

import json
import re
import sys

from pyspark.sql import SparkSession

TABLE = """
    SELECT id, i, bigint(l) l, double(d) d, float(d) f, cast(d AS decimal(6, 2)) m, s, n, b,
           date(day) day, timestamp(t) t, a, w, map('a', id, 'b', i) p, named_struct('x', i) r, j
    FROM VALUES
    (1, 1, 15, '2.5', 'Hello, wORLD', '12', true, '2024-02-29', '2024-02-29 23:30:01.25',
     array(3, 1, 2, 1), array('x', 'y'), '{"a": 1, "b": ["x", "y"], "c": {"d": 1.50}}'),
    (2, -7, -25, '-1.255', ' héllo\\tö_1 ', '3', false, '1999-12-31', '1969-12-31 23:59:59',
     array(null, 2), array('z', null), '{"a": "no", "b": null}'),
    (3, 0, 1700000000, '100', '', '-4', true, '2021-01-03', '2021-01-03 00:00:00',
     array(), array(), 'broken'),
    (4, null, null, null, null, null, null, null, null, null, null, null)
    AS v(id, i, l, d, s, n, b, day, t, a, w, j)
"""


def answer(spark, line):
    """The columns and the rows, with the last digits of floats left out."""
    try:
        df = spark.sql(line if line.startswith("SELECT") else f"SELECT {line} FROM t")
        rows = str([tuple(row) for row in df.collect()])
        rounded = re.sub(r"(?<![\w'.])\d+\.\d{10,}", lambda match: f"{float(match[0]):.9g}", rows)
        return [df.columns, [kind for _, kind in df.dtypes], rounded]
    except NotImplementedError:
        return "refused"
    except Exception:
        return "raised"


def prepare(spark):
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    table = spark.sql(TABLE)
    # On Vonk the rows must come from a file, or Sail would only fold constants.
    (table.cache() if "vonk" in sys.modules else table).createOrReplaceTempView("t")


def main(source, goal):
    spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 1).getOrCreate()
    prepare(spark)
    with open(source, encoding="utf-8") as file:
        lines = [line.strip() for line in file if not line.startswith("--")]
    answers = {line: answer(spark, line) for line in lines}
    with open(goal, "w") as file:
        entries = (f"{json.dumps(line)}: {json.dumps(found)}" for line, found in answers.items())
        file.write("{\n" + ",\n".join(entries) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
