"""A client's calls in the background: bounded in number, with pushes in order and exactly once."""

from __future__ import annotations

import atexit
import secrets
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from ._codec import encode
from ._errors import Error, Unavailable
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
        self._seq = self._failed_through = 0
        self._lock = threading.Lock()
        self._room = threading.Semaphore(MOST_OUTSTANDING)
        self._last_push = threading.Event()
        self._last_push.set()
        self._failure: Exception | None = None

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

        def run() -> T:
            try:
                if seq <= self._failed_through:
                    raise Unavailable("an earlier push could not be delivered, so this one was not sent", "unavailable")
                return receipt(self._transport.call("POST", "/push", body))
            except Exception as error:
                if isinstance(error, Unavailable) and seq > self._failed_through:
                    self._failed_through = self._seq
                elif isinstance(error, Error) and error.code == "conflict":
                    self.client_id = _new_id()  # the owner may have forgotten the old one
                if not awaited:
                    self._failure = self._failure or error
                raise
            finally:
                ended.set()

        self._await_room()
        with self._lock:
            seq = self._seq = self._seq + 1
            try:
                body = encode({**fields, "client": self.client_id, "seq": seq})
            except BaseException:
                self._room.release()
                raise
            future = self._submit(self._pusher, run)
            self._last_push = ended
        future.add_done_callback(lambda done: done.cancelled() and self._pusher.submit(ended.set))
        _with_pushes.add(self)
        return future

    def flush(self) -> None:
        self._last_push.wait()
        failure, self._failure = self._failure, None
        if failure:
            raise failure


def _new_id() -> str:
    return "py-" + secrets.token_hex(12)


_with_pushes: weakref.WeakSet[Background] = weakref.WeakSet()


@atexit.register
def _flush_all() -> None:
    for background in list(_with_pushes):
        background._last_push.wait()
    for background in list(_with_pushes):
        background.flush()
