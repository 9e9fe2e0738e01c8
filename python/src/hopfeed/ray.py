"""A hopfeed cluster on Ray: one actor per part, which Ray starts again when it dies."""

from __future__ import annotations

import json
import os
import secrets
import socket
import subprocess
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ray
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from . import _client
from ._client import Client
from ._errors import Error, Unavailable
from ._process import ServerProcess, absolute, binary, environment, flags

__all__ = ["Cluster", "serve"]


@dataclass
class Cluster:
    """The running servers, in the order of their parts. Hand it to tasks and actors, which call `connect`."""

    urls: list[str]
    token: str = field(repr=False)
    _actors: list[Any] = field(repr=False)
    _group: Any = field(repr=False)

    def connect(self, **settings: Any) -> Client:
        """Returns a client through a private server on this machine; see hopfeed.open."""
        return _client.open(",".join(self.urls), token=self.token, **settings)

    def shutdown(self) -> None:
        """Ends the servers. They also end with the job that started them."""
        for actor in self._actors:
            ray.kill(actor)
        remove_placement_group(self._group)

    def __enter__(self) -> Cluster:
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()


def serve(folder: str | os.PathLike[str], *, num_cpus: float = 1, timeout: float = 600.0, **settings: Any) -> Cluster:
    """Spreads a server per part over Ray's nodes, and returns once all are ready.

    This package must be on every node, and so must the folder, unless it is an s3:// address.
    Each server reserves `num_cpus`. `settings` are
    the flags of `hopfeed serve`; `state` gets a folder per part beneath it.
    """
    path = absolute(folder)
    bundles = [{"CPU": num_cpus}] * _count_parts(path)
    cluster = Cluster([], secrets.token_urlsafe(), [], placement_group(bundles, strategy="SPREAD"))
    try:
        if not cluster._group.wait(timeout):
            raise Unavailable(f"Ray found no room for {len(bundles)} servers of {num_cpus} CPUs", "unavailable")
        # A bundle stays on its node, so a server that is started again gets its address back.
        places = [
            {"num_cpus": num_cpus, "scheduling_strategy": PlacementGroupSchedulingStrategy(cluster._group, part)}
            for part in range(len(bundles))
        ]
        addresses = _choose_addresses(places, timeout)
        cluster.urls = [f"http://{address}" for address in addresses]
        for part, place in enumerate(places):
            own = {
                "log_level": "warn",
                **settings,
                "part": part,
                "listen": addresses[part],
                "peers": ",".join(addresses),
            }
            if "state" in own:
                own["state"] = Path(settings["state"], f"part-{part}").absolute()
            actor = ray.remote(_Server).options(max_restarts=-1, **place)
            cluster._actors.append(actor.remote([*flags(own), path], cluster.token, timeout))
        ray.get([actor.pid.remote() for actor in cluster._actors], timeout=timeout)
        for url in cluster.urls:
            with _client.connect(url, token=cluster.token, patience=timeout) as client:
                client._transport.call("GET", "/readyz")
    except BaseException:
        cluster.shutdown()
        raise
    return cluster


def _count_parts(folder: str) -> int:
    done = subprocess.run([binary(), "info", "--json", folder], capture_output=True, text=True, env=environment())
    if done.returncode:
        raise Error(done.stderr.strip())
    return int(json.loads(done.stdout)["parts"])


def _choose_addresses(places: list[dict[str, Any]], timeout: float) -> list[str]:
    addresses: list[str] = []
    for place in places:
        addresses.append(ray.get(ray.remote(_free_address).options(**place).remote(addresses), timeout=timeout))
    return addresses


def _free_address(taken: list[str]) -> str:
    host = ray.util.get_node_ip_address()
    family, spelt = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
    while True:
        with socket.create_server((host, 0), family=family) as listener:
            address = f"{spelt}:{listener.getsockname()[1]}"
        if address not in taken:
            return address


class _Server:
    """An actor and its server live and die together, so Ray's restart of one is a restart of both."""

    def __init__(self, arguments: list[str], token: str, timeout: float) -> None:
        self._process = ServerProcess(arguments, token, timeout)
        threading.Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        self._process.wait()
        print(self._process.why_gone(), flush=True)  # into Ray's logs
        os._exit(1)

    def pid(self) -> int:
        """Returns the server's process id."""
        return self._process.pid
