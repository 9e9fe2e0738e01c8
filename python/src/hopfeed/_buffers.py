"""Recycled memory for the large arrays that are made in this process."""

from __future__ import annotations

import contextlib
import math
import mmap
import weakref
from collections import defaultdict, deque

import numpy as np
from numpy.typing import DTypeLike

from ._codec import Array

_SMALLEST = 256 << 10  # below this, malloc recycles as well
_MOST_IDLE = 16  # of each size


class Buffers:
    """Hands out arrays whose memory is reused once no view is left. Fresh pages cost more than filling them."""

    def __init__(self) -> None:
        self._idle: defaultdict[int, deque[mmap.mmap]] = defaultdict(lambda: deque(maxlen=_MOST_IDLE))

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        count = math.prod(shape)
        size = count * np.dtype(dtype).itemsize
        if size < _SMALLEST:
            return np.empty(shape, dtype)
        rounded = 1 << (size - 1).bit_length()  # pages that no array reaches cost nothing
        try:
            memory = self._idle[rounded].pop()
        except IndexError:
            memory = mmap.mmap(-1, rounded, access=mmap.ACCESS_COPY)
            with contextlib.suppress(AttributeError, OSError):
                memory.madvise(mmap.MADV_HUGEPAGE)
        lease = np.frombuffer(memory, dtype, count)
        weakref.finalize(lease, self._idle[rounded].append, memory).atexit = False
        return lease.reshape(shape)

    def converted(self, array: Array, dtype: DTypeLike) -> Array:
        if array.dtype == dtype:
            return array
        result = self.empty(array.shape, dtype)
        np.copyto(result, array, "unsafe")
        return result
