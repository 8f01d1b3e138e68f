"""The real tables, read and understood: whose each row is, and which parent owns it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl

from lookalike import io
from lookalike.columns.makers.locales import checked_locale
from lookalike.columns.makers.scramble import uniforms
from lookalike.errors import LookalikeError, listing, naming
from lookalike.related import kept
from lookalike.related.joining import joined_rows, parents_of, settled_keys
from lookalike.related.links import HIDDEN, PERSON, Link, as_rows, links_of, row_numbers, with_role
from lookalike.schema import (
    Column,
    RelatedSchema,
    Schema,
    SchemaSource,
    infer,
    load_related,
    people_of,
)
from lookalike.schema.headers import Header
from lookalike.schema.infer import names_people
from lookalike.schema.keys import columns_of
from lookalike.summaries import MIN_PEOPLE, Integers, summarise
from lookalike.synthesis.real import RealTable, with_blank_words

FEWEST_OWNERS = 30  # a table with fewer parents learns too little of them, and refers to them
MOST_MADE_UP = 50  # rows of a table that has too few people to be learned
Fate = Literal["learned", "public", "made up"]


@dataclass(frozen=True)
class Member:
    """One of the tables. Its frame also has the number of each row's parents."""

    table: io.Table
    schema: Schema  # complete, for the columns that are no foreign keys
    links: list[Link]
    people: Integers  # whose each row is, in the numbers of the table `root`
    root: str
    through: Link | None = None  # the link on the way to that table
    fate: Fate = "learned"
    is_personal: bool = False  # its rows are known to be people's
    is_few: bool = False  # the head of a few long sequences

    @property
    def frame(self) -> pl.DataFrame:
        """Its rows."""
        return self.table.frame

    @property
    def owner(self) -> Link | None:
        """The link to the parent that its rows are drawn for."""
        return next((link for link in self.links if link.role == "owner"), None)

    def as_real(
        self, frame: pl.DataFrame, columns: Mapping[str, Column], people: Integers
    ) -> RealTable:
        """Some rows as a table by itself, of its own columns and these further ones."""
        columns, person = self.schema.columns | dict(columns), self.schema.person
        frame = columns_of(frame, list(columns))
        if not person and len(np.unique(people)) < len(people):
            frame, person = frame.with_columns(pl.Series(PERSON, people)), PERSON
            columns[PERSON] = Column(kind="identifier")
        table = replace(self.table, frame=frame)
        schema = self.schema.model_copy(update={"columns": columns, "person": person})
        return RealTable(table, *infer(table, schema, fewest=1))


@dataclass(frozen=True)
class RealTables:
    """The members, with parents before their children."""

    members: dict[str, Member]
    declared: RelatedSchema

    @property
    def files(self) -> list[Path | None]:
        """Those that they were read from."""
        return [member.table.path for member in self.members.values()]

    @property
    def layouts(self) -> dict[str, io.Layout]:
        """How each table arrived."""
        return {name: member.table.layout for name, member in self.members.items()}

    def choose(self, share: float, people: range, seed: int) -> dict[str, np.ndarray]:
        """The rows of a share of the people, at most so many, where there are enough of them."""
        chosen = {}
        for name, member in self.members.items():
            count = len(np.unique(self.members[member.root].people))
            own = min(share, people.stop / count) if count >= people.start else 0
            chosen[name] = uniforms(member.people, seed) < own * (member.fate == "learned")
        return chosen


def describe_related(
    data: object,
    schema: SchemaSource = None,
    *,
    tables: Collection[str] = (),
    locale: str | None = None,
    sequence_key: str | None = None,
    sequence_index: str | None = None,
) -> RealTables:
    """Read a folder, a database or a mapping, and infer whatever the schema leaves out."""
    given = io.read_several(data, tables)
    declared = load_related(schema, {name: table.frame.columns for name, table in given.items()})
    typed = {}
    for name, table in given.items():
        with naming(f"Table {name!r}"):
            own = declared.table(name)
            own.check_names(table.frame.columns)
            typed[name] = io.parse(table, {n: column.hint for n, column in own.columns.items()})
    frames = {name: table.frame for name, table in typed.items()}
    keys = settled_keys(typed, declared)
    links = links_of(keys, frames)
    declared = _with_sequence(declared, frames, keys, sequence_key, sequence_index)
    joined = joined_rows(links, frames, {name for name in typed if declared.table(name).public})
    frames = {name: frame.filter(joined[name]) for name, frame in frames.items()}

    members: dict[str, Member] = {}
    for name, own_links in links.items():
        numbers = [as_rows(link.row, parents_of(link, frames)) for link in own_links]
        layout = _with_keys(typed[name].layout, keys[name], frames[name], own_links, frames)
        table = replace(typed[name], frame=frames[name].with_columns(numbers), layout=layout)
        own = declared.table(name)
        if own_locale := locale or own.locale or declared.locale:
            own = own.model_copy(update={"locale": checked_locale(own_locale)})
        with naming(f"Table {name!r}"):
            member = _member(table, own, own_links, members, declared)
            members[name] = _finished(member, given[name].frame.filter(joined[name]))
    return RealTables(members, declared)


def _with_sequence(
    schema: RelatedSchema,
    frames: Mapping[str, pl.DataFrame],
    keys: Mapping[str, io.Keys],
    key: str | None,
    index: str | None,
) -> RelatedSchema:
    """Give the options to the one table that has these columns. `orders.date` names its table."""
    options = {
        field: name for field, name in (("sequence_key", key), ("sequence_index", index)) if name
    }
    found = {}
    for table, frame in frames.items() if options else []:
        own = {f: n if n in frame else n.removeprefix(f"{table}.") for f, n in options.items()}
        if set(own.values()) <= set(frame.columns) and keys[table].primary_key != (
            own.get("sequence_key"),
        ):
            found[table] = schema.table(table).model_copy(update=own)
    if options and len(found) != 1:
        raise LookalikeError(
            f"{listing(found) or 'No table'} could hold sequences by {listing(options.values())}. "
            "Name the columns of one table, as in orders.date."
        )
    return schema.model_copy(update={"tables": schema.tables | found})


def _with_keys(
    layout: io.Layout,
    keys: io.Keys,
    frame: pl.DataFrame,
    links: list[Link],
    frames: Mapping[str, pl.DataFrame],
) -> io.Layout:
    """A foreign key takes its parent's dtype, unless both are numbers."""
    changed = {
        name: theirs
        for link in links
        for name, to in zip(link.columns, link.to, strict=True)
        if (theirs := frames[link.table][to].dtype) != frame[name].dtype
        and not (theirs.is_numeric() and frame[name].dtype.is_numeric())
    }
    layout = io.retyped(layout, changed) if changed else layout
    required = {name: io.SqlType(required=not frame[name].has_nulls()) for name in keys.referring}
    return layout.model_copy(update={"keys": keys, "sql_types": required | layout.sql_types})


def _member(
    table: io.Table,
    declared: Schema,
    links: list[Link],
    members: Mapping[str, Member],
    whole: RelatedSchema,
) -> Member:
    name, rows = table.name, table.frame.height
    alone = Member(table, declared, links, np.arange(rows), name)
    if declared.public:
        if private := [link.table for link in links if not whole.table(link.table).public]:
            raise LookalikeError(f"It is public, but refers to {listing(private)}, which is not.")
        return replace(alone, fate="public")
    if rows < MIN_PEOPLE:
        return replace(alone, fate="made up", is_personal=names_people(name, {}))
    schema = _inferred(table, declared)
    is_stated = (
        "person" in declared.model_fields_set and declared.person not in table.layout.keys.referring
    )
    is_person = name == whole.person or (not schema.person and names_people(name, schema.columns))
    has_person = bool(schema.person and (is_stated or Header.of(schema.person).names_a_person))
    owner = _owner(table, declared, links, members, only_people=has_person)
    member = replace(alone, schema=schema, is_personal=is_person or bool(schema.person))
    if owner:
        member = replace(member, links=with_role(links, owner, "owner"))
    # Rows with a name may still be one person's, as their addresses or their contacts are.
    parents = [link for link in links if link.table in members and link.role == "reference"]
    through = owner or next((link for link in parents if _is_of_people(link, table, members)), None)
    is_own = is_stated or name == whole.person or not through
    if through and not is_own:
        parent = members[through.table]
        is_own = is_person and (not parent.is_personal or Header.of(name).names_a_person)
    if through and not is_own:
        rows_of = row_numbers(table.frame, through)
        people = np.where(rows_of < 0, -1 - np.arange(rows), np.append(parent.people, 0)[rows_of])
        rare = {
            n: Column(kind="text")
            for n, column in schema.columns.items()
            if column.kind == "category"
            and not (column.public or declared.column(n).stated_kind)
            and summarise(table.frame[n], pl.Series(people)).rare_share > 0.5
        }
        schema = schema.model_copy(update={"person": None, "columns": schema.columns | rare})
        through = member.owner or through
        return replace(
            member,
            schema=schema,
            people=people,
            root=parent.root,
            through=through,
            is_personal=parent.is_personal,
        )
    own = people_of(table.frame, schema.person)
    return member if own is None else replace(member, people=own.to_numpy())


def _is_of_people(link: Link, table: io.Table, members: Mapping[str, Member]) -> bool:
    return (
        members[link.table].is_personal
        and table.frame[link.row].null_count() < table.frame.height / 2
    )


def _inferred(table: io.Table, declared: Schema) -> Schema:
    """The kinds of the columns that are no foreign keys. A key that is no time is made anew."""
    keys = table.layout.keys
    names = [n for n in table.frame.columns if n not in keys.referring and not n.startswith(HIDDEN)]
    columns = {name: declared.column(name) for name in names}
    for name in {*keys.primary_key} & {*names} if len(keys.primary_key) == 1 else []:
        if not columns[name].stated_kind and not table.frame[name].dtype.is_temporal():
            columns[name] = columns[name].model_copy(update={"kind": "identifier"})
    changed: dict[str, object] = {"columns": columns}
    changed |= {
        f: None for f in ("person", "sequence_key") if getattr(declared, f) in keys.referring
    }
    if not names:
        return declared.model_copy(update=changed)
    schema = infer(
        replace(table, frame=columns_of(table.frame, names)),
        declared.model_copy(update=changed),
        fewest=1,
    )[0]
    return schema.model_copy(update={"sequence_key": declared.sequence_key})


def _owner(
    table: io.Table,
    declared: Schema,
    links: list[Link],
    members: Mapping[str, Member],
    *,
    only_people: bool,
) -> Link | None:
    """That of its sequences, or else of people, or else the parent that most of its rows follow."""
    ranked = []
    for link in links:
        if link.role == "reference" and members[link.table].fate == "learned":
            rows = table.frame[link.row]
            owners, is_key = rows.drop_nulls().n_unique(), link.columns == (declared.sequence_key,)
            is_of_people = _is_of_people(link, table, members)
            if owners >= (MIN_PEOPLE if is_key or is_of_people else FEWEST_OWNERS) and (
                is_key or is_of_people or not only_people
            ):
                ranked.append(((is_key, is_of_people, rows.count() > len(rows) / 2, owners), link))
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _finished(member: Member, text: pl.DataFrame) -> Member:
    """With the words for gaps noted, and with the rows that are kept in place of a model."""
    people = len(np.unique(member.people))
    if member.fate == "learned" and people < MIN_PEOPLE:
        if member.frame.height > MOST_MADE_UP:
            raise LookalikeError(
                f"It holds the rows of {people} people, and it takes {MIN_PEOPLE} to hide anyone. "
                "If they are no people, give the table `person: null` in the schema."
            )
        links = with_role(member.links, member.owner, "reference") if member.owner else member.links
        member = replace(member, fate="made up", links=links, through=None)
    if member.fate == "made up":
        schema = member.schema.model_copy(update={"columns": {}})
        return replace(member, table=kept.made_up(member.table), schema=schema)
    least = dict.fromkeys(text.columns, 1 if member.fate == "public" else MIN_PEOPLE)
    table = with_blank_words(member.table, text, pl.Series(member.people), least)
    if member.fate == "learned":
        return replace(member, table=table)
    table = kept.as_it_is(table, text)
    return replace(
        member, table=table, schema=member.schema.model_copy(update={"columns": kept.kinds(table)})
    )
