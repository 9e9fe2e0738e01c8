"""The programs' main job, and what Ctrl-C does to them. `make test-windows` runs this under Wine."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from support import Server, cli, digests, run, wide_loader

import hopfeed
from hopfeed._process import binary

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows or Wine")


def in_own_console(code, *arguments):
    """Runs code where `ctrl_c()` reaches every process that it has started, as the keys do, and returns its output."""
    prelude = """
        import os, signal, subprocess, sys, time, ctypes, hopfeed
        ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # a parent may have switched Ctrl-C off

        def ctrl_c():
            heard = []
            signal.signal(signal.SIGINT, lambda *_: heard.append(True))
            os.kill(0, signal.CTRL_C_EVENT)
            while not heard:
                time.sleep(0.01)
    """
    code = textwrap.dedent(prelude) + textwrap.dedent(code)
    return run(sys.executable, "-c", code, *arguments, creationflags=subprocess.CREATE_NEW_CONSOLE, timeout=120)


def test_the_main_job(plain, client, tmp_path):
    graph, parts = tmp_path / "a graph é", tmp_path / "parts"
    cli("export", plain, tmp_path / "files")
    for _ in range(2):
        cli("import", graph, tmp_path / "files", "--force")
    cli("partition", graph, parts, "--parts=2")
    assert len(json.loads(cli("sample", parts, "--seeds=8,3", "--fanouts=10,5"))["blocks"]) == 2
    with Server(parts) as server, hopfeed.connect(server.url) as remote:
        assert digests(wide_loader(remote)) == digests(wide_loader(client))
        for place in (graph, server.url):
            bench = Path(binary()).with_name("sampler-bench.exe")
            assert "batches/s" in run(bench, place, "--features=feat", "--batch-size=64", "--batches=5")


def test_tables_outlive_a_killed_server(plain, tmp_path):
    for before in range(3):
        with Server(plain, "--state", tmp_path / "state") as server, hopfeed.connect(server.url) as remote:
            if before == 0:
                remote.create_table("sums", 2)
            assert remote.pull("sums", [8]).tolist() == [[before, before]]
            remote.table("sums").push("add", [8], np.ones((1, 2), np.float32))
            with pytest.raises(subprocess.CalledProcessError) as second:
                cli("table", "list", "--at", plain, "--state", tmp_path / "state")
            assert "in use" in second.value.stderr


def test_ctrl_c_stops_a_server_cleanly(plain, tmp_path):
    code = """
        server = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True)
        try:
            hopfeed.connect(server.stdout.readline().split()[-1]).close()
            ctrl_c()
            print(server.wait(60))
        finally:
            server.kill()
    """
    serve = [binary(), "serve", plain, "--listen=127.0.0.1:0", "--state", tmp_path / "state"]
    assert in_own_console(code, *serve).strip() == "0"


def test_ctrl_c_leaves_the_private_server(plain):
    code = """
        with hopfeed.open(sys.argv[1]) as client:
            ctrl_c()
            time.sleep(1)
            print(client.sample([8], fanouts=[2]).seeds.tolist())
    """
    assert in_own_console(code, plain).strip() == "[8]"
