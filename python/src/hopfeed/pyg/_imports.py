"""Serves what a user gives as `data`. Of a graph in memory, only what sampling reads is imported."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData
from torch_geometric.sampler.base import DataType

from .._adapters import client_of, name_at_import, serve_from_memory
from .._codec import Array, as_array
from .._save import Contents, contents_of
from ._served import Served
from ._stores import GraphStore


def serve(data: Any, time_attr: str | None, weight_attr: str | None, *, whole: bool = False) -> Served:
    if client := client_of(data):
        return Served(client)
    if DataType.from_data(data) == DataType.remote:  # which refuses all else with PyG's ValueError
        if isinstance(data[1], GraphStore):
            return data[1]._served
        data = _from_stores(data[0], data[1], time_attr, weight_attr)
    elif whole:
        return Served(serve_from_memory(contents_of(data)))
    timed = [store for store in (*data.node_stores, *data.edge_stores) if time_attr in store]
    if time_attr and not any(store.is_node_attr(time_attr) or store.is_edge_attr(time_attr) for store in timed):
        raise ValueError(f"the time attribute {time_attr!r} is neither a node-level or edge-level attribute")
    if weight_attr and not any(weight_attr in store for store in data.edge_stores):
        raise KeyError(weight_attr)
    contents, orders = _what_sampling_reads(data, time_attr, weight_attr)
    served = Served(serve_from_memory(contents), {name_at_import(store._key): store._key for store in data.stores})
    served.edge_orders = orders
    return served


def _what_sampling_reads(data: Any, time_attr: Any, weight_attr: Any) -> tuple[Contents, dict[Any, Array]]:
    """Also returns the order of the edges that it has sorted by time, as PyG does. A batch lists edges by id."""
    contents, orders, time = Contents(), {}, name_at_import(time_attr)
    for store in data.node_stores:
        name = name_at_import(store._key)
        contents.num_nodes[name] = int(store.num_nodes or 0)
        if time_attr in store and store.is_node_attr(time_attr):
            contents.node_data[name] = {time: as_array(store[time_attr])}
    for store in data.edge_stores:
        name, edges = name_at_import(store._key), getattr(store, "edge_index", None)
        if edges is None and store._key:
            continue  # it holds only pairs to predict
        edges = np.empty((2, 0), np.int64) if edges is None else as_array(edges)
        columns = {time: as_array(store[time_attr])} if time_attr in store and store.is_edge_attr(time_attr) else {}
        times = columns.get(time)
        if times is None and (of_sources := contents.node_data.get(name.partition(":")[0])):
            times = of_sources[time][edges[0]]
        if weight_attr in store:
            columns[name_at_import(weight_attr)] = as_array(store[weight_attr])
        if times is not None and (times[1:] < times[:-1]).any():
            order = orders[store._key] = np.argsort(times.reshape(-1), kind="stable")
            edges, columns = edges[:, order], {key: values[order] for key, values in columns.items()}
        contents.edges[name], contents.edge_data[name] = edges, columns
    return contents, orders


def _from_stores(features: Any, graph: Any, time_attr: str | None, weight_attr: str | None) -> Any:
    """Returns the edges, the counts of nodes and the columns that sampling reads."""
    edge_attrs, (rows, cols, _) = graph.get_all_edge_attrs(), graph.coo()
    typed = isinstance(rows, dict)
    data = HeteroData() if typed else Data()

    def store(key: Any) -> Any:
        return data[key] if typed else data._store

    counts: dict[Any, int] = {}
    for attr in edge_attrs:
        key = attr.edge_type
        ends = (rows[key], cols[key]) if typed else (rows, cols)
        store(key).edge_index = torch.stack([torch.as_tensor(end) for end in ends])
        sizes = attr.size or [int(end.max()) + 1 if len(end) else 0 for end in ends]
        for owner, size in zip((key[0], key[-1]) if typed else (None, None), sizes, strict=True):
            counts[owner] = max(counts.get(owner, 0), size)
    sized = all(attr.size for attr in edge_attrs)
    for attr in features.get_all_tensor_attrs():
        owner = attr.group_name if typed else None
        if not isinstance(owner, tuple) and not (sized and owner in counts) and "edge" not in attr.attr_name:
            size = features.get_tensor_size(group_name=attr.group_name, attr_name=attr.attr_name)
            counts[owner] = max(counts.get(owner, 0), size[0] if size else 0)
        if attr.attr_name in (time_attr, weight_attr):
            column = features.get_tensor(group_name=attr.group_name, attr_name=attr.attr_name, index=None)
            store(owner)[attr.attr_name] = column
    for owner, count in counts.items():
        store(owner).num_nodes = count
    return data
