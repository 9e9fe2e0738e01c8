import concurrent.futures
import contextlib
import itertools
import socket
import threading

import numpy as np
import pytest
from support import Server, script

import hopfeed

SGD = {"name": "sgd", "lr": 0.5}


def test_the_life_of_a_table(client, name):
    table = client.create_table(name, 2, optimizer=SGD)
    table.push("assign", [8, -3], [[1, 2], [3, 4]])
    table.push("add", [8, 8], np.ones((2, 2)))
    table.push_async("gradient", [-3], [[2, 2]])
    table.set_lr(1)
    table.push("gradient", [-3], [[2, 2]])
    assert table.pull([8, -3, 5]).tolist() == [[3, 4], [0, 1], [0, 0]]
    assert client.sample([8], fanouts=[], features=[name]).features[name].tolist() == [[3, 4]]
    table.push("delete", [8])
    table.push("add", [], [])
    assert table.pull([8]).tolist() == [[0, 0]] and table.pull([]).shape == (0, 2)
    assert name in [each["name"] for each in client.tables()]
    table.drop()
    with pytest.raises(hopfeed.Error, match=name):
        table.pull([8])


def test_no_value_is_changed_to_fit(client, name):
    table = client.create_table(name, (), "int8")
    for value in 1.5, 300, np.nan:
        with pytest.raises(hopfeed.InvalidRequest, match="cannot hold"):
            table.push("assign", [0], [value])


def test_futures_copy_their_arguments_and_keep_their_order(client, name):
    table, ids, rows = client.create_table(name, 1), np.array([1]), np.zeros((1, 1), np.float32)
    pulls = []
    for value in range(100):
        ids[:], rows[:] = 1, value
        table.push_async("assign", ids, rows)
        pulls.append(table.pull_async(ids))
        ids[:], rows[:] = 2, -1
    assert all(pull.result()[0, 0] >= value for value, pull in enumerate(pulls))
    assert table.pull([1, 2]).tolist() == [[99], [0]]


def test_a_cancelled_push_is_skipped_and_a_failed_one_reported(client, name):
    table = client.create_table(name, 1)
    pushes = [table.push_async("add", [0], [1]) for _ in range(200)]
    cancelled = sum(push.cancel() for push in pushes[::-2])
    assert table.pull([0])[0, 0] == 200 - cancelled
    table.push_async("add", [0], [1, 2])
    with pytest.raises(hopfeed.InvalidRequest, match="shape"):
        client.flush()
    client.flush()


@contextlib.contextmanager
def lossy_proxy(server):
    """Passes requests on, and cuts the connection in place of every fifth reply."""
    replies = itertools.count(1)

    def pump(source, target, lossy):
        with contextlib.suppress(OSError), source:
            while (data := source.recv(1 << 16)) and not (lossy and next(replies) % 5 == 0):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def accept():
        host, port = server.address.split(":")
        with contextlib.suppress(OSError):
            while True:
                near, far = listener.accept()[0], socket.create_connection((host, int(port)))
                for ends in (near, far, False), (far, near, True):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def test_pushes_apply_once_though_replies_are_lost(plain):
    def add(address):
        with hopfeed.connect(address) as client:
            table = client.create_table("count", 1)
            for _ in range(50):
                table.push_async("add", [0], [1])

    with Server(plain) as server, lossy_proxy(server) as address, concurrent.futures.ThreadPoolExecutor(8) as pool:
        list(pool.map(add, [address] * 8))
        assert hopfeed.connect(server.url).pull("count", [0])[0, 0] == 400


def test_pushes_are_delivered_before_an_exit_without_close(plain, tmp_path):
    code = """
        import sys, hopfeed
        table = hopfeed.open(sys.argv[1], state=sys.argv[2], no_sync=True).create_table("count", 1)
        for _ in range(200):
            table.push_async("add", [0], [1])
    """
    with script(code, plain, tmp_path) as worker:
        assert worker.communicate(timeout=60)[0] == ""
    with hopfeed.open(plain, state=tmp_path) as client:
        assert client.pull("count", [0])[0, 0] == 200


def test_close_reports_pushes_that_could_not_be_delivered(plain):
    with Server(plain) as server:
        client = hopfeed.connect(server.url, patience=0.5)
        table = client.create_table("count", 1)
        table.push("add", [0], [1])
    pushes = [table.push_async("add", [0], [1]) for _ in range(500)]
    with pytest.raises(hopfeed.Unavailable, match=server.address):
        client.close()
    assert "earlier push" in str(pushes[-1].exception())


def test_a_synchronous_table_goes_on_without_its_slowest_worker(client, name):
    table = client.create_table(name, 1, rows=1, optimizer=SGD, sync={"workers": 3, "backup": 1, "timeout": 30})
    closed = table.await_step(1)
    assert table.push("gradient", [0], [2], worker=0, step=0) == hopfeed.Receipt(accepted=True, step=0)
    assert not closed.done()
    table.push("gradient", [0], [6], worker=1, step=0)
    assert closed.result() == 1
    assert table.push("gradient", [0], [99], worker=2, step=0) == hopfeed.Receipt(accepted=False, step=1)
    rows, step = table.pull_step([0], 1)
    assert (rows.tolist(), step) == ([[-2]], 1)


def test_a_stalled_step_names_who_is_missing(client, name):
    table = client.create_table(name, 1, rows=1, optimizer=SGD, sync={"workers": 2, "timeout": 0.1})
    table.push("gradient", [0], [1], worker=0, step=0)
    with pytest.raises(hopfeed.Error, match=r"workers \[1\]"):
        table.pull_step([0], 1)


def test_changes(client, name):
    table = client.create_table(name, 1)
    changes = table.changes()
    table.push("add", [4, 5], [1, 1])
    change = next(changes)
    assert (change.op, change.ids.tolist(), change.lost) == ("add", [4, 5], False)


def test_a_host_table_lies_over_features_for_every_process(client, plain, name):
    host = client.create_host_table(name, {"feat": ("float32", 64), "age": ("int16", ())})
    host.put([3, 10**12], {"feat": np.full((2, 64), 7), "age": [30, 40]})
    with hopfeed.open(plain) as other:
        fields, found = other.host_table(name).get([10**12, 4])
        assert (fields["age"].tolist(), found.tolist()) == ([40, 0], [True, False])
        batch = other.sample([10**12, 3, 4], fanouts=[], features=["feat"], overlay=[name])
        assert (batch.features["feat"] == 7).all(axis=1).tolist() == [True, True, False]
    host.delete([3])
    assert np.array_equal(client.pull("feat", [3], overlay=[name]), client.pull("feat", [3]))
    assert host.info()["entries"] == 1
    with pytest.raises(hopfeed.InvalidRequest, match="age"):
        host.put([1], {"feat": np.zeros((1, 64))})
    host.drop()
    with pytest.raises(hopfeed.NotFound):
        host.get([1])
