"""Schema, codecs, rules and a model put together: the fitted object and its file."""

from lookalike.synthesis.fitting import fit_described, fit_privately, settle_method
from lookalike.synthesis.plan import Plan
from lookalike.synthesis.real import RealTable, describe, read_with_schema
from lookalike.synthesis.synthesizer import Synthesizer, restore

__all__ = [
    "Plan",
    "RealTable",
    "Synthesizer",
    "describe",
    "fit_described",
    "fit_privately",
    "read_with_schema",
    "restore",
    "settle_method",
]
