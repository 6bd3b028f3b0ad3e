"""The program of Sail's process. Users' functions run here, and see it as one long task."""

from __future__ import annotations

import ctypes
import importlib
import os
import pickle
import socket
import sys

from vonk import _core, _launch, _task


class _Task:
    """Its public methods are what `sail.Sail` can ask for."""

    def __init__(self) -> None:
        self._files_folder = ""
        self._broadcasts: dict[int, str] = {}
        vars(_core).update(
            is_runner=lambda: True,
            task_broadcast=lambda number: self._broadcasts[number],
            task_files_folder=lambda: self._files_folder,
        )

    def equip(
        self, path: list[str], variables: dict[str, str], files: str, broadcasts: dict[int, str]
    ) -> None:
        sys.path[:] = dict.fromkeys([_launch.ALIAS, *path, *sys.path])
        importlib.invalidate_caches()
        os.environ.update(variables)
        self._files_folder, self._broadcasts = files, broadcasts
        for freed in _task.broadcasts.keys() - broadcasts.keys():
            del _task.broadcasts[freed]

    def take_updates(self) -> bytes | None:
        updates = [_task.updates.popitem() for _ in range(len(_task.updates))]
        return _core.encode(updates) if updates else None


def main() -> None:
    listener, control, driver = map(int, sys.argv[1:])
    os.environ["LD_PRELOAD"] = os.environ["LD_PRELOAD"].partition(" ")[2]
    # The name is found only if the gate was preloaded, so Sail never starts without it.
    if number := ctypes.CDLL(None).vk_gate_arm(listener, driver):
        raise OSError(number, os.strerror(number))
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    _launch.as_pyspark()
    task = _Task()

    from pysail.spark import SparkConnectServer

    server = SparkConnectServer()
    server.start()

    os.set_inheritable(control, False)
    with socket.socket(fileno=control).makefile("rwb") as stream:
        while stream.peek(1):
            number, name, *arguments = pickle.load(stream)
            stream.write(pickle.dumps((number, getattr(task, name)(*arguments))))
            stream.flush()
    os._exit(0)
