"""Turning a formula and a table into a design matrix that describes no small group of people."""

import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np
import polars as pl

from lookalike.arrays import Flags, Floats, Integers
from lookalike.data import SourceTable
from lookalike.errors import LookalikeError
from lookalike.evaluation.analysis.formula import NUMBER, Formula, Term, Variable
from lookalike.schema.model import quoted
from lookalike.summaries import MIN_PEOPLE
from lookalike.summaries.people import codes_of, ids_by

INTERCEPT = "Intercept"
MAX_COEFFICIENTS = 200
COMPARISONS: dict[str, Callable[[Any, Any], pl.Series]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
# A column of the matrix is a product of numbers (with no level) and of indicators of levels.
Factors = tuple[tuple[Variable, str | None], ...]
Values = Mapping[Variable, pl.Series]


@dataclass(frozen=True)
class Sample:
    """The rows of one table that a model can use."""

    rows: Integers  # their positions in the table
    values: Values
    matrix: Floats  # its first column is the intercept
    outcome: Floats
    time: Floats | None


@dataclass(frozen=True)
class Design:
    """The coding of a formula, which the real rows decide and both tables then share."""

    formula: Formula
    table: SourceTable
    cells: Sequence[pl.DataFrame]  # for each term, the levels that enough people have together
    columns: Sequence[Factors]
    event: str | float | None  # the value of a binary outcome that counts as 1
    notes: Sequence[str]

    @classmethod
    def of(cls, formula: Formula, table: SourceTable) -> Self:
        """Code a formula, leaving out the rows of any level that fewer than five people have."""
        for variable in formula.variables:
            _check(variable, table)
        values = {own: _values(own, table.frame, table) for own in formula.variables}
        rows, notes = np.flatnonzero(_is_complete(values)), []
        groups = [[own for own in term if _is_discrete(values[own])] for term in formula.terms]
        frames = [_frame(group, values) for group in groups if group]
        complete, before = len(rows), -1
        while len(rows) != before:  # leaving out one term's rows can make another's level rare
            before = len(rows)
            for frame in frames:
                cells = ids_by(frame[rows], frame.columns)
                rows = rows[people_in(cells, rows, table, formula)[cells] >= MIN_PEOPLE]
        if len(rows) < complete:
            notes.append("Levels that fewer than five people have are left out, with their rows.")
        if not len(rows):
            raise LookalikeError(
                "No complete rows are left in levels that five people have. Use fewer terms."
            )
        values = {own: series[rows] for own, series in values.items()}
        event = _check_outcome(formula, values, rows, table)
        if event is not None and formula.outcome.operation not in COMPARISONS:
            shown = f"{event:g}" if isinstance(event, float) else event
            notes.append(f"The event is {formula.outcome} == {shown}.")
        columns = [own for term in formula.terms for own in _columns(term, formula, values)]
        columns = [
            own for own in columns if _varies(_column(own, values, len(rows)), rows, table, formula)
        ]
        for term in formula.terms:
            if all(tuple(variable for variable, _ in own) != term for own in columns):
                raise LookalikeError(
                    f"The term {':'.join(map(str, term))!r} varies in fewer than five people. "
                    "Remove it."
                )
        common = [frame[rows].unique() for frame in frames]
        return cls(formula, table, common, [(), *columns], event, notes)

    @property
    def names(self) -> list[str]:
        """The name of each coefficient, such as `sex[M]:age`."""
        return [":".join(label(*factor) for factor in own) or INTERCEPT for own in self.columns]

    def sample(self, frame: pl.DataFrame) -> Sample:
        """Code the rows of a table that are complete and have only common levels."""
        values = {own: _values(own, frame, self.table) for own in self.formula.variables}
        usable = _frame(list(values), values).with_row_index("#").filter(_is_complete(values))
        for cells in self.cells:
            usable = usable.join(cells, on=cells.columns, how="semi")
        rows = np.sort(usable["#"].to_numpy()).astype(np.int64)
        values = {own: series[rows] for own, series in values.items()}
        outcome = values[self.formula.outcome]
        return Sample(
            rows,
            values,
            np.column_stack([_column(own, values, len(rows)) for own in self.columns]),
            (outcome if self.event is None else outcome == self.event).to_numpy().astype(float),
            values[self.formula.time].to_numpy() if self.formula.time else None,
        )


def label(variable: Variable, level: str | None) -> str:
    """Name a variable, or one of its levels."""
    return str(variable) if level is None else f"{quoted(variable.column)}[{level}]"


def people_in(cells: Integers, rows: Integers, table: SourceTable, formula: Formula) -> Integers:
    """Count the people in each numbered cell of some real rows, by the kind that has the fewest."""
    counts = np.bincount(cells)
    for kind in table.people.counted_for([own.column for own in formula.variables]):
        pairs = pl.DataFrame({"cell": cells, "person": kind.ids[rows]}).unique()
        counts = np.minimum(counts, np.bincount(pairs["cell"].to_numpy()))
    return counts


def _check(variable: Variable, table: SourceTable) -> None:
    """Refuse a variable that does not suit its column."""
    column, fault = table.frame[variable.column], ""
    is_number = column.dtype.is_numeric() or column.dtype == pl.Boolean
    if not table.schema.column(variable.column).is_learned:
        fault = "is an identifier, a personal detail or free text, which is made anew"
    elif not column.count():
        fault = "has no values"
    elif column.dtype.is_temporal() and variable.operation != "C":
        fault = "is a date or a time. Add a column that holds it as a number"
    elif not is_number and variable.operation not in ("", "C", "==", "!="):
        fault = "needs a column of numbers"
    elif is_number and variable.operation in COMPARISONS and _number(variable.operand) is None:
        fault = "compares a number with text"
    elif variable.operation == "log" and (column.cast(pl.Float64) <= 0).any():
        fault = "takes the logarithm of zero or less. For counts, use log1p"
    elif variable.operation == "log1p" and (column.cast(pl.Float64) <= -1).any():
        fault = "takes the logarithm of zero or less"
    if fault:
        raise LookalikeError(f"The term {str(variable)!r} {fault}.")


def _number(text: str) -> float | None:
    text = {"true": "1", "false": "0"}.get(text.lower(), text)
    return float(text) if re.fullmatch(NUMBER, text) else None


def _values(variable: Variable, frame: pl.DataFrame, table: SourceTable) -> pl.Series:
    """Compute a variable as floats, or as text if it has levels. What is not finite is missing."""
    column, dtype = frame[variable.column], table.frame[variable.column].dtype
    operation, operand = variable.operation, variable.operand
    if not (dtype.is_numeric() or dtype == pl.Boolean):
        text = column.cast(pl.String)
        if operation not in COMPARISONS:
            return text
        wanted = operand[1:-1] if operand[0] in "'\"" else operand
        return COMPARISONS[operation](text, wanted).cast(pl.Float64)
    numbers = column.cast(pl.Float64, strict=False).fill_nan(None)
    if operation in COMPARISONS:
        numbers = COMPARISONS[operation](numbers, _number(operand)).cast(pl.Float64)
    elif operation in ("log", "log1p"):
        numbers = numbers.log() if operation == "log" else numbers.log1p()
    elif operation == "^":
        numbers = numbers ** int(operand)
    numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
    return numbers.cast(pl.String).str.strip_suffix(".0") if operation == "C" else numbers


def _frame(variables: Sequence[Variable], values: Values) -> pl.DataFrame:
    return pl.DataFrame({str(own): values[own] for own in variables})


def _is_complete(values: Values) -> Flags:
    return np.logical_and.reduce([own.is_not_null().to_numpy() for own in values.values()])


def _is_discrete(values: pl.Series) -> bool:
    return values.dtype == pl.String or values.drop_nulls().n_unique() <= 2


def _varies(values: Floats, rows: Integers, table: SourceTable, formula: Formula) -> bool:
    """Whether at least five people differ from the most frequent value."""
    codes = codes_of(pl.Series(values))
    differs = (codes != np.bincount(codes).argmax()).astype(np.int64)
    return bool(differs.any() and people_in(differs, rows, table, formula)[1] >= MIN_PEOPLE)


def _check_outcome(
    formula: Formula, values: Values, rows: Integers, table: SourceTable
) -> str | float | None:
    """Refuse an outcome that does not suit the model, and return a binary outcome's event."""
    outcome, subject = values[formula.outcome], f"The outcome {str(formula.outcome)!r}"
    if formula.time and (
        values[formula.time].dtype == pl.String or values[formula.time].lt(0).any()
    ):
        raise LookalikeError(f"The time {str(formula.time)!r} must be a number, 0 or more.")
    if formula.time and outcome.dtype != pl.String and (outcome == 1).all():
        return 1.0  # nobody is censored
    if not _varies(codes_of(outcome).astype(float), rows, table, formula):
        raise LookalikeError(f"{subject} varies in fewer than five people. Check its spelling.")
    if formula.family in ("logit", "cox"):
        if outcome.n_unique() > 2:
            raise LookalikeError(
                f"{subject} has more than two values. Name the event, as in "
                f"{quoted(formula.outcome.column)} == VALUE."
            )
        return outcome.unique().sort()[-1]
    if outcome.dtype == pl.String:
        raise LookalikeError(f"{subject} is not a number. Use logit, or compare it with a value.")
    if formula.family == "poisson" and (outcome < 0).any():
        raise LookalikeError(f"{subject} has negative values, so it is not a count.")
    return None


def _columns(term: Term, formula: Formula, values: Values) -> list[Factors]:
    """Code a term as R does: without a first level, if the rest of the term is in the model."""
    margins = {frozenset(own) for own in ((), *formula.terms)}
    choices: list[Sequence[str | None]] = []
    for variable in term:
        if values[variable].dtype == pl.String:
            levels = sorted(values[variable].unique(), key=lambda own: (_number(own) or 0, own))
            choices.append(levels[frozenset(term) - {variable} in margins :])
        else:
            choices.append([None])
    if math.prod(map(len, choices)) > MAX_COEFFICIENTS:
        raise LookalikeError(
            f"The term {':'.join(map(str, term))!r} has more than {MAX_COEFFICIENTS} levels."
        )
    return [tuple(zip(term, levels, strict=True)) for levels in product(*choices)]


def _column(factors: Factors, values: Values, rows: int) -> Floats:
    column = np.ones(rows)
    for variable, level in factors:
        column *= (values[variable] if level is None else values[variable] == level).to_numpy()
    return column
