import os
import re
import sys
import tempfile
from pathlib import Path

import pytest
from support import EXAMPLES, digest, digests, eventually, is_running, run, wide_loader


@pytest.fixture(scope="module", autouse=True)
def ray_on_loopback_alone():
    """Left to itself, Ray asks a public address for its own, and cloud metadata services where it runs."""
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        variables = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_ADDRESS": "local",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_DEDUP_LOGS": "0",
            "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": "200000000",
            "RAY_memory_monitor_refresh_ms": "0",
            "TPU_NAME": "none",
            "TPU_WORKER_ID": "0",
        }
        for name, value in variables.items():
            patch.setenv(name, value)
        yield


def test_a_job_whose_servers_are_killed_gets_the_same_batches(client, halves, tmp_path):
    import ray  # which reads its variables when imported

    import hopfeed.ray

    ray.init(num_cpus=2, include_dashboard=False)
    try:
        with hopfeed.ray.serve(halves, state=tmp_path) as cluster, cluster.connect(no_map=True, patience=240) as remote:
            first = ray.get([actor.pid.remote() for actor in cluster._actors])
            table = remote.create_table("kept", 1)
            table.push("assign", range(10), range(10))
            got = []
            for batch in wide_loader(remote, batch_size=30):
                got.append(digest(batch))
                if len(got) == 3:
                    os.kill(first[1], 9)
                elif len(got) == 10:
                    ray.kill(cluster._actors[0], no_restart=False)
            eventually(lambda: not any(map(is_running, first)))
            assert got == digests(wide_loader(client, batch_size=30))
            assert table.pull(range(10)).ravel().tolist() == list(range(10))
            second = ray.get([actor.pid.remote() for actor in cluster._actors])
        eventually(lambda: not any(map(is_running, second)))
    finally:
        ray.shutdown()


def test_the_ray_train_example(halves):
    output = run(sys.executable, EXAMPLES / "ray_train.py", halves, "--epochs=5")
    last = re.findall(r"rank (\d), epoch 4: (\d+) seeds, training accuracy ([\d.]+)", output)
    assert sorted(each[:2] for each in last) == [("0", "300"), ("1", "300")]
    assert all(float(accuracy) > 0.7 for *_, accuracy in last)
