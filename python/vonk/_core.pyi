"""The engine (python/ext). Arguments are positional, and callers have checked them."""

from collections.abc import Callable, Collection, Iterator
from types import ModuleType
from typing import Any, Generic, NoReturn, TypeAlias, TypeVar, final

from typing_extensions import Self

_T = TypeVar("_T")
_Conf: TypeAlias = dict[str, str]
_Addresses: TypeAlias = list[tuple[str, str]]  # (resource, address)

VERSION: str
SPARK_VERSION: str
PARTITION_LIMIT: int

# These mirror the enumerations of plan/plan.h, fs/input.h, fs/output.h and driver/.
STEP_MAP: int
STEP_FILTER: int
STEP_FLAT_MAP: int
STEP_MAP_VALUES: int
STEP_FLAT_MAP_VALUES: int
STEP_KEY_BY: int
STEP_AS_KEY: int
STEP_KEYS: int
STEP_VALUES: int
STEP_PARTITION: int
STEP_INDEXED_PARTITION: int
PLACE_HASH: int
PLACE_FUNCTION: int
PLACE_RANGE: int
PLACE_EVENLY: int
GROUP_VALUES: int
GROUP_SIDES: int
JOIN_INNER: int
JOIN_LEFT: int
JOIN_RIGHT: int
JOIN_FULL: int
JOIN_SUBTRACT: int
JOIN_INTERSECT: int
ENTRY_TEXT: int
ENTRY_BYTES: int
ENTRY_NAMED_TEXT: int
ENTRY_NAMED_BYTES: int
ENTRY_WRITABLES: int
INPUT_LINES: int
INPUT_SQL_LINES: int
INPUT_WHOLE_TEXT: int
INPUT_WHOLE_BINARY: int
INPUT_FIXED_RECORDS: int
INPUT_SEQUENCE: int
INPUT_PICKLES: int
OUTPUT_TEXT: int
OUTPUT_SEQUENCE: int
OUTPUT_PICKLES: int
JOB_COLLECT: int
JOB_COUNT: int
CANCEL_GROUP: int
CANCEL_TAG: int
CANCEL_ALL: int
FILE_PLAIN: int
FILE_TREE: int
FILE_CODE: int
FILE_ARCHIVE: int

class ResultIterable(Generic[_T]):
    data: Collection[_T]
    def __new__(cls, data: Collection[_T]) -> Self: ...
    def __iter__(self) -> Iterator[_T]: ...
    def __len__(self) -> int: ...
    @property
    def maxindex(self) -> int: ...

def portable_hash(x: Any, /) -> int: ...
def encode(records: list[Any], /) -> bytes: ...
def decode(blocks: bytes, /) -> list[Any]: ...
def launch_conf() -> _Conf: ...
def advise(settings: _Conf, /) -> None:
    """Warns of those that have no effect."""

def set_log_level(level: str, /) -> None: ...
def is_logged(level: str, /) -> bool: ...
def log(level: str, message: str, /) -> None: ...

# driver.c

@final
class Driver:
    def stop(self, succeeded: bool, /) -> None: ...
    def describe(self) -> tuple[_Conf, str, int, str, str]:
        """The settings, application id, start time, files folder and scratch folder."""
    def ui_url(self) -> str | None: ...
    def capacity(self) -> tuple[int, int, int]:
        """Executors, task slots and the default parallelism."""
    def reserve_id(self) -> int: ...
    def cancel(self, scope: int, name: str | None, /) -> None: ...
    def take_accumulators(self) -> list[bytes]: ...
    def broadcast(self, value: bytes, /) -> tuple[int, str]:
        """Its id, and the file that holds it."""
    def drop_broadcast(self, id: int, destroy: bool, /) -> None: ...
    def add_file(self, kind: int, source: str, /) -> None: ...
    def list_files(self, kind: int, /) -> list[str]: ...
    def add_profile(
        self,
        task_only: bool,
        executor_cores: int,
        executor_memory_bytes: int,
        task_cpus: int,
        needs: list[tuple[str, int, float]],
        /,
    ) -> int: ...
    def resources(self) -> _Addresses: ...

def warm_up(argv: list[str], env: list[str], /) -> None: ...
def start(
    conf: _Conf, argv: list[str], env: list[str], identity: str, setup: bytes, vonk: str, /
) -> Driver: ...

# node.c and sources.c

@final
class Node:
    def chain(self, steps: bytes, functions: bytes, barrier: bool, /) -> Node: ...
    def coalesce(self, partitions: int, /) -> Node: ...
    def prefer(self, locations: list[list[str]], /) -> Node: ...
    def zip(self, right: Node, /) -> Node: ...
    def cartesian(self, right: Node, /) -> Node: ...
    def shuffle(
        self, partitions: int, placement: int, function: bytes, bounds: bytes, descending: bool, /
    ) -> Node: ...
    def combine(self, functions: bytes, partial: bool, /) -> Node: ...
    def sort(self, function: bytes, descending: bool, /) -> Node: ...
    def partitions(self) -> int: ...
    def introduce(self, reserved_id: int, call_site: str, /) -> int:
        """For a node that no job has seen. Returns its id, which -1 leaves as it is."""
    def label(self, profile: int, name: str | None, /) -> None: ...
    def persist(self, memory: bool, disk: bool, replication: int, /) -> None: ...
    def checkpoint(self, folder: str | None, /) -> None: ...
    def checkpoint_state(self) -> tuple[bool, str | None]: ...

def union(parents: list[Node], merged: bool, /) -> Node: ...
def group(parents: list[Node], grouping: int, /) -> Node: ...
def collection(driver: Driver, records: list[Any], ends: list[int], /) -> Node: ...
def integers(driver: Driver, start: int, step: int, count: int, partitions: int, /) -> Node: ...
def files(
    driver: Driver,
    paths: str,
    format: int,
    new_api: bool,
    form: int,
    min_partitions: int,
    parallelism: int,
    record_length: int,
    changes: _Conf,
    /,
) -> Node: ...
def input_format(class_name: str, /) -> tuple[int, bool]:
    """An INPUT_ constant, and whether the class is of Hadoop's new API."""

# job.c

@final
class Job:
    def wait(self, timeout_ms: int, /) -> list[Any] | None:
        """Once it has ended, each partition's records or count. Raises if it failed."""
    def cancel(self, reason: str, patience_ms: int, /) -> None: ...
    def input_version(self) -> int: ...
    def check_inputs(self, earlier_version: int, /) -> int: ...
    def id(self) -> int: ...

def submit(
    node: Node, properties: _Conf, kind: int, partitions: list[int] | None, limit: int, /
) -> Job: ...
def save(
    node: Node,
    properties: _Conf,
    path: str,
    format: int,
    new_api: bool,
    pairs: bool,
    codec: str | None,
    key_class: str | None,
    value_class: str | None,
    changes: _Conf,
    /,
) -> Job: ...
def output_format(class_name: str, /) -> tuple[int, bool]: ...

# status.c

def jobs(driver: Driver, /) -> list[tuple[int, str | None, str | None, bool]]:
    """Each job's id, group and tags, and whether it is running."""

def active_stages(driver: Driver, /) -> list[int]: ...
def job_info(driver: Driver, id: int, /) -> tuple[int, list[int], str] | None: ...
def stage_info(driver: Driver, id: int, /) -> tuple[int, int, str, int, int, int, int] | None: ...
def executors(driver: Driver, /) -> list[tuple[str, int, int]]:
    """Each one's host, port and running tasks. The driver is among them."""

def cached_blocks(driver: Driver, rdd: int, /) -> list[tuple[int, int, int]]:
    """Each copy's partition, bytes in memory and bytes on disk."""

def progress(driver: Driver, job: int, /) -> list[tuple[int, str, int, int, int, str]]:
    """Each active stage's id, name, tasks in all, done and running, and why it waits."""

def send_events(driver: Driver, receiver: Callable[[bytes], object], /) -> None:
    """Once. Later events go to `receiver` as lines of the event log, on a thread of the engine."""

def flush_events(driver: Driver, /) -> None: ...

# storage.c

# The path in full, and for each find its path, size, time in ms and whether it is a folder.
_Found: TypeAlias = tuple[str, list[tuple[str, int, int, bool, bytes]]]

def fs_stat(settings: _Conf, path: str, /) -> _Found: ...
def fs_list(settings: _Conf, folder: str, /) -> _Found: ...
def fs_glob(settings: _Conf, pattern: str, /) -> _Found: ...
def fs_make_folders(settings: _Conf, path: str, /) -> _Found: ...
def fs_delete(settings: _Conf, path: str, /) -> _Found: ...
def fs_rename(settings: _Conf, path: str, goal: str, /) -> _Found: ...
def fs_copy(settings: _Conf, file: str, goal: str, /) -> _Found: ...
def fs_qualify(settings: _Conf, path: str, /) -> _Found: ...

# runner.c

def serve(hooks: ModuleType, identity: str, /) -> NoReturn: ...
def is_runner() -> bool: ...
def task_id() -> int | None: ...
def task_facts() -> tuple[int, int, int, int, _Conf, _Addresses, list[str]]:
    """The stage, partition, attempt, CPUs, properties, resources and barrier peers."""

def task_files_folder() -> str: ...
def task_local_folder() -> str: ...
def task_broadcast(id: int, /) -> str: ...
def task_barrier(gather: bool, message: bytes, /) -> list[bytes]: ...

# compiled/load.c

def compiler_vocabulary() -> tuple[str, str]:
    """The names of the machine's instructions and of its builtins, in order, between spaces."""

# lang/reductions.c. These are for tasks.

def sum_numbers(records: Iterator[Any], /) -> tuple[int | float, tuple[Any, ...]]:
    """What `sum` makes of the leading numbers, and the record that ended them, if one did."""

def fold(records: Iterator[Any], function: Callable[[Any, Any], Any], /, *first: Any) -> list[Any]:
    """`[reduce(function, records, *first)]`, or an empty list if there is nothing to reduce."""

def contenders(
    records: Iterator[_T], key: Callable[[_T], Any] | None, count: int, largest: bool, /
) -> Iterator[tuple[Any, _T]]:
    """(key, record) for the records, less some that cannot be among the `count` best."""

# loops.c

def one_field_tuple(cls: type[_T], attributes: dict[str, Any], value: Any, /) -> _T:
    """An instance of a subclass of tuple, with `attributes` itself as its __dict__."""

def moments(values: Iterator[Any], /) -> tuple[int, float, float, float, float, tuple[Any, ...]]:
    """The count, mean, squared deviations, minimum and maximum of plain ints and floats.

    It stops at a value of any other type, which the last member then holds.
    """

def draw_keys(
    pairs: Iterator[Any], random: Callable[[], float], wanted: float, fraction: float, /
) -> tuple[int, list[tuple[float, Any]]]:
    """Counts the pairs and draws a lot for each.

    Keeps (lot, key) where the lot is below `fraction` and below `wanted` / the count so far.
    """

def sketch(hashes: Iterator[int], bits: int, /) -> bytes:
    """The 2 ** bits registers of a HyperLogLog."""

# file_streams.c

@final
class Source:
    def read(self, size: int, /) -> bytes:
        """Fewer only where the stream ends."""
    def close(self) -> None: ...

@final
class Output:
    def ticket(self) -> bytes: ...
    def commit(self, receipts: list[bytes], /) -> None: ...
    def close(self) -> None:
        """Unless it was committed, this removes all that its parts wrote."""

@final
class Part:
    def write(self, data: bytes, /) -> None: ...
    def finish(self) -> bytes:
        """Its receipt."""
    def close(self) -> None: ...

_Listed: TypeAlias = tuple[str, int, bytes]  # A file's path, size and version.

def fs_sample(file: _Listed, /) -> bytes:
    """A version that can tell a local file that has grown from one that was written anew."""

def fs_open(settings: _Conf, file: _Listed, start: int, size: int, unpack: bool, /) -> Source:
    """A negative size reads to the end. A file that has been cut or replaced is an error."""

def fs_is_packed(path: str, /) -> bool: ...
def begin_output(settings: _Conf, path: str, codec: str, tag: str, /) -> Output: ...
def open_part(settings: _Conf, ticket: bytes, name: str, attempt: int, /) -> Part: ...

# columns.c

def rows_of_columns(
    cls: type[_T], attributes: dict[str, Any], columns: list[Any], count: int, /
) -> list[_T]:
    """Instances of a subclass of tuple. A column is a list, or a type and an ArrowArray capsule."""

def column_of_rows(rows: list[Any], width: int, index: int, type: str, /) -> list[bytes] | None:
    """Arrow's buffers, or None unless every row and its value are plainly what they should be."""
