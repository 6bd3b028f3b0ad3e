"""A runner stays near its budget, whatever holds the memory and however often it spills."""

import pytest

from support import submit

ALLOWANCE_MIB = 96  # Wider than the documented one: how often the process is measured varies.
PROGRAM = """
    import re
    from operator import add, ior
    from pyspark import SparkContext

    sc = SparkContext("local[1]")
    numbers = lambda count: sc.range(count, numSlices=1)
    put = lambda members, member: members.add(member) or members
    print({totals}.values().map(len).sum())
    status = numbers(1).map(lambda _: open("/proc/self/status").read()).first()
    print(int(re.search(r"VmHWM:\\s+(\\d+)", status)[1]) >> 10)
"""
SHAPES = {  # The job, the sum of its values' lengths, and the budget in MiB.
    "a few large totals": (
        "numbers(100).map(lambda n: (n, bytes([n]) * 4_000_000)).reduceByKey(add)",
        400_000_000,
        128,
    ),
    "totals that are decoded once the table is nearly full": (
        "numbers(360_000).map(lambda n: (n % 90_000, f'{n:01000}')).reduceByKey(add)",
        360_000_000,
        128,
    ),
    "many small groups, spilled many times": (
        "numbers(12_000_000).map(lambda n: (n, None)).groupByKey()",
        12_000_000,
        128,
    ),
    "a few sets that grow when they are merged": (
        "numbers(4_000_000).map(lambda n: (n % 50, n)).aggregateByKey(set(), put, ior)",
        4_000_000,
        64,
    ),
    "live totals that feed a group in the same task": (
        "numbers(80_000).map(lambda n: (n, 2000)).partitionBy(1).mapValues(bytearray)"
        ".reduceByKey(add).flatMapValues(lambda total: [bytes(total)] * 2).groupByKey()",
        160_000,
        192,
    ),
    "large records in many runs": (
        "numbers(160).map(lambda n: (n, bytes([n]) * 4_000_000)).groupByKey()",
        160,
        32,
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_peak_memory(tmp_path, shape):
    totals, size, budget_mib = SHAPES[shape]
    budget = f"--conf=spark.python.worker.memory={budget_mib}m"
    answer, peak_mib = submit(tmp_path, PROGRAM.format(totals=totals), budget).stdout.split()
    assert int(answer) == size
    assert budget_mib / 2 < int(peak_mib) < budget_mib + ALLOWANCE_MIB
