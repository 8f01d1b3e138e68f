"""Judging related tables: each by itself, and each foreign key between them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from lookalike import io, metrics
from lookalike.errors import LookalikeError, listing, naming
from lookalike.evaluation.figures import NAN, Figure, Score, figures_of
from lookalike.evaluation.judging import Evaluation, judge
from lookalike.evaluation.sequences import LAG_LINE, in_order, lag_score, size_score
from lookalike.evaluation.study import Depth, Study
from lookalike.evaluation.verdicts import PASSING, Verdict, finding, level_of
from lookalike.metrics.encoding import Frame, some
from lookalike.models import Progress, Run
from lookalike.related import RealTables
from lookalike.related.joining import parents_of
from lookalike.related.links import Link, as_rows
from lookalike.related.member import Member
from lookalike.schema import Column
from lookalike.schema.keys import NO_PARENT, ORPHAN, columns_of
from lookalike.summaries import Integers
from lookalike.synthesis import RealTable
from lookalike.synthesis.real_values import ByTable

JOINED_ROWS = 25_000
JOINED_COLUMNS = 30
LINES = (
    "key_validity | Keys that are valid | 1 if every key joins",
    "children_per_parent | Children per parent, Kolmogorov | 0 if they are distributed alike",
    "parent_child_trend | Gap in a parent's tie to its child, worst | 0 if they go together as "
    "they should",
    LAG_LINE,
)


@dataclass(frozen=True)
class Rows:
    """Whole tables, of which the `counted` rows are judged. The others may be their parents."""

    real: RealTables
    frames: Mapping[str, Frame]
    counted: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, real: RealTables, frames: Mapping[str, Frame]) -> Self:
        """With all rows counted."""
        return cls(
            real, frames, {name: np.ones(f.height, dtype=bool) for name, f in frames.items()}
        )

    @classmethod
    def read(cls, real: RealTables, data: object) -> Self:
        """Other tables as they would be among the real ones, whatever their format."""
        tables = io.read_several(data, real.members)
        return cls.of(
            real, {name: _read_alike(real.members[name], t) for name, t in tables.items()}
        )

    @cached_property
    def parents(self) -> dict[Link, Integers]:
        """Each row's, for each link."""
        links = (link for member in self.real.members.values() for link in member.links)
        return {link: parents_of(link, self.frames) for link in links}

    def whose(self, name: str, key: tuple[str, ...] = ()) -> pl.Series:
        """The key of the person, or of the topmost parent, that each row belongs to."""
        member, frame = self.real.members[name], self.frames[name]
        if link := member.through:
            return self.whose(link.table, link.to).gather(as_rows("", self.parents[link]))
        columns = columns_of(frame, [member.schema.person] if member.schema.person else key)
        return columns.select(pl.concat_str(pl.all(), separator=" ")).to_series()

    def alone(self, name: str) -> Frame:
        """A table without its foreign keys. That which leads to its people names those instead."""
        member, frame = self.real.members[name], self.frames[name]
        whose = [self.whose(name).alias(member.through.columns[-1])] if member.through else []
        own = [frame[column] for column in member.schema.columns]
        return Frame(own + whose).filter(self.counted[name])


def _read_alike(member: Member, table: io.Table) -> Frame:
    real, layout = member.frame, member.table.layout
    is_compared = {
        n: n in member.schema.columns and member.schema.column(n).is_learned for n in layout.dtypes
    }
    dtypes = {
        name: real[name].dtype if compared else None for name, compared in is_compared.items()
    }
    with naming(None if table.path else f"Table {table.name!r}"):
        frame = io.read_like(table, layout, dtypes, real.to_dict()).frame
        if lacking := [name for name in layout.dtypes if name not in frame]:
            raise LookalikeError(f"Table {table.name!r} lacks the columns {listing(lacking)}.")
    keys = {*layout.keys.referring, *(name for names in layout.keys.distinct for name in names)}
    written = [name for name in keys if frame[name].dtype == pl.String != real[name].dtype]
    return frame.with_columns(io.parse(replace(table, frame=columns_of(frame, written)), {}).frame)


@dataclass(frozen=True)
class RelatedEvaluation:
    """All that a report on related tables says."""

    verdicts: dict[str, Verdict]
    tables: dict[str, Evaluation]
    links: dict[str, list[Figure]]
    figures: dict[str, Figure]  # the worst of each over the links
    notes: list[str]
    real_values: ByTable


def judge_related(
    train: Rows, synthetic: Rows, holdout: Rows | None, depth: Depth, run: Run, progress: Progress
) -> RelatedEvaluation:
    """Take every measure up to a depth."""
    members, tables = train.real.members, {}
    learned = [name for name, member in members.items() if member.fate == "learned"]
    for position, name in enumerate(learned):
        member, keys = members[name], members[name].table.layout.keys.primary_key
        if set(member.schema.columns) - set(keys) and synthetic.frames[name].height:
            held = holdout.alone(name) if holdout and holdout.counted[name].any() else None
            tables[name] = judge(
                Study(_as_real(member, train), synthetic.alone(name), held, depth, run)
            )
        progress((position + 1) / len(learned))
    links = {
        str(link): _link_figures(link, train, synthetic, holdout)
        for member in members.values()
        for link in member.links
    }
    worst = {
        line.partition(" ")[0]: _worst(place, links) for place, line in enumerate(LINES) if links
    }
    repeats = _repeats(synthetic)
    verdicts = {section: _verdict(section, tables, links, repeats) for section in PASSING}
    kept = [name for name in members if name not in learned]
    notes = [f"Public or made up, and so not judged: {listing(kept)}."] * bool(kept)
    listed = {name: found.real_values for name, found in tables.items()}
    return RelatedEvaluation(verdicts, tables, links, worst, notes, listed)


def _as_real(member: Member, train: Rows) -> RealTable:
    """The training rows of one table, with its people named as `Rows.alone` names them."""
    name, people = member.table.name, member.people[train.counted[member.table.name]]
    frame, columns = train.alone(name), {}
    person = member.through.columns[-1] if member.through else member.schema.person
    if member.through and people.main:
        columns = {str(person): Column(kind="identifier")}
        people = replace(people, main=replace(people.main, key=(str(person),)))
    alone = replace(member, people=people).with_schema(
        person=person, sequence_key=None, sequence_index=None
    )
    return alone.as_real(frame, columns, np.zeros(frame.height, dtype=bool))


def _link_figures(link: Link, train: Rows, synthetic: Rows, holdout: Rows | None) -> list[Figure]:
    members = train.real.members
    child, parent = members[link.child], members[link.table]

    def validity() -> Score:
        rows, was_optional = synthetic.parents[link], (train.parents[link] == NO_PARENT).any()
        is_broken = (rows == ORPHAN) | ((rows == NO_PARENT) & ~was_optional)
        return Score(1 - is_broken.mean() if len(rows) else 1, 1, float(is_broken.sum()))

    def sizes(rows: Rows | None) -> Integers:
        if rows is None:
            return np.zeros(0, dtype=np.int64)
        found = rows.parents[link]
        return np.bincount(found[found >= 0], minlength=rows.frames[link.table].height)[
            rows.counted[link.table]
        ]

    def children() -> Score:
        if parent.fate != "learned" or child.fate != "learned" or not len(sizes(synthetic)):
            raise metrics.UndefinedError("One of the two tables is kept as it is.")
        return size_score(sizes(train), sizes(synthetic), sizes(holdout))

    def ties(rows: Rows) -> tuple[np.ndarray, int]:
        found = rows.parents[link]
        chosen = some(
            Frame({"row": np.flatnonzero((found >= 0) & rows.counted[link.child])}), JOINED_ROWS
        )["row"]
        theirs = _learned(parent, rows.frames[link.table][found[chosen]])
        return metrics.cross_associations(
            theirs, _learned(child, rows.frames[link.child][chosen])
        ), len(np.unique(found[chosen]))

    def trend() -> Score:
        if "made up" in (parent.fate, child.fate):
            raise metrics.UndefinedError("One of the two tables is too short to be learned.")
        (ours, count), (theirs, other_count) = ties(train), ties(synthetic)
        gaps, unit = np.abs(ours - theirs), np.sqrt(1 / count + 1 / other_count)
        has_holdout = holdout is not None and holdout.counted[link.child].any()
        reference = np.abs(ours - ties(holdout)[0]).max() if holdout and has_holdout else NAN
        first, second = np.unravel_index(gaps.argmax(), gaps.shape)
        names = (
            _learned(parent, parent.frame).columns[first],
            _learned(child, child.frame).columns[second],
        )
        chance = unit * np.sqrt(np.log(gaps.size + 1))
        return Score(
            gaps.max(),
            reference,
            gaps.max() - chance,
            unit / 3,
            subject=" and ".join(map(repr, names)),
        )

    def steps(rows: Rows) -> Frame:
        counted, index = rows.counted[link.child], child.schema.sequence_index
        frame, key = rows.frames[link.child].filter(counted), child.schema.sequence_key
        keys = frame[key] if key else as_rows("", rows.parents[link][counted])
        return in_order(_learned(child, frame), keys, [frame[index]] if index else [])

    def lag() -> Score:
        if link.role != "owner":
            raise metrics.UndefinedError("Rows are in order only under the parent that owns them.")
        return lag_score(steps(train), steps(synthetic), steps(holdout) if holdout else None)

    scores: list[Callable[[], Score]] = [validity, children, trend, lag]
    return [
        figure
        for score, line in zip(scores, LINES, strict=True)
        for figure in _figures(score, line)
    ]


def _figures(score: Callable[[], Score], line: str) -> list[Figure]:
    return figures_of("fidelity", lambda: [score()], [line])


def _learned(member: Member, frame: Frame) -> Frame:
    """The columns that are compared, with the categories as text."""
    columns = [
        (frame[n], c.kind)
        for n, c in member.schema.columns.items()
        if c.is_learned and member.frame[n].count()
    ]
    return Frame(
        [
            c if kind in ("number", "time") else c.cast(pl.String)
            for c, kind in columns[:JOINED_COLUMNS]
        ]
    )


def _worst(place: int, links: Mapping[str, list[Figure]]) -> Figure:
    return max(
        (figures[place] for figures in links.values()),
        key=lambda f: np.nan_to_num(f.score.excess, nan=-np.inf),
    )


def _repeats(synthetic: Rows) -> list[str]:
    return [
        f"{name}: {listing(names)} must be unique, and is not."
        for name, member in synthetic.real.members.items()
        for names in member.table.layout.keys.distinct
        if columns_of(synthetic.frames[name], names).drop_nulls().is_duplicated().any()
    ]


def _verdict(
    section: str,
    tables: Mapping[str, Evaluation],
    links: Mapping[str, list[Figure]],
    repeats: list[str],
) -> Verdict:
    """The worst. Privacy passes only if it does in every table that has something to compare."""
    found = [
        (t.verdicts[section].level, f"{name}: {t.verdicts[section].reasons[0]}")
        for name, t in tables.items()
    ]
    if section == "fidelity":
        found += [("fail", text) for text in repeats]
        found += [
            (level, f"{link}: {finding(f)}")
            for link, own in links.items()
            for f in own
            if (level := level_of(f))
        ]
    if faults := [pair for level in ("fail", "warn") for pair in found if pair[0] == level]:
        return Verdict(faults[0][0], [text for _, text in faults])
    unknown = [
        n
        for n, t in tables.items()
        if t.verdicts[section].level == "unknown" and t.exhibits.worst_columns
    ]
    reasons = [f"Not judged: {listing(unknown)}. Each table's own report says why."] * bool(unknown)
    if all(level != "pass" for level, _ in found) or (section == "privacy" and unknown):
        return Verdict("unknown", reasons or ["No table has enough to compare."])
    return Verdict("pass", [PASSING[section][1], *reasons])
