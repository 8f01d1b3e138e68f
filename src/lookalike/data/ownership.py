"""Describing one table: which parent owns it, whose its rows are, and whether it can be learned."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from lookalike import io
from lookalike.arrays import Integers
from lookalike.data import stand_ins, static_tables
from lookalike.data.dataset import SourceTable
from lookalike.data.links import Link, group_numbers, row_numbers, with_role
from lookalike.errors import LookalikeError, listing
from lookalike.rules import ParsedRule
from lookalike.schema import Schema, infer, summaries_of
from lookalike.schema.candidates import Candidate, is_relaxed
from lookalike.schema.headers import Header
from lookalike.schema.infer import as_index, mostly_rare, names_people
from lookalike.schema.people import secondary_grouping
from lookalike.schema.repeats import Repeats
from lookalike.summaries import MIN_PEOPLE, Grouping, People, summarise

# The limits are judgements, not tuned.
NEARLY_ALL = 0.95  # the share of parents that have children, or of rows whose person has one parent
FEWEST_OWNERS = 30  # parents, below which too little is learned of them to draw their children
MOST_MADE_UP = 50  # rows of a table that has too few people to be learned
Tables = Mapping[str, SourceTable]


def source_table(
    table: io.Table,
    text: pl.DataFrame,
    links: list[Link],
    earlier: Tables,
    whole: Schema,
    *,
    is_alone: bool,
    locale: str | None = None,
) -> SourceTable:
    """Describe a typed table, given its cells as they were written and the tables before it.

    A table of too few people is refused if it `is_alone`. Otherwise it gets made-up values.
    """
    declared = whole.table(table.name)
    own = SourceTable(table, declared, links=links)
    if declared.public:
        if private := [link.table for link in links if not whole.table(link.table).public]:
            raise LookalikeError(f"It is public, but refers to {listing(private)}, which is not.")
        table = static_tables.as_written(_with_blank_words(own, text, least=1), text)
        return replace(own, table=table, role="public").with_schema(
            columns=static_tables.kinds(table)
        )
    if table.frame.height < MIN_PEOPLE and not is_alone:
        return _made_up(replace(own, is_personal=names_people(table.name, {})), locale)

    inferred = _inferred(own, fewest=MIN_PEOPLE if is_alone else 1)
    own = _with_referred_people(
        _with_people(_with_owner(inferred, earlier, declared), earlier, whole), earlier
    )
    if links:  # the parents add people, so values are counted again
        columns = own.schema.columns
        summaries = summaries_of(io.columns_of(own.frame, columns), own.schema, own.people)
        own = replace(own, summaries=summaries).with_schema(
            columns=columns | mostly_rare(columns, declared, summaries)
        )
    if is_alone or (count := len(np.unique(own.person_ids))) >= MIN_PEOPLE:
        parents = [
            k.prefix + n
            for k in links
            if k.table in earlier
            for n in earlier[k.table].table.layout.dtypes
        ]
        rules = [ParsedRule(rule, [*table.layout.dtypes, *parents]) for rule in declared.rules]
        return replace(own, table=_with_blank_words(own, text), rules=rules)
    if table.frame.height > MOST_MADE_UP:
        raise LookalikeError(
            f"It holds the rows of {count} people, and it takes {MIN_PEOPLE} to hide anyone. "
            "If they are no people, give the table `person: null` in the schema."
        )
    return _made_up(replace(own, links=links, through=None), locale)


def _made_up(own: SourceTable, locale: str | None) -> SourceTable:
    table = stand_ins.made_up(own.table, own.schema, locale)
    return replace(own, table=table, role="made up", replaced=own.frame).with_schema(columns={})


def _with_blank_words(own: SourceTable, text: pl.DataFrame, least: int | None = None) -> io.Table:
    """Note the words, such as "n/a", that enough people have in place of a number or a time."""
    spellings = dict(own.table.layout.spellings)
    for name, spelling in spellings.items():
        is_missing = own.frame[name].is_null().to_numpy()
        if is_missing.sum() > text[name].null_count():
            fewest = least or own.schema.column(name).least_people
            common = summarise(text[name].filter(is_missing), own.people[is_missing], fewest).common
            total = common["rows"].sum()
            shares = {word: rows / total for word, rows, _ in common.rows() if word is not None}
            spellings[name] = spelling.model_copy(update={"blanks": shares})
    return replace(own.table, layout=own.table.layout.model_copy(update={"spellings": spellings}))


def _inferred(own: SourceTable, fewest: int) -> SourceTable:
    """Infer the kinds of the columns that are no foreign keys, and the people that they show."""
    declared, keys = own.schema, own.table.layout.keys
    columns = {n: declared.column(n) for n in own.table.layout.dtypes if n not in keys.referring}
    for name, column in columns.items():
        is_key = (name,) == keys.primary_key and not own.frame[name].dtype.is_temporal()
        if is_key and not column.stated_kind:
            columns[name] = column.model_copy(update={"kind": "identifier"})
    # Where a foreign key tells the people or the sequences apart, its parent accounts for them.
    foreign = [f for f in ("person", "sequence_key") if getattr(declared, f) in keys.referring]
    if keys.referring and declared.sequence_key in (None, *keys.referring):
        foreign.append("sequence_index")
    own = own.with_schema(columns=columns, **dict.fromkeys(foreign))
    if columns:
        table = replace(own.table, frame=io.columns_of(own.frame, columns))
        schema, summaries, people = infer(table, own.schema, fewest)
        own = replace(own, schema=schema, summaries=summaries, people=people)
    index = declared.sequence_index
    columns = own.schema.columns | ({index: as_index(own.frame[index], declared)} if index else {})
    return own.with_schema(
        columns=columns, sequence_key=declared.sequence_key, sequence_index=index
    )


def _with_owner(own: SourceTable, earlier: Tables, declared: Schema) -> SourceTable:
    """Choose the owning parent, for each of whose rows the table's rows are drawn.

    It is the parent that the sequence key points to, or else a table of people, or else a parent
    that never lacks such rows, as an invoice never lacks lines, or else the parent with the most
    referenced rows. A table with its own column of people is not owned by mere things if that
    would split those people up.
    """
    person, ranked = own.schema.person, []
    has_people = person and (
        declared.person
        or Header.of(person).names_a_person
        or own.schema.column(person).kind == "personal"
    )
    for link in own.links:
        if link.role == "reference" and earlier[link.table].role == "learned":
            rows, is_key = own.frame[link.row_column], link.columns == (declared.sequence_key,)
            parents, is_usual = rows.drop_nulls().n_unique(), rows.count() > len(rows) / 2
            splits_people = has_people and _share_split(own.person_ids, rows) > 1 - NEARLY_ALL
            is_bound = is_key or (earlier[link.table].is_personal and is_usual)
            if (
                parents >= MIN_PEOPLE
                if is_bound
                else parents >= FEWEST_OWNERS and not splits_people
            ):
                is_needed = parents > NEARLY_ALL * earlier[link.table].frame.height
                ranked.append(((is_key, is_bound, is_usual, is_needed, parents), link))
    if not ranked:
        return own
    return replace(own, links=with_role(own.links, max(ranked, key=lambda p: p[0])[1], "owner"))


def _share_split(people: Integers, parents: pl.Series) -> float:
    """Return the share of rows whose person has rows under several parents."""
    rows = pl.DataFrame({"person": people, "parent": parents})
    return rows.select((pl.col("parent").n_unique().over("person") > 1).mean()).item()


def _with_people(own: SourceTable, earlier: Tables, whole: Schema) -> SourceTable:
    """Settle the main people: the table's own, or those inherited through a foreign key."""
    name, schema, declared = own.name, own.schema, whole.table(own.name)
    parents = [link for link in own.links if link.role in ("owner", "reference")]
    through = next((link for link in parents if earlier[link.table].is_personal), own.owner)
    is_stated = "person" in declared.model_fields_set and declared.person == schema.person
    lists_people = not schema.person and names_people(name, schema.columns)
    # Rows with a name may still be one person's, as that person's addresses or contacts are.
    is_under_people = (
        through and earlier[through.table].is_personal and not Header.of(name).names_a_person
    )
    if not through or is_stated or name == whole.person or (lists_people and not is_under_people):
        return replace(own, is_personal=name == whole.person or lists_people or bool(schema.person))

    parent, others = earlier[through.table], list(own.people.others)
    if main := own.people.main:
        others.append(
            replace(main, counts_for=dict.fromkeys(schema.columns, True) | {**main.counts_for})
        )
    return replace(
        own.with_schema(person=None),
        people=People(Grouping(_parents_people(own, through, parent)), tuple(others)),
        root=parent.root or parent.name,
        through=through,
        is_personal=parent.is_personal,
    )


def _parents_people(own: SourceTable, link: Link, parent: SourceTable) -> Integers:
    """Give each row its parent's person. A row without a parent is another person's.

    The orphans of one lost parent are one person's, as the orders of a deleted customer are.
    """
    rows, groups = row_numbers(own.frame, link), group_numbers(own.frame, link)
    others = np.where(groups < 0, np.arange(len(rows)), len(rows) + groups)
    return np.where(rows < 0, -1 - others, np.append(parent.person_ids, 0)[rows])


def _with_referred_people(own: SourceTable, earlier: Tables) -> SourceTable:
    """Count the rows of each further parent as people too, as the doctors of visits are.

    A parent that is not known to be people protects only the columns that repeat its details.
    """
    private = [name for name, column in own.schema.columns.items() if not column.public]
    links = [
        link
        for link in own.links
        if link.role in ("owner", "reference") and link != own.through and private
        if earlier[link.table].role != "public" and own.frame[link.row_column].count()
        if earlier[link.table].is_personal or not any(map(is_relaxed, (link.table, *link.columns)))
    ]
    others = list(own.people.others)
    if links:
        repeats = Repeats(io.columns_of(own.frame, private))
    for link in links:
        parents = Candidate(repeats, own.schema.columns, (), group_numbers(own.frame, link))
        grouping = secondary_grouping(parents, own_details_only=not earlier[link.table].is_personal)
        others += [replace(grouping, key=link.columns)] * bool(grouping.counts_for)
    return replace(own, people=People(own.people.main, tuple(others)).simplified())
