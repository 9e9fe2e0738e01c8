"""Batches of an imported database as PyG's HeteroData, in the form that RelBench's models take.

    loader = hopfeed.relational.Loader("f1", [64, 32], split="train", batch_size=512, shuffle=True)
    for batch in loader:
        batch.tf_dict, batch.time_dict, batch.batch_dict, batch.edge_index_dict
        batch[loader.table].seed_time, batch[loader.table].y

The tables stay with the server. This process holds only the batches.
"""

from __future__ import annotations

import importlib.util
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from torch_geometric.data import HeteroData

from . import _adapters
from ._batch import Batch, NodeSet
from ._client import Client
from ._codec import Array, as_ids
from ._relational_columns import TIME, TableColumns, whole_seconds, width
from ._tensors import TensorLoader, Tensors

__all__ = ["Loader"]

_SAMPLERS = {"uniform": None, "last": "recent"}
_WORKERS = 4  # even on fewer cores, since a thread waits for the server half of its time
_OF_THE_SEEDS = ("split", "seeds", "seed_times", "labels")


class Loader(TensorLoader[Any]):
    """Yields a tree per seed, of rows from strictly before the seed's time.

    `data` is a data set's folder, a URL or a client. The seeds are a `split`, with its times; or the
    `keys` of a `table`, by default all, at their `times`, by default their own. One time may stand for all.

    `label` becomes the seeds' y: a label of the split, by default its only one, or else a column of
    the table, which is then no feature. `skip` leaves out further columns, as "table:column" or by
    a bare name in every table. `frames` adds TensorFrames, by default if PyTorch Frame is installed.

    Other keywords are those of hopfeed.torch.Loader, such as batch_size, shuffle, seed, device,
    distributed, time_window and time_inclusive.
    """

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        *,
        split: str | None = None,
        table: str | None = None,
        keys: Any = None,
        times: Any = None,
        label: str | None = None,
        skip: Iterable[str] = (),
        temporal_strategy: Literal["uniform", "last"] = "uniform",
        frames: bool | None = None,
        batch_size: int | None = 512,
        **options: Any,
    ) -> None:
        client = _adapters.client_of(data)
        if client is None:
            raise TypeError(f"data is a folder, a URL or a client; for a {type(data).__name__}, see hopfeed.pyg")
        if temporal_strategy not in _SAMPLERS:
            raise ValueError(f'temporal_strategy is "uniform" or "last", not {temporal_strategy!r}')
        if split is not None and keys is not None:
            raise ValueError("give a split or keys, not both")
        seeds, listed = _find_seeds(client, split, table)
        self.table: str = seeds["name"]
        self._label, of_split = _choose_label(seeds, listed, label)
        hidden = [skip] if isinstance(skip, str) else list(skip)
        if self._label and not of_split:
            hidden.append(f"{self.table}:{self._label}")
        self._tables = _choose_columns(client, hidden)
        self._frames = importlib.util.find_spec("torch_frame") is not None if frames is None else frames
        timed = any(each.time for each in self._tables.values())
        if not timed and (times is not None or listed.get("time")):
            raise ValueError(
                "the seeds have times but no table has, so the batches would hold the future; "
                "import a schema with times, which `hopfeed schema` proposes"
            )
        if listed:
            options["split"] = f"{self.table}:{listed['name']}"
        else:
            keys = client.node_ids(self.table, version=options.get("version")) if keys is None else as_ids(keys)
            options["seeds"], times = {self.table: keys}, _for_each(keys, times)
        options.setdefault("workers", _WORKERS)
        super().__init__(
            client,
            fanouts=num_neighbors,
            layout="subgraph",
            disjoint=True,
            time=TIME if timed else None,
            seed_times=times,
            sampler=_SAMPLERS[temporal_strategy],
            features=[f"{name}:{column['name']}" for name, each in self._tables.items() for column in each.all],
            labels=None if self._label is None else [self._label if of_split else f"{self.table}:{self._label}"],
            rows=_adapters.has_text_ids(client),
            batch_size=batch_size,
            **options,
        )

    @property
    def data(self) -> Any:
        """A HeteroData to build a model from. It has every attribute of a batch's tables, without rows.

        `num_nodes` is each table's real size, and `num_categories` bounds the values in `categories`.
        """
        data, tensor = HeteroData(), Tensors()
        for described in self.client.info["node_types"]:
            table, store = self._tables[described["name"]], data[described["name"]]
            rows = {
                each["name"]: np.empty((0, width(each)) if each["shape"] else 0, each["dtype"]) for each in table.all
            }
            self._attach(store, table, rows, 0, tensor)
            store.num_nodes, store.num_categories = described["count"], table.num_categories
        for described in self.client._schema["edge_types"]:
            data[tuple(described["name"].split(":"))].edge_index = tensor(np.empty((2, 0), np.int64))
        return data.to(self.device)

    @property
    def col_stats_dict(self) -> dict[str, dict[str, dict[Any, Any]]]:
        """The statistics of each table's columns, for PyTorch Frame's encoders."""
        from ._relational_frames import statistics

        return {name: statistics(table) for name, table in self._tables.items()}

    def sample(self, keys: Any, times: Any = None, *, rng_seed: int = 0) -> Any:
        """Returns one batch like the loader's, without y, for these keys of its table: a prediction's input."""
        fields = {name: value for name, value in self._request.fields.items() if name not in _OF_THE_SEEDS}
        keys = as_ids(keys)
        batch = self.client.sample({self.table: keys}, seed_times=_for_each(keys, times), rng_seed=rng_seed, **fields)
        batch.input_index = np.arange(batch.node_sets[self.table].num_seeds)
        self._tensors.follow_caller()
        with self._tensors.copying():
            return self._build(batch)

    def _build(self, batch: Batch[Array]) -> Any:
        data, tensor = HeteroData(), self._tensors
        for name, nodes in batch.node_sets.items():
            assert nodes.trees is not None
            store = data[name]
            self._attach(store, self._tables[name], nodes.features, len(nodes.ids), tensor)
            store.n_id, store.batch = tensor(_adapters.numbers_of(nodes)), tensor(nodes.trees, np.int64)
            store.num_nodes, store.num_sampled_nodes = len(nodes.ids), nodes.num_sampled
            if nodes.ids.dtype == object:
                store.key = nodes.ids
        for name, edges in batch.subgraphs.items():
            store = data[tuple(name.split(":"))]
            store.edge_index, store.num_sampled_edges = tensor(edges.edge_index, np.int64), edges.num_sampled
        assert batch.input_index is not None
        seeds, store = batch.node_sets[self.table], data[self.table]
        store.input_id, store.batch_size = tensor(batch.input_index), seeds.num_seeds
        if seeds.times is not None:
            store.seed_time = tensor(self._times(seeds.times[: seeds.num_seeds]))
        if (labels := self._labels(batch, seeds)) is not None:
            store.y = tensor(labels)
        return data

    def _attach(self, store: Any, table: TableColumns, rows: dict[str, Array], count: int, tensor: Tensors) -> None:
        store.x, store.categories = tensor(table.features(rows, count)), tensor(table.classes(rows, count))
        if table.time:
            store.time = tensor(self._times(rows[TIME]))
        if self._frames:
            from ._relational_frames import frame

            store.tf = frame(table, rows, count, tensor)

    def _times(self, times: Array) -> Array:
        """Dates become whole seconds, as RelBench's encoders expect. Other numbers stay as they are."""
        return whole_seconds(times) if any(each.time in each.dates for each in self._tables.values()) else times

    def _labels(self, batch: Batch[Array], seeds: NodeSet[Array]) -> Array | None:
        return None if self._label is None else {**seeds.labels, **batch.seed_labels}.get(self._label)


def _for_each(keys: Array, times: Any) -> Any:
    return [times] * len(keys) if times is not None and np.ndim(times) == 0 else times


def _find_seeds(client: Client, split: str | None, table: str | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """Returns the descriptions of the seeds' table and of their split, which may be empty."""
    tables = client._schema["node_types"] if table is None else [client._describe("node_types", table)]
    if not tables[0]["name"]:
        raise ValueError("this data set has no tables; for a plain graph, see hopfeed.pyg")
    if split is None and table is not None:
        return tables[0], {}
    splits = {f"{each['name']}:{listed['name']}": (each, listed) for each in tables for listed in each["splits"]}
    found = [pair for name, pair in splits.items() if split in (name, pair[1]["name"])]
    if len(found) != 1:
        raise ValueError(f"split is {split!r}; give one of {list(splits)}, or else a table")
    return found[0]


def _choose_label(table: dict[str, Any], split: dict[str, Any], label: str | None) -> tuple[str | None, bool]:
    """Returns the label's name, and whether the split has it."""
    labels = [each["name"] for each in split.get("labels", [])]
    if label is None and len(labels) > 1:
        raise ValueError(f"the split {split['name']!r} has the labels {labels}; choose one with label=")
    if label is None or label in labels:
        return label or next(iter(labels), None), True
    if label not in [each["name"] for each in table["columns"]]:
        raise ValueError(f"{label!r} is neither among the split's labels {labels} nor a column of {table['name']!r}")
    return label, False


def _choose_columns(client: Client, skip: list[str]) -> dict[str, TableColumns]:
    unused, tables = set(skip), {}
    for table in client._schema["node_types"]:
        kept = []
        for column in table["columns"]:
            names = {column["name"], f"{table['name']}:{column['name']}"}
            if names.isdisjoint(skip):
                kept.append(column)
            elif column["name"] == TIME:
                raise ValueError(f"the time of {table['name']!r} decides what a seed sees, and cannot be left out")
            unused -= names
        tables[table["name"]] = TableColumns(kept)
    if unused:
        raise ValueError(f'no table has the column {min(unused)!r}; skip takes "table:column" or "column"')
    return tables
