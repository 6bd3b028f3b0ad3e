"""Settings, restarts and rows."""

import os
import pickle
from operator import add

from pyspark import SparkConf, SparkContext


def raises(action):
    try:
        action()
    except Exception:
        return True
    return False


def outcome(action):
    """The action's value, or the nearest builtin class of its error."""
    try:
        return action()
    except Exception as error:
        return next(c.__name__ for c in type(error).__mro__ if c.__module__ == "builtins")


def parts(rdd):
    return rdd.glom().collect()


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return str(path)


def visible(folder, decode=bytes):
    return {p.name: decode(p.read_bytes()) for p in folder.iterdir() if not p.name.startswith(".")}


def session():
    from pyspark.sql import SparkSession

    return SparkSession.builder.getOrCreate()


def case_conf_oddities(sc, tmp):
    conf = SparkConf(False).set("none", None).set("spaced", " a ").set("a", 1).set("a", 2.0)
    return (
        sorted(conf.getAll()),
        conf.get("a", "unused"),
        outcome(lambda: conf.setExecutorEnv("A", "1", [("B", "2")])),
        conf.setExecutorEnv("C").get("spark.executorEnv.C"),
        conf.toDebugString(),
    )


def case_get_or_create_ignores_new_settings(sc, tmp):
    same = SparkContext.getOrCreate(SparkConf().setAppName("other").set("spark.example.late", "1"))
    return (
        same is sc,
        sc.appName == "other",
        sc.getConf().get("spark.example.late"),
        sc.getConf().get("spark.app.id") == sc.applicationId,
        SparkContext.getSystemProperty("never.set"),
    )


def case_rows(sc, tmp):
    from pyspark.sql import Row

    row, maker = Row(b=1, a=Row(c=[2])), Row("x", "y")
    back = sc.parallelize([row, maker(1, 2)], 1).map(lambda r: r).collect()
    return (
        [repr(r) for r in back],
        back[0].asDict(True),
        "a" in row,
        row == (1, ([2],)),
        outcome(lambda: row.z),
        outcome(lambda: row["z"]),
        outcome(lambda: setattr(row, "b", 2)),
        repr(maker),
        repr(pickle.loads(pickle.dumps(row))),
        row[:1],
    )


def case_read_text_options(sc, tmp):
    a, b = put(tmp / "a", b"1\r2;3\n"), put(tmp / "b", b"")
    values = lambda frame: sorted(frame.rdd.map(lambda row: row.value).collect())
    read = session().read
    return (
        values(read.text([a, b])),
        values(session().read.text(a, wholetext=True)),
        values(session().read.text(a, lineSep=";")),
    )


def case_session_conf(sc, tmp):
    conf = session().conf
    conf.set("spark.example.flag", True)
    found = (
        conf.get("spark.example.flag"),
        conf.get("spark.example.absent", "fallback"),
        conf.get("spark.example.absent", None),
        raises(lambda: conf.get("spark.example.absent")),
    )
    conf.unset("spark.example.flag")
    return found, conf.get("spark.app.name") == sc.appName


def case_a_new_context_starts_clean(sc, tmp):
    old = sc.parallelize([1], 1)
    sc.setLocalProperty("left", "over")
    sc.stop()
    bad = raises(lambda: SparkContext("local[x]", "bad"))
    conf = (
        SparkConf()
        .set("spark.python.worker.memory", "1m")
        .set("spark.driver.maxResultSize", "1m")
        .set("spark.python.worker.reuse", "false")
        .set("spark.hadoop.validateOutputSpecs", "false")
    )
    with SparkContext(
        "local", "new", environment={"FLAVOUR": "mint"}, batchSize=2, conf=conf
    ) as fresh:
        pids = fresh.parallelize([1, 2], 2).map(lambda _: os.getpid()).collect()
        fresh.parallelize([1], 1).saveAsTextFile(str(tmp))
        return (
            bad,
            raises(old.collect),
            fresh.getLocalProperty("left"),
            fresh.defaultParallelism,
            fresh.defaultMinPartitions,
            len(set(pids)),
            parts(fresh.parallelize(list(range(7)), 2)),
            fresh.range(1).map(lambda _: os.environ["FLAVOUR"]).first(),
            raises(fresh.range(1).map(lambda _: os.urandom(3 << 20)).collect),
            visible(tmp),
            fresh.range(5000).map(lambda x: (x % 2000, x)).reduceByKey(add).values().sum(),
            outcome(fresh.show_profiles),
        )
