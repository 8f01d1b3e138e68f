"""Fitting an analysis to the real rows before any training, and later to the synthetic rows."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import compress
from typing import Self

import numpy as np
import polars as pl

from lookalike.data import Dataset, SourceTable
from lookalike.errors import LookalikeError, as_list, listing, naming
from lookalike.evaluation.analysis.design import Design, Sample
from lookalike.evaluation.analysis.findings import Coefficient, Findings, judge, worst
from lookalike.evaluation.analysis.formula import Formula
from lookalike.evaluation.analysis.regression import Estimate, Fit, fit, independent
from lookalike.evaluation.analysis.survival import curves
from lookalike.evaluation.verdicts import MIN_ROWS, Verdict
from lookalike.metrics import UndefinedError
from lookalike.metrics.encoding import subsample

MAX_ROWS, MAX_COX_ROWS = 200_000, 20_000  # of each table, to bound the time of a fit
NOTED_INFLATION = 1.25  # of the sandwich standard errors over the model's own


@dataclass(frozen=True)
class Analysis:
    """A formula with its fit to the real rows. It holds those rows, and is never saved."""

    design: Design
    sample: Sample
    real: Fit

    @classmethod
    def of(cls, text: str, table: SourceTable) -> Self:
        """Fit a formula to all rows of a table, including any that are held out."""
        formula = Formula.parse(text, list(table.schema.columns))
        if table.frame.height > (most := _most_rows(formula)):
            table = table.selected(np.random.default_rng(0).permutation(table.frame.height)[:most])
        design = Design.of(formula, table)
        if not (kept := independent(design.sample(table.frame).matrix)).all():
            others = listing(compress(design.names, ~kept))
            notes = [*design.notes, f"Left out, since other terms determine them: {others}."]
            design = replace(design, columns=list(compress(design.columns, kept)), notes=notes)
        sample = design.sample(table.frame)
        try:
            real = fit(formula.family, sample, table.person_ids[sample.rows])
        except UndefinedError as error:
            raise LookalikeError(f"In the real rows, {error}. Use fewer terms.") from error
        if all(own.reason for own in real.estimates[1:]):
            raise LookalikeError(
                f"In the real rows, none of {listing(design.names[1:])} can be estimated: "
                f"{real.estimates[1].reason}. Remove the term that does so."
            )
        return cls(design, sample, real)

    def compare(self, frame: pl.DataFrame) -> Findings:
        """Fit the same model to synthetic rows, and judge each coefficient but the intercept."""
        design, formula = self.design, self.design.formula
        frame = subsample(frame, _most_rows(formula))
        sample, failure = design.sample(frame), ""
        try:
            estimates = fit(formula.family, sample).estimates
        except UndefinedError as error:
            estimates = [Estimate(reason=(failure := str(error)))] * len(design.columns)
        rows = {"real": len(self.sample.rows), "synthetic": len(sample.rows)}
        coefficients = self._coefficients(estimates, rows)
        subject = f'In "{formula.text}",'
        verdicts = [
            Verdict(own.status, [f"{subject} {own.term} {own.finding}."])
            for own in coefficients
            if own.status and own.status != "pass"
        ]
        if min(rows["real"], frame.height) < MIN_ROWS:
            verdicts = [Verdict("unknown", [f"{subject} a verdict needs {MIN_ROWS} rows a table."])]
        elif failure:
            verdicts = [Verdict("fail", [f"{subject} the synthetic rows give no fit: {failure}."])]
        passed = Verdict("pass", [f"{subject} no clear effect is lost, reversed or moved far."])
        return Findings(
            formula.text,
            formula.family,
            rows,
            worst(verdicts or [passed]),
            coefficients[formula.family == "cox" :],
            curves(design, self.sample, sample),
            [*design.notes, *self._notes(rows, frame.height)],
        )

    def _coefficients(self, estimates: list[Estimate], rows: dict[str, int]) -> list[Coefficient]:
        found, count = [], len(estimates) - 1
        for index, name in enumerate(self.design.names):
            own = Coefficient(name, self.real.estimates[index], estimates[index])
            if own.real.reason:
                own = replace(own, finding=f"is not judged: in the real rows {own.real.reason}")
            elif index:
                inflation = float(self.real.inflation[index])
                status, finding = judge(own.real, own.synthetic, inflation, rows, count)
                own = replace(own, status=status, finding=finding)
            found.append(own)
        return found

    def _notes(self, rows: dict[str, int], given: int) -> list[str]:
        table, most, notes = self.design.table, _most_rows(self.design.formula), []
        if rows["real"] < table.frame.height or rows["synthetic"] < given:
            notes.append(
                f"The fits use {rows['real']:,} of {table.frame.height:,} real rows and "
                f"{rows['synthetic']:,} of {given:,} synthetic rows. The others have a missing "
                "or impossible value, or a rare level."
            )
        if most in (table.frame.height, given):
            notes.append(f"At most {most:,} random rows of each table are used.")
        if len(np.unique(table.person_ids)) < table.frame.height:
            notes.append("The intervals treat rows as independent. The verdict counts people.")
        elif np.median(self.real.inflation) > NOTED_INFLATION:
            notes.append(
                "The real rows vary more than this model assumes, so its intervals are too narrow "
                "and overlap less. The verdict allows for that."
            )
        return notes


def prepare_analyses(formulas: str | Iterable[str] | None, real: Dataset) -> list[Analysis]:
    """Parse each formula and fit it to the real rows, so that a mistake shows before training."""
    texts, analyses = as_list(formulas), []
    if texts and not find_spec("statsmodels"):
        raise LookalikeError(
            '--analysis needs the analysis extra. Install it with: pip install ".[analysis]"'
        )
    if texts and not real.is_alone:
        raise LookalikeError("--analysis takes a single table. Evaluate that table by itself.")
    for text in texts:
        with naming(f"The analysis {text!r}"):
            if not isinstance(text, str):
                raise LookalikeError("Give it as text, such as 'logit: y ~ a + b'.")
            analyses.append(Analysis.of(text, real.only))
    return analyses


def _most_rows(formula: Formula) -> int:
    return MAX_COX_ROWS if formula.family == "cox" else MAX_ROWS
