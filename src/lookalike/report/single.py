"""The report on one synthetic table."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from lookalike.errors import printable
from lookalike.evaluation import Evaluation, Figure, Verdict
from lookalike.evaluation.utility import OTHER_KIND
from lookalike.evaluation.verdicts import LIMITS, level_of
from lookalike.report import charts
from lookalike.report.pages import Document, number_text, render
from lookalike.synthesis.real_values import as_frame

COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "unknown": "dim"}
PAGE_TOOLS = {"charts": charts, "level_of": level_of, "limits": LIMITS}
HEADLINES = (
    "column_error",
    "pair_error",
    "sequence_lengths",
    "lag_correlation",
    "detection_auc",
    "utility_loss",
    "unique_copies",
    "closest_distance",
    "membership_auc",
)


def finite(value: float) -> float | None:
    """A number as JSON can hold it."""
    return float(value) if math.isfinite(value) else None


def level_text(level: str) -> Text:
    """A verdict's word, in its colour."""
    return Text(level, style=f"bold {COLOURS[level]}")


def metrics_of(figures: Iterable[Figure]) -> dict[str, dict[str, Any]]:
    """Figures as JSON has them."""
    return {
        figure.name: {
            "value": finite(figure.score.value),
            "reference": finite(figure.score.reference),
        }
        | ({"reason": figure.score.reason} if figure.score.reason else {})
        for figure in figures
    }


def verdict_grid(verdicts: Mapping[str, Verdict]) -> Table:
    """Each verdict with its gravest reasons, for the terminal."""
    grid = Table.grid(padding=(0, 2))
    for section, verdict in verdicts.items():
        reasons = Text("\n".join(map(printable, verdict.reasons[:3])))
        grid.add_row(Text(section.capitalize(), style="bold"), level_text(verdict.level), reasons)
    return grid


@dataclass(frozen=True, repr=False)
class Report(Document):
    """Three verdicts and the figures behind them. It holds no real row, and may be passed on."""

    evaluation: Evaluation

    @property
    def verdict(self) -> dict[str, str]:
        """`pass`, `warn`, `fail` or `unknown`, for each of `fidelity`, `utility` and `privacy`."""
        return {section: verdict.level for section, verdict in self.evaluation.verdicts.items()}

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """Each figure's `value` and `reference`, and a `reason` where the value is None."""
        return metrics_of(self.figures)

    @property
    def real_values(self) -> pl.DataFrame:
        """For each column: whether real values come out, how many, and the fewest people."""
        return as_frame({"": self.evaluation.real_values}).drop("table")

    @property
    def figures(self) -> list[Figure]:
        """Those that apply to such a table."""
        return [f for f in self.evaluation.figures.values() if f.score.reason != OTHER_KIND]

    def to_dict(self) -> dict[str, Any]:
        found = self.evaluation
        worst = {
            key: [
                {"columns": m.names, "value": m.value, "reference": finite(m.reference)}
                for m in misses
            ]
            for key, misses in (
                ("worst_columns", found.exhibits.worst_columns),
                ("worst_pairs", found.exhibits.worst_pairs),
            )
        }
        return {
            "verdict": self.verdict,
            "reasons": {section: verdict.reasons for section, verdict in found.verdicts.items()},
            "rows": found.rows,
            "metrics": self.metrics,
            "real_values": self.real_values.to_dicts(),
            **worst,
            "notes": [*filter(None, [found.warning]), *found.notes],
        }

    def to_html(self) -> str:
        return render("report.html", report=self, **PAGE_TOOLS)

    def __rich__(self) -> RenderableType:
        found = self.evaluation
        table = Table("", "Synthetic", "Real rows", "", box=None, pad_edge=False)
        table.columns[1].justify = table.columns[2].justify = "right"
        table.columns[3].style = "dim"
        for figure in self.figures:
            is_shown = figure.name in HEADLINES or level_of(figure) in ("warn", "fail")
            if (is_shown or figure.section == "model") and not figure.score.reason:
                table.add_row(figure.label, *map(number_text, figure.score[:2]), figure.reading)
        lines = [*filter(None, [found.warning]), *found.notes]
        if found.verdicts["fidelity"].level in ("warn", "fail"):
            worst = (f"{miss.names[0]} {miss.value:.0%}" for miss in found.exhibits.worst_columns)
            lines.insert(0, f"The worst columns' errors: {', '.join(worst)}.")
        return Group(
            verdict_grid(found.verdicts),
            "",
            table,
            *([Text("\n" + "\n".join(map(printable, lines)), style="dim")] if lines else []),
        )
