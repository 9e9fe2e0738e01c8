"""Host tables: dictionaries in the shared memory of the server's machine."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any
from urllib.parse import quote

from numpy.typing import ArrayLike

from ._codec import Array, as_array, as_ids
from ._connection import Connection
from ._tables import rows_as


class HostTable:
    """Entries under any 64-bit ids, shared by every process on the machine, in Go or Python.

    Name it in `overlay`, and each field lies over the column of the same name.
    """

    def __init__(self, client: Connection, name: str) -> None:
        self.client, self.name = client, name
        self._path = "/hosts/" + quote(name, safe="")

    def info(self) -> dict[str, Any]:
        """Returns the table's fields and size."""
        info: dict[str, Any] = self.client._transport.call("GET", self._path)
        return info

    def put(self, ids: ArrayLike, fields: Mapping[str, ArrayLike]) -> None:
        """Adds or changes entries, with a row per id for each field."""
        columns = {
            name: rows_as(rows, self._dtypes[name]) if name in self._dtypes else as_array(rows)
            for name, rows in fields.items()
        }
        self._call("put", ids, fields=columns)

    def get(self, ids: ArrayLike) -> tuple[dict[str, Array], Array]:
        """Returns a row per id for each field, and a mask of the ids that have an entry."""
        reply = self._call("get", ids)
        return reply["fields"], reply["found"]

    def delete(self, ids: ArrayLike) -> None:
        """Removes these entries."""
        self._call("delete", ids)

    def drop(self) -> None:
        """Removes the table, which otherwise lasts until the machine restarts."""
        self.client._transport.call("DELETE", self._path)

    @cached_property
    def _dtypes(self) -> dict[str, str]:
        return {field["name"]: field["dtype"] for field in self.info()["fields"]}

    def _call(self, action: str, ids: ArrayLike, **more: Any) -> Any:
        return self.client._transport.call("POST", f"/host/{action}", {"table": self.name, "ids": as_ids(ids), **more})
