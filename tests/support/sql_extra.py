"""The packages of the `sql` extra, kept out of the project's own environment."""

import ast
import re
import sys

from support import ROOT
from support.packages import CACHE, installed

REQUIREMENTS = ast.literal_eval(
    re.search(r"^sql = (\[.*?\])", (ROOT / "pyproject.toml").read_text(), re.M | re.S)[1]
)


def folder():
    """For PYTHONPATH."""
    return installed("sql", *REQUIREMENTS)


def if_installed():
    """The same, for a test that has no network. None if it is not there."""
    found = CACHE / f"sql-{sys.implementation.cache_tag}"
    return found if (found / "vonk-packages").exists() else None
