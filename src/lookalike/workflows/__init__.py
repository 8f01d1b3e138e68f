"""Whole jobs: reading tables, training where that is called for, and judging."""

from lookalike.workflows.comparing import compare
from lookalike.workflows.judging import evaluate, quiz
from lookalike.workflows.synth import Synthesis, synthesise, with_report

__all__ = ["Synthesis", "compare", "evaluate", "quiz", "synthesise", "with_report"]
