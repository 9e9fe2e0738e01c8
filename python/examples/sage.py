"""GraphSAGE on hopfeed's blocks in plain PyTorch, for the other examples."""

import itertools

import torch

import hopfeed


class SAGE(torch.nn.Module):
    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(2 * a, b) for a, b in itertools.pairwise(widths))

    def forward(self, blocks: list[hopfeed.Block[torch.Tensor]], h: torch.Tensor) -> torch.Tensor:
        for layer, block in zip(self.layers, blocks, strict=True):
            mean = torch.nn.functional.embedding_bag(block.indices, h, block.indptr, include_last_offset=True)
            h = layer(torch.cat([h[: block.num_dst], mean], dim=1))
            if layer is not self.layers[-1]:
                h = h.relu()
        return h


def sizes(client: hopfeed.Client) -> tuple[int, int]:
    """Returns the width of the column feat, and the number of classes in the column label."""
    batch = client.sample(split="train", fanouts=[], features=["feat"], labels=["label"])
    return batch.features["feat"].shape[1], int(batch.labels["label"].max()) + 1


def loss_and_hits(scores: torch.Tensor, batch: hopfeed.Batch[torch.Tensor]) -> tuple[torch.Tensor, int]:
    labels = batch.labels["label"].long()
    return torch.nn.functional.cross_entropy(scores, labels), int((scores.argmax(1) == labels).sum())
