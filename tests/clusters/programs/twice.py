"""Adds a job's result to the file `sums`. The first time, it is then killed."""

import os
import signal
import sys
from pathlib import Path

from pyspark import SparkContext

sums = Path(sys.argv[1], "sums")
before = sums.read_text() if sums.exists() else ""
with SparkContext() as sc:
    sums.write_text(f"{before}{sc.range(10).sum()} ")
    if not before:
        os.kill(os.getpid(), signal.SIGKILL)
