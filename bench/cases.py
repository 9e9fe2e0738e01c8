"""What is measured: each case is one job, given to hopfeed and to the peers that can do it."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

Task = Literal[
    "plain", "weighted", "labor", "link", "typed", "subgraph", "time", "walks", "induced"
]
CLUSTERS = 1000


@dataclass(frozen=True)
class Case:
    """One job. Fan-outs run from the seeds outward."""

    name: str
    title: str
    peers: tuple[str, ...]
    task: Task = "plain"
    graph: str = "workload"
    fanouts: tuple[int, ...] = (15, 10, 5)
    batch_size: int = 1024
    features: bool = False
    over_http: bool = False
    walk_length: int = 0
    walk_q: float = 1.0
    choose: dict[str, Any] = field(default_factory=dict)  # the field of /sample
    goal: float | None = None  # the least ratio to the fastest peer

    @property
    def data_set(self) -> str:
        """Names the import that has the columns or types that the task needs."""
        if self.task in ("weighted", "link", "time"):
            return "hopfeed-columns"
        if "clusters" in self.choose:
            return "hopfeed-clusters"
        return "hopfeed-typed" if self.task == "typed" else "hopfeed"

    def flags(self) -> list[str]:
        """Returns the job as flags of sampler-bench."""
        flags = [f"--fanouts={','.join(map(str, self.fanouts))}"] * bool(self.fanouts)
        flags += [f"--batch-size={self.batch_size}"]
        flags += {
            "weighted": ["--weight=weight"],
            "labor": ["--sampler=labor"],
            "link": ["--split=links", "--negatives=1"],
            "subgraph": ["--layout=subgraph"],
            "induced": ["--layout=subgraph", "--induced"],
            # PyG's temporal sampling always grows one tree per seed.
            "time": [
                *("--time=time", "--seed-times=asked", "--time-inclusive"),
                *("--layout=subgraph", "--disjoint"),
            ],
            "walks": [f"--walk-length={self.walk_length}", f"--walk-q={self.walk_q}"],
        }.get(self.task, [])
        flags += [f"--choose={json.dumps(self.choose)}"] * bool(self.choose)
        flags += ["--drop-last"] * (self.graph == "small")  # whose epochs are few batches long
        flags += ["--disjoint"] * (self.choose.get("method") == "ppr")  # as PyG merges no nodes
        return flags + ["--features=feat"] * self.features


ALL = ("dgl", "graphbolt", "pyg")
DGL = ("dgl", "graphbolt")
PYG, BOTH = ("pyg",), ("dgl", "pyg")


def chosen(name: str, title: str, peers: tuple[str, ...], size: int, *k: int, **how: Any) -> Case:
    """Returns a case on a tenth of the workload, since PyG's forms of the whole outgrow memory."""
    task: Task = "plain" if how else "induced"
    return Case(name, title, peers, task, "small", k, size, choose=how, goal=4)


CHOOSERS = [
    chosen("induced", "induced subgraph", PYG, 1024, 10, 5),
    chosen("shared", "ShaDow, as DGL's", ("dgl",), 1024, 10, 5, method="shadow", shared=True),
    chosen("shadow", "ShaDow", PYG, 256, 10, 10, method="shadow"),
    chosen("ppr", "PageRank", PYG, 1024, 32, method="ppr", alpha=0.15, epsilon=1e-4),
    chosen(
        "pinsage", "PinSAGE", ("dgl",), 256, 10, 10, method="pinsage", walks=50, length=2, stop=0.5
    ),
    chosen("hgt", "HGT", PYG, 1024, 50, 50, 50, method="hgt", budget=[2048] * 3),
    chosen(
        "cluster", "Cluster-GCN", BOTH, 20, method="cluster", clusters=CLUSTERS, column="cluster"
    ),
    chosen("saint-node", "GraphSAINT, nodes", BOTH, 1, method="saint_node", draws=6000),
    chosen("saint-edge", "GraphSAINT, edges", ("dgl",), 1, method="saint_edge", draws=4000),
    chosen("saint-walk", "GraphSAINT, walks", BOTH, 1, method="saint_walk", draws=3000, length=2),
]

CASES = {
    case.name: case
    for case in [
        Case("sampling", "sampling", ALL, goal=12),
        Case("features", "with features", ALL, features=True, goal=6.5),
        Case("http", "sampling over HTTP", ("dgl",), over_http=True, goal=3),
        Case("batch-32", "batch size 32", DGL, batch_size=32),
        Case("batch-8192", "batch size 8192", ("dgl",), batch_size=8192),
        Case("full", "two full hops, 256 seeds", DGL, fanouts=(-1, -1), batch_size=256),
        Case("labor", "LABOR", DGL, "labor", goal=8),
        Case("subgraph", "subgraph layout", ("pyg",), "subgraph", goal=3),
        Case("walks", "walks of 80 steps", ("dgl", "pyg"), "walks", walk_length=80),
        Case("node2vec", "node2vec, q = 2", ("dgl",), "walks", walk_length=80, walk_q=2, goal=4),
        Case("weighted", "weighted", DGL, "weighted", goal=8),
        Case("link", "link prediction", DGL, "link", goal=3),
        Case("time", "time", ("pyg",), "time", goal=8),
        Case("typed", "2 node and 4 edge types", DGL, "typed", fanouts=(8, 5, 3), goal=3),
        *CHOOSERS,
        *(
            Case(name, name, ALL, graph=name, fanouts=(10, 10), batch_size=size, features=True)
            for name, size in [("cora", 64), ("facebook", 512)]
        ),
    ]
}
