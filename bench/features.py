"""Times the workload's features in each encoding, and with memory for only a quarter of them.

There the peers map the file. Each is capped at the memory that it holds when it runs freely, plus
that quarter for the page cache, and hopfeed then runs under the same cap. Capping needs root.
"""

import argparse
import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from cases import CASES
from prepare import Graph
from programs import sampler_bench
from run import PEER_ENVIRONMENT
from scale import NO_CAP, Group, capped, evict, report_sampling, run

CASE = CASES["features"]
# How the features are stored, and the flags that say how they are delivered.
FORMS = [
    ("float32",),
    ("int8",),
    ("int4",),
    ("float32", "--half"),
    ("float16", "--half"),
    ("int8", "--half"),
    ("int8", "--raw"),
]


def time_encodings(options: argparse.Namespace) -> None:
    folders = {"float32": options.work / CASE.data_set}
    for encoding in {form[0] for form in FORMS} - folders.keys():
        folders[encoding] = options.work / encoding
        if not folders[encoding].exists():
            command = [options.bin / "hopfeed", "encode", folders["float32"], folders[encoding]]
            subprocess.run([*command, f"--encode=feat={encoding}"], check=True)
    flags = [*CASE.flags(), "--warmup=20", "--duration=1.5s"]
    rates: dict[tuple[str, ...], list[float]] = {form: [] for form in FORMS}
    for form in FORMS * options.rounds:
        [result] = sampler_bench(options.bin, folders[form[0]], *flags, *form[1:])
        rates[form].append(result["batches_per_second"])
    for form, own in rates.items():
        ratio = median(one / plain for one, plain in zip(own, rates[FORMS[0]], strict=True))
        print(f"{' '.join(form)}: {median(own):.1f} batches/s, {ratio:.2f}× float32", flush=True)


def ask(process: "subprocess.Popen[str]", peer: str, **order: float) -> float:
    """Returns the batches per second of one run."""
    assert process.stdin and process.stdout
    job = {"case": CASE.name, "peer": peer, "cores": len(os.sched_getaffinity(0))}
    print(json.dumps(job | order), file=process.stdin, flush=True)
    if not (answer := process.stdout.readline()):
        raise SystemExit(f"{peer} failed with status {process.wait()}")
    return float(json.loads(answer)["batches_per_second"])


def time_peer(peer: str, python: Path, work: Path, quarter: int) -> int:
    """Prints a peer's rate, and returns its cap."""
    script = Path(__file__).with_name("peer_pyg.py" if peer == "pyg" else "peer_dgl.py")
    features = (work / "feat.npy").resolve()
    evict(features)
    with (
        capped(NO_CAP) as group,
        subprocess.Popen(
            group.command(python, script, work, "feat"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | PEER_ENVIRONMENT,
        ) as process,
        ThreadPoolExecutor(1) as thread,
    ):
        subprocess.run(group.command("cat", features), stdout=subprocess.DEVNULL, check=True)
        ask(process, peer, seconds=0)
        free, held = thread.submit(ask, process, peer, seconds=1), 0
        while not free.done():
            held = max(held, group.held())
            time.sleep(0.05)
        group.cap(held + quarter)
        rate = ask(process, peer, seconds=0, warmup=0, least=2)
    print(
        f"{peer}: {rate:.3g} batches/s under {(held + quarter) / 1e9:.2f} GB,"
        f" and {free.result():.3g} with no cap",
        flush=True,
    )
    return held + quarter


def time_hopfeed(options: argparse.Namespace, group: Group, quarter: int) -> None:
    folder = options.work / CASE.data_set
    evict(folder)
    flags = [*CASE.flags(), f"--feature-memory={quarter}", f"--duration={options.seconds}s"]
    usage = run(group, options.bin / "sampler-bench", folder, "--json", *flags)
    report_sampling("hopfeed", usage)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--raw", type=Path, required=True, help="the workload's folder")
    add("--work", type=Path, required=True, help="folder for its data set and the peers' arrays")
    add("--bin", type=Path, default=Path("bin"), help="folder with hopfeed and sampler-bench")
    add("--dgl", type=Path, required=True, help="DGL's environment")
    add("--pyg", type=Path, required=True, help="PyG's environment")
    add("--seconds", type=float, default=15, help="to time hopfeed on disk for")
    add("--rounds", type=int, default=5, help="turns that each encoding takes")
    add("--only", choices=["encodings", "disk"], help="run one of the two")
    options = parser.parse_args()
    Graph(options.raw, options.work, options.bin / "hopfeed").prepare(CASE.data_set)
    if options.only != "disk":
        time_encodings(options)
    if options.only == "encodings":
        return
    quarter = (options.raw / "feat.npy").stat().st_size // 4
    for peer, environment in {"graphbolt": options.dgl, "pyg": options.pyg}.items():
        cap = time_peer(peer, environment / "bin" / "python", options.work, quarter)
        with capped(cap) as group:
            time_hopfeed(options, group, quarter)


if __name__ == "__main__":
    main()
