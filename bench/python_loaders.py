"""Times hopfeed's PyG and DGL loaders beside the libraries' own, on the workload with features.

Each library runs in a process of its own, which alternates its loader with hopfeed's adapter and
prints a line of JSON: medians of batches per second, and with --train the seconds of one epoch of
a three-layer GraphSAGE. The private server shares the trainer's cores.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import hopfeed
import numpy as np
import torch
from hopfeed._process import binary

from peer import Arrays
from prepare import Graph

FANOUTS = [15, 10, 5]
BATCHES: dict[str, Any] = {"batch_size": 1024, "shuffle": True}
CLASSES = 47
WARMUP = 8
# Without a tuned allocator, the peers lose much of their time to page faults.
TUNABLES = "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=8000000000"


class DGL:
    def __init__(self, hidden: int) -> None:
        import dgl

        self.sampler = dgl.dataloading.NeighborSampler(FANOUTS[::-1], prefetch_node_feats=["feat"])
        widths = itertools.pairwise([100, hidden, hidden, CLASSES])
        self.model = torch.nn.ModuleList(dgl.nn.SAGEConv(a, b, "mean") for a, b in widths)

    def own(self, arrays: Arrays) -> Any:
        import dgl

        from peer_dgl import dgl_graph

        graph = dgl_graph(arrays, "csc")
        graph.ndata["feat"] = arrays("feat")
        return dgl.dataloading.DataLoader(graph, arrays("train"), self.sampler, **BATCHES)

    def adapter(self, client: hopfeed.Client, train: torch.Tensor) -> Iterable[Any]:
        import hopfeed.dgl

        return hopfeed.dgl.DataLoader(client, train, self.sampler, **BATCHES)

    def read_edge_ids(self, batch: Any) -> Any:
        """Once they are read, the adapter fetches them with every batch."""
        return batch[2][0].edata["_ID"]

    def size(self, batch: Any) -> tuple[int, int]:
        blocks = batch[2]
        return len(blocks[0].srcdata["feat"]), sum(block.num_edges() for block in blocks)

    def scores(self, batch: Any) -> tuple[torch.Tensor, torch.Tensor]:
        _, seeds, blocks = batch
        h = blocks[0].srcdata["feat"]
        for layer, block in zip(self.model, blocks, strict=True):
            h = layer(block, h if block is blocks[0] else h.relu())
        return h, seeds


class PyG:
    def __init__(self, hidden: int) -> None:
        from torch_geometric.nn import GraphSAGE

        self.model = GraphSAGE(100, hidden, 3, CLASSES)

    def own(self, arrays: Arrays) -> Any:
        from torch_geometric.data import Data
        from torch_geometric.loader import NeighborLoader

        from peer_pyg import edge_index

        data = Data(x=arrays("feat"), edge_index=edge_index(arrays, "sources"))
        workers = len(os.sched_getaffinity(0))
        return NeighborLoader(
            data, FANOUTS, arrays("train"), is_sorted=True, num_workers=workers, **BATCHES
        )

    def adapter(self, client: hopfeed.Client, train: torch.Tensor, **more: Any) -> Iterable[Any]:
        import hopfeed.pyg

        return hopfeed.pyg.NeighborLoader(
            client, FANOUTS, train, node_attrs={"x": "feat"}, **BATCHES, **more
        )

    def size(self, batch: Any) -> tuple[int, int]:
        return len(batch.x), batch.num_edges

    def scores(self, batch: Any) -> tuple[torch.Tensor, torch.Tensor]:
        h = self.model(
            batch.x,
            batch.edge_index,
            num_sampled_nodes_per_hop=batch.num_sampled_nodes,
            num_sampled_edges_per_hop=batch.num_sampled_edges,
        )
        return h[: batch.batch_size], batch.n_id[: batch.batch_size]


def endless(loader: Iterable[Any]) -> Iterator[Any]:
    while True:
        yield from loader


def rate(
    loader: Iterable[Any], size: Callable[[Any], tuple[int, int]], seconds: float
) -> tuple[float, float, float]:
    """Returns batches per second, and the mean nodes and edges of a batch."""
    sizes = map(size, endless(loader))
    timed: list[tuple[int, int]] = []
    list(itertools.islice(sizes, WARMUP))
    began = time.perf_counter()
    while len(timed) % 2 or time.perf_counter() - began < seconds:  # two workers count alike
        timed.append(next(sizes))
    per_second = len(timed) / (time.perf_counter() - began)
    nodes, edges = np.mean(timed, axis=0)
    return per_second, nodes, edges


def go_rate(data: Path, seconds: float, layout: str) -> tuple[float, float, float]:
    """Returns the same for the Go loader, which bounds what an adapter can reach."""
    flags = ["--features=feat", f"--layout={layout}", f"--duration={seconds}s", "--json"]
    command = [str(Path(binary()).with_name("sampler-bench")), str(data), *flags]
    report = json.loads(subprocess.check_output(command))
    return report["batches_per_second"], report["nodes_per_batch"], report["edges_per_batch"]


def train(library: DGL | PyG, loader: Iterable[Any], batches: int | None) -> float:
    """Returns the seconds of an epoch, or of its first batches. The labels are made up."""
    optimizer = torch.optim.Adam(library.model.parameters())
    began = time.perf_counter()
    for batch in itertools.islice(loader, batches):
        scores, seeds = library.scores(batch)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(scores, seeds % CLASSES).backward()
        optimizer.step()
    return time.perf_counter() - began


def compare(args: argparse.Namespace, folder: Path) -> dict[str, Any]:
    library = DGL(args.hidden) if args.library == "dgl" else PyG(args.hidden)
    arrays = Arrays(folder, [])
    with hopfeed.open(folder / "hopfeed") as client:
        sides = {"peer": library.own(arrays), "hopfeed": library.adapter(client, arrays("train"))}
        if isinstance(library, DGL):
            sides["hopfeed_reading_edge_ids"] = library.adapter(client, arrays("train"))
            library.read_edge_ids(next(iter(sides["hopfeed_reading_edge_ids"])))
        else:
            sides["hopfeed_no_edge_ids"] = library.adapter(client, arrays("train"), edge_ids=False)
        layout = "blocks" if isinstance(library, DGL) else "subgraph"
        rounds = [
            {side: rate(loader, library.size, args.seconds) for side, loader in sides.items()}
            | {"go": go_rate(folder / "hopfeed", args.seconds, layout)}
            for _ in range(args.rounds)
        ]
        report: dict[str, Any] = {"library": args.library}
        for side in rounds[0]:
            medians = map(statistics.median, zip(*(each[side] for each in rounds), strict=True))
            names = ["batches_per_second", "nodes_per_batch", "edges_per_batch"]
            report[side] = {name: round(x, 1) for name, x in zip(names, medians, strict=False)}
            ratios = (each[side][0] / each["peer"][0] for each in rounds)
            report[side]["ratios"] = [round(ratio, 2) for ratio in ratios]
            if args.train and side in ("peer", "hopfeed"):
                train(library, sides[side], 2)
                seconds = train(library, sides[side], args.steps)
                report[side]["training_seconds"] = round(seconds, 1)
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workload", type=Path, required=True, help="the raw folder")
    parser.add_argument("--work", type=Path, required=True, help="as for run.py")
    parser.add_argument("--dgl", type=Path, help="DGL's environment")
    parser.add_argument("--pyg", type=Path, help="PyG's environment")
    parser.add_argument("--seconds", type=float, default=4, help="of each side in a round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--train", action="store_true", help="also time a training epoch")
    parser.add_argument("--steps", type=int, help="end that epoch after so many batches")
    parser.add_argument("--hidden", type=int, default=64, help="the model's width")
    parser.add_argument("--library", choices=["dgl", "pyg"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    folder = args.work / "workload"
    if args.library:
        print(json.dumps(compare(args, folder)))
        return
    Graph(args.workload, folder, Path(binary())).prepare("hopfeed")
    for name in ("dgl", "pyg"):
        if environment := getattr(args, name):
            command = [environment / "bin/python", *sys.argv, f"--library={name}"]
            subprocess.run(command, env=os.environ | {"GLIBC_TUNABLES": TUNABLES}, check=True)


if __name__ == "__main__":
    main()
