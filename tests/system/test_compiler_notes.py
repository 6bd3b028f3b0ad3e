"""Which functions are compiled, and how a user learns it."""

import re

import pytest

from support import submit
from support.eventlogs import serve_history

PROGRAM = """
import collections, math, operator, random, re, sys
from pyspark import SparkContext

Sale = collections.namedtuple("Sale", "item amount")
WORD = re.compile("[a-z]+")

def parse(line):
    number, item, *rest = line.strip().split(",")
    return Sale._make([item.upper(), float(rest[0]) * int(number)])
def label(sale):
    text = f"{sale.item[:2]}-{sale.amount:.2f}" + "%d" % len(sale.item)
    return text, names.value.get(sale.item, 0)
def letters(pair):
    return (c for c in pair[0] if c.isalpha() and c not in stop)
def collatz(c):
    n = ord(c)
    steps = []
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps.append(n)
    return c, {"top": max(steps), "odd": sum(1 for s in steps if s & 1)}
def spread(row):
    return round(math.sqrt(row["top"]), 1), len(WORD.findall(WORD.search("a")[0] + " b"))
def merge(a, b):
    return min(a[0], b[0]), a[1] + b[1]
def keep(pair):
    return random.random() < 2

with SparkContext() as sc:
    sc.setLogLevel("INFO")
    names, stop = sc.broadcast({"TEA": 1}), {"E"}
    lines = sc.parallelize([f"{i},tea,2.5" for i in range(int(sys.argv[1]))], 1)
    pairs = lines.map(parse).map(label).flatMap(letters).map(collatz).mapValues(spread)
    print(pairs.reduceByKey(merge).collect(), lines.filter(keep).map(len).sum())
"""
COMPILED = ["parse", "label", "letters", "collatz", "spread", "merge", "len"]


def notes_of(folder, records, *options):
    done = submit(folder, PROGRAM, "--master", "local[2]", *options, arguments=[str(records)])
    assert done.stdout.startswith(f"[('T', (8.0, {2 * records}))] ")
    return dict(re.findall(r"In stage \d+, the function (\w+)(?: at \S+)? is (.*)", done.stderr))


def test_the_log_and_the_stage_say_what_was_compiled_and_why_not(tmp_path, processes):
    logs = tmp_path / "logs"
    logs.mkdir()
    logged = ("--conf", "spark.eventLog.enabled=true", "--conf", f"spark.eventLog.dir={logs}")
    notes = notes_of(tmp_path, 1000, *logged)
    assert re.fullmatch(
        r"not compiled: random.random\(\) in line \d+ needs the interpreter", notes.pop("keep")
    )
    assert notes == dict.fromkeys(COMPILED, "compiled")

    api = serve_history(processes, logs)
    [app] = api.get("applications")
    functions = api.get(f"applications/{app['id']}/vonk/stages/0/0")["functions"]
    assert sorted(title.split()[0] for title in functions) == sorted(COMPILED[:-1])


@pytest.mark.parametrize(
    "records, setting",
    [
        (1, "vonk.python.compile=true"),
        (1000, "vonk.python.compile=false"),
        (1000, "spark.python.profile=true"),
    ],
)
def test_nothing_is_compiled_for_a_tiny_job_or_when_that_is_turned_off(tmp_path, records, setting):
    assert notes_of(tmp_path, records, "--conf", setting) == {}
