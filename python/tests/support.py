"""Real binaries, servers and comparisons for the tests."""

import contextlib
import csv
import hashlib
import os
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest

import hopfeed
from hopfeed._process import binary

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "python" / "examples"

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="shared memory and /proc need Linux")


def cli(*arguments):
    return subprocess.run([binary(), *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def run(*command, timeout=600, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-6000:]
    return done.stdout


@contextlib.contextmanager
def script(code, *arguments):
    """Runs Python code in a process of its own, whose output the test reads."""
    command = [sys.executable, "-u", "-c", textwrap.dedent(code), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def segments_of(pid):
    return Path(f"/proc/{pid}/maps").read_text().count("memfd:hopfeed")


def is_shared(array):
    for line in Path("/proc/self/maps").read_text().splitlines():
        low, high = (int(end, 16) for end in line.split()[0].split("-"))
        if low <= array.ctypes.data < high:
            return "memfd:hopfeed" in line
    raise AssertionError("the array is in no mapping")


class Server:
    """`hopfeed serve` at a fixed address, so that it can be killed and started again."""

    def __init__(self, folder, *flags, address=None, **variables):
        self.address = address or free_address()
        self.url = "http://" + self.address
        self.command = [
            binary(),
            "serve",
            str(folder),
            "--listen",
            self.address,
            "--exit-with-parent",
            *map(str, flags),
        ]
        self.variables = variables

    def start(self):
        self.process = subprocess.Popen(
            self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={**os.environ, **self.variables}
        )
        assert self.process.stdout.readline().startswith(b"listening on")
        return self

    def kill(self):
        with self.process:
            self.process.kill()

    __enter__ = start

    def __exit__(self, *exception):
        self.kill()


def digest(batch):
    """Hashes a batch's arrays in the order that goloader does."""
    arrays = [batch.input_index]
    if batch.pairs:
        arrays += [batch.pairs.pos_index, batch.pairs.neg_index]
    for nodes in batch.node_sets.values():
        arrays += [nodes.ids, nodes.seed_index, nodes.times, *nodes.features.values(), *nodes.labels.values()]
    for hop in batch.typed_blocks:
        arrays += [array for block in hop.values() for array in (block.indptr, block.indices, block.edge_ids)]
    arrays += [array for edges in batch.subgraphs.values() for array in (edges.edge_index, edges.edge_ids)]
    holders = [*(block for hop in batch.typed_blocks for block in hop.values()), *batch.subgraphs.values()]
    arrays += [rows for edges in holders for rows in edges.features.values()]
    data = b"".join(np.asarray(array).tobytes() for array in arrays if array is not None)
    return f"{batch.rng_seed} {hashlib.sha256(data).hexdigest()}"


def digests(batches):
    return [digest(batch) for batch in batches]


def wide_loader(client, **options):
    """A loader of the `plain` data set whose batches are large enough for shared memory."""
    settings = {"split": "train", "fanouts": [8, 8], "batch_size": 100, "shuffle": True, "workers": 2, **options}
    return hopfeed.Loader(client, features=["feat"], labels=["label"], **settings)


def real_graph(name):
    """Returns the edges, features, labels and splits of a graph in ../shared/data."""
    folder = Path(os.environ.get("REAL", ROOT.parent / "shared" / "data"), name)
    if not folder.exists():
        pytest.skip(f"{folder} is absent")
    edges = np.loadtxt(folder / "edges.csv", np.int64, delimiter=",", skiprows=1).T
    if name == "facebook":
        with (folder / "nodes.csv").open(newline="") as file:
            kinds = {int(row["id"]): row["page_type"] for row in csv.DictReader(file)}
        labels = np.unique([kinds[node] for node in range(len(kinds))], return_inverse=True)[1]
    else:
        labels = np.load(folder / "label.npy")
    columns = {"feat": np.load(folder / "feat.npy").astype(np.float32), "label": labels.astype(np.int64)}
    return edges, columns, {split: np.load(folder / f"{split}.npy") for split in ("train", "test")}


# PyG's own loader with the same model: batch size, epochs, and mean test accuracy over five seeds.
REFERENCE = {"cora": (64, 30, 0.790), "facebook": (512, 10, 0.916)}


def assert_drawn_alike(mine, theirs, size):
    """Checks that the nodes come as often in one list of batches as in another, but for chance."""
    counts = [np.bincount(np.concatenate([np.unique(ids) for ids in side]), minlength=size) for side in (mine, theirs)]
    shares = sum(counts) / (2 * len(mine))
    varies = (shares > 0) & (shares < 1)
    assert len(mine) == len(theirs) and varies.sum() > 15
    assert np.mean((counts[0] - counts[1])[varies] ** 2 / (2 * len(mine) * shares * (1 - shares))[varies]) < 1.6
