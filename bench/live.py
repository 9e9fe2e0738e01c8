"""Times a live server on the workload, and its ingest beside Raphtory's and Kùzu's. Prints JSON.

New edges are random, with both ends drawn by degree, so hubs gain the most.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

import hopfeed
import numpy as np
from numpy.typing import NDArray

from programs import sampler_bench, server

Edges = NDArray[np.int64]  # [2, E]
Store = Callable[[Edges], object]
Figures = dict[str, Any]

UPDATE = 10_000  # edges
ROUNDS = 5
NEVER_COMPACT = "--live-memory=4GiB"


class Workload:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.rng = options, np.random.default_rng(0)
        described = json.loads((options.data / "manifest.json").read_text())
        self.nodes, self.edges = (
            described["node_types"][0]["count"],
            described["edge_types"][0]["count"],
        )
        with server(options.bin / "hopfeed", options.data) as (url, _), hopfeed.connect(url) as client:
            batches = hopfeed.Loader(client, fanouts=[-1], layout="subgraph", batch_edges=1 << 22)
            # Each node is here about as often as it has edges.
            self.ends = np.concatenate([each.nodes[each.edge_index[0, ::8]] for each in batches])

    def updates(self, edges: int) -> list[Edges]:
        drawn = self.rng.choice(self.ends, (2, edges))
        return [drawn[:, first : first + UPDATE].copy() for first in range(0, edges, UPDATE)]

    def scratch(self) -> AbstractContextManager[str]:
        return tempfile.TemporaryDirectory(dir=self.options.scratch or self.options.data.parent)

    @contextmanager
    def serve(
        self, state: str, *flags: str
    ) -> Iterator[tuple[hopfeed.Client, subprocess.Popen[str]]]:
        flags = ("--live", f"--state={state}", *flags)
        with server(self.options.bin / "hopfeed", self.options.data, *flags) as (url, process):
            with hopfeed.connect(url, timeout=600) as client:
                yield client, process

    def bench(self, client: hopfeed.Client, *flags: str) -> Figures:
        return sampler_bench(self.options.bin, client.url, *flags)[0]


def rate(store: Store, updates: list[Edges]) -> float:
    began = time.perf_counter()
    for edges in updates:
        store(edges)
    return sum(edges.shape[1] for edges in updates) / (time.perf_counter() - began)


def to_hopfeed(client: hopfeed.Client) -> Store:
    return lambda edges: client.update(edges={"src": edges[0], "dst": edges[1]})


def to_raphtory(folder: str, nodes: int) -> Store:
    """Raphtory appends to its file without syncing it, so that is done here."""
    import pyarrow
    import raphtory

    graph, ids = raphtory.Graph(), np.arange(nodes, dtype=np.uint64)
    graph.load_nodes(
        pyarrow.table({"id": ids, "time": np.zeros(nodes, np.int64)}), time="time", id="id"
    )
    graph.cache(str(Path(folder, "raphtory")))
    log = os.open(
        max(Path(folder, "raphtory").iterdir(), key=lambda path: path.stat().st_size), os.O_RDONLY
    )
    os.fsync(log)

    def store(edges: Edges) -> None:
        src, dst = edges.view(np.uint64)
        table = pyarrow.table({"src": src, "dst": dst, "time": np.ones(len(src), np.int64)})
        graph.load_edges(table, time="time", src="src", dst="dst")
        graph.write_updates()
        os.fdatasync(log)

    return store


def to_kuzu(folder: str, nodes: int) -> Store:
    """COPY is the way that Kùzu recommends for many rows."""
    import kuzu
    import pyarrow

    connection = kuzu.Connection(kuzu.Database(Path(folder, "kuzu"), buffer_pool_size=1 << 30))
    connection.execute("CREATE NODE TABLE Node(id INT64 PRIMARY KEY)")
    connection.execute("CREATE REL TABLE Edge(FROM Node TO Node)")

    def copy(table: str, **columns: Any) -> None:
        rows = pyarrow.table(columns)  # noqa: F841 - the statement finds it by its name
        connection.execute(f"COPY {table} FROM rows")

    copy("Node", id=np.arange(nodes))
    return lambda edges: copy("Edge", src=edges[0], dst=edges[1])


def ingest(work: Workload) -> Figures:
    """Edges a second, one durable update at a time. The peers start with the nodes and no edges."""
    with ExitStack() as stack:
        folder = stack.enter_context(work.scratch())
        client, _ = stack.enter_context(work.serve(f"{folder}/state"))
        stores = {"hopfeed": to_hopfeed(client), "raphtory": to_raphtory(folder, work.nodes)}
        stores["kuzu"] = to_kuzu(folder, work.nodes)
        rates: dict[str, list[float]] = {name: [] for name in stores}
        for _ in range(ROUNDS):
            updates = work.updates(100 * UPDATE)
            for name, store in stores.items():
                rates[name].append(rate(store, updates[: {"raphtory": 20, "kuzu": 3}.get(name)]))
    return {name: statistics.median(each) for name, each in rates.items()}


def appended(work: Workload) -> Figures:
    """Restarts with 10 million edges in the log; samples once a tenth of all are there, and after compaction."""
    total = work.edges // 9
    logged = min(10_000_000, total)

    def sample(client: hopfeed.Client) -> float:
        return statistics.median(
            float(work.bench(client, "--duration=2s")["batches_per_second"]) for _ in range(ROUNDS)
        )

    with work.scratch() as state:
        with work.serve(state, NEVER_COMPACT) as (client, process):
            figures: Figures = {
                "logged_edges": logged,
                "ingest": rate(to_hopfeed(client), work.updates(logged)),
            }
            version = client.version
            process.kill()
        began = time.perf_counter()
        with work.serve(state, NEVER_COMPACT) as (client, _):
            client.sample([0], fanouts=[15, 10], version=version)
            figures["restart_seconds"] = time.perf_counter() - began
            for edges in work.updates(total - logged):
                to_hopfeed(client)(edges)
            assert client.info["live"]["compacted_version"] == 0
            figures["uncompacted"] = sample(client)
            began = time.perf_counter()
            subprocess.run(
                [work.options.bin / "hopfeed", "compact", client.url],
                check=True,
                capture_output=True,
            )
            figures["compaction_seconds"] = time.perf_counter() - began
            figures["compacted"] = sample(client)
    return figures | {"ratio": figures["uncompacted"] / figures["compacted"]}


def watch_visibility(
    client: hopfeed.Client, work: Workload, stop: threading.Event, seen: list[bool]
) -> None:
    """Adds an edge ten times a second, and looks for it through another connection once it is acknowledged."""
    with hopfeed.connect(client.url) as reader:
        while not stop.wait(0.1):
            pair = work.rng.integers(work.nodes, size=(1, 2))
            added = client.update(edges={"pairs": pair}).first_edge_id
            ids = reader.sample(pair[:, 1], fanouts=[-1], edge_ids=True).blocks[0].edge_ids
            seen.append(ids is not None and added in ids)


def latency(work: Workload) -> Figures:
    """One request after another for one seed, with features: at rest, and under 100,000 edges a second."""
    flags = [
        "--latest",
        "--batch-size=1",
        "--fanouts=15,10",
        "--features=feat",
        "--workers=1",
        "--prefetch=1",
    ]
    stop, seen = threading.Event(), list[bool]()
    with (
        work.scratch() as state,
        work.serve(state, f"--live-memory={work.options.live_memory}") as (client, _),
    ):
        quiet = work.bench(client, *flags, "--warmup=20000", "--duration=5s")
        watcher = threading.Thread(target=watch_visibility, args=(client, work, stop, seen))
        watcher.start()
        try:
            busy = work.bench(
                client, *flags, "--updates=100000", f"--duration={work.options.seconds}s"
            )
        finally:
            stop.set()
            watcher.join()
        compactions = client.info["live"]["compactions"]
    return {
        "quiet_ms": quiet["latency_ms"],
        "busy_ms": busy["latency_ms"],
        "ratio": busy["latency_ms"]["p99"] / quiet["latency_ms"]["p99"],
        "updates": busy["updates"],
        "compactions": compactions,
        "visible": f"{sum(seen)} of {len(seen)}",
    }


CASES = {case.__name__: case for case in (ingest, appended, latency)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, help="the imported workload, with the column feat and the split train"
    )
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--bin", type=Path, default=Path("bin"))
    parser.add_argument(
        "--scratch", type=Path, help="a folder on the disk to write to; by default the workload's"
    )
    parser.add_argument("--seconds", type=int, default=60, help="of the stream in the case latency")
    parser.add_argument(
        "--live-memory", default="64MiB", help="in that case; little, so that it compacts often"
    )
    options = parser.parse_args()
    work = Workload(options)
    for name in options.cases:
        print(json.dumps({"case": name, **CASES[name](work)}), flush=True)


if __name__ == "__main__":
    main()
