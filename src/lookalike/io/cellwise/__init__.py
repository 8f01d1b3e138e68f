"""Reading a table for a private fit, in which no row may change how another is read.

The ordinary readers choose dtypes, the encoding, the separator and the header from the rows. These
take the columns' names from the schema, and give every cell as text. No cell raises an error, and
the layout holds nothing but what the header shows.
"""

from lookalike.io.cellwise.sources import header_of, is_several, name_of, read

__all__ = ["header_of", "is_several", "name_of", "read"]
