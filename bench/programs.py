"""Runs hopfeed's two programs."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from report import Run


@contextmanager
def server(hopfeed: Path, folder: Path, *more: str) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """Serves a data set on loopback, and yields the URL and the process."""
    flags = [*more, "--listen=127.0.0.1:0", "--exit-with-parent", "--no-verify", "--log-level=error"]
    with subprocess.Popen(
        [hopfeed, "serve", folder, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout
        words = process.stdout.readline().split()
        if not words:
            raise SystemExit(f"hopfeed serve {folder} did not start")
        yield words[-1], process


@contextmanager
def served(hopfeed: Path, folder: Path) -> Iterator[str]:
    with server(hopfeed, folder) as (url, _):
        yield url


def sampler_bench(programs: Path, target: Path | str, *flags: str) -> list[Run]:
    """Returns a run for each combination of the flags' lists."""
    command = [programs / "sampler-bench", target, "--json", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    return [json.loads(line) for line in done.stdout.splitlines()]
