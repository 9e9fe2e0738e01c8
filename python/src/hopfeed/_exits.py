"""Keeps worker threads out of native code while the interpreter exits.

Python ends a daemon thread when it next asks for the GIL. If PyTorch's frames are then on its stack,
even only to free a tensor, the process aborts. So the exit waits until each worker is at a wait of
its own, such as for a server, and no worker goes on from there.
"""

from __future__ import annotations

import atexit
import contextlib
import threading
from collections.abc import Iterator

from ._forks import ForkAware

_PATIENCE_SECONDS = 30.0  # for a worker to finish a batch; only a stuck custom sampler takes longer


class _Exit(ForkAware):
    def _start(self) -> None:
        self.begun = False
        self._changed = threading.Condition(threading.RLock())
        self._working: set[int] = set()

    @contextlib.contextmanager
    def outwaits(self) -> Iterator[None]:
        """Marks the life of a worker."""
        self._resume()
        try:
            yield
        finally:
            self._pause()

    @contextlib.contextmanager
    def ignores(self) -> Iterator[None]:
        """Marks a wait that the exit need not sit out. On other threads than workers it does nothing."""
        is_worker = self._pause()
        try:
            yield
        finally:
            if is_worker:
                self._resume()

    def _resume(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self.begun)
            self._working.add(threading.get_ident())

    def _pause(self) -> bool:
        if threading.get_ident() not in self._working:
            return False
        with self._changed:
            self._working.remove(threading.get_ident())
            self._changed.notify_all()
        return True

    def begin(self) -> None:
        with self._changed:
            self.begun = True
            self._changed.wait_for(lambda: not self._working, _PATIENCE_SECONDS)


interpreter_exit = _Exit()
atexit.register(interpreter_exit.begin)
