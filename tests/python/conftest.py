import pytest

import vonk


@pytest.fixture(scope="session", autouse=True)
def _stop_the_last_context():
    yield
    stop_context()


def stop_context():
    if vonk.SparkContext._active_spark_context:
        vonk.SparkContext._active_spark_context.stop()


@pytest.fixture
def sc():
    """A local[2] context, shared by the tests until one of them stops it."""
    return vonk.SparkContext.getOrCreate(vonk.SparkConf().setMaster("local[2]"))


@pytest.fixture
def context_with():
    """Starts a context with settings of the test's own, and stops it afterwards."""

    def start(settings=(), master="local[2]", **options):
        stop_context()
        return vonk.SparkContext(
            master, conf=vonk.SparkConf().setAll(dict(settings).items()), **options
        )

    yield start
    stop_context()
