"""Each column's precision, levels and bins: declared, or bought from the ledger."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from lookalike.columns import CategoryCodec, NumberCodec, to_numbers
from lookalike.columns.category import MAX_CODES, positions_in
from lookalike.models.graphical.model import Pieces
from lookalike.private.ledger import Ledger, Texts
from lookalike.schema import Column
from lookalike.summaries import Floats, Integers, Marginal

MAX_DECIMALS, MAX_POWER = 6, 15
DIGITS = 8  # the most that are looked at, after the power of ten
SURE = 4  # standard deviations of noise, above which a count is not chance
SPLIT = 8  # likewise, above which a range is worth a closer look
MOST_BINS = 20
GAP = "\x1e"  # the key of a missing level


@dataclass(frozen=True, eq=False)
class RowCells:
    """Cells that a function of each row gives."""

    size: int
    function: Callable[[pl.DataFrame], np.ndarray]

    def __call__(self, rows: pl.DataFrame) -> Integers:
        return np.asarray(self.function(rows), dtype=np.int64)


class Binned(NamedTuple):
    """A column's codec, the bin of a real row, and the values within each bin."""

    codec: NumberCodec | CategoryCodec
    cells: RowCells
    pieces: Pieces


def bought_decimals(
    ledger: Ledger, values: Callable[[pl.DataFrame], Floats], rho: float, most: int = MAX_DECIMALS
) -> int:
    """The most decimals that clearly some values need."""

    def needed(rows: pl.DataFrame) -> Integers:
        x = np.nan_to_num(values(rows)).clip(-(10.0**MAX_POWER), 10.0**MAX_POWER)
        return sum(
            (np.abs(x - x.round(decimals)) > 1e-9 for decimals in range(most)),
            np.zeros(len(x), int),
        )

    counts, sigma = ledger.count("precision", [RowCells(most + 1, needed)], rho)
    return int(np.flatnonzero(counts > SURE * sigma).max(initial=0))


def binned_category(
    ledger: Ledger, texts: Texts, levels: list[str] | None, rho: float, rows: float
) -> Binned:
    """Small levels share a bin. So do values that are no level, which come out as any level."""
    if levels is None:
        found, sigma = ledger.keys("category lists", lambda frame: texts(frame).fill_null(GAP), rho)
        kept = pl.Series([None if key == GAP else key for key in found], dtype=pl.String)
        counts = np.array(list(found.values()), dtype=float)
    else:
        kept = listed = pl.Series([*dict.fromkeys(levels), None], dtype=pl.String)
        cells = RowCells(len(kept) + 1, lambda frame: positions_in(listed, texts(frame)) + 1)
        counts, sigma = ledger.count("category lists", [cells], rho)
        counts = counts[1:].clip(sigma / 10)
        order = np.argsort(-counts[: len(kept) - (counts[-1] < SURE * sigma)], kind="stable")
        kept, counts = kept.gather(order), counts[order]
    kept, counts = (
        (kept[:MAX_CODES], counts[:MAX_CODES])
        if len(kept)
        else (pl.Series([None], dtype=pl.String), np.ones(1))
    )
    own = int(np.clip((counts > 3 * sigma).sum(), 1, 3 * MOST_BINS))
    bins = np.arange(len(kept)).clip(max=own)
    weights = (bins == np.unique(bins)[:, None]) * counts
    lost = max(1 - counts.sum() / rows, 0)
    if has_others := lost * rows > 2 * sigma * len(kept) ** 0.5:
        weights = np.vstack([weights, counts * (kept.is_not_null().to_numpy() + 1e-9)])
    bin_of = np.append(bins, len(weights) - 1)  # position -1 is the last
    return Binned(
        CategoryCodec(
            dtype=pl.String(),
            levels=kept.to_list(),
            shares=(counts / counts.sum()).tolist(),
            lost=lost * has_others,
        ),
        RowCells(len(weights), lambda frame: bin_of[positions_in(kept, texts(frame))]),
        Pieces(np.arange(len(kept), dtype=float), np.zeros(len(kept)), weights),
    )


def binned_number(
    ledger: Ledger, series: Texts, column: Column, dtype: pl.DataType, rho: float, rows: float
) -> Binned:
    """Ranges that hold many rows are split digit by digit, then gathered into bins of like mass.

    The column's `decimals` are known by now. Work is in whole steps of them, so a frequent value
    ends up in a range of its own. Each look at the counts costs `rho`.
    """
    step = column.step or 10.0 ** -(column.decimals or 0)
    first, last = np.round(np.array(column.span) / step, 6).clip(
        -(10.0**MAX_POWER), 10.0**MAX_POWER
    )
    first, last = math.ceil(first), max(math.floor(last), math.ceil(first))

    def units(frame: pl.DataFrame) -> Floats:
        return np.round(to_numbers(series(frame)).clip(first * step, last * step) / step)

    def ranges(starts: Floats) -> RowCells:
        """One cell from each start on, and one more for missing."""
        return RowCells(
            len(starts) + 1,
            lambda frame: np.where(
                np.isnan(x := units(frame)), len(starts), np.searchsorted(starts[1:], x, "right")
            ),
        )

    bins = int(np.clip(rows / ledger.sigma(ledger.rho) / 250, 3, MOST_BINS))
    powers = 10.0 ** np.arange(MAX_POWER + 1)
    edges = np.unique(np.r_[first, last + 1, 0, powers, 1 - powers].clip(first, last + 1))
    counts, sigma = ledger.count("number bins", [ranges(edges[:-1])], rho)
    counts, missing = counts[:-1], counts[-1] * (counts[-1] > SURE * sigma)
    is_bounded = math.isfinite(column.span[1] - column.span[0])
    counts *= counts > (SURE - is_bounded) * sigma
    if not counts.any() and is_bounded and not missing:
        counts = np.diff(edges) * rows / (last + 1 - first)
    for _ in range(DIGITS):
        is_heavy = (counts > max(SPLIT * sigma, rows / bins / 2)) & (np.diff(edges) > 1)
        if not is_heavy.any():
            break
        finer = np.unique(
            np.concatenate([edges, *(_tenths(*edges[i : i + 2]) for i in np.flatnonzero(is_heavy))])
        )
        parents = np.searchsorted(edges, finer[:-1], "right") - 1
        seen = (
            ledger.count("number bins", [ranges(finer[:-1])], rho).counts[:-1] - sigma / 2
        ).clip(1e-9)
        seen = np.where(seen > sigma, seen, 1e-9)
        edges, counts = finer, counts[parents] * seen / np.bincount(parents, seen)[parents]

    is_kept = counts > 1e-3
    lows, widths, counts = edges[:-1][is_kept], np.diff(edges)[is_kept], counts[is_kept]
    if not len(lows):
        empty = Pieces(np.array([np.nan]), np.zeros(1), np.ones((1, 1)))
        return Binned(
            NumberCodec(dtype=dtype, marginal=Marginal(missing=1)),
            RowCells(1, lambda f: np.zeros(f.height)),
            empty,
        )
    owners = _gathered(counts, bins) if len(lows) > MOST_BINS else np.arange(len(lows))
    cells = ranges(lows[np.unique(owners, return_index=True)[1]])
    weights = (owners == np.unique(owners)[:, None]) * counts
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
    else:  # the few gaps join the fullest bin
        fullest, given = weights.sum(axis=1).argmax(), cells
        cells = RowCells(
            len(weights), lambda frame: np.where((own := given(frame)) < len(weights), own, fullest)
        )
    return Binned(NumberCodec(dtype=dtype, marginal=marginal), cells, pieces)


def _tenths(start: float, end: float) -> Floats:
    """The multiples within a range of the greatest power of ten that is smaller than it."""
    unit = 10.0 ** math.floor(math.log10(end - start - 1))
    unit = unit / 10 if (end - start) / unit < 3 and unit > 1 else unit
    return np.arange(math.ceil(start / unit), math.ceil(end / unit), dtype=float) * unit


def _gathered(counts: Floats, bins: int) -> Integers:
    """For neighbouring ranges, the numbers of about so many bins. A heavy range stays alone."""
    target, owners, held = counts.sum() / bins, [0], counts[0]
    for count in counts[1:]:
        is_full = held + count / 2 > target or count > target
        owners.append(owners[-1] + is_full)
        held = count if is_full else held + count
    return np.array(owners)
