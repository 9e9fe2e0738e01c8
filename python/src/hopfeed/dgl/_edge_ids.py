"""dgl.EID on demand. Most models never read it, and it costs the server a read from memory per edge."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from dgl.frame import Column, Scheme

from .._batch import Batch
from .._codec import Array

_DROPPED_UNREAD = 4


class Demand:
    """Whether a loader's batches come with their edge ids.

    They do until a few have been dropped unread, and for good once any has been read. A batch that came
    without them is sampled again if they are read, which gives the same edges.
    """

    def __init__(self) -> None:
        self._read, self._dropped = False, 0

    def __bool__(self) -> bool:
        return self._read or self._dropped < _DROPPED_UNREAD

    def watched(self, sample: Callable[[], Batch[Array]]) -> Callable[[], Batch[Array]]:
        """Returns a function for one batch's columns to call, which samples at most once."""

        @cache
        def read() -> Batch[Array]:
            self._read = True
            return sample()

        weakref.finalize(read, self._drop).atexit = False
        return read

    def _drop(self) -> None:
        self._dropped += 1


class LazyColumn(Column):  # type: ignore[misc]
    """A column of ids that is made when it is first read."""

    def __init__(self, make: Callable[[], torch.Tensor], count: int, dtype: torch.dtype) -> None:
        self._make, self._count, self._made = make, count, None
        self._init(Scheme((), dtype))

    @property
    def storage(self) -> Any:
        if self._made is None:
            self._made = self._make()
        return self._made

    @storage.setter
    def storage(self, values: Any) -> None:
        self._made = values

    def __len__(self) -> int:
        return self._count if self._made is None else int(super().__len__())

    def clone(self) -> Any:
        if self._made is not None:
            return super().clone()
        twin = LazyColumn(self._make, self._count, self.scheme.dtype)
        twin.device, twin.deferred_dtype = self.device, self.deferred_dtype
        return twin

    def record_stream(self, stream: Any) -> None:
        if self._made is not None:
            super().record_stream(stream)

    def __reduce__(self) -> tuple[Any, ...]:
        return Column, (self.data,)
