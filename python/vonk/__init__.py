"""Apache Spark's core in C, with PySpark's RDD API.

    import vonk

    with vonk.SparkContext("local[*]", "words") as sc:
        print(sc.textFile("book.txt").flatMap(str.split).count())

Names are imported at first use, because start-up is most of a small job.
"""

import atexit
import os
import sys

if "t" in sys.abiflags:  # Loading the extension would crash it.
    raise ImportError(
        f"Vonk does not run on free-threaded Python, which {sys.executable} is; "
        "use an ordinary build of Python 3.10 or later"
    )

from vonk import _core, _launch
from vonk._launch import as_pyspark as as_pyspark

TYPE_CHECKING = False
if TYPE_CHECKING:
    from vonk._compat.row import Row as Row
    from vonk._compat.session import SparkSession as SparkSession
    from vonk.accumulators import Accumulator as Accumulator
    from vonk.accumulators import AccumulatorParam as AccumulatorParam
    from vonk.broadcast import Broadcast as Broadcast
    from vonk.conf import SparkConf as SparkConf
    from vonk.context import SparkContext as SparkContext
    from vonk.errors import JobCancelled as JobCancelled
    from vonk.errors import JobError as JobError
    from vonk.errors import VonkError as VonkError
    from vonk.files import SparkFiles as SparkFiles
    from vonk.listener import SparkListener as SparkListener
    from vonk.profiler import BasicProfiler as BasicProfiler
    from vonk.profiler import Profiler as Profiler
    from vonk.rdd import RDD as RDD
    from vonk.rdd import RDDBarrier as RDDBarrier
    from vonk.serializers import CPickleSerializer as CPickleSerializer
    from vonk.serializers import MarshalSerializer as MarshalSerializer
    from vonk.status import SparkJobInfo as SparkJobInfo
    from vonk.status import SparkStageInfo as SparkStageInfo
    from vonk.status import StatusTracker as StatusTracker
    from vonk.storagelevel import StorageLevel as StorageLevel
    from vonk.taskcontext import BarrierTaskContext as BarrierTaskContext
    from vonk.taskcontext import BarrierTaskInfo as BarrierTaskInfo
    from vonk.taskcontext import TaskContext as TaskContext
    from vonk.util import InheritableThread as InheritableThread
    from vonk.util import inheritable_thread_target as inheritable_thread_target

__version__ = _core.VERSION

_EXPORTS = {
    "_compat.row": "Row",
    "_compat.session": "SparkSession",
    "accumulators": "Accumulator AccumulatorParam",
    "broadcast": "Broadcast",
    "conf": "SparkConf",
    "context": "SparkContext",
    "errors": "JobCancelled JobError VonkError",
    "files": "SparkFiles",
    "listener": "SparkListener",
    "profiler": "BasicProfiler Profiler",
    "rdd": "RDD RDDBarrier",
    "serializers": "CPickleSerializer MarshalSerializer",
    "status": "SparkJobInfo SparkStageInfo StatusTracker",
    "storagelevel": "StorageLevel",
    "taskcontext": "BarrierTaskContext BarrierTaskInfo TaskContext",
    "util": "InheritableThread inheritable_thread_target",
}
_HOMES = {name: f"vonk.{home}" for home, names in _EXPORTS.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = [*_HOMES, "as_pyspark"]

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'vonk' has no attribute {name!r}")
        __import__(_HOMES[name])
        value = globals()[name] = getattr(sys.modules[_HOMES[name]], name)
        return value

    def __dir__():
        return sorted({*globals(), *__all__})


@atexit.register  # So early that the program's own handlers run first, and can use the context.
def _at_exit() -> None:
    if context := sys.modules.get("vonk.context"):
        context._stop_at_exit()


if "VONK_SUBMITTED" in os.environ and not _core.is_runner():
    _launch.warm_up()
