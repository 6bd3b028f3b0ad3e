"""The web UI in headless Chromium."""

import re

import pytest

from support import VONK, write_program
from support.browser import chromium
from support.eventlogs import real_logs, serve_history
from support.processes import Processes

OPENING = """
import os, sys, time
from pyspark import SparkContext, StorageLevel, TaskContext
sc = SparkContext(appName=sys.argv[0].rpartition("/")[2])
ready = lambda: print(sc.uiWebUrl, "is ready", flush=True)
"""


@pytest.fixture(scope="module")
def running_browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def browser(running_browser):
    """No page outlives its test, to refresh or to complain during the next."""
    yield running_browser
    running_browser.leave()


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """The address of a server of Spark's own logs."""
    with Processes(tmp_path_factory.mktemp("history")) as processes:
        yield serve_history(processes, real_logs()).url


@pytest.fixture
def start_driver(processes, tmp_path):
    """The process gets `url`. The program has `sc`, and calls `ready()`."""

    def start(source, *settings, master="local[4]"):
        program = write_program(tmp_path, OPENING + source, f"run{len(processes.started)}.py")
        options = [f"--conf=spark.{setting}" for setting in ("ui.port=0", *settings)]
        command = [VONK, "submit", f"--master={master}", *options, program]
        driver = processes.start(*command, cwd=tmp_path)
        driver.url = re.search(r"(http://\S+) is ready", driver.wait_for_output("is ready"))[1]
        return driver

    return start
