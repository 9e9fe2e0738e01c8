"""ShaDow, HGT, Cluster-GCN, GraphSAINT and PageRank beside PyG's, most of which need torch-sparse or numba."""

import os

import numpy as np
import pytest
import torch
import torch_geometric.loader as theirs
from support import assert_drawn_alike, real_graph
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GraphConv
from torch_geometric.utils import degree, get_ppr, subgraph, to_undirected

import hopfeed
import hopfeed.pyg as ours

BUYS, SOLD = ("user", "buys", "item"), ("item", "sold", "user")


@pytest.fixture
def data():
    torch.manual_seed(0)
    edges = to_undirected(torch.randint(200, (2, 600)))
    count = edges.shape[1]
    return Data(torch.rand(200, 3), edges, torch.rand(count, 2), torch.randint(4, (200,)), id=torch.arange(200))


def edges_of(batch):
    return sorted(zip(*batch.id[batch.edge_index].tolist(), batch.edge_attr.tolist(), strict=True))


def assert_induced(data, batch):
    edges, rows = subgraph(batch.id, data.edge_index, data.edge_attr)
    assert edges_of(batch) == sorted(zip(*edges.tolist(), rows.tolist(), strict=True))
    assert torch.equal(batch.x, data.x[batch.id])


def test_each_loader_gives_induced_subgraphs(data):
    for loader in (
        ours.ShaDowKHopSampler(data, 2, 3, torch.tensor([7])),
        ours.ClusterLoader(ours.ClusterData(data, 8), batch_size=3),
        ours.GraphSAINTNodeSampler(data, 30),
        ours.GraphSAINTEdgeSampler(data, 30, sample_coverage=1),
    ):
        batch = next(iter(loader))
        assert batch.num_edges > 0
        assert_induced(data, batch)
    assert (batch.node_norm.shape, batch.edge_norm.shape) == ((batch.num_nodes,), (batch.num_edges,))


def test_shadow_equals_pygs_with_every_neighbour(data, tmp_path):
    pytest.importorskip("torch_sparse")
    roots = torch.tensor([5, 9, 5, 70, 3])
    with hopfeed.open(hopfeed.save(tmp_path / "graph", data)) as client:
        for source in data, client:
            mine = ours.ShaDowKHopSampler(source, 2, 99, roots, batch_size=3)
            for batch, pygs in zip(mine, theirs.ShaDowKHopSampler(data, 2, 99, roots, batch_size=3), strict=True):
                assert torch.equal(batch.ptr, pygs.ptr) and torch.equal(batch.batch, pygs.batch)
                assert torch.equal(batch.id[batch.root_n_id], pygs.id[pygs.root_n_id]) and torch.equal(batch.y, pygs.y)
                assert torch.equal(batch.x, data.x[batch.id]) and batch.num_graphs == pygs.num_graphs
                assert torch.equal(*batch.batch[batch.edge_index])
                assert [each[:2] for each in edges_of(batch)] == [each[:2] for each in edges_of(pygs)]


def test_hgt_draws_as_pygs():
    pytest.importorskip("torch_sparse")
    torch.manual_seed(0)
    graph = HeteroData()
    graph["user"].x, graph["item"].x = torch.rand(50, 2), torch.rand(70, 5)
    graph[BUYS].edge_index = torch.stack([torch.randint(50, (400,)), torch.randint(70, (400,))])
    graph[SOLD].edge_index = graph[BUYS].edge_index.flip(0)
    arguments = graph, {"user": [3, 9], "item": [8, 6]}, ("user", torch.arange(4).repeat(400))
    mine, pygs = (list(side.HGTLoader(*arguments, batch_size=4)) for side in (ours, theirs))
    for key in "user", "item":
        assert mine[0][key].x.shape == pygs[0][key].x.shape
        assert_drawn_alike([each[key].n_id for each in mine], [each[key].n_id for each in pygs], 70)
    inside = graph.subgraph({key: mine[0][key].n_id for key in ("user", "item")})
    assert mine[0].num_edges == inside.num_edges and mine[0]["user"].batch_size == 4


def test_graphsaints_walks_and_normalization_are_pygs(data):
    pytest.importorskip("torch_sparse")
    how = {"batch_size": 12, "walk_length": 2, "num_steps": 300, "sample_coverage": 400, "log": False}
    mine, pygs = list(ours.GraphSAINTRandomWalkSampler(data, **how)), theirs.GraphSAINTRandomWalkSampler(data, **how)
    assert_drawn_alike([each.id for each in mine], [each.id for each in pygs], 200)
    batch = mine[0]
    assert_induced(data, batch)
    assert (batch.node_norm / pygs.node_norm[batch.id]).median() == pytest.approx(1, abs=0.05)
    # PyG divides the count of an edge's source, where the paper has its destination: its factor is the reverse edge's.
    ids = {pair: number for number, pair in enumerate(zip(*data.edge_index.tolist(), strict=True))}
    reverse = [ids[dst, src] for src, dst in batch.id[batch.edge_index].T.tolist()]
    assert (batch.edge_norm / pygs.edge_norm[reverse]).log().abs().median() < 0.15


def test_clusters_cover_the_graph_and_keep_as_many_edges_as_pygs(data):
    mine = list(ours.ClusterLoader(ours.ClusterData(data, 8), shuffle=True))
    assert sorted(torch.cat([each.id for each in mine]).tolist()) == list(range(200))
    pygs = theirs.ClusterLoader(theirs.ClusterData(data, 8, log=False))
    assert sum(each.num_edges for each in mine) > 0.9 * sum(each.num_edges for each in pygs)


def test_pagerank_is_pygs_within_its_error(data):
    target, eps = torch.tensor([7, 3, 150]), 1e-5

    def scores(ppr):
        return torch.sparse_coo_tensor(*ppr(data.edge_index, 0.2, eps, target, 200), (200, 200)).to_dense()

    mine, highest = scores(ours.get_ppr), ours.get_ppr(data.edge_index, 0.2, eps, target, topk=4)[1]
    assert mine.sum() > 2.9 and torch.equal(highest, mine[target].topk(4).values.flatten())
    pytest.importorskip("numba")
    assert ((mine - scores(get_ppr)).abs() <= eps * degree(data.edge_index[0], 200)).all()


class Model(torch.nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.first, self.second = GraphConv(features, 64), GraphConv(64, classes)

    def forward(self, batch):
        """Takes each node's mean: over its whole list with GraphSAINT's normalization, else over the batch."""
        edges = batch.edge_index
        weights = batch.edge_norm * batch.mean if "edge_norm" in batch else 1 / degree(edges[1])[edges[1]]
        hidden = torch.nn.functional.dropout(self.first(batch.x, edges, weights).relu(), 0.5, self.training)
        return self.second(hidden, edges, weights)


LOADERS = {
    "ShaDow": lambda side, data: side.ShaDowKHopSampler(data, 2, 5, data.train, batch_size=32, shuffle=True),
    "Cluster-GCN": lambda side, data: side.ClusterLoader(
        side.ClusterData(data, 20, log=False, keep_inter_cluster_edges=True), batch_size=4, shuffle=True
    ),
    "GraphSAINT": lambda side, data: side.GraphSAINTRandomWalkSampler(data, 300, 2, 5, 50, log=False),
}


@pytest.mark.parametrize("name", LOADERS)
def test_each_loader_reaches_pygs_accuracy(name):
    pytest.importorskip("torch_sparse")
    edges, columns, splits = real_graph("cora")
    data = Data(torch.from_numpy(columns["feat"]), to_undirected(torch.from_numpy(edges)))
    data.y, data.train = torch.from_numpy(columns["label"]), torch.zeros(data.num_nodes, dtype=torch.bool)
    data.train[splits["train"]], data.mean = True, 1 / degree(data.edge_index[1])[data.edge_index[1]]
    scores = {ours: [], theirs: []}
    for seed in range(int(os.environ.get("SEEDS", 5))):
        for side, its in scores.items():
            torch.manual_seed(seed)
            model, loader = Model(data.num_features, 7), LOADERS[name](side, data)
            optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
            for batch in (batch for _ in range(10) for batch in loader):
                out = model(batch)[batch.root_n_id] if "root_n_id" in batch else model(batch)
                losses = torch.nn.functional.cross_entropy(out, batch.y, reduction="none")
                weights = batch.train * getattr(batch, "node_norm", 1.0) if len(out) == len(batch.x) else losses * 0 + 1
                optimizer.zero_grad()
                ((losses * weights).sum() / weights.sum()).backward()
                optimizer.step()
            its.append((model.eval()(data).argmax(1) == data.y)[splits["test"]].float().mean().item())
    print(
        name, *(f"{side.__name__} {100 * np.mean(its):.1f} ± {100 * np.std(its):.1f}" for side, its in scores.items())
    )
    assert np.mean(scores[ours]) > np.mean(scores[theirs]) - 0.02
