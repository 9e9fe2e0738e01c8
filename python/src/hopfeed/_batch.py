"""What a trainer receives. A position is an index into a node type's `ids`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from ._codec import Array

A = TypeVar("A")  # the kind of array: NumPy's, or a tensor
B = TypeVar("B")


@dataclass(eq=False, kw_only=True)
class Encoding(Generic[A]):
    """How to decode a feature that raw=True has left as it is stored; hopfeed.torch.decode does it."""

    name: str  # float16, bfloat16, int8 or int4
    scales: A | None  # for int8 and int4: four rows, each in the shape of a decoded row


@dataclass(eq=False, kw_only=True)
class NodeSet(Generic[A]):
    """A batch's nodes of one type: the distinct seeds in the order given, then the others."""

    ids: A  # int64, or str objects
    num_seeds: int
    seed_index: A  # the position of each seed given
    features: dict[str, A]  # a row per node
    labels: dict[str, A]  # a row per distinct seed
    seed_labels: dict[str, A] = dataclasses.field(default_factory=dict)  # the split's own: a row per seed given
    rows: A | None  # with rows=True: each node's row at import
    times: A | None  # with time: the seed time under which each node was reached
    trees: A | None  # with disjoint=True: the number of each node's seed or pair
    unknown: A | None  # with unknown_seeds="isolated": the positions of seeds that are not in the graph
    num_sampled: list[int] | None  # in a subgraph: the seeds, then the new nodes of each hop
    encodings: dict[str, Encoding[A]] = dataclasses.field(default_factory=dict)  # with raw=True, by feature
    weights: A | None = None  # with GraphSAINT's coverage: the factor of each node's loss
    mask: A | None = None  # with pad: true for the batch's own nodes
    seed_mask: A | None = None  # with pad: true for its own rows of labels


@dataclass(eq=False, kw_only=True)
class Block(Generic[A]):
    """One hop's edges of one type. Destination d receives from indices[indptr[d]:indptr[d + 1]]."""

    src_type: str
    dst_type: str
    num_src: int
    num_dst: int
    indptr: A
    indices: A
    edge_ids: A | None
    features: dict[str, A]
    encodings: dict[str, Encoding[A]] = dataclasses.field(default_factory=dict)
    weights: A | None = None  # from choose: a PageRank, a number of visits or GraphSAINT's normalization
    mask: A | None = None  # with pad: true for the batch's own edges


@dataclass(eq=False, kw_only=True)
class Subgraph(Generic[A]):
    """The edges of one type in layout "subgraph", the seeds' hop first."""

    src_type: str
    dst_type: str
    edge_index: A  # [2, edges]: source and destination positions
    num_sampled: list[int]  # edges per hop; empty if induced
    edge_ids: A | None
    features: dict[str, A]
    encodings: dict[str, Encoding[A]] = dataclasses.field(default_factory=dict)
    weights: A | None = None  # from choose: a PageRank, a number of visits or GraphSAINT's normalization
    mask: A | None = None  # with pad: true for the batch's own edges


@dataclass(eq=False, kw_only=True)
class Pairs(Generic[A]):
    """Where the pairs of link prediction are among a batch's nodes."""

    edge_type: str
    pos_index: A  # [pairs, 2]
    neg_index: A  # [pairs * negatives, 2], each pair's negatives in turn
    labels: A | None


@dataclass(eq=False, repr=False, kw_only=True)
class Batch(Generic[A]):
    """A sampled neighbourhood with its rows. Its arrays are yours, and never change by themselves.

    The fields are keyed by type. A graph without types has the one type "", which the properties reach.
    """

    rng_seed: int
    node_sets: dict[str, NodeSet[A]]
    typed_blocks: list[dict[str, Block[A]]]  # the input side first
    subgraphs: dict[str, Subgraph[A]]
    pairs: Pairs[A] | None
    input_index: A | None  # from a loader: each seed's or pair's row in its input
    version: int = 0  # of the graph; with rng_seed, it repeats the batch

    @property
    def node_set(self) -> NodeSet[A]:
        return _only(self.node_sets, "node_sets")

    @property
    def nodes(self) -> A:
        return self.node_set.ids

    @property
    def seeds(self) -> A:
        """The distinct seeds, which `labels` has a row for."""
        ids: Any = self.nodes
        seeds: A = ids[: self.node_set.num_seeds]
        return seeds

    @property
    def seed_index(self) -> A:
        return self.node_set.seed_index

    @property
    def features(self) -> dict[str, A]:
        return self.node_set.features

    @property
    def labels(self) -> dict[str, A]:
        return self.node_set.labels

    @property
    def seed_labels(self) -> dict[str, A]:
        """The labels that a split lists, with a row per seed given. With types, those of the split's type."""
        return next((each.seed_labels for each in self.node_sets.values() if each.seed_labels), {})

    @property
    def blocks(self) -> list[Block[A]]:
        """Layer i of a model reads blocks[i]."""
        return [_only(block, "typed_blocks[i]") for block in self.typed_blocks]

    @property
    def subgraph(self) -> Subgraph[A]:
        if not self.subgraphs:
            raise AttributeError('this batch has blocks; ask for layout="subgraph"')
        return _only(self.subgraphs, "subgraphs")

    @property
    def edge_index(self) -> A:
        return self.subgraph.edge_index

    def map(self: Batch[Array], convert: Callable[[Array], B]) -> Batch[B]:
        """Returns the batch with every array of numbers converted, by torch.from_numpy for example."""
        converted: Batch[B] = _map(self, convert)
        return converted

    def __repr__(self) -> str:
        sets: dict[str, NodeSet[Any]] = self.node_sets
        seeds, nodes = sum(each.num_seeds for each in sets.values()), sum(len(each.ids) for each in sets.values())
        features = sorted({name for each in sets.values() for name in each.features})
        return f"Batch(seeds={seeds}, nodes={nodes}, features={features}, rng_seed={self.rng_seed})"


@dataclass(eq=False, kw_only=True)
class Walks:
    """Random walks, end to end: walk i is nodes[indptr[i]:indptr[i + 1]], which is walks[i]."""

    rng_seed: int
    nodes: Array
    indptr: Array
    types: Array | None  # with types: each entry's index among the data set's node types
    version: int = 0  # of the graph

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __getitem__(self, index: int) -> Array:
        index = range(len(self))[index]
        return self.nodes[self.indptr[index] : self.indptr[index + 1]]


def _only(by_type: Mapping[str, B], field: str) -> B:
    if len(by_type) != 1:
        raise AttributeError(f"this batch has the types {list(by_type)}; choose one with batch.{field}[name]")
    return next(iter(by_type.values()))


def _map(value: Any, convert: Callable[[Array], Any]) -> Any:
    if isinstance(value, np.ndarray):
        return value if value.dtype == object else convert(value)
    if isinstance(value, dict):
        return {key: _map(each, convert) for key, each in value.items()}
    if isinstance(value, list):
        return [_map(each, convert) for each in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return type(value)(**_map(vars(value), convert))
    return value


def ids_of(sent: Array | list[str]) -> Array:
    return np.array(sent, dtype=object) if isinstance(sent, list) else sent


def _encodings(sent: list[dict[str, Any]]) -> dict[str, Encoding[Array]]:
    return {each["column"]: Encoding(name=each["name"], scales=each.get("scales")) for each in sent}


def read_batch(reply: dict[str, Any]) -> Batch[Array]:
    """Returns the batch in a reply of /sample."""
    typed = isinstance(reply["nodes"], dict)

    def keyed(value: Any) -> dict[str, Any]:
        return {} if value is None else value if typed else {"": value}

    def of(field: str, name: str, default: Any = None) -> Any:
        return keyed(reply.get(field)).get(name, default)

    def node_set(name: str, ids: Any) -> NodeSet[Array]:
        seed_index, counts = of("seed_index", name), of("num_sampled_nodes", name)
        return NodeSet(
            ids=ids_of(ids),
            num_seeds=int(seed_index.max(initial=-1)) + 1,
            seed_index=seed_index,
            features=of("features", name, {}),
            labels=of("labels", name, {}),
            seed_labels=of("seed_labels", name, {}),
            rows=of("rows", name),
            times=of("node_times", name),
            trees=of("trees", name),
            unknown=of("unknown_index", name),
            num_sampled=None if counts is None else counts.tolist(),
            encodings=_encodings(of("encodings", name, [])),
            weights=of("node_weights", name),
            mask=of("node_mask", name),
            seed_mask=of("seed_mask", name),
        )

    def block(sent: dict[str, Any]) -> Block[Array]:
        return Block(
            src_type=sent.get("src_type", ""),
            dst_type=sent.get("dst_type", ""),
            num_src=sent["num_src"],
            num_dst=sent["num_dst"],
            indptr=sent["indptr"],
            indices=sent["indices"],
            edge_ids=sent.get("edge_ids"),
            features=sent.get("edge_features", {}),
            encodings=_encodings(sent.get("edge_encodings", [])),
            weights=sent.get("edge_weights"),
            mask=sent.get("edge_mask"),
        )

    def subgraph(name: str, edge_index: Array) -> Subgraph[Array]:
        return Subgraph(
            src_type=of("src_type", name, ""),
            dst_type=of("dst_type", name, ""),
            edge_index=edge_index,
            num_sampled=of("num_sampled_edges", name).tolist(),
            edge_ids=of("edge_ids", name),
            features=of("edge_features", name, {}),
            encodings=_encodings(of("edge_encodings", name, [])),
            weights=of("edge_weights", name),
            mask=of("edge_mask", name),
        )

    pairs = None
    for name, positive in keyed(reply.get("pos_index")).items():
        pairs = Pairs(
            edge_type=name, pos_index=positive, neg_index=of("neg_index", name), labels=of("pair_labels", name)
        )
    return Batch(
        rng_seed=reply["rng_seed"],
        node_sets={name: node_set(name, ids) for name, ids in keyed(reply["nodes"]).items()},
        typed_blocks=[{name: block(sent) for name, sent in keyed(hop).items()} for hop in reply.get("blocks", [])],
        subgraphs={name: subgraph(name, edges) for name, edges in keyed(reply.get("edge_index")).items()},
        pairs=pairs,
        input_index=reply.get("input_index"),
        version=reply.get("version", 0),
    )
