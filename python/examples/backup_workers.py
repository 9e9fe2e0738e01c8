"""Synchronous SGD through a table, where each step goes ahead without its slowest workers.

hopfeed generate demo && python backup_workers.py demo --workers 3 --backup 1 --delay 0.1
"""

import argparse
import concurrent.futures
import itertools
import multiprocessing
import threading
import time

import torch
from sage import SAGE, loss_and_hits, sizes
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import hopfeed
import hopfeed.torch

BATCHES = {"fanouts": [10, 10], "batch_size": 64, "features": ["feat"], "labels": ["label"]}


def work(table: hopfeed.Table, model: SAGE, worker: int, args: argparse.Namespace, start: threading.Barrier) -> None:
    torch.set_num_threads(1)
    loader = hopfeed.torch.Loader(
        table.client, split="train", shuffle=True, rank=worker, world_size=args.workers, **BATCHES
    )
    next_step = 0
    start.wait(600)
    for batch in itertools.chain.from_iterable(itertools.repeat(loader)):
        rows, step = table.pull_step([0], next_step)  # a worker that was late gets a later step, and rejoins there
        if step >= args.steps:
            break
        vector_to_parameters(torch.from_numpy(rows[0]), model.parameters())
        loss, _ = loss_and_hits(model(batch.blocks, batch.features["feat"]), batch)
        gradient = parameters_to_vector(torch.autograd.grad(loss, model.parameters()))
        time.sleep(args.delay if worker == 0 else 0)
        table.push("gradient", [0], gradient[None], worker=worker, step=step)
        next_step = step + 1
    table.push("leave", worker=worker)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", help="a folder, or a cluster's URL")
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--backup", type=int, default=1)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--delay", type=float, default=0.1, help="seconds that worker 0 loses in every step")
    args = parser.parse_args()

    with hopfeed.open(args.data) as client:
        width, classes = sizes(client)
        model = SAGE(width, 64, classes)
        parameters = parameters_to_vector(model.parameters())
        table = client.create_table(
            "parameters",
            len(parameters),
            rows=1,
            optimizer={"name": "adam", "lr": 0.01},
            sync={"workers": args.workers, "backup": args.backup},
        )
        table.push("assign", [0], parameters[None])
        context = multiprocessing.get_context("spawn")
        with context.Manager() as manager, concurrent.futures.ProcessPoolExecutor(args.workers, context) as pool:
            start = manager.Barrier(args.workers)
            for job in [pool.submit(work, table, model, worker, args, start) for worker in range(args.workers)]:
                job.result()

        for worker, report in enumerate(table.info()["workers"]):
            print(f"worker {worker}: {report['accepted']} gradients accepted, {report['dropped']} dropped")
        vector_to_parameters(torch.from_numpy(table.pull([0])[0]), model.parameters())
        table.drop()
        hits = seeds = 0
        for batch in hopfeed.torch.Loader(client, split="test", **BATCHES):
            hits += loss_and_hits(model(batch.blocks, batch.features["feat"]), batch)[1]
            seeds += len(batch.seeds)
        print(f"test accuracy {hits / seeds:.3f}")


if __name__ == "__main__":
    main()
