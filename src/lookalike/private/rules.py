"""Declared rules, built on a dummy table so that they take nothing from the real rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from lookalike.columns import from_numbers
from lookalike.errors import LookalikeError
from lookalike.private.bins import MISSING_KEY
from lookalike.private.ledger import Ledger
from lookalike.rules import AnyRule, Evidence, ParsedRule, Rule, find_rules
from lookalike.rules.calendar import Calendar
from lookalike.rules.combinations import Combinations
from lookalike.rules.dependency import FunctionalDependency
from lookalike.rules.formula import Formula
from lookalike.rules.one_hot import OneHot
from lookalike.rules.order import Order
from lookalike.rules.stamp import Stamp
from lookalike.rules.structural_missing import StructuralMissing
from lookalike.schema import Schema
from lookalike.summaries import People, summarise

DUMMY_ROWS = 1_000
SEPARATOR = "\x1f"
NEED_REAL_ROWS = (Calendar, Stamp, StructuralMissing)
NEED_COMBINATIONS = (Combinations, FunctionalDependency)


def columns_by_rule(parsed: Sequence[ParsedRule], *kinds: type[Rule]) -> list[list[str]]:
    """List the columns of each declared rule that has the form of one of these classes."""
    return [rule.names for rule in parsed if any(kind.matches(rule) for kind in kinds)]


def check_rules(parsed: Sequence[ParsedRule], schema: Schema) -> None:
    """Refuse the declared rules that a private fit cannot enforce."""
    for rule in parsed:
        columns = [schema.column(name) for name in rule.names]
        is_categorical = all(column.kind == "category" for column in columns)
        if any(kind.matches(rule) for kind in NEED_REAL_ROWS):
            cause = "is fitted to the real rows"
        elif any(kind.matches(rule) for kind in NEED_COMBINATIONS) and not is_categorical:
            cause = "names a column that is not a category"
        elif not all(column.is_learned for column in columns):
            cause = "names a column that is not a number, a time or a category"
        else:
            continue
        raise LookalikeError(
            f"The rule {rule.text!r} {cause}, so --epsilon does not cover it. Remove the rule."
        )


def declared_rules(
    ledger: Ledger,
    parsed: Sequence[ParsedRule],
    schema: Schema,
    dtypes: Mapping[str, pl.DataType],
    rho: float,
) -> tuple[list[AnyRule], pl.DataFrame]:
    """Return the rules and the dummy table, spending `rho` on each list of combinations."""
    rng, columns = np.random.default_rng(0), {}
    for name, dtype in dtypes.items():
        values = rng.uniform(1, 1_000, DUMMY_ROWS).round(schema.column(name).decimals or 0)
        is_text = dtype == pl.String
        columns[name] = pl.Series(values).cast(dtype) if is_text else from_numbers(values, dtype)
    for names in columns_by_rule(parsed, OneHot):
        for i, name in enumerate(names):
            columns[name] = pl.Series(np.arange(DUMMY_ROWS) % len(names) == i).cast(pl.Int64)
    for names in columns_by_rule(parsed, *NEED_COMBINATIONS):

        def joined(rows: pl.DataFrame, names: list[str] = names) -> pl.Series:
            texts = [rows[name].fill_null(MISSING_KEY) for name in names]
            return pl.select(pl.concat_str(texts, separator=SEPARATOR)).to_series()

        found = list(ledger.keys("category lists", joined, rho)[0])[: DUMMY_ROWS // 5]
        if not found:
            raise LookalikeError(
                f"No combination of {', '.join(names)} is common enough for this epsilon. "
                "Raise --epsilon, or remove the rule."
            )
        parts = pl.Series(found).gather(np.arange(DUMMY_ROWS) % len(found)).str.split(SEPARATOR)
        for i, name in enumerate(names):
            columns[name] = parts.list.get(i).replace(MISSING_KEY, None)
    frame = pl.DataFrame(columns)
    summaries = {column.name: summarise(column, None) for column in frame}
    only_declared = schema.model_copy(update={"find_rules": False})
    rules = find_rules(Evidence(frame, only_declared, summaries, People()), parsed)
    written = [name for rule in rules for name in rule.writes]

    def adjusted(rule: AnyRule) -> AnyRule:
        """Undo the choices that were based on the dummy values."""
        # Bins of times are too wide to preserve a difference, so the difference is learned.
        if isinstance(rule, Order) and rule.dtype.is_temporal():
            return rule.model_copy(update={"by_gap": written.count(rule.writes[0]) == 1})
        if isinstance(rule, Formula) and schema.column(rule.target).span[0] < 0:
            return rule.model_copy(update={"yielding": []})
        return rule

    return list(map(adjusted, rules)), frame
