"""The check that the tables which are not learned give away no personal details."""

import polars as pl

from lookalike.data import SourceTable
from lookalike.evaluation.split import Split
from lookalike.schema.headers import Header
from lookalike.schema.personal import personal_detail
from lookalike.summaries import People, summarise


def exposed_details(name: str, synthetic: Split) -> list[str]:
    """Name a kept table's columns of personal details whose real values are in the output.

    A column that the schema itself calls public is exempt.
    """
    table, declared = synthetic.real.tables[name], synthetic.real.declared.table(name)
    given = synthetic.frames[name]
    return [
        column.name
        for column in table.frame.select(pl.col(pl.String))
        if column.name in given and not declared.column(column.name).public
        if column.is_in(given[column.name].cast(pl.String).drop_nulls().implode()).any()
        if _is_personal(table, column)
    ]


def _is_personal(table: SourceTable, column: pl.Series) -> bool:
    """Whether a column holds mail addresses or phone numbers, or details that a name confirms.

    The values alone would not do: languages look like surnames, and checksums like secrets.
    """
    header = Header.of(column.name)
    detail = personal_detail(header, summarise(column, People()))
    is_confirmed = bool(header.detail) or Header.of(table.name).names_a_person
    return detail in ("email", "phone") or (bool(detail) and is_confirmed)
