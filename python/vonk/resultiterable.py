"""The values of one key after `groupByKey` or `cogroup`: sized, and iterable more than once."""

from vonk._core import ResultIterable

__all__ = ["ResultIterable"]
