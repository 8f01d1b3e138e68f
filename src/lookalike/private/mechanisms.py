"""MST and AIM, which choose the marginals to measure with the remaining budget."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from lookalike.arrays import Floats
from lookalike.models import AIM, Run
from lookalike.models.graphical.estimation import Estimate
from lookalike.models.graphical.junction import Clique, draw, model_cells
from lookalike.private.ledger import Cells, Ledger

MEASURING = 0.9  # the share of an AIM round's rho for measuring; the rest pays for selection
ROUNDS_A_COLUMN = 16
MOST_CANDIDATES = 300  # the most marginals that one round chooses among
GUESSED_ROWS = 30_000  # rows sampled from the model to estimate the candidates' counts
ITERATIONS, LAST_ITERATIONS = 40, 1_000
ALL = 1 - 1e-9  # the share of the remaining rho to spend, so that rounding cannot overspend
NOISE = math.sqrt(2 / math.pi)  # E|Z| for a standard normal Z


class Measurer:
    """Measures noisy marginals of binned columns, and fits a graphical model to them."""

    def __init__(self, ledger: Ledger, columns: Sequence[Cells], rows: float) -> None:
        self.ledger, self.columns = ledger, columns
        self.sizes = [own.size for own in columns]
        self.estimate = Estimate(self.sizes, rows)

    def measure(self, step: str, clique: Clique, rho: float) -> None:
        """Measure the joint counts of a clique of columns."""
        self.estimate.add(clique, *self.ledger.count(step, [self.columns[c] for c in clique], rho))

    def measure_columns(self, rho: float) -> None:
        """Measure every one-way marginal, spending `rho` in total."""
        for column in range(len(self.columns)):
            self.measure("single columns", (column,), rho / len(self.columns))
        self.estimate.fit(ITERATIONS)

    def choose(self, guesses: dict[Clique, Floats], penalty: float, rho: float) -> Clique:
        """Select the clique with the worst estimate, with a penalty of `penalty` for each cell."""
        offers = {
            tuple(self.columns[c] for c in q): (g, penalty * g.size) for q, g in guesses.items()
        }
        return list(guesses)[self.ledger.choose("choosing", offers, rho)]


def mst(measurer: Measurer) -> None:
    """Run MST (McKenna et al. 2021).

    A third of the budget each goes to the one-way marginals, to selecting a spanning tree of
    columns, and to the two-way marginals of the tree's edges.
    """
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
    """Run AIM (McKenna et al. 2022): select and measure a marginal, refit, and repeat.

    The workload is all sets of up to `degree` columns, equally weighted. The model's counts for a
    candidate are estimated from samples. After a round that barely changes the model, the budget
    for each round is multiplied by four.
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
                counts = np.bincount(cells, minlength=math.prod(shape))
                guesses[clique] = counts * estimate.total / GUESSED_ROWS
        guesses = guesses or {(0,): estimate.marginal((0,))}
        noise = NOISE * ledger.sigma(MEASURING * rho)
        chosen = measurer.choose(guesses, noise, (1 - MEASURING) * rho)
        measurer.measure("columns together", chosen, MEASURING * rho)
        estimate.fit(LAST_ITERATIONS if is_last else ITERATIONS)
        moved = np.abs(estimate.marginal(chosen).ravel() - guesses[chosen].ravel()).sum()
        rho *= 4 if moved <= noise * guesses[chosen].size else 1
        run.progress(1 - ledger.left / whole)
