"""Sharded and synchronous tables: rows that change while training runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal
from urllib.parse import quote

import numpy as np
from numpy.typing import ArrayLike

from ._batch import ids_of
from ._codec import Array, as_array, as_ids, encode
from ._connection import Connection
from ._errors import invalid
from ._request import at_version

Op = Literal["assign", "add", "gradient", "delete", "leave"]

_POLL_SECONDS = 10.0


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """The answer to a push."""

    accepted: bool  # False if it came too late for its step
    step: int  # the table's step after it


@dataclass(frozen=True, eq=False, kw_only=True)
class Change:
    """The rows that one push has changed. If `lost`, changes were missed and any row may differ."""

    op: str
    ids: Array
    client: str
    lost: bool = False


class Table:
    """A handle on a table. Every call copies what it is given before it returns.

    One client's pushes apply in the order issued and exactly once, and its later pulls see them.
    """

    def __init__(self, client: Connection, name: str) -> None:
        self.client, self.name = client, name
        self._path = "/tables/" + quote(name, safe="")

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.client, self.name)

    def __repr__(self) -> str:
        return f"Table({self.name!r}, {self.client.url!r})"

    def info(self) -> dict[str, Any]:
        """Returns the table's spec and state, with a report per worker if it is synchronous."""
        info: dict[str, Any] = self._call("GET", self._path)
        return info

    def set_lr(self, lr: float) -> None:
        """Sets the learning rate for the pushes after this call."""
        self._call("PATCH", self._path, {"lr": lr})

    def drop(self) -> None:
        """Removes the table with all its rows."""
        self._call("DELETE", self._path)
        self.client._pullers.pop(self.name, None)
        vars(self).pop("_spec", None)

    def pull(self, ids: ArrayLike, *, overlay: Sequence[str] = (), version: int | None = None) -> Array:
        """Returns a row for each id. The host tables in `overlay` are read first.

        `version` says which nodes of a live graph exist. Rows that take pushes are always the latest.
        """
        self.client._background.pushes_so_far().wait()
        return self._pull(self._pull_body(ids, **at_version(version, {"overlay": list(overlay)})))[0]

    def pull_async(self, ids: ArrayLike, *, overlay: Sequence[str] = ()) -> Future[Array]:
        """Starts `pull`, and returns at once."""
        body = self._pull_body(ids, overlay=list(overlay))
        return self.client._background.read(lambda: self._pull(body)[0])

    def pull_step(self, ids: ArrayLike, min_step: int = 0) -> tuple[Array, int]:
        """Waits until a synchronous table has reached min_step, then returns rows and their step."""
        self.client._background.pushes_so_far().wait()
        return self._pull(self._pull_body(ids, min_step=min_step), self._step_timeout)

    def await_step(self, step: int) -> Future[int]:
        """Returns a future of the table's step once it is `step` or more, so once step - 1 has closed."""
        body, wait = self._pull_body([], min_step=step), self._step_timeout
        return self.client._background.read(lambda: self._pull(body, wait)[1], waits=True)

    def push(
        self,
        op: Op,
        ids: ArrayLike = (),
        rows: ArrayLike | None = None,
        *,
        worker: int | None = None,
        step: int | None = None,
    ) -> Receipt:
        """Changes rows, and returns once that is applied. `worker` and `step` are for synchronous tables."""
        return self._push(op, ids, rows, worker, step, awaited=True).result()

    def push_async(
        self,
        op: Op,
        ids: ArrayLike = (),
        rows: ArrayLike | None = None,
        *,
        worker: int | None = None,
        step: int | None = None,
    ) -> Future[Receipt]:
        """Returns at once. A failure is raised by the future, and by the client's flush or close."""
        return self._push(op, ids, rows, worker, step, awaited=False)

    def changes(self) -> Iterator[Change]:
        """Yields every change from now on, waiting for each."""
        return self._follow(self._call("POST", "/changes", {"table": self.name})["cursor"])

    def _follow(self, cursor: str) -> Iterator[Change]:
        while True:
            ask = {"table": self.name, "cursor": cursor, "wait": _POLL_SECONDS}
            reply = self.client._transport.call("POST", "/changes", ask, wait=_POLL_SECONDS)
            cursor = reply["cursor"]
            if reply.get("lost"):
                yield Change(op="", ids=np.empty(0, np.int64), client="", lost=True)
            for change in reply["changes"]:
                yield Change(op=change["op"], ids=ids_of(change["ids"]), client=change.get("client", ""))

    def _call(self, method: str, path: str, message: Any = None) -> Any:
        self.client._background.pushes_so_far().wait()
        return self.client._transport.call(method, path, message)

    @cached_property
    def _spec(self) -> dict[str, Any]:
        spec: dict[str, Any] = self.client._transport.call("GET", self._path)
        return spec

    @property
    def _step_timeout(self) -> float:
        if "sync" not in self._spec:
            raise invalid(f"table {self.name!r} is not synchronous, so it has no steps to wait for")
        return float(self._spec["sync"].get("timeout", 60))

    def _pull_body(self, ids: ArrayLike, **fields: Any) -> bytes:
        return encode({"table": self.name, "ids": as_ids(ids), **fields})

    def _pull(self, body: bytes, wait: float = 0.0) -> tuple[Array, int]:
        reply = self.client._transport.call("POST", "/pull", body, caller=self.client._pullers[self.name], wait=wait)
        return (reply["data"], reply["step"]) if isinstance(reply, dict) else (reply, 0)

    def _push(
        self, op: Op, ids: ArrayLike, rows: ArrayLike | None, worker: int | None, step: int | None, *, awaited: bool
    ) -> Future[Receipt]:
        fields = {"table": self.name, "op": op, "ids": as_ids(ids), "worker": worker, "step": step}
        if rows is not None:
            fields["data"] = rows_as(rows, self._spec["dtype"])
        return self.client._background.push(
            fields, lambda reply: Receipt(accepted=reply["accepted"], step=reply["step"]), awaited=awaited
        )


def rows_as(rows: ArrayLike, dtype: str) -> Array:
    """Converts rows to a table's dtype. Floats may be rounded; any other change of value is refused."""
    given = as_array(rows)
    with np.errstate(invalid="ignore"):
        converted = given.astype(dtype, copy=False)
    if converted is not given and converted.dtype.kind != "f" and not np.array_equal(converted, given):
        raise invalid(f"the table holds {dtype}, which cannot hold {given[converted != given][0]}")
    return converted
