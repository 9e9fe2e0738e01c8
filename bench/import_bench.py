"""Time hopfeed import beside pandas and DGL on the benchmark graph as CSV; print one JSON line.

    DGL/bin/python bench/import_bench.py WORKLOAD --hopfeed bin/hopfeed

The peer reads the file with the pyarrow engine and builds the in-neighbour lists, in memory.
hopfeed builds both directions, and writes them to disk with checksums.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

WRITE_CSV = """
import os, sys, numpy, pyarrow, pyarrow.csv
if os.path.exists(sys.argv[1] + ".npy"):
    edges = numpy.load(sys.argv[1] + ".npy", mmap_mode="r")
else:
    edges = numpy.stack(pyarrow.csv.read_csv(sys.argv[1] + ".csv").columns[:2])
src, dst = edges[:, : int(edges.shape[1] * float(sys.argv[3]))]
pyarrow.csv.write_csv(pyarrow.table({"src": src, "dst": dst}), sys.argv[2])
print(len(src))
"""

# The peer times itself, so that loading its libraries does not count.
PEER = """
import sys, time, dgl, pandas, torch
start = time.perf_counter()
frame = pandas.read_csv(sys.argv[1], engine="pyarrow")
ends = tuple(torch.from_numpy(frame[name].to_numpy()) for name in ("src", "dst"))
graph = dgl.graph(ends).formats(["coo", "csc"])
graph.create_formats_()
print(time.perf_counter() - start)
"""

TUNED_ALLOCATOR = (
    "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=8000000000"
)


def run(command: list[str]) -> tuple[float, float, str]:
    """Return the seconds, the peak memory in MB, and the output."""
    environment = {**os.environ, "DGLBACKEND": "pytorch", "GLIBC_TUNABLES": TUNED_ALLOCATOR}
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, output


def main() -> None:
    sides = ["hopfeed", "peer", "capped", "tenth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "workload", type=Path, help="a folder with edges.npy of shape [2, E], or edges.csv"
    )
    parser.add_argument("--hopfeed", default="bin/hopfeed")
    parser.add_argument(
        "--share", type=float, default=1.0, help="of the edges; the peer needs about 9 GB for all"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--sides",
        nargs="+",
        choices=sides,
        default=sides,
        help="capped is --memory 1GB; tenth is a tenth of the edges",
    )
    parser.add_argument("--scratch", type=Path, help="where to put the CSV and the data set")
    args = parser.parse_args()

    runs: dict[str, list[tuple[float, float]]] = {side: [] for side in args.sides}
    with tempfile.TemporaryDirectory(dir=args.scratch) as scratch:
        whole, tenth, out = (f"{scratch}/{name}" for name in ("whole.csv", "tenth.csv", "set"))
        write = [sys.executable, "-c", WRITE_CSV, str(args.workload / "edges")]
        edges = int(run([*write, whole, str(args.share)])[2])
        run([*write, tenth, str(args.share / 10)])
        os.sync()
        importing = [args.hopfeed, "import", out, "--edges"]
        commands = {
            "hopfeed": [*importing, whole],
            "peer": [sys.executable, "-W", "ignore", "-c", PEER, whole],
            "capped": [*importing, whole, "--memory", "1GB"],
            "tenth": [*importing, tenth],
        }
        for _ in range(args.repeats):
            for side in args.sides:
                seconds, memory, output = run(commands[side])
                runs[side].append(
                    (float(output.split()[-1]) if side == "peer" else seconds, memory)
                )
                shutil.rmtree(out, ignore_errors=True)

    medians = {side: statistics.median(s for s, _ in done) for side, done in runs.items()}
    result: dict[str, object] = {"edges": edges}
    for side, done in runs.items():
        result[side] = {
            "seconds": round(medians[side], 2),
            "peak_mb": round(max(m for _, m in done)),
        }
    for name, over, under in (
        ("times_faster", "peer", "hopfeed"),
        ("time_for_10x_edges", "hopfeed", "tenth"),
    ):
        if over in medians and under in medians:
            result[name] = round(medians[over] / medians[under], 2)
    print(json.dumps(result))


if __name__ == "__main__":
    main()
