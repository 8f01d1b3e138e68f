"""The convolutional networks of table-GAN, which see a row as a small square picture."""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookalike.models.neural.layers import Dense, Noise, precision

DEVIATION = 0.02  # of the starting weights
LEAK = 0.2


def side_for(width: int) -> int:
    """Return the side of the smallest square that holds `width` values."""
    return math.isqrt(width - 1) + 1


def to_square(rows: Tensor) -> Tensor:
    """(value, row) as pictures (row, 1, side, side), filled line by line and padded with zeros."""
    side = side_for(len(rows))
    return functional.pad(rows.T, (0, side**2 - len(rows))).view(-1, 1, side, side)


def from_square(squares: Tensor, width: int) -> Tensor:
    """The inverse of `to_square`."""
    return squares.flatten(1)[:, :width].T.contiguous()


def _halvings(side: int, count: int) -> list[int]:
    return [math.ceil(side / 2**step) for step in range(count + 1)]


class StridedConv(nn.Module):
    """A 5 by 5 convolution of stride 2 from a square of this side, or its transpose back to one.

    On a side of 1 or 2, the taps that could only ever meet padding are left out.
    """

    def __init__(self, side: int, fine: int, coarse: int, noise: Noise) -> None:
        super().__init__()
        kernel, self.padding = (side, 0) if side <= 2 else (5, 2)
        self.extra = int(side > 2 and side % 2 == 0)
        self.weight = nn.Parameter(DEVIATION * noise.normal(coarse, fine, kernel, kernel))

    def forward(self, x: Tensor) -> Tensor:
        x, weight = self._operands(x)
        if not self.padding:  # one product, which is much the faster
            return (x.flatten(1) @ weight.flatten(1).T)[..., None, None]
        return functional.conv2d(x, weight, stride=2, padding=self.padding)

    def transposed(self, x: Tensor) -> Tensor:
        """Apply the transposed convolution, from the coarse square to the fine square."""
        return functional.conv_transpose2d(
            *self._operands(x), stride=2, padding=self.padding, output_padding=self.extra
        )

    def _operands(self, x: Tensor) -> tuple[Tensor, Tensor]:
        dtype, layout = precision(self, x, is_wide=self.weight.shape[1] > 1), torch.channels_last
        return x.to(dtype, memory_format=layout), self.weight.to(dtype, memory_format=layout)


class Norm(nn.BatchNorm1d):
    """Batch normalisation that treats each pixel as a row, which is faster on tiny pictures."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, dtype=torch.float32)

    def forward(self, x: Tensor) -> Tensor:
        pixels = x.permute(0, 2, 3, 1)
        return super().forward(pixels.flatten(0, 2)).view(pixels.shape).permute(0, 3, 1, 2)


class ConvOutput(NamedTuple):
    """Logits (output, row) and features (feature, row)."""

    logits: Tensor
    features: Tensor


class ConvEncoder(nn.Module):
    """Four strided convolutions, with 1, 2, 4 and 8 times the channels, and a linear output."""

    def __init__(self, width: int, channels: int, outputs: int, noise: Noise) -> None:
        super().__init__()
        sides, depths = _halvings(side_for(width), 4), [1, *(channels * 2**i for i in range(4))]
        pairs = zip(sides, pairwise(depths), strict=False)
        self.layers = nn.ModuleList(StridedConv(side, *pair, noise) for side, pair in pairs)
        self.bias = nn.Parameter(torch.zeros(channels, 1, 1, dtype=torch.float32))
        self.norms = nn.ModuleList(Norm(depth) for depth in depths[2:])
        self.feature_count = depths[-1] * sides[-1] ** 2
        self.output = Dense(self.feature_count, outputs, noise)

    def forward(self, rows: Tensor) -> ConvOutput:
        first, *others = self.layers
        x = first(to_square(rows))
        x = functional.leaky_relu(x + self.bias.to(x.dtype), LEAK)
        for layer, norm in zip(others, self.norms, strict=True):
            x = functional.leaky_relu(norm(layer(x)), LEAK)
        features = x.flatten(1).T.float()
        return ConvOutput(self.output(features).float(), features)

    def compare(self, real: Tensor, fake: Tensor) -> tuple[ConvOutput, ConvOutput]:
        """Encode both as one batch, because separate batch normalisation would hide a shift."""
        logits, features = (part.chunk(2, dim=1) for part in self(torch.cat([real, fake], dim=1)))
        return ConvOutput(logits[0], features[0]), ConvOutput(logits[1], features[1])

    def discriminator_loss(self, real: Tensor, fake: Tensor) -> Tensor:
        """-log D(real) - log(1 - D(fake))."""
        real_logits, fake_logits = (output.logits for output in self.compare(real, fake))
        return functional.softplus(-real_logits).mean() + functional.softplus(fake_logits).mean()


def generator_loss(fake: ConvOutput) -> Tensor:
    """-log D(fake)."""
    return functional.softplus(-fake.logits).mean()


class ConvGenerator(nn.Module):
    """A linear layer, then three transposed convolutions with 4, 2 and 1 times the channels."""

    def __init__(self, inputs: int, width: int, channels: int, noise: Noise) -> None:
        super().__init__()
        sides, depths = _halvings(side_for(width), 3), [1, channels, 2 * channels, 4 * channels]
        self.width, self.first_shape = width, (sides[-1], sides[-1], depths[-1])
        self.first = Dense(inputs, math.prod(self.first_shape), noise)
        pairs = zip(sides, pairwise(depths), strict=False)
        self.layers = nn.ModuleList([StridedConv(side, *pair, noise) for side, pair in pairs][::-1])
        self.norms = nn.ModuleList(Norm(depth) for depth in depths[:0:-1])
        self.bias = nn.Parameter(torch.zeros(width, 1, dtype=torch.float32))

    def forward(self, inputs: Tensor) -> Tensor:
        """Return the outputs (value, row), before any activation."""
        x = self.first(inputs).T.contiguous().view(-1, *self.first_shape).permute(0, 3, 1, 2)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            assert isinstance(layer, StridedConv)
            x = layer.transposed(norm(x).relu())
        return from_square(x.float(), self.width) + self.bias
