"""A small HTTP/1.1 server. `http.server` parses headers slowly, writes twice per response and polls to stop."""

import contextlib
import selectors
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import BinaryIO
from urllib.parse import parse_qsl, unquote


@dataclass(frozen=True, slots=True)
class Request:
    """An HTTP request. Header names are in lower case."""

    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]
    body: bytes


@dataclass(slots=True)
class Reply:
    """An HTTP response.

    Status 0 closes the connection with no response, and `truncated` closes it half-way through the body. `stalled`
    stops there too, but leaves it to the client to close it.
    """

    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    truncated: bool = False
    stalled: bool = False


class HttpServer:
    """A server on 127.0.0.1 that passes each request to `answer`, with a thread for each connection."""

    def __init__(self, answer: Callable[[Request], Reply], port: int = 0) -> None:
        self._answer = answer
        self._listener = socket.create_server(("127.0.0.1", port), backlog=128)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._stop_signal, self._stop_trigger = socket.socketpair()
        self._connections: set[socket.socket] = set()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        """Stop accepting connections, and shut down those that are open."""
        self._stop_trigger.send(b"x")
        self._acceptor.join()
        for connection in list(self._connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for server_socket in (self._listener, self._stop_signal, self._stop_trigger):
            server_socket.close()

    def _accept(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            selector.register(self._stop_signal, selectors.EVENT_READ)
            while all(key.fileobj is self._listener for key, _ in selector.select()):
                with contextlib.suppress(ConnectionError):
                    connection, _ = self._listener.accept()
                    self._connections.add(connection)
                    threading.Thread(target=self._serve_connection, args=(connection,), daemon=True).start()

    def _serve_connection(self, connection: socket.socket) -> None:
        try:
            with contextlib.suppress(OSError), connection, connection.makefile("rb") as stream:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while request := _read_request(stream):
                    reply = self._answer(request)
                    if reply.status:
                        connection.sendall(_encode(reply))
                    if reply.stalled:
                        stream.read()
                    if not reply.status or reply.truncated or request.headers.get("connection") == "close":
                        break
        finally:
            self._connections.discard(connection)


def _read_request(stream: BinaryIO) -> Request | None:
    """Read the next request, or return None when the client has hung up."""
    words = stream.readline().decode("latin-1").split()
    if len(words) != 3:
        return None
    method, target, _version = words
    headers = {}
    while line := stream.readline().strip():
        name, _, value = line.decode("latin-1").partition(":")
        headers[name.lower()] = value.strip()
    path, _, query = target.partition("?")
    body = stream.read(int(headers.get("content-length", 0)))
    return Request(method, unquote(path), dict(parse_qsl(query)), headers, body)


def _encode(reply: Reply) -> bytes:
    """Return the bytes to send, with only half of the body if the response is truncated or stalled."""
    lines = [f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}", f"Content-Length: {len(reply.body)}"]
    lines += [f"{name}: {value}" for name, value in reply.headers.items()]
    body = reply.body[: len(reply.body) // 2] if reply.truncated or reply.stalled else reply.body
    return "\r\n".join([*lines, "", ""]).encode("latin-1") + body
