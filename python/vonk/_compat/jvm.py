"""`sc._jvm`, `sc._jsc` and `sc._gateway`: the few Java calls that RDD programs commonly make.

Any other call raises an error that says there is no JVM.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from vonk._compat import hadoop, log4j, streams
from vonk._compat.java import Java, JavaClass
from vonk._compat.scala import ScalaContext
from vonk.conf import _system_properties

if TYPE_CHECKING:
    from vonk.context import SparkContext


class _Package(Java):
    def __getattr__(self, member: str) -> Any:
        name = super().__getattr__(member)._name.lstrip(".")
        return _CLASSES.get(name) or _Package(name)


class _View(_Package):
    """The top package. It has every class by its short name, so `java_import` need only succeed."""

    _id = ""
    _gateway_client = JavaClass("GatewayClient", send_command=lambda command: "yv")  # "Yes, void."

    def __init__(self) -> None:
        super().__init__("")


class _System(Java):
    def getProperty(self, key: str, default: str | None = None) -> str | None:
        return _system_properties.get(key, default)

    def setProperty(self, key: str, value: str) -> None:
        _system_properties[key] = value

    def clearProperty(self, key: str) -> None:
        _system_properties.pop(key, None)


_CLASSES = {
    name: java
    for java in (_System("java.lang.System"), *log4j.CLASSES, *streams.CLASSES, *hadoop.CLASSES)
    for name in (java._name, java._name.rpartition(".")[2])
}


@functools.cache
def _gateway() -> object:
    try:
        from py4j.clientserver import ClientServer
    except ImportError:
        ClientServer = object

    class Gateway(ClientServer):  # type: ignore[misc]
        """Libraries learn from its class that local properties belong to a Python thread."""

        def __init__(self) -> None:
            self.jvm = _View()

        def shutdown(self, raise_exception: bool = False) -> None:
            pass

        close = shutdown

    return Gateway()


def gateway(context: SparkContext | None) -> object:
    return _gateway()


def jvm(context: SparkContext | None) -> object:
    return _View()


def jsc(context: SparkContext | None) -> object:
    return ScalaContext(context) if context and not context._engine.stopped else None
