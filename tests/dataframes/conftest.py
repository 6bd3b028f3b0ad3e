"""These tests need the `sql` extra, which they install: ./dev test tests/dataframes"""

import os
import sys
import time

import pytest

import vonk
from support import sql_extra


@pytest.fixture(scope="session", autouse=True)
def _extra():
    folder = str(sql_extra.folder())
    sys.path.insert(0, folder)
    os.environ.update(PYTHONPATH=folder, TZ="UTC", LC_ALL="C.UTF-8")
    time.tzset()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    vonk.as_pyspark()
    yield
    if session := vonk.SparkSession.getActiveSession():
        session.stop()


@pytest.fixture
def spark():
    """A local[2] session, shared by the tests. Its settings are restored after each."""
    session = vonk.SparkSession.builder.master("local[2]").getOrCreate()
    settings = session.conf.getAll
    yield session
    for key in session.conf.getAll.keys() - settings.keys():
        session.conf.unset(key)
