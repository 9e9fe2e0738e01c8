"""PyG's loaders, sampler and stores, served by hopfeed.

`data` is a client, a URL, a data set's folder, a Data or HeteroData, or a (FeatureStore, GraphStore).
"""

from ._loaders import LinkNeighborLoader, NeighborLoader
from ._sampler import NeighborSampler
from ._stores import FeatureStore, GraphStore

__all__ = ["FeatureStore", "GraphStore", "LinkNeighborLoader", "NeighborLoader", "NeighborSampler"]
