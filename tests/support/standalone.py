"""A standalone cluster of real processes, with a key and folders of its own."""

import json
import re
import urllib.error
import urllib.request
from pathlib import Path

from support import VONK, vonk, wait_for, write_program

OVER = {"FINISHED", "FAILED", "KILLED", "ERROR", "RELAUNCHING"}
_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, method="GET", body=None, headers=None):
    """The status and text of the answer."""
    request = urllib.request.Request(url, body, headers or {}, method=method)
    try:
        with _opener.open(request, timeout=60) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as answer:
        with answer:
            return answer.code, answer.read().decode()


def settings(values):
    return [f"--conf={key}={value}" for key, value in values.items()]


class Cluster:
    def __init__(self, processes, folder, host="127.0.0.1"):
        self.processes, self.folder, self.host = processes, Path(folder), host
        self.env = {"VONK_KEY_FILE": self.folder / "cluster.key"}
        self.token = self.vonk("key", "--token").stdout.strip()
        self.master = self.url = None
        self.workers = []

    def vonk(self, *arguments, env=None, **options):
        options.setdefault("cwd", self.folder)
        return vonk(*arguments, env={**self.env, **(env or {})}, **options)

    def start(self, *arguments, env=None, within=()):
        command = [*within, VONK, *arguments]
        return self.processes.start(*command, env={**self.env, **(env or {})}, cwd=self.folder)

    def start_master(self, conf=None, port=0):
        """The process gets `url`, `port`, `page` and `rest`, and becomes `self.master`."""
        ports = [f"--port={port}", "--webui-port=0", "--rest-port=0"]
        master = self.start("master", f"--host={self.host}", *ports, *settings(conf or {}))
        output = master.wait_for_output("the cluster's key")
        found = re.search(r"master at (\S+), page at (\S+), REST at (\S+)", output)
        master.url, master.page, master.rest = found.groups()
        master.port = int(master.url.rpartition(":")[2])
        master.conf = conf
        self.master, self.url = master, self.url or master.url
        return master

    def restart_master(self):
        self.master.kill()
        self.master.wait()
        return self.start_master(self.master.conf, self.master.port)

    def start_worker(self, cores=2, memory="4g", conf=None, host=None, **options):
        """The process gets `id`, `page` and `folder`."""
        folder = self.folder / f"work{len(self.workers)}"
        sizes = [f"--cores={cores}", f"--memory={memory}", f"--work-dir={folder}"]
        arguments = [*sizes, "--webui-port=0", *settings(conf or {}), self.url]
        worker = self.start("worker", *([f"--host={host}"] if host else []), *arguments, **options)
        found = re.search(r"(\S+) registered .* logs at (\S+)", worker.wait_for_output("logs at"))
        worker.id, worker.page = found.groups()
        worker.folder = folder
        self.workers.append(worker)
        return worker

    def call(self, url, method="GET", body=None):
        return fetch(url, method, body, {"Authorization": f"Bearer {self.token}"})

    def state(self, master=None):
        return json.loads(self.call(f"{(master or self.master).page}/json/")[1])

    def rest(self, method, route, body=None):
        """The status and JSON of the answer. A body that is not bytes is sent as JSON."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body).encode()
        path = route if route.startswith("/") else f"/v1/submissions/{route}"
        status, text = self.call(self.master.rest + path, method, body)
        return status, json.loads(text)

    def worker_state(self, worker):
        return next((w["state"] for w in self.state()["workers"] if w["id"] == worker.id), None)

    def children(self, worker, kind):
        """The worker's own list of its "executors" or "drivers"."""
        return json.loads(self.call(f"{worker.page}/json/")[1])[kind]

    def driver(self, driver_id):
        state = self.state()
        drivers = state["activedrivers"] + state["completeddrivers"]
        return next(driver for driver in drivers if driver["id"] == driver_id)

    def worker_of(self, driver_id):
        return next(w for w in self.workers if w.id == self.driver(driver_id)["worker"])

    def wait_for_end(self, driver_id):
        wait_for(lambda: self.driver(driver_id)["state"] in OVER, f"the end of {driver_id}", 120)
        return self.driver(driver_id)

    def log(self, driver_id, name="stdout"):
        return self.call(f"{self.master.page}/log/?driverId={driver_id}&logType={name}")[1]

    def program(self, source, name="program.py"):
        """Saves a program. One that starts with #! is made executable."""
        path = write_program(self.folder, source, name)
        if path.read_text().startswith("#!"):
            path.chmod(0o755)
        return path

    def start_app(self, program, *options, arguments=()):
        return self.start("submit", f"--master={self.url}", *options, program, *arguments)

    def submit_driver(self, program, *options, arguments=()):
        """Returns the id as soon as the master has acknowledged it."""
        submitter = self.start_app(program, "--deploy-mode=cluster", *options, arguments=arguments)
        output = submitter.wait_for_output("successfully submitted as")
        submitter.kill()
        return re.search(r"submitted as (\S+)", output)[1]

    def stop(self):
        """Every daemon that still runs must end cleanly, and leave nothing."""
        daemons = [p for p in self.processes.started if hasattr(p, "page") and p.poll() is None]
        for daemon in daemons:
            daemon.terminate()
        assert [daemon.wait(60) for daemon in daemons] == [0] * len(daemons)
        self.processes.assert_none_left("vonk executor")
