"""All that a fitted model knows of one table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, NamedTuple, Self

import polars as pl
from pydantic import BeforeValidator, Field, SerializeAsAny

from lookalike import io
from lookalike.columns import AnyCodec, CategoryCodec, Feature, RealValues
from lookalike.data.dataset import TableRole, column_addresses
from lookalike.data.links import Link, owner_of
from lookalike.encoding import TableEncoder
from lookalike.io.dtypes import DType
from lookalike.models import Domain, Method, Outcome, method_named
from lookalike.private import Guarantee
from lookalike.records import Record
from lookalike.summaries import Marginal, Shares
from lookalike.synthesis.constraints.model import Constraints
from lookalike.synthesis.relational.loose_keys import LooseKey
from lookalike.synthesis.relational.references import Reference
from lookalike.synthesis.relational.totals import Total
from lookalike.synthesis.temporal.history import History, or_missing
from lookalike.synthesis.temporal.timeline import Timeline
from lookalike.synthesis.unique.constraints import Uniqueness


def _saved_method(saved: Any) -> Method:
    return saved if isinstance(saved, Method) else method_named(saved["name"], saved)


class TableModel(Record):
    """A table's encoder, its generative model, and the context that each row is drawn given.

    A table that stands by itself has no links and so no context. A sequence is a table whose owner
    is its head. Every field but `model` and `static_rows` is saved as JSON.
    """

    layout: io.Layout
    rows: int
    rows_unseen: int = 0  # of those, how many the fit's sample left out
    dtypes: dict[str, DType]  # the working dtypes of the user's columns
    role: TableRole = "learned"
    is_lookup: bool = False  # whether it is public because it was found to describe no person
    doubt: str | None = None  # why it is not taken for a lookup, if it might be one
    is_alone: bool = False  # whether it was given as one table, and not in a set of tables
    # Of a learned table
    plan: TableEncoder | None = None
    method: Annotated[SerializeAsAny[Method], BeforeValidator(_saved_method)] | None = None
    outcome: Outcome = Outcome()
    guarantee: Guarantee | None = None
    model: Any = Field(default=None, exclude=True)  # the `Model`, which works on arrays
    static_rows: Any = Field(default=None, exclude=True)  # the frame of a table that is not learned
    uniqueness: Uniqueness = Uniqueness()  # of a single table that is not a sequence
    constraints: Constraints = Constraints()
    # Its place among the other tables
    links: list[Link] = []
    root: str | None = None  # the ancestor whose people its main people are, if not its own
    is_personal: bool = False
    references: list[Reference] = []
    loose_keys: list[LooseKey] = []
    given: dict[str, list[str]] = {}  # for each link, the parent's columns that rules may read
    totals: list[Total] = []
    unique: list[tuple[str, ...]] = []
    # Under an owner
    rows_without_parent: int = 0
    inherited: dict[int, Marginal | Shares] = {}  # by their places in the owner's `lineage`
    has_siblings: bool = False
    position_features: list[Marginal] = []
    # Sequences
    is_sequence: bool = False
    is_head: bool = False
    is_panel_of_few: bool = False  # such a head keeps its rows, and a larger sample is longer
    timeline: Timeline | None = None

    @classmethod
    def alone(cls, encoder: TableEncoder, **fields: Any) -> Self:
        """Describe a table that stands by itself, of which the encoder tells everything."""
        fields |= {"layout": encoder.layout, "rows": encoder.rows, "dtypes": encoder.dtypes}
        return cls(plan=encoder, is_alone=True, **fields)

    def changed(self, **fields: Any) -> Self:
        """Return a copy with some fields changed."""
        return self.model_copy(update=fields)

    @property
    def encoder(self) -> TableEncoder:
        """The encoder of a table that is learned."""
        assert self.plan
        return self.plan

    @property
    def owner(self) -> Link | None:
        """The link to the parent for whose rows this table's rows are drawn."""
        return owner_of(self.links)

    @property
    def head(self) -> Link | None:
        """The link to the table that holds the constant columns of this table's sequences."""
        return next((link for link in self.links if link.to_head), None)

    @property
    def sequence_index(self) -> str | None:
        """The column that orders the rows of each sequence, if there is one."""
        return self.timeline.index if self.timeline else None

    @property
    def context_features(self) -> list[Feature]:
        """The features of the context: earlier rows, then the owner, then the row's position."""
        lagged = History.features(self.encoder.domain) if self.has_siblings else []
        positions = (feature for feature in self.position_features if feature.varies)
        return [*lagged, *map(or_missing, [*self.inherited.values(), *positions])]

    @property
    def domain(self) -> Domain:
        """The encoder's domain, with that of the context if there is one."""
        if not (features := self.context_features):
            return self.encoder.domain
        numbers = [feature for feature in features if isinstance(feature, Marginal)]
        categories = [feature for feature in features if isinstance(feature, Shares)]
        context = Domain(self.encoder.rows, numbers, categories)
        return replace(self.encoder.domain, context=context, has_lag_features=self.has_siblings)


TableModels = Mapping[str, TableModel]


class ModelColumn(NamedTuple):
    """One of the user's columns, and what a fitted model knows of it."""

    table: str
    name: str
    holder: str  # the table whose model learns it: the user's table, or that table's head
    dtype: pl.DataType
    layout: io.Layout
    codec: AnyCodec | None  # unless the column is a key, an index, or set by a rule
    is_ordered: bool  # whether it holds numbers or times, and not categories
    is_generated: bool  # whether its values are made anew or left empty

    @property
    def categories(self) -> pl.Series | None:
        """The categories that can come out, if the model lists them."""
        return self.codec.examples if isinstance(self.codec, CategoryCodec) else None


def columns_in(name: str, tables: TableModels) -> dict[str, ModelColumn]:
    """Describe each of the user's columns in one table."""
    own, columns = tables[name], {}
    head = own.head.table if own.head else name
    for column, dtype in own.dtypes.items():
        holder = head if (plan := tables[head].plan) and column in plan.kinds else name
        is_ordered = dtype.is_numeric() or dtype.is_temporal()
        is_key = column in own.layout.keys.referring
        found = ModelColumn(name, column, holder, dtype, own.layout, None, is_ordered, is_key)
        if (encoder := tables[holder].plan) and column in encoder.kinds:
            found = found._replace(
                dtype=encoder.dtypes[column],
                codec=encoder.own_codec(column),
                is_ordered=encoder.is_ordered(column),
                is_generated=column in encoder.generated_columns,
            )
        elif links := [link for link in own.links if column in link.columns]:
            found = found._replace(is_generated=tables[links[0].table].role != "public")
        columns[column] = found
    return columns


def user_tables(tables: TableModels) -> dict[str, TableModel]:
    """Leave out the heads of sequences, which the user never sees."""
    return {name: own for name, own in tables.items() if not own.is_head}


def model_columns(tables: TableModels) -> dict[str, ModelColumn]:
    """Describe all the user's columns, under each name by which they may be called."""
    columns = {name: columns_in(name, tables) for name in user_tables(tables)}
    return {label: columns[t][name] for label, (t, name) in column_addresses(columns).items()}


def stored_values(name: str, tables: TableModels) -> dict[str, RealValues]:
    """List the real values that can come out in each column of one table."""
    own = tables[name]
    if own.role == "public":
        what = "kept as a lookup" if own.is_lookup else "public"
        return {c.name: RealValues(what, c.drop_nulls().n_unique(), 1) for c in own.static_rows}
    what = "made up, since the table is short" if own.role == "made up" else "made anew"
    found = dict.fromkeys(own.dtypes, RealValues(what))
    for part in [tables[own.head.table], own] if own.head else [own]:
        for link in (link for link in part.links if tables[link.table].role == "public"):
            theirs = stored_values(link.table, tables)
            found |= {a: theirs[b] for a, b in zip(link.columns, link.to, strict=True)}
        found |= part.plan.real_values if part.plan else {}
    if own.timeline and (owner := own.owner):
        first = tables[owner.table].encoder.real_values[owner.first_column]
        found[own.timeline.index] = first._replace(what=f"counts on from {first.what}")
    return {column: found[column] for column in own.dtypes}
