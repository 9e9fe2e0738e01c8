"""Full neighbourhoods on the real graphs equal DGL's blocks and PyG's subgraphs.

Run it in each peer's environment, selecting that peer's test: `make test-peers` does.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import numpy as np
import pytest
import torch

from prepare import Array, stored
from programs import served

ROOT = Path(__file__).parent.parent
REAL = Path(os.environ.get("REAL", ROOT.parent / "shared" / "data"))
HOPFEED = ROOT / "bin" / "hopfeed"
HOPS = 3

Relation = tuple[str, str, str]
PLAIN: Relation = ("node", "to", "node")


@dataclass
class Graph:
    """A served graph. One without types is described as if it had the one relation PLAIN."""

    url: str
    nodes: dict[str, int]
    edges: dict[Relation, Array]  # rows of source, destination and edge id
    typed: bool

    def seed_sets(self) -> Iterator[tuple[str, list[int]]]:
        rng = np.random.default_rng(0)
        for name, count in self.nodes.items():
            inward = [e[1] for (_, _, dst), e in self.edges.items() if dst == name]
            yield name, [int(np.bincount(np.concatenate(inward)).argmax())]
            for size in (1, 5, 64):
                yield name, rng.choice(count, size, replace=False).tolist()

    def sample(self, name: str, seeds: list[int], layout: str) -> Any:
        request = {"fanouts": [-1] * HOPS, "edge_ids": True, "layout": layout}
        body = json.dumps(request | {"seeds": {name: seeds} if self.typed else seeds})
        with urlopen(f"{self.url}/sample", body.encode(), timeout=60) as reply:
            return json.load(reply)

    def of(self, field: Any, key: str | Relation) -> Any:
        """Returns one type's share of a reply's field."""
        return field[key if isinstance(key, str) else ":".join(key)] if self.typed else field


def with_ids(pairs: Array) -> Array:
    return np.vstack([pairs, np.arange(pairs.shape[1])])


@pytest.fixture(scope="module", params=["cora", "cora typed", "facebook", "facebook typed"])
def graph(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Any:
    name, _, typed = request.param.partition(" ")
    csv, folder = REAL / name / "edges.csv", tmp_path_factory.mktemp(name)
    if not csv.exists():
        pytest.skip(f"{csv} is absent")
    pairs = np.loadtxt(csv, np.int64, delimiter=",", skiprows=1).T
    count = int(pairs.max()) + 1
    if typed:
        # Even nodes have type a and odd ones type b. The edges keep the file's one direction.
        nodes = {"a": (count + 1) // 2, "b": count // 2}
        flags, edges = [f"--num-nodes={kind}={n}" for kind, n in nodes.items()], {}
        for src, dst in np.ndindex(2, 2):
            relation = ("ab"[src], "to", "ab"[dst])
            chosen = pairs[:, (pairs[0] % 2 == src) & (pairs[1] % 2 == dst)] // 2
            edges[relation] = with_ids(chosen)
            path = stored(folder / f"{src}{dst}.npy", chosen)
            flags.append(f"--edges={':'.join(relation)}={path}")
    else:
        forward = with_ids(pairs)
        nodes = {PLAIN[0]: count}
        edges = {PLAIN: np.hstack([forward, forward[[1, 0, 2]][:, pairs[0] != pairs[1]]])}
        flags = [f"--edges={csv}", "--undirected", f"--num-nodes={count}"]
    subprocess.run([HOPFEED, "import", folder / "graph", *flags], check=True)
    with served(HOPFEED, folder / "graph") as url:
        yield Graph(url, nodes, edges, bool(typed))


def triples(*columns: Any) -> list[tuple[int, ...]]:
    return sorted(zip(*(np.asarray(column).tolist() for column in columns), strict=True))


def test_blocks_equal_dgl(graph: Graph) -> None:
    import dgl

    ends = {r: (torch.tensor(e[0]), torch.tensor(e[1])) for r, e in graph.edges.items()}
    theirs = dgl.heterograph(ends, graph.nodes)
    sampler = dgl.dataloading.NeighborSampler([-1] * HOPS, fused=False)
    compared = 0
    for name, seeds in graph.seed_sets():
        ours = graph.sample(name, seeds, "blocks")
        *_, blocks = sampler.sample_blocks(theirs, {name: torch.tensor(seeds)})
        for block, our_block in zip(blocks, ours["blocks"], strict=True):
            for relation, edges in graph.edges.items():
                lists = graph.of(our_block, relation)
                src, dst = (np.array(graph.of(ours["nodes"], end), int) for end in relation[::2])
                their_src = block.srcnodes[relation[0]].data[dgl.NID]
                their_dst = block.dstnodes[relation[2]].data[dgl.NID]
                assert triples(src[: lists["num_src"]]) == triples(their_src)
                assert triples(dst[: lists["num_dst"]]) == triples(their_dst)
                targets = np.repeat(dst[: lists["num_dst"]], np.diff(lists["indptr"]))
                u, v = block.edges(etype=relation)
                ids = edges[2][block.edges[relation].data[dgl.EID].numpy()]
                want = triples(their_src[u], their_dst[v], ids)
                assert triples(src[lists["indices"]], targets, lists["edge_ids"]) == want
                compared += len(want)
    assert compared > 1000


def test_subgraphs_equal_pyg(graph: Graph) -> None:
    from torch_geometric.data import HeteroData
    from torch_geometric.loader import NeighborLoader

    data = HeteroData()
    for name, count in graph.nodes.items():
        data[name].num_nodes = count
    for relation, edges in graph.edges.items():
        data[relation].edge_index = torch.tensor(edges[:2]).contiguous()
    compared = 0
    for name, seeds in graph.seed_sets():
        ours = graph.sample(name, seeds, "subgraph")
        inputs = (name, torch.tensor(seeds))
        (theirs,) = NeighborLoader(data, [-1] * HOPS, inputs, batch_size=len(seeds))
        for kind in graph.nodes:
            assert triples(graph.of(ours["nodes"], kind)) == triples(theirs[kind].n_id)
            assert graph.of(ours["num_sampled_nodes"], kind) == theirs[kind].num_sampled_nodes
        for relation, edges in graph.edges.items():
            assert graph.of(ours["num_sampled_edges"], relation) == (
                theirs[relation].num_sampled_edges
            )
            src, dst = (np.array(graph.of(ours["nodes"], end), int) for end in relation[::2])
            u, v = graph.of(ours["edge_index"], relation)
            want = triples(*edges[:, theirs[relation].e_id.numpy()])
            assert triples(src[u], dst[v], graph.of(ours["edge_ids"], relation)) == want
            compared += len(want)
    assert compared > 1000
