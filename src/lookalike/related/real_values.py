"""The real values that can come out of one of several tables."""

from collections.abc import Mapping

from lookalike.columns import RealValues
from lookalike.related.fitted import Fitted
from lookalike.related.splitting import head_of


def stored_values(name: str, tables: Mapping[str, Fitted]) -> dict[str, RealValues]:
    """An entry for each column, including foreign keys and the index of a sequence."""
    fitted, design = tables[name], tables[name].design
    if fitted.kept is not None and design.fate == "public":
        return {c.name: RealValues("public", c.drop_nulls().n_unique(), 1) for c in fitted.kept}
    found = dict.fromkeys(design.layout.dtypes, RealValues("made anew"))
    for part in filter(None, [tables.get(head_of(name)), fitted]):
        for link in part.design.links:
            if link.prefix and tables[link.table].design.fate == "public":
                theirs = stored_values(link.table, tables)
                found |= {a: theirs[b] for a, b in zip(link.columns, link.to, strict=True)}
        found |= part.plan.real_values if part.design.learned else {}
    if design.timeline and (owner := design.owner):
        first = tables[owner.table].plan.real_values[owner.first_column]
        found[design.timeline.index] = first._replace(what=f"counts on from {first.what}")
    return {name: found[name] for name in design.layout.dtypes}
