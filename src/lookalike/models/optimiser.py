"""AdamW, with Muon for hidden matrices.

PyTorch's optimiser classes import its compiler on first use, which takes as long as a small fit,
so this calls the functional AdamW instead.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.optim.adamw import adamw


@dataclass
class Group:
    """Weights that share a peak learning rate and a weight decay."""

    weights: Sequence[Tensor]
    rate: float
    decay: float = 0.0
    momenta: tuple[float, float] = (0.9, 0.98)
    epsilon: float = 1e-8
    orthogonal: bool = False  # Muon, for matrices

    @cached_property
    def state(self) -> list[list[Tensor]]:
        """For each weight: the running means of its gradient and its square, and its steps."""
        means, squares = ([torch.zeros_like(w) for w in self.weights] for _ in range(2))
        return [means, squares, [w.new_zeros(()) for w in self.weights]]


@dataclass(frozen=True)
class Optimiser:
    """Moves some groups of weights, and no others."""

    groups: Sequence[Group]

    def descend(self, loss: Tensor, pace: float) -> None:
        """One step down a loss, at this share of each group's peak rate."""
        weights = [weight for group in self.groups for weight in group.weights]
        self._step(iter(torch.autograd.grad(loss, weights, materialize_grads=True)), pace)

    def moments(self) -> list[Tensor]:
        """All that it remembers from step to step."""
        return [tensor for group in self.groups for tensors in group.state for tensor in tensors]

    @torch.no_grad()
    def _step(self, all_gradients: Iterator[Tensor], pace: float) -> None:
        for group in self.groups:
            weights, (momentum, second_momentum) = list(group.weights), group.momenta
            gradients = [next(all_gradients).contiguous() for _ in weights]
            means, squares, counts = group.state
            rate = pace * group.rate
            if group.orthogonal:
                for weight, gradient, mean in zip(weights, gradients, means, strict=True):
                    mean.lerp_(gradient, 1 - momentum)
                    direction = orthogonalised(gradient.lerp(mean, momentum))
                    weight.mul_(1 - rate * group.decay).sub_(direction, alpha=rate)
            else:
                adamw(
                    weights,
                    gradients,
                    means,
                    squares,
                    [],
                    counts,
                    fused=True,
                    amsgrad=False,
                    beta1=momentum,
                    beta2=second_momentum,
                    lr=rate,
                    weight_decay=group.decay,
                    eps=group.epsilon,
                    maximize=False,
                )


def orthogonalised(matrices: Tensor) -> Tensor:
    """Matrices with the same singular vectors, and singular values near 1.

    Four Newton-Schulz steps X <- aX + (bG + cG²)X with G = XX', and the coefficients of Muon
    (Jordan et al. 2024). The shape is (matrix, row, column).
    """
    x = matrices / (matrices.square().sum(dim=(1, 2), keepdim=True).sqrt() + 1e-9)
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x
