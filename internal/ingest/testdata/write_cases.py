"""Write written/cases, for test/files/testdata/cases.txt, after write_files.py.

Needs pandas, pyarrow, networkx and deltalake.
"""

import gzip
import os
import re
import shutil
from pathlib import Path

import deltalake
import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq


def write_parquet() -> None:
    ends = {"src": [0, 1], "dst": [1, 2]}
    pq.write_table(pa.table({**ends, "w": np.array([0.25, 8], np.float16)}), "half.parquet")
    pd.DataFrame({"age": [5, 6]}, pd.RangeIndex(100, 102, name="id")).to_parquet("range.parquet")
    pairs = pd.DataFrame({"a": [7, 9], "b": [8, 7], "n": [1, 2]}).set_index(["a", "b"])
    pairs.to_parquet("grouped.parquet")
    pairs.assign(sum=[3, 4]).to_parquet("summed.parquet")
    pd.DataFrame({"item": [8, 7], "rating": [1, 2]}, pd.Index([7, 9], name="user")).to_parquet("rated.parquet")
    pd.DataFrame({"page": [3, 9, 4], "age": [0, 5, 6]})[1:].to_parquet("sliced.parquet")
    pd.DataFrame({"age": [5, 6]}, pd.Index([9, 4], name="who")).to_parquet("indexed.parquet")
    pq.write_table(pa.table({"src": [b"a\xff"], "dst": [b"a\xfe"]}), "binary.parquet")
    # pyarrow now writes only the second LZ4 codec. Its blocks are valid under the first, number 5.
    pq.write_table(pa.table(ends), "lz4.parquet", compression="lz4")
    file = Path("lz4.parquet")
    file.write_bytes(re.sub(rb"(src|dst)\x15\x0e", b"\\1\x15\x0a", file.read_bytes()))
    gaps = pa.table({**ends, "w": pa.array([None, None], pa.float32())})
    pq.write_table(gaps, "v2.parquet", data_page_version="2.0")
    os.mkdir("later")
    pq.write_table(pa.table({"src": [0], "dst": [1], "note": [None]}), "later/0.parquet")
    added = {"weight": [0.5], "note": ["x"], "vec": [[1.0, 2.0]]}
    pq.write_table(pa.table({"src": [1], "dst": [2], **added}), "later/1.parquet")
    pq.write_table(pa.table({"src": [2], "dst": [0]}), "later/2.parquet")
    nodes = pa.table({"id": [0, 1, 2], "x": [0.5, 1.5, 2.5], "kind": ["b", "a", "b"]})
    for name, table, by in ("by-kind", nodes, "kind"), ("by-src", pa.table(ends), "src"):
        pq.write_to_dataset(table, name, partition_cols=[by], basename_template="{i}.parquet")


def write_delta() -> None:
    def rows(src: int, day: str) -> pa.Table:
        return pa.table({"src": [src], "dst": [src + 1], "day": [day]})

    deltalake.write_deltalake("delta", rows(0, "a b"), partition_by=["day"])
    deltalake.write_deltalake("delta", rows(1, "c"), mode="append")
    deltalake.DeltaTable("delta").delete("src = 1")
    deltalake.DeltaTable("delta").create_checkpoint()
    deltalake.write_deltalake("delta", rows(2, "d"), mode="append")
    for version in range(3):  # as the log's retention does
        os.remove(f"delta/_delta_log/{version:020}.json")


def write_networkx() -> None:
    graph = nx.Graph()
    graph.add_node("ann", age=30)
    graph.add_node("b&b", age=40)
    graph.add_node("lone", age=50)
    graph.add_edge("ann", "b&b", weight=0.5, kind="it's")
    nx.write_graphml(graph, "nx.graphml")
    nx.write_gml(graph, "nx.gml")
    nx.write_adjlist(graph, "nx.adjlist", comments="#")
    graph.edges["ann", "b&b"]["weight"] = np.float64(0.5)
    nx.write_edgelist(graph, "nx.edgelist")
    lines = Path("nx.adjlist").read_text().splitlines(keepends=True)
    Path("nx.adjlist").write_text("".join(lines[2:]))  # without the command line and the time


def write_knowledge_graph() -> None:
    os.makedirs("wikikg-v2/raw")
    os.makedirs("wikikg-v2/split/time")
    files = {"edge": "0,1\n1,2\n2,0\n", "edge_reltype": "7\n3\n7\n", "num-node-list": "3\n"}
    for name, text in {**files, "num-edge-list": "3\n"}.items():
        Path(f"wikikg-v2/raw/{name}.csv.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    Path("wikikg-v2/split/time/valid.pt").touch()
    np.savez("valid", src=[0, 2], dst=[2, 1], reltype=[7, 3])


if __name__ == "__main__":
    out = Path(__file__).parent / "written" / "cases"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    os.chdir(out)
    write_parquet()
    write_delta()
    write_networkx()
    write_knowledge_graph()
