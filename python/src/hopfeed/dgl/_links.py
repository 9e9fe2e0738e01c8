"""Edge prediction on a graph in memory. DGL's own code makes the pairs, their negatives and the exclusions."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .._codec import Array, as_array
from ._graph import Graph


@dataclass
class Links:
    """What one batch is sampled around."""

    seeds: dict[str, Array]  # by the server's names
    excluded: dict[str, Array]
    pair_graphs: tuple[Any, ...]  # the positive one, and the negative one if any


class SeedEdges:
    """The edges of an epoch, of all types end to end."""

    def __init__(self, graph: Graph, indices: Any, sampler: Any) -> None:
        assert graph.memory is not None
        self._graph, self._memory, self._sampler = graph, graph.memory, sampler
        self._is_keyed = isinstance(indices, Mapping)
        by_type = indices if self._is_keyed else {None: indices}
        self._keys = [self._memory.to_canonical_etype(key) for key in by_type]
        lists = [
            np.flatnonzero(ids) if ids.dtype == bool else ids.astype(np.int64)
            for ids in map(as_array, by_type.values())
        ]
        self.ids, self._ends = np.concatenate(lists), np.cumsum([len(ids) for ids in lists])

    def first_pairs(self, count: int) -> dict[str, Any]:
        """Returns the pairs of the first edges as a request's field, for the server to check and warn."""
        ends = self._memory.find_edges(self._tensor(self.ids[: min(count, self._ends[0])]), self._keys[0])
        name, pairs = self._graph.edge_name(self._keys[0]), torch.stack(ends, 1)
        return {"pairs": {name: pairs} if name else pairs, "exclude": self._sampler.exclude is not None}

    def _tensor(self, ids: Array) -> torch.Tensor:
        return torch.from_numpy(ids).to(self._memory.device, self._memory.idtype)

    def links(self, index: Array) -> Links:
        kinds = np.searchsorted(self._ends, index, "right")
        edges = {self._keys[kind]: self._tensor(self.ids[index[kinds == kind]]) for kind in np.unique(kinds)}
        sampler = copy.copy(self._sampler)
        sampler.sampler, sampler.prefetch_labels, sampler.output_device = _Asked(), [], None
        (seeds, excluded), *pair_graphs, _ = sampler.sample(
            self._memory, edges if self._is_keyed else edges[self._keys[0]]
        )
        if not isinstance(seeds, Mapping):
            seeds = {self._memory.ntypes[0]: seeds}
        if not isinstance(excluded, Mapping):
            excluded = {} if excluded is None else {self._memory.canonical_etypes[0]: excluded}
        return Links(
            {self._graph.node_name(key): as_array(ids) for key, ids in seeds.items()},
            {self._graph.edge_name(key): as_array(ids).astype(np.int64) for key, ids in excluded.items()},
            tuple(pair_graphs),
        )


class _Asked:
    """Stands in for the sampler of nodes, and answers with its own arguments."""

    def sample(self, _: Any, seeds: Any, excluded: Any = None) -> tuple[Any, None, None]:
        return (seeds, excluded), None, None
