"""Measures what bounds any sampler on this machine: random reads of memory, and copies."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np


def best_seconds(work: Callable[[int], object], cores: int) -> float:
    """Runs work on every core at once, five times. NumPy releases the interpreter's lock."""
    times = []
    with ThreadPoolExecutor(cores) as pool:
        for _ in range(5):
            began = time.perf_counter()
            list(pool.map(work, range(cores)))
            times.append(time.perf_counter() - began)
    return min(times)


def measure(cores: int) -> dict[str, float]:
    """Returns rates summed over the cores, on 1 GB, which no cache holds."""
    rng = np.random.default_rng(0)
    rows = np.ones((2_500_000, 100), np.float32)
    places = rng.integers(rows.size, size=(cores, 4_000_000))
    picks = rng.integers(len(rows), size=(cores, 1_000_000 // cores))
    words = np.ones(places.shape, np.float32)
    batch = np.ones((*picks.shape, 100), np.float32)
    count = picks.shape[1]
    reads = best_seconds(lambda i: rows.take(places[i], out=words[i], mode="clip"), cores)
    gather = best_seconds(lambda i: rows.take(picks[i], 0, out=batch[i], mode="clip"), cores)
    copy = best_seconds(lambda i: np.copyto(batch[i], rows[i * count :][:count]), cores)
    return {
        "million_random_reads_per_second": places.size / reads / 1e6,
        "random_rows_gigabytes_per_second": batch.nbytes / gather / 1e9,
        "memcpy_gigabytes_per_second": batch.nbytes / copy / 1e9,
    }
