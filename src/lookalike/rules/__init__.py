"""Relations between columns that are found in the real table and hold in every synthetic row."""

from lookalike.rules.base import Evidence, ParsedRule, Rule
from lookalike.rules.discovery import AnyRule, find_rules

__all__ = ["AnyRule", "Evidence", "ParsedRule", "Rule", "find_rules"]
