"""The values that a row-wise UDF sees and returns.

In Spark a timestamp is a naive datetime in the machine's zone, and binary data is `bytes`. Sail
gives an aware datetime and a bytearray, and takes a naive result for one in UTC. It also calls
a function of constants only once, though that may be meant to make an id for each row.
"""

from __future__ import annotations

import datetime
import inspect
import pickle
from collections.abc import Callable
from typing import Any

from google.protobuf.message import Message
from pyspark.sql import Row
from pyspark.sql.connect.proto import CommonInlineUserDefinedFunction
from pyspark.sql.types import DataType

from vonk._sql import plans
from vonk._sql.differences.templates import expression

EXAMPLE = '> o.select(udf(repr)("ts"))'
_ROW_WISE = 100
_AS_COLUMN = "get(array_repeat({0}, cast((rand() < 2) as int)), 0)"
_CONTAINERS = frozenset({list, tuple, dict, Row})
_GIVEN_OTHERWISE = _CONTAINERS | {datetime.datetime, bytearray}


def _each_within(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, dict):
        return {change(key): change(item) for key, item in value.items()}
    items = map(change, value)
    return Row(*value.__fields__)(*items) if hasattr(value, "__fields__") else [*items]


def _as_in_spark(value: Any) -> Any:
    if type(value) in _CONTAINERS:
        return _each_within(_as_in_spark, value)
    if type(value) is datetime.datetime and value.tzinfo:
        return value.astimezone().replace(tzinfo=None)
    return bytes(value) if type(value) is bytearray else value


def _for_sail(value: Any) -> Any:
    if type(value) in _CONTAINERS:
        return _each_within(_for_sail, value)
    return value.astimezone() if isinstance(value, datetime.datetime) else value


def _adapted(command: bytes) -> tuple[Callable[..., Any], DataType]:
    function, kind = pickle.loads(command)
    returns_times = '"timestamp"' in kind.json()

    def call(*arguments: Any, **named: Any) -> Any:
        if named or not _GIVEN_OTHERWISE.isdisjoint(map(type, arguments)):
            arguments, named = _as_in_spark(arguments), _as_in_spark(named)
        result = function(*arguments, **named)
        return _for_sail(result) if returns_times else result

    return call, kind


class _Command:
    """It is unpickled in Sail's process, as the function and its type."""

    def __init__(self, command: bytes) -> None:
        self._command = command

    def __reduce__(self) -> tuple[Any, ...]:
        return _adapted, (self._command,)


def _call_for_each_row(call: CommonInlineUserDefinedFunction) -> None:
    if all(argument.HasField("literal") for argument in call.arguments):
        call.deterministic = False
        for first in call.arguments[:1]:
            first.CopyFrom(plans.copy(expression(_AS_COLUMN, first)))


def _takes_nothing(registration: CommonInlineUserDefinedFunction) -> bool:
    function, _ = pickle.loads(registration.python_udf.command)
    return inspect.isfunction(function) and not inspect.signature(function).parameters


def repair(holder: Message) -> None:
    """For a step or a registration."""
    parts = plans.walk(holder, within_inputs=False)
    calls = (part for part in parts if isinstance(part, CommonInlineUserDefinedFunction))
    found = [call for call in calls if call.python_udf.eval_type == _ROW_WISE]
    for call in found:
        if call is holder:
            call.deterministic &= not _takes_nothing(call)
        elif not holder.HasField("aggregate"):  # There Sail would refuse it.
            _call_for_each_row(call)
        call.python_udf.command = pickle.dumps(_Command(call.python_udf.command))
