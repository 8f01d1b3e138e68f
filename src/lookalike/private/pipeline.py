"""A private fit: codecs and a model that depend on the rows only through the ledger."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

import polars as pl

from lookalike import io
from lookalike.columns import AnyCodec, FreshCodec, NumberCodec, from_numbers, to_numbers
from lookalike.columns.makers import Persona, Serial
from lookalike.errors import LookalikeError
from lookalike.io.times import TimeFormat
from lookalike.models import AIM, Domain, Model, NoColumns, PrivateMethod, Run
from lookalike.models.graphical.model import Graphical
from lookalike.private import mechanisms
from lookalike.private.bins import Binned, binned_category, binned_number, measure_decimals
from lookalike.private.ledger import Budget, Guarantee, Ledger
from lookalike.private.reader import check_declared, is_clock, typed_rows
from lookalike.private.rules import (
    NEED_COMBINATIONS,
    NEED_FLAGS,
    check_rules,
    columns_by_rule,
    declared_rules,
)
from lookalike.rules import AnyRule, ParsedRule
from lookalike.rules.one_hot import OneHot
from lookalike.schema import Column, Schema
from lookalike.summaries import Marginal, Shares
from lookalike.summaries.precision import decimals_of

DAY = 86_400
# Shares of rho. The last four apply to one column's equal share of the total. They are judgements:
# what is spent on categories and bins is not available to the model.
FOR_ROW_COUNT = 0.005
FOR_PRECISION = 0.02
FOR_DECLARED_CATEGORIES = 0.1
FOR_UNDECLARED_CATEGORIES = 0.55
FOR_EACH_DIGIT = 0.06


@dataclass(frozen=True)
class Release:
    """Everything that a private fit releases."""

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
        raise LookalikeError(
            "--epsilon takes no time limit, because the time taken depends on the real rows. "
            "Remove --time-limit."
        )
    check_declared(schema, table)
    parsed = [ParsedRule(text, table.frame.columns) for text in schema.rules]
    schema = _completed(schema, table.frame.columns, parsed)
    check_rules(parsed, schema)
    combination_lists = len(columns_by_rule(parsed, NEED_COMBINATIONS))
    unlisted = [n for n, c in schema.columns.items() if c.kind == "category" and not c.levels]
    key_lists = len(unlisted) + combination_lists
    ledger = Ledger(typed_rows(table, schema), schema.rows_per_person or 1, budget, key_lists)
    table = replace(table, frame=table.frame.clear())

    rows = max(ledger.count("row count", [], FOR_ROW_COUNT * ledger.rho).counts.item(), 1)
    learned = [name for name, column in schema.columns.items() if column.is_learned]
    share = ledger.rho / max(len(learned) + combination_lists, 1)
    settled = {
        name: _with_precision(ledger, name, schema.columns[name], FOR_PRECISION * share)
        for name in learned
    }
    dtypes = {name: dtype for name, (_, dtype) in settled.items()}
    columns = schema.columns | {name: column for name, (column, _) in settled.items()}
    schema = schema.model_copy(update={"columns": columns})
    rules, dummy = declared_rules(ledger, parsed, schema, dtypes, FOR_UNDECLARED_CATEGORIES * share)
    binned = _binned(ledger, schema, rules, dummy, share, rows)

    varying = [own for own in binned.values() if own.codec.features[0].varies]
    varying.sort(key=lambda own: not isinstance(own.codec, NumberCodec))
    model = _fit_model(ledger, varying, method, round(rows), run) if varying else NoColumns()
    fresh = {name: _fresh(c, schema) for name, c in schema.columns.items() if not c.is_learned}
    codecs: dict[str, AnyCodec] = {**{name: own.codec for name, own in binned.items()}, **fresh}
    layout = _layout(table, schema, dtypes | {name: codec.dtype for name, codec in fresh.items()})
    unit = "one row"
    if schema.person:
        unit = f"the rows of one {schema.person}, of which {schema.rows_per_person} are used"
    guarantee = Guarantee(**asdict(budget), unit=unit, rho=ledger.rho, spent=ledger.spent)
    return Release(round(rows), schema, layout, rules, codecs, model, guarantee)


def _completed(schema: Schema, names: list[str], parsed: list[ParsedRule]) -> Schema:
    """Give every column its kind. No column is public, and the person column is an identifier."""
    declared = {name: schema.column(name) for name in names}
    columns = {
        name: column.model_copy(update={"kind": column.stated_kind, "public": False})
        for name, column in declared.items()
    }
    for flags in columns_by_rule(parsed, NEED_FLAGS):
        columns |= dict.fromkeys(flags, Column(kind="number", bounds=(0, 1), decimals=0))
    if schema.person and columns[schema.person].is_learned:
        columns[schema.person] = Column(kind="identifier")
    return schema.model_copy(update={"columns": columns})


def _with_precision(
    ledger: Ledger, name: str, column: Column, rho: float
) -> tuple[Column, pl.DataType]:
    """Return the column with its precision, measured if not declared, and its dtype."""
    if column.kind == "category":
        return column, pl.String()
    if column.kind == "time":
        if is_clock(column):
            return column, pl.Time()
        if column.format:
            has_clock = "%H" in column.format or "%I" in column.format
        else:
            places = measure_decimals(ledger, lambda rows: to_numbers(rows[name]) / DAY, rho, 1)
            has_clock = places > 0
        return column, pl.Datetime("us") if has_clock else pl.Date()
    decimals = decimals_of(pl.Series([column.step]).to_numpy()) if column.step else column.decimals
    if decimals is None:
        decimals = measure_decimals(ledger, lambda rows: to_numbers(rows[name]), rho)
    dtype = pl.Float64() if decimals else pl.Int64()
    return column.model_copy(update={"decimals": decimals}), dtype


def _binned(
    ledger: Ledger,
    schema: Schema,
    rules: list[AnyRule],
    dummy: pl.DataFrame,
    share: float,
    rows: float,
) -> dict[str, Binned]:
    """Bin each column as the rules reduce it. A reduced value depends only on its own row."""
    flags = {name for rule in rules if isinstance(rule, OneHot) for name in rule.flags}

    def typed(frame: pl.DataFrame, name: str) -> pl.Series:
        dtype = dummy[name].dtype
        if dtype.is_temporal():
            seconds = to_numbers(frame[name])
            return from_numbers(seconds // DAY if dtype == pl.Date else seconds, dtype).alias(name)
        return frame[name].clip(0, 1) if name in flags else frame[name]

    binned = {}
    for name, column in ((name, schema.columns[name]) for name in dummy.columns):
        rule = next((own for own in rules if name in own.reduce(dummy)), None)

        def values(frame: pl.DataFrame, name: str = name, rule: AnyRule | None = rule) -> pl.Series:
            if rule is None:
                return typed(frame, name)
            inputs = pl.DataFrame([typed(frame, n) for n in (*rule.reads, *rule.writes)])
            stand_in = rule.reduce(inputs)[name]
            assert stand_in is not None
            return stand_in

        example = rule.reduce(dummy)[name] if rule else dummy[name]
        if example is None:
            continue
        if example.dtype == pl.String:
            categories = example.drop_nulls().unique().sort().to_list() if rule else column.levels
            cost = FOR_UNDECLARED_CATEGORIES if categories is None else FOR_DECLARED_CATEGORIES
            binned[name] = binned_category(ledger, values, categories, cost * share, rows)
        else:
            column = Column(bounds=(0, None), decimals=column.decimals or 0) if rule else column
            column = column.model_copy(update={"decimals": column.decimals or 0})
            rho = FOR_EACH_DIGIT * share
            binned[name] = binned_number(ledger, values, column, example.dtype, rho, rows)
    return binned


def _fit_model(
    ledger: Ledger, columns: list[Binned], method: PrivateMethod, rows: int, run: Run
) -> Model:
    measurer = mechanisms.Measurer(ledger, [own.cells for own in columns], rows)
    if isinstance(method, AIM):
        mechanisms.aim(measurer, method, run)
    else:
        mechanisms.mst(measurer)
    features = [own.codec.features[0] for own in columns]
    numbers = [feature for feature in features if isinstance(feature, Marginal)]
    domain = Domain(rows, numbers, [feature for feature in features if isinstance(feature, Shares)])
    estimate, pieces = measurer.estimate, [own.pieces for own in columns]
    return Graphical(domain, estimate.tree.nodes, estimate.beliefs, pieces)


def _fresh(column: Column, schema: Schema) -> FreshCodec:
    """Build a codec that learns nothing: codes count from 1, and free text is left empty."""
    if column.detail not in (None, "code") and (schema.locale or column.detail != "phone"):
        maker = Persona(detail=column.detail, locale=schema.locale)
        return FreshCodec(dtype=pl.String(), maker=maker, missing=0, pool=None)
    dtype = pl.Int64() if column.kind == "identifier" else pl.String()
    return FreshCodec(dtype=dtype, maker=Serial(), missing=column.kind == "text", pool=None)


def _layout(table: io.Table, schema: Schema, dtypes: Mapping[str, pl.DataType]) -> io.Layout:
    """Build the output layout, taking from the input only its format and what its header shows."""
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
    spellings = {n: TimeFormat(formats=[c.format]) for n, c in schema.columns.items() if c.format}
    as_text = dict.fromkeys(names, pl.String())
    return layout.model_copy(update={"spellings": spellings, "dtypes": as_text})
