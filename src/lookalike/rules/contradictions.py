"""Check declared rules against the real rows, and against one another."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from lookalike.errors import LookalikeError
from lookalike.rules.base import Rule, reduced
from lookalike.rules.enforcement import enforce
from lookalike.rules.evidence import TYPO_SHARE, Evidence
from lookalike.rules.language import Rows
from lookalike.rules.restriction import Restriction, Statement

SomeRule = TypeVar("SomeRule", bound=Rule)


def checked_against_rows(rules: list[SomeRule], evidence: Evidence) -> list[SomeRule]:
    """Refuse rules that cannot hold together, and mark those that many real rows break."""
    if rules and _cannot_hold(rules, evidence):
        culprits = list(rules)
        for rule in rules:  # leave out each rule without which the rest still cannot hold
            others = [own for own in culprits if own is not rule]
            culprits = others if _cannot_hold(others, evidence) else culprits
        texts = " and ".join(repr(rule.text) for rule in culprits)
        if len(culprits) > 1:
            raise LookalikeError(f"The rules {texts} contradict one another. Remove one of them.")
        raise LookalikeError(
            f"The rule {texts} contradicts the table: its rows break it, and no change of one "
            "value within its bounds mends that. Change or remove it in the schema."
        )
    return [rule if evidence.is_dummy else _marked(rule, evidence) for rule in rules]


def _cannot_hold(rules: Sequence[Rule], evidence: Evidence) -> bool:
    """Tell whether some rows still break a rule once they have been repaired as drawn rows are."""
    if not any(isinstance(rule, Restriction) for rule in rules):
        return False
    rows = enforce(rules, reduced(rules, _within_bounds(evidence)), given=evidence.given)
    is_broken = np.any([r.is_broken(rows) for r in rules if isinstance(r, Statement)], axis=0)
    return bool(is_broken.mean() > (0.5 if evidence.given or evidence.is_dummy else 0.02))


def _within_bounds(evidence: Evidence) -> pl.DataFrame:
    """Return the sample with its values clipped to their declared bounds, as drawn values are."""
    rows, clipped = Rows(evidence.sample.frame), []
    for name, described in evidence.schema.columns.items():
        if described.bounds and described.bounds != (None, None) and name in rows.frame:
            low, high = described.bounds
            rows.set(name, np.clip(rows[name].numbers, low, high))
            clipped.append(rows.written(name))
    return rows.frame.with_columns(clipped)


def _marked(rule: SomeRule, evidence: Evidence) -> SomeRule:
    share = rule.breaks(evidence.checked).mean() if isinstance(rule, Statement) else 0
    return (
        rule.model_copy(update={"contradicted": round(float(share), 2)})
        if share > TYPO_SHARE
        else rule
    )
