"""More runners than the socket between an executor and its template has room to speak of."""

import resource

import pytest

from support import submit

RUNNERS = 700
CANCEL_THEM_ALL = f"""
    import os, resource, threading, time
    from pyspark import SparkContext

    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    os.mkdir("running")

    def hang(number):
        os.mkdir(f"running/{{number}}")
        time.sleep(600)

    def cancel():
        while len(os.listdir("running")) < {RUNNERS}:
            time.sleep(0.05)
        sc.cancelAllJobs()

    sc = SparkContext("local[{RUNNERS}]")
    threading.Thread(target=cancel, daemon=True).start()
    try:
        sc.range({RUNNERS}, numSlices={RUNNERS}).foreach(hang)
    except Exception as error:
        print("cancelled" in str(error), sc.range(4, numSlices=2).sum())
"""


def test_hundreds_of_runners_can_be_killed_at_once(tmp_path):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 4 * RUNNERS:
        pytest.skip("needs a higher limit on open files")
    done = submit(tmp_path, CANCEL_THEM_ALL, "--conf=spark.python.task.killTimeout=100ms")
    assert done.stdout == "True 6\n"
