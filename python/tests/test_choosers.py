"""The options choose and pad, through the Python loader."""

import numpy as np
import pytest

import hopfeed


def test_padded_batches_have_one_shape_and_the_plain_rows(client):
    how = {"fanouts": [3, 2], "batch_size": 100, "features": ["feat"], "labels": ["label"], "edge_ids": True}
    pad = {"seeds": 101, "nodes": np.array([410, 1300]), "edges": (300, 820)}
    plain, padded = hopfeed.Loader(client, range(250), **how), hopfeed.Loader(client, range(250), pad=pad, **how)
    for want, batch in zip(plain, padded, strict=True):
        assert (batch.features["feat"].shape, len(batch.labels["label"])) == ((1300, 64), 101)
        assert [(len(each.indices), each.num_dst) for each in batch.blocks] == [(820, 410), (300, 101)]
        assert np.array_equal(batch.features["feat"][batch.node_set.mask], want.features["feat"])
        assert not batch.features["feat"][~batch.node_set.mask].any()
        assert np.array_equal(batch.labels["label"][batch.node_set.seed_mask], want.labels["label"])
        assert np.array_equal(batch.blocks[0].edge_ids[batch.blocks[0].mask], want.blocks[0].edge_ids)
    with pytest.raises(hopfeed.Error, match="does not fit: pad has 20 edges at hop 1"):
        client.sample(range(100), fanouts=[3], pad={"seeds": 101, "nodes": 410, "edges": 20})


def test_a_loader_takes_the_numbers_of_subgraphs(client):
    choose = {"method": "saint_node", "draws": 500, "coverage": 2}
    loader = hopfeed.Loader(client, subgraphs=range(5000), fanouts=[], choose=choose, batch_size=1, labels=["label"])
    first, second = (batch for batch, _ in zip(loader, range(2), strict=False))
    assert len(loader) == 5000 and not np.array_equal(first.nodes, second.nodes)
    assert len(first.labels["label"]) == len(first.node_set.weights) == len(first.nodes)
    assert len(first.subgraph.weights) == first.edge_index.shape[1] > 0
