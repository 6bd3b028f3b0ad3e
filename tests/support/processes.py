"""Background processes that end with the test that started them."""

import contextlib
import os
import signal
import subprocess
import uuid
from pathlib import Path

from support import TAG_VARIABLE, environment, tagged_processes, wait_for


class Process(subprocess.Popen):
    """A process whose standard output and error go to the file `log`."""

    def __init__(self, command, log, **options):
        self.log = log
        options.setdefault("stdin", subprocess.DEVNULL)
        with open(log, "ab") as out:
            super().__init__(command, stdout=out, stderr=out, start_new_session=True, **options)

    def output(self):
        return self.log.read_text(errors="replace")

    def wait_for_output(self, text, timeout=60):
        """Returns the output so far, once it holds `text`."""
        wait_for(lambda: text in self.output() or self.poll() is not None, repr(text), timeout)
        assert text in self.output(), f"{self.args} ended without {text!r}:\n{self.output()}"
        return self.output()


class Processes:
    """Starts processes, and tracks all their descendants by a tag in the environment."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.tag = uuid.uuid4().hex
        self.started = []

    def start(self, *command, env=None, **options):
        log = self.folder / f"{len(self.started)}-{Path(command[0]).name}.log"
        env = environment({**(env or {}), TAG_VARIABLE: self.tag})
        self.started.append(Process([str(word) for word in command], log, env=env, **options))
        return self.started[-1]

    def alive(self, containing=""):
        """{pid: command line} of the tracked processes whose command line holds that text."""
        return {pid: line for pid, line in tagged_processes(self.tag).items() if containing in line}

    def assert_none_left(self, containing="", timeout=30):
        with contextlib.suppress(AssertionError):
            wait_for(lambda: not self.alive(containing), timeout=timeout)
        assert self.alive(containing) == {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill()
            process.wait()
            if output := process.output():
                print(f"--- {process.args}\n{output[-8000:]}")  # pytest shows it on failure.
        for pid in self.alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
