"""The report on related tables."""

from dataclasses import dataclass
from typing import Any

import polars as pl
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from lookalike.errors import printable
from lookalike.evaluation import RelatedEvaluation
from lookalike.report.pages import Document, number_text, render
from lookalike.report.single import PAGE_TOOLS, Report, level_text, metrics_of, verdict_grid
from lookalike.synthesis.real_values import as_frame

LINK_HEADINGS = ("Valid keys", "Children", "Trend", "Lag")


@dataclass(frozen=True, repr=False)
class RelatedReport(Document):
    """Three verdicts over all the tables, the figures of each key, and each table's own report."""

    evaluation: RelatedEvaluation

    @property
    def verdict(self) -> dict[str, str]:
        """The worst of the tables and the keys, for each of `fidelity`, `utility` and `privacy`."""
        return {section: verdict.level for section, verdict in self.evaluation.verdicts.items()}

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """Each figure of the foreign keys, at the key where it is worst."""
        return metrics_of(self.evaluation.figures.values())

    @property
    def tables(self) -> dict[str, Report]:
        """The report on each table by itself."""
        return {name: Report(found) for name, found in self.evaluation.tables.items()}

    @property
    def real_values(self) -> pl.DataFrame:
        """For each column: whether real values come out, how many, and the fewest people."""
        return as_frame(self.evaluation.real_values)

    def to_dict(self) -> dict[str, Any]:
        found = self.evaluation
        return {
            "verdict": self.verdict,
            "reasons": {section: verdict.reasons for section, verdict in found.verdicts.items()},
            "metrics": self.metrics,
            "real_values": self.real_values.to_dicts(),
            "keys": {link: metrics_of(figures) for link, figures in found.links.items()},
            "tables": {name: report.to_dict() for name, report in self.tables.items()},
            "notes": found.notes,
        }

    def to_html(self) -> str:
        found = self.evaluation
        listed = [
            (f"{t}.{n}", own)
            for t, columns in found.real_values.items()
            for n, own in columns.items()
        ]
        return render("related.html", whole=found, reports=self.tables, listed=listed, **PAGE_TOOLS)

    def __rich__(self) -> RenderableType:
        found = self.evaluation
        tables = Table("Table", "Rows", "Fidelity", "Utility", "Privacy", box=None, pad_edge=False)
        for name, own in found.tables.items():
            levels = (level_text(verdict.level) for verdict in own.verdicts.values())
            tables.add_row(Text(printable(name)), f"{own.rows['synthetic']:,}", *levels)
        links = Table("Key", *LINK_HEADINGS, box=None, pad_edge=False)
        for link, figures in found.links.items():
            links.add_row(
                Text(printable(link)), *(number_text(round(f.score.value, 3)) for f in figures)
            )
        for column in (tables.columns[1], *links.columns[1:]):
            column.justify = "right"
        legend = ["Children, Trend and Lag are gaps from the real tables: 0 is best."] * bool(
            found.links
        )
        notes = Text("\n".join(map(printable, legend + found.notes)), style="dim")
        parts: list[RenderableType] = [links, "", notes] if found.links else [notes]
        return Group(verdict_grid(found.verdicts), "", tables, "", *parts)
