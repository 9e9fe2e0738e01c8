import os
import statistics
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest
import torch
from support import ROOT, cli, run
from torch_geometric.data import HeteroData
from torch_geometric.loader import NeighborLoader

import hopfeed
import hopfeed.relational

sys.path.insert(0, str(ROOT / "python" / "examples"))
import finish

F1 = Path(os.environ.get("REAL", ROOT.parent / "shared" / "data"), "f1")


@pytest.fixture(scope="module", params=["made up", "f1"])
def races(request, tmp_path_factory, environment):
    """The example's CSV files, and a client of their import."""
    if request.param == "f1" and not F1.exists():
        pytest.skip(f"{F1} is absent")
    folder = tmp_path_factory.mktemp("races")
    source = F1 if request.param == "f1" else folder / "absent"
    run(sys.executable, ROOT / "python/examples/finish_data.py", folder / "csv", "--f1", source)
    (folder / "schema.yaml").write_text(cli("schema", folder / "csv"))
    cli("import", folder / "set", folder / "schema.yaml")
    with hopfeed.open(folder / "set") as client:
        yield folder / "csv", client


def seconds(dates):
    return torch.tensor(pandas.to_datetime(dates).to_numpy("datetime64[s]").astype(np.int64))


def in_memory(folder, client, skip=()):
    """Joins the CSV files with pandas, as RelBench does. Only the encoded features come from hopfeed."""
    data, tables = HeteroData(), {}
    for name in (each["name"] for each in client.info["node_types"]):
        table = pandas.read_csv(folder / f"{name}.csv")
        tables[name] = table.set_index(table.columns[0], drop=False).sort_index()
    for name, table in tables.items():
        inputs = {"table": name, "keys": table.index, "times": np.zeros(len(table), int), "batch_size": len(table)}
        rows = next(iter(hopfeed.relational.Loader(client, [], skip=skip, frames=False, **inputs)))[name]
        data[name].x, data[name].categories, data[name].key = rows.x, rows.categories, torch.tensor(table.index)
        if "raceId" in table:
            data[name].time = seconds(tables["races"].date[table.raceId])
        for target, other in tables.items():
            if (key := other.columns[0]) in table.columns[1:]:
                edges = torch.tensor(np.stack([np.arange(len(table)), other.index.get_indexer(table[key])]))
                data[name, key, target].edge_index, data[target, f"rev_{key}", name].edge_index = edges, edges.flip(0)
    return data


def pyg_loader(data, folder, split, neighbors, **options):
    examples = pandas.read_csv(folder / f"finish_{split}.csv")
    seeds = torch.searchsorted(data["drivers"].key, torch.tensor(examples.driverId))
    times, labels = seconds(examples.date), torch.tensor(examples.finished)

    def label(batch):
        drivers = batch["drivers"]
        drivers.y, drivers.seed_time = labels[drivers.input_id], times[drivers.input_id]
        return batch

    timed = {"time_attr": "time", "input_time": times - 1}  # PyG admits rows of the very time
    return NeighborLoader(data, neighbors, ("drivers", seeds), transform=label, **timed, **options)


def edges_by_tree(batch, ids):
    found = {}
    for (src, relation, dst), (a, b) in batch.edge_index_dict.items():
        edges = torch.stack([batch[src].batch[a], batch[src][ids][a], batch[dst][ids][b]], 1)
        found[src, relation, dst] = sorted(edges.tolist())
    return found


def test_trees_equal_pyg_libs(races):
    folder, client = races
    theirs = pyg_loader(in_memory(folder, client), folder, "test", [-1, -1], batch_size=40)
    ours = hopfeed.relational.Loader(client, [-1, -1], split="test", batch_size=40, frames=False)
    for _, mine, other in zip(range(3), ours, theirs, strict=False):
        assert mine.num_edges > 1000 and edges_by_tree(mine, "n_id") == edges_by_tree(other, "key")
        for name in "seed_time", "input_id", "y":
            assert torch.equal(mine["drivers"][name], other["drivers"][name])
        for name, times in mine.time_dict.items():
            assert (times < mine["drivers"].seed_time[mine.batch_dict[name]]).all()


def test_a_prediction_sees_what_training_did(races):
    folder, client = races
    loader = hopfeed.relational.Loader(client, [-1, 1], split="val", batch_size=1, skip="results:grid", frames=False)
    first = pandas.read_csv(folder / "finish_val.csv").iloc[0]
    trained, asked = next(iter(loader)), loader.sample([first.driverId], first.date)
    assert len(asked["results"].x) and torch.equal(trained["results"].x, asked["results"].x)
    with pytest.raises(ValueError, match="no table has the column 'gird'"):
        hopfeed.relational.Loader(client, [1], split="val", skip="gird")


def test_relbenchs_encoders_take_the_batches(races):
    nn = pytest.importorskip("relbench.modeling.nn")
    loader = hopfeed.relational.Loader(races[1], [8, 8], split="train", shuffle=True)
    data, batch = loader.data, next(iter(loader))
    names = {name: frame.col_names_dict for name, frame in data.tf_dict.items()}
    h = nn.HeteroEncoder(8, names, loader.col_stats_dict)(batch.tf_dict)
    ages = nn.HeteroTemporalEncoder(list(data.time_dict), 8)(
        batch["drivers"].seed_time, batch.time_dict, batch.batch_dict
    )
    h = {name: value + ages.get(name, 0) for name, value in h.items()}
    out = nn.HeteroGraphSAGE(data.node_types, data.edge_types, 8)(h, batch.edge_index_dict)["drivers"]
    assert out[: batch["drivers"].batch_size].shape == (512, 8) and out.isfinite().all()


def test_the_example_is_as_accurate_as_on_pygs_loader(races):
    folder, client = races
    data, scores = in_memory(folder, client, finish.names_in(client)), {"hopfeed": [], "pyg": []}
    for seed in range(int(os.environ.get("SEEDS", "5"))):
        ours, options = finish.loaders(client, seed), {"batch_size": 512, "temporal_strategy": "last"}
        theirs = {
            each: pyg_loader(data, folder, each, finish.NEIGHBORS, shuffle=each == "train", **options) for each in ours
        }
        for name, splits in ("hopfeed", ours), ("pyg", theirs):
            torch.manual_seed(seed)
            model = finish.Model(ours["test"].data, "drivers")
            finish.train(model, splits, finish.EPOCHS)
            scores[name].append(100 * finish.auc(model, splits["test"]))
    print({name: f"{statistics.mean(each):.1f} ± {np.std(each):.1f}" for name, each in scores.items()})
    assert statistics.mean(scores["hopfeed"]) > max(55, statistics.mean(scores["pyg"]) - 1.5)


def test_the_example_runs(races):
    said = run(sys.executable, finish.__file__, races[0].with_name("set"), "--epochs=1")
    assert "test AUC 0." in said and "the chance for drivers" in said
