"""What a runner keeps in Python. All of it stays empty in a driver."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from vonk.broadcast import Broadcast

# The running task's accumulator updates, by accumulator id.
updates: dict[int, Any] = {}
# The tokens that the running task may write for classes (see _values), by the class's id().
tokens: dict[int, int] = {}
# Shared by all tasks, until the driver drops them.
broadcasts: dict[int, Broadcast[Any]] = {}
# True in a process that a task started, whose updates would reach nobody.
in_child = False


def become_child() -> None:
    global in_child
    in_child = True
