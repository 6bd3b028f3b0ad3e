"""Sail's process, and what is left after faults. Each test has a driver of its own."""

import os
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from support import ROOT, VONK, faults, run, submit, wait_for, write_program

START = """
    import os, sys, time
    from pyspark.sql import SparkSession, functions as F
    from support import faults

    spark = SparkSession.builder.getOrCreate()
    sc = spark.sparkContext
"""
CLUSTER = ("--master", "local-cluster[2,1,1024]")


@pytest.fixture(autouse=True)
def _support_is_importable(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{os.environ['PYTHONPATH']}:{ROOT / 'tests'}")


def program(body):
    return START + "".join(f"{line[4:]}\n" for line in body.splitlines())


def output(folder, body, *options):
    return submit(folder, program(body), *options).stdout.splitlines()


def start(processes, folder, body, *options):
    return processes.start(
        VONK, "submit", *options, write_program(folder, program(body)), cwd=folder
    )


def sockets_of(pid):
    links = (os.readlink(entry) for entry in Path(f"/proc/{pid}/fd").iterdir())
    return {link[8:-1] for link in links if link.startswith("socket:")}


def listening_ports(inodes):
    rows = [
        line.split()
        for table in Path("/proc/net").glob("tcp*")
        for line in table.read_text().splitlines()[1:]
    ]
    return [int(row[1][-4:], 16) for row in rows if row[3] == "0A" and row[9] in inodes]


def connects_as_nobody(paths):
    """Whether another user can connect to any of the Unix sockets."""
    source = """if True:
        import os, socket, sys
        os.setgroups([]), os.setgid(65534), os.setuid(65534)
        print(any(socket.socket(socket.AF_UNIX).connect_ex(path) == 0 for path in sys.argv[1:]))
    """
    return run(sys.executable, "-IS", "-c", source, *paths).stdout != "False\n"


def test_a_second_user_gets_nothing_at_any_moment_of_sails_start(processes, tmp_path):
    if os.getuid() != 0:
        pytest.skip("only root can be a second user")
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o777)
        body = """
        os.umask(0)
        print(spark.range(3).count(), "rows", flush=True)
        faults.await_notes(".", "seen")
        """
        driver = start(processes, tmp_path, body, f"--conf=spark.local.dir={scratch}")
        sail = min(wait_for(lambda: processes.alive("sail_main"), "Sail"))
        (path,) = Path(scratch).rglob("socket")
        ways = [path, *Path(f"/proc/{sail}/fd").iterdir(), f"/proc/{sail}/root{path}"]
        has_answered = False
        while not has_answered:
            has_answered = "3 rows" in driver.output() or driver.poll() is not None
            try:
                assert listening_ports(sockets_of(sail)) == []
            except FileNotFoundError:
                has_answered = False  # It closed a file meanwhile.
                assert driver.poll() is None
            assert not connects_as_nobody(ways)
        faults.note(tmp_path, "seen")
        assert driver.wait(60) == 0


def test_sail_never_starts_without_its_gate(tmp_path):
    source = "import vonk._sql.sail_main as program; program.main()"
    done = run(sys.executable, "-c", source, 0, 0, 0, env={"LD_PRELOAD": ""}, check=False)
    assert done.returncode == 1 and "vk_gate_arm" in done.stderr


def test_sail_starts_at_the_first_query_and_ends_with_a_killed_driver(processes, tmp_path):
    body = """
        open("in", "w").write("a")
        assert spark.read.text("in").rdd.count() == 1
        print("only RDDs", {"pyarrow", "pandas", "grpc"} & set(sys.modules), flush=True)
        faults.await_notes(".", "go on")
        stuck = F.udf(lambda n: faults.note(".", "stuck") or 9 ** 9 ** 9)  # It keeps the GIL.
        spark.range(1).select(stuck("id")).collect()
    """
    driver = start(processes, tmp_path, body)
    assert "only RDDs set()" in driver.wait_for_output("only RDDs")
    assert not processes.alive("sail_main")
    faults.note(tmp_path, "go on")
    faults.await_notes(tmp_path, "stuck")
    driver.kill()
    processes.assert_none_left("sail_main")


def test_ctrl_c_cancels_the_query_and_leaves_the_session(processes, tmp_path):
    body = """
        slow = F.udf(lambda n: faults.note(".", "running") or time.sleep(1e-4))
        try:
            spark.range(10**15).select(F.count(slow("id"))).collect()
        except KeyboardInterrupt:
            print("then", spark.range(4).select(F.sum(F.udf(abs, "long")("id"))).first()[0])
        for _ in range(600):
            before = len(faults.notes(".", "running"))
            time.sleep(0.2)
            if before == len(faults.notes(".", "running")):
                sys.exit(0)
        sys.exit("the query runs on")
    """
    driver = start(processes, tmp_path, body)
    faults.await_notes(tmp_path, "running")
    driver.send_signal(signal.SIGINT)
    assert driver.wait(200) == 0 and "then 6" in driver.output()


def test_a_crash_of_sail_is_one_error_and_leaves_no_output(tmp_path):
    body = """
        crash = F.udf(lambda n: os.kill(os.getpid(), 9))
        try:
            spark.range(3).select(crash("id")).write.csv("out")
        except Exception as error:
            print(str(error).partition(".")[0], os.listdir(), sc.range(3).sum())
        spark.stop()
        print(SparkSession.builder.getOrCreate().range(2).count())
    """
    assert output(tmp_path, body) == [
        "Sail, which runs the queries, was killed by signal 9 ['program.py'] 3",
        "2",
    ]


def test_a_sort_spills_and_what_cannot_spill_names_the_limit(tmp_path):
    body = """
        wide = spark.range(1_500_000).select("id", F.md5(F.col("id").cast("string")).alias("s"))
        print(wide.orderBy("s").rdd.count())
        try:
            wide.join(wide, "s").count()
        except Exception as error:
            print(str(error).partition(":")[0])
    """
    assert output(tmp_path, body, "--conf=vonk.sql.memory=40m") == [
        "1500000",
        "the query needs more than vonk.sql.memory, 40m",
    ]


def test_files_pass_no_row_through_the_driver_and_survive_a_lost_executor(tmp_path):
    body = """
        here = os.getcwd()

        def lose_one(name):
            def keep(row):
                if row[0] == 70_000 and faults.first_time(here, name):
                    faults.kill_own_executor()
                return True
            return keep

        rows = sc.range(100_000, numSlices=4).map(lambda n: (n, n % 3, f"{n:020}"))
        frame = spark.createDataFrame(rows.filter(lose_one("a")), "n long, k int, s string")
        frame.write.partitionBy("k").parquet("out")
        again = spark.read.parquet("out").select("n", "s").rdd.filter(lose_one("b"))
        print(again.map(lambda row: row.n + int(row.s)).sum(), sorted(os.listdir("out")))
    """
    options = (*CLUSTER, "--conf=spark.driver.maxResultSize=20k")
    assert output(tmp_path, body, *options) == ["9999900000 ['_SUCCESS', 'k=0', 'k=1', 'k=2']"]


@pytest.mark.parametrize("query", ["frame", "frame.filter('id >= 0')"])
def test_a_full_disk_is_one_error_and_keeps_the_old_output(tmp_path, query):
    body = f"""
        import resource

        def fill_the_disk(_):
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
            return ((n, os.urandom(20).hex()) for n in range(50_000))

        spark.range(2).write.parquet("out")
        rows = sc.range(1, numSlices=1).flatMap(fill_the_disk)
        frame = spark.createDataFrame(rows, "id long, s string")
        try:
            {query}.write.mode("overwrite").parquet("out")
        except Exception as error:
            print("File too large" in str(error), sorted(os.listdir()), end=" ")
        print(spark.read.parquet("out").count())
    """
    assert output(tmp_path, body) == ["True ['out', 'program.py'] 2"]


def test_a_program_may_use_vonks_own_names(tmp_path):
    source = """
        import vonk

        spark = vonk.SparkSession.builder.getOrCreate()
        frame = spark.sparkContext.parallelize([vonk.Row(a=vonk.Row(b=1))]).toDF()
        print(frame.filter("a.b = 1").rdd.map(lambda row: row.a.b).collect())
    """
    assert run(sys.executable, write_program(tmp_path, source)).stdout == "[1]\n"
