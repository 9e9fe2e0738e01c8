"""PyG's own loaders are the oracle wherever a batch is not random."""

import dataclasses
import os
import pickle
import tempfile

import numpy as np
import pytest
import torch
import torch_geometric.loader as theirs
from support import REFERENCE, real_graph
from torch_geometric import seed_everything
from torch_geometric.data import Data, HeteroData
from torch_geometric.data.lightning import LightningNodeData
from torch_geometric.nn import GraphSAGE
from torch_geometric.sampler import NegativeSampling, NumNeighbors
from torch_geometric.sampler import NeighborSampler as PyGsSampler
from torch_geometric.utils import coalesce

import hopfeed
import hopfeed.pyg as ours

pytestmark = pytest.mark.filterwarnings("ignore:hopfeed. the batches hold the links")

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


OF_NODES = ("n_id", "x", "y", "born", "train_mask", "batch", "empty")


def canonical(batch):
    """Returns a batch's attributes in a form that does not depend on the order within a hop."""
    form = {}

    def names(store):
        return list(zip(store.n_id.tolist(), store.get("batch", store.n_id).tolist(), strict=True))

    for store in batch.stores:
        ends = (batch[store._key[0]], batch[store._key[2]]) if isinstance(store._key, tuple) else (store, store)
        for key, value in store.items():
            if key == "edge_index":
                src, dst = ([names(end)[i] for i in row] for end, row in zip(ends, value.tolist(), strict=True))
                plain = sorted(zip(store.get("e_id", value[0] * 0).tolist(), src, dst, strict=True))
            elif key in OF_NODES:
                plain = sorted(zip(names(store), value.tolist(), strict=True))
            elif key in ("e_id", "edge_attr", "edge_time", "pair_index"):
                plain = sorted(zip(store.e_id.tolist(), (value.T if "index" in key else value).tolist(), strict=True))
            else:
                plain = value.tolist() if torch.is_tensor(value) else value
            form[store._key, key] = getattr(value, "dtype", None), plain
        if "n_id" in store and "num_sampled_nodes" in store:
            form[store._key, "seeds"] = store.n_id[: store.num_sampled_nodes[0]].tolist()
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
        {"input_nodes": SEEDS.tolist(), "disjoint": 1},
        {"input_nodes": SEEDS, "sampler": range(39, 0, -2)},
        {"input_nodes": SEEDS, "input_id": SEEDS * 2, "filter_per_worker": False},
        {"input_nodes": SEEDS, "transform": lambda batch: batch.update({"title": batch.batch_size})},
        {"input_nodes": SEEDS, "transform_sampler_output": lambda out: dataclasses.replace(out, num_sampled_edges=[7])},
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


@pytest.mark.parametrize(
    "fanouts",
    [
        NumNeighbors({SOLD: [0, -1]}, default=[-1, 0]),
        {"user__buys__item": [-1], "item__sold__user": [0], FOLLOWS: [-1]},
    ],
    ids=["NumNeighbors", "joined names"],
)
def test_fanouts_in_pygs_forms(hetero, fanouts):
    assert_same("NeighborLoader", hetero, fanouts, "user")


@pytest.mark.filterwarnings("ignore:Cannot convert")
def test_bidirectional_batches_equal_pygs(data, hetero):
    simple = Data(data.x, coalesce(data.edge_index[:, data.edge_index[0] < data.edge_index[1]]))
    simple.edge_attr = torch.rand(simple.num_edges)
    assert_same("NeighborLoader", simple, [-1, -1], SEEDS, subgraph_type="bidirectional")
    assert_same("LinkNeighborLoader", hetero, [-1], ("user", "item"), subgraph_type="bidirectional")


@pytest.mark.parametrize("mode", ["binary", "triplet"])
@pytest.mark.parametrize("key", [None, BUYS, SOLD, FOLLOWS], ids=str)
@pytest.mark.parametrize("options", [{}, {"disjoint": True}, {"time_attr": "born"}], ids=str)
def test_link_batches_with_negatives_equal_pygs(data, hetero, mode, key, options):
    """Weights leave one node to draw, so even the negatives are PyG's."""
    graph = (hetero if key else data).clone()
    for store in graph.node_stores:
        store.born = torch.arange(store.num_nodes) % 10
    src, dst = (graph[key[0]], graph[key[2]]) if key else (graph, graph)
    weights = [(torch.arange(end.num_nodes) == chosen).float() for end, chosen in ((src, 10), (dst, 20))]
    pairs = (graph[key] if key else graph).edge_index[:, :40]
    options = {"neg_sampling": NegativeSampling(mode, 2, *weights), **options}
    times = TIMES + 1 if "time_attr" in options else None
    assert_same("LinkNeighborLoader", graph, [-1], (key, pairs) if key else pairs, None, times, **options)


class Special(Data):
    pass


def test_attributes_of_every_kind_are_pygs(data):
    graph = Special(**data.to_dict(), empty=torch.empty(200, 0), pair_index=torch.rand(3, 900))
    graph.x, graph.y, graph.edge_index = graph.x.bfloat16(), graph.y.numpy(), graph.edge_index.int()
    graph.edge_label_index, graph.edge_label = data.edge_index[:, :7], torch.rand(7)
    assert_same("NeighborLoader", graph, [-1, -1], SEEDS)
    graph.batch = torch.zeros(200, dtype=torch.long)
    assert_same("NeighborLoader", graph, [-1], SEEDS, disjoint=True)


def test_a_saved_column_named_batch_leaves_the_trees_and_no_attribute_is_lost(data, tmp_path):
    graph = Data(edge_index=data.edge_index, batch=torch.zeros(200), edge_side_index=torch.arange(900), x=data.x[:, :0])
    loader = ours.NeighborLoader(hopfeed.save(tmp_path / "g", graph), [2], SEEDS, batch_size=3, disjoint=True)
    batch = next(iter(loader))
    assert batch.batch[:3].tolist() == [0, 1, 2] and torch.equal(batch.edge_side_index, batch.e_id)


def test_graphs_and_relations_without_edges(hetero):
    assert_same("NeighborLoader", Data(x=torch.rand(20, 2), edge_index=torch.empty(2, 0, dtype=torch.long)), [2])
    assert_same("NeighborLoader", Data(x=torch.rand(20, 2)), [2])
    graph = hetero.clone()
    graph["user", "hates: a/b", "item"].edge_index = torch.empty(2, 0, dtype=torch.long)
    assert_same("NeighborLoader", graph, [-1], "item")
    assert_same("LinkNeighborLoader", graph, [-1], (("user", "rates", "item"), hetero[BUYS].edge_index))


def test_a_list_of_strings_becomes_class_numbers():
    assert ours.NeighborLoader(Data(num_nodes=3, kind=["b", "a", "b"]), [1])([1, 2]).kind.tolist() == [0, 1]


def test_without_edge_ids_no_edge_has_attributes(data, client):
    for graph in data, client:
        whole, bare = (ours.NeighborLoader(graph, [-1], edge_ids=each)([1, 2]) for each in (True, False))
        assert torch.equal(whole.edge_index, bare.edge_index) and bare.edge_attrs() == ["edge_index"]


def test_a_weight_with_as_many_edges_as_nodes():
    graph = Data(edge_index=torch.tensor([[1, 2, 0], [0, 0, 1]]), w=torch.tensor([0.0, 1, 1]), num_nodes=3)
    assert ours.NeighborLoader(graph, [1], weight_attr="w")([0]).n_id.tolist() == [0, 2]


def test_the_last_edges_with_replacement_and_the_strict_rule(data):
    timed = {"time_attr": "edge_time", "input_time": TIMES, "batch_size": 40}
    last = next(iter(ours.NeighborLoader(data, [2], SEEDS, temporal_strategy="last", **timed)))
    again = next(iter(ours.NeighborLoader(data, [2], SEEDS, temporal_strategy="last", replace=True, **timed)))
    assert set(again.e_id.tolist()) < set(last.e_id.tolist()) and again.num_edges > last.num_edges
    strict = next(iter(ours.NeighborLoader(data, [-1, -1], SEEDS, time_inclusive=False, **timed)))
    earlier = next(iter(theirs.NeighborLoader(data, [-1, -1], SEEDS, **timed | {"input_time": TIMES - 1})))
    assert canonical(strict)[None, "edge_index"] == canonical(earlier)[None, "edge_index"]


def test_a_loader_is_pygs_and_can_be_called_zipped_nested_and_pickled(data):
    loader = ours.NeighborLoader(data, [-1], SEEDS, batch_size=16)
    assert isinstance(loader, theirs.NeighborLoader) and repr(loader) == "NeighborLoader()"
    assert canonical(loader([3, 1])) == canonical(theirs.NeighborLoader(data, [-1], SEEDS)([3, 1]))
    links = ours.LinkNeighborLoader(data, [1])
    for filter_per_worker in True, False:
        nodes, pairs = next(iter(theirs.ZipLoader([loader, links], filter_per_worker, batch_size=4)))
        assert torch.equal(nodes.n_id[:4], SEEDS[:4]) and pairs.edge_label_index.shape == (2, 4)
    links.link_sampler.num_neighbors = [0]
    assert links([0, 1]).num_edges == next(iter(links)).num_edges == 0
    assert [next(iter(loader)).batch_size for _ in loader] == [16] * 3
    assert [canonical(each) for each in pickle.loads(pickle.dumps(loader))] == [canonical(each) for each in loader]


def test_the_graphs_columns_are_read_as_they_are_now(data):
    graph = data.clone()
    graph.x = torch.rand(200, 1000)  # large enough for recycled memory
    loader = ours.NeighborLoader(graph, [3], batch_size=100)
    kept = list(loader)
    graph.x.numpy()[:] += 1
    del loader.data.y
    for old, new in zip(kept, loader, strict=True):
        assert torch.equal(new.x, graph.x[new.n_id]) and torch.equal(old.x + 1, graph.x[old.n_id]) and "y" not in new
    graph.x.requires_grad_()
    batch = next(iter(ours.NeighborLoader(graph, [3])))
    batch.x.sum().backward()
    assert graph.x.grad[:, 0].nonzero().flatten().tolist() == sorted(batch.n_id.tolist())


@pytest.mark.parametrize("options", [{}, {"half": True}], ids=str)
def test_an_edit_that_torch_does_not_count_is_imported_again(data, options):
    graph = data.clone()
    first = ours.NeighborLoader(graph, [-1], **options)
    assert ours.NeighborLoader(graph.clone(), [2], **options).client is first.client
    graph.x.data += 1
    batch = ours.NeighborLoader(graph, [-1], **options)([0, 1])
    assert torch.equal(batch.x, graph.x[batch.n_id].to(torch.half if options else torch.float))
    graph.edge_index.numpy()[0] = 7
    assert ours.NeighborLoader(graph, [-1], **options)([0, 1]).n_id.tolist() == [0, 1, 7]


def test_tensor_frames_as_relbench_builds_them(hetero):
    frames = pytest.importorskip("torch_frame")
    graph = hetero.clone()
    for store in graph.node_stores:
        numbers = {frames.numerical: store.pop("x")[:, :2]}
        store.tf = frames.TensorFrame(numbers, {frames.numerical: ["a", "b"]})
    graph["item"].time = torch.arange(70) % 10
    timed = {"time_attr": "time", "input_time": TIMES, "time_inclusive": False, "batch_size": 40}
    with pytest.warns(UserWarning, match="those of the future too"):
        batch = next(iter(ours.NeighborLoader(graph, [-1, -1], ("user", SEEDS % 50), **timed)))
    assert all(batch.tf_dict[key] == graph[key].tf[ids] for key, ids in batch.n_id_dict.items())
    assert (batch.time_dict["item"] < batch["user"].seed_time[batch.batch_dict["item"]]).all()


def test_the_sampler_under_pygs_own_loaders(data, hetero):
    for graph, nodes, pairs in (data, SEEDS, None), (hetero, "item", BUYS):
        mine, pygs = ours.NeighborSampler(graph, [-1, -1]), PyGsSampler(graph, [-1, -1])
        for kind, inputs in (theirs.NodeLoader, nodes), (theirs.LinkLoader, pairs):
            got, expected = (next(iter(kind(graph, each, inputs, batch_size=9))) for each in (mine, pygs))
            assert canonical(got) == canonical(expected)
    sampler = ours.NeighborSampler(data, [1])
    sampler.num_neighbors = [-1]  # as Lightning does for evaluation
    in_workers = theirs.NodeLoader(data, sampler, batch_size=100, num_workers=2)
    assert sum(batch.num_edges for batch in in_workers) == data.num_edges
    with pytest.warns(UserWarning, match="PyG's own loader"):
        assert type(ours.NeighborLoader(data, [1], neighbor_sampler=PyGsSampler(data, [1]))) is theirs.NeighborLoader


@pytest.mark.parametrize("typed", [False, True])
def test_stores_over_a_folder(data, hetero, typed, tmp_path):
    graph, nodes = (hetero, "item") if typed else (data, SEEDS)
    client = hopfeed.open(hopfeed.save(tmp_path / "g", graph))
    features, edges = stores = ours.FeatureStore(client), ours.GraphStore(client)
    key, x = ("user", graph["user"].x) if typed else (None, graph.x)
    assert torch.equal(features[key, "x", None], x) and torch.equal(features[key, "x", 3:9], x[3:9])
    assert features.get_tensor_size(key, "x") == x.shape and torch.equal(features[key, "x", 4], x[4])
    stored = (graph[BUYS] if typed else graph).edge_index
    assert torch.equal(torch.stack(edges.get_edge_index(BUYS if typed else None, "coo")), stored)
    expected = canonical(next(iter(theirs.NeighborLoader(stores, [-1], nodes, batch_size=9))))
    sampled = theirs.NodeLoader(stores, ours.NeighborSampler(stores, [-1]), nodes, batch_size=9)
    assert canonical(next(iter(sampled))) == expected
    assert expected.items() <= canonical(next(iter(ours.NeighborLoader(stores, [-1], nodes, batch_size=9)))).items()


def test_stores_of_others(hetero):
    assert_same("NeighborLoader", (hetero, hetero), [-1, -1], "item")
    assert_same("LinkNeighborLoader", (hetero, hetero), [-1], BUYS)


def test_lightnings_data_module(client):
    pytest.importorskip("pytorch_lightning")
    stores = ours.FeatureStore(client), ours.GraphStore(client)
    sampler, evaluation = ours.NeighborSampler(stores, [2]), {"num_neighbors": [-1]}
    module = LightningNodeData(stores, SEEDS, None, SEEDS, node_sampler=sampler, eval_loader_kwargs=evaluation)
    train, valid = next(iter(module.train_dataloader())), next(iter(module.val_dataloader()))
    assert train.num_edges <= 2 < valid.num_edges and np.array_equal(valid.x, client.pull("feat", valid.n_id))


def test_served_columns_follow_a_changed_output(data, tmp_path):
    def reversed_nodes(out):
        last = len(out.node) - 1
        return dataclasses.replace(
            out, node=out.node.flip(0), row=last - out.row, col=last - out.col
        ).to_bidirectional()

    folder = hopfeed.save(tmp_path / "g", data)
    batch = ours.NeighborLoader(folder, [3], "train", transform_sampler_output=reversed_nodes)([1, 0])
    assert torch.equal(batch.n_id[-2:], data.train_mask.nonzero()[:2, 0])
    assert torch.equal(batch.x, data.x[batch.n_id]) and torch.equal(batch.edge_attr, data.edge_attr[batch.e_id])


def test_a_databases_split_and_dates(shop):
    fanouts, june = {("orders", "users"): [-1], "default": [0]}, np.array(["2021-06-01"], "datetime64[ns]")
    loader = ours.NeighborLoader(shop, fanouts, ("users", "train"), time_attr="time", batch_size=3)
    for batch in next(iter(loader)), loader([0, 1, 2]):
        assert batch["users"].spent.tolist() == [2.5, 0.5, 7.5] and batch["users"].seed_time[0] == 1622505600
        assert batch["orders"].batch.tolist() == [0, 0, 2, 2, 2]
    batch = next(iter(ours.NeighborLoader(shop, fanouts, ("users", [1]), june, time_attr="time")))
    assert batch["orders"].n_id.tolist() == [10, 11] and batch["users"].seed_time.tolist() == [1622505600]
    pairs = ("users", "orders"), [[1], [10]]
    loader = ours.LinkNeighborLoader(shop, [0], pairs, None, june, time_attr="time", neg_sampling=("triplet", 99))
    assert set(loader([0])["orders"].n_id.tolist()) == {10, 11, 13}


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
    with pytest.raises(ValueError, match="weights of negatives are 200 numbers"):
        ours.LinkNeighborLoader(data, [2], neg_sampling=NegativeSampling("binary", 1, torch.ones(3)))
    with pytest.raises(ValueError, match="exclude needs"):
        ours.LinkNeighborLoader(hetero, [2], (("user", "rates", "item"), hetero[BUYS].edge_index), exclude=True)
    with pytest.raises(ValueError, match="a mask has 10 entries, but there are 200 nodes"):
        ours.NeighborLoader(data, [2], data.train_mask[:10])
    with pytest.raises(ValueError, match=r"\(\(src, relation, dst\), pairs\)"):
        ours.LinkNeighborLoader(hetero, [2], hetero[BUYS].edge_index)
    with pytest.raises(ValueError, match=r"node-data x: .*\.float\(\)"):
        ours.NeighborLoader(Data(data.x.bfloat16(), data.edge_index), [2], half=True)


def test_a_killed_runs_import_is_removed_by_the_next(data, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "hopfeed-graph-killed").mkdir()
    (tmp_path / "hopfeed-graph-killed" / "claim").touch()
    loaders = [ours.NeighborLoader(Data(num_nodes=count), [2]) for count in (3, 4)]
    assert len(list(tmp_path.iterdir())) == 2 and not (tmp_path / "hopfeed-graph-killed").exists()
    del loaders
    assert not list(tmp_path.iterdir())


def test_text_ids_become_rows(tmp_path):
    folder = hopfeed.save(tmp_path / "g", (["b", "c"], ["a", "a"]), nodes=["c", "a", "b"], node_data={"x": [5, 6, 7]})
    assert next(iter(ours.NeighborLoader(folder, [-1], ["a"]))).n_id.tolist() == [1, 2, 0]
    stores = ours.FeatureStore(folder), ours.GraphStore(folder)
    assert theirs.NodeLoader(stores, ours.NeighborSampler(stores, [-1]), torch.tensor([1]))([0]).x.tolist() == [6, 7, 5]


def test_torchs_seed_decides_the_order(data):
    def first(seed, graph=data):
        torch.manual_seed(seed)
        loader = ours.NeighborLoader(graph, [2], batch_size=9, shuffle=True, num_workers=3, persistent_workers=True)
        return loader, next(iter(loader))

    (one, a), (same, b), (_, c) = first(1), first(1), first(2)
    assert torch.equal(a.n_id, b.n_id) and not torch.equal(a.n_id[:9], c.n_id[:9]) and one.client is same.client


@pytest.mark.parametrize(
    ("kind", "arguments", "options"),
    [
        ("NeighborLoader", ([2], "user"), {"subgraph_type": "round"}),
        ("NeighborLoader", ([2], "user", TIMES), {}),
        ("NeighborLoader", ([2], "user"), {"batchsize": 4}),
        ("NeighborLoader", ([2], "user"), {"batch_size": 0}),
        ("NeighborLoader", ([2], "user"), {"shuffle": True, "sampler": range(3)}),
        ("NeighborLoader", ([2], "user"), {"time_attr": "when"}),
        ("NeighborLoader", ([2], "user"), {"weight_attr": "heft"}),
        ("NeighborLoader", ([2],), {}),
        ("NeighborLoader", ({BUYS: [2]}, "user"), {}),
        ("NeighborLoader", ({BUYS: [2], SOLD: [2], FOLLOWS: [2, 2]}, "user"), {}),
        ("LinkNeighborLoader", ([2],), {}),
        ("LinkNeighborLoader", ([2], ("user", "hates", "item")), {}),
        ("LinkNeighborLoader", ([2], BUYS, torch.ones(200)), {"neg_sampling": "triplet"}),
    ],
)
def test_bad_arguments_raise_what_pyg_raises(hetero, kind, arguments, options):
    with pytest.raises(Exception) as expected:
        next(iter(getattr(theirs, kind)(hetero, *arguments, **options)))
    with pytest.raises(expected.type):
        getattr(ours, kind)(hetero, *arguments, **options)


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


def test_a_live_graph_with_text_ids(tmp_path):
    x = np.arange(3, dtype=np.float32)[:, None]
    hopfeed.save(tmp_path / "g", (["a", "b"], ["b", "c"]), nodes=["a", "b", "c"], node_data={"feat": x})
    with hopfeed.open(tmp_path / "g", state=tmp_path / "state", live=True) as client:
        store, seeds, pairs = ours.FeatureStore(client), torch.tensor([1, 2]), torch.tensor([[1], [2]])
        loaders = [ours.NeighborLoader(client, [-1], seeds, prefetch=1, version=version) for version in (None, 0)]
        links = ours.LinkNeighborLoader(client, [0], pairs, neg_sampling=NegativeSampling("triplet", 64))
        running = iter(loaders[0])
        new = {"ids": ["d"], "data": {"feat": [[3]]}}
        client.update(nodes=new, edges={"pairs": [["d", "c"]]}, remove_nodes=["a"])
        old, now = [[1, 0], [2, 1]], [[1], [2, 1, 3]]
        assert [[batch.n_id.tolist() for batch in each] for each in (running, *loaders)] == [old, now, old]
        assert sorted(next(iter(links)).n_id.tolist()) == [1, 2, 3]
        assert store[None, "x", torch.tensor([3])].tolist() == [[3]]
