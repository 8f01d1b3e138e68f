"""The page on which a person tries to tell real rows from synthetic ones."""

import numpy as np
import polars as pl

from lookalike.evaluation import EvaluationData
from lookalike.metrics.encoding import subsample
from lookalike.report.pages import render
from lookalike.summaries.precision import grid_of


def quiz_page(data: EvaluationData, rows: int) -> str:
    """Render a quiz with `rows` real rows and as many synthetic rows (HYPE: Zhou et al. 2019).

    The rows are shuffled together and formatted in the same way.
    """
    rng = data.run.generator("quiz")
    rows = min(rows, data.train.height, data.synthetic.height)
    tables = [subsample(t, rows, int(rng.integers(2**63))) for t in (data.train, data.synthetic)]
    pooled = pl.concat(tables, how="vertical_relaxed")
    cells = pl.DataFrame([_text(data, column) for column in pooled])
    order = rng.permutation(2 * rows)
    items = {"columns": cells.columns, "rows": cells[order].rows(), "real": (order < rows).tolist()}
    return render("quiz.html", items=items, count=2 * rows)


def _text(data: EvaluationData, column: pl.Series) -> pl.Series:
    """Format a column as text. Floats get the real precision, so their digits reveal nothing."""
    if column.dtype.is_float():
        decimals = grid_of(data.real.numbers(column.name), None).decimals
        rounded = column.round_sig_figs(6) if decimals is None else column.round(decimals)
        texts = [
            None if x is None else np.format_float_positional(x + 0.0, trim="-") for x in rounded
        ]
        return pl.Series(column.name, texts, pl.String)
    return column.dt.to_string("polars") if column.dtype == pl.Duration else column.cast(pl.String)
