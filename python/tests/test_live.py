"""A graph that changes, through a real server."""

import datetime
import json
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import EXAMPLES, digests, eventually, run

import hopfeed

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no --live")


def ring(folder):
    nodes = np.arange(12)
    feat, splits = nodes[:, None].astype(np.float32), {"train": nodes}
    return hopfeed.save(folder / "ring", (nodes, (nodes + 1) % 12), node_data={"feat": feat}, splits=splits)


@pytest.fixture
def live(tmp_path):
    with hopfeed.open(ring(tmp_path), state=tmp_path / "state", live=True) as client:
        yield client


def hub(node):
    """A new node with an edge to each of the first twelve."""
    return {"nodes": {"ids": [node], "data": {"feat": [[node]]}}, "edges": {"pairs": [[node, n] for n in range(12)]}}


def test_updates_versions_and_extra(live):
    def near(**options):
        batch = live.sample([3], fanouts=[-1], features=["feat"], **options)
        return batch.version, batch.features["feat"].ravel().tolist()

    assert near(extra=hub(40)) == (0, [3, 2, 40])
    assert live.update(**hub(40)) == hopfeed.Updated(version=1, first_edge_id=12)
    assert live.update(remove_nodes=[2]) == hopfeed.Updated(version=2, first_edge_id=None)
    assert [near(), near(version=1), near(version=0)] == [(2, [3, 40]), (1, [3, 2, 40]), (0, [3, 2])]
    assert (live.version, live.info["version"], live.info["nodes"]) == (2, 2, 13)
    assert (live.node_ids()[[2, -1]].tolist(), len(live.node_ids(version=0))) == ([3, 40], 12)
    assert live.walk([1], 1, version=1)[0].tolist() == [1, 2] and live.walk([1], 1).version == 2
    with pytest.raises(hopfeed.InvalidRequest, match="40"):
        live.pull("feat", [40], version=0)
    table = live.create_table("learnt", 2, init={"name": "normal"})
    live.update(nodes=hub(41)["nodes"])
    assert table.pull([41]).all()


def test_each_update_applies_once(live):
    with ThreadPoolExecutor(4) as threads:
        updated = list(threads.map(lambda _: live.update(edges={"src": [0], "dst": [1]}), range(20)))
    assert sorted(each.version for each in updated) == list(range(1, 21))
    again = [each.update(**hub(40), client="mine", seq=1) for each in (live, pickle.loads(pickle.dumps(live)))]
    assert again[0] == again[1] and live.version == 21


def test_a_custom_sampler_keeps_its_version_between_hops(live):
    def meddle(node):
        live.update(edges={"pairs": [[7, 3]]})
        return [node.degree - 1]

    batch = live.sample([3], fanouts=[meddle, meddle])
    assert (batch.version, batch.nodes.tolist()) == (0, [3, 2, 1])


def test_an_epoch_keeps_its_version(live, tmp_path):
    options = {"fanouts": [-1], "batch_size": 4, "shuffle": True, "features": ["feat"], "prefetch": 1}
    with hopfeed.open(tmp_path / "ring") as static:
        old = hopfeed.Loader(static, **options)
        want, _ = digests(hopfeed.Loader(static, **options)), next(iter(old))
    loader, first = hopfeed.Loader(live, **options), []
    for batch in loader:
        first += digests([batch])
        live.update(**hub(40 + len(first)))
    assert first == want

    batches = iter(loader)
    assert (next(batches).version, loader.version, len(loader)) == (3, 3, 4)
    state = json.loads(json.dumps(loader.state_dict()))
    for node in (50, 51):
        live.update(**hub(node))
    resumed = hopfeed.Loader(live, **options)
    assert (state["version"], len(resumed)) == (3, 5)
    resumed.load_state_dict(state)
    resumed.set_epoch(1)
    assert digests(resumed) == digests(batches)
    assert {batch.version for batch in resumed} == {5}
    resumed.load_state_dict(old.state_dict())
    assert digests(resumed) == want[1:]
    with pytest.raises(hopfeed.InvalidRequest, match="version was 3 and is now 4"):
        hopfeed.Loader(live, **options, version=4).load_state_dict(state)


def test_ranks_need_one_version(live):
    loader = hopfeed.Loader(live, split="train", fanouts=[1], batch_size=2, rank=0, world_size=2)
    live.update(remove_nodes=[0, 1, 2, 3])
    with pytest.raises(hopfeed.InvalidRequest, match="give them all the same"):
        iter(loader)
    loader.set_epoch(0, version=1)
    assert [batch.version for batch in loader] == [1, 1]


def test_an_expired_version(tmp_path):
    with hopfeed.open(ring(tmp_path), state=tmp_path / "state", live=True, keep_versions="1ms") as live:
        live.update(**hub(40))
        eventually(lambda: live.update(edges={"pairs": [[0, 5]]}) and live.info["live"]["oldest_version"] > 0)
        with pytest.raises(hopfeed.VersionGone):
            live.sample([0], fanouts=[1], version=0)


def test_text_dates_and_gaps(shop, tmp_path):
    folder = shop._server._process.args[-1]
    with hopfeed.open(folder, state=tmp_path, live=True) as live:
        times = [np.array(["2022-01-01", "NaT"], "datetime64[D]"), [datetime.date(2022, 1, 1), None]]
        for ids, time in zip(([30, 31], [32, 33]), times, strict=True):
            edges = {("orders", "user", "users"): {"src": ids, "dst": [1, 2]}}
            updated = live.update(nodes={"orders": {"ids": ids, "data": {"time": time}}}, edges=edges)
            assert live.pull("orders:time", ids).tolist() == [1640995200, 2**63 - 1]
        assert updated.first_edge_id["orders:user:users"] == 6


def test_the_payments_example():
    last = run(sys.executable, EXAMPLES / "payments.py", "--payments=400").splitlines()[-1]
    version, caught, frauds, alarms, _ = map(int, re.findall(r"\d+", last))
    assert (version, frauds) == (200, 10) and caught >= 3 > alarms
