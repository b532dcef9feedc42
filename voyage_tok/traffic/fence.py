"""A proxy that keeps a Python process from Voyage even if it never joined the mock's run.

Python runs no sitecustomize of ours with -I, -E or -S, or where a shell has replaced PYTHONPATH.
But requests, httpx and urllib still send HTTPS through the proxy that the environment names.
"""

import base64
import hmac
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from ..wire.messages import is_voyage_host

_STOP_WITHIN_SECONDS = 0.02


@contextmanager
def fence(on_block: Callable[[], object]) -> Iterator[str]:
    """Serve as an HTTPS proxy that tunnels to any host but Voyage's, and give its URL.

    The URL holds a password, so that no other process can use the proxy.
    """
    login = f"run:{secrets.token_hex(16)}"
    authorization = b"Basic " + base64.b64encode(login.encode())

    class Tunnel(BaseHTTPRequestHandler):
        rbufsize = 0  # What follows the headers belongs to the tunnel.
        disable_nagle_algorithm = True

        def do_CONNECT(self) -> None:
            host, _, port = self.path.rpartition(":")
            given = self.headers.get("Proxy-Authorization", "").encode()
            if not hmac.compare_digest(given, authorization):
                self.send_error(407)
            elif is_voyage_host(host):
                on_block()
                self.send_error(403, "voyage-tok run --mock lets nothing reach Voyage")
            else:
                self._tunnel(host, port)

        def _tunnel(self, host: str, port: str) -> None:
            try:
                far = socket.create_connection((host.strip("[]"), int(port)))
            except (OSError, ValueError):
                self.send_error(502, "The host can't be reached")
                return
            with far:
                far.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                threading.Thread(target=_copy, args=(self.connection, far), daemon=True).start()
                _copy(far, self.connection)

        def log_message(self, *_: object) -> None:
            """Standard error is the program's."""

    with _Server(("127.0.0.1", 0), Tunnel) as server:
        threading.Thread(
            target=server.serve_forever, args=[_STOP_WITHIN_SECONDS], daemon=True
        ).start()
        try:
            yield f"http://{login}@127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN


def _copy(source: socket.socket, target: socket.socket) -> None:
    """Pass bytes on until the source ends, and then pass that on too."""
    with suppress(OSError):
        while block := source.recv(65_536):
            target.sendall(block)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
