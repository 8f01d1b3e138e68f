"""Layers that take their randomness as an argument. Tensors are (feature, row)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lookalike.models.devices import constant, matrix_precision

WIDE = 64  # narrower products gain nothing from bfloat16


class Noise(nn.Module):
    """Random tensors, drawn on the CPU so that a seed means the same on every device."""

    def __init__(self, rng: np.random.Generator) -> None:
        super().__init__()
        self.rng, self.place = rng, constant([])
        self.generator = torch.Generator().manual_seed(int(rng.integers(2**63)))

    def fixed(self) -> Self:
        """Noise that is the same on every call, so that two measurements can be compared."""
        return type(self)(np.random.default_rng(0)).to(self.place.device)

    def uniform(self, *shape: int) -> Tensor:
        """Draw from U(0, 1)."""
        return torch.rand(shape, generator=self.generator, dtype=torch.float32).to(
            self.place.device
        )

    def normal(self, *shape: int) -> Tensor:
        """Draw from N(0, 1)."""
        return torch.randn(shape, generator=self.generator, dtype=torch.float32).to(
            self.place.device
        )

    def gumbel(self, *shape: int) -> Tensor:
        """Draw -log(-log U). The argmax of logits plus this noise follows their softmax."""
        return self.uniform(*shape).clamp_(min=1e-20).log_().neg_().log_().neg_()

    def dropout(self, x: Tensor, share: float) -> Tensor:
        """Zero this share of the entries, and scale the rest to keep the mean."""
        return x * ((self.uniform(*x.shape) >= share) / (1 - share)).to(x.dtype) if share else x


def precision(layer: nn.Module, x: Tensor, is_wide: bool) -> torch.dtype:
    """Wide layers train in the fastest precision. All else is float32, on every processor."""
    return matrix_precision(x.device) if layer.training and is_wide else torch.float32


class Dense(nn.Module):
    """A linear layer, with PyTorch's starting weights."""

    def __init__(self, inputs: int, outputs: int, noise: Noise) -> None:
        super().__init__()
        bound = max(inputs, 1) ** -0.5
        self.weight = nn.Parameter((2 * noise.uniform(outputs, inputs) - 1) * bound)
        self.bias = nn.Parameter((2 * noise.uniform(outputs, 1) - 1) * bound)

    def forward(self, x: Tensor) -> Tensor:
        dtype = precision(self, x, min(self.weight.shape) >= WIDE)
        return torch.addmm(self.bias.to(dtype), self.weight.to(dtype), x.to(dtype))


class Perceptron(nn.Module):
    """Linear layers of the given widths, with a leaky ReLU and dropout between them."""

    def __init__(
        self, widths: Sequence[int], noise: Noise, leak: float = 0, dropout: float = 0
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Dense(*pair, noise) for pair in pairwise(widths))
        self.noise, self.leak, self.dropout = noise, leak, dropout

    def forward(self, x: Tensor) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            x = functional.leaky_relu(layer(x), self.leak) if self.leak else layer(x).relu_()
            x = self.noise.dropout(x, self.dropout * self.training)
        return last(x).float()


def tensor(array: np.ndarray) -> Tensor:
    """A contiguous copy in float32, or in int64 for codes."""
    dtype = np.float32 if array.dtype.kind == "f" else np.int64
    return torch.from_numpy(np.array(array, dtype=dtype, order="C"))
