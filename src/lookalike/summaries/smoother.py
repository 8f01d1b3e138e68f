"""Smooth the sampling noise out of a marginal.

An empirical density is uneven by chance. Copying that noise makes synthetic rows easier to detect,
and reveals a little about who was in the table. So the log density of up to 200 segments of the
column is smoothed by local linear regression. Significant spikes, such as 40 hours a week, keep
their mass. The bandwidth minimises Mallows' Cp (1973):

    sum over segments of count * (log density - fit)² + 2 * degrees of freedom.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lookalike.arrays import Floats
from lookalike.summaries.marginal import Marginal

MIN_SEGMENTS, MAX_SEGMENTS = 6, 200
BANDWIDTHS = (0.8, 1.3, 2, 3.2, 5, 8, 13, 21)  # in segments
# A segment further from the fit, in squared standard errors, keeps its mass. The value is a
# judgement: a lower one keeps more real spikes, and more noise.
SPIKE_THRESHOLD = 10
TILT_STEPS, MOST_TILT = 4, 0.2  # Newton steps, and the most that each changes a log mass


def smoothed(marginal: Marginal, rows: int) -> Marginal:
    """Move the masses of a marginal fitted on `rows` rows so that its density is smooth."""
    masses, cdf_values = np.array(marginal.masses), np.array(marginal.levels)
    if len(cdf_values):
        spread = np.diff(cdf_values)
        cdf_values = np.cumsum([0, *(spread * _factors(rows * spread, np.diff(marginal.squeezed)))])
    if len(masses) > 2:
        # An atom's width reaches halfway to each neighbour. The two outer atoms are left alone.
        atoms, inner = np.array(marginal.atoms), masses[1:-1]
        segments = np.arange(len(inner)) // -(-len(inner) // MAX_SEGMENTS)
        counts = np.bincount(segments, rows * inner).astype(float)
        widths = np.bincount(segments, (atoms[2:] - atoms[:-2]) / 2).astype(float)
        masses[1:-1] = inner * _factors(counts, widths)[segments]
    return marginal.reweighted(masses, cdf_values)


def with_moments(marginal: Marginal, values: Floats, counts: Floats) -> Marginal:
    """Tilt a marginal's masses by exp(a x + b x²), so that it has the mean and variance of values.

    Smoothing and the even spread between knots both move these, most of all in a long tail.
    """
    atoms, knots, (low, high) = np.array(marginal.atoms), np.array(marginal.knots), marginal.bounds
    masses = np.r_[marginal.masses, np.diff(marginal.levels)]
    if len(masses) < MIN_SEGMENTS or not 0 < high - low < np.inf:
        return marginal
    starts, ends, values = (
        (own - low) / (high - low)
        for own in (np.r_[atoms, knots[:-1]], np.r_[atoms, knots[1:]], values)
    )
    mean = np.average(values, weights=counts)
    deviation = np.average((values - mean) ** 2, weights=counts) ** 0.5 or 1
    middles, widths = ((starts + ends) / 2 - mean) / deviation, (ends - starts) / deviation
    features = np.array([middles, middles**2 + widths**2 / 12 - 1])
    for _ in range(TILT_STEPS):
        covariance = np.cov(features, aweights=masses, bias=True) + 1e-3 * np.eye(2)
        exponents = -np.linalg.solve(covariance, features @ masses) @ features
        masses = masses * np.exp(exponents.clip(-MOST_TILT, MOST_TILT))
        masses /= masses.sum()
    levels = np.cumsum([0, *masses[len(atoms) :]])[: len(knots)]
    return marginal.reweighted(masses[: len(atoms)], levels)


def _factors(counts: Floats, widths: Floats) -> Floats:
    """What to multiply each segment's count by. The total stays the same."""
    factors, usable = np.ones(len(counts)), (counts > 0.5) & (widths > 0)
    if usable.sum() >= MIN_SEGMENTS:
        log_densities = np.log(counts[usable]) - np.log(widths[usable])
        factors[usable] = np.exp(_denoised(log_densities, counts[usable]) - log_densities)
    if (changed := factors != 1).any():
        factors[changed] *= counts[changed].sum() / (counts * factors)[changed].sum()
    return factors


def _denoised(values: Floats, counts: Floats) -> Floats:
    """Smooth values that have variances 1 / count, unless no bandwidth lowers Mallows' Cp."""
    # Weight by the lesser of a count and its local median, so a spike's neighbours are not suspect.
    least = np.minimum(counts, _running_median(counts))
    suspect = least * (values - _running_median(values)) ** 2 > SPIKE_THRESHOLD
    best, least_risk = values, 2.0 * len(values)
    for bandwidth in BANDWIDTHS:
        fit, leverages = _local_linear(values, np.where(suspect, 1e-6, least), bandwidth)
        errors = counts * (values - fit) ** 2
        risk = errors[~suspect].sum() + 2 * leverages[~suspect].sum() + 2 * suspect.sum()
        if risk < least_risk:
            best, least_risk = np.where(errors > SPIKE_THRESHOLD, values, fit), risk
    return best


def _running_median(values: Floats) -> Floats:
    return np.median(sliding_window_view(np.pad(values, 2, "edge"), 5), axis=1)


def _local_linear(values: Floats, weights: Floats, bandwidth: float) -> tuple[Floats, Floats]:
    """Return the local linear fit with a Gaussian kernel, and the leverage, at each index."""
    reach = int(3 * bandwidth) + 1
    offsets = np.arange(-reach, reach + 1)
    kernel = np.exp(-((offsets / bandwidth) ** 2) / 2)

    def moment(terms: Floats, power: int) -> Floats:
        return np.convolve(terms, kernel * offsets**power)[reach:-reach]

    s0, s1, s2 = (moment(weights, power) for power in range(3))
    t0, t1 = (moment(weights * values, power) for power in range(2))
    determinant = s0 * s2 - s1**2 + 1e-300
    return (s2 * t0 - s1 * t1) / determinant, weights * s2 / determinant
