"""Taking the luck of the draw out of a marginal.

A sample's density is bumpy by chance. Kept, the bumps give synthetic rows away, and they tell a
little of who was in the table. So the log density of up to 200 segments of the column is smoothed
by local linear regression. Segments that stand out beyond chance, such as 40 hours a week, keep
their mass. The bandwidth is that of least estimated risk, by Mallows' Cp (1973):

    sum over segments of count * (log density - fit)² + 2 * degrees of freedom.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lookalike.summaries.marginal import Floats, Marginal

MIN_SEGMENTS, MAX_SEGMENTS = 6, 200
BANDWIDTHS = (0.8, 1.3, 2, 3.2, 5, 8, 13, 21)  # in segments
STANDS_OUT = 10  # squared standard errors


def smoothed(marginal: Marginal, rows: int) -> Marginal:
    """The marginal of so many rows, with its masses moved to follow a smooth density."""
    masses, levels = np.array(marginal.masses), np.array(marginal.levels)
    if len(levels):
        spread = np.diff(levels)
        levels = np.cumsum([0, *(spread * _factors(rows * spread, np.diff(marginal.squeezed)))])
    if len(masses) > 2:
        # An atom stands for the values halfway to its neighbours. The outer two have no such range.
        atoms, inner = np.array(marginal.atoms), masses[1:-1]
        segments = np.arange(len(inner)) // -(-len(inner) // MAX_SEGMENTS)
        counts = np.bincount(segments, rows * inner).astype(float)
        widths = np.bincount(segments, (atoms[2:] - atoms[:-2]) / 2).astype(float)
        masses[1:-1] = inner * _factors(counts, widths)[segments]
    return marginal.reweighted(masses, levels)


def _factors(counts: Floats, widths: Floats) -> Floats:
    """What to multiply each segment's count by. The total stays the same."""
    factors, usable = np.ones(len(counts)), (counts > 0) & (widths > 0)
    if usable.sum() >= MIN_SEGMENTS:
        log_densities = np.log(counts[usable]) - np.log(widths[usable])
        factors[usable] = np.exp(_denoised(log_densities, counts[usable]) - log_densities)
    if (changed := factors != 1).any():
        factors[changed] *= counts[changed].sum() / (counts * factors)[changed].sum()
    return factors


def _denoised(values: Floats, counts: Floats) -> Floats:
    """The best smooth fit to values with variances 1 / count, or the values if there is none."""
    medians = np.median(sliding_window_view(np.pad(values, 2, "edge"), 5), axis=1)
    # Judged by the lesser count of it and its neighbours, a spike does not condemn those too.
    least = np.minimum(counts, np.median(sliding_window_view(np.pad(counts, 2, "edge"), 5), axis=1))
    suspect = least * (values - medians) ** 2 > STANDS_OUT
    best, least_risk = values, 2.0 * len(values)
    for bandwidth in BANDWIDTHS:
        fit, leverages = _local_line(values, np.where(suspect, 1e-6, least), bandwidth)
        errors = counts * (values - fit) ** 2
        risk = errors[~suspect].sum() + 2 * leverages[~suspect].sum() + 2 * suspect.sum()
        if risk < least_risk:
            best, least_risk = np.where(errors > STANDS_OUT, values, fit), risk
    return best


def _local_line(values: Floats, weights: Floats, bandwidth: float) -> tuple[Floats, Floats]:
    """At each index the value of a Gaussian-weighted line, and the index's own weight in it."""
    reach = int(3 * bandwidth) + 1
    offsets = np.arange(-reach, reach + 1)
    kernel = np.exp(-((offsets / bandwidth) ** 2) / 2)

    def moment(terms: Floats, power: int) -> Floats:
        return np.convolve(terms, kernel * offsets**power)[reach:-reach]

    s0, s1, s2 = (moment(weights, power) for power in range(3))
    t0, t1 = (moment(weights * values, power) for power in range(2))
    determinant = s0 * s2 - s1**2 + 1e-300
    return (s2 * t0 - s1 * t1) / determinant, weights * s2 / determinant
