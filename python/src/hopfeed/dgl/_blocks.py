"""Makes DGL's blocks and graphs from a batch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import dgl
import numpy as np
import torch
from dgl.frame import Frame

from .._adapters import numbers_of
from .._batch import Batch, Block
from .._codec import Array, as_array
from .._tensors import Tensors
from ._edge_ids import LazyColumn
from ._graph import Graph


class Assembly:
    """One batch in the making.

    The columns of a graph in memory are lazy, as in DGL: their rows are read when they are first used.
    Those that the sampler prefetches are read here, and all the input nodes' if it names none.
    """

    def __init__(self, graph: Graph, sampler: Any, tensors: Tensors, batch: Batch[Array]) -> None:
        self._graph, self._sampler, self._tensors, self._batch = graph, sampler, tensors, batch
        self._sets = {graph.node_key(name): nodes for name, nodes in batch.node_sets.items()}
        self._cpu_ids = {key: tensors.on_cpu(numbers_of(nodes), graph.idtype) for key, nodes in self._sets.items()}
        self.ids = {key: tensors.moved(ids) for key, ids in self._cpu_ids.items()}
        self._columns = {
            key: {dgl.NID: self.ids[key], **self._moved(nodes.features)} for key, nodes in self._sets.items()
        }
        if graph.memory is not None:
            for key, ids in self._cpu_ids.items():
                stored = graph.memory.nodes[key].data
                named = _named(sampler.prefetch_node_feats, key) if sampler.prefetch_node_feats else stored
                self._columns[key] |= self._rows(stored, named, ids)

    def _moved(self, columns: Mapping[str, Array]) -> dict[str, Any]:
        return {name: self._tensors(rows) for name, rows in columns.items()}

    def _rows(self, stored: Any, names: Any, ids: torch.Tensor) -> dict[str, Any]:
        """Reads rows now. Those that are learnt stay lazy, or they would be from before the optimizer's step."""
        names = [name for name in names if name not in (dgl.NID, dgl.EID) and not stored[name].requires_grad]
        return {name: self._tensors.moved(self._tensors.rows(stored[name], ids)) for name in names}

    def _frame(self, parent: Any, ids: Any, columns: dict[str, Any], count: int) -> Any:
        frame, memory = Frame(num_rows=count), self._graph.memory
        if memory is not None and parent is not None:
            on_cpu = memory.device.type == "cpu"
            frame = parent.subframe(ids if on_cpu else self._tensors.moved(ids)).to(self._tensors.device)
        for name, rows in columns.items():
            frame[name] = rows
        return frame

    def _node_frame(self, key: str, count: int, more: dict[str, Any] | None = None) -> Any:
        memory, columns = self._graph.memory, {name: rows[:count] for name, rows in self._columns[key].items()}
        parent = None if memory is None else memory._node_frames[memory.get_ntype_id(key)]
        return self._frame(parent, self._cpu_ids[key][:count], columns | (more or {}), count)

    def _edge_frame(self, key: Any, edges: Any, count: int) -> Any:
        memory, columns, ids = self._graph.memory, self._moved(edges.features), None
        if edges.edge_ids is not None:
            ids = self._tensors.on_cpu(edges.edge_ids, self._graph.idtype)
            columns[dgl.EID] = self._tensors.moved(ids)
        if memory is None or ids is None:
            return self._frame(None, None, columns, count)
        columns |= self._rows(memory.edges[key].data, _named(self._sampler.prefetch_edge_feats, key), ids)
        return self._frame(memory._edge_frames[memory.get_etype_id(key)], ids, columns, count)

    def _labels(self, key: str) -> dict[str, Any]:
        memory, nodes = self._graph.memory, self._sets[key]
        if memory is None:
            return self._moved(nodes.labels)
        named = _named(self._sampler.prefetch_labels, key)
        return self._rows(memory.nodes[key].data, named, self._cpu_ids[key][: nodes.num_seeds])

    def seeds(self) -> dict[str, Any]:
        return {key: self.ids[key][: nodes.num_seeds] for key, nodes in self._sets.items()}

    def blocks(self, with_edge_ids: Callable[[], Batch[Array]] | None) -> list[Any]:
        counts = {key: nodes.num_seeds for key, nodes in self._sets.items()}
        blocks: list[Any] = []
        for layer, hop in reversed(list(enumerate(self._batch.typed_blocks))):
            src_counts = counts | {self._graph.node_key(edges.src_type): edges.num_src for edges in hop.values()}
            by_key = {self._graph.edge_key(name): edges for name, edges in hop.items()}
            if with_edge_ids:
                by_key = {key: replace(edges, edge_ids=None) for key, edges in by_key.items()}
            block = self._block(by_key, src_counts, counts, is_last=not blocks)
            for name, edges in hop.items() if with_edge_ids else ():
                make = partial(_edge_ids, with_edge_ids, layer, name, block.idtype, block.device)
                frame = block._edge_frames[block.get_etype_id(self._graph.edge_key(name))]
                frame[dgl.EID] = LazyColumn(make, len(edges.indices), block.idtype)
            blocks.insert(0, block)
            counts = src_counts
        return blocks

    def _block(
        self, hop: dict[Any, Block[Array]], src_counts: dict[str, int], dst_counts: dict[str, int], *, is_last: bool
    ) -> Any:
        def index(array: Array) -> torch.Tensor:
            return self._tensors(array, self._graph.idtype)

        in_order = index(np.empty(0, np.int64))
        lists = {key: ("csc", (index(edges.indptr), index(edges.indices), in_order)) for key, edges in hop.items()}
        block = dgl.create_block(lists, src_counts, dst_counts, device=in_order.device, node_count_check=False)
        block._node_frames = [self._node_frame(key, src_counts[key]) for key in block.srctypes] + [
            self._node_frame(key, dst_counts[key], self._labels(key) if is_last else None) for key in block.dsttypes
        ]
        block._edge_frames = [self._edge_frame(key, hop[key], len(hop[key].indices)) for key in block.canonical_etypes]
        return block

    def subgraph(self) -> Any:
        """Returns the one graph of a batch in layout "subgraph"."""
        by_key = {self._graph.edge_key(name): edges for name, edges in self._batch.subgraphs.items()}
        graph = self._heterograph({key: edges.edge_index for key, edges in by_key.items()}, self._cpu_ids)
        graph._edge_frames = [
            self._edge_frame(key, by_key[key], graph.num_edges(key)) for key in graph.canonical_etypes
        ]
        return graph

    def pair_graph(self, positions: Array) -> Any:
        """Returns a graph of the seeds, whose edges are these pairs."""
        assert self._batch.pairs is not None
        ends = dict.fromkeys(self._graph.edge_types, positions[:0].T)
        return self._heterograph(ends | {self._graph.edge_key(self._batch.pairs.edge_type): positions.T}, self.seeds())

    def _heterograph(self, ends: Mapping[Any, Array], nodes: Mapping[str, Any]) -> Any:
        edges = {
            key: tuple(self._tensors(np.ascontiguousarray(as_array(each)), self._graph.idtype))
            for key, each in ends.items()
        }
        graph = dgl.heterograph(edges, {key: len(ids) for key, ids in nodes.items()})
        graph._node_frames = [self._node_frame(key, len(nodes[key])) for key in graph.ntypes]
        return graph


def _edge_ids(sample: Any, layer: int, name: str, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(sample().typed_blocks[layer][name].edge_ids).to(device, dtype)


def _named(names: Any, key: Any) -> list[str]:
    """Returns the columns of one type among a sampler's, which are a list or keyed by type or relation."""
    if isinstance(names, Mapping):
        return list(names.get(key, names.get(key[1], []) if isinstance(key, tuple) else []))
    return list(names or [])
