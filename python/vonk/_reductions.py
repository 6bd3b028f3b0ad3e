"""What actions run in their tasks. It stands apart so that a runner need not import `vonk.rdd`."""

from __future__ import annotations

from itertools import chain

from vonk import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from vonk._typing import T


def sum_partition(records: Iterator[Any]) -> list[Any]:
    total, others = _core.sum_numbers(records)
    return [sum(chain(others, records), total) if others else total]


def key_of(contender: tuple[Any, Any]) -> Any:
    return contender[0]


def select(records: Iterator[Any], num: int, key: Any, largest: bool) -> list[Any]:
    from heapq import nlargest, nsmallest

    contenders = _core.contenders(records, key, num, largest)
    return [record for _, record in (nlargest if largest else nsmallest)(num, contenders, key_of)]


def count_once(record: T) -> tuple[T, int]:
    return record, 1


def keep_first(kept: T, _: T) -> T:
    return kept
