"""Predicts whether a driver finishes their next race, from the database's tables alone.

    python finish_data.py races-csv
    hopfeed schema races-csv > schema.yaml
    hopfeed import races schema.yaml
    python finish.py races

The model fits any database whose splits train, val and test have one label of 0 or 1.
"""

import argparse
import copy
from collections.abc import Iterable, Mapping

import torch
from torch_geometric.data import HeteroData
from torch_geometric.nn import SAGEConv

import hopfeed
import hopfeed.relational

NEIGHBORS = [16, 2]  # a driver's latest rows in each table, then the rows that those refer to
WIDTH, EPOCHS = 32, 3
DAY = 86_400
# These say who and when, which the model would learn by heart.
NAMES = {"driverRef", "forename", "surname", "code", "constructorRef", "name", "dob", "year", "number"}

Batches = Iterable[HeteroData]


class Model(torch.nn.Module):
    def __init__(self, data: HeteroData, table: str) -> None:
        super().__init__()
        self.table = table
        self.numbers, self.classes = torch.nn.ModuleDict(), torch.nn.ModuleDict()
        for name, rows in data.node_items():
            self.numbers[name] = torch.nn.Linear(rows.x.shape[1] + 1, WIDTH)
            # From zero, so that a class which training never saw adds nothing.
            self.classes[name] = torch.nn.Embedding(rows.num_categories, WIDTH)
            torch.nn.init.zeros_(self.classes[name].weight)
        self.types = data.edge_types
        self.layers = torch.nn.ModuleList(
            torch.nn.ModuleList(SAGEConv(WIDTH, WIDTH, root_weight=False) for _ in self.types) for _ in NEIGHBORS
        )
        self.head = torch.nn.Linear(WIDTH, 1)

    def forward(self, batch: HeteroData) -> torch.Tensor:
        seed_time, h = batch[self.table].seed_time, {}
        for name, rows in batch.node_items():
            days = (seed_time[rows.batch] - rows.time) / DAY if "time" in rows else torch.zeros(len(rows.x))
            x = torch.cat([rows.x, days.clamp(min=0).log1p()[:, None] / 5], dim=1)
            h[name] = self.numbers[name](x) + self.classes[name](rows.categories).sum(1)
        for layer in self.layers:
            before = dict(h)
            for (src, relation, dst), conv in zip(self.types, layer, strict=True):
                if batch[src, relation, dst].num_edges:
                    h[dst] = h[dst] + conv((before[src], before[dst]), batch[src, relation, dst].edge_index)
            h = {name: value.relu() for name, value in h.items()}
        return self.head(h[self.table][: len(seed_time)])[:, 0]


@torch.no_grad()
def auc(model: Model, batches: Batches) -> float:
    """Returns the chance that a positive example scores above a negative one."""
    pairs = [(model(batch), batch[model.table].y) for batch in batches]
    scores, labels = (torch.cat(each) for each in zip(*pairs, strict=True))
    positive, negative = scores[labels == 1], scores[labels == 0].sort().values
    below = torch.searchsorted(negative, positive) + torch.searchsorted(negative, positive, right=True)
    return float(below.double().mean() / 2 / len(negative))


def train(model: Model, splits: Mapping[str, Batches], epochs: int) -> None:
    """Leaves the model as it was after its best epoch."""
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    history = []
    for epoch in range(epochs):
        for batch in splits["train"]:
            optimizer.zero_grad()
            labels = batch[model.table].y.float()
            torch.nn.functional.binary_cross_entropy_with_logits(model(batch), labels).backward()
            optimizer.step()
        history.append((auc(model, splits["val"]), copy.deepcopy(model.state_dict())))
        print(f"epoch {epoch + 1}: validation AUC {history[-1][0]:.3f}")
    model.load_state_dict(max(history, key=lambda each: each[0])[1])


def names_in(client: hopfeed.Client) -> set[str]:
    return NAMES & {column["name"] for table in client.info["node_types"] for column in table["columns"]}


def loaders(client: hopfeed.Client, seed: int) -> dict[str, hopfeed.relational.Loader]:
    options = {"skip": names_in(client), "seed": seed, "temporal_strategy": "last", "frames": False}
    return {
        split: hopfeed.relational.Loader(client, NEIGHBORS, split=split, shuffle=split == "train", **options)
        for split in ("train", "val", "test")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", help="an imported database")
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    with hopfeed.open(args.folder) as client:
        splits = loaders(client, args.seed)
        test = splits["test"]
        model = Model(test.data, test.table)
        train(model, splits, args.epochs)
        print(f"test AUC {auc(model, test):.3f}")

        key = client.node_ids(test.table)[0]
        with torch.no_grad():
            chance = model(test.sample([key], "2010-01-01")).sigmoid().item()
        print(f"on 2010-01-01, the chance for {test.table} {key} is {chance:.2f}")


if __name__ == "__main__":
    main()
