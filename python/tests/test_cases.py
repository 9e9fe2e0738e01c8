"""Holds Python to the files of cases in test/cases, as cases_test.go there holds Go."""

import itertools
import json

import numpy as np
import pytest
from support import ROOT, cli

import hopfeed
from hopfeed._negatives import Candidates

CASES = ROOT / "test" / "cases"
POSITIONS, NEGATIVES = (json.loads((CASES / f"{name}.json").read_text()) for name in ("positions", "negatives"))


@pytest.fixture(scope="module")
def clients(tmp_path_factory, environment):
    folder = tmp_path_factory.mktemp("cases")
    files = ["--edges", CASES / "edges.csv", "--nodes", CASES / "nodes.csv", "--column-type", "joined=float32"]
    cli("import", folder / "whole", *files)
    cli("import", folder / "other", *files, "--undirected")
    cli("partition", folder / "whole", folder / "parts", "--parts=2", "--method=hash")
    opened = {name: hopfeed.open(folder / name) for name in ("whole", "other", "parts")}
    yield opened
    for client in opened.values():
        client.close()


def new_loader(clients, changes):
    settings = {"data": "whole", "rank": 0, "world_size": 1, **POSITIONS["settings"], **changes}
    return hopfeed.Loader(clients[settings.pop("data")], **settings)


def nodes_of(batches):
    return [batch.nodes.tolist() for batch in batches]


def test_a_position_of_the_release_goes_on_with_its_batches(clients):
    loader = new_loader(clients, {"seed": 0})
    loader.load_state_dict(POSITIONS["written_by_0.1.0"]["python"])
    assert nodes_of(loader) == POSITIONS["rest"]
    with pytest.raises(ValueError, match="this loader has 2"):
        new_loader(clients, {"batch_size": 9}).load_state_dict(POSITIONS["written_by_0.1.0"]["python"])


@pytest.mark.parametrize("case", POSITIONS["cases"], ids=lambda case: case["name"])
def test_positions(clients, case):
    first = new_loader(clients, case.get("saved", {}))
    first.set_epoch(POSITIONS["epoch"])
    list(itertools.islice(first, None if case.get("at_start") else POSITIONS["delivered"]))
    state = json.loads(json.dumps(first.state_dict()))
    second = new_loader(clients, case["resumed"])
    if "refused" in case:
        with pytest.raises(hopfeed.InvalidRequest, match=case["refused"]):
            second.load_state_dict(state)
        return
    second.set_epoch(state["epoch"])
    whole = nodes_of(second)
    second.load_state_dict(state)
    assert nodes_of(second) == whole[state["batch"] :]


@pytest.mark.parametrize("weights", [None, np.arange(1.0, 21)], ids=["uniform", "weighted"])
@pytest.mark.parametrize("case", NEGATIVES, ids=lambda case: case["name"])
def test_negatives(clients, case, weights):
    candidates = Candidates(clients["whole"], "", weights, case.get("time"), None)
    times = np.full(5000, case["at"]) if "at" in case else None
    drawn, too_early = candidates.draw(np.random.default_rng(0), 5000, times, inclusive=case.get("inclusive", False))
    # Where Go refuses the request, PyG takes the oldest node. The adapter does so too, and warns.
    assert (np.unique(drawn).tolist(), too_early) == (case["drawn"] or [0], not case["drawn"])
