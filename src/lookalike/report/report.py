"""The report on a synthetic table, or on a set of them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import polars as pl
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from lookalike.errors import printable
from lookalike.evaluation import Evaluation
from lookalike.evaluation.chart_data import ColumnError
from lookalike.evaluation.results import MetricResult
from lookalike.evaluation.utility import OTHER_KIND
from lookalike.evaluation.verdicts import limit_text, status_of
from lookalike.report import analysis, charts, relations
from lookalike.report.pages import Document, number_text, render
from lookalike.synthesis.real_values import as_frame

COLOURS = {"pass": "green", "warn": "yellow", "fail": "red", "unknown": "dim"}
MAX_REASONS = 3  # for each verdict in the terminal, and twice as many for a set of tables
DASH_READING = "A dash means that a table has nothing to test, such as no column to predict."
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


@dataclass(frozen=True, repr=False)
class Report(Document):
    """Three verdicts and the metrics behind them. It holds no real row, and may be passed on.

    For related tables, each verdict and each metric is the worst among the tables and their keys.

    >>> import lookalike as ll
    >>> real = ll.example_table(100)
    >>> ll.evaluate(real, real).verdict["privacy"]
    'fail'
    """

    evaluation: Evaluation

    @property
    def verdict(self) -> dict[str, str]:
        """`pass`, `warn`, `fail` or `unknown`, for each of `fidelity`, `utility` and `privacy`."""
        return {section: verdict.level for section, verdict in self.evaluation.verdicts.items()}

    @property
    def metrics(self) -> dict[str, dict[str, Any]]:
        """Each metric's `value` and `reference`, and a `reason` where the value is None."""
        return _as_json(self.results)

    @property
    def analyses(self) -> list[dict[str, Any]]:
        """For each named analysis: its `status`, its `overlap` and both sets of `coefficients`."""
        return [analysis.as_json(own) for own in self.evaluation.analyses]

    @property
    def relations(self) -> list[dict[str, Any]]:
        """Each relation's `rule`, its `status`, and the share of each table's rows that break it.

        Of related tables, these are the totals and the keys that lead to the same row. The other
        relations are in each table's own report.
        """
        return [relations.as_json(own) for own in self.evaluation.relations]

    @property
    def real_values(self) -> pl.DataFrame:
        """For each column: whether real values come out, how many, and the fewest people."""
        return as_frame(self.evaluation.real_values)

    @property
    def tables(self) -> dict[str, "Report"]:
        """For related tables, the report on each table by itself."""
        return {name: Report(found) for name, found in self.evaluation.tables.items()}

    @property
    def results(self) -> list[MetricResult]:
        """The results of the metrics that apply to this kind of data."""
        return [own for own in self.evaluation.results.values() if own.score.reason != OTHER_KIND]

    def to_frame(self) -> pl.DataFrame:
        """Return one row for each metric of each table and each key."""
        found = self.evaluation
        parts = {name: own.results for name, own in self.tables.items()} | dict(found.links)
        parts |= {name: [result] for name, result in found.joins.items()}
        parts |= {f"{n} across tables": Report(own).results for n, own in found.people.items()}
        parts |= dict.fromkeys(found.real_values, self.results) if found.is_alone else {}
        rows = []
        for part, results in parts.items():
            for own in results:
                numbers, reason = map(finite, own.score[:2]), own.score.reason or None
                rows.append((part, own.section, own.name, *numbers, status_of(own), reason))
        names = ("table", "section", "metric", "value", "reference", "status", "reason")
        schema = dict.fromkeys(names, pl.String) | {"value": pl.Float64, "reference": pl.Float64}
        return pl.DataFrame(rows, schema=schema, orient="row")

    def to_dict(self) -> dict[str, Any]:
        found = self.evaluation
        of_set = {
            "keys": {link: _as_json(results) for link, results in found.links.items()},
            "joins": {name: _as_json([result]) for name, result in found.joins.items()},
            "people": {
                name: {
                    "verdict": own.verdicts["privacy"].level,
                    "metrics": _as_json(own.results.values()),
                }
                for name, own in found.people.items()
            },
            "kept": list(found.kept),
            "tables": {name: report.to_dict() for name, report in self.tables.items()},
        }
        return {
            "verdict": self.verdict,
            "reasons": {section: verdict.reasons for section, verdict in found.verdicts.items()},
            "rows": found.rows,
            "metrics": self.metrics,
            **({"analyses": self.analyses} if found.analyses else {}),
            "relations": self.relations,
            "real_values": self.real_values.to_dicts(),
            "worst_columns": _errors_as_json(found.chart_data.worst_columns),
            "worst_pairs": _errors_as_json(found.chart_data.worst_pairs),
            **({} if found.is_alone else of_set),
            "notes": [*filter(None, [found.warning]), *found.notes],
        }

    def to_html(self) -> str:
        drawing = {"charts": charts, "analysis": analysis, "percent": relations.percent}
        return render(
            "report.html", report=self, **drawing, status_of=status_of, limit_text=limit_text
        )

    def __rich__(self) -> RenderableType:
        found, verdicts = self.evaluation, Table.grid(padding=(0, 2))
        for section, verdict in found.verdicts.items():
            most = MAX_REASONS if found.is_alone else 2 * MAX_REASONS
            more = [f"And {len(verdict.reasons) - most} more."] if verdict.reasons[most:] else []
            reasons = Text("\n".join(map(printable, verdict.reasons[:most] + more)))
            heading = Text(section.capitalize(), style="bold")
            verdicts.add_row(heading, status_text(verdict.level), reasons)
        lines = [*filter(None, [found.warning]), *found.notes]
        if found.chart_data.worst_columns and found.verdicts["fidelity"].level in ("warn", "fail"):
            worst = (f"{own.names[0]} {own.value:.0%}" for own in found.chart_data.worst_columns)
            lines.insert(0, f"The worst columns' errors: {', '.join(worst)}.")
        lines += [DASH_READING] * bool(found.tables)
        parts: list[RenderableType] = [verdicts]
        for grid in [self._headlines()] if found.is_alone else _grids(found):
            parts += ["", grid]
        if broken := relations.for_terminal(found):
            parts += ["", broken]
        for findings in found.analyses:
            parts += ["", analysis.for_terminal(findings)]
        if lines:
            parts += ["", Text("\n".join(map(printable, lines)), style="dim")]
        return Group(*parts)

    def _headlines(self) -> Table:
        table = Table("", "Synthetic", "Real rows", "", box=None, pad_edge=False)
        table.columns[1].justify = table.columns[2].justify = "right"
        table.columns[3].style = "dim"
        for result in self.results:
            is_shown = result.name in HEADLINES or status_of(result) in ("warn", "fail")
            if (is_shown or result.section == "model") and not result.score.reason:
                table.add_row(result.label, *map(number_text, result.score[:2]), result.reading)
        return table


def _grids(found: Evaluation) -> list[RenderableType]:
    """Lay out the verdicts of each table, with a dash for nothing to test, and count the joins."""
    of_tables = Table("Table", "Rows", "Fidelity", "Utility", "Privacy", box=None, pad_edge=False)
    of_tables.columns[1].justify = "right"
    people = {f"{name} across tables": own for name, own in found.people.items()}
    for name, own in {**found.tables, **people}.items():
        verdicts = map(own.verdicts.get, found.verdicts)
        cells = (status_text(v.level) if v and v.applies else Text("-", "dim") for v in verdicts)
        of_tables.add_row(Text(printable(name)), f"{own.rows['synthetic']:,}", *cells)
    joins = [*found.links.values(), *([result] for result in found.joins.values())]
    passed = sum(all(status_of(own) in ("pass", None) for own in results) for results in joins)
    summary = Text(f"{passed} of {len(joins)} keys and other joins pass.")
    return [of_tables, summary] if joins else [of_tables]


def finite(value: float) -> float | None:
    """Return a number as JSON can hold it."""
    return float(value) if math.isfinite(value) else None


def status_text(status: str) -> Text:
    """Return a verdict's status in its colour."""
    return Text(status, style=f"bold {COLOURS[status]}")


def _as_json(results: Iterable[MetricResult]) -> dict[str, dict[str, Any]]:
    return {
        own.name: {"value": finite(own.score.value), "reference": finite(own.score.reference)}
        | ({"reason": own.score.reason} if own.score.reason else {})
        for own in results
    }


def _errors_as_json(errors: Iterable[ColumnError]) -> list[dict[str, Any]]:
    return [
        {"columns": e.names, "value": e.value, "reference": finite(e.reference)} for e in errors
    ]
