"""PyG's FeatureStore and GraphStore over a folder or a server."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torch_geometric.data as pyg

from .._adapters import numbers_of
from .._codec import Array, as_array
from .._loader import Loader
from ._served import SEEDS_PER_CALL, Attributes, Served, keyed, qualified

_EDGES_PER_CALL = 1 << 22


class FeatureStore(pyg.FeatureStore):  # type: ignore[misc]
    """The node columns of a client, URL or folder. `node_attrs` chooses and names them, as in the loaders.

    `put_tensor` assigns rows of a mutable column. No column can be added or removed.
    """

    def __init__(self, data: Any, node_attrs: Attributes = None) -> None:
        super().__init__()
        self._served = Served(data)
        self._attributes = self._served.node_attributes(node_attrs)
        self._columns = {
            (key, attribute): (qualified(each["name"], column["name"]), column)
            for key, each in self._served.node_types.items()
            for attribute, name in self._attributes.items()
            for column in each["columns"]
            if name in (column["name"], qualified(each["name"], column["name"]))
        }

    def get_all_tensor_attrs(self) -> list[Any]:
        return [pyg.TensorAttr(key, attribute) for key, attribute in self._columns]

    def _column(self, attr: Any) -> str:
        if (attr.group_name, attr.attr_name) not in self._columns:
            raise KeyError(f"the columns are {list(self._columns)}, not {(attr.group_name, attr.attr_name)}")
        return self._columns[attr.group_name, attr.attr_name][0]

    def _ids(self, attr: Any) -> Array:
        index, described = attr.index, self._served.node_type(attr.group_name)
        if index is None or isinstance(index, slice) or as_array(index).dtype == bool:
            served, text = self._served, described["text_ids"]
            every = np.arange(served.count(attr.group_name)) if text else served.client.node_ids(described["name"])
            index = every if index is None else every[index if isinstance(index, slice) else as_array(index)]
        return self._served.ids(attr.group_name, index)

    def _get_tensor(self, attr: Any) -> Any:
        column, ids = self._column(attr), self._ids(attr)
        pieces = np.array_split(ids.reshape(-1), ids.size // (16 * SEEDS_PER_CALL) + 1)
        pulled = [self._served.client.pull(column, piece) for piece in pieces]
        rows = pulled[0] if len(pulled) == 1 else np.concatenate(pulled)
        return torch.from_numpy(rows.reshape(ids.shape + rows.shape[1:]))

    def _get_tensor_size(self, attr: Any) -> tuple[int, ...] | None:
        if (found := self._columns.get((attr.group_name, attr.attr_name))) is None:
            return None
        count = self._served.count(attr.group_name) if attr.index is None else self._ids(attr).size
        return count, *map(int, found[1]["shape"])

    def _put_tensor(self, tensor: Any, attr: Any) -> bool:
        self._served.client.table(self._column(attr)).push("assign", self._ids(attr), tensor)
        return True

    def _remove_tensor(self, attr: Any) -> bool:
        return False


class GraphStore(pyg.GraphStore):  # type: ignore[misc]
    """The edges of a client, URL or folder. They change only by `Client.update`.

    hopfeed's sampler and loaders leave them on the server. `get_edge_index` and `coo` fetch them all, by edge id.
    """

    def __init__(self, data: Any) -> None:
        super().__init__()
        self._served = Served(data)

    def get_all_edge_attrs(self) -> list[Any]:
        counts = {each["name"]: each["count"] for each in self._served.client.info["node_types"]}
        return [
            pyg.EdgeAttr(key, "coo", size=(counts[each["src"]], counts[each["dst"]]))
            for key, each in self._served.edge_types.items()
        ]

    def _get_edge_index(self, edge_attr: Any) -> Any:
        client, described = self._served.client, self._served.edge_types.get(edge_attr.edge_type)
        if described is None or edge_attr.layout != pyg.graph_store.EdgeLayout.COO:
            return None
        name, src, dst = described["name"], described["src"], described["dst"]
        options: dict[str, Any] = {"layout": "subgraph", "edge_ids": True, "rows": True, "batch_edges": _EDGES_PER_CALL}
        found = [np.empty((3, 0), np.int64)]
        hop = {name: -1, "default": 0} if name else -1
        version = options["version"] = client._pin(None)
        for batch in Loader(client, keyed(dst, client.node_ids(dst, version=version)), fanouts=[hop], **options):
            edges, sets = batch.subgraphs[name], batch.node_sets
            ends = [
                numbers_of(sets[end])[positions] for end, positions in zip((src, dst), edges.edge_index, strict=True)
            ]
            found.append(np.stack([*ends, as_array(edges.edge_ids)]))
        whole = np.concatenate(found, axis=1)
        return tuple(torch.from_numpy(whole[:2, np.argsort(whole[2], kind="stable")].copy()))

    def _put_edge_index(self, edge_index: Any, edge_attr: Any) -> bool:
        return False

    def _remove_edge_index(self, edge_attr: Any) -> bool:
        return False
