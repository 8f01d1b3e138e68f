"""The way from a table's rows to a model's arrays, and back."""

from lookalike.encoding.encoder import TableEncoder

__all__ = ["TableEncoder"]
