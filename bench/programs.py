"""Runs hopfeed's two programs."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from report import Run


@contextmanager
def served(hopfeed: Path, folder: Path) -> Iterator[str]:
    """Serves a data set on loopback, and yields the URL."""
    flags = ["--listen=127.0.0.1:0", "--exit-with-parent", "--no-verify", "--log-level=error"]
    with subprocess.Popen(
        [hopfeed, "serve", folder, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as server:
        assert server.stdout
        words = server.stdout.readline().split()
        if not words:
            raise SystemExit(f"hopfeed serve {folder} did not start")
        yield words[-1]


def sampler_bench(programs: Path, target: Path | str, *flags: str) -> list[Run]:
    """Returns a run for each combination of the flags' lists."""
    command = [programs / "sampler-bench", target, "--json", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr)
    return [json.loads(line) for line in done.stdout.splitlines()]
