"""What the end-to-end tests share: running `vonk`, waiting, and finding stray processes."""

import os
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"  # Outside data. Only tests/slow may need it.
VONK = Path(sys.executable).with_name("vonk")
TAG_VARIABLE = "VONK_TEST_TAG"


def environment(changes=None):
    """This process's environment with `changes` applied. A value of None removes the variable."""
    merged = {**os.environ, **(changes or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(*command, check=True, env=None, timeout=120, **options):
    """Runs a command to its end, capturing text. With `check`, it must exit with status 0."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(
        [str(word) for word in command],
        env=environment(env),
        timeout=timeout,
        capture_output=True,
        text=True,
        errors="replace",
        **options,
    )
    assert not check or done.returncode == 0, (
        f"{done.args} ended with status {done.returncode}\n{done.stdout}\n{done.stderr}"
    )
    return done


def vonk(*arguments, **options):
    return run(VONK, *arguments, **options)


def write_program(folder, source, name="program.py"):
    path = Path(folder) / name
    path.write_text(textwrap.dedent(source))
    return path


def submit(folder, source, *submit_options, arguments=(), **options):
    """Saves Python source in `folder` and runs it there with `vonk submit`."""
    options.setdefault("cwd", folder)
    return vonk("submit", *submit_options, write_program(folder, source), *arguments, **options)


def wait_for(condition, what="the condition", timeout=60):
    """Polls until `condition()` is true, and returns its value."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what} after {timeout} s"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value


def free_port():
    """A loopback port that was free just now. Prefer port 0 where the server reports its choice."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def port_is_open(port, host="127.0.0.1"):
    with socket.socket() as client:
        return client.connect_ex((host, port)) == 0


def tagged_processes(tag):
    """The live processes that inherited `tag`, as {pid: command line}."""
    mark = f"{TAG_VARIABLE}={tag}".encode()
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if mark in (entry / "environ").read_bytes().split(b"\0"):
                words = (entry / "cmdline").read_bytes().replace(b"\0", b" ")
                found[int(entry.name)] = words.decode(errors="replace").strip()
        except OSError:
            pass  # It ended, or is another user's.
    return found
