import datetime
import warnings

import numpy as np
import pytest

import hopfeed

ORDERS = [{"orders:user:users": -1, "default": 0}]
JUNE = datetime.datetime(2021, 6, 1)


def orders_before(shop, times, **options):
    batch = shop.sample({"users": [1]}, fanouts=ORDERS, time="time", seed_times=times, **options)
    return batch.node_sets["orders"].ids.tolist()


@pytest.mark.parametrize(
    "times",
    [
        *(np.array([JUNE], f"datetime64[{unit}]") for unit in ("ns", "us", "ms", "s", "h", "D", "M")),
        [JUNE],
        [JUNE.date()],
        [np.datetime64(JUNE, "ns")],
        ["2021-06-01"],
        np.array(["2021-05-20T03:00:00+02:00"]),
        [JUNE.replace(tzinfo=datetime.timezone.utc).timestamp()],
    ],
    ids=repr,
)
def test_dates_of_any_form_keep_the_future_out(shop, times):
    assert orders_before(shop, times) == [10, 11]


def test_pandas_dates(shop):
    pandas = pytest.importorskip("pandas")
    naive = pandas.Series([pandas.Timestamp("2021-05-20 01:00")])
    assert orders_before(shop, naive) == orders_before(shop, list(naive)) == [10, 11]
    assert orders_before(shop, naive.dt.tz_localize("Europe/Berlin")) == [10]


def test_dates_are_refused_where_they_have_no_meaning(shop, client):
    with pytest.raises(hopfeed.InvalidRequest, match=r"seed_times.*dates"):
        client.sample([1], fanouts=[1], time="time", seed_times=np.array([JUNE], "datetime64[ns]"))
    with pytest.raises(hopfeed.InvalidRequest, match=r"seed_times\[0\] is NaT"):
        orders_before(shop, np.array(["NaT"], "datetime64[s]"))


@pytest.mark.parametrize("window", ["30d", 30 * 86400, datetime.timedelta(days=30), np.timedelta64(30, "D")], ids=repr)
def test_a_window(shop, window):
    assert orders_before(shop, [JUNE], time_window=window) == [11]


def test_a_split_brings_its_times_and_labels(shop):
    options = {"time": "time", "disjoint": True, "labels": ["spent"], "batch_size": 3, "shuffle": True, "seed": 1}
    (batch,) = hopfeed.Loader(shop, split="users:train", fanouts=ORDERS, **options)
    orders, rows = batch.node_sets["orders"], batch.input_index.tolist()
    assert rows != [0, 1, 2] and batch.seed_labels["spent"].tolist() == [[2.5, 0.5, 7.5][row] for row in rows]
    assert [orders.ids[orders.trees == rows.index(row)].tolist() for row in range(3)] == [[10, 11], [], [10, 11, 12]]


@pytest.mark.parametrize("count", [1, 5000])
def test_a_loader_warns_once_at_the_callers_line(shop, count):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        inputs = {"seeds": {"users": [1] * count}, "time": "time", "seed_times": [JUNE] * count, "batch_size": 999}
        list(hopfeed.Loader(shop, fanouts=ORDERS, **inputs))
        loader = hopfeed.Loader(shop, fanouts=[1], **inputs)
        list(loader), list(loader)
    assert [(each.filename, "notes:user:users" in str(each.message)) for each in caught] == [(__file__, True)]


def test_causal_hops_and_historical_negatives(tmp_path):
    edges = ([0, 2, 2, 0], [1, 0, 0, 3])
    with hopfeed.open(hopfeed.save(tmp_path / "g", edges, edge_data={"t": [8, 3, 9, 1]})) as client:
        timed = {"time": "t", "seed_times": [10], "layout": "subgraph", "edge_ids": True}
        for causal, expected in (False, [0, 1, 2]), (True, [0, 1]):
            assert client.sample([1], fanouts=[-1, -1], causal=causal, **timed).subgraph.edge_ids.tolist() == expected
        batch = client.sample(pairs=[[0, 1]], fanouts=[], negatives=9, negative_sampling="historical", **timed)
        assert set(batch.nodes[batch.pairs.neg_index[:, 1]]) == {3}
