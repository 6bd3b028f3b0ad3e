"""Faults that a healthy API server does not show, made by a proxy in front of the real one."""

import http.client
import http.server
import json
import ssl
import threading
from urllib.parse import urlsplit

import pytest
from real_kubernetes import SERVER
from scenarios import ANSWER, AWAIT_REASONS, PROGRAMS, await_executors, executors


class FaultyProxy(http.server.BaseHTTPRequestHandler):
    """Throttles the first pod, loses the reply to the second, and shows nothing in a watch until
    `expire` is set, when it answers 410 Gone."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "watch=true" in self.path:
            self.send_response(200)
            self.end_headers()
            self.server.expire.wait()
            self.server.expire.clear()
            gone = {"type": "ERROR", "object": {"kind": "Status", "code": 410}}
            self.wfile.write(json.dumps(gone).encode() + b"\n")
            return
        fault = self.server.faults.pop(0) if self.server.faults and b'"Pod"' in body else None
        if fault == "throttle":
            return self.send_error(429)
        real = http.client.HTTPSConnection(urlsplit(SERVER).netloc, context=self.server.tls)
        real.request(self.command, self.path, body, dict(self.headers))
        reply = real.getresponse()
        content = reply.read()
        real.close()
        if fault != "drop":
            self.send_response(reply.status)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_DELETE = relay


@pytest.fixture
def proxy(cluster):
    with http.server.ThreadingHTTPServer(("10.77.0.1", 0), FaultyProxy) as server:
        server.tls = ssl.create_default_context(cafile=cluster.authority)
        server.faults = ["throttle", "drop"]
        server.expire = threading.Event()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_throttling_a_lost_reply_and_an_expired_watch(cluster, processes, proxy):
    options = [f"--master=k8s://http://10.77.0.1:{proxy.server_port}", "--num-executors=1"]
    options.append(AWAIT_REASONS)
    driver = cluster.start(processes, *options, PROGRAMS / "shuffle.py", cluster.folder)
    cluster.await_mark("reducing", driver)
    assert proxy.faults == []
    assert executors().keys() == {"1"}

    cluster.kubectl("delete", "pods", "--all", "--grace-period=1")
    proxy.expire.set()
    await_executors("2")  # Only the new listing can tell the driver that the first is gone.
    cluster.open_gates("reduce")
    assert driver.wait(120) == 0
    assert ANSWER in driver.output()
    cluster.assert_clean()
