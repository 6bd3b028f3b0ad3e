"""The release of Spark whose API Vonk follows. Vonk's own is `vonk.__version__`."""

from vonk import _core

__version__: str = _core.SPARK_VERSION
