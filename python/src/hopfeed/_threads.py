"""A pool of threads that never keeps the interpreter from exiting."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from ._exits import interpreter_exit
from ._forks import ForkAware

T = TypeVar("T")

_IDLE_SECONDS = 2.0


class Threads(ForkAware):
    """Runs calls in the order submitted, on up to `count` threads that end when idle.

    ThreadPoolExecutor joins its threads at exit, so Ctrl-C would wait for a stalled server. Calls that
    may run PyTorch need `outwaited`, and mark their own waits with `interpreter_exit.ignores`.
    """

    def __init__(self, count: int, *, outwaited: bool = False) -> None:
        self._count, self._outwaited = count, outwaited
        super().__init__()

    def _start(self) -> None:
        self._changed = threading.Condition(threading.RLock())
        self._queue: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._running = self._idle = 0

    def submit(self, call: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._changed:
            self._queue.append((future, call))
            self._changed.notify()
            if len(self._queue) > self._idle and self._running < self._count:
                self._running += 1
                threading.Thread(target=self._work, name="hopfeed", daemon=True).start()
        return future

    def _work(self) -> None:
        with interpreter_exit.outwaits() if self._outwaited else contextlib.nullcontext():
            while self._run_next():
                pass

    def _run_next(self) -> bool:
        # A function of its own, so that a waiting thread holds no reference to its last result.
        with interpreter_exit.ignores(), self._changed:
            self._idle += 1
            found = self._changed.wait_for(lambda: bool(self._queue), _IDLE_SECONDS)
            self._idle -= 1
            if not found:
                self._running -= 1
                return False
            future, call = self._queue.popleft()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)
        return True
