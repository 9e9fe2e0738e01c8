"""Sorts a table's columns by their meaning, and lays a batch's rows out as matrices."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._codec import Array

Column = Mapping[str, Any]  # as /info describes one
Rows = Mapping[str, Array]

TIME = "time"
_NO_TIME = np.iinfo(np.int64).max


def width(column: Column) -> int:
    return math.prod(column["shape"])


def statistic(column: Column, name: str, default: float = 0.0) -> float:
    return float(column.get("stats", {}).get(name, default))


def side_by_side(columns: Sequence[Column], rows: Rows, count: int, dtype: type) -> Array:
    matrix: Array = np.empty((count, sum(map(width, columns))), dtype)
    start = 0
    for column in columns:
        matrix[:, start : start + width(column)] = rows[column["name"]].reshape(count, width(column))
        start += width(column)
    return matrix


def is_gap(dates: Array) -> Array:
    gaps: Array = ~np.isfinite(dates) if dates.dtype.kind == "f" else dates == _NO_TIME
    return gaps


def whole_seconds(dates: Array) -> Array:
    if dates.dtype.kind != "f":
        return dates.astype(np.int64, copy=False)
    gaps = is_gap(dates)
    return np.where(gaps, _NO_TIME, np.floor(np.where(gaps, 0, dates)).astype(np.int64))


class TableColumns:
    """The columns of one table that a model gets. Long text is not among them."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.all = [each for each in columns if each.get("kind") != "text"]
        self.time = next((each for each in self.all if each["name"] == TIME), None)
        self.dates = [each for each in self.all if each.get("kind") == "date"]
        self.categories = [each for each in self.all if each.get("classes") and not each["shape"]]
        rest = [each for each in self.all if each not in self.dates + self.categories and each is not self.time]
        self.numbers = [each for each in rest if not each["shape"]]
        self.vectors = [each for each in rest if each["shape"]]

        self._scaled = self.numbers + [each for each in self.dates if each is not self.time]
        self._first_classes = np.cumsum([0, *(len(each["classes"]) + 1 for each in self.categories)])
        self.num_features = len(self._scaled) + sum(map(width, self.vectors))
        self.num_categories = int(self._first_classes[-1])

    def features(self, rows: Rows, count: int) -> Array:
        """Returns numbers and dates in standard deviations from their means, then vectors. A gap is 0."""
        matrix = np.empty((count, self.num_features), np.float32)
        for place, column in enumerate(self._scaled):
            centred = rows[column["name"]] - np.array([statistic(column, "mean")])  # in float64, as dates need
            np.divide(centred, statistic(column, "std") or 1.0, out=matrix[:, place], casting="same_kind")
        if self.vectors:
            matrix[:, len(self._scaled) :] = side_by_side(self.vectors, rows, count, np.float32)
        matrix[~np.isfinite(matrix)] = 0
        return matrix

    def classes(self, rows: Rows, count: int) -> Array:
        """Returns indexes into one list of all the columns' classes, each column's after one for its gaps."""
        matrix = self.known_classes(rows, count)
        matrix += self._first_classes[:-1] + 1
        return matrix

    def known_classes(self, rows: Rows, count: int) -> Array:
        """Returns the class numbers. One that a live graph has gained, and a model has no place for, is a gap."""
        matrix = side_by_side(self.categories, rows, count, np.int64)
        matrix[matrix >= np.diff(self._first_classes) - 1] = -1
        return matrix
