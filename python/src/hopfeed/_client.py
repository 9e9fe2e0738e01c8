"""The client, and the two ways to get one."""

from __future__ import annotations

import dataclasses
import os
import secrets
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._batch import Batch, Walks, ids_of
from ._codec import Array, as_ids, type_name
from ._connection import Connection
from ._errors import Error, invalid
from ._hosts import HostTable
from ._process import ServerProcess, flags, in_bucket
from ._request import Request, SampleOptions, at_version
from ._tables import Table
from ._transport import Caller, Endpoint
from ._updates import Senders, Update, Updated, message_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


def connect(
    url: str,
    *,
    token: str | None = None,
    timeout: float = 60.0,
    patience: float = 60.0,
    shared_memory: bool = True,
    tls_ca: str | None = None,
    client_cert: str | None = None,
    client_key: str | None = None,
) -> Client:
    """Returns a client of one running server, which answers for its whole cluster.

    The token and the files default to HOPFEED_TOKEN or HOPFEED_TOKEN_FILE, and to HOPFEED_TLS_CA,
    HOPFEED_CLIENT_CERT and HOPFEED_CLIENT_KEY.

    A server may be silent for `timeout` seconds before a request counts as failed, and a failed one
    is tried again until `patience` seconds have passed.
    """
    if in_bucket(url) or (os.path.isdir(url) and "://" not in url):
        raise ValueError(f"{url} is a folder; hopfeed.open serves one")
    token = token or _token_of_environment()
    tls_ca = tls_ca or os.environ.get("HOPFEED_TLS_CA")
    client_cert = client_cert or os.environ.get("HOPFEED_CLIENT_CERT")
    client_key = client_key or os.environ.get("HOPFEED_CLIENT_KEY")
    if "://" not in url:
        url = ("https://" if tls_ca or client_cert else "http://") + url
    client = Client(Endpoint(url, token, timeout, min(patience, 10), shared_memory, tls_ca, client_cert, client_key))
    client._schema  # noqa: B018 - a wrong address or token shows here and soon, not in the first epoch
    client._transport.endpoint.patience = patience
    return client


def open(
    data: str | os.PathLike[str],
    *,
    token: str | None = None,
    timeout: float = 60.0,
    patience: float = 60.0,
    shared_memory: bool = True,
    tls_ca: str | None = None,
    client_cert: str | None = None,
    client_key: str | None = None,
    **settings: Any,
) -> Client:
    """Starts a private server, which ends with the client or with this process, however that ends.

    `data` is a folder, an s3:// address, or the URLs of a cluster's servers with commas between. For a
    cluster, the private server holds no part; it adds failover and a cache of remote rows. `settings`
    are the flags of `hopfeed serve`, such as state="tables" or cache="2GiB".
    """
    data = os.fspath(data)
    given = token or (_token_of_environment() if "://" in data and not in_bucket(data) else None)
    token = given or secrets.token_urlsafe()
    settings |= {"tls_ca": tls_ca, "client_cert": client_cert, "client_key": client_key}
    arguments = flags({"listen": "127.0.0.1:0", "log_level": "warn", "no_verify": True, **settings})
    try:
        server = ServerProcess([*arguments, "--", data], token, patience)
    except Error as error:
        if not given and error.code == "unauthorized":  # the one made up above
            raise Error(f"{data} needs a token: pass token=, or set HOPFEED_TOKEN", "unauthorized") from None
        raise
    client = Client(Endpoint(server.url, token, timeout, patience, shared_memory))
    client._server, client._transport.why_gone = server, server.why_gone
    return client


def _token_of_environment() -> str | None:
    """Returns HOPFEED_TOKEN, or else the strongest token of HOPFEED_TOKEN_FILE, or else HOPFEED_READ_TOKEN."""
    path = os.environ.get("HOPFEED_TOKEN_FILE")
    lines = [line.split() for line in Path(path).read_text("utf-8-sig").splitlines()] if path else []
    listed = sorted((words[0] == "read-only", words[-1]) for words in lines if words and words[0][0] != "#")
    return os.environ.get("HOPFEED_TOKEN") or (listed[0][1] if listed else os.environ.get("HOPFEED_READ_TOKEN"))


class Client(Connection):
    """Samples, walks, tables and updates. `open` and `connect` make one.

    It is safe to use from any thread, after a fork, and to pickle.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._caller, self._senders = Caller(), Senders()
        self._server: ServerProcess | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Client, (dataclasses.replace(self._transport.endpoint),)

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @cached_property
    def _schema(self) -> dict[str, Any]:
        """`info` as it first was. The counts and classes of a live graph may have grown since."""
        info: dict[str, Any] = self._transport.call("GET", "/info")
        return info

    @property
    def _live(self) -> bool:
        return "live" in self._schema

    @property
    def info(self) -> dict[str, Any]:
        """The data set's types, columns and splits, as `hopfeed info --json` prints them; if live, as of now."""
        return self._transport.call("GET", "/info") if self._live else self._schema

    @property
    def version(self) -> int:
        """The latest version of the graph: the number of updates since its import."""
        if not self._live:
            return int(self._schema.get("version", 0))
        return int(self._transport.call("POST", "/sample", {"seed_lists": [], "fanouts": []})["version"])

    def update(self, **update: Unpack[Update]) -> Updated:
        """Adds and removes nodes and edges of a live graph, all or none, and returns once that is stored.

        Retries apply it once. To repeat it safely from another process too, give `client` and `seq`.
        """
        message = message_of(update)
        with self._senders.stamp() as stamp:
            reply = self._transport.call("POST", "/update", message if message.keys() & stamp else message | stamp)
        return Updated(version=reply["version"], first_edge_id=reply.get("first_edge_id"))

    def close(self) -> None:
        """Flushes, then ends the private server if there is one. Batches stay valid."""
        try:
            self.flush()
        finally:
            self._transport.close()
            if self._server:
                self._server.stop()

    def sample(
        self, seeds: Any = None, *, fanouts: Any, rng_seed: int | None = None, **options: Unpack[SampleOptions]
    ) -> Batch[Array]:
        """Returns one batch. fanouts[0] applies to the seeds, as in PyG and unlike DGL."""
        request = Request(fanouts, {"seeds": seeds, "rng_seed": rng_seed, **options})
        self._background.pushes_so_far().wait()
        return request.send(self._transport, request.fields, self._caller)

    def sample_async(
        self, seeds: Any = None, *, fanouts: Any, rng_seed: int | None = None, **options: Unpack[SampleOptions]
    ) -> Future[Batch[Array]]:
        """Starts `sample`, and returns at once."""
        request = Request(fanouts, {"seeds": seeds, "rng_seed": rng_seed, **options})
        return self._background.read(lambda: request.send(self._transport, request.fields, self._caller))

    def walk(self, starts: ArrayLike, length: int, *, metapath: Sequence[Any] = (), **options: Any) -> Walks:
        """Takes random walks. The options are the fields of POST /walk, such as p, q, rng_seed and version."""
        if metapath:
            options["metapath"] = [type_name(each) for each in metapath]
        reply = self._transport.call("POST", "/walk", {"starts": as_ids(starts), "length": length, **options})
        return Walks(
            rng_seed=reply["rng_seed"],
            nodes=ids_of(reply["nodes"]),
            indptr=reply["indptr"],
            types=reply.get("types"),
            version=reply.get("version", 0),
        )

    def pull(self, name: str, ids: ArrayLike, *, overlay: Sequence[str] = (), version: int | None = None) -> Array:
        """Returns a row for each id, of a table or a node column. `version` says only which nodes exist."""
        return self.table(name).pull(ids, overlay=overlay, version=version)

    def text(self, column: str, ids: ArrayLike, *, version: int | None = None) -> list[str]:
        """Returns a node's value for each id, of a column of text or of classes. A gap is empty."""
        message = at_version(version, {"column": column, "ids": as_ids(ids)})
        texts: list[str] = self._transport.call("POST", "/text", message)["text"]
        return texts

    def node_ids(self, node_type: str = "", *, part: int | None = None, version: int | None = None) -> Array:
        """Returns the ids of a type's nodes in ascending order: all of them, or those of one part."""
        parts = range(self._schema["parts"]) if part is None else [part]
        ask = at_version(self._pin(version), {"node_type": node_type})
        owned = [self._transport.call("POST", "/owned", {"part": each, **ask}) for each in parts]
        return np.sort(np.concatenate([ids_of(each["ids"]) for each in owned]))

    def _pin(self, version: int | None) -> int | None:
        """Returns the version for several requests to share: that given, or the latest of a live graph."""
        return self.version if version is None and self._live else version

    def table(self, name: str) -> Table:
        """Returns a handle on an existing table, or on a node column."""
        return Table(self, name)

    def tables(self) -> list[dict[str, Any]]:
        """Describes every table."""
        tables: list[dict[str, Any]] = self._transport.call("GET", "/tables")["tables"]
        return tables

    def create_table(self, name: str, shape: Sequence[int] | int, dtype: DTypeLike = "float32", **spec: Any) -> Table:
        """Creates a table with rows of that shape; the same call again is harmless.

        `spec` has the further fields of PUT /tables/NAME: init, optimizer, node_type, rows and sync.
        """
        table = self.table(name)
        self._transport.call("PUT", table._path, {**_row_type(dtype, shape), **spec})
        return table

    def host_table(self, name: str) -> HostTable:
        """Returns a handle on an existing table in the shared memory of the server's machine."""
        return HostTable(self, name)

    def create_host_table(self, name: str, fields: Mapping[str, tuple[DTypeLike, Sequence[int] | int]]) -> HostTable:
        """Creates a host table whose entries have these fields, each a dtype and a shape."""
        table = self.host_table(name)
        spec = [{"name": field, **_row_type(*row)} for field, row in fields.items()]
        self._transport.call("PUT", table._path, {"fields": spec})
        return table

    def _describe(self, kind: str, name: str) -> dict[str, Any]:
        """Returns the entry of info["node_types"] or info["edge_types"] with that name."""
        entries: list[dict[str, Any]] = self._schema[kind]
        for entry in entries:
            if entry["name"] == name or (not name and len(entries) == 1):
                return entry
        raise invalid(f"the data set's {kind.replace('_', ' ')} are {[each['name'] for each in entries]}, not {name!r}")


def _row_type(dtype: DTypeLike, shape: Sequence[int] | int) -> dict[str, Any]:
    return {"dtype": np.dtype(dtype).name, "shape": np.atleast_1d(shape).astype(int).tolist()}
