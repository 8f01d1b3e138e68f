"""Declared rules, set up on a made-up table so that they take nothing from the real one."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from lookalike.columns import from_numbers
from lookalike.errors import LookalikeError
from lookalike.private.bins import GAP
from lookalike.private.ledger import Ledger
from lookalike.rules import AnyRule, Evidence, find_rules
from lookalike.rules.base import Words
from lookalike.rules.formula import Formula
from lookalike.rules.order import Order
from lookalike.schema import Schema
from lookalike.summaries import People, summarise

MADE_UP_ROWS = 1_000
JOINT = "\x1f"
UNCOVERED = r"follows|^dateof|carriesyearof"


def combining(schema: Schema) -> list[list[str]]:
    """The columns of each rule that needs a list of combinations. Other such rules are refused."""
    found = []
    for text in schema.rules:
        words = Words.of(text, list(schema.columns))
        if re.search(UNCOVERED, words.form):
            raise LookalikeError(
                f"The rule {text!r} is read off the data, so --epsilon does not cover it."
            )
        if re.match(r"combinationsof|\$->", words.form):
            if any(schema.column(name).stated_kind != "category" for name in words.names):
                raise LookalikeError(f"Under --epsilon, the rule {text!r} takes only categories.")
            found.append(words.names)
    return found


def flags(schema: Schema) -> list[list[str]]:
    """The columns of each rule `one of`."""
    every = (Words.of(text, list(schema.columns)) for text in schema.rules)
    return [words.names for words in every if words.form.startswith("oneof")]


def declared_rules(
    ledger: Ledger, schema: Schema, dtypes: Mapping[str, pl.DataType], rho: float
) -> tuple[list[AnyRule], pl.DataFrame]:
    """The rules, and the made-up table. Each list of combinations costs `rho`."""
    rng, columns = np.random.default_rng(0), {}
    for name, dtype in dtypes.items():
        values = rng.uniform(1, 1_000, MADE_UP_ROWS).round(schema.column(name).decimals or 0)
        columns[name] = (
            pl.Series(values).cast(dtype) if dtype == pl.String else from_numbers(values, dtype)
        )
    for names in flags(schema):
        columns |= {
            n: pl.Series(np.arange(MADE_UP_ROWS) % len(names) == i).cast(pl.Int64)
            for i, n in enumerate(names)
        }
    for names in combining(schema):

        def joined(rows: pl.DataFrame, names: list[str] = names) -> pl.Series:
            texts = [rows[name].fill_null(GAP) for name in names]
            return pl.select(pl.concat_str(texts, separator=JOINT)).to_series()

        found = list(ledger.keys("category lists", joined, rho)[0])[: MADE_UP_ROWS // 5]
        if not found:
            raise LookalikeError(
                f"No combination of {', '.join(names)} is common enough for this epsilon."
            )
        parts = pl.Series(found).gather(np.arange(MADE_UP_ROWS) % len(found)).str.split(JOINT)
        columns |= {name: parts.list.get(i).replace(GAP, None) for i, name in enumerate(names)}
    frame = pl.DataFrame(columns)
    summaries = {column.name: summarise(column, None) for column in frame}
    rules = find_rules(
        Evidence(frame, schema.model_copy(update={"find_rules": False}), summaries, People())
    )
    written = [name for rule in rules for name in rule.writes]

    def adjusted(rule: AnyRule) -> AnyRule:
        """Undo what was concluded from the made-up values."""
        if isinstance(rule, Order) and rule.dtype.is_temporal():  # bins are wider than a gap
            return rule.model_copy(update={"by_gap": written.count(rule.writes[0]) == 1})
        if isinstance(rule, Formula) and schema.column(rule.target).span[0] < 0:
            return rule.model_copy(update={"yielding": []})
        return rule

    return list(map(adjusted, rules)), frame
