"""From a hidden vector to a column's distribution. Tensors are (column, output, row)."""

from dataclasses import dataclass
from types import EllipsisType
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor, nn
from torch.nn.functional import hardtanh

from lookalike.models.autoregressive.axis import HEAVIEST, OUTPUT_BINS, Axis
from lookalike.models.autoregressive.structure import Structure
from lookalike.models.devices import constant
from lookalike.summaries import Shares

BUMPS = 10
PRECISIONS = -3, 7  # the range of a bump's log precision
LOGITS = -60, 60
NEVER = -1e4  # the logit of padding


def _logits(shares: np.ndarray) -> np.ndarray:
    return np.where(shares > 0, np.log(shares.clip(1e-30)), NEVER)


class OneHead(NamedTuple):
    """One column's outputs, without padding, as `weight @ hidden + bias`.

    The first of a number's are its bumps' centres, to which `slopes @ scores` is added. The last of
    a category with an echo is the bonus of the echoed level.
    """

    weight: Tensor
    bias: Tensor
    slopes: Tensor = torch.empty(0)


class LinearHead(nn.Module):
    """Outputs `start + gain * (weight @ hidden + bias)`, with weights that start at zero."""

    def __init__(self, start: np.ndarray, gain: np.ndarray, width: int) -> None:
        super().__init__()
        self.start, self.gain = constant(start[..., None]), constant(gain[..., None])
        self.weight = nn.Parameter(torch.zeros(*start.shape, width))
        self.bias = nn.Parameter(torch.zeros(*start.shape, 1))

    def folded(self, at: int | EllipsisType = ...) -> tuple[Tensor, Tensor]:
        """That of all columns or of one, as a plain weight and bias."""
        gain = self.gain[at]
        return gain * self.weight[at], torch.addcmul(self.start[at], gain, self.bias[at])

    def forward(self, hidden: Tensor) -> Tensor:
        """From hidden vectors (column, row, width)."""
        weight, bias = self.folded()
        return (weight.to(hidden.dtype) @ hidden.mT).float().add_(bias)


class CategoryHead(LinearHead):
    """Logits that start at the shares of the levels. A column may favour its echo's level."""

    def __init__(self, categories: list[Shares], width: int, echoes: bool) -> None:
        shares = np.zeros((len(categories), max(len(category.shares) for category in categories)))
        for row, category in zip(shares, categories, strict=True):
            row[: len(category.shares)] = category.shares
        super().__init__(_logits(shares), np.ones_like(shares), width)
        self.sizes = [len(category.shares) for category in categories]
        one_each = np.ones((len(categories), 1))
        self.echo = LinearHead(0 * one_each, 3 * one_each, width) if echoes else None

    def logits(self, hidden: Tensor, echoes: Tensor) -> Tensor:
        """Given the columns' codes (column, row) in the row before."""
        logits = self(hidden)
        if self.echo:
            levels = torch.arange(logits.shape[1], device=echoes.device)[:, None]
            logits = logits + (levels == echoes[:, None]) * self.echo(hidden)
        return logits

    def of(self, place: int) -> OneHead:
        """That of one of its columns."""
        parts = [[part[: self.sizes[place]] for part in self.folded(place)]]
        parts += [list(self.echo.folded(place))] if self.echo else []
        return OneHead(*(torch.cat(own) for own in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Mixture:
    """Weights of the bumps and copies, those of the cells, and where each bump lies."""

    weights: Tensor
    cells: Tensor
    centres: Tensor
    precisions: Tensor


class NumberHead(nn.Module):
    """A number's distribution as a mixture of three sorts of part.

    - Bumps: logistic distributions over its normal score. Most are centred on a line through its
      predictors, and one on the value of each of its sources, for "about the same as".
    - Copies: exactly the value of a source.
    - Cells: one of its own values, or an even draw from one bin of its axis.
    """

    def __init__(self, axes: list[Axis], structure: Structure, width: int) -> None:
        super().__init__()
        count, self.sources = structure.sources.shape
        self.bumps = BUMPS + self.sources
        self.first_cell = self.bumps + self.sources
        spreads = structure.spreads[:, None]

        # At the start the bumps together are about as wide as the regression's residuals.
        offsets = np.zeros((count, self.bumps))
        offsets[:, :BUMPS] = 0.72 * spreads * ndtri((np.arange(BUMPS) + 0.5) / BUMPS)
        log_precisions = np.full((count, self.bumps), 2.5)
        log_precisions[:, :BUMPS] = -np.log(0.4 * spreads)
        shares = np.zeros((count, self.first_cell + max(axis.cell_count for axis in axes)))
        for row, axis, copy_shares in zip(shares, axes, structure.copy_shares, strict=True):
            row[: self.first_cell + axis.cell_count] = _starting_shares(axis, copy_shares)
        start = np.hstack([offsets, log_precisions, _logits(shares)])

        gain = np.ones_like(start)
        gain[:, :BUMPS] = 0.55 * spreads
        gain[:, BUMPS : self.bumps] = 0.1
        gain[:, self.bumps : 2 * self.bumps] = 0.5
        gain[:, 2 * self.bumps + self.first_cell :] = 0.3  # cells memorise most readily
        self.linear = LinearHead(start, gain, width)

        self.slopes = constant(structure.slopes)
        self.intercepts = constant(structure.intercepts[:, None, None])
        self.predictors = constant(structure.predictors.clip(0), torch.int64)
        # Each bump learns its own tilt of the line, along the predictors.
        self.tilts = nn.Parameter(torch.zeros(count, BUMPS, self.predictors.shape[1]))
        self.tilt_gain = constant((0.17 * spreads * (structure.predictors >= 0))[:, None])

    def forward(self, hidden: Tensor, scores: Tensor, anchors: Tensor) -> Mixture:
        """Given all numbers' scores (number, row) and the anchors of each column's sources."""
        sizes = [self.bumps, self.bumps, self.first_cell]
        (weight, cell_weight), (bias, cell_bias) = (
            part.tensor_split([sum(sizes)], dim=1) for part in self.linear.folded()
        )
        outputs = (weight.to(hidden.dtype) @ hidden.mT).float().add_(bias)
        offsets, log_precisions, logits = outputs.split(sizes, dim=1)
        # The cells are many, and stay in the precision of the product.
        cells = (cell_weight.to(hidden.dtype) @ hidden.mT).add_(cell_bias.to(hidden.dtype))
        line = self.intercepts + (self.slopes @ scores)[:, None]
        lines = torch.baddbmm(line, self.tilt_gain * self.tilts, scores[self.predictors])
        centres = offsets + torch.cat([lines, anchors], dim=1)
        # `hardtanh` clamps, and has a much quicker gradient than `clamp`.
        weights, cells = (hardtanh(part, *LOGITS).exp() for part in (logits, cells))
        return Mixture(weights, cells, centres, hardtanh(log_precisions, *PRECISIONS).exp())

    def of(self, index: int, sources: int, cells: int) -> OneHead:
        """That of one column, which has so many sources and cells."""
        starts = np.cumsum([0, self.bumps, self.bumps, self.bumps, self.sources])
        sizes = [*[BUMPS + sources] * 3, sources, cells]
        used = np.concatenate(
            [start + np.arange(size) for start, size in zip(starts, sizes, strict=True)]
        )
        weight, bias = (part[used] for part in self.linear.folded(index))
        bias[:BUMPS] += self.intercepts[index]
        slopes = self.slopes[index].repeat(BUMPS, 1)
        slopes.index_add_(1, self.predictors[index], self.tilt_gain[index] * self.tilts[index])
        return OneHead(weight, bias, slopes)


def _starting_shares(axis: Axis, copy_shares: np.ndarray) -> np.ndarray:
    """Own values start with what the axis leaves out of their mass, and bumps with most else."""
    own = np.maximum(axis.own_shares - HEAVIEST, 0.1 * axis.own_shares)
    own[len(axis.atoms) :] = axis.own_shares[len(axis.atoms) :]  # missing
    rest = max(1 - own.sum(), 0.05)
    bumps = np.r_[np.ones(BUMPS), copy_shares > 0] * rest / BUMPS
    bins = np.full(OUTPUT_BINS * axis.has_bins, 0.02 * rest / OUTPUT_BINS)
    return np.concatenate([bumps, copy_shares, own, bins])
