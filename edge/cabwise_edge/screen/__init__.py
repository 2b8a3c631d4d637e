"""All that the operator sees and touches."""

from cabwise_edge.screen.screen import Screen

__all__ = ["Screen"]
