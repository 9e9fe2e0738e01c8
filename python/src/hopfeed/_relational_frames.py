"""A table's rows as PyTorch Frame takes them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch_frame
from torch_frame.data import MultiEmbeddingTensor
from torch_frame.data.stats import StatType

from ._codec import Array
from ._relational_columns import Column, Rows, TableColumns, is_gap, side_by_side, statistic, whole_seconds, width
from ._tensors import Tensors

_CONSTANT = "__const__"  # RelBench's column for a table that has none
_DAY = 86_400


def _calendar_of_days(days: Array) -> Array:
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    year, month = np.divmod(months.astype(np.int64), 12)
    return np.stack([year + 1970, month, (dates - months).astype(np.int64), (days + 3) % 7], axis=1)


def calendar(dates: Array) -> Array:
    """Returns year, month, day, weekday, hour, minute and second, all but the year from 0. A gap is -1."""
    gaps = is_gap(dates)
    days, seconds = np.divmod(np.where(gaps, 0, whole_seconds(dates)), _DAY)
    parts = np.empty((len(dates), 7), np.int64)
    if len(days) and np.ptp(days) < len(days):  # each day is then converted once, which is faster
        parts[:, :4] = _calendar_of_days(np.arange(days.min(), days.max() + 1)).take(days - days.min(), axis=0)
    else:
        parts[:, :4] = _calendar_of_days(days)
    seconds = seconds.astype(np.int32)
    parts[:, 4], parts[:, 5], parts[:, 6] = seconds // 3600, seconds // 60 % 60, seconds % 60
    parts[gaps] = -1
    return parts


def _names(columns: Sequence[Column]) -> list[str]:
    return [each["name"] for each in columns]


def frame(table: TableColumns, rows: Rows, count: int, tensor: Tensors) -> Any:
    """Returns a TensorFrame."""
    values, names = {}, {}

    def add(kind: Any, called: list[str], value: Any) -> None:
        values[kind], names[kind] = value, called

    if table.numbers:
        add(torch_frame.numerical, _names(table.numbers), tensor(side_by_side(table.numbers, rows, count, np.float32)))
    if table.categories:
        add(torch_frame.categorical, _names(table.categories), tensor(table.known_classes(rows, count)))
    if table.dates:
        parts = [calendar(rows[name])[:, None] for name in _names(table.dates)]
        add(torch_frame.timestamp, _names(table.dates), tensor(np.hstack(parts) if len(parts) > 1 else parts[0]))
    if table.vectors:
        vectors = tensor(side_by_side(table.vectors, rows, count, np.float32))
        offsets = tensor(np.cumsum([0, *map(width, table.vectors)]))
        add(
            torch_frame.embedding,
            _names(table.vectors),
            MultiEmbeddingTensor(count, len(table.vectors), vectors, offsets),
        )
    if not values:
        add(torch_frame.numerical, [_CONSTANT], tensor(np.ones((count, 1), np.float32)))
    return torch_frame.TensorFrame(values, names)


def statistics(table: TableColumns) -> dict[str, dict[Any, Any]]:
    """Returns what the usual encoders need to know of each column.

    An import keeps no quantiles and no counts of classes. The mean date stands in for the median.
    """
    found: dict[str, dict[Any, Any]] = {}
    for column in table.numbers:
        found[column["name"]] = {StatType.MEAN: statistic(column, "mean"), StatType.STD: statistic(column, "std", 1)}
    for column in table.categories:
        found[column["name"]] = {StatType.COUNT: (column["classes"], [])}
    for column in table.dates:
        oldest, middle, newest = calendar(np.array([statistic(column, name) for name in ("min", "mean", "max")]))
        found[column["name"]] = {
            StatType.YEAR_RANGE: [int(oldest[0]), int(newest[0])],
            StatType.OLDEST_TIME: torch.from_numpy(oldest),
            StatType.MEDIAN_TIME: torch.from_numpy(middle),
            StatType.NEWEST_TIME: torch.from_numpy(newest),
        }
    for column in table.vectors:
        found[column["name"]] = {StatType.EMB_DIM: width(column)}
    return found or {_CONSTANT: {StatType.MEAN: 1.0, StatType.STD: 0.0}}
