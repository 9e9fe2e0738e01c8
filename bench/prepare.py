"""Turns an undirected graph into hopfeed's data sets and the arrays that the peers load.

A raw folder has feat.npy, train.npy, and either edges.npy of shape [2, E] with both directions or
edges.csv with each pair once. Whatever is already in the graph's work folder is kept.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cases import CLUSTERS

Array = NDArray[Any]

LINKS = 200_000
CHUNK = 1 << 22


def chunks(count: int) -> Iterator[slice]:
    """Splits work on all edges, so that its temporaries stay small."""
    return (slice(start, start + CHUNK) for start in range(0, count, CHUNK))


def weight_of(one: Array, other: Array) -> Array:
    """Returns a weight between 0.1 and 1.1 that both directions of an edge share."""
    mixed = (one.astype(np.uint32) * 40503) ^ (other.astype(np.uint32) * 40503)
    return ((mixed * np.uint32(2654435761) >> 16) / 65536 + 0.1).astype(np.float32)


class Graph:
    """One graph's raw folder and work folder."""

    def __init__(self, raw: Path, work: Path, hopfeed: Path) -> None:
        self.raw, self.work, self.hopfeed = raw, work, hopfeed
        self.nodes = len(np.load(raw / "feat.npy", mmap_mode="r"))
        work.mkdir(parents=True, exist_ok=True)
        for name in ("feat.npy", "train.npy"):
            if not (work / name).exists():
                (work / name).symlink_to((raw / name).resolve())

    def prepare(self, data_set: str) -> None:
        """Makes one of hopfeed's data sets, and the peers' arrays for the same graph."""
        if not (self.work / "sources.npy").exists():
            self.write_lists()
        if data_set == "hopfeed-columns" and not (self.work / "timed_sources.npy").exists():
            self.write_columns()
        if (self.work / data_set).exists():
            return
        with tempfile.TemporaryDirectory(dir=self.work) as folder:
            flags = {
                "hopfeed": self.plain_flags,
                "hopfeed-columns": self.column_flags,
                "hopfeed-typed": self.typed_flags,
                "hopfeed-clusters": self.cluster_flags,
            }[data_set](Path(folder))
            command = [str(self.hopfeed), "import", str(self.work / data_set), *flags]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def pairs(self) -> Array:
        """Returns each undirected edge once, as int32 of shape [2, pairs]."""
        if (self.raw / "edges.csv").exists():
            return np.loadtxt(self.raw / "edges.csv", np.int32, delimiter=",", skiprows=1).T
        edges = np.load(self.raw / "edges.npy", mmap_mode="r")
        parts = (edges[:, part] for part in chunks(edges.shape[1]))
        return np.concatenate([p[:, p[0] <= p[1]].astype(np.int32) for p in parts], axis=1)

    def times(self, pairs: int) -> Array:
        """Returns a different time for each pair."""
        return np.random.default_rng(1).permutation(np.arange(pairs, dtype=np.int32))

    def links(self, pairs: int) -> Array:
        """Returns the pairs that link prediction trains on."""
        return np.random.default_rng(2).choice(pairs, min(pairs, LINKS), replace=False)

    def save(self, name: str, array: Array) -> None:
        """Writes a peer's array, whole or not at all."""
        np.save(self.work / "partial.npy", array)
        (self.work / "partial.npy").rename(self.work / f"{name}.npy")

    def write_lists(self) -> None:
        """Writes each node's neighbours in ascending order, which is what the peers like best."""
        pairs = self.pairs()
        keys = sorted_keys(pairs, pairs[1], pairs[0])
        self.save("indptr", np.searchsorted(keys, np.arange(self.nodes + 1, dtype=np.int64) << 32))
        self.save("sources", keys.astype(np.int32))

    def write_columns(self) -> None:
        """Writes weights in the order of the lists, the links, and the lists again by time."""
        pairs = self.pairs()
        keys = sorted_keys(pairs, pairs[1], pairs[0])
        links = pairs[:, self.links(pairs.shape[1])].T.astype(np.int64)
        self.save("links", links)
        self.save("link_places", np.searchsorted(keys, links << 32 | links[:, ::-1]))
        column = np.empty(len(keys), np.int32)
        for part in chunks(len(keys)):
            column.view(np.float32)[part] = weight_of(keys[part] >> 32, keys[part])
        self.save("weights", column.view(np.float32))
        del keys

        times = self.times(pairs.shape[1])
        rng = np.random.default_rng(3)
        self.save("asked", rng.integers(len(times) // 2, len(times), self.nodes, np.int32))
        keys = sorted_keys(pairs, times, times)
        column[:] = keys
        self.save("times", column)
        both_ends = np.empty_like(times)
        both_ends[times] = pairs[0] ^ pairs[1]
        for part in chunks(len(keys)):
            column[part] = both_ends[column[part]] ^ (keys[part] >> 32)
        self.save("timed_sources", column)

    def plain_flags(self, _: Path) -> list[str]:
        csv = self.raw / "edges.csv"
        edges = [f"--edges={csv}", "--undirected"] if csv.exists() else []
        return [
            *(edges or [f"--edges={self.raw / 'edges.npy'}"]),
            f"--node-data=feat={self.raw / 'feat.npy'}",
            f"--split=train={self.raw / 'train.npy'}",
        ]

    def cluster_flags(self, folder: Path) -> list[str]:
        """Every side gets the clusters of METIS, so that their batches are alike."""
        import pymetis

        lists = pymetis.CSRAdjacency(
            *(np.load(self.work / f"{name}.npy").astype(np.int64) for name in ("indptr", "sources"))
        )
        self.save("clusters", np.asarray(pymetis.part_graph(CLUSTERS, lists)[1], np.int64))
        return [*self.plain_flags(folder), f"--node-data=cluster={self.work / 'clusters.npy'}"]

    def column_flags(self, folder: Path) -> list[str]:
        pairs = self.pairs()
        weights = np.concatenate([weight_of(*pairs[:, part]) for part in chunks(pairs.shape[1])])
        return [
            "--undirected",
            f"--edges={stored(folder / 'pairs.npy', pairs)}",
            f"--edge-data=weight={stored(folder / 'weight.npy', weights)}",
            f"--edge-data=time={stored(folder / 'time.npy', self.times(len(weights)))}",
            f"--edge-split=links={stored(folder / 'links.npy', self.links(len(weights)))}",
            f"--node-data=asked={self.work / 'asked.npy'}",
            f"--split=train={self.raw / 'train.npy'}",
        ]

    def typed_flags(self, folder: Path) -> list[str]:
        """The first half of the nodes have type a, and the others type b."""
        pairs, half = np.sort(self.pairs(), axis=0), self.nodes // 2
        train = np.load(self.raw / "train.npy")
        flags = [
            "--undirected",
            f"--num-nodes=a={half}",
            f"--num-nodes=b={self.nodes - half}",
            f"--split=a:train={stored(folder / 'train.npy', train[train < half])}",
        ]
        ends_in_b = (pairs >= half).sum(axis=0, dtype=np.int8)
        pairs[pairs >= half] -= half
        for count, name in enumerate(["a:to:a", "a:to:b", "b:to:b"]):
            edges = stored(folder / f"{count}.npy", pairs[:, ends_in_b == count])
            flags.append(f"--edges={name}={edges}")
        return flags


def sorted_keys(pairs: Array, at_first: Array, at_second: Array) -> Array:
    """Returns node << 32 | value, sorted, for both ends of each pair. A self-loop counts once."""
    count, apart = pairs.shape[1], pairs[0] != pairs[1]
    keys = np.empty(count + int(apart.sum()), np.int64)
    keys[:count], keys[count:] = pairs[0], pairs[1][apart]
    keys <<= 32
    keys[:count] |= at_first
    keys[count:] |= at_second[apart]
    keys.sort()
    return keys


def stored(path: Path, array: Array) -> Path:
    np.save(path, np.ascontiguousarray(array))
    return path
