"""Run-time stand-ins for `typing`, whose import would take as long as a small job.

Type checkers read _typing.pyi instead.
"""


class Generic:
    __slots__ = ()
    __class_getitem__ = classmethod(type(list[int]))


def overload(function):
    return function


T = T_co = U = K = V = W = object
