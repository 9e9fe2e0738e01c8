import numpy as np
import pytest
from support import digest, digests, wide_loader

import hopfeed


def same_request(client, fanouts, **options):
    return digest(client.sample(range(40), fanouts=fanouts, rng_seed=3, edge_ids=True, features=["feat"], **options))


def everything(node):
    return range(node.degree)


@pytest.mark.parametrize(
    "options",
    [{}, {"layout": "subgraph", "induced": True}, {"disjoint": True}, {"time": "created", "hide": ["test_links"]}],
    ids=str,
)
def test_picking_everything_equals_the_full_fanout(client, options):
    assert same_request(client, [everything, 2, everything], **options) == same_request(client, [-1, 2, -1], **options)


def test_a_custom_hop_follows_the_requests_direction(tmp_path):
    with hopfeed.open(hopfeed.save(tmp_path / "chain", ([0, 1], [1, 2]))) as client:
        assert client.sample([1], fanouts=[everything], direction="out").nodes.tolist() == [1, 2]


def test_a_class_with_columns_equals_the_built_in_top(client):
    class Heaviest:
        def __call__(self, node):
            return np.argsort(-node.edge_columns["weight"], kind="stable")[:3]

    mine = hopfeed.Custom(Heaviest(), edge_columns=["weight"], direction="out")
    top = {"k": 3, "sampler": "top", "weight": "weight", "direction": "out"}
    assert same_request(client, [mine, mine]) == same_request(client, [top, top])


def test_a_vectorized_sampler_sees_its_neighbours_columns(client):
    odd = hopfeed.Custom(
        lambda hop: hop.neighbor_columns["label"] % 2 == 1, neighbor_columns=["label"], vectorized=True
    )
    batch, full = (client.sample(range(40), fanouts=[each], features=["label"]) for each in (odd, -1))
    sources = full.blocks[0].indices
    expected = full.nodes[sources[full.features["label"][sources] % 2 == 1]]
    assert len(expected) and np.array_equal(batch.nodes[batch.blocks[0].indices], expected)


def test_random_samplers_repeat_for_any_workers_and_parts(client, halves):
    fanouts = [
        lambda node: node.rng.choice(node.degree, min(3, node.degree), replace=False),
        hopfeed.Custom(lambda hop: hop.random() < 0.25, vectorized=True),
    ]
    loader = wide_loader(client, fanouts=fanouts, workers=1)
    expected = digests(loader)
    assert digests(loader) != expected
    with hopfeed.open(halves) as other:
        assert digests(wide_loader(other, fanouts=fanouts, workers=16)) == expected


def test_the_numbers_of_a_frontier_are_uniform(client):
    seen = []
    client.sample(
        fanouts=[hopfeed.Custom(lambda hop: seen.append(hop.random()) or [], vectorized=True)],
        split="train",
        rng_seed=1,
    )
    counts = np.histogram(seen[0], 10, (0, 1))[0]
    assert counts.sum() == len(np.unique(seen[0])) and ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 28


def test_types_and_a_frontier_that_dies_out(typed_client):
    def sample(fanouts):
        return digest(typed_client.sample({"user": range(30)}, fanouts=fanouts, rng_seed=1))

    assert sample([{"user:follows:user": everything, "default": 2}, everything]) == sample(
        [{"user:follows:user": -1, "default": 2}, -1]
    )
    assert sample({"user:follows:user": [2, everything], "default": [everything, 1]}) == sample(
        {"user:follows:user": [2, -1], "default": [-1, 1]}
    )
    empty = typed_client.sample({"user": [1]}, fanouts=[lambda node: [], everything], layout="subgraph")
    assert empty.node_sets["user"].num_sampled == [1, 0, 0]


@pytest.mark.parametrize(
    ("pick", "message"),
    [
        (lambda node: 1 / 0, "ZeroDivisionError"),
        (lambda node: [node.degree], "out of range"),
        (lambda node: [-1], "position -1"),
        (lambda node: [0.5], "not positions"),
        (lambda node: None, "not positions"),
    ],
)
def test_a_failure_names_sampler_hop_and_node(client, pick, message):
    with pytest.raises(hopfeed.SamplerError, match=f"sampler <lambda> failed at hop 1, node 8: .*{message}"):
        list(hopfeed.Loader(client, [8], fanouts=[0, pick], batch_size=1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"keys": [1]}, "nothing under its key"),
        ({"positions": [10**6]}, "out of range for degree"),
        ({"indptr": [0, 2]}, "indptr must"),
        ({"indptr": []}, "indptr must"),
    ],
)
def test_the_server_checks_picks(client, change, message):
    request = {"seeds": [8], "fanouts": [{"sampler": "caller"}], "rng_seed": 1}
    keys = client._transport.call("POST", "/sample", request)["frontiers"][0]["keys"]
    picks = {"keys": keys, "indptr": [0, 1], "positions": [0], **change}
    with pytest.raises(hopfeed.InvalidRequest, match=message):
        client._transport.call("POST", "/sample", {**request, "picks": [[picks]]})


def test_listing_is_bounded_and_columns_are_checked(plain):
    with hopfeed.open(plain, max_edges=100) as client:
        with pytest.raises(hopfeed.InvalidRequest, match="--max-edges"):
            client.sample(range(100), fanouts=[lambda node: []])
        with pytest.raises(hopfeed.InvalidRequest, match="wieght"):
            client.sample([1], fanouts=[hopfeed.Custom(everything, edge_columns=["wieght"])])
