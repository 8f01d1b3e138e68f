"""The relations of the real table and the rows that break them, as JSON and for the terminal."""

import math
from typing import Any

from rich.table import Table
from rich.text import Text

from lookalike.errors import printable
from lookalike.evaluation import Evaluation
from lookalike.evaluation.validity import Relation

MAX_IN_TERMINAL = 8


def percent(share: float) -> str:
    """Write a share so that it is never rounded to nothing, or NaN as a dash."""
    if math.isnan(share):
        return "-"
    return "0" if not share else f"{share:.2%}" if share >= 0.0001 else "<0.01%"


def as_json(relation: Relation) -> dict[str, Any]:
    """Return a relation's text, its status, and the share of each table's rows that break it."""
    return {
        "rule": relation.text,
        "status": relation.status,
        "synthetic": relation.synthetic,
        "real": relation.real,
        "holdout": None if math.isnan(relation.holdout) else relation.holdout,
    }


def for_terminal(found: Evaluation) -> Table | None:
    """Lay out the broken relations of a table or of a set of tables, if there are any."""
    tables = {"": found} | {f"{name}: ": own for name, own in found.tables.items()}
    broken = [
        (prefix + relation.name, relation.score)
        for status in ("fail", "warn")
        for prefix, own in tables.items()
        for relation in own.relations
        if relation.status == status
    ]
    if not broken:
        return None
    table = Table("Broken relation", "Synthetic", "Real rows", box=None, pad_edge=False)
    table.columns[0].overflow = "fold"
    table.columns[1].justify = table.columns[2].justify = "right"
    for name, score in broken[:MAX_IN_TERMINAL]:
        table.add_row(Text(printable(name)), percent(score.value), percent(score.reference))
    if len(broken) > MAX_IN_TERMINAL:
        table.add_row(f"and {len(broken) - MAX_IN_TERMINAL} more")
    return table
