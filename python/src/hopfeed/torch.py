"""Batches as PyTorch tensors, and an embedding module whose rows live in a table."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist

from ._batch import Batch
from ._client import Client
from ._codec import Array, as_array, as_ids
from ._decode import decode
from ._errors import Error, NotFound
from ._scaling import OverflowReport, running_scaler, watch_scalers
from ._tensors import TensorLoader

__all__ = ["Embedding", "Loader", "decode"]

T = TypeVar("T")


class Loader(TensorLoader[Batch[torch.Tensor]]):
    """hopfeed.Loader with tensors in place of arrays, and two more arguments: `device` and `pin_memory`."""

    def _build(self, batch: Batch[Array]) -> Batch[torch.Tensor]:
        return batch.map(lambda array: self._tensors(array, np.int64 if array.dtype == np.uint32 else None))


class Embedding(torch.nn.Module):  # type: ignore[misc]
    """A learned row per id, kept and optimized by the servers. Rows start from N(0, 1).

    Call `step` after `backward`, beside your optimizer's. If torch.distributed is initialised, every
    rank of `group` builds the module and calls `step` together, and their gradients are averaged into
    one update. `optimizer` is "adam", "adagrad" or "sgd", or the whole object that PUT /tables takes.
    Under a `torch.amp.GradScaler`, gradients are unscaled, and a step with an overflow is skipped.
    """

    def __init__(
        self,
        client: Client,
        name: str,
        embedding_dim: int,
        *,
        lr: float = 0.01,
        optimizer: str | dict[str, Any] = "adam",
        node_type: str | None = None,
        seed: int = 0,
        resume: bool = False,
        group: Any = None,
    ) -> None:
        super().__init__()
        self.table, self.embedding_dim, self.group = client.table(name), embedding_dim, group
        self.register_buffer("_placement", torch.empty(0), persistent=False)  # follows .to()
        self._gradients: list[tuple[Array, Array]] = []
        self._scaler: Any = None  # of those gradients
        self._overflow_report = OverflowReport()
        watch_scalers()  # in `scaler.scale(loss(...))`, the method is looked up before the forward pass
        spec = {
            "init": {"name": "normal", "seed": seed},
            "optimizer": {"lr": lr, **({"name": optimizer} if isinstance(optimizer, str) else optimizer)},
            "node_type": node_type,
        }
        self._ranks = dist.get_world_size(group) if dist.is_available() and dist.is_initialized() else 1
        if self._ranks > 1:
            self._refuse_private_tables(client)
        self._on_first_rank(lambda: self._create(client, spec, resume))

    def _create(self, client: Client, spec: dict[str, Any], resume: bool) -> None:
        name = self.table.name
        try:
            found = self.table.info()
        except NotFound:
            client.create_table(name, self.embedding_dim, **spec)
            return
        if not resume:
            raise Error(f"table {name!r} exists; pass resume=True to go on with it, or drop it", "conflict")
        has = found["dtype"], list(found["shape"]), found.get("optimizer", {}).get("name")
        needs = "float32", [self.embedding_dim], spec["optimizer"]["name"]
        if has != needs:
            raise Error(f"table {name!r} has the dtype, shape and optimizer {has}, not {needs}", "conflict")
        self.table.set_lr(spec["optimizer"]["lr"])

    def _refuse_private_tables(self, client: Client) -> None:
        probe = self._on_first_rank(lambda: client.create_table("probe-" + secrets.token_hex(8), 1).name)
        sees = self._from_all_ranks(any(each["name"] == probe for each in client.tables()))
        self._on_first_rank(client.table(probe).drop)
        if not all(sees):
            raise Error(
                f"rank {sees.index(False)} does not share its tables with rank 0, so each would train rows of its "
                "own; start one server, and give every rank its address",
                "conflict",
            )

    def _from_all_ranks(self, value: T) -> list[T]:
        values = [value] * self._ranks
        if self._ranks > 1:
            dist.all_gather_object(values, value, self.group)
        return values

    def _on_first_rank(self, action: Callable[[], T]) -> T:
        """Gives every rank the result or the exception, so that none goes on early or waits for ever."""
        outcome: Any = None
        if self._ranks == 1 or dist.get_rank(self.group) == 0:
            try:
                outcome = action()
            except Exception as error:
                outcome = error
        outcome = self._from_all_ranks(outcome)[0]
        if isinstance(outcome, Exception):
            raise outcome
        result: T = outcome
        return result

    def forward(self, ids: Any) -> torch.Tensor:
        """Pulls the rows of ids, which may have any shape."""
        given = as_ids(ids)
        flat = given.flatten()
        rows = torch.from_numpy(self.table.pull(flat))
        if torch.is_grad_enabled():
            watch_scalers()
            rows.requires_grad_().register_hook(lambda grad: self._note_gradient(flat, grad))
        return rows.to(self._placement).reshape(*given.shape, self.embedding_dim)

    def _note_gradient(self, ids: Array, gradient: torch.Tensor) -> None:
        scaler = running_scaler()
        self._scaler = scaler or self._scaler
        self._gradients.append((ids, as_array(gradient / (scaler.get_scale() if scaler else 1.0))))

    def step(self) -> None:
        """Applies the gradients since the last step as one update, and forgets them."""
        by_rank = self._from_all_ranks((self._gradients, self._scaler is not None))
        gradients = [each for rank, _ in by_rank for each in rank]
        overflow = any(scaled for _, scaled in by_rank) and not all(np.isfinite(rows).all() for _, rows in gradients)
        if self._scaler:
            self._overflow_report.send(self._scaler, overflow)
        self.zero_grad()

        def push() -> None:
            ids, rows = (np.concatenate(each) for each in zip(*gradients, strict=True))
            self.table.push("gradient", ids, rows / self._ranks)

        if gradients and not overflow:
            self._on_first_rank(push)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forgets the gradients since the last step."""
        self._gradients, self._scaler = [], None

    def extra_repr(self) -> str:
        return f"{self.table.name!r}, {self.embedding_dim}"
