"""DistVAE's network."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookalike.arrays import Floats
from lookalike.models.base import Block, Domain
from lookalike.models.devices import constant
from lookalike.models.distvae import DistVAE
from lookalike.models.distvae.splines import LinearSpline, RationalSpline
from lookalike.models.neural.autoencoder import Autoencoder
from lookalike.models.neural.generative import as_batch, by_column
from lookalike.models.neural.layers import Noise, tensor
from lookalike.models.neural.one_hot import OneHotLayout
from lookalike.models.scales import Linear
from lookalike.models.trainer import Batch

QUANTILES = 50  # where the loss has no closed form
PRIOR_DRAWS = 5_000
ALL = slice(None)


class Network(Autoencoder):
    """The decoder gives a spline for each number, and logits for each categorical column."""

    max_generalisation_gap = 0.02

    def __init__(self, method: DistVAE, domain: Domain, rng: np.random.Generator) -> None:
        super().__init__(domain, rng)
        self.method, self.beta = method, method.beta
        self.scale, self.layout = Linear.standard(domain.numbers), OneHotLayout(self.domain.sizes)
        self.spline_size = 1 + method.segments * (3 if method.spline == "rational" else 1)
        outputs = self.spline_size * len(domain.numbers) + self.layout.total
        context = domain.context or Domain(domain.rows, [], [])
        self.context_scale, self.context_sizes = Linear.standard(context.numbers), context.sizes
        context_width = 2 * len(context.numbers) + sum(context.sizes)
        self.connect(method.encoder, method.latent, method.decoder, outputs, context_width)
        self.optimiser = self.adam([self], method.learning_rate)

        count, is_uniform = method.levels or QUANTILES, method.weighting == "uniform"
        self.is_closed = not method.levels and is_uniform and method.spline != "rational"
        # Midpoints: at a = 1 the loss would not penalise a quantile that is far too high.
        midpoints = (np.arange(count)[:, None, None] + 0.5) / count
        # With 1 / 3a, a uniform number costs what it does unweighted, so beta keeps its meaning.
        weights = np.ones_like(midpoints) if is_uniform else 1 / (3 * midpoints)
        self.midpoints, self.weights = constant(midpoints), constant(weights / count)

    def prepare(self, block: Block) -> Batch:
        filled = self.indicators.filled(block)
        present = 1.0 - np.isnan(block.numbers)
        context = [] if block.context is None else [self._features(block.context)]
        return as_batch(self.scale.apply(filled.numbers), filled.codes, present, *context)

    def _features(self, context: Block) -> Floats:
        """Encode a context as standardised numbers, missing-value indicators and one-hot codes."""
        numbers = np.nan_to_num(self.context_scale.apply(context.numbers))
        sized = zip(context.codes, self.context_sizes, strict=True)
        one_hot = (codes == np.arange(size)[:, None] for codes, size in sized)
        return np.vstack([numbers, np.isnan(context.numbers), *one_hot])

    @torch.inference_mode()
    def sample_after(self, context: Block, rng: np.random.Generator) -> Block:
        """The decoder sees the context beside z, as in a conditional VAE (Sohn et al. 2015)."""
        latents = rng.standard_normal((self.dimensions, len(context)))
        return self.decode(np.vstack([latents, self._features(context)]), rng)

    def reconstruction_loss(
        self, outputs: Tensor, numbers: Tensor, codes: Tensor, present: Tensor
    ) -> Tensor:
        spline, logits = self._distributions(outputs)
        if self.is_closed:
            costs = spline.crps(numbers) / 2
        else:
            costs = (spline.pinball(numbers, self.midpoints) * self.weights).sum(dim=0)
        return (costs * present).sum(dim=0) + self.layout.cross_entropy(logits, codes).sum(dim=0)

    def rows_from(self, outputs: Tensor, noise: Noise) -> Block:
        spline, logits = self._distributions(outputs)
        numbers = spline.quantile(noise.uniform(1, *spline.start.shape))[0]
        return Block(self.scale.undo(numbers.numpy()), self.layout.draw(logits, noise).numpy())

    @torch.inference_mode()
    def cdf(self, number: int, values: Floats) -> Floats:
        """The mean of F(x | z) over fixed draws from the prior, so it rises with x."""
        outputs = self.decoder(self.noise.fixed().normal(self.dimensions, PRIOR_DRAWS))
        spline, logits = self._distributions(outputs, slice(number, number + 1))
        weights = torch.ones(PRIOR_DRAWS, dtype=torch.float32)
        if number in self.indicators.numbers:  # each z counts by P(present | z)
            flag = self.indicators.first_flag + self.indicators.numbers.index(number)
            weights = self.layout.softmax(logits)[self.layout.starts[flag, 0]]
        scaled = tensor(self.scale.apply(values)[number])
        shares = [(spline.cdf(x[:, None]) * weights).sum(dim=1) for x in scaled.split(64)]
        return (torch.cat(shares) / weights.sum()).double().numpy().clip(0, 1)

    @torch.inference_mode()
    def log_likelihood(self, block: Block, latents: Floats) -> Floats:
        """A number is an uniform mixture over a of a(1-a)/beta exp(-pinball/beta)."""
        numbers, codes, present = by_column(self.prepare(block))
        spline, logits = self._distributions(self.decoder(tensor(latents)))
        a = self.midpoints
        laplace = (a * (1 - a) / self.beta).log() - spline.pinball(numbers, a) / self.beta
        densities = laplace.logsumexp(dim=0) - math.log(len(a)) - tensor(np.log(self.scale.units))
        cross_entropy = self.layout.cross_entropy(logits, codes).sum(dim=0)
        return ((densities * present).sum(dim=0) - cross_entropy).double().numpy()

    def _distributions(self, outputs: Tensor, at: slice = ALL) -> tuple[LinearSpline, Tensor]:
        """The splines of all numbers or of some, and the logits."""
        shapes, logits = outputs.split([len(outputs) - self.layout.total, self.layout.total])
        shapes = shapes.view(self.spline_size, len(self.domain.numbers), outputs.shape[1])
        start, raw = shapes[:, at].split([1, self.spline_size - 1])
        positive = functional.softplus(raw)
        match self.method.spline:
            case "linear":
                return LinearSpline(start.squeeze(0), positive), logits
            case "convex":
                return LinearSpline(start.squeeze(0), positive.cumsum(dim=0)), logits
            case "rational":
                slopes, left, right = positive.chunk(3)
                return RationalSpline(start.squeeze(0), slopes, left + 1e-3, right + 1e-3), logits
