"""Choosing the lookups among related tables, which are kept as if they were declared public."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from lookalike import io
from lookalike.data import parts
from lookalike.data.dataset import SourceTable
from lookalike.data.keys import parents_of
from lookalike.data.links import Frames, Link
from lookalike.schema import Schema
from lookalike.schema.headers import Header
from lookalike.schema.keys import ORPHAN
from lookalike.schema.lookups import MOST_ROWS, Evidence


class Choices(NamedTuple):
    """The tables that are kept as lookups, and why each other one that might be is protected."""

    lookups: dict[str, parts.Typed]  # with their cells whole, and `public` in their schemas
    doubts: dict[str, str]

    def noted(self, table: SourceTable) -> SourceTable:
        """Record the choice in a table. One that has personal details leaves no doubt."""
        has_details = any(own.kind == "personal" for own in table.schema.columns.values())
        doubt = None if has_details else self.doubts.get(table.name)
        return replace(table, is_lookup=table.name in self.lookups, doubt=doubt)


def choose_lookups(
    given: Mapping[str, io.Table],
    frames: Frames,
    keys: Mapping[str, io.Keys],
    links: Mapping[str, list[Link]],
    declared: Schema,
) -> Choices:
    """Judge the tables in the order of `links`, since a lookup may refer only to kept tables.

    An empty table is never chosen: a schema that called it public might be used once it has rows.
    """
    referring = Counter[str]()
    for link in (link for own in links.values() for link in own if link.table != link.child):
        referring[link.table] += frames[link.child][link.columns[0]].count()
    kept, choices = {name for name in links if declared.table(name).public}, Choices({}, {})
    for name, own in links.items():
        frame, schema = frames[name], declared.table(name)
        if not 0 < frame.height <= MOST_ROWS or Header.of(name).names_a_person:
            continue
        if any(k.table not in kept | {name} for k in own):
            continue
        if any(ORPHAN in parents_of(link, frames) for link in own if link.enforced):
            continue
        is_wanted = referring[name] or Evidence(name, frame, keys[name], 0).is_named
        in_keys = {*keys[name].referring, *(n for names in keys[name].distinct for n in names)}
        if not is_wanted or not in_keys <= set(given[name].frame.columns):
            continue
        whole = parts.typed(given[name], Schema(public=True))
        if doubt := Evidence(name, whole.table.frame, keys[name], referring[name]).doubt:
            choices.doubts.update({} if schema.public else {name: doubt})
        elif schema.public or not _is_declared_private(name, declared, keys[name]):
            columns = {n: own for n, own in schema.columns.items() if n in given[name].frame}
            public = schema.model_copy(update={"public": True, "columns": columns})
            choices.lookups[name] = parts.typed(given[name], public)
            kept.add(name)
    return choices


def _is_declared_private(name: str, declared: Schema, keys: io.Keys) -> bool:
    """Tell whether the schema asks for anything that keeping a table as it is would ignore."""
    own = declared.table(name)
    return (
        "public" in own.model_fields_set
        or bool(name == declared.person or own.person or own.is_sequence or own.rules)
        or any(
            column.stated_kind in ("personal", "text", "identifier")
            or ("public" in column.model_fields_set and not column.public)
            for column_name, column in own.columns.items()
            if column_name not in (*keys.primary_key, *keys.referring)
        )
    )
