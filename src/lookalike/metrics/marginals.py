"""How alike single columns are."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from lookalike.columns import to_numbers
from lookalike.metrics.encoding import (
    Frame,
    UndefinedError,
    binned,
    is_number,
    number_names,
    on_tables,
    present,
    row_keys,
)
from lookalike.summaries import Floats, Integers

VRATE_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)


def _cdf_gaps(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The pooled values of two sorted samples, and |F_a - F_b| at each."""
    pooled = np.sort(np.concatenate([a, b]))
    below_a, below_b = (np.searchsorted(values, pooled, "right") / len(values) for values in (a, b))
    return pooled, np.abs(below_a - below_b)


def share_gap(a: Integers, b: Integers) -> float:
    """Half the summed differences between the shares of two samples of small codes."""
    size = max(a.max(), b.max()) + 1
    shares_a, shares_b = (np.bincount(codes, minlength=size) / len(codes) for codes in (a, b))
    return float(np.abs(shares_a - shares_b).sum() / 2)


def _level_gap(real: pl.Series, other: pl.Series) -> float:
    return share_gap(*row_keys(real.to_frame(), other.to_frame()))


def _over_numbers(real: Frame, other: Frame, gap: Callable[[Floats, Floats], float]) -> float:
    """The mean over the numbers of a function of their sorted values."""
    if empty := [name for name in number_names(real) if not other[name].count()]:
        raise UndefinedError(f"Column {empty[0]!r} has values in only one of the tables.")
    return float(np.mean([gap(present(real[n]), present(other[n])) for n in number_names(real)]))


@on_tables
def kolmogorov(real: Frame, synthetic: Frame) -> float:
    """The mean over numbers of max |F_real(x) - F_synthetic(x)|, without missing values."""
    return _over_numbers(real, synthetic, lambda a, b: _cdf_gaps(a, b)[1].max())


@on_tables
def wasserstein(real: Frame, synthetic: Frame) -> float:
    """The mean over numbers of the area between the two CDFs, in real standard deviations."""

    def area(a: Floats, b: Floats) -> float:
        values, gaps = _cdf_gaps(a, b)
        return float(np.vdot(gaps[:-1], np.diff(values)) / (a.std() if a[0] < a[-1] else 1))

    return _over_numbers(real, synthetic, area)


@on_tables
def total_variation(real: Frame, synthetic: Frame) -> float:
    """The mean over columns of half the summed gaps between shares.

    Numbers are cut at the real deciles, and missing is a level.
    """
    pairs = zip(real, synthetic, strict=True)
    return float(
        np.mean([share_gap(*binned(a, b)) if is_number(a) else _level_gap(a, b) for a, b in pairs])
    )


@on_tables
def missing_gap(real: Frame, synthetic: Frame) -> float:
    """The largest difference in a column's share of missing values."""
    shares = (table.null_count().to_numpy() / table.height for table in (real, synthetic))
    return float(np.abs(np.subtract(*shares)).max())


@on_tables
def column_errors(real: Frame, synthetic: Frame) -> dict[str, float]:
    """For each column, the largest share of rows that are misplaced, missing values included.

    That is the Kolmogorov distance of a number, with missing below all values, and the total
    variation of a category's 50 top levels.
    """

    def error(a: pl.Series, b: pl.Series) -> float:
        if not is_number(a):
            return share_gap(*binned(a, b))
        samples = (np.sort(np.nan_to_num(to_numbers(c), nan=-np.inf)) for c in (a, b))
        return float(_cdf_gaps(*samples)[1].max())

    return {a.name: error(a, b) for a, b in zip(real, synthetic, strict=True)}


@on_tables
def column_shapes(real: Frame, synthetic: Frame) -> float:
    """SDMetrics' Column Shapes: 1 less the mean Kolmogorov distance or total variation.

    Missing values are dropped. 1 is best.
    """
    gaps = [
        _cdf_gaps(present(a), present(b))[1].max()
        if is_number(a)
        else _level_gap(a.drop_nulls(), b.drop_nulls())
        for a, b in zip(real, synthetic, strict=True)
        if a.count() and b.count()
    ]
    if not gaps:
        raise UndefinedError("No column has values in both tables.")
    return float(1 - np.mean(gaps))


@on_tables
def vrate(test: Frame, synthetic: Frame, levels: Sequence[float] = VRATE_LEVELS) -> float:
    """How far the share of test values under the synthetic a-quantile is from a (An and Jeon 2023).

    This is the mean over numbers and levels. With ties, the gap is that from a to the range between
    the share below the quantile and the share at or below it.
    """

    def gap(values: Floats, drawn: Floats) -> float:
        quantiles = np.quantile(drawn, levels, method="inverted_cdf")
        below = np.searchsorted(values, quantiles, "left") / len(values)
        at_most = np.searchsorted(values, quantiles, "right") / len(values)
        return float(np.abs(np.clip(levels, below, at_most) - levels).mean())

    return _over_numbers(test, synthetic, gap)
