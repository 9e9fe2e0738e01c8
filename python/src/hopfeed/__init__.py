"""Mini-batches for graph neural networks, from a hopfeed server.

    with hopfeed.open("cora") as client:  # or hopfeed.connect("http://host:7070")
        for batch in hopfeed.Loader(client, split="train", fanouts=[15, 10], batch_size=1024, features=["feat"]):
            batch.seeds, batch.nodes, batch.blocks, batch.features["feat"]

This package gives NumPy arrays. `hopfeed.torch`, `hopfeed.pyg`, `hopfeed.dgl` and `hopfeed.ray`
each need the library that they are named for.
"""

from ._batch import Batch, Block, Encoding, NodeSet, Pairs, Subgraph, Walks
from ._client import Client, connect, open
from ._custom import Custom, Frontier, Node
from ._errors import Error, InvalidRequest, Limit, NotFound, SamplerError, Unavailable, VersionGone
from ._hosts import HostTable
from ._loader import Loader
from ._save import save
from ._tables import Change, Receipt, Table
from ._updates import Updated

__all__ = [
    "Batch",
    "Block",
    "Change",
    "Client",
    "Custom",
    "Encoding",
    "Error",
    "Frontier",
    "HostTable",
    "InvalidRequest",
    "Limit",
    "Loader",
    "Node",
    "NodeSet",
    "NotFound",
    "Pairs",
    "Receipt",
    "SamplerError",
    "Subgraph",
    "Table",
    "Unavailable",
    "Updated",
    "VersionGone",
    "Walks",
    "connect",
    "open",
    "save",
]
