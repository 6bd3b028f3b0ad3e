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


class JavaClass(Java):
    """`make` is its constructor, and `members` are its static ones."""

    def __init__(self, name: str, make: Any = None, /, **members: Any) -> None:
        super().__init__(name)
        self._make = make or super().__call__
        vars(self).update(members)

    def __call__(self, *arguments: object) -> Any:
        return self._make(*arguments)


class JavaList(list[Any]):
    """py4j's collections have Java's methods as well as Python's."""

    def size(self) -> int:
        return len(self)

    length = size

    def isEmpty(self) -> bool:
        return not self


class JavaMap(dict[Any, Any]):
    def size(self) -> int:
        return len(self)

    def isEmpty(self) -> bool:
        return not self

    def containsKey(self, key: object) -> bool:
        return key in self

    def keySet(self) -> JavaList:
        return JavaList(self)
