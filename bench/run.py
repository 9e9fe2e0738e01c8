"""Times hopfeed beside DGL, GraphBolt and PyG, taking turns, and prints medians and ratios."""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, ExitStack, nullcontext
from operator import itemgetter
from pathlib import Path
from statistics import median
from typing import Any

import limits
import report
from cases import CASES, Case
from prepare import Graph
from programs import sampler_bench, served
from report import Outcome, Run

# Without a tuned allocator, the peers lose much of their time to page faults.
PEER_ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0"
    ":glibc.malloc.trim_threshold=8000000000",
    "DGLBACKEND": "pytorch",
    "PYTHONWARNINGS": "ignore",
}
CHARTED = ("sampling", "features")
EXTRAS = ("waiting", "sweep", "limits")
SWEPT = ("sampling", "features", "http", "batch-32", "facebook")


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Peers(ExitStack):
    """Keeps one process per library while the cases need the same arrays."""

    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        self.options = options
        self.processes: dict[str, subprocess.Popen[str]] = {}
        self.loaded = ("", "")

    def turn_to(self, case: Case) -> None:
        """Ends the processes whose memory the case has no use for."""
        needed = {"pyg" if peer == "pyg" else "dgl" for peer in case.peers}
        for library in list(self.processes):
            if library not in needed or self.loaded != (case.graph, case.data_set):
                self.processes.pop(library).communicate()
        self.loaded = (case.graph, case.data_set)

    def measure(self, peer: str, case: Case) -> Run:
        library, options = "pyg" if peer == "pyg" else "dgl", self.options
        if library not in self.processes:
            python = getattr(options, library) / "bin" / "python"
            script = Path(__file__).with_name(f"peer_{library}.py")
            self.processes[library] = self.enter_context(
                subprocess.Popen(
                    [python, script, options.work / case.graph],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                    env=os.environ | PEER_ENVIRONMENT,
                )
            )
        process = self.processes[library]
        assert process.stdin and process.stdout
        order = {"case": case.name, "peer": peer, "cores": options.cores}
        print(json.dumps(order | {"seconds": options.seconds}), file=process.stdin, flush=True)
        answer = process.stdout.readline()
        if not answer:
            raise SystemExit(f"{peer} failed in case {case.name}, with status {process.wait()}")
        return dict(json.loads(answer))


def opened(options: argparse.Namespace, case: Case) -> AbstractContextManager[Path | str]:
    """Yields what sampler-bench reads: the case's folder, or a server of it."""
    folder: Path = options.work / case.graph / case.data_set
    return served(options.bin / "hopfeed", folder) if case.over_http else nullcontext(folder)


def compare(options: argparse.Namespace, case: Case, peers: Peers) -> Outcome:
    outcome = Outcome(case)
    # Each round is a new process, which has to allocate its buffers and map its pages, and builds
    # the indexes of weights, times and LABOR as batches reach each list.
    warmup = 10 if case.name in ("batch-8192", "full") else 60
    flags = [*case.flags(), f"--workers={options.cores}", f"--warmup={warmup}"]
    flags += [f"--duration={options.seconds}s"] + ["--no-map"] * case.over_http
    peers.turn_to(case)
    with opened(options, case) as target:
        rivals = case.peers
        for _ in range(options.rounds):
            for side in (*rivals, "hopfeed"):
                if side == "hopfeed":
                    [run] = sampler_bench(options.bin, target, *flags)
                else:
                    run = peers.measure(side, case)
                outcome.runs.setdefault(side, []).append(run)
            best = outcome.median(outcome.fastest_peer)
            if case.name not in CHARTED:  # a peer that is far behind cannot set the ratio
                rivals = tuple(peer for peer in rivals if outcome.median(peer) > 0.75 * best)
    say(f"{case.name}: {outcome.ratio:.1f}× {outcome.fastest_peer} {outcome.verdict}")
    return outcome


def waiting(options: argparse.Namespace) -> dict[str, float]:
    """Feeds a consumer that sleeps twice as long as one worker needs for a batch with features."""
    folder, flags = options.work / "workload" / "hopfeed", CASES["features"].flags()
    duration = f"--duration={2 * options.seconds}s"
    [alone] = sampler_bench(options.bin, folder, *flags, "--workers=1", duration)
    compute = 2000 / alone["batches_per_second"]
    [fed] = sampler_bench(options.bin, folder, *flags, f"--compute={compute:.1f}ms", duration)
    keys = ("wait_share", "peak_memory_bytes", "bytes_per_batch", "prefetch")
    return {"compute_ms": compute} | {key: fed[key] for key in keys}


def sweep(options: argparse.Namespace, case: Case) -> float:
    """Returns the rate with automatic workers and prefetch, as a share of the best setting's.

    The best of many noisy runs is partly lucky, so it then takes turns with the automatic one.
    """
    flags = [*case.flags(), "--warmup=60", *["--no-map"] * case.over_http]
    workers = sorted({max(1, options.cores // 2), options.cores, 2 * options.cores})
    prefetch = [options.cores * each for each in (1, 2, 4, 8)]
    with opened(options, case) as target:

        def runs(seconds: float, *settings: str) -> list[Run]:
            return sampler_bench(options.bin, target, *flags, f"--duration={seconds}s", *settings)

        def setting(workers: list[int], prefetch: list[int]) -> list[str]:
            lists = {"workers": workers, "prefetch": prefetch}
            return [f"--{name}={','.join(map(str, values))}" for name, values in lists.items()]

        rate = itemgetter("batches_per_second")
        best = max(runs(options.seconds / 4, *setting(workers, prefetch)), key=rate)
        chosen, turn = setting([best["workers"]], [best["prefetch"]]), options.seconds / 2
        rounds = range(2 * options.rounds)
        share = median(rate(runs(turn)[0]) / rate(runs(turn, *chosen)[0]) for _ in rounds)
    say(f"{case.name}: automatic settings give {share:.0%} of {' '.join(chosen)}")
    return float(share)


def prepare(raw: Path, work: Path, hopfeed: Path, data_set: str) -> None:
    Graph(raw, work, hopfeed).prepare(data_set)


def prepared(options: argparse.Namespace, case: Case) -> bool:
    generated = {"workload": options.workload, "small": options.small}
    raw = generated.get(case.graph, options.real / case.graph)
    if not (raw / "feat.npy").exists():
        say(f"skipping {case.name}: there is no graph in {raw}")
        return False
    if not (options.work / case.graph / case.data_set).exists():
        say(f"preparing {case.graph}/{case.data_set}")
    with ProcessPoolExecutor(1) as apart:  # its gigabytes go back to the system when it ends
        work, hopfeed = options.work / case.graph, options.bin / "hopfeed"
        apart.submit(prepare, raw, work, hopfeed, case.data_set).result()
    return True


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, names = parser.add_argument, [*CASES, *EXTRAS]
    add("cases", nargs="*", default=names, help=f"any of {', '.join(names)}; all by default")
    add("--workload", type=Path, required=True, help="raw folder of the large graph")
    add("--small", type=Path, default=Path(), help="raw folder of a tenth of it, for the choosers")
    add("--real", type=Path, default=Path(), help="folder with the raw folders cora and facebook")
    add("--work", type=Path, required=True, help="folder for data sets, kept between runs")
    add("--dgl", type=Path, required=True, help="environment with DGL")
    add("--pyg", type=Path, required=True, help="environment with PyG and pyg-lib")
    add("--bin", type=Path, default=Path("bin"), help="folder with hopfeed and sampler-bench")
    add("--cores", type=int, default=len(os.sched_getaffinity(0)), help="cores for every side")
    add("--rounds", type=int, default=3, help="turns that each side takes; 0 only prepares")
    add("--seconds", type=float, default=2, help="length of a turn")
    add("--json", type=Path, help="file for the medians and every run")
    add("--chart", type=Path, help=f"SVG file for the cases {' and '.join(CHARTED)}")
    options = parser.parse_args()
    if unknown := [name for name in options.cases if name not in names]:
        parser.error(f"unknown case {unknown[0]}; there are {', '.join(names)}")
    if not 0 < options.cores <= len(os.sched_getaffinity(0)):
        parser.error(f"--cores is {options.cores}, of {len(os.sched_getaffinity(0))}")
    return options


def main() -> None:
    options = parse_options()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
    cases = [c for c in CASES.values() if c.name in options.cases and prepared(options, c)]
    if options.rounds < 1:
        return
    outcomes: list[Outcome] = []
    results: dict[str, Any] = {"cores": options.cores, "cases": {}}
    try:
        with Peers(options) as peers:
            for case in cases:
                outcomes.append(compare(options, case, peers))
                results["cases"][case.name] = outcomes[-1].as_json()
        if "waiting" in options.cases and prepared(options, CASES["features"]):
            results["waiting"] = waiting(options)
        if "sweep" in options.cases:
            swept = (CASES[name] for name in SWEPT if prepared(options, CASES[name]))
            results["sweep"] = {case.name: sweep(options, case) for case in swept}
        if "limits" in options.cases:
            results["limits"] = limits.measure(options.cores)
    finally:  # an interrupted run keeps the cases that it has finished
        publish(options, outcomes, results)


def publish(options: argparse.Namespace, outcomes: list[Outcome], results: dict[str, Any]) -> None:
    if outcomes:
        print(report.table(outcomes))
    for name in (name for name in EXTRAS if name in results):
        figures = (f"{key} {value:,.4g}" for key, value in results[name].items())
        print(f"\n{name}: {', '.join(figures)}".replace("_", " "))
    if options.json:
        options.json.write_text(json.dumps(results, indent=1) + "\n")
    if options.chart and (charted := [o for o in outcomes if o.case.name in CHARTED]):
        options.chart.write_text(report.chart(charted, options.cores))


if __name__ == "__main__":
    main()
