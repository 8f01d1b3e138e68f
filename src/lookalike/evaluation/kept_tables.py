"""The checks of the tables that are not learned: those kept as they are, and made-up ones."""

import numpy as np
import polars as pl

from lookalike.evaluation.split import Split
from lookalike.io import columns_of
from lookalike.metrics.encoding import row_keys
from lookalike.schema.headers import Header
from lookalike.schema.personal import personal_detail
from lookalike.summaries import summarise


def exposed_details(name: str, synthetic: Split) -> list[str]:
    """Name the columns of personal details whose real values are in the output.

    One mail address or phone number is enough. A made-up name may be a real one by chance, so of
    other details it takes most. A column that the schema itself calls public is exempt.
    """
    table, declared = synthetic.real.tables[name], synthetic.real.declared.table(name)
    real, given, exposed = table.real_rows, synthetic.frames[name], []
    for column in (c.drop_nulls() for c in real if c.dtype == pl.String and c.name in given):
        found = column.is_in(given[column.name].cast(pl.String).implode()).sum()
        if found and not declared.column(column.name).public:
            header = Header.of(column.name)
            detail = personal_detail(header, summarise(column))
            # Values alone mislead: languages look like surnames, and checksums like secrets.
            is_confirmed = detail and (header.detail or Header.of(name).names_a_person)
            if detail in ("email", "phone") or (is_confirmed and found > len(column) / 2):
                exposed.append(column.name)
    return exposed


def is_unchanged(name: str, synthetic: Split) -> bool:
    """Whether the output has a table's real rows, in any order."""
    names = synthetic.real.layouts[name].dtypes
    tables = synthetic.real.tables[name].frame, synthetic.frames[name]
    real, given = row_keys(*(columns_of(table, names) for table in tables))
    return np.array_equal(np.sort(real), np.sort(given))
