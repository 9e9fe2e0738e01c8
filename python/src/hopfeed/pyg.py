"""PyG's NeighborLoader and LinkNeighborLoader, served by hopfeed.

`data` is a client, a URL, a data set's folder, or a Data or HeteroData, which is copied first.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

import numpy as np
from torch_geometric.data import Data, HeteroData
from torch_geometric.sampler import NegativeSampling

from . import _adapters
from ._adapters import int64
from ._batch import Batch
from ._client import Client
from ._codec import Array, as_array, as_ids
from ._errors import invalid
from ._negatives import Candidates
from ._repeats import keep_repeated_seeds
from ._request import type_name
from ._tensors import TensorLoader, ToTensor

__all__ = ["LinkNeighborLoader", "NeighborLoader"]

Attributes = Mapping[str, str] | list[str] | None

_USUAL_NAMES = {"feat": "x", "label": "y"}
_STRATEGIES = {"uniform": None, "last": "recent"}


class _SubgraphLoader(TensorLoader[Any]):
    def __init__(
        self,
        client: Client,
        data: Any,
        num_neighbors: Any,
        inputs: dict[str, Any],
        *,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: None = None,
        is_sorted: bool = False,  # this and the next only tune PyG's own work
        filter_per_worker: bool | None = None,
        neighbor_sampler: None = None,
        directed: bool = True,
        node_attrs: Attributes = None,
        edge_attrs: Attributes = None,
        **arguments: Any,
    ) -> None:
        name = type(self).__name__
        _adapters.refuse(name, transform_sampler_output=transform_sampler_output, neighbor_sampler=neighbor_sampler)
        subgraph_type = getattr(subgraph_type, "value", subgraph_type) if directed else "induced"
        if subgraph_type not in ("directional", "induced"):
            raise ValueError(f"{name} does not honour subgraph_type={subgraph_type!r}")
        if temporal_strategy not in _STRATEGIES or (_STRATEGIES[temporal_strategy] and not time_attr):
            raise ValueError(f'temporal_strategy is "uniform", or "last" with time_attr, not {temporal_strategy!r}')
        if hasattr(num_neighbors, "values") and hasattr(num_neighbors, "default"):  # PyG's NumNeighbors
            values, default = num_neighbors.values, num_neighbors.default
            num_neighbors = values if default is None else {**values, "default": default}
        self.transform, self.batch_size = transform, arguments.get("batch_size", 1)
        self._typed = client.info["node_types"][0]["name"] != ""
        self._constants = _constants_of(data)
        self._node_attrs = _attributes(client.info["node_types"], node_attrs, _USUAL_NAMES if data is None else {})
        self._edge_attrs = _attributes(client.info["edge_types"], edge_attrs, {})
        super().__init__(
            client,
            fanouts=num_neighbors,
            layout="subgraph",
            features=list(dict.fromkeys(self._node_attrs.values())),
            edge_features=list(dict.fromkeys(self._edge_attrs.values())),
            edge_ids=True,
            rows=_adapters.has_text_ids(client),
            replace=replace,
            induced=subgraph_type == "induced",
            disjoint=disjoint or time_attr is not None,
            sampler=_STRATEGIES[temporal_strategy],
            time=time_attr,
            time_inclusive=time_attr is not None,
            weight=weight_attr,
            **inputs,
            **_adapters.loader_options(name, arguments),
        )

    @property
    def dataset(self) -> range:
        """As in PyG, the numbers of the input nodes or pairs; of all ranks together."""
        fields = self._request.fields
        if "split" not in fields:
            given = fields["seeds" if "seeds" in fields else "pairs"]
            return range(len(next(iter(given.values())) if self._typed else given))
        counts = {
            _qualified(each["name"], split["name"]): split["count"]
            for each in self.client.info["edge_types" if isinstance(self, LinkNeighborLoader) else "node_types"]
            for split in each["splits"]
        }
        return range(counts[fields["split"]])

    @property
    def data(self) -> NoReturn:
        """PyG's scripts change the graph through this, which could have no effect here."""
        raise AttributeError(
            "hopfeed's loaders have no .data: change the graph before you build one, or choose columns "
            "with node_attrs= and edge_attrs="
        )

    def __iter__(self) -> Iterator[Any]:
        batches = super().__iter__()
        # On the caller's thread, where a random transform draws in a repeatable order.
        return batches if self.transform is None else map(self.transform, batches)

    def _store(self, data: Any, name: str) -> Any:
        return data[tuple(name.split(":")) if ":" in name else name] if self._typed else data

    def _graph(self, batch: Batch[Array], tensor: ToTensor) -> Any:
        data = HeteroData() if self._typed else Data()
        for owner, constants in self._constants.items():
            (self._store(data, owner) if owner else data).update(constants)
        for name, nodes in batch.node_sets.items():
            store = self._store(data, name)
            store.n_id, store.num_nodes = tensor(_adapters.numbers_of(nodes)), len(nodes.ids)
            store.num_sampled_nodes = nodes.num_sampled
            if nodes.trees is not None:
                store.batch = tensor(int64(nodes.trees))
            _attach(store, name, self._node_attrs, nodes.features, tensor)
        for name, edges in batch.subgraphs.items():
            assert edges.edge_ids is not None
            store = self._store(data, name)
            store.edge_index, store.e_id = tensor(int64(edges.edge_index)), tensor(edges.edge_ids)
            store.num_sampled_edges = edges.num_sampled or None
            _attach(store, name, self._edge_attrs, edges.features, tensor)
        return data


class NeighborLoader(_SubgraphLoader):
    """Takes the arguments of torch_geometric.loader.NeighborLoader, and yields its Data or HeteroData.

    `input_nodes` may also be the name of a split. Every column becomes an attribute, "feat" as x and
    "label" as y, unless `node_attrs` or `edge_attrs` choose: {"x": "feat", "y": "page_type"}.
    """

    def __init__(
        self, data: Any, num_neighbors: Any, input_nodes: Any = None, input_time: Any = None, **arguments: Any
    ) -> None:
        if input_time is not None and arguments.get("time_attr") is None:
            raise ValueError("input_time needs time_attr")
        client, data = _serve(data)
        node_type = ""
        if client.info["node_types"][0]["name"]:
            node_type, input_nodes = input_nodes if isinstance(input_nodes, tuple) else (input_nodes, None)
            if not isinstance(node_type, str):
                raise ValueError("with types, input_nodes is a node type, or (type, nodes)")
            node_type = client._describe("node_types", node_type)["name"]
        self._node_type, self._mask_places = node_type, None
        if isinstance(input_nodes, str):
            inputs: dict[str, Any] = {"split": _qualified(node_type, input_nodes)}
        else:
            seeds = _adapters.seeds_of(client, node_type, input_nodes)
            inputs = {"seeds": {node_type: seeds} if node_type else seeds}
            if input_nodes is None and input_time is not None:
                _adapters.check_indexed_by_id(seeds, as_array(input_time), "input_time")
            if input_nodes is not None and as_array(input_nodes).dtype == bool:
                self._mask_places = seeds
        super().__init__(client, data, num_neighbors, {**inputs, "seed_times": input_time}, **arguments)

    def _build(self, batch: Batch[Array], tensor: ToTensor) -> Any:
        batch = keep_repeated_seeds(batch)
        data, nodes, index = self._graph(batch, tensor), batch.node_sets[self._node_type], batch.input_index
        assert index is not None
        store = self._store(data, self._node_type)
        store.input_id = tensor(index if self._mask_places is None else self._mask_places[index])
        store.batch_size = nodes.num_seeds
        if nodes.times is not None and "seed_times" in self._request.fields:
            store.seed_time = tensor(self._request.fields["seed_times"][index])
        return data


class LinkNeighborLoader(_SubgraphLoader):
    """Takes the arguments of torch_geometric.loader.LinkNeighborLoader, and yields its Data or HeteroData.

    `edge_label_index` may also be the name of a split of edges. As in PyG, a pair's own edge stays in
    the subgraph unless you pass `exclude=True`.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        edge_label_index: Any = None,
        edge_label: Any = None,
        edge_label_time: Any = None,
        *,
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        exclude: bool = False,
        **arguments: Any,
    ) -> None:
        client, data = _serve(data)
        self._edge_type, pairs = _pairs_of(client, data, edge_label_index)
        time_attr = arguments.get("time_attr")
        if (edge_label_time is None) != (time_attr is None) and not (time_attr and isinstance(pairs, str)):
            raise ValueError("edge_label_time and time_attr go together")
        self._negatives = NegativeSampling.cast(("binary", neg_sampling_ratio) if neg_sampling_ratio else neg_sampling)
        labels = None if edge_label is None else as_array(edge_label)
        if self._negatives is not None:
            if labels is not None and self._negatives.is_triplet():
                raise ValueError("triplet sampling takes no edge_label")
            if labels is not None and labels.size and labels.min() == 0:
                labels = labels + 1  # as in PyG, 0 now means a negative
            ends = client._describe("edge_types", self._edge_type)
            self._sources, self._destinations = (
                Candidates(client, ends[end], getattr(self._negatives, f"{end}_weight", None), time_attr)
                for end in ("src", "dst")
            )
        if isinstance(pairs, str):
            inputs: dict[str, Any] = {"split": _qualified(self._edge_type, pairs)}
        else:
            inputs = {"pairs": self._keyed(pairs)}
        inputs |= {"pair_labels": labels, "seed_times": edge_label_time, "exclude": exclude}
        super().__init__(client, data, num_neighbors, inputs, **arguments)

    def _keyed(self, value: Any) -> Any:
        return {self._edge_type: value} if self._edge_type else value

    def _fetch(self, run: Any, number: int, **changes: Any) -> Batch[Array]:
        if self._negatives is None:
            return super()._fetch(run, number)
        # A batch without hops tells which pairs are due; the negatives join them in a second request.
        bare = super()._fetch(run, number, fanouts=[], features=[], edge_features=[], overlay=[])
        assert bare.pairs is not None
        ends = self.client._describe("edge_types", self._edge_type)
        sources, destinations = bare.node_sets[ends["src"]], bare.node_sets[ends["dst"]]
        src, dst = bare.pairs.pos_index.T
        pairs = _side_by_side(sources.ids[src], destinations.ids[dst])
        times, labels = None if sources.times is None else sources.times[src], bare.pairs.labels
        rng, count = np.random.default_rng(bare.rng_seed), math.ceil(len(pairs) * self._negatives.amount)
        fields = {name: value for name, value in self._request.fields.items() if name not in ("split", "pair_labels")}
        if self._negatives.is_triplet():
            each = None if times is None else np.repeat(times, count // len(pairs))
            fields["negatives"] = self._destinations.draw(rng, count, each, inclusive=True)[0].reshape(len(pairs), -1)
        else:
            each = None if times is None else np.resize(times, count)
            labels = np.ones(len(pairs), np.float32) if labels is None else labels
            fields["pair_labels"] = np.concatenate([labels, np.zeros((count, *labels.shape[1:]), labels.dtype)])
            times = None if times is None else np.resize(times, len(pairs) + count)
            drawn = [end.draw(rng, count, each, inclusive=True)[0] for end in (self._sources, self._destinations)]
            pairs = np.concatenate([pairs, _side_by_side(*drawn)])
        fields |= {"pairs": self._keyed(pairs), "seed_times": times, "rng_seed": bare.rng_seed}
        batch = self._request.send(self.client._transport, fields, run.caller)
        batch.input_index = bare.input_index
        return batch

    def _build(self, batch: Batch[Array], tensor: ToTensor) -> Any:
        pairs, index = batch.pairs, batch.input_index
        assert pairs is not None and index is not None
        for nodes in batch.node_sets.values():
            if nodes.trees is not None:
                nodes.trees %= len(index)  # a binary negative counts toward a positive, as in PyG
        data, ends = self._graph(batch, tensor), self.client._describe("edge_types", self._edge_type)
        store, src, dst = (self._store(data, name) for name in (self._edge_type, ends["src"], ends["dst"]))
        positions = np.ascontiguousarray(pairs.pos_index.T, np.int64)
        times = batch.node_sets[ends["src"]].times
        time = None if times is None else tensor(times[positions[0]])
        store.input_id = tensor(index)
        if self._negatives is not None and self._negatives.is_triplet():
            src.src_index, dst.dst_pos_index = tensor(positions[0]), tensor(positions[1])
            dst.dst_neg_index = tensor(int64(pairs.neg_index[:, 1]).reshape(len(index), -1)).squeeze(-1)
            src.seed_time = dst.seed_time = time
        else:
            store.edge_label_index, store.edge_label_time = tensor(positions), time
            store.edge_label = None if pairs.labels is None else tensor(pairs.labels)
        return data


def _serve(data: Any) -> tuple[Client, Any]:
    """Returns a client, and the graph if it was given in memory."""
    if client := _adapters.client_of(data):
        return client, None
    if not isinstance(data, Data | HeteroData):
        raise TypeError(f"data is a Data, a HeteroData, a client, a URL or a folder, not {type(data).__name__}")
    tensors = [((store._key, key), value) for store in data.stores for key, value in store.items()]
    return _adapters.serve_from_memory(data, tensors), data


def _pairs_of(client: Client, data: Any, given: Any) -> tuple[str, Any]:
    """Returns the edge type, and the name of a split or an array [pairs, 2]."""
    edge_type = ""
    if client.info["node_types"][0]["name"]:
        keyed = isinstance(given, tuple | list) and len(given) == 2 and not isinstance(given[0], str)
        key, given = given if keyed else (given, None)
        if not isinstance(key, tuple | list) or not all(isinstance(each, str) for each in key):
            raise ValueError("with types, edge_label_index is (src, relation, dst), or ((src, relation, dst), pairs)")
        if data is not None:
            key = data._to_canonical(*key)
        edge_type = client._describe("edge_types", type_name(tuple(key)))["name"]
    if given is None and data is None:
        raise ValueError("give edge_label_index: a tensor of pairs, or the name of a split of edges")
    if given is None:
        given = (data[tuple(edge_type.split(":"))] if edge_type else data).edge_index
    if isinstance(given, str):
        return edge_type, given
    pairs = as_ids(given)
    if pairs.ndim != 2 or len(pairs) != 2:
        raise invalid(f"edge_label_index has shape {pairs.shape}, not [2, pairs]")
    return edge_type, pairs.T


def _side_by_side(src: Array, dst: Array) -> Array:
    return np.stack([src, dst], axis=1)


def _qualified(owner: str, name: str) -> str:
    return f"{owner}:{name}" if owner else name


def _attributes(types: list[dict[str, Any]], chosen: Attributes, usual: dict[str, str]) -> dict[str, str]:
    """Returns the column of each attribute."""
    if chosen is not None:
        return dict(chosen) if isinstance(chosen, Mapping) else {name.rpartition(":")[2]: name for name in chosen}
    names = dict.fromkeys(column["name"] for each in types for column in each["columns"])
    return {usual[name] if name in usual and usual[name] not in names else name: name for name in names}


def _attach(store: Any, owner: str, attributes: dict[str, str], columns: dict[str, Array], tensor: ToTensor) -> None:
    for attribute, column in attributes.items():
        name = column.removeprefix(owner + ":")
        if name in columns:
            store[attribute] = tensor(columns[name])


def _constants_of(data: Any) -> dict[str, dict[str, Any]]:
    """Returns the attributes that belong to no node or edge, which PyG copies into every batch."""
    constants = {}
    for store in [] if data is None else data.stores:
        rows = {"num_nodes", "edge_label_index", "edge_label", "edge_label_time"}
        rows.update(getattr(type(store), "node_attrs", lambda _: [])(store))
        rows.update(getattr(type(store), "edge_attrs", lambda _: [])(store))
        if kept := {key: value for key, value in store.items() if key not in rows}:
            constants[type_name(store._key or "")] = kept
    return constants
