"""What a person reads: reports, the notes on a job, and the schema with remarks."""

from lookalike.report.comparison import Comparison, Entry
from lookalike.report.notes import render_masking, render_notes
from lookalike.report.pages import Document, check_destination, write_text
from lookalike.report.quiz import quiz_page
from lookalike.report.report import Report
from lookalike.report.schema_text import schema_text

__all__ = [
    "Comparison",
    "Document",
    "Entry",
    "Report",
    "check_destination",
    "quiz_page",
    "render_masking",
    "render_notes",
    "schema_text",
    "write_text",
]
