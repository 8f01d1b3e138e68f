"""The real data: its tables, their keys, and whose each row is."""

from lookalike.data.dataset import Dataset, SourceTable
from lookalike.data.source import PrivateInput, Source, load_table

__all__ = ["Dataset", "PrivateInput", "Source", "SourceTable", "load_table"]
