"""Increasing quantile functions Q(a) on 0..1, and their losses.

The first axis of a parameter is the segment, and the first axis of `q` holds the probabilities a.
The other axes, such as (number, row), broadcast. Segment m of M covers d_m = m / M to d_(m+1).
"""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

FLATTEST = 1e-6


@dataclass(frozen=True)
class LinearSpline:
    """Q(a) = start + the sum over m of slopes_m * clip(a - d_m, 0, 1 / M)."""

    start: Tensor
    slopes: Tensor

    @cached_property
    def lows(self) -> Tensor:
        """Q(d_m) for each segment."""
        return self.start + (self.slopes.cumsum(dim=0) - self.slopes) / len(self.slopes)

    def quantile(self, q: Tensor) -> Tensor:
        """Q(a)."""
        count = len(self.slopes)
        segments = (q * count).long().clamp(max=count - 1)
        along = q * count - segments
        segments = segments.expand(-1, *self.start.shape)
        heights = self.slopes.gather(0, segments) / count
        return self.lows.gather(0, segments) + heights * self._risen(along, segments)

    def cdf(self, values: Tensor) -> Tensor:
        """The inverse of Q: 0 below Q(0), and 1 above Q(1)."""
        risen = ((values - self.lows) * len(self.slopes) / (self.slopes + FLATTEST)).clamp(0, 1)
        return self._along(risen).mean(dim=0)

    def crps(self, values: Tensor) -> Tensor:
        """Twice the integral of the pinball loss over all a, in closed form.

            (2t - 1)(x - start) + the sum over m of slopes_m * (B_m - B_(m+1)),
            B_m = (1 - d_m)^3 / 3 - max(t - d_m, 0)^2,    t = cdf(x)

        Its derivative by t is 0, so t is held constant and no gradient passes through a division.
        """
        with torch.no_grad():
            t = self.cdf(values)
            knots = torch.linspace(0, 1, len(self.slopes) + 1, dtype=t.dtype, device=t.device)
            knots = knots.view(-1, *[1] * t.dim())
            brackets = (1 - knots) ** 3 / 3 - (t - knots).clamp_(min=0).square_()
            weights = brackets[:-1] - brackets[1:]
        return (2 * t - 1) * (values - self.start) + (self.slopes * weights).sum(dim=0)

    def pinball(self, values: Tensor, q: Tensor) -> Tensor:
        """u * (a - 1[u < 0]) with u = x - Q(a), at each probability a."""
        errors = values - self.quantile(q)
        return errors * (q - (errors < 0).to(errors.dtype))

    def _risen(self, along: Tensor, segments: Tensor) -> Tensor:
        """Map the share of a segment's width to the share of its height."""
        return along

    def _along(self, risen: Tensor) -> Tensor:
        """The inverse of `_risen`, for all segments."""
        return risen


@dataclass(frozen=True)
class RationalSpline(LinearSpline):
    """Passes through the same knots, but leaves and reaches them at slopes of its own.

    With l and r those slopes as multiples of the segment's mean slope, it has risen by the share

        (u^2 + l u (1 - u)) / (1 + (l + r - 2) u (1 - u))

    at u (Gregory and Delbourgo 1982). This bends it into a tail. Its CRPS has no closed form.
    """

    left: Tensor
    right: Tensor

    def crps(self, values: Tensor) -> Tensor:
        raise NotImplementedError

    def _risen(self, along: Tensor, segments: Tensor) -> Tensor:
        left, right = self.left.gather(0, segments), self.right.gather(0, segments)
        bend = along * (1 - along)
        return (along**2 + left * bend) / (1 + (left + right - 2) * bend)

    def _along(self, risen: Tensor) -> Tensor:
        b = self.left - risen * (self.left + self.right - 2)
        return 2 * risen / (b + (b**2 + 4 * (1 - b) * risen).clamp(min=0).sqrt())
