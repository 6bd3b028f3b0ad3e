"""Stand-ins for SQL, streaming and MLlib: they import, and fail when they are used."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn


def refuse(name: str) -> NoReturn:
    from vonk.errors import Unsupported

    raise Unsupported(
        f"{name} is not available: Vonk runs RDDs only, without Spark's SQL, streaming or MLlib"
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
