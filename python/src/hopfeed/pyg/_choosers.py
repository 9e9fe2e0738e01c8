"""PyG's loaders that choose nodes and then take every edge among them, and its personalized PageRank."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch_geometric.loader as pygs
from torch_geometric.data import Data
from torch_geometric.utils.num_nodes import maybe_num_nodes

from .. import _adapters
from .._batch import Batch
from .._codec import Array, as_array
from .._loader import Loader, Run
from ._batches import store_of
from ._imports import serve
from ._loaders import NeighborLoader, _sampler_of, _SubgraphLoader

_HGT_NEIGHBORS = 50  # the most of a node's edges of one type that count toward the budgets, as in PyG
_PPR_TARGETS = 256  # per request


class ShaDowKHopSampler(NeighborLoader):
    """Takes the arguments of torch_geometric.loader.ShaDowKHopSampler, and yields a subgraph for each root.

    `node_idx` may also be the name of a split. Each root comes first among its subgraph's nodes.
    """

    def __init__(
        self, data: Any, depth: int, num_neighbors: int, node_idx: Any = None, replace: bool = False, **arguments: Any
    ) -> None:
        self.depth, self.num_neighbors, self.node_idx, self.replace = depth, num_neighbors, node_idx, replace
        how: dict[str, Any] = {"replace": replace, "subgraph_type": "induced", "disjoint": True}
        super().__init__(data, [num_neighbors] * depth, node_idx, **how, **arguments)
        if self._served.typed:
            raise ValueError('with types, use NeighborLoader with subgraph_type="induced" and disjoint=True')

    def _fetch(self, run: Run, number: int, **changes: Any) -> Batch[Array]:
        batch = super()._fetch(run, number)
        nodes, edges = batch.node_set, batch.subgraph
        order = np.argsort(as_array(nodes.trees), kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        moved = {name: rows[order] for name in ("ids", "rows", "trees") if (rows := getattr(nodes, name)) is not None}
        features = {name: rows[order] for name, rows in nodes.features.items()}
        batch.node_sets = {"": replace(nodes, **moved, features=features, seed_index=places[nodes.seed_index])}
        batch.subgraphs = {"": replace(edges, edge_index=places[edges.edge_index])}
        return batch

    def _mark_seeds(self, batch: Any, metadata: tuple[Any, ...], sent: Batch[Array]) -> None:
        roots = torch.from_numpy(sent.seed_index)
        if "y" in batch and len(batch.y) == len(sent.nodes):
            batch.y = batch.y[roots]
        super()._mark_seeds(batch, metadata, sent)
        batch.root_n_id, batch.ptr = roots, torch.cat([roots, torch.tensor([len(sent.nodes)])])
        batch.num_graphs = len(roots)


class HGTLoader(NeighborLoader):
    """Takes the arguments of torch_geometric.loader.HGTLoader. A batch has every edge among its nodes."""

    def __init__(
        self, data: Any, num_samples: Any, input_nodes: Any, is_sorted: bool = False, **arguments: Any
    ) -> None:
        by_type = num_samples if isinstance(num_samples, Mapping) else {"default": num_samples}
        budget = {_adapters.name_at_import(key): list(sizes) for key, sizes in by_type.items()}
        fanouts = [_HGT_NEIGHBORS] * max(map(len, budget.values()))
        arguments |= {"subgraph_type": "induced", "_choose": {"method": "hgt", "budget": budget}}
        super().__init__(data, fanouts, input_nodes, is_sorted=is_sorted, **arguments)


class _NumberedLoader(_SubgraphLoader, torch.utils.data.DataLoader):  # type: ignore[misc]
    """A loader whose input is the numbers of subgraphs."""

    _pygs = pygs.ClusterLoader

    def __init__(self, data: Any, count: int, choose: dict[str, Any], arguments: dict[str, Any]) -> None:
        arguments["_choose"] = choose
        sampler = _sampler_of(None, data, False, arguments, [], "induced")
        super().__init__(data, sampler, {"subgraphs": np.arange(count)}, **arguments)

    def _metadata(self, batch: Batch[Array], input_id: torch.Tensor) -> tuple[Any, ...]:
        return (input_id,)

    def _mark_seeds(self, batch: Any, metadata: tuple[Any, ...], sent: Batch[Array]) -> None:
        for name, nodes in sent.node_sets.items():
            store = store_of(batch, self._served.key(name))
            del store.num_sampled_nodes
            if nodes.weights is not None:
                store.node_norm = torch.from_numpy(nodes.weights)
                store_of(batch, next(iter(self._served.edge_types))).edge_norm = torch.from_numpy(sent.subgraph.weights)


class ClusterData:
    """Takes the arguments of torch_geometric.loader.ClusterData. The server cuts the graph, for the first batch.

    `column` names a served node column that has each node's cluster already.
    """

    def __init__(
        self,
        data: Any,
        num_parts: int,
        recursive: bool = False,  # these only tune PyG's own work
        save_dir: str | None = None,
        filename: str | None = None,
        log: bool = True,
        keep_inter_cluster_edges: bool = False,
        sparse_format: str = "csr",
        *,
        column: str | None = None,
    ) -> None:
        self.data, self.num_parts, self._column = data, num_parts, column

    def __len__(self) -> int:
        return self.num_parts


class ClusterLoader(_NumberedLoader):
    """Takes the arguments of torch_geometric.loader.ClusterLoader, with hopfeed's ClusterData.

    A batch has every edge among its nodes, those between its clusters too.
    """

    def __init__(self, cluster_data: ClusterData, **arguments: Any) -> None:
        if not isinstance(cluster_data, ClusterData):
            raise TypeError("hopfeed's ClusterLoader takes hopfeed.pyg.ClusterData")
        self.cluster_data = cluster_data
        choose = {"method": "cluster", "clusters": len(cluster_data), "column": cluster_data._column}
        super().__init__(cluster_data.data, len(cluster_data), choose, arguments)


class GraphSAINTNodeSampler(_NumberedLoader):
    """Takes the arguments of torch_geometric.loader.GraphSAINTNodeSampler.

    The server keeps the normalization, so `save_dir` and `log` do nothing.
    """

    _method = "saint_node"
    _walk_length: int | None = None

    def __init__(
        self,
        data: Any,
        batch_size: int,
        num_steps: int = 1,
        sample_coverage: int = 0,
        save_dir: str | None = None,
        log: bool = True,
        **arguments: Any,
    ) -> None:
        self.num_steps, self.sample_coverage = num_steps, sample_coverage
        choose = {"method": self._method, "draws": batch_size, "coverage": sample_coverage, "length": self._walk_length}
        super().__init__(data, num_steps, choose, arguments)


class GraphSAINTEdgeSampler(GraphSAINTNodeSampler):
    """Takes the arguments of torch_geometric.loader.GraphSAINTEdgeSampler, and draws as the paper and DGL do."""

    _method = "saint_edge"


class GraphSAINTRandomWalkSampler(GraphSAINTNodeSampler):
    """Takes the arguments of torch_geometric.loader.GraphSAINTRandomWalkSampler."""

    _method = "saint_walk"

    def __init__(
        self,
        data: Any,
        batch_size: int,
        walk_length: int,
        num_steps: int = 1,
        sample_coverage: int = 0,
        save_dir: str | None = None,
        log: bool = True,
        **arguments: Any,
    ) -> None:
        self._walk_length = walk_length
        super().__init__(data, batch_size, num_steps, sample_coverage, save_dir, log, **arguments)


def get_ppr(
    edge_index: Any,
    alpha: float = 0.2,
    eps: float = 1e-5,
    target: Any = None,
    num_nodes: int | None = None,
    *,
    topk: int = -1,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Takes the arguments of torch_geometric.utils.get_ppr, and returns the pairs (target, node) with their scores.

    `edge_index` may also be a client, a URL or a folder. `topk` keeps only each target's highest scores.
    """
    device = getattr(edge_index, "device", None)
    if not _adapters.is_served(edge_index):
        edge_index = Data(edge_index=edge_index, num_nodes=maybe_num_nodes(edge_index, num_nodes))
    served = serve(edge_index, None, None)
    targets = served.ids(None, _adapters.seeds_of(served.client, "", target, None))
    how: dict[str, Any] = {"choose": {"method": "ppr", "alpha": alpha, "epsilon": eps}, "rows": True, "disjoint": True}
    pairs, scores = [np.empty((2, 0), np.int64)], [np.empty(0, np.float32)]
    for batch in Loader(served.client, targets, fanouts=[topk], batch_size=_PPR_TARGETS, layout="subgraph", **how):
        pairs.append(_adapters.numbers_of(batch.node_set)[batch.edge_index[::-1]])
        scores.append(np.array(batch.subgraph.weights))
    return torch.as_tensor(np.hstack(pairs), device=device), torch.as_tensor(np.hstack(scores), device=device)
