import re
import sys

import numpy as np
import pytest
import torch
from support import EXAMPLES, Server, cli, digests, free_address, run, wide_loader

import hopfeed
import hopfeed.torch


def torchrun(*arguments):
    host, port = free_address().split(":")
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-addr={host}", f"--master-port={port}"]
    return run(sys.executable, *launcher, *arguments)


def test_tensors_are_the_arrays_without_a_copy(client, monkeypatch):
    addresses, from_numpy = set(), torch.from_numpy
    monkeypatch.setattr(torch, "from_numpy", lambda array: addresses.add(array.ctypes.data) or from_numpy(array))
    options = {"split": "train", "fanouts": [8, 8], "batch_size": 100, "shuffle": True}
    batches = list(hopfeed.torch.Loader(client, features=["feat"], labels=["label"], **options))
    assert all(batch.features["feat"].data_ptr() in addresses for batch in batches)
    list(wide_loader(client, seed=1))  # would overwrite any memory that a tensor did not hold
    assert digests(batches) == digests(wide_loader(client))


@pytest.mark.parametrize("encoding", ["float16", "bfloat16", "int8", "int4"])
@pytest.mark.parametrize("layout", ["blocks", "subgraph"])
def test_raw_rows_decode_to_the_same_bytes(tmp_path, encoding, layout):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((300, 9), np.float32)
    features[:, 1], features[::7, 2], features[::50, 3] = features[:, 1] > 0, np.nan, 5e4
    arrays = {"edges": rng.integers(300, size=(2, 900)), "feat": features, "w": rng.random(900, np.float32)}
    for name, array in arrays.items():
        np.save(tmp_path / name, array)
    files = [f"--edges={tmp_path}/edges.npy", f"--node-data=feat={tmp_path}/feat.npy"]
    files += [f"--edge-data=w={tmp_path}/w.npy", f"--encode=feat={encoding}", f"--encode=w={encoding}"]
    cli("import", tmp_path / "graph", *files)
    options = {"fanouts": [3], "batch_size": 100, "features": ["feat"], "edge_features": ["w"], "layout": layout}
    with hopfeed.open(tmp_path / "graph") as client:
        raw = list(hopfeed.torch.Loader(client, raw=True, **options))
        assert raw[0].features["feat"].element_size() < 4
        assert digests(map(hopfeed.torch.decode, raw)) == digests(hopfeed.Loader(client, **options))


def test_every_tensor_moves_to_the_device(client):
    loader = hopfeed.torch.Loader(client, fanouts=[2], batch_size=9, features=["feat"], rows=True, device="meta")
    batch = next(iter(loader))
    assert batch.features["feat"].is_meta and batch.blocks[0].indices.is_meta and batch.node_set.rows.is_meta


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_batches_on_a_gpu_equal_those_on_the_cpu(client):
    options = {"split": "train", "fanouts": [8, 8], "batch_size": 100, "features": ["feat"]}
    on_gpu, on_cpu = (hopfeed.torch.Loader(client, device=device, **options) for device in ("cuda", "cpu"))
    for theirs, ours in zip(on_gpu, on_cpu, strict=True):
        assert torch.equal(theirs.features["feat"].cpu(), ours.features["feat"])


def test_the_gpu_script_on_whatever_device_there_is():
    device = "0" if torch.cuda.is_available() else "cpu"
    output = run(sys.executable, EXAMPLES / "check_gpu.py", "--device", device, "--nodes=5000", "--batches=10")
    assert output.count("ok  ") >= 2 and output.count("ms a batch") == 4


def test_device_0_is_a_gpu(client):
    options = {"fanouts": [2], "batch_size": 9, "device": 0}
    if torch.cuda.is_available():
        assert next(iter(hopfeed.torch.Loader(client, **options))).nodes.is_cuda
    else:
        with pytest.raises((AssertionError, RuntimeError), match=r"CUDA|NVIDIA"):
            next(iter(hopfeed.torch.Loader(client, **options)))


class Sampling(torch.utils.data.Dataset):
    def __init__(self, client):
        self.client = client

    def __getitem__(self, i):
        return self.client.sample(range(i, i + 200), fanouts=[8, 8], rng_seed=i, features=["feat"]).features["feat"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_client_inside_a_dataloader(client, method):
    data = Sampling(client)
    expected = [data[i].copy() for i in range(8)]
    loader = torch.utils.data.DataLoader(data, None, sampler=range(8), num_workers=2, multiprocessing_context=method)
    assert all(np.array_equal(got, want) for got, want in zip(list(loader), expected, strict=True))


@pytest.mark.parametrize(
    ("optimizer", "twin"),
    [("adam", torch.optim.SparseAdam), ("adagrad", torch.optim.Adagrad), ("sgd", torch.optim.SGD)],
)
def test_an_embedding_learns_as_torchs_own_does(client, name, optimizer, twin):
    ours = hopfeed.torch.Embedding(client, name, 16, optimizer=optimizer, lr=0.1)
    with torch.no_grad():
        start = ours(torch.arange(1000))
    assert abs(start.mean()) < 0.03 and abs(start.std() - 1) < 0.03
    theirs = torch.nn.Embedding.from_pretrained(start.clone(), freeze=False, sparse=True)
    stepper = twin(theirs.parameters(), lr=0.1)
    for ids in torch.randint(30, (10, 2, 4, 5), generator=torch.Generator().manual_seed(0)):
        stepper.zero_grad()
        for module in ours, theirs:
            (module(ids[0]) * module(ids[1]).sin()).sum().backward()
        stepper.step()
        ours.step()
    torch.testing.assert_close(ours(torch.arange(1000)), theirs.weight, atol=1e-4, rtol=1e-4)


def test_an_existing_table_is_reused_only_to_resume(client, name):
    first = hopfeed.torch.Embedding(client, name, 4)
    first([1]).sum().backward()
    first.step()
    with pytest.raises(hopfeed.Error, match="resume=True"):
        hopfeed.torch.Embedding(client, name, 4)
    with pytest.raises(hopfeed.Error, match=r"\[5\]"):
        hopfeed.torch.Embedding(client, name, 5, resume=True)
    again = hopfeed.torch.Embedding(client, name, 4, resume=True, lr=0.5).double()
    assert again([1]).dtype == torch.float64 and torch.equal(again([1]).float(), first([1]))
    assert again.table.info()["optimizer"]["lr"] == 0.5


RANKS = """
import sys, pytest, torch, torch.distributed as dist, hopfeed, hopfeed.torch
dist.init_process_group("gloo")
rank = dist.get_rank()
with pytest.raises(hopfeed.Error, match="rank 1 does not share its tables"):
    hopfeed.torch.Embedding(hopfeed.open(sys.argv[2]), "own", 2, resume=True)
client = hopfeed.connect(sys.argv[1])
module = hopfeed.torch.Embedding(client, "shared", 2, optimizer="sgd", lr=1.0)
with pytest.raises(hopfeed.Error, match="resume=True"):
    hopfeed.torch.Embedding(client, "shared", 2)
before = module([0, 1, 2]).detach()
(module([0, 1 + rank]).sum() * (2 + 4 * rank)).backward()
module.step()
torch.testing.assert_close(before - module([0, 1, 2]), torch.tensor([[4.0, 4], [1, 1], [3, 3]]))
assert [(table["name"], table["step"]) for table in client.tables()] == [("shared", 1)]
dist.barrier()
dist.destroy_process_group()
"""


def test_ranks_share_one_averaged_update_and_no_private_table(plain, tmp_path):
    (tmp_path / "ranks.py").write_text(RANKS)
    with Server(plain) as server:
        torchrun(tmp_path / "ranks.py", server.url, plain)


def test_the_ddp_example(plain):
    with Server(plain) as server:
        epochs = re.findall(
            r"(\d+) seeds, training accuracy (\S+)", torchrun(EXAMPLES / "ddp.py", server.url, "--epochs=5")
        )
    assert [seeds for seeds, _ in epochs] == ["600"] * 5 and float(epochs[-1][1]) > 0.8


def test_the_backup_workers_example(plain):
    output = run(sys.executable, EXAMPLES / "backup_workers.py", plain, "--steps=60", "--delay=1")
    accepted = [int(count) for count in re.findall(r"(\d+) gradients accepted", output)]
    assert sum(accepted) >= 2 * 60 and accepted[0] < min(accepted[1:]) and float(output.split()[-1]) > 0.6


class OwnScaler(torch.amp.GradScaler):
    """As FSDP's, it scales without its base class."""

    def scale(self, loss):
        if self._scale is None:
            self._lazy_init_scale_growth_tracker(loss.device)
        return loss * self._scale


@pytest.mark.parametrize(("step_after_update", "kind"), [(False, torch.amp.GradScaler), (True, OwnScaler)])
def test_an_embedding_unscales_and_skips_an_overflow(client, name, step_after_update, kind):
    embedding = hopfeed.torch.Embedding(client, name, 2, lr=1, optimizer="sgd")
    weight = torch.ones(2, requires_grad=True)
    optimizer, scaler = torch.optim.SGD([weight], lr=0), kind("cpu")

    def change_by(factor, scaled=True):
        before = embedding.table.pull([3])
        loss = (embedding([3]) * factor + weight).sum()
        (scaler.scale(loss) if scaled else loss).backward()
        if scaled:
            scaler.step(optimizer)
            for step in (embedding.step, scaler.update)[:: -1 if step_after_update else 1]:
                step()
        else:
            embedding.step()
        return (embedding.table.pull([3]) - before)[0].tolist()

    assert change_by(0.5) == pytest.approx([-0.5, -0.5])
    assert change_by(1e35) == [0, 0]
    assert change_by(0.25) == pytest.approx([-0.25, -0.25])
    assert scaler.get_scale() == 32768
    assert change_by(2, scaled=False) == pytest.approx([-2, -2])
