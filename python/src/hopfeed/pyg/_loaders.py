"""PyG's NeighborLoader and LinkNeighborLoader. They are subclasses of PyG's, with hopfeed's epochs and threads."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import torch_geometric.loader.link_neighbor_loader as pyg_links
import torch_geometric.loader.neighbor_loader as pyg_nodes
from torch_geometric.data import Data, HeteroData
from torch_geometric.sampler import NegativeSampling

from .. import _adapters
from .._batch import Batch
from .._codec import Array, as_array, as_ids
from .._errors import invalid, warn
from .._loader import BaseLoader, Loader, Run
from .._plan import GivenSteps, SeedList
from .._repeats import keep_repeated_seeds
from .._request import PER_SEED, Request
from .._tensors import TensorLoader
from ._batches import Assembly, Columns, store_of
from ._sampler import Links, NeighborSampler, ends_of, link_metadata
from ._served import SEEDS_PER_CALL, Attributes, attributes, keyed, qualified
from ._stores import FeatureStore, GraphStore

_OF_SAMPLER = ("time_inclusive", "time_window", "causal", "hide", "edge_ids", "_choose")
_OF_ORDER = ("batch_size", "shuffle", "sampler", "batch_sampler", "drop_last", "generator")


class _SubgraphLoader(TensorLoader[Any]):
    batch_size: int | None
    dataset: range  # as in PyG, the numbers of the input nodes or pairs; of all ranks together
    _one_epoch_at_a_time = False
    _pygs: Any  # the class that this one stands in for

    def __new__(cls, *given: Any, **named: Any) -> Any:
        names = list(inspect.signature(cls._pygs).parameters)
        sampler = (dict(zip(names, given, strict=False)) | named).get("neighbor_sampler")
        if sampler is None or isinstance(sampler, NeighborSampler):
            return object.__new__(cls)
        warn(f"{type(sampler).__name__} is not hopfeed's sampler, so PyG's own loader runs it")
        return cls._pygs(*given, **named)

    def __init__(
        self,
        data: Any,
        sampler: NeighborSampler,
        inputs: dict[str, Any],
        /,
        *,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        filter_per_worker: bool | None = None,
        node_attrs: Attributes = None,
        edge_attrs: Attributes = None,
        custom_cls: Any = None,
        input_id: Any = None,
        **arguments: Any,
    ) -> None:
        served = self._served = sampler._served
        if _adapters.is_served(data):
            data = FeatureStore(served.client, node_attrs), GraphStore(served.client)
        self.data, self.custom_cls, self._sampler = data, custom_cls, sampler
        self.transform, self.transform_sampler_output = transform, transform_sampler_output
        self._input_ids = None if input_id is None else as_array(input_id)
        self._split_labels: dict[str, Array] = {}
        fetched, self._sampling = self._choose_columns(node_attrs, edge_attrs), sampler._options()
        if not fetched and _adapters.needs_columns(arguments):
            raise ValueError("half and overlay need columns that hopfeed serves, not those of another store or sampler")
        self.filter_per_worker = self._suits_workers() if filter_per_worker is None else filter_per_worker
        for ignored in ("dataset", "collate_fn"):  # as PyG ignores them
            arguments.pop(ignored, None)
        order = {name: arguments[name] for name in _OF_ORDER if name in arguments}
        self._has_own_order = any([arguments.pop(name, None) is not None for name in ("sampler", "batch_sampler")])  # noqa: C419
        options = _adapters.loader_options(type(self).__name__, arguments)
        if self._has_own_order and (options.get("distributed") or options.get("world_size")):
            raise ValueError("with a sampler, share the input among ranks by torch's DistributedSampler")
        super().__init__(served.client, **(self._sampling | fetched | inputs | options))
        if "split" in inputs:
            self._check_split()
        order["shuffle"] = bool(order.get("shuffle") and self._count)
        torch.utils.data.DataLoader.__init__(self, range(self._count), **order)
        self.num_workers = arguments.get("num_workers", 0)  # threads, so torch need not warn of too many processes
        del self.collate_fn  # torch has stored its own, which hides the method

    def _choose_columns(self, node_attrs: Attributes, edge_attrs: Attributes) -> dict[str, Any]:
        """Notes the attributes of a batch, and returns the fields that fetch those which the server holds."""
        nodes, edges = self._served.node_types.values(), self._served.edge_types.values()
        of_nodes: Any = None if node_attrs is None else attributes(nodes, node_attrs, {})
        of_edges: Any = None if edge_attrs is None else attributes(edges, edge_attrs, {})
        self._columns = Columns(of_nodes, of_edges)
        if self._is_served():
            of_nodes = self.data[0]._attributes if of_nodes is None else of_nodes
        elif not self._sampler._has_columns:
            return {}
        self._columns = Columns(attributes(nodes, of_nodes, {}), attributes(edges, of_edges, {}))
        names = (list(dict.fromkeys(each.values())) for each in (self._columns.of_nodes, self._columns.of_edges))  # type: ignore[union-attr]
        return dict(zip(("features", "edge_features"), names, strict=True))

    def _is_served(self) -> bool:
        if isinstance(self.data, Data | HeteroData) or not isinstance(self.data[0], FeatureStore):
            return False
        return bool(self.data[0]._served.client._schema["fingerprint"] == self._served.client._schema["fingerprint"])

    def _suits_workers(self) -> bool:
        """The user's code, and attributes that are learnt or on a device, belong on the caller's thread."""
        if self.transform_sampler_output or not isinstance(self.data, Data | HeteroData):
            return not self.transform_sampler_output and self._is_served()
        values = [each for store in self.data.stores for each in store.values() if isinstance(each, torch.Tensor)]
        return all(each.is_cpu and not each.requires_grad for each in values)

    def _check_split(self) -> None:
        owner, _, name = self._request.fields["split"].rpartition(":")
        kind = "edge_types" if isinstance(self, LinkNeighborLoader) else "node_types"
        if all(split["name"] != name for split in self.client._describe(kind, owner)["splits"]):
            raise invalid(f"{name!r} is no split of {kind.removesuffix('_types')}s")

    def __len__(self) -> int:
        return len(self.batch_sampler) if self._has_own_order else super().__len__()  # type: ignore[attr-defined]

    def _length_at(self, version: int | None) -> int:
        return len(self) if self._has_own_order else super()._length_at(version)

    def _numbers_its_input(self) -> bool:
        """Reports whether the caller has given something for each row of the input, or names rows by number."""
        return self._has_own_order or self._input_ids is not None

    def _check_count(self, count: int) -> None:
        if count != self._count and self._numbers_its_input():
            raise invalid(f"the split had {self._count} rows and now has {count}; make a new loader, or give version=")

    def _follow_sampler(self) -> None:
        """Takes up changes to the sampler's attributes, such as its num_neighbors."""
        if (now := self._sampler._options()) != self._sampling:
            self._sampling, fields = now, self._request.fields | now
            self._request = Request(fields.pop("fanouts"), fields)
            vars(self).pop("_saved_settings", None)

    def __iter__(self) -> Iterator[Any]:
        self._follow_sampler()
        # A transform runs on the caller's thread, where a random one draws in a repeatable order.
        return map(self._transformed if self.filter_per_worker else self.filter_fn, super().__iter__())

    def _numbers(self, run: Run) -> Iterator[int]:
        if not self._has_own_order:
            yield from super()._numbers(run)
            return
        self._list_split()
        run.steps = GivenSteps(self._settings["seed"], run.epoch)
        for number, index in itertools.islice(enumerate(self.batch_sampler), run.first, None):  # type: ignore[attr-defined]
            run.steps.add(number, index)
            yield number

    def collate_fn(self, index: Any) -> Any:
        """Samples these rows of the input. Unless `filter_per_worker`, `filter_fn` makes a batch of the result."""
        self._follow_sampler()
        self._list_split()
        self._tensors.follow_caller()
        run = Run(0, 0, self._caller(), steps=GivenSteps(_adapters.torch_seed(), 0))
        run.caller.version = self.client._pin(self._request.fields.get("version"))
        run.steps.add(0, index)
        self.client._background.pushes_so_far().wait()
        out = self._output(self._fetch(run, 0))
        return self.filter_fn(out) if self.filter_per_worker else out

    def filter_fn(self, out: Any) -> Any:
        """Makes a batch of a sampler's output."""
        return self._transformed(self._assembled(out))

    def _transformed(self, batch: Any) -> Any:
        return batch if self.transform is None else self.transform(batch)

    def _convert(self, batch: Batch[Array]) -> Any:
        self._tensors.enter_worker()
        out = self._output(batch)
        return self._assembled(out) if self.filter_per_worker else out

    def _output(self, batch: Batch[Array]) -> Any:
        index = as_array(batch.input_index)
        input_id = torch.from_numpy(index if self._input_ids is None else self._input_ids[index])
        out = self._sampler._output(batch, self._tensors, self._metadata(batch, input_id))
        out._sent = batch
        return out

    def _assembled(self, out: Any) -> Any:
        sent = out._sent
        if self.transform_sampler_output:
            out = self.transform_sampler_output(out)
        assembly = Assembly(self._served, self._tensors, self._columns, out, sent)
        if isinstance(self.data, Data | HeteroData):
            batch = assembly.of_memory(self.data)
        elif self._is_served():
            batch = assembly.of_server(self.custom_cls)
        else:
            batch = assembly.of_stores(self.data, self.custom_cls)
        self._mark_seeds(batch, out.metadata, sent)
        with self._tensors.copying():
            return batch.apply(self._tensors.moved) if self._tensors.moves else batch

    def _list_split(self) -> None:
        """Fetches a split's rows, once, for a caller who names them by number."""
        fields = self._request.fields
        if "split" not in fields or self._seeds.fields:
            return
        asked = {name: fields[name] for name in ("split", "time", "labels", "version", *PER_SEED) if name in fields}
        rows = [self._rows_of(each) for each in Loader(self.client, fanouts=[], batch_size=SEEDS_PER_CALL, **asked)]
        whole = {name: np.concatenate([each[name] for each in rows]) for name in (rows[0] if rows else ())}
        self._split_labels = {name: whole.pop(name) for name in list(whole) if name.startswith(":")}
        owner = fields["split"].rpartition(":")[0]
        ids = {name: keyed(owner, whole[name]) for name in ("seeds", "pairs") if name in whole}
        self._seeds = SeedList(self.client, whole | ids)

    def _rows_of(self, bare: Batch[Array]) -> dict[str, Array]:
        """Returns a batch's input as the fields of a request. A split's labels have a colon before their names."""
        raise NotImplementedError

    def _metadata(self, batch: Batch[Array], input_id: torch.Tensor) -> tuple[Any, ...]:
        raise NotImplementedError

    def _mark_seeds(self, batch: Any, metadata: tuple[Any, ...], sent: Batch[Array]) -> None:
        raise NotImplementedError


def _sampler_of(given: Any, data: Any, by_split: bool, arguments: dict[str, Any], *settings: Any) -> NeighborSampler:
    whole = by_split or _adapters.needs_columns(arguments)
    own = {name: arguments.pop(name) for name in _OF_SAMPLER if name in arguments}
    sampler: NeighborSampler = given or NeighborSampler(data, *settings, **own, _whole=whole)
    return sampler


class NeighborLoader(_SubgraphLoader, pyg_nodes.NeighborLoader):  # type: ignore[misc]
    """Takes the arguments of torch_geometric.loader.NeighborLoader, and yields its Data or HeteroData.

    `input_nodes` may also be the name of a split. Of a served data set every column becomes an attribute,
    "feat" as x and "label" as y, unless `node_attrs` or `edge_attrs` choose: {"x": "feat", "y": "page_type"}.
    """

    _pygs = pyg_nodes.NeighborLoader

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        input_nodes: Any = None,
        input_time: Any = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: Any = None,
        directed: bool = True,
        **arguments: Any,
    ) -> None:
        if input_time is not None and time_attr is None:
            raise ValueError("'input_time' is set while 'time_attr' is not set")
        self.input_nodes, self.input_time = input_nodes, input_time
        paired = isinstance(input_nodes, tuple | list) and len(input_nodes) == 2 and isinstance(input_nodes[0], str)
        by_split = (
            isinstance(input_nodes[1], str) if paired else isinstance(input_nodes, str) and isinstance(data, Data)
        )
        how = subgraph_type, replace, disjoint, temporal_strategy, time_attr, weight_attr, is_sorted, False, directed
        self.node_sampler = sampler = _sampler_of(neighbor_sampler, data, by_split, arguments, num_neighbors, *how)
        self._key = None
        if sampler._served.typed:
            self._key, input_nodes = input_nodes if paired else (input_nodes, None)
            if not isinstance(self._key, str):
                raise _adapters.BadInput("with types, input_nodes is a node type, or (type, nodes)")
        described = sampler._served.node_type(self._key)
        self._name = described["name"]
        if isinstance(input_nodes, str):
            split: dict[str, Any] = next((each for each in described["splits"] if each["name"] == input_nodes), {})
            labels = [each["name"] for each in split.get("labels", [])]
            inputs: dict[str, Any] = {"split": qualified(self._name, input_nodes), "labels": labels or None}
            self._gives_times = input_time is not None or "time" in split
        else:
            version = arguments.get("version")
            seeds = _adapters.seeds_of(sampler._served.client, self._name, input_nodes, version)
            inputs = {"seeds": keyed(self._name, sampler._served.ids(self._key, seeds, version))}
            self._gives_times = input_time is not None
            if input_nodes is None and input_time is not None:
                _adapters.check_indexed_by_id(seeds, as_array(input_time), "input_time")
            if input_nodes is not None and as_array(input_nodes).dtype == bool and arguments.get("input_id") is None:
                arguments["input_id"] = seeds
        hooks: dict[str, Any] = {"transform": transform, "transform_sampler_output": transform_sampler_output}
        inputs["seed_times"] = input_time
        super().__init__(data, sampler, inputs, **hooks, filter_per_worker=filter_per_worker, **arguments)

    def _fetch(self, run: Run, number: int, **changes: Any) -> Batch[Array]:
        if not isinstance(run.steps, GivenSteps) or "split" not in self._request.fields:
            return keep_repeated_seeds(super()._fetch(run, number))
        batch = keep_repeated_seeds(super()._fetch(run, number, split=None, labels=None))
        labels = {name[1:]: rows[batch.input_index] for name, rows in self._split_labels.items()}
        batch.node_sets[self._name].seed_labels = labels
        return batch

    def _rows_of(self, bare: Batch[Array]) -> dict[str, Array]:
        nodes = bare.node_sets[self._name]
        times = {} if nodes.times is None else {"seed_times": nodes.times[nodes.seed_index]}
        labels = {":" + name: rows for name, rows in nodes.seed_labels.items()}
        return {"seeds": nodes.ids[nodes.seed_index], **times, **labels}

    def _metadata(self, batch: Batch[Array], input_id: torch.Tensor) -> tuple[Any, ...]:
        times, given = batch.node_sets[self._name].times, self._request.fields.get("seed_times")
        if times is None or not self._gives_times:
            return input_id, None
        is_number = given is not None and given.dtype.kind in "iuf"
        return input_id, torch.from_numpy(given[batch.input_index] if is_number else times[: len(input_id)])  # type: ignore[index]

    def _mark_seeds(self, batch: Any, metadata: tuple[Any, ...], sent: Batch[Array]) -> None:
        store = store_of(batch, self._key)
        for name, rows in sent.node_sets[self._name].seed_labels.items():
            store[name] = torch.from_numpy(rows)
        store.input_id, store.seed_time = metadata
        store.batch_size = len(metadata[0])


class LinkNeighborLoader(_SubgraphLoader, pyg_links.LinkNeighborLoader):  # type: ignore[misc]
    """Takes the arguments of torch_geometric.loader.LinkNeighborLoader, and yields its Data or HeteroData.

    `edge_label_index` may also be the name of a split of edges. As in PyG, a pair's own edge stays in
    the subgraph unless you pass `exclude=True`.
    """

    _pygs = pyg_links.LinkNeighborLoader

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        edge_label_index: Any = None,
        edge_label: Any = None,
        edge_label_time: Any = None,
        replace: bool = False,
        subgraph_type: Any = "directional",
        disjoint: bool = False,
        temporal_strategy: str = "uniform",
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        time_attr: str | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        transform_sampler_output: Callable[[Any], Any] | None = None,
        is_sorted: bool = False,
        filter_per_worker: bool | None = None,
        neighbor_sampler: Any = None,
        directed: bool = True,
        *,
        exclude: bool = False,
        **arguments: Any,
    ) -> None:
        self.edge_label_index = edge_label_index
        key, pairs = _type_and_pairs(edge_label_index)
        by_split = isinstance(pairs, str)
        if (edge_label_time is None) != (time_attr is None) and not (time_attr and by_split):
            missing = "edge_label_time" if time_attr else "time_attr"
            raise ValueError(f"'edge_label_time' and 'time_attr' go together, but {missing!r} is not set")
        self.neg_sampling = NegativeSampling.cast(
            ("binary", neg_sampling_ratio) if neg_sampling_ratio else neg_sampling
        )
        labels = None if edge_label is None else as_array(edge_label)
        if self.neg_sampling is not None and labels is not None:
            if self.neg_sampling.is_triplet():
                raise ValueError("'edge_label' needs to be undefined for 'triplet'-based negative sampling")
            if labels.size and labels.min() == 0:
                labels = labels + 1  # as in PyG, 0 now means a negative
        how = subgraph_type, replace, disjoint, temporal_strategy, time_attr, weight_attr, is_sorted, False, directed
        self.link_sampler = sampler = _sampler_of(neighbor_sampler, data, by_split, arguments, num_neighbors, *how)
        self._served = sampler._served
        self._key = self._edge_type(key)
        inputs = self._inputs(data, pairs) | {"seed_times": edge_label_time}
        self._labels = labels
        if "seeds" not in inputs:
            inputs["exclude"] = bool(exclude)
        elif exclude:
            raise ValueError(f"exclude needs {self._key} to be an edge type of the graph; give it an empty edge_index")
        if self.neg_sampling is not None:
            for end, weights in zip(ends_of(self._key), ("src_weight", "dst_weight"), strict=True):
                if weights == "dst_weight" or self.neg_sampling.is_binary():
                    version = sampler._served.client._pin(arguments.get("version"))
                    sampler._negatives(end, getattr(self.neg_sampling, weights), version)
        hooks: dict[str, Any] = {"transform": transform, "transform_sampler_output": transform_sampler_output}
        super().__init__(data, sampler, inputs, **hooks, filter_per_worker=filter_per_worker, **arguments)
        if labels is not None and len(labels) != len(self.dataset):
            raise invalid(f"edge_label has {len(labels)} rows, but there are {len(self.dataset)} pairs")

    def _edge_type(self, key: Any) -> Any:
        if not self._served.typed:
            return None
        if isinstance(key, str):  # the relation alone
            key = next(iter(found)) if len(found := [e for e in self._served.edge_types if e[1] == key]) == 1 else None
        if not isinstance(key, tuple | list) or not all(isinstance(each, str) for each in key):
            raise _adapters.BadInput(
                "with types, edge_label_index is (src, relation, dst), or ((src, relation, dst), pairs)"
            )
        key = self.link_sampler._edge_key(tuple(key))
        return (key[0], "to", key[1]) if len(key) == 2 else key

    def _inputs(self, data: Any, given: Any) -> dict[str, Any]:
        """Returns the request's field that plans an epoch over these pairs."""
        served, described = self._served, self._served.edge_types.get(self._key)
        if described is None and (given is None or isinstance(given, str)):
            raise _adapters.BadInput(f"the edge types are {list(served.edge_types)}, not {self._key!r}")
        if isinstance(given, str):
            return {"split": qualified(described["name"], given)}  # type: ignore[index]
        if given is None and isinstance(data, Data | HeteroData):
            given = store_of(data, self._key).edge_index
        elif given is None:
            store = GraphStore(served.client) if _adapters.is_served(data) else data[1]
            given = [each[self._key] if served.typed else each for each in store.coo(self._key and [self._key])[:2]]
        pairs = np.stack([as_ids(end) for end in given]) if isinstance(given, tuple | list) else as_ids(given)
        if pairs.ndim != 2 or len(pairs) != 2:
            raise invalid(f"edge_label_index has shape {pairs.shape}, not [2, pairs]")
        self._ends = [served.ids(end, ids).copy() for end, ids in zip(ends_of(self._key), pairs, strict=True)]
        if described is None:  # a relation that is only predicted
            return {"seeds": {served.node_type(self._key[0])["name"]: self._ends[0]}}
        return {"pairs": keyed(described["name"], np.stack(self._ends, axis=1))}

    def _numbers_its_input(self) -> bool:
        return self._labels is not None or super()._numbers_its_input()

    def _keeps_seeds(self) -> bool:
        return "split" not in self._request.fields

    def _fetch(self, run: Run, number: int, **changes: Any) -> Batch[Array]:
        if run.steps is None:  # a batch without hops tells which of a split's pairs are due
            bare = BaseLoader._fetch(self, run, number, fanouts=[], features=[], edge_features=[], overlay=[])
            index, rng_seed, rows = as_array(bare.input_index), bare.rng_seed, self._rows_of(bare)
        else:
            index, rng_seed = run.steps.get(number, run.caller)
            rows = {name: _only(value) for name, value in self._seeds.take(index).items()}
        src, dst = rows["pairs"].T if "pairs" in rows else (end[index] for end in self._ends)
        times = rows.get("seed_times")
        fields = {name: value for name, value in self._request.fields.items() if name not in ("split", *PER_SEED)}
        if times is not None and times.dtype.kind not in "iuf" and self.neg_sampling is not None:
            times = self._in_the_columns_unit(src, times, run)
        links = Links(self._key, src, dst, None if self._labels is None else self._labels[index], times)
        fields["rng_seed"] = rng_seed
        batch = self._sampler._sample_links(self._request, fields, links, self.neg_sampling, run.caller)
        batch.input_index = index
        return batch

    def _in_the_columns_unit(self, src: Array, dates: Array, run: Run) -> Array:
        name = self._served.node_type(ends_of(self._key)[0])["name"]
        asked = {"seeds": keyed(name, src), "fanouts": [], "time": self._request.fields["time"], "seed_times": dates}
        nodes = self._request.send(self.client._transport, asked, run.caller).node_sets[name]
        times: Array = as_array(nodes.times)[nodes.seed_index]
        return times

    def _rows_of(self, bare: Batch[Array]) -> dict[str, Array]:
        assert bare.pairs is not None
        sources, destinations = (bare.node_sets[self._served.node_type(end)["name"]] for end in ends_of(self._key))
        src, dst = bare.pairs.pos_index.T
        times = {} if sources.times is None else {"seed_times": sources.times[src]}
        return {"pairs": np.stack([sources.ids[src], destinations.ids[dst]], axis=1), **times}

    def _metadata(self, batch: Batch[Array], input_id: torch.Tensor) -> tuple[Any, ...]:
        return link_metadata(batch, self._key, self._served, input_id, self.neg_sampling)

    def _mark_seeds(self, batch: Any, metadata: tuple[Any, ...], sent: Batch[Array]) -> None:
        store, (src, dst) = store_of(batch, self._key), (store_of(batch, end) for end in ends_of(self._key))
        if self.neg_sampling is None or self.neg_sampling.is_binary():
            store.input_id, store.edge_label_index, store.edge_label, store.edge_label_time = metadata
            return
        store.input_id, src.src_index, dst.dst_pos_index, dst.dst_neg_index, time = metadata
        src.seed_time = dst.seed_time = time
        del store.edge_label_index, store.edge_label_time


def _type_and_pairs(given: Any) -> tuple[Any, Any]:
    """Splits PyG's edge_label_index, whose type or pairs may be left out."""
    if not isinstance(given, tuple | list) or not given:
        return None, given
    if all(isinstance(each, str) for each in given):
        return given, None
    first = given[0]
    names_a_type = isinstance(first, str) or (
        isinstance(first, tuple | list) and all(isinstance(e, str) for e in first)
    )
    return (first, given[1]) if len(given) == 2 and names_a_type else (None, given)


def _only(value: Any) -> Any:
    return next(iter(value.values())) if isinstance(value, dict) else value
