"""MST and AIM: which counts to buy with what is left of the budget."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from lookalike.models import AIM, Run
from lookalike.models.graphical.estimation import Estimate
from lookalike.models.graphical.junction import Clique, draw, model_cells
from lookalike.private.ledger import Cells, Ledger
from lookalike.summaries import Floats

MEASURING = 0.9  # of an AIM round. The rest pays for choosing.
ROUNDS_A_COLUMN = 16
MOST_CANDIDATES = 300  # in a round
GUESSED_ROWS = 30_000
ITERATIONS, LAST_ITERATIONS = 40, 1_000
ALL = 1 - 1e-9  # of what is left, so that rounding cannot overspend
NOISE = math.sqrt(2 / math.pi)  # the mean size of a standard normal


class Measurer:
    """Buys counts of some columns' bins, and keeps a model of them."""

    def __init__(self, ledger: Ledger, columns: Sequence[Cells], rows: float) -> None:
        self.ledger, self.columns = ledger, columns
        self.sizes = [own.size for own in columns]
        self.estimate = Estimate(self.sizes, rows)

    def measure(self, step: str, clique: Clique, rho: float) -> None:
        """Buy one clique's counts."""
        self.estimate.add(clique, *self.ledger.count(step, [self.columns[c] for c in clique], rho))

    def measure_columns(self, rho: float) -> None:
        """Buy each column's counts, for this much in all."""
        for column in range(len(self.columns)):
            self.measure("single columns", (column,), rho / len(self.columns))
        self.estimate.fit(ITERATIONS)

    def choose(self, guesses: dict[Clique, Floats], handicap: float, rho: float) -> Clique:
        """The clique whose guess is furthest off, less a handicap for each of its cells."""
        offers = {
            tuple(self.columns[c] for c in q): (g, handicap * g.size) for q, g in guesses.items()
        }
        return list(guesses)[self.ledger.choose("choosing", offers, rho)]


def mst(measurer: Measurer) -> None:
    """A third each for the columns, for choosing a spanning tree, and for its pairs."""
    count, ledger, estimate = len(measurer.columns), measurer.ledger, measurer.estimate
    third = ALL * ledger.left / (3 if count > 1 else 1)
    measurer.measure_columns(third)
    alone = [estimate.marginal((column,)) for column in range(count)]
    parts, edges = list(range(count)), []
    for _ in range(count - 1):
        pairs = ((a, b) for a, b in combinations(range(count), 2) if parts[a] != parts[b])
        guesses: dict[Clique, Floats] = {
            (a, b): np.outer(alone[a], alone[b]) / estimate.total for a, b in pairs
        }
        edges.append(edge := measurer.choose(guesses, 0, third / (count - 1)))
        parts = [parts[edge[0]] if part == parts[edge[1]] else part for part in parts]
    for edge in edges:
        measurer.measure("columns together", edge, third / (count - 1))
    estimate.fit(LAST_ITERATIONS)


def aim(measurer: Measurer, method: AIM, run: Run) -> None:
    """Rounds cost four times more after each that taught little.

    The workload is all sets of up to `degree` columns, equally weighted. The model's own counts of
    them are taken from its samples.
    """
    count, ledger, estimate = len(measurer.columns), measurer.ledger, measurer.estimate
    rng, whole = run.generator("aim"), ledger.left
    rho = whole / (ROUNDS_A_COLUMN * count)
    measurer.measure_columns(MEASURING * rho * count)
    sets = [own for size in range(1, method.degree + 1) for own in combinations(range(count), size)]
    is_last = False
    while not is_last:
        if is_last := ledger.left < 2 * rho:
            rho = ALL * ledger.left
        room = method.max_cells * (1 - (ledger.left - rho) / whole)
        room = max(room, model_cells(measurer.sizes, estimate.counts))
        codes = draw(estimate.tree.nodes, estimate.beliefs, GUESSED_ROWS, rng)
        guesses = {}
        for clique in (sets[i] for i in rng.permutation(len(sets))[:MOST_CANDIDATES]):
            if clique in estimate.counts:
                guesses[clique] = estimate.marginal(clique)
            elif model_cells(measurer.sizes, [*estimate.counts, clique]) <= room:
                shape = estimate.tree.shape(clique)
                cells = np.ravel_multi_index(tuple(codes[list(clique)]), shape)
                guesses[clique] = (
                    np.bincount(cells, minlength=math.prod(shape)) * estimate.total / GUESSED_ROWS
                )
        guesses = guesses or {(0,): estimate.marginal((0,))}
        noise = NOISE * ledger.sigma(MEASURING * rho)
        chosen = measurer.choose(guesses, noise, (1 - MEASURING) * rho)
        measurer.measure("columns together", chosen, MEASURING * rho)
        estimate.fit(LAST_ITERATIONS if is_last else ITERATIONS)
        moved = np.abs(estimate.marginal(chosen).ravel() - guesses[chosen].ravel()).sum()
        rho *= 4 if moved <= noise * guesses[chosen].size else 1
        run.progress(1 - ledger.left / whole)
