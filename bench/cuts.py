"""Compares hopfeed partition's cuts with METIS's. Run it in PyG's environment.

METIS needs many times the graph's memory, so use at most a tenth of the large workload.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pymetis
from scipy.sparse import csr_matrix

from prepare import Array, Graph


def metis_cut(lists: Any, parts: int) -> float:
    """Returns the share of edges that the better of METIS's two modes cuts."""
    simple = lists.copy()
    simple.sum_duplicates()
    simple.setdiag(0)
    simple.eliminate_zeros()
    arrays = {"xadj": simple.indptr, "adjncy": simple.indices}

    def share(owners: Array) -> float:
        return float(np.mean(np.repeat(owners, np.diff(lists.indptr)) != owners[lists.indices]))

    cuts = (pymetis.part_graph(parts, recursive=mode, **arrays)[1] for mode in (True, False))
    return min(share(np.array(owners)) for owners in cuts)


def our_cut(graph: Graph, parts: int, balance: str) -> tuple[float, float]:
    """Returns the share of edges cut, and how far any balanced size is from its mean."""
    flags = [f"--parts={parts}", f"--balance={balance}", "--force", "--json"]
    command = [str(graph.hopfeed), "partition", f"{graph.work}/hopfeed", f"{graph.work}/cut"]
    summary = json.loads(subprocess.check_output(command + flags))
    keys = ["nodes"] if balance == "nodes" else ["nodes", "edges", "seeds"]
    sizes = np.array([[part[key] for key in keys] for part in summary["parts"]])
    return summary["cut"], float(np.abs(sizes / sizes.mean(axis=0) - 1).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("raw", type=Path, nargs="+", help="raw folders of undirected graphs")
    add("--parts", type=int, nargs="+", default=[2, 4, 8])
    add("--bin", type=Path, default=Path("bin"), help="folder with hopfeed")
    options = parser.parse_args()
    print("| graph | parts | METIS | nodes balanced | ratio | all three balanced |")
    print("|---|--:|--:|--:|--:|--:|")
    for raw in options.raw:
        with tempfile.TemporaryDirectory() as work:
            graph = Graph(raw, Path(work), options.bin / "hopfeed")
            graph.prepare("hopfeed")
            sources, indptr = np.load(f"{work}/sources.npy"), np.load(f"{work}/indptr.npy")
            shape = (graph.nodes, graph.nodes)
            lists = csr_matrix((np.ones(len(sources), np.float32), sources, indptr), shape)
            for parts in options.parts:
                metis = metis_cut(lists, parts)
                ours = [our_cut(graph, parts, balance) for balance in ("nodes", "all")]
                nodes, three = (f"{cut:.2%} (±{spread:.0%})" for cut, spread in ours)
                ratio = f"{ours[0][0] / metis:.2f}"
                print(f"| {raw.name} | {parts} | {metis:.2%} | {nodes} | {ratio} | {three} |")


if __name__ == "__main__":
    main()
