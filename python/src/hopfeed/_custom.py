"""Samplers written in Python. They only pick; the server lists, relabels and gathers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ._batch import ids_of
from ._codec import Array, as_array
from ._errors import SamplerError


@dataclass(eq=False, kw_only=True)
class Frontier:
    """All nodes of one hop and edge type. Node i's edges are entries indptr[i] to indptr[i + 1]."""

    hop: int  # 0 for the seeds
    edge_type: str
    nodes: Array
    keys: Array  # 64 random bits that belong to each node, hop, edge type, context and request seed
    indptr: Array
    neighbors: Array
    edge_ids: Array
    edge_columns: dict[str, Array]
    neighbor_columns: dict[str, Array]

    @cached_property
    def node_index(self) -> Array:
        """Each entry's index in `nodes`."""
        return np.repeat(np.arange(len(self.nodes)), np.diff(self.indptr))

    def random(self) -> Array:
        """Returns a number in [0, 1) for each entry, which depends only on its node's key and its place."""
        places = np.arange(1, len(self.node_index) + 1) - self.indptr[self.node_index]
        bits = self.keys[self.node_index] + places.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):  # SplitMix64
            bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
        uniform: Array = (bits >> np.uint64(11)) * 2.0**-53
        return uniform

    def __iter__(self) -> Iterator[Node]:
        bounds = self.indptr.tolist()
        for index, (node, key) in enumerate(zip(self.nodes.tolist(), self.keys.tolist(), strict=True)):
            yield Node(self, node, key, slice(bounds[index], bounds[index + 1]))


class Node:
    """One node and its edges, which count from 0: by edge id, or with `time` oldest first."""

    def __init__(self, frontier: Frontier, id: int | str, key: int, entries: slice) -> None:
        self.id, self.key = id, key
        self.hop, self.edge_type = frontier.hop, frontier.edge_type
        self.degree: int = entries.stop - entries.start
        self.neighbors, self.edge_ids = frontier.neighbors[entries], frontier.edge_ids[entries]
        self.edge_columns = {name: values[entries] for name, values in frontier.edge_columns.items()}
        self.neighbor_columns = {name: values[entries] for name, values in frontier.neighbor_columns.items()}

    @cached_property
    def rng(self) -> np.random.Generator:
        """The node's own random stream, which makes batches repeatable with any number of workers."""
        return np.random.default_rng(self.key)


@dataclass(frozen=True)
class Custom:
    """A fan-out that `pick` decides. A bare function in `fanouts` stands for Custom(function).

    `pick` takes a Node and returns the positions of its edges to keep, or a mask of them. With
    `vectorized` it takes a whole Frontier and returns entries of that. Several threads may call it at once.
    """

    pick: Callable[[Any], ArrayLike]
    _: KW_ONLY
    edge_columns: Sequence[str] = ()
    neighbor_columns: Sequence[str] = ()
    direction: Literal["in", "out"] | None = None  # by default the request's
    vectorized: bool = False

    def _fanout(self) -> dict[str, Any]:
        columns = {"edge_columns": list(self.edge_columns), "neighbor_columns": list(self.neighbor_columns)}
        return {"sampler": "caller", "direction": self.direction, "params": columns}

    def _answer(self, frontier: Frontier) -> dict[str, Any]:
        if self.vectorized:
            entries = self._checked(frontier, len(frontier.neighbors), f"hop {frontier.hop}")
        else:
            picks = [self._checked(node, node.degree, f"hop {node.hop}, node {node.id!r}") for node in frontier]
            starts = np.repeat(frontier.indptr[:-1], [len(each) for each in picks])
            entries = np.concatenate([np.empty(0, np.int64), *picks]) + starts
        entries = np.sort(entries)
        return {
            "edge_type": frontier.edge_type,
            "keys": frontier.keys,
            "indptr": np.searchsorted(entries, frontier.indptr),
            "positions": (entries - frontier.indptr[frontier.node_index[entries]]).astype(np.uint32),
        }

    def _checked(self, argument: Node | Frontier, count: int, where: str) -> Array:
        try:
            picked = as_array(self.pick(argument))
            if picked.dtype == bool and picked.shape == (count,):
                return np.flatnonzero(picked)
            if picked.size and picked.dtype.kind not in "iu":
                raise TypeError(f"it returned {picked!r}, not positions or a mask of {count} edges")
            picked = picked.astype(np.int64).reshape(-1)
            if (outside := picked[(picked < 0) | (picked >= count)]).size:
                raise IndexError(f"position {outside[0]} is out of range for {count} edges")
        except Exception as error:
            name = getattr(self.pick, "__name__", type(self.pick).__name__)
            raise SamplerError(f"sampler {name} failed at {where}: {error!r}", "sampler_failed") from error
        return picked


class Samplers:
    """The custom samplers among a request's fan-outs, and those fan-outs as the server reads them."""

    def __init__(self, fanouts: Any) -> None:
        self._by_place: dict[tuple[int, str], Custom] = {}
        if isinstance(fanouts, Mapping):
            self.fanouts: Any = {
                name: [self._spell(each, hop, name) for hop, each in enumerate(hops)] for name, hops in fanouts.items()
            }
        else:
            self.fanouts = [self._spell(each, hop, "default") for hop, each in enumerate(fanouts)]

    def _spell(self, fanout: Any, hop: int, edge_type: str) -> Any:
        if isinstance(fanout, Mapping):
            return {
                key: self._spell(value, hop, key) if key == "default" or ":" in key else value
                for key, value in fanout.items()
            }
        if callable(fanout):
            fanout = Custom(fanout)
        if not isinstance(fanout, Custom):
            return fanout
        self._by_place[hop, edge_type] = fanout
        return fanout._fanout()

    def answer(self, reply: dict[str, Any]) -> list[dict[str, Any]]:
        """Returns the picks for the hop that a reply lists."""
        answers, hop = [], reply["hop"]
        for sent in reply["frontiers"]:
            columns = {"edge_columns": {}, "neighbor_columns": {}, **sent}
            ids = {"nodes": ids_of(sent["nodes"]), "neighbors": ids_of(sent["neighbors"])}
            frontier = Frontier(hop=hop, **{**columns, **ids})
            sampler = self._by_place.get((hop, frontier.edge_type)) or self._by_place[hop, "default"]
            answers.append(sampler._answer(frontier))
        return answers
