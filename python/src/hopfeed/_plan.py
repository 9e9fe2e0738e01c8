"""An epoch's plan for a list of seeds that stays with the client. The server makes the plan."""

from __future__ import annotations

import bisect
import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ._client import Client
from ._codec import Array, as_array
from ._exits import interpreter_exit
from ._request import PER_SEED, at_version
from ._transport import Caller

_SEEDS_PER_CALL = 1 << 16


class Step(NamedTuple):
    """What one batch is sampled from."""

    input_index: Array
    rng_seed: int


class SeedList:
    """The fields of a request that have a row per seed or pair."""

    def __init__(self, client: Client, fields: Mapping[str, Any]) -> None:
        self.fields = {name: fields[name] for name in PER_SEED if name in fields}
        self._ends: dict[str, int] = {}  # with seeds of several types: where each type's rows end
        seeds = self.fields.get("seeds")
        if isinstance(seeds, dict) and len(seeds) > 1:
            for name in seeds:
                client._describe("node_types", name)
            types = [each["name"] for each in client._schema["node_types"] if each["name"] in seeds]
            self._ends = dict(zip(types, np.cumsum([len(seeds[name]) for name in types]).tolist(), strict=True))
        self.count = self._common_length()
        self.size = sum(each.size for value in self.fields.values() for each in _by_type(value).values())

    def _common_length(self) -> int:
        by_type = {
            name: {key: len(each) for key, each in _by_type(value).items() if each.ndim and len(each)}
            for name, value in self.fields.items()
        }
        lengths = {name: sum(each.values()) for name, each in by_type.items() if each or name in ("seeds", "pairs")}
        if self._ends and any("" not in each and each != by_type["seeds"] for each in by_type.values()):
            raise ValueError(f"the arguments with a row per seed differ in length: {by_type}")
        if len(set(lengths.values())) > 1:
            raise ValueError(f"the arguments with a row per seed or pair differ in length: {lengths}")
        return max(lengths.values(), default=0)

    def in_batch_order(self, index: Array) -> Array:
        """Groups rows by node type, as a batch lists its seeds."""
        if not self._ends:
            return index
        return index[np.argsort(np.searchsorted(list(self._ends.values()), index, "right"), kind="stable")]

    def take(self, index: Array) -> dict[str, Any]:
        """Returns the fields for these rows alone."""

        def rows(key: str, values: Array) -> Array:
            if key not in self._ends:
                return values[index] if values.ndim else values
            start = self._ends[key] - len(values)
            taken: Array = values[index[(index >= start) & (index < self._ends[key])] - start]
            return taken

        return {
            name: {key: rows(key, each) for key, each in value.items()} if isinstance(value, dict) else rows("", value)
            for name, value in self.fields.items()
        }


class Steps:
    """The steps of one epoch, fetched many at a time. Several threads may ask at once."""

    def __init__(self, client: Client, seeds: SeedList, fields: Mapping[str, Any], epoch: Mapping[str, Any]) -> None:
        self._transport, self._seeds, self._epoch = client._transport, seeds, epoch
        if needs_seeds(epoch):
            names = ("seeds", "pairs", "fanouts", "replace", "direction", "sampler", "weight")
            self._path, self._body = "/sample", {name: fields[name] for name in names if name in fields}
            self._batches = seeds.count  # all of them, so that the seeds travel once
        else:
            self._path, self._body = "/plan", {"count": seeds.count}
            self._batches = max(1, _SEEDS_PER_CALL // epoch["batch_size"])
        self._lock = threading.Lock()
        self._replies: list[dict[str, Array]] = []
        self._starts: list[int] = [epoch["batch"]]  # the first batch of each reply, and of the next

    def get(self, number: int, caller: Caller) -> Step:
        with interpreter_exit.ignores(), self._lock:
            while number >= self._starts[-1]:
                self._fetch(caller)
            which = bisect.bisect_right(self._starts, number) - 1
        reply, place = self._replies[which], number - self._starts[which]
        index = reply["input_index"][slice(*reply["indptr"][place : place + 2])]
        return Step(self._seeds.in_batch_order(index.copy()), int(reply["rng_seeds"][place]))

    def _fetch(self, caller: Caller) -> None:
        message = {**self._body, "epoch": {**self._epoch, "batch": self._starts[-1], "batches": self._batches}}
        message = at_version(caller.version if self._path == "/sample" else None, message)
        reply = self._transport.call("POST", self._path, message, caller=Caller(0, caller.cancelled))
        self._replies.append(reply)
        self._starts.append(self._starts[-1] + len(reply["rng_seeds"]))


class GivenSteps:
    """The steps of an epoch whose order the caller gives. Each is added before it is asked for, once."""

    def __init__(self, seed: int, epoch: int) -> None:
        self._key = [seed, epoch]
        self._steps: dict[int, Step] = {}

    def add(self, number: int, index: Any) -> None:
        rng_seed = int(np.random.SeedSequence([*self._key, number]).generate_state(1, np.uint64)[0]) >> 11
        self._steps[number] = Step(as_array(index).astype(np.int64).reshape(-1), rng_seed)

    def get(self, number: int, caller: Caller) -> Step:
        return self._steps.pop(number)


def needs_seeds(epoch: Mapping[str, Any]) -> bool:
    """Reports whether a plan depends on the seeds themselves, and not only on their number."""
    return bool(epoch["own_part"] or epoch["batch_edges"])


def _by_type(value: Any) -> dict[str, Array]:
    return value if isinstance(value, dict) else {"": value}
