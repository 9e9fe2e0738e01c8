"""PyG's negatives, which unlike hopfeed's own may draw both ends of a pair, and by the caller's weights."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._client import Client
from ._codec import Array, as_array
from ._errors import invalid

_IDS_PER_PULL = 1 << 18


class Candidates:
    """The nodes of one type, to draw by weight among those that exist by a time."""

    def __init__(self, client: Client, node_type: str, weights: Any, time: str | None, version: int | None) -> None:
        """`weights` has an entry per node, by ascending id."""
        self.version, self._ids = version, client.node_ids(node_type, version=version)
        self._times = self._sums = None
        if weights is not None:
            weights = as_array(weights)
            if weights.shape != self._ids.shape or not (np.isfinite(weights) & (weights >= 0)).all():
                raise invalid(f"the weights of negatives are {len(self._ids)} numbers, one per node and none below 0")
            self._ids, weights = self._ids[weights > 0], weights[weights > 0].astype(np.float64)
        if not len(self._ids):
            raise invalid("no node can be a negative: there is none, or none with a weight above 0")
        if any(column["name"] == time for column in client._describe("node_types", node_type)["columns"]):
            name = f"{node_type}:{time}" if node_type else f"{time}"
            pieces = np.array_split(self._ids, len(self._ids) // _IDS_PER_PULL + 1)
            times = np.concatenate([client.pull(name, ids, version=version).reshape(-1) for ids in pieces])
            if (times != times).any():
                raise invalid(f"time column {time!r} is NaN for node {self._ids[times != times][0]}")
            order = np.argsort(times, kind="stable")
            self._ids, self._times = self._ids[order], times[order]
            weights = None if weights is None else weights[order]
        if weights is not None:
            self._sums = np.cumsum(weights)

    def draw(self, rng: np.random.Generator, count: int, times: Array | None, *, inclusive: bool) -> tuple[Array, bool]:
        """Returns ids, and whether some time was before every node. That one gets the oldest, as in PyG."""
        existing: Any = len(self._ids)
        if self._times is not None and times is not None:
            if self._times.dtype.kind == "f":
                times = times.astype(self._times.dtype)  # or a node could count as earlier than itself
            existing = np.searchsorted(self._times, times, "right" if inclusive else "left")
        too_early, existing = not np.all(existing), np.maximum(1, existing)
        if self._sums is None:
            return self._ids[rng.integers(existing, size=count)], too_early
        places = np.searchsorted(self._sums, rng.random(count) * self._sums[existing - 1], "right")
        return self._ids[np.minimum(places, existing - 1)], too_early
