"""What a saved position records of its run, so that a loader of another run can refuse it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

import numpy as np

from ._request import PER_SEED

# These fields choose what a batch brings with it, and not which seeds, nodes and edges it has.
_ATTACHED = {"features", "labels", "edge_features", "overlay", "edge_ids", "rows", "half", "raw", "pad"}
_PLANNED = ("batch_size", "batch_edges", "shuffle", "drop_last", "world_size")


def settings_of(info: Mapping[str, Any], epoch: Mapping[str, Any], fields: Mapping[str, Any]) -> str:
    """Returns the settings that decide a run's batches, as a URL's query.

    Those that are not set are left out, so a new option invalidates no position. The rank is left out too,
    because every rank may go on from the position that one of them saved.
    """
    settings = {
        "data_set": info.get("lineage", info["fingerprint"]),
        "version": info.get("version"),
        "own_part": epoch["own_part"] and info["assignment"],
        **{name: epoch[name] for name in _PLANNED},
        **{name: value for name, value in fields.items() if name not in _ATTACHED and name != "pair_labels"},
    }
    described = {name: _describe(value) for name, value in settings.items() if name in PER_SEED or _is_set(value)}
    if settings.get("exclude") is False:  # the one option whose default is not off
        described["exclude"] = "False"
    return urlencode(sorted(described.items()))


def with_version(settings: str, version: int | None) -> str:
    """Returns the settings of a run on a live graph, which has pinned a version."""
    if version is None:
        return settings
    others = [each for each in parse_qsl(settings) if each[0] != "version"]
    return urlencode(sorted(others + [("version", str(version))] * (version > 0)))


def version_of(settings: str) -> int:
    return int(dict(parse_qsl(settings)).get("version", 0))


def differences(saved: str, own: str) -> list[str]:
    """Names each setting that was another when a position was saved."""
    was, now = dict(parse_qsl(saved)), dict(parse_qsl(own))
    return [
        f"{name} was {was.get(name, 'not set')} and is now {now.get(name, 'not set')}"
        for name in sorted(was.keys() | now.keys())
        if was.get(name) != now.get(name)
    ]


def _is_set(value: Any) -> bool:
    return isinstance(value, np.ndarray) or bool(value)


def _describe(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + " ".join(f"{key}:{_describe(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_describe, value)) + "]"
    if isinstance(value, np.ndarray) and value.ndim:
        return f"{len(value)} (checksum {_checksum(value)})"
    return str(value.item() if hasattr(value, "item") else value)


def _checksum(values: np.ndarray[Any, Any]) -> str:
    """Is the same for the same numbers in any integer type."""
    if values.dtype.kind in "iuM":
        values = values.astype("<i8", copy=False)
    elif values.dtype.kind != "f":
        values = np.frombuffer("\0".join(map(str, values.flat)).encode(), np.uint8)
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()[:16]
