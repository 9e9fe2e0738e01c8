"""Changes to a live graph, from Python's arguments to the message."""

from __future__ import annotations

import datetime
import itertools
import secrets
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import numpy as np

from ._codec import as_array, as_ids, iso_text, type_name
from ._forks import ForkAware


class Update(TypedDict, total=False):
    """The fields of POST /update. With types, a key is a name or PyG's (src, relation, dst)."""

    nodes: Mapping[Any, Any]  # {"ids": ..., "data": {column: rows}}
    edges: Mapping[Any, Any]  # {"pairs": ..., "data": ...}, or "src" and "dst" in place of "pairs"
    remove_nodes: Any
    remove_edges: Any
    remove_pairs: Any
    existing: Literal["refuse", "keep"]
    create_nodes: bool
    client: str
    seq: int


@dataclass(frozen=True, kw_only=True)
class Updated:
    """What an update has become."""

    version: int
    first_edge_id: int | dict[str, int] | None  # of the new edges, if there are any; with types, by type


def message_of(update: Mapping[str, Any]) -> dict[str, Any]:
    """Returns an update's fields, copied, so that the caller may change its arrays at once."""
    if unknown := update.keys() - Update.__annotations__.keys():
        raise TypeError(f"an update has no field {min(unknown)!r}")
    message = {name: value for name, value in update.items() if value is not None}
    for name, value in message.items():
        if name in ("nodes", "edges"):
            if not isinstance(value, Mapping):
                raise TypeError(f'{name} is a dictionary with "data", and "ids" or "pairs"; not {type(value).__name__}')
            typed = all(isinstance(each, Mapping) for each in value.values())
            message[name] = _by_type(value, _additions) if typed else _additions(value)
        elif name.startswith("remove_"):
            message[name] = _by_type(value, _ids) if isinstance(value, Mapping) else _ids(value)
    return message


def _by_type(values: Mapping[Any, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    return {type_name(key): convert(each) for key, each in values.items()}


def _ids(values: Any) -> Any:
    return as_ids(values).copy()


def _additions(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: {column: _rows(rows) for column, rows in value.items()} if name == "data" else _ids(value)
        for name, value in fields.items()
        if value is not None
    }


def _rows(values: Any) -> Any:
    """Returns numbers as an array, and anything else as lists with None for a gap."""
    try:
        rows = as_array(values)
    except ValueError:  # rows of several lengths
        return [_rows(each) for each in values]
    if rows.dtype.kind in "biuf":
        return rows.copy()
    if rows.dtype.kind == "M":
        return np.where(np.isnat(rows), np.array(None), np.array(iso_text(rows), object)).tolist()
    return _cell(values if isinstance(values, list | tuple) else rows)


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple | np.ndarray):
        return [_cell(each) for each in value]
    if type(value).__name__ == "NAType" or value != value:  # pandas' NA; NaN and NaT differ from themselves
        return None
    return value.isoformat() if isinstance(value, datetime.date) else value


class Senders(ForkAware):
    """The names under which a client's updates apply once. Each is used for one update at a time."""

    def _start(self) -> None:
        self._idle: deque[tuple[str, Iterator[int]]] = deque()

    @contextmanager
    def stamp(self) -> Iterator[dict[str, Any]]:
        """Lends the fields client and seq."""
        try:
            name, seqs = self._idle.pop()
        except IndexError:
            name, seqs = "py-" + secrets.token_hex(12), itertools.count(1)
        try:
            yield {"client": name, "seq": next(seqs)}
        finally:
            self._idle.append((name, seqs))
