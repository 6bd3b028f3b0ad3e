"""A stand-in for a Mesos master and its agents, written from the documentation of the v1 scheduler
HTTP API and of the operator API's GET_AGENTS. It runs tasks as real processes, and records every
call that breaks the protocol."""

import base64
import contextlib
import http.server
import json
import os
import queue
import signal
import subprocess
import threading
import time
import uuid
from dataclasses import dataclass, field

from support import environment

AGENT = {"cpus": 4.0, "mem": 8192.0}
ENDED = {"TASK_FINISHED", "TASK_FAILED", "TASK_KILLED", "TASK_LOST", "TASK_ERROR"}


@dataclass
class Task:
    agent: str
    resources: dict
    process: subprocess.Popen | None = None
    latest: dict = field(default_factory=dict)
    unacknowledged: list = field(default_factory=list)  # Only the first has been sent.


@dataclass
class Framework:
    id: str
    info: dict
    stream_id: str = ""
    events: queue.Queue | None = None  # While it is connected.
    left_at: float = 0
    suppressed: bool = False
    tasks: dict = field(default_factory=dict)
    refused_until: dict = field(default_factory=dict)

    def send(self, kind, body=None):
        if self.events:
            self.events.put({"type": kind, kind.lower(): body} if body else {"type": kind})

    def disconnect(self):
        if self.events:
            self.events.put(None)
        self.events, self.left_at = None, time.monotonic()


def scalars(amounts, **more):
    return [
        {"name": name, "type": "SCALAR", "scalar": {"value": amount}, **more}
        for name, amount in amounts.items()
    ]


def description(zone):
    attribute = {"name": "zone", "type": "TEXT", "text": {"value": zone}}
    return {"hostname": "node1", "attributes": [attribute]}


class Refusal(Exception):
    """Its arguments are an HTTP status and a text."""


class Master(http.server.ThreadingHTTPServer):
    def __init__(self, folder, leader=None):
        super().__init__(("10.77.0.1", 0), Handler)
        self.address = f"10.77.0.1:{self.server_port}"
        self.folder, self.leader = folder, leader
        self.lock = threading.RLock()
        self.frameworks, self.removed, self.offers = {}, set(), {}
        self.credentials = None  # "principal:secret", to require it.
        self.throttled_calls = 0
        self.lists_agents = self.makes_offers = True
        self.violations, self.kills = [], []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def remove_frameworks(self):
        with self.lock:
            for framework in list(self.frameworks.values()):
                self.on_teardown(framework, None)

    def close(self):
        self.shutdown()
        self.server_close()

    def service_actions(self):
        with self.lock:
            for framework in list(self.frameworks.values()):
                self.reap(framework)
                patience = framework.info.get("failover_timeout", 0)
                if framework.events and not framework.suppressed and self.makes_offers:
                    self.make_offers(framework)
                elif not framework.events and time.monotonic() - framework.left_at > patience:
                    self.on_teardown(framework, None)

    def free_on(self, agent):
        tasks = [task for each in self.frameworks.values() for task in each.tasks.values()]
        live = [t for t in tasks if t.agent == agent and t.latest["state"] not in ENDED]
        return {name: AGENT[name] - sum(t.resources[name] for t in live) for name in AGENT}

    def is_on_offer(self, agent):
        return any(agent == held[1] and held[0].events for held in self.offers.values())

    def agents(self):
        self.service_actions()
        for zone in "ab":
            free = self.free_on(f"agent-{zone}")
            yield {
                "active": True,
                "agent_info": description(zone),
                "total_resources": scalars(AGENT),
                "allocated_resources": scalars({name: AGENT[name] - free[name] for name in AGENT}),
                "offered_resources": scalars(free if self.is_on_offer(f"agent-{zone}") else {}),
            }

    def make_offers(self, framework):
        offers = []
        for zone in "ab":
            agent = f"agent-{zone}"
            free, refused = self.free_on(agent), framework.refused_until.get(agent, 0)
            if self.is_on_offer(agent) or not free["cpus"] or time.monotonic() < refused:
                continue
            resources = scalars(free, allocation_info={"role": framework.info["roles"][0]})
            offers.append(
                {
                    "id": {"value": uuid.uuid4().hex},
                    "agent_id": {"value": agent},
                    "resources": [{"name": "ports", "type": "RANGES", "ranges": {}}, *resources],
                    **description(zone),
                }
            )
            self.offers[offers[-1]["id"]["value"]] = (framework, agent)
        if offers:
            framework.send("OFFERS", {"offers": offers})

    def update(self, framework, task_id, state, **more):
        task = framework.tasks[task_id]
        ids = {"task_id": {"value": task_id}, "agent_id": {"value": task.agent}}
        task.latest = {**ids, "state": state, **more}
        token = base64.b64encode(uuid.uuid4().bytes).decode()
        task.unacknowledged.append({**task.latest, "uuid": token})
        if len(task.unacknowledged) == 1:
            framework.send("UPDATE", {"status": task.unacknowledged[0]})

    def reap(self, framework):
        for task_id, task in framework.tasks.items():
            if task.latest["state"] in ENDED or (code := task.process.poll()) is None:
                continue
            how = f"exited with status {code}"
            if code < 0:
                how = f"terminated with signal {signal.strsignal(-code)}"
            state = "TASK_FAILED" if code else "TASK_FINISHED"
            self.update(framework, task_id, state, message=f"Command {how}")

    def subscribe(self, call):
        info = call["subscribe"]["framework_info"]
        assert info["user"] and info["name"] and call.get("framework_id") == info.get("id")
        framework = Framework(info.get("id", {}).get("value") or f"{uuid.uuid4()}-0001", info)
        error = "Framework has been removed" if framework.id in self.removed else None
        if info["roles"] == ["unknown"]:
            error = "Roles { unknown } are not present in the master's --roles"
        if not error:
            framework = self.frameworks.setdefault(framework.id, framework)
        framework.disconnect()
        self.offers = {key: held for key, held in self.offers.items() if held[0] is not framework}
        framework.events, framework.stream_id = queue.Queue(), str(uuid.uuid4())
        framework.suppressed, framework.refused_until = False, {}
        if error:
            framework.send("ERROR", {"message": error})
        else:
            framework.send("SUBSCRIBED", {"framework_id": {"value": framework.id}})
        return framework

    def dispatch(self, call, stream_id):
        if self.throttled_calls:
            self.throttled_calls -= 1
            raise Refusal(503, "try again")
        framework = self.frameworks.get(call["framework_id"]["value"])
        if not framework or not framework.events or stream_id != framework.stream_id:
            raise Refusal(403, "Framework is not subscribed")
        kind = call["type"].lower()
        getattr(self, f"on_{kind}")(framework, call.get(kind))

    def on_decline(self, framework, details):
        _, agent = self.offers.pop(details["offer_ids"][0]["value"], (None, None))
        framework.refused_until[agent] = time.monotonic() + details["filters"]["refuse_seconds"]
        return agent

    def on_accept(self, framework, details):
        agent = self.on_decline(framework, details)
        for info in details["operations"][0]["launch"]["task_infos"] if agent else []:
            task_id, command = info["task_id"]["value"], info["command"]
            wanted = {part["name"]: part["scalar"]["value"] for part in info["resources"]}
            assert info["agent_id"]["value"] == agent and task_id not in framework.tasks
            assert all("allocation_info" in part for part in info["resources"])
            assert all(wanted[name] <= free for name, free in self.free_on(agent).items())
            assert command["shell"] is False
            framework.tasks[task_id] = task = Task(agent, wanted)
            try:
                task.process = self.launch(command)
                self.update(framework, task_id, "TASK_STARTING")
                self.update(framework, task_id, "TASK_RUNNING")
            except OSError as error:
                self.update(
                    framework, task_id, "TASK_FAILED", message=f"Failed to execute: {error}"
                )

    def launch(self, command):
        sandbox = self.folder / f"sandbox-{uuid.uuid4().hex}"
        sandbox.mkdir()
        variables = {each["name"]: each["value"] for each in command["environment"]["variables"]}
        return subprocess.Popen(
            command["arguments"],
            executable=command["value"],
            cwd=sandbox,
            env=environment(variables),
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )

    def on_acknowledge(self, framework, details):
        waiting = framework.tasks[details["task_id"]["value"]].unacknowledged
        if waiting and waiting[0]["uuid"] == details["uuid"]:
            del waiting[0]
            if waiting:
                framework.send("UPDATE", {"status": waiting[0]})

    def on_reconcile(self, framework, details):
        for asked in details["tasks"]:
            task = framework.tasks.get(asked["task_id"]["value"])
            lost = {**asked, "state": "TASK_LOST", "message": "Reconciliation: Task is unknown"}
            framework.send("UPDATE", {"status": task.latest if task else lost})
            if task and task.unacknowledged:
                framework.send("UPDATE", {"status": task.unacknowledged[0]})

    def on_kill(self, framework, details):
        task_id = details["task_id"]["value"]
        task = framework.tasks[task_id]
        self.kills.append(task_id)
        if task.latest["state"] not in ENDED:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(task.process.pid, signal.SIGKILL)
            task.process.wait()
            self.update(framework, task_id, "TASK_KILLED")

    def on_suppress(self, framework, _):
        framework.suppressed = True

    def on_revive(self, framework, _):
        framework.suppressed, framework.refused_until = False, {}

    def on_teardown(self, framework, _):
        framework.disconnect()
        for task_id in framework.tasks:
            self.on_kill(framework, {"task_id": {"value": task_id}})
        self.removed.add(self.frameworks.pop(framework.id).id)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def answer(self, status, text="", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_POST(self):
        master = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if len(body) < int(self.headers["Content-Length"]):
            raise ConnectionError("its sender was killed")
        proof = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if master.leader:
            return self.answer(307, Location=f"//{master.leader}{self.path}")
        if master.credentials and proof.decode() != master.credentials:
            return self.answer(401)
        try:
            assert self.headers["Content-Type"] == "application/json"
            call = json.loads(body)
            with master.lock:
                if self.path == "/api/v1":
                    assert call == {"type": "GET_AGENTS"}
                    reply = {**call, "get_agents": {"agents": list(master.agents())}}
                    return self.answer(*(200, json.dumps(reply)) if master.lists_agents else [403])
                assert self.path == "/api/v1/scheduler"
                if call["type"] != "SUBSCRIBE":
                    master.dispatch(call, self.headers["Mesos-Stream-Id"])
                    return self.answer(202)
                assert "Mesos-Stream-Id" not in self.headers
                framework = master.subscribe(call)
                events = framework.events
        except Refusal as refusal:
            return self.answer(*refusal.args)
        except (AssertionError, LookupError, AttributeError, TypeError, ValueError) as error:
            master.violations.append((repr(error), body))
            return self.answer(400, repr(error))
        self.stream(framework, events)

    def stream(self, framework, events):
        self.close_connection = True
        self.send_response(200)
        self.send_header("Mesos-Stream-Id", framework.stream_id)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        with contextlib.suppress(OSError):
            while event := self.next_event(events):
                text = json.dumps(event).encode()
                record = b"%d\n%s" % (len(text), text)
                for chunk in (record[:1], record[1:]):  # Chunks need not be records.
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        with self.server.lock:
            if framework.events is events:
                framework.disconnect()

    @staticmethod
    def next_event(events):
        try:
            return events.get(timeout=0.2)
        except queue.Empty:
            return {"type": "HEARTBEAT"}
