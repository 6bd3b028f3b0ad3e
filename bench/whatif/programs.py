"""The programs that `./dev bench simulate` records on real Spark: `spark-submit programs.py NAME`.

Their tasks sleep, so that two cores can stand for many.
"""

import random
import sys
import threading
import time

from pyspark import SparkContext


def nap(seconds):
    """A partition function that sleeps for `seconds(index)` and passes its records on."""

    def run(index, records):
        time.sleep(seconds(index))
        return records

    return run


def pairs(sc, partitions, seconds):
    numbers = sc.parallelize(range(partitions * 20), partitions)
    return numbers.map(lambda n: (n % 97, n)).mapPartitionsWithIndex(nap(seconds))


def in_pools(sc, **bodies):
    """Runs each body on a thread of its own, in the pool of its name, and waits for all."""

    def run(pool, body):
        sc.setLocalProperty("spark.scheduler.pool", pool)
        sc.setLocalProperty("spark.job.description", pool)
        body()

    threads = [threading.Thread(target=run, args=item) for item in bodies.items()]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def waves(sc):
    """Even tasks whose count fits no slot count, with the driver busy between two jobs."""
    sums = pairs(sc, 50, lambda _: 1.5).reduceByKey(max, 20)
    sums.mapPartitionsWithIndex(nap(lambda _: 2.0)).count()
    time.sleep(3)
    pairs(sc, 18, lambda _: 2.0).count()


def skew(sc):
    """Log-normal map times, then one hot reducer that starts late."""
    draw = random.Random(1)
    times = [draw.lognormvariate(0.2, 0.7) for _ in range(60)]
    groups = pairs(sc, 60, times.__getitem__).groupByKey(24)
    groups.mapPartitionsWithIndex(nap(lambda index: 10.0 if index == 13 else 1.5)).count()


def joins(sc):
    """Three inputs whose stages run side by side and meet in two joins."""
    orders = pairs(sc, 36, lambda _: 1.5).reduceByKey(max, 10)
    users = pairs(sc, 6, lambda _: 5.0).reduceByKey(min, 6)
    regions = pairs(sc, 3, lambda _: 8.0)
    both = orders.join(users, 12).mapPartitionsWithIndex(nap(lambda _: 2.0))
    both.join(regions, 14).mapPartitionsWithIndex(nap(lambda _: 1.5)).count()


def iterations(sc):
    """A cached input and a loop of jobs, each of which reuses the last one's shuffle."""
    state = pairs(sc, 16, lambda _: 2.0).cache()
    state.count()
    for _ in range(5):
        state = state.reduceByKey(max, 12).map(lambda pair: pair)
        state = state.mapPartitionsWithIndex(nap(lambda _: 1.0))
        state.count()
        time.sleep(0.5)


def contest(sc):
    """A short job that arrives while a long one fills the cluster."""

    def short():
        time.sleep(7)
        pairs(sc, 8, lambda _: 2.0).count()

    pairs(sc, 16, lambda _: 1.0).count()
    in_pools(sc, long=lambda: pairs(sc, 96, lambda i: 1.5 + i % 5 * 0.25).count(), short=short)


def pipelines(sc):
    """Three threads, each with a chain of jobs, and a last job that waits for them all."""

    def chain(delay, partitions, seconds, jobs):
        def run():
            time.sleep(delay)
            for _ in range(jobs):
                pairs(sc, partitions, lambda i: seconds + i % 3 * 0.2).count()

        return run

    in_pools(sc, wide=chain(0, 24, 1.5, 2), narrow=chain(0.5, 3, 2.5, 4), mid=chain(1, 10, 1, 3))
    pairs(sc, 16, lambda _: 1.5).count()


if __name__ == "__main__":
    programs = {f.__name__: f for f in (waves, skew, joins, iterations, contest, pipelines)}
    with SparkContext(appName=sys.argv[1]) as context:
        programs[sys.argv[1]](context)
