"""Replays a stream of payments: scores each on arrival, stores it, and retrains on a pinned version.

A fraud sends many ordinary amounts to a new account within minutes, so only a graph that has the
last few payments shows it. Run `python payments.py`; it needs only NumPy.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import hopfeed

ACCOUNTS = 500
PAYMENT = np.dtype([("payer", "i8"), ("payee", "i8"), ("time", "i8"), ("amount", "f4"), ("fraud", "?")])
# What the payee has received in the last ten minutes, up to and with the payment itself.
RECENT = {"fanouts": [20], "time": "time", "time_inclusive": True, "time_window": 600, "edge_features": ["amount"]}


def make_payments(count: int) -> np.ndarray:
    rng, payments = np.random.default_rng(0), np.zeros(count, PAYMENT)
    payments["payer"], payments["payee"] = rng.integers(ACCOUNTS, size=(2, count))
    payments["time"], payments["amount"] = 5 * np.arange(count), rng.lognormal(3, 1, count)
    for mule, start in enumerate(range(0, count - 60, 100), ACCOUNTS):
        burst = start + rng.choice(60, 10, replace=False)
        payments["payee"][burst], payments["fraud"][burst] = mule, True
    return payments


def as_edges(payments: np.ndarray) -> dict:
    data = {name: payments[name] for name in ("time", "amount")}
    return {"src": payments["payer"], "dst": payments["payee"], "data": data}


def inputs_of(batch: hopfeed.Batch) -> np.ndarray:
    """Returns a row for each seed: 1, the number of its recent payments, and their sum."""
    block = batch.blocks[0]
    sums = np.diff(np.append(0, block.features["amount"].cumsum())[block.indptr])
    return np.stack([np.ones(block.num_dst), np.log1p(np.diff(block.indptr)), np.log1p(sums)], 1)[batch.seed_index]


def score(weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-inputs @ weights))


def train(client: hopfeed.Client, payments: np.ndarray, version: int) -> np.ndarray:
    """Fits a logistic regression. The same version gives the same weights, whatever arrives meanwhile."""
    seeds = {"seeds": payments["payee"], "seed_times": payments["time"], "disjoint": True}
    loader = hopfeed.Loader(client, **seeds, **RECENT, version=version, batch_size=64, shuffle=True)
    weights = np.zeros(3)
    for _ in range(20):
        for batch in loader:
            inputs = inputs_of(batch)
            weights -= inputs.T @ (score(weights, inputs) - payments["fraud"][batch.input_index]) / len(inputs)
    return weights


def replay(client: hopfeed.Client, payments: np.ndarray, stored: int, retrain_every: int) -> None:
    for start in range(stored, len(payments), retrain_every):
        version = client.version
        weights, flagged = train(client, payments[:start], version), []
        arrivals = payments[start : start + retrain_every]
        for payment in arrivals[:, None]:
            update = {"edges": as_edges(payment), "create_nodes": True}
            batch = client.sample(payment["payee"], seed_times=payment["time"], extra=update, **RECENT)
            flagged.append(score(weights, inputs_of(batch))[0] > 0.5)
            client.update(**update)
        fraud, flagged = arrivals["fraud"], np.array(flagged)
        print(
            f"trained at version {version}: caught {(flagged & fraud).sum()} of {fraud.sum()} frauds, "
            f"with {(flagged & ~fraud).sum()} false alarms in {len(arrivals)} payments"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--payments", type=int, default=2000, help="a quarter is imported, and the rest arrives")
    payments = make_payments(parser.parse_args().payments)
    history = payments[: len(payments) // 4]
    with tempfile.TemporaryDirectory() as folder:
        edges = as_edges(history)
        hopfeed.save(Path(folder, "graph"), (edges["src"], edges["dst"]), edge_data=edges["data"])
        with hopfeed.open(Path(folder, "graph"), state=Path(folder, "state"), live=True) as client:
            replay(client, payments, len(history), retrain_every=len(history))


if __name__ == "__main__":
    main()
