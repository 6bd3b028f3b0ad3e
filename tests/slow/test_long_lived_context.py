"""A context that runs very many jobs, or very deep ones, holds no more than it needs."""

import json

from support import submit

MANY_JOBS = """
    import json, os, sys, time
    from collections import namedtuple
    from operator import add
    from pathlib import Path
    from pyspark import SparkContext

    def family(pid):
        children = " ".join(p.read_text() for p in Path(f"/proc/{pid}/task").glob("*/children"))
        return [pid, *(kin for child in children.split() for kin in family(child))]

    def files():
        return sum(len(names) for _, _, names in os.walk("scratch"))

    def measure():
        deadline = time.monotonic() + 30
        while files() > files_at_start and time.monotonic() < deadline:
            time.sleep(0.01)
        pids = family(os.getpid())
        pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
        return {
            "mib": pages * os.sysconf("SC_PAGESIZE") / 2**20,
            "descriptors": sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids),
            "files": files() - files_at_start,
        }

    def jobs(count):
        for i in range(count // 20):
            table, total = sc.broadcast(bytes(20_000)), sc.accumulator(0)
            shape = namedtuple("Pair", "key value") if i % 10 == 0 else lambda *pair: pair
            pair = lambda x: total.add(1) or shape(x % 2, len(table.value))
            sums = sc.range(4, numSlices=2).map(pair).reduceByKey(add).cache()
            assert (sums.count(), sums.values().sum(), total.value) == (2, 80_000, 4)
            for n in range(18):
                assert sc.parallelize([i], 1).map(lambda x: x + n).sum() == i + n

    sc = SparkContext()
    sc.range(8, numSlices=8).count()
    files_at_start = files()
    jobs(2000)  # Enough to fill the status store.
    before = measure()
    jobs(10_000)
    print(json.dumps([before, measure()]))
"""

DEEP = """
    from pyspark import SparkContext

    sc = SparkContext()
    partitionwise, shuffled = lambda r: r.mapPartitions(iter), lambda r: r.repartition(1)
    for grow, depth in ((partitionwise, 100_000), (shuffled, 10_000)):
        rdd = sc.parallelize([(0, 1)], 1)
        for _ in range(depth):
            rdd = grow(rdd)
        print(rdd.collect())
    del rdd
"""


def test_ten_thousand_jobs_leave_memory_descriptors_and_files_flat(tmp_path):
    (tmp_path / "scratch").mkdir()
    options = ("--master", "local[2]", "--conf", f"spark.local.dir={tmp_path}/scratch")
    before, after = json.loads(submit(tmp_path, MANY_JOBS, *options, timeout=280).stdout)
    assert after["mib"] < before["mib"] + 8
    assert after["descriptors"] <= before["descriptors"]
    assert after["files"] <= 0


def test_very_deep_lineages(tmp_path):
    assert submit(tmp_path, DEEP, "--master", "local[1]", timeout=280).stdout == "[(0, 1)]\n" * 2
