"""Write imputed values into a table in its original format, changing no other cell."""

from dataclasses import replace

import polars as pl

from lookalike.io.frames import retyped
from lookalike.io.table import Table
from lookalike.io.text_format import without_blanks


def fill_in(given: Table, parsed_table: Table, filled: pl.DataFrame) -> Table:
    """Return `given` with values from `filled` wherever its parsed form `parsed_table` is null."""
    columns, layout = [], given.layout
    texts = {own.name for own in parsed_table.layout.structures if not own.is_typed}
    parsed_table, filled = parsed_table.whole(), parsed_table.with_frame(filled).whole().frame
    for parsed in parsed_table.frame:
        name, own = parsed.name, given.frame[parsed.name]
        if name in texts:
            parsed = without_blanks(own.cast(pl.String))
        is_new = parsed.is_null() & filled[name].is_not_null()
        if not is_new.any():
            continue
        values, text_format = filled[name], parsed_table.layout.spellings.get(name)
        if text_format and (layout.is_text or own.count()):
            values = text_format.write(values)
        cast = values.cast(own.dtype, strict=False)
        if name in layout.categories:
            new = cast.filter(is_new).unique().sort()
            listed = list(dict.fromkeys([*layout.categories[name], *new]))
            layout = layout.model_copy(update={"categories": layout.categories | {name: listed}})
        elif not (own.count() or layout.is_text) or cast.filter(is_new).has_nulls():
            # The column was empty, or its dtype has no room for the values.
            cast, own = values, own.cast(values.dtype, strict=False)
            layout = retyped(layout, {name: values.dtype})
        columns.append(cast.zip_with(is_new, own))
    return replace(given, frame=given.frame.with_columns(columns), layout=layout)
