"""Files and frames to and from Polars, remembering how the input was written."""

from lookalike.io.alike import read_like
from lookalike.io.atomic import check_writable, replacing
from lookalike.io.files import STDOUT, destination, read, write
from lookalike.io.frames import to_frame, with_text
from lookalike.io.parsing import Hint, parse
from lookalike.io.table import Layout, Table

__all__ = [
    "STDOUT",
    "Hint",
    "Layout",
    "Table",
    "check_writable",
    "destination",
    "parse",
    "read",
    "read_like",
    "replacing",
    "to_frame",
    "with_text",
    "write",
]
