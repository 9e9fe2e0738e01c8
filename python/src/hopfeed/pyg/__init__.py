"""PyG's loaders, sampler and stores, served by hopfeed.

`data` is a client, a URL, a data set's folder, a Data or HeteroData, or a (FeatureStore, GraphStore).
"""

from ._choosers import (
    ClusterData,
    ClusterLoader,
    GraphSAINTEdgeSampler,
    GraphSAINTNodeSampler,
    GraphSAINTRandomWalkSampler,
    HGTLoader,
    ShaDowKHopSampler,
    get_ppr,
)
from ._loaders import LinkNeighborLoader, NeighborLoader
from ._sampler import NeighborSampler
from ._stores import FeatureStore, GraphStore

__all__ = [
    "ClusterData",
    "ClusterLoader",
    "FeatureStore",
    "GraphSAINTEdgeSampler",
    "GraphSAINTNodeSampler",
    "GraphSAINTRandomWalkSampler",
    "GraphStore",
    "HGTLoader",
    "LinkNeighborLoader",
    "NeighborLoader",
    "NeighborSampler",
    "ShaDowKHopSampler",
    "get_ppr",
]
