"""A data set in PyG's terms: its keys for types, its names for columns, and numbers for nodes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._adapters import client_of
from .._client import Client
from .._codec import Array, as_ids
from .._errors import invalid
from .._loader import Loader

Attributes = Mapping[str, str] | list[str] | None

_USUAL_NAMES = {"feat": "x", "label": "y"}
SEEDS_PER_CALL = 1 << 16


class Served:
    """A key is PyG's name for a type: a string, a tuple of three, or None in a graph without types."""

    def __init__(self, source: Any, keys: Mapping[str, Any] | None = None) -> None:
        if (client := client_of(source)) is None:
            raise TypeError(f"expected a client, a URL or a folder, not {type(source).__name__}")
        self.client: Client = client
        self.typed = client._schema["node_types"][0]["name"] != ""
        self._keys = keys or {}
        self.node_types = {self.key(each["name"]): each for each in client._schema["node_types"]}
        self.edge_types = {self.key(each["name"]): each for each in client._schema["edge_types"]}
        self.edge_orders: dict[Any, Array] = {}  # of edges that were sorted for import: the id that each had
        self._text_ids: dict[Any, Array] = {}

    def key(self, name: str) -> Any:
        return self._keys.get(name) or (tuple(name.split(":")) if ":" in name else name or None)

    def node_type(self, key: Any) -> dict[str, Any]:
        if key not in self.node_types:
            raise invalid(f"the node types are {list(self.node_types)}, not {key!r}")
        found: dict[str, Any] = self.node_types[key]
        return found

    def count(self, key: Any) -> int:
        """Returns the rows that a node type has now, those of removed nodes among them."""
        name = self.node_type(key)["name"]
        return next(int(each["count"]) for each in self.client.info["node_types"] if each["name"] == name)

    def ids(self, key: Any, numbers: Any, version: int | None = None) -> Array:
        """Returns the ids of nodes. Where those are text, which no tensor holds, a number is a row at import."""
        given, described = as_ids(numbers), self.node_type(key)
        if not described["text_ids"] or given.dtype.kind not in "iu":
            return given
        if (ids := _take(self._text_ids.get(key), given)) is None:
            self._text_ids[key] = self._ids_by_row(key, self.client._pin(version))
            if (ids := _take(self._text_ids[key], given)) is None:
                removed = ", without those that were removed" if self.client._live else ""
                raise invalid(f"with text ids, nodes are numbered from 0 to {self.count(key) - 1}{removed}")
        return ids

    def _ids_by_row(self, key: Any, version: int | None) -> Array:
        name, by_row = self.node_type(key)["name"], np.empty(self.count(key), object)
        seeds = keyed(name, self.client.node_ids(name, version=version))
        for batch in Loader(self.client, seeds, fanouts=[], batch_size=SEEDS_PER_CALL, rows=True, version=version):
            by_row[batch.node_sets[name].rows] = batch.node_sets[name].ids
        return by_row

    def node_attributes(self, chosen: Attributes = None) -> dict[str, str]:
        return attributes(self.node_types.values(), chosen, _USUAL_NAMES)


def _take(by_row: Array | None, rows: Array) -> Array | None:
    """Returns the id of each row, or None unless all are known."""
    if by_row is None or (rows.size and not 0 <= rows.min() <= rows.max() < len(by_row)):
        return None
    ids: Array = by_row[rows]
    return None if np.equal(ids, np.array(None)).any() else ids


def attributes(types: Iterable[dict[str, Any]], chosen: Attributes, usual: Mapping[str, str]) -> dict[str, str]:
    """Returns the column of each attribute. Left to itself it takes all but those of free text."""
    if chosen is not None:
        return dict(chosen) if isinstance(chosen, Mapping) else {name.rpartition(":")[2]: name for name in chosen}
    names = dict.fromkeys(
        column["name"] for each in types for column in each["columns"] if column.get("kind") != "text"
    )
    return {usual[name] if name in usual and usual[name] not in names else name: name for name in names}


def keyed(name: str, value: Any) -> Any:
    """Returns the value of a request's field for one type."""
    return {name: value} if name else value


def qualified(owner: str, name: str) -> str:
    return f"{owner}:{name}" if owner else name
