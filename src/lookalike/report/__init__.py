"""What a person reads: the summary of a synthesis, and the schema with remarks."""

from lookalike.report.schema_text import schema_text
from lookalike.report.summary import Figure, Scores, render_notes, render_scores

__all__ = ["Figure", "Scores", "render_notes", "render_scores", "schema_text"]
