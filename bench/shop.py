"""Times a shop's database beside pandas, PyG and pyg-lib: the import, sampling, and tensors.

A batch is 512 customers, each with a time and a tree of its own, with fan-outs 128,64. The sides
take turns, and a line of JSON gives each case's medians. Kumo's sampler joins if it is installed.
"""

import argparse
import functools
import importlib.util
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import hopfeed
import hopfeed.relational
import numpy as np
import pandas
import torch
from hopfeed._process import binary
from torch_geometric.data import HeteroData
from torch_geometric.loader import NeighborLoader
from torch_geometric.sampler import NodeSamplerInput

from import_bench import run
from programs import sampler_bench
from python_loaders import TUNABLES, rate

FANOUTS, SEEDS, DAY = [128, 64], 512, 86_400
CORES = len(os.sched_getaffinity(0))
SCHEMA = """tables:
  customers: {file: customers.parquet, key: customer_id}
  products: {file: products.parquet, key: product_id}
  orders: {file: orders.parquet, key: order_id, time: time,
           refs: {customer_id: customers, product_id: products}}
splits:
  train: {file: train.parquet, table: customers, id: customer_id, time: time}
"""

Rate = tuple[float, ...]  # batches per second, then the nodes and edges of a batch


def generate(folder: Path, count: int) -> None:
    """Writes two years of orders, in their order, with a few customers and products in many."""
    rng = np.random.default_rng(1)
    orders: dict[str, Any] = {"order_id": np.arange(count), "price": rng.random(count, np.float32)}
    orders["time"] = np.linspace(18_000 * DAY, 18_730 * DAY, count).astype(np.int64)
    tables = {"orders": orders}
    for name, rows, skew in ("customer", count // 20, 2), ("product", count // 285, 3):
        tables[f"{name}s"] = {f"{name}_id": np.arange(rows), "x": rng.random(rows, np.float32)}
        orders[f"{name}_id"] = rng.permutation(rows)[(rows * rng.random(count) ** skew).astype(int)]
    buyers = rng.choice(orders["customer_id"], count // 28)
    days = rng.integers(18_365, 18_730, len(buyers))
    tables["train"] = {"customer_id": buyers, "time": days * DAY, "churn": days % 2}
    folder.mkdir(parents=True)
    for name, columns in tables.items():
        pandas.DataFrame(columns).to_parquet(folder / f"{name}.parquet")
    (folder / "schema.yaml").write_text(SCHEMA)


def pyg_loader(folder: Path) -> Any:
    """Reads the tables with pandas. Making the loader sorts their edges into lists."""
    data, orders = HeteroData(), pandas.read_parquet(folder / "orders.parquet")

    def column(table: Any, name: str) -> torch.Tensor:
        return torch.from_numpy(table.pop(name).to_numpy(copy=True))

    ids = column(orders, "order_id")
    data["orders"].x, data["orders"].time = column(orders, "price")[:, None], column(orders, "time")
    for name, key in ("customers", "customer_id"), ("products", "product_id"):
        table = pandas.read_parquet(folder / f"{name}.parquet")
        data[name].x = column(table, table.columns.drop(key)[0])[:, None]
        data["orders", key, name].edge_index = torch.stack([ids, column(orders, key)])
        data[name, f"rev_{key}", "orders"].edge_index = data["orders", key, name].edge_index.flip(0)
    train = pandas.read_parquet(folder / "train.parquet")
    seeds, times = ("customers", column(train, "customer_id")), column(train, "time")
    options = {"time_attr": "time", "batch_size": SEEDS, "shuffle": True}
    return NeighborLoader(data, FANOUTS, seeds, input_time=times, **options)


def on_all_cores(loader: Any, sample: Callable[..., tuple[Any, Any]], seconds: float) -> Rate:
    """Adds up the rates of a process on each core. Sample returns nodes and edges by type."""
    seeds = loader.input_data
    results: Any = multiprocessing.SimpleQueue()

    def batches() -> Iterator[tuple[Any, Any]]:
        rng = np.random.default_rng()
        while True:
            some = rng.integers(len(seeds.node), size=SEEDS)
            yield sample(seeds.node[some], seeds.time[some])

    def size(batch: Any) -> tuple[int, int]:
        return sum(map(len, batch[0].values())), sum(map(len, batch[1].values()))

    def work() -> None:
        results.put(rate(batches(), size, seconds))

    for _ in range(CORES):
        multiprocessing.get_context("fork").Process(target=work).start()
    means = np.mean([results.get() for _ in range(CORES)], axis=0)
    return CORES * means[0], *means[1:]


def pyg_sample(sampler: Any, seeds: torch.Tensor, times: torch.Tensor) -> tuple[Any, Any]:
    out = sampler.sample_from_nodes(NodeSamplerInput(None, seeds, times, "customers"))
    return out.node, out.row


def kumo_sample(lists: Any) -> Callable[..., tuple[Any, Any]]:
    """Kumo's sampler takes PyG's lists, and the most recent rows only."""
    from kumo_relational_engine.relationallib import NeighborSampler

    arrays = (lists.colptr_dict, lists.row_dict, lists.node_time)
    offsets, rows, times = ({name: a.numpy() for name, a in each.items()} for each in arrays)
    sampler = NeighborSampler(lists.node_types, lists.edge_types, offsets, rows, times)
    fanouts = dict.fromkeys(rows, FANOUTS)

    def sample(seeds: torch.Tensor, at: torch.Tensor) -> tuple[Any, Any]:
        edges, _, nodes, *_ = sampler.sample(fanouts, {}, "customers", seeds.numpy(), at.numpy())
        return nodes, edges

    return sample


def hopfeed_sampling(folder: Path, sampler: str, seconds: float) -> Rate:
    flags = f"--fanouts=128,64 --batch-size={SEEDS} --time=time --disjoint --layout=subgraph"
    flags += f" --sampler={sampler} --duration={seconds}s"
    (result,) = sampler_bench(Path(binary()).parent, folder, *flags.split())
    return result["batches_per_second"], result["nodes_per_batch"], result["edges_per_batch"]


def tensors(loader: Iterable[Any], seconds: float) -> Rate:
    return rate(loader, lambda batch: (batch.num_nodes, batch.num_edges), seconds)


def compare(case: str, sides: dict[str, Callable[[], Rate]], rounds: int) -> None:
    runs = [{name: side() for name, side in sides.items()} for _ in range(rounds)]
    medians = {
        name: np.median([each[name] for each in runs], 0).round(1).tolist() for name in sides
    }
    by_round = ([figures[0] for figures in each.values()] for each in runs)
    ratios = [round(first / max(others), 2) for first, *others in by_round]
    print(json.dumps({"case": case, **medians, "ratio": statistics.median(ratios), "of": ratios}))


def compare_batches(shop: Path, imported: Path, seconds: float, rounds: int) -> None:
    torch.set_num_threads(1)
    loader, bound = pyg_loader(shop), functools.partial
    lists = loader.node_sampler
    for strategy, sampler in ("uniform", "uniform"), ("last", "recent"):
        lists.temporal_strategy = strategy
        sides = {
            "hopfeed": bound(hopfeed_sampling, imported, sampler, seconds),
            "pyg-lib": bound(on_all_cores, loader, bound(pyg_sample, lists), seconds),
        }
        if strategy == "last" and importlib.util.find_spec("kumo_relational_engine"):
            sides["kumo"] = bound(on_all_cores, loader, kumo_sample(lists), seconds)
        compare(f"sampling, {strategy}", {**sides}, rounds)
        with hopfeed.open(imported) as client:
            options: dict[str, Any] = {"temporal_strategy": strategy, "frames": False}
            ours = hopfeed.relational.Loader(
                client, FANOUTS, split="train", shuffle=True, **options
            )
            loaders = {"hopfeed": ours, "pyg": loader, "pyg with workers": with_workers(loader)}
            timed = {name: bound(tensors, each, seconds) for name, each in loaders.items()}
            compare(f"tensors, {strategy}", {**timed}, rounds)


def with_workers(loader: Any) -> Any:
    seeds = loader.input_data
    options = {"batch_size": SEEDS, "shuffle": True, "num_workers": CORES, "time_attr": "time"}
    inputs = {"input_time": seeds.time, "neighbor_sampler": loader.node_sampler}
    return NeighborLoader(loader.data, FANOUTS, ("customers", seeds.node), **inputs, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shop", type=Path, help="the tables' folder, generated if it is absent")
    parser.add_argument("imported", type=Path, help="the data set to write")
    parser.add_argument("--orders", type=int, default=28_500_000, help="to generate")
    parser.add_argument("--seconds", type=float, default=2, help="of each side in a round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["import", "batches", "peer-import"])
    args = parser.parse_args()
    if args.only == "peer-import":  # it times itself, so that loading its libraries does not count
        began = time.perf_counter()
        pyg_loader(args.shop)
        print(time.perf_counter() - began)
    elif args.only == "batches":
        compare_batches(args.shop, args.imported, args.seconds, args.rounds)
    else:
        if not args.shop.exists():  # elsewhere, or this process's memory would count as theirs
            child = multiprocessing.Process(target=generate, args=(args.shop, args.orders))
            child.start()
            child.join()
        again = [sys.executable, *sys.argv]

        def peer() -> Rate:
            _, megabytes, seconds = run([*again, "--only=peer-import"])
            return float(seconds), megabytes

        ours = [binary(), "import", "--force", str(args.imported), str(args.shop)]
        sides = {"pandas and PyG": peer, "hopfeed": lambda: run(ours)[:2]}
        compare("import: seconds and MB", sides, args.rounds)
        if args.only != "import":
            tuned = os.environ | {"GLIBC_TUNABLES": TUNABLES}
            subprocess.run([*again, "--only=batches"], env=tuned, check=True)


if __name__ == "__main__":
    main()
