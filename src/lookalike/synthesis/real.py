"""The real table, read and understood."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lookalike import io
from lookalike.columns import to_numbers
from lookalike.columns.makers.locales import checked_locale
from lookalike.errors import LookalikeError, check_columns, listing, naming
from lookalike.io.table import Level
from lookalike.schema import Column, Schema, SchemaSource, infer, load_schema, summaries_of
from lookalike.summaries import People, Summary, summarise

Targets = str | Sequence[str] | None


@dataclass(frozen=True)
class RealTable:
    """Typed rows, their complete schema, and a summary of each column."""

    table: io.Table
    schema: Schema
    summaries: Mapping[str, Summary]
    people: People
    targets: tuple[str, ...] = ()  # the columns that users of the output will predict
    # Of a table that is too long to hold, the frame is a sample.
    rows_unseen: int = 0
    counted: Mapping[str, Summary] = field(default_factory=dict)  # over all rows

    @classmethod
    def of(
        cls, table: io.Table, schema: Schema, people: People, left_out: NDArray[np.bool_]
    ) -> Self:
        """A table less some rows. Their identifiers are still counted, so none is made again."""
        identifiers = [c for c in table.frame if schema.column(c.name).kind == "identifier"]
        counted = summaries_of(pl.DataFrame(identifiers * bool(left_out.any())), schema, people)
        table, people = replace(table, frame=table.frame.filter(~left_out)), people[~left_out]
        return cls(
            table, schema, summaries_of(table.frame, schema, people), people, counted=counted
        )

    @property
    def rows(self) -> int:
        """How many it has."""
        return self.table.frame.height + self.rows_unseen

    @property
    def sources(self) -> list[io.Input]:
        """All that the table was read from."""
        return self.table.sources

    @property
    def layouts(self) -> dict[str, io.Layout]:
        """How it arrived."""
        return {self.table.name: self.table.layout}

    @property
    def dtypes(self) -> dict[str, pl.DataType | None]:
        """Those that another table must have to be compared. Other columns may hold anything."""
        typed = self.table.frame.schema.items()
        return {
            name: dtype if self.schema.column(name).is_learned else None for name, dtype in typed
        }

    def numbers(self, name: str) -> Summary:
        """The summary of a number or a time as floats, without its gaps."""
        return self.summaries[name].present().map(lambda values: pl.Series(to_numbers(values)))

    def read_alike(self, other: io.Table) -> pl.DataFrame:
        """Another table's rows as they would be in this one, whatever its format."""
        return io.read_like(other, self.table.layout, self.dtypes, self.table.frame.to_dict()).frame

    def choose(self, at_most: int, rng: np.random.Generator) -> NDArray[np.bool_]:
        """A random choice of at most so many rows, with all of a person's rows or none."""
        people = np.unique(self.people.ids(self.table.frame.height), return_inverse=True)[1]
        rows = np.bincount(people)
        order = rng.permutation(np.flatnonzero(rows <= at_most))
        order = order[: len(rows) * at_most // len(people)]  # no greater a share of the people
        chosen = np.zeros(len(rows), dtype=bool)
        chosen[order[np.cumsum(rows[order]) <= at_most]] = True
        return chosen[people]

    def listable_levels(self, made_anew: Collection[str]) -> dict[str, list[Level]]:
        """For each categorical dtype that is not made anew, the levels that enough people share."""
        return {
            name: self.counted.get(name, self.summaries[name]).common["value"].to_list()
            for name in self.table.layout.categories
            if self.schema.column(name).kind == "category" and name not in made_anew
        }

    def without(self, rows: NDArray[np.bool_]) -> Self:
        """The table as if it had never held these rows."""
        rest = self.of(self.table, self.schema, self.people, rows)
        counted = {**rest.counted, **self.counted}
        return replace(rest, targets=self.targets, rows_unseen=self.rows_unseen, counted=counted)


def read_with_schema(
    data: object, schema: SchemaSource, locale: str | None = None, **options: str | None
) -> tuple[io.Table, Schema]:
    """A table as it is given, and what the user declares of it, in a schema or by options."""
    table = io.read(data, may_be_empty=isinstance(data, io.Table))
    declared = load_schema(schema, table.name, table.frame.columns)
    if declared.foreign_keys or declared.unique or declared.public or len(declared.primary_key) > 1:
        raise LookalikeError(
            "`foreign_keys`, `unique`, `public` and a key of several columns are for related "
            "tables. Put the table in a folder or a dict, and its schema under `tables:`."
        )
    key = declared.primary_key or table.layout.keys.primary_key
    is_fresh = len(key) == 1 and key[0] not in declared.columns
    if is_fresh := is_fresh and not (
        key[0] in table.frame and table.frame[key[0]].dtype.is_temporal()
    ):
        declared = declared.model_copy(
            update={"columns": declared.columns | {key[0]: Column(kind="identifier")}}
        )
    keys = io.Keys(primary_key=key if is_fresh else ())  # no other key is kept in a single table
    table = replace(table, layout=table.layout.model_copy(update={"keys": keys}))
    if locale := locale or declared.locale:
        options["locale"] = checked_locale(locale)
    return table, declared.model_copy(
        update={key: value for key, value in options.items() if value}
    )


def describe(
    data: object, schema: SchemaSource = None, target: Targets = None, **options: str | None
) -> RealTable:
    """Read a path or a frame, and infer whatever the schema leaves out."""
    table, declared = read_with_schema(data, schema, **options)
    with naming(table.path):
        declared.check_names(table.frame.columns)
        typed = io.parse(table, {name: column.hint for name, column in declared.columns.items()})
        targets = tuple(dict.fromkeys([target] if isinstance(target, str) else target or []))
        check_columns(targets, table.frame.columns, "The target is")
        real = RealTable(typed, *infer(typed, declared), targets)
        if unlearned := [name for name in targets if not real.schema.column(name).is_learned]:
            raise LookalikeError(
                f"The values of {listing(unlearned)} are made anew, so nothing can predict them. "
                "Choose a number or a category as the target, or change its kind in the schema."
            )
    least = {name: summary.least for name, summary in real.summaries.items()}
    return replace(real, table=with_blank_words(typed, table.frame, real.people, least))


def with_blank_words(
    typed: io.Table, text: pl.DataFrame, people: People, least: Mapping[str, int]
) -> io.Table:
    """Note the words that enough people have in place of a value, and their shares of the gaps."""
    spellings = dict(typed.layout.spellings)
    for name, spelling in spellings.items():
        gaps = typed.frame[name].is_null()
        if gaps.sum() > text[name].null_count():
            common = summarise(text[name].filter(gaps), people[gaps.to_numpy()], least[name]).common
            shares = {
                w: rows / common["rows"].sum() for w, rows, _ in common.rows() if w is not None
            }
            spellings[name] = spelling.model_copy(update={"blanks": shares})
    return replace(typed, layout=typed.layout.model_copy(update={"spellings": spellings}))
