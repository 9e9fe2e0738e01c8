"""A data set in DGL's terms, and the graph in memory that it was imported from, if any."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dgl
import numpy as np
import torch

from .._adapters import client_of, name_at_import, serve_from_memory
from .._codec import type_name
from .._save import Contents, contents_of, dgl_edges

_UNTYPED = ("_N", "_E", "_N")


class Graph:
    """Of a graph in memory, only the edges and their weights are imported, unless `whole`.

    Its columns then stay in `memory`, and a batch has their rows as they are at that time.
    """

    def __init__(self, given: Any, weight: str | None, *, whole: bool) -> None:
        self.memory = given if isinstance(given, dgl.DGLGraph) and not whole else None
        self.idtype = np.int32 if getattr(given, "idtype", None) == torch.int32 else np.int64
        self._keys: dict[str, Any] = {}
        if client := client_of(given):
            self.client = client
        elif not isinstance(given, dgl.DGLGraph):
            raise TypeError(f"graph is a DGL graph, a client, a URL or a folder, not {type(given).__name__}")
        else:
            self.client = serve_from_memory(contents_of(given) if whole else self._what_sampling_reads(given, weight))
        self.node_types = {self.node_key(each["name"]): each for each in self.client._schema["node_types"]}
        self.edge_types = {self.edge_key(each["name"]): each for each in self.client._schema["edge_types"]}

    def _what_sampling_reads(self, graph: Any, weight: str | None) -> Contents:
        contents, typed = Contents(), graph.canonical_etypes != [_UNTYPED]
        self._keys = {name_at_import(key): key for key in (*graph.ntypes, *graph.canonical_etypes)}
        for key in graph.ntypes:
            contents.num_nodes[name_at_import(key) if typed else ""] = graph.num_nodes(key)
        for key, ends in dgl_edges(graph).items():
            name, columns = name_at_import(key) if typed else "", graph.edges[key].data
            contents.edges[name] = ends
            if weight in columns:
                contents.edge_data[name] = {name_at_import(weight): columns[weight]}
        return contents

    def has_edge_columns(self) -> bool:
        """Reports whether the graph in memory has columns that are read by edge id."""
        return self.memory is not None and any(self.memory._edge_frames)

    def node_key(self, name: str) -> str:
        key: str = self._keys.get(name, name or "_N")
        return key

    def edge_key(self, name: str) -> tuple[str, ...]:
        key: tuple[str, ...] = self._keys.get(name, tuple(name.split(":")) if name else _UNTYPED)
        return key

    def node_name(self, key: str) -> str:
        if key not in self.node_types:
            raise ValueError(f"{key!r} is not one of the node types {list(self.node_types)}")
        name: str = self.node_types[key]["name"]
        return name

    def edge_name(self, key: Any) -> str:
        """DGL also knows an edge type by its relation alone."""
        names = {each: described["name"] for each, described in self.edge_types.items()}
        found: list[str] = [name for each, name in names.items() if key in (each, each[1]) or type_name(key) == name]
        if len(found) != 1:
            raise ValueError(f"{key!r} does not name one of the edge types {list(names)}")
        return found[0]

    def fanout(self, hop: Any) -> Any:
        """Takes a number, which may be a tensor, or a dictionary of them by edge type."""
        if not isinstance(hop, Mapping):
            return hop.item() if hasattr(hop, "item") else hop
        by_type = {self.edge_name(key): self.fanout(k) for key, k in hop.items()}
        return by_type.get("", by_type)

    def columns(self, chosen: Any, *, of_edges: bool = False) -> list[str]:
        """Returns the served columns that a sampler names, or else all but free text and DGL's own ids."""
        types = list((self.edge_types if of_edges else self.node_types).values())
        if not chosen:
            found = [(each["name"], column) for each in types for column in each["columns"]]
            kept = [(owner, each["name"]) for owner, each in found if each.get("kind") != "text"]
            return [f"{owner}:{name}".lstrip(":") for owner, name in kept if name not in (dgl.NID, dgl.EID)]
        if isinstance(chosen, Mapping):
            owner = self.edge_name if of_edges else self.node_name
            return [f"{owner(key)}:{name}".lstrip(":") for key, each in chosen.items() for name in each]
        return [f"{types[0]['name']}:{name}".lstrip(":") if len(types) == 1 else name for name in chosen]
