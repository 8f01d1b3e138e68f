"""The rule language: expressions over one row, which are parsed and never run as code."""

from lookalike.rules.language.evaluator import convert, evaluate, holds
from lookalike.rules.language.expression import Expression, call, chained, column, constant
from lookalike.rules.language.parser import parse
from lookalike.rules.language.rows import Rows, Values
from lookalike.rules.language.solver import boundaries, solve

__all__ = [
    "Expression",
    "Rows",
    "Values",
    "boundaries",
    "call",
    "chained",
    "column",
    "constant",
    "convert",
    "evaluate",
    "holds",
    "parse",
    "solve",
]
