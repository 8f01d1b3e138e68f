"""Files and frames to and from Polars, remembering how the input was written."""

from lookalike.io import cellwise
from lookalike.io.atomic import check_writable, new_folder, replacing
from lookalike.io.collection import is_several, one_of, read_several, sample_several
from lookalike.io.conform import cast_like, named_like, read_like, read_value
from lookalike.io.decoding import encoded
from lookalike.io.fingerprints import Fingerprint, Input, digests_of
from lookalike.io.frames import as_kind_of, retyped, to_frame, with_index_of
from lookalike.io.imputed_cells import fill_in
from lookalike.io.keys import ForeignKey, Keys
from lookalike.io.output import Output
from lookalike.io.parser import Hint, parse
from lookalike.io.scan import Piece, Scan, read
from lookalike.io.sql_types import SqlType
from lookalike.io.table import Layout, Table, columns_of, unused_name
from lookalike.io.writer import STDOUT, destination, destinations, is_text, write, written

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
    "Scan",
    "SqlType",
    "Table",
    "as_kind_of",
    "cast_like",
    "cellwise",
    "check_writable",
    "columns_of",
    "destination",
    "destinations",
    "digests_of",
    "encoded",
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
    "sample_several",
    "to_frame",
    "unused_name",
    "with_index_of",
    "write",
    "written",
]
