"""Declared rules, built on a dummy table so that they take nothing from the real rows."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.columns import from_numbers
from lookalike.errors import LookalikeError
from lookalike.private.bins import MISSING_KEY
from lookalike.private.ledger import Ledger
from lookalike.rules import AnyRule, Evidence, ParsedRule, find_rules
from lookalike.schema import Column, Schema
from lookalike.summaries import People, summarise

DUMMY_ROWS = 1_000
# The values of a dummy time: two centuries, or one day
SPANS = {pl.Date: (-25_000, 48_000), pl.Datetime: (-2.2e9, 4.1e9), pl.Time: (0, 86_399)}
SEPARATOR = "\x1f"
# The shorthands, by what a private fit makes of them
NEED_REAL_ROWS = ("date of", "carries year of", "follows", "ranges by", "lie in", "near")
NEED_COMBINATIONS = ("combinations of", "->")
NEED_FLAGS = ("one of", "at most one of")


def columns_by_rule(parsed: Sequence[ParsedRule], forms: Sequence[str]) -> list[list[str]]:
    """List the columns of each declared rule that is one of these shorthands."""
    return [rule.names for rule in parsed if rule.expression.op in forms]


def check_rules(parsed: Sequence[ParsedRule], schema: Schema) -> None:
    """Refuse the declared rules that a private fit cannot enforce."""
    for rule in parsed:
        columns = [schema.column(name) for name in rule.names]
        is_categorical = all(column.kind == "category" for column in columns)
        if rule.expression.op in NEED_REAL_ROWS:
            cause = "is fitted to the real rows"
        elif rule.expression.op in NEED_COMBINATIONS and not is_categorical:
            cause = "names a column that is not a category"
        elif not all(column.is_learned for column in columns):
            cause = "names a column that is not a number, a time or a category"
        else:
            continue
        raise LookalikeError(
            f"The rule {rule.text!r} {cause}, so --epsilon does not cover it. Remove the rule."
        )


def _dummy_values(column: Column, dtype: pl.DataType, rng: np.random.Generator) -> Floats:
    """Spread values over all that a column may hold, so that a rule that can hold does in some."""
    if dtype == pl.String:
        return rng.uniform(1, 1_000, DUMMY_ROWS).round()
    low, high = column.bounds or SPANS.get(type(dtype), (None, None))
    decimals = column.decimals or 0
    sizes = 10 ** rng.uniform(-decimals - 1, 6, DUMMY_ROWS)
    if low is not None:
        values = low + sizes if high is None else rng.uniform(low, high, DUMMY_ROWS)
    else:
        values = sizes * rng.choice([-1, 1], DUMMY_ROWS) if high is None else high - sizes
    return np.round(values, decimals)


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
        values = _dummy_values(schema.column(name), dtype, rng)
        is_text = dtype == pl.String
        columns[name] = pl.Series(values).cast(dtype) if is_text else from_numbers(values, dtype)
    for names in columns_by_rule(parsed, NEED_FLAGS):
        for i, name in enumerate(names):
            columns[name] = pl.Series(np.arange(DUMMY_ROWS) % len(names) == i).cast(pl.Int64)
    for names in columns_by_rule(parsed, NEED_COMBINATIONS):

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
    evidence = Evidence(frame, only_declared, summaries, People(), is_dummy=True)
    return find_rules(evidence, parsed), frame
