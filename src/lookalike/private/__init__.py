"""Differential privacy from the file to the model. README.md beside this file has the argument."""

from lookalike.private.ledger import Budget, Guarantee
from lookalike.private.pipeline import Release, release

__all__ = ["Budget", "Guarantee", "Release", "release"]
