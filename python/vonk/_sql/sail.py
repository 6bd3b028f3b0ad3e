"""Sail's process, as its driver sees it. There is one for each SparkContext that runs a query.

It serves on a Unix socket in a private folder, and on no port: see python/sail_gate/gate.c.
"""

from __future__ import annotations

import json
import os
import pickle
import socket
import subprocess
import sys
import tempfile
import threading
from typing import TYPE_CHECKING, Any

from vonk import _launch, accumulators
from vonk._sql import installed, settings
from vonk.errors import VonkError

if TYPE_CHECKING:
    from vonk._engine import Engine
    from vonk.broadcast import Broadcast

_GATE = os.path.join(os.path.dirname(__file__), "sail_gate.so")
# The first entry is the working folder, whose modules the driver may never have meant to run.
_PROGRAM = (
    "import sys; sys.path[:] = [*filter(None, sys.path), *{!r}]; "
    "import vonk._sql.sail_main as m; m.main()"
)
_EXIT_PATIENCE_S = 2
_NEVER_S = 100 * 365 * 86400
_CATALOG = (
    '[{name="spark_catalog", type="memory", initial_database=["default"], '
    'initial_database_comment="default database"}]'
)

_running: dict[Engine, Sail] = {}
_starting = threading.Lock()


def _environment(folder: str, memory: int) -> dict[str, str]:
    dropped = ("SAIL_", "VONK_SUBMITTED")  # With the second, it would start runners of its own.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(dropped)}
    return inherited | {
        "PYTHONHASHSEED": _launch.hash_seed(),
        "RUST_LOG": os.environ.get("RUST_LOG", "off"),
        "AWS_EC2_METADATA_DISABLED": "true",
        "SAIL_CATALOG__LIST": _CATALOG,
        "SAIL_CATALOG__DEFAULT_CATALOG": "spark_catalog",
        # With more, Sail deals rows out to threads, and `first`, `limit` and `collect_list` vary.
        "SAIL_EXECUTION__DEFAULT_PARALLELISM": "1",
        "SAIL_EXECUTION__COLLECT_STATISTICS": "false",
        "SAIL_RUNTIME__MEMORY_POOL__TYPE": "fair",
        "SAIL_RUNTIME__MEMORY_POOL__FAIR__MAX_SIZE": str(memory),
        "SAIL_RUNTIME__STACK_SIZE": str(256 << 20),  # It recurses over plans.
        "SAIL_RUNTIME__TEMPORARY_FILES__PATHS": json.dumps([folder], ensure_ascii=False),
        "SAIL_RUNTIME__TEMPORARY_FILES__MAX_SIZE": str(1 << 60),
        "SAIL_SPARK__SESSION_TIMEOUT_SECS": str(_NEVER_S),
        "SAIL_TELEMETRY__EXPORTER__SYSTEM__ENABLED": "false",
    }


class Sail:
    """Any thread may use it. It can be called at once: connections wait until it is ready."""

    @staticmethod
    def of(engine: Engine) -> Sail:
        with _starting:
            engine.driver  # noqa: B018  It refuses a stopped context.
            if engine not in _running:
                _running[engine] = Sail(engine)
                engine.at_stop.append(lambda: _running.pop(engine)._stop())
            return _running[engine]

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._asking = threading.Lock()
        self.memory = settings.sail_memory(engine.conf)
        self.folder = tempfile.mkdtemp(prefix="sql-", dir=engine.scratch_folder)  # Mode 0700.
        self._folder_fd = os.open(self.folder, os.O_PATH)
        path = f"/proc/self/fd/{self._folder_fd}/socket"  # A socket's path must be short.
        self.address = f"unix:{path}"
        ours, theirs = socket.socketpair()
        with socket.socket(socket.AF_UNIX) as listener, theirs, open(_GATE, "rb") as gate:
            listener.bind(path)
            listener.listen()
            listener.setblocking(False)
            passed = (listener.fileno(), theirs.fileno(), gate.fileno())
            homes = [*map(os.path.dirname, (_launch.PACKAGE, str(installed.client_folder())))]
            environment = _environment(self.folder, self.memory)
            # By its descriptor, since the variable cannot hold a path with a space.
            preloads = f"/proc/self/fd/{gate.fileno()} {os.environ.get('LD_PRELOAD', '')}"
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-c",
                    _PROGRAM.format(homes),
                    *map(str, (*passed[:2], os.getpid())),
                ],
                env=environment | {"LD_PRELOAD": preloads},
                stdin=subprocess.DEVNULL,
                pass_fds=passed,
                start_new_session=True,  # Ctrl-C is for the driver.
            )
        with ours:
            self._control = ours.makefile("rwb")

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._folder_fd)

    def failure(self) -> VonkError | None:
        """After a call was cut off: what to raise if that is because the process has ended."""
        try:
            status = self._process.wait(_EXIT_PATIENCE_S)
        except subprocess.TimeoutExpired:
            return None
        if self._engine.stopped:
            return VonkError("this SparkContext has been stopped")
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return VonkError(
            f"Sail, which runs the queries, {how}. It may have run out of memory, or a UDF may "
            "have ended it. RDDs still work; for DataFrames, stop the session and start another"
        )

    def _ask(self, *request: object) -> Any:
        number = os.urandom(8)  # Ctrl-C may have left an earlier answer unread.
        with self._asking:
            try:
                self._control.write(pickle.dumps((number, *request)))
                self._control.flush()
                while (answer := pickle.load(self._control))[0] != number:
                    pass
            except (OSError, EOFError) as error:
                raise self.failure() or error from None
        return answer[1]

    def broadcasts(self) -> list[Broadcast[Any]]:
        """All that are live. A plan with a pickled function may need any of them."""
        live = (known() for known in [*self._engine.broadcasts.values()])
        return [each for each in live if each and not each._destroyed]

    def equip(self) -> None:
        """Gives users' functions what a task has: modules, added files and broadcasts."""
        engine = self._engine
        broadcasts = {each.id: each._path for each in self.broadcasts()}
        variables = {
            key.removeprefix("spark.executorEnv."): value
            for key, value in engine.conf.items()
            if key.startswith("spark.executorEnv.")
        }
        path = [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]
        self._ask("equip", path, variables, engine.files_folder, broadcasts)

    def collect_accumulators(self, succeeded: bool) -> None:
        updates = self._ask("take_updates")
        if succeeded and updates:
            accumulators._merge(updates)
