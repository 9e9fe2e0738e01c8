"""HTTP to one server: kept connections, deadlines, retries and shared memory."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import random
import socket
import ssl
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from ._codec import Array, decode, encode
from ._errors import Error, NotFound, Unavailable, error_of, error_of_reply
from ._forks import ForkAware
from ._segments import Segments

_MESSAGEPACK = "application/msgpack"
_CONNECT_SECONDS = 5.0
_jitter = random.SystemRandom()  # leaves the user's seeded generator alone


@dataclass
class Endpoint:
    """All that it takes to reach a server again, from any process."""

    url: str
    token: str | None = field(default=None, repr=False)
    timeout: float = 60.0
    patience: float = 60.0
    shared_memory: bool = True
    tls_ca: str | None = None
    client_cert: str | None = None
    client_key: str | None = None
    data_set: str | None = None  # learnt from the first reply; a server with another is refused


@dataclass
class Caller:
    """What a series of like requests shares."""

    reply_bytes: int = 0  # a recent large reply's, which sizes the next one's shared memory
    cancelled: threading.Event = field(default_factory=threading.Event)  # stops retries
    segments: Segments | None = None  # its own, in place of the client's
    version: int | None = None  # of the graph, that its batches are pinned to


class Transport(ForkAware):
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._address = urlsplit(endpoint.url)
        if "," in endpoint.url:
            raise ValueError(f"{endpoint.url!r} is not one server's address; hopfeed.open takes several")
        if self._address.scheme not in ("http", "https") or not (self._address.hostname or "").strip("."):
            raise ValueError(f"{endpoint.url!r} is not one server's address, such as http://127.0.0.1:7070")
        self._tls = None
        if self._address.scheme == "https":
            for path in filter(None, (endpoint.tls_ca, endpoint.client_cert, endpoint.client_key)):
                os.stat(path)  # ssl's own error does not name the file
            self._tls = ssl.create_default_context(cafile=endpoint.tls_ca)
            if endpoint.client_cert:
                self._tls.load_cert_chain(endpoint.client_cert, endpoint.client_key)
        self.closed = False
        self.why_gone: Callable[[], str | None] = lambda: None  # a reason, if the server will never be back
        self._idle: deque[http.client.HTTPConnection] = deque()
        self._segments = self.new_segments()
        weakref.finalize(self, _close_all, self._idle)
        super().__init__()

    def new_segments(self) -> Segments:
        this = weakref.proxy(self)
        return Segments(lambda: this._find_segment_socket())

    def _forked_child(self) -> None:
        _close_all(self._idle)

    def close(self) -> None:
        self.closed = True
        _close_all(self._idle)
        self._segments.drop_idle()

    def call(
        self, method: str, path: str, message: Any = None, *, caller: Caller | None = None, wait: float = 0.0
    ) -> Any:
        """Sends a message, or bytes already encoded, until it is answered or patience runs out.

        Every request of this package is safe to repeat. `wait` is how long the server may rightly take.
        """
        body = message if message is None or isinstance(message, bytes) else encode(message)
        caller = caller or Caller()
        started, pause = time.monotonic(), 0.02
        while True:
            if self.closed:
                raise Error("the client is closed")
            began, retry_after = time.monotonic(), 0.0
            try:
                return self._attempt(method, path, body, caller, wait)
            except _Busy as busy:
                failure, retry_after = busy.error, busy.retry_after
            except (OSError, http.client.HTTPException) as error:
                if isinstance(error, Error):
                    raise
                if isinstance(error, ssl.SSLError) and error.errno == ssl.SSL_ERROR_SSL:  # no retry mends a handshake
                    distrusted = isinstance(error, ssl.SSLCertVerificationError) and not self.endpoint.tls_ca
                    hint = "; name its authority with tls_ca= or HOPFEED_TLS_CA" if distrusted else ""
                    raise Error(f"{self.endpoint.url}: {error}{hint}", "unauthorized") from None
                _close_all(self._idle)  # they are as likely to be dead
                maybe_tls = isinstance(error, ConnectionResetError) and not self._tls and not self.endpoint.data_set
                hint = "; if it has TLS, its address starts with https://" if maybe_tls else ""
                failure = Unavailable(f"{self.endpoint.url} does not answer: {error}{hint}", "unavailable")
            if reason := self.why_gone():
                raise Unavailable(reason, "unavailable")
            started += min(wait, time.monotonic() - began)
            left = started + self.endpoint.patience - time.monotonic()
            if left <= 0 or caller.cancelled.wait(min(left, max(retry_after, pause) * _jitter.uniform(1, 1.5))):
                raise failure
            pause = min(2 * pause, 1.0)

    def _attempt(self, method: str, path: str, body: bytes | None, caller: Caller, wait: float) -> Any:
        headers = {"Accept": _MESSAGEPACK, "Content-Type": _MESSAGEPACK}
        if self.endpoint.token:
            headers["Authorization"] = f"Bearer {self.endpoint.token}"
        if self.endpoint.data_set:
            headers["Hopfeed-Data-Set"] = self.endpoint.data_set
        # A segment comes back only with a reply: after a failure, the server might still write to it.
        segments = caller.segments or self._segments
        segment = segments.take(caller.reply_bytes) if self.endpoint.shared_memory else None
        if segment:
            headers["Hopfeed-Segment"] = segment.id
        response, content = self._exchange(method, path, body, headers, self.endpoint.timeout + wait)
        if response.status != 200:
            raise self._error(response, content)
        self.endpoint.data_set = self.endpoint.data_set or response.getheader("Hopfeed-Data-Set")
        used = response.getheader("Hopfeed-Segment-Bytes")
        caller.reply_bytes = max(content.size + int(used or 0), caller.reply_bytes * 7 // 8)
        if response.getheader("Content-Type") != _MESSAGEPACK:
            return self._from_json(content)
        return decode(content, segments.lend(segment, int(used)) if segment and used else None)

    def _exchange(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str], timeout: float
    ) -> tuple[http.client.HTTPResponse, Array]:
        connection = self._connection()
        try:
            connection.sock.settimeout(timeout)
            # A body that is too large is refused before it is all sent, and the refusal can still be read.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
                connection.request(method, self._address.path.rstrip("/") + path, body, headers)
            response = connection.getresponse()
            content = _read(response)
        except BaseException:
            connection.close()
            raise
        if response.will_close or self.closed:
            connection.close()
        else:
            self._idle.append(connection)
        return response, content

    def _connection(self) -> http.client.HTTPConnection:
        while (connection := _pop(self._idle)) is not None:
            if not _has_hung_up(connection.sock):
                return connection
            connection.close()
        host, port = self._address.hostname or "", self._address.port
        timeout = min(_CONNECT_SECONDS, self.endpoint.timeout)
        if self._tls:
            connection = http.client.HTTPSConnection(host, port, timeout=timeout, context=self._tls)
        else:
            connection = http.client.HTTPConnection(host, port, timeout=timeout)
        connection.connect()
        return connection

    def _from_json(self, content: Array) -> Any:
        try:
            return json.loads(content.tobytes())
        except ValueError:
            raise Error(f"{self.endpoint.url} is no hopfeed server: it sent {content[:200].tobytes()!r}") from None

    def _error(self, response: http.client.HTTPResponse, content: Array) -> Exception:
        try:
            packed = response.getheader("Content-Type") == _MESSAGEPACK
            error = error_of_reply(decode(content) if packed else self._from_json(content))
        except (Error, LookupError, TypeError):  # from a proxy, perhaps
            code = "unavailable" if response.status in (502, 503, 504) else "internal"
            error = error_of(code, f"{self.endpoint.url} answered {response.status}: {content[:200].tobytes()!r}")
        if not isinstance(error, Unavailable):
            return error
        seconds = response.getheader("Retry-After", "")
        return _Busy(error, float(seconds) if seconds.isdigit() else 0.0)

    def _find_segment_socket(self) -> tuple[str, str] | None:
        try:
            reply = self.call("GET", "/shared")
        except NotFound:
            return None
        return reply["socket"], reply["secret"]


@dataclass
class _Busy(Exception):
    error: Error
    retry_after: float


def _read(response: http.client.HTTPResponse) -> Array:
    if response.length is None:
        return np.frombuffer(bytearray(response.read()), np.uint8)
    content = np.empty(response.length, np.uint8)
    if response.readinto(content.data) != content.size:
        raise ConnectionResetError("the reply was cut off")
    response.close()
    return content


def _has_hung_up(link: socket.socket) -> bool:
    """Reports whether a kept connection has been closed by the server, which would cost a retry."""
    link.settimeout(0)
    try:
        link.recv(1)
    except (BlockingIOError, ssl.SSLWantReadError):
        return False
    except OSError:
        pass
    return True


def _pop(connections: deque[http.client.HTTPConnection]) -> http.client.HTTPConnection | None:
    try:
        return connections.pop()
    except IndexError:
        return None


def _close_all(connections: deque[http.client.HTTPConnection]) -> None:
    while (connection := _pop(connections)) is not None:
        connection.close()
