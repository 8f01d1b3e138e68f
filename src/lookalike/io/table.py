"""A table in memory, and the layout that records the format of its source."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import Field

from lookalike.errors import LookalikeError, listing
from lookalike.io.dtypes import DType, clipped, workable
from lookalike.io.fingerprints import Fingerprint, Input, of_location
from lookalike.io.keys import Keys
from lookalike.io.numbers import NumberFormat
from lookalike.io.sql_types import SqlType
from lookalike.io.text_format import BooleanFormat
from lookalike.io.times import TimeFormat
from lookalike.records import Record

MAX_COLUMNS = 1_000
MAX_CELL_BYTES = 100_000

SourceFormat = Literal["csv", "tsv", "parquet", "jsonl", "xlsx", "sql", "pandas", "polars", "arrow"]
Level = bool | int | float | str
AnyTextFormat = Annotated[NumberFormat | TimeFormat | BooleanFormat, Field(discriminator="type")]


class Layout(Record):
    """Everything needed to return rows in the same format as the input."""

    source: SourceFormat
    dtypes: dict[str, DType] = {}  # in the input's column order
    spellings: dict[str, AnyTextFormat] = {}  # for columns whose values were written as text
    categories: dict[str, list[Level]] = {}  # the categories of each categorical dtype, in order
    zones: dict[str, str] = {}  # the time zones that Polars cannot hold, such as +05:30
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
    pandas_intervals: list[str] = []  # categorical columns of intervals, which are kept as text
    pandas_labels: list[Level] = []

    @property
    def is_text(self) -> bool:
        """Whether the source has no types of its own."""
        return self.source in ("csv", "tsv")

    def is_categorical(self, name: str) -> bool:
        """Whether a column came with a categorical dtype."""
        in_pandas = "category" in self.pandas_dtypes.get(name, "")
        return in_pandas or self.dtypes.get(name) == pl.Categorical

    def keeping(self, allowed: Mapping[str, Sequence[Level]]) -> Self:
        """Return the layout with only the given categories left in its categorical dtypes."""
        kept = {name: set(allowed[name]) for name in self.categories if name in allowed}
        categories = {name: [c for c in self.categories[name] if c in kept[name]] for name in kept}
        return self.model_copy(update={"categories": categories})


@dataclass(frozen=True)
class Table:
    """Named rows in the working dtypes, with their layout and the file that they came from."""

    name: str
    frame: pl.DataFrame
    layout: Layout
    path: Path | None = None
    other_files: Sequence[Path] = ()  # the further files of a table that is stored in several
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
    def of(cls, frame: pl.DataFrame, source: SourceFormat, **layout: Any) -> Self:
        """Check a frame as it was read, and note its dtypes."""
        frame = pl.DataFrame(frame.get_columns())  # this gives a name to a column without one
        check_names(frame.columns)
        working = pl.DataFrame([workable(column) for column in frame])
        for column in working.select(pl.col(pl.String)):
            if (column.str.len_bytes() > MAX_CELL_BYTES).any():
                raise LookalikeError(
                    f"Column {column.name!r} has a cell of over {MAX_CELL_BYTES:,} bytes, which is "
                    "the limit. Shorten it or drop the column."
                )
        enums = {n: dtype for n, dtype in frame.schema.items() if isinstance(dtype, pl.Enum)}
        layout.setdefault("categories", {n: enum.categories.to_list() for n, enum in enums.items()})
        return cls("table", working, Layout(source=source, dtypes=dict(frame.schema), **layout))

    def with_frame(self, frame: pl.DataFrame, **layout: Any) -> Self:
        """Return the table with other rows, and with the given fields of its layout changed."""
        return replace(self, frame=frame, layout=self.layout.model_copy(update=layout))

    def as_given(self, *, for_text: bool = False) -> pl.DataFrame:
        """Cast the rows to the input's dtypes. CSV and TSV rows become text only if `for_text`."""
        layout = self.layout
        if layout.is_text and not for_text:
            return self.frame
        columns = []
        for column in self.frame:
            name, dtype = column.name, layout.dtypes[column.name]
            if name in layout.spellings:
                column = layout.spellings[name].write(column)
            if dtype == pl.Categorical and name in layout.categories:
                dtype = pl.Enum([str(category) for category in layout.categories[name]])
            cast = clipped(column, dtype).cast(dtype, strict=not dtype.is_numeric())
            if cast.null_count() > column.null_count():
                raise LookalikeError(
                    f"The new values of column {name!r} do not fit its dtype, {dtype}. "
                    "Ask for fewer rows, or fit on a wider dtype."
                )
            columns.append(cast)
        return pl.DataFrame(columns)


def columns_of(frame: pl.DataFrame, names: Iterable[str]) -> pl.DataFrame:
    """Select columns by their exact names, which Polars might otherwise read as patterns."""
    return pl.DataFrame([frame[name] for name in names])


def unused_name(name: str, taken: Container[str]) -> str:
    """Return the name, with underscores added until it is not among those taken."""
    return unused_name(f"{name}_", taken) if name in taken else name


def check_names(names: Sequence[str]) -> None:
    """Refuse a header that is empty, too wide or repeats a name."""
    if not names:
        raise LookalikeError("The table is empty: it has no columns.")
    if len(names) > MAX_COLUMNS:
        raise LookalikeError(
            f"The table has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}. Drop some."
        )
    if patterns := [name for name in names if name[:1] + name[-1:] == "^$"]:
        raise LookalikeError(
            f"Polars reads the column name {listing(patterns)} as a regular expression. Rename it."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise LookalikeError(
            f"The header repeats {listing(repeated)}. Give each column its own name."
        )
