"""Times two servers and two trainers beside DistDGL's, on one cut. Run it in DGL's environment.

DGL's partitioner needs many times the graph's memory, so use a tenth of the large workload.
"""

import argparse
import itertools
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import dgl
import numpy as np
import torch

import distdgl
from prepare import Graph
from run import PEER_ENVIRONMENT
from servers import Host, Run, medians, serve

PARTS, FANOUTS, BATCH_SIZE, WARM_UP = 2, [15, 10, 5], 1024, 5


def dgl_trainer(seconds: float, graph: Any, _part: int) -> dict[str, Run]:
    book = graph.get_partition_book()
    seeds = dgl.distributed.node_split(graph.ndata["train"], book, force_even=False)
    sampler = dgl.dataloading.NeighborSampler(FANOUTS[::-1])
    loader = dgl.dataloading.DistNodeDataLoader(
        graph, seeds, sampler, batch_size=BATCH_SIZE, shuffle=True, drop_last=True
    )
    endless: Iterator[Any] = itertools.chain.from_iterable(itertools.repeat(loader))

    def step(case: str) -> tuple[int, int]:
        nodes, _, blocks = next(endless)
        rows = graph.ndata["feat"][nodes] if case == "features" else nodes
        return len(rows), sum(block.num_edges() for block in blocks)

    runs = {}
    for case in ("sampling", "features"):
        for _ in range(WARM_UP):
            step(case)
        graph.barrier()
        start, sizes = time.perf_counter(), []
        while (elapsed := time.perf_counter() - start) < seconds:
            sizes.append(step(case))
        nodes, edges = map(mean, zip(*sizes, strict=True))
        runs[case] = {"rate": len(sizes) / elapsed, "nodes": nodes, "edges": edges}
    return runs


def dgl_graph(work: Path) -> Any:
    features, indptr, sources = (
        torch.from_numpy(np.load(work / f"{name}.npy")) for name in ("feat", "indptr", "sources")
    )
    edges = sources.long(), torch.repeat_interleave(indptr.diff())
    graph = dgl.graph(edges, num_nodes=len(features))
    graph.ndata["feat"] = features
    graph.ndata["train"] = torch.from_numpy(np.isin(graph.nodes(), np.load(work / "train.npy")))
    return graph


def prepare(hopfeed: Path, raw: Path, work: Path) -> None:
    Graph(raw, work, hopfeed).prepare("hopfeed")
    whole, owners = work / "hopfeed", work / "owners.npy"
    commands: list[list[str | Path]] = [
        ["partition", whole, work / "cut", f"--parts={PARTS}", f"--save-assignment={owners}"],
        ["partition", whole, work / "shared", f"--assignment={owners}", "--replicate-topology"],
        ["encode", work / "cut", work / "cut-int8", "--encode=feat=int8"],
        ["encode", work / "shared", work / "shared-int8", "--encode=feat=int8"],
    ]
    for command in commands:
        subprocess.run([hopfeed, *command], check=True, stdout=subprocess.DEVNULL)


def measure(options: argparse.Namespace, work: Path) -> dict[tuple[str, str], list[Run]]:
    cache = f"--cache={(options.raw / 'feat.npy').stat().st_size // PARTS // 5}"
    setups: dict[str, list[tuple[str, str, list[str]]]] = {
        "cut": [("sampling", "hopfeed", []), ("features", "hopfeed", [])],
        "shared": [
            ("sampling", "topology replicated", []),
            ("features", "topology replicated, cache", [cache]),
        ],
        "cut-int8": [("features", "int8", [])],
        "shared-int8": [("features", "int8, topology replicated, cache", [cache])],
    }
    flags = [f"--fanouts={','.join(map(str, FANOUTS))}", f"--batch-size={BATCH_SIZE}"]
    runs: dict[tuple[str, str], list[Run]] = {}
    owners = torch.from_numpy(np.load(work / "owners.npy"))
    with distdgl.partitioned(dgl_graph(work), owners) as peer:
        for _ in range(options.rounds):
            trainers = peer.run(partial(dgl_trainer, options.seconds))
            for case, first in trainers[0].items():
                run = {key: mean(trainer[case][key] for trainer in trainers) for key in first}
                runs.setdefault((case, "DistDGL"), []).append(run | {"rate": PARTS * run["rate"]})
            for folder, cases in setups.items():
                hosts = [Host(f"127.0.0.1:{port}") for port in distdgl.spare_ports(PARTS)]
                with serve(options.bin, work / folder, hosts) as servers:
                    for case, side, more in cases:
                        features = ["--features=feat"] * (case == "features")
                        run = servers.train(options.seconds, *flags, *features, *more)
                        runs.setdefault((case, side), []).append(run)
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("raw", type=Path, help="raw folder of an undirected graph")
    add("--bin", type=Path, default=Path("bin"), help="folder with hopfeed and sampler-bench")
    add("--rounds", type=int, default=3, help="turns that each side takes")
    add("--seconds", type=float, default=2, help="length of a turn")
    options = parser.parse_args()
    os.environ.update(PEER_ENVIRONMENT, OMP_NUM_THREADS="1")
    with tempfile.TemporaryDirectory() as work:
        prepare(options.bin / "hopfeed", options.raw, Path(work))
        results = {name: medians(runs) for name, runs in measure(options, Path(work)).items()}
    print("| case | side | batches/s | ratio | nodes | edges | rounds | remote rows | remote MB |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for (case, side), r in sorted(results.items(), key=lambda item: item[0][0], reverse=True):
        cells = [case, side, f"{r['rate']:.1f}"]
        cells += [f"{r['rate'] / results[case, 'DistDGL']['rate']:.1f}×"]
        cells += [f"{r['nodes']:,.0f}", f"{r['edges']:,.0f}", "", "", ""]
        if "rounds" in r:
            remote = f"{r['remote_rows']:,.0f}", f"{r['remote_bytes'] / 1e6:.1f}"
            cells[-3:] = f"{r['rounds']:.1f}", *remote
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
