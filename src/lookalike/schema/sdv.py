"""Convert SDV's metadata and constraints to a schema. Code that they name is never loaded."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from lookalike.errors import LookalikeError, listing
from lookalike.schema.model import TIME_FORMAT, quoted

KINDS = {
    "numerical": "number",
    "datetime": "time",
    "categorical": "category",
    "ordinal": "category",
    "boolean": "category",
    "id": "identifier",
    "text": "text",
    "unknown": "text",
}
DETAILS = {name: name for name in ("name", "first_name", "last_name", "email", "address")}
DETAILS |= {"street_address": "address", "phone_number": "phone"}
CLASS_KEYS = ("class_name", "constraint_class", "constraint")


def is_sdv(content: object) -> bool:
    """Whether a file holds SDV's constraints or metadata, of any version."""
    if isinstance(content, list):
        return any(isinstance(c, Mapping) and not c.keys().isdisjoint(CLASS_KEYS) for c in content)
    if not isinstance(content, Mapping):
        return False
    columns = content.get("columns")
    typed = isinstance(columns, Mapping) and any("sdtype" in (c or {}) for c in columns.values())
    tables = content.get("tables")
    typed = typed or (isinstance(tables, Mapping) and any(map(is_sdv, tables.values())))
    return typed or any(key in content for key in ("fields", "constraints", *CLASS_KEYS))


@dataclass
class Import:
    """A schema being converted from SDV's format, and the parts that could not be converted."""

    name: str
    names: Collection[str]  # the table's columns
    tables: Collection[str] = ()  # the names of all related tables, if there are several
    columns: dict[str, dict[str, Any]] = field(default_factory=dict)
    rules: list[str] = field(default_factory=list)
    others: dict[str, Any] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    @property
    def schema(self) -> dict[str, Any]:
        """The result, in the form of a schema file."""
        return {"columns": self.columns, "rules": self.rules} | self.others

    def read(self, content: Any) -> None:
        """Convert SDV metadata, or a list of SDV constraints, and add it to the result."""
        if isinstance(content, list) or any(key in content for key in CLASS_KEYS):
            for constraint in content if isinstance(content, list) else [content]:
                self._constraint(constraint)
            return
        table = self._own_table(content["tables"]) if "tables" in content else content
        for name, column in (table.get("columns") or table.get("fields") or {}).items():
            self.columns[name] = self._column(name, column)
        if key := table.get("sequence_key") or next(iter(table.get("entity_columns") or []), None):
            self.others["sequence_key"] = key
        if index := table.get("sequence_index"):
            self.others["sequence_index"] = index
        self.left_out += ["column_relationships"] * bool(table.get("column_relationships"))
        if self.tables:
            self._keys(table, content.get("relationships") or [])
        else:
            if isinstance(keys := table.get("primary_key"), list) and len(keys) > 1:
                self.left_out.append("the composite primary_key")
            self.left_out += ["relationships to other tables"] * bool(content.get("relationships"))
        self.read(table.get("constraints") or content.get("constraints") or [])

    def _keys(self, table: Mapping[str, Any], relationships: list[Mapping[str, Any]]) -> None:
        self.others |= {
            "primary_key": table.get("primary_key") or [],
            "unique": table.get("alternate_keys") or [],
            "foreign_keys": [
                {"columns": r["child_foreign_key"], "table": parent, "to": r["parent_primary_key"]}
                for r in relationships
                if r["child_table_name"] == self.name
                and (parent := r["parent_table_name"]) in self.tables
            ],
        }

    def _own_table(self, tables: Mapping[str, Any]) -> Any:
        columns = {name: set(own.get("columns") or own["fields"]) for name, own in tables.items()}
        alike = [name for name in tables if columns[name] == set(self.names)]
        if self.name not in tables and len(alike or tables) != 1:
            raise LookalikeError(
                f"it has the tables {listing(tables)}. Name the file after one of them."
            )
        self.name = self.name if self.name in tables else next(iter(alike or tables))
        return tables[self.name]

    def _column(self, name: str, column: Mapping[str, Any]) -> dict[str, Any]:
        sdtype = column.get("pii_category") or column.get("sdtype") or column["type"]
        if column.get("pii") is False and sdtype not in KINDS.keys() - {"unknown"}:
            return {"kind": "category"}
        if sdtype not in KINDS or (column.get("pii") and sdtype == "categorical"):
            return {"kind": "personal"} | ({"detail": DETAILS[sdtype]} if sdtype in DETAILS else {})
        made: dict[str, Any] = {"kind": KINDS[sdtype]}
        if "int" in str(column.get("computer_representation") or column.get("subtype")).lower():
            made |= {"decimals": 0} if sdtype == "numerical" else {}
        if form := column.get("datetime_format") or column.get("format"):
            form = form.replace(".%f", "%.f")
            made |= {"format": form} if re.fullmatch(TIME_FORMAT, form) else {}
            self.left_out += [f"the datetime_format of {name!r}"] * ("format" not in made)
        if column.get("regex_format") or column.get("regex"):
            self.left_out.append(f"the regex_format of {name!r} (its pattern is learned instead)")
        return made

    def _constraint(self, constraint: Mapping[str, Any]) -> None:
        kind = next((constraint[key] for key in CLASS_KEYS if key in constraint), "without a class")
        given = constraint.get("parameters") or constraint.get("constraint_parameters")
        given = given or constraint
        table = given.get("table_name") or constraint.get("table_name")
        values = (value for key, value in given.items() if "column_name" in key)
        named = [n for value in values for n in (value if isinstance(value, list) else [value])]
        if table not in (None, self.name) and (self.tables or not set(named) <= set(self.names)):
            return  # the constraint is for another table
        kind = kind.rpartition(".")[2]
        if rules := list(_rules(kind, given)):
            self.rules += rules
        elif kind == "FixedIncrements":
            self.columns.setdefault(given["column_name"], {})["step"] = given["increment_value"]
        elif bounds := _bounds(kind, given):
            column = self.columns.setdefault(given["column_name"], {})
            pairs = zip(column.get("bounds", [None] * 2), bounds, strict=True)
            column["bounds"] = [old if new is None else new for old, new in pairs]
        else:
            self.left_out.append(f"the constraint {kind}" + f" on {listing(named)}" * bool(named))


def _rules(kind: str, given: Mapping[str, Any]) -> Iterator[str]:
    if kind in ("Inequality", "Range"):
        sign = "<" if given.get("strict_boundaries", kind == "Range") else "<="
        places = ("low", "middle", "high") if kind == "Range" else ("low", "high")
        names = [quoted(given[f"{place}_column_name"]) for place in places]
        yield from (f"{low} {sign} {high}" for low, high in pairwise(names))
    elif form := {"FixedCombinations": "combinations of", "OneHotEncoding": "one of"}.get(kind):
        yield f"{form} {', '.join(map(quoted, given['column_names']))}"


def _bounds(kind: str, given: Mapping[str, Any]) -> list[float | None] | None:
    """Return [low, high] for a constraint on one number, or None for any other constraint."""
    is_strict = given.get("strict_boundaries", kind == "ScalarRange")
    relation, value = given.get("relation", ""), given.get("value")
    ends = {
        "Positive": (0, None),
        "Negative": (None, 0),
        "ScalarRange": (given.get("low_value"), given.get("high_value")),
        "ScalarInequality": (value, None) if ">" in relation else (None, value),
    }.get(kind)
    # Text bounds are dates, which are not converted.
    if not ends or any(isinstance(end, str) for end in ends):
        return None
    low, high = ends
    if is_strict or relation in ("<", ">"):
        # A schema's bounds are inclusive. The next float excludes a bound at any precision.
        low = None if low is None else math.nextafter(low, math.inf)
        high = None if high is None else math.nextafter(high, -math.inf)
    return [low, high]
