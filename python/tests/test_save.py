import json

import numpy as np
import pytest
from support import cli

import hopfeed


def test_arrays_with_types(tmp_path):
    buys = ("user", "buys", "item")
    folder = hopfeed.save(
        tmp_path / "new" / "shop",
        {buys: np.array([[10, 20], [1, 1]])},
        nodes={"user": [20, 10]},
        num_nodes={"item": 3},
        node_data={"user": {"a b/c": np.float16([[2], [1]])}},
        edge_data={buys: {"price": [5.0, 6.0]}},
        splits={"user": {"train": np.array([True, False])}},
        edge_splits={buys: {"held": [1]}},
        undirected=True,
    )
    with hopfeed.open(folder) as client:
        batch = client.sample(split="train", fanouts=[-1, -1], features=["a b/c"], edge_features=["price"])
        assert batch.node_sets["user"].ids.tolist() == [20, 10]
        assert batch.node_sets["user"].features["a b/c"].tolist() == [[2], [1]]
        assert batch.typed_blocks[1]["item:rev_buys:user"].features["price"].tolist() == [6]
        assert client.node_ids("item").tolist() == [0, 1, 2]
        assert client.sample(split="held", fanouts=[]).node_sets["user"].ids.tolist() == [20]


def test_a_graph_without_edges(tmp_path):
    info = json.loads(cli("info", "--json", hopfeed.save(tmp_path / "g", ([], []), num_nodes=4)))
    assert (info["nodes"], info["edges"]) == (4, 0)


def test_an_existing_data_set_is_replaced_only_when_asked(tmp_path):
    hopfeed.save(tmp_path / "g", ([0], [1]))
    with pytest.raises(hopfeed.InvalidRequest, match="overwrite=True"):
        hopfeed.save(tmp_path / "g", ([0], [2]))
    with hopfeed.open(hopfeed.save(tmp_path / "g", ([0], [2]), overwrite=True)) as client:
        assert client.node_ids().tolist() == [0, 2]


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (np.zeros((5, 2), int), {}, r"not \[2, E\]"),
        (([0], [9]), {"node_data": {"feat": np.zeros((2, 1))}}, "9"),
        (([0], [1]), {"edge_data": {"weight": [1, 2, 3]}}, "weight"),
        (([0], [1]), {"node_data": {"feat": [{}, {}]}}, "feat holds objects"),
        (([0], [1]), {"node_data": {"a=b": [1, 2]}}, "a=b"),
        ({("gene/protein", "binds", "drug"): ([0], [1])}, {}, "gene/protein:binds:drug' holds /"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_left(tmp_path, graph, options, message):
    with pytest.raises(hopfeed.InvalidRequest, match=message):
        hopfeed.save(tmp_path / "g", graph, **options)
    assert list(tmp_path.iterdir()) == []
