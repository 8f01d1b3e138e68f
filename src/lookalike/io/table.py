"""A table in memory, and the layout that records the format of its source."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import Field

from lookalike.errors import LookalikeError, listing
from lookalike.io.cells import AnyStructure, Placeholders, Structure
from lookalike.io.constraints import SqlConstraint
from lookalike.io.dtypes import DType, clipped, from_json, workable
from lookalike.io.durations import DurationFormat
from lookalike.io.fingerprints import Fingerprint, Input, of_location
from lookalike.io.keys import Keys
from lookalike.io.numbers import NumberFormat
from lookalike.io.sql_types import SqlType
from lookalike.io.text_format import BooleanFormat
from lookalike.io.times import TimeFormat
from lookalike.io.variables import Variable, without_extended_missing
from lookalike.records import Record

MAX_COLUMNS = 1_000
MAX_CELL_BYTES = 100_000

StatisticalFormat = Literal["sav", "dta", "xpt", "sas7bdat"]
FileFormat = Literal["csv", "tsv", "parquet", "feather", "json", "jsonl", "xlsx", StatisticalFormat]
SourceFormat = Literal[FileFormat, "sql", "pandas", "polars", "arrow"]
BinaryType = Literal["uuid", "16 bytes", "json", "text"]
Level = bool | int | float | str
AnyTextFormat = Annotated[
    NumberFormat | TimeFormat | DurationFormat | BooleanFormat, Field(discriminator="type")
]


class Layout(Record):
    """Everything needed to return rows in the same format as the input."""

    source: SourceFormat
    dtypes: dict[str, DType] = {}  # in the input's column order
    spellings: dict[str, AnyTextFormat] = {}  # for columns whose values were written as text
    categories: dict[str, list[Level]] = {}  # the categories of each categorical dtype, in order
    # The columns that were split, in that order. `dtypes` and `spellings` list their parts instead.
    structures: list[AnyStructure] = []
    json_columns: list[str] = []  # whose text stands for JSON values, or for Python's objects
    # Delimited text and workbooks: the cells of each header that is not simply the column's name
    headers: dict[str, list[str]] = {}
    zones: dict[str, str] = {}  # the time zones that Polars cannot hold, such as +05:30
    # Delimited text
    separator: str = ","
    newline: str = "\n"
    byte_order_mark: bool = False
    # Workbooks
    cell_formats: dict[str, str] = {}
    # Parquet
    binary_types: dict[str, BinaryType] = {}  # of columns of bytes, which are held as text
    pandas_index: dict[str, str | None] = {}  # the columns of the index, and their names in pandas
    # SPSS, Stata and SAS
    variables: dict[str, Variable] = {}
    has_extended_missing: bool = False  # whether numbers stand for .a to .z
    # Databases
    keys: Keys = Keys()
    enforced_keys: Keys | None = None  # if not all of `keys` are to be written as constraints
    sql_types: dict[str, SqlType] = {}
    sql_schema: str | None = None  # the schema in the table's name, as in billing.invoices
    constraints: list[SqlConstraint] = Field(default=[], exclude=True)  # may name rare values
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

    @property
    def columns(self) -> set[str]:
        """The names of the input's columns, before any was split."""
        names = set(self.dtypes)
        for structure in reversed(self.structures):
            names = names - set(structure.parts) | {structure.name}
        return names

    @property
    def written_keys(self) -> Keys:
        """The keys that a new database gets as constraints."""
        return self.enforced_keys or self.keys

    @property
    def forms(self) -> set[str]:
        """The parts that say which form or type each cell has."""
        parts = (pair for structure in self.structures for pair in structure.parts.items())
        return {name for name, kind in parts if kind == "category"}

    def placeholders(self, name: str) -> Placeholders | None:
        """Return the placeholders that were split from a column, if it has any."""
        return next(
            (s for s in self.structures if isinstance(s, Placeholders) and s.name == name), None
        )

    def is_categorical(self, name: str) -> bool:
        """Whether a column came with a categorical dtype, or with labels for nearly all values."""
        in_pandas = "category" in self.pandas_dtypes.get(name, "")
        is_labelled = name in self.variables and self.variables[name].is_category
        return in_pandas or is_labelled or self.dtypes.get(name) == pl.Categorical

    @property
    def levels(self) -> dict[str, Sequence[Level]]:
        """The real values that the layout names: those with labels, and the listed categories."""
        labelled = {n: list(dict(v.value_labels)) for n, v in self.variables.items()}
        return {**{name: own for name, own in labelled.items() if own}, **self.categories}

    def header_rows(self, names: Sequence[str]) -> list[tuple[str, ...]]:
        """The rows of the header above these columns, as the input had them."""
        columns = (self.headers.get(name, [name]) for name in names)
        return list(zip_longest(*columns, fillvalue=""))

    def keeping(self, allowed: Mapping[str, Sequence[Level]]) -> Self:
        """Return the layout with only the given values left among its categories and labels."""
        kept = {name: set(allowed[name]) for name in self.categories if name in allowed}
        categories = {name: [c for c in self.categories[name] if c in kept[name]] for name in kept}
        variables = {n: own.keeping(set(allowed.get(n, ()))) for n, own in self.variables.items()}
        return self.model_copy(update={"categories": categories, "variables": variables})

    def with_labels_of(self, *others: "Layout") -> Self:
        """Return the layout with the value labels that other layouts have for its columns."""
        theirs = (pair for other in others for pair in other.variables.items())
        labelled = {name: own for name, own in theirs if own.value_labels and name in self.dtypes}
        return self.model_copy(update={"variables": self.variables | labelled})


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

    def split(self, structure: Structure) -> Self:
        """Return the table with a column's parts in the place of that column."""
        parts, layout = structure.split(self.frame[structure.name]), self.layout
        structure = structure.model_copy(update={"dtype": layout.dtypes[structure.name]})
        dtypes = {part.name: part.dtype for part in parts}
        if structure.is_typed:
            dtypes[structure.name] = structure.dtype
        return self._replaced([structure.name], parts, dtypes, [*layout.structures, structure])

    def whole(self) -> Self:
        """Put all parts together again, so that the table has the input's columns."""
        if not self.layout.structures:
            return self
        *others, last = self.layout.structures
        spellings = self.layout.spellings
        cells = last.join(columns_of(self.frame, last.parts), spellings).alias(last.name)
        if not last.is_typed:
            spellings = {name: own for name, own in spellings.items() if name not in last.parts}
        joined = self._replaced([*last.parts], [cells], {last.name: last.dtype}, others)
        return joined.with_frame(joined.frame, spellings=spellings).whole()

    def _replaced(
        self,
        names: Sequence[str],
        columns: Sequence[pl.Series],
        dtypes: Mapping[str, pl.DataType],
        structures: Sequence[Structure],
    ) -> Self:
        """Put some columns where the first of some others stood, and remove all those."""

        def swapped(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
            kept = ({name: own} if name not in names else new for name, own in old.items())
            return {name: own for pairs in kept for name, own in pairs.items()}

        frame = pl.DataFrame(swapped(self.frame.to_dict(), {own.name: own for own in columns}))
        dtypes = swapped(self.layout.dtypes, dtypes)
        return self.with_frame(frame, dtypes=dtypes, structures=structures)

    def as_given(self, *, for_text: bool = False, may_nest: bool = False) -> pl.DataFrame:
        """Cast the rows to the input's dtypes.

        CSV and TSV rows become text only if `for_text`. Lists and structs stay JSON text unless the
        result `may_nest`.
        """
        if self.layout.structures:
            return self.whole().as_given(for_text=for_text, may_nest=may_nest)
        layout = self.layout
        if layout.is_text and not for_text:
            return self.frame
        columns = []
        for column in self.frame:
            name, dtype = column.name, layout.dtypes[column.name]
            if layout.has_extended_missing:
                column = without_extended_missing(column)
            if name in layout.spellings:
                column = layout.spellings[name].write(column)
            if dtype == pl.Categorical and name in layout.categories:
                dtype = pl.Enum([str(category) for category in layout.categories[name]])
            if dtype.is_nested():
                columns.append(from_json(column, dtype) if may_nest else column)
                continue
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
