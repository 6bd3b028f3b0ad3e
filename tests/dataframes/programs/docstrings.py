"""Runs the examples in the docstrings of pyspark.sql, and sorts the docstrings by their outcome.

    vonk submit --master 'local[4]' docstrings.py REPORT.json [NAME...]

One *passes* if each example prints what Spark prints, but for a float's last digits and the order
of rows. It is *refused* if those that do not raise `Unsupported`, *fails* if one raises anything
else, and *differs* if one silently prints something else.
"""

import doctest
import importlib
import json
import os
import re
import sys
import tempfile
import warnings
from collections import Counter

from pyspark.sql import Row, SparkSession, SQLContext

from vonk._sql import installed

# All but streaming and the connectors for Avro and Protobuf, which need a JVM.
MODULES = """
    catalog column conf context dataframe functions.builtin functions.partitioning group merge
    observation pandas.conversion pandas.functions pandas.group_ops pandas.map_ops readwriter
    session table_arg tvf types udf udtf window
""".split()  # noqa: SIM905
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE | doctest.IGNORE_EXCEPTION_DETAIL
OUTCOMES = ("passes", "refused", "fails", "differs")


def rounded(text):
    return re.sub(r"-?\d+\.\d{10,}(?:[eE]-?\d+)?", lambda m: str(float(f"{float(m[0]):.9g}")), text)


def cells(line):
    return re.sub(r"-+", "-", re.sub(r" *\| *", "|", line.strip()))


class Checker(doctest.OutputChecker):
    def __init__(self):
        self.is_ordered = False

    def check_output(self, want, got, flags):
        if super().check_output(want, got, flags):
            return True
        wanted, lines = ([*map(cells, rounded(text).strip().splitlines())] for text in (want, got))
        if super().check_output("\n".join(wanted), "\n".join(lines), flags):
            return True
        return not self.is_ordered and sorted(wanted) == sorted(lines)


class Runner(doctest.DocTestRunner):
    def __init__(self):
        self.checker = Checker()
        super().__init__(self.checker, optionflags=FLAGS, verbose=False)
        self.problems = []

    def report_start(self, out, test, example):
        self.checker.is_ordered = bool(re.search(r"(?i)\.sort\(|order ?by", example.source))

    def report_failure(self, out, test, example, got):
        if "Traceback (most" in got:
            self.note("refused" if "Unsupported" in got else "fails", example, got[-400:])
        else:
            self.note("differs", example, f"{example.want}but\n{got}")

    def report_unexpected_exception(self, out, test, example, exc_info):
        is_refusal = isinstance(exc_info[1], NotImplementedError)
        if not (self.problems and isinstance(exc_info[1], NameError)):
            detail = f"{exc_info[0].__name__}: {exc_info[1]}"[:600]
            self.note("refused" if is_refusal else "fails", example, detail)

    def note(self, outcome, example, detail):
        self.problems.append((outcome, f"{example.source}{detail}"))


def docstrings():
    for name in MODULES:
        path = f"sql.{name}"
        own = installed.own_name(path) if path in installed.SHARED else f"pyspark.{path}"
        module = importlib.import_module(own)
        for test in doctest.DocTestFinder().find(module, name):
            if any(not example.options.get(doctest.SKIP) for example in test.examples):
                yield test


def outcome_of(test):
    spark = SparkSession.builder.getOrCreate()
    sc = spark.sparkContext
    rows = sc.parallelize([Row(field1=n, field2=f"row{n}") for n in (1, 2, 3)])
    test.globs.update(spark=spark, sc=sc, SparkSession=SparkSession, SQLContext=SQLContext, Row=Row)
    if test.name.startswith("context."):
        test.globs.update(sqlContext=SQLContext(sc), rdd=rows, df=rows.toDF())
    settings, runner = spark.conf.getAll, Runner()
    runner.run(test)
    for key in spark.conf.getAll.keys() - settings.keys():
        spark.conf.unset(key)
    for table in spark.catalog.listTables():
        spark.sql(f"DROP TABLE {table.name}")
    # After an error, the examples that follow run on the wrong state.
    first_error = next((kind for kind, _ in runner.problems if kind != "differs"), None)
    first = runner.problems[0][0] if runner.problems else "passes"
    return first if first == "differs" else first_error or first, [t for _, t in runner.problems]


def main(report, *names):
    warnings.simplefilter("ignore")
    report = os.path.abspath(report)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        chosen = (test for test in docstrings() if not names or test.name in names)
        found = {test.name: outcome_of(test) for test in chosen}
    with open(report, "w") as file:
        json.dump(found, file, indent=1)
    counts = Counter(outcome for outcome, _ in found.values())
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES))


main(*sys.argv[1:])
