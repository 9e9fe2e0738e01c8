"""Imports, cuts and samples the workload's shape at several sizes, under one cap on memory.

The cap is a control group, so it counts the page cache too. Making one needs root.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from prepare import Array, chunks

NODES, PAIRS, FEATURES = 2_449_029, 61_801_382, 100
COMMUNITY, INSIDE, TRAIN = 4_000, 0.9, 0.08
SCATTER = 2_654_435_761  # a prime above any number of nodes, so multiplying permutes the ids
NO_CAP = 1 << 50


@contextmanager
def npy(path: Path, dtype: str, shape: tuple[int, ...]) -> Iterator[BinaryIO]:
    """Opens an array file for its rows to be appended."""
    with path.open("wb") as file:
        header = {"descr": dtype, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        yield file


def draw_pairs(rng: np.random.Generator, nodes: int, count: int) -> Array:
    """Returns pairs, mostly within a community, whose first members are its hubs."""
    communities = rng.integers(nodes // COMMUNITY, size=(count, 2))
    inside = rng.random(count, np.float32) < INSIDE
    np.copyto(communities[:, 1], communities[:, 0], where=inside)
    members = rng.random((count, 2), np.float32) ** 2 * (COMMUNITY - 1)
    return ((communities * COMMUNITY + members.astype(np.int64)) * SCATTER % nodes).astype("<i4")


def write_raw(raw: Path, scale: int) -> None:
    rng, nodes, pairs = np.random.default_rng(0), NODES * scale, PAIRS * scale
    raw.mkdir()
    with npy(raw / "pairs.npy", "<i4", (pairs, 2)) as file:
        for part in chunks(pairs):
            draw_pairs(rng, nodes, min(part.stop, pairs) - part.start).tofile(file)
    rows = rng.standard_normal((1 << 16, FEATURES), np.float32)
    with npy(raw / "feat.npy", "<f4", (nodes, FEATURES)) as file:
        for first in range(0, nodes, len(rows)):
            rows[: nodes - first].tofile(file)
    np.save(raw / "train.npy", np.flatnonzero(rng.random(nodes) < TRAIN))


def evict(top: Path) -> None:
    """Drops files from the page cache, so that reading them again counts against the cap."""
    for path in filter(Path.is_file, [top, *top.rglob("*")]):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@dataclass
class Group:
    """A control group of either version."""

    folder: Path
    limit: str

    def cap(self, size: int) -> None:
        (self.folder / self.limit).write_text(str(size))

    def command(self, *words: str | Path) -> list[str | Path]:
        """Returns a command that runs another inside the group."""
        return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', self.folder / "cgroup.procs", *words]

    def held(self) -> int:
        """Returns the bytes in use that are not the page cache of a file on disk."""
        lines = map(str.split, (self.folder / "memory.stat").read_text().splitlines())
        return sum(int(size) for name, size in lines if name in ("anon", "rss", "shmem"))


@contextmanager
def capped(size: int) -> Iterator[Group]:
    root, limit = Path("/sys/fs/cgroup"), "memory.max"
    if (root / "memory" / "memory.limit_in_bytes").exists():
        # Version 1 can nest it in this process's own group, whose cap then holds too.
        own = Path("/proc/self/cgroup").read_text().partition(":memory:/")[2].partition("\n")[0]
        root, limit = root / "memory" / own, "memory.limit_in_bytes"
    group = Group(root / f"hopfeed-scale-{os.getpid()}-{size}", limit)
    group.folder.mkdir()
    try:
        group.cap(size)
        yield group
    finally:
        group.folder.rmdir()


@dataclass
class Usage:
    output: str
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # without the mapped files
    major_faults: int


def anonymous_bytes(pid: int) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) << 10 for line in lines if line.startswith("RssAnon:"))


def run(group: Group, *command: str | Path) -> Usage:
    with tempfile.TemporaryFile("w+") as output:
        began, peak = time.perf_counter(), 0
        process = subprocess.Popen(group.command(*command), stdout=output)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            peak = max(peak, anonymous_bytes(process.pid))
            time.sleep(0.1)
        _, process.returncode, used = ended
        if process.returncode:
            raise SystemExit(f"{command[0]} {command[1]} failed with status {process.returncode}")
        output.seek(0)
        seconds, cpu_seconds = time.perf_counter() - began, used.ru_utime + used.ru_stime
        return Usage(output.read(), seconds, cpu_seconds, peak, used.ru_majflt)


def report_job(name: str, edges: int, usage: Usage) -> None:
    print(
        f"{name}: {usage.seconds:.0f} s, {usage.seconds / edges * 1e9:.0f} ns per edge"
        f" ({usage.cpu_seconds / edges * 1e9:.0f} of CPU); {usage.peak_bytes / 1e9:.1f} GB,"
        f" {usage.peak_bytes / edges:.1f} bytes per edge",
        flush=True,
    )


def report_sampling(name: str, usage: Usage) -> None:
    result = json.loads(usage.output)
    rate, edges = result["batches_per_second"], result["edges_per_batch"]
    print(
        f"{name}: {rate:.3g} batches/s of {result['nodes_per_batch']:,.0f} nodes,"
        f" {1e9 / rate / edges:.1f} ns per edge drawn; {usage.peak_bytes / 1e9:.1f} GB;"
        f" {usage.major_faults:,} major page faults in the whole run;"
        f" {result['batches']} batches, the first after {result['first_batch_ms'] / 1e3:.1f} s",
        flush=True,
    )
    if read := result["disk_bytes_per_batch"]:
        hits = result["memory_hit_rate"]
        print(f"  {hits:.0%} of the rows in memory, {read / 1e6:,.0f} MB read per batch", flush=True)


def sample(options: argparse.Namespace, group: Group, name: str, folder: Path, *flags: str) -> None:
    """Times batches, starting with nothing of the data set in memory."""
    evict(folder)
    bench = [options.bin / "sampler-bench", folder, "--fanouts=15,10,5", "--batch-size=1024"]
    report_sampling(name, run(group, *bench, "--json", *flags))


def measure(options: argparse.Namespace, group: Group, scale: int) -> None:
    hopfeed, edges = options.bin / "hopfeed", 2 * PAIRS * scale
    ends = ("-raw", "", "-int8", "-cut")
    raw, whole, encoded, cut = (options.work / f"scale-{scale}{end}" for end in ends)
    print(f"\n{NODES * scale:,} nodes, {edges:,} edges", flush=True)
    if not whole.exists():
        shutil.rmtree(raw, ignore_errors=True)
        write_raw(raw, scale)
        evict(raw)
        files = [f"--edges={raw / 'pairs.npy'}", f"--node-data=feat={raw / 'feat.npy'}"]
        files += [f"--split=train={raw / 'train.npy'}", "--undirected"]
        report_job("import", edges, run(group, hopfeed, "import", whole, *files))
        shutil.rmtree(raw)
    warm = ["--warmup=60", f"--duration={options.seconds}s"]
    if "sample" in options.steps:
        sample(options, group, "sampling", whole, *warm)
    if "float32" in options.steps:
        long = f"--duration={5 * options.seconds}s"
        sample(options, group, "with features", whole, "--features=feat", long)
    if "uncapped" in options.steps:
        with capped(NO_CAP) as free:
            sample(options, free, "the same with no cap", whole, "--features=feat", *warm)
    if "int8" in options.steps:
        if not encoded.exists():
            encoding = run(group, hopfeed, "encode", whole, encoded, "--encode=feat=int8")
            report_job("encode as int8", edges, encoding)
        sample(options, group, "with features as int8", encoded, "--features=feat", *warm)
    if "partition" in options.steps:
        usage = run(group, hopfeed, "partition", whole, cut, "--parts=8", "--force", "--json")
        report_job("partition into 8", edges, usage)
        print(f"it cuts {json.loads(usage.output)['cut']:.1%} of the edges", flush=True)
        shutil.rmtree(cut)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add, steps = parser.add_argument, ["sample", "float32", "uncapped", "int8", "partition"]
    add("scales", nargs="*", type=int, default=[1, 10], help="sizes, in workloads")
    add("--work", type=Path, required=True, help="folder for data sets, which are kept")
    add("--bin", type=Path, default=Path("bin"), help="folder with hopfeed and sampler-bench")
    add("--cap", type=float, default=9, help="GiB of memory")
    add("--seconds", type=float, default=8, help="of sampling; 5 times that with float32")
    add("--steps", nargs="*", choices=steps, default=steps, help="what follows the import")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    with capped(int(options.cap * 2**30)) as group:
        for scale in options.scales:
            measure(options, group, scale)


if __name__ == "__main__":
    main()
