"""Checks and times the way from a loader to a GPU, with PyTorch alone: python check_gpu.py [--device 1]

It prints a line per check, and exits with status 1 if one fails.
"""

import argparse
import itertools
import sys
import tempfile
import time

import numpy as np
import torch

import hopfeed
import hopfeed.torch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", default="0", help="a GPU's number, or a name such as cpu")
parser.add_argument("--nodes", type=int, default=500_000)
parser.add_argument("--batches", type=int, default=50)
args = parser.parse_args()
given = int(args.device) if args.device.isdigit() else args.device
device = torch.device("cuda", given) if isinstance(given, int) else torch.device(given)
on_gpu = device.type == "cuda"
failed = False


def check(name, holds):
    global failed
    failed |= not holds
    print("ok  " if holds else "FAIL", name)


def batches(**options):
    settings = {"fanouts": [15, 10], "batch_size": 1024, "shuffle": True, "features": ["feat"], **options}
    loader = hopfeed.torch.Loader(client, **settings)
    return itertools.islice(itertools.chain.from_iterable(itertools.repeat(loader)), args.batches)


def model(features):
    for _ in range(4):
        features = (features @ weights).tanh()
    return features.sum()


def milliseconds_per_batch(source, step):
    for number, batch in enumerate(source):
        step(batch.features["feat"])
        if number == args.batches // 5:  # the loader has its memory by now
            if on_gpu:
                torch.cuda.synchronize(device)
            began, first = time.perf_counter(), number
    if on_gpu:
        torch.cuda.synchronize(device)
    return 1000 * (time.perf_counter() - began) / (number - first)


rng = np.random.default_rng(0)
edges, feat = rng.integers(args.nodes, size=(2, 20 * args.nodes)), rng.random((args.nodes, 128), np.float32)
with tempfile.TemporaryDirectory() as folder:
    client = hopfeed.open(hopfeed.save(folder + "/graph", edges, num_nodes=args.nodes, node_data={"feat": feat}))
    if on_gpu:
        torch.cuda.set_device(device)
    weights, stored = torch.rand(128, 128, device=device), torch.from_numpy(feat).to(device)

    # The comparisons queue up behind the model, so memory that is recycled too early would show.
    placed, equal = [], []
    for batch in batches(device=given):
        model(batch.features["feat"])
        placed += [each.device == device for each in (batch.features["feat"], batch.nodes, batch.blocks[0].indices)]
        equal.append((batch.features["feat"] == stored[batch.nodes]).all())
    check(f"every tensor is on {device}", all(placed))
    check("every batch has its nodes' rows", bool(torch.stack(equal).all()))

    if on_gpu:
        contexts = [each for each in range(torch.cuda.device_count()) if torch._C._cuda_hasPrimaryContext(each)]
        check(f"no other GPU has a context: {contexts}", contexts == [device.index])
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            milliseconds_per_batch(batches(device=given), model)
        events = [each for each in profile.events() if each.device_type == torch.autograd.DeviceType.CUDA]
        copies = [each for each in events if "HtoD" in each.name]
        pinned = [each for each in copies if "Pinned" in each.name]
        check(f"the features leave from page-locked memory: {len(pinned)} such copies", len(pinned) >= args.batches - 5)
        streams = {each.device_resource_id for each in events if "Memcpy" not in each.name}
        check("the copies have a stream of their own", not streams & {each.device_resource_id for each in pinned})

    one = next(batches(device=given))
    for name, source, step in (
        ("the model alone", itertools.repeat(one, args.batches), model),
        ("the loader alone", batches(device=given), len),
        ("both, with device=", batches(device=given), model),
        ("both, with .to(device) in the loop", batches(), lambda features: model(features.to(device))),
    ):
        print(f"{milliseconds_per_batch(source, step):8.2f} ms a batch: {name}")
    client.close()
sys.exit(failed)
