"""Reading the descriptions in a model file of format 2 as those of the present format."""

from collections.abc import Mapping
from typing import Any

from lookalike.encoding import TableEncoder
from lookalike.synthesis.table_model import TableModel

Description = dict[str, Any]
MARK = "\ue000"  # began the name of every derived column and of every head
RENAMED = {
    "fate": "role",
    "is_few": "is_panel_of_few",
    "strays": "rows_without_parent",
    "facts": "position_features",
}


def from_format_2(tables: Mapping[str, Description]) -> dict[str, Description]:
    """Migrate every table. Derived columns keep their old names, which fields now point to."""
    is_alone, migrated = any(table.get("stands_alone") for table in tables.values()), {}
    for name, old in tables.items():
        if old.get("type") != "related":
            encoder = TableEncoder.model_validate(old["plan"])
            migrated[name] = TableModel.alone(encoder).model_dump(mode="json") | old
            continue
        dropped = ("type", "stands_alone", "learned")
        table = {RENAMED.get(k, k): value for k, value in old.items() if k not in dropped}
        table |= (old["learned"] or {}) | {"is_alone": is_alone, "is_head": name.startswith(MARK)}
        table["root"] = (
            None if old["root"] in (name, name.removeprefix(f"{MARK}head of ")) else old["root"]
        )
        table["links"] = list(map(_link, old["links"]))
        table["totals"] = [own | {"link": _link(own["link"])} for own in old["totals"]]
        table["references"] = list(map(_reference, old["references"]))
        if timeline := old["timeline"]:
            intervals = {"intervals": timeline.pop("gaps")}
            table["timeline"] = (
                timeline
                | intervals
                | {"interval_column": f"{MARK}gap", "clock_column": f"{MARK}clock"}
            )
        if old["learned"]:
            table["plan"] |= {"given": _given_dtypes(table, migrated)}
        migrated[name] = table
    return migrated


def _label(link: Description) -> str:
    return f"{link['child']}({', '.join(link['columns'])}) -> {link['table']}"


def _link(old: Description) -> Description:
    names = {f"{what}_column": f"{MARK}{what} {_label(old)}" for what in ("row", "count", "first")}
    return old | names | {"to_head": old["table"].startswith(MARK)}


def _reference(old: Description) -> Description:
    label, grades = _label(old["link"]), range(1 if old["by_row"] else len(old["traits"]))
    return old | {
        "link": _link(old["link"]),
        "state_column": f"{MARK}state {label}",
        "depth_column": f"{MARK}depth {label}",
        "grade_columns": [f"{MARK}wish {grade} {label}" for grade in grades],
    }


def _given_dtypes(table: Description, earlier: Mapping[str, Description]) -> Description:
    """Look up the dtypes of the parents' columns, and of the index, that the rules may read."""
    dtypes = {}
    for link in table["links"]:
        for name in table["given"].get(_label(link), []):
            parent = earlier[link["table"]]
            known = parent["dtypes"] | (parent["plan"]["given"] if "plan" in parent else {})
            dtypes[link["prefix"] + name] = known.get(name, parent["dtypes"].get(name))
    index = table["timeline"] and table["timeline"]["index"]
    dtypes |= {index: table["dtypes"][index]} if index else {}
    return {name: dtype for name, dtype in dtypes.items() if dtype is not None}
