"""YARN and HDFS with Kerberos, where only the submitter has a ticket."""

import re

import pytest
from scenarios import PATIENCE

from support import VONK, run, wait_for, write_program
from support.hadoop.secure import secure_cluster

STAGING = "/user/alice/.vonkStaging"
PROGRAM = """
    import sys, pyspark
    with pyspark.SparkContext() as sc:
        print("Running as", sc.applicationId)
        words = sc.textFile("/words", 2).map(lambda word: (word, 1))
        words.reduceByKey(lambda a, b: a + b, 1).sortByKey().saveAsTextFile(sys.argv[1])
"""


@pytest.fixture(scope="module")
def hdfs(tmp_path_factory):
    with secure_cluster(tmp_path_factory.mktemp("secure"), "yarn") as running:
        running.ask("PUT", "/words", "CREATE", b"b\na\nb\n")
        running.ask("PUT", STAGING, "MKDIRS")
        yield running


@pytest.fixture
def env(hdfs):
    return {**hdfs.env, **hdfs.ticket, "HADOOP_HOME": hdfs.folder, "HADOOP_CONF_DIR": hdfs.conf}


@pytest.fixture
def submit(hdfs):
    trust = f"SSL_CERT_FILE={hdfs.certificate}"
    options = [f"--conf=spark.{whose}Env.{trust}" for whose in ("executor", "yarn.appMaster")]
    return [VONK, "submit", "--master=yarn", "--num-executors=1", *options]


def staged(hdfs):
    listing = hdfs.ask("GET", STAGING, "LISTSTATUS")["FileStatuses"]["FileStatus"]
    return [entry["pathSuffix"] for entry in listing]


def await_end(hdfs, env, application, state):
    status = VONK, "submit", "--master=yarn", "--status", application
    wait_for(lambda: not staged(hdfs), "the staging folder to go", PATIENCE)
    wait_for(lambda: re.search(f"is ({state})", run(*status, env=env).stdout), state, PATIENCE)
    java = "pgrep", "--full", "vonk[.]yarn[.]"
    wait_for(lambda: run(*java, check=False).returncode, "its Java processes to end", PATIENCE)


@pytest.mark.parametrize("mode", ["client", "cluster"])
def test_containers_use_hdfs_as_the_submitter(hdfs, submit, env, tmp_path, mode):
    arguments = f"--deploy-mode={mode}", write_program(tmp_path, PROGRAM), f"/{mode}"
    done = run(*submit, *arguments, env=env, timeout=PATIENCE)
    part = f"/{mode}/part-00000"
    assert hdfs.ask("GET", part, "OPEN") == b"('a', 1)\n('b', 2)\n"
    assert hdfs.ask("GET", part, "GETFILESTATUS")["FileStatus"]["owner"] == "alice"
    await_end(hdfs, env, re.search(r"application_\w+", done.stdout)[0], "SUCCEEDED")


def test_a_driver_that_is_killed_as_it_starts_leaves_nothing(
    hdfs, submit, env, processes, tmp_path
):
    program = write_program(
        tmp_path, "import pyspark, signal; sc = pyspark.SparkContext(); signal.pause()"
    )
    driver = processes.start(*submit, program, env=env)
    [application] = wait_for(lambda: staged(hdfs), "the staging folder", PATIENCE)
    driver.kill()
    await_end(hdfs, env, application, "KILLED|FAILED")


@pytest.mark.parametrize(
    ("option", "changes", "reason"),
    [
        ("--deploy-mode=client", {"KRB5CCNAME": "/absent"}, "ticket from kinit"),
        ("--deploy-mode=cluster", {"KRB5CCNAME": "/absent"}, "ticket from kinit"),
        ("--queue=tiny", {}, "the queue's maximum capacity is 327 MiB"),
        ("--queue=nowhere", {}, "unknown queue: nowhere"),
    ],
)
def test_what_cannot_run_ends_with_its_reason(hdfs, submit, env, tmp_path, option, changes, reason):
    program = write_program(tmp_path, PROGRAM)
    done = run(*submit, option, program, "/never", env={**env, **changes}, check=False)
    assert done.returncode != 0 and reason in done.stderr
    assert staged(hdfs) == []
