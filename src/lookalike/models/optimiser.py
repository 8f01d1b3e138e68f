"""AdamW, with Muon for hidden matrices.

PyTorch's optimiser classes import its compiler on first use, which takes as long as a small fit,
so this calls the functional AdamW instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.optim.adamw import adamw

MOMENTUM, SECOND_MOMENTUM = 0.9, 0.98


@dataclass
class Group:
    """Weights that share a peak learning rate and a weight decay."""

    weights: Sequence[Tensor]
    rate: float
    decay: float = 0.0
    orthogonal: bool = False  # Muon, for matrices
    state: list[list[Tensor]] = field(default_factory=list, init=False)


@dataclass(frozen=True)
class Optimiser:
    """Applies the gradients of some groups of weights, and clears them."""

    groups: Sequence[Group]

    @torch.no_grad()
    def step(self, share: float) -> None:
        """One step at this share of each group's peak rate."""
        for group in self.groups:
            weights = list(group.weights)
            gradients = [
                torch.zeros_like(w) if w.grad is None else w.grad.contiguous() for w in weights
            ]
            if not group.state:
                means, squares = ([torch.zeros_like(w) for w in weights] for _ in range(2))
                group.state = [means, squares, [w.new_zeros(()) for w in weights]]
            means, squares, counts = group.state
            rate = share * group.rate
            if group.orthogonal:
                for weight, gradient, mean in zip(weights, gradients, means, strict=True):
                    mean.lerp_(gradient, 1 - MOMENTUM)
                    direction = orthogonalised(gradient.lerp(mean, MOMENTUM))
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
                    beta1=MOMENTUM,
                    beta2=SECOND_MOMENTUM,
                    lr=rate,
                    weight_decay=group.decay,
                    eps=1e-8,
                    maximize=False,
                )
            for weight in weights:
                weight.grad = None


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
