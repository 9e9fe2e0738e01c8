"""A client's calls in the background: bounded in number, with pushes in order and exactly once.

The rules of the queue are in docs/tables.md, and test/cases/pushes.json holds Go and Python to them.
"""

from __future__ import annotations

import atexit
import secrets
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from ._codec import encode
from ._errors import Error, Unavailable, error_of
from ._forks import ForkAware
from ._threads import Threads
from ._transport import Transport

T = TypeVar("T")

MOST_OUTSTANDING = 1024  # a further call waits for one of them to end
_READERS = 8
_WAITERS = 64


class Background(ForkAware):
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._pusher, self._readers, self._waiters = Threads(1), Threads(_READERS), Threads(_WAITERS)
        super().__init__()

    def _start(self) -> None:
        self.client_id = _new_id()
        self._seq = 0
        self._stuck_through: dict[str, int] = {}  # by table: the last push in line when no owner answered
        self._lock = threading.Lock()
        self._room = threading.Semaphore(MOST_OUTSTANDING)
        self._last_push = threading.Event()
        self._last_push.set()
        self._failures = 0  # of asynchronous pushes, since the last flush
        self._failure: Exception | None = None  # the first of those, but for withdrawn ones

    def pushes_so_far(self) -> threading.Event:
        """Returns an event that is set once every push issued until now has ended."""
        return self._last_push

    def _submit(self, threads: Threads, call: Callable[[], T]) -> Future[T]:
        future = threads.submit(call)
        future.add_done_callback(lambda _: self._room.release())
        return future

    def _await_room(self) -> None:
        endpoint = self._transport.endpoint
        if not self._room.acquire(timeout=endpoint.timeout + endpoint.patience):
            raise Error(f"{MOST_OUTSTANDING} calls are outstanding, and none has ended in time", "overloaded")

    def read(self, call: Callable[[], T], *, waits: bool = False) -> Future[T]:
        """Runs call after the pushes issued so far. One that waits for a step holds up no other."""
        self._await_room()
        earlier = self._last_push

        def run() -> T:
            earlier.wait()
            return call()

        return self._submit(self._waiters if waits else self._readers, run)

    def push(self, fields: dict[str, Any], receipt: Callable[[Any], T], *, awaited: bool) -> Future[T]:
        """Sends a push after those before it. Unless it is awaited, flush reports its failure too."""
        ended = threading.Event()
        table = fields["table"]

        def run() -> T:
            try:
                if seq <= self._stuck_through.get(table, 0):
                    raise Unavailable("an earlier push could not be delivered, so this one was not sent", "unavailable")
                return receipt(self._deliver(table, body))
            except Exception as error:
                if not awaited:
                    self._keep(error)
                raise
            finally:
                ended.set()

        def note_withdrawal(done: Future[T]) -> None:
            if done.cancelled():
                self._keep(None)
                self._pusher.submit(ended.set)

        self._await_room()
        with self._lock:
            seq = self._seq = self._seq + 1
            try:
                body = encode({**fields, "seq": seq, "client": self.client_id})
            except BaseException:
                self._room.release()
                raise
            future = self._submit(self._pusher, run)
            self._last_push = ended
        future.add_done_callback(note_withdrawal)
        _with_pushes.add(self)
        return future

    def _deliver(self, table: str, body: bytes) -> Any:
        name = self.client_id.encode()
        if not body.endswith(name):  # the id, which ends the body, has changed while the push was in line
            body = body[: -len(name)] + name
        try:
            return self._transport.call("POST", "/push", body)
        except Error as error:
            if error.code == "unavailable":
                self._stuck_through[table] = self._seq
            elif error.code == "conflict":
                self.client_id = _new_id()  # the owner may have forgotten the old one
            raise

    def _keep(self, error: Exception | None) -> None:
        with self._lock:
            self._failures += 1
            self._failure = self._failure or error

    def flush(self) -> None:
        self._last_push.wait()
        with self._lock:
            count, first, self._failures, self._failure = self._failures, self._failure, 0, None
        if count:
            first = first or Error("withdrawn by cancel()", "cancelled")
            error = error_of(getattr(first, "code", "internal"), f"{count} of the asynchronous pushes failed: {first}")
            error.limit = getattr(first, "limit", None)
            raise error from first


def _new_id() -> str:
    return "py-" + secrets.token_hex(12)


_with_pushes: weakref.WeakSet[Background] = weakref.WeakSet()


@atexit.register
def _flush_all() -> None:
    for background in list(_with_pushes):
        background._last_push.wait()
    for background in list(_with_pushes):
        background.flush()
