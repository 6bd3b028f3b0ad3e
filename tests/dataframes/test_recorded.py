"""Whole programs whose answers were recorded from Spark, and the RDD suites beside the extra."""

import json
import os
from pathlib import Path

import pytest

from slow import test_libraries
from support import ROOT, vonk
from support.packages import installed

pytestmark = pytest.mark.timeout(1200)  # Each test is hundreds of queries.
HERE = Path(__file__).parent
RUN = ROOT / "tests/conformance/run.py"


@pytest.mark.parametrize("master", ["local[2]", "local-cluster[2,1,1024]"])
def test_every_case_gives_sparks_answer(master, tmp_path):
    topics = (HERE / "expected" / f"{path.stem}.json" for path in HERE.glob("cases/*.py"))
    recorded = sum(len(json.loads(path.read_text())) for path in topics)
    # A cluster's parallelism is that of the executors that have come so far.
    options = ("--master", master, "--conf=spark.default.parallelism=2")
    done = vonk("submit", *options, RUN, "--cases", HERE / "cases", cwd=tmp_path, timeout=1100)
    assert done.stdout.splitlines()[-1] == f"{recorded} passed, 0 failed"


def test_rdd_programs_give_the_same_answers(tmp_path):
    from python import test_conformance

    test_conformance.test_every_case_gives_sparks_answer("local[2]", [], tmp_path)


def test_libraries_do_not_take_vonk_for_spark_connect(tmp_path):
    libraries = installed("libraries", *test_libraries.LIBRARIES, "setuptools")
    path = [os.environ["PYTHONPATH"], libraries]
    test_libraries.test_joblib_spark(path, tmp_path)
    test_libraries.test_hyperopt_spark_trials(path, tmp_path)
