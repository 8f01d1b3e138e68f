"""Schema, codecs, rules and a model put together: the fitted object and its file."""

from lookalike.synthesis.fitting import fit, fit_described
from lookalike.synthesis.plan import Plan
from lookalike.synthesis.real import RealTable, describe
from lookalike.synthesis.synthesizer import Synthesizer, load

__all__ = ["Plan", "RealTable", "Synthesizer", "describe", "fit", "fit_described", "load"]
