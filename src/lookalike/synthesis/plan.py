"""The way from real rows to a model's arrays, and from drawn arrays back to rows."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np
import polars as pl

from lookalike import io
from lookalike.columns import AnyCodec, CategoryCodec, Draw, Feature, FreshCodec, Part, build_codec
from lookalike.errors import naming
from lookalike.models import Block, Domain
from lookalike.records import Record
from lookalike.rules import AnyRule, Evidence, find_rules
from lookalike.schema import Column, Kind
from lookalike.summaries import Marginal, Shares, summarise
from lookalike.synthesis.groups import Group, find_groups, gather_groups
from lookalike.synthesis.real import RealTable


class Plan(Record):
    """All that is kept of a table but the model's weights. None of it is any one person's."""

    rows: int
    kinds: dict[str, Kind]
    person: str | None
    layout: io.Layout
    rules: list[AnyRule]
    groups: list[Group]
    codecs: dict[str, AnyCodec]  # for the columns as the rules leave them
    targets: list[str] = []

    @classmethod
    def of(cls, real: RealTable) -> Self:
        """Find the rules, then build a codec for each column that they leave to be learned."""
        frame, schema = real.table.frame, real.schema
        evidence = Evidence(frame, schema, real.summaries, real.people)
        rules = find_rules(evidence)
        columns, summaries = dict(schema.columns), dict(real.summaries)
        for name, stand_in in _stand_ins(rules, frame).items():
            if stand_in is None:
                del columns[name]
            else:
                columns[name] = Column(kind="number" if stand_in.dtype.is_numeric() else "category")
                summaries[name] = summarise(stand_in, real.people)
        codecs = {}
        for name, column in columns.items():
            with naming(f"Column {name!r}"):
                codecs[name] = build_codec(column, summaries[name])

        distinct = {name: summaries[name].levels.height for name in columns}
        groups = find_groups(_reduced(rules, frame), schema, real.people, distinct)
        codecs |= _coordinated(codecs, groups)
        fresh = [name for name, codec in codecs.items() if isinstance(codec, FreshCodec)]
        return cls(
            rows=frame.height,
            kinds={name: column.kind for name, column in schema.columns.items() if column.kind},
            person=schema.person,
            layout=real.table.layout.keeping(real.listable_levels(fresh)),
            rules=rules,
            groups=groups,
            codecs=codecs,
            targets=list(real.targets),
        )

    @cached_property
    def domain(self) -> Domain:
        """The parts that vary, which are all that a model is shown."""
        return Domain(
            rows=self.rows,
            numbers=[part for _, part in self._parts if isinstance(part, Marginal)],
            categories=[part for _, part in self._parts if isinstance(part, Shares)],
            targets=tuple(self.owners.index(name) for name in self.targets if name in self.owners),
        )

    @cached_property
    def owners(self) -> list[str]:
        """The column that each part of the domain belongs to."""
        return [name for name, _ in self._parts]

    @cached_property
    def _parts(self) -> list[tuple[str, Feature]]:
        parts = [
            (name, f) for name, codec in self.codecs.items() for f in codec.features if f.varies
        ]
        return sorted(parts, key=lambda part: isinstance(part[1], Shares))

    @cached_property
    def dtypes(self) -> dict[str, pl.DataType]:
        """The working dtype of each column."""
        middle, domain = np.array([0.5]), self.domain
        numbers = [number.draw(middle) for number in domain.numbers]
        codes = [category.draw(middle) for category in domain.categories]
        draw = Draw(np.arange(1), 0, np.random.default_rng(0))
        return dict(self.decode(Block.of(numbers, codes, 1), draw).schema)

    def read(self, data: object) -> pl.DataFrame:
        """Other rows of the same table, from a path or a frame, ready to be encoded."""
        dtypes = self.dtypes | dict.fromkeys(self.remarks, pl.String())  # only their gaps count
        return io.read_like(data, self.layout, dtypes).frame

    def encode(self, frame: pl.DataFrame, rng: np.random.Generator) -> Block:
        """Real rows as a model sees them."""
        reduced = _reduced(self.rules, frame)
        numbers: list[Part] = []
        codes: list[Part] = []
        for name, codec in self.codecs.items():
            for feature, part in zip(codec.features, codec.encode(reduced[name], rng), strict=True):
                if feature.varies:
                    (numbers if isinstance(feature, Marginal) else codes).append(part)
        return Block.of(numbers, codes, frame.height)

    def decode(self, block: Block, draw: Draw, *, in_order: bool = False) -> pl.DataFrame:
        """A model's arrays as rows that keep every rule. Unless `in_order`, they form groups."""
        drawn = {Marginal: iter(block.numbers), Shares: iter(block.codes)}
        columns = []
        for name, codec in self.codecs.items():
            parts = [
                next(drawn[type(feature)]) if feature.varies else feature.draw(np.zeros(len(block)))
                for feature in codec.features
            ]
            columns.append(codec.decode(parts, draw).alias(name))
        groups = [] if in_order else self.groups
        frame = gather_groups(pl.DataFrame(columns), groups, self.remarks, draw.rng)
        for rule in self.rules:
            frame = rule.restore(frame)
        return frame.select(pl.nth([frame.get_column_index(name) for name in self.kinds]))

    @property
    def remarks(self) -> dict[str, str]:
        """What becomes of each column whose values are not learned."""
        return {name: codec.remark for name, codec in self.codecs.items() if codec.remark}

    def label(self, name: str) -> str:
        """What to call a codec: after its column, or after all those that it stands in for."""
        for rule in self.rules:
            if (
                len(rule.writes) > 1
                and rule.writes[0] == name
                and rule.writes[-1] not in self.codecs
            ):
                return f"{name} to {rule.writes[-1]}"
        return name

    @property
    def losses(self) -> dict[str, float]:
        """For each category that has rare levels, the share of its cells that were redrawn."""
        return {
            name: codec.lost
            for name, codec in self.codecs.items()
            if isinstance(codec, CategoryCodec) and codec.lost
        }


def _stand_ins(rules: list[AnyRule], frame: pl.DataFrame) -> dict[str, pl.Series | None]:
    return {name: column for rule in rules for name, column in rule.reduce(frame).items()}


def _reduced(rules: list[AnyRule], frame: pl.DataFrame) -> pl.DataFrame:
    columns = frame.to_dict() | _stand_ins(rules, frame)
    return pl.DataFrame({name: column for name, column in columns.items() if column is not None})


def _coordinated(codecs: dict[str, AnyCodec], groups: list[Group]) -> dict[str, FreshCodec]:
    """Give each column that is made anew its own values, and leave repeats to its group."""
    grouped = {name for group in groups for name in group.fixed}
    fresh = {name: codec for name, codec in codecs.items() if isinstance(codec, FreshCodec)}
    # The first name, surname and mail address in a row share a stream: they are one person's.
    streams: defaultdict[str, Iterator[int]] = defaultdict(count)
    return {
        name: codec.model_copy(
            update={
                "stream": next(streams[codec.role]),
                "pool": None if name in grouped else codec.pool,
            }
        )
        for name, codec in fresh.items()
    }
