"""Counts of a column's values, and the distributions that can safely be stored from them."""

from lookalike.summaries.constraint import Constraint
from lookalike.summaries.counts import MIN_PEOPLE, Summary, summarise
from lookalike.summaries.marginal import Marginal, Shares
from lookalike.summaries.people import Grouping, People

__all__ = [
    "MIN_PEOPLE",
    "Constraint",
    "Grouping",
    "Marginal",
    "People",
    "Shares",
    "Summary",
    "summarise",
]
