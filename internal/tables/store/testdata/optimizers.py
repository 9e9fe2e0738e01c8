"""Write optimizers.json: what PyTorch's sparse optimizers make of a run of gradients."""

import json
from pathlib import Path
from typing import Any

import torch

ROWS, WIDTH, STEPS = 6, 3, 12
CASES: list[dict[str, Any]] = [
    {"name": "sgd", "lr": 0.1},
    {"name": "adagrad", "lr": 0.1},
    {"name": "adagrad", "lr": 0.3, "eps": 0.01, "initial_accumulator": 0.5},
    {"name": "adam", "lr": 0.05},
    {"name": "adam", "lr": 0.05, "eps": 0.01, "betas": [0.5, 0.8]},
    # PyTorch takes weight decay only with dense gradients, so these name every row.
    {"name": "sgd", "lr": 0.1, "weight_decay": 0.1},
    {
        "name": "adam",
        "lr": 0.05,
        "weight_decay": 0.1,
        "eps": 1e-15,
    },  # dense Adam puts eps elsewhere
]


def run(case: dict[str, Any]) -> dict[str, Any]:
    dense = "weight_decay" in case
    rows = torch.nn.Parameter(torch.randn(ROWS, WIDTH))
    start = rows.flatten().tolist()
    settings = {
        key.replace("accumulator", "accumulator_value"): value
        for key, value in case.items()
        if key != "name"
    }
    kinds: dict[str, Any] = {
        "sgd": torch.optim.SGD,
        "adagrad": torch.optim.Adagrad,
        "adam": torch.optim.Adam if dense else torch.optim.SparseAdam,
    }
    optimizer = kinds[case["name"]]([rows], **settings)
    steps = []
    for step in range(STEPS):
        ids = (
            torch.arange(ROWS) if dense else torch.randint(ROWS, (step % 5,))
        )  # repeats, and none at all
        values = torch.randn(len(ids), WIDTH)
        rows.grad = values if dense else torch.sparse_coo_tensor(ids[None], values, rows.shape)
        lr = optimizer.param_groups[0]["lr"] = case["lr"] / (1 + step // 6)
        steps.append({"lr": lr, "ids": ids.tolist(), "gradient": values.flatten().tolist()})
        optimizer.step()
    return {"optimizer": case, "start": start, "steps": steps, "end": rows.flatten().tolist()}


if __name__ == "__main__":
    torch.manual_seed(1)
    lines = ",\n".join(json.dumps(run(case)) for case in CASES)
    Path(__file__).with_suffix(".json").write_text(f"[\n{lines}\n]\n")
