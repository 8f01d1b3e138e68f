"""The way from real rows to a model's arrays, and from drawn arrays back to rows."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np
import polars as pl

from lookalike import io
from lookalike.arrays import Flags
from lookalike.columns import (
    AnyCodec,
    CategoryCodec,
    Draw,
    Feature,
    FreshCodec,
    Part,
    RealValues,
    build_codec,
)
from lookalike.data.dataset import SourceTable
from lookalike.encoding.groups import Group, find_groups, gather_groups
from lookalike.errors import naming
from lookalike.io.dtypes import DType
from lookalike.models import Block, Domain
from lookalike.private import Release
from lookalike.records import Record
from lookalike.rules import AnyRule, Evidence, enforce, find_rules
from lookalike.rules.base import reduced, stand_ins
from lookalike.rules.derived import Derived
from lookalike.rules.restriction import Restriction, Statement
from lookalike.schema import Column, Kind
from lookalike.schema.headers import SEX_WORDS, SEXES, Header
from lookalike.summaries import Marginal, Shares, summarise


class PersonKey(Record):
    """How one kind of people was told apart. The `doubtful` columns may describe things instead."""

    columns: tuple[str, ...]
    doubtful: tuple[str, ...] = ()
    is_main: bool = False


class TableEncoder(Record):
    """A table's rules and codecs, which turn its rows into arrays and back.

    It is all that is kept of a table but a model's weights, and none of it is any one person's.
    """

    rows: int
    kinds: dict[str, Kind]
    person: str | None
    layout: io.Layout
    rules: list[AnyRule]
    groups: list[Group]
    codecs: dict[str, AnyCodec]  # for the columns as the rules leave them
    targets: list[str] = []
    sex: str | None = None  # the column that made-up first names are to suit
    people: list[PersonKey] = []
    public: list[str] = []  # the columns whose protection is lifted
    given: dict[str, DType] = {}  # the columns that rules may read, which other tables supply

    @classmethod
    def of(
        cls,
        real: SourceTable,
        given: Collection[str] = (),
        unruled: Collection[str] = (),
        unlisted: Collection[str] = (),
    ) -> Self:
        """Find the rules, then build a codec for each column that they leave to be learned.

        Rules may read the `given` columns, which get no codec. They ignore the `unruled` ones, and
        store no value of the `unlisted` ones.
        """
        frame, schema = real.table.frame, real.schema
        evidence = Evidence(frame, schema, real.summaries, real.people, frozenset(given))
        rules = find_rules(evidence.without(unruled), real.rules, unlisted)
        columns = {name: column for name, column in schema.columns.items() if name not in given}
        kinds = {name: column.kind for name, column in columns.items() if column.kind}
        summaries = {**real.summaries, **real.counted}
        for name, stand_in in stand_ins(rules, frame).items():
            if stand_in is None:
                del columns[name]
            else:
                columns[name] = Column(kind="number" if stand_in.dtype.is_numeric() else "category")
                summaries[name] = summarise(stand_in.alias(name), real.people)
        codecs = {}
        for name, column in columns.items():
            with naming(f"Column {name!r}"):
                codecs[name] = build_codec(
                    column, summaries[name], schema.locale, is_sample=real.rows_unseen > 0
                )

        distinct = {name: summaries[name].levels.height for name in columns}
        learned = reduced(rules, frame)
        groups = find_groups(
            pl.DataFrame([learned[name] for name in columns]), schema, real.people, distinct
        )
        codecs |= _coordinated(codecs, groups)
        fresh = [name for name, codec in codecs.items() if isinstance(codec, FreshCodec)]
        derived = (rule for rule in rules if isinstance(rule, Derived))
        copied = [rule.target for rule in derived if {*fresh, *given} & set(rule.reads)]
        return cls(
            rows=real.rows,
            kinds=kinds,
            person=schema.person,
            layout=real.table.layout.keeping(real.listable_levels(fresh + copied)),
            rules=rules,
            groups=groups,
            codecs=codecs,
            sex=_sex_column(codecs),
            targets=list(real.targets),
            given={name: frame[name].dtype for name in given},
            public=[name for name in kinds if schema.column(name).public],
            people=[
                PersonKey(columns=own.key, doubtful=own.doubtful, is_main=own is real.people.main)
                for own in real.people.groupings
            ],
        )

    @classmethod
    def of_release(cls, release: Release) -> Self:
        """Build the encoder of a private fit from what it released. Its rows form no groups."""
        return cls(
            rows=release.rows,
            kinds={name: c.kind for name, c in release.schema.columns.items() if c.kind},
            person=release.schema.person,
            layout=release.layout,
            rules=release.rules,
            groups=[],
            codecs=release.codecs | _coordinated(release.codecs, []),
            sex=_sex_column(release.codecs),
        )

    @cached_property
    def domain(self) -> Domain:
        """The distributions of the features that vary, which are all that a model is shown."""
        return Domain(
            rows=self.rows,
            numbers=[part for _, part in self._parts if isinstance(part, Marginal)],
            categories=[part for _, part in self._parts if isinstance(part, Shares)],
            targets=tuple(
                self.feature_columns.index(name)
                for name in self.targets
                if name in self.feature_columns
            ),
        )

    @cached_property
    def feature_columns(self) -> list[str]:
        """For each feature of the domain, the column that it belongs to."""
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
        return dict(self.example.schema)

    @cached_property
    def example(self) -> pl.DataFrame:
        """One row from the middle of every distribution."""
        middle, domain = np.array([0.5]), self.domain
        numbers = [number.draw(middle) for number in domain.numbers]
        codes = [category.draw(middle) for category in domain.categories]
        draw = Draw(np.arange(1), 0, np.random.default_rng(0))
        return self.decode(Block.of(numbers, codes, 1), draw)

    def own_codec(self, name: str | None) -> AnyCodec | None:
        """Return the codec of a column's own values, or None if a rule replaces those values."""
        return None if name is None or name in self.replaced else self.codecs.get(name)

    @cached_property
    def replaced(self) -> set[str]:
        """The columns that rules take away from the model, or replace by something simpler."""
        return set(stand_ins(self.rules, self._with_given(self.example)))

    def is_ordered(self, name: str) -> bool:
        """Tell whether a column holds numbers or times."""
        return self.kinds[name] in ("number", "time")

    def first_part(self, name: str) -> int:
        """Return the position of a column's first feature in a `Block`."""
        return self.feature_columns.index(name)

    def reduced(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Return the columns for the codecs, after the rules have dropped or replaced some."""
        return reduced(self.rules, frame)

    def has_rare_nulls(self, frame: pl.DataFrame) -> Flags:
        """Flag the rows with a missing value in a column whose codec never gives one."""
        reduced, flags = self.reduced(frame), np.zeros(frame.height, dtype=bool)
        for name in filter(lambda name: reduced[name].has_nulls(), set(self.feature_columns)):
            flags |= reduced[name].is_null().to_numpy() & ~self.codecs[name].allows(reduced[name])
        return flags

    def encode(self, frame: pl.DataFrame, rng: np.random.Generator) -> Block:
        """Turn real rows into the arrays that a model learns."""
        reduced = self.reduced(frame)
        numbers: list[Part] = []
        codes: list[Part] = []
        for name, codec in self.codecs.items():
            for feature, part in zip(codec.features, codec.encode(reduced[name], rng), strict=True):
                if feature.varies:
                    (numbers if isinstance(feature, Marginal) else codes).append(part)
        return Block.of(numbers, codes, frame.height)

    def decode(self, block: Block, draw: Draw, *, in_order: bool = False) -> pl.DataFrame:
        """Turn a model's arrays into rows that keep every rule, grouped unless `in_order`."""
        return self.completed(self.values(block, draw, in_order=in_order))

    def completed(self, values: pl.DataFrame) -> pl.DataFrame:
        """Apply the rules to drawn values, and return the table's own columns in their order."""
        return io.columns_of(self.restored(self._with_given(values)), self.kinds)

    def _with_given(self, frame: pl.DataFrame) -> pl.DataFrame:
        absent = (name for name in self.given if name not in frame)
        return frame.with_columns(pl.lit(None, self.given[name]).alias(name) for name in absent)

    def values(self, block: Block, draw: Draw, *, in_order: bool = False) -> pl.DataFrame:
        """Decode a model's arrays column by column, and apply no rule yet."""
        drawn = {Marginal: iter(block.numbers), Shares: iter(block.codes)}
        parts = {
            name: [
                next(drawn[type(f)]) if f.varies else f.draw(np.zeros(len(block)))
                for f in codec.features
            ]
            for name, codec in self.codecs.items()
        }
        if self.sex:
            sexes = (
                self.codecs[self.sex]
                .decode(parts[self.sex], draw)
                .cast(pl.String)
                .str.to_lowercase()
            )
            draw = replace(draw, sexes=sexes.replace_strict(SEX_WORDS, default=0).to_numpy())
        columns = [
            codec.decode(parts[name], draw).alias(name) for name, codec in self.codecs.items()
        ]
        groups = [] if in_order else self.groups
        return gather_groups(
            pl.DataFrame(columns or None, height=len(block)),
            groups,
            self.generated_columns,
            self._unattached,
            draw.rng,
        )

    def restored(self, frame: pl.DataFrame, fixed: Collection[str] = ()) -> pl.DataFrame:
        """Make every rule true of drawn values, beside which the given columns must stand.

        No repair changes those columns, or the `fixed` ones.
        """
        groups = {own.key: own.fixed for own in self.groups}
        return enforce(self.rules, frame, [*self.given, *fixed], groups)

    @property
    def generated_columns(self) -> list[str]:
        """The columns whose values are not learned, but made anew or left empty."""
        return [name for name, codec in self.codecs.items() if codec.remark]

    @property
    def real_values(self) -> dict[str, RealValues]:
        """For each column, the real values that its codec or a rule stores."""
        found = {name: codec.real_values for name, codec in self.codecs.items()}
        for rule in (rule for rule in self.rules if not isinstance(rule, Restriction)):
            found |= {
                n: rule.real_values(n) for n in rule.writes if n not in found or n in self.replaced
            }
        listed = {name: found[name] for name in self.kinds}
        return listed | {n: found[n]._replace(what="public") for n in self.public if n in listed}

    @property
    def _unattached(self) -> list[str]:
        """The made-up columns that say nothing of their row."""
        suited = [
            n
            for n, c in self.codecs.items()
            if self.sex and isinstance(c, FreshCodec) and c.role != "value"
        ]
        return [name for name in self.generated_columns if name not in suited]

    def label(self, name: str) -> str:
        """Name a codec for a reader: by its column, or by all the columns that it stands in for."""
        for rule in self.rules:
            if (
                not isinstance(rule, Statement)
                and len(rule.writes) > 1
                and rule.writes[0] == name
                and rule.writes[-1] not in self.codecs
            ):
                return f"{name} to {rule.writes[-1]}"
        return name

    @property
    def suppressed_share(self) -> dict[str, float]:
        """For each column with rare categories, the share of its cells that were redrawn."""
        return {
            name: codec.lost
            for name, codec in self.codecs.items()
            if isinstance(codec, CategoryCodec) and codec.lost
        }

    losses = suppressed_share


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


def _sex_column(codecs: dict[str, AnyCodec]) -> str | None:
    """Find the category that tells women from men, if there are made-up names to suit to it."""
    if any(isinstance(codec, FreshCodec) and codec.role != "value" for codec in codecs.values()):
        for name, codec in codecs.items():
            if isinstance(codec, CategoryCodec) and Header.of(name).has(SEXES):
                return name
    return None
