"""The samplers of DGL's that take a graph themselves, and those whose input is the numbers of subgraphs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import dgl
import numpy as np
import torch
from dgl.dataloading import SAINTSampler

from .. import _adapters
from .._codec import as_ids
from ._graph import Graph


class ClusterGCNSampler:
    """Takes the arguments of dgl.dataloading.ClusterGCNSampler, for hopfeed's DataLoader.

    The server cuts the loader's graph, for the first batch. `column` names a served node column that has each
    node's cluster already.
    """

    def __init__(
        self,
        g: Any,
        k: int,
        cache_path: str | None = None,  # this and `mode` only tune DGL's own work
        balance_ntypes: Any = None,
        balance_edges: bool = False,
        mode: str = "k-way",
        prefetch_ndata: Any = None,
        prefetch_edata: Any = None,
        output_device: Any = None,
        *,
        column: str | None = None,
    ) -> None:
        if balance_ntypes is not None or balance_edges:
            raise TypeError("hopfeed's clusters are balanced by nodes alone; for others, give their column")
        self._choose = {"method": "cluster", "clusters": k, "column": column}
        self.prefetch_ndata, self.prefetch_edata, self.output_device = prefetch_ndata, prefetch_edata, output_device


@dataclass
class Numbered:
    """A sampler of numbered subgraphs, with the attributes of DGL's neighbour samplers."""

    choose: dict[str, Any]
    prefetch_node_feats: Any
    prefetch_edge_feats: Any
    output_device: Any
    fanouts: tuple[int, ...] = ()
    prob: None = None


def as_numbered(sampler: Any) -> Numbered | None:
    if isinstance(sampler, ClusterGCNSampler):
        choose = sampler._choose
    elif type(sampler) is SAINTSampler:
        mode = sampler.sampler.__name__.removesuffix("_sampler")
        draws, length = sampler.budget if mode == "walk" else (sampler.budget, None)
        choose = {"method": f"saint_{mode}", "draws": draws, "length": length}
    else:
        return None
    return Numbered(choose, sampler.prefetch_ndata, sampler.prefetch_edata, sampler.output_device)


class RandomWalkNeighborSampler:
    """Takes the arguments of dgl.sampling.RandomWalkNeighborSampler. `G` may also be a client, a URL or a folder.

    Its draws follow torch.manual_seed. Where a served graph's ids are not 0 to N - 1, the result numbers its nodes
    by their rows at import, since a DGL graph has no others.
    """

    def __init__(
        self,
        G: Any,
        num_traversals: int,
        termination_prob: float,
        num_random_walks: int,
        num_neighbors: int,
        metapath: Any = None,
        weight_column: str = "weights",
    ) -> None:
        self.G, self.num_neighbors, self.weight_column = G, num_neighbors, weight_column
        graph = self._graph = G if isinstance(G, Graph) else Graph(G, None, whole=False)
        if metapath is None and len(graph.edge_types) > 1:
            raise ValueError("with several edge types, name the metapath")
        self._path = [graph.edge_name(key) for key in metapath or graph.edge_types]
        self.ntype = graph.edge_key(self._path[0])[0]
        walks = {"walks": num_random_walks, "length": num_traversals, "stop": termination_prob}
        self._choose = {"method": "pinsage", "metapath": self._path, **walks}

    def __call__(self, seed_nodes: Any) -> Any:
        """Returns a graph of all nodes of the type, with an edge to each seed from each of its neighbours."""
        graph, ids = self._graph, as_ids(seed_nodes)
        name = graph.node_name(self.ntype)
        how: dict[str, Any] = {"choose": self._choose, "rng_seed": _adapters.torch_seed(), "rows": True}
        batch = graph.client.sample({name: ids} if name else ids, fanouts=[self.num_neighbors], **how)
        edges, rows = batch.typed_blocks[0][self._path[0]], np.asarray(batch.node_sets[name].rows, graph.idtype)
        ends = rows[edges.indices], np.repeat(rows[: edges.num_dst], np.diff(edges.indptr))
        count = graph.client._describe("node_types", name)["count"]
        frontier = dgl.heterograph(
            {(self.ntype, "_E", self.ntype): tuple(map(torch.from_numpy, ends))}, {self.ntype: count}
        )
        frontier.edata[self.weight_column] = torch.from_numpy(np.asarray(edges.weights, graph.idtype))
        return frontier.to(getattr(self.G, "device", "cpu"))


class PinSAGESampler(RandomWalkNeighborSampler):
    """Takes the arguments of dgl.sampling.PinSAGESampler: its walks go from `ntype` to `other_type` and back."""

    def __init__(
        self,
        G: Any,
        ntype: str,
        other_type: str,
        num_traversals: int,
        termination_prob: float,
        num_random_walks: int,
        num_neighbors: int,
        weight_column: str = "weights",
    ) -> None:
        graph, path = Graph(G, None, whole=False), []
        for ends in (ntype, other_type), (other_type, ntype):
            if not (found := sorted(key for key in graph.edge_types if key[::2] == ends)):
                raise ValueError(f"no edge type leads from {ends[0]!r} to {ends[1]!r}")
            path.append(found[0])
        super().__init__(graph, num_traversals, termination_prob, num_random_walks, num_neighbors, path, weight_column)
        self.G = G
