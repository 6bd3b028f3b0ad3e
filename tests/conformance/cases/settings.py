"""Settings, resource profiles, profilers and sessions, most of them in a context of their own."""

import gzip
import importlib
import time
from concurrent.futures import ThreadPoolExecutor
from operator import add

from pyspark import BasicProfiler, SparkConf, SparkContext, TaskContext


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return str(path)


def visible(folder, decode=bytes):
    return {p.name: decode(p.read_bytes()) for p in folder.iterdir() if not p.name.startswith(".")}


def in_task(sc, function):
    return sc.parallelize([0], 1).map(lambda _: function()).collect()[0]


def restarted(sc, settings=(), master="local[2]", **options):
    sc.stop()
    return SparkContext(master, "restarted", conf=SparkConf().setAll(list(settings)), **options)


def case_debug_string_shows_shuffles_and_levels(sc, tmp):
    rdd = sc.parallelize([(1, 1)], 3).reduceByKey(add, 2).setName("totals").cache()
    text = rdd.toDebugString()
    return (
        text[:3],
        b"+-(3)" in text,
        b"Memory Serialized 1x Replicated" in text,
        "totals" in repr(rdd),
        rdd.setName("").name(),
    )


def case_resource_requests(sc, tmp):
    from pyspark.resource import (
        ExecutorResourceRequests,
        ResourceInformation,
        ResourceProfileBuilder,
        TaskResourceRequests,
    )

    executor = (
        ExecutorResourceRequests()
        .cores(2)
        .memory("1g")
        .memoryOverhead("512m")
        .pysparkMemory("2g")
        .resource("gpu", 2, "find.sh", "acme")
    )
    builder = (
        ResourceProfileBuilder()
        .require(executor)
        .require(TaskResourceRequests().resource("gpu", 0.5))
    )
    needs = {
        name: (r.resourceName, r.amount, r.discoveryScript, r.vendor)
        for name, r in builder.executorResources.items()
    }
    builder.clearExecutorResourceRequests()
    return (
        needs,
        builder.executorResources,
        builder.taskResources["gpu"].amount,
        ResourceInformation("gpu", ["0"]).addresses,
        raises(lambda: TaskResourceRequests().resource("gpu", 1.5)),
    )


def case_hadoop_settings_and_task_cpus(sc, tmp):
    put(tmp / "in" / "sub" / "a", b"x;y")
    settings = {
        "spark.task.cpus": "2",
        "spark.task.maxFailures": "4",
        "spark.default.parallelism": "3",
        "spark.hadoop.mapreduce.input.fileinputformat.input.dir.recursive": "true",
        "spark.hadoop.textinputformat.record.delimiter": ";",
        "spark.hadoop.mapreduce.output.fileoutputformat.compress": "true",
        "spark.hadoop.mapreduce.output.fileoutputformat.compress.codec": "org.apache.hadoop.io.compress.GzipCodec",
        "spark.hadoop.mapreduce.fileoutputcommitter.marksuccessfuljobs": "false",
    }
    module = put(tmp / "given_at_start.py", b"ANSWER = 42\n")
    with restarted(sc, settings.items(), pyFiles=[module]) as fresh:
        lines = fresh.textFile(str(tmp / "in"), 1)
        lines.saveAsTextFile(str(tmp / "out"))
        pairs = fresh.parallelize([(1, 1)], 1)
        return (
            visible(tmp / "out", gzip.decompress),
            in_task(
                fresh,
                lambda: (
                    TaskContext.get().cpus(),
                    importlib.import_module("given_at_start").ANSWER,
                ),
            ),
            raises(lambda: in_task(fresh, lambda: 1 / TaskContext.get().attemptNumber())),
            [
                r.getNumPartitions()
                for r in (
                    pairs.sortByKey(),
                    pairs.distinct(),
                    pairs.subtract(pairs),
                    pairs.partitionBy(None),
                    pairs + pairs,
                )
            ],
        )


def case_custom_profiler(sc, tmp):
    shown = []

    class Quiet(BasicProfiler):
        def show(self, id):
            shown.append((id, self.stats() is not None))

    with restarted(sc, [("spark.python.profile", "true")], profiler_cls=Quiet) as fresh:
        rdd = fresh.parallelize([1, 2], 2).map(str)
        records = rdd.collect()
        fresh.show_profiles()
        fresh.show_profiles()
        return (
            records,
            shown == [(rdd.id(), True)],
            rdd.first(),
            rdd.keyBy(len).reduceByKey(add).collect(),
        )


def case_retries_leave_one_copy(sc, tmp):
    def flaky(records):
        yield from records
        assert TaskContext.get().attemptNumber() == 1

    with restarted(sc, master="local[2,2]") as fresh:
        rdd = fresh.parallelize("abca", 2).mapPartitions(flaky)
        rdd.saveAsTextFile(str(tmp / "out"))
        return (
            visible(tmp / "out"),
            rdd.map(lambda x: (x, 1)).reduceByKey(add, 1).collectAsMap(),
            rdd.cache().collect(),
            rdd.count(),
        )


def case_stopping_fails_a_running_job(sc, tmp):
    def wait(_):
        (tmp / "started").touch()
        while tmp.exists() and not (tmp / "release").exists():
            time.sleep(0.02)

    total, shared, rdd = sc.accumulator(3), sc.broadcast(4), sc.parallelize([1], 1).map(wait)
    value = shared.value
    with ThreadPoolExecutor(1) as pool:
        failed = pool.submit(raises, rdd.collect)
        while not (tmp / "started").exists() and not failed.done():
            time.sleep(0.02)
        sc.stop()
        (tmp / "release").touch()
        return (
            failed.result(),
            total.value,
            shared.value == value,
            sc.appName,
            rdd.getNumPartitions(),
            [raises(a) for a in (lambda: sc.textFile("x"), lambda: sc.broadcast(1), sc.emptyRDD)],
        )


def case_session_builder_makes_and_stops_a_context(sc, tmp):
    from pyspark.sql import SparkSession

    sc.stop()
    with (
        SparkSession.Builder()
        .master("local[3]")
        .appName("built")
        .config("spark.example.on", True)
        .config(map={"spark.example.n": 2})
        .getOrCreate() as spark
    ):
        made = spark.sparkContext
        seen = (
            made.appName,
            made.defaultParallelism,
            made.getConf().get("spark.example.on"),
            spark.conf.get("spark.example.n"),
            SparkSession.getActiveSession() is spark,
        )
    return seen, SparkSession.getActiveSession(), raises(lambda: made.range(1))
