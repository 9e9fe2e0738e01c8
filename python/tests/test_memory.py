import gc
import os
import threading
from pathlib import Path

import numpy as np
from support import (
    Server,
    digest,
    digests,
    eventually,
    is_running,
    is_shared,
    linux_only,
    script,
    segments_of,
    wide_loader,
)

import hopfeed
from hopfeed._segments import MOST_SEGMENTS

pytestmark = linux_only


def warm(loader):
    for _ in loader:
        pass
    return loader


def test_features_arrive_in_shared_memory_and_small_arrays_do_not_hold_it(client):
    for batch in warm(wide_loader(client)):
        assert is_shared(batch.features["feat"]) and not is_shared(batch.labels["label"]) and not is_shared(batch.nodes)
        assert np.array_equal(batch.features["feat"], client.pull("feat", batch.nodes))


def test_a_python_without_memfd_create_has_shared_memory_too(plain, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with hopfeed.open(plain) as client:
        assert is_shared(next(iter(warm(wide_loader(client)))).features["feat"])


def test_pulls_arrive_in_shared_memory_too(client, name):
    table = client.create_table(
        name, 512, rows=200, init={"name": "normal"}, sync={"workers": 1}, optimizer={"name": "sgd", "lr": 1}
    )
    (first, _), (second, step) = table.pull_step(range(200)), table.pull_step(range(200))
    assert is_shared(second) and not is_shared(first) and np.array_equal(first, second) and step == 0


def test_kept_batches_and_views_never_change(plain):
    with hopfeed.open(plain) as client:
        before, loader = segments_of("self"), warm(wide_loader(client))
        views = [(batch.features["feat"][5:9, ::2], batch.features["feat"][5:9, ::2].copy()) for batch in loader]
        kept = [(batch, digest(batch)) for _ in range(MOST_SEGMENTS // len(loader) + 2) for batch in loader]
        assert MOST_SEGMENTS // 2 < segments_of(client._server.pid) <= MOST_SEGMENTS
    assert all(digest(batch) == was for batch, was in kept)
    assert all(np.array_equal(view, was) for view, was in views)
    del kept, views
    eventually(lambda: segments_of("self") <= before)


def test_a_childs_batch_does_not_change_when_the_parent_moves_on(client):
    loader = warm(wide_loader(client))
    batch = next(iter(loader))
    was, (reader, writer) = digest(batch), os.pipe()
    if (child := os.fork()) == 0:
        os.read(reader, 1)
        os._exit(int(digest(batch) != was))
    del batch
    for _ in range(3):
        warm(loader)
    os.write(writer, b"!")
    assert os.waitpid(child, 0)[1] == 0


def test_epochs_and_early_breaks_leave_everything_level(plain):
    def usage():
        status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
        return np.array(
            [int(status["RssAnon"].split()[0]) >> 10, len(os.listdir("/proc/self/fd")), segments_of("self")]
        )

    with hopfeed.open(plain) as client:
        loader = warm(warm(wide_loader(client)))
        gc.collect()
        gc.disable()  # nothing may depend on the collector
        try:
            before, threads = usage(), threading.active_count()
            for _ in range(50):
                warm(loader)
            for _ in range(1000):
                for _batch in loader:
                    break
            megabytes, files, segments = usage() - before
        finally:
            gc.enable()
        assert megabytes < 20 and files < 16 and segments < 6 and threading.active_count() <= threads
        assert segments_of(client._server.pid) < 10
        loader.set_epoch(0)
        assert digests(loader) == digests(wide_loader(client))


TRAINER = """
    import os, sys, time, hopfeed
    client = (hopfeed.connect if "://" in sys.argv[1] else hopfeed.open)(sys.argv[1])
    kept = list(hopfeed.Loader(client, fanouts=[8], batch_size=500, features=["feat"]))
    if (child := os.fork()) == 0:
        time.sleep(60)
        os._exit(0)
    print(child, client._server and client._server.pid)
    time.sleep(60)
"""


def test_a_killed_trainer_leaves_no_memory_with_the_server(plain):
    with Server(plain) as server, script(TRAINER, server.url) as trainer:
        child = int(trainer.stdout.readline().split()[0])
        try:
            assert segments_of(server.process.pid) > 0
            trainer.kill()
            eventually(lambda: segments_of(server.process.pid) == 0)
        finally:
            os.kill(child, 9)


def test_a_private_server_ends_with_its_parent_though_a_child_lives(plain):
    with script(TRAINER, plain) as trainer:
        child, server = map(int, trainer.stdout.readline().split())
        try:
            assert is_running(server)
            trainer.kill()
            eventually(lambda: not is_running(server))
        finally:
            os.kill(child, 9)


def test_a_private_server_ends_with_its_last_reference(plain):
    server = hopfeed.open(plain)._server.pid
    eventually(lambda: not is_running(server))
