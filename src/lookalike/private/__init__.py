"""Differential privacy from the file to the model. README.md beside this file has the argument."""

from lookalike.private.fitting import Release, release
from lookalike.private.ledger import Budget, Guarantee

__all__ = ["Budget", "Guarantee", "Release", "release"]
