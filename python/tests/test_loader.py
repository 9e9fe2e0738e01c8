import contextlib
import json
import os
import pickle
import re
import signal
import socket
import subprocess
import sys
import urllib.request

import numpy as np
import pytest
from support import ROOT, Server, cli, digest, digests, run, script, wide_loader

import hopfeed
from hopfeed._codec import encode

MANY = np.random.default_rng(0).integers(6000, size=9000)  # enough to stay with the client


@pytest.fixture(scope="module")
def goloader(tmp_path_factory):
    path = tmp_path_factory.mktemp("go") / "goloader"
    run("go", "build", "-o", path, "./python/tests/goloader", cwd=ROOT)
    return path


def go_nodes(ids, node_type=""):
    return {"Type": node_type, "IDs": {"Ints": np.asarray(ids).tolist()}}


@pytest.mark.parametrize(
    ("data", "ours", "theirs"),
    [
        ("plain", {"split": "train"}, {"Seeds": {"Split": "train"}}),
        ("plain", {"seeds": MANY[:700]}, {"Seeds": {"Nodes": [go_nodes(MANY[:700])]}}),
        (
            "plain",
            {"seeds": MANY, "rank": 1, "world_size": 3, "drop_last": True, "half": True},
            {"Seeds": {"Nodes": [go_nodes(MANY)]}, "Rank": 1, "WorldSize": 3, "DropLast": True, "Half": True},
        ),
        (
            "plain",
            {"pairs": np.stack([MANY[:4500], MANY[4500:]], 1), "negatives": 2, "layout": "subgraph"},
            {
                "Seeds": {"Pairs": {"Src": go_nodes(MANY[:4500])["IDs"], "Dst": go_nodes(MANY[4500:])["IDs"]}},
                "Sampling": {"Layout": 1, "Negatives": {"Count": 2}},
            },
        ),
        (
            "plain",
            {"split": "valid_links", "time": "time", "edge_ids": True},
            {"Seeds": {"Split": "valid_links"}, "Sampling": {"Time": "time", "EdgeIDs": True}},
        ),
        (
            "halves",
            {"split": "train", "own_part": True, "rank": 1, "world_size": 2},
            {"Seeds": {"Split": "train"}, "OwnPart": True, "Rank": 1, "WorldSize": 2},
        ),
        (
            "typed",
            {"seeds": {"user": range(300), "item": range(90)}},
            {"Seeds": {"Nodes": [go_nodes(range(90), "item"), go_nodes(range(300), "user")]}},
        ),
    ],
    ids=["split", "list", "long list", "long pairs", "timed links", "own part", "types"],
)
def test_batches_equal_the_go_loaders(request, goloader, data, ours, theirs):
    folder = request.getfixturevalue(data)
    with hopfeed.open(folder) as client:
        if data == "typed":
            order = [each["name"] for each in client.info["node_types"]]
            theirs["Seeds"]["Nodes"].sort(key=lambda nodes: order.index(nodes["Type"]))
        loader = wide_loader(client, **{"split": None, "fanouts": [7, 3], "batch_size": 128, "seed": 5, **ours})
        loader.set_epoch(2)
        got = digests(loader)
    common = {
        "Fanouts": [7, 3],
        "BatchSize": 128,
        "Seed": 5,
        "Shuffle": True,
        "Features": ["feat"],
        "Labels": ["label"],
    }
    assert got == run(goloader, folder, 2, json.dumps({**common, **theirs})).splitlines()
    assert len(got) == len(loader) > 1


def test_workers_parts_and_transport_change_nothing(client, plain, halves):
    expected = digests(wide_loader(client, workers=1, prefetch=1))
    assert digests(wide_loader(client, workers=16)) == expected
    with hopfeed.open(halves, shared_memory=False) as other:
        assert digests(wide_loader(other)) == expected


def test_each_iteration_is_a_new_whole_epoch(client):
    loader = hopfeed.Loader(client, MANY, fanouts=[1], batch_size=2000, shuffle=True)
    first, second = list(loader), list(loader)
    for epoch in first, second:
        assert sorted(np.concatenate([batch.input_index for batch in epoch])) == list(range(len(MANY)))
        assert all(np.array_equal(batch.nodes[batch.seed_index], MANY[batch.input_index]) for batch in epoch)
    assert digests(first) != digests(second)
    loader.set_epoch(0)
    assert digests(loader) == digests(first)


def test_no_input_means_every_node_and_an_empty_one_no_batch(client):
    batches = hopfeed.Loader(client, fanouts=[-1], batch_edges=9000)
    assert np.array_equal(np.concatenate([batch.seeds for batch in batches]), np.arange(6000))
    assert list(hopfeed.Loader(client, [], fanouts=[1], batch_size=4)) == []


def test_the_input_is_copied(client):
    seeds = np.arange(10)
    loader = hopfeed.Loader(client, seeds, fanouts=[1], batch_size=10)
    seeds[:] = 0
    assert next(iter(loader)).seeds.tolist() == list(range(10))


def test_a_saved_position_resumes_with_the_next_batch(client):
    whole = wide_loader(client, seed=9, batch_size=50)
    expected = digests(whole) + digests(whole)
    first = wide_loader(client, seed=9, batch_size=50, prefetch=4)
    batches = iter(first)
    got = [digest(next(batches)) for _ in range(7)]
    second = wide_loader(client, batch_size=50)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    for epoch in range(2):
        second.set_epoch(epoch)  # as a training loop does, without losing the place
        got += digests(second)
    assert got == expected
    assert (second.state_dict()["epoch"], second.state_dict()["batch"]) == (2, 0)
    with pytest.raises(ValueError, match="batch_size was 50 and is now 100"):
        wide_loader(client).load_state_dict(first.state_dict())


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ("halves", {"seeds": MANY, "batch_size": 300, "shuffle": True, "own_part": True, "rank": 1, "world_size": 2}),
        ("halves", {"pairs": MANY.reshape(-1, 2), "batch_size": 200, "own_part": True, "rank": 0, "world_size": 2}),
        ("plain", {"seeds": MANY, "batch_edges": 1000}),
        ("plain", {"seeds": np.tile(MANY, 10), "batch_size": 7000, "shuffle": True}),
        ("plain", {"pairs": MANY[:600].reshape(-1, 2), "negatives": MANY.reshape(300, -1), "batch_size": 20}),
        ("typed", {"seeds": {"user": MANY % 90, "item": MANY[:999] % 70}, "batch_size": 500, "shuffle": True}),
    ],
    ids=["own_part", "own_part of pairs", "batch_edges", "several plans", "candidates", "types"],
)
def test_a_long_list_does_not_travel_with_every_batch(request, monkeypatch, data, options):
    with hopfeed.open(request.getfixturevalue(data)) as client:
        loader, sent, call = hopfeed.Loader(client, fanouts=[2], **options), [], client._transport.call

        def counting(method, path, message=None, **more):
            sent.append(len(encode(message)))
            return call(method, path, message, **more)

        monkeypatch.setattr(client._transport, "call", counting)
        got = digests(loader)
        assert len(got) > 10 and sum(sent) < 3 * len(encode(options))
        monkeypatch.setattr(hopfeed._loader, "_SHORT_LIST", 10**9)
        assert got == digests(hopfeed.Loader(client, fanouts=[2], **options))


def test_an_abandoned_iteration_says_so(client):
    loader = wide_loader(client)
    old = iter(loader)
    next(old)
    assert len(list(loader)) == len(loader)
    with pytest.raises(RuntimeError, match="ended by a later iteration"):
        next(old)


def test_sharding_happens_only_when_asked_for(client, monkeypatch):
    def sizes(**options):
        return [len(batch.seeds) for batch in hopfeed.Loader(client, range(9), fanouts=[1], batch_size=4, **options)]

    with pytest.raises(ValueError, match="WORLD_SIZE"):
        sizes(distributed=True)
    monkeypatch.setenv("WORLD_SIZE", "2")
    shares = []
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        assert sizes() == [4, 4, 1]
        shares.append(sizes(distributed=True))
    assert [len(share) for share in shares] == [2, 2] and sum(map(sum, shares)) == 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "trian"}, "trian"),
        ({"split": "train", "features": ["faet"]}, "faet"),
        ({"seeds": MANY, "features": ["faet"]}, "faet"),
        ({"seeds": MANY, "batch_size": 0}, "batch size"),
        ({"seeds": MANY, "time": "time", "seed_times": [1, 2]}, "differ in length"),
        ({"split": "train", "workers": -1}, "workers"),
        ({"split": "train", "rank": 1}, "world_size"),
    ],
)
def test_mistakes_show_before_the_first_epoch(client, options, message):
    with pytest.raises(ValueError, match=message):
        hopfeed.Loader(client, **{"fanouts": [1], "batch_size": 4, **options})


def test_an_error_arrives_in_its_batchs_place(client):
    batches = iter(hopfeed.Loader(client, [1, 2, -5, 3], fanouts=[1], batch_size=2))
    assert next(batches).seeds.tolist() == [1, 2]
    with pytest.raises(hopfeed.InvalidRequest, match="unknown seed -5"):
        next(batches)


def test_a_loader_can_be_pickled(client):
    loader = wide_loader(client)
    list(loader)
    assert digests(pickle.loads(pickle.dumps(loader))) == digests(loader)


def test_a_server_killed_mid_epoch_and_started_again(client, plain):
    with Server(plain) as server, hopfeed.connect(server.url) as remote:
        got = []
        for batch in wide_loader(remote, batch_size=40):
            got.append(digest(batch))
            if len(got) == 5:
                server.kill()
                server.start()
    assert got == digests(wide_loader(client, batch_size=40))


def test_a_gateway_fails_over_and_caches(client, halves):
    servers = [Server(halves, f"--part={part}", *more) for part, more in ((0, []), (1, []), (1, ["--read-only"]))]
    for server in servers:
        server.command.append("--peers=" + ",".join(each.address for each in servers))
    with servers[0], servers[1], servers[2], hopfeed.open(servers[0].url, no_map=True, cache="256KiB") as gateway:
        loader = wide_loader(gateway, batch_size=40)
        loader.warm_cache()
        got = []
        for batch in loader:
            got.append(digest(batch))
            if len(got) == 3:
                servers[1].process.kill()
    assert got == digests(wide_loader(client, batch_size=40))


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_calls_with_short_deadlines_go_round_a_frozen_replica(plain):
    replicas = [Server(plain), Server(plain, "--read-only")]
    for server in replicas:
        server.command.append("--peers=" + ",".join(each.address for each in replicas))
    urls, answered = ",".join(each.url for each in replicas), 0
    with replicas[0], replicas[1], hopfeed.open(urls, no_map=True) as gateway:
        hasty = hopfeed.connect(gateway.url, token=gateway._transport.endpoint.token, timeout=0.2, patience=0)
        os.kill(replicas[0].process.pid, signal.SIGSTOP)
        for seed in range(100):
            with contextlib.suppress(hopfeed.Unavailable):
                answered += len(hasty.sample([seed], fanouts=[2], features=["feat"]).seeds)
    assert answered >= 98


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_ends_a_wait_on_a_frozen_server(plain):
    code = """
        import signal, sys, hopfeed
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs inherit it ignored
        loader = hopfeed.Loader(hopfeed.connect(sys.argv[1]), fanouts=[2], batch_size=1)
        print("ready")
        while True:
            list(loader)
    """
    with Server(plain) as server, script(code, server.url) as trainer:
        assert trainer.stdout.readline() == "ready\n"
        os.kill(server.process.pid, signal.SIGSTOP)
        os.waitpid(server.process.pid, os.WUNTRACED)
        with pytest.raises(subprocess.TimeoutExpired):
            trainer.wait(0.3)
        trainer.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in trainer.communicate(timeout=30)[0]


def test_the_exit_waits_for_workers_that_run_the_callers_code(plain):
    code = """
        import atexit, sys, threading, time
        inside, entered = [], threading.Event()
        atexit.register(lambda: print(len(inside), len(list(loader))))  # runs after hopfeed's own handler
        import hopfeed

        def slow(hop):
            if threading.current_thread().daemon and not hop.nodes[0] == 0:
                inside.append(entered.set())
                time.sleep(0.3)
                inside.pop()
            return []

        fanouts = [hopfeed.Custom(slow, vectorized=True)]
        loader = hopfeed.Loader(hopfeed.open(sys.argv[1]), range(9), fanouts=fanouts, batch_size=1)
        for batch in loader:
            entered.wait()
            break
    """
    with script(code, plain) as trainer:
        assert (trainer.communicate(timeout=60)[0], trainer.returncode) == ("0 9\n", 0)


def test_a_silent_server_is_named_within_the_deadline():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(hopfeed.Unavailable, match=f"{address} does not answer: timed out"):
            hopfeed.connect(address, timeout=0.1, patience=0.3)


@pytest.mark.parametrize("seeds", [np.arange(2000), np.arange(6000)], ids=["short list", "long list"])
def test_features_on_disk_are_read_ahead_and_the_same(tmp_path, seeds):
    cli("generate", tmp_path / "graph", "--nodes=12000", "--features=256")
    options = {"fanouts": [10, 5], "batch_size": 60, "shuffle": True, "features": ["feat"], "workers": 1}
    with hopfeed.open(tmp_path / "graph") as free, Server(tmp_path / "graph", "--feature-memory=8MiB") as server:
        with hopfeed.connect(server.url) as tight:
            assert digests(hopfeed.Loader(tight, seeds, **options)) == digests(hopfeed.Loader(free, seeds, **options))
        with urllib.request.urlopen(server.url + "/metrics") as page:
            assert re.search(rb"\nhopfeed_disk_read_ahead_total [1-9]", page.read())
