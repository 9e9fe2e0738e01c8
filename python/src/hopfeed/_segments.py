"""Shared memory that a server on this host writes replies into.

A segment is an anonymous memory file, handed to the server over a Unix socket. It has no name in
any file system, and the server lets go of it when that socket closes, however this process ends.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import socket
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable

import numpy as np

from ._codec import Array
from ._forks import ForkAware

SMALLEST_REPLY = 256 << 10  # below this, a socket is as fast
MOST_SEGMENTS = 128  # each takes two file descriptors; further replies come over the socket
_IDLE_SECONDS = 60.0
_HANDSHAKE_SECONDS = 5.0
_ID_BYTES = 26


def _memory_file(size: int) -> int:
    """Calls the C library itself, because conda's Python is built without os.memfd_create and the seals."""
    close_on_exec, allow_sealing, add_seals, seal_shrink = 1, 2, 1033, 2
    libc = ctypes.CDLL(None, use_errno=True)
    file: int = libc.memfd_create(b"hopfeed", close_on_exec | allow_sealing)
    if file < 0:
        raise OSError(ctypes.get_errno(), "memfd_create failed")
    try:
        os.ftruncate(file, size)
        libc.fcntl(file, add_seals, seal_shrink)  # if it fails, the server refuses the file
    except OSError:
        os.close(file)
        raise
    return file


class Segment:
    def __init__(self, size: int, address: str, secret: str) -> None:
        self.size = size
        self.idle_since = 0.0
        self.link = socket.socket(socket.AF_UNIX)
        weakref.finalize(self, self.link.close)
        self.link.settimeout(_HANDSHAKE_SECONDS)
        self.link.connect("\0hopfeed-" + address)
        file = _memory_file(size)
        try:
            self.memory = mmap.mmap(file, size)
            socket.send_fds(self.link, [secret.encode()], [file])
        finally:
            os.close(file)
        self.id = self.link.recv(_ID_BYTES).decode()
        if len(self.id) != _ID_BYTES:
            raise ConnectionResetError("the server took no segment")


class _Returned(deque[Segment]):
    """Where finalizers put segments: they may run anywhere, so they take no lock.

    Replacing it frees the segments that are out on loan, once they come back.
    """


class Segments(ForkAware):
    """Recycles segments, because touching fresh pages costs more than filling them."""

    def __init__(self, find_server: Callable[[], tuple[str, str] | None]) -> None:
        self._find_server = find_server
        self._possible = sys.platform == "linux" and hasattr(ctypes.CDLL(None), "memfd_create")
        super().__init__()

    def _start(self) -> None:
        self._lock = threading.Lock()
        self._all: weakref.WeakSet[Segment] = weakref.WeakSet()
        self._creating = 0
        self._idle: list[Segment] = []
        self._returned = _Returned()

    def _before_fork(self) -> None:
        # The child shares the arrays that are out on loan, so their segments must never be written again.
        self._returned = self._returned.copy()

    def _forked_child(self) -> None:
        for segment in self._all:
            segment.link.close()
        self._start()

    def take(self, reply_bytes: int) -> Segment | None:
        """Returns a segment for a reply of about that size, if one can be had and would pay."""
        if not self._possible or reply_bytes < SMALLEST_REPLY:
            return None
        with self._lock:
            while self._returned:
                self._idle.append(self._returned.popleft())
            now = time.monotonic()
            self._idle = [each for each in self._idle if now - each.idle_since < _IDLE_SECONDS]
            for index in reversed(range(len(self._idle))):
                if reply_bytes * 1.1 <= self._idle[index].size <= reply_bytes * 16:
                    return self._idle.pop(index)
            if len(self._all) + self._creating >= MOST_SEGMENTS:
                return None
            self._creating += 1
        try:
            return self._create(2 * reply_bytes)  # pages that no reply reaches cost nothing
        finally:
            with self._lock:
                self._creating -= 1

    def _create(self, size: int) -> Segment | None:
        server = self._find_server()
        try:
            if server is None:
                raise ConnectionRefusedError
            segment = Segment(size, *server)
        except (ConnectionRefusedError, PermissionError):  # the server is on another host, or in a sandbox
            self._possible = False
            return None
        except OSError:
            return None
        with self._lock:
            self._all.add(segment)
        return segment

    def lend(self, segment: Segment, used: int) -> Array:
        """Returns the segment's first bytes. It is reused only once no view of them is left."""
        lease = np.frombuffer(segment.memory, np.uint8, used)
        weakref.finalize(lease, _give_back, weakref.ref(self._returned), segment).atexit = False
        return lease

    def drop_idle(self) -> None:
        with self._lock:
            self._idle, self._returned = [], _Returned()


def _give_back(destination: weakref.ref[_Returned], segment: Segment) -> None:
    if (returned := destination()) is not None:
        segment.idle_since = time.monotonic()
        returned.append(segment)
