"""The exceptions, and how a server's error becomes one."""


class Error(Exception):
    """The base of hopfeed's exceptions. `code` is the server's, such as "limit_exceeded"."""

    def __init__(self, message: str, code: str = "internal") -> None:
        super().__init__(message)
        self.code = code


class InvalidRequest(Error, ValueError):
    """The request is wrong, or passes a limit."""


class NotFound(Error, LookupError):
    """There is no such table or route."""


class Unavailable(Error, ConnectionError):
    """A server did not answer, or stayed overloaded, for as long as the client waits."""


class SamplerError(Error):
    """A custom sampler raised an exception or made an impossible pick."""


for _class in (Error, *Error.__subclasses__()):
    _class.__module__ = "hopfeed"  # the name to catch, in tracebacks and pickles

_CLASSES: dict[str, type[Error]] = {
    "invalid_request": InvalidRequest,
    "limit_exceeded": InvalidRequest,
    "not_found": NotFound,
    "overloaded": Unavailable,
    "unavailable": Unavailable,
    "sampler_failed": SamplerError,
}


def error_of(code: str, message: str) -> Error:
    return _CLASSES.get(code, Error)(message, code)


def invalid(message: str) -> Error:
    return error_of("invalid_request", message)
