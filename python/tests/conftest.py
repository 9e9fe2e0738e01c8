import os
import sys

import pytest
from support import ROOT, cli

import hopfeed

SHOP = {
    "users.csv": "id\n1\n2\n",
    "orders.csv": "id,user,at\n10,1,2021-03-01\n11,1,2021-05-20\n12,1,2021-09-01\n13,2,2021-04-01\n",
    "notes.csv": "id,user\n20,1\n",
    "train.csv": "user,at,spent\n1,2021-06-01,2.5\n2,2021-02-01,0.5\n1,2021-10-01,7.5\n",
    "schema.yaml": """
tables:
  users: {file: users.csv, key: id}
  orders: {file: orders.csv, key: id, time: at, refs: {user: users}}
  notes: {file: notes.csv, key: id, refs: {user: users}}
splits:
  train: {file: train.csv, table: users, id: user, time: at}
""",
}


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    for name in [name for name in os.environ if name.startswith("HOPFEED_") and name != "HOPFEED_BINARY"]:
        del os.environ[name]
    os.environ.setdefault("HOPFEED_BINARY", str(ROOT / "bin" / "hopfeed"))
    os.environ["HOPFEED_SHM_DIR"] = str(tmp_path_factory.mktemp("hosts"))
    os.environ["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"


def generate(tmp_path_factory, *flags):
    folder = tmp_path_factory.mktemp("data") / "graph"
    cli("generate", folder, "--community-size=200", "--weights", "--times", "--links", *flags)
    return folder


@pytest.fixture(scope="session")
def plain(tmp_path_factory, environment):
    return generate(tmp_path_factory, "--nodes=6000", "--degree=10", "--features=64")


@pytest.fixture(scope="session")
def typed(tmp_path_factory, environment):
    return generate(tmp_path_factory, "--nodes=1000", "--degree=6", "--features=4", "--types")


@pytest.fixture(scope="session")
def halves(plain):
    cli("partition", plain, plain.with_name("halves"), "--parts=2", "--method=hash")
    return plain.with_name("halves")


@pytest.fixture(scope="session")
def client(plain):
    with hopfeed.open(plain) as opened:
        yield opened


@pytest.fixture(scope="session")
def typed_client(typed):
    with hopfeed.open(typed) as opened:
        yield opened


@pytest.fixture
def name(request):
    """A table name that no other test uses."""
    return "".join(c if c.isalnum() else "_" for c in request.node.name)[-60:]


@pytest.fixture(scope="session")
def shop(tmp_path_factory, environment):
    folder = tmp_path_factory.mktemp("shop")
    for name, text in SHOP.items():
        (folder / name).write_text(text)
    cli("import", folder / "shop", folder / "schema.yaml")
    with hopfeed.open(folder / "shop") as client:
        yield client
