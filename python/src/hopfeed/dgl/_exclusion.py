"""Removes edges from a batch by id. As in DGL, that comes after the draw."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from .._batch import Batch, Block, Subgraph
from .._codec import Array, as_array
from .._repeats import take_lists

_FILTER_BITS = 18


def _is_kept(ids: Array, excluded: Array | None) -> Array:
    kept = np.ones(len(ids), bool)
    if excluded is not None:
        suspect, low = np.zeros(1 << _FILTER_BITS, bool), (1 << _FILTER_BITS) - 1
        suspect[excluded & low] = True  # spares most edges the search
        places = np.flatnonzero(suspect[ids & low])
        kept[places] = ~np.isin(ids[places], excluded)
    return kept


def without_edges(batch: Batch[Array], excluded: Mapping[str, Array]) -> Batch[Array]:
    """Returns the batch without these edges, and without the nodes that only they led to."""
    if batch.subgraphs:
        return replace(batch, subgraphs={name: _thinned(e, excluded.get(name)) for name, e in batch.subgraphs.items()})
    reached = {name: np.arange(nodes.num_seeds) for name, nodes in batch.node_sets.items()}  # by their old positions
    hops: list[dict[str, Block[Array]]] = []
    for hop in reversed(batch.typed_blocks):
        thinned = {name: _thinned_block(e, reached[e.dst_type], excluded.get(name)) for name, e in hop.items()}
        places = {}
        for name, nodes in batch.node_sets.items():
            is_new = np.zeros(len(nodes.ids), bool)
            for edges in thinned.values():
                if edges.src_type == name:
                    is_new[edges.indices] = True
            is_new[reached[name]] = False
            reached[name] = np.concatenate([reached[name], np.flatnonzero(is_new)])
            places[name] = np.empty(len(nodes.ids), np.int32)
            places[name][reached[name]] = np.arange(len(reached[name]))
        for edges in thinned.values():
            edges.num_src, edges.indices = len(reached[edges.src_type]), places[edges.src_type][edges.indices]
        hops.insert(0, thinned)
    sets = {name: replace(nodes, ids=nodes.ids[reached[name]]) for name, nodes in batch.node_sets.items()}
    return replace(batch, node_sets=sets, typed_blocks=hops)


def _thinned_block(edges: Block[Array], destinations: Array, excluded: Array | None) -> Block[Array]:
    indptr, entries = take_lists(edges.indptr, destinations)
    ids = as_array(edges.edge_ids)[entries]
    kept = _is_kept(ids, excluded)
    indptr = indptr - np.searchsorted(np.flatnonzero(~kept), indptr)
    indices = edges.indices[entries[kept]]
    return replace(edges, num_dst=len(destinations), indptr=indptr, indices=indices, edge_ids=ids[kept])


def _thinned(edges: Subgraph[Array], excluded: Array | None) -> Subgraph[Array]:
    ids = as_array(edges.edge_ids)
    kept = _is_kept(ids, excluded)
    return replace(edges, edge_index=edges.edge_index[:, kept], edge_ids=ids[kept])
