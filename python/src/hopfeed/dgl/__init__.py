"""DGL's DataLoader, and the samplers that hold a graph, served by hopfeed."""

from ._loader import DataLoader
from ._samplers import ClusterGCNSampler, PinSAGESampler, RandomWalkNeighborSampler

__all__ = ["ClusterGCNSampler", "DataLoader", "PinSAGESampler", "RandomWalkNeighborSampler"]
