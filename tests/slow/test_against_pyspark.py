"""Spark's own examples and docstrings, read from its package and run on Vonk."""

import json
import math
import re
from pathlib import Path

import pytest

from support import ROOT, vonk
from support.packages import pyspark_folder

PROGRAMS = Path(__file__).parent / "programs"
NUMBER = re.compile(r"-?\d+\.\d*(?:e[-+]\d+)?")

# The docstrings in which an example fails, and why.
EXCUSED = {
    "conf:SparkConf": "calls the JVM through _jconf",
    "core.context:SparkContext.getSystemProperty": "reads a property of the JVM",
    "core.rdd:RDD.toDebugString": "expects the JVM's classes behind a range",
    "profiler:Profiler": "expects the ids that the JVM gives to RDDs",
    "resource.profile:ResourceProfile": "fails in local mode on Spark too, outside its test mode",
    "serializers:": "calls the JVM through _jrdd",
    "statcounter:StatCounter.asDict": "expects Python 2's output",
    "taskcontext:TaskContext": "uses SQL",
}


def submit(program, folder, *options):
    arguments = (*options, PROGRAMS / program, pyspark_folder())
    return vonk("submit", "--master", "local[2]", *arguments, cwd=folder, timeout=280).stdout


def words_and_numbers(lines):
    text = "\n".join(lines)
    return NUMBER.sub(" # ", text).split(), [float(number) for number in NUMBER.findall(text)]


def test_the_examples_print_what_they_print_on_spark(tmp_path):
    printed = json.loads(
        submit("spark_examples.py", tmp_path, "--conf", "spark.default.parallelism=2")
    )
    recorded = json.loads((ROOT / "tests/fixtures/spark_examples.json").read_text())
    assert printed.keys() == recorded.keys()

    del recorded["pi"]  # It has no seed.
    assert words_and_numbers(printed["pi"])[1] == [pytest.approx(math.pi, abs=0.03)]
    for name, lines in recorded.items():
        arrange = sorted if name in ("wordcount", "pagerank") else list
        words, numbers = words_and_numbers(arrange(lines))
        assert words_and_numbers(arrange(printed[name])) == (words, pytest.approx(numbers)), name


def test_the_docstrings_examples_pass_and_the_signatures_match(tmp_path):
    *details, summary = submit("spark_docstrings.py", tmp_path).splitlines()
    report = json.loads(summary)
    failing = {name for name, result in report["docstrings"].items() if result["failed"]}
    assert failing == EXCUSED.keys(), "\n".join(details)
    assert report["differing"] == []
    assert len(report["docstrings"]) > 150
