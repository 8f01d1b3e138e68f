"""Work on a Ray cluster. Ray is imported only if an address is given."""

from lookalike.cluster.connection import workers_at

__all__ = ["workers_at"]
