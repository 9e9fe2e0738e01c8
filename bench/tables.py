"""Times push and pull of rows beside DistDGL's DistTensor, taking turns, and prints JSON.

Both sides have two servers and two trainers on loopback. Each trainer pushes, and then pulls,
random rows of a table whose rows lie on either part at random. DistDGL's trainers reach their own
part in shared memory; hopfeed's reach both over HTTP. Run this in DGL's environment.
"""

import argparse
import functools
import json
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import dgl
import numpy as np
import torch

import distdgl
from run import PEER_ENVIRONMENT

PARTS = 2


def dist_tensor(options: argparse.Namespace, graph: Any, part: int) -> dict[str, float]:
    shape, by_node = (options.nodes, options.width), graph.get_node_partition_policy("_N")
    table = dgl.distributed.DistTensor(shape, torch.float32, name="rows", part_policy=by_node)
    torch.manual_seed(part)
    lists = [torch.randperm(options.nodes)[: options.rows] for _ in range(options.calls)]
    values, seconds = torch.ones(options.rows, options.width), {}
    for call in ("push", "push", "pull", "pull"):  # the first round of each warms up
        graph.barrier()
        began = time.perf_counter()
        for ids in lists:
            if call == "push":
                table[ids] = values
            else:
                pulled = table[ids]
        table[torch.tensor([0, options.nodes - 1])]  # pushes have no reply, but this follows them
        graph.barrier()
        seconds[call] = (time.perf_counter() - began) / options.calls
    assert torch.equal(pulled, values)
    return seconds


def hopfeed(options: argparse.Namespace, folder: Path, durable: bool) -> dict[str, float]:
    addresses = [f"127.0.0.1:{port}" for port in distdgl.spare_ports(PARTS)]
    with ExitStack() as stack:
        state = stack.enter_context(tempfile.TemporaryDirectory(dir=folder.parent))
        for part, address in enumerate(addresses):
            flags = [f"--part={part}", f"--listen={address}", f"--peers={','.join(addresses)}"]
            flags += ["--exit-with-parent", "--log-level=error"] + [f"--state={state}"] * durable
            command = [options.bin / "hopfeed", "serve", folder, *flags]
            server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            stack.enter_context(server)
            assert server.stdout and server.stdout.readline(), "a server did not start"
        sizes = [f"-{name}={getattr(options, name)}" for name in ("rows", "width", "calls")]
        command = [options.bin / "tables", *sizes, f"http://{addresses[0]}"]
        return dict(json.loads(subprocess.check_output(command)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("bin"), help="has hopfeed and tables")
    parser.add_argument("--work", type=Path, help="a folder on the disk that --state should use")
    parser.add_argument("--nodes", type=int, default=400_000, help="rows of the table")
    parser.add_argument("--rows", type=int, default=100_000, help="rows in each call")
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--calls", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    os.environ.update(PEER_ENVIRONMENT, OMP_NUM_THREADS="1")  # for the peer's processes

    nodes = torch.arange(options.nodes)
    owners = torch.randint(PARTS, nodes.shape, generator=torch.Generator().manual_seed(1))
    runs: dict[str, list[dict[str, float]]] = {"distdgl": [], "hopfeed": [], "durable": []}
    with (
        tempfile.TemporaryDirectory(dir=options.work) as name,
        distdgl.partitioned(dgl.graph((nodes, nodes.roll(1))), owners) as cluster,
    ):
        work = Path(name)
        np.save(work / "owners.npy", owners.numpy())
        program, whole = options.bin / "hopfeed", work / "whole"
        sizes = [f"--nodes={options.nodes}", "--degree=2", "--features=1"]
        subprocess.check_output([program, "generate", whole, *sizes])
        cut = [f"--parts={PARTS}", f"--assignment={work / 'owners.npy'}"]
        subprocess.check_output([program, "partition", whole, work / "cut", *cut])
        for _ in range(options.rounds):
            runs["distdgl"].append(cluster.run(functools.partial(dist_tensor, options))[0])
            runs["hopfeed"].append(hopfeed(options, work / "cut", durable=False))
            runs["durable"].append(hopfeed(options, work / "cut", durable=True))

    report: dict[str, dict[str, float]] = {}
    for side, results in runs.items():
        ms = {call: 1000 * statistics.median(run[call] for run in results) for call in results[0]}
        ms["both"] = ms["push"] + ms["pull"]
        report[side] = {f"{call}_ms": round(value, 1) for call, value in ms.items()}
        if side != "distdgl":
            peer = report["distdgl"]
            report[side] |= {
                f"{call}_ratio": round(peer[f"{call}_ms"] / ms[call], 2) for call in ms
            }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
