import os
import shutil
import socket
import subprocess
import time

import numpy as np
import pytest
from support import ROOT

import hopfeed


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    minio = shutil.which("minio") or shutil.which(ROOT / ".cache/s3/bin/minio")
    if not minio:
        pytest.skip("needs an S3 server: micromamba create -p .cache/s3 -c conda-forge minio-server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": "minioadmin",
        "AWS_SECRET_ACCESS_KEY": "minioadmin",
        "HOME": tmp_path,
        "HOPFEED_CACHE_DIR": tmp_path / "cache",
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }.items():
        monkeypatch.setenv(name, str(value))
    (tmp_path / "store/graphs").mkdir(parents=True)
    with subprocess.Popen([minio, "server", tmp_path / "store", "--quiet", f"--address=127.0.0.1:{port}"]) as server:
        for _ in range(1200):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        yield "s3://graphs"
        server.kill()


def test_a_data_set_is_saved_to_a_bucket_and_opened_there(bucket, tmp_path):
    address = hopfeed.save(f"{bucket}/g", np.array([[0, 1], [1, 2]]), node_data={"feat": np.arange(3.0)})
    assert address == f"{bucket}/g"
    with hopfeed.open(address, patience=0.001) as client:  # which does not bound the copying
        assert client.sample([2], fanouts=[1, 1], features=["feat"]).features["feat"].tolist() == [2, 1, 0]
    assert list((tmp_path / "cache").glob("*/part-0/*"))
    with pytest.raises(hopfeed.Error, match=r"graphs/absent/manifest\.json"):
        hopfeed.open(f"{bucket}/absent")
