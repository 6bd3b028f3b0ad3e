"""Classes that programs name in annotations and isinstance checks."""

from .protocol import Py4JError, Py4JJavaError, Py4JNetworkError  # noqa: F401


class JavaGateway:
    pass


class JavaObject:
    pass


class JVMView:
    pass


def java_import(jvm_view: object, import_str: str) -> None:
    """Does nothing: the classes that Vonk has are known by their short names already."""
