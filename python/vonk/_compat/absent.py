"""Stand-ins for streaming, MLlib, and SQL without its extra: they import, and fail when used."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

_IN_EXTRA = (
    *("pyspark.sql", "pyspark.testing", "pyspark.ml.linalg", "pyspark.mllib.linalg"),
    *(
        "pyspark.mllib.regression.LabeledPoint",
        "Catalog",
        "DataFrame",
        "SparkSession",
        "SQLContext",
    ),
)


def refuse(name: str) -> NoReturn:
    from vonk._sql import installed
    from vonk.errors import Unsupported

    if name.startswith(_IN_EXTRA) and not installed.client_folder():
        advice = 'run pip install ".[sql]" in its source folder, or put [sql] after its wheel'
        raise Unsupported(f"{name} needs Vonk's DataFrames: {advice}")
    raise Unsupported(
        f"{name} is not available: Vonk has no JVM, and so none of MLlib's algorithms, "
        "no streaming and no pandas API"
    )


class _StandIn(type):
    """Stand-ins are classes, so that annotations, subclasses and isinstance accept them."""

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        refuse(cls.__qualname__)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return stand_in(f"{cls.__qualname__}.{name}")

    def __getitem__(cls, parameters: object) -> _StandIn:
        return cls


_made: dict[str, _StandIn] = {}


def stand_in(full_name: str) -> Any:
    if full_name not in _made:
        module, _, name = full_name.rpartition(".")
        _made[full_name] = _StandIn(name, (), {"__qualname__": full_name, "__module__": module})
    return _made[full_name]
