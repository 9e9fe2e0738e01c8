"""Write the files under written/ with the packages that users write them with.

All hold one graph, which files_test.go states in Go. The layouts that ogb and dgl only read are
read back with them here. Needs numpy, pandas, pyarrow, scipy, torch, dgl and ogb.
"""

import os
import pickle
import shutil
import tempfile
from decimal import Decimal
from pathlib import Path
from typing import Any
from unittest import mock

import dgl.graphbolt as gb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse as sp
import torch
from ogb.io import DatasetSaver
from ogb.io import read_graph_raw as ogb_raw

SRC, DST = np.array([0, 1, 1, 2, 3]), np.array([1, 0, 2, 3, 3])
EDGES = np.stack([SRC, DST])
WEIGHT = np.array([0.5, 1.0, 2.0, 4.0, 1.5])
TIME = pd.to_datetime([86400 * day for day in (19000, 19001, 19020, 19100, 19200)], unit="s")
FEAT = (np.arange(12).reshape(4, 3) / 4).astype(np.float32)
LABEL = np.array([[1], [0], [np.nan], [2]], dtype=np.float32)
SPLITS = {"train": np.array([0, 3]), "valid": np.array([1]), "test": np.array([2])}
NAMES = np.array(["007", "7", "zoë", 'ü,"x"'])
BUYS = ("user", "buys", "item")


def write_numpy() -> None:
    np.save("columns.npy", EDGES)
    np.save("rows-fortran.npy", EDGES.T)
    np.save("rows-big-endian.npy", np.ascontiguousarray(EDGES.T).astype(">u2"))
    np.save("rows-float.npy", np.ascontiguousarray(EDGES.T).astype("f4"))
    np.save("text.npy", NAMES[EDGES])
    np.save("names.npy", NAMES.astype(">U9"))
    np.savez("named.npz", dst=DST, src=SRC, weight=WEIGHT, time=TIME.values.astype("M8[D]"))
    np.savez_compressed("all.npz", edge_index=EDGES, x=FEAT)
    np.savetxt("savetxt.txt", EDGES.T, header="src dst")
    np.savetxt("savetxt-columns.txt", EDGES, fmt="%d")
    np.savetxt("feat.txt", FEAT)
    np.save("feat.npy", FEAT)
    np.save("feat-fortran.npy", np.asfortranarray(FEAT.astype(">f4")))
    np.save("mask.npy", np.array([True, False, False, True]))
    np.save("objects.npy", np.array([[1], "a"], dtype=object))
    cube = np.arange(24).reshape(4, 3, 2)
    dtypes = ["i1", ">i4", "u8", ">f2", "f8", "longdouble"]
    np.savez(
        "cubes.npz",
        **{t.strip(">"): np.asfortranarray(cube.astype(t)) for t in dtypes},
        c8=np.asfortranarray((cube[..., 0] + 1j * cube[..., 1]).astype(">c8")),
    )
    matrix = sp.coo_matrix((np.ones(5), (SRC, DST)))
    sp.save_npz("coo.npz", matrix)
    sp.save_npz("csr.npz", matrix.tocsr())
    sp.save_npz("csc-weights.npz", sp.csc_array((WEIGHT, (SRC, DST))))
    sp.save_npz("feat-sparse.npz", sp.csr_matrix(FEAT))
    torch.save(torch.from_numpy(EDGES), "edges.pt")
    Path("edges.pkl").write_bytes(pickle.dumps(EDGES))


def write_frames() -> None:
    plain = pd.DataFrame({"source": SRC, "target": DST})
    full = plain.assign(weight=WEIGHT, time=TIME)
    pd.DataFrame(EDGES.T).to_csv("pandas-unnamed.csv")
    plain.astype(float).to_csv("pandas-index.csv.gz")
    plain.to_csv("pandas.csv.zip", index=False)
    plain.to_csv("pandas.csv.bz2", index=False)
    full.to_csv(
        "pandas-german.csv", sep=";", decimal=",", date_format="%d.%m.%Y", encoding="utf-16"
    )
    zoned = full.assign(time=TIME.tz_localize("UTC").tz_convert("Asia/Kolkata"))
    zoned.to_csv("pandas-zoned.tsv", sep="\t", index=False)
    zoned.set_axis([9, 4, 7, 1, 3]).to_parquet("pandas.parquet", row_group_size=2)
    full.assign(time=TIME.strftime("%Y-%m-%d")).to_parquet("text-dates.parquet", compression="zstd")
    pd.DataFrame({"src": pd.Categorical(NAMES[SRC]), "dst": NAMES[DST]}).to_parquet("text.parquet")
    pd.DataFrame({"src": NAMES[SRC], "dst": NAMES[DST]}).to_csv("text.csv", index=False)

    spark = pa.table(
        {
            "src": pa.array(SRC, pa.int32()),
            "dst": [Decimal(int(v)) for v in DST],
            "weight": [Decimal(v) for v in WEIGHT],
            "time": TIME,
        }
    )
    os.mkdir("spark")
    Path("spark/_SUCCESS").touch()
    for part, (low, high) in {1: (0, 0), 2: (0, 3), 10: (3, 5)}.items():
        pq.write_table(spark[low:high], f"spark/part-{part}.snappy.parquet", flavor="spark")
    by_day = pa.Table.from_pandas(full.assign(time=TIME.strftime("%Y-%m-%d")))
    pq.write_to_dataset(by_day, "hive", partition_cols=["time"], basename_template="{i}.parquet")

    order = [2, 0, 3, 1]
    pd.DataFrame({"id": order, "feat": list(FEAT[order])}).to_parquet("feat-lists.parquet")
    pd.DataFrame(FEAT[order], index=order).to_csv("feat-by-index.csv")
    pd.DataFrame(FEAT[order], columns=list("abc")).assign(node_id=order).to_parquet(
        "feat-wide.parquet"
    )
    fixed = pa.FixedSizeListArray.from_arrays(FEAT.ravel(), 3)
    pq.write_table(pa.table({"id": range(4), "feat": fixed}), "nodes.parquet")
    pq.write_table(
        pa.table({"id": range(4), "feat": [[1.0], [2.0], [3.0, 4.0], [5.0]]}), "ragged.parquet"
    )
    gaps = {
        "id": range(4),
        "list": [None, [1.0, None], None, [3.0, 4.0]],
        "n": [1, None, 3, 4],
        "kind": ["b", None, "a", "b"],
        "flag": [True, False, True, True],
    }
    pq.write_table(pa.table(gaps), "gaps.parquet")


def csv(path: str, values: Any, **options: Any) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(values).to_csv(f"{path}.csv.gz", index=False, **{"header": False, **options})


def pack(folder: str) -> None:
    shutil.make_archive(folder, "zip", ".", folder)
    shutil.rmtree(folder)


def write_ogb_text() -> None:
    raw = {
        "edge": EDGES.T,
        "num-node-list": [4],
        "num-edge-list": [5],
        "node-feat": FEAT,
        "node-label": LABEL,
        "edge_weight": WEIGHT,
    }
    for name, values in raw.items():
        csv(f"products/raw/{name}", values)
    for name, ids in SPLITS.items():
        csv(f"products/split/sales_ranking/{name}", ids)
    [graph] = ogb_raw.read_csv_graph_raw("products/raw", additional_edge_files=["edge_weight"])
    assert (graph["edge_index"] == EDGES).all() and (graph["node_feat"] == FEAT).all()
    pack("products")

    csv("mag/raw/num-node-dict", {"item": [4], "user": [5]}, header=True)
    csv("mag/raw/triplet-type-list", [BUYS])
    csv("mag/raw/relations/user___buys___item/edge", EDGES.T)
    csv("mag/raw/relations/user___buys___item/num-edge-list", [5])
    csv("mag/raw/node-feat/item/node-feat", FEAT)
    csv("mag/raw/node-label/item/node-label", LABEL)
    csv("mag/raw/nodetype-has-label", {"item": [True], "user": [False]}, header=True)
    csv("mag/split/time/nodetype-has-split", {"item": [True], "user": [False]}, header=True)
    for name, ids in SPLITS.items():
        csv(f"mag/split/time/item/{name}", ids)
    [graph] = ogb_raw.read_csv_heterograph_raw("mag/raw")
    assert (graph["edge_index_dict"][BUYS] == EDGES).all()
    assert ogb_raw.read_node_label_hetero("mag/raw")["item"].shape == (4, 1)
    assert list(ogb_raw.read_nodesplitidx_split_hetero("mag/split/time")[0]["item"]) == [0, 3]
    pack("mag")


def write_ogb_binary(name: str, graph: dict[str, Any], labels: Any) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        saver = DatasetSaver(
            name, is_hetero="num_nodes_dict" in graph, version=1, root=f"{scratch}/s"
        )
        saver.save_graph_list([graph])
        if labels is not None:
            saver.save_target_labels(labels)
        saver.save_split(SPLITS, "random")
        shutil.copytree(saver.dataset_dir, name)
    pack(name)


GRAPHBOLT = """\
dataset_name: shop
graph:
  nodes: [{type: user, num: 5}, {type: item, num: 4}]
  edges: [{type: "user:buys:item", format: FORMAT}]
feature_data:
  - {domain: node, type: item, name: feat, format: numpy, path: feat.npy}
tasks:
"""


def copied_edges(*where: str) -> list[Any]:
    return [ends.copy() for ends in gb.internal.read_edges(*where)]


def write_graphbolt(folder: str, links: bool) -> None:
    os.mkdir(folder)
    text = GRAPHBOLT.replace("FORMAT", "numpy, path: e.npy" if links else "csv, path: e.csv")
    text += "  - name: task\n"
    pd.DataFrame(EDGES.T).to_csv(f"{folder}/e.csv", header=False, index=False)
    np.save(f"{folder}/e.npy", EDGES)
    np.save(f"{folder}/feat.npy", FEAT)
    for key, (name, ids) in zip(
        ["train_set", "validation_set", "test_set"], SPLITS.items(), strict=False
    ):
        pairs = EDGES.T[ids] if name == "train" else np.array([[4, 0]])
        np.save(f"{folder}/{name}.npy", pairs if links else ids)
        np.save(
            f"{folder}/{name}-labels.npy", np.nan_to_num(LABEL[ids, 0], nan=-1).astype(np.int64)
        )
        labels = "" if links else f", {{name: labels, format: numpy, path: {name}-labels.npy}}"
        data = f"[{{name: seeds, format: numpy, path: {name}.npy}}{labels}]"
        text += f'    {key}: [{{type: "{":".join(BUYS) if links else "item"}", data: {data}}}]\n'
    Path(f"{folder}/metadata.yaml").write_text(text)
    # DGL 2.3 writes into the arrays that it reads, which pandas 3 makes read-only.
    with mock.patch.object(gb.impl.ondisk_dataset, "read_edges", copied_edges):
        dataset = gb.OnDiskDataset(folder).load()
    assert dataset.graph.total_num_edges == 5 and len(dataset.tasks[0].train_set) == 2
    shutil.rmtree(f"{folder}/preprocessed")
    pack(folder)


def main() -> None:
    out = Path(__file__).parent / "written"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    os.chdir(out)
    write_numpy()
    write_frames()
    write_ogb_text()
    write_ogb_binary("ogbn-binary", {"edge_index": EDGES, "num_nodes": 4, "node_feat": FEAT}, LABEL)
    typed = {
        "edge_index_dict": {BUYS: EDGES},
        "num_nodes_dict": {"user": 5, "item": 4},
        "node_feat": {"item": FEAT},
    }
    write_ogb_binary("ogbn-typed", typed, {"item": LABEL})
    write_graphbolt("graphbolt", links=False)
    write_graphbolt("graphbolt-links", links=True)


if __name__ == "__main__":
    main()
