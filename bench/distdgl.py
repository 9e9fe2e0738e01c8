"""Runs DistDGL on one machine as if each part had a host, with one server and one trainer each.

DistDGL tells hosts apart by IP address and names its shared memory alike on all of them. Here
each process is told its host and prefixes those names with it, so a trainer maps its own part
and reaches the others over TCP, as it does in a cluster. Run this in DGL's environment.
"""

import json
import multiprocessing
import multiprocessing.connection
import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import dgl
import torch

# Takes the distributed graph and the trainer's part, and returns what JSON can hold. It must be
# a module's own function, or a functools.partial of one.
Trainer = Callable[[Any, int], Any]

DEADLINE_SECONDS = 1800


def spare_ports(count: int) -> list[int]:
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


@dataclass
class Cluster:
    """A partitioned graph on disk, on which trainers can be run any number of times."""

    folder: Path
    parts: int

    def run(self, trainer: Trainer) -> list[Any]:
        """Starts the servers, and returns what the trainer of each part returns."""
        ports = spare_ports(self.parts)
        (self.folder / "addresses").write_text("".join(f"127.0.0.1 {port}\n" for port in ports))
        spawn = multiprocessing.get_context("spawn")
        processes = [
            spawn.Process(target=self.act, args=(part, role))
            for role in (None, trainer)
            for part in range(self.parts)
        ]
        try:
            for process in processes:
                process.start()
            while waiting := [p.sentinel for p in processes if p.exitcode is None]:
                if any(p.exitcode for p in processes):
                    break
                if not multiprocessing.connection.wait(waiting, DEADLINE_SECONDS):
                    raise SystemExit(f"DistDGL is still running after {DEADLINE_SECONDS} s")
            if any(statuses := [p.exitcode for p in processes]):
                raise SystemExit(f"DistDGL failed; its servers and trainers ended with {statuses}")
        finally:
            for process in processes:
                if process.is_alive():
                    process.kill()
                    process.join()
            for segment in Path("/dev/shm").glob(f"{self.folder.name}-*"):
                segment.unlink()
        return [json.loads(self.outcome(part).read_text()) for part in range(self.parts)]

    def outcome(self, part: int) -> Path:
        return self.folder / f"outcome-{part}.json"

    def act(self, part: int, trainer: Trainer | None) -> None:
        """Is one process of a host: its trainer, or without one its server."""
        os.dup2(2, 1)  # standard output is kept for results
        torch.set_num_threads(1)
        host = f"{self.folder.name}-{part}"
        os.environ["DGL_ROLE"] = "client" if trainer else "server"
        os.environ["DGL_DIST_MODE"] = "distributed"
        os.environ["DGL_CONF_PATH"] = str(self.folder / f"{host}.json")
        os.environ["DGL_IP_CONFIG"] = str(self.folder / "addresses")
        counts = {"SERVER_ID": part, "NUM_SERVER": 1, "NUM_CLIENT": self.parts, "NUM_SAMPLER": 0}
        os.environ.update({f"DGL_{name}": str(count) for name, count in counts.items()})
        allocate = dgl.distributed.kvstore.empty_shared_mem
        with (
            mock.patch.multiple(
                dgl.distributed.rpc_client,
                get_local_machine_id=lambda _servers: part,
                get_local_usable_addr=lambda _probe: f"127.0.0.1:{spare_ports(1)[0]}",
            ),
            mock.patch.object(
                dgl.distributed.kvstore,
                "empty_shared_mem",
                lambda name, *layout: allocate(f"{host}-{name}", *layout),
            ),
        ):
            dgl.distributed.initialize(os.environ["DGL_IP_CONFIG"])  # a server exits in here
            assert trainer
            graph = dgl.distributed.DistGraph(host)
            self.outcome(part).write_text(json.dumps(trainer(graph, part)))
            dgl.distributed.exit_client()


@contextmanager
def partitioned(graph: Any, owners: torch.Tensor) -> Iterator[Cluster]:
    """Cuts a graph so that node i belongs to part owners[i]. DGL numbers the nodes anew."""
    with tempfile.TemporaryDirectory(prefix="distdgl") as name:
        cluster = Cluster(Path(name), int(owners.max()) + 1)
        metis = (dgl.distributed.partition, "metis_partition_assignment")
        stdout = os.dup(1)
        try:
            os.dup2(2, 1)
            with mock.patch.object(*metis, return_value=owners.long()):
                dgl.distributed.partition_graph(graph, "whole", cluster.parts, name)
            print(end="", flush=True)
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)
        layout = json.loads((cluster.folder / "whole.json").read_text())
        for part in range(cluster.parts):
            layout["graph_name"] = host = f"{cluster.folder.name}-{part}"
            (cluster.folder / f"{host}.json").write_text(json.dumps(layout))
        yield cluster
