"""Parsing a model formula, such as `logit: died ~ arm * sex + log(dose)`. Nothing is run."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations
from typing import Self

from lookalike.errors import LookalikeError, check_columns, listing
from lookalike.schema.model import quoted

FAMILIES = ("linear", "logit", "poisson", "cox")
ALIASES = {"ols": "linear", "logistic": "logit"}
MAX_CROSSED = 5  # parts that `*` may join, since the terms double with each
NAME = r"`[^`]+`|[^\W\d][\w.]*"
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
VALUE = rf"""{NUMBER}|"[^"]*"|'[^']*'|\w+"""
TERMS = "A term is a column, C(x), log(x), log1p(x) or x^2, or several joined by : or *."


@dataclass(frozen=True)
class Variable:
    """A column, with the function, the power or the comparison that is applied to it."""

    column: str
    operation: str = ""  # C, log, log1p, ^, or a comparison such as ==
    operand: str = ""

    def __str__(self) -> str:
        name = quoted(self.column)
        if self.operation in ("C", "log", "log1p"):
            return f"{self.operation}({name})"
        return f"{name}^{self.operand}" if self.operation == "^" else self._spaced(name)

    def _spaced(self, name: str) -> str:
        return f"{name} {self.operation} {self.operand}" if self.operation else name


Term = tuple[Variable, ...]  # the product of its variables


@dataclass(frozen=True)
class Formula:
    """A family of models, its outcome and its terms. A Cox model's outcome is its event.

    >>> formula = Formula.parse("linear: y ~ a * log(b)", ["y", "a", "b"])
    >>> [":".join(map(str, term)) for term in formula.terms]
    ['a', 'log(b)', 'a:log(b)']
    """

    text: str
    family: str
    outcome: Variable
    time: Variable | None
    terms: tuple[Term, ...]

    @property
    def variables(self) -> list[Variable]:
        """The outcome, any time, and each variable of the terms."""
        predictors = (variable for term in self.terms for variable in term)
        return list(dict.fromkeys([self.outcome, *filter(None, [self.time]), *predictors]))

    @classmethod
    def parse(cls, text: str, columns: Collection[str]) -> Self:
        """Read a formula on these columns, or raise an error that names the term at fault."""
        family, _, rest = (part.strip() for part in text.partition(":"))
        family = ALIASES.get(family.lower(), family.lower())
        if family not in FAMILIES:
            raise LookalikeError(
                f"Begin with one of {listing(FAMILIES)} and a colon, as in 'logit: y ~ a + b'."
            )
        if len(sides := _split(rest, "~")) != 2:
            raise LookalikeError(
                "It needs one ~ between the outcome and the terms, with all brackets closed."
            )
        survival = re.fullmatch(r"Surv\s*\((.*)\)", sides[0], re.S)
        responses = _split(survival[1], ",") if survival else sides[:1]
        if (family == "cox") != bool(survival) or len(responses) != 1 + bool(survival):
            raise LookalikeError(
                f"The outcome {sides[0]!r} does not suit the model. A Cox model, and no other, "
                "takes Surv(time, event)."
            )
        time = _variable(responses[0], columns) if survival else None
        outcome = _outcome(responses[-1], columns)
        terms: dict[frozenset[Variable], Term] = {}
        for summand in _split(sides[1], "+"):
            for term in _expand(summand, columns):
                terms.setdefault(frozenset(term), term)
                if {own.column for own in term} & {outcome.column, (time or outcome).column}:
                    raise LookalikeError(f"The term {summand!r} holds the outcome. Remove it.")
        return cls(text.strip(), family, outcome, time, tuple(sorted(terms.values(), key=len)))


def _split(text: str, separator: str) -> list[str]:
    """Split at each separator that is outside brackets, quotes and backticks."""
    parts, depth = [""], 0
    for token in re.findall(r"""`[^`]*`|"[^"]*"|'[^']*'|.""", text, re.S):
        depth += (token == "(") - (token == ")")
        if token == separator and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def _expand(text: str, columns: Collection[str]) -> list[Term]:
    """Expand `a * b` into `a`, `b` and `a:b`."""
    parts = [[_variable(own, columns) for own in _split(part, ":")] for part in _split(text, "*")]
    if len(parts) > MAX_CROSSED:
        raise LookalikeError(f"The term {text!r} crosses more than {MAX_CROSSED} variables.")
    subsets = (own for size in range(len(parts)) for own in combinations(parts, size + 1))
    return [tuple(dict.fromkeys(own for part in subset for own in part)) for subset in subsets]


def _variable(text: str, columns: Collection[str]) -> Variable:
    if call := re.fullmatch(rf"(C|log|log1p)\s*\(\s*({NAME})\s*\)", text):
        return Variable(_column(call[2], text, columns), call[1])
    if power := re.fullmatch(rf"({NAME})(?:\s*\^\s*([2-9]))?", text):
        return Variable(_column(power[1], text, columns), "^" * bool(power[2]), power[2] or "")
    if not text:
        raise LookalikeError(f"A term is missing beside a ~, +, : or *. {TERMS}")
    advice = f"Write that column as `{text}`." if text in columns else TERMS
    raise LookalikeError(f"The term {text!r} is not understood. {advice}")


def _outcome(text: str, columns: Collection[str]) -> Variable:
    if compared := re.fullmatch(rf"({NAME})\s*(==|!=|<=|>=|<|>)\s*({VALUE})", text):
        return Variable(_column(compared[1], text, columns), compared[2], compared[3])
    return _variable(text, columns)


def _column(spelled: str, term: str, columns: Collection[str]) -> str:
    check_columns([name := spelled.strip("`")], columns, f"The term {term!r} names")
    return name
