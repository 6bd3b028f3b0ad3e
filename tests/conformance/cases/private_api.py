"""What programs and their tests reach for beyond the manual."""

import importlib
import importlib.metadata
import time
from unittest import mock

import pyspark
from py4j.java_gateway import java_import
from py4j.protocol import Py4JJavaError
from pyspark import RDD, StorageLevel
from pyspark.sql import SparkSession


def case_unpersisting_everything(sc, tmp):
    computed = sc.accumulator(0)
    kept = sc.range(4, numSlices=2).map(lambda n: computed.add(1)).setName("kept").cache()
    idle, dropped = sc.parallelize([1]).cache(), sc.parallelize([2]).cache().unpersist()
    kept.count()
    found = sc._jsc.getPersistentRDDs()
    seen = [[rdd.id() in found for rdd in (kept, idle, dropped)], found[kept.id()].name()]
    for _, rdd in found.items():
        rdd.unpersist(True)
    kept.count()
    return seen, sc._jsc.getPersistentRDDs().size(), computed.value, str(kept.getStorageLevel())


def case_storage_info(sc, tmp):
    rdds = [
        sc.range(9, numSlices=3).map(str).setName(name).persist(getattr(StorageLevel, name))
        for name in ("MEMORY_ONLY", "DISK_ONLY", "MEMORY_AND_DISK")
    ]
    rdds[0].count()
    rdds[1].first()
    ours, deadline = {rdd.id() for rdd in rdds}, time.monotonic() + 30
    while True:  # Spark learns of blocks a little after the job.
        infos = [info for info in sc._jsc.sc().getRDDStorageInfo() if info.id() in ours]
        if sum(info.numCachedPartitions() for info in infos) == 4 or time.monotonic() > deadline:
            break
    return {
        i.name(): (i.numCachedPartitions(), i.numPartitions(), i.memSize() > 0, i.diskSize() > 0)
        for i in infos
    }


def case_facts_of_the_java_context(sc, tmp):
    scala = sc._jsc.sc()
    return (
        [bool(executor.host()) for executor in scala.statusTracker().getExecutorInfos()],
        (scala.master(), scala.appName(), sc._jsc.version(), scala.defaultParallelism()),
        (sc._jsc.getConf().get("spark.master"), scala.conf().contains("spark.nothing")),
        scala.uiWebUrl().isDefined() == (sc.uiWebUrl is not None),
    )


def case_a_subclass_wraps_an_rdd(sc, tmp):
    class Words(RDD):
        def __init__(self, rdd):
            super().__init__(rdd._jrdd, rdd.ctx, rdd._jrdd_deserializer)

        def lengths(self):
            return self.map(len)

    plain = sc.parallelize(["a", "bc", "def"], 2).map(str.upper)
    words = Words(plain)
    return (
        words.lengths().collect(),
        words.union(plain._reserialize()).collect(),
        (plain._jrdd.id() == words.id(), plain._jrdd.partitions().size()),
    )


def case_a_local_iterator_can_be_closed(sc, tmp):
    records = sc.range(6, numSlices=3).toLocalIterator(prefetchPartitions=True)
    return next(records), records.close(), list(records), sc.range(3).count()


def case_quietening_a_logger_for_a_while(sc, tmp):
    log4j, seen = sc._jvm.org.apache.log4j, []
    for logger in (log4j.LogManager.getRootLogger(), log4j.LogManager.getLogger("a.program")):
        before = logger.getLevel()
        logger.setLevel(log4j.Level.ERROR)
        seen += [logger.getEffectiveLevel().toString(), logger.isInfoEnabled()]
        logger.setLevel(before)
        seen += [before is None, logger.getEffectiveLevel().toString()]
    return seen, sc._jvm.org.slf4j.LoggerFactory.getLogger("another").isDebugEnabled()


def case_imported_java_classes(sc, tmp):
    java_import(sc._gateway.jvm, "org.apache.hadoop.fs.*")
    files = sc._jvm.FileSystem.get(sc._jsc.hadoopConfiguration())
    return files.isDirectory(sc._jvm.Path(str(tmp)))


def case_failures_name_hadoops_classes(sc, tmp):
    seen = []
    for action in (
        lambda: sc.range(1).saveAsTextFile(str(tmp)),
        sc.textFile(f"{tmp}/none").count,
        sc.textFile(f"{tmp}/none*").count,
        sc.range(1).map(lambda n: 1 // n).count,
    ):
        try:
            action()
        except Py4JJavaError as error:
            kind = error.java_exception.getClass()
            named = [name in str(error) for name in ("FileAlreadyExists", "InvalidInputException")]
            seen.append((kind.getName(), kind.getSimpleName(), named))
    return seen


def case_patching_through_a_class(sc, tmp):
    seen = []
    for member in ("builder", "stop"):
        with mock.patch(f"pyspark.sql.SparkSession.{member}") as patched:
            seen.append(getattr(SparkSession, member) is patched)
    with mock.patch("pyspark.sql.session.SparkSession.read"), mock.patch("pyspark.sql.Row.asDict"):
        pass
    return seen, pyspark.sql.SparkSession is SparkSession, pyspark.sql.Row is pyspark.Row


def case_clearing_tables_keeps_rdds(sc, tmp):
    kept = sc.parallelize([1]).cache()
    SparkSession(sc).catalog.clearCache()
    return str(kept.getStorageLevel())


def case_names_that_editors_import(sc, tmp):
    names = {
        "context": "RDD SparkFiles StorageLevel Broadcast",
        "rdd": "ResultIterable StatCounter StorageLevel",
        "shuffle": "GroupByKey",
        "rddsampler": "RDDSampler",
        "java_gateway": "launch_gateway",
    }
    return importlib.metadata.version("pyspark"), [
        callable(getattr(importlib.import_module(f"pyspark.{module}"), name))
        for module, members in names.items()
        for name in members.split()
    ]


def case_the_executors_hash_seed_is_the_drivers(sc, tmp):
    sc.stop()
    with pyspark.SparkContext(environment={"PYTHONHASHSEED": "321"}) as seeded:
        placed = seeded.parallelize("abcdefgh", 2).zipWithIndex().partitionBy(5)
        return placed.keys().glom().collect(), [placed.lookup(key) for key in "abc"]
