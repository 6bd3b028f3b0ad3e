"""What tasks use to misbehave on cue. Runners import this, so it stays light."""

import os
import signal
import time


def first_time(folder, name):
    """True for the first caller with that name, in whichever process."""
    try:
        os.close(os.open(os.path.join(folder, name), os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


def note(folder, name, value=""):
    """Leaves a line that `notes` finds."""
    with open(os.path.join(folder, name), "a") as file:
        file.write(f"{value}\n")


def notes(folder, name):
    try:
        with open(os.path.join(folder, name)) as file:
            return file.read().splitlines()
    except FileNotFoundError:
        return []


def await_notes(folder, name, count=1):
    deadline = time.monotonic() + 120
    while len(notes(folder, name)) < count:
        assert time.monotonic() < deadline, f"nobody noted {name}"
        time.sleep(0.005)


def hang():
    while True:
        time.sleep(60)


def executor_pid():
    """Within a task: a runner's parent is its template, whose parent is the executor."""
    with open(f"/proc/{os.getppid()}/stat") as file:
        return int(file.read().rpartition(")")[2].split()[1])


def executor_option(name):
    with open(f"/proc/{executor_pid()}/cmdline") as file:
        words = file.read().split("\0")
    return words[words.index(name) + 1]


def kill_own_executor():
    os.kill(executor_pid(), signal.SIGKILL)
    hang()


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
