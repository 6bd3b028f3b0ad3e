"""A program that gets one host excluded, given executors on two, and then waits to be ended."""

FAIL_ON_ONE_HOST = """
    import time, pyspark
    def fail_at_first(_):
        assert pyspark.TaskContext.get().attemptNumber() > 0
    with pyspark.SparkContext() as sc:
        sc.parallelize([1], 1).foreach(fail_at_first)
        time.sleep(600)
"""

EXCLUDE_AT_ONCE = [
    "spark.scheduler.minRegisteredResourcesRatio=1",
    "spark.scheduler.maxRegisteredResourcesWaitingTime=10min",
    "spark.excludeOnFailure.enabled=true",
    "spark.excludeOnFailure.killExcludedExecutors=true",
    "spark.excludeOnFailure.application.maxFailedTasksPerExecutor=1",
    "spark.excludeOnFailure.application.maxFailedExecutorsPerNode=1",
]
