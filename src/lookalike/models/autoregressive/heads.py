"""From a hidden vector to a column's distribution. Tensors are (column, output, row)."""

from dataclasses import dataclass
from types import EllipsisType
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor, nn
from torch.nn.functional import hardtanh

from lookalike.models.autoregressive.axis import MAX_VALUE_LENGTH, OUTPUT_BINS, Axis
from lookalike.models.autoregressive.structure import Structure
from lookalike.models.devices import constant
from lookalike.summaries import Shares

COMPONENTS = 10  # logistic components of a number, besides one for each source
PRECISIONS = -3, 7  # the range of a component's log precision
LOGITS = -60, 60
NEVER = -1e4  # the logit of padding


def _logits(shares: np.ndarray) -> np.ndarray:
    return np.where(shares > 0, np.log(shares.clip(1e-30)), NEVER)


class OneHead(NamedTuple):
    """One column's outputs, without padding, as `weight @ hidden + bias`.

    A number's first outputs are its components' centres, to which `slopes @ scores` is added. With
    lag features, a categorical column's last output is a bonus for the previous row's category.
    """

    weight: Tensor
    bias: Tensor
    slopes: Tensor = torch.empty(0, dtype=torch.float32)


class LinearHead(nn.Module):
    """Outputs `start + gain * (weight @ hidden + bias)`, with weights that start at zero."""

    def __init__(self, start: np.ndarray, gain: np.ndarray, width: int) -> None:
        super().__init__()
        self.start, self.gain = constant(start[..., None]), constant(gain[..., None])
        self.weight = nn.Parameter(torch.zeros(*start.shape, width, dtype=torch.float32))
        self.bias = nn.Parameter(torch.zeros(*start.shape, 1, dtype=torch.float32))

    def folded(self, at: int | EllipsisType = ...) -> tuple[Tensor, Tensor]:
        """Fold `start` and `gain` into a plain weight and bias, for all columns or for one."""
        gain = self.gain[at]
        return gain * self.weight[at], torch.addcmul(self.start[at], gain, self.bias[at])

    def forward(self, hidden: Tensor) -> Tensor:
        """Compute the outputs from hidden vectors (column, row, width)."""
        weight, bias = self.folded()
        return (weight.to(hidden.dtype) @ hidden.mT).float().add_(bias)


class CategoryHead(LinearHead):
    """Logits for several categorical columns, which start at the marginal shares.

    With lag features, the head `echo` adds a bonus to the logit of the previous row's category.
    """

    def __init__(self, categories: list[Shares], width: int, has_lag_features: bool) -> None:
        shares = np.zeros((len(categories), max(len(category.shares) for category in categories)))
        for row, category in zip(shares, categories, strict=True):
            row[: len(category.shares)] = category.shares
        super().__init__(_logits(shares), np.ones_like(shares), width)
        self.sizes = [len(category.shares) for category in categories]
        one_each = np.ones((len(categories), 1))
        self.echo = LinearHead(0 * one_each, 3 * one_each, width) if has_lag_features else None

    def logits(self, hidden: Tensor, previous_codes: Tensor) -> Tensor:
        """Compute the logits. `previous_codes` (column, row) is used only with lag features."""
        logits = self(hidden)
        if self.echo:
            codes = torch.arange(logits.shape[1], device=previous_codes.device)[:, None]
            logits = logits + (codes == previous_codes[:, None]) * self.echo(hidden)
        return logits

    def of(self, place: int) -> OneHead:
        """Extract the head of the column at this place in the group."""
        parts = [[part[: self.sizes[place]] for part in self.folded(place)]]
        parts += [list(self.echo.folded(place))] if self.echo else []
        return OneHead(*(torch.cat(own) for own in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Mixture:
    """The weights of the components and copies, the cells' weights, and the components' shapes."""

    weights: Tensor
    cells: Tensor
    centres: Tensor
    precisions: Tensor


class NumberHead(nn.Module):
    """A number's distribution as a mixture of three kinds of part.

    - Components: logistic distributions over the normal score. Most are centred on a regression
      line through the predictors, and one on the value of each source (see `Structure`).
    - Copies: exactly the value of a source.
    - Cells: a point mass, or a uniform draw from one bin of the `Axis`.

    The initial values and the gains, which scale how fast each output learns, are judgements that
    trade the speed of learning against memorising.
    """

    def __init__(self, axes: list[Axis], structure: Structure, width: int) -> None:
        super().__init__()
        count, self.sources = structure.sources.shape
        self.components = COMPONENTS + self.sources
        self.first_cell = self.components + self.sources
        spreads = structure.spreads[:, None]

        # At the start the components together are about as wide as the regression's residuals.
        offsets = np.zeros((count, self.components))
        offsets[:, :COMPONENTS] = 0.72 * spreads * ndtri((np.arange(COMPONENTS) + 0.5) / COMPONENTS)
        log_precisions = np.full((count, self.components), 2.5)
        log_precisions[:, :COMPONENTS] = -np.log(0.4 * spreads)
        shares = np.zeros((count, self.first_cell + max(axis.cell_count for axis in axes)))
        for row, axis, copy_shares in zip(shares, axes, structure.copy_shares, strict=True):
            row[: self.first_cell + axis.cell_count] = _starting_shares(axis, copy_shares)
        start = np.hstack([offsets, log_precisions, _logits(shares)])

        gain = np.ones_like(start)
        gain[:, :COMPONENTS] = 0.55 * spreads
        gain[:, COMPONENTS : self.components] = 0.1
        gain[:, self.components : 2 * self.components] = 0.5
        gain[:, 2 * self.components + self.first_cell :] = 0.3  # cells memorise most readily
        self.linear = LinearHead(start, gain, width)

        self.slopes = constant(structure.slopes)
        self.intercepts = constant(structure.intercepts[:, None, None])
        self.predictors = constant(structure.predictors.clip(0), torch.int64)
        # Each component learns its own change to the slopes of the predictors.
        self.tilts = nn.Parameter(
            torch.zeros(count, COMPONENTS, self.predictors.shape[1], dtype=torch.float32)
        )
        self.tilt_gain = constant((0.17 * spreads * (structure.predictors >= 0))[:, None])

    def forward(self, hidden: Tensor, scores: Tensor, anchors: Tensor) -> Mixture:
        """Compute the mixtures, given all scores (number, row) and the sources' `Axis.anchors`."""
        sizes = [self.components, self.components, self.first_cell]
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
        """Extract the head of one column, which has the given numbers of sources and cells."""
        starts = np.cumsum([0, self.components, self.components, self.components, self.sources])
        sizes = [*[COMPONENTS + sources] * 3, sources, cells]
        spans = zip(starts, sizes, strict=True)
        used = np.concatenate([start + np.arange(size) for start, size in spans])
        weight, bias = (part[used] for part in self.linear.folded(index))
        bias[:COMPONENTS] += self.intercepts[index]
        slopes = self.slopes[index].repeat(COMPONENTS, 1)
        slopes.index_add_(1, self.predictors[index], self.tilt_gain[index] * self.tilts[index])
        return OneHead(weight, bias, slopes)


def _starting_shares(axis: Axis, copy_shares: np.ndarray) -> np.ndarray:
    """Return the initial weight of each part.

    A point mass gets the share that the axis leaves out. The components get most of the rest.
    """
    own = np.maximum(axis.point_shares - MAX_VALUE_LENGTH, 0.1 * axis.point_shares)
    own[len(axis.atoms) :] = axis.point_shares[len(axis.atoms) :]  # missing
    rest = max(1 - own.sum(), 0.05)
    components = np.r_[np.ones(COMPONENTS), copy_shares > 0] * rest / COMPONENTS
    bins = np.full(OUTPUT_BINS * axis.has_bins, 0.02 * rest / OUTPUT_BINS)
    return np.concatenate([components, copy_shares, own, bins])
