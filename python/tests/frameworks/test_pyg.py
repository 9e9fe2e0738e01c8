"""PyG's own loaders are the oracle wherever a batch is not random."""

import os
import tempfile

import numpy as np
import pytest
import torch
import torch_geometric.loader as theirs
from support import REFERENCE, real_graph
from torch_geometric import seed_everything
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import GraphSAGE
from torch_geometric.sampler import NegativeSampling

import hopfeed
import hopfeed.pyg as ours

BUYS, SOLD, FOLLOWS = ("user", "buys", "item"), ("item", "sold", "user"), ("user", "follows", "user")


@pytest.fixture(scope="module")
def data():
    torch.manual_seed(0)
    return Data(
        x=torch.rand(200, 3),
        y=torch.randint(4, (200,)),
        train_mask=torch.rand(200) < 0.2,
        born=torch.randint(10, (200,)),
        edge_index=torch.randint(200, (2, 900)),
        edge_attr=torch.rand(900, 2),
        edge_time=torch.randint(10, (900,)),
        title="whole graph",
    )


@pytest.fixture(scope="module")
def hetero():
    torch.manual_seed(0)
    graph = HeteroData()
    graph["user"].x, graph["user"].y, graph["item"].x = torch.rand(50, 2), torch.arange(50), torch.rand(70, 5)
    graph[BUYS].edge_index = torch.stack([torch.randint(50, (200,)), torch.randint(70, (200,))])
    graph[BUYS].edge_attr = torch.rand(200, 1)
    graph[SOLD].edge_index, graph[FOLLOWS].edge_index = graph[BUYS].edge_index.flip(0), torch.randint(50, (2, 90))
    return graph


def canonical(batch):
    """Returns a batch's attributes in a form that does not depend on the order within a hop."""
    form = {}

    def names(store):
        return list(zip(store.n_id.tolist(), store.get("batch", store.n_id).tolist(), strict=True))

    for store in batch.stores:
        ends = (batch[store._key[0]], batch[store._key[2]]) if isinstance(store._key, tuple) else (store, store)
        for key, value in store.items():
            if key in ("edge_index", "edge_label_index"):
                src, dst = ([names(end)[i] for i in row] for end, row in zip(ends, value.tolist(), strict=True))
                pairs = list(zip(src, dst, strict=True))
                plain = sorted(zip(store.e_id.tolist(), pairs, strict=True)) if key == "edge_index" else pairs
            elif key in ("n_id", "x", "y", "born", "train_mask", "batch"):
                plain = sorted(zip(names(store), value.tolist(), strict=True))
            elif key in ("e_id", "edge_attr", "edge_time"):
                plain = sorted(zip(store.e_id.tolist(), value.tolist(), strict=True))
            else:
                plain = value.tolist() if torch.is_tensor(value) else value
            if key != "num_nodes":
                form[store._key, key] = getattr(value, "dtype", None), plain
        if "batch_size" in store:
            form["seeds"] = store.n_id[: store.batch_size].tolist()
    return form


def assert_same(kind, *arguments, **options):
    mine, pygs = (getattr(library, kind)(*arguments, batch_size=16, **options) for library in (ours, theirs))
    assert (len(mine), len(mine.dataset), mine.batch_size) == (len(pygs), len(pygs.dataset), pygs.batch_size)
    for got, expected in zip(mine, pygs, strict=True):
        assert type(got) is type(expected) and canonical(got) == canonical(expected)


SEEDS, TIMES = torch.arange(60, 20, -1), torch.arange(40) % 10


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"input_nodes": SEEDS, "drop_last": True},
        {"input_nodes": torch.arange(200) % 7 == 0},
        {"input_nodes": SEEDS, "disjoint": True},
        {"input_nodes": SEEDS, "time_attr": "born"},
        {"input_nodes": SEEDS, "time_attr": "edge_time", "input_time": TIMES},
    ],
    ids=lambda options: ",".join(options),
)
@pytest.mark.parametrize("fanouts", [[-1, -1], [-1, 0]], ids=str)
def test_node_batches_equal_pygs(data, fanouts, options):
    assert_same("NeighborLoader", data, fanouts, **options)


@pytest.mark.parametrize("input_nodes", ["item", ("user", SEEDS % 50)], ids=["type", "ids"])
def test_typed_node_batches_equal_pygs(hetero, input_nodes):
    assert_same("NeighborLoader", hetero, {BUYS: [-1, 0], SOLD: [0, -1], FOLLOWS: [-1, -1]}, input_nodes)


def test_link_batches_equal_pygs_and_exclude_nothing(data, hetero):
    assert_same("LinkNeighborLoader", data, [-1, -1], data.edge_index[:, :40], TIMES.float())
    assert_same("LinkNeighborLoader", hetero, [-1], BUYS)
    assert_same("LinkNeighborLoader", hetero, [-1], (FOLLOWS, hetero[FOLLOWS].edge_index[:, :20]))
    batch = next(iter(ours.LinkNeighborLoader(data, [-1], batch_size=9, exclude=True)))
    assert batch.num_edges and not set(batch.input_id.tolist()) & set(batch.e_id.tolist())


def test_unequal_fanouts_start_at_the_seeds():
    complete = Data(edge_index=torch.cartesian_prod(torch.arange(20), torch.arange(20)).T, num_nodes=20)
    batch = next(iter(ours.NeighborLoader(complete, [2, 7])))
    assert batch.num_sampled_edges == [2, 7 * batch.num_sampled_nodes[1]] and (batch.edge_index[1] == 0).sum() == 2


def test_repeated_seeds_are_kept_each_with_its_edges(data):
    batch = next(iter(ours.NeighborLoader(data, [-1, 2], torch.tensor([8, 3, 8, 5]), batch_size=4)))
    assert (batch.n_id[:4].tolist(), batch.batch_size, batch.num_sampled_nodes[0]) == ([8, 3, 8, 5], 4, 4)
    assert torch.equal(batch.x, data.x[batch.n_id]) and torch.equal(batch.edge_attr, data.edge_attr[batch.e_id])
    assert torch.equal(batch.n_id[batch.edge_index], data.edge_index[:, batch.e_id])
    degrees = torch.bincount(data.edge_index[1])[[8, 3, 8, 5]]
    assert torch.equal(torch.bincount(batch.edge_index[1, : batch.num_sampled_edges[0]]), degrees)
    assert sum(batch.num_sampled_edges) == batch.num_edges


def test_induced_recent_and_weighted(data):
    batch = next(iter(ours.NeighborLoader(data, [3], batch_size=30, subgraph_type="induced")))
    assert sorted(batch.e_id.tolist()) == torch.isin(data.edge_index, batch.n_id).all(0).nonzero().flatten().tolist()
    timed = {"time_attr": "edge_time", "input_time": TIMES, "temporal_strategy": "last"}
    mine, pygs = (next(iter(each.NeighborLoader(data, [2], SEEDS, batch_size=40, **timed))) for each in (ours, theirs))
    assert sorted(mine.edge_time.tolist()) == sorted(pygs.edge_time.tolist())
    batch = next(iter(ours.NeighborLoader(data, [9], batch_size=200, weight_attr="edge_time")))
    assert batch.edge_time.min() == 1


@pytest.mark.parametrize("count", [40, 5000])
def test_binary_negatives_draw_both_ends(data, count):
    pairs, labels = data.edge_index.repeat(1, 6)[:, :count], torch.arange(count) % 3
    options = {"batch_size": 40, "neg_sampling_ratio": 1.5, "shuffle": True, "seed": 1}
    batch = next(iter(ours.LinkNeighborLoader(data, [2], pairs, labels, **options)))
    ends = batch.n_id[batch.edge_label_index]
    assert ends.shape == (2, 100) and torch.equal(ends[:, :40], pairs[:, batch.input_id])
    assert torch.equal(batch.edge_label, torch.cat([labels[batch.input_id] + 1, labels.new_zeros(60)]))
    assert not torch.isin(ends[0, 40:], ends[0, :40]).all()
    again = next(iter(ours.LinkNeighborLoader(data, [2], pairs, labels, **options)))
    assert canonical(again) == canonical(batch)


def test_triplets_follow_weights_and_times(data, hetero):
    weight = (torch.arange(70) < 5).float()
    loader = ours.LinkNeighborLoader(
        hetero, [2], BUYS, batch_size=16, neg_sampling=NegativeSampling("triplet", 3, dst_weight=weight)
    )
    batch = next(iter(loader))
    users, items = batch["user"], batch["item"]
    positives = torch.stack([users.n_id[users.src_index], items.n_id[items.dst_pos_index]])
    assert torch.equal(positives, hetero[BUYS].edge_index[:, :16])
    assert items.dst_neg_index.shape == (16, 3) and items.n_id[items.dst_neg_index].unique().tolist() == [0, 1, 2, 3, 4]
    timed = {"edge_label_time": TIMES, "time_attr": "born", "batch_size": 40}
    batch = next(iter(ours.LinkNeighborLoader(data, [2], data.edge_index[:, :40], neg_sampling="triplet", **timed)))
    assert (batch.born[batch.dst_neg_index] <= TIMES).all() and torch.equal(batch.seed_time, TIMES)
    batch = next(iter(ours.LinkNeighborLoader(data, [2], data.edge_index[:, :40], neg_sampling="binary", **timed)))
    assert torch.equal(batch.edge_label_time, TIMES.repeat(2)) and batch.batch.max() == 39
    assert (batch.born[batch.edge_label_index[:, 40:]] <= TIMES).all()


def test_a_served_data_set_with_splits(client, typed):
    batch = next(iter(ours.NeighborLoader(client, [3], "train", batch_size=8, transform=lambda each: each.to_dict())))
    assert np.array_equal(batch["x"], client.pull("feat", batch["n_id"])) and len(batch["y"]) == len(batch["x"])
    batch = next(iter(ours.NeighborLoader(typed, [3], ("user", "train"), node_attrs={"h": "item:feat"}, edge_attrs=[])))
    assert "h" in batch["item"] and "h" not in batch["user"] and "weight" not in batch[BUYS]
    options = {"batch_size": 8, "time_attr": "time", "neg_sampling": "binary"}
    batch = next(iter(ours.LinkNeighborLoader(client, [3], "valid_links", **options)))
    assert batch.edge_label.tolist() == [1] * 8 + [0] * 8


def test_a_splits_length_is_the_datasets(client):
    nodes, pairs = ours.NeighborLoader(client, [1], "train"), ours.LinkNeighborLoader(client, [1], "valid_links")
    assert (len(nodes.dataset), len(pairs.dataset)) == (len(nodes), len(pairs))


def test_usual_mistakes_are_explained(data, hetero):
    with pytest.raises(AttributeError, match="node_attrs="):
        del ours.NeighborLoader(data, [2]).data.x
    with pytest.raises(ValueError, match="a mask has 10 entries, but there are 200 nodes"):
        ours.NeighborLoader(data, [2], data.train_mask[:10])
    with pytest.raises(ValueError, match=r"\(\(src, relation, dst\), pairs\)"):
        ours.LinkNeighborLoader(hetero, [2], ("buys", hetero[BUYS].edge_index))
    with pytest.raises(ValueError, match=r"node-data x: .*\.float\(\)"):
        ours.NeighborLoader(Data(data.x.bfloat16(), data.edge_index), [2])


def test_a_killed_runs_import_is_removed_by_the_next(data, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "hopfeed-graph-killed").mkdir()
    (tmp_path / "hopfeed-graph-killed" / "claim").touch()
    loaders = [ours.NeighborLoader(data.clone(), [2]) for _ in range(2)]
    assert len(list(tmp_path.iterdir())) == 2 and not (tmp_path / "hopfeed-graph-killed").exists()
    del loaders
    assert not list(tmp_path.iterdir())


def test_text_ids_become_rows(tmp_path):
    folder = hopfeed.save(tmp_path / "g", (["b", "c"], ["a", "a"]), nodes=["c", "a", "b"])
    assert next(iter(ours.NeighborLoader(folder, [-1], ["a"]))).n_id.tolist() == [1, 2, 0]


def test_torchs_seed_decides_the_order_and_a_changed_graph_is_imported_again(data):
    def first(seed, graph=data):
        torch.manual_seed(seed)
        loader = ours.NeighborLoader(graph, [2], batch_size=9, shuffle=True, num_workers=3, persistent_workers=True)
        return loader, next(iter(loader))

    (one, a), (same, b), (_, c) = first(1), first(1), first(2)
    assert torch.equal(a.n_id, b.n_id) and not torch.equal(a.n_id[:9], c.n_id[:9]) and one.client is same.client
    copy = data.clone()
    kept = first(1, copy)
    copy.x += 1
    assert torch.equal(first(1, copy)[1].x, kept[1].x + 1)


@pytest.mark.parametrize(
    "options",
    [
        {"subgraph_type": "bidirectional"},
        {"sampler": range(3)},
        {"neighbor_sampler": object()},
        {"transform_sampler_output": print},
        {"collate_fn": print},
        {"temporal_strategy": "last"},
        {"input_time": TIMES},
        {"batchsize": 4},
    ],
    ids=lambda options: next(iter(options)),
)
def test_what_is_not_honoured_is_refused(client, options):
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        ours.NeighborLoader(client, [2], **options)


@pytest.mark.parametrize("graph", REFERENCE)
def test_pygs_graphsage_reaches_the_reference_accuracy(graph, tmp_path):
    edges, columns, splits = real_graph(graph)
    batch_size, epochs, reference = REFERENCE[graph]
    scores = []
    with hopfeed.open(
        hopfeed.save(tmp_path / graph, edges, node_data=columns, splits=splits, undirected=True)
    ) as client:
        test = next(iter(ours.NeighborLoader(client, [-1, -1], "test", batch_size=10**6)))
        for seed in range(int(os.environ.get("SEEDS", 5))):
            seed_everything(seed)
            model = GraphSAGE(test.num_features, 64, 2, int(test.y.max()) + 1, dropout=0.5)
            optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
            loader = ours.NeighborLoader(client, [10, 10], "train", batch_size=batch_size, shuffle=True)
            for _ in range(epochs):
                for batch in loader:
                    optimizer.zero_grad()
                    seeds = slice(batch.batch_size)
                    torch.nn.functional.cross_entropy(
                        model(batch.x, batch.edge_index)[seeds], batch.y[seeds]
                    ).backward()
                    optimizer.step()
            hits = model.eval()(test.x, test.edge_index).argmax(1) == test.y
            scores.append(hits[: test.batch_size].float().mean().item())
    print(f"PyG on {graph}: {100 * np.mean(scores):.1f} ± {100 * np.std(scores, ddof=1):.1f}")
    assert np.mean(scores) > reference - 0.015
