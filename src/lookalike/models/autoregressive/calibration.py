"""Small corrections, made once after training, that give each column its real distribution."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from lookalike.models.autoregressive.axis import Axis
from lookalike.models.autoregressive.heads import PRECISIONS
from lookalike.summaries import Floats, Integers

ROUNDS = 4
DRAWS = 2  # from each bump of each row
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
        """That which changes nothing."""
        return cls(np.zeros(1, dtype=np.float32), np.array([0.0, 1.0]), np.array([0.0, 1.0]))

    @classmethod
    def of_category(cls, weights: np.ndarray, shares: Floats) -> Self:
        """Rake the weights (level, row) until their mean probabilities are the shares."""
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
        """Rake the own values, then bend the axis so that bumps and bins supply what is left.

        Arrays are (part, row). `copied` holds the sources' values.
        """
        weights, bumps = weights / weights.sum(axis=0) + 1e-12, len(centres)
        first_own = bumps + len(copied)
        first_bin = first_own + len(axis.own)
        # Masses are counted in the spans between edges: the real ones, and those of each part.
        edges, atom_spans, real = _real_spans(axis)
        copy_spans = [_spans(axis, values, edges) for values in copied]
        bump_shape = np.diff(
            np.interp(edges, *_bumps_below(centres, log_precisions, weights[:bumps], rng))
        )
        scales = np.ones(len(weights))
        for _ in range(ROUNDS):
            totals, means = _rescaled(weights, scales)
            own, bins_below = means[first_own:first_bin], np.cumsum([0, *means[first_bin:]])
            from_bins = np.interp(edges, np.linspace(0, 1, len(bins_below)), bins_below)
            spread = bump_shape * means[:bumps].sum() + np.diff(from_bins)
            fixed = np.zeros(len(real))
            for spans, weight in zip(copy_spans, weights[bumps:first_own], strict=True):
                fixed += np.bincount(spans, weight / totals, len(edges))[:-1] / len(totals)
            fixed[atom_spans] += own[: len(axis.atoms)]
            reached = np.append((fixed + spread)[atom_spans], own[len(axis.atoms) :])
            used, scales = scales, scales.copy()
            scales[first_own:first_bin] *= (axis.own_shares / reached).clip(0.2, 5)

        wanted = np.cumsum(np.append(0, (real - fixed).clip(0) + 1e-9))
        drawn = np.cumsum(np.append(0, spread.clip(0) + 1e-9))
        levels = np.unique(np.append(drawn / drawn[-1], wanted / wanted[-1]))
        return cls(
            np.log(used, dtype=np.float32),
            *(np.interp(levels, c / c[-1], edges) for c in (drawn, wanted)),
        )


def _rescaled(weights: np.ndarray, scales: Floats) -> tuple[Floats, Floats]:
    """Each row's sum of scaled weights, and each part's mean probability once divided by that.

    Unlike `@`, `einsum` starts no threads of its own.
    """
    totals = np.einsum("p,pr->r", scales.astype(np.float32), weights)
    return totals, scales * np.einsum("pr,r->p", weights, 1 / totals) / len(totals)


def _real_spans(axis: Axis) -> tuple[Floats, Integers, Floats]:
    """Edges along the axis, the span that each own atom fills, and the real mass of every span."""
    starts, ends = axis.line.interval(axis.atoms)
    in_an_atom = (GRID[:, None] > starts - 1e-9) & (GRID[:, None] < ends + 1e-9)
    edges = np.unique(np.r_[GRID[~in_an_atom.any(axis=1)], starts, ends].round(9).clip(0, 1))
    atom_spans = np.searchsorted(edges, (starts + ends) / 2) - 1
    real = np.diff(edges)
    real[atom_spans] = 0
    real *= (1 - axis.own_shares.sum()) / max(real.sum(), 1e-9)
    real[atom_spans] = axis.own_shares[: len(axis.atoms)]
    return edges, atom_spans, real


def _spans(axis: Axis, values: Floats, edges: Floats) -> np.ndarray:
    """The span that each value lies in, or one past the last for a missing value."""
    at = axis.place(values)
    spans = (np.searchsorted(edges, (at.lower + at.upper) / 2) - 1).clip(0, len(edges) - 2)
    return np.where(np.isnan(values), len(edges) - 1, spans)


def _bumps_below(
    centres: np.ndarray, log_precisions: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Points on the axis, and the share of all bumps' mass below each, from stratified draws."""
    spreads, mass = np.exp(-log_precisions.clip(*PRECISIONS)), np.zeros(len(SCORES) + 1)
    shifts, spacing = rng.random(weights.shape, dtype=np.float32), float(SCORES[1] - SCORES[0])
    for stratum in range(DRAWS):
        uniforms = ((stratum + shifts) / DRAWS).clip(1e-6, 1 - 1e-6)
        drawn = centres + np.log(uniforms / (1 - uniforms)) * spreads
        slots = ((drawn - float(SCORES[0])) / spacing + 1).clip(0, len(SCORES)).astype(np.int64)
        mass += np.bincount(slots.ravel(), weights.ravel(), len(mass))
    return np.r_[0, ndtr(SCORES), 1], np.r_[0, np.cumsum(mass) / np.sum(mass)]
