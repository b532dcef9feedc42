"""Real HTTP servers on loopback."""

import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append(self)
        with suppress(ConnectionError):
            self.server.answer(self)

    def do_POST(self):
        self.do_GET()

    def reply(self, status, body=b"", headers=None, length=None):
        """A `length` other than the body's is a lie, and ends the connection."""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) if length is None else length))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = length is not None

    def stall(self):
        self.server.stopping.wait(30)
        self.close_connection = True

    def stream(self, head, filler, pause=0):
        """A body with no stated length, which lasts as long as anyone reads it."""
        self.send_response(200)
        self.end_headers()
        self.wfile.write(head)
        self.close_connection = True
        for _ in range(2_000):
            if self.server.stopping.wait(pause):
                break
            self.wfile.write(filler)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """Clients hang up on purpose here."""


@contextmanager
def serve(answer):
    """`answer(exchange)` replies. The server has `.url`, and lists the requests in `.seen`."""
    with Server(("127.0.0.1", 0), Exchange) as server:
        server.answer, server.seen, server.stopping = answer, [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()


@contextmanager
def dead_address():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def hub_with(files):
    """Answers as the Hub does, for {"owner/name/file": bytes}."""

    def answer(exchange):
        data = files.get(exchange.path[1:].replace("/resolve/main/", "/"))
        if data is None:
            exchange.reply(404)
        else:
            exchange.reply(200, data, {"X-Repo-Commit": "ab" * 20})

    return answer
