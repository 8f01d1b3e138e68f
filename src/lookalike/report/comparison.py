"""The report on several methods."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from lookalike.errors import printable
from lookalike.report import charts
from lookalike.report.pages import Document, number_text, render
from lookalike.report.report import Report, finite, status_text

COLUMNS = {"detection_auc": "Detection", "utility_loss": "Skill lost", "membership_auc": "Attack"}


class Entry(NamedTuple):
    """One method's report, and the time that it took to fit and to sample."""

    method: str
    settings: dict[str, Any]  # those that were changed
    seconds: float
    report: Report

    @property
    def label(self) -> str:
        """The method with its settings."""
        return " ".join([self.method, *(f"{key}={value}" for key, value in self.settings.items())])

    def value(self, name: str) -> float:
        """Return the value of one metric."""
        return self.report.evaluation.results[name].score.value


@dataclass(frozen=True, repr=False)
class Comparison(Document):
    """Methods that learned the same rows, judged by the same holdout."""

    entries: list[Entry]
    notes: list[str]

    def to_frame(self) -> pl.DataFrame:
        """Return one row for each method, with its seconds, its verdicts and its metrics."""
        rows = [
            {"method": e.label, "seconds": e.seconds, **e.report.verdict}
            | {own.name: finite(own.score.value) for own in e.report.results}
            for e in self.entries
        ]
        return pl.DataFrame(rows, infer_schema_length=None)

    def to_dict(self) -> dict[str, Any]:
        methods = [
            {"method": e.method, "settings": e.settings, "seconds": e.seconds} | e.report.to_dict()
            for e in self.entries
        ]
        return {"methods": methods, "notes": self.notes}

    def to_html(self) -> str:
        points = [
            {
                "number": str(number),
                "seconds": e.seconds,
                "detection": e.value("detection_auc"),
                "membership": e.value("membership_auc"),
            }
            for number, e in enumerate(self.entries, 1)
            if not math.isnan(e.value("detection_auc") + e.value("membership_auc"))
        ]
        chart = charts.trade_off(points) if points else ""
        return render(
            "comparison.html", entries=self.entries, notes=self.notes, columns=COLUMNS, chart=chart
        )

    def __rich__(self) -> RenderableType:
        headings = ["Method", "Seconds", *COLUMNS.values(), "Fid.", "Util.", "Priv."]
        table = Table(*headings, box=None, pad_edge=False)
        for column in table.columns[1:5]:
            column.justify = "right"
        for entry in self.entries:
            values = (number_text(entry.value(name)) for name in COLUMNS)
            verdicts = map(status_text, entry.report.verdict.values())
            table.add_row(Text(printable(entry.label)), f"{entry.seconds:.1f}", *values, *verdicts)
        reading = "An AUC of 0.5 is ideal, for detection and for the membership attack."
        return Group(table, Text("\n" + "\n".join(map(printable, [reading, *self.notes]))))
