"""How alike single columns are."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from lookalike.arrays import Floats, Integers, standard_deviation
from lookalike.columns import to_numbers
from lookalike.metrics.encoding import (
    Frame,
    UndefinedError,
    binned,
    in_units,
    is_number,
    number_names,
    on_tables,
    present,
    row_keys,
)

VRATE_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)


def _cdf_differences(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The pooled values of two sorted samples, and |F_a - F_b| at each."""
    pooled = np.sort(np.concatenate([a, b]))
    below_a, below_b = (np.searchsorted(values, pooled, "right") / len(values) for values in (a, b))
    return pooled, np.abs(below_a - below_b)


def code_variation(a: Integers, b: Integers) -> float:
    """Return the total variation distance between two samples of small integer codes."""
    size = max(a.max(), b.max()) + 1
    shares_a, shares_b = (np.bincount(codes, minlength=size) / len(codes) for codes in (a, b))
    return float(np.abs(shares_a - shares_b).sum() / 2)


def _category_variation(real: pl.Series, other: pl.Series) -> float:
    return code_variation(*row_keys(real.to_frame(), other.to_frame()))


def _over_numbers(real: Frame, other: Frame, distance: Callable[[Floats, Floats], float]) -> float:
    """The mean over the numbers of a function of their sorted values."""
    names = number_names(real)
    if empty := [name for name in names if not other[name].count()]:
        raise UndefinedError(f"Column {empty[0]!r} has values in only one of the tables.")
    return float(np.mean([distance(present(real[name]), present(other[name])) for name in names]))


@on_tables
def kolmogorov(real: Frame, synthetic: Frame) -> float:
    """The mean over numbers of max |F_real(x) - F_synthetic(x)|, without missing values.

    >>> import polars as pl
    >>> kolmogorov(pl.DataFrame({"x": [1, 2, 3, 4]}), pl.DataFrame({"x": [2, 3, 4, 5]}))
    0.25
    """
    return _over_numbers(real, synthetic, lambda a, b: _cdf_differences(a, b)[1].max())


@on_tables
def wasserstein(real: Frame, synthetic: Frame) -> float:
    """The mean over numbers of the area between the two CDFs, in real standard deviations.

    >>> import polars as pl
    >>> wasserstein(pl.DataFrame({"x": [0, 4]}), pl.DataFrame({"x": [1, 5]}))
    0.5
    """

    def area(a: Floats, b: Floats) -> float:
        values, differences = _cdf_differences(a, b)
        unit = standard_deviation(a) if a[0] < a[-1] else 1
        return float(np.vdot(differences[:-1], in_units(np.diff(values), unit or 1)))

    return _over_numbers(real, synthetic, area)


@on_tables
def total_variation(real: Frame, synthetic: Frame) -> float:
    """The mean over columns of the total variation distance, sum |p - q| / 2.

    Numbers are cut at the real deciles, and missing counts as a category.

    >>> import polars as pl
    >>> total_variation(pl.DataFrame({"x": ["a", "b"]}), pl.DataFrame({"x": ["a", "a"]}))
    0.5
    """
    distances = [
        code_variation(*binned(a, b)) if is_number(a) else _category_variation(a, b)
        for a, b in zip(real, synthetic, strict=True)
    ]
    return float(np.mean(distances))


@on_tables
def missing_gap(real: Frame, synthetic: Frame) -> float:
    """The largest difference in a column's share of missing values.

    >>> import polars as pl
    >>> missing_gap(pl.DataFrame({"x": [1, None]}), pl.DataFrame({"x": [1, 2]}))
    0.5
    """
    shares = (table.null_count().to_numpy() / table.height for table in (real, synthetic))
    return float(np.abs(np.subtract(*shares)).max())


@on_tables
def column_errors(real: Frame, synthetic: Frame) -> dict[str, float]:
    """Return each column's marginal error, as a share of the rows, missing values included.

    The error of a number is the Kolmogorov distance, with missing below all values. The error of a
    categorical column is the total variation over its 50 most common categories.

    >>> import polars as pl
    >>> column_errors(pl.DataFrame({"x": [1, 2, 3, 4]}), pl.DataFrame({"x": [None, 2, 3, 4]}))
    {'x': 0.25}
    """

    def error(a: pl.Series, b: pl.Series) -> float:
        if not is_number(a):
            return code_variation(*binned(a, b))
        samples = (np.sort(np.nan_to_num(to_numbers(c), nan=-np.inf)) for c in (a, b))
        return float(_cdf_differences(*samples)[1].max())

    return {a.name: error(a, b) for a, b in zip(real, synthetic, strict=True)}


@on_tables
def column_shapes(real: Frame, synthetic: Frame) -> float:
    """SDMetrics' Column Shapes: 1 less the mean Kolmogorov distance or total variation.

    Missing values are dropped. 1 is best.

    >>> import polars as pl
    >>> column_shapes(pl.DataFrame({"x": [1, 2, 3, 4]}), pl.DataFrame({"x": [2, 3, 4, 5]}))
    0.75
    """
    differences = [
        _cdf_differences(present(a), present(b))[1].max()
        if is_number(a)
        else _category_variation(a.drop_nulls(), b.drop_nulls())
        for a, b in zip(real, synthetic, strict=True)
        if a.count() and b.count()
    ]
    if not differences:
        raise UndefinedError("No column has values in both tables.")
    return float(1 - np.mean(differences))


@on_tables
def vrate(test: Frame, synthetic: Frame, levels: Sequence[float] = VRATE_QUANTILES) -> float:
    """How far the share of test values below the synthetic a-quantile is from a (An and Jeon 2023).

    This is the mean over numeric columns and over the probabilities a in `levels`. With ties, the
    distance is from a to the interval between the share below the quantile and the share at or
    below it.

    >>> import polars as pl
    >>> test = pl.DataFrame({"x": [1, 2, 3, 4]})
    >>> vrate(test, test + 10, levels=[0.5])
    0.5
    """

    def distance(values: Floats, drawn: Floats) -> float:
        quantiles = np.quantile(drawn, levels, method="inverted_cdf")
        below = np.searchsorted(values, quantiles, "left") / len(values)
        at_most = np.searchsorted(values, quantiles, "right") / len(values)
        return float(np.abs(np.clip(levels, below, at_most) - levels).mean())

    return _over_numbers(test, synthetic, distance)
