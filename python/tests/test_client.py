import http.server
import multiprocessing
import os
import pickle
import shutil
import sys
import threading
import time

import pytest
from support import Server, digest, run

import hopfeed


def sample(client):
    return digest(client.sample(range(200), fanouts=[8, 8], features=["feat"], rng_seed=1))


def work(client, name, expected):
    assert [sample(client) for _ in range(3)] == [expected] * 3
    for _ in range(20):
        client.table(name).push_async("add", [0], [[1]])
    client.close()


@pytest.mark.parametrize("method", ["spawn"] if sys.platform == "win32" else ["fork", "spawn"])
def test_a_client_works_in_other_processes(client, name, method):
    table, expected = client.create_table(name, 1), sample(client)
    table.push("add", [0], [[1]])
    context = multiprocessing.get_context(method)
    children = [context.Process(target=work, args=(client, name, expected)) for _ in range(2)]
    for child in children:
        child.start()
    assert [sample(client) for _ in range(5)] == [expected] * 5
    for child in children:
        child.join(60)
    assert [child.exitcode for child in children] == [0, 0]
    assert table.pull([0]).tolist() == [[41]]


def test_errors_can_be_pickled(client):
    with pytest.raises(hopfeed.NotFound) as raised:
        client.table("absent").info()
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), copy.code, str(copy)) == (hopfeed.NotFound, "not_found", str(raised.value))


def test_tokens(plain, tmp_path, monkeypatch):
    token = "a-secret-of-some-length"
    with Server(plain, HOPFEED_READ_TOKEN=token) as server:
        for reach in hopfeed.connect, hopfeed.open:
            with pytest.raises(hopfeed.Error, match="needs a token"):
                reach(server.url)
        (tmp_path / "tokens").write_text(f"# a comment\n\nread-only {token}\n")
        monkeypatch.setenv("HOPFEED_TOKEN_FILE", str(tmp_path / "tokens"))
        for client in hopfeed.connect(server.url), hopfeed.open(server.url):
            with client:
                assert client.info["nodes"] == 6000 and token not in repr(client)
                with pytest.raises(hopfeed.Error, match="read-only"):
                    client.create_table("t", 1)


def test_a_private_server_is_private(client):
    with pytest.raises(hopfeed.Error, match="needs a token"):
        hopfeed.connect(client.url)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_mutual_tls(client, plain, tmp_path):
    cert, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-out", cert, "-keyout", key, *names)
    with Server(plain, "--tls-cert", cert, "--tls-key", key, "--tls-client-ca", cert) as server:
        url, files = "https://" + server.address, {"tls_ca": cert, "client_cert": cert, "client_key": key}
        for reach in hopfeed.connect, hopfeed.open:
            with reach(url, **files) as secure:
                assert sample(secure) == sample(secure) == sample(client)
        with pytest.raises(hopfeed.Error, match=r"certificate verify failed.*tls_ca="):
            hopfeed.connect(url)
        with pytest.raises(FileNotFoundError, match=r"absent\.pem"):
            hopfeed.connect(url, tls_ca=str(tmp_path / "absent.pem"))
        with pytest.raises(hopfeed.Unavailable, match="starts with https://"):
            hopfeed.connect(server.url, patience=0)
        with pytest.raises(hopfeed.Error, match="certificate required"):
            hopfeed.connect(url, tls_ca=cert)


def test_another_data_set_at_the_same_address_is_refused(plain, typed):
    with Server(plain) as first:
        client = hopfeed.connect(first.url)
    with Server(typed, address=first.address), pytest.raises(hopfeed.Error, match=client.info["fingerprint"]):
        sample(client)


def test_retry_after_is_honoured():
    arrivals = []

    class BusyOnce(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            arrivals.append(time.monotonic())
            self.send_response(503 if len(arrivals) == 1 else 200)
            self.send_header("Retry-After", "1")
            self.end_headers()
            self.wfile.write(b'{"nodes": 4}')

    with http.server.HTTPServer(("127.0.0.1", 0), BusyOnce) as mock:
        threading.Thread(target=lambda: [mock.handle_request() for _ in range(2)], daemon=True).start()
        assert hopfeed.connect(f"127.0.0.1:{mock.server_port}").info == {"nodes": 4}
    assert arrivals[1] - arrivals[0] >= 1


def test_failures_to_start_say_why(plain, tmp_path, monkeypatch):
    with pytest.raises(hopfeed.Error, match="nowhere"):
        hopfeed.open(tmp_path / "nowhere")
    with pytest.raises(hopfeed.Error, match="--cash"):
        hopfeed.open(plain, cash="1GiB")
    with pytest.raises(ValueError, match="one server's address"):
        hopfeed.connect("ftp://127.0.0.1")
    monkeypatch.setenv("HOPFEED_BINARY", str(tmp_path / "absent"))
    with pytest.raises(hopfeed.Error, match="HOPFEED_BINARY"):
        hopfeed.open(plain)


def test_arguments_in_the_wrong_place_are_explained(client, plain):
    with pytest.raises(ValueError, match=r"is a folder; hopfeed\.open"):
        hopfeed.connect(str(plain))
    with pytest.raises(ValueError, match=r"hopfeed\.open takes several"):
        hopfeed.connect(f"{client.url},{client.url}")
    with pytest.raises(TypeError, match=r"a client from hopfeed\.open"):
        hopfeed.Loader(plain, fanouts=[2], batch_size=1)
    with pytest.raises(TypeError, match=r"such as \[15, 10\], not 10"):
        client.sample([1], fanouts=10)
    with pytest.raises(TypeError, match="the folder first"):
        hopfeed.save(([0], [1]), plain)


def test_a_dead_or_closed_private_server_fails_at_once(plain):
    with hopfeed.open(plain, patience=600) as client:
        os.kill(client._server.pid, 9)
        with pytest.raises(hopfeed.Unavailable, match=f"exited with status {9 if sys.platform == 'win32' else -9}"):
            sample(client)
    with pytest.raises(hopfeed.Error, match="closed"):
        sample(client)
