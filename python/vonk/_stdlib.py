"""Standard names, taken from CPython's private C modules. No other module may import those.

Their public homes are Python modules whose import would take as long as a small job. Type checkers
read _stdlib.pyi, which names those homes.
"""

import _signal as signal
import sys
from _frozen_importlib import ModuleSpec
from _functools import partial, reduce
from _operator import add, attrgetter, index
from _thread import RLock
from _thread import _local as local
from _weakref import ref

__all__ = [
    "ModuleSpec",
    "RLock",
    "add",
    "attrgetter",
    "index",
    "local",
    "partial",
    "reduce",
    "ref",
    "regex_modules",
    "signal",
]


def regex_modules():
    """The parser and the compiler behind `re`, which have no public home."""
    import re

    if sys.version_info < (3, 11):
        return re.sre_parse, re.sre_compile
    return re._parser, re._compiler


def __getattr__(name):
    """Even the C half of `pickle` is slow to import, so it waits to be asked for."""
    if name != "pickle":
        raise AttributeError(name)
    import _pickle

    globals()[name] = _pickle
    return _pickle
