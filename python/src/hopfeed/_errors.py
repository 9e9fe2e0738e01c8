"""The exceptions, and how a server's error becomes one."""

import inspect
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple


class Limit(NamedTuple):
    """A limit that a request has passed."""

    name: str  # what is counted, such as "edges"
    value: int  # the most that is allowed
    setting: str | None = None  # the flag of `hopfeed serve` that raises it, if one does
    server: str | None = None  # the peer whose limit it is, if not the server that was called


class Error(Exception):
    """The base of hopfeed's exceptions. `code` is the server's; with "limit_exceeded", `limit` says which."""

    def __init__(self, message: str, code: str = "internal") -> None:
        super().__init__(message)
        self.code = code
        self.limit: Limit | None = None


class InvalidRequest(Error, ValueError):
    """The request is wrong, or passes a limit."""


class NotFound(Error, LookupError):
    """There is no such table or route."""


class Unavailable(Error, ConnectionError):
    """A server did not answer, or stayed overloaded, for as long as the client waits."""


class VersionGone(Error, LookupError):
    """That version of a live graph is older than the server's --keep-versions."""


class SamplerError(Error):
    """A custom sampler raised an exception or made an impossible pick."""


for _class in (Limit, Error, *Error.__subclasses__()):
    _class.__module__ = "hopfeed"  # the name to catch, in tracebacks and pickles

_CLASSES: dict[str, type[Error]] = {
    "invalid_request": InvalidRequest,
    "limit_exceeded": InvalidRequest,
    "not_found": NotFound,
    "overloaded": Unavailable,
    "unavailable": Unavailable,
    "version_gone": VersionGone,
    "sampler_failed": SamplerError,
}


def error_of(code: str, message: str) -> Error:
    return _CLASSES.get(code, Error)(message, code)


def error_of_reply(reply: Mapping[str, Any]) -> Error:
    """Returns the exception for the body of an HTTP error."""
    fields = reply["error"]
    error = error_of(fields["code"], fields["message"])
    if limit := fields.get("limit"):
        error.limit = Limit(*map(limit.get, Limit._fields))
    return error


def invalid(message: str) -> Error:
    return error_of("invalid_request", message)


def warn(message: str) -> None:
    """Issues a UserWarning at the first line of the stack that is outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("hopfeed."):
        frame, level = frame.f_back, level + 1
    warnings.warn(f"hopfeed: {message}", stacklevel=level)
