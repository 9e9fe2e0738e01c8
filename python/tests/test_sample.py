import numpy as np
import pytest
from support import digest

import hopfeed


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = hopfeed.save(
        tmp_path_factory.mktemp("small") / "graph",
        ([1, 2, 3], [0, 0, 1]),
        node_data={"feat": np.float32([[0.5], [1.5], [2.5], [3.5]]), "label": [7, 8, 9, 10]},
        edge_data={"time": [1, 5, 3]},
    )
    with hopfeed.open(folder) as client:
        yield client


def test_blocks_of_a_worked_example(small):
    batch = small.sample([0], fanouts=[-1, None], rng_seed=7, edge_ids=True, features=["feat"], labels=["label"])
    assert (batch.rng_seed, batch.seeds.tolist(), batch.nodes.tolist()) == (7, [0], [0, 1, 2, 3])
    assert [
        (b.num_src, b.num_dst, b.indptr.tolist(), b.indices.tolist(), b.edge_ids.tolist()) for b in batch.blocks
    ] == [
        (4, 3, [0, 2, 3, 3], [1, 2, 3], [0, 1, 2]),
        (3, 1, [0, 2], [1, 2], [0, 1]),
    ]
    assert batch.features["feat"].tolist() == [[0.5], [1.5], [2.5], [3.5]]
    assert batch.labels["label"].tolist() == [7]
    assert batch.features["feat"].flags.writeable and batch.features["feat"].flags.aligned


def test_subgraph_time_and_repeated_seeds(small):
    batch = small.sample([0], fanouts=[-1, -1], layout="subgraph", time="time", seed_times=[5], edge_features=["time"])
    assert batch.nodes[batch.edge_index].tolist() == [[1, 3], [0, 1]]
    assert batch.subgraph.features["time"].tolist() == [1, 3]
    assert (batch.node_set.times.tolist(), batch.node_set.num_sampled) == ([5, 5, 5], [1, 1, 1])
    batch = small.sample([3, 1, 3], fanouts=[0])
    assert (batch.seeds.tolist(), batch.seed_index.tolist()) == ([3, 1], [0, 1, 0])


def test_pairs_and_negatives(small):
    batch = small.sample(pairs=[[1, 0]], negatives=[[3, 2]], pair_labels=[0.25], fanouts=[-1], edge_ids=True)
    assert batch.nodes[batch.pairs.pos_index].tolist() == [[1, 0]]
    assert batch.nodes[batch.pairs.neg_index].tolist() == [[1, 3], [1, 2]]
    assert batch.pairs.labels.tolist() == [0.25]
    assert 0 not in batch.blocks[0].edge_ids
    assert small.sample(pairs=[[1, 0]], negatives=5, fanouts=[]).pairs.neg_index.shape == (5, 2)


def test_no_seeds_and_unknown_seeds(small):
    batch = small.sample([], fanouts=[2, 2], features=["feat"])
    assert (len(batch.blocks), batch.features["feat"].shape) == (2, (0, 1))
    batch = small.sample([99, 0], fanouts=[1], unknown_seeds="isolated", features=["feat"])
    assert (batch.node_set.unknown.tolist(), batch.features["feat"][0, 0]) == ([0], 0)


@pytest.mark.parametrize(
    "seeds",
    [(8, 3), range(8, 2, -5), np.int32([8, 3]), np.array([8, 3], ">u2"), np.int64([8, 0, 3])[::2], [np.int8(8), 3]],
    ids=repr,
)
def test_any_list_of_integers_is_seeds(client, seeds):
    assert digest(client.sample(seeds, fanouts=np.array([3, 2]), rng_seed=np.uint64(1))) == digest(
        client.sample([8, 3], fanouts=[3, 2], rng_seed=1)
    )


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"seeds": [99]}, hopfeed.InvalidRequest, "unknown seed 99"),
        ({"seeds": [2.5]}, hopfeed.InvalidRequest, "2.5"),
        ({"seeds": [2**63]}, hopfeed.InvalidRequest, "seeds"),
        ({"seeds": [True, False]}, hopfeed.InvalidRequest, "mask"),
        ({"seeds": [0], "features": ["faet"]}, hopfeed.InvalidRequest, "faet"),
        ({"seeds": [0], "features": "feat"}, hopfeed.InvalidRequest, "features"),
        ({"seeds": [0], "feature": ["feat"]}, TypeError, "'feature'"),
        ({"seeds": [0], "weight": object()}, TypeError, "cannot hold"),
    ],
)
def test_mistakes_are_named(small, arguments, error, message):
    with pytest.raises(error, match=message):
        small.sample(fanouts=[1], **arguments)


def test_a_limit_names_its_setting(plain):
    with hopfeed.open(plain, max_seeds=2, max_body="1MiB") as client:
        with pytest.raises(hopfeed.InvalidRequest, match="--max-seeds") as raised:
            client.sample([1, 2, 3], fanouts=[1])
        assert raised.value.code == "limit_exceeded"
        assert raised.value.limit == hopfeed.Limit("seeds", 2, "--max-seeds")
        with pytest.raises(hopfeed.InvalidRequest, match="--max-body"):
            client.sample(np.zeros(2_000_000, np.int64), fanouts=[1])


def test_types(typed_client):
    users = typed_client.node_ids("user")[:20]
    fanouts = [{("item", "rev_buys", "user"): 3, "default": 0}]
    batch = typed_client.sample({"user": users}, fanouts=fanouts, features={"item": ["feat"]})
    block, items = batch.typed_blocks[0]["item:rev_buys:user"], batch.node_sets["item"]
    assert (block.src_type, block.dst_type, block.num_dst, np.diff(block.indptr).max()) == ("item", "user", 20, 3)
    assert np.array_equal(items.features["feat"], typed_client.pull("item:feat", items.ids))
    with pytest.raises(AttributeError, match="node_sets"):
        _ = batch.nodes


def test_text_ids_and_large_ids(tmp_path):
    names = [f"n{i}" for i in range(100)] + ["007", "7", "é"]
    with hopfeed.open(hopfeed.save(tmp_path / "text", (names[1:], names[:1] * 102), nodes=names)) as client:
        assert client.sample(["n0"], fanouts=[-1]).nodes.tolist() == names
        assert client.node_ids().tolist() == sorted(names)
        assert client.sample(["n0"], fanouts=[lambda node: node.neighbors == "007"]).nodes.tolist() == ["n0", "007"]
    ids = [2**53 + 1, -(2**63)]
    with hopfeed.open(hopfeed.save(tmp_path / "large", [ids[1:], ids[:1]])) as client:
        assert client.sample(ids[:1], fanouts=[1]).nodes.tolist() == ids


def test_walks(small, typed_client):
    assert [walk.tolist() for walk in small.walk([3, 2], 5)] == [[3, 1, 0], [2, 0]]
    path = [("user", "buys", "item"), "item:rev_buys:user"]
    walks = typed_client.walk(typed_client.node_ids("user")[:9], 4, metapath=path, repeats=2, rng_seed=1)
    assert len(walks) == 18 and len(set(walks.types.tolist())) == 2
