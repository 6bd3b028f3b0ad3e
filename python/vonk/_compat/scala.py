"""`sc._jsc` and `rdd._jrdd`, which programs ask about executors and about what is cached."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from vonk import _core
from vonk._compat import hadoop
from vonk._compat.java import Java, JavaClass, JavaList, JavaMap
from vonk.errors import Unsupported

if TYPE_CHECKING:
    from vonk._lineage import Dataset
    from vonk.context import SparkContext


def _facts(name: str, /, **answers: object) -> Java:
    """An object with a method, of no arguments, for each answer."""
    methods: dict[str, Any] = {key: lambda answer=answer: answer for key, answer in answers.items()}
    return JavaClass(name, **methods)


class JavaRDD(Java):
    def __init__(self, dataset: Dataset, context: SparkContext) -> None:
        super().__init__("RDD._jrdd")
        self._dataset = dataset
        self._rdd = rdd = context._rdd(dataset)
        self.id, self.name, self.getNumPartitions = rdd.id, rdd.name, rdd.getNumPartitions

    def partitions(self) -> JavaList:
        return JavaList(range(self.getNumPartitions()))

    def unpersist(self, blocking: bool = False) -> JavaRDD:
        self._rdd.unpersist()
        return self

    def toString(self) -> str:
        return repr(self._rdd)

    __str__ = toString


class _Sized(Java):
    def __init__(self, count: int) -> None:
        super().__init__("scala.collection.Map")
        self.size = lambda: count
        self.keySet = self.keys = lambda: self


class ScalaContext(Java):
    """Stands for JavaSparkContext, the Scala context in it, and its tracker and profiles."""

    def __init__(self, context: SparkContext) -> None:
        super().__init__("SparkContext")
        self._context = context
        self.getConf = self.conf = context.getConf
        self.stop = context.stop

    def sc(self) -> ScalaContext:
        return self

    resourceProfileManager = statusTracker = sc

    def resourceProfileFromId(self, number: int) -> int:
        return number

    def defaultResourceProfile(self) -> int:
        return 0

    def maxNumConcurrentTasks(self, profile: int = 0) -> int:
        if profile != 0:
            raise Unsupported("maxNumConcurrentTasks knows only the default resource profile")
        return self._context._engine.driver.capacity()[1]

    def hadoopConfiguration(self) -> hadoop.Configuration:
        return hadoop.Configuration(self._context._engine)

    def getExecutorMemoryStatus(self) -> _Sized:
        """Programs count its entries, which include the driver's, to learn of executors."""
        return _Sized(self._context._engine.driver.capacity()[0] + (not self.isLocal()))

    def getPersistentRDDs(self) -> JavaMap:
        known = [dataset() for dataset in self._context._engine.persisted.copy().values()]
        return JavaMap({rdd.id(): JavaRDD(rdd, self._context) for rdd in known if rdd})

    def getRDDStorageInfo(self) -> JavaList:
        infos = JavaList()
        for number, rdd in self.getPersistentRDDs().items():
            if blocks := self._context.statusTracker()._read(_core.cached_blocks, number):
                partitions, in_memory, on_disk = zip(*blocks)
                info = _facts(
                    "RDDInfo",
                    id=number,
                    name=rdd.name() or rdd._dataset.kind,
                    isCached=True,
                    numPartitions=rdd.getNumPartitions(),
                    numCachedPartitions=len(set(partitions)),
                    memSize=sum(in_memory),
                    diskSize=sum(on_disk),
                    storageLevel=rdd._dataset.level,
                )
                infos.append(info)
        return infos

    def getExecutorInfos(self) -> JavaList:
        return JavaList(
            _facts("SparkExecutorInfo", host=host, port=port, numRunningTasks=running)
            for host, port, running in self._context.statusTracker()._read(_core.executors)
        )

    def uiWebUrl(self) -> Java:
        url = self._context.uiWebUrl
        return _facts("scala.Option", get=url, isDefined=bool(url), isEmpty=not url)

    def applicationId(self) -> str:
        return self._context.applicationId

    def appName(self) -> str:
        return self._context.appName

    def master(self) -> str:
        return self._context.master

    def version(self) -> str:
        return self._context.version

    def defaultParallelism(self) -> int:
        return self._context.defaultParallelism

    def isLocal(self) -> bool:
        return self._context.master.partition("[")[0] == "local"

    def isStopped(self) -> bool:
        return self._context._engine.stopped

    def setLogLevel(self, level: str) -> None:
        self._context.setLogLevel(level)
