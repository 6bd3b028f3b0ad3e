"""Writes what it was given, and a small job's result, to the file `echo`."""

import sys
from pathlib import Path

from pyspark import SparkContext

with SparkContext() as sc:
    assert sc.getConf().get("spark.submit.deployMode") == "cluster"
    given = (sys.argv[2:], sc.getConf().get("spark.test.text"), sc.appName, sc.range(10).sum())
Path(sys.argv[1], "echo").write_text(repr(given))
