"""All that is settled of each table before training: its derived columns, rules and codecs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

import numpy as np
import polars as pl

from lookalike.data import Dataset, SourceTable
from lookalike.data.links import Link, as_rows, row_numbers
from lookalike.encoding import TableEncoder
from lookalike.errors import naming
from lookalike.io import columns_of
from lookalike.rules.derived import Derived
from lookalike.schema import Column
from lookalike.synthesis.constraints.only_children import with_only_children_found
from lookalike.synthesis.constraints.stated import Stated, with_ids_in_range
from lookalike.synthesis.relational.loose_keys import LooseKey
from lookalike.synthesis.relational.references import Distant, Reference, agreeing, depths
from lookalike.synthesis.relational.spans import exclusive_span
from lookalike.synthesis.relational.totals import Total
from lookalike.synthesis.structure import columns_on_children, in_sibling_order
from lookalike.synthesis.table_model import TableModel
from lookalike.synthesis.temporal.heads import split
from lookalike.synthesis.temporal.history import SiblingGroups
from lookalike.synthesis.temporal.timeline import Timeline
from lookalike.synthesis.unique.constraints import Uniqueness

# The limits are judgements, not tuned.
MOST_GIVEN = 40  # columns of each parent that rules may read
MOST_STEPS, MOST_DISTANT = 2, 30  # keys above a parent, and columns there, that may be its traits
FEWEST_DISTINCT = 20  # values that all differ, from which a personal detail is kept unique
KEY = Column(kind="identifier")
Columns = dict[str, Column]


@dataclass(frozen=True)
class TablePlanner:
    """Plans a dataset's tables one by one, parents first.

    Sequences are split into heads and steps, and each parent's children stand together in order.
    The `frames` gain derived columns as the planning goes on.
    """

    tables: Mapping[str, SourceTable]
    frames: dict[str, pl.DataFrame]
    labels: Mapping[str, object]  # what an error message calls each table
    on_children: Mapping[str, Columns]  # what each parent learns of its children
    is_alone: bool
    given: dict[str, Columns]  # what each table reads of its parents
    encoders: dict[str, TableEncoder]
    stated: Mapping[str, Stated]  # what each table's database demands of it

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Split and sort the tables, and give each parent its columns on its children."""
        tables, labels, stated = {}, {}, {}
        for name, whole in dataset.tables.items():
            with naming(dataset.label(name)):
                demands = Stated.of(whole, is_alone=dataset.is_alone)
                for part in split(whole, dataset.tables):
                    stated[part.name] = demands
                    part = replace(part, rules=[*part.rules, *demands.rules(part)])
                    tables[part.name], labels[part.name] = part, dataset.label(name)
        frames, orders = in_sibling_order(tables, {name: own.frame for name, own in tables.items()})
        for name, order in orders.items():
            tables[name] = tables[name].selected(order).with_frame(frames[name])
        on_children = {}
        for name, columns in columns_on_children(tables, frames).items():
            frames[name] = frames[name].with_columns(columns)
            on_children[name] = {
                c.name: _ordered(c, public=tables[name].is_panel_of_few) for c in columns
            }
        return cls(tables, frames, labels, on_children, dataset.is_alone, {}, {}, stated)

    def plan(self, name: str, rng: np.random.Generator) -> tuple[TableModel, SourceTable]:
        """Plan a table whose parents are planned. Return it untrained, with its training rows."""
        own = self.tables[name]
        links = [link for link in own.links if link.role != "implied" and own.role != "public"]
        table = TableModel(
            layout=own.table.layout,
            rows=own.rows,
            rows_unseen=own.rows_unseen,
            dtypes={column: own.frame[column].dtype for column in own.table.layout.dtypes},
            role=own.role,
            is_lookup=own.is_lookup,
            doubt=own.doubt,
            is_alone=self.is_alone,
            links=list(own.links),
            loose_keys=list(LooseKey.all_of(own)),
            root=own.root,
            is_personal=own.is_personal,
            unique=_unique(own) if own.links or own.is_head or not self.is_alone else [],
            constraints=self.stated[name].constraints(own),
            is_sequence=own.schema.is_sequence,
            is_head=own.is_head,
            is_panel_of_few=own.is_panel_of_few,
        )
        if own.role != "learned":
            kept = [n for n in table.dtypes if not any(n in link.columns for link in links)]
            references = [self._plain_reference(own, link, []) for link in links]
            return table.changed(
                references=references, static_rows=columns_of(own.frame, kept)
            ), own

        offered = {link: self._offered(link) for link in links if link.role != "late"}
        given = self.given[name] = {
            k.prefix + n: c for k, theirs in offered.items() for n, c in theirs.items()
        }
        for link, names in offered.items():
            gathered = link.gathered(self.frames[name], self.frames[link.table], names)
            self.frames[name] = self.frames[name].with_columns(gathered)
        references, timeline, derived = self._in_place_of_keys(own, links, rng)
        frame = self.frames[name] = self.frames[name].with_columns(column for column, _ in derived)

        kinds = {column.name: kind for column, kind in derived}
        training = own.with_columns(frame, given | self.on_children[name] | kinds).training
        # A total is set after its children are drawn, so no rule may bend them to its first value.
        totals = list(self._totals(own, frame))
        unsettled = [total.link.prefix + total.target for total in totals]
        unsettled = [n for n in unsettled if not any(n in rule.text for rule in own.rules)]
        encoder = self.encoders[name] = TableEncoder.of(
            training,
            given=[*given, *([timeline.index] if timeline else [])],
            unruled=[*kinds, *unsettled, *(n for n, column in given.items() if column is KEY)],
            unlisted=given.keys() - self._listable(own, links),
        )
        own_names = {*encoder.kinds, own.sequence_index}
        levels = {n: listed for n, listed in encoder.layout.levels.items() if n in own_names}
        if self.is_alone and len(self.tables) == 1:
            table = table.changed(uniqueness=Uniqueness.of(own, encoder))
        return table.changed(
            plan=with_ids_in_range(encoder, table.constraints),
            constraints=with_only_children_found(table.constraints, own, encoder),
            layout=encoder.layout.keeping(levels),
            references=references,
            given={str(link): list(names) for link, names in offered.items()},
            totals=totals,
            rows_without_parent=own.rows_without_parent,
            timeline=timeline,
        ), training

    def _in_place_of_keys(
        self, own: SourceTable, links: list[Link], rng: np.random.Generator
    ) -> tuple[list[Reference], Timeline | None, list[tuple[pl.Series, Column]]]:
        """Decide how references and the index are drawn, and which columns are learned for it."""
        if not links:
            return [], None, []
        frame, given, owner = self.frames[own.name], self.given[own.name], own.owner
        siblings = SiblingGroups.under(frame, owner)
        of_owner = _learned(
            {owner.prefix + n: c for n, c in self._offered(owner).items()} if owner else {}
        )
        outcomes = [frame[name] for name in _learned(own.schema.columns) + of_owner]
        outcomes += self._of_children(own.name) if len(links) > bool(owner) else []
        references, timeline, derived = [], None, []
        for link in (link for link in links if link.role != "owner"):
            plain = self._plain_reference(own, link, list(given))
            if link.role != "late":
                distant = dict(islice(self._distant(link.table, []), MOST_DISTANT))
                plain = plain.model_copy(
                    update={"distant": distant, "span": self._span(own, plain)}
                )
            traits = _learned(self.tables[link.table].schema.columns)
            traits += [link.count_column] * (link.count_column in self.frames[link.table])
            references.append(
                Reference.find(plain, frame, self.frames, traits, outcomes, own.people)
            )
            parent = references[-1].parent(self.frames)
            derived += references[-1].learned(frame, parent, siblings.positions > 0)
        if owner and (index := own.sequence_index):
            limits = {n: n in own.limits for n in of_owner if given[n].kind in ("number", "time")}
            least = own.schema.column(index).least_people
            timeline = Timeline.find(frame, index, siblings, own.people, least, limits)
            derived += [(c, _ordered(c)) for c in timeline.learned(frame[index], siblings, rng)]
        return references, timeline, derived

    def _distant(self, table: str, path: list[Link]) -> Iterator[tuple[str, Distant]]:
        """Name and yield the learned columns of a table's ancestors, the nearest first."""
        links = [k for k in self.tables[table].links if k.role in ("owner", "reference")]
        for link in links:
            for column in _learned(self.tables[link.table].schema.columns):
                name = " of ".join([column, *map(str, reversed([*path, link]))])
                yield name, Distant(path=[*path, link], column=column)
        for link in links if len(path) + 1 < MOST_STEPS else ():
            yield from self._distant(link.table, [*path, link])

    def _of_children(self, table: str) -> list[pl.Series]:
        """For each of a table's rows, give the learned values of one row that it owns."""
        columns = []
        for child in self.tables.values():
            if child.owner and child.owner.table == table:
                frame = self.frames[child.name]
                # The extra last place takes the children that have no parent.
                rows = np.full(self.frames[table].height + 1, -1)
                rows[row_numbers(frame, child.owner)] = np.arange(frame.height)
                chosen = as_rows("", rows[:-1])
                columns += [frame[name].gather(chosen) for name in _learned(child.schema.columns)]
        return columns[:MOST_GIVEN]

    def _span(self, own: SourceTable, plain: Reference) -> tuple[str, str] | None:
        """Find the times between which a parent is taken, if its key may be moved afterwards."""
        link, frame = plain.link, self.frames[own.name]
        others = {name for other in own.links if other != link for name in other.columns}
        if plain.once or not own.schema.find_rules or not others.isdisjoint(link.columns):
            return None
        times = [frame[n] for n, column in own.schema.columns.items() if column.kind == "time"]
        return exclusive_span(times, row_numbers(frame, link))

    def _listable(self, own: SourceTable, links: list[Link]) -> list[str]:
        """List the parents' columns whose values a rule may store.

        They must be public or the same people's. Otherwise a doctor's own value would pass for one
        that all their patients share.
        """
        return [
            link.prefix + name
            for link in links
            if (parent := self.tables[link.table]).role == "public"
            or link.to_head
            or (link.role == "owner" and (parent.root or parent.name) == own.root)
            for name in parent.schema.columns
        ]

    def _offered(self, link: Link) -> Columns:
        """Choose the parent's columns for rules: times first, and an owner's foreign keys."""
        parent, child = self.tables[link.table], self.tables[link.child]
        columns = parent.schema.columns | (self.given[link.table] if link.to_head else {})
        has_text = any(child.frame[name].dtype == pl.String for name in child.schema.columns)
        names = [n for n, c in columns.items() if c.is_learned or (has_text and n not in link.to)]
        names.sort(key=lambda name: columns[name].kind != "time")
        names = names if link.to_head else names[:MOST_GIVEN]
        offered = {n: columns[n].model_copy(update={"public": False}) for n in names}
        if link.role == "owner":
            offered |= {
                n: KEY for theirs in parent.links if theirs.role != "late" for n in theirs.columns
            }
        return {
            n: c for n, c in offered.items() if link.to_head or link.prefix + n not in child.frame
        }

    def _plain_reference(self, own: SourceTable, link: Link, given: list[str]) -> Reference:
        """Build a reference from the key's constraints alone.

        Those are whether it may be null or repeat, and the columns on which child and parent match.
        """
        frame, parent = self.frames[link.child], self.tables[link.table]
        rows, keys = row_numbers(frame, link), own.table.layout.keys
        earlier = own.links[: own.links.index(link)] if link.role != "late" else own.links
        ours = {
            n: self._origin(link.child, n) for k in earlier if k.role != "late" for n in k.columns
        }
        if link.role == "late":
            ours |= {n: self._origin(link.child, n) for n in keys.primary_key}
        if owner := own.owner:
            theirs = self.tables[owner.table].table.layout.keys.referring
            ours |= {
                owner.prefix + n: self._origin(owner.table, n)
                for n in theirs
                if owner.prefix + n in given
            }
        columns = [*link.to, *(n for k in parent.links if k.role != "late" for n in k.columns)]
        pairs = [(a, b) for a in ours for b in columns if ours[a] == self._origin(link.table, b)]
        return Reference(
            link=link,
            within=agreeing(frame, self.frames[link.table], link, pairs),
            unlike=[
                k.row_column
                for k in earlier
                if k.table == link.table
                and k.role in ("owner", "reference")
                and link.role != "late"
                if not (frame[k.row_column] == frame[link.row_column]).any()
            ],
            once=any(set(names) <= set(link.columns) for names in keys.distinct),
            is_optional=bool((rows < 0).any()),
            is_tree=link.table == link.child and depths(rows) is not None,
        )

    def _origin(self, table: str, column: str, steps: int = 20) -> tuple[str, str]:
        """Follow foreign keys to the column that a key's values come from in the end."""
        for link in self.tables[table].links:
            if column in link.columns and steps:
                return self._origin(link.table, link.to[link.columns.index(column)], steps - 1)
        return table, column

    def _totals(self, own: SourceTable, frame: pl.DataFrame) -> Iterator[Total]:
        if (owner := own.owner) and not owner.to_head and own.schema.find_rules:
            computed = [
                r.target for r in self.encoders[owner.table].rules if isinstance(r, Derived)
            ]
            ours, theirs = (
                [n for n in _learned(table.schema.columns) if table.frame[n].dtype.is_numeric()]
                for table in (own, self.tables[owner.table])
            )
            targets = [name for name in theirs if name not in computed]
            # A row that is in a sample only because others refer to it lacks its children.
            parent, is_aside = self.frames[owner.table], self.tables[owner.table].is_aside
            parent = parent.with_columns(parent[n].set(pl.Series(is_aside), None) for n in targets)
            yield from Total.find(owner, frame.filter(~own.is_aside), parent, ours, targets)


def _learned(columns: Columns) -> list[str]:
    return [name for name, column in columns.items() if column.is_learned]


def _ordered(column: pl.Series, *, public: bool = False) -> Column:
    return Column(kind="time" if column.dtype.is_temporal() else "number", public=public)


def _unique(own: SourceTable) -> list[tuple[str, ...]]:
    """List the keys, and the mail addresses, phone numbers and codes whose values all differ."""
    details = [
        (name,)
        for name, column in own.schema.columns.items()
        if column.detail in ("email", "phone", "code")
        and own.frame[name].drop_nulls().n_unique() == own.frame[name].count() >= FEWEST_DISTINCT
    ]
    return list(dict.fromkeys(own.table.layout.keys.distinct + details))
