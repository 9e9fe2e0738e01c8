"""Dates and lengths of time. They travel as text, and the server converts them to the column's unit."""

from __future__ import annotations

import datetime
import numbers
from typing import Any

import numpy as np

from ._codec import Array, as_array, iso_text
from ._errors import invalid


def as_times(values: Any) -> Array:
    """Returns seed times as an array of numbers, of datetime64 or of ISO text."""
    if getattr(getattr(values, "dtype", None), "tz", None) is not None:
        values = np.asarray(values, values.dtype.base)  # pandas gives UTC, and makes no object per entry
    times = as_array(values)
    if times.dtype == object or (times.dtype.kind not in "biuf" and isinstance(values, list | tuple)):
        return _one_by_one(np.array(values, dtype=object) if isinstance(values, list | tuple) else times)
    if times.dtype.kind == "m":
        raise invalid("seed_times holds lengths of time; give dates, or numbers in the time column's unit")
    if times.dtype.kind == "M" and np.isnat(times).any():
        raise _no_time(int(np.isnat(times).argmax()), "NaT")
    return times.astype(str) if times.dtype.kind == "S" else times


def _one_by_one(times: Array) -> Array:
    entries = times.ravel().tolist()
    if all(isinstance(each, numbers.Real) and not isinstance(each, np.timedelta64) for each in entries):
        return np.array(entries).reshape(times.shape)
    for index, each in enumerate(entries):
        if not isinstance(each, str | datetime.date | np.datetime64) or each != each:  # NaT differs from itself
            raise _no_time(index, repr(each))
        if not isinstance(each, str):
            entries[index] = each.isoformat() if isinstance(each, datetime.date) else iso_text(np.array(each))
    return np.array(entries, dtype=object).reshape(times.shape)


def _no_time(index: int, shown: str) -> Exception:
    return invalid(f"seed_times[{index}] is {shown}; every seed needs a time, and either all are dates or none")
