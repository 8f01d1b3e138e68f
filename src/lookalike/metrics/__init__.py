"""Pure functions that compare tables with the same columns. Times count as numbers."""

from lookalike.metrics.detection import Detector
from lookalike.metrics.fidelity import (
    column_shapes,
    kolmogorov,
    pair_trends,
    total_variation,
)
from lookalike.metrics.privacy import closest_distances

__all__ = [
    "Detector",
    "closest_distances",
    "column_shapes",
    "kolmogorov",
    "pair_trends",
    "total_variation",
]
