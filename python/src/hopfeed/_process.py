"""Finds the hopfeed binary, and runs a server that ends with this process."""

from __future__ import annotations

import importlib.metadata
import json
import os
import shutil
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from ._errors import Error, error_of_reply
from ._forks import ForkAware

_STOP_SECONDS = 10.0
_COPY_SECONDS = 24 * 3600.0
_LOG_TAIL_BYTES = 2000
_PASSED_ON = ("HOPFEED_SHM_DIR", "HOPFEED_CACHE_DIR", "HOPFEED_TLS_CA", "HOPFEED_CLIENT_CERT", "HOPFEED_CLIENT_KEY")


def binary() -> str:
    """Returns HOPFEED_BINARY, or else the wheel's binary, or else the one on PATH."""
    if chosen := os.environ.get("HOPFEED_BINARY"):
        if not (found := shutil.which(chosen)):
            raise Error(f"HOPFEED_BINARY is {chosen!r}, which is no program")
        return os.path.abspath(found)
    try:
        installed = importlib.metadata.files("hopfeed") or []
    except importlib.metadata.PackageNotFoundError:
        installed = []
    for file in installed:
        if file.name in ("hopfeed", "hopfeed.exe") and Path(file.locate()).is_file():
            return str(file.locate())
    if found := shutil.which("hopfeed"):
        return os.path.abspath(found)
    raise Error("there is no hopfeed binary: install a platform wheel, put one on PATH, or set HOPFEED_BINARY")


def in_bucket(data: object) -> bool:
    return isinstance(data, str) and data.startswith("s3://")


def absolute(folder: str | os.PathLike[str]) -> str:
    """Returns a data set's place as a process in any other folder must name it."""
    return str(folder if in_bucket(folder) else Path(folder).absolute())


def flags(settings: Mapping[str, Any]) -> list[str]:
    """Turns max_bytes="1GiB" into --max-bytes=1GiB, and a list into a repeated flag."""
    spelt = []
    for name, given in settings.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            flag = "--" + name.replace("_", "-")
            if value is True:
                spelt.append(flag)
            elif value is not None and value is not False:
                spelt.append(f"{flag}={value}")
    return spelt


def environment(token: str | None = None) -> dict[str, str]:
    """Returns the environment without those HOPFEED_ variables that are meant for other servers."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("HOPFEED_") or name in _PASSED_ON}
    return {**kept, "HOPFEED_TOKEN": token} if token else kept


class ServerProcess(ForkAware):
    """`hopfeed serve`, which exits when its standard input closes, as it does when this process dies."""

    def __init__(self, arguments: Sequence[str], token: str | None, patience: float) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [binary(), "serve", "--exit-with-parent", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            env=environment(token),
            start_new_session=True,  # Ctrl-C in a notebook stops the cell, and must leave the server
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same on Windows
        )
        self.pid = self._process.pid
        self._owner = os.getpid()
        self.stop = weakref.finalize(self, _stop, self._process, self._log, self._owner)
        self.stop.atexit = False  # clients flush at exit, and the pipe closes after that
        super().__init__()
        try:
            # Copying from a bucket takes as long as it must; each of its requests has a deadline.
            self.url = self._await_address(_COPY_SECONDS if in_bucket(arguments[-1]) else patience)
        except BaseException:
            self._process.kill()
            self.stop()
            raise

    def _await_address(self, patience: float) -> str:
        assert self._process.stdout
        watchdog = threading.Timer(patience, self._process.kill)
        watchdog.start()
        try:
            line = self._process.stdout.readline().decode()
        finally:
            watchdog.cancel()
        if line.startswith("{"):
            raise error_of_reply(json.loads(line))
        if not line.startswith("listening on "):
            self._process.wait(_STOP_SECONDS)
            reason = self._log_tail().removeprefix("hopfeed: ").removeprefix("error: ")
            raise Error(reason or f"the server did not start within {patience:g} s")
        return line.split()[-1]

    def _forked_child(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def wait(self) -> int:
        return self._process.wait()

    def why_gone(self) -> str | None:
        if os.getpid() != self._owner or self._process.poll() is None:
            return None
        return f"the private server has exited with status {self._process.returncode}. {self._log_tail()}".strip()

    def _log_tail(self) -> str:
        if self._log.closed:
            return ""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        return self._log.read().decode(errors="replace").strip()


def _stop(process: subprocess.Popen[bytes], log: IO[bytes], owner: int) -> None:
    assert process.stdin and process.stdout
    process.stdin.close()
    if os.getpid() == owner:
        try:
            process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
    process.stdout.close()
    log.close()
