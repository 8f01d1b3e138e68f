"""The network, and the likelihood that it is trained on."""

from itertools import groupby

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor, nn
from torch.nn import functional

from lookalike.models.autoregressive.axis import COSINES, INPUT_BINS, OUTPUT_BINS, Axis
from lookalike.models.autoregressive.heads import CategoryHead, NumberHead, OneHead
from lookalike.models.autoregressive.structure import Structure
from lookalike.models.base import Block, Domain
from lookalike.models.devices import constant, matrix_precision
from lookalike.models.trainer import Batch, Learner
from lookalike.summaries import MIN_PEOPLE

LAYERS = 2
EMBEDDING_GAIN = 5
HEAD_SIZES = (8, 48)  # columns with up to so many categories share a padded head
POINT = 1e-4  # the length on the axis that is assumed for a value without a grid
FLOOR = 1e-10  # keeps one outlying cell from dominating the loss


class Network(Learner):
    """Scores all columns at once, as tensors of shape (column, row, width).

    A column's input is a weighted sum of the embeddings of the columns before it. Two hidden
    layers, which all columns share except for the biases, turn the sum into a hidden vector for the
    column's head. The sharing lets a small table be learned without being memorised.

    Columns are numbered categorical first, unlike in a `Block`. Within each kind, the drawn columns
    come before the context's.
    """

    def __init__(
        self,
        domain: Domain,
        axes: list[Axis],
        structure: Structure,
        width: int,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self.axes, self.structure = axes, structure
        # A value is scored by the mean density over at least this much of its axis, so nothing
        # is gained by a peak at what fewer than five people have.
        self.shortest = max(1e-3, MIN_PEOPLE / domain.rows)
        sizes, drawn = domain.whole.sizes, len(domain.numbers)
        inputs = INPUT_BINS + max([1, *(len(axis.points) for axis in axes)])
        self.first_inputs = np.cumsum([0, *sizes, *[inputs] * len(axes)])[:-1]
        columns = len(self.first_inputs)

        def random(*shape: int, deviation: float = 0.05) -> nn.Parameter:
            values = torch.tensor(rng.normal(0, deviation, shape), dtype=torch.float32)
            return nn.Parameter(values, requires_grad=values.numel() > 0)

        basis = np.zeros((len(axes), inputs, COSINES + 2))
        atom_scale = np.zeros((len(axes), inputs - INPUT_BINS, 1))
        for index, axis in enumerate(axes):
            gains = np.r_[1, 1, structure.gains[index]]
            basis[index, : INPUT_BINS + len(axis.atoms)] = axis.basis() * gains
            # A free embedding would let a rare value memorise its rows, so it is scaled down.
            atom_scale[index, : len(axis.points), 0] = np.minimum((8 * axis.point_shares) ** 2, 1)
            atom_scale[index, len(axis.atoms) : len(axis.points)] = 1
        self.basis, self.atom_scale = constant(basis), constant(atom_scale)
        self.attention_prior = constant(structure.attention_prior)
        self.sources = [sources[sources >= 0] for sources in structure.sources]
        self.level_embeddings = random(sum(sizes), width)
        self.basis_embeddings = random(len(axes), COSINES + 2, width)
        self.own_embeddings = random(*atom_scale.shape[:2], width)
        self.attention = nn.Parameter(torch.zeros(columns, columns, dtype=torch.float32))
        self.layers = random(LAYERS, width, width, deviation=width**-0.5)
        self.biases = random(LAYERS, columns, 1, width)

        by_size = sorted(range(len(domain.sizes)), key=sizes.__getitem__)
        alike = groupby(by_size, lambda column: np.searchsorted(HEAD_SIZES, sizes[column]))
        self.groups = [list(group) for _, group in alike]
        self.heads = [
            CategoryHead([domain.categories[i] for i in group], width, domain.has_lag_features)
            for group in self.groups
        ]
        self.category_heads = nn.ModuleList(self.heads)
        self.number_head = NumberHead(axes[:drawn], structure, width) if drawn else None
        self.head_order = [*by_size, *range(len(sizes), len(sizes) + drawn)]
        self.first_lag = len(domain.sizes) * domain.has_lag_features

    def embeddings(self, dtype: torch.dtype = torch.float32) -> Tensor:
        """Return the embedding table: every category, and then every input of every number.

        The first layer is linear, so it is applied once to the table and not to each cell.
        """
        first = EMBEDDING_GAIN * self.layers[0]
        smooth = self.basis.to(dtype) @ (self.basis_embeddings @ first).to(dtype)
        own = (self.atom_scale * self.own_embeddings @ first).to(dtype)
        own = functional.pad(own, (0, 0, INPUT_BINS, 0))
        return torch.cat([(self.level_embeddings @ first).to(dtype), (smooth + own).flatten(0, 1)])

    def mixing(self) -> Tensor:
        """Return the attention weights (column, earlier column) of the sums of embeddings."""
        return self.attention_prior * (1 + self.attention)

    @staticmethod
    def hidden(summed: Tensor, layer: Tensor, first_bias: Tensor, second_bias: Tensor) -> Tensor:
        """Apply the two hidden layers, of which the second is residual, to summed embeddings."""
        x = functional.silu(summed + first_bias)
        return functional.silu((x @ layer).add_(second_bias)).add_(x)

    def head_of(self, column: int) -> OneHead:
        """Extract the head of a drawn column."""
        if self.number_head and (index := column - len(self.first_inputs) + len(self.axes)) >= 0:
            return self.number_head.of(index, len(self.sources[index]), self.axes[index].cell_count)
        head, place = self.category_head(column)
        return head.of(place)

    def category_head(self, column: int) -> tuple[CategoryHead, int]:
        """Return the head that a categorical column shares, and the column's place in it."""
        pairs = zip(self.heads, self.groups, strict=True)
        return next((head, group.index(column)) for head, group in pairs if column in group)

    def prepare(self, block: Block) -> Batch:
        """Return each row's codes, normal scores and targets.

        The codes are every column's input and then each drawn number's cell. The targets are what
        `_number_losses` needs to know of each drawn number.
        """
        drawn, block = len(block.numbers), block.whole
        inputs, cells, scores = list(block.codes), [], []
        target_count = 4 + 2 * self.structure.sources.shape[1]
        targets = np.zeros((drawn, target_count, len(block)), dtype=np.float32)
        for index, (axis, values) in enumerate(zip(self.axes, block.numbers, strict=True)):
            at = axis.place(values)
            inputs.append(at.inputs)
            scores.append(at.scores)
            if index >= drawn:
                continue
            sources = self.structure.sources[index]
            middle, length = (at.lower + at.upper) / 2, at.upper - at.lower
            mass = np.where(np.isnan(values), 0, np.maximum(length, POINT))
            scored = np.maximum(length, self.shortest)
            ends = ndtri((middle + np.array([[-0.5], [0.5]]) * scored).clip(1e-12, 1 - 1e-12))
            within_cell = np.where(at.point < 0, np.minimum(mass * OUTPUT_BINS, 1), 1)
            anchors = axis.anchors(block.numbers[sources]) * (sources >= 0)[:, None]
            copies = (block.numbers[sources] == values) & (sources >= 0)[:, None]
            targets[index] = [*ends, mass / scored, within_cell, *anchors, *copies]
            in_bin = len(axis.points) + Axis.bin(middle, OUTPUT_BINS)
            cells.append(np.where(at.point < 0, in_bin, at.point))
        codes = np.array([*inputs, *cells], dtype=np.int32)
        arrays = codes, np.array(scores, dtype=np.float32).reshape(len(scores), len(block)), targets
        return [torch.from_numpy(np.moveaxis(array, -1, 0).copy()) for array in arrays]

    def losses(self, batch: Batch) -> Tensor:
        codes, targets = batch[0].T.long(), batch[2].permute(1, 2, 0).contiguous()
        inputs, cells = codes.split([len(self.first_inputs), len(targets)])
        precision = matrix_precision(codes.device)
        table_rows = inputs + codes.new_tensor(self.first_inputs)[:, None]
        embedded = functional.embedding(table_rows, self.embeddings(precision))
        summed = self.mixing()[self.head_order].to(precision) @ embedded.flatten(1)
        layer, biases = self.layers[1].to(precision), self.biases[:, self.head_order].to(precision)
        hidden = self.hidden(summed.view(-1, *embedded.shape[1:]), layer, *biases)
        *parts, number_part = hidden.split([*map(len, self.groups), len(targets)])
        losses = [
            functional.cross_entropy(
                head.logits(part, inputs[self.first_lag :][group]), inputs[group], reduction="none"
            )
            for head, group, part in zip(self.heads, self.groups, parts, strict=True)
        ]
        if self.number_head:
            losses.append(_number_losses(self.number_head, number_part, batch[1].T, cells, targets))
        return torch.cat(losses).sum(dim=0)


def _number_losses(
    head: NumberHead, hidden: Tensor, scores: Tensor, cells: Tensor, targets: Tensor
) -> Tensor:
    """Return -log of each value's probability, summed over components, copies and its cell."""
    sizes = [1] * 4 + [head.sources] * 2
    lower, upper, share, within_cell, anchors, copies = targets.split(sizes, dim=1)
    mixture = head(hidden, scores, anchors)
    lower, upper = ((end - mixture.centres) * mixture.precisions for end in (lower, upper))
    # Mirrored into the lower tail, the difference of two sigmoids keeps its precision.
    side = torch.copysign(share.new_ones(()), -lower.detach() - upper.detach())
    components = ((side * upper).sigmoid() - (side * lower).sigmoid()) * (side * share)
    in_cell = mixture.cells.gather(1, cells[:, None]) * within_cell
    chances = (mixture.weights * torch.cat([components, copies], dim=1)).sum(dim=1) + in_cell[:, 0]
    total = mixture.weights.sum(dim=1) + mixture.cells.sum(dim=1)
    return -(chances / total + FLOOR).log()
