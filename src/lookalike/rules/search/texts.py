"""Find columns that copy another, or that are text joined from others."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from lookalike.rules.derived import Derived
from lookalike.rules.evidence import Evidence
from lookalike.rules.language import Expression, call, column, constant, evaluate
from lookalike.rules.language.functions import as_text

SCREENED_ROWS = 24
LONGEST = 300  # characters of a joined text
KINDS = ("category", "number", "time", "identifier", "personal", "text")


def copies(evidence: Evidence) -> Iterator[list[Derived]]:
    """Find the columns that repeat another, such as a billing and a home address."""
    alike: defaultdict[tuple[object, bytes], list[str]] = defaultdict(list)
    for name in sorted(evidence.frame.columns, key=lambda name: name not in evidence.given):
        sample = evidence.sample.frame[name]
        alike[sample.dtype, sample.hash().to_numpy().tobytes()].append(name)
    for first, *others in alike.values():
        yield from ([Derived.of(name, column(first), evidence)] for name in others)


def joins(evidence: Evidence) -> Iterator[list[Derived]]:
    """Find texts such as `join(first, ' ', last)`, from the values that each text contains."""
    names = evidence.names(*KINDS)
    rows = evidence.sample.take(np.arange(min(len(evidence.sample), SCREENED_ROWS)))
    spelled: dict[Expression, list[str | None]] = {}
    for name in names:
        own, dtype = column(name), rows[name].dtype
        spelled[own] = texts = as_text(rows, rows[name]).to_list()
        if dtype in (pl.Date, pl.Datetime):
            spelled[call("year", own)] = as_text(rows, evaluate(call("year", own), rows)).to_list()
        for case in ("lower", "upper") if dtype == pl.String else ():
            if (cased := [text and getattr(text, case)() for text in texts]) != texts:
                spelled[call(case, own)] = cased
    for name in (name for name in names if rows[name].dtype == pl.String):
        wholes = [
            (i, text)
            for i, text in enumerate(spelled[column(name)])
            if text and len(text) <= LONGEST
        ]
        parts = {
            term: texts
            for term, texts in spelled.items()
            if name not in term.columns
            and any((texts[i] or "\0") in whole for i, whole in wholes[:3])
            and sum((texts[i] or "\0") in whole for i, whole in wholes) > 0.7 * len(wholes)
        }
        forms = Counter(
            _form(whole, {t[i]: term for term, t in reversed(parts.items())})
            for i, whole in wholes
            if parts
        )
        for form, count in forms.most_common(1):
            formula = call("join", *form) if len(form) > 1 else form[0]
            if count > len(wholes) / 3 and _is_safe(evidence, name, formula):
                yield [Derived.of(name, formula, evidence)]


def _form(whole: str, parts: dict[str | None, Expression]) -> tuple[Expression, ...]:
    """Split a text into the terms whose values it holds, the longest first, and what is left."""
    pattern = "|".join(map(re.escape, sorted(filter(None, parts), key=len, reverse=True))) or "(?!)"
    return tuple(parts.get(own) or constant(own) for own in re.split(f"({pattern})", whole) if own)


def _is_safe(evidence: Evidence, name: str, formula: Expression) -> bool:
    """Tell whether the joined text cannot bring back a real person's name, address or identifier.

    It could if common first names and surnames were joined, or if a real mail domain were added.
    """
    own, kinds = (
        evidence.schema.column(name),
        {evidence.schema.column(n).kind for n in formula.columns},
    )
    if own.kind == "personal":
        return "personal" in kinds and (own.detail == "name" or formula.name is not None)
    return bool(kinds) and (own.kind != "identifier" or "identifier" in kinds)
