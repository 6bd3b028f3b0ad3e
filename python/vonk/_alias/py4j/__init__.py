"""The real py4j if one is installed; otherwise the few names that PySpark programs import."""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

_elsewhere = [entry for entry in sys.path if not entry.endswith(os.path.join("vonk", "_alias"))]
_real = PathFinder.find_spec("py4j", _elsewhere)
if _real and _real.loader:
    sys.modules["py4j"] = module_from_spec(_real)
    _real.loader.exec_module(sys.modules["py4j"])
