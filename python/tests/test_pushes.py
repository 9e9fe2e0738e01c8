import concurrent.futures
import contextlib
import json
import os
import random
import re
import signal
import sys
import time

import numpy as np
import pytest
from support import ROOT, Server, digest, free_address

import hopfeed

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGSTOP")

CASES = json.loads((ROOT / "test" / "cases" / "pushes.json").read_text())


def flush(client):
    """Returns the number of failures that flush reports."""
    try:
        client.flush()
    except hopfeed.Error as error:
        return int(re.match(r"(\d+) of the asynchronous pushes failed", str(error))[1])
    return 0


def succeeded(push):
    return not push.cancelled() and push.exception() is None


@pytest.mark.parametrize(
    "case", [case for case in CASES if "needs_contexts" not in case], ids=lambda case: case["name"]
)
def test_the_rules_of_the_queue(plain, tmp_path, case):
    with Server(plain, "--state", tmp_path, "--max-table-clients=1") as server:
        client = hopfeed.connect(server.url, patience=0.3)
        tables = {name: client.create_table(name, ()) for name in "ab"}
        for table in tables.values():
            table.push("add", [], [])  # which reads the dtype, while the server still answers
        pushes, reported = [], 0
        for step in case["steps"]:
            match step.split():
                case ["push" | "misshapen" as verb, name]:
                    rows = [1] if verb == "push" else [1, 1]
                    pushes.append((tables[name], tables[name].push_async("add", [len(pushes)], rows)))
                case ["withdraw"]:
                    assert pushes[-1][1].cancel()
                case ["flush"]:
                    reported += flush(client)
                case ["forget", name]:
                    hopfeed.connect(server.url).table(name).push("delete", [])
                case ["freeze"]:
                    server.process.send_signal(signal.SIGSTOP)
                    os.waitpid(server.process.pid, os.WUNTRACED)  # until then its other threads answer
                case ["thaw"]:
                    server.process.send_signal(signal.SIGCONT)
                case [verb]:
                    getattr(server, verb)()
        reported += flush(client)
        assert [succeeded(push) for _, push in pushes] == case["applied"]
        assert [table.pull([i])[0] for i, (table, _) in enumerate(pushes)] == case["applied"]
        assert (reported, flush(client)) == (case["applied"].count(False), 0)


def test_every_push_is_applied_once_or_reported(halves, client):
    addresses = [free_address(), free_address()]
    request = {"seeds": [1, 2, 3], "fanouts": [3, 3], "rng_seed": 1, "features": ["feat"]}
    want = digest(client.sample(**request))

    def check(push, rows):
        assert rows.max() <= 1 and (rows.min() == 1 or not succeeded(push))

    def work(seed, hurried):
        choices, table, pushes = random.Random(seed), hurried.table("t"), []
        while len(pushes) < 150:
            with contextlib.suppress(hopfeed.Unavailable):
                match choices.randrange(5):
                    case 0 | 1:
                        ids = 1000 * seed + 4 * len(pushes) + np.arange(4)
                        pushes.append((table.push_async("add", ids, np.ones(4)), ids))
                    case 2 if pushes:
                        pushes[-1][0].cancel()
                    case 3 if pushes:
                        push, ids = choices.choice(pushes)
                        check(push, table.pull(ids))
                    case 4:
                        assert digest(hurried.sample(**request)) == want
        assert flush(hurried) == sum(not succeeded(push) for push, _ in pushes)
        return pushes

    with contextlib.ExitStack() as stack, concurrent.futures.ThreadPoolExecutor() as pool:
        servers = [
            stack.enter_context(Server(halves, "--part", part, "--peers", ",".join(addresses), address=address))
            for part, address in enumerate(addresses)
        ]
        table = hopfeed.connect(addresses[0]).create_table("t", ())
        clients = [hopfeed.connect(address) for address in addresses]
        for each in clients:
            each._transport.endpoint.timeout = each._transport.endpoint.patience = 0.05
        workers, faults = [pool.submit(work, *each) for each in enumerate(clients)], random.Random(2)
        while not all(worker.done() for worker in workers):
            process = faults.choice(servers).process
            process.send_signal(signal.SIGSTOP)
            time.sleep(faults.uniform(0, 0.2))
            process.send_signal(signal.SIGCONT)
            time.sleep(0.05)
        pushes = [push for worker in workers for push in worker.result()]
        for push, ids in pushes:
            check(push, table.pull(ids))
        assert {succeeded(push) for push, _ in pushes} == {False, True}
