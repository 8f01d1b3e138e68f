"""Relations between columns that are found in the real table and hold in every synthetic row."""

from lookalike.rules.base import Rule
from lookalike.rules.declared import ParsedRule
from lookalike.rules.discovery import AnyRule, find_rules
from lookalike.rules.enforcement import enforce
from lookalike.rules.evidence import Evidence

__all__ = ["AnyRule", "Evidence", "ParsedRule", "Rule", "enforce", "find_rules"]
