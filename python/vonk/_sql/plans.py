"""Reading and building the messages of Spark Connect's plans."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from google.protobuf.message import Message
from pyspark.sql.connect import proto
from pyspark.sql.connect.proto import Expression, Relation, SetOperation
from pyspark.sql.connect.types import (
    proto_schema_to_pyspark_data_type,
    pyspark_types_to_proto_types,
)
from pyspark.sql.types import DataType, UserDefinedType

from vonk._sql import private, tokens

_MOST = 2**31 - 2


def children(message: Message) -> Iterator[Message]:
    for field, value in message.ListFields():
        if isinstance(value, Message):
            yield value
        elif field.message_type is not None:
            members = value.values() if field.message_type.GetOptions().map_entry else value
            yield from (member for member in members if isinstance(member, Message))


def walk(message: Message, within_inputs: bool = True) -> Iterator[Message]:
    """Parents first. What a visitor has put in a message's place is visited too."""
    pending = [message]
    while pending:
        yield (current := pending.pop())
        pending += (
            child for child in children(current) if within_inputs or not isinstance(child, Relation)
        )


def inputs(relation: Relation) -> list[Relation]:
    """The relations directly below. One in an expression is only ever an id."""
    name = relation.WhichOneof("rel_type")
    below = children(getattr(relation, name)) if name else ()
    return [child for child in below if isinstance(child, Relation)]


def relations(plan: Relation) -> list[Relation]:
    """Parents first."""
    found = [plan]
    for each in found:
        found += inputs(each)
    return found


def own_step(whole: Relation) -> Relation:
    """A step that refers to subqueries is held together with them."""
    return whole.with_relations.root if whole.HasField("with_relations") else whole


def below(whole: Relation) -> list[Relation]:
    """The inputs of its `own_step`, and the subqueries."""
    return [*inputs(own_step(whole)), *whole.with_relations.references]


class Text:
    """A field that holds SQL."""

    def __init__(self, holder: Message, field: str) -> None:
        self._holder, self._field = holder, field
        self.text: str = getattr(holder, field)

    def set(self, text: str) -> None:
        setattr(self._holder, self._field, text)


def texts(step: Relation) -> list[Text]:
    parts = walk(step, within_inputs=False)
    found = [Text(p, "expression") for p in parts if isinstance(p, Expression.ExpressionString)]
    return [*found, Text(step.sql, "query")] if step.HasField("sql") else found


def names_in(expression: Expression) -> set[str]:
    """In lower case, all that may be those of columns."""
    parts = (part for part in walk(expression) if isinstance(part, Expression))
    texts = (
        p.unresolved_attribute.unparsed_identifier or p.expression_string.expression for p in parts
    )
    names = (name for text in texts for name in (text, *tokens.name_parts(text)))
    return {*map(str.lower, names)}


def type_name(message: proto.DataType) -> str:
    return str(proto_schema_to_pyspark_data_type(message).simpleString())


def kind(relation: Relation) -> str:
    return str(relation.WhichOneof("rel_type"))


def copy(message: Message) -> Any:
    duplicate = type(message)()
    duplicate.CopyFrom(message)
    return duplicate


def replace(relation: Relation, replacement: Relation) -> None:
    """In place, and under the old id, by which columns refer to it."""
    replacement = copy(replacement)
    replacement.common.CopyFrom(relation.common)
    relation.CopyFrom(replacement)


def relation(**fields: object) -> Relation:
    return Relation(common={"plan_id": private.new_plan_id()}, **fields)


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def dotted(parts: Iterable[str]) -> str:
    return ".".join(map(quoted, parts))


def column(*parts: str) -> Expression:
    return Expression(unresolved_attribute={"unparsed_identifier": dotted(parts)})


def call(function: str, *arguments: Expression) -> Expression:
    return Expression(unresolved_function={"function_name": function, "arguments": arguments})


def integer(value: int) -> Expression:
    return Expression(literal={"integer": value})


def string(value: str) -> Expression:
    return Expression(literal={"string": value})


def cast(expression: Expression, data_type: DataType) -> Expression:
    return Expression(cast={"expr": expression, "type": pyspark_types_to_proto_types(data_type)})


def null(data_type: DataType, name: str) -> Expression:
    if isinstance(data_type, UserDefinedType):  # Sail casts to none.
        data_type = data_type.sqlType()
    return named(cast(Expression(literal={"null": {"null": {}}}), data_type), name)


def named(expression: Expression, name: str) -> Expression:
    return Expression(alias={"expr": expression, "name": [name]})


def unaliased(expression: Expression) -> Expression:
    return expression.alias.expr if expression.HasField("alias") else expression


def select(source: Relation | None, expressions: Iterable[Expression]) -> Relation:
    return relation(project={"input": source, "expressions": expressions})


def with_column(source: Relation, name: str, expression: Expression) -> Relation:
    return select(source, [Expression(unresolved_star={}), named(expression, name)])


def with_column_in_place(source: Relation, name: str, expression: Expression) -> Relation:
    """It takes the place of any that has the name."""
    return relation(with_columns={"input": source, "aliases": [named(expression, name).alias]})


def without(source: Relation, names: Iterable[str]) -> Relation:
    return relation(drop={"input": source, "column_names": names})


def aggregate(
    source: Relation, keys: Iterable[Expression], values: Iterable[Expression]
) -> Relation:
    fields = {"grouping_expressions": keys, "aggregate_expressions": values}
    return relation(aggregate={"input": source, "group_type": "GROUP_TYPE_GROUPBY", **fields})


def renamed(source: Relation, names: Iterable[str]) -> Relation:
    return relation(to_df={"input": source, "column_names": names})


def aliased(source: Relation, name: str) -> Relation:
    return relation(subquery_alias={"input": source, "alias": name})


def arrow_files(paths: Iterable[str]) -> Relation:
    return relation(read={"data_source": {"format": "arrow", "paths": paths}})


def union(parts: Sequence[Relation]) -> Relation:
    """Sail keeps a partition for each part. The tree is balanced, since Sail recurses over it."""
    if len(parts) == 1:
        return parts[0]
    half = len(parts) // 2
    operation = SetOperation(
        left_input=union(parts[:half]),
        right_input=union(parts[half:]),
        set_op_type=SetOperation.SET_OP_TYPE_UNION,
        is_all=True,
    )
    return aliased(relation(set_op=operation), "parts")  # It fails on a bare union to the right.


def query_in(plan: Relation) -> Relation:
    """Sail takes `show` for a command, which it can neither analyse nor explain."""
    if kind(plan) not in ("show_string", "html_string"):
        return plan
    shown = getattr(plan, kind(plan))
    return relation(limit={"input": shown.input, "limit": min(max(shown.num_rows, 0), _MOST) + 1})


def is_union(relation: Relation) -> bool:
    return bool(relation.set_op.set_op_type == SetOperation.SET_OP_TYPE_UNION)


def has_python(message: Message) -> bool:
    return any(part.DESCRIPTOR.name.startswith("Python") for part in walk(message))
