"""Times DGL's data loader and GraphBolt, each on the graph format that suits it best."""

import pickle
from collections.abc import Callable
from typing import Any

import dgl
import dgl.graphbolt as gb
import numpy as np
import torch

from cases import CLUSTERS, Case
from peer import Arrays, Batches, count_walks, serve, shuffled

NO_IDS = torch.empty(0, dtype=torch.int64)
# Every relation into a type comes before those into the next, as GraphBolt wants.
RELATIONS = [(src, "to", dst) for dst in "ab" for src in "ab"]


def dgl_graph(arrays: Arrays, layout: str) -> Any:
    # With 32-bit ids, the fused sampler of DGL 2.3 returns wrong blocks.
    lists = (arrays("indptr"), arrays("sources", torch.int64), NO_IDS)
    return dgl.graph((layout, lists), num_nodes=len(lists[0]) - 1).formats(layout)


def dgl_typed_graph(arrays: Arrays) -> Any:
    indptr, sources = arrays("indptr").numpy(), arrays("sources").numpy()
    nodes = len(indptr) - 1
    bounds = {"a": (0, nodes // 2), "b": (nodes // 2, nodes)}
    relations = {}
    for src, name, dst in RELATIONS:
        starts = indptr[bounds[dst][0] : bounds[dst][1] + 1]
        listed = sources[starts[0] : starts[-1]]
        kept = np.flatnonzero((listed >= bounds[src][0]) & (listed < bounds[src][1]))
        offsets = torch.from_numpy(np.searchsorted(kept, starts - starts[0]))
        indices = torch.from_numpy(listed[kept] - bounds[src][0]).long()
        relations[src, name, dst] = ("csc", (offsets, indices, NO_IDS))
    sizes = {name: high - low for name, (low, high) in bounds.items()}
    return dgl.heterograph(relations, sizes).formats("csc")


def typed_seeds(arrays: Arrays) -> torch.Tensor:
    train = arrays("train")
    return train[train < (len(arrays("indptr")) - 1) // 2]


def dgl_walks(case: Case, arrays: Arrays) -> Callable[[], Batches]:
    graph = dgl_graph(arrays, "csr")

    def batches() -> Batches:
        for seeds in shuffled(arrays("train"), case.batch_size):
            if case.walk_q == 1:
                walks, _ = dgl.sampling.random_walk(graph, seeds, length=case.walk_length)
            else:
                walks = dgl.sampling.node2vec_random_walk(
                    graph, seeds, 1, case.walk_q, case.walk_length
                )
            yield count_walks(walks)

    return batches


def dgl_links(case: Case, arrays: Arrays) -> Callable[[], Batches]:
    """Does less than DGL's edge sampler, which also needs the edges as pairs, and is faster."""
    graph, links, places = dgl_graph(arrays, "csc"), arrays("links"), arrays("link_places")
    sampler = dgl.dataloading.NeighborSampler(list(case.fanouts[::-1]))

    def batches() -> Batches:
        for chosen in shuffled(torch.arange(len(links)), case.batch_size):
            negatives = torch.randint(graph.num_nodes(), chosen.shape)
            seeds = torch.cat([links[chosen].flatten(), negatives]).unique()
            nodes, _, blocks = sampler.sample_blocks(graph, seeds, places[chosen].flatten())
            yield len(nodes), sum(block.num_edges() for block in blocks)

    return batches


def dgl_pinsage(case: Case, arrays: Arrays) -> Callable[[], Batches]:
    graph, how = dgl_graph(arrays, "csr"), case.choose
    walks = graph, how["length"], how["stop"], how["walks"]
    samplers = [dgl.sampling.RandomWalkNeighborSampler(*walks, k) for k in case.fanouts]

    def batches() -> Batches:
        for nodes in shuffled(arrays("train"), case.batch_size):
            edges = 0
            for sampler in samplers:
                block = dgl.to_block(sampler(nodes), nodes)
                nodes, edges = block.srcdata[dgl.NID], edges + block.num_edges()
            yield len(nodes), edges

    return batches


def dgl_subgraphs(case: Case, arrays: Arrays, cores: int) -> Callable[[], Batches]:
    graph = dgl_graph(arrays, "csr").formats(["coo", "csr", "csc"])
    graph.create_formats_()
    how, loading, indices = case.choose, dgl.dataloading, torch.arange(1 << 20)
    if how["method"] == "shadow":
        sampler, indices = loading.ShaDowKHopSampler(list(case.fanouts[::-1])), arrays("train")
    elif how["method"] == "cluster":
        clusters, cache = arrays("clusters"), arrays.folder / "clusters.pkl"
        starts = np.concatenate([[0], clusters.bincount().cumsum(0)])
        cache.write_bytes(pickle.dumps((starts, clusters.argsort(stable=True))))
        sampler = loading.ClusterGCNSampler(graph, CLUSTERS, str(cache))
        indices = torch.arange(CLUSTERS).repeat(100)
    else:
        budget = (how["draws"], how["length"]) if "length" in how else how["draws"]
        sampler = loading.SAINTSampler(how["method"].removeprefix("saint_"), budget)
    # Worker processes are faster than threads for these two, and slower for the others.
    workers = cores if how["method"] in ("shadow", "saint_node") else 0
    order = {"batch_size": case.batch_size, "shuffle": True, "drop_last": True}
    loader = loading.DataLoader(graph, indices, sampler, **order, num_workers=workers)

    def batches() -> Batches:
        while True:
            for batch in loader:
                subgraph = batch if isinstance(batch, dgl.DGLGraph) else batch[-1]
                yield subgraph.num_nodes(), subgraph.num_edges()

    return batches


def dgl_loader(case: Case, arrays: Arrays, cores: int) -> Callable[[], Batches]:
    if case.choose.get("method") == "pinsage":
        return dgl_pinsage(case, arrays)
    if case.choose:
        return dgl_subgraphs(case, arrays, cores)
    if case.task in ("walks", "link"):
        return (dgl_walks if case.task == "walks" else dgl_links)(case, arrays)
    seeds: Any
    if case.task == "typed":
        graph, seeds = dgl_typed_graph(arrays), {"a": typed_seeds(arrays)}
    else:
        graph, seeds = dgl_graph(arrays, "csc"), arrays("train")
    options: dict[str, Any] = {}
    if case.features:
        graph.ndata["feat"], options["prefetch_node_feats"] = arrays("feat"), ["feat"]
    if case.task == "weighted":
        graph.edata["weight"], options["prob"] = arrays("weights"), "weight"
    loading = dgl.dataloading
    kind = loading.LaborSampler if case.task == "labor" else loading.NeighborSampler
    sampler = kind(list(case.fanouts[::-1]), **options)
    loader = loading.DataLoader(graph, seeds, sampler, batch_size=case.batch_size, shuffle=True)

    def batches() -> Batches:
        while True:
            for *_, blocks in loader:
                rows = blocks[0].srcdata["feat"] if case.features else None
                nodes = blocks[0].num_src_nodes() if rows is None else len(rows)
                yield nodes, sum(block.num_edges() for block in blocks)

    return batches


def graphbolt_graph(case: Case, arrays: Arrays) -> Any:
    indptr, sources = arrays("indptr", torch.int32), arrays("sources")
    options: dict[str, Any] = {}
    if case.task == "weighted":
        options["edge_attributes"] = {"weight": arrays("weights")}
    if case.task == "typed":
        nodes = len(indptr) - 1
        relation = (sources >= nodes // 2).to(torch.uint8)
        relation[int(indptr[nodes // 2]) :] += 2
        options = {
            "node_type_offset": torch.tensor([0, nodes // 2, nodes], dtype=torch.int32),
            "node_type_to_id": {"a": 0, "b": 1},
            "type_per_edge": relation,
            "edge_type_to_id": {":".join(name): i for i, name in enumerate(RELATIONS)},
        }
    return gb.fused_csc_sampling_graph(indptr, sources, **options)


def graphbolt_loader(case: Case, arrays: Arrays, _: int) -> Callable[[], Batches]:
    graph = graphbolt_graph(case, arrays)
    fanouts: list[Any] = list(case.fanouts[::-1])
    if case.task == "typed":
        items = gb.ItemSetDict({"a": gb.ItemSet(typed_seeds(arrays).int(), names="seeds")})
        fanouts = [torch.tensor([k] * len(RELATIONS)) for k in fanouts]
    else:
        seeds = arrays("links" if case.task == "link" else "train", torch.int32)
        items = gb.ItemSet(seeds, names="seeds")
    pipe = gb.ItemSampler(items, batch_size=case.batch_size, shuffle=True)
    if case.task == "link":
        pipe = pipe.sample_uniform_negative(graph, 1)
    sample = pipe.sample_layer_neighbor if case.task == "labor" else pipe.sample_neighbor
    pipe = sample(graph, fanouts, prob_name="weight" if case.task == "weighted" else None)
    if case.task == "link":
        pipe = pipe.transform(lambda b: gb.exclude_seed_edges(b, include_reverse_edges=True))
    if case.features:
        store = {("node", None, "feat"): gb.TorchBasedFeature(arrays("feat"))}
        pipe = pipe.fetch_feature(gb.BasicFeatureStore(store), node_feature_keys=["feat"])
    loader = gb.DataLoader(pipe)

    def each_type(value: Any) -> list[Any]:
        return list(value.values()) if isinstance(value, dict) else [value]

    def batches() -> Batches:
        while True:
            for batch in loader:
                lists = [c for hop in batch.sampled_subgraphs for c in each_type(hop.sampled_csc)]
                yield (
                    sum(map(len, each_type(batch.input_nodes))),
                    sum(len(c.indices) for c in lists),
                )

    return batches


if __name__ == "__main__":
    serve({"dgl": dgl_loader, "graphbolt": graphbolt_loader})
