"""Tasks that spin for a set time, on Vonk or on Dask with two worker processes.

Usage: short_tasks.py vonk|dask MICROSECONDS...
"""

import json
import sys
import time
from functools import partial

SECONDS_OF_WORK = 1.0
MOST_TASKS = {"vonk": 20_000, "dask": 2_000}


def spin(microseconds, _):
    end = time.perf_counter() + microseconds / 1e6
    while time.perf_counter() < end:
        pass
    return 1


def report(engine, run, lengths):
    run(0, 100)
    for microseconds in map(int, lengths):
        count = min(int(SECONDS_OF_WORK * 1e6 / max(microseconds, 1)), MOST_TASKS[engine])
        start = time.perf_counter()
        assert run(microseconds, count) == count
        seconds = time.perf_counter() - start
        print(json.dumps({"microseconds": microseconds, "tasks": count, "seconds": seconds}))


def on_vonk(lengths):
    from pyspark import SparkContext

    with SparkContext() as sc:
        report(
            "vonk", lambda us, n: sc.range(n, numSlices=n).map(lambda x: spin(us, x)).sum(), lengths
        )


def on_dask(lengths):
    from distributed import Client

    with Client(
        n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
    ) as client:
        report(
            "dask",
            lambda us, n: sum(client.gather(client.map(partial(spin, us), range(n), pure=False))),
            lengths,
        )


if __name__ == "__main__":
    {"vonk": on_vonk, "dask": on_dask}[sys.argv[1]](sys.argv[2:])
