"""The `-o` option of the commands that make a report."""

from pathlib import Path
from typing import TYPE_CHECKING

from lookalike.cli.terminal import emit, say

if TYPE_CHECKING:
    from lookalike.report import Document

STDOUT = Path("-")


def _files(outputs: list[Path] | None) -> list[Path]:
    return [path for path in outputs or [] if path != STDOUT]


def check_reports(outputs: list[Path] | None, inputs: list[Path | str | None]) -> None:
    """Refuse, before any work, a report file that cannot be written."""
    from lookalike.report import check_destination

    for path in _files(outputs):
        check_destination(path, inputs)


def save_reports(found: "Document", outputs: list[Path] | None) -> None:
    """Write a report to each of the named files."""
    for path in _files(outputs):
        found.save(path)


def show_report(found: "Document", outputs: list[Path] | None) -> None:
    """Print the summary to stdout, unless JSON takes its place on stdout."""
    if STDOUT in (outputs or []):
        emit(found.to_json())
    say(found, to_stdout=STDOUT not in (outputs or []))
    for path in _files(outputs):
        say(f"Wrote the report to {path}.")
