"""Loaders that yield PyTorch tensors, on the CPU or on a device."""

from __future__ import annotations

import contextlib
import mmap
import threading
import weakref
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import DTypeLike

from ._batch import Batch
from ._buffers import Buffers
from ._client import Client
from ._codec import Array
from ._loader import BaseLoader

T = TypeVar("T")

_NUMPYS = (torch.float32, torch.float64, torch.int64)  # the usual dtypes that NumPy has too


class Tensors:
    """Makes a loader's tensors, and brings them to its device. Without a device they stay where they are.

    For a GPU, the recycled memory that holds a batch is page-locked where it is, so the batch is copied
    once. Workers do that on a side stream, while the model works on earlier batches.
    """

    def __init__(self, device: torch.device | None = None, pin_memory: bool = False) -> None:
        self.device, self._buffers = device, Buffers()
        self.to_gpu = device is not None and device.type == "cuda"
        self._pins_copies = pin_memory and not self.to_gpu and torch.cuda.is_available()
        self.moves = device is not None or self._pins_copies
        self._locked: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
        self._under_way = threading.local()
        self._gpu: Any = None
        self._side_stream = self._model_stream = None

    def follow_caller(self) -> None:
        """Notes the calling thread's GPU and stream. A worker thread would otherwise start on GPU 0."""
        if self.to_gpu:
            self._gpu, self._model_stream = self.device, torch.cuda.current_stream(self.device)
            self._side_stream = self._side_stream or torch.cuda.Stream(self.device)
        elif self._pins_copies:
            self._gpu = torch.cuda.current_device()

    def enter_worker(self) -> None:
        if self._gpu is not None:
            torch.cuda.set_device(self._gpu)

    @contextlib.contextmanager
    def copying(self) -> Iterator[None]:
        """Ends once the copies have arrived. It holds their sources, whose memory would else be recycled."""
        if not self.to_gpu:
            yield
            return
        self._under_way.sources = []
        try:
            with torch.cuda.stream(self._side_stream):
                yield
        finally:
            arrived = torch.cuda.Event(blocking=True)  # which sleeps, and leaves the core to the server
            arrived.record(self._side_stream)
            arrived.synchronize()
            del self._under_way.sources

    def on_cpu(self, array: Array, dtype: DTypeLike | None = None) -> torch.Tensor:
        """Returns a tensor that shares the array's memory, unless it is converted."""
        array = array if dtype is None else self._buffers.converted(array, dtype)
        if self.to_gpu:
            self._lock_pages(array)
        return torch.from_numpy(array)

    def __call__(self, array: Array, dtype: DTypeLike | None = None) -> torch.Tensor:
        return self.moved(self.on_cpu(array, dtype))

    def moved(self, value: Any) -> Any:
        """Moves a tensor, or anything else with a `to`, within `copying`."""
        if self._pins_copies and isinstance(value, torch.Tensor) and value.is_cpu:
            value = value.pin_memory()
        if self.device is None or not hasattr(value, "to"):
            return value
        if not self.to_gpu:
            return value.to(self.device)
        self._under_way.sources.append(value)
        moved = value.to(self.device, non_blocking=True)
        if hasattr(moved, "record_stream"):
            moved.record_stream(self._model_stream)  # or its memory could be reused while the model still reads it
        return moved

    def rows(self, values: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
        """Returns values[index]. Plain rows on the CPU are gathered into recycled memory, on this thread alone."""
        places = index.cpu().numpy()
        plain = type(values) is torch.Tensor and values.is_cpu and values.layout == torch.strided
        if not (plain and values.is_contiguous() and values.numel() and places.size) or values.requires_grad:
            return values.index_select(0, index.to(values.device, torch.int64))
        if not 0 <= places.min() <= places.max() < len(values):
            raise IndexError(f"a column has {len(values)} rows, but the batch needs row {places.max()}")
        if values.dtype in _NUMPYS:  # each call of PyTorch would hand the interpreter to another worker
            array = values.numpy()
            taken = self._buffers.empty((len(places), *array.shape[1:]), array.dtype)
            return self.on_cpu(array.take(places, 0, taken, "clip"))
        source = values.view(-1).view(torch.uint8).view(len(values), -1).numpy()
        taken = self._buffers.empty((len(places), source.shape[1]), np.uint8)
        np.take(source, places, 0, taken, "clip")  # the mode that checks each place copies twice
        return self.on_cpu(taken).view(values.dtype).view(len(places), *values.shape[1:])

    def _lock_pages(self, array: Array) -> None:
        memory: Any = array
        while isinstance(memory, np.ndarray | memoryview):
            memory = memory.base if isinstance(memory, np.ndarray) else memory.obj
        if not isinstance(memory, mmap.mmap) or memory in self._locked:
            return
        self._locked.add(memory)
        address, cuda = np.frombuffer(memory, np.uint8).ctypes.data, torch.cuda.cudart()

        def register() -> bool:
            torch.cuda.set_device(self.device)
            return int(cuda.cudaHostRegister(address, len(memory), 0)) == 0

        # A refusal only makes the copies slower, but CUDA would report it again at that thread's next call.
        with ThreadPoolExecutor(1) as aside:
            if aside.submit(register).result():
                weakref.finalize(memory, _unlock_pages, self.device, address).atexit = False


def _unlock_pages(device: torch.device, address: int) -> None:
    with torch.cuda.device(device):
        torch.cuda.cudart().cudaHostUnregister(address)


class TensorLoader(BaseLoader[T]):
    """A loader whose workers build each batch from tensors."""

    def __init__(
        self, client: Client, seeds: Any = None, *, device: Any = None, pin_memory: bool = False, **options: Any
    ) -> None:
        self.device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device or "cpu")
        if self.device.type == "cuda" and self.device.index is None:
            self.device = torch.device("cuda", torch.cuda.current_device())
        self._placement = None if device is None else self.device, pin_memory
        super().__init__(client, seeds, **options)

    def _start(self) -> None:
        super()._start()
        self._tensors = Tensors(*self._placement)
        if self._tensors.to_gpu:
            # Page-locked memory stays with this loader: another's user could start a copy from it, and drop the batch.
            self._run.caller.segments = self.client._transport.new_segments()

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_tensors": None}

    def __iter__(self) -> Iterator[T]:
        self._tensors.follow_caller()
        return super().__iter__()

    def _convert(self, batch: Batch[Array]) -> T:
        self._tensors.enter_worker()
        with self._tensors.copying():
            return self._build(batch)

    def _build(self, batch: Batch[Array]) -> T:
        raise NotImplementedError
