"""hopfeed as PyG's BaseSampler. The loaders use its requests and its outputs too."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch_geometric.sampler import BaseSampler, HeteroSamplerOutput, NumNeighbors, SamplerOutput
from torch_geometric.sampler.base import SubgraphType

from .. import _adapters
from .._batch import Batch, Pairs
from .._codec import Array, as_array
from .._errors import warn
from .._negatives import Candidates
from .._repeats import keep_repeated_seeds
from .._request import Request
from .._tensors import Tensors
from .._transport import Caller
from ._imports import serve
from ._served import keyed

_STRATEGIES = {"uniform": None, "last": "recent"}


@dataclass
class Links:
    """A batch's pairs: the ids of both ends, and a row per pair of whatever else they have."""

    edge_type: Any
    src: Array
    dst: Array
    labels: Array | None
    times: Array | None


class NeighborSampler(BaseSampler):  # type: ignore[misc]
    """Takes the arguments of torch_geometric.sampler.NeighborSampler, for NodeLoader, LinkLoader and Lightning.

    Its draws follow torch.manual_seed. `time_inclusive=False` leaves out what has the seed's own time;
    `time_window`, `causal` and `hide` are the fields of POST /sample. `edge_ids=False` leaves out e_id and the
    edges' attributes, which saves the server a read from memory per edge.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        subgraph_type: Any = "directional",
        replace: bool = False,
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        is_sorted: bool = False,  # this and the next only tune PyG's own work
        share_memory: bool = False,
        directed: bool = True,
        *,
        time_inclusive: bool = True,
        time_window: Any = None,
        causal: bool = False,
        hide: list[str] | None = None,
        edge_ids: bool = True,
        _whole: bool = False,
        _choose: Any = None,
    ) -> None:
        self.subgraph_type = SubgraphType(subgraph_type if directed else "induced")
        if temporal_strategy not in _STRATEGIES:
            raise ValueError(f'temporal_strategy is "uniform" or "last", not {temporal_strategy!r}')
        self._has_columns = (_whole or bool(hide)) and hasattr(data, "stores")
        self._served = serve(data, time_attr, weight_attr, whole=self._has_columns)
        self.num_neighbors, self.replace, self.disjoint = num_neighbors, replace, disjoint or time_attr is not None
        self.temporal_strategy, self.time_attr, self.weight_attr = temporal_strategy, time_attr, weight_attr
        self.time_inclusive, self.time_window, self.causal, self.hide = time_inclusive, time_window, causal, hide
        indexes = [getattr(store, "edge_index", None) for store in getattr(data, "edge_stores", [])]
        narrow = indexes and all(getattr(each, "dtype", None) == torch.int32 for each in indexes)
        self._index_type = np.int32 if narrow else np.int64
        self._candidates: dict[Any, tuple[Candidates, Any]] = {}
        self._edge_ids, self._choose, self._warned = edge_ids, _choose, False
        self._options()

    @property
    def num_neighbors(self) -> Any:
        return self._num_neighbors

    @num_neighbors.setter
    def num_neighbors(self, given: Any) -> None:
        if isinstance(given, Mapping):
            values = {key: list(hops) for key, hops in given.items()}
            default = values.pop("default", None)
            given = NumNeighbors({self._edge_key(key): hops for key, hops in values.items()}, default)
        elif not isinstance(given, NumNeighbors):
            given = NumNeighbors(given.tolist() if hasattr(given, "tolist") else given)
        self._num_neighbors = given

    def _edge_key(self, key: Any) -> Any:
        """Returns the edge type that two names, or hopfeed's own name, stand for."""
        if isinstance(key, str):
            return self._served.key(key)
        found = [each for each in self._served.edge_types if each and len(key) == 2 and each[::2] == tuple(key)]
        return found[0] if len(found) == 1 else key

    def _options(self) -> dict[str, Any]:
        """Returns the fields of a request, but for its seeds and columns. Lightning changes the attributes."""
        fanouts, timed = self.num_neighbors.values, self.time_attr is not None
        if isinstance(fanouts, dict):
            types = self._served.edge_types
            checked = NumNeighbors(fanouts, self.num_neighbors.default).get_values(list(types))
            fanouts = {types[key]["name"]: hops for key, hops in checked.items()}
        return {
            "fanouts": fanouts,
            "layout": "subgraph",
            "edge_ids": self._edge_ids,
            "rows": _adapters.has_text_ids(self._served.client),
            "replace": bool(self.replace),
            "induced": SubgraphType(self.subgraph_type) == SubgraphType.induced,
            "disjoint": bool(self.disjoint) or timed,
            "sampler": _STRATEGIES[self.temporal_strategy] if timed else None,
            "time": _adapters.name_at_import(self.time_attr) or None,
            "time_inclusive": timed and bool(self.time_inclusive),
            "time_window": self.time_window,
            "causal": self.causal or None,
            "weight": _adapters.name_at_import(self.weight_attr) or None,
            "hide": self.hide,
            "choose": self._choose,
        }

    def _request(self, **inputs: Any) -> Request:
        options = self._options()
        return Request(options.pop("fanouts"), {**options, **inputs, "rng_seed": _adapters.torch_seed()})

    def sample_from_nodes(self, index: Any, **_: Any) -> Any:
        name, ids = self._served.node_type(index.input_type)["name"], self._served.ids(index.input_type, index.node)
        request = self._request(seeds=keyed(name, ids), seed_times=index.time)
        batch = keep_repeated_seeds(request.send(self._served.client._transport, request.fields, Caller()))
        return self._output(batch, Tensors(), (index.input_id, index.time))

    def sample_from_edges(self, index: Any, neg_sampling: Any = None) -> Any:
        key = index.input_type
        src, dst = (self._served.ids(end, ids) for end, ids in zip(ends_of(key), (index.row, index.col), strict=True))
        labels, times = (None if each is None else as_array(each) for each in (index.label, index.time))
        request, links = self._request(), Links(key, src, dst, labels, times)
        caller = Caller(version=self._served.client._pin(None))
        batch = self._sample_links(request, request.fields, links, neg_sampling, caller)
        return self._output(batch, Tensors(), link_metadata(batch, key, self._served, index.input_id, neg_sampling))

    def _negatives(self, key: Any, weights: Any, version: int | None) -> Candidates:
        known = self._candidates.get((key, id(weights)))
        if known is None or known[1] is not weights or known[0].version != version:
            name, time = self._served.node_type(key)["name"], self._options()["time"]
            known = Candidates(self._served.client, name, weights, time, version), weights
            self._candidates[key, id(weights)] = known
        return known[0]

    def _sample_links(
        self, request: Request, fields: dict[str, Any], links: Links, negatives: Any, caller: Caller
    ) -> Batch[Array]:
        """Adds negatives to the pairs, and samples around all their ends."""
        count, labels = len(links.src), links.labels
        ends = [links.src, links.dst]
        if negatives is not None:
            rng, extra = np.random.default_rng(fields["rng_seed"]), math.ceil(count * negatives.amount)
            times = None if links.times is None else np.resize(links.times, extra)
            for end in (0, 1) if negatives.is_binary() else (1,):
                weights = (negatives.src_weight, negatives.dst_weight)[end]
                pool = self._negatives(ends_of(links.edge_type)[end], weights, caller.version)
                drawn, too_early = pool.draw(rng, extra, times, inclusive=fields["time_inclusive"])
                ends[end] = np.concatenate([ends[end], drawn])
                if too_early and not self._warned:
                    self._warned = True
                    warn("a pair is earlier than every node, so its negative is the oldest node, from its future")
            if negatives.is_binary():
                labels = np.ones(count, np.float32) if labels is None else labels
                labels = np.concatenate([labels, np.zeros((extra, *labels.shape[1:]), labels.dtype)])
        around = self._around_pairs if fields.get("exclude") else self._around_ends
        batch, (src, dst) = around(request, fields, links, ends, caller)
        for nodes in batch.node_sets.values():
            if nodes.trees is not None:
                nodes.trees %= max(1, count)  # a negative counts toward a positive, as in PyG
        others = dst[len(src) :]
        if not fields["disjoint"] and not fields.get("exclude"):
            others = others.reshape(count, -1).T  # without trees, PyG deals each pair's negatives in a row
        others = others.reshape(-1, max(1, count)).T.reshape(-1)
        negative = np.stack([np.repeat(src[:count], len(others) // max(1, count)), others], axis=1)
        batch.pairs = Pairs(
            edge_type="", pos_index=np.stack([src, dst[: len(src)]], 1), neg_index=negative, labels=labels
        )
        return batch

    def _around_ends(
        self, request: Request, fields: dict[str, Any], links: Links, ends: list[Array], caller: Caller
    ) -> tuple[Batch[Array], list[Array]]:
        """Samples in PyG's order: each end in a tree of its own, or else the distinct ends ascending."""
        names = [self._served.node_type(key)["name"] for key in ends_of(links.edge_type)]
        groups = {names[0]: [0, 1]} if names[0] == names[1] else {names[0]: [0], names[1]: [1]}
        seeds, places = {}, {}
        for name, group in groups.items():
            ids = np.concatenate([ends[end] for end in group])
            seeds[name], places[name] = (
                (ids, np.arange(len(ids))) if fields["disjoint"] else np.unique(ids, False, True)
            )
        inputs: dict[str, Any] = {"seeds": seeds}
        if links.times is not None:
            times = [np.resize(links.times, len(ids)) for ids in ends]
            inputs["seed_times"] = {name: np.hstack([times[end] for end in group]) for name, group in groups.items()}
        inputs = {field: by_type.get("", by_type) for field, by_type in inputs.items()}
        kept = {name: value for name, value in fields.items() if name != "exclude"}
        batch = request.send(self._served.client._transport, kept | inputs, caller)
        positions = np.concatenate([batch.node_sets[name].seed_index[places[name]] for name in groups])
        if fields["disjoint"]:  # the server numbers trees by the order of its types, and PyG by that of the ends
            sets = [batch.node_sets[name] for name in groups]
            numbers = np.argsort(np.concatenate([as_array(each.trees)[each.seed_index] for each in sets]))
            batch.node_sets = {name: replace(each, trees=numbers[each.trees]) for name, each in batch.node_sets.items()}
        return batch, np.split(positions, [len(ends[0])])

    def _around_pairs(
        self, request: Request, fields: dict[str, Any], links: Links, ends: list[Array], caller: Caller
    ) -> tuple[Batch[Array], list[Array]]:
        """Samples pairs as such, so that the server can exclude their edges. A pair's ends share a tree."""
        (src, dst), name = ends, self._served.edge_types[links.edge_type]["name"]
        inputs = {"pairs": keyed(name, np.stack([src, dst[: len(src)]], axis=1))}
        if len(dst) > len(src):
            inputs["negatives"] = dst[len(src) :].reshape(-1, len(src)).T
        if links.times is not None:
            inputs["seed_times"] = np.resize(links.times, len(src))
        batch = request.send(self._served.client._transport, fields | inputs, caller)
        assert batch.pairs is not None
        positive, negative = batch.pairs.pos_index, batch.pairs.neg_index[:, 1].reshape(len(src), -1)
        return batch, [positive[:, 0], np.concatenate([positive[:, 1], negative.T.reshape(-1)])]

    def _output(self, batch: Batch[Array], tensors: Tensors, metadata: tuple[Any, ...]) -> Any:
        """Returns a batch as PyG's SamplerOutput or HeteroSamplerOutput."""
        served = self._served
        nodes = {served.key(name): each for name, each in batch.node_sets.items()}
        edges = {served.key(name): each for name, each in batch.subgraphs.items()}
        edge_ids = {key: each.edge_ids for key, each in edges.items() if each.edge_ids is not None}
        edge_ids |= {key: order[edge_ids[key]] for key, order in served.edge_orders.items() if edge_ids}
        indexes = {key: tensors.on_cpu(each.edge_index, self._index_type) for key, each in edges.items()}
        trees = {key: each.trees for key, each in nodes.items() if each.trees is not None}
        subgraph_type = SubgraphType(self.subgraph_type)
        counted = subgraph_type != SubgraphType.induced
        parts = {
            "node": {key: tensors.on_cpu(_adapters.numbers_of(each), self._index_type) for key, each in nodes.items()},
            "row": {key: index[0] for key, index in indexes.items()},
            "col": {key: index[1] for key, index in indexes.items()},
            "edge": {key: tensors.on_cpu(edge_ids[key]) if edge_ids else None for key in edges},
            "batch": {key: tensors.on_cpu(each, self._index_type) for key, each in trees.items()} or None,
            "num_sampled_nodes": {key: each.num_sampled for key, each in nodes.items()},
            "num_sampled_edges": {key: each.num_sampled for key, each in edges.items()} if counted else None,
        }
        if served.typed:
            out = HeteroSamplerOutput(**parts, metadata=metadata)
        else:
            out = SamplerOutput(**{name: part and part[None] for name, part in parts.items()}, metadata=metadata)
        return out.to_bidirectional() if subgraph_type == SubgraphType.bidirectional else out


def ends_of(edge_type: Any) -> tuple[Any, Any]:
    return (None, None) if edge_type is None else (edge_type[0], edge_type[-1])


def link_metadata(batch: Batch[Array], edge_type: Any, served: Any, input_id: Any, negatives: Any) -> tuple[Any, ...]:
    """Returns what PyG's LinkLoader reads from a sampler's output."""
    assert batch.pairs is not None
    positions = torch.from_numpy(np.ascontiguousarray(batch.pairs.pos_index.T, np.int64))
    times = batch.node_sets[served.node_type(ends_of(edge_type)[0])["name"]].times
    time = None if times is None else torch.from_numpy(times)[positions[0]]
    if negatives is not None and negatives.is_triplet():
        negative = torch.from_numpy(batch.pairs.neg_index[:, 1].astype(np.int64))
        return input_id, positions[0], positions[1], negative.view(positions.shape[1], -1).squeeze(-1), time
    return input_id, positions, None if batch.pairs.labels is None else torch.from_numpy(batch.pairs.labels), time
