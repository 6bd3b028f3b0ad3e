"""Packages from PyPI for the slower suites, kept out of the project's own environment."""

import os
import shutil
import sys
from pathlib import Path

from support import run

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "vonk"


def installed(name, *pip_arguments):
    """A folder, for PYTHONPATH, into which pip has installed what the arguments name."""
    folder = CACHE / f"{name}-{sys.implementation.cache_tag}"
    stamp, wanted = folder / "vonk-packages", " ".join(pip_arguments)
    if not stamp.exists() or stamp.read_text() != wanted:
        shutil.rmtree(folder, ignore_errors=True)
        pip = (sys.executable, "-m", "pip", "install", "-q", "--no-compile")
        run(*pip, "--target", folder, *pip_arguments, timeout=280)
        stamp.write_text(wanted)
    return folder


def pyspark_folder():
    """Spark's own Python package, to be read and not imported. VONK_TEST_PYSPARK may name one."""
    given = os.environ.get("VONK_TEST_PYSPARK")
    return Path(given) if given else installed("pyspark", "--no-deps", "pyspark==4.1.2") / "pyspark"
