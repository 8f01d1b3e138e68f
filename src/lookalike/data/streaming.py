"""Reading a table that is too long for memory, as a random sample and the counts of all its rows.

The first pass takes a pilot sample, which tells the kinds and the person. The second pass counts
each category, and keeps a share of the people. Both choose rows by hashes, so neither the order of
the file nor the number of workers changes the result.

Every row gets a uniform random key, which travels as the first column of its batch.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Self

import numpy as np
import polars as pl

from lookalike import io
from lookalike.data.dataset import SourceTable
from lookalike.errors import check_columns
from lookalike.hashing import uniforms
from lookalike.models import Workers
from lookalike.summaries import Summary

# The sizes keep a fit within about 1 GB of memory. The others are judgements, not tuned.
HELD_CELLS = 15_000_000
PILOT_CELLS = 3_000_000
FEWEST_HELD = 50_000  # rows
MOST_LEVELS = 1_000_000  # of a category, beyond which only the sample's are counted
MOST_VALUES = 2_000  # of a number or a time, beyond which only the sample's are counted
MIN_ROWS_PER_CATEGORY = 50  # a category with fewer rows in the sample is topped up to so many
MOST_RARE_ROWS = 50_000  # that are kept for one column's scarce categories
Numbered = tuple[int, io.Piece]


def is_long(scan: io.Scan) -> bool:
    """Tell whether a table is long enough to be worth two passes."""
    return scan.cells > HELD_CELLS


def sample_long_table(
    scan: io.Scan, workers: Workers, load: Callable[[object, str | None], SourceTable]
) -> SourceTable:
    """Describe a long table by a sample. Sequences are read whole, since their rows stay together.

    `load` describes some rows, given the column of the person if that is already known.
    """
    pieces = list(enumerate(scan.pieces))
    pilot, rows = _merged_pilots(scan, workers.map(partial(_pilot, scan), pieces))
    pilot = replace(pilot, frame=pilot.frame[:, 1:])
    seen = load(pilot, None)
    share = max(HELD_CELLS / pilot.frame.width, FEWEST_HELD) / rows
    if share >= 1 or seen.schema.is_sequence:
        return load(scan, None)
    second_pass = _SecondPass.of(scan, seen, pilot, share)
    tally = reduce(second_pass.merged, workers.map(second_pass.of_piece, pieces))
    sample = second_pass.sample(tally)
    real = load(sample, seen.schema.person)

    def is_counted_alike(name: str) -> bool:
        """Whether the counts over all rows are of the same people as the sample's are."""
        keys = [own.key for own in real.people.counted_for([name])]
        has_blanks = any(real.table.frame[own].has_nulls() for own in second_pass.person)
        is_by_person = keys == [second_pass.person] and not has_blanks
        is_whole = all(name != own.name for own in real.table.layout.structures)
        return (
            is_whole
            and real.schema.column(name).kind == seen.schema.column(name).kind
            and (is_by_person or not keys)
        )

    counted = {
        name: summary.map(partial(_typed, text=sample.frame[name], real=real.table))
        for name, summary in tally.counts.items()
        if is_counted_alike(name)
    }
    return replace(real, rows_unseen=rows - sample.frame.height, counted=counted)


def _with_random_keys(numbered: Numbered) -> Iterator[io.Table]:
    start = numbered[0] << 40
    for table in numbered[1].batches():
        keys = uniforms(start + np.arange(table.frame.height), 0)
        start += len(keys)
        column = pl.Series(io.unused_name("random key", table.frame.columns), keys)
        yield replace(table, frame=pl.DataFrame([column, *table.frame]))


def _only(table: io.Table, rows: pl.DataFrame) -> io.Table:
    """Copy some rows of a table, since a Polars slice would keep all of the batch's text alive."""
    return replace(table, frame=pl.DataFrame(rows.to_arrow()))


def _pilot(scan: io.Scan, numbered: Numbered) -> tuple[io.Table, int]:
    return _merged_pilots(
        scan, ((table, table.frame.height) for table in _with_random_keys(numbered))
    )


def _merged_pilots(scan: io.Scan, parts: Iterable[tuple[io.Table, int]]) -> tuple[io.Table, int]:
    """Keep the rows with the lowest random keys, and count all the rows."""
    tables, total, highest = list[io.Table](), 0, 1.0

    def lowest() -> io.Table:
        table = scan.joined(tables)
        return _only(table, table.frame.sort(pl.first()).head(most))

    for table, rows in parts:
        most, total = PILOT_CELLS // table.frame.width, total + rows
        tables.append(_only(table, table.frame.filter(pl.first() <= highest)))
        if sum(table.frame.height for table in tables) > 2 * most:
            tables = [lowest()]
            highest = tables[0].frame[-1, 0]
    return lowest(), total


@dataclass(frozen=True)
class _Tally:
    """What the second pass keeps of some rows, as they are written."""

    tables: list[io.Table]
    counts: Mapping[str, Summary]
    rare_rows: Mapping[str, io.Table]  # for each column, rows that the sample must not lack


@dataclass(frozen=True)
class _SecondPass:
    """What the second pass looks for."""

    scan: io.Scan
    share: float
    person: tuple[str, ...]  # the columns in which the rows of one person agree
    limits: Mapping[str, tuple[int, int]]  # the most values to count, and the people to keep one
    usual: Mapping[str, pl.Series]  # the levels that the sample will have enough of
    identifiers: Sequence[str]

    @classmethod
    def of(cls, scan: io.Scan, seen: SourceTable, pilot: io.Table, share: float) -> Self:
        columns, limits, usual = seen.schema.columns, {}, {}
        # The parts of cells are known only once the cells are split, as the sample's will be.
        parts = {name for own in seen.table.layout.structures for name in own.parts}
        columns = {name: column for name, column in columns.items() if name not in parts}
        for name, column in columns.items():
            is_level = column.kind == "category"
            if is_level or (
                column.is_learned and len(seen.summaries[name].values) < MOST_VALUES / 2
            ):
                limits[name] = MOST_LEVELS if is_level else MOST_VALUES, column.least_people
            if is_level:
                values = pilot.frame[name]
                usual[name] = values.unique(maintain_order=True).filter(
                    values.unique_counts() >= MIN_ROWS_PER_CATEGORY / 2
                )
        identifiers = [name for name, column in columns.items() if column.kind == "identifier"]
        person = seen.people.main.key if seen.people.main else ()
        person = tuple(name for name in person if name not in parts)
        return cls(scan, share, person, limits, usual, identifiers)

    def of_piece(self, numbered: Numbered) -> _Tally:
        return reduce(self.merged, map(self._of_batch, _with_random_keys(numbered)))

    def _of_batch(self, table: io.Table) -> _Tally:
        frame, people, keys = table.frame, [], table.frame.to_series().to_numpy()
        check_columns(
            [*self.limits, *self.identifiers], frame.columns, f"Other files than {table.path} have"
        )
        if self.person:
            texts = pl.col(self.person).cast(pl.String).str.strip_chars()
            whose = pl.concat_str(texts, separator=" ", ignore_nulls=len(self.person) > 1)
            whose = whose.fill_null(pl.first().cast(pl.String)).hash(0) // 2
            people = [frame.select(whose.cast(pl.Int64)).to_series().to_numpy()]
            keys = uniforms(people[0], 0)
        counts = {
            name: Summary.of(frame[name], *people, least=least)
            for name, (_, least) in self.limits.items()
        }
        others = frame.filter(keys >= self.share)
        rare_rows = {
            n: others.filter(~others[n].is_in(usual.implode()).fill_null(True))
            for n, usual in self.usual.items()
        }
        rare_rows |= dict.fromkeys(self.identifiers, others)
        tally = _Tally(
            [_only(table, frame.filter(keys < self.share))],
            counts,
            {n: replace(table, frame=rows) for n, rows in rare_rows.items()},
        )
        return self.merged(tally)

    def merged(self, *parts: _Tally) -> _Tally:
        """Merge several tallies. A column with too many values is no longer counted."""
        counts, rare_rows = dict[str, Summary](), dict[str, io.Table]()
        for name, (most, _) in self.limits.items():
            if all(name in part.counts for part in parts):
                summary = Summary.merged(part.counts[name] for part in parts).condensed()
                counts |= {name: summary} if summary.counts["value"].n_unique() <= most else {}
        for name in (*self.usual, *self.identifiers):
            if all(name in part.rare_rows for part in parts):
                table = self.scan.joined(part.rare_rows[name] for part in parts)
                rows = self._wanted(table.frame, name)
                rare_rows |= {name: _only(table, rows)} if rows.height <= MOST_RARE_ROWS else {}
        return _Tally([table for part in parts for table in part.tables], counts, rare_rows)

    def _wanted(self, rows: pl.DataFrame, name: str) -> pl.DataFrame:
        """Keep a few rows of each category, or the highest identifier, where new ones start."""
        if name in self.usual:
            return rows.filter(pl.first().rank("ordinal").over(rows[name]) <= MIN_ROWS_PER_CATEGORY)
        values = (
            rows[name].cast(pl.String).str.extract(r"(\d{1,18})\s*$").cast(pl.Int64)
            if rows[name].dtype == pl.String
            else rows[name]
        )
        return rows[values.arg_max() or 0] if rows.height else rows

    def sample(self, tally: _Tally) -> io.Table:
        """Join the sampled people with up to 1% more rows, of the categories that they lack."""
        table, more = self.scan.joined(tally.tables), []
        for name, rare_rows in tally.rare_rows.items():
            rows = rare_rows.frame
            if name in self.usual and name in tally.counts:
                held = table.frame[name].alias("value").value_counts()
                levels = tally.counts[name].common.join(held, on="value", how="left")
                levels = levels.with_columns(pl.col("count").fill_null(0))
                scarce = levels.filter(pl.col("count") < MIN_ROWS_PER_CATEGORY).sort(
                    "count", "value"
                )["value"]
                scarce = scarce.head(
                    table.frame.height // 100 // MIN_ROWS_PER_CATEGORY // len(self.usual) + 1
                )
                rows = rows.filter(rows[name].is_in(scarce.implode()))
            more += [replace(rare_rows, frame=rows)] * (
                name in tally.counts or name in self.identifiers
            )
        table = self.scan.joined([table, *more])
        return replace(
            table, frame=table.frame.filter(pl.first().is_first_distinct())[:, 1:].rechunk()
        )


def _typed(written: pl.Series, text: pl.Series, real: io.Table) -> pl.Series:
    """Type a column's written values, given the sample's `text` and the `real` table made of it.

    A value that the sample has is typed as it was there. Any other is read in the column's format.
    """
    values, unseen = real.frame[text.name], written
    if text_format := real.layout.spellings.get(text.name):
        unseen = text_format.read(written.cast(pl.String).str.strip_chars())
    if unseen.dtype.is_float() and values.dtype.is_integer():
        unseen = unseen.round()
    is_first = text.is_first_distinct()
    # SQLite's batches may differ in dtype, so the sample's may be narrower than that of all rows.
    return written.replace_strict(
        text.filter(is_first).cast(written.dtype),
        values.filter(is_first),
        default=unseen.cast(values.dtype, strict=False),
        return_dtype=values.dtype,
    )
