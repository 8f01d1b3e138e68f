"""Many machines, through Ray, which is imported only if an address is given."""

from lookalike.cluster.connection import workers_at

__all__ = ["workers_at"]
