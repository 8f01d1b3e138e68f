"""The grid that a column's numbers lie on, and how often they are rounded more coarsely."""

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.summaries.counts import Summary
from lookalike.summaries.marginal import Marginal

MAX_DECIMALS = 12
SAMPLE_SIZE = 20_000


def is_whole(values: pl.Series) -> bool:
    """Whether the values are integers, or floats that hold integers exactly."""
    if values.dtype.is_float():
        return ((values % 1 == 0) & (values.abs() < 2**53)).all()
    return values.dtype.is_integer()


def decimals_of(values: Floats, exceptions: int = 0) -> int | None:
    """The fewest decimals that fit all but `exceptions` values, or None for full precision."""
    for decimals in range(MAX_DECIMALS + 1):
        if (~_is_multiple(values, 10.0**-decimals)).sum() <= exceptions:
            return decimals
    return None


def grid_of(summary: Summary, decimals: int | None) -> Marginal:
    """Infer the decimals and the step of floats. One person's extra digits are ignored."""
    counts = summary.levels.gather_every(summary.levels.height // SAMPLE_SIZE + 1)
    holders = counts["people"].clip(upper_bound=summary.least).to_numpy()
    values = np.repeat(counts["value"].to_numpy(), holders)
    if decimals is None:
        decimals = decimals_of(values, exceptions=min(summary.least - 1, len(values) // 10))
    if decimals is None or np.median(np.abs(values)) > 2**50 / 10**decimals:
        return Marginal()
    units = np.round(summary.values.to_numpy().clip(-(2.0**53), 2.0**53) * 10.0**decimals)
    units = units[np.abs(units) < 2**53].astype(np.int64)
    # With few values, a common divisor may be a coincidence, or may reveal one of the values.
    if len(units) < 2 * summary.least:
        return Marginal(step=1 / 10**decimals, decimals=decimals)
    multiple = max(int(np.gcd.reduce(units - units[0])), 1)  # 2, 7, 12... have a step of 5
    step, origin = multiple / 10**decimals, int(units[0]) % multiple / 10**decimals
    return Marginal(step=step, origin=origin, decimals=decimals)


def with_roundness(grid: Marginal, values: Floats) -> Marginal:
    """Add to a grid the share of values rounded to each unit (5, 10, 50, 100...) or coarser.

    Let m be the share of values that are multiples of a unit, m' that share for the next finer
    unit, and r the finer unit divided by this one. The rounded share c solves m = c + (m' - c) r.
    """
    if grid.origin:
        return grid
    values = values[:: len(values) // SAMPLE_SIZE + 1]
    finest = grid.decimals if grid.decimals is not None else 6
    found: list[tuple[float, float]] = []
    previous, multiples_before = grid.step, 1.0
    for unit in (k * 10.0**power for power in range(-finest, 9) for k in (1, 5)):
        if previous and (unit < 1.5 * previous or not _is_multiple(np.array(unit), previous)):
            continue
        multiples, ratio = _is_multiple(values, unit).mean(), previous / unit
        share = (multiples - ratio * multiples_before) / (1 - ratio)
        if share * len(values) < 10 + 3 * (multiples * len(values)) ** 0.5:
            break
        found.append((unit, min(share, found[-1][1] if found else 1)))
        previous, multiples_before = unit, multiples
    return Marginal(step=grid.step, decimals=grid.decimals, roundness=found)


def _is_multiple(values: Floats, unit: float) -> np.ndarray:
    reach = float(unit) * 2.0**53  # any float beyond this is a multiple
    scaled = values.clip(-reach, reach) / unit
    return np.abs(scaled - np.round(scaled)) <= 2e-15 * np.abs(scaled)
