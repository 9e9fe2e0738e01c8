"""DGL's DataLoader, with hopfeed's epochs and threads."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import dgl
import numpy as np
from dgl.dataloading import (
    EdgePredictionSampler,
    LaborSampler,
    MultiLayerFullNeighborSampler,
    NeighborSampler,
    ShaDowKHopSampler,
)
from dgl.dataloading.dataloader import DataLoader as DGLsLoader
from dgl.dataloading.negative_sampler import PerSourceUniform

from .. import _adapters
from .._batch import Batch
from .._codec import Array, as_ids
from .._errors import warn
from .._loader import PROBED_SEEDS, Run
from .._repeats import keep_repeated_seeds
from .._tensors import TensorLoader
from .._transport import Caller
from ._blocks import Assembly
from ._edge_ids import Demand
from ._exclusion import without_edges
from ._graph import Graph
from ._links import Links, SeedEdges
from ._samplers import as_numbered

_NAME = "hopfeed.dgl.DataLoader"


@dataclass(eq=False, repr=False, kw_only=True)
class _Sampled(Batch[Array]):
    pair_graphs: tuple[Any, ...] = ()
    with_edge_ids: Callable[[], Batch[Array]] | None = None  # if the blocks' are read only on demand


class DataLoader(TensorLoader[Any]):
    """Takes the arguments of dgl.dataloading.DataLoader, and yields what it does.

    `graph` is a client, a URL, a data set's folder, or a DGL graph, whose edges are imported first. `indices`
    may also be the name of a split. The sampler's fan-outs are in DGL's order: the last is the seeds'.
    `edge_ids=False` leaves out dgl.EID.
    """

    _one_epoch_at_a_time = False

    def __new__(cls, *given: Any, **named: Any) -> Any:
        arguments = dict(zip(inspect.signature(DGLsLoader).parameters, given, strict=False)) | named
        if "graph_sampler" not in arguments or not (reason := _beyond_hopfeed(arguments["graph_sampler"])):
            return object.__new__(cls)
        if not isinstance(arguments.get("graph"), dgl.DGLGraph):
            raise TypeError(f"{_NAME} runs {reason} only on a DGL graph in memory")
        warn(f"DGL's own loader runs {reason}")
        return DGLsLoader(*given, **named)

    def __init__(
        self,
        graph: Any,
        indices: Any,
        graph_sampler: Any,
        device: Any = None,
        use_ddp: bool = False,
        ddp_seed: int = 0,
        batch_size: int = 1,
        drop_last: bool = False,
        shuffle: bool = False,
        use_prefetch_thread: bool | None = None,  # these five only tune DGL's own work
        use_alternate_streams: bool | None = None,
        pin_prefetcher: bool | None = None,
        use_uva: bool = False,
        gpu_cache: Any = None,
        *,
        edge_ids: bool = True,
        **arguments: Any,
    ) -> None:
        self.graph, self.indices, self.graph_sampler = graph, indices, graph_sampler
        self.use_ddp, self.batch_size, self.num_workers = use_ddp, batch_size, arguments.get("num_workers", 0)
        of_edges = isinstance(graph_sampler, EdgePredictionSampler)
        self._numbered = as_numbered(graph_sampler)
        sampler = self._sampler = graph_sampler.sampler if of_edges else self._numbered or graph_sampler
        self._is_induced = self._numbered is not None or isinstance(sampler, ShaDowKHopSampler)
        whole = isinstance(indices, str) or _adapters.needs_columns(arguments)
        self._graph = Graph(graph, sampler.prob, whole=whole)
        if use_ddp:
            arguments |= {"distributed": True, "seed": ddp_seed}
        devices = device, sampler.output_device, "cuda" if use_uva else None, getattr(graph, "device", None)
        arguments |= {"batch_size": batch_size, "drop_last": drop_last, "shuffle": shuffle}
        arguments["device"] = next((each for each in devices if each is not None), None)
        options = _adapters.loader_options(_NAME, arguments)
        self._edges = None
        if self._numbered is not None:
            options |= _numbered_subgraphs(self._numbered.choose, indices, batch_size, drop_last)
        elif not of_edges:
            options |= self._seed_nodes(indices, options.get("version"))
        elif self._graph.memory is None:
            options |= _pairs_on_the_server(indices, graph_sampler)
        elif options.get("own_part"):
            raise ValueError("own_part needs a partitioned data set")
        else:
            self._edges = SeedEdges(self._graph, indices, graph_sampler)
            options["seeds"] = self._edges.ids  # only planned; the server gets each batch's nodes
        if self._graph.memory is None:
            options |= self._served_columns()
        else:
            edge_ids = edge_ids or of_edges or self._graph.has_edge_columns()
        if isinstance(sampler, ShaDowKHopSampler):
            options["choose"] = {"method": "shadow", "shared": True}
        self._demand = Demand() if edge_ids and not of_edges and not self._is_induced else None
        super().__init__(
            self._graph.client,
            fanouts=[self._graph.fanout(hop) for hop in list(sampler.fanouts)[::-1]],
            sampler="labor" if isinstance(sampler, LaborSampler) else None,
            replace=bool(getattr(sampler, "replace", False)),
            weight=_adapters.name_at_import(sampler.prob) or None,
            edge_ids=edge_ids,
            rows=_adapters.has_text_ids(self._graph.client),
            **options,
        )

    def _seed_nodes(self, indices: Any, version: int | None) -> dict[str, Any]:
        if isinstance(indices, str):
            return {"split": indices}
        if not isinstance(indices, Mapping):
            indices = {self._graph.node_key(self._graph.client._describe("node_types", "")["name"]): indices}
        names = map(self._graph.node_name, indices)
        seeds = {
            name: _adapters.seeds_of(self._graph.client, name, ids, version)
            for name, ids in zip(names, indices.values(), strict=True)
        }
        return {"seeds": seeds.get("", seeds)}

    def _served_columns(self) -> dict[str, Any]:
        graph, sampler = self._graph, self._sampler
        features, labels = (
            graph.columns(sampler.prefetch_node_feats),
            graph.columns(getattr(sampler, "prefetch_labels", [])),
        )
        if self._is_induced:  # the one graph has every column for all nodes
            features = list(dict.fromkeys(features + labels))
        return {
            "features": features,
            "labels": [name for name in labels if name not in features],
            "edge_features": graph.columns(sampler.prefetch_edge_feats, of_edges=True),
        }

    @contextlib.contextmanager
    def enable_cpu_affinity(
        self, loader_cores: Any = None, compute_cores: Any = None, verbose: bool = True
    ) -> Iterator[None]:
        """Does nothing, as there are no worker processes to place."""
        yield

    def _keeps_seeds(self) -> bool:
        return self._edges is not None or super()._keeps_seeds()

    def _probed(self) -> dict[str, Any]:
        return super()._probed() if self._edges is None else {"seeds": None, **self._edges.first_pairs(PROBED_SEEDS)}

    def _numbers(self, run: Run) -> Iterator[int]:
        # DGL's negative samplers draw from global generators, which is repeatable only on the caller's thread.
        for number in super()._numbers(run):
            if self._edges is not None:
                step = run.steps.get(number, run.caller)
                run.prepared[number] = self._edges.links(step.input_index), step.rng_seed
            yield number

    def _fetch(self, run: Run, number: int, **changes: Any) -> Batch[Array]:
        if self._demand is not None and not self._graph.has_edge_columns():
            return self._fetch_for_demand(run, number, self._demand)
        if self._edges is None:
            links, batch = Links({}, {}, ()), super()._fetch(run, number)
        else:
            links, rng_seed = run.prepared.pop(number)
            inputs = {"seeds": links.seeds.get("", links.seeds), "rng_seed": rng_seed}
            if self._is_induced and links.excluded:
                batch = self._send_without(inputs, links.excluded, run.caller)
            else:
                batch = self._send(inputs, run.caller)
        if links.excluded:
            batch = without_edges(batch, links.excluded)
        if batch.pairs is None and not self._is_induced:
            batch = keep_repeated_seeds(batch)
        return _Sampled(**vars(batch), pair_graphs=links.pair_graphs)

    def _send_without(self, inputs: dict[str, Any], excluded: Mapping[str, Array], caller: Caller) -> Batch[Array]:
        """Induces ShaDow's subgraph in a request of its own, as nodes that only excluded edges led to must go first."""
        reached = without_edges(self._send(inputs | {"choose": None}, caller), excluded).node_sets
        every = {name: nodes.ids for name, nodes in reached.items()}
        batch = self._send({"seeds": every.get("", every), "fanouts": []}, caller)
        batch.node_sets = {
            name: replace(each, num_seeds=reached[name].num_seeds) for name, each in batch.node_sets.items()
        }
        return batch

    def _fetch_for_demand(self, run: Run, number: int, demand: Demand) -> Batch[Array]:
        fetch, wanted = super()._fetch, bool(demand)
        batch = keep_repeated_seeds(fetch(run, number, edge_ids=wanted))
        if wanted:
            edges = replace(batch, node_sets={})
            return _Sampled(**vars(batch), with_edge_ids=demand.watched(lambda: edges))
        bare: dict[str, Any] = {"features": [], "labels": [], "edge_features": []}
        later = replace(run, caller=Caller(version=run.caller.version))
        again = demand.watched(lambda: keep_repeated_seeds(fetch(later, number, **bare)))
        return _Sampled(**vars(batch), with_edge_ids=again)

    def _send(self, changes: dict[str, Any], caller: Caller) -> Batch[Array]:
        return self._request.send(self.client._transport, self._request.fields | changes, caller)

    def _build(self, batch: Batch[Array]) -> Any:
        assert isinstance(batch, _Sampled)
        assembly = Assembly(self._graph, self._sampler, self._tensors, batch)
        sampled = assembly.subgraph() if self._is_induced else assembly.blocks(batch.with_edge_ids)
        if self._numbered is not None:
            return sampled
        is_single = len(assembly.ids) == 1
        input_nodes = next(iter(assembly.ids.values())) if is_single else assembly.ids
        if batch.pair_graphs:
            return input_nodes, *map(self._tensors.moved, batch.pair_graphs), sampled
        if batch.pairs is not None:
            pairs = [batch.pairs.pos_index] + [batch.pairs.neg_index] * ("negatives" in self._request.fields)
            return input_nodes, *map(assembly.pair_graph, pairs), sampled
        seeds = assembly.seeds()
        if is_single and not isinstance(self.indices, Mapping):
            return input_nodes, next(iter(seeds.values())), sampled
        return input_nodes, {key: ids for key, ids in seeds.items() if len(ids)}, sampled


def _beyond_hopfeed(sampler: Any) -> str | None:
    """Names a sampler, or its setting, that hopfeed has no equal of."""
    if as_numbered(sampler) is not None:
        return None
    if type(sampler) is EdgePredictionSampler:
        sampler = sampler.sampler
    name = type(sampler).__name__
    if type(sampler) not in (NeighborSampler, MultiLayerFullNeighborSampler, LaborSampler, ShaDowKHopSampler):
        return name
    if getattr(sampler, "edge_dir", "in") != "in":
        return f"{name} with edge_dir={sampler.edge_dir!r}"
    if isinstance(sampler, LaborSampler) and (
        sampler.importance_sampling or sampler.layer_dependency or sampler.cnt[1] != 1
    ):
        return f"{name} with importance_sampling, layer_dependency or batch_dependency"
    return None


def _numbered_subgraphs(choose: dict[str, Any], indices: Any, batch_size: int, drop_last: bool) -> dict[str, Any]:
    """Returns the fields for clusters, or for GraphSAINT, of which DGL draws one subgraph for each batch of indices."""
    if choose["method"] == "cluster":
        return {"choose": choose, "subgraphs": as_ids(indices)}
    steps = len(indices) // batch_size if drop_last else -(-len(indices) // batch_size)
    return {"choose": choose, "subgraphs": np.arange(steps), "batch_size": 1}


def _pairs_on_the_server(split: Any, sampler: Any) -> dict[str, Any]:
    """Returns the fields for edge prediction where the graph is not at hand."""
    negatives = sampler.negative_sampler
    if (
        not isinstance(split, str)
        or isinstance(sampler.sampler, ShaDowKHopSampler)
        or sampler.prefetch_labels
        or not isinstance(sampler.exclude, str | None)
        or (negatives is not None and type(negatives) is not PerSourceUniform)
    ):
        raise TypeError(
            f"on a served data set, {_NAME} predicts the edges of a named split, from blocks, with a named "
            "exclusion, Uniform negatives and no prefetch_labels; for anything else pass a DGL graph"
        )
    return {"split": split, "exclude": sampler.exclude is not None, "negatives": negatives and np.int64(negatives.k)}
