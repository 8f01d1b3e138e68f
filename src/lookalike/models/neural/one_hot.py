"""The one-hot encodings of several categorical columns, along one axis."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from lookalike.models.devices import constant
from lookalike.models.neural.layers import Noise


class OneHotLayout(nn.Module):
    """Applies an operation to each column's slice of a tensor (category, row).

    Codes are (column, row). Columns of equal size lie together, so that one call serves them all.
    """

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__()
        counts, order = np.array(sizes, dtype=np.int64), np.argsort(sizes, kind="stable")
        self.total, self.order, self.sizes = sum(sizes), order, constant(counts[:, None])
        self.groups = np.column_stack(np.unique(counts, return_counts=True)).tolist()
        places = np.argsort(order)
        starts = (np.cumsum(counts[order]) - counts[order])[places]
        self.places = constant(places, torch.int64)
        self.starts = constant(starts[:, None], torch.int64)
        self.evenly = constant(1 / np.repeat(counts[order], counts[order])[:, None])

    def laid_out(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """Arrange each column's values, one for each category, along the axis."""
        return np.concatenate([[], *(values[category] for category in self.order)])[:, None]

    def one_hot(self, codes: Tensor) -> Tensor:
        """Return the one-hot encoding of codes."""
        return self.evenly.new_zeros(self.total, codes.shape[1]).scatter_(0, codes + self.starts, 1)

    def at(self, values: Tensor, codes: Tensor) -> Tensor:
        """Gather the value at each code."""
        return values.expand(-1, codes.shape[1]).gather(0, codes + self.starts)

    def log_softmax(self, logits: Tensor) -> Tensor:
        """Convert logits to log-probabilities within each column."""
        parts = (part.log_softmax(dim=1).flatten(0, 1) for part in self._grouped(logits))
        return torch.cat([logits[:0], *parts])

    def softmax(self, logits: Tensor) -> Tensor:
        """Convert logits to probabilities within each column."""
        parts = (part.softmax(dim=1).flatten(0, 1) for part in self._grouped(logits))
        return torch.cat([logits[:0], *parts])

    def cross_entropy(self, logits: Tensor, codes: Tensor) -> Tensor:
        """-log of the probability of each code."""
        return -self.at(self.log_softmax(logits), codes)

    def likeliest(self, logits: Tensor) -> Tensor:
        """Return the code of each column's greatest logit."""
        parts = (part.max(dim=1).indices for part in self._grouped(logits))
        return torch.cat([logits[:0].long(), *parts])[self.places]

    def draw(self, logits: Tensor, noise: Noise) -> Tensor:
        """Codes drawn from the softmax, by the Gumbel-max trick."""
        return self.likeliest(logits + noise.gumbel(*logits.shape))

    def _grouped(self, values: Tensor) -> Iterator[Tensor]:
        """Yield a view (column, category, row) for each group of equal-sized columns."""
        if self.groups:
            parts = values.split([size * count for size, count in self.groups])
            for part, (size, count) in zip(parts, self.groups, strict=True):
                yield part.view(count, size, -1)
