"""Libraries from PyPI that are built on PySpark each run a job, with no PySpark installed."""

import os
import sys
from importlib.util import find_spec

import pytest

from support import vonk, write_program
from support.packages import installed

LIBRARIES = ("joblibspark==0.6.0", "hyperopt==0.3.0", "pytest-spark==0.8.0", "mrjob==0.7.4")


@pytest.fixture(scope="module")
def libraries():
    folder = installed("libraries", *LIBRARIES, "setuptools")
    assert not find_spec("pyspark") and not list(folder.glob("pyspark*"))
    return [folder]


@pytest.fixture(params=["without py4j", "with py4j"])
def either_way(request, libraries):
    assert not find_spec("py4j") and not list(libraries[0].glob("py4j*"))
    return libraries + [installed("py4j", "py4j")] * (request.param == "with py4j")


def python(path, folder, *arguments):
    env = {"PYTHONPATH": os.pathsep.join(map(str, path)), "PYTHONDONTWRITEBYTECODE": None}
    return vonk("exec", sys.executable, *arguments, cwd=folder, env=env).stdout


def test_joblib_spark(either_way, tmp_path):
    program = """
        from joblib import Parallel, delayed, parallel_backend
        from joblibspark import register_spark
        from py4j.protocol import Py4JJavaError
        from pyspark import SparkContext, TaskContext

        register_spark()
        square = lambda x: (x * x, TaskContext.get() is not None)
        with parallel_backend("spark", n_jobs=2):
            print(Parallel()(delayed(square)(x) for x in range(4)))
        try:
            SparkContext.getOrCreate().range(1).map(lambda x: 1 / x).count()
        except Py4JJavaError as error:
            print(str(error).splitlines()[-1])
    """
    assert python(either_way, tmp_path, write_program(tmp_path, program)).splitlines() == [
        "[(0, True), (1, True), (4, True), (9, True)]",
        "ZeroDivisionError: division by zero",
    ]


def test_hyperopt_spark_trials(either_way, tmp_path):
    program = """
        from hyperopt import SparkTrials, fmin, hp, rand
        from pyspark import TaskContext

        trials = SparkTrials(parallelism=2)
        loss = lambda x: abs(x - 3) + 100 * (TaskContext.get() is None)
        fmin(loss, hp.uniform("x", 0, 5), rand.suggest, 2, trials=trials, show_progressbar=False)
        print(trials.count_successful_trials(), max(trials.losses()) <= 3)
    """
    assert python(either_way, tmp_path, write_program(tmp_path, program)) == "2 True\n"


def test_pytest_spark(libraries, tmp_path):
    tests = """
        def double(x):
            return 2 * x

        def test_context(spark_context):
            assert spark_context.parallelize([1, 2]).map(double).sum() == 6

        def test_session(spark_session):
            assert spark_session.conf.get("spark.app.name") == "pytest-spark"
    """
    write_program(tmp_path, tests, "test_job.py")
    assert "2 passed" in python(libraries, tmp_path, "-m", "pytest", "test_job.py")


def test_jupyter_shows_a_jobs_progress(tmp_path):
    program = '''
        from jupyter_client.manager import start_new_kernel

        CELL = """
        import os, time, pyspark
        def linger(_):
            while not os.path.exists("seen"):
                time.sleep(0.01)
        sc = pyspark.SparkContext("local[2]", "<b>")
        sc.range(3, numSlices=3).foreach(linger)
        sc
        """

        def watch(message):
            html = message["content"].get("data", {}).get("text/html")
            if html is not None:
                print(repr(html))
                if "2 running" in html:
                    open("seen", "w").close()

        manager, client = start_new_kernel()
        try:
            client.execute_interactive(CELL, output_hook=watch, timeout=100)
        finally:
            manager.shutdown_kernel(now=True)
    '''
    path = [installed("jupyter", "ipykernel")]
    *bars, cleared, card = python(path, tmp_path, write_program(tmp_path, program)).splitlines()
    assert any("<progress" in bar and "0 of 3 tasks, 2 running" in bar for bar in bars)
    assert cleared == "''" and "&lt;b&gt;" in card


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="mrjob imports the module `pipes`")
def test_mrjobs_spark_runner(libraries, tmp_path):
    job = """
        from mrjob.job import MRJob

        class Words(MRJob):
            def mapper(self, _, line):
                for word in line.split():
                    yield word, 1

            def combiner(self, word, counts):
                yield word, sum(counts)

            reducer = combiner

        if __name__ == "__main__":
            Words.run()
    """
    (tmp_path / "in.txt").write_text("to be or\nnot to be\n")
    program = write_program(tmp_path, job, "words.py")
    output = python(libraries, tmp_path, program, "-r", "spark", "--no-conf", "in.txt")
    assert sorted(output.splitlines()) == ['"be"\t2', '"not"\t1', '"or"\t1', '"to"\t2']
