"""DGL's DataLoader, served by hopfeed."""

from ._loader import DataLoader

__all__ = ["DataLoader"]
