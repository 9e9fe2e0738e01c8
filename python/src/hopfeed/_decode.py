"""Decoding, on a tensor's own device, of the features that raw=True delivers."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, TypeVar

import torch

from ._batch import Batch, Encoding

T = TypeVar("T")


def decode(batch: Batch[torch.Tensor], dtype: torch.dtype = torch.float32) -> Batch[torch.Tensor]:
    """Returns a batch of raw=True with its encoded features decoded, to the values that hopfeed gives."""

    def decoded(by_type: dict[str, T]) -> dict[str, T]:
        return {name: _with_decoded(each, dtype) for name, each in by_type.items()}

    return dataclasses.replace(
        batch,
        node_sets=decoded(batch.node_sets),
        typed_blocks=[decoded(hop) for hop in batch.typed_blocks],
        subgraphs=decoded(batch.subgraphs),
    )


def _with_decoded(holder: Any, dtype: torch.dtype) -> Any:
    rows = {name: _decode_rows(holder.features[name], how).to(dtype) for name, how in holder.encodings.items()}
    return dataclasses.replace(holder, features=holder.features | rows, encodings={})


def _decode_rows(stored: torch.Tensor, encoding: Encoding[torch.Tensor]) -> torch.Tensor:
    stored = torch.as_tensor(stored)
    if encoding.scales is None:
        return stored.view(getattr(torch, encoding.name)).float()
    step, start, second_step, second_start = torch.as_tensor(encoding.scales, device=stored.device)
    codes, steps = stored.view(torch.int8), 127
    if encoding.name == "int4":
        pairs = torch.stack((codes << 4 >> 4, codes >> 4), dim=2).flatten(1)
        codes, steps = pairs[:, : step.numel()].reshape(len(stored), *step.shape), 7
    second = codes < 0
    values = (codes & steps) * torch.where(second, second_step, step) + torch.where(second, second_start, start)
    return values.masked_fill_(codes == -1, math.nan)
