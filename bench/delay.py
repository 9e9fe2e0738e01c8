"""Times two hosts, each with a server and a trainer, with and without delay between them.

The hosts are network namespaces, joined by bench/cable in both cases. It needs root and iproute2.
"""

import argparse
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from servers import Host, Run, medians, serve


def ip(*words: str) -> None:
    subprocess.run(["ip", *words], check=True)


@contextmanager
def two_hosts(cable: Path, delay: str) -> Iterator[list[Host]]:
    names = [f"hopfeed-{os.getpid()}-{i}" for i in range(2)]
    hosts = [Host(f"10.79.0.{i + 1}:7070", ["ip", "netns", "exec", names[i]]) for i in range(2)]
    with ExitStack() as undo:
        for name in names:
            ip("netns", "add", name)
            undo.callback(ip, "netns", "delete", name)
        command = [*hosts[0].prefix, str(cable), f"--delay={delay}", "cable0", "cable1"]
        process = undo.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        undo.callback(process.kill)
        if not (process.stdout and process.stdout.readline()):
            raise SystemExit("the cable did not start")
        ip("-n", names[0], "link", "set", "cable1", "netns", names[1])
        for i, name in enumerate(names):
            ip("-n", name, "address", "add", f"10.79.0.{i + 1}/24", "dev", f"cable{i}")
            ip("-n", name, "link", "set", f"cable{i}", "mtu", "65000", "up")
            ip("-n", name, "link", "set", "lo", "up")
        yield hosts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="data set in two parts, with a node column feat")
    add("--bin", type=Path, default=Path("bin"), help="folder of hopfeed, sampler-bench and cable")
    add("--delay", default="2ms", help="added to each way")
    add("--prefetch", type=int, nargs="+", default=[1, 4, 16], help="depths to try")
    add("--rounds", type=int, default=3, help="turns with and without delay")
    add("--seconds", type=float, default=2, help="length of a turn")
    options = parser.parse_args()
    cases = {"sampling": [], "features": ["--features=feat"]}
    runs: dict[tuple[str, int, str], list[Run]] = {}
    for delay in ["0s", options.delay] * options.rounds:
        with (
            two_hosts(options.bin.resolve() / "cable", delay) as hosts,
            serve(options.bin, options.folder, hosts) as servers,
        ):
            for case, flags in cases.items():
                for depth in options.prefetch:
                    run = servers.train(options.seconds, f"--prefetch={depth}", *flags)
                    runs.setdefault((case, depth, delay), []).append(run)
    rates = {key: medians(some)["rate"] for key, some in runs.items()}
    print(f"| batches/s | prefetch | no delay | {options.delay} each way | of the best undelayed |")
    print("|---|--:|--:|--:|--:|")
    for case in cases:
        best = max(rates[case, depth, "0s"] for depth in options.prefetch)
        for depth in options.prefetch:
            plain, delayed = rates[case, depth, "0s"], rates[case, depth, options.delay]
            print(f"| {case} | {depth} | {plain:.1f} | {delayed:.1f} | {delayed / best:.0%} |")


if __name__ == "__main__":
    main()
