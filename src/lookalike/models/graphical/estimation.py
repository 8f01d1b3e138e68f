"""Fitting a graphical model to noisy counts (Private-PGM: McKenna et al. 2019)."""

from collections.abc import Sequence

import numpy as np

from lookalike.arrays import Floats
from lookalike.models.graphical.junction import Clique, JunctionTree, summed

MOMENTUM = 0.9


class Estimate:
    """p(row) is proportional to exp(the sum over the measured cliques of their theta).

        loss = the sum over measurements of |total * marginal - counts|^2 / (2 sigma^2)

    Mirror descent moves theta against the gradient in the marginals. Here it has momentum, which
    stops whenever the loss rises.
    """

    def __init__(self, sizes: Sequence[int], total: float) -> None:
        self.sizes, self.total = list(sizes), total
        self.counts: dict[Clique, Floats] = {}
        self.precisions: dict[Clique, float] = {}
        self.theta: dict[Clique, Floats] = {}
        self.tree = JunctionTree(sizes, [])
        self.beliefs: list[Floats] = []

    def add(self, clique: Clique, counts: Floats, sigma: float) -> None:
        """Add a measurement. Repeated measurements are pooled by inverse variance."""
        counts, before = counts.reshape(self.tree.shape(clique)), self.precisions.get(clique, 0)
        self.precisions[clique] = before + sigma**-2
        weighted = before * self.counts.get(clique, 0) + counts / sigma**2
        self.counts[clique] = weighted / self.precisions[clique]
        start = np.log(counts.clip(sigma / 2)) if len(clique) == 1 else np.zeros(counts.shape)
        self.theta.setdefault(clique, start)
        weights = {own: self.precisions[own] / self.counts[own].size for own in self.counts}
        totals = sum(weight * self.counts[own].sum() for own, weight in weights.items())
        self.total = max(totals / sum(weights.values()), 1)

    def marginal(self, clique: Clique) -> Floats:
        """Return the expected counts of a clique that lies within a measured and fitted clique."""
        home = self.tree.home(clique)
        return self.total * summed(self.beliefs[home], self.tree.nodes[home], clique)

    def fit(self, iterations: int) -> None:
        """Run mirror descent from the current theta."""
        tree = self.tree = JunctionTree(self.sizes, self.counts)
        cliques = [(clique, tree.home(clique)) for clique in self.counts]
        ends = np.cumsum([own.size for own in self.counts.values()])
        counts = np.concatenate([own.ravel() for own in self.counts.values()])
        precisions = np.repeat(list(self.precisions.values()), np.diff(ends, prepend=0))
        shapes = [tree.shape(clique, tree.nodes[home]) for clique, home in cliques]

        def evaluated(theta: Floats) -> tuple[float, Floats, list[Floats]]:
            logs = [np.zeros(tree.shape(node)) for node in tree.nodes]
            parts = np.split(theta, ends[:-1])
            for (_, home), shape, own in zip(cliques, shapes, parts, strict=True):
                logs[home] += own.reshape(shape)
            beliefs = tree.beliefs(logs)
            marginals = [summed(beliefs[home], tree.nodes[home], c).ravel() for c, home in cliques]
            errors = self.total * np.concatenate(marginals) - counts
            return float((precisions * errors**2).sum()), precisions * errors, beliefs

        theta = np.concatenate([own.ravel() for own in self.theta.values()])
        (loss, gradient, self.beliefs), velocity = evaluated(theta), np.zeros_like(theta)
        rate = 4 / (self.total * sum(self.precisions.values()))
        for _ in range(iterations):
            step = MOMENTUM * velocity - rate * gradient
            if (tried := evaluated(theta + step))[0] < loss:
                theta, velocity, rate = theta + step, step, rate * 1.05
                loss, gradient, self.beliefs = tried
            else:
                velocity, rate = 0 * velocity, rate * (0.9 if velocity.any() else 0.5)
        for clique, own in zip(self.counts, np.split(theta, ends[:-1]), strict=True):
            self.theta[clique] = own.reshape(self.counts[clique].shape)
