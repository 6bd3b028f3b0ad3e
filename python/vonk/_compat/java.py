"""What every stand-in for a Java object shares."""

from __future__ import annotations

from typing import Any

from vonk.errors import Unsupported


class Java:
    """A Java package, class or object. Members that a subclass lacks fail when they are called."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, member: str) -> Any:
        if member.startswith("__"):
            raise AttributeError(member)
        return Java(f"{self._name}.{member}")

    def __call__(self, *arguments: object) -> Any:
        raise Unsupported(f"{self._name} needs Java, and Vonk has no JVM")
