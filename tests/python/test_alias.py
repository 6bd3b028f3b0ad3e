"""`import pyspark`, and what real programs touch beyond the RDD API. Each runs in a process."""

import sys
from importlib.util import find_spec

import pytest

from support import run, submit, write_program


def passes(folder, source, *options):
    assert submit(folder, source + "\n        print('done')", *options).stdout.endswith("done\n")


def test_submodules_hold_the_real_classes(tmp_path):
    passes(
        tmp_path,
        """
        import collections.abc, pyspark, vonk
        import pyspark.core.rdd, pyspark.sql.types
        from pyspark import *
        from pyspark import cloudpickle, Row
        from pyspark.broadcast import Broadcast
        from pyspark.errors import PySparkValueError
        from pyspark.rdd import RDD, PipelinedRDD, portable_hash
        from pyspark.resource.profile import ResourceProfileBuilder
        from pyspark.resultiterable import ResultIterable
        from pyspark.serializers import AutoBatchedSerializer, PickleSerializer
        from pyspark.statcounter import StatCounter
        from pyspark.util import VersionUtils
        from pyspark.version import __version__

        assert VersionUtils.majorMinorVersion(__version__) == (4, 1) and pyspark.__version__
        assert SparkContext._active_spark_context is None
        sc = SparkContext()
        assert SparkContext._active_spark_context is sc and SparkContext is vonk.SparkContext
        rdd = sc.range(4).keyBy(bool)
        assert isinstance(rdd, RDD) and pyspark.core.rdd.RDD is pyspark.RDD
        assert isinstance(rdd.groupByKey().values().first(), ResultIterable)
        assert issubclass(ResultIterable, collections.abc.Iterable)
        assert isinstance(rdd.values().stats(), StatCounter)
        assert rdd.partitionBy(2, portable_hash).partitioner == rdd.partitionBy(2).partitioner
        assert cloudpickle.loads(cloudpickle.dumps(lambda: 3))() == 3
        assert issubclass(PySparkValueError, ValueError)
        assert rdd.map(lambda _: pyspark.sql.types.Row is Row).first()
        try:
            import pyspark.nonsense
        except ImportError:
            pass
        else:
            raise SystemExit("any name imports")""",
    )


def test_a_program_may_handle_the_gateway_and_use_the_context_at_exit(tmp_path):
    program = """
        import atexit, pyspark
        atexit.register(lambda: print(sc.range(3).sum()))
        from pyspark import SparkContext

        assert SparkContext._gateway is None and SparkContext._jvm is None
        SparkContext._ensure_initialized()
        SparkContext._jvm.System.setProperty("spark.early", "yes")
        SparkContext()._jsc.stop()
        SparkContext._gateway = SparkContext._jvm = None

        from pyspark.shell import sc, spark, sqlContext
        assert sqlContext.sparkSession is spark and sc.getConf().get("spark.early") == "yes"
        assert sc._jvm.System.getProperty("spark.early") == "yes" and sc._gateway"""
    assert submit(tmp_path, program).stdout.endswith("\n3\n")


def test_the_session_shell(tmp_path):
    (tmp_path / "in.txt").write_text("a\nb\n")
    passes(
        tmp_path,
        """
        import pickle
        from pyspark import SparkContext
        from pyspark.sql import Row, SparkSession

        assert SparkSession.getActiveSession() is None
        sc = SparkContext(appName="first")
        spark = SparkSession.builder.appName("second").config("my.flag", True).getOrCreate()
        assert spark.sparkContext is sc and SparkSession.getActiveSession() is spark
        assert (spark.conf.get("my.flag"), spark.conf.get("none", "x")) == ("true", "x")
        assert spark.conf.get("spark.sql.shuffle.partitions") == "200"
        rows = spark.read.text("in.txt").rdd.collect()
        assert rows == [Row(value="a"), Row(value="b")] and type(rows[0]) is Row
        ada = pickle.loads(pickle.dumps(Row("name", "home")("Ada", Row(town="London"))))
        assert ada.asDict(True) == {"name": "Ada", "home": {"town": "London"}}
        assert (ada["name"], ada[1].town) == ("Ada", "London")
        assert "name" in ada and not hasattr(ada, "age")
        sc.stop()
        assert SparkSession.getActiveSession() is None and sc._jsc is None
        with SparkSession.builder.master("local[3]").getOrCreate() as second:
            assert second.sparkContext.defaultParallelism == 3""",
    )


@pytest.mark.skipif(find_spec("pysail") is not None, reason="the sql extra is installed")
def test_other_parts_of_spark_import_and_fail_on_use(tmp_path):
    passes(
        tmp_path,
        """
        import typing
        import pyspark.ml.feature
        from pyspark.mllib.linalg import Vectors
        from pyspark.sql import DataFrame, SparkSession, SQLContext, Window, functions as F
        from pyspark.sql.types import *
        from pyspark.sql.utils import AnalysisException
        from pyspark.streaming import StreamingContext

        def annotated(frame: typing.Optional[DataFrame]) -> DataFrame | None: ...

        spark = SparkSession.builder.getOrCreate()
        old = SQLContext(spark.sparkContext)
        assert not isinstance(spark, DataFrame) and issubclass(AnalysisException, Exception)
        in_extra = (F.col, StructType, Vectors.dense, Window.orderBy, spark.sql, spark.read.csv,
                    old.createDataFrame, spark.sparkContext.range(1).toDF)
        for use in (*in_extra, StreamingContext, pyspark.ml.feature.Tokenizer):
            try:
                use("x")
            except NotImplementedError as error:
                assert ('pip install ".[sql]"' if use in in_extra else "no JVM") in str(error)
            else:
                raise SystemExit(use)""",
    )


def test_py4j_names_work_without_py4j(tmp_path):
    program = """
        from py4j.clientserver import ClientServer
        from py4j.protocol import Py4JError, Py4JJavaError
        import py4j, pyspark

        assert "_alias" in py4j.__file__
        sc = pyspark.SparkContext("local[3]")
        assert isinstance(sc._gateway, ClientServer)
        for action in (sc.range(1).map(lambda x: 1 // x).count, sc.textFile("absent").count):
            try:
                action()
            except Py4JJavaError as error:
                assert isinstance(error, Py4JError)
                assert error.java_exception.getMessage() == str(error)
                assert "ZeroDivisionError" in str(error) or "absent" in str(error)
            else:
                raise SystemExit("no error")
        scala = sc._jsc.sc()
        profile = scala.resourceProfileManager().resourceProfileFromId(0)
        assert scala.maxNumConcurrentTasks(profile) == 3"""
    passes(tmp_path, program)


def test_log4j_and_the_hadoop_configuration(tmp_path):
    (tmp_path / "in.txt").write_text("a;b")
    program = """
        import pyspark
        sc = pyspark.SparkContext()
        log4j = sc._jvm.org.apache.log4j
        log4j.LogManager.getLogger("mine").warn("first")
        log4j.LogManager.getLogger("org").setLevel(log4j.Level.OFF)
        log4j.LogManager.getLogger("mine").warn("second")

        hadoop = sc._jsc.hadoopConfiguration()
        hadoop.set("textinputformat.record.delimiter", ";")
        print(hadoop.get("given"), sc.textFile("in.txt").collect())
        sc._jvm.com.example.Thing()
    """
    done = submit(tmp_path, program, "--conf", "spark.hadoop.given=yes", check=False)
    assert done.stdout == "yes ['a', 'b']\n"
    assert "mine: first" in done.stderr and "mine: second" not in done.stderr
    assert "com.example.Thing needs Java" in done.stderr


def test_as_pyspark_reaches_tasks_and_leaves_another_pyspark_alone(tmp_path):
    (tmp_path / "pyspark").mkdir()
    (tmp_path / "pyspark/__init__.py").write_text("NAME = 'the other one'")
    aliased = """
        import vonk
        vonk.as_pyspark()
        import pyspark
        sc = pyspark.SparkContext("local")
        print(sc.range(1).map(lambda _: pyspark.TaskContext.get().partitionId()).collect())
    """
    assert run(sys.executable, write_program(tmp_path, aliased), cwd=tmp_path).stdout == "[0]\n"
    late = "import vonk, pyspark; print(pyspark.NAME); vonk.as_pyspark()"
    done = run(sys.executable, "-c", late, cwd=tmp_path, check=False)
    assert done.stdout == "the other one\n" and "must come before" in done.stderr


@pytest.mark.parametrize("where", ["driver", "task"])
def test_a_small_job_imports_nothing_slow(tmp_path, where):
    program = f"""
        import sys
        before = set(sys.modules)
        from pyspark.sql import SparkSession
        sc = SparkSession.builder.getOrCreate().sparkContext
        in_task = sc.range(1).flatMap(lambda _: list(sys.modules)).collect()
        print(*set(in_task if {where == "task"} else sys.modules) - before)
    """
    slow = {"cloudpickle", "dataclasses", "logging", "pickle", "re", "threading", "typing"}
    assert slow.isdisjoint(submit(tmp_path, program).stdout.split())


def test_a_local_job_loads_no_library_that_only_clusters_and_remote_files_need(tmp_path):
    done = submit(
        tmp_path,
        """
        import pyspark
        def mapped(_=None):
            with open("/proc/self/maps") as maps:
                return maps.read()
        sc = pyspark.SparkContext()
        print(sc.textFile(__file__).coalesce(1).glom().map(mapped).first(), mapped())""",
    )
    assert done.stdout.count("/vonk/_core") >= 2
    for library in ("curl", "ssl", "crypto", "sqlite", "yaml", "zookeeper"):
        assert f"/lib{library}" not in done.stdout


@pytest.mark.parametrize(
    "uri, default_fs", [("s3a:///", "file:///"), ("hdfs:///", "file:///"), ("/", "nothing://host")]
)
def test_a_path_of_another_file_system_never_means_a_local_one(sc, tmp_path, uri, default_fs):
    conf = sc._jvm.org.apache.hadoop.conf.Configuration()
    conf.set("fs.defaultFS", default_fs)
    hadoop = sc._jvm.org.apache.hadoop.fs
    with pytest.raises(Exception, match="names no host|no file system"):
        hadoop.FileSystem.get(sc._jvm.java.net.URI(uri), conf).delete(hadoop.Path(str(tmp_path)))
    with pytest.raises(ValueError, match="cannot make a Path"):
        hadoop.Path(str(tmp_path), "")
    assert hadoop.FileSystem.getLocal(conf).exists(hadoop.Path(str(tmp_path)))


def test_checkpoints_go_to_the_default_file_system(context_with, tmp_path):
    sc = context_with({"spark.hadoop.fs.defaultFS": "nothing://host"})
    with pytest.raises(Exception, match="no file system for the scheme 'nothing'"):
        sc.setCheckpointDir(tmp_path)
    sc.setCheckpointDir(f"file:{tmp_path}")
