import pickle as pickle
import signal as signal
from functools import partial as partial
from functools import reduce as reduce
from importlib.machinery import ModuleSpec as ModuleSpec
from operator import add as add
from operator import attrgetter as attrgetter
from operator import index as index
from threading import RLock as RLock
from threading import local as local
from typing import Any
from weakref import ref as ref

def regex_modules() -> tuple[Any, Any]: ...
