"""The Spark Connect server of one session. The client calls it directly, as its channel."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from pyspark.sql.connect import proto
from pyspark.sql.connect.proto import Expression, Relation
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type

from vonk._sql import binding, plans, tables, tokens
from vonk._sql.caching import Caching
from vonk._sql.catalog import GLOBAL, Catalog
from vonk._sql.connection import Connection, table_in
from vonk._sql.differences import shown, udfs
from vonk._sql.files import formats, writing
from vonk._sql.queries import Queries
from vonk._sql.sail import Sail
from vonk._sql.statements import Statements
from vonk.context import SparkContext
from vonk.errors import Unsupported

_Write = proto.WriteOperation
_MODES = {
    _Write.SAVE_MODE_APPEND: "append",
    _Write.SAVE_MODE_OVERWRITE: "overwrite",
    _Write.SAVE_MODE_IGNORE: "ignore",
}
_REGISTRATIONS = ("register_function", "register_table_function")
_shared: weakref.WeakKeyDictionary[Sail, dict[Any, Any]] = weakref.WeakKeyDictionary()


class Service:
    def __init__(self, context: SparkContext, settings: dict[str, str]) -> None:
        sail = Sail.of(context._engine)
        self.connection = Connection(sail, settings)
        self.queries = Queries(context, self.connection)
        self.catalog = Catalog(self.queries, _shared.setdefault(sail, {}))
        self.caching = Caching(self.catalog)
        self.statements = Statements(self.catalog, self.caching, settings)
        self._needs_of_functions: dict[str, object] = {}

    # What gRPC's stubs ask of a channel

    def unary_unary(self, route: str, **codecs: object) -> Callable[..., Any]:
        method = route.rpartition("/")[2]

        def call(request: Any, **options: object) -> Any:
            session = request.session_id
            if method == "AnalyzePlan":
                response = self._analyze(request)
            elif method in ("Config", "Interrupt"):
                response = self.connection.call(method, request)
            else:
                raise Unsupported(f"Vonk has no {method} of Spark Connect")
            response.session_id = response.server_side_session_id = session
            return response

        return call

    stream_unary = unary_unary

    def unary_stream(self, route: str, **codecs: object) -> Callable[..., Any]:
        def call(request: proto.ExecutePlanRequest, **options: object) -> Iterator[Any]:
            if request.plan.HasField("command"):
                self._command(request.plan.command)
                return
            relation = request.plan.root
            if relation.HasField("catalog"):
                responses = self._catalog_call(relation)
            elif relation.HasField("show_string"):
                table = table_in(self.queries.responses(relation))[0][0].as_py()
                text = plans.string(shown.table(table, relation.show_string.vertical))
                responses = self.queries.responses(plans.select(None, [text]))
            else:
                responses = self.queries.responses(relation, [*request.tags])
            for response in responses:
                response.session_id = response.server_side_session_id = request.session_id
                yield response

        return call

    def close(self) -> None:
        """Sail ends with the context."""

    # Requests

    def _analyze(self, request: proto.AnalyzePlanRequest) -> proto.AnalyzePlanResponse:
        kind = request.WhichOneof("analyze")
        question = getattr(request, kind)
        answer: dict[str, object] = {}
        match kind:
            case "persist":
                self.caching.persist(question.relation, question.storage_level)
            case "unpersist":
                self.caching.unpersist(question.relation)
            case "get_storage_level":
                answer["storage_level"] = self.caching.level(question.relation)
            case "input_files":
                sources = (source for _, source in binding.leaves(question.plan.root))
                answer["files"] = {file for source in sources for file in source.input_files()}
            case "is_local":
                kinds = map(plans.kind, plans.relations(question.plan.root))
                answer["is_local"] = {*kinds} <= {"local_relation", "to_df"}
            case "is_streaming":
                answer["is_streaming"] = False
            case _:
                for plan in plans.children(question):
                    if isinstance(plan, proto.Plan):
                        plan.root.CopyFrom(self.queries.for_analysis(plan.root))
                return self.connection.call("AnalyzePlan", request)
        return proto.AnalyzePlanResponse(**{kind: answer})

    def _command(self, command: proto.Command) -> None:
        kind = command.WhichOneof("command_type")
        order = getattr(command, kind)
        if kind == "write_operation":
            self._write(order)
        elif kind == "create_dataframe_view":
            self.catalog.create_view(order.name, order.input, order.is_global, order.replace)
        elif kind in _REGISTRATIONS and plans.has_python(order):
            self.connection.sail.equip()
            udfs.repair(order)
            self.connection.command(command)
            self._needs_of_functions[order.function_name] = self.connection.sail.broadcasts()
            self.queries.note_registered(order.function_name)
        else:
            names = {"register_function": "functions in Java", "write_operation_v2": "writeTo"}
            raise Unsupported(f"Vonk has no {names.get(kind, kind.replace('_', ' '))}")

    def _write(self, order: proto.WriteOperation) -> None:
        if order.HasField("bucket_by") or order.sort_column_names or order.clustering_columns:
            raise Unsupported("Vonk has no bucketBy, sortBy or clusterBy")
        mode, by = _MODES.get(order.mode, "error"), [*order.partitioning_columns]
        if not order.HasField("table"):
            options = self.catalog.options(order.options)
            format = formats.canonical(order.source, options.settings)
            given = options.get("path")
            if not (path := order.path or given):
                raise ValueError("there is no path to write to")
            compute = functools.partial(self.queries.source, order.input)
            writing.save(self.catalog.storage(), compute, format, path, mode, by, options)
        elif order.table.save_method == _Write.SaveTable.TABLE_SAVE_METHOD_INSERT_INTO:
            tables.insert(self.catalog, order.table.table_name, order.input, mode == "overwrite")
        else:
            wish = tables.Wish(order.table.table_name, order.source, dict(order.options), by)
            tables.save(self.catalog, wish, order.input, mode)

    def _catalog_call(self, relation: Relation) -> Iterator[Any]:
        kind = relation.catalog.WhichOneof("cat_type")
        call, answer = getattr(relation.catalog, kind), True
        match kind:
            case "cache_table":
                level = call.storage_level if call.HasField("storage_level") else None
                self.caching.cache_table(call.table_name, level)
            case "uncache_table":
                self.caching.uncache_table(call.table_name)
            case "is_cached":
                answer = self.caching.is_cached(call.table_name)
            case "drop_temp_view" | "drop_global_temp_view":
                name = "".join(tokens.name_parts(call.view_name)).lower()
                key = "" if kind == "drop_temp_view" else GLOBAL, name
                if answer := key in self.catalog.home(key):
                    self.catalog.drop(key)
            case "table_exists":
                parts = [*filter(None, [call.db_name]), *tokens.name_parts(call.table_name)]
                answer = self.catalog.find(parts) is not None
            case "clear_cache":
                self.caching.clear()
            case "refresh_table" | "recover_partitions":
                self.catalog.key_of(call.table_name)  # Its files are listed at each use.
            case "refresh_by_path":
                pass
            case "create_table" | "create_external_table":
                options = {**call.options, **({"path": call.path} if call.path else {})}
                wish = tables.Wish(call.table_name, call.source, options, (), call.description)
                schema = call.HasField("schema") and proto_schema_to_pyspark_data_type(call.schema)
                tables.create(self.catalog, wish, schema or None)
            case _:
                if kind in ("get_table", "list_columns") and tables.find(
                    self.catalog, call.table_name
                ):
                    call.table_name = call.table_name.lower()  # As Sail was told of it.
                responses = [*self.connection.execute(proto.Plan(root=relation))]
                self.catalog.database_may_have_changed()
                return iter(responses)
        value = Expression(literal={"boolean": answer})
        return self.queries.responses(plans.select(None, [value]))
