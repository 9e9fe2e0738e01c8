"""Makes a Data or HeteroData from a sampler's output, with the attributes that PyG's loaders give it."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import utils

from .._adapters import numbers_of
from .._batch import Batch
from .._codec import Array, as_array
from .._errors import invalid
from .._tensors import Tensors
from ._served import Served, qualified


@dataclass
class Columns:
    """The attributes that a loader was asked for, each with its column. None is all that the data has."""

    of_nodes: Mapping[str, str] | None
    of_edges: Mapping[str, str] | None
    _lists: dict[Any, tuple[Any, torch.Tensor]] = field(default_factory=dict)

    def of_list(self, place: Any, values: Any) -> torch.Tensor:
        """Returns an attribute that is a list as a tensor, with class numbers for strings."""
        if place not in self._lists or self._lists[place][0] is not values:
            array = np.asarray(values)
            numbers = np.unique(array, return_inverse=True)[1] if array.dtype.kind in "US" else array
            self._lists[place] = values, torch.from_numpy(numbers)
        return self._lists[place][1]


def store_of(data: Any, key: Any) -> Any:
    return data._store if key is None else data[key]


class Assembly:
    """One batch in the making. `sent` is the server's reply, which has the rows of any columns that it holds."""

    def __init__(self, served: Served, tensors: Tensors, columns: Columns, out: Any, sent: Batch[Array]) -> None:
        self._served, self._tensors, self._columns, self._out, self._sent = served, tensors, columns, out, sent
        self._nodes, self._edge_ids = self._by_type(out.node), self._by_type(out.edge)
        self._ends = {key: (row, self._by_type(out.col)[key]) for key, row in self._by_type(out.row).items()}

    def _by_type(self, part: Any) -> dict[Any, Any]:
        return {} if part is None else part if self._served.typed else {None: part}

    def of_server(self, kind: Any = None) -> Any:
        batch = (kind or (HeteroData if self._served.typed else Data))()
        for key, ids in self._nodes.items():
            store_of(batch, key).num_nodes = len(ids)
        for key in self._ends:
            store_of(batch, key).edge_index = self._edge_index(key)
        return self._finished(batch, self._columns)

    def of_stores(self, stores: Any, kind: Any) -> Any:
        out, fill = self._out, utils.filter_custom_hetero_store if self._served.typed else utils.filter_custom_store
        return self._finished(fill(*stores, out.node, out.row, out.col, out.edge, kind), Columns({}, {}))

    def of_memory(self, data: Any) -> Any:
        """Takes rows from the graph as it is now, so that its subclass and later edits show."""
        batch = copy.copy(data)
        for key, ids in self._nodes.items():
            source, store = store_of(data, key), store_of(batch, key)
            sent = self._sent.node_sets[self._served.node_types[key]["name"]].features
            self._take(source, store, source.node_attrs(), self._columns.of_nodes, ids, sent)
            if "num_nodes" in source:
                store.num_nodes = len(ids)
        for key, (row, col) in self._ends.items():
            source, store, ids = store_of(data, key), store_of(batch, key), self._edge_ids.get(key)
            if "adj_t" in source:
                utils.filter_edge_store_(source, store, row, col, ids)
                continue
            names = [name for name in source.edge_attrs() if name != "edge_index"]
            sent = self._sent.subgraphs[self._served.edge_types[key]["name"]].features
            self._take(source, store, names, self._columns.of_edges, ids, sent)
            if "edge_index" in source:
                store.edge_index = self._edge_index(key).to(source.edge_index.device)
        return self._finished(batch, self._columns)

    def _take(
        self, source: Any, store: Any, names: list[str], chosen: Mapping[str, str] | None, ids: Any, sent: Any
    ) -> None:
        owner = ":".join(source._key) if isinstance(source._key, tuple) else source._key or ""
        wanted = {name: name for name in names} if chosen is None or ids is None else chosen
        for name in names:
            if ids is None or name not in wanted:
                del store[name]
        for attribute, column in wanted.items():
            name = column.removeprefix(owner + ":")
            if ids is not None and name in names and name not in sent:
                store[attribute] = self._rows(source, name, ids)

    def _rows(self, source: Any, name: str, ids: torch.Tensor) -> Any:
        values = source[name]
        if isinstance(values, list | tuple):
            return self._columns.of_list((source._key, name), values)[ids]
        dim = source._parent().__cat_dim__(name, values, source)
        if isinstance(values, torch.Tensor) and dim in (0, -values.dim()):
            return self._tensors.rows(values, ids)
        return utils.index_select(values, ids.to(getattr(values, "device", "cpu")), dim if isinstance(dim, int) else 0)

    def _edge_index(self, key: Any) -> torch.Tensor:
        """Returns the two ends as one tensor: the one that they are the rows of, if there is one."""
        row, col = self._ends[key]
        whole = row._base
        if whole is not None and whole.shape == (2, len(row)) and row.is_set_to(whole[0]) and col.is_set_to(whole[1]):
            return whole
        return torch.stack([row, col])

    def _finished(self, batch: Any, columns: Columns) -> Any:
        for key, ids in self._nodes.items():
            store = store_of(batch, key)
            self._attach_node_columns(store, key, ids, columns.of_nodes or {})
            if "n_id" not in store:
                store.n_id = ids
        for key in self._ends:
            store, ids = store_of(batch, key), self._edge_ids.get(key)
            if ids is not None:
                self._attach_edge_columns(store, key, ids, columns.of_edges or {})
                if "e_id" not in store:
                    store.e_id = ids
        for name in ("batch", "num_sampled_nodes", "num_sampled_edges"):
            for key, value in self._by_type(getattr(self._out, name)).items():
                store_of(batch, key)[name] = value
        return batch

    def _attach_node_columns(self, store: Any, key: Any, ids: torch.Tensor, attributes: Mapping[str, str]) -> None:
        owner = self._served.node_types[key]["name"]
        sent = self._sent.node_sets[owner]
        same = _is_same(ids, numbers_of(sent)) if sent.features else True
        for attribute, column in attributes.items():
            if (name := column.removeprefix(owner + ":")) in sent.features:
                rows = sent.features[name]
                if not same:
                    version = self._sent.version if self._served.client._live else None
                    wanted = self._served.ids(key, ids, version)
                    pulled = self._served.client.pull(qualified(owner, name), wanted, version=version)
                    rows = pulled.astype(rows.dtype, copy=False)
                store[attribute] = self._tensor(rows)

    def _attach_edge_columns(self, store: Any, key: Any, ids: torch.Tensor, attributes: Mapping[str, str]) -> None:
        owner = self._served.edge_types[key]["name"]
        sent = self._sent.subgraphs[owner]
        sent_ids = as_array(sent.edge_ids)
        places = slice(None) if not sent.features or _is_same(ids, sent_ids) else _places(sent_ids, ids.numpy())
        for attribute, column in attributes.items():
            if (name := column.removeprefix(owner + ":")) in sent.features and attribute != "edge_index":
                store[attribute] = self._tensor(sent.features[name][places])

    def _tensor(self, rows: Array) -> Any:
        return rows.tolist() if rows.dtype == object else self._tensors.on_cpu(rows)


def _is_same(ids: torch.Tensor, sent: Array) -> bool:
    return (ids.data_ptr(), ids.shape) == (sent.ctypes.data, sent.shape) or np.array_equal(ids.numpy(), sent)


def _places(known: Array, wanted: Array) -> Array:
    if not np.isin(wanted, known).all():
        raise invalid("transform_sampler_output has added edges, whose columns were not fetched; pass edge_attrs=[]")
    order = np.argsort(known)
    return order[np.searchsorted(known, wanted, sorter=order)]
