"""A model's server on loopback, which answers from a script."""

import json
import socket
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.llm.wires import Answer, ChatCompletions, Messages
from tests.support import MARKER

PATIENCE = 40
WIRES = {"openai": ChatCompletions(), "anthropic": Messages()}
CUT = object()  # In a script: the connection is lost here.


class Gate:
    """In a script: the server goes no further until the test opens it."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def open(self):
        self.opened.set()


def streamed(*parts):
    return Answer([b"", *parts], headers={"content-type": "text/event-stream"})


def refusal(status):
    body = {"type": "error", "error": {"type": "api_error", "message": MARKER}}
    headers = {"content-type": "application/json", "retry-after-ms": "1"}
    return Answer([json.dumps(body).encode()], status, headers)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # A client may leave at any time.
            super().handle()

    def do_CONNECT(self):
        """As a subprocess's proxy, it notes what was meant for another host, and forwards none."""
        self.server.strays.append(self.path)
        self.send_response_only(403)
        self.end_headers()
        self.close_connection = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        path = self.path.removeprefix(self.server.url)  # It is there if this serves as a proxy.
        if not path.startswith("/"):
            self.do_CONNECT()
            return
        if (answer := self.server.aside(path, body)) is None:
            self.server.requests.append((path, dict(self.headers), body))
            answer = self.server.answers.popleft() if self.server.answers else refusal(403)
        has_begun = False
        for part in answer.parts:
            if part is CUT:
                self.close_connection = True
                self.connection.shutdown(socket.SHUT_RDWR)
                return
            if isinstance(part, Gate):
                part.reached.set()
                part.opened.wait(PATIENCE)
                continue
            if not has_begun:
                self._begin(answer)
                has_begun = True
            if part:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(part), part))
        self.wfile.write(b"0\r\n\r\n")

    def _begin(self, answer):
        self.send_response_only(answer.status)
        for name, value in {**answer.headers, "transfer-encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()


class ModelServer(ThreadingHTTPServer):
    """It runs in threads, so that it serves plain clients as well as async ones."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.requests, self._gates = deque(), [], []
        self.strays = []

    def aside(self, path, body):
        """Return the answer to a request that is no part of the script."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        for gate in self._gates:
            gate.open()
        self.shutdown()
        self.server_close()

    def will_send(self, *answers):
        self.answers.extend(answers)

    def gate(self):
        self._gates.append(Gate())
        return self._gates[-1]
