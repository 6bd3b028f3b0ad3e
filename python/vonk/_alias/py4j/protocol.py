"""py4j's exceptions. The engine's errors are instances of Py4JJavaError."""


class Py4JError(Exception):
    pass


class Py4JNetworkError(Py4JError):
    pass


class Py4JJavaError(Py4JError):
    pass
