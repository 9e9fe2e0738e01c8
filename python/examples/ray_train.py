"""Ray Train on a hopfeed cluster that Ray runs too.

hopfeed generate demo && hopfeed partition demo demo2 --parts 2 && python ray_train.py demo2
"""

import argparse
from pathlib import Path

import ray
import ray.train.torch
import torch
from sage import SAGE, loss_and_hits, sizes

import hopfeed.ray
import hopfeed.torch


def train(config: dict) -> None:
    with config["cluster"].connect() as client:
        loader = hopfeed.torch.Loader(
            client,
            split="train",
            fanouts=[10, 10],
            batch_size=64,
            shuffle=True,
            features=["feat"],
            labels=["label"],
            distributed=True,
            device=ray.train.torch.get_device(),
        )
        width, classes = sizes(client)
        model = ray.train.torch.prepare_model(SAGE(width, 64, classes))
        optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
        for epoch in range(config["epochs"]):
            hits = seeds = 0
            for batch in loader:
                loss, correct = loss_and_hits(model(batch.blocks, batch.features["feat"]), batch)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                hits, seeds = hits + correct, seeds + len(batch.seeds)
            print(f"rank {loader.rank}, epoch {epoch}: {seeds} seeds, training accuracy {hits / seeds:.3f}")
            ray.train.report({"accuracy": hits / seeds})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()

    ray.init(runtime_env={"working_dir": str(Path(__file__).parent)})
    with hopfeed.ray.serve(args.folder, num_cpus=0.25) as cluster:  # shares small enough for a laptop
        ray.train.torch.TorchTrainer(
            train,
            train_loop_config={"cluster": cluster, "epochs": args.epochs},
            scaling_config=ray.train.ScalingConfig(num_workers=args.workers, resources_per_worker={"CPU": 0.5}),
        ).fit()


if __name__ == "__main__":
    main()
