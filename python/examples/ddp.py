"""Data-parallel training with learned node embeddings, which the server keeps.

hopfeed generate demo && hopfeed serve demo &
torchrun --nproc-per-node 2 ddp.py http://127.0.0.1:7070
"""

import argparse

import torch
import torch.distributed as dist
from sage import SAGE, loss_and_hits, sizes

import hopfeed
import hopfeed.torch

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("url")
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--resume", action="store_true", help="go on with the embeddings of an earlier run")
args = parser.parse_args()

dist.init_process_group("gloo")
with hopfeed.connect(args.url) as client:
    loader = hopfeed.torch.Loader(
        client,
        split="train",
        fanouts=[10, 10],
        batch_size=64,
        shuffle=True,
        features=["feat"],
        labels=["label"],
        distributed=True,
    )
    width, classes = sizes(client)
    embedding = hopfeed.torch.Embedding(client, "learned", 8, lr=0.01, resume=args.resume)
    model = torch.nn.parallel.DistributedDataParallel(SAGE(width + 8, 64, classes))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for epoch in range(args.epochs):
        totals = torch.zeros(2)
        for batch in loader:
            inputs = torch.cat([batch.features["feat"], embedding(batch.nodes)], dim=1)
            loss, hits = loss_and_hits(model(batch.blocks, inputs), batch)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            embedding.step()
            totals += torch.tensor([hits, len(batch.seeds)])
        dist.all_reduce(totals)
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: {totals[1]:.0f} seeds, training accuracy {totals[0] / totals[1]:.3f}")
dist.destroy_process_group()
