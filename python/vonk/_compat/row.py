"""Spark SQL's Row, which RDD programs use as a record and `read.text` gives."""

from __future__ import annotations

from vonk._compat import misuse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    _Tuple = tuple[Any, ...]
else:
    _Tuple = tuple

_item = tuple.__getitem__


def _create_row(fields: Sequence[str], values: Sequence[Any]) -> Row:
    """Spark's pickles call this by name."""
    row = tuple.__new__(Row, values)
    row.__fields__ = fields
    return row


def _plain(value: Any) -> Any:
    if isinstance(value, Row):
        return value.asDict(recursive=True)
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value


class Row(_Tuple):
    """A tuple whose fields have names: `Row(name="Ada", age=36)`.

    `Row("name", "age")` gives a factory, which takes the values in that order.
    """

    __fields__: Sequence[str]

    def __new__(cls, *args: Any, **kwargs: Any) -> Row:
        if args and kwargs:
            raise misuse(
                ValueError,
                "CANNOT_SET_TOGETHER",
                "a Row takes positional values or named ones, not both",
            )
        row = tuple.__new__(cls, args or kwargs.values())
        if kwargs:
            row.__fields__ = list(kwargs)
        return row

    def __call__(self, *args: Any) -> Row:
        if len(args) > len(self):
            raise misuse(
                ValueError,
                "TOO_MANY_VALUES",
                f"{len(args)} values are too many for the fields {tuple(self)}",
            )
        return _create_row(self, args)

    def _names(self) -> Sequence[str] | None:
        return vars(self).get("__fields__")

    def asDict(self, recursive: bool = False) -> dict[str, Any]:
        names = self._names()
        if names is None:
            raise misuse(
                TypeError, "CANNOT_CONVERT_TYPE", "a Row with no field names cannot become a dict"
            )
        return dict(zip(names, map(_plain, self) if recursive else self))

    def __contains__(self, item: object) -> bool:
        return item in (self._names() or tuple(self))

    def __getitem__(self, item: Any) -> Any:
        if isinstance(item, (int, slice)):
            return _item(self, item)
        try:
            return _item(self, self.__fields__.index(item))
        except IndexError:
            raise misuse(KeyError, "KEY_NOT_EXISTS", f"the Row has no value for {item!r}") from None
        except ValueError:
            raise misuse(ValueError, None, f"the Row has no field {item!r}") from None

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("__"):
            try:
                return _item(self, self.__fields__.index(name))
            except (AttributeError, IndexError, ValueError):
                pass
        raise misuse(AttributeError, "ATTRIBUTE_NOT_SUPPORTED", f"the Row has no field {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "__fields__":
            raise misuse(RuntimeError, "READ_ONLY", "a Row is read-only")
        object.__setattr__(self, "__dict__", {name: value})  # The old one may be shared.

    def __reduce__(self) -> tuple[Any, ...]:
        names = self._names()
        return (Row, tuple(self)) if names is None else (_create_row, (names, tuple(self)))

    def __repr__(self) -> str:
        names = self._names()
        if names is None:
            return f"<Row({', '.join(map(repr, self))})>"
        return f"Row({', '.join(f'{name}={value!r}' for name, value in zip(names, self))})"
