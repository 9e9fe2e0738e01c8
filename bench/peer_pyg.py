"""Times PyG's loader on pyg-lib, with one single-threaded worker process per core."""

from collections.abc import Callable
from typing import Any

import pyg_lib
import torch
import torch_geometric.loader as pygs
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.utils import ppr

from cases import CLUSTERS, Case
from peer import Arrays, Batches, count_walks, serve, shuffled


def pyg_walks(case: Case, arrays: Arrays) -> Callable[[], Batches]:
    indptr, targets = arrays("indptr"), arrays("sources", torch.int64)

    def batches() -> Batches:
        for seeds in shuffled(arrays("train"), case.batch_size):
            yield count_walks(pyg_lib.sampler.random_walk(indptr, targets, seeds, case.walk_length))

    return batches


def edge_index(arrays: Arrays, sources: str) -> torch.Tensor:
    indptr = arrays("indptr")
    edges = torch.zeros(2, int(indptr[-1]), dtype=torch.int64)
    edges[0] = arrays.mapped(sources)
    # Each list's start raises the destination by one; this needs no second copy of the edges.
    starts = indptr[1:-1][indptr[1:-1] < indptr[-1]]
    edges[1].index_add_(0, starts, torch.ones_like(starts)).cumsum_(0)
    return edges


def pyg_pagerank(case: Case, arrays: Arrays, cores: int) -> Callable[[], Batches]:
    """Times the kernel of get_ppr, which itself sorts the edges at each call, and picks no top k."""
    import numba

    numba.set_num_threads(cores)
    kernel = numba.jit(nopython=True, parallel=True)(ppr._get_ppr)
    lists = arrays("indptr").numpy(), arrays("sources", torch.int64).numpy()

    def batches() -> Batches:
        for seeds in shuffled(arrays("train"), case.batch_size):
            found, _ = kernel(*lists, case.choose["alpha"], case.choose["epsilon"], seeds.numpy())
            edges = sum(min(len(each), case.fanouts[0]) for each in found)
            yield edges, edges

    return batches


def pyg_subgraphs(case: Case, arrays: Arrays, cores: int) -> Callable[[], Batches]:
    """Most of these loaders need torch-sparse."""
    data = Data(edge_index=edge_index(arrays, "sources"), num_nodes=len(arrays("indptr")) - 1)
    how, train, size = case.choose, arrays("train"), case.batch_size
    order = {"batch_size": size, "shuffle": True, "drop_last": True, "num_workers": cores}
    order["persistent_workers"] = True
    steps = {"num_steps": 1 << 20, "num_workers": cores}
    match how.get("method"):
        case None:
            loader = NeighborLoader(
                data, list(case.fanouts), train, subgraph_type="induced", **order
            )
        case "shadow":
            loader = pygs.ShaDowKHopSampler(
                data, len(case.fanouts), case.fanouts[0], train, **order
            )
        case "hgt":
            loader = pygs.HGTLoader(data.to_heterogeneous(), how["budget"], ("0", train), **order)
        case "cluster":
            given = type("Given", (pygs.ClusterData,), {"_metis": lambda *_: arrays("clusters")})
            clusters = given(data, CLUSTERS, log=False, keep_inter_cluster_edges=True)
            loader = pygs.ClusterLoader(clusters, **order)
        case "saint_node":
            loader = pygs.GraphSAINTNodeSampler(data, how["draws"], **steps)
        case _:
            loader = pygs.GraphSAINTRandomWalkSampler(data, how["draws"], how["length"], **steps)

    def batches() -> Batches:
        torch.set_num_threads(1)
        while True:
            for batch in loader:
                nodes = len(batch.batch) if "root_n_id" in batch else batch.num_nodes
                yield nodes, batch.num_edges

    return batches


def pyg_loader(case: Case, arrays: Arrays, cores: int) -> Callable[[], Batches]:
    if case.task == "walks":
        return pyg_walks(case, arrays)
    if case.choose.get("method") == "ppr":
        return pyg_pagerank(case, arrays, cores)
    if case.choose or case.task == "induced":
        return pyg_subgraphs(case, arrays, cores)
    timed, train = case.task == "time", arrays("train")
    edges = edge_index(arrays, "timed_sources" if timed else "sources")
    data = Data(edge_index=edges, num_nodes=len(arrays("indptr")) - 1)
    options: dict[str, Any] = {}
    if case.features:
        data.x = arrays("feat")
    if timed:
        data.time = arrays("times", torch.int64)
        options = {"time_attr": "time", "input_time": arrays("asked", torch.int64)[train]}
    # An epoch of a small graph is over before worker processes have paid for their start.
    workers = cores if case.graph == "workload" else 0
    loader = NeighborLoader(
        data,
        list(case.fanouts),
        input_nodes=train,
        is_sorted=True,
        batch_size=case.batch_size,
        shuffle=True,
        num_workers=workers,
        **options,
    )

    def batches() -> Batches:
        torch.set_num_threads(1 if workers else cores)
        while True:
            for batch in loader:
                yield batch.num_nodes, batch.num_edges

    return batches


if __name__ == "__main__":
    serve({"pyg": pyg_loader})
