"""Whole jobs: reading tables, training where that is called for, and judging."""

from lookalike.workflows.comparing import compare
from lookalike.workflows.judging import evaluate, quiz
from lookalike.workflows.synth import synthesise

__all__ = ["compare", "evaluate", "quiz", "synthesise"]
