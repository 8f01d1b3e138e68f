"""Each column's precision, categories and bins, as declared or as measured with noise."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from lookalike.arrays import Floats, Integers
from lookalike.columns import CategoryCodec, NumberCodec, to_numbers
from lookalike.columns.category import MAX_CODES, positions_in
from lookalike.models.graphical.model import Pieces
from lookalike.private.ledger import Cells, Ledger, Texts
from lookalike.schema import Column
from lookalike.summaries import Marginal

MAX_DECIMALS, MAX_POWER = 6, 15
DIGITS = 8  # the most rounds of splitting ranges, after the first count by powers of ten
# Both are judgements that trade detail against noise. Neither affects the guarantee.
SIGNIFICANT_SIGMAS = 4  # a count above this many standard deviations of noise is taken as real
SPLIT_SIGMAS = 8  # a range with a count above this many is split further
MOST_BINS = 20
MISSING_KEY = "\x1e"  # stands for a missing value in a list of categories


class Binned(NamedTuple):
    """A column's codec, the function that gives each row's bin, and the values within each bin."""

    codec: NumberCodec | CategoryCodec
    cells: Cells
    pieces: Pieces


def measure_decimals(
    ledger: Ledger, values: Callable[[pl.DataFrame], Floats], rho: float, most: int = MAX_DECIMALS
) -> int:
    """Spend `rho` to find the most decimals that a significant number of values need."""

    def needed(rows: pl.DataFrame) -> Integers:
        x = np.nan_to_num(values(rows)).clip(-(10.0**MAX_POWER), 10.0**MAX_POWER)
        is_inexact = (np.abs(x - x.round(decimals)) > 1e-9 for decimals in range(most))
        return sum(is_inexact, np.zeros(len(x), int))

    counts, sigma = ledger.count("precision", [Cells(most + 1, needed)], rho)
    return int(np.flatnonzero(counts > SIGNIFICANT_SIGMAS * sigma).max(initial=0))


def binned_category(
    ledger: Ledger, texts: Texts, categories: list[str] | None, rho: float, rows: float
) -> Binned:
    """Bin a categorical column, spending `rho`.

    Categories with small counts share one bin. Values outside the kept categories get a further bin
    if there are many, and are sampled as any kept category.
    """
    if categories is None:
        found, sigma = ledger.keys(
            "category lists", lambda frame: texts(frame).fill_null(MISSING_KEY), rho
        )
        kept = pl.Series([None if key == MISSING_KEY else key for key in found], dtype=pl.String)
        counts = np.array(list(found.values()), dtype=float)
    else:
        kept = listed = pl.Series([*dict.fromkeys(categories), None], dtype=pl.String)
        cells = Cells(len(kept) + 1, lambda frame: positions_in(listed, texts(frame)) + 1)
        counts, sigma = ledger.count("category lists", [cells], rho)
        counts = counts[1:].clip(sigma / 10)
        drops_missing = counts[-1] < SIGNIFICANT_SIGMAS * sigma
        order = np.argsort(-counts[: len(kept) - drops_missing], kind="stable")
        kept, counts = kept.gather(order), counts[order]
    kept, counts = kept[:MAX_CODES], counts[:MAX_CODES]
    if not len(kept):
        kept, counts = pl.Series([None], dtype=pl.String), np.ones(1)
    own = int(np.clip((counts > 3 * sigma).sum(), 1, 3 * MOST_BINS))
    bins = np.arange(len(kept)).clip(max=own)
    weights = (bins == np.unique(bins)[:, None]) * counts
    lost = max(1 - counts.sum() / rows, 0)
    if has_others := lost * rows > 2 * sigma * len(kept) ** 0.5:
        weights = np.vstack([weights, counts * (kept.is_not_null().to_numpy() + 1e-9)])
    bin_of = np.append(bins, len(weights) - 1)  # position -1 is the last
    shares, lost = (counts / counts.sum()).tolist(), lost * has_others
    return Binned(
        CategoryCodec(dtype=pl.String(), levels=kept.to_list(), shares=shares, lost=lost),
        Cells(len(weights), lambda frame: bin_of[positions_in(kept, texts(frame))]),
        Pieces(np.arange(len(kept), dtype=float), np.zeros(len(kept)), weights),
    )


def binned_number(
    ledger: Ledger, series: Texts, column: Column, dtype: pl.DataType, rho: float, rows: float
) -> Binned:
    """Bin a numeric column whose `decimals` are known, spending `rho` on each round of counts.

    Ranges with many rows are split digit by digit, then merged into bins of similar mass. The
    ranges are whole numbers of grid steps, so a frequent value ends up in a range of its own.
    """
    step = column.step or 10.0 ** -(column.decimals or 0)
    largest = 10.0**MAX_POWER
    first, last = np.round(np.array(column.span) / step, 6).clip(-largest, largest)
    first, last = math.ceil(first), max(math.floor(last), math.ceil(first))

    def units(frame: pl.DataFrame) -> Floats:
        return np.round(to_numbers(series(frame)).clip(first * step, last * step) / step)

    def ranges(starts: Floats) -> Cells:
        """Make one cell for the range from each start to the next, and one for missing values."""

        def cell(frame: pl.DataFrame) -> Integers:
            x = units(frame)
            return np.where(np.isnan(x), len(starts), np.searchsorted(starts[1:], x, "right"))

        return Cells(len(starts) + 1, cell)

    bins = int(np.clip(rows / ledger.sigma(ledger.rho) / 250, 3, MOST_BINS))
    powers = 10.0 ** np.arange(MAX_POWER + 1)
    edges = np.unique(np.r_[first, last + 1, 0, powers, 1 - powers].clip(first, last + 1))
    counts, sigma = ledger.count("number bins", [ranges(edges[:-1])], rho)
    counts, missing = counts[:-1], counts[-1] * (counts[-1] > SIGNIFICANT_SIGMAS * sigma)
    is_bounded = math.isfinite(column.span[1] - column.span[0])
    counts *= counts > (SIGNIFICANT_SIGMAS - is_bounded) * sigma
    if not counts.any() and is_bounded and not missing:
        counts = np.diff(edges) * rows / (last + 1 - first)
    for _ in range(DIGITS):
        is_heavy = (counts > max(SPLIT_SIGMAS * sigma, rows / bins / 2)) & (np.diff(edges) > 1)
        if not is_heavy.any():
            break
        splits = [_tenths(*edges[i : i + 2]) for i in np.flatnonzero(is_heavy)]
        finer = np.unique(np.concatenate([edges, *splits]))
        parents = np.searchsorted(edges, finer[:-1], "right") - 1
        noisy = ledger.count("number bins", [ranges(finer[:-1])], rho).counts[:-1]
        seen = (noisy - sigma / 2).clip(1e-9)
        seen = np.where(seen > sigma, seen, 1e-9)
        edges, counts = finer, counts[parents] * seen / np.bincount(parents, seen)[parents]

    is_kept = counts > 1e-3
    lows, widths, counts = edges[:-1][is_kept], np.diff(edges)[is_kept], counts[is_kept]
    if not len(lows):
        empty = Pieces(np.array([np.nan]), np.zeros(1), np.ones((1, 1)))
        codec = NumberCodec(dtype=dtype, marginal=Marginal(missing=1))
        return Binned(codec, Cells(1, lambda frame: np.zeros(frame.height)), empty)
    bin_of = _merged(counts, bins) if len(lows) > MOST_BINS else np.arange(len(lows))
    cells = ranges(lows[np.unique(bin_of, return_index=True)[1]])
    weights = (bin_of == np.unique(bin_of)[:, None]) * counts
    marginal = Marginal(
        knots=[(lows[0] - 0.5) * step, (lows[-1] + widths[-1] - 0.5) * step],
        levels=[0, 1],
        missing=missing / (missing + counts.sum()),
        step=step,
        decimals=column.decimals,
    )
    pieces = Pieces((lows - 0.4999) * step, (widths - 0.0002) * step, weights)
    if missing:
        weights = np.pad(weights, (0, 1))
        weights[-1, -1] = 1
        pieces = Pieces(np.append(pieces.lows, np.nan), np.append(pieces.widths, 0), weights)
    else:  # the few missing values join the fullest bin
        fullest, given = weights.sum(axis=1).argmax(), cells
        cells = Cells(
            len(weights), lambda frame: np.where((own := given(frame)) < len(weights), own, fullest)
        )
    return Binned(NumberCodec(dtype=dtype, marginal=marginal), cells, pieces)


def _tenths(start: float, end: float) -> Floats:
    """Return the multiples of a power of ten that split a range into about ten parts."""
    unit = 10.0 ** math.floor(math.log10(end - start - 1))
    unit = unit / 10 if (end - start) / unit < 3 and unit > 1 else unit
    return np.arange(math.ceil(start / unit), math.ceil(end / unit), dtype=float) * unit


def _merged(counts: Floats, bins: int) -> Integers:
    """Assign consecutive ranges to about `bins` bins of similar mass. A heavy range is alone."""
    target, bin_of, held = counts.sum() / bins, [0], counts[0]
    for count in counts[1:]:
        is_full = held + count / 2 > target or count > target
        bin_of.append(bin_of[-1] + is_full)
        held = count if is_full else held + count
    return np.array(bin_of)
