"""Typing a table's cells, after splitting those that have parts into columns of their own."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import polars as pl

from lookalike import io
from lookalike.arrays import Flags
from lookalike.errors import LookalikeError, naming
from lookalike.io.cells import Nested, Placeholders, Structure, Survey, Syntax, Template
from lookalike.io.cells.base import rare_share
from lookalike.io.table import MAX_COLUMNS
from lookalike.io.variables import Variable
from lookalike.schema import Column, Schema
from lookalike.schema.headers import POSTCODES, Header
from lookalike.schema.personal import personal_detail
from lookalike.summaries import MIN_PEOPLE, People, summarise

FEW_LISTS = 20  # distinct ones, which make a category if they hold only numbers, as [0, 10] does


class Typed(NamedTuple):
    """A typed table, its cells as they were written, and its schema with the kinds of the parts."""

    table: io.Table
    text: pl.DataFrame
    schema: Schema


@dataclass(frozen=True)
class Whose:
    """The people of a table, which are known for the flagged rows."""

    people: People
    rows: Flags


def typed(given: io.Table, declared: Schema, whose: Whose | None = None) -> Typed:
    """Split and parse the cells. Without `whose`, each row counts as another person's."""
    splitter = _Splitter(given, declared, whose)
    text = given
    for name in splitter.candidates(given):
        text = splitter.split_text(text, name)
    if text.frame.width > MAX_COLUMNS:
        raise LookalikeError(
            f"With the parts of its cells the table has {text.frame.width:,} columns, and the "
            f"limit is {MAX_COLUMNS:,}. Drop some columns or keys."
        )
    table = io.parse(text, {name: own.hint for name, own in splitter.columns.items()})
    written = text.frame
    for name in splitter.candidates(table):
        values = table.frame[name]
        if structure := splitter.placeholders(table, values):
            table = splitter.applied(structure, table)
            is_code = values.is_not_null() & table.frame[name].is_null()
            written = written.with_columns(written[name].clone().scatter(is_code.arg_true(), None))
    schema = declared.model_copy(update={"columns": splitter.columns})
    schema.check_names(table.frame.columns)
    return Typed(table, written, schema)


def _are_plain_numbers(cells: pl.Series) -> bool:
    return cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()


def _are_bare(cells: pl.Series) -> bool:
    return cells.str.contains(r"^\d+([-/ ]\d+|[-/]?\p{L}+)$").sum() > cells.count() / 2


class _Splitter:
    """Finds the structures of one table, and declares the kinds of their parts."""

    def __init__(self, given: io.Table, declared: Schema, whose: Whose | None) -> None:
        self.declared, self.whose, self.columns = declared, whose, dict(declared.columns)
        self.names, self.is_public = set(given.frame.columns), False
        self.survey = Survey(self._is_shared, self._are_personal, self._new_name)
        keys = (declared, given.layout.keys)
        self.keys = {declared.person, declared.sequence_key, declared.sequence_index}
        self.keys |= {name for own in keys for name in chain(own.referring, *own.distinct)}

    def candidates(self, table: io.Table) -> list[str]:
        """List the columns that are no keys, in a table that is learned."""
        names = [] if self.declared.public else table.frame.columns
        return [name for name in names if name not in self.keys]

    def _is_shared(self, name: str, rows: Flags) -> bool:
        if self.is_public:
            return bool(rows.any())
        if not self.whose:
            return int(rows.sum()) >= MIN_PEOPLE
        rows = rows[self.whose.rows]
        # What all of a few doctors share tells nothing of any one of them.
        return int(rows.sum()) >= MIN_PEOPLE and all(
            pl.Series(own.ids[rows]).n_unique() >= min(MIN_PEOPLE, own.size)
            for own in self.whose.people.counted_for([name])
        )

    def _are_personal(self, texts: pl.Series) -> bool:
        is_checked = len(texts) > 0 and not self.is_public
        return is_checked and personal_detail(Header(()), summarise(texts)) is not None

    def _new_name(self, name: str) -> str:
        self.names.add(name := io.unused_name(name, self.names))
        return name

    def split_text(self, table: io.Table, name: str) -> io.Table:
        """Split a text column, and then its parts, which may have parts in their turn."""
        cells, column = table.frame[name], self.columns.get(name, Column())
        if cells.dtype != pl.String or table.layout.is_categorical(name) or not cells.count():
            return table
        if _are_plain_numbers(cells.head(100)) and _are_plain_numbers(cells):
            return table
        self.is_public, kind = column.public, column.stated_kind
        if not kind and (syntax := self._syntax(table, cells)):
            structure = Nested.find(cells, self.survey, syntax)
            table = self.applied(structure, table)
            for part in structure.parts:
                table = self._split_numbers(table, part)
            return table
        return self._split_numbers(table, name)

    def _syntax(self, table: io.Table, cells: pl.Series) -> Syntax | None:
        name = cells.name
        if table.layout.dtypes[name].is_nested() or name in table.layout.json_columns:
            return Syntax()
        syntax = Syntax.find(cells)
        is_few = syntax and cells.n_unique() <= FEW_LISTS and not rare_share(cells)
        return None if is_few and not cells.str.contains(r"\p{L}").any() else syntax

    def _split_numbers(self, table: io.Table, name: str) -> io.Table:
        cells = table.frame[name]
        if cells.dtype != pl.String or not self._may_be_measured(name, ("number",)):
            return table
        structure = Template.find(cells, self.survey)
        # Bare digits that tell people apart are the pieces of an identifier.
        if not structure or (self._are_keys(structure.numbers) and _are_bare(cells)):
            return table
        return self.applied(structure, table)

    def _are_keys(self, names: Collection[str]) -> bool:
        groupings = self.whose.people.groupings if self.whose else []
        return any(set(names) <= set(own.key) for own in groupings)

    def _may_be_measured(self, name: str, kinds: Collection[str]) -> bool:
        if kind := self.columns.get(name, Column()).stated_kind:
            return kind in kinds
        header = Header.of(name)
        return not (
            header.is_identifier or header.is_person or header.detail or header.has(POSTCODES)
        )

    def placeholders(self, table: io.Table, values: pl.Series) -> Placeholders | None:
        """Return the placeholders that a typed column is declared or found to have."""
        name, dtype = values.name, values.dtype
        column = self.columns.get(name, Column())
        self.is_public = column.public
        if not (dtype.is_numeric() or dtype in (pl.Date, pl.Datetime)):
            if column.placeholders and values.count():
                raise LookalikeError(
                    f"Column {name!r} has `placeholders`, but holds neither numbers nor dates."
                )
            return None
        if column.placeholders is not None:
            spelling = table.layout.spellings.get(name)
            with naming(f"The `placeholders` of {name!r}"):
                texts = (pl.Series(name, [text]) for text in column.placeholders)
                read = [
                    io.read_value(own, spelling, dtype).cast(dtype, strict=False) for own in texts
                ]
            stated = pl.concat([values.clear(), *read]).drop_nulls().to_physical()
            return Placeholders.find(values, self.survey, [(own, own) for own in stated], None)
        if table.layout.is_categorical(name) or not self._may_be_measured(name, ("number", "time")):
            return None
        variable = table.layout.variables.get(name, Variable())
        missing = [
            (float(low), float(high)) for low, high in variable.missing if dtype.is_numeric()
        ]
        structure = Placeholders.find(values, self.survey, missing, dict(variable.value_labels))
        # Integers that never repeat may be a key, which other tables refer to.
        is_unique = structure and dtype.is_integer() and values.n_unique() == len(values)
        return None if is_unique else structure

    def applied(self, structure: Structure, table: io.Table) -> io.Table:
        """Split a column. Its parts inherit `public`, unless the schema describes them."""
        is_public = self.columns.pop(structure.name, Column()).public
        for name, kind in structure.parts.items():
            own = self.declared.column(name) if name == structure.name else None
            own = self.columns.get(name, own or Column(public=is_public))
            self.columns[name] = own if own.stated_kind else own.model_copy(update={"kind": kind})
        return table.split(structure)
