"""What the peers' processes share: they load a graph once, then time the cases that they are sent.

Each line of standard input is a JSON order, and is answered by one line of JSON. The arguments are
the graph's folder, and the names of any arrays to leave in their files.
"""

import gc
import json
import mmap
import os
import sys
import time
from collections.abc import Callable, Generator
from pathlib import Path

import numpy as np
import torch

from cases import CASES, Case

# Yields the nodes and edges of each batch, epoch after epoch.
Batches = Generator[tuple[int, int], None, None]


class Arrays:
    """Loads a graph's arrays, and keeps what the latest case used."""

    def __init__(self, folder: Path, on_disk: list[str]) -> None:
        self.folder, self.on_disk = folder, on_disk
        self.held: dict[tuple[str, torch.dtype | None], torch.Tensor] = {}
        self.used: set[tuple[str, torch.dtype | None]] = set()

    def __call__(self, name: str, dtype: torch.dtype | None = None) -> torch.Tensor:
        key = (name, dtype)
        self.used.add(key)
        if name in self.on_disk:
            array = np.load(self.folder / f"{name}.npy", mmap_mode="c")
            array.base.madvise(mmap.MADV_RANDOM)  # or each row would bring 100 pages along
            self.held[key] = torch.from_numpy(array)
        if key not in self.held:
            # A copy in the peer's own memory, since its tuned allocator gives that huge pages.
            mapped = self.mapped(name)
            self.held[key] = mapped.to(dtype or mapped.dtype, copy=True)
        return self.held[key]

    def mapped(self, name: str) -> torch.Tensor:
        return torch.from_numpy(np.load(self.folder / f"{name}.npy", mmap_mode="c"))

    def forget_unused(self) -> None:
        self.held = {key: self.held[key] for key in self.used}
        self.used = set()


def measure(batches: Batches, warmup: int, seconds: float, least: int) -> dict[str, float]:
    """Times whole batches: an even number, so that two workers count alike."""
    for _ in range(warmup):
        next(batches)
    sizes: list[tuple[int, int]] = []
    began = time.perf_counter()
    while len(sizes) < least or len(sizes) % 2 or time.perf_counter() - began < seconds:
        sizes.append(next(batches))
    elapsed = time.perf_counter() - began
    batches.close()
    nodes, edges = np.mean(sizes, axis=0)
    return {
        "batches_per_second": len(sizes) / elapsed,
        "nodes_per_batch": nodes,
        "edges_per_batch": edges,
    }


def serve(loaders: dict[str, Callable[[Case, Arrays, int], Callable[[], Batches]]]) -> None:
    """Answers orders. A loader builds its graph once per case, and returns a way to start it."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the libraries print too
    arrays = Arrays(Path(sys.argv[1]), sys.argv[2:])
    built: dict[tuple[str, str], Callable[[], Batches]] = {}
    for line in sys.stdin:
        order = json.loads(line)
        case, peer = CASES[order["case"]], order["peer"]
        if any(name != case.name for name, _ in built):
            built.clear()
            gc.collect()
            arrays.forget_unused()
        torch.set_num_threads(order["cores"])
        if (case.name, peer) not in built:
            built[case.name, peer] = loaders[peer](case, arrays, order["cores"])
        warmup = order.get("warmup", 2 * order["cores"] if peer == "pyg" else 2)
        result = measure(built[case.name, peer](), warmup, order["seconds"], order.get("least", 3))
        print(json.dumps(result), file=answers, flush=True)


def shuffled(seeds: torch.Tensor, batch_size: int) -> Generator[torch.Tensor, None, None]:
    """Yields batches of seeds without end, for calls that have no loader of their own."""
    while True:
        yield from seeds[torch.randperm(len(seeds))].split(batch_size)


def count_walks(walks: torch.Tensor) -> tuple[int, int]:
    """Returns the nodes and steps of walks that are padded with -1."""
    nodes = int((walks >= 0).sum())
    return nodes, nodes - len(walks)
