"""DGL's DataLoader for node-wise neighbour sampling, served by hopfeed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dgl
import numpy as np
from dgl.dataloading import MultiLayerFullNeighborSampler, NeighborSampler

from . import _adapters
from ._adapters import int64
from ._batch import Batch, Block
from ._client import Client
from ._codec import Array
from ._repeats import keep_repeated_seeds
from ._request import type_name
from ._tensors import TensorLoader, ToTensor

__all__ = ["DataLoader"]

_NAME = "hopfeed.dgl.DataLoader"


class DataLoader(TensorLoader[tuple[Any, Any, list[Any]]]):
    """Takes the arguments of dgl.dataloading.DataLoader, and yields (input_nodes, output_nodes, blocks).

    `graph` is a client, a URL, a data set's folder, or a DGL graph, which is imported first. `indices`
    may also be the name of a split. The sampler's fan-outs are in DGL's order: the last is the seeds'.
    `edge_ids=False` leaves out dgl.EID, which costs a read from memory per edge.
    """

    def __init__(
        self,
        graph: Any,
        indices: Any,
        graph_sampler: Any,
        device: Any = None,
        use_ddp: bool = False,
        ddp_seed: int = 0,
        batch_size: int = 1,
        drop_last: bool = False,
        shuffle: bool = False,
        use_prefetch_thread: bool | None = None,  # this and the next two only tune DGL's own work
        use_alternate_streams: bool | None = None,
        pin_prefetcher: bool | None = None,
        use_uva: bool = False,
        gpu_cache: None = None,
        *,
        edge_ids: bool = True,
        **arguments: Any,
    ) -> None:
        if type(graph_sampler) not in (NeighborSampler, MultiLayerFullNeighborSampler):
            raise TypeError(f"{_NAME} takes DGL's NeighborSampler, not {type(graph_sampler).__name__}")
        _adapters.refuse(_NAME, use_uva=use_uva, gpu_cache=gpu_cache, edge_dir=graph_sampler.edge_dir != "in")
        if use_ddp:
            arguments |= {"distributed": True, "seed": ddp_seed}
        arguments |= {"batch_size": batch_size, "drop_last": drop_last, "shuffle": shuffle}
        options = _adapters.loader_options(_NAME, {**arguments, "device": device or graph_sampler.output_device})
        client = _serve(graph)
        node_types, edge_types = client.info["node_types"], client.info["edge_types"]
        features = _chosen(graph_sampler.prefetch_node_feats, node_types) or _columns(node_types)
        labels = _chosen(graph_sampler.prefetch_labels, node_types) or _columns(node_types)
        super().__init__(
            client,
            fanouts=[_fanout(hop, edge_types) for hop in reversed(graph_sampler.fanouts)],
            replace=graph_sampler.replace,
            weight=graph_sampler.prob,
            features=features,
            labels=[name for name in labels if name not in features],
            edge_features=_chosen(graph_sampler.prefetch_edge_feats, edge_types) or _columns(edge_types),
            edge_ids=edge_ids,
            rows=_adapters.has_text_ids(client),
            **_inputs(client, indices),
            **options,
        )

    def _build(self, batch: Batch[Array], tensor: ToTensor) -> tuple[Any, Any, list[Any]]:
        batch = keep_repeated_seeds(batch)
        columns = {
            name: {
                dgl.NID: tensor(_adapters.numbers_of(nodes)),
                **{key: tensor(rows) for key, rows in nodes.features.items()},
            }
            for name, nodes in batch.node_sets.items()
        }
        counts = {name: nodes.num_seeds for name, nodes in batch.node_sets.items()}
        output_nodes = {name: columns[name][dgl.NID][:count] for name, count in counts.items()}
        blocks: list[Any] = []
        for hop in reversed(batch.typed_blocks):
            src_counts = counts | {edges.src_type: edges.num_src for edges in hop.values()}
            blocks.insert(0, self._block(hop, src_counts, counts, columns, tensor))
            counts = src_counts
        for name, nodes in batch.node_sets.items():
            if blocks:
                blocks[-1].dstnodes[name or "_N"].data.update({key: tensor(rows) for key, rows in nodes.labels.items()})
        input_nodes = {name: each[dgl.NID] for name, each in columns.items()}
        if len(columns) == 1:
            return next(iter(input_nodes.values())), next(iter(output_nodes.values())), blocks
        return input_nodes, {name: ids for name, ids in output_nodes.items() if len(ids)}, blocks

    def _block(
        self,
        hop: dict[str, Block[Array]],
        src_counts: dict[str, int],
        dst_counts: dict[str, int],
        columns: dict[str, dict[str, Any]],
        tensor: ToTensor,
    ) -> Any:
        in_order = tensor(np.empty(0, np.int64))
        block = dgl.create_block(
            {
                _edge_key(name): ("csc", (tensor(int64(edges.indptr)), tensor(int64(edges.indices)), in_order))
                for name, edges in hop.items()
            },
            num_src_nodes={name or "_N": count for name, count in src_counts.items()},
            num_dst_nodes={name or "_N": count for name, count in dst_counts.items()},
            node_count_check=False,
        )
        for side, counts in ((block.srcnodes, src_counts), (block.dstnodes, dst_counts)):
            for name, count in counts.items():
                side[name or "_N"].data.update({key: rows[:count] for key, rows in columns[name].items()})
        for name, edges in hop.items():
            data = edges.features if edges.edge_ids is None else {**edges.features, dgl.EID: edges.edge_ids}
            block.edges[_edge_key(name)].data.update({key: tensor(rows) for key, rows in data.items()})
        return block


def _serve(graph: Any) -> Client:
    if client := _adapters.client_of(graph):
        return client
    if not isinstance(graph, dgl.DGLGraph):
        raise TypeError(f"graph is a DGL graph, a client, a URL or a folder, not {type(graph).__name__}")
    frames = {name: graph.nodes[name].data for name in graph.ntypes}
    frames |= {name: graph.edges[name].data for name in graph.canonical_etypes}
    tensors = [((owner, name), rows) for owner, frame in frames.items() for name, rows in frame.items()]
    return _adapters.serve_from_memory(graph, [*tensors, ("edges", graph._graph)])


def _inputs(client: Client, indices: Any) -> dict[str, Any]:
    if isinstance(indices, str):
        return {"split": indices}
    if not isinstance(indices, Mapping):
        indices = {client._describe("node_types", "")["name"]: indices}
    seeds = {name: _adapters.seeds_of(client, name.removeprefix("_N"), ids) for name, ids in indices.items()}
    return {"seeds": seeds if client.info["node_types"][0]["name"] else next(iter(seeds.values()))}


def _edge_key(name: str) -> tuple[str, ...]:
    return tuple(name.split(":")) if name else ("_N", "_E", "_N")


def _type_named(key: Any, types: list[dict[str, Any]]) -> str:
    """Returns the full name of a type; DGL also knows an edge type by its relation alone."""
    name = type_name(key)
    found: list[str] = [each["name"] for each in types if name in (each["name"], *_edge_key(each["name"])[1:2])]
    if len(found) != 1:
        raise ValueError(f"{key!r} does not name one of the types {[each['name'] for each in types]}")
    return found[0]


def _fanout(hop: Any, edge_types: list[dict[str, Any]]) -> Any:
    if not isinstance(hop, Mapping):
        return hop
    by_type = {_type_named(key, edge_types): k for key, k in hop.items()}
    return by_type.get("", by_type)


def _columns(types: list[dict[str, Any]]) -> list[str]:
    """Returns every column but the ids that a subgraph keeps of its parent, which blocks replace with their own."""
    pairs = [(each["name"], column["name"]) for each in types for column in each["columns"]]
    return [f"{owner}:{name}".lstrip(":") for owner, name in pairs if name not in (dgl.NID, dgl.EID)]


def _chosen(names: Any, types: list[dict[str, Any]]) -> list[str]:
    if isinstance(names, Mapping):
        return [f"{_type_named(key, types)}:{name}".lstrip(":") for key, each in names.items() for name in each]
    return [f"{types[0]['name']}:{name}".lstrip(":") if len(types) == 1 else name for name in names or []]
