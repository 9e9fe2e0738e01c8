"""Epochs of batches, fetched ahead by threads. The server holds the one epoch plan."""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from ._batch import Batch
from ._client import Client
from ._codec import Array
from ._errors import invalid, warn
from ._exits import interpreter_exit
from ._plan import SeedList, Steps, needs_seeds
from ._position import differences, settings_of, version_of, with_version
from ._request import Request, SampleOptions, at_version
from ._threads import Threads
from ._transport import Caller

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")

_MOST_DEFAULT_WORKERS = 4
PROBED_SEEDS = 32  # as many as the server looks at for its warnings
_SHORT_LIST = 4096  # of ids and times, which may as well travel with every request
# If rows come from a disk, every so many requests bring the whole list, so that the server can sample ahead.
_SHOW_EVERY, _LONGEST_SHOWN_LIST = 8, 1 << 22


@dataclass
class Run:
    """One iteration over a loader."""

    epoch: int
    first: int  # batch
    caller: Caller
    length: int = 0  # in batches
    settings: dict[str, Any] = field(default_factory=dict)  # the field "epoch" of its requests
    steps: Any = None  # gives each batch's Step, if the seeds stay with the client
    prepared: dict[int, Any] = field(default_factory=dict)  # by batch, what `_numbers` has made for its worker
    pending: deque[tuple[int, Future[Any]]] = field(default_factory=deque)
    finished: bool = False

    def cancel(self) -> None:
        self.caller.cancelled.set()
        while self.pending:
            self.pending.pop()[1].cancel()


class BaseLoader(Generic[T]):
    """Everything of a loader but the form of its batches, which `_convert` gives on the workers' threads."""

    _one_epoch_at_a_time = True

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
        # More than the cores, so that the server has work while a thread converts a batch.
        self._workers = workers or min(_cpu_count() + 1, _MOST_DEFAULT_WORKERS)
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
            "all_nodes": not self._request.fields.keys() & {"seeds", "pairs", "split", "subgraphs"},
        }
        self._seeds = SeedList(client, self._request.fields)
        self._epoch = self._batch = 0  # where the next iteration starts
        self._delivered = (0, 0)  # the position after the last batch delivered
        self._start()
        self._asked_version: int | None = None  # for the next iteration alone
        self._version = client._pin(options.get("version"))
        self._length, self._count = self._measure(self._version, warns=True)
        if self._on_disk and not workers:  # a pass over the disk serves all the batches that wait for it
            self._workers = self._prefetch
            self._threads = Threads(self._workers, outwaited=True)

    def _start(self) -> None:
        self._threads = Threads(self._workers, outwaited=True)
        self._run = Run(0, 0, Caller())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_threads", "_run")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start()

    def __len__(self) -> int:
        return self._length

    @property
    def version(self) -> int:
        """The version of the graph that the current epoch reads, and that `len` counts the batches of."""
        return self.client.version if self._version is None else self._version

    def set_epoch(self, epoch: int, *, version: int | None = None) -> None:
        """Makes the next iteration that epoch. A position loaded within it is kept, with its version.

        On a live graph, `version` pins that epoch. Ranks that divide the graph's seeds need the same one.
        """
        if epoch < 0:
            raise ValueError(f"the epoch is {epoch}; epochs count from 0")
        if epoch != self._epoch or (version is not None and not self._batch):
            self._move_to(epoch, 0, version)

    def state_dict(self) -> dict[str, Any]:
        """Returns the position after the last batch delivered, whatever has been fetched ahead."""
        epoch, batch = self._delivered
        position = {"epoch": epoch, "batch": batch, "seed": self._settings["seed"], "num_batches": len(self)}
        return at_version(self._version, {**position, "settings": with_version(self._saved_settings, self._version)})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next iteration go on from a saved position, with the seed and the version that it had.

        A position within an epoch is refused if it was saved with another data set, other seeds or other
        settings that decide the batches. The start of an epoch fits every loader.
        """
        epoch, batch, own, version = state["epoch"], state["batch"], self._saved_settings, None
        if batch and self.client._live:
            saved = state.get("version", version_of(state.get("settings", "")))
            version = self._request.fields.get("version", saved)
            own = with_version(own, version)
        if batch and (found := differences(state.get("settings", own), own)):
            remedy = f"Restore that, or start epoch {epoch} again with set_epoch"
            raise invalid(f"the position is from another run: {'; '.join(found)}. {remedy}")
        size = len(self) if version in (None, self._version) else self._length_at(version)
        length = state.get("num_batches", size)
        if epoch < 0 or (batch and (length != size or not 0 < batch < length)):
            raise invalid(f"the state is at batch {batch} of {length} in epoch {epoch}; this loader has {size}")
        self._run.cancel()
        self._settings["seed"] = state.get("seed", self._settings["seed"])
        self._move_to(epoch, batch, version)

    @cached_property
    def _saved_settings(self) -> str:
        return settings_of(self.client._schema, self._settings, self._request.fields)

    def warm_cache(self, timeout: float = 3600.0) -> None:
        """Has the server simulate two epochs, and fill its cache with the remote rows that they need most."""
        message = {**self._request.fields, "epoch": {**self._settings, "number": self._epoch}}
        self.client._transport.call("POST", "/cache", message, wait=timeout)

    def __iter__(self) -> Iterator[T]:
        """Starts the next epoch, and ends the one before."""
        if self._one_epoch_at_a_time:
            self._run.cancel()
        if self._asked_version is None:
            self._move_to_version(self._next_version())
        epoch, first = self._delivered = self._epoch, self._batch
        self._epoch, self._batch, self._asked_version = epoch + 1, 0, None
        run = self._run = Run(epoch, first, self._caller(), self._length)
        run.settings = {**self._settings, "number": epoch, "batch": first}
        if self._keeps_seeds():
            run.steps = Steps(self.client, self._seeds, self._request.fields, run.settings)
        return self._batches(run)

    def _caller(self) -> Caller:
        """Returns a caller that knows the size of this loader's replies, and is cancelled on its own."""
        return replace(self._run.caller, cancelled=threading.Event(), version=self._version)

    def _move_to(self, epoch: int, batch: int, version: int | None) -> None:
        self._move_to_version(version)
        self._epoch, self._batch = self._delivered = epoch, batch
        self._asked_version = version

    def _next_version(self) -> int | None:
        fields = self._request.fields
        listed = fields.keys() & {"seeds", "pairs", "subgraphs"} and not self._settings["batch_edges"]
        if self.client._live and self.world_size > 1 and not listed and "version" not in fields:
            raise invalid(
                "the ranks could each pin another version of the live graph, and divide other seeds; give them all "
                "the same, with version= or set_epoch(epoch, version=...)"
            )
        return self.client._pin(fields.get("version"))

    def _move_to_version(self, version: int | None) -> None:
        if version not in (None, self._version):
            length, count = self._measure(version)
            self._check_count(count)
            self._length, self._count, self._version = length, count, version

    def _check_count(self, count: int) -> None:
        """Lets a subclass refuse a version of the graph that has another number of seeds."""

    def _length_at(self, version: int | None) -> int:
        return self._measure(version)[0]

    def _numbers(self, run: Run) -> Iterator[int]:
        """Yields the numbers of the batches that are still to come, on the consumer's thread."""
        return iter(range(run.first, run.length))

    def _batches(self, run: Run) -> Iterator[T]:
        numbers = self._numbers(run)
        pushes = self.client._background.pushes_so_far

        def refill() -> None:
            while len(run.pending) < self._prefetch and (number := next(numbers, None)) is not None:
                make = partial(self._make, run, number, pushes())
                run.pending.append((number, Future() if interpreter_exit.begun else self._threads.submit(make)))

        def deliver() -> T:
            # Not in the generator, whose variables would hold a batch's memory during the next wait.
            number, future = run.pending.popleft()
            batch = self._make(run, number, pushes()) if interpreter_exit.begun else future.result()
            refill()
            run.finished = not run.pending
            if run is self._run:
                self._delivered = (run.epoch + 1, 0) if run.finished else (run.epoch, number + 1)
            return batch

        try:
            if not run.caller.cancelled.is_set():
                refill()
                run.finished = not run.pending
            while not run.finished:
                if run.caller.cancelled.is_set():
                    raise RuntimeError(f"epoch {run.epoch} was ended by a later iteration of the same loader")
                yield deliver()
        finally:
            run.cancel()

    def _keeps_seeds(self) -> bool:
        """Reports whether each request brings only its own batch's seeds."""
        return self._seeds.size > _SHORT_LIST and bool(self._request.fields.keys() & {"seeds", "pairs", "subgraphs"})

    def _measure(self, version: int | None, *, warns: bool = False) -> tuple[int, int]:
        """Has the server check the request, and count the batches and the seeds."""
        fields, transport = at_version(version, self._request.fields), self.client._transport
        if self._keeps_seeds() and not needs_seeds(self._settings):
            size = transport.call("POST", "/plan", {"count": self._seeds.count, "epoch": self._settings})
            checked = self._request.call(transport, {**fields, **self._probed(), "epoch": {"batch_size": 1}}, Caller())
        else:
            size = checked = self._request.call(transport, {**fields, "epoch": self._settings}, Caller())
        self._on_disk = checked.get("on_disk", False) and self._seeds.size <= _LONGEST_SHOWN_LIST
        for warning in checked.get("warnings", []) if warns else []:
            warn(warning)
        return int(size["num_batches"]), int(size["num_seeds"])

    def _probed(self) -> dict[str, Any]:
        return self._seeds.take(np.arange(min(PROBED_SEEDS, self._seeds.count)))

    def _make(self, run: Run, number: int, earlier_pushes: threading.Event) -> T:
        with interpreter_exit.ignores():
            earlier_pushes.wait()
        return self._convert(self._fetch(run, number))

    def _fetch(self, run: Run, number: int, **changes: Any) -> Batch[Array]:
        fields, transport = self._request.fields | changes, self.client._transport
        shows_list = self._on_disk and isinstance(run.steps, Steps) and (number - run.first) % _SHOW_EVERY == 0
        if run.steps is None or shows_list:
            return self._request.send(transport, {**fields, "epoch": {**run.settings, "batch": number}}, run.caller)
        index, rng_seed = run.steps.get(number, run.caller)
        batch = self._request.send(transport, {**fields, **self._seeds.take(index), "rng_seed": rng_seed}, run.caller)
        batch.input_index = index
        return batch

    def _convert(self, batch: Batch[Array]) -> T:
        raise NotImplementedError


class Loader(BaseLoader[Batch[Array]]):
    """Yields an epoch's batches as NumPy arrays: the very batches of the Go loader.

    The input is `seeds`, `pairs`, `subgraphs` or a `split`, or else every node. fanouts[0] applies to the seeds.
    Each iteration is a new epoch, which on a live graph reads the version that it began with.
    `workers` threads keep up to `prefetch` batches ready. Seeds are shared among ranks only with
    `distributed=True`, or with `rank` and `world_size`. Further keywords, such as features, labels,
    negatives and version, are the fields of POST /sample.
    """

    def _convert(self, batch: Batch[Array]) -> Batch[Array]:
        return batch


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
