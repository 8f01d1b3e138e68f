"""Build a `Marginal` from a summary of numbers, without storing any individual's value.

An atom is a value that at least five people have. A knot is the mean of five people's values, moved
halfway between two grid points so that it equals nobody's value. The five outermost values at each
end are first clipped to a fence computed from the next five, so an outlier moves no knot.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lookalike.arrays import Floats, Integers, standard_deviation
from lookalike.summaries.counts import Summary
from lookalike.summaries.marginal import OFF_GRID, Marginal
from lookalike.summaries.precision import decimals_of, grid_of, with_roundness
from lookalike.summaries.smoother import smoothed, with_moments

# These limits are judgements. More atoms and knots give more detail, and a larger model file.
MAX_ATOMS = 2_000
MAX_KNOTS = 200
WIDEST_INTERVALS = 16  # this many of the widest empty intervals get a knot on both sides
GAP_WIDTH = 0.6  # of the range of the ten nearest values, from which an interval stays empty
GAP_SHARE = 1e-5  # of the values are still drawn there, so that none is impossible
FINEST_STEP = 1e-20  # a finer step is ignored, since counting such steps would overflow
FEW_VALUES = 32  # up to this many unevenly spaced values are codes, and no new ones are made


def protected_marginal(
    summary: Summary, decimals: int | None = None, step: float | None = None
) -> Marginal:
    """Fit the marginal of a summary of floats. The grid is inferred unless it is given."""
    missing, summary = summary.missing_share, summary.present()
    if summary.people < summary.least:
        return Marginal(missing=1)
    if step and step >= FINEST_STEP:
        grid = Marginal(step=step, decimals=decimals_of(np.array([step])))
    else:
        grid = grid_of(summary, decimals)
    exact = summary.values.to_numpy()
    if (grid.on_grid(exact) != exact).any():
        summary = summary.map(lambda values: pl.Series(grid.on_grid(values.to_numpy())))
    common = summary.common.head(MAX_ATOMS).sort("value")
    values, people = _other_rows(summary, common["value"])
    few_people = len(np.unique(people[: 1_000 * summary.least])) < 2 * summary.least
    has_spread = common.is_empty() or not (few_people or _is_coded(summary, grid))

    atoms, counts = common["value"].to_numpy(), common["rows"].to_numpy().astype(float)
    knots = ranks = np.zeros(0)
    if has_spread:
        grid = with_roundness(grid, values)
        knots, ranks = _knots(values, people, atoms, summary.least, grid)
    else:
        nearest = np.searchsorted((atoms[1:] + atoms[:-1]) / 2, values)
        counts += np.bincount(nearest, minlength=len(atoms))
    marginal = Marginal(
        atoms=atoms.tolist(),
        masses=(counts / summary.rows).tolist(),
        knots=knots.tolist(),
        levels=(ranks * len(values) / summary.rows).tolist(),
        missing=missing,
        **grid.model_dump(include={"step", "origin", "decimals", "roundness"}),
    )
    marginal = smoothed(marginal, summary.rows)
    clipped = marginal.nearest(summary.values.to_numpy())
    return with_moments(marginal, clipped, summary.levels["rows"].to_numpy())


def _is_coded(summary: Summary, grid: Marginal) -> bool:
    values = summary.values
    is_run = len(values) * grid.step > 0.6 * (values[-1] - values[0])
    return (
        len(values) <= FEW_VALUES
        and summary.rare_share < 0.1
        and not (is_run or _has_tail(summary))
    )


def _has_tail(summary: Summary) -> bool:
    """Tell whether at least five different values lie beyond all the common ones."""
    common, values = summary.common["value"].to_numpy(), summary.values.to_numpy()
    return ((values < common.min()) | (values > common.max())).sum() >= summary.least


def _other_rows(summary: Summary, atoms: pl.Series) -> tuple[Floats, Integers]:
    """Return the value and the person id of each row that is not at an atom, sorted by value."""
    kind = summary.closest_kind
    counts = summary.counts.sort("value", kind) if kind else summary.levels
    others = counts.filter(~pl.col("value").is_in(atoms.implode()))
    rows = others["rows"].to_numpy()
    values = np.repeat(others["value"].to_numpy(), rows)
    return values, np.repeat(others[kind].to_numpy(), rows) if kind else np.arange(len(values))


def _knots(
    values: Floats, people: Integers, atoms: Floats, least: int, grid: Marginal
) -> tuple[Floats, Floats]:
    """Return the knots, which are densest in the tails, and the share of values below each."""
    count = len(values)
    lowest = list(_one_each(people, range(count), 2 * least))
    highest = list(_one_each(people, range(count - 1, -1, -1), 2 * least))
    if len(lowest) < 2 * least:
        return _outer_edges(_uniform_range(values[lowest]), grid), np.array([0.0, 1.0])
    inner_low, inner_high = values[lowest[least - 1]], values[highest[least - 1]]
    low_fence = inner_low - 2 * (values[lowest[-1]] - inner_low)
    high_fence = inner_high + 2 * (inner_high - values[highest[-1]])
    values = values.clip(low_fence, high_fence)
    low, high = _outer_edges(values[[lowest[:least], highest[:least]]].mean(axis=1), grid)

    evenly = (1 - np.cos(np.linspace(0, np.pi, MAX_KNOTS))) / 2 * count
    by_width = np.argsort(np.diff(values), kind="stable")[::-1] + 1
    widest = by_width[: WIDEST_INTERVALS * (count > MAX_KNOTS)]
    gaps, sides = _gaps(values, atoms, least, grid.step)
    above_gaps = np.searchsorted(values, gaps)
    evenly = np.r_[evenly, widest, widest - least]
    for above in above_gaps:  # no knot is the mean of values from both sides
        evenly = evenly[(evenly < above - 2 * least) | (evenly >= above + least)]
    beside_gaps = (above_gaps[:, None] + [-least, 0])[np.isnan(sides)]
    means, used = [], lowest[least - 1]
    for start in np.unique(np.r_[evenly, beside_gaps].astype(int)):
        group = list(_one_each(people, range(max(start, 0), highest[least - 1]), least))
        if start > used and len(group) == least:
            means.append(values[group].mean())
            used = group[-1]
    beside_atoms = (sides - [0, grid.step])[~np.isnan(sides)]
    inner = np.unique(grid.half_step_above(np.r_[means, beside_atoms]))
    inner = inner[(low < inner - grid.step / 2) & (inner + grid.step / 2 < high)]
    levels = np.searchsorted(values, inner) / count
    inside = np.array([-0.5, 0.5]) * min(GAP_SHARE, 0.1 / count)
    for knot, above in zip(np.searchsorted(inner, gaps), above_gaps, strict=True):
        if 0 < knot < len(inner):  # the rows between the knots beside a gap go to their own sides
            levels[knot - 1 : knot + 1] = above / count + inside
    return np.r_[low, inner, high], np.r_[0, np.maximum.accumulate(levels).clip(0, 1), 1]


def _gaps(values: Floats, atoms: Floats, least: int, step: float) -> tuple[Floats, Floats]:
    """Find the empty intervals that are wide beside the steps around them.

    Return the middle of each, and (gap, side) the nearest atom among its `least` neighbours below
    and above, or NaN. An atom may mark the edge of a gap, since enough people share it.
    """
    merged = np.insert(values, np.searchsorted(values, atoms), atoms)
    above = np.arange(2 * least, len(merged) - 2 * least + 1)
    widths = merged[above] - merged[above - 1]
    around = merged[above + least - 1] - merged[above - least]
    is_gap = widths > np.maximum(GAP_WIDTH * around, max(10 * step, np.ptp(values) / 1_000))
    above = above[is_gap][np.argsort(-widths[is_gap], kind="stable")[:WIDEST_INTERVALS]]
    middles = (merged[above - 1] + merged[above]) / 2
    padded, place = np.r_[np.nan, atoms, np.nan], np.searchsorted(atoms, middles)
    sides = np.column_stack([padded[place], padded[place + 1]])
    is_near = (merged[above - least, None] <= sides) & (sides <= merged[above + least - 1, None])
    return middles, np.where(is_near, sides, np.nan)


def _outer_edges(ends: Floats, grid: Marginal) -> Floats:
    """Return the points half a step outside the first and last grid point between `ends`."""
    if not grid.step or np.abs(ends).max() > OFF_GRID:
        return ends
    in_steps = np.round((ends - grid.origin) / grid.step, 6)
    first, last = np.ceil(in_steps[0]), np.floor(in_steps[1])
    return np.array([first - 0.5, max(first, last) + 0.5]) * grid.step + grid.origin


def _one_each(people: Integers, positions: range, wanted: int) -> Iterator[int]:
    """Yield the first position of each person in `positions`, up to `wanted` people."""
    met: set[int] = set()
    for position in positions:
        if people[position] not in met:
            met.add(people[position])
            yield position
            if len(met) == wanted:
                return


def _uniform_range(values: Floats) -> Floats:
    """For under ten people: a uniform range with their winsorised mean and standard deviation."""
    winsorised = values.clip(values[1], values[-2]) if len(values) > 2 else values
    ends: Floats = winsorised.mean() + 3**0.5 * standard_deviation(winsorised) * np.array([-1, 1])
    return ends.clip(0) if values[0] >= 0 else ends
