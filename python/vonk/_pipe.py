"""The task's side of `RDD.pipe`."""

from __future__ import annotations

import os
import select
import shlex
import subprocess
from collections.abc import Iterator
from itertools import islice

from vonk._compat import misuse

_RECORDS_PER_WRITE = 256
_READ_BYTES = 1 << 16


def through_command(
    records: Iterator[object], command: str, env: dict[str, str] | None, check: bool
) -> Iterator[str]:
    pipe = subprocess.PIPE
    with subprocess.Popen(shlex.split(command), 0, env=env or {}, stdin=pipe, stdout=pipe) as child:
        try:
            unfinished: list[bytes] = []
            for output in _exchange(child, records):
                lines, newline, rest = output.rpartition(b"\n")
                if newline:
                    yield from b"".join([*unfinished, lines]).decode().split("\n")
                    unfinished.clear()
                unfinished.append(rest)
            if last := b"".join(unfinished):
                yield last.decode()
        except BaseException:
            child.kill()
            raise
    if check and child.returncode:
        raise misuse(
            RuntimeError,
            "PIPE_FUNCTION_EXITED",
            f"the command {command!r} ended with status {child.returncode}",
        )


def _exchange(child: subprocess.Popen[bytes], records: Iterator[object]) -> Iterator[bytes]:
    """Feeds the command and reads from it on one thread, so that errors upstream fail the task."""
    assert child.stdin and child.stdout
    feed, drain = child.stdin.fileno(), child.stdout.fileno()
    os.set_blocking(feed, False)
    watched = {feed: select.POLLOUT, drain: select.POLLIN}
    poll = select.poll()
    for descriptor, events in watched.items():
        poll.register(descriptor, events)
    unsent = memoryview(b"")
    while watched:
        for descriptor, _ in poll.poll():
            if descriptor == drain:
                output = os.read(drain, _READ_BYTES)
                finished = not output
                yield output
            else:
                unsent = unsent or memoryview(_next_lines(records))
                finished = not unsent
                try:
                    unsent = unsent[os.write(feed, unsent) :]
                except BlockingIOError:
                    pass
                except BrokenPipeError:
                    finished = True  # Like `head`, it wants no more.
            if finished:
                poll.unregister(descriptor)
                del watched[descriptor]
                if descriptor == feed:
                    child.stdin.close()


def _next_lines(records: Iterator[object]) -> bytes:
    texts = map(str, islice(records, _RECORDS_PER_WRITE))
    return "".join([text.rstrip("\n") + "\n" for text in texts]).encode()
