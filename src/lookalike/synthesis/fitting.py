"""Fitting a synthesizer to a real table."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from lookalike import io
from lookalike.errors import LookalikeError, naming
from lookalike.models import (
    Block,
    Domain,
    Method,
    Model,
    NoColumns,
    Outcome,
    PrivateMethod,
    Run,
    Start,
    Training,
    method_named,
)
from lookalike.private import Budget, release
from lookalike.private.ledger import DELTA
from lookalike.schema import Schema
from lookalike.synthesis.plan import Plan
from lookalike.synthesis.real import RealTable
from lookalike.synthesis.synthesizer import FittedTable, Synthesizer
from lookalike.synthesis.tuning import start_from

BLOCK_ROWS = 65_536
MAX_VALIDATION_ROWS = 2_000
Encode = Callable[[np.ndarray, np.random.Generator], Block]  # the rows of these numbers


def settle_method(
    method: Method | str | None,
    settings: Mapping[str, object],
    epsilon: float | None,
    delta: float | None,
) -> tuple[Method, Budget | None]:
    """A method and a privacy budget that go together, checked before any data is read."""
    if epsilon is None and delta is not None:
        raise LookalikeError("Delta has no meaning without an epsilon. Give --epsilon too.")
    budget = None if epsilon is None else Budget(epsilon, DELTA if delta is None else delta)
    if not isinstance(method, Method):
        method = method_named(method or ("aim" if budget else "autoregressive"), settings)
    if budget and not isinstance(method, PrivateMethod):
        raise LookalikeError(f"{method.name} gives no guarantee. With --epsilon, use aim or mst.")
    if not budget and isinstance(method, PrivateMethod):
        raise LookalikeError(method.needs_budget)
    return method, budget


def fit_privately(
    table: io.Table, schema: Schema, method: Method, budget: Budget, run: Run
) -> Synthesizer:
    """Learn a table with differential privacy."""
    assert isinstance(method, PrivateMethod)
    with naming(table.path):
        given = release(table, schema, method, budget, run)
    fitted = FittedTable(
        plan=Plan.of_release(given), method=method, outcome=Outcome(), guarantee=given.guarantee
    )
    return Synthesizer(table.name, fitted, given.model, table.fingerprints)


def fit_described(
    real: RealTable, method: Method, run: Run, earlier: Synthesizer | None = None
) -> Synthesizer:
    """Learn a table that is already read, from nothing or from an earlier model's weights."""
    with naming(real.table.path):
        plan = Plan.of(real)
        start = start_from(earlier, plan) if earlier else None
    frame = real.table.frame
    model, outcome = train_on(
        real, plan.domain, lambda rows, rng: plan.encode(frame[rows], rng), method, run, start
    )
    fitted = FittedTable(plan=plan, method=method, outcome=outcome)
    sources = [*real.sources, *(earlier.sources if earlier else [])]
    return Synthesizer(real.table.name, fitted, model, sources)


def train_on(
    real: RealTable,
    domain: Domain,
    encode: Encode,
    method: Method,
    run: Run,
    start: Start | None = None,
) -> tuple[Model, Outcome]:
    """Fit a method to a table's rows, holding some people back to know when to stop."""
    if not domain.width:
        return NoColumns(), Outcome()
    rng = run.generator("split")
    held = real.choose(_validation_rows(real.table.frame.height), rng)
    rows = rng.permutation(np.flatnonzero(~held))
    blocks = _Blocks(encode, rows, int(rng.integers(2**63)))
    training = Training(
        list(blocks) if len(rows) <= BLOCK_ROWS else blocks,
        len(rows),
        encode(np.flatnonzero(held) if held.any() else rows, rng),  # too few to hold any back
        start,
    )
    return run.workers.fit(method, domain, training, run)


def _validation_rows(rows: int) -> int:
    """A fifth of a small table, falling to a twentieth of a large one."""
    return min(max(min(rows // 5, 300), rows // 20), MAX_VALIDATION_ROWS)


@dataclass(frozen=True)
class _Blocks:
    """The training rows, encoded a block at a time and the same way on every pass."""

    encode: Encode
    rows: np.ndarray
    seed: int

    def __iter__(self) -> Iterator[Block]:
        rng = np.random.default_rng(self.seed)
        for rows in np.array_split(self.rows, -(-len(self.rows) // BLOCK_ROWS)):
            yield self.encode(rows, rng)
