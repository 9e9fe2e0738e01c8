"""DGL's own loader is the oracle wherever a batch is not random."""

import os
import pickle

import dgl
import numpy as np
import pytest
import torch
from dgl.dataloading import (
    LaborSampler,
    MultiLayerFullNeighborSampler,
    NeighborSampler,
    ShaDowKHopSampler,
    as_edge_prediction_sampler,
    negative_sampler,
)
from support import REFERENCE, assert_drawn_alike, is_shared, linux_only, real_graph, segments_of

import hopfeed
from hopfeed.dgl import ClusterGCNSampler, DataLoader, PinSAGESampler

pytestmark = pytest.mark.filterwarnings("ignore:hopfeed. the batches hold the links", "ignore:Dataloader CPU")


@pytest.fixture(scope="module")
def graph():
    torch.manual_seed(0)
    g = dgl.graph(tuple(torch.randint(200, (2, 900))), num_nodes=200)
    g.ndata.update(feat=torch.rand(200, 3), label=torch.randint(4, (200,)))
    g.edata["w"] = (torch.rand(900) < 0.5).float()
    return g


@pytest.fixture(scope="module")
def hetero():
    torch.manual_seed(0)
    users, items = torch.randint(50, (200,)), torch.randint(70, (200,))
    edges = {
        ("user", "buys", "item"): (users, items),
        ("item", "sold", "user"): (items, users),
        ("shop", "lists", "item"): (items % 5, items),
    }
    g = dgl.heterograph(edges)
    g.nodes["user"].data["feat"], g.nodes["item"].data["feat"] = torch.rand(50, 2), torch.rand(70, 5)
    g.edges["buys"].data["price"] = torch.rand(200)
    return g


def canonical(block):
    """Returns a block in a form that does not depend on the order of its nodes and edges."""

    def by_id(frame, key):
        return {
            name: (rows.dtype, sorted(zip(frame[key].tolist(), rows.tolist(), strict=True)))
            for name, rows in frame.items()
        }

    form = {"idtype": block.idtype}
    for name in block.srctypes:
        src, dst = block.srcnodes[name].data, block.dstnodes[name].data
        assert torch.equal(src[dgl.NID][: block.num_dst_nodes(name)], dst[dgl.NID])
        form[name] = by_id(src, dgl.NID), by_id(dst, dgl.NID)
    for kind in block.canonical_etypes:
        src, dst = block.edges(etype=kind)
        ends = {"src": block.srcnodes[kind[0]].data[dgl.NID][src], "dst": block.dstnodes[kind[2]].data[dgl.NID][dst]}
        form[kind] = by_id({**block.edges[kind].data, **ends}, dgl.EID)
    return form


def lists(nodes):
    if isinstance(nodes, dgl.DGLGraph):
        ends = [torch.stack(nodes.edges(etype=kind)).tolist() for kind in nodes.canonical_etypes]
        return lists(nodes.ndata[dgl.NID]), ends, sorted(nodes.edata)
    return {name: ids.tolist() for name, ids in nodes.items()} if isinstance(nodes, dict) else nodes.tolist()


def assert_same(g, seeds, sampler, source=None):
    mine = DataLoader(g if source is None else source, seeds, sampler, batch_size=16)
    dgls = dgl.dataloading.DataLoader(g, seeds, sampler, batch_size=16)
    assert len(mine) == len(dgls)
    batches = []
    for loader in iter(mine), iter(dgls):
        torch.manual_seed(0)  # for the negatives
        batches.append(list(loader))
    for (inputs, *outputs, blocks), (_, *their_outputs, their_blocks) in zip(*batches, strict=True):
        if isinstance(blocks, dgl.DGLGraph):
            blocks, their_blocks = [blocks], [their_blocks]
        assert lists(inputs) == lists(blocks[0].srcdata[dgl.NID])
        assert list(map(lists, outputs)) == list(map(lists, their_outputs))
        assert [canonical(block) for block in blocks] == [canonical(block) for block in their_blocks]


@pytest.mark.parametrize("fanouts", [[-1, -1], [0, -1], [-1, 0, -1]], ids=str)
def test_blocks_equal_dgls(graph, fanouts):
    assert_same(graph, torch.arange(60, 20, -1), NeighborSampler(fanouts, fused=False))


def test_a_subgraphs_blocks_hold_its_own_ids_not_its_parents(graph):
    assert_same(graph.subgraph(torch.arange(100, 200)), torch.arange(40), NeighborSampler([-1, -1], fused=False))


def test_typed_blocks_equal_dgls(hetero):
    fanouts = [{"buys": -1, "sold": 0, "lists": -1}, -1]
    assert_same(hetero, {"user": torch.arange(40)}, NeighborSampler(fanouts, fused=False))
    assert_same(
        hetero, {"item": torch.arange(20), "user": torch.arange(9)}, MultiLayerFullNeighborSampler(2, fused=False)
    )


def test_a_served_graphs_blocks_equal_dgls(graph, hetero, tmp_path):
    for g, seeds in (graph, torch.arange(40)), (hetero, {"user": torch.arange(40)}):
        folder = hopfeed.save(tmp_path / "g", g.formats("csc"), overwrite=True)
        for sampler in NeighborSampler([-1, -1], fused=False), ShaDowKHopSampler([-1]):
            assert_same(g, seeds, sampler, folder)


def test_int32_csc_and_other_forms_of_arguments(graph, hetero):
    seeds = torch.arange(40)
    assert_same(graph.int(), seeds.int(), NeighborSampler([-1, -1], fused=False))
    assert_same(graph, seeds, NeighborSampler(torch.tensor([0, -1]), fused=False), graph.formats("csc"))
    assert_same(graph, {"_N": seeds}, NeighborSampler([{"_E": -1}], fused=False))
    assert_same(hetero, {"item": seeds}, NeighborSampler([torch.tensor([-1])] * 2, fused=False))
    assert_same(hetero, {"item": seeds}, LaborSampler([-1, -1]))
    assert_same(graph, seeds, ShaDowKHopSampler([-1, 0]))


@pytest.mark.parametrize("inner", [MultiLayerFullNeighborSampler(2, fused=False), ShaDowKHopSampler([-1])], ids=type)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"exclude": "self", "negative_sampler": negative_sampler.Uniform(2), "prefetch_labels": ["w"]},
        {"exclude": "reverse_id", "reverse_eids": torch.arange(900).flip(0)},
        {"exclude": lambda edges: torch.arange(0, 900, 3)},
    ],
    ids=lambda options: ",".join(options),
)
def test_edge_prediction_equals_dgls(graph, inner, options):
    assert_same(graph, torch.arange(40), as_edge_prediction_sampler(inner, **options))


def test_typed_edge_prediction_equals_dgls(hetero):
    options = {"reverse_etypes": {"buys": "sold"}, "negative_sampler": negative_sampler.Uniform(1)}
    sampler = as_edge_prediction_sampler(NeighborSampler([-1, -1], fused=False), "reverse_types", **options)
    assert_same(hetero, {"lists": torch.arange(9), "buys": torch.arange(30)}, sampler)
    with pytest.warns(UserWarning, match="turned round"):
        DataLoader(hetero, {"buys": torch.arange(30)}, as_edge_prediction_sampler(NeighborSampler([2])))


def test_edge_prediction_on_a_served_split(client):
    sampler = as_edge_prediction_sampler(NeighborSampler([-1]), "self", negative_sampler=negative_sampler.Uniform(3))
    _, positive, negative, (block,) = next(iter(DataLoader(client, "valid_links", sampler, batch_size=8)))
    assert (positive.num_edges(), negative.num_edges()) == (8, 24)
    assert torch.equal(positive.ndata[dgl.NID], block.dstdata[dgl.NID])
    assert block.num_edges() and not block.has_edges_between(*positive.edges()).any()


def test_labor_shares_neighbours_and_a_mask_hides_edges(graph):
    complete = dgl.graph(tuple(torch.cartesian_prod(torch.arange(200), torch.arange(20)).T))
    inputs, _, (block,) = next(iter(DataLoader(complete, range(20), LaborSampler([5]), batch_size=20)))
    assert block.num_edges() == 100 and len(inputs) <= 25
    masked = graph.clone()
    masked.edata["kept"] = graph.edata["w"] > 0
    *_, (block,) = next(iter(DataLoader(masked, range(200), NeighborSampler([-1], mask="kept"), batch_size=200)))
    assert sorted(block.edata[dgl.EID].tolist()) == masked.edata["kept"].nonzero().flatten().tolist()


def test_the_graphs_columns_are_read_as_they_are_now(graph):
    g = graph.clone()
    g.ndata["feat"] = torch.zeros(200, 2)
    loader = DataLoader(g, range(9), NeighborSampler([2], prefetch_node_feats=["feat"]), batch_size=9)
    g.ndata["feat"].numpy()[:] = 1
    g.ndata["learnt"] = torch.zeros(200, requires_grad=True)
    for each in loader, DataLoader(g, range(9), NeighborSampler([2])):
        inputs, _, (block,) = next(iter(each))
        assert block.srcdata["feat"].unique().tolist() == [1]
    block.srcdata["learnt"].sum().backward()
    assert g.ndata["learnt"].grad.nonzero().flatten().tolist() == sorted(inputs.tolist())


def test_a_sampler_beyond_hopfeed_runs_in_dgls_own_loader(graph):
    with pytest.warns(UserWarning, match="DGL's own loader runs LaborSampler with importance"):
        loader = DataLoader(graph, torch.arange(9), LaborSampler([2], importance_sampling=1))
    assert "edge_weights" in next(iter(loader))[2][0].edata


def test_edge_ids_are_right_also_after_going_unread(graph, monkeypatch):
    g = dgl.graph(graph.edges(), num_nodes=200)
    loader = DataLoader(g, torch.arange(200) % 7, NeighborSampler([2, 2]), batch_size=10, shuffle=True, num_workers=1)
    asked, send = [], loader._request.send
    monkeypatch.setattr(loader._request, "send", lambda *given: asked.append(given[1]["edge_ids"]) or send(*given))
    for number, (*_, blocks) in enumerate(loader):
        for block in blocks:
            dgl.nn.SAGEConv(1, 1, "mean")(block.to("cpu"), torch.ones(block.num_src_nodes(), 1))
        for block in pickle.loads(pickle.dumps(blocks)) if number in (12, 13, 19) else []:
            src, dst = (block.srcdata[dgl.NID][end].tolist() for end in block.edges())
            assert [end.tolist() for end in g.find_edges(block.edata[dgl.EID])] == [src, dst]
    assert asked[0] and not asked[12] and all(asked[-4:])


def test_the_last_fanout_is_the_seeds():
    complete = dgl.graph(tuple(torch.cartesian_prod(torch.arange(20), torch.arange(20)).T))
    *_, blocks = next(iter(DataLoader(complete, [0], NeighborSampler([2, 7]), edge_ids=False)))
    assert dgl.EID not in blocks[0].edata
    assert [block.in_degrees().unique().tolist() for block in blocks] == [[2], [7]]


def test_repeated_seeds_are_kept_each_with_its_edges(graph):
    seeds = torch.tensor([8, 3, 8, 5])
    inputs, outputs, blocks = next(iter(DataLoader(graph, seeds, NeighborSampler([-1, -1]), batch_size=4)))
    assert torch.equal(outputs, seeds) and torch.equal(blocks[-1].dstdata["label"], graph.ndata["label"][seeds])
    conv = dgl.nn.SAGEConv(3, 3, "mean")
    expected = conv(graph, conv(graph, graph.ndata["feat"]))[seeds]
    torch.testing.assert_close(conv(blocks[1], conv(blocks[0], graph.ndata["feat"][inputs])), expected)


@linux_only
def test_features_stay_in_shared_memory_which_is_recycled(plain):
    with hopfeed.open(plain) as client:
        loader = DataLoader(client, "train", NeighborSampler([8, 8]), batch_size=100, num_workers=2)
        shared = [is_shared(blocks[0].srcdata["feat"].numpy()) for _ in range(10) for *_, blocks in loader]
        assert all(shared[len(loader) :]) and segments_of(client._server.pid) < 10


def test_prefetching_weights_and_ranks(graph, client, monkeypatch):
    *_, blocks = next(iter(DataLoader(graph, range(50), NeighborSampler([3], prob="w"), batch_size=50)))
    assert blocks[0].edata["w"].unique().tolist() == [1]
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "3")
    loader = DataLoader(
        client, "train", NeighborSampler([3, 2], prefetch_node_feats=["feat"]), use_ddp=True, batch_size=50
    )
    inputs, outputs, blocks = next(iter(loader))
    assert len(loader) == 4 and set(blocks[0].srcdata) == {dgl.NID, "feat"}
    assert np.array_equal(blocks[0].srcdata["feat"], client.pull("feat", inputs))
    assert np.array_equal(blocks[-1].dstdata["label"], client.pull("label", outputs))


@pytest.mark.parametrize(
    ("sampler", "options", "message"),
    [
        (as_edge_prediction_sampler(NeighborSampler([2])), {}, "named split"),
        (NeighborSampler([2], edge_dir="out"), {}, "edge_dir"),
        (NeighborSampler([2]), {"collate_fn": print}, "collate_fn"),
    ],
)
def test_what_is_not_honoured_is_refused(client, sampler, options, message):
    with pytest.raises(TypeError, match=message):
        DataLoader(client, [1], sampler, **options)


class SAGE(torch.nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.first, self.second = dgl.nn.SAGEConv(features, 64, "mean"), dgl.nn.SAGEConv(64, classes, "mean")

    def forward(self, blocks):
        hidden = self.first(blocks[0], blocks[0].srcdata["feat"]).relu()
        return self.second(blocks[1], torch.nn.functional.dropout(hidden, 0.5, self.training))


@pytest.mark.parametrize("name", REFERENCE)
def test_dgls_graphsage_reaches_the_reference_accuracy(name, tmp_path):
    edges, columns, splits = real_graph(name)
    batch_size, epochs, reference = REFERENCE[name]
    scores = []
    with hopfeed.open(
        hopfeed.save(tmp_path / name, edges, node_data=columns, splits=splits, undirected=True)
    ) as client:
        *_, test = next(iter(DataLoader(client, "test", MultiLayerFullNeighborSampler(2), batch_size=10**6)))
        for seed in range(int(os.environ.get("SEEDS", 5))):
            torch.manual_seed(seed)
            model = SAGE(columns["feat"].shape[1], int(columns["label"].max()) + 1)
            optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
            loader = DataLoader(client, "train", NeighborSampler([10, 10]), batch_size=batch_size, shuffle=True)
            for _ in range(epochs):
                for *_, blocks in loader:
                    optimizer.zero_grad()
                    torch.nn.functional.cross_entropy(model(blocks), blocks[-1].dstdata["label"]).backward()
                    optimizer.step()
            scores.append((model.eval()(test).argmax(1) == test[-1].dstdata["label"]).float().mean().item())
    print(f"DGL on {name}: {100 * np.mean(scores):.1f} ± {100 * np.std(scores, ddof=1):.1f}")
    assert np.mean(scores) > reference - 0.015


def assert_induced(g, sub):
    theirs = g.subgraph(sub.ndata[dgl.NID])
    assert canonical(sub) == canonical(theirs)


@pytest.mark.parametrize(("mode", "budget"), [("node", 40), ("edge", 20), ("walk", (10, 3))])
def test_graphsaint_draws_as_dgls(graph, mode, budget):
    dgl.seed(0)
    torch.manual_seed(0)
    sampler, draws = dgl.dataloading.SAINTSampler(mode, budget), 300
    mine = list(DataLoader(graph, torch.arange(2 * draws), sampler, batch_size=2))
    assert_induced(graph, mine[0])
    assert_drawn_alike([each.ndata[dgl.NID] for each in mine], [sampler.sampler(graph) for _ in range(draws)], 200)


def test_clusters_cover_the_graph(graph):
    batches = list(DataLoader(graph, torch.arange(10), ClusterGCNSampler(graph, 10), batch_size=4, shuffle=True))
    assert sorted(torch.cat([each.ndata[dgl.NID] for each in batches]).tolist()) == list(range(200))
    assert len(batches) == 3
    assert_induced(graph, batches[0])


def test_pinsage_visits_as_dgls(hetero):
    dgl.seed(0)
    torch.manual_seed(0)
    arguments, seeds = (hetero, "item", "user", 3, 0.4, 20000, 5), torch.tensor([3, 1, 4])
    mine, dgls = PinSAGESampler(*arguments)(seeds), dgl.sampling.PinSAGESampler(*arguments[:-1], 70)(seeds)
    assert (mine.canonical_etypes, mine.num_nodes(), mine.num_edges()) == (dgls.canonical_etypes, 70, 15)
    visits, theirs = mine.edata["weights"], dgls.edata["weights"]
    assert visits.dtype == theirs.dtype
    assert ((visits - theirs[dgls.edge_ids(*mine.edges())]).abs() < 8 * visits.sqrt()).all()
    best = dgl.sampling.select_topk(dgls, 5, "weights").edata["weights"]
    assert visits.sum() / best.sum() == pytest.approx(1, abs=0.02)


def test_an_epoch_on_a_live_graph_keeps_its_version(tmp_path):
    hopfeed.save(tmp_path / "g", ([0, 1], [1, 2]))
    with hopfeed.open(tmp_path / "g", state=tmp_path / "state", live=True) as client:
        loader = DataLoader(client, torch.tensor([1, 2]), MultiLayerFullNeighborSampler(1), prefetch=1)
        running = iter(loader)
        client.update(edges={"pairs": [[7, 2]]}, create_nodes=True)
        seen = [
            [(ids.tolist(), blocks[0].edata[dgl.EID].tolist()) for ids, _, blocks in each] for each in (running, loader)
        ]
        assert seen == [[([1, 0], [0]), ([2, 1], [1])], [([1, 0], [0]), ([2, 1, 7], [1, 2])]]
