"""Jobs that both train and judge."""

from lookalike.workflows.synth import hold_out, score

__all__ = ["hold_out", "score"]
