"""Templates: SQL in which {0} is an argument and {call} the whole call.

So that one can become a message as well as text, it has only calls, casts, literals, fields of
placeholders, columns in backticks, operators in brackets, and lambdas such as `(a, b) -> (a + b)`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from pyspark.sql.connect.proto import Expression

from vonk._sql import plans, tokens

_PLACEHOLDER = re.compile(r"('(?:[^'\\]|\\.)*')|\{(\w+)\}")


def text(template: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: match[1] or f"({values[match[2]]})", template)


def expression(template: str, *arguments: Expression, **named: Expression) -> Expression:
    values = {str(at): value for at, value in enumerate(arguments)} | named
    return _Parser(template, values).expression()


def _literal(word: str) -> Expression | None:
    if tokens.is_string(word):
        return plans.string(tokens.string_in(word))
    if word == "null":
        return Expression(literal={"null": {"null": {}}})
    if word in ("true", "false"):
        return Expression(literal={"boolean": word == "true"})
    if word.isdigit():
        return plans.integer(int(word))
    return Expression(literal={"double": float(word.rstrip("d"))}) if word[0].isdigit() else None


class _Parser:
    def __init__(self, template: str, values: Mapping[str, Expression]) -> None:
        self._left = [word for word in tokens.split(template)[::-1] if not tokens.is_blank(word)]
        self._values = values

    def _takes(self, word: str) -> bool:
        return self._left[-1:] == [word] and bool(self._left.pop())

    def expression(self) -> Expression:
        if self._takes("{"):
            return self._placeholder()
        if self._takes("("):
            return self._bracket()
        word = self._left.pop()
        if literal := _literal(word):
            return literal
        if word[0] == "`":
            return plans.column(word.strip("`"))
        if not self._takes("("):
            return Expression(unresolved_named_lambda_variable={"name_parts": [word]})
        return self._cast(word) if word in ("cast", "try_cast") else plans.call(word, *self._list())

    def _placeholder(self) -> Expression:
        value, _ = self._values[self._left.pop()], self._left.pop()
        while self._takes("."):
            field = plans.string(tokens.name_in(self._left.pop()) or "")
            value = Expression(unresolved_extract_value={"child": value, "extraction": field})
        return value

    def _list(self) -> list[Expression]:
        """Up to a closing bracket."""
        found = []
        while not self._takes(")"):
            found.append(self.expression())
            self._takes(",")
        return found

    def _bracket(self) -> Expression:
        left = self.expression()
        if self._takes(","):
            variables = [each.unresolved_named_lambda_variable for each in (left, *self._list())]
            del self._left[-2:]  # The arrow.
            body = self.expression()
            return Expression(lambda_function={"function": body, "arguments": variables})
        operator = self._left.pop()
        while self._left[-1] in "<>=":
            operator += self._left.pop()
        return plans.call(operator, left, *self._list())

    def _cast(self, word: str) -> Expression:
        value = self.expression()
        length = [*tokens.outermost(self._left[::-1])][-1] + 1
        _, *kind, _ = (self._left.pop() for _ in range(length))
        mode = "EVAL_MODE_TRY" if word == "try_cast" else None
        return Expression(cast={"expr": value, "type_str": " ".join(kind), "eval_mode": mode})
