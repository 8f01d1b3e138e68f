"""All that is settled of a table before training: its further columns, its rules and its codecs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from lookalike.related.fitted import Design, Fitted
from lookalike.related.links import HIDDEN, Link, row_numbers
from lookalike.related.member import Member
from lookalike.related.references import Reference, agreeing, children_of, depths
from lookalike.related.siblings import Family
from lookalike.related.timeline import Timeline, first_times
from lookalike.related.totals import Total
from lookalike.rules.formula import Formula
from lookalike.schema import Column
from lookalike.schema.keys import columns_of
from lookalike.synthesis import Plan, RealTable

HELD = f"{HIDDEN}held"
MOST_GIVEN = 40  # columns of each parent, for rules
CONVINCING = 20  # values that all differ
KEY = Column(kind="identifier")
Columns = dict[str, Column]


@dataclass(frozen=True)
class Designer:
    """The members with each parent's children together and in order, and their growing frames."""

    members: Mapping[str, Member]
    frames: dict[str, pl.DataFrame]
    counted: defaultdict[str, Columns]  # what a parent learns of its children
    given: dict[str, Columns]  # what each table has of its parents
    plans: dict[str, Plan]

    @classmethod
    def of(cls, members: Mapping[str, Member]) -> Self:
        """Sort the rows, and give each parent the number of its children and their first time."""
        members = _sorted(members)
        frames = {name: member.frame for name, member in members.items()}
        counted: defaultdict[str, Columns] = defaultdict(dict)
        for member in members.values():
            for link in member.links:
                parent = members[link.table]
                if link.role == "implied" or parent.fate != "learned" or member.fate != "learned":
                    continue
                columns = [
                    pl.Series(
                        link.count_column, children_of(member.frame, link, parent.frame.height)
                    )
                ]
                if link.role == "owner" and (index := member.schema.sequence_index):
                    columns.append(_firsts(member.frame, link, index, parent))
                frames[link.table] = frames[link.table].with_columns(columns)
                counted[link.table] |= {c.name: _ordered(c, public=parent.is_few) for c in columns}
        return cls(members, frames, counted, {}, {})

    def design(
        self, name: str, rng: np.random.Generator
    ) -> tuple[Fitted, tuple[Plan, RealTable] | None]:
        """A table whose parents are designed. If it is learned, also its plan and training rows."""
        member = self.members[name]
        links = [
            link for link in member.links if link.role != "implied" and member.fate != "public"
        ]
        design = Design(
            layout=member.table.layout,
            fate=member.fate,
            rows=member.frame.height,
            dtypes={n: member.frame[n].dtype for n in member.table.layout.dtypes},
            root=member.root,
            links=member.links,
            unique=_unique(member),
            is_personal=member.is_personal,
            is_few=member.is_few,
            is_sequence=member.schema.is_sequence,
        )
        if member.fate != "learned":
            own = [n for n in member.table.layout.dtypes if not any(n in k.columns for k in links)]
            any_parents = [self._plain_reference(member, link, []) for link in links]
            kept = columns_of(member.frame, own)
            return Fitted(design.model_copy(update={"references": any_parents}), kept=kept), None

        offered = {link: self._offered(link) for link in links if link.role != "late"}
        given = self.given[name] = {
            k.prefix + n: c for k, own in offered.items() for n, c in own.items()
        }
        for link, names in offered.items():
            gathered = link.gathered(self.frames[name], self.frames[link.table], names)
            self.frames[name] = self.frames[name].with_columns(gathered)
        references, timeline, hidden = self._in_place_of_keys(member, links, rng)
        frame = self.frames[name] = self.frames[name].with_columns(column for column, _ in hidden)

        unruled = {column.name: kind for column, kind in hidden}
        real = member.as_real(frame, given | self.counted[name] | unruled, frame[HELD].to_numpy())
        keys = [n for n, column in given.items() if column is KEY]
        fixed = [*given, *([timeline.index] if timeline else [])]
        unlisted = given.keys() - self._listable(member, links)
        plan = self.plans[name] = Plan.of(real, fixed, [*unruled, *keys], unlisted)
        levels = {n: own for n, own in plan.layout.categories.items() if n in plan.kinds}
        changed = {
            "layout": plan.layout.keeping(levels),
            "references": references,
            "given": {str(link): list(names) for link, names in offered.items()},
            "totals": list(self._totals(member, frame)),
            "strays": frame[member.owner.row].null_count() if member.owner else 0,
            "timeline": timeline,
        }
        return Fitted(design.model_copy(update=changed)), (plan, real)

    def _in_place_of_keys(
        self, member: Member, links: list[Link], rng: np.random.Generator
    ) -> tuple[list[Reference], Timeline | None, list[tuple[pl.Series, Column]]]:
        """How references and the index are drawn, and the columns that are learned for them."""
        name, owner, people = member.table.name, member.owner, member.people
        frame, given = self.frames[name], self.given[name]
        family = Family.of(row_numbers(frame, owner) if owner else np.full(frame.height, -1))
        owners = _learned(
            {owner.prefix + n: c for n, c in self._offered(owner).items()} if owner else {}
        )
        references, timeline, hidden = [], None, []
        for link in (link for link in links if link.role != "owner"):
            parent, plain = (
                self.frames[link.table],
                self._plain_reference(member, link, list(given)),
            )
            traits = _learned(self.members[link.table].schema.columns)
            traits += [link.count_column] * (link.count_column in parent)
            own = _learned(member.schema.columns) + owners
            references.append(Reference.find(plain, frame, parent, traits, own, people))
            is_later = (family.positions > 0) & (link.role != "late")
            hidden += references[-1].learned(frame, parent, is_later)
        if owner and (index := member.schema.sequence_index):
            limits = {n: n in member.limits for n in owners if given[n].kind in ("number", "time")}
            least = member.schema.column(index).least_people
            timeline = Timeline.find(frame, index, family, people, least, limits)
            hidden += [(c, _ordered(c)) for c in timeline.learned(frame[index], family, rng)]
        return references, timeline, hidden

    def _listable(self, member: Member, links: list[Link]) -> list[str]:
        """The parents' columns whose values a rule may list: public ones, or of the same people.

        A doctor's own value would otherwise pass for one that all their patients share.
        """
        return [
            link.prefix + name
            for link in links
            if (parent := self.members[link.table]).fate == "public"
            or (link.role == "owner" and parent.root == member.root)
            for name in parent.schema.columns
        ]

    def _offered(self, link: Link) -> Columns:
        """The parent's columns that stand beside the child's: times first, and an owner's keys."""
        parent, child = self.members[link.table], self.members[link.child]
        is_head = not link.prefix
        columns = self.members[link.table].schema.columns | (
            self.given[link.table] if is_head else {}
        )
        has_text = any(child.frame[name].dtype == pl.String for name in child.schema.columns)
        names = [n for n, c in columns.items() if c.is_learned or (has_text and n not in link.to)]
        names.sort(key=lambda name: columns[name].kind != "time")
        names = names if is_head else names[:MOST_GIVEN]
        offered = {n: columns[n].model_copy(update={"public": False}) for n in names}
        if link.role == "owner":
            offered |= {
                n: KEY for theirs in parent.links if theirs.role != "late" for n in theirs.columns
            }
        return {n: c for n, c in offered.items() if is_head or link.prefix + n not in child.frame}

    def _plain_reference(self, member: Member, link: Link, given: list[str]) -> Reference:
        """With what the keys demand of it, and with the keys that it always agrees in."""
        frame, parent = self.frames[link.child], self.members[link.table]
        rows, is_own = row_numbers(frame, link), link.table == link.child
        earlier = member.links[: member.links.index(link)] if link.role != "late" else member.links
        ours = {
            n: self._origin(link.child, n) for k in earlier if k.role != "late" for n in k.columns
        }
        if link.role == "late":
            ours |= {n: self._origin(link.child, n) for n in member.table.layout.keys.primary_key}
        if owner := member.owner:
            theirs = self.members[owner.table].table.layout.keys.referring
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
            once=any(
                set(names) <= set(link.columns) for names in member.table.layout.keys.distinct
            ),
            is_optional=bool((rows < 0).any()),
            is_tree=is_own and depths(rows) is not None,
        )

    def _origin(self, table: str, column: str, steps: int = 20) -> tuple[str, str]:
        """The column that a key's values come from in the end."""
        for link in self.members[table].links:
            if column in link.columns and steps:
                return self._origin(link.table, link.to[link.columns.index(column)], steps - 1)
        return table, column

    def _totals(self, member: Member, frame: pl.DataFrame) -> Iterator[Total]:
        if (owner := member.owner) and owner.prefix and member.schema.find_rules:
            formulas = [rule for rule in self.plans[owner.table].rules if isinstance(rule, Formula)]
            own, theirs = (
                [n for n in _learned(m.schema.columns) if m.frame[n].dtype.is_numeric()]
                for m in (member, self.members[owner.table])
            )
            targets = [name for name in theirs if all(name != rule.target for rule in formulas)]
            yield from Total.find(owner, frame, self.frames[owner.table], own, targets)


def _sorted(members: Mapping[str, Member]) -> dict[str, Member]:
    orders = {}
    for name, member in members.items():
        orders[name] = np.arange(member.frame.height)
        if owner := member.owner:
            keys = [member.frame[n] for n in (owner.row, member.schema.sequence_index) if n]
            order = member.frame.select(pl.arg_sort_by(keys, nulls_last=True, maintain_order=True))
            orders[name] = order.to_series().to_numpy()
    moved = {}
    for name, member in members.items():
        frame = member.frame[orders[name]]
        numbers = (
            pl.Series(k.row, np.argsort(orders[k.table])).gather(frame[k.row]) for k in member.links
        )
        people = member.people[orders[name]]
        moved[name] = replace(member.with_frame(frame.with_columns(numbers)), people=people)
    return moved


def _firsts(child: pl.DataFrame, link: Link, index: str, parent: Member) -> pl.Series:
    """For each parent, the index of its first child."""
    child = child.filter(child[link.row].is_not_null())
    parents = row_numbers(child, link)
    firsts = first_times(child[index], Family.of(parents), blurred=parent.is_few)
    return (
        firsts.clear(parent.frame.height)
        .scatter(np.unique(parents), firsts)
        .alias(link.first_column)
    )


def _learned(columns: Columns) -> list[str]:
    return [name for name, column in columns.items() if column.is_learned]


def _ordered(column: pl.Series, *, public: bool = False) -> Column:
    return Column(kind="time" if column.dtype.is_temporal() else "number", public=public)


def _unique(member: Member) -> list[tuple[str, ...]]:
    """The keys, and the mail addresses, phone numbers and codes that all differ."""
    details = [
        (name,)
        for name, column in member.schema.columns.items()
        if column.detail in ("email", "phone", "code")
        and member.frame[name].drop_nulls().n_unique() == member.frame[name].count() >= CONVINCING
    ]
    return list(dict.fromkeys(member.table.layout.keys.distinct + details))
