"""A table that is too long to hold, as a random sample of it and the counts of all its rows.

The first pass takes a glimpse, which tells the kinds and the person. The second counts each level,
and keeps a share of the people. Both choose by hashes, so the order of the file does not matter,
and any workers give the same result.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Self

import numpy as np
import polars as pl

from lookalike import io
from lookalike.columns.makers.scramble import uniforms
from lookalike.errors import check_columns
from lookalike.models import Workers
from lookalike.schema import SchemaSource, sources_of
from lookalike.summaries import Summary
from lookalike.synthesis.real import RealTable, Targets, describe

HELD_CELLS = 15_000_000
GLIMPSED_CELLS = 3_000_000
FEWEST_HELD = 50_000  # rows
MOST_LEVELS = 1_000_000  # of a category, beyond which only the sample's are counted
MOST_VALUES = 2_000  # of a number or time, likewise
SELDOM = 50  # a level with fewer rows in the sample is sought out, up to so many
MOST_SOUGHT = 50_000  # rows of one column's seldom levels
LOT = "\ue000lot"  # a uniform number for each row
Numbered = tuple[int, io.Piece]


def is_long(scan: io.Scan) -> bool:
    """Whether it is worth two passes."""
    return scan.cells > HELD_CELLS


def describe_scan(
    scan: io.Scan, workers: Workers, schema: SchemaSource, target: Targets, **options: str | None
) -> RealTable:
    """As `describe`. Sequences are read whole, since their rows must stay together."""
    pieces = list(enumerate(scan.pieces))
    glimpse, rows = _merged_glimpses(scan, workers.map(partial(_glimpse, scan), pieces))
    glimpse = replace(glimpse, frame=glimpse.frame.drop(LOT))
    seen = describe(glimpse, schema, target, **options)
    share = max(HELD_CELLS / glimpse.frame.width, FEWEST_HELD) / rows
    if share >= 1 or seen.schema.is_sequence:
        return describe(scan, schema, target, **options)
    survey = _Survey.of(scan, seen, glimpse, share)
    tally = reduce(survey.merged, workers.map(survey.of_piece, pieces))
    sample = survey.sample(tally)
    person = [{"person": seen.schema.person}] * bool(seen.schema.person)
    real = describe(sample, [*sources_of(schema), *person], target, **options)

    def is_counted_alike(name: str) -> bool:
        """Whether the counts over all rows are of the same people as the sample's are."""
        keys = [own.key for own in real.people.counted_for([name])]
        has_blanks = any(real.table.frame[own].has_nulls() for own in survey.person)
        is_by_person = keys == [survey.person] and not has_blanks
        return real.schema.column(name).kind == seen.schema.column(name).kind and (
            is_by_person or not keys
        )

    counted = {
        name: summary.map(partial(_typed, text=sample.frame[name], values=real.table.frame[name]))
        for name, summary in tally.counts.items()
        if is_counted_alike(name)
    }
    return replace(real, rows_unseen=rows - sample.frame.height, counted=counted)


def _with_lots(numbered: Numbered) -> Iterator[io.Table]:
    start = numbered[0] << 40
    for table in numbered[1].batches():
        lots = uniforms(start + np.arange(table.frame.height), 0)
        start += len(lots)
        yield replace(table, frame=table.frame.with_columns(pl.Series(LOT, lots)))


def _only(table: io.Table, rows: pl.DataFrame) -> io.Table:
    """With a copy of some of its rows. Polars' own would keep all of the batch's text alive."""
    return replace(table, frame=pl.DataFrame(rows.to_arrow()))


def _glimpse(scan: io.Scan, numbered: Numbered) -> tuple[io.Table, int]:
    return _merged_glimpses(scan, ((table, table.frame.height) for table in _with_lots(numbered)))


def _merged_glimpses(scan: io.Scan, parts: Iterable[tuple[io.Table, int]]) -> tuple[io.Table, int]:
    """The rows with the lowest lots, and the number of all rows."""
    tables, total, highest = list[io.Table](), 0, 1.0

    def lowest() -> io.Table:
        table = scan.joined(tables)
        return _only(table, table.frame.sort(LOT).head(most))

    for table, rows in parts:
        most, total = GLIMPSED_CELLS // table.frame.width, total + rows
        tables.append(_only(table, table.frame.filter(pl.col(LOT) <= highest)))
        if sum(table.frame.height for table in tables) > 2 * most:
            tables = [lowest()]
            highest = tables[0].frame[LOT][-1]
    return lowest(), total


@dataclass(frozen=True)
class _Tally:
    """What the second pass keeps of some rows, as they are written."""

    tables: list[io.Table]
    counts: Mapping[str, Summary]
    sought: Mapping[str, io.Table]  # for each column, rows that the sample must not lack


@dataclass(frozen=True)
class _Survey:
    """What the second pass looks for."""

    scan: io.Scan
    share: float
    person: tuple[str, ...]  # the columns in which the rows of one person agree
    limits: Mapping[str, tuple[int, int]]  # the most values to count, and the people to keep one
    usual: Mapping[str, pl.Series]  # the levels that the sample will have enough of
    identifiers: Sequence[str]

    @classmethod
    def of(cls, scan: io.Scan, seen: RealTable, glimpse: io.Table, share: float) -> Self:
        columns, limits, usual = seen.schema.columns, {}, {}
        for name, column in columns.items():
            is_level = column.kind == "category"
            if is_level or (
                column.is_learned and len(seen.summaries[name].values) < MOST_VALUES / 2
            ):
                limits[name] = MOST_LEVELS if is_level else MOST_VALUES, column.least_people
            if is_level:
                values = glimpse.frame[name]
                usual[name] = values.unique(maintain_order=True).filter(
                    values.unique_counts() >= SELDOM / 2
                )
        identifiers = [name for name, column in columns.items() if column.kind == "identifier"]
        person = seen.people.main.key if seen.people.main else ()
        return cls(scan, share, person, limits, usual, identifiers)

    def of_piece(self, numbered: Numbered) -> _Tally:
        return reduce(self.merged, map(self._of_batch, _with_lots(numbered)))

    def _of_batch(self, table: io.Table) -> _Tally:
        frame, people, lots = table.frame, [], table.frame[LOT].to_numpy()
        check_columns(
            [*self.limits, *self.identifiers], frame.columns, f"Other files than {table.path} have"
        )
        if self.person:
            texts = pl.col(self.person).cast(pl.String).str.strip_chars()
            whose = pl.concat_str(texts, separator=" ", ignore_nulls=len(self.person) > 1)
            whose = whose.fill_null(pl.col(LOT).cast(pl.String)).hash(0) // 2
            people = [frame.select(whose.cast(pl.Int64)).to_series().to_numpy()]
            lots = uniforms(people[0], 0)
        counts = {
            name: Summary.of(frame[name], *people, least=least)
            for name, (_, least) in self.limits.items()
        }
        others = frame.filter(lots >= self.share)
        sought = {
            n: others.filter(~others[n].is_in(usual.implode()).fill_null(True))
            for n, usual in self.usual.items()
        }
        sought |= dict.fromkeys(self.identifiers, others)
        tally = _Tally(
            [_only(table, frame.filter(lots < self.share))],
            counts,
            {n: replace(table, frame=rows) for n, rows in sought.items()},
        )
        return self.merged(tally)

    def merged(self, *parts: _Tally) -> _Tally:
        """Of several together. A column with too many values is given up."""
        counts, sought = dict[str, Summary](), dict[str, io.Table]()
        for name, (most, _) in self.limits.items():
            if all(name in part.counts for part in parts):
                summary = Summary.merged(part.counts[name] for part in parts).condensed()
                counts |= {name: summary} if summary.counts["value"].n_unique() <= most else {}
        for name in (*self.usual, *self.identifiers):
            if all(name in part.sought for part in parts):
                table = self.scan.joined(part.sought[name] for part in parts)
                rows = self._wanted(table.frame, name)
                sought |= {name: _only(table, rows)} if rows.height <= MOST_SOUGHT else {}
        return _Tally([table for part in parts for table in part.tables], counts, sought)

    def _wanted(self, rows: pl.DataFrame, name: str) -> pl.DataFrame:
        """A few rows of each level, or the highest identifier, which new ones count on from."""
        if name in self.usual:
            return rows.filter(pl.col(LOT).rank("ordinal").over(rows[name]) <= SELDOM)
        values = (
            rows[name].cast(pl.String).str.extract(r"(\d{1,18})\s*$").cast(pl.Int64)
            if rows[name].dtype == pl.String
            else rows[name]
        )
        return rows[values.arg_max() or 0] if rows.height else rows

    def sample(self, tally: _Tally) -> io.Table:
        """The share of the people, and up to a hundredth more rows, of its scarcest levels."""
        table, more = self.scan.joined(tally.tables), []
        for name, sought in tally.sought.items():
            rows = sought.frame
            if name in self.usual and name in tally.counts:
                held = table.frame[name].alias("value").value_counts()
                levels = tally.counts[name].common.join(held, on="value", how="left")
                levels = levels.with_columns(pl.col("count").fill_null(0))
                scarce = levels.filter(pl.col("count") < SELDOM).sort("count", "value")["value"]
                scarce = scarce.head(table.frame.height // 100 // SELDOM // len(self.usual) + 1)
                rows = rows.filter(rows[name].is_in(scarce.implode()))
            more += [replace(sought, frame=rows)] * (
                name in tally.counts or name in self.identifiers
            )
        table = self.scan.joined([table, *more])
        return replace(
            table,
            frame=table.frame.unique(LOT, keep="first", maintain_order=True).drop(LOT).rechunk(),
        )


def _typed(written: pl.Series, text: pl.Series, values: pl.Series) -> pl.Series:
    """Values as the sample's were read. A text that it lacks is too rare to matter."""
    written, is_first = written.cast(text.dtype), text.is_first_distinct()
    plain = written if text.dtype == values.dtype else None
    return written.replace_strict(
        text.filter(is_first), values.filter(is_first), default=plain, return_dtype=values.dtype
    )
