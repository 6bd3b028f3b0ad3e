"""What the engine's language table calls: see python/ext/lang/python.h."""

from vonk._closures import load_functions
from vonk._values import dumps, loads

__all__ = ["dumps", "load_functions", "loads"]
