"""Putting values into the gaps of a table as it was given, so that no other cell changes."""

from dataclasses import replace

import polars as pl

from lookalike.io.frames import retyped
from lookalike.io.table import Table


def fill_in(given: Table, understood: Table, filled: pl.DataFrame) -> Table:
    """The given table, with the values of `filled` wherever it was understood to have a gap."""
    columns, layout = [], given.layout
    for gaps in understood.frame:
        name, own = gaps.name, given.frame[gaps.name]
        is_new = gaps.is_null() & filled[name].is_not_null()
        if not is_new.any():
            continue
        values, spelling = filled[name], understood.layout.spellings.get(name)
        if spelling and (layout.is_text or own.count()):
            values = spelling.write(values)
        cast = values.cast(own.dtype, strict=False)
        if name in layout.categories:
            levels = list(
                dict.fromkeys([*layout.categories[name], *cast.filter(is_new).unique().sort()])
            )
            layout = layout.model_copy(update={"categories": layout.categories | {name: levels}})
        elif not (own.count() or layout.is_text) or cast.filter(is_new).has_nulls():
            # The column was empty, or its dtype has no room for the values.
            cast, own = values, own.cast(values.dtype, strict=False)
            layout = retyped(layout, {name: values.dtype})
        columns.append(cast.zip_with(is_new, own))
    return replace(given, frame=given.frame.with_columns(columns), layout=layout)
