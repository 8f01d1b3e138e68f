"""Tables as arrays, on scales that are set by the real table alone."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Literal, ParamSpec, TypeVar

import numpy as np
import polars as pl

from lookalike import io
from lookalike.arrays import Floats, Integers, standard_deviation
from lookalike.columns import to_numbers
from lookalike.columns.category import positions_in
from lookalike.errors import LookalikeError, check_columns

Frame = pl.DataFrame
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

TOP_CATEGORIES = 50  # less frequent categories count as one
MAX_INDICATORS = 1_000  # one-hot entries in all, so a wide table keeps fewer categories
MISSING, OTHER = 0, 1  # the codes before those of the categories


class UndefinedError(LookalikeError):
    """A metric has no value on these tables. The message says why.

    >>> import polars as pl
    >>> import lookalike as ll
    >>> try:
    ...     ll.metrics.kolmogorov(*[pl.DataFrame({"x": ["a"]})] * 2)
    ... except ll.metrics.UndefinedError as error:
    ...     print(error)
    The table has no numbers.
    """


def on_tables(metric: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let a metric take pandas and Arrow tables too, with their columns in any order."""

    @wraps(metric)
    def on_any(*positional: Any, **named: Any) -> Any:
        given, names = dict(enumerate(positional)) | named, None
        for key, value in given.items():
            if hasattr(value, "columns"):
                if not len(value):
                    raise UndefinedError("A table has no rows.")
                frame = io.read(value).frame
                names = names or frame.columns
                check_columns(names, frame.columns, "The first table has")
                given[key] = Frame([frame[name] for name in names])
        arguments: Any = [given.pop(index) for index in range(len(positional))]
        keywords: Any = given
        return metric(*arguments, **keywords)

    return on_any


def is_number(column: pl.Series) -> bool:
    """Whether a column has an order and distances."""
    return column.dtype.is_numeric() or column.dtype.is_temporal()


def number_names(table: Frame) -> list[str]:
    """Name the numeric and temporal columns that have a value. Raise if there are none."""
    if names := [column.name for column in table if is_number(column) and column.count()]:
        return names
    raise UndefinedError("The table has no numbers.")


def present(column: pl.Series) -> Floats:
    """The values that are not missing, as floats in ascending order."""
    return np.sort(to_numbers(column.drop_nulls()))


def in_units(distances: Floats, unit: float) -> Floats:
    """Divide by a unit, and clip the result so that even its square fits in single precision."""
    with np.errstate(over="ignore"):
        return np.clip(distances / unit, -1e15, 1e15)


def subsample(table: Frame, rows: int, seed: int = 0) -> Frame:
    """Return the table, or a random sample of `rows` rows if it is longer."""
    if table.height <= rows:
        return table
    return table[np.random.default_rng(seed).choice(table.height, rows, replace=False)]


def top_categories(
    column: pl.Series, top: int | None = TOP_CATEGORIES, least: int = 1
) -> pl.Series:
    """Return the `top` most frequent categories that occur at least `least` times."""
    counts = column.drop_nulls().alias("level").value_counts().filter(pl.col("count") >= least)
    return counts.sort("count", "level", descending=True)["level"][:top]


def category_codes(column: pl.Series, categories: pl.Series) -> Integers:
    """Code each value as `MISSING`, `OTHER`, or 2 plus its index in `categories`."""
    codes = OTHER + 1 + positions_in(categories, column)
    return np.where(column.is_null().to_numpy(), MISSING, codes)


def binned(
    real: pl.Series, *others: pl.Series, top: int | None = TOP_CATEGORIES, least: int = 1
) -> list[Integers]:
    """Code a real column and its counterparts by the real deciles or most frequent categories."""
    if not is_number(real):
        categories = top_categories(real, top, least)
        return [category_codes(column, categories) for column in (real, *others)]
    known = present(real)
    edges = np.unique(known)
    if len(edges) > 10:
        edges = np.unique(np.quantile(known, np.arange(1, 10) / 10, method="lower"))
    columns = (to_numbers(column) for column in (real, *others))
    return [np.where(np.isnan(x), MISSING, 1 + np.searchsorted(edges, x)) for x in columns]


def row_keys(*tables: Frame) -> list[Integers]:
    """A number for each row of each table that is the same exactly for equal rows.

    Missing equals missing, and 1 equals 1.0. The numbers are consecutive from 0.
    """
    keys = None
    for name in tables[0].columns:
        columns = [table[name].alias("x").to_frame() for table in tables]
        codes = _dense(pl.concat(columns, how="vertical_relaxed")["x"])
        keys = codes if keys is None else _dense(pl.Series(keys * len(codes) + codes))
    assert keys is not None
    return np.split(keys, np.cumsum([table.height for table in tables])[:-1])


def _dense(column: pl.Series) -> Integers:
    """Codes in the order in which the values first appear. Arrow's hashing beats a sort."""
    if column.dtype.is_float() or column.dtype == pl.Null:
        column = pl.Series(to_numbers(column) + 0.0, nan_to_null=True)  # -0.0 is 0.0
    encoded = column.rechunk().to_arrow().dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy().astype(np.int64)


class Space:
    """Maps rows to points (row, coordinate) for Euclidean distances.

    A number is standardised, or scaled to the real range. A missing number takes the real median
    and sets an indicator. Two different categories lie 1 apart, and "missing" and "any other" count
    as categories.
    """

    def __init__(self, real: Frame, scale: Literal["standard", "range"] = "standard") -> None:
        self.numbers = {}
        self.nullable = [column.name for column in real if is_number(column) and column.has_nulls()]
        for column in filter(is_number, real):
            known = present(column) if column.count() else np.zeros(1)
            origin = known.mean() if scale == "standard" else known[0]
            unit = standard_deviation(known) if scale == "standard" else np.ptp(known)
            unit = unit if unit and known[0] < known[-1] else 1
            self.numbers[column.name] = origin, unit, np.median(known)
        categories = [column for column in real if not is_number(column)]
        top = int(np.clip(MAX_INDICATORS // max(len(categories), 1), 4, TOP_CATEGORIES))
        self.categories = {column.name: top_categories(column, top) for column in categories}

    def scaled(self, table: Frame) -> Floats:
        """Return only the scaled numeric columns, as (number, row)."""
        columns = [
            in_units(np.nan_to_num(to_numbers(table[name]), nan=median) - origin, unit)
            for name, (origin, unit, median) in self.numbers.items()
        ]
        return np.reshape(columns, (len(columns), table.height))

    def __call__(self, table: Frame) -> Floats:
        parts = [self.scaled(table)]
        parts += [table[name].is_null().to_numpy()[None] for name in self.nullable]
        for name, categories in self.categories.items():
            codes = np.arange(len(categories) + 2)[:, None]
            parts.append((category_codes(table[name], categories) == codes) / 2**0.5)
        return np.vstack(parts).T.copy()
