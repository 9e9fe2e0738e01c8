"""PyG's negatives, which unlike hopfeed's own may draw both ends of a pair."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._adapters import check_indexed_by_id
from ._client import Client
from ._codec import Array, as_array
from ._errors import invalid

_IDS_PER_PULL = 1 << 18


class Candidates:
    """The nodes of one type, to draw by weight among those that exist by a time."""

    def __init__(self, client: Client, node_type: str, weights: Any, time: str | None) -> None:
        self._ids = client.node_ids(node_type)
        self._times = self._sums = None
        weights = None if weights is None else as_array(weights).astype(np.float64)
        if weights is not None:
            check_indexed_by_id(self._ids, weights, "a list of weights")
            if weights.ndim != 1 or not (weights >= 0).all() or not weights.any():
                raise invalid("the weights of negatives are one number per node, none below 0 and some above")
        if any(column["name"] == time for column in client._describe("node_types", node_type)["columns"]):
            name = f"{node_type}:{time}" if node_type else f"{time}"
            pieces = np.array_split(self._ids, len(self._ids) // _IDS_PER_PULL + 1)
            times = np.concatenate([client.pull(name, ids).reshape(-1) for ids in pieces])
            order = np.argsort(times, kind="stable")
            self._ids, self._times = self._ids[order], times[order]
            weights = None if weights is None else weights[order]
        if weights is not None:
            self._sums = np.cumsum(weights)

    def draw(self, rng: np.random.Generator, count: int, times: Array | None) -> Array:
        existing: Any = len(self._ids)
        if self._times is not None and times is not None:
            existing = np.maximum(1, np.searchsorted(self._times, times, "right"))  # the oldest, if none exists yet
        if self._sums is None:
            return self._ids[rng.integers(existing, size=count)]
        places = np.searchsorted(self._sums, rng.random(count) * self._sums[existing - 1], "right")
        drawn: Array = self._ids[np.minimum(places, existing - 1)]
        return drawn
