"""Answers each line of queries.txt, on Vonk or on Spark.

spark-submit --master 'local[2]' programs/queries.py queries.txt expected/queries.txt.json
"""

import contextlib
import io
import json
import os
import re
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal

from pyspark.sql import Row, SparkSession, Window
from pyspark.sql import functions as F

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
FRAMES = {
    "e": (
        [
            (1, "Ann", 10, 5200.5, 34, date(2019, 3, 1), "F", ["py", "sql"], None),
            (2, "Bob", 20, 4100.0, 45, date(2020, 7, 15), "M", ["java"], 1),
            (3, "Cy", 10, None, None, date(2021, 1, 31), "M", [], 1),
            (4, "dee dee", None, 6100.25, 29, None, "F", None, 2),
            (5, None, 30, 4100.0, 45, date(2020, 7, 15), None, ["py", "go", "py"], 2),
            (6, "Bob", 20, float("nan"), 51, date(2018, 12, 31), "M", ["sql"], 3),
        ],
        "id int, name string, dept int, pay double, age bigint, hired date, sex string, "
        "skills array<string>, boss int",
    ),
    "d": ([(10, "Sales", "NY"), (20, "IT", "SF"), (40, "HR", None)], ["dept", "title", "city"]),
    "o": (
        [
            (1, "a", 2, Decimal("19.99"), datetime(2024, 3, 10, 1, 30), "12", "2024-03-10", 1.5),
            (2, "b", 1, Decimal("5.00"), datetime(2024, 3, 10, 9, 5, 7), "7.5", "2024-03-11", 0.1),
            (3, "a", 5, Decimal("0.35"), datetime(2024, 11, 3, 6), "100", "2023-12-31", 2.25),
            (4, "c", 0, None, datetime(2023, 12, 31, 23, 59, 59), None, None, 1e7),
            (5, "b", 3, Decimal("100.10"), None, "-3", "2024-01-01", 0.0001),
        ],
        "oid bigint, cust string, qty int, price decimal(8,2), ts timestamp, txt string, "
        "ds string, x double",
    ),
}
USUAL = {"spark.sql.session.timeZone": "UTC", "spark.sql.ansi.enabled": "true"}
SETTINGS = {
    "NY ": {"spark.sql.session.timeZone": "America/New_York"},
    "LAX ": {"spark.sql.ansi.enabled": "false"},
}
NAMES = {"F": F, "W": Window, "Row": Row, "Decimal": Decimal, "timedelta": timedelta, "os": os}
NAMES |= {name: getattr(F, name) for name in ("col", "expr", "lit", "udf", "when")}


def lines_in(text):
    return [line for line in text.splitlines() if line and not line.startswith("--")]


def rounded(text):
    """The last digits of floats are left out."""
    return re.sub(r"(?<![\w'.])\d+\.\d{10,}", lambda match: f"{float(match[0]):.9g}", text)


class Tables:
    def __init__(self, spark):
        self.spark = spark
        self.configure({})
        frames = {name: spark.createDataFrame(*given) for name, given in FRAMES.items()}
        # On Vonk the rows must come from a file, or Sail would only fold constants.
        frames["t"] = spark.sql(TABLE).cache() if "vonk" in sys.modules else spark.sql(TABLE)
        for name, frame in frames.items():
            frame.createOrReplaceTempView(name)
        self.names = NAMES | frames | {"spark": spark, "sql": spark.sql}

    def configure(self, settings):
        for key, value in (USUAL | settings).items():
            self.spark.conf.set(key, value)

    def result(self, line):
        if line.startswith("> "):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                value = eval(line[2:], self.names)
            return printed.getvalue() or value, False
        if re.match("SELECT|WITH|DESCRIBE|SHOW", line):
            return self.spark.sql(line), bool(re.search(r"ORDER BY [^()]*$", line))
        return self.spark.sql(f"SELECT {line} FROM t"), True

    def answer(self, line):
        """A DataFrame's types and rows, any other value, or the kind of error."""
        prefix = next((each for each in SETTINGS if line.startswith(each)), "")
        self.configure(SETTINGS.get(prefix, {}))
        try:
            value, is_ordered = self.result(line.removeprefix(prefix))
            if not hasattr(value, "printSchema"):
                return [rounded(repr(value))]
            rows = [rounded(repr(tuple(row))) for row in value.collect()]
            kinds = [kind for _, kind in value.dtypes]
            return [", ".join(kinds), ", ".join(rows if is_ordered else sorted(rows))]
        except NotImplementedError:
            return "refused"
        except Exception:
            return "raised"


def main(source, goal):
    spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 1).getOrCreate()
    tables = Tables(spark)
    with open(source, encoding="utf-8") as file:
        answers = {line: tables.answer(line) for line in lines_in(file.read())}
    with open(goal, "w") as file:
        entries = (f"{json.dumps(line)}: {json.dumps(found)}" for line, found in answers.items())
        file.write("{\n" + ",\n".join(entries) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
