"""A gateway of this class tells libraries that local properties belong to a Python thread."""

from .java_gateway import JavaGateway


class ClientServer(JavaGateway):
    pass
