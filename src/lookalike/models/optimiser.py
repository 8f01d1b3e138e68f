"""AdamW, with Muon for hidden matrices.

PyTorch's optimiser classes import its compiler on first use, which takes as long as a small fit,
so this calls the functional AdamW instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor
from torch.optim.adamw import adamw

fused_adamw = partial(adamw, fused=True, amsgrad=False, maximize=False)


@dataclass
class ParameterGroup:
    """Weights that share a peak learning rate and a weight decay."""

    weights: Sequence[Tensor]
    rate: float
    decay: float = 0.0
    momenta: tuple[float, float] = (0.9, 0.98)
    epsilon: float = 1e-8
    orthogonal: bool = False  # Muon, for matrices

    @cached_property
    def state(self) -> list[list[Tensor]]:
        """For each weight: running means of the gradient and its square, and the step count."""
        means, squares = ([torch.zeros_like(w) for w in self.weights] for _ in range(2))
        return [means, squares, [w.new_zeros(()) for w in self.weights]]

    @torch.no_grad()
    def step(self, gradients: list[Tensor], rate: float) -> None:
        """Move the weights against their gradients, at this learning rate."""
        weights, (beta1, beta2) = list(self.weights), self.momenta
        means, squares, counts = self.state
        if self.orthogonal:
            for weight, gradient, mean in zip(weights, gradients, means, strict=True):
                mean.lerp_(gradient, 1 - beta1)
                direction = orthogonalised(gradient.lerp(mean, beta1))
                weight.mul_(1 - rate * self.decay).sub_(direction, alpha=rate)
        else:
            step = partial(fused_adamw, lr=rate, weight_decay=self.decay, eps=self.epsilon)
            step(weights, gradients, means, squares, [], counts, beta1=beta1, beta2=beta2)


@dataclass(frozen=True)
class Optimiser:
    """Updates the weights of its groups, without touching any tensor's `grad`."""

    groups: Sequence[ParameterGroup]

    def descend(self, loss: Tensor, lr_scale: float) -> None:
        """Take one gradient step, at `lr_scale` times each group's peak learning rate."""
        weights = [weight for group in self.groups for weight in group.weights]
        gradients = iter(torch.autograd.grad(loss, weights, materialize_grads=True))
        for group in self.groups:
            group.step([next(gradients).contiguous() for _ in group.weights], lr_scale * group.rate)

    def moments(self) -> list[Tensor]:
        """The optimiser's state tensors, for checkpoints."""
        return [tensor for group in self.groups for tensors in group.state for tensor in tensors]


def orthogonalised(matrices: Tensor) -> Tensor:
    """Matrices with the same singular vectors, and singular values near 1.

    Four Newton-Schulz steps X <- aX + (bG + cG²)X with G = XX', and the coefficients of Muon
    (Jordan et al. 2024). The shape is (matrix, row, column).
    """
    x = matrices / (matrices.square().sum(dim=(1, 2), keepdim=True).sqrt() + 1e-9)
    for _ in range(4):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x
