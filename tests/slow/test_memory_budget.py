"""A runner stays near its budget, whatever holds the memory and however often it spills."""

import pytest

from support import submit

BUDGET_MIB = 128
ALLOWANCE_MIB = 96  # Wider than the documented one: how often the process is measured varies.
PROGRAM = """
    import re
    from operator import add
    from pyspark import SparkContext

    sc = SparkContext("local[1]")
    numbers = lambda count: sc.range(count, numSlices=1)
    print({totals}.values().map(len).sum())
    status = numbers(1).map(lambda _: open("/proc/self/status").read()).first()
    print(int(re.search(r"VmHWM:\\s+(\\d+)", status)[1]) >> 10)
"""
SHAPES = {
    "a few large totals": (
        "numbers(100).map(lambda n: (n, bytes([n]) * 4_000_000)).reduceByKey(add)",
        400_000_000,
    ),
    "totals that are decoded once the table is nearly full": (
        "numbers(360_000).map(lambda n: (n % 90_000, f'{n:01000}')).reduceByKey(add)",
        360_000_000,
    ),
    "many small groups, spilled many times": (
        "numbers(12_000_000).map(lambda n: (n, None)).groupByKey()",
        12_000_000,
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_peak_memory(tmp_path, shape):
    totals, size = SHAPES[shape]
    budget = f"--conf=spark.python.worker.memory={BUDGET_MIB}m"
    answer, peak_mib = submit(tmp_path, PROGRAM.format(totals=totals), budget).stdout.split()
    assert int(answer) == size
    assert BUDGET_MIB / 2 < int(peak_mib) < BUDGET_MIB + ALLOWANCE_MIB
