"""Deciding, from the sizes and keys of a database's tables, which rows a sample takes together.

A family is a large table, and the large tables that follow it by foreign keys at any depth. A
sample takes a share of the rows at a family's top, with all their descendants in the family.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from lookalike.arrays import Integers
from lookalike.io.keys import ForeignKey, Keys

# These are judgements of memory and of what a fit needs, not tuned.
SAMPLE_CELLS = 2_000_000
TABLE_CELLS = 100_000  # that a family may have for each of its tables, whatever the others need
SMALL_ROWS = 10_000  # up to which a table is read whole
FEWEST_PEOPLE = 500  # up to which a table of people at the top is read whole
FEWEST_CHOSEN = 30  # people. If fewer would fit, all are read, with a share of each one's rows.


@dataclass(frozen=True)
class Outline:
    """What is known of a table before any of its rows is read."""

    rows: int
    columns: tuple[str, ...]
    keys: Keys
    lists_people: bool = False
    person: str | None = None  # the column in which one person's rows agree, if it is no key
    is_whole: bool = False  # whether all its rows must be read


Outlines = Mapping[str, Outline]


class Choice(NamedTuple):
    """How a table's rows are chosen: with those of a `parent`, or else by a hash of their own."""

    top: str
    share: float = 1
    parent: ForeignKey | None = None


class Sampled(NamedTuple):
    """How the rows that were read of a table stand to all of its rows."""

    rows: int  # in the database
    chosen: int  # The first so many were chosen at random. Other rows refer to the later ones.
    # By a foreign key's columns and table, the real number of children of each parent in the sample
    children: Mapping[tuple[tuple[str, ...], str], Integers]


def choices_for(outlines: Mapping[str, Outline]) -> dict[str, Choice]:
    """Choose how to sample each table that is not read whole."""
    choices, cells, members = dict[str, Choice](), Counter[str](), Counter[str]()
    for name in outlines:
        _choose(name, outlines, choices, ())
    for name, choice in choices.items():
        cells[choice.top] += outlines[name].rows * len(outlines[name].columns)
        members[choice.top] += 1
    shares = {
        top: max(SAMPLE_CELLS / cells.total(), TABLE_CELLS * members[top] / size)
        for top, size in cells.items()
    }
    if few := [top for top, share in shares.items() if share * outlines[top].rows < FEWEST_CHOSEN]:
        return choices_for(
            {**outlines, **{top: replace(outlines[top], is_whole=True) for top in few}}
        )
    return {
        n: own._replace(share=shares[own.top]) for n, own in choices.items() if shares[own.top] < 1
    }


def _choose(
    name: str, outlines: Mapping[str, Outline], choices: dict[str, Choice], below: tuple[str, ...]
) -> bool:
    """Put a table in a family after its parents, unless it is small. Tell whether it has one.

    It follows the parent that leads to people, or else the one with the most rows.
    """
    own = outlines[name]
    if name in choices or name in below or own.is_whole:
        return name in choices
    if own.rows <= (FEWEST_PEOPLE if own.lists_people else SMALL_ROWS):
        return False
    parents = [
        k for k in own.keys.foreign_keys if _choose(k.table, outlines, choices, (*below, name))
    ]

    def rank(key: ForeignKey) -> tuple[bool, int]:
        return _leads_to_people(key.table, outlines, choices), outlines[key.table].rows

    if not (parent := max(parents, key=rank, default=None)):
        choices[name] = Choice(name)
    elif own.rows > SMALL_ROWS or outlines[parent.table].rows <= own.rows:
        choices[name] = Choice(choices[parent.table].top, parent=parent)
    return name in choices


def _leads_to_people(
    name: str, outlines: Mapping[str, Outline], choices: Mapping[str, Choice]
) -> bool:
    parent = choices[name].parent
    return outlines[name].lists_people or bool(
        parent and _leads_to_people(parent.table, outlines, choices)
    )
