"""What the loaders for PyG and DGL have in common."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

from . import _client
from ._batch import NodeSet
from ._client import Client
from ._codec import Array, as_array, as_ids
from ._errors import invalid
from ._save import save

# hopfeed's own arguments, which both adapters take beside their library's.
_OWN = {
    "seed",
    "workers",
    "prefetch",
    "distributed",
    "rank",
    "world_size",
    "own_part",
    "half",
    "hide",
    "overlay",
    "device",
    "pin_memory",
}

_imported: weakref.WeakValueDictionary[Any, Client] = weakref.WeakValueDictionary()


def client_of(source: Any) -> Client | None:
    """Returns a client for a client, a URL or a folder; None for a graph in memory."""
    if isinstance(source, str) and "://" in source:
        return _client.connect(source)
    if isinstance(source, str | os.PathLike):
        return _client.open(source)
    return source if isinstance(source, Client) else None


def serve_from_memory(graph: Any, parts: Iterable[tuple[Any, Any]]) -> Client:
    """Imports a library's graph into a temporary folder. Loaders over the same, unchanged graph share it."""
    held = list(parts)
    key = (id(graph), *((name, id(each), _version(each)) for name, each in held))
    if (client := _imported.get(key)) is None:
        folder, claim = _temporary_folder()
        try:
            client = _client.open(save(Path(folder, "graph"), graph))
        except BaseException:
            _remove(folder, os.getpid(), claim, None)
            raise
        weakref.finalize(
            client, _remove, folder, os.getpid(), claim, (graph, held)
        )  # no other object can take their ids
        _imported[key] = client
    return client


def _temporary_folder() -> tuple[str, IO[str] | None]:
    """Returns a new folder and this process's claim on it, and removes those of processes that were killed."""
    folder = tempfile.mkdtemp(prefix="hopfeed-graph-")
    if sys.platform == "win32":
        return folder, None
    import fcntl

    for other in Path(folder).parent.glob("hopfeed-graph-*/claim"):
        with contextlib.suppress(OSError), other.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(other.parent)
    claim = Path(folder, "unclaimed").open("w")  # noqa: SIM115
    fcntl.flock(claim, fcntl.LOCK_EX)
    Path(claim.name).rename(Path(folder, "claim"))
    return folder, claim


def _version(part: Any) -> int:
    """Returns a number that rises when a tensor is changed in place."""
    return int(part._version) if isinstance(part, torch.Tensor) and not part.is_inference() else 0


def _remove(folder: str, owner: int, claim: IO[str] | None, _kept: object) -> None:
    if claim:
        claim.close()
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def loader_options(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Translates the arguments of torch's DataLoader, and refuses any that would have no effect."""
    given = dict(arguments)
    options = {key: given.pop(key) for key in _OWN if key in given}
    options["batch_size"] = given.pop("batch_size", 1)
    options["shuffle"], options["drop_last"] = bool(given.pop("shuffle", False)), bool(given.pop("drop_last", False))
    options.setdefault("workers", given.pop("num_workers", 0))
    if (factor := given.pop("prefetch_factor", None)) is not None:
        options.setdefault("prefetch", factor * max(1, options["workers"]))
    given.pop("persistent_workers", None)  # threads hold no state, so they are as good as persistent
    generator = given.pop("generator", None)
    shared = options.get("distributed") or options.get("world_size")
    if "seed" not in options and (generator is not None or not shared):  # ranks must agree on the shuffle
        options["seed"] = int(torch.randint(1 << 53, (), generator=generator, device="cpu"))
    for key in ("sampler", "batch_sampler", "collate_fn", "worker_init_fn", "multiprocessing_context", "timeout"):
        if given.get(key, True) in (None, 0):
            del given[key]
    if given:
        raise TypeError(f"{name} does not honour the argument {min(given)!r}")
    return options


def refuse(name: str, **arguments: Any) -> None:
    for key, value in arguments.items():
        if value is not None and value is not False:
            raise TypeError(f"{name} does not honour the argument {key!r}")


def seeds_of(client: Client, node_type: str, given: Any) -> Array:
    """Returns the ids that a list, a mask or None means."""
    if given is None:
        return client.node_ids(node_type)
    ids = as_array(given)
    if ids.dtype != bool:
        return as_ids(given)
    check_indexed_by_id(client.node_ids(node_type), ids, "a mask")
    return np.flatnonzero(ids)


def check_indexed_by_id(ids: Array, values: Array, what: str) -> None:
    """Refuses a value per node unless entry i can only mean node i."""
    if len(values) != len(ids):
        raise invalid(f"{what} has {len(values)} entries, but there are {len(ids)} nodes")
    if not np.array_equal(ids, np.arange(len(ids))):
        raise invalid(f"{what} needs the ids 0 to {len(ids) - 1}, and this data set has others")


def has_text_ids(client: Client) -> bool:
    return any(each["text_ids"] for each in client.info["node_types"])


def numbers_of(nodes: NodeSet[Array]) -> Array:
    """Returns the nodes' ids; where they are text, which no tensor holds, their rows at import."""
    return nodes.rows.astype(np.int64) if nodes.ids.dtype == object and nodes.rows is not None else nodes.ids


def int64(array: Array) -> Array:
    return array.astype(np.int64, copy=False)
