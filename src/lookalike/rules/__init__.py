"""Relations between columns that are found in the real table and hold in every synthetic row."""

from lookalike.rules.base import Evidence, Rule
from lookalike.rules.book import AnyRule, find_rules

__all__ = ["AnyRule", "Evidence", "Rule", "find_rules"]
