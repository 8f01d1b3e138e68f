"""Counts of a column's values, and the distributions that may safely be kept of them."""

from lookalike.summaries.counts import MIN_PEOPLE, Summary, summarise
from lookalike.summaries.marginal import Floats, Integers, Marginal, Shares
from lookalike.summaries.people import Grouping, People
from lookalike.summaries.wish import Wish

__all__ = [
    "MIN_PEOPLE",
    "Floats",
    "Grouping",
    "Integers",
    "Marginal",
    "People",
    "Shares",
    "Summary",
    "Wish",
    "summarise",
]
