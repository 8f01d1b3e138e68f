"""Corrections, fitted once after training, that match each column to its real marginal."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from lookalike.arrays import Floats, Integers
from lookalike.models.autoregressive.axis import Axis
from lookalike.models.autoregressive.heads import PRECISIONS

ROUNDS = 4  # of raking (iterative proportional fitting)
DRAWS = 2  # from each mixture component of each row
SCORES = np.linspace(-4, 4, 2_049)
GRID = np.concatenate([[0, 1], ndtr(np.linspace(-3.3, 3.3, 40)), np.arange(256) / 256])


@dataclass(frozen=True)
class Correction:
    """Shifts of a column's logits, and an increasing map of its axis from `drawn` to `wanted`."""

    shifts: Floats
    drawn: Floats
    wanted: Floats

    @classmethod
    def none(cls) -> Self:
        """The correction that changes nothing."""
        return cls(np.zeros(1, dtype=np.float32), np.array([0.0, 1.0]), np.array([0.0, 1.0]))

    @classmethod
    def of_category(cls, weights: np.ndarray, shares: Floats) -> Self:
        """Rake the weights (category, row) until their mean probabilities equal `shares`."""
        scales = np.ones(len(shares))
        for _ in range(2 * ROUNDS):
            _, means = _rescaled(weights, scales)
            scales *= shares / means
        return cls(np.log(scales, dtype=np.float32), np.zeros(0), np.zeros(0))

    @classmethod
    def of_number(
        cls,
        axis: Axis,
        weights: np.ndarray,
        centres: np.ndarray,
        log_precisions: np.ndarray,
        copied: Floats,
        rng: np.random.Generator,
    ) -> Self:
        """Rake the point masses, then warp the axis so that components and bins fit the rest.

        Arrays are (part, row), with the parts of `NumberHead`. `copied` holds the sources' values.
        """
        weights, components = weights / weights.sum(axis=0) + 1e-12, len(centres)
        first_point = components + len(copied)
        first_bin = first_point + len(axis.points)
        # Masses are counted in the spans between edges: the real ones, and those of each part.
        edges, atom_spans, real = _real_spans(axis)
        copy_spans = [_spans(axis, values, edges) for values in copied]
        mixture_cdf = _mixture_cdf(centres, log_precisions, weights[:components], rng)
        mixture_shape = np.diff(np.interp(edges, *mixture_cdf))
        scales = np.ones(len(weights))
        for _ in range(ROUNDS):
            totals, means = _rescaled(weights, scales)
            point_masses = means[first_point:first_bin]
            bins_below = np.cumsum([0, *means[first_bin:]])
            from_bins = np.interp(edges, np.linspace(0, 1, len(bins_below)), bins_below)
            spread = mixture_shape * means[:components].sum() + np.diff(from_bins)
            fixed = np.zeros(len(real))
            for spans, weight in zip(copy_spans, weights[components:first_point], strict=True):
                fixed += np.bincount(spans, weight / totals, len(edges))[:-1] / len(totals)
            fixed[atom_spans] += point_masses[: len(axis.atoms)]
            reached = np.append((fixed + spread)[atom_spans], point_masses[len(axis.atoms) :])
            used, scales = scales, scales.copy()
            scales[first_point:first_bin] *= (axis.point_shares / reached).clip(0.2, 5)

        wanted = np.cumsum(np.append(0, (real - fixed).clip(0) + 1e-9))
        drawn = np.cumsum(np.append(0, spread.clip(0) + 1e-9))
        cdf_values = np.unique(np.append(drawn / drawn[-1], wanted / wanted[-1]))
        warp = (np.interp(cdf_values, cdf / cdf[-1], edges) for cdf in (drawn, wanted))
        return cls(np.log(used, dtype=np.float32), *warp)


def _rescaled(weights: np.ndarray, scales: Floats) -> tuple[Floats, Floats]:
    """Return each row's sum of scaled weights, and each part's mean normalised probability.

    Unlike `@`, `einsum` starts no threads of its own.
    """
    totals = np.einsum("p,pr->r", scales.astype(np.float32), weights)
    return totals, scales * np.einsum("pr,r->p", weights, 1 / totals) / len(totals)


def _real_spans(axis: Axis) -> tuple[Floats, Integers, Floats]:
    """Cut the axis into spans. Return their edges, each atom's span and each span's real mass."""
    starts, ends = axis.line.interval(axis.atoms)
    in_an_atom = (GRID[:, None] > starts - 1e-9) & (GRID[:, None] < ends + 1e-9)
    edges = np.unique(np.r_[GRID[~in_an_atom.any(axis=1)], starts, ends].round(9).clip(0, 1))
    atom_spans = np.searchsorted(edges, (starts + ends) / 2) - 1
    real = np.diff(edges)
    real[atom_spans] = 0
    real *= (1 - axis.point_shares.sum()) / max(real.sum(), 1e-9)
    real[atom_spans] = axis.point_shares[: len(axis.atoms)]
    return edges, atom_spans, real


def _spans(axis: Axis, values: Floats, edges: Floats) -> np.ndarray:
    """The span that each value lies in, or one past the last for a missing value."""
    at = axis.place(values)
    spans = (np.searchsorted(edges, (at.lower + at.upper) / 2) - 1).clip(0, len(edges) - 2)
    return np.where(np.isnan(values), len(edges) - 1, spans)


def _mixture_cdf(
    centres: np.ndarray, log_precisions: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Estimate the CDF of all rows' components together, as (positions, probabilities)."""
    spreads, mass = np.exp(-log_precisions.clip(*PRECISIONS)), np.zeros(len(SCORES) + 1)
    shifts, spacing = rng.random(weights.shape, dtype=np.float32), float(SCORES[1] - SCORES[0])
    for stratum in range(DRAWS):
        uniforms = ((stratum + shifts) / DRAWS).clip(1e-6, 1 - 1e-6)
        drawn = centres + np.log(uniforms / (1 - uniforms)) * spreads
        slots = ((drawn - float(SCORES[0])) / spacing + 1).clip(0, len(SCORES)).astype(np.int64)
        mass += np.bincount(slots.ravel(), weights.ravel(), len(mass))
    return np.r_[0, ndtr(SCORES), 1], np.r_[0, np.cumsum(mass) / np.sum(mass)]
