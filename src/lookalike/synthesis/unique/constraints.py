"""The combinations of a single table's columns that are to be unique, and over how many rows."""

import math
from dataclasses import replace
from typing import Self

from lookalike.data import SourceTable
from lookalike.encoding import TableEncoder
from lookalike.errors import LookalikeError, listing
from lookalike.io import columns_of
from lookalike.records import Record
from lookalike.rules import Evidence
from lookalike.rules.unique import TYPOS_PER_ROW, unique_combinations

LONGEST_STRETCH = 1_000_000  # rows, unless the table is longer. It bounds a sample's memory.
MOST_CROWDED = 0.5  # the expected rows in a long stretch with the likeliest combination


class Uniqueness(Record):
    """Declared combinations hold in a whole sample, and found ones in each `stretch` of rows."""

    declared: list[tuple[str, ...]] = []
    found: list[tuple[str, ...]] = []
    stretch: int = 0
    unbounded: list[str] = []  # columns that are unique alone, and may pass their learned range

    @classmethod
    def of(cls, real: SourceTable, encoder: TableEncoder) -> Self:
        """Check the declared combinations against the real rows, and search for others.

        A combination that `inspect` wrote into the schema still counts as found.
        """
        schema, whole = real.schema, replace(real, held=None).training
        for names in schema.unique:
            filled = columns_of(whole.frame, names).drop_nulls()
            if filled.height and filled.height - filled.n_unique() > TYPOS_PER_ROW * real.rows:
                raise LookalikeError(
                    f"Many rows agree in {listing(names)}, which must be unique. Mend those rows, "
                    "or change `unique` in the schema."
                )
        found = []
        if not real.rows_unseen and (
            schema.find_rules or (schema.drawn_from_data and schema.unique)
        ):
            found = unique_combinations(
                Evidence(whole.frame, schema, whole.summaries, whole.people)
            )
        declared = [
            names for names in schema.unique if not (schema.drawn_from_data and names in found)
        ]
        found = [
            names
            for names in found
            if (schema.find_rules or names in schema.unique)
            and not any(set(own) <= set(names) for own in declared)
        ]
        alone = [names[0] for names in declared + found if len(names) == 1]
        return cls(
            declared=declared,
            found=found,
            stretch=min((_stretch(names, whole, encoder) for names in found), default=0),
            unbounded=[name for name in alone if not schema.column(name).bounds],
        )

    @property
    def combinations(self) -> list[tuple[str, ...]]:
        """The declared combinations, and then the found ones."""
        return self.declared + self.found

    @property
    def lines(self) -> list[str]:
        """What a reader is told of the combinations."""
        kept = {
            "Unique": self.declared,
            f"Unique within each stretch of about {self.stretch:,} rows": self.found,
        }
        return [f"{where}: {'; '.join(map(', '.join, own))}" for where, own in kept.items() if own]


def _stretch(names: tuple[str, ...], real: SourceTable, encoder: TableEncoder) -> int:
    """Return the multiple of the table's length that a combination has room for.

    New people have new keys, so a combination with such a key never runs out.
    """
    keys = {group.key for group in encoder.groups} & set(encoder.generated_columns)
    if not keys.isdisjoint(names):
        return max(LONGEST_STRETCH, real.rows)
    counts = (real.summaries[name].levels["rows"].to_numpy().max() for name in names)
    likeliest = real.rows * math.prod(count / real.rows for count in counts)
    return real.rows * max(min(int(MOST_CROWDED / likeliest), LONGEST_STRETCH // real.rows), 1)
