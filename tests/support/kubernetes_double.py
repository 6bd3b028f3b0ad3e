"""A stand-in for one namespace of a Kubernetes API server, for the answers that a healthy one-node
cluster never gives. Its pods are local processes. tests/clusters/kubernetes has the real thing."""

import base64
import contextlib
import http.server
import itertools
import json
import os
import signal
import subprocess
import threading
from urllib.parse import parse_qsl, urlsplit

from support import VONK, environment

PAGE = 1


def selected(pod, selector):
    key, value = selector.split("=")
    return pod["metadata"]["labels"].get(key) == value


class ApiServer(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.master = f"k8s://http://127.0.0.1:{self.server_port}"
        self.changed = threading.Condition()
        self.objects = {"pods": {}, "secrets": {}}
        self.made = []  # Every pod that there has been.
        self.history = []  # Of changes to pods. A version is a length of it.
        self.forgotten = 0  # Watches from before this version are gone.
        self.processes = {}
        self.on_pod = self.run  # What becomes of a new pod.
        self.events = []  # Of every pod.
        self.refuse = lambda method, kind, name: None  # Or a status.
        self.refusal = "refused by the test"
        self.nodes = None  # They may not be listed.
        self.token = None  # Or the one that it wants.
        self.numbers = itertools.count(1)
        self.closed = False
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        with self.changed:
            self.closed = True
            for name in list(self.objects["pods"]):
                self.delete("pods", name)
            self.changed.notify_all()
        self.shutdown()
        self.server_close()

    def left(self):
        with self.changed:
            return [name for named in self.objects.values() for name in named]

    def announce(self, kind, pod):
        pod["metadata"]["resourceVersion"] = str(len(self.history) + 1)
        self.history.append(json.loads(json.dumps({"type": kind, "object": pod})))
        self.changed.notify_all()

    def forget_history(self):
        with self.changed:
            self.history.append(None)
            self.forgotten = len(self.history)
            self.changed.notify_all()

    def set_state(self, pod, **state):
        with self.changed:
            status = {"name": pod["spec"]["containers"][0]["name"], "state": state}
            pod["status"]["containerStatuses"] = [status]
            self.announce("MODIFIED", pod)

    def run(self, pod):
        (container,) = pod["spec"]["containers"]
        variables = {}
        for each in container["env"]:
            if source := each.get("valueFrom", {}).get("secretKeyRef"):
                data = self.objects["secrets"][source["name"]]["data"]
                variables[each["name"]] = base64.b64decode(data[source["key"]]).decode()
        variables["SPARK_LOCAL_IP"] = pod["status"]["podIP"]
        variables["PATH"] = f"{VONK.parent}:{os.environ['PATH']}"
        self.processes[pod["metadata"]["name"]] = subprocess.Popen(
            container["args"], env=environment(variables), stdin=subprocess.DEVNULL
        )
        self.set_state(pod, running={})

    def end_process(self, name, how=signal.SIGTERM):
        if process := self.processes.pop(name, None):
            process.send_signal(how)
            process.wait()

    def create(self, kind, made):
        number = next(self.numbers)
        made["metadata"]["uid"] = f"uid-{number}"
        self.objects[kind][made["metadata"]["name"]] = made
        if kind == "pods":
            made["spec"]["nodeName"] = f"node-{number}"
            made["status"] = {"podIP": f"127.0.0.{number}"}
            self.made.append(made)
            self.announce("ADDED", made)
            self.on_pod(made)
        return made

    def delete(self, kind, name):
        gone = self.objects[kind].pop(name)
        if kind == "pods":
            self.end_process(name)
            self.announce("DELETED", gone)
        return gone

    def answer(self, method, kind, name, query, body):
        if kind == "nodes":
            return {"items": self.nodes}
        if kind == "events":
            return {"items": self.events}
        if method == "POST":
            return self.create(kind, json.loads(body))
        if name:
            return self.delete(kind, name) if method == "DELETE" else self.objects[kind][name]
        pods = [pod for pod in self.objects[kind].values() if selected(pod, query["labelSelector"])]
        if method == "DELETE":
            return {"items": [self.delete(kind, pod["metadata"]["name"]) for pod in pods]}
        start = int(query.get("continue", 0))
        metadata = {"resourceVersion": str(len(self.history))}
        if start + PAGE < len(pods):
            metadata["continue"] = str(start + PAGE)
        return {"metadata": metadata, "items": pods[start : start + PAGE]}


class Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def respond(self):
        url = urlsplit(self.path)
        kind, _, name = (
            url.path.removeprefix("/api/v1/").removeprefix("namespaces/default/").partition("/")
        )
        query = dict(parse_qsl(url.query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.changed, contextlib.suppress(ConnectionError):
            if self.server.token and self.headers["Authorization"] != f"Bearer {self.server.token}":
                self.send(401, {"kind": "Status", "message": "Unauthorized"})
            elif status := self.server.refuse(self.command, kind, name):
                self.send(status, {"kind": "Status", "message": self.server.refusal})
            elif kind == "nodes" and self.server.nodes is None:
                self.send(403, {"kind": "Status", "message": "nodes is forbidden"})
            elif "watch" in query:
                self.watch(int(query["resourceVersion"]), query["labelSelector"])
            elif name and name not in self.server.objects[kind]:
                self.send(404, {"kind": "Status", "message": f'{kind} "{name}" not found'})
            else:
                self.send(200, self.server.answer(self.command, kind, name, query, body))

    def watch(self, version, selector):
        server = self.server
        self.send_response(200)
        self.end_headers()
        while not server.closed and version >= server.forgotten:
            for change in server.history[version:]:
                if selected(change["object"], selector):
                    self.wfile.write(json.dumps(change).encode() + b"\n")
            version = len(server.history)
            server.changed.wait()
        self.wfile.write(b'{"type": "ERROR", "object": {"kind": "Status", "code": 410}}\n')

    do_GET = do_POST = do_DELETE = respond
