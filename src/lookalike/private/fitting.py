"""From a table and a schema to codecs and a model, through the ledger alone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from lookalike import io
from lookalike.columns import AnyCodec, FreshCodec, NumberCodec, from_numbers, to_numbers
from lookalike.columns.makers import Persona, Serial
from lookalike.errors import LookalikeError
from lookalike.io.times import TimeSpelling
from lookalike.models import AIM, Domain, Model, NoColumns, PrivateMethod, Run
from lookalike.models.graphical.model import Graphical
from lookalike.private import mechanisms
from lookalike.private.bins import Binned, binned_category, binned_number, bought_decimals
from lookalike.private.ledger import Budget, Guarantee, Ledger
from lookalike.private.reading import check_vouched, is_clock, typed_rows
from lookalike.private.rules import combining, declared_rules, flags
from lookalike.rules import AnyRule
from lookalike.rules.order import Order
from lookalike.schema import Column, Schema
from lookalike.summaries import Marginal, Shares
from lookalike.summaries.precision import decimals_of

DAY = 86_400
# Shares of rho. The last four are spread over all columns, of whatever kind.
FOR_ROW_COUNT = 0.005
FOR_PRECISION = 0.02
FOR_LISTED_LEVELS = 0.1
FOR_UNLISTED_LEVELS = 0.55
FOR_EACH_DIGIT = 0.06


@dataclass(frozen=True)
class Release:
    """All that a private fit gives out."""

    rows: int
    schema: Schema
    layout: io.Layout
    rules: list[AnyRule]
    codecs: dict[str, AnyCodec]
    model: Model
    guarantee: Guarantee


def release(
    table: io.Table, schema: Schema, method: PrivateMethod, budget: Budget, run: Run
) -> Release:
    """Fit a private method. The table's rows go into the ledger, and nowhere else."""
    if run.deadline < math.inf:
        raise LookalikeError("--epsilon takes no time limit: the clock would tell of the rows.")
    check_vouched(schema, table)
    schema = _completed(schema, table.frame.columns)
    unlisted = [n for n, c in schema.columns.items() if c.kind == "category" and not c.levels]
    key_lists = len(unlisted) + len(combining(schema))
    ledger = Ledger(typed_rows(table, schema), schema.rows_per_person or 1, budget, key_lists)
    table = replace(table, frame=table.frame.clear())

    rows = max(ledger.count("row count", [], FOR_ROW_COUNT * ledger.rho).counts.item(), 1)
    learned = [name for name, column in schema.columns.items() if column.is_learned]
    share = ledger.rho / max(len(learned) + len(combining(schema)), 1)
    settled = {
        name: _settled(ledger, name, schema.columns[name], FOR_PRECISION * share)
        for name in learned
    }
    dtypes = {name: dtype for name, (_, dtype) in settled.items()}
    schema = schema.model_copy(
        update={"columns": schema.columns | {n: c for n, (c, _) in settled.items()}}
    )
    rules, made_up = declared_rules(ledger, schema, dtypes, FOR_UNLISTED_LEVELS * share)
    binned = _binned(ledger, schema, rules, made_up, share, rows)

    varying = [own for own in binned.values() if own.codec.features[0].varies]
    varying.sort(key=lambda own: not isinstance(own.codec, NumberCodec))
    model = _modelled(ledger, varying, method, round(rows), run) if varying else NoColumns()
    fresh = {name: _fresh(c, schema) for name, c in schema.columns.items() if not c.is_learned}
    unit = (
        f"the rows of one {schema.person}, of which {schema.rows_per_person} are used"
        if schema.person
        else "one row"
    )
    return Release(
        rows=round(rows),
        schema=schema,
        layout=_layout(
            table, schema, dtypes | {name: codec.dtype for name, codec in fresh.items()}
        ),
        rules=rules,
        codecs={**{name: own.codec for name, own in binned.items()}, **fresh},
        model=model,
        guarantee=Guarantee(
            epsilon=budget.epsilon,
            delta=budget.delta,
            unit=unit,
            rho=ledger.rho,
            spent=ledger.spent,
        ),
    )


def _completed(schema: Schema, names: list[str]) -> Schema:
    """Every column with its kind. Nothing is public, and the person is an identifier."""
    columns = {
        n: c.model_copy(update={"kind": c.stated_kind, "public": False})
        for n in names
        for c in [schema.column(n)]
    }
    columns |= {
        name: Column(kind="number", bounds=(0, 1), decimals=0)
        for own in flags(schema)
        for name in own
    }
    if schema.person and columns[schema.person].is_learned:
        columns[schema.person] = Column(kind="identifier")
    return schema.model_copy(update={"columns": columns})


def _settled(ledger: Ledger, name: str, column: Column, rho: float) -> tuple[Column, pl.DataType]:
    """A column with its precision, and the dtype that follows from it."""
    if column.kind == "category":
        return column, pl.String()
    if column.kind == "time":
        if column.format:
            has_clock = "%H" in column.format or "%I" in column.format
        else:
            has_clock = bool(
                bought_decimals(ledger, lambda rows: to_numbers(rows[name]) / DAY, rho, most=1)
            )
        return column, pl.Time() if is_clock(column) else pl.Datetime(
            "us"
        ) if has_clock else pl.Date()
    decimals = decimals_of(pl.Series([column.step]).to_numpy()) if column.step else column.decimals
    if decimals is None:
        decimals = bought_decimals(ledger, lambda rows: to_numbers(rows[name]), rho)
    return column.model_copy(
        update={"decimals": decimals}
    ), pl.Float64() if decimals else pl.Int64()


def _binned(
    ledger: Ledger,
    schema: Schema,
    rules: list[AnyRule],
    made_up: pl.DataFrame,
    share: float,
    rows: float,
) -> dict[str, Binned]:
    """Each column as the rules leave it. What stands in for one is a function of its row."""

    def typed(frame: pl.DataFrame, name: str) -> pl.Series:
        dtype = made_up[name].dtype
        if dtype.is_temporal():
            seconds = to_numbers(frame[name])
            return from_numbers(seconds // DAY if dtype == pl.Date else seconds, dtype).alias(name)
        return frame[name].clip(0, 1) if any(name in own for own in flags(schema)) else frame[name]

    binned = {}
    for name, column in ((name, schema.columns[name]) for name in made_up.columns):
        rule = next((own for own in rules if name in own.reduce(made_up)), None)

        def values(frame: pl.DataFrame, name: str = name, rule: AnyRule | None = rule) -> pl.Series:
            if rule is None:
                return typed(frame, name)
            if isinstance(rule, Order):  # its own gap is rounded to suit the greatest of all rows
                low, high = (to_numbers(typed(frame, n)) for n in (rule.low, rule.high))
                return pl.Series(high - low, nan_to_null=True)
            stand_in = rule.reduce(
                pl.DataFrame([typed(frame, n) for n in (*rule.reads, *rule.writes)])
            )[name]
            assert stand_in is not None
            return stand_in

        example = rule.reduce(made_up)[name] if rule else made_up[name]
        if example is None:
            continue
        if example.dtype == pl.String:
            levels = example.drop_nulls().unique().sort().to_list() if rule else column.levels
            cost = FOR_UNLISTED_LEVELS if levels is None else FOR_LISTED_LEVELS
            binned[name] = binned_category(ledger, values, levels, cost * share, rows)
        else:
            column = Column(bounds=(0, None), decimals=column.decimals or 0) if rule else column
            column = column.model_copy(update={"decimals": column.decimals or 0})
            binned[name] = binned_number(
                ledger, values, column, example.dtype, FOR_EACH_DIGIT * share, rows
            )
    return binned


def _modelled(
    ledger: Ledger, columns: list[Binned], method: PrivateMethod, rows: int, run: Run
) -> Model:
    measurer = mechanisms.Measurer(ledger, [own.cells for own in columns], rows)
    if isinstance(method, AIM):
        mechanisms.aim(measurer, method, run)
    else:
        mechanisms.mst(measurer)
    features = [own.codec.features[0] for own in columns]
    domain = Domain(
        rows,
        [f for f in features if isinstance(f, Marginal)],
        [f for f in features if isinstance(f, Shares)],
    )
    estimate, pieces = measurer.estimate, [own.pieces for own in columns]
    return Graphical(domain, estimate.tree.nodes, estimate.beliefs, pieces)


def _fresh(column: Column, schema: Schema) -> FreshCodec:
    """No pattern is learned: identifiers and codes count from 1, and free text is left out."""
    if column.detail not in (None, "code") and (schema.locale or column.detail != "phone"):
        maker = Persona(detail=column.detail, locale=schema.locale)
        return FreshCodec(dtype=pl.String(), maker=maker, missing=0, pool=None)
    dtype = pl.Int64() if column.kind == "identifier" else pl.String()
    return FreshCodec(dtype=dtype, maker=Serial(), missing=column.kind == "text", pool=None)


def _layout(table: io.Table, schema: Schema, dtypes: Mapping[str, pl.DataType]) -> io.Layout:
    """Of the input's own, only the kind of source and what its header shows."""
    given, names = table.layout, table.frame.columns
    separator = given.separator if len(names) > 1 else ","
    layout = io.Layout(
        source=given.source,
        separator=separator,
        newline=given.newline,
        pandas_labels=given.pandas_labels,
    )
    layout = io.retyped(layout, {name: dtypes[name] for name in names})
    if not given.is_text:
        return layout
    spellings = {n: TimeSpelling(formats=[c.format]) for n, c in schema.columns.items() if c.format}
    return layout.model_copy(
        update={"spellings": spellings, "dtypes": dict.fromkeys(names, pl.String())}
    )
