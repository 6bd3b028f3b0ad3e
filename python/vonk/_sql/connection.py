"""One session's calls to Sail. Plans pass as they are, and failures become PySpark's exceptions."""

from __future__ import annotations

import contextlib
import os
import re
import threading
import uuid
from collections.abc import Iterator, Mapping
from typing import Any

import grpc
import pyarrow as pa
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status
from pyspark.errors.exceptions.connect import convert_exception
from pyspark.sql.connect import proto
from pyspark.sql.connect.proto.base_pb2_grpc import SparkConnectServiceStub
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type
from pyspark.sql.types import DataType

from vonk._sql import errors
from vonk._sql.sail import Sail
from vonk.errors import VonkError

_CHANNEL_OPTIONS = (
    ("grpc.default_authority", "localhost"),
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    ("grpc.max_metadata_size", 1 << 20),
    ("grpc.min_reconnect_backoff_ms", 600_000),  # It is also how long Sail may take to start.
)
_ZONE_NAME = re.compile(r":?(UTC|[A-Za-z]+(?:/[\w+-]+)+)")


def batches_in(response: proto.ExecutePlanResponse) -> Iterator[pa.RecordBatch]:
    if response.HasField("arrow_batch"):
        yield from pa.ipc.open_stream(response.arrow_batch.data)


def table_in(responses: Iterator[proto.ExecutePlanResponse]) -> pa.Table:
    return pa.Table.from_batches([batch for each in responses for batch in batches_in(each)])


class Connection:
    """Any thread may use it. Sail is told of changes to `settings` before each call."""

    def __init__(self, sail: Sail, settings: Mapping[str, str]) -> None:
        self.sail = sail
        self.session_id = str(uuid.uuid4())
        self._stub = SparkConnectServiceStub(grpc.insecure_channel(sail.address, _CHANNEL_OPTIONS))
        self.settings = settings
        self._told: dict[str, str] = {}
        self._telling = threading.Lock()

    def _error(self, error: grpc.RpcError) -> Exception:
        status = rpc_status.from_call(error)
        info = ErrorInfo()
        if status is None or not any(detail.Unpack(info) for detail in status.details):
            return self.sail.failure() or VonkError(f"Sail failed: {error.details()}")
        message = status.message
        if "Resources exhausted" in message or "Failed to allocate" in message:
            limit = self.sail.memory >> 20
            return VonkError(f"the query needs more than vonk.sql.memory, {limit}m: {message}")
        return errors.as_in_spark(convert_exception(info, message, None), message)

    @contextlib.contextmanager
    def _calling(self, request: Any) -> Iterator[None]:
        request.session_id = self.session_id
        request.user_context.user_id = "vonk"
        try:
            yield
        except grpc.RpcError as error:
            raise self._error(error) from None

    def _configure(self, **operation: object) -> proto.ConfigResponse:
        request = proto.ConfigRequest(operation=operation)
        with self._calling(request):
            return self._stub.Config(request)

    def _tell_settings(self) -> None:
        with self._telling:
            wanted = {
                key: value
                for key, value in [*self.settings.items()]
                if key.startswith("spark.sql.")
            }
            if zone := _ZONE_NAME.fullmatch(os.environ.get("TZ", "")):  # Sail would not heed it.
                wanted.setdefault("spark.sql.session.timeZone", zone[1])
            wanted["spark.sql.warehouse.dir"] = self.sail.folder  # Tables' files are not Sail's.
            if gone := self._told.keys() - wanted.keys():
                self._configure(unset={"keys": gone})
            if changed := wanted.items() - self._told.items():
                self._configure(set={"pairs": [{"key": k, "value": v} for k, v in changed]})
            self._told = wanted

    def call(self, method: str, request: Any) -> Any:
        self._tell_settings()
        with self._calling(request):
            return getattr(self._stub, method)(request)

    def setting(self, key: str) -> str | None:
        """Spark's default, if the program has set none."""
        if key in self.settings:
            return self.settings[key]
        request = proto.ConfigRequest(operation={"get_option": {"keys": [key]}})
        pair = self.call("Config", request).pairs[0]
        return pair.value if pair.HasField("value") else None

    def analyze(self, **question: object) -> proto.AnalyzePlanResponse:
        return self.call("AnalyzePlan", proto.AnalyzePlanRequest(**question))

    def parse_type(self, text: str) -> DataType:
        parsed = self.analyze(ddl_parse={"ddl_string": text}).ddl_parse.parsed
        return proto_schema_to_pyspark_data_type(parsed)

    def execute(self, plan: proto.Plan, tags: list[str] | None = None) -> Iterator[Any]:
        """The responses. The query is cancelled if they are not all taken, as after Ctrl-C."""
        self._tell_settings()
        operation = str(uuid.uuid4())
        request = proto.ExecutePlanRequest(plan=plan, operation_id=operation, tags=tags)
        with self._calling(request):
            responses = self._stub.ExecutePlan(request)
            try:
                yield from responses
            finally:
                if responses.cancel():
                    self._interrupt(operation)

    def _interrupt(self, operation: str) -> None:
        request = proto.InterruptRequest(
            interrupt_type=proto.InterruptRequest.INTERRUPT_TYPE_OPERATION_ID,
            operation_id=operation,
        )
        with self._calling(request), contextlib.suppress(grpc.RpcError):
            self._stub.Interrupt(request, timeout=1)

    def command(self, command: proto.Command) -> None:
        for _ in self.execute(proto.Plan(command=command)):
            pass

    def table(self, relation: proto.Relation) -> pa.Table:
        return table_in(self.execute(proto.Plan(root=relation)))
