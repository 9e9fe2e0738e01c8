"""Writes a data set from memory, by way of `hopfeed import`."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ._codec import as_array, type_name
from ._errors import invalid
from ._process import absolute, binary, environment, flags, in_bucket


@dataclass
class Contents:
    """Each field is keyed by type, and named for its flag of `hopfeed import`."""

    edges: dict[str, Any] = field(default_factory=dict)
    nodes: dict[str, Any] = field(default_factory=dict)
    num_nodes: dict[str, int] = field(default_factory=dict)
    node_data: dict[str, dict[str, Any]] = field(default_factory=dict)
    edge_data: dict[str, dict[str, Any]] = field(default_factory=dict)
    split: dict[str, dict[str, Any]] = field(default_factory=dict)
    edge_split: dict[str, dict[str, Any]] = field(default_factory=dict)


def save(
    folder: str | os.PathLike[str],
    graph: Any,
    *,
    nodes: Any = None,
    num_nodes: int | Mapping[str, int] | None = None,
    node_data: Mapping[Any, Any] | None = None,
    edge_data: Mapping[Any, Any] | None = None,
    splits: Mapping[Any, Any] | None = None,
    edge_splits: Mapping[Any, Any] | None = None,
    undirected: bool = False,
    overwrite: bool = False,
) -> Any:
    """Writes a data set to a new folder, whole or not at all, and returns its Path, or its s3:// address.

    `graph` is a PyG Data or HeteroData, a DGL graph, or the edges: [2, E], or (src, dst). A library's
    graph brings its columns, and a mask such as train_mask also becomes the split "train". `nodes`
    gives the id of each row of the node data, if it is not the row's number. With types, edges and
    the other arguments are keyed by type: node_data={"user": {"feat": x}}.
    """
    if not isinstance(folder, str | os.PathLike):
        raise TypeError(f"save takes the folder first and then the graph, but the first is a {type(folder).__name__}")
    contents = contents_of(graph)
    contents.nodes.update(_by_type(nodes))
    contents.num_nodes.update(_by_type(num_nodes))
    for given, into in (
        (node_data, contents.node_data),
        (edge_data, contents.edge_data),
        (splits, contents.split),
        (edge_splits, contents.edge_split),
    ):
        for key, value in (given or {}).items():
            typed = isinstance(value, Mapping)
            into.setdefault(type_name(key) if typed else "", {}).update(value if typed else {key: value})
    write(folder, contents, undirected=undirected, force=overwrite)
    return str(folder) if in_bucket(folder) else Path(folder)


def contents_of(graph: Any) -> Contents:
    if hasattr(graph, "canonical_etypes"):
        contents = _from_dgl(graph)
    elif hasattr(graph, "edge_stores"):
        contents = _from_pyg(graph)
    else:
        contents = Contents(edges=_by_type(graph))
    _add_masks_as_splits(contents.node_data, contents.split)
    _add_masks_as_splits(contents.edge_data, contents.edge_split)
    return contents


def write(folder: str | os.PathLike[str], contents: Contents, **settings: Any) -> None:
    target = absolute(folder)
    room = os.environ.get("HOPFEED_CACHE_DIR") if in_bucket(target) else os.path.dirname(target)  # /tmp may be small
    if room:
        os.makedirs(room, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".hopfeed-", dir=room or None) as staging:
        arguments = [*_stage(contents, Path(staging)), *flags({"edge_layout": "columns", **settings})]
        _import([target, *arguments], staging)


def _import(arguments: list[str], staging: str) -> None:
    command = [binary(), "import", *arguments]
    with subprocess.Popen(
        command, cwd=staging, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            complaint = process.communicate()[1]
        except BaseException:
            process.terminate()  # lets it remove what it has written
            process.wait()
            raise
    if process.returncode:
        reason = complaint.rpartition("hopfeed: ")[2].strip().removeprefix("error: ")
        reason = reason.replace("--force", "overwrite=True").replace("--nodes ", "nodes= ")
        raise invalid(reason or f"import ended with status {process.returncode}")


def _by_type(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return {type_name(key): value for key, value in given.items()}
    return {} if given is None else {"": given}


def _stage(contents: Contents, staging: Path) -> Iterator[str]:
    """Writes each array to a file whose name says what it is, for import's messages, and yields the flags."""

    def staged(flag: str, name: str, values: Any) -> str:
        array = _storable(values, f"{flag} {name}".strip(), of_ids=flag in ("edges", "nodes", "split"))
        stem = re.sub(r"[^\w.-]", "_", f"{flag}-{name}".rstrip("-"), flags=re.ASCII)[:100]
        while (staging / f"{stem}.npy").exists():
            stem += "_"
        np.save(staging / f"{stem}.npy", array)
        return f"--{flag}={name}={stem}.npy" if name else f"--{flag}={stem}.npy"

    for name in (*contents.num_nodes, *contents.nodes, *contents.edges):
        if re.search(r"[/\\=]", name):
            raise invalid(f"the type {name!r} holds /, \\ or =; give it another name")
    for name, ids in contents.nodes.items():
        yield staged("nodes", name, ids)
    for name, count in contents.num_nodes.items():
        if name not in contents.nodes:
            yield f"--num-nodes={name}={count}" if name else f"--num-nodes={count}"
    for name, edges in contents.edges.items():
        yield staged("edges", name, _edge_array(edges, name))
    for flag in ("node-data", "edge-data", "split", "edge-split"):
        for owner, columns in getattr(contents, flag.replace("-", "_")).items():
            for name, values in columns.items():
                if re.search("[:=]", name):
                    raise invalid(f"the name {name!r} holds : or =; with types, write {{type: {{name: values}}}}")
                yield staged(flag, f"{owner}:{name}" if owner else name, values)


def _edge_array(edges: Any, name: str) -> Any:
    if isinstance(edges, tuple | list) and len(edges) == 2:
        edges = np.stack([as_array(end) for end in edges])
    array = as_array(edges)
    if array.ndim != 2 or array.shape[0] != 2:
        raise invalid(f"the edges {name} have shape {array.shape}, not [2, E]".replace("  ", " "))
    return array if array.size else array.astype(np.int64)


def _storable(values: Any, what: str, *, of_ids: bool) -> Any:
    try:
        array = as_array(values.to_dense() if getattr(values, "is_sparse", False) else values)
    except (TypeError, ValueError) as error:  # bfloat16, or ragged lists
        hint = "; convert it with .float() or .half()" if str(getattr(values, "dtype", "")) == "torch.bfloat16" else ""
        raise invalid(f"{what}: {error}{hint}") from None
    if array.dtype == object and all(isinstance(each, str) for each in array.flat):
        array = array.astype(str)
    if array.dtype == object:
        raise invalid(f"{what} holds objects, not numbers or text")
    return array.astype(np.int64) if of_ids and not array.size else array


def _add_masks_as_splits(columns: dict[str, dict[str, Any]], splits: dict[str, dict[str, Any]]) -> None:
    for owner, named in columns.items():
        for name, values in named.items():
            if name.endswith("_mask") and name != "_mask" and getattr(values, "ndim", 0) == 1:
                splits.setdefault(owner, {})[name.removesuffix("_mask")] = np.flatnonzero(as_array(values))


def _from_pyg(data: Any) -> Contents:
    def columns(store: Any, keys: list[str]) -> dict[str, Any]:
        found = {key: store[key] for key in keys if key not in ("edge_index", "adj_t")}
        for key, value in list(found.items()):
            if getattr(value, "ndim", 0) > 1 and data.__cat_dim__(key, value, store) == -1:
                found[key] = value.swapaxes(0, -1)  # PyG lays what has "index" in its name along the last dimension
        return {key: value for key, value in found.items() if 0 not in getattr(value, "shape", ())[1:]}

    contents = Contents()
    for store in data.node_stores:
        contents.num_nodes[store._key or ""] = store.num_nodes
        contents.node_data[store._key or ""] = columns(store, store.node_attrs())
    for store in data.edge_stores:
        name = type_name(store._key or "")
        if "edge_index" not in store:
            raise invalid(f"{name or 'the data'} has no edge_index; convert adj_t to one")
        contents.edges[name], contents.edge_data[name] = store.edge_index, columns(store, store.edge_attrs())
    return contents


def dgl_edges(graph: Any) -> dict[Any, Any]:
    """Returns the ends of each type's edges, by edge id."""
    if not any("coo" in formats for formats in graph.formats().values()):
        graph = graph.formats("coo")
    return {key: graph.edges(order="eid", etype=key) for key in graph.canonical_etypes}


def _from_dgl(graph: Any) -> Contents:
    contents = Contents()
    typed = graph.canonical_etypes != [("_N", "_E", "_N")]
    for node_type in graph.ntypes:
        name = node_type if typed else ""
        contents.num_nodes[name] = graph.num_nodes(node_type)
        contents.node_data[name] = dict(graph.nodes[node_type].data)
    for edge_type, ends in dgl_edges(graph).items():
        name = type_name(edge_type) if typed else ""
        contents.edges[name] = ends
        contents.edge_data[name] = dict(graph.edges[edge_type].data)
    return contents
