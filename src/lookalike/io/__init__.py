"""Files and frames to and from Polars, remembering how the input was written."""

from lookalike.io import cellwise
from lookalike.io.alike import cast_like, named_like, read_like, read_value
from lookalike.io.atomic import check_writable, new_folder, replacing
from lookalike.io.filling import fill_in
from lookalike.io.fingerprints import Fingerprint, Input, Place, digests_of
from lookalike.io.frames import as_kind_of, retyped, to_frame, with_index_of
from lookalike.io.keys import ForeignKey, Keys
from lookalike.io.output import Output
from lookalike.io.parsing import Hint, parse
from lookalike.io.scan import Piece, Scan, read
from lookalike.io.several import is_several, one_of, read_several
from lookalike.io.sql_types import SqlType
from lookalike.io.table import Layout, Table
from lookalike.io.writing import STDOUT, destination, destinations, is_text, write, written

__all__ = [
    "STDOUT",
    "Fingerprint",
    "ForeignKey",
    "Hint",
    "Input",
    "Keys",
    "Layout",
    "Output",
    "Piece",
    "Place",
    "Scan",
    "SqlType",
    "Table",
    "as_kind_of",
    "cast_like",
    "cellwise",
    "check_writable",
    "destination",
    "destinations",
    "digests_of",
    "fill_in",
    "is_several",
    "is_text",
    "named_like",
    "new_folder",
    "one_of",
    "parse",
    "read",
    "read_like",
    "read_several",
    "read_value",
    "replacing",
    "retyped",
    "to_frame",
    "with_index_of",
    "write",
    "written",
]
