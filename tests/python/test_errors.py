"""The classes of errors, as Vonk's programs and PySpark's see them."""

import pickle

import pytest

import support
import vonk


def submit(tmp_path, text):
    (tmp_path / "job.py").write_text(text)
    return support.vonk("submit", "job.py", cwd=tmp_path).stdout.splitlines()


class Overdrawn(vonk.VonkError):
    def __init__(self, account, amount=0):
        super().__init__(account)
        self.amount = amount


def test_a_users_subclass_pickles():
    copy = pickle.loads(pickle.dumps(Overdrawn("savings", amount=5)))
    assert (type(copy), copy.args, copy.amount) == (Overdrawn, ("savings",), 5)


def test_an_error_has_the_engines_code_and_keeps_it_when_pickled(sc, tmp_path):
    failures = {
        "NOT_FOUND": sc.textFile(str(tmp_path / "absent")).count,
        "EXISTS": lambda: sc.range(1).saveAsTextFile(tmp_path),
        "JOB": sc.range(1).map(lambda n: 1 / n).collect,
    }
    for code, action in failures.items():
        with pytest.raises(vonk.VonkError) as caught:
            action()
        copy = pickle.loads(pickle.dumps(caught.value))
        assert (type(copy), copy.code, str(copy)) == (caught.type, code, str(caught.value))


def test_the_java_class_follows_the_cause_and_not_the_wording(tmp_path):
    text = """
import pickle, vonk
from pyspark import SparkContext
from py4j.protocol import Py4JJavaError

class Mine(vonk.VonkError):
    def __init__(self, number):
        super().__init__(number)
        self.number = number
print(pickle.loads(pickle.dumps(Mine(3))).number)

def worded_alike():
    raise vonk.VonkError("Output directory names are odd")
with SparkContext() as sc:
    for action in (sc.textFile("absent").count, lambda: sc.addFile("absent"),
                   lambda: sc.range(1).saveAsTextFile("."), worded_alike):
        try:
            action()
        except Py4JJavaError as error:
            print(pickle.loads(pickle.dumps(error)).java_exception.getClass().getSimpleName())
"""
    causes = ["InvalidInput", "FileNotFound", "FileAlreadyExists", "Spark"]
    assert submit(tmp_path, text) == ["3", *(f"{cause}Exception" for cause in causes)]


def test_pysparks_own_error_classes_match(tmp_path):
    text = """
import pickle
from pyspark import Row, SparkConf
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

spark, row = SparkSession.builder.getOrCreate(), Row(a=1)
print(hasattr(spark, "nonsense"), hasattr(spark, "sql"))
for action in (lambda: row["b"], lambda: row.b, Row(1).asDict, SparkConf().setExecutorEnv,
               lambda: pickle.dumps(spark.sparkContext)):
    try:
        action()
    except PySparkException as error:
        print(type(error).__name__, pickle.loads(pickle.dumps(error)).getCondition())
"""
    assert submit(tmp_path, text) == [
        "False True",
        "PySparkValueError None",
        "PySparkAttributeError ATTRIBUTE_NOT_SUPPORTED",
        "PySparkTypeError CANNOT_CONVERT_TYPE",
        "PySparkRuntimeError KEY_VALUE_PAIR_REQUIRED",
        "PySparkRuntimeError CONTEXT_ONLY_VALID_ON_DRIVER",
    ]


def test_a_discovery_script_needs_no_interpreter_line(context_with, tmp_path):
    script = tmp_path / "find gpus"
    script.write_text("""echo '{"name": "gpu", "addresses": ["7"]}'\n""")
    script.chmod(0o755)
    prefix = "spark.driver.resource.gpu"
    sc = context_with({f"{prefix}.amount": "1", f"{prefix}.discoveryScript": str(script)})
    assert sc.resources["gpu"].addresses == ["7"]
