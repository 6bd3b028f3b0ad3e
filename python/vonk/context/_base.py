"""What a context knows about itself."""

from __future__ import annotations

import os
import sys

from vonk import _core
from vonk.conf import SparkConf
from vonk.rdd import RDD

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from vonk._engine import Engine
    from vonk._lineage import Dataset
    from vonk.rdd import Partitioner
    from vonk.resource import ResourceInformation

_ENVIRONMENT_PREFIX = "spark.executorEnv."


class Base:
    _batchSize: int

    def _adopt(self, engine: Engine) -> None:
        self._engine = engine
        self._conf = SparkConf(loadDefaults=False).setAll(engine.conf.items())
        self.master = engine.conf["spark.master"]
        self.appName = engine.conf["spark.app.name"]
        self.sparkHome = engine.conf.get("spark.home")
        self.pythonVer = f"{sys.version_info[0]}.{sys.version_info[1]}"
        self.environment = {
            key.removeprefix(_ENVIRONMENT_PREFIX): value
            for key, value in engine.conf.items()
            if key.startswith(_ENVIRONMENT_PREFIX)
        }
        self.environment["PYTHONHASHSEED"] = engine.hash_seed
        self._temp_dir = engine.scratch_folder

    def _rdd(self: Any, dataset: Dataset, partitioner: Partitioner | None = None) -> RDD[Any]:
        rdd: RDD[Any] = RDD(dataset, self)
        rdd.partitioner = partitioner
        return rdd

    def getConf(self) -> SparkConf:
        """A copy of the settings."""
        return SparkConf(loadDefaults=False).setAll(self._conf.getAll())

    @property
    def version(self) -> str:
        """The release of Spark whose API this is."""
        return _core.SPARK_VERSION

    @property
    def applicationId(self) -> str:
        return self._engine.app_id

    @property
    def startTime(self) -> int:
        """In milliseconds since 1970."""
        return self._engine.start_ms

    @property
    def uiWebUrl(self) -> str | None:
        return self._engine.driver.ui_url()

    @property
    def defaultParallelism(self) -> int:
        """spark.default.parallelism, or else the executors' cores."""
        return self._engine.driver.capacity()[2]

    @property
    def defaultMinPartitions(self) -> int:
        return min(self.defaultParallelism, 2)

    @property
    def resources(self) -> dict[str, ResourceInformation]:
        """The addresses, such as GPU ids, that the driver holds."""
        from vonk.resource import _by_name

        return _by_name(self._engine.driver.resources())

    def sparkUser(self) -> str:
        import pwd

        try:
            return os.environ.get("SPARK_USER") or pwd.getpwuid(os.getuid()).pw_name
        except KeyError:
            return str(os.getuid())
