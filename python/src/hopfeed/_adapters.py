"""What the loaders for PyG and DGL have in common."""

from __future__ import annotations

import contextlib
import hashlib
import os
import pickle
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch

from . import _client
from ._batch import NodeSet
from ._client import Client
from ._codec import Array, as_array, as_ids
from ._errors import invalid
from ._process import in_bucket
from ._save import Contents, write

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
    "version",
    "device",
    "pin_memory",
}
# The arguments of torch's DataLoader that concern its worker processes, of which there are none here.
_OF_PROCESSES = ("persistent_workers", "worker_init_fn", "multiprocessing_context", "timeout", "in_order")

_imported: weakref.WeakValueDictionary[bytes, Client] = weakref.WeakValueDictionary()


class BadInput(ValueError, AssertionError):
    """Seeds or pairs in a form that PyG refuses with an assertion."""


def is_served(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | Client)


def torch_seed(generator: Any = None) -> int:
    return int(torch.randint(1 << 53, (), generator=generator, device="cpu"))


def client_of(source: Any) -> Client | None:
    """Returns a client for a client, a URL or a folder; None for a graph in memory."""
    if isinstance(source, str) and "://" in source and not in_bucket(source):
        return _client.connect(source)
    if isinstance(source, str | os.PathLike):
        return _client.open(source)
    return source if isinstance(source, Client) else None


def serve_from_memory(contents: Contents) -> Client:
    """Imports a graph into a temporary folder. Loaders share an import whose contents are the same."""
    key = hashlib.sha256()
    _add_to_hash(key, vars(contents))  # an edit through NumPy or .data shows in nothing but the bytes
    if (client := _imported.get(key.digest())) is None:
        folder, claim = _temporary_folder()
        try:
            write(Path(folder, "graph"), contents)
            client = _client.open(Path(folder, "graph"))
        except BaseException:
            _remove(folder, os.getpid(), claim)
            raise
        weakref.finalize(client, _remove, folder, os.getpid(), claim)
        _imported[key.digest()] = client
    return client


def _add_to_hash(key: Any, value: Any) -> None:
    if isinstance(value, torch.Tensor):
        value = value.detach().to_dense().cpu()
        value = (value.float() if value.dtype == torch.bfloat16 else value).numpy()
    if isinstance(value, np.ndarray) and value.dtype != object:
        key.update(f"{value.dtype}{value.shape}".encode())
        key.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
    elif isinstance(value, dict | tuple):
        key.update(f"({len(value)}".encode())
        for each in value.items() if isinstance(value, dict) else value:
            _add_to_hash(key, each)
    else:
        key.update(pickle.dumps(value))


def name_at_import(key: str | tuple[str, ...] | None) -> str:
    """Returns the name of a type or column in a temporary import, with what import refuses spelt as %3A."""
    parts = key if isinstance(key, tuple) else [key or ""]
    return ":".join(re.sub(r"[/\\=:]", lambda found: f"%{ord(found[0]):X}", part) for part in parts)


def needs_columns(arguments: Mapping[str, Any]) -> bool:
    """Reports whether a graph in memory must be imported whole. Otherwise its columns stay where they are."""
    return any(arguments.get(name) for name in ("half", "hide", "overlay"))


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


def _remove(folder: str, owner: int, claim: IO[str] | None) -> None:
    if claim:
        claim.close()
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def loader_options(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Translates the arguments of torch's DataLoader, and refuses unknown ones."""
    given = dict(arguments)
    options = {key: given.pop(key) for key in _OWN if key in given}
    options["batch_size"] = given.pop("batch_size", 1)
    options["shuffle"], options["drop_last"] = bool(given.pop("shuffle", False)), bool(given.pop("drop_last", False))
    options.setdefault("workers", given.pop("num_workers", 0))
    if (factor := given.pop("prefetch_factor", None)) is not None:
        options.setdefault("prefetch", factor * max(1, options["workers"]))
    for key in _OF_PROCESSES:
        given.pop(key, None)
    generator = given.pop("generator", None)
    shared = options.get("distributed") or options.get("world_size")
    if "seed" not in options and (generator is not None or not shared):  # ranks must agree on the shuffle
        options["seed"] = torch_seed(generator)
    for key in ("sampler", "batch_sampler", "collate_fn"):
        if given.get(key, True) is None:
            del given[key]
    if given:
        raise TypeError(f"{name} does not honour the argument {min(given)!r}")
    return options


def seeds_of(client: Client, node_type: str, given: Any, version: int | None) -> Array:
    """Returns the ids that a list, a mask or None means."""
    if given is None:
        return client.node_ids(node_type, version=version)
    ids = as_array(given)
    if ids.dtype != bool:
        return as_ids(given)
    check_indexed_by_id(client.node_ids(node_type, version=version), ids, "a mask")
    return np.flatnonzero(ids)


def check_indexed_by_id(ids: Array, values: Array, what: str) -> None:
    """Refuses a value per node unless entry i can only mean node i."""
    if len(values) != len(ids):
        raise invalid(f"{what} has {len(values)} entries, but there are {len(ids)} nodes")
    if not np.array_equal(ids, np.arange(len(ids))):
        raise invalid(f"{what} needs the ids 0 to {len(ids) - 1}, and this data set has others")


def has_text_ids(client: Client) -> bool:
    return any(each["text_ids"] for each in client._schema["node_types"])


def numbers_of(nodes: NodeSet[Array]) -> Array:
    """Returns the nodes' ids; where they are text, which no tensor holds, their rows at import."""
    return nodes.rows.astype(np.int64) if nodes.ids.dtype == object and nodes.rows is not None else nodes.ids
