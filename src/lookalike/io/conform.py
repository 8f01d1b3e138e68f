"""Read a second table so that its columns and dtypes conform to the real table's."""

from collections.abc import Collection, Mapping

import polars as pl

from lookalike.errors import LookalikeError, listing, naming
from lookalike.io.cells import Placeholders
from lookalike.io.parser import normalise_variants, parse
from lookalike.io.table import AnyTextFormat, Layout, Table
from lookalike.io.text_format import BLANK_WORDS

MIN_SHARE = 0.99  # the real table's text format is used if it reads this share of the cells


def read_like(
    table: Table,
    layout: Layout,
    dtypes: Mapping[str, pl.DataType | None],
    texts: Mapping[str, pl.Series],
    *,
    optional: Collection[str] = (),
    extras: bool = False,
) -> Table:
    """Convert a table's columns to `dtypes`, and record their text formats in its layout.

    A column whose dtype is None may be absent, and is not converted. Numbers that an integer dtype
    cannot hold stay floats. `texts` has each column's real values: a text that differs from one
    only in spaces or letter case is replaced by it.
    """
    table, columns = named_like(table, layout.columns), []
    spellings: dict[str, AnyTextFormat] = {}
    with naming(table.path):
        codes = {own.code for own in layout.structures if isinstance(own, Placeholders)}
        table, optional = _split(table, layout, is_typed=False), {*optional, *codes}
        for own in reversed(layout.structures):  # a column is needed only if all its parts are
            if own.name not in table.frame and optional & (set(own.parts) - codes):
                optional |= {own.name, *own.parts}
        names = table.frame.columns
        lacking = [n for n, dtype in dtypes.items() if dtype and n not in (*names, *optional)]
        extra = [name for name in names if name not in dtypes and (lacking or not extras)]
        faults = [f"lacks the columns {listing(lacking)}"] * bool(lacking)
        faults += [f"has the columns {listing(extra)}, which the real one lacks"] * bool(extra)
        if faults:
            raise LookalikeError(f"The table {' and '.join(faults)}. Give both the same columns.")
        for name in filter(set(names).__contains__, dtypes):
            column, dtype, text_format = table.frame[name], dtypes[name], layout.spellings.get(name)
            if dtype and _needs_parsing(column, dtype):
                column, text_format = _parsed(column, table.layout, text_format)
                spellings |= {name: text_format} if text_format else {}
            column = cast_like(column, dtype) if dtype else column
            if dtype == pl.String and name in texts:
                column = _in_usual_form(column, texts[name].cast(pl.String))
            columns.append(column)
    table = table.with_frame(pl.DataFrame(columns), spellings=spellings)
    return _split(table, layout, is_typed=True)


def _split(table: Table, layout: Layout, *, is_typed: bool) -> Table:
    """Split the typed columns or the texts that the real table splits, unless that is done."""
    for own in layout.structures:
        is_whole = own.name in table.frame and not all(name in table.frame for name in own.parts)
        table = table.split(own) if is_whole and own.is_typed == is_typed else table
    return table


def named_like(table: Table, names: Collection[str]) -> Table:
    """Rename the columns of a CSV, TSV or xlsx table that match `names` but for letter case."""
    own, layout = table.frame.columns, table.layout
    usual = _in_usual_form(pl.Series(own), pl.Series(list(names)))
    if layout.source not in ("csv", "tsv", "xlsx") or usual.is_duplicated().any():
        return table
    new = dict(zip(own, usual, strict=True))
    by_name = {
        field: {new.get(name, name): value for name, value in getattr(layout, field).items()}
        for field in ("dtypes", "cell_formats", "headers")
    }
    return table.with_frame(table.frame.rename(new), **by_name)


def _in_usual_form(text: pl.Series, usual: pl.Series) -> pl.Series:
    """Replace each text by the single `usual` text that differs only in spaces or letter case."""
    folded = pl.col("form").str.strip_chars().str.to_lowercase()
    given, known = (
        forms.drop_nulls().unique().to_frame("form").with_columns(folded=folded)
        for forms in (text, usual)
    )
    variants = given.join(known.unique("folded", keep="none"), on="folded")
    return text.replace(variants["form"], variants["form_right"])


def read_value(
    value: pl.Series, text_format: AnyTextFormat | None, dtype: pl.DataType
) -> pl.Series:
    """Convert one value, typed or text, to a column's dtype. A date is not made a timestamp."""
    given = value.item()
    if _needs_parsing(value, dtype):
        layout = Layout(source="csv", dtypes={value.name: value.dtype})
        value, _ = _parsed(value, layout, text_format)
    if value.has_nulls() or (value.dtype == pl.String != dtype):
        raise LookalikeError(f"{given!r} does not read as one of its values, which are {dtype}.")
    return value if value.dtype == pl.Date and dtype == pl.Datetime else cast_like(value, dtype)


def _needs_parsing(column: pl.Series, dtype: pl.DataType) -> bool:
    return column.dtype == pl.String != dtype or (column.dtype.is_integer() and dtype.is_temporal())


def _parsed(
    column: pl.Series, layout: Layout, text_format: AnyTextFormat | None
) -> tuple[pl.Series, AnyTextFormat | None]:
    """Parse text in the real table's format if that fits, and otherwise infer a format."""
    text = column.cast(pl.String).str.strip_chars()
    blanks = text_format.blanks if text_format else {}
    is_blank = text.str.contains(BLANK_WORDS) | text.is_in(list(blanks))
    text = text.set(is_blank.fill_null(True), None)
    if text_format and (values := text_format.read(text)).count() >= MIN_SHARE * text.count():
        return values.alias(text.name), text_format
    own = parse(Table("table", text.to_frame(), layout), {})
    return own.frame.to_series(), own.layout.spellings.get(text.name)


def cast_like(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Cast a column to the real table's dtype, or raise an error if its values do not fit."""
    have = column.dtype
    if dtype == pl.String:
        # Integer codes that missing values turned into floats.
        if have.is_float() and (column % 1 == 0).all():
            column = column.cast(pl.Int64, strict=False)
        return normalise_variants(column.cast(pl.String))
    if have == dtype or (have == pl.Duration and dtype == pl.Duration) or not column.count():
        return column.cast(dtype)
    if (have.is_numeric() or have == pl.Boolean) and (dtype.is_numeric() or dtype == pl.Boolean):
        cast, floats = column.cast(dtype, strict=False), column.cast(pl.Float64)
        if cast.cast(pl.Float64).equals(floats):
            return cast
        if dtype.is_numeric():
            return floats
    if have in (pl.Date, pl.Datetime) and dtype in (pl.Date, pl.Datetime):
        zone = getattr(dtype, "time_zone", None)
        if not (zone and getattr(have, "time_zone", None)):  # keep the local clock time
            column = column if have == pl.Datetime else column.cast(pl.Datetime)
            column = column.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        return column.cast(dtype)
    raise LookalikeError(
        f"Column {column.name!r} holds {column.drop_nulls()[0]!r} here, but {dtype} values in the "
        "real table. Use the same type in both tables."
    )
