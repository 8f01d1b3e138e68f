"""Reading a second table as one that is already understood."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import polars as pl

from lookalike.errors import LookalikeError, listing, naming
from lookalike.io.parsing import BLANK_WORDS, parse, without_slips
from lookalike.io.table import AnySpelling, Layout, Table

MOSTLY = 0.99  # the rest are slips, as they were in the real table


def read_like(
    table: Table,
    layout: Layout,
    dtypes: Mapping[str, pl.DataType | None],
    texts: Mapping[str, pl.Series],
    *,
    optional: Collection[str] = (),
    extras: bool = False,
) -> Table:
    """These columns of a table in these dtypes, whatever its own format, and how it spells them.

    A column without a dtype may be absent too, and stays as it is. Numbers that an integer dtype
    cannot hold stay floats. `texts` has each column's real values, to whose form slips are mended.
    """
    table = named_like(table, dtypes)
    names, columns = table.frame.columns, []
    spellings: dict[str, AnySpelling] = {}
    with naming(table.path):
        lacking = [n for n, dtype in dtypes.items() if dtype and n not in (*names, *optional)]
        extra = [name for name in names if name not in dtypes and (lacking or not extras)]
        faults = [f"lacks the columns {listing(lacking)}"] * bool(lacking)
        faults += [f"has the columns {listing(extra)}, which the real one lacks"] * bool(extra)
        if faults:
            raise LookalikeError(f"The table {' and '.join(faults)}. Give both the same columns.")
        for name in filter(set(names).__contains__, dtypes):
            column, dtype, spelling = table.frame[name], dtypes[name], layout.spellings.get(name)
            if dtype and _is_written(column, dtype):
                column, spelling = _parsed(column, table.layout, spelling)
                spellings |= {name: spelling} if spelling else {}
            column = cast_like(column, dtype) if dtype else column
            if dtype == pl.String and name in texts:
                column = _in_usual_form(column, texts[name].cast(pl.String))
            columns.append(column)
    return replace(
        table,
        frame=pl.DataFrame(columns),
        layout=table.layout.model_copy(update={"spellings": spellings}),
    )


def named_like(table: Table, names: Collection[str]) -> Table:
    """A table with these names in place of any that were typed in another letter case."""
    own, layout = table.frame.columns, table.layout
    usual = _in_usual_form(pl.Series(own), pl.Series(list(names)))
    if layout.source not in ("csv", "tsv", "xlsx") or usual.is_duplicated().any():
        return table
    new = dict(zip(own, usual, strict=True))
    by_name = {
        field: {new.get(name, name): value for name, value in getattr(layout, field).items()}
        for field in ("dtypes", "cell_formats")
    }
    return replace(table, frame=table.frame.rename(new), layout=layout.model_copy(update=by_name))


def _in_usual_form(text: pl.Series, usual: pl.Series) -> pl.Series:
    """Texts mended to the one usual text from which only spaces or letter case set them apart."""
    folded = pl.col("form").str.strip_chars().str.to_lowercase()
    given, known = (
        forms.drop_nulls().unique().to_frame("form").with_columns(folded=folded)
        for forms in (text, usual)
    )
    slips = given.join(known.unique("folded", keep="none"), on="folded")
    return text.replace(slips["form"], slips["form_right"])


def read_value(value: pl.Series, spelling: AnySpelling | None, dtype: pl.DataType) -> pl.Series:
    """One typed or written value, for a column of a dtype. Among timestamps a date stays one."""
    given = value.item()
    if _is_written(value, dtype):
        value = _parsed(value, Layout(source="csv", dtypes={value.name: value.dtype}), spelling)[0]
    if value.has_nulls() or (value.dtype == pl.String != dtype):
        raise LookalikeError(f"{given!r} does not read as one of its values, which are {dtype}.")
    return value if value.dtype == pl.Date and dtype == pl.Datetime else cast_like(value, dtype)


def _is_written(column: pl.Series, dtype: pl.DataType) -> bool:
    return column.dtype == pl.String != dtype or (column.dtype.is_integer() and dtype.is_temporal())


def _parsed(
    column: pl.Series, layout: Layout, spelling: AnySpelling | None
) -> tuple[pl.Series, AnySpelling | None]:
    """Text read in the real table's spelling where that fits, and else in a spelling of its own."""
    text, blank_words = (
        column.cast(pl.String).str.strip_chars(),
        list(spelling.blanks) if spelling else [],
    )
    text = text.set(
        (text.str.contains(BLANK_WORDS) | text.is_in(blank_words)).fill_null(True), None
    )
    if spelling and (values := spelling.read(text)).count() >= MOSTLY * text.count():
        return values.alias(text.name), spelling
    own = parse(Table("table", text.to_frame(), layout), {})
    return own.frame.to_series(), own.layout.spellings.get(text.name)


def cast_like(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """A column in another table's dtype, if its values are of that kind."""
    have = column.dtype
    if dtype == pl.String:
        if have.is_float() and (column % 1 == 0).all():  # codes that a gap made floats
            column = column.cast(pl.Int64, strict=False)
        return without_slips(column.cast(pl.String))
    if have == dtype or column.null_count() == len(column):
        return column.cast(dtype)
    if (have.is_numeric() or have == pl.Boolean) and (dtype.is_numeric() or dtype == pl.Boolean):
        cast, floats = column.cast(dtype, strict=False), column.cast(pl.Float64)
        if cast.cast(pl.Float64).equals(floats):
            return cast
        if dtype.is_numeric():
            return floats
    if have in (pl.Date, pl.Datetime) and dtype in (pl.Date, pl.Datetime):
        zone = getattr(dtype, "time_zone", None)
        if not (zone and getattr(have, "time_zone", None)):  # the same time on the clock
            column = column if have == pl.Datetime else column.cast(pl.Datetime)
            column = column.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return column.cast(dtype)
    if have == pl.Duration and dtype == pl.Duration:
        return column.cast(dtype)
    raise LookalikeError(
        f"Column {column.name!r} holds {column.drop_nulls()[0]!r} here, but {dtype} values in the "
        "real table. Write it in the same way."
    )
