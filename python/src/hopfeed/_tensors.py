"""Loaders that yield PyTorch tensors, on the CPU or on a device."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch

from ._batch import Batch
from ._client import Client
from ._codec import Array
from ._loader import BaseLoader

T = TypeVar("T")
ToTensor = Callable[[Array], torch.Tensor]


class TensorLoader(BaseLoader[T]):
    """On the CPU a tensor shares its array's memory. For a GPU, the workers copy through pinned memory
    on a stream of their own, so the transfers of later batches overlap with the model's work on this one.
    """

    def __init__(
        self, client: Client, seeds: Any = None, *, device: Any = None, pin_memory: bool = False, **options: Any
    ) -> None:
        self.device = torch.device("cpu" if device is None else device)
        if self.device.type == "cuda" and self.device.index is None:
            self.device = torch.device("cuda", torch.cuda.current_device())  # which a worker thread would not know
        self._pin_memory = self.device.type == "cuda" or (pin_memory and torch.cuda.is_available())
        super().__init__(client, seeds, **options)

    def _start(self) -> None:
        super()._start()
        self._streams: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_streams": None}

    def __iter__(self) -> Iterator[T]:
        if self.device.type == "cuda":
            copying = self._streams[0] if self._streams else torch.cuda.Stream(self.device)
            self._streams = copying, torch.cuda.current_stream(self.device)
        return super().__iter__()

    def _convert(self, batch: Batch[Array]) -> T:
        if self.device.type != "cuda":
            return self._build(batch, self._tensor)
        with torch.cuda.stream(self._streams[0]):
            built = self._build(batch, self._tensor)
            self._streams[0].record_event().synchronize()
        return built

    def _tensor(self, array: Array) -> torch.Tensor:
        tensor = torch.from_numpy(array)
        if self._pin_memory:
            tensor = tensor.pin_memory()
        if self.device.type != "cuda":
            return tensor.to(self.device)
        tensor = tensor.to(self.device, non_blocking=True)
        tensor.record_stream(self._streams[1])  # or its memory could be reused while the model still reads it
        return tensor

    def _build(self, batch: Batch[Array], tensor: ToTensor) -> T:
        raise NotImplementedError
