"""A table in memory, and the record of how it arrived."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import Field

from lookalike.errors import LookalikeError, listing
from lookalike.io.dtypes import DType, workable
from lookalike.io.fingerprints import Fingerprint, Input, of_location
from lookalike.io.keys import Keys
from lookalike.io.numbers import NumberSpelling
from lookalike.io.spelling import TruthSpelling
from lookalike.io.sql_types import SqlType
from lookalike.io.times import TimeSpelling
from lookalike.records import Record

MAX_COLUMNS = 1_000
MAX_CELL_BYTES = 100_000

Source = Literal["csv", "tsv", "parquet", "jsonl", "xlsx", "sql", "pandas", "polars", "arrow"]
Level = bool | int | float | str
AnySpelling = Annotated[NumberSpelling | TimeSpelling | TruthSpelling, Field(discriminator="type")]


class Layout(Record):
    """All that is needed to hand rows back in the form that the input had."""

    source: Source
    dtypes: dict[str, DType] = {}  # in the input's column order
    spellings: dict[str, AnySpelling] = {}  # for columns whose values were written as text
    categories: dict[str, list[Level]] = {}  # the order of each listed categorical dtype
    # Delimited text
    separator: str = ","
    newline: str = "\n"
    byte_order_mark: bool = False
    # Workbooks
    cell_formats: dict[str, str] = {}
    # Databases
    keys: Keys = Keys()
    sql_types: dict[str, SqlType] = {}
    origin: str | None = None  # the source's fingerprint, in a model file without `sources`
    # Frames
    arrow_schema: str | None = None  # serialised, in base64
    pandas_dtypes: dict[str, str] = {}
    pandas_intervals: list[str] = []  # categoricals whose levels are bands, kept as text
    pandas_labels: list[Level] = []

    @property
    def is_text(self) -> bool:
        """Whether the source has no types of its own."""
        return self.source in ("csv", "tsv")

    def is_categorical(self, name: str) -> bool:
        """Whether a column came with a categorical dtype."""
        return self.dtypes.get(name) == pl.Categorical or "category" in self.pandas_dtypes.get(
            name, ""
        )

    def keeping(self, levels: Mapping[str, Sequence[Level]]) -> Self:
        """This layout with every category struck out but the given levels."""
        kept = {name: set(levels[name]) for name in self.categories if name in levels}
        categories = {name: [c for c in self.categories[name] if c in kept[name]] for name in kept}
        return self.model_copy(update={"categories": categories})


@dataclass(frozen=True)
class Table:
    """Named rows in the working dtypes, with their layout and the file that they came from."""

    name: str
    frame: pl.DataFrame
    layout: Layout
    path: Path | None = None
    other_files: Sequence[Path] = ()  # if it lies in several
    origin: Sequence[Fingerprint] = ()  # of the server, folder or glob that it was read from

    @property
    def fingerprints(self) -> list[Fingerprint]:
        """The fingerprints of the place that the user named, which do not depend on the rows."""
        if self.origin or not self.path:
            return list(self.origin)
        return [of_location(self.path.parent, self.path.name)]

    @property
    def sources(self) -> list[Input]:
        """All that the table was read from, which no output may overwrite."""
        return [self.path, *self.other_files, *self.fingerprints]

    @classmethod
    def of(cls, frame: pl.DataFrame, source: Source, **layout: Any) -> Self:
        """Check a frame as it was read, and note its dtypes."""
        check_names(frame.columns)
        working = pl.DataFrame([workable(column) for column in frame])
        for column in working.select(pl.col(pl.String)):
            if (column.str.len_bytes() > MAX_CELL_BYTES).any():
                raise LookalikeError(
                    f"Column {column.name!r} has a cell of over {MAX_CELL_BYTES:,} bytes, which is "
                    "the limit. Shorten it or drop the column."
                )
        listed = {
            c.name: c.dtype.categories.to_list() for c in frame if isinstance(c.dtype, pl.Enum)
        }
        layout.setdefault("categories", listed)
        return cls("table", working, Layout(source=source, dtypes=dict(frame.schema), **layout))

    def as_given(self, *, for_text: bool = False) -> pl.DataFrame:
        """The rows in the input's dtypes. Those of a text file stay typed, unless `for_text`."""
        layout = self.layout
        if layout.is_text and not for_text:
            return self.frame
        columns = []
        for column in self.frame:
            name, dtype = column.name, layout.dtypes[column.name]
            if name in layout.spellings:
                column = layout.spellings[name].write(column)
            if dtype == pl.Categorical and name in layout.categories:
                dtype = pl.Enum([str(level) for level in layout.categories[name]])
            cast = column.cast(dtype, strict=not dtype.is_integer())
            if cast.null_count() > column.null_count():
                raise LookalikeError(
                    f"The new values of column {name!r} do not fit its dtype, {dtype}. "
                    "Ask for fewer rows, or fit on a wider dtype."
                )
            columns.append(cast)
        return pl.DataFrame(columns)


def check_names(names: Sequence[str]) -> None:
    """Refuse a header that is empty, too wide or repeats a name."""
    if not names:
        raise LookalikeError("The table is empty: it has no columns.")
    if len(names) > MAX_COLUMNS:
        raise LookalikeError(
            f"The table has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}. Drop some."
        )
    if patterns := [name for name in names if name[:1] + name[-1:] == "^$"]:
        raise LookalikeError(f"Polars takes the name {listing(patterns)} for a pattern. Rename it.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise LookalikeError(
            f"The header repeats {listing(repeated)}. Give each column its own name."
        )
