"""What a model knows of one of its tables, and the context that this gives each row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from lookalike import io
from lookalike.columns import Feature, Part
from lookalike.io.dtypes import DType
from lookalike.models import Block, Domain, Model
from lookalike.records import Record
from lookalike.related.links import Frames, Link, row_numbers
from lookalike.related.member import Fate
from lookalike.related.references import Reference
from lookalike.related.siblings import History, block_of, or_missing, taken
from lookalike.related.timeline import Course, Timeline
from lookalike.related.totals import Total
from lookalike.summaries import Floats, Integers, Marginal, Shares
from lookalike.synthesis import Plan
from lookalike.synthesis.synthesizer import FittedTable


class Design(Record):
    """How a table is tied to the others."""

    type: Literal["related"] = "related"
    layout: io.Layout
    fate: Fate
    rows: int
    dtypes: dict[str, DType]  # the working ones
    root: str  # the table in whose rows its people are counted
    links: list[Link]
    references: list[Reference] = []
    given: dict[str, list[str]] = {}  # for each link, the parent's columns that rules may read
    totals: list[Total] = []
    unique: list[tuple[str, ...]] = []
    learned: FittedTable | None = None
    is_personal: bool = False
    is_sequence: bool = False
    is_few: bool = False  # a head of a few long sequences, which grow in length and not in number
    stands_alone: bool = False  # a table of sequences that was given by itself
    # Under an owner
    strays: int = 0  # rows without one
    inherited: dict[int, Marginal | Shares] = {}  # from the owner's `lineage`
    has_siblings: bool = False
    facts: list[Marginal] = []
    timeline: Timeline | None = None

    @property
    def owner(self) -> Link | None:
        """The link to the parent that its rows are drawn for."""
        return next((link for link in self.links if link.role == "owner"), None)


@dataclass(frozen=True)
class Fitted:
    """A design, with its model or with the rows that are kept in place of one."""

    design: Design
    model: Model | None = None
    kept: pl.DataFrame | None = None

    @property
    def plan(self) -> Plan:
        """That of a table which is learned."""
        assert self.design.learned
        return self.design.learned.plan

    @cached_property
    def domain(self) -> Domain:
        """The plan's, with that of the context."""
        return domain_of(self.plan, self.design)


def _context_features(plan: Plan, design: Design) -> list[Feature]:
    recalled = History.features(plan.domain) if design.has_siblings else []
    varying = (fact for fact in design.facts if fact.varies)
    return [*recalled, *map(or_missing, [*design.inherited.values(), *varying])]


def domain_of(plan: Plan, design: Design) -> Domain:
    """A plan's domain, with that of the context if it has one."""
    if not (features := _context_features(plan, design)):
        return plan.domain
    numbers = [feature for feature in features if isinstance(feature, Marginal)]
    categories = [feature for feature in features if isinstance(feature, Shares)]
    return replace(
        plan.domain, context=Domain(plan.rows, numbers, categories), echoes=design.has_siblings
    )


def lineage(
    name: str, tables: Mapping[str, Fitted], frames: Frames, rng: np.random.Generator
) -> list[tuple[str, Feature, Part]]:
    """The encoded parts of a table's rows, with their columns, and then those that they inherit."""
    fitted, frame = tables[name], frames[name]
    block, domain = fitted.plan.encode(frame, rng), fitted.plan.domain
    features: list[Feature] = [*domain.numbers, *domain.categories]
    own = list(zip(fitted.plan.owners, features, [*block.numbers, *block.codes], strict=True))
    passed_on = zip(
        fitted.design.inherited.values(),
        inheritance(fitted.design, frame, tables, frames, rng),
        strict=True,
    )
    return own + [("", or_missing(feature), part) for feature, part in passed_on]


def inheritance(
    design: Design,
    frame: pl.DataFrame,
    tables: Mapping[str, Fitted],
    frames: Frames,
    rng: np.random.Generator,
) -> list[Part]:
    """What each row is told of its owner, and of that one's."""
    if not design.owner or not design.inherited:
        return []
    theirs, rows = (
        lineage(design.owner.table, tables, frames, rng),
        row_numbers(frame, design.owner),
    )
    return [taken(*theirs[index][1:], rows) for index in design.inherited]


def facts_of(
    positions: Integers, left: Floats, course: Course | None, rows: Integers
) -> list[Floats]:
    """Where some rows stand in their families. If `left` is NaN, a row knows nothing of the end."""
    outlook = (
        [np.where(np.isnan(left[rows]), np.nan, x) for x in course.outlook(rows)] if course else []
    )
    return [
        positions[rows].astype(float),
        left[rows],
        *outlook,
        *(course.calendar(rows) if course else []),
    ]


@dataclass(frozen=True)
class Context:
    """All that the rows of one table are drawn given."""

    plan: Plan
    design: Design
    history: History
    inherited: list[Part]
    positions: Integers
    left: Floats
    course: Course | None

    @cached_property
    def _features(self) -> list[Feature]:
        return _context_features(self.plan, self.design)

    def of(self, rows: Integers) -> Block | None:
        """That of some rows, whose forerunners are known."""
        if not self._features:
            return None
        recalled = self.history.recalled(rows) if self.design.has_siblings else []
        facts = facts_of(self.positions, self.left, self.course, rows) if self.design.facts else []
        placed = [m.nearest(x) for m, x in zip(self.design.facts, facts, strict=True) if m.varies]
        return block_of(
            self._features,
            [*recalled, *(part[rows] for part in self.inherited), *placed],
            len(rows),
        )
