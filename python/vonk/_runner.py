"""The Python side of a runner. The engine calls these hooks; see python/ext/runner.c."""

from __future__ import annotations

import faulthandler
import gc
import marshal
import os
import sys

from vonk import (
    _codec,  # noqa: F401  Imported once here, rather than in each runner.
    _core,
    _launch,
    _reductions,  # noqa: F401  Likewise.
    _task,
    _values,
)
from vonk._stdlib import signal


def main() -> None:
    # Tables of pairs are large and long-lived, and the collector would walk them again and again.
    gc.set_threshold(50_000, 20, 100)
    gc.freeze()
    # What a task prints must be seen while it runs, and even if it is then killed.
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    _core.serve(sys.modules[__name__], _launch.IDENTITY)


def start(setup: bytes) -> None:
    aliased, drivers_path = marshal.loads(setup)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.register_at_fork(after_in_child=_task.become_child)
    os.environ["SPARK_LOCAL_DIRS"] = _core.task_local_folder()
    if aliased:
        _launch.as_pyspark()
    sys.path.insert(1, _core.task_files_folder())
    sys.path += [entry for entry in drivers_path if entry not in sys.path and os.path.exists(entry)]


add_code = _launch.add_to_path


def forget_broadcast(number: int) -> None:
    _task.broadcasts.pop(number, None)
    _values.classes_by_token.pop(number, None)


def trace_on_signal(number: int, fd: int) -> None:
    # Other threads keep running meanwhile, so their frames cannot be read safely.
    faulthandler.register(number, fd, all_threads=False)


def _flush_output() -> None:
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except Exception:
        pass  # The task closed or replaced them.


def end_fork(error: BaseException | None) -> None:
    """An exception ends a process that a task forked as it would end a program."""
    _flush_output()
    if error is None:
        return
    code = error.code if isinstance(error, SystemExit) else describe(error).decode()
    if code is None or isinstance(code, int):
        os._exit(code or 0)
    print(code, file=sys.stderr, flush=True)
    os._exit(1)


def end_task(succeeded: bool) -> bytes | None:
    """Leaves nothing of the task behind, and returns its accumulator updates."""
    _flush_output()
    try:
        return _core.encode([*_task.updates.items()]) if succeeded and _task.updates else None
    finally:
        _task.updates.clear()
        _task.tokens.clear()


def describe(error: BaseException) -> bytes:
    """The exception as Python prints it, from the first frame of the user's own."""
    import traceback

    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_launch.PACKAGE + os.sep):
        frames = frames.tb_next
    lines = traceback.format_exception(type(error), error, frames or error.__traceback__)
    return "".join(lines).rstrip().replace("\0", "\\0").encode(errors="backslashreplace")
