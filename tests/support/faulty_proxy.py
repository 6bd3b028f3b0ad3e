"""An HTTP server on loopback that relays to a real one, and fails where a test tells it to."""

import contextlib
import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

DROP = "close the connection before the server has seen the request"
LOSE_REPLY = "close the connection after the server has acted"
STALL = "never answer"
CUT = "close the connection halfway through the reply's body"
CUT_QUIETLY = "the same, in a reply that states no length"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self, server, path, body):
        with contextlib.closing(http.client.HTTPConnection(server)) as connection:
            connection.request(self.command, path, body, dict(self.headers))
            reply = connection.getresponse()
            status, headers, content = reply.status, dict(reply.getheaders()), reply.read()
        if status == 307 and self.command == "GET":
            onward = urlsplit(headers["Location"])
            return self.relay(onward.netloc, f"{onward.path}?{onward.query}", body)
        headers.pop("Transfer-Encoding", None)
        return status, headers, content

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            self.server.requests.append((self.command, self.path, self.headers))
            fault = self.server.choose(self)
        self.close_connection = isinstance(fault, str)
        if fault == DROP:
            return
        if fault == STALL:
            return self.rfile.read(1)  # Until the client gives up.
        answered = isinstance(fault, tuple)
        status, headers, content = (
            fault if answered else self.relay(self.server.to, self.path, self.body)
        )
        if callable(fault):
            status, headers, content = fault(status, headers, content)
        if fault == LOSE_REPLY:
            return
        headers = {"Content-Length": len(content), **headers}
        self.send_response_only(status)
        for name, value in headers.items():
            if fault != CUT_QUIETLY or name != "Content-Length":
                self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(
                content[: len(content) // 2] if fault in (CUT, CUT_QUIETLY) else content
            )

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def faulty_proxy(to, choose):
    """`choose(request)` gives None to relay it, a fault, its own (status, headers, body), or a
    function that changes those of the real reply. It may also change the request.

    The server has `address`, and lists each (method, path, headers) in `requests`.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.to, server.choose, server.requests, server.lock = to, choose, [], threading.Lock()
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
