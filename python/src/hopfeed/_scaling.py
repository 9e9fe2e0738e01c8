"""Which GradScaler, if any, has scaled the backward pass that is running.

A gradient does not show that it is scaled, and a scaler unscales only the parameters of optimizers.
So `GradScaler.scale` is wrapped, to mark the passes that start from its results.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import torch

_running: list[Any] = []


def running_scaler() -> Any:
    """Returns the scaler of the backward pass that calls this, or None."""
    return _running[-1] if _running else None


def watch_scalers(kind: Any = torch.amp.GradScaler) -> None:
    """Makes `running_scaler` work for a class of scalers, and for those that are derived from it by now."""
    if "scale" in vars(kind):
        _watch(kind)
    for derived in kind.__subclasses__():
        watch_scalers(derived)


@functools.cache
def _watch(kind: Any) -> None:
    scale = kind.scale

    @functools.wraps(scale)
    def scale_and_mark(scaler: Any, outputs: Any) -> Any:
        def begin(_: torch.Tensor) -> None:
            _running.append(scaler)
            torch.autograd.Variable._execution_engine.queue_callback(_running.clear)

        if not scaler.is_enabled():
            return outputs
        if isinstance(outputs, list | tuple):
            return type(outputs)(scale_and_mark(scaler, each) for each in outputs)
        scaled = scale(scaler, outputs)
        if isinstance(scaled, torch.Tensor) and scaled.requires_grad:
            scaled.register_hook(begin)
        return scaled

    kind.scale = scale_and_mark


class OverflowReport:
    """Tells a scaler whether gradients that it cannot see have overflowed, so that it lowers its scale."""

    def __init__(self) -> None:
        self._probe = torch.zeros(1, requires_grad=True)
        self.param_groups = [{"params": [self._probe]}]  # all that a scaler reads of an optimizer

    def send(self, scaler: Any, overflow: bool) -> None:
        self._probe.data = torch.zeros(1, device=scaler._scale.device)
        self._probe.grad = torch.full_like(self._probe, torch.inf if overflow else 0)
        with contextlib.suppress(RuntimeError):  # a second step before the scaler's update
            scaler.unscale_(self)
