"""Learning each table given its owner, parents first."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from lookalike.errors import LookalikeError, naming
from lookalike.models import Block, Method, Run
from lookalike.related.designing import HELD, Designer
from lookalike.related.fitted import Context, Fitted, domain_of, facts_of, inheritance, lineage
from lookalike.related.links import Frames, row_numbers
from lookalike.related.member import Member
from lookalike.related.real import RealTables
from lookalike.related.relevance import relevance, sampled_rows
from lookalike.related.siblings import RUN, Family, History, taken
from lookalike.related.splitting import head_of, split
from lookalike.related.synthesizer import RelatedSynthesizer, SequenceSynthesizer
from lookalike.related.timeline import Course
from lookalike.summaries import Integers, Marginal, People, summarise
from lookalike.summaries.protection import protected_marginal
from lookalike.synthesis import Plan, RealTable
from lookalike.synthesis.fitting import train_on
from lookalike.synthesis.synthesizer import FittedTable

MOST_INHERITED = 16  # parts
OPEN_SHARE = 0.25  # of the rows are learned without knowing how their family goes on, for forecasts
FACT_ROWS = 100_000
Held = Mapping[str, np.ndarray]


def fit_related(
    real: RealTables, method: Method, run: Run, held: Held | None = None
) -> RelatedSynthesizer:
    """Learn several tables, but not from the rows that are held out."""
    return RelatedSynthesizer(_fit_all(real.members, method, run, held or {}), real.sources)


def fit_sequences(
    real: RealTable, method: Method, run: Run, held: np.ndarray | None = None
) -> SequenceSynthesizer:
    """Learn one table of sequences, likewise."""
    name = real.table.name
    with naming(real.table.path):
        members = {name: Member(real.table, real.schema, [], real.people, name)}
        tables = _fit_all(members, method, run, {} if held is None else {name: held})
    alone = replace(
        tables[name], design=tables[name].design.model_copy(update={"stands_alone": True})
    )
    return SequenceSynthesizer(tables | {name: alone}, real.sources)


def designer_of(whole: Mapping[str, Member], held: Held) -> Designer:
    """For these tables, with their sequences split into heads and steps."""
    members: dict[str, Member] = {}
    for name, member in whole.items():
        is_held = pl.Series(HELD, held.get(name, np.zeros(member.frame.height, dtype=bool)))
        marked = member.with_frame(member.frame.with_columns(is_held))
        with naming(f"Table {name!r}" if len(whole) > 1 else None):
            members |= {part.table.name: part for part in split(marked)}
    return Designer.of(members)


def _fit_all(
    whole: Mapping[str, Member], method: Method, run: Run, held: Held
) -> dict[str, Fitted]:
    if not method.takes_context:
        raise LookalikeError(
            f"{method.name} cannot draw a row given others, as related tables and sequences need. "
            "Use autoregressive or distvae."
        )
    designer, tables = designer_of(whole, held), dict[str, Fitted]()
    work = [(m.frame.height + 2_000) * (m.fate == "learned") + 1 for m in designer.members.values()]
    for name, own in zip(designer.members, run.shared(work), strict=True):
        with naming(f"Table {name.removeprefix(head_of(''))!r}" if len(whole) > 1 else None):
            tables[name], planned = designer.design(name, own.generator("design"))
            if planned:
                people = designer.members[name].people
                tables[name] = _learned(
                    name, *planned, people, tables, designer.frames, method, own
                )
    return tables


def _learned(
    name: str,
    plan: Plan,
    real: RealTable,
    people: People,
    tables: Mapping[str, Fitted],
    frames: Frames,
    method: Method,
    run: Run,
) -> Fitted:
    """Settle the context, and train on the rows that are not held out."""
    design, frame, rng = tables[name].design, frames[name], run.generator("context")
    block, family, course = plan.encode(frame, rng), Family(np.ones(frame.height, dtype=int)), None
    if owner := design.owner:
        family = Family.of(row_numbers(frame, owner))
        if timeline := design.timeline:
            course = timeline.known_course(frame, family, rng)
        has_siblings = bool(family.positions.any() and plan.owners)
        candidates, some = lineage(owner.table, tables, frames, rng), sampled_rows(frame.height)
        parents = row_numbers(frame, owner)[some]
        scores = relevance(
            [pl.Series(taken(feature, part, parents)) for _, feature, part in candidates],
            [pl.Series(part[some]) for part in (*block.numbers, *block.codes)],
        )
        # A forecast knows neither a sequence's length nor, for what follows, its start.
        best = [
            i
            for i in np.argsort(-scores, kind="stable").tolist()
            if candidates[i][0] not in (owner.count_column, owner.first_column)
        ]
        changed = {
            "inherited": {index: candidates[index][1] for index in best[:MOST_INHERITED]},
            "has_siblings": has_siblings,
            "facts": _facts(family, course, people) if has_siblings else [],
        }
        design = design.model_copy(update=changed)
    history = History.of(plan.domain, block, family.positions % RUN)
    is_open = rng.random(frame.height) < OPEN_SHARE * design.is_sequence
    left = np.where(is_open | (course.is_adrift if course else False), np.nan, family.left)
    inherited = inheritance(design, frame, tables, frames, rng)
    context = Context(plan, design, history, inherited, family.positions, left, course)
    training = np.flatnonzero(~frame[HELD].to_numpy())

    def encode(rows: Integers, _: np.random.Generator) -> Block:
        return replace(block[training[rows]], context=context.of(training[rows]))

    model, outcome = train_on(real, domain_of(plan, design), encode, method, run)
    learned = FittedTable(plan=plan, method=method, outcome=outcome)
    return Fitted(design.model_copy(update={"learned": learned}), model)


def _facts(family: Family, course: Course | None, people: People) -> list[Marginal]:
    rows = np.arange(0, len(family.left), len(family.left) // FACT_ROWS + 1)
    facts = facts_of(family.positions, family.left.astype(float), course, rows)
    summaries = (summarise(pl.Series(fact, nan_to_null=True), people[rows]) for fact in facts)
    return list(map(protected_marginal, summaries))
