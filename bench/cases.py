"""What is measured: each case is one job, given to hopfeed and to the peers that can do it."""

from dataclasses import dataclass
from typing import Literal

Task = Literal["plain", "weighted", "labor", "link", "typed", "subgraph", "time", "walks"]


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
    goal: float | None = None  # the least ratio to the fastest peer

    @property
    def data_set(self) -> str:
        """Names the import that has the columns or types that the task needs."""
        if self.task in ("weighted", "link", "time"):
            return "hopfeed-columns"
        return "hopfeed-typed" if self.task == "typed" else "hopfeed"

    def flags(self) -> list[str]:
        """Returns the job as flags of sampler-bench."""
        flags = [f"--fanouts={','.join(map(str, self.fanouts))}", f"--batch-size={self.batch_size}"]
        flags += {
            "weighted": ["--weight=weight"],
            "labor": ["--sampler=labor"],
            "link": ["--split=links", "--negatives=1"],
            "subgraph": ["--layout=subgraph"],
            # PyG's temporal sampling always grows one tree per seed.
            "time": [
                *("--time=time", "--seed-times=asked", "--time-inclusive"),
                *("--layout=subgraph", "--disjoint"),
            ],
            "walks": [f"--walk-length={self.walk_length}", f"--walk-q={self.walk_q}"],
        }.get(self.task, [])
        return flags + ["--features=feat"] * self.features


ALL = ("dgl", "graphbolt", "pyg")
DGL = ("dgl", "graphbolt")

CASES = {
    case.name: case
    for case in [
        Case("sampling", "sampling", ALL, goal=8),
        Case("features", "with features", ALL, features=True, goal=6),
        Case("http", "sampling over HTTP", ("dgl",), over_http=True, goal=3),
        Case("batch-32", "batch size 32", DGL, batch_size=32),
        Case("batch-8192", "batch size 8192", ("dgl",), batch_size=8192),
        Case("full", "two full hops, 256 seeds", DGL, fanouts=(-1, -1), batch_size=256),
        Case("labor", "LABOR", DGL, "labor", goal=3),
        Case("subgraph", "subgraph layout", ("pyg",), "subgraph", goal=3),
        Case("walks", "walks of 80 steps", ("dgl", "pyg"), "walks", walk_length=80),
        Case("node2vec", "node2vec walks, q = 2", ("dgl",), "walks", walk_length=80, walk_q=2),
        Case("weighted", "weighted", DGL, "weighted", goal=3),
        Case("link", "link prediction", DGL, "link", goal=3),
        Case("time", "time", ("pyg",), "time"),
        Case("typed", "2 node and 4 edge types", DGL, "typed", fanouts=(8, 5, 3), goal=3),
        *(
            Case(name, name, ALL, graph=name, fanouts=(10, 10), batch_size=size, features=True)
            for name, size in [("cora", 64), ("facebook", 512)]
        ),
    ]
}
