"""Epochs of batches, fetched ahead by threads. The server holds the one epoch plan."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from ._batch import Batch
from ._client import Client
from ._codec import Array
from ._request import PER_SEED, Request, SampleOptions
from ._threads import Threads
from ._transport import Caller

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")

_MOST_DEFAULT_WORKERS = 4
_SHORT_LIST = 4096  # of seeds, which may as well travel with every request


class BaseLoader(Generic[T]):
    """Everything of a loader but the form of its batches, which `_convert` gives on the workers' threads."""

    def __init__(
        self,
        client: Client,
        seeds: Any = None,
        *,
        fanouts: Any,
        batch_size: int | None = None,
        batch_edges: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
        seed: int = 0,
        workers: int = 0,
        prefetch: int = 0,
        distributed: bool = False,
        rank: int | None = None,
        world_size: int | None = None,
        own_part: bool = False,
        **options: Unpack[SampleOptions],
    ) -> None:
        if not isinstance(client, Client):
            raise TypeError(
                f"a loader takes a client from hopfeed.open or hopfeed.connect, not {type(client).__name__}"
            )
        if workers < 0 or prefetch < 0:
            raise ValueError(f"workers is {workers} and prefetch {prefetch}; each is a count, or 0 for automatic")
        if "rng_seed" in options:
            raise TypeError("a loader derives each batch's rng_seed from its own seed; give that")
        self.client = client
        self._workers = workers or min(_cpu_count(), _MOST_DEFAULT_WORKERS)
        self._prefetch = prefetch or self._workers + 1
        self.rank, self.world_size = _place_in_world(distributed, rank, world_size)
        self._request = Request(fanouts, {"seeds": seeds, **options})
        self._settings: dict[str, Any] = {
            "batch_size": batch_size,
            "batch_edges": batch_edges,
            "shuffle": shuffle,
            "drop_last": drop_last,
            "seed": seed,
            "rank": self.rank,
            "world_size": self.world_size,
            "own_part": own_part,
            "all_nodes": not self._request.fields.keys() & {"seeds", "pairs", "split"},
        }
        self._count = None if own_part or batch_edges else _length_of_list(self._request.fields)
        self._epoch = self._batch = 0  # where the next iteration starts
        self._delivered = (0, 0)  # the position after the last batch delivered
        self._start()
        self._measure()

    def _start(self) -> None:
        self._threads = Threads(self._workers)
        self._caller = Caller()
        self._pending: deque[Future[T]] = deque()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_threads", "_caller", "_pending")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()

    def __len__(self) -> int:
        return self._length

    def set_epoch(self, epoch: int) -> None:
        """Makes the next iteration that epoch. A position loaded within it is kept."""
        if epoch < 0:
            raise ValueError(f"the epoch is {epoch}; epochs count from 0")
        if epoch != self._epoch:
            self._move_to(epoch, 0)

    def state_dict(self) -> dict[str, int]:
        """Returns the position after the last batch delivered, whatever has been fetched ahead."""
        epoch, batch = self._delivered
        return {"epoch": epoch, "batch": batch, "seed": self._settings["seed"], "num_batches": len(self)}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Makes the next iteration go on from a saved position, with the seed that it had."""
        epoch, batch, length = state["epoch"], state["batch"], state.get("num_batches", len(self))
        if length != len(self) or epoch < 0 or not 0 <= batch < max(1, len(self)):
            raise ValueError(f"the state is at batch {batch} of {length} in epoch {epoch}; this loader has {len(self)}")
        self._cancel(self._caller, self._pending)
        self._settings["seed"] = state.get("seed", self._settings["seed"])
        self._move_to(epoch, batch)

    def warm_cache(self, timeout: float = 3600.0) -> None:
        """Has the server simulate two epochs, and fill its cache with the remote rows that they need most."""
        message = {**self._request.fields, "epoch": {**self._settings, "number": self._epoch}}
        self.client._transport.call("POST", "/cache", message, wait=timeout)

    def __iter__(self) -> Iterator[T]:
        """Starts the next epoch, and ends the one before."""
        self._cancel(self._caller, self._pending)
        self._caller, self._pending = Caller(self._caller.reply_bytes), deque()
        epoch, first = self._delivered = self._epoch, self._batch
        self._epoch, self._batch = epoch + 1, 0
        return self._run(epoch, first, self._caller, self._pending)

    def _move_to(self, epoch: int, batch: int) -> None:
        self._epoch, self._batch = self._delivered = epoch, batch

    def _run(self, epoch: int, first: int, caller: Caller, pending: deque[Future[T]]) -> Iterator[T]:
        numbers = iter(range(first, len(self)))
        pushes = self.client._background.pushes_so_far

        def refill() -> None:
            while len(pending) < self._prefetch and (number := next(numbers, None)) is not None:
                pending.append(self._threads.submit(partial(self._make, epoch, number, caller, pushes())))

        def deliver(number: int) -> T:
            # Not in the generator, whose variables would hold a batch's memory during the next wait.
            if caller.cancelled.is_set():
                raise RuntimeError(f"epoch {epoch} was ended by a later iteration of the same loader")
            refill()
            batch = pending.popleft().result()
            refill()
            self._delivered = (epoch, number + 1) if number + 1 < len(self) else (epoch + 1, 0)
            return batch

        try:
            for number in range(first, len(self)):
                yield deliver(number)
        finally:
            self._cancel(caller, pending)

    @staticmethod
    def _cancel(caller: Caller, pending: deque[Future[T]]) -> None:
        caller.cancelled.set()
        while pending:
            pending.pop().cancel()

    def _call(self, path: str, message: dict[str, Any]) -> Any:
        return self.client._transport.call("POST", path, message)

    def _measure(self) -> None:
        """Has the server check the request, and count the batches."""
        if self._count is None:
            self._length: int = self._call("/sample", {**self._request.fields, "epoch": self._settings})["num_batches"]
        else:
            self._length = self._call("/plan", {"count": self._count, "epoch": self._settings})["num_batches"]
            self._call("/sample", {**self._take(np.arange(1)), "epoch": {"batch_size": 1}})

    def _make(self, epoch: int, number: int, caller: Caller, earlier_pushes: threading.Event) -> T:
        earlier_pushes.wait()
        return self._convert(self._fetch({**self._settings, "number": epoch, "batch": number}, caller))

    def _fetch(self, epoch: dict[str, Any], caller: Caller) -> Batch[Array]:
        return self._fetch_with(epoch, caller)

    def _fetch_with(self, epoch: dict[str, Any], caller: Caller, **changes: Any) -> Batch[Array]:
        transport = self.client._transport
        if self._count is None:
            return self._request.send(transport, {**self._request.fields, **changes, "epoch": epoch}, caller)
        step = transport.call(
            "POST", "/plan", {"count": self._count, "epoch": epoch}, caller=Caller(0, caller.cancelled)
        )
        fields = {**self._take(step["input_index"]), **changes, "rng_seed": step["rng_seed"]}
        batch = self._request.send(transport, fields, caller)
        batch.input_index = step["input_index"]
        return batch

    def _take(self, index: Array) -> dict[str, Any]:
        """Returns the request for these rows of the input alone."""

        def rows(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: rows(each) for key, each in value.items()}
            return value[index] if value.ndim else value

        return {name: rows(value) if name in PER_SEED else value for name, value in self._request.fields.items()}

    def _convert(self, batch: Batch[Array]) -> T:
        raise NotImplementedError


class Loader(BaseLoader[Batch[Array]]):
    """Yields an epoch's batches as NumPy arrays: the very batches of the Go loader.

    The input is `seeds`, `pairs` or a `split`, or else every node. fanouts[0] applies to the seeds.
    Each iteration is a new epoch. `workers` threads keep up to `prefetch` batches ready. Seeds are
    shared among ranks only with `distributed=True`, or with `rank` and `world_size`. Further keywords,
    such as features, labels and negatives, are the fields of POST /sample.
    """

    def _convert(self, batch: Batch[Array]) -> Batch[Array]:
        return batch


def _length_of_list(fields: dict[str, Any]) -> int | None:
    """Returns the number of seeds or pairs, if they are one long list that is worth keeping here."""
    lists = {name: fields[name] for name in PER_SEED if name in fields}
    if "split" in fields or any(isinstance(each, dict) and len(each) != 1 for each in lists.values()):
        return None
    arrays = {name: next(iter(each.values())) if isinstance(each, dict) else each for name, each in lists.items()}
    lengths = {name: len(each) for name, each in arrays.items() if each.ndim}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the arguments with a row per seed or pair differ in length: {lengths}")
    count = max(lengths.values(), default=0)
    return count if count > _SHORT_LIST and fields.keys() & {"seeds", "pairs"} else None


def _cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _place_in_world(distributed: bool, rank: int | None, world_size: int | None) -> tuple[int, int]:
    if (rank is None) != (world_size is None):
        raise ValueError("give both rank and world_size, or neither")
    if rank is not None and world_size is not None:
        return rank, world_size
    if not distributed:
        return 0, 1
    group = sys.modules.get("torch.distributed")
    if group and group.is_available() and group.is_initialized():
        return group.get_rank(), group.get_world_size()
    for rank_name, size_name in (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_NTASKS")):
        if rank_name in os.environ and size_name in os.environ:
            return int(os.environ[rank_name]), int(os.environ[size_name])
    raise ValueError("distributed=True needs RANK and WORLD_SIZE in the environment, as torchrun sets them")
