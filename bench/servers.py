"""Starts a server and a trainer for each part of a data set, and sums what the trainers get."""

import json
import os
import secrets
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median

Run = dict[str, float]

MEANS = ("nodes", "edges", "rounds", "remote_rows", "remote_bytes")


@dataclass
class Host:
    address: str
    prefix: Sequence[str] = ()  # runs a command there


@dataclass
class Servers:
    bin: Path
    hosts: Sequence[Host]
    environment: dict[str, str]

    def train(self, seconds: float, *flags: str) -> Run:
        """Each trainer takes its own part's seeds, and reads only that part from memory."""
        shared = [*flags, "--own-part", "--map-own", "--drop-last", f"--duration={seconds}s"]
        shared += [f"--world-size={len(self.hosts)}", "--warmup=30", "--json"]
        trainers = [
            subprocess.Popen(
                [*host.prefix, str(self.bin / "sampler-bench"), f"http://{host.address}"]
                + [f"--rank={rank}", *shared],
                stdout=subprocess.PIPE,
                env=self.environment,
            )
            for rank, host in enumerate(self.hosts)
        ]
        outputs = [trainer.communicate()[0] for trainer in trainers]
        if any(trainer.returncode for trainer in trainers):
            raise SystemExit("sampler-bench failed")
        runs = [json.loads(output) for output in outputs]
        result = {name: mean(run[f"{name}_per_batch"] for run in runs) for name in MEANS}
        return result | {"rate": sum(run["batches_per_second"] for run in runs)}


@contextmanager
def serve(bin: Path, folder: Path, hosts: Sequence[Host]) -> Iterator[Servers]:
    bin = bin.resolve()
    environment = os.environ | {"HOPFEED_TOKEN": secrets.token_hex(16)}
    flags = ["--exit-with-parent", "--no-verify", "--log-level=error"]
    flags.append("--peers=" + ",".join(host.address for host in hosts))
    with ExitStack() as running:
        for part, host in enumerate(hosts):
            server = running.enter_context(
                subprocess.Popen(
                    [*host.prefix, str(bin / "hopfeed"), "serve", str(folder), f"--part={part}"]
                    + [f"--listen={host.address}", *flags],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=environment,
                )
            )
            if not (server.stdout and server.stdout.readline()):
                raise SystemExit(f"the server of part {part} did not start")
        yield Servers(bin, hosts, environment)


def medians(runs: Sequence[Run]) -> Run:
    return {key: median(run[key] for run in runs) for key in runs[0]}
