"""What a client shares with its tables: the way to one server, and the calls that are under way."""

from __future__ import annotations

from collections import defaultdict

from ._futures import Background
from ._transport import Caller, Endpoint, Transport


class Connection:
    """The base of Client. Tables know only this part of it, as the client makes them."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._transport = Transport(endpoint)
        self._background = Background(self._transport)
        self._pullers: defaultdict[str, Caller] = defaultdict(Caller)  # by table

    @property
    def url(self) -> str:
        return self._transport.endpoint.url

    def flush(self) -> None:
        """Waits for all earlier pushes, and raises the first failure among those not yet reported."""
        self._background.flush()
