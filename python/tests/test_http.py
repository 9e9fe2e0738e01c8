"""What other languages rely on: the OpenAPI document, and the clients in curl and Node.js."""

import json
import os
import shutil
import sys
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, Server, run

import hopfeed
from hopfeed._process import binary
from hopfeed._request import SampleOptions

CLIENTS = ROOT / "examples" / "clients"
TYPESCRIPT = CLIENTS / "typescript"


@pytest.fixture(scope="module")
def server(plain):
    with Server(plain) as running:
        yield running


def fetch(url, body=None):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body and body.encode()) as reply:
        return reply.read().decode()


def loaders_batches(client):
    loader = hopfeed.Loader(client, split="train", fanouts=[10, 5], batch_size=256, shuffle=True, features=["feat"])
    return list(loader)


def test_the_curl_client_gets_the_loaders_batches(client, server):
    replies = [json.loads(line) for line in run("sh", CLIENTS / "epoch.sh", server.url).splitlines()]
    for reply, batch in zip(replies, loaders_batches(client), strict=True):
        assert reply["nodes"] == batch.nodes.tolist()
        assert np.array_equal(np.float32(reply["features"]["feat"]["data"]), batch.features["feat"].ravel())


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
def test_the_node_client_gets_the_loaders_batches(client, server):
    lines = run("node", CLIENTS / "epoch.mjs", server.url).splitlines()
    assert [json.loads(line) for line in lines] == [
        {
            "seeds": batch.seeds.tolist(),
            "edges": [len(block.indices) for block in batch.blocks],
            "features": list(batch.features["feat"].shape),
        }
        for batch in loaders_batches(client)
    ]


@pytest.mark.skipif(not (TYPESCRIPT / "node_modules").exists(), reason="make test-typescript installs its packages")
def test_a_generated_typescript_client_passes_tsc_strict_and_gets_the_loaders_batches(client, server):
    (TYPESCRIPT / "openapi.json").write_text(fetch(server.url + "/openapi.json"))
    run("npx", "openapi-typescript", "openapi.json", "--output", "hopfeed.d.ts", cwd=TYPESCRIPT)
    run("npx", "tsc", cwd=TYPESCRIPT)
    *lines, refusal = run("node", TYPESCRIPT / "epoch.js", server.url).splitlines()
    assert [json.loads(line) for line in lines] == [
        {"nodes": batch.nodes.tolist(), "first": batch.features["feat"][0].tolist()}
        for batch in loaders_batches(client)
    ]
    assert refusal.startswith(f"invalid_request {client.info['fingerprint']}")


def test_the_command_prints_what_the_server_sends(plain, server):
    epoch = {"number": 2, "batch": 1, "batch_size": 5, "shuffle": True}
    for more in {"epoch": epoch, "split": "valid_links", "negatives": 2}, {"seeds": [4], "rng_seed": 1, "rows": True}:
        body = json.dumps({"fanouts": [{"k": 2, "sampler": "labor"}], "half": True, "features": ["feat"], **more})
        printed = run(binary(), "sample", plain, "--request=-", input=body)
        assert json.loads(printed) == json.loads(fetch(server.url + "/sample", body))


def test_python_takes_every_field_of_the_document(server):
    fields = json.loads(fetch(server.url + "/openapi.json"))["components"]["schemas"]["Sample"]["properties"].keys()
    assert fields - SampleOptions.__annotations__.keys() == {
        "seeds",
        "seed_lists",
        "fanouts",
        "rng_seed",
        "epoch",
        "picks",
        "omit_nodes",
    }
    assert fields >= SampleOptions.__annotations__.keys()


def without_messagepack(part):
    """Schemathesis cannot write it."""
    return {key: value for key, value in part.items() if key != "application/msgpack"}


def test_the_server_keeps_to_its_document(plain, tmp_path):
    pytest.importorskip("schemathesis")
    with Server(plain, "--max-bytes=16MiB", "--max-nodes=100000", "--max-edges=100000", "--log-level=error") as server:
        with hopfeed.connect(server.url) as client:
            client.create_table("signals", 4)
            client.create_host_table("ages", {"age": ("int32", ())})
        in_json = json.loads(fetch(server.url + "/openapi.json"), object_hook=without_messagepack)
        (tmp_path / "openapi.json").write_text(json.dumps(in_json))
        run(
            Path(sys.executable).with_name("schemathesis"),
            "run",
            "openapi.json",
            "--url=" + server.url,
            "--checks=not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
            ",negative_data_rejection",
            "--phases=" + os.environ.get("OPENAPI_PHASES", "examples,fuzzing"),
            "--max-examples=" + os.environ.get("OPENAPI_EXAMPLES", "5"),
            "--suppress-health-check=all",
            "--seed=1",
            cwd=tmp_path,
        )
