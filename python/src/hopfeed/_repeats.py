"""Gives a repeated seed a node of its own each time, as PyG and DGL do."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ._batch import Batch, Block, NodeSet, Subgraph
from ._codec import Array


class _Spread:
    """How one type's nodes move when every seed given takes a position."""

    def __init__(self, nodes: NodeSet[Array]) -> None:
        self.extra = len(nodes.seed_index) - nodes.num_seeds
        others = np.arange(nodes.num_seeds, len(nodes.ids))
        self.old_of_new = np.concatenate([nodes.seed_index, others])
        self.new_of_old = np.concatenate([np.unique(nodes.seed_index, return_index=True)[1], others + self.extra])


def keep_repeated_seeds(batch: Batch[Array]) -> Batch[Array]:
    """Returns a batch whose nodes start with the seeds as given. Each copy receives the same edges."""
    if all(len(nodes.seed_index) == nodes.num_seeds for nodes in batch.node_sets.values()):
        return batch
    spreads = {name: _Spread(nodes) for name, nodes in batch.node_sets.items()}
    return replace(
        batch,
        node_sets={name: _spread_nodes(nodes, spreads[name]) for name, nodes in batch.node_sets.items()},
        typed_blocks=[{name: _spread_block(each, spreads) for name, each in hop.items()} for hop in batch.typed_blocks],
        subgraphs={name: _spread_subgraph(each, spreads) for name, each in batch.subgraphs.items()},
    )


def _take(values: Array | None, index: Array) -> Array | None:
    return None if values is None else values[index]


def _spread_nodes(nodes: NodeSet[Array], spread: _Spread) -> NodeSet[Array]:
    order, seeds = spread.old_of_new, len(nodes.seed_index)
    return NodeSet(
        ids=nodes.ids[order],
        num_seeds=seeds,
        seed_index=np.arange(seeds),
        features={name: rows[order] for name, rows in nodes.features.items()},
        labels={name: rows[nodes.seed_index] for name, rows in nodes.labels.items()},
        seed_labels=nodes.seed_labels,
        rows=_take(nodes.rows, order),
        times=_take(nodes.times, order),
        trees=_take(nodes.trees, order),
        unknown=None if nodes.unknown is None else np.flatnonzero(np.isin(nodes.seed_index, nodes.unknown)),
        num_sampled=nodes.num_sampled and [seeds, *nodes.num_sampled[1:]],
    )


def take_lists(indptr: Array, lists: Array) -> tuple[Array, Array]:
    """Returns the indptr of the chosen lists laid end to end, and where each of their entries was."""
    lengths = np.diff(indptr)[lists]
    taken = np.concatenate([[0], np.cumsum(lengths)])
    return taken, np.arange(taken[-1]) + np.repeat(indptr[lists] - taken[:-1], lengths)


def _spread_block(block: Block[Array], spreads: dict[str, _Spread]) -> Block[Array]:
    src, dst = spreads[block.src_type], spreads[block.dst_type]
    indptr, entries = take_lists(block.indptr, dst.old_of_new[: block.num_dst + dst.extra])
    return replace(
        block,
        num_src=block.num_src + src.extra,
        num_dst=block.num_dst + dst.extra,
        indptr=indptr,
        indices=src.new_of_old[block.indices[entries]],
        edge_ids=_take(block.edge_ids, entries),
        features={name: rows[entries] for name, rows in block.features.items()},
    )


def _spread_subgraph(edges: Subgraph[Array], spreads: dict[str, _Spread]) -> Subgraph[Array]:
    src, dst = spreads[edges.src_type], spreads[edges.dst_type]
    sources, targets = edges.edge_index
    by_target = np.argsort(targets, kind="stable")
    indptr, entries = take_lists(
        np.searchsorted(targets[by_target], np.arange(len(dst.new_of_old) + 1)), dst.old_of_new
    )
    entries = by_target[entries]
    new_targets = np.repeat(np.arange(len(dst.old_of_new)), np.diff(indptr))
    counts = edges.num_sampled
    return replace(
        edges,
        edge_index=np.stack([src.new_of_old[sources[entries]], new_targets]),
        num_sampled=counts and [counts[0] + len(entries) - len(targets), *counts[1:]],
        edge_ids=_take(edges.edge_ids, entries),
        features={name: rows[entries] for name, rows in edges.features.items()},
    )
