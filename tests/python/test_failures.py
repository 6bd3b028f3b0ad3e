"""Each way in which a job can go wrong gives one clear error, and the context lives on."""

import ctypes
import gzip
import pickle
import signal
import threading

import pytest

import vonk
from support import VONK, submit, wait_for, write_program


def test_a_task_error_shows_the_users_traceback_stage_and_partition(sc):
    def invert(x):
        return 1 // x

    with pytest.raises(vonk.JobError) as caught:
        sc.parallelize([1, 1, 0], 3).map(invert).sum()
    text = str(caught.value)
    assert "partition 2" in text.lower() and "stage" in text.lower()
    assert f'File "{__file__}"' in text and "return 1 // x" in text
    assert "ZeroDivisionError" in text and "/vonk/rdd/" not in text
    assert str(pickle.loads(pickle.dumps(caught.value))) == text


def test_an_exception_that_cannot_be_printed(sc):
    class Mute(Exception):
        def __str__(self):
            raise ValueError

    def fail(_):
        raise Mute("\0\ud800")

    with pytest.raises(vonk.JobError, match="Mute"):
        sc.range(1).foreach(fail)


def test_a_segfault_names_the_signal_and_costs_one_attempt(context_with):
    sc = context_with(master="local[1,2]")
    crash_before = lambda attempt: (
        vonk.TaskContext.get().attemptNumber() < attempt and ctypes.string_at(0)
    )
    assert sc.parallelize([1], 1).map(crash_before).collect() == [False]
    with pytest.raises(vonk.JobError, match="SIGSEGV"):
        sc.parallelize([2], 1).map(crash_before).collect()


def test_what_cannot_be_pickled_is_named(sc):
    lock, rdd = threading.Lock(), sc.range(1)
    for used, words in [(lock, "_thread.lock"), (rdd, "an RDD can"), (sc, "a SparkContext can")]:
        with pytest.raises(pickle.PicklingError, match=words):
            rdd.map(lambda _, used=used: used).count()
    with pytest.raises(vonk.JobError, match="_thread.lock"):
        rdd.map(lambda _: threading.Lock()).collect()
    with pytest.raises(vonk.JobError, match="only on the driver"):
        rdd.map(lambda _: vonk.SparkContext.getOrCreate()).count()


def test_an_accumulator_update_that_cannot_be_pickled_fails_the_job(sc):
    class Latest(vonk.AccumulatorParam):
        zero = staticmethod(lambda value: None)
        addInPlace = staticmethod(lambda old, new: new)

    latest = sc.accumulator(None, Latest())
    with pytest.raises(vonk.JobError, match="_thread.lock"):
        sc.range(1).foreach(lambda _: latest.add(threading.Lock()))


def test_bad_files_are_named_and_leave_no_output(sc, tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b"line\n" * 1000)[:-12])
    for name in ("absent", "cut.gz"):
        with pytest.raises(vonk.VonkError, match=name):
            sc.textFile(tmp_path / name).saveAsTextFile(tmp_path / "out")
    with pytest.raises(vonk.VonkError, match="exists"):
        sc.range(1).saveAsTextFile(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["cut.gz"]


@pytest.mark.parametrize(
    "master, settings, words",
    [("locl[2]", {}, "locl"), ("local", {"spark.task.cpus": "many"}, "spark.task.cpus")],
)
def test_a_bad_master_or_setting_is_named(context_with, master, settings, words):
    with pytest.raises(vonk.VonkError, match=words):
        context_with(settings, master)
    assert context_with().range(3).count() == 3


def test_ctrl_c_cancels_the_job_and_the_program_goes_on(processes, tmp_path):
    program = write_program(
        tmp_path,
        """
        import pathlib, time, pyspark
        sc = pyspark.SparkContext("local[1]")
        linger = lambda _: (pathlib.Path("started").touch(), time.sleep(600))
        try:
            sc.range(1).map(linger).saveAsTextFile("out")
        except KeyboardInterrupt:
            print("after", sc.range(4).sum(), sc.statusTracker().getJobInfo(0).status)
        """,
    )
    driver = processes.start(VONK, "submit", program, cwd=tmp_path)
    wait_for((tmp_path / "started").exists)
    driver.send_signal(signal.SIGINT)
    driver.wait_for_output("after 6 FAILED")
    assert driver.wait(60) == 0
    assert {path.name for path in tmp_path.iterdir()} == {"program.py", "started"}
    processes.assert_none_left()


def test_ctrl_c_cancels_the_jobs_of_other_threads(processes, tmp_path):
    program = write_program(
        tmp_path,
        """
        import concurrent.futures, pathlib, time, pyspark
        sc = pyspark.SparkContext("local[1]")
        linger = lambda _: (pathlib.Path("started").touch(), time.sleep(600))
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pool.submit(sc.range(1).foreach, linger).result()
        """,
    )
    driver = processes.start(VONK, "submit", program, cwd=tmp_path)
    wait_for((tmp_path / "started").exists)
    driver.send_signal(signal.SIGINT)
    assert driver.wait(60) != 0 and "KeyboardInterrupt" in driver.output()
    processes.assert_none_left()


def test_a_forked_child_neither_uses_nor_stops_the_context(tmp_path):
    program = """
        import os, sys, pyspark
        sc = pyspark.SparkContext("local[1]")
        rdd = sc.range(3)
        if os.fork() == 0:
            try:
                rdd.count()
            except Exception as error:
                print(error)
            sys.exit()
        os.wait()
        print(rdd.count())
    """
    refusal, count = submit(tmp_path, program).stdout.splitlines()
    assert ("forked" in refusal, count) == (True, "3")


def test_what_a_task_printed_survives_its_runner(tmp_path):
    source = """
        import os, pyspark
        def die(_):
            print("last", "words")
            os._exit(1)
        pyspark.SparkContext("local").range(1).foreach(die)
    """
    done = submit(tmp_path, source, env={"PYTHONUNBUFFERED": ""}, check=False)
    assert "last words" in done.stderr
