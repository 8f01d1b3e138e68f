"""Fitting a method to each table of a dataset, parents first."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lookalike.arrays import Integers
from lookalike.data import Dataset, PrivateInput, SourceTable
from lookalike.data.links import row_numbers
from lookalike.encoding import TableEncoder
from lookalike.errors import LookalikeError, naming
from lookalike.models import (
    Block,
    Method,
    NoColumns,
    PrivateMethod,
    Run,
    Start,
    Training,
    method_named,
)
from lookalike.private import Budget, release
from lookalike.private.ledger import DELTA
from lookalike.summaries import summarise
from lookalike.summaries.protection import protected_marginal
from lookalike.synthesis.context import Context, lineage, position_values
from lookalike.synthesis.fine_tuning import check_can_start, start_from
from lookalike.synthesis.planner import TablePlanner
from lookalike.synthesis.relational.relevance import relevance, sampled_rows
from lookalike.synthesis.synthesizer import Synthesizer
from lookalike.synthesis.table_model import TableModel, TableModels
from lookalike.synthesis.temporal.history import SiblingGroups, taken
from lookalike.synthesis.unique.constraints import Uniqueness

# These are judgements of memory and time, not tuned.
ENCODED_ROWS = 65_536  # at a time
MAX_VALIDATION_ROWS = 2_000
MOST_INHERITED = 16  # features of the owner in a row's context
POSITION_ROWS = 100_000  # from which the distribution of positions is taken
MOST_LEFT_OUT = 0.03  # of the rows, for their rare missing values
OPEN_SHARE = 0.25  # of a sequence's rows are learned without knowing its end, as a forecast needs
SHORT_ROWS, MANY_SHORT = 500, 20  # beyond so many tables of up to so many rows, a method may hurry
FIXED_COST = 2_000  # the time that any table's fit takes, in rows
Encode = Callable[[Integers, np.random.Generator], Block]  # the training rows of these numbers


def settle_method(
    method: Method | str | None,
    settings: Mapping[str, object],
    epsilon: float | None,
    delta: float | None,
) -> tuple[Method, Budget | None]:
    """Return a method and a privacy budget that go together, before any data is read."""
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


def fit_dataset(
    real: Dataset | PrivateInput, method: Method, run: Run, earlier: Synthesizer | None = None
) -> Synthesizer:
    """Learn all rows that are not held out, from nothing or from an earlier model's weights."""
    if earlier:
        check_can_start(earlier, method, real.layouts)
    if isinstance(real, PrivateInput):
        return _fit_privately(real, method, run)
    if real.needs_context and not method.takes_context:
        raise LookalikeError(
            f"{method.name} cannot draw a row given others, as related tables and sequences need. "
            "Use autoregressive or distvae."
        )
    planner, tables = TablePlanner.of(real), dict[str, TableModel]()
    work = [
        (own.frame.height + FIXED_COST) * (own.role == "learned") + 1
        for own in planner.tables.values()
    ]
    short = [
        name
        for name, own in planner.tables.items()
        if own.role == "learned" and own.rows <= SHORT_ROWS and not own.schema.is_sequence
    ]
    many = short if len(short) > MANY_SHORT else []
    for name, own in zip(planner.tables, run.shared(work), strict=True):
        with naming(planner.labels[name]):
            tables[name], training = planner.plan(name, own.generator("design"))
            if tables[name].role == "learned":
                tables[name], encode = _with_context(name, tables, planner, training, own)
                start = start_from(earlier.tables, tables, name) if earlier else None
                tables[name] = _trained(
                    tables[name], training, encode, method, own, start, is_one_of_many=name in many
                )
    return Synthesizer(tables, [*real.sources, *(earlier.sources if earlier else [])])


def plan_dataset(real: Dataset) -> dict[str, tuple[TableModel, SourceTable]]:
    """Plan each table as a fit would, and train nothing. Each comes with its training rows."""
    planner, planned = TablePlanner.of(real), {}
    for name in planner.tables:
        with naming(planner.labels[name]):
            planned[name] = planner.plan(name, np.random.default_rng(0))
    return planned


def _fit_privately(real: PrivateInput, method: Method, run: Run) -> Synthesizer:
    assert isinstance(method, PrivateMethod)
    with naming(real.table.path):
        given = release(real.table, real.schema, method, real.budget, run)
    encoder = TableEncoder.of_release(given)
    table = TableModel.alone(encoder, method=method, guarantee=given.guarantee, model=given.model)
    table = table.changed(uniqueness=Uniqueness(declared=real.schema.unique))
    return Synthesizer({real.table.name: table}, real.table.fingerprints)


def _with_context(
    name: str, tables: TableModels, planner: TablePlanner, training: SourceTable, run: Run
) -> tuple[TableModel, Encode]:
    """Choose what an owned table's rows are drawn given, and return how to encode its rows."""
    table, encoder = tables[name], tables[name].encoder
    if not (owner := table.owner):
        return table, lambda rows, rng: encoder.encode(training.frame[rows], rng)
    whole, frames, rng = planner.tables[name], planner.frames, run.generator("context")
    frame, sample = frames[name], sampled_rows(frames[name].height)
    siblings, block = SiblingGroups.under(frame, owner), encoder.encode(frame[sample], rng)
    candidates = lineage(owner.table, tables, frames, rng)
    parents = row_numbers(frame, owner)[sample]
    scores = relevance(
        [pl.Series(taken(feature, part, parents)) for _, feature, part in candidates],
        [pl.Series(part) for part in (*block.numbers, *block.codes)],
    )
    # A forecast knows neither a sequence's length nor, for the rows that follow, its start.
    unknown = (owner.count_column, owner.first_column)
    best = [
        i for i in np.argsort(-scores, kind="stable").tolist() if candidates[i][0] not in unknown
    ]
    table = table.changed(
        inherited={index: candidates[index][1] for index in best[:MOST_INHERITED]}
    )
    is_open = rng.random(frame.height) < OPEN_SHARE * table.is_sequence
    context = Context.of_known_rows(table, frame, tables, frames, rng, is_open)
    if siblings.positions.any() and encoder.feature_columns:
        rows = np.arange(0, frame.height, frame.height // POSITION_ROWS + 1)
        values = position_values(
            siblings.positions, siblings.left.astype(float), context.cursor, rows
        )
        summaries = (
            summarise(pl.Series(own, nan_to_null=True), whole.people[rows]) for own in values
        )
        table = table.changed(
            has_siblings=True, position_features=list(map(protected_marginal, summaries))
        )
    context, kept = replace(context, table=table), np.flatnonzero(whole.is_trained_on)
    return table, lambda rows, _: replace(
        context.history.block[kept[rows]], context=context.of(kept[rows])
    )


def _trained(
    table: TableModel,
    real: SourceTable,
    encode: Encode,
    method: Method,
    run: Run,
    start: Start | None,
    *,
    is_one_of_many: bool,
) -> TableModel:
    """Train a method on a table's rows, and keep some people back to tell when to stop."""
    if not table.domain.width:
        return table.changed(method=method, model=NoColumns())
    rng, count = run.generator("split"), real.frame.height
    # A fifth of a small table is kept back, falling to a twentieth of a large one.
    held = real.choose(min(max(min(count // 5, 300), count // 20), MAX_VALIDATION_ROWS), rng)
    # Where too few people have a missing value, it is encoded as a random one, which blurs.
    is_noisy = table.encoder.has_rare_nulls(real.frame)
    is_noisy &= is_noisy.mean() <= MOST_LEFT_OUT
    rows, held = rng.permutation(np.flatnonzero(~held & ~is_noisy)), held & ~is_noisy
    blocks = _Blocks(encode, rows, int(rng.integers(2**63)))
    validation = encode(np.flatnonzero(held) if held.any() else rows, rng)
    training = Training(
        list(blocks) if len(rows) <= ENCODED_ROWS else blocks,
        len(rows),
        validation,
        start,
        is_one_of_many,
    )
    model, outcome = method.fit(table.domain, training, run)
    return table.changed(method=method, model=model, outcome=outcome)


@dataclass(frozen=True)
class _Blocks:
    """The training rows, encoded a block at a time and in the same way on every pass."""

    encode: Encode
    rows: Integers
    seed: int

    def __iter__(self) -> Iterator[Block]:
        rng = np.random.default_rng(self.seed)
        for rows in np.array_split(self.rows, -(-len(self.rows) // ENCODED_ROWS)):
            yield self.encode(rows, rng)
