"""The distribution of one column in each of some rows, given their earlier columns."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import ndtri
from torch import Tensor

from lookalike.models.autoregressive.axis import OUTPUT_BINS, Axis
from lookalike.models.autoregressive.calibration import Correction
from lookalike.models.autoregressive.heads import Mixture
from lookalike.models.resampling import stratified
from lookalike.summaries import Floats, Integers, Wish
from lookalike.summaries.marginal import NEARBY


def corrected(logits: Tensor, correction: Correction) -> Tensor:
    """The chance of each part, as (part, row)."""
    return (logits + torch.from_numpy(correction.shifts).float()[:, None]).softmax(dim=0)


@dataclass(frozen=True)
class LevelLaw:
    """A category: the chance of each level."""

    chances: Tensor

    def draw(self, rng: np.random.Generator) -> Integers:
        """One level for each row."""
        return _choose(self.chances, rng)

    def parts_within(self, wish: Wish) -> NDArray[np.bool_]:
        """The levels that it allows."""
        return np.asarray(wish.levels)

    def probability(self, codes: Integers) -> Floats:
        """That of each row's level."""
        return self.chances.numpy()[codes, np.arange(len(codes))].astype(float)


@dataclass(frozen=True)
class NumberLaw:
    """A number: the chances of its bumps, of copies of its sources, of own values and of bins."""

    chances: Tensor
    axis: Axis
    mixture: Mixture
    correction: Correction
    copied: Floats  # the sources' values, as (source, row)

    def draw(self, rng: np.random.Generator) -> Floats:
        """One value for each row."""
        axis, correction, bumps = self.axis, self.correction, self.mixture.centres.shape[1]
        part = _choose(self.chances, rng)
        uniforms, cell = stratified(len(part), rng), part - bumps - len(self.copied)
        bump = torch.from_numpy(part.clip(max=bumps - 1))[None]
        centre, precision = (
            t[0].gather(0, bump)[0] for t in (self.mixture.centres, self.mixture.precisions)
        )
        in_bump = torch.special.ndtr(centre + torch.from_numpy(uniforms).logit() / precision)
        in_bin = (cell - len(axis.own) + uniforms) / OUTPUT_BINS
        position = np.where(cell < len(axis.own), in_bump.numpy(), in_bin)
        position = np.interp(position, correction.drawn, correction.wanted).clip(1e-9, 1 - 1e-9)
        values = axis.marginal.rounded(axis.line.quantile(position), rng.random(len(part)))
        is_own = (cell >= 0) & (cell < len(axis.own))
        values[is_own] = axis.own[cell[is_own]]
        for source, source_values in enumerate(self.copied):
            is_copy = (part == bumps + source) & ~np.isnan(source_values)
            values[is_copy] = axis.marginal.nearest(source_values[is_copy])
        return values

    def parts_within(self, wish: Wish) -> NDArray[np.bool_]:
        """The parts that may meet it: all but the own values that do not."""
        parts, first = (
            np.ones(len(self.chances), dtype=bool),
            self.mixture.centres.shape[1] + len(self.copied),
        )
        parts[first : first + len(self.axis.own)] = wish.is_met(self.axis.own)
        return parts

    def probability(self, values: Floats) -> Floats:
        """That `draw` gives each value, before it rounds some further; off a grid, its density."""
        axis, at = self.axis, self.axis.place(values)
        sizes = np.cumsum([self.mixture.centres.shape[1], len(self.copied), len(axis.own)])
        bumps, copies, own, bins = np.split(self.chances.double().numpy(), sizes)
        bumps[-1] += (copies * np.isnan(self.copied)).sum(axis=0)  # with nothing to copy
        ends, unit = np.array([at.lower, at.upper]), np.ones(len(values))
        if not axis.marginal.step:
            reach, is_spread = (
                NEARBY * axis.marginal.moments[1],
                (at.lower == at.upper) & ~np.isnan(values),
            )
            around = axis.line.interval(values[is_spread] + np.array([[-reach], [reach]]))[0]
            ends[:, is_spread], unit[is_spread] = around, 2 * reach
        ends = np.interp(ends, self.correction.wanted, self.correction.drawn)[:, None]
        standard = (torch.from_numpy(ndtri(ends)) - self.mixture.centres) * self.mixture.precisions
        below = standard.sigmoid_().mul_(torch.from_numpy(bumps)).sum(dim=1).numpy()
        below += (bins * (ends * OUTPUT_BINS - np.arange(len(bins))[:, None]).clip(0, 1)).sum(
            axis=1
        )
        exactly = (copies * (axis.marginal.nearest(self.copied) == values)).sum(axis=0)
        exactly += (own * (np.arange(len(own))[:, None] == at.own)).sum(axis=0)
        return (below[1] - below[0]) / unit + exactly


def _choose(chances: Tensor, rng: np.random.Generator) -> Integers:
    """One part for each row of chances (part, row), by inverting their running sum."""
    below = torch.ones(len(chances) - 1, len(chances)).tril() @ chances
    uniforms = torch.from_numpy(stratified(chances.shape[1], rng) * (1 - 1e-5)).float()
    chosen: Integers = below.le_(uniforms).sum(dim=0).long().numpy()
    return chosen
