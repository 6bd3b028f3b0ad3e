"""The classes of `pyspark.errors`, for programs that import, raise or catch them."""

from __future__ import annotations

from pickle import PicklingError


class PySparkException(Exception):
    def __init__(
        self,
        message: str | None = None,
        errorClass: str | None = None,
        messageParameters: dict[str, str] | None = None,
    ) -> None:
        super().__init__(
            f"[{errorClass}] {message or messageParameters}" if errorClass else message
        )
        self._condition = errorClass
        self._parameters = messageParameters

    def getCondition(self) -> str | None:
        return self._condition

    getErrorClass = getCondition

    def getMessageParameters(self) -> dict[str, str] | None:
        return self._parameters

    def getMessage(self) -> str:
        return str(self)


_BUILTIN_BASES = {
    f"PySpark{base.__name__}": base
    for base in (
        *(AssertionError, AttributeError, ImportError, IndexError, KeyError),
        *(NotImplementedError, PicklingError, RuntimeError, TypeError, ValueError),
    )
}


def __getattr__(name: str) -> type[PySparkException]:
    """Makes each of the many subclasses when it is first named."""
    if name not in _BUILTIN_BASES and not name.endswith("Exception"):
        raise AttributeError(f"module 'pyspark.errors' has no attribute {name!r}")
    bases = (_BUILTIN_BASES[name],) if name in _BUILTIN_BASES else ()
    made = globals()[name] = type(name, (PySparkException, *bases), {"__module__": __name__})
    return made
